"""A disk cache of parsed data sets. A missing, corrupt or unwritable cache is never an error."""

import json
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

import scorbench_models
from scorbench.data.dataset import Dataset, Source
from scorbench.data.locations import get_cache_directory
from scorbench_models.data.ids import IdVocabulary
from scorbench_models.data.ratings import Ratings, Scale
from scorbench_models.persistence.atomic_write import write_atomically
from scorbench_models.runtime.errors import InputError
from scorbench_models.runtime.file_hash import hash_bytes, hash_files

EVENT_PREFIX = "event_"  # Of the array names of `Dataset.events`.


def load_cached_dataset(
    source: Source, input_paths: Sequence[Path], parse_dataset: Callable[[], Dataset]
) -> Dataset:
    """Return the cached data set of `source`, or call `parse_dataset` and cache its result.

    An entry is invalidated when the content of the input files or the parsing code changes.

    Args:
        source: The data source. Its `repr` and the input paths form the cache key.
        input_paths: The files that `parse_dataset` reads.
        parse_dataset: Creates the data set on a cache miss.
    """
    resolved_paths = [path.resolve() for path in input_paths]
    cache_key = hash_bytes(repr((source, resolved_paths)).encode())
    cache_path = get_cache_directory() / "parsed" / f"{cache_key[:24]}.npz"
    content_hash = hash_files([*input_paths, *_list_parser_modules()])
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        if dataset := _read_entry(cache_path, content_hash):
            return dataset
    dataset = parse_dataset()
    with suppress(OSError, InputError):
        _write_entry(dataset, cache_path, content_hash)
    return dataset


def _list_parser_modules() -> list[Path]:
    package_directories = (Path(__file__).parent, Path(scorbench_models.__file__).parent / "data")
    return [path for directory in package_directories for path in sorted(directory.rglob("*.py"))]


def _read_entry(cache_path: Path, content_hash: str) -> Dataset | None:
    """Return the data set at `cache_path`, or None if its stored hash is not `content_hash`."""
    with cache_path.open("rb") as stream, np.load(stream) as arrays:
        metadata = json.loads(arrays["metadata"].tobytes())
        if metadata["content_hash"] != content_hash:
            return None
        return _decode_dataset(metadata, arrays)


def _decode_dataset(
    metadata: dict[str, Any], arrays: Mapping[str, np.ndarray], prefix: str = ""
) -> Dataset:
    ratings = Ratings(
        arrays[f"{prefix}users"],
        arrays[f"{prefix}items"],
        arrays[f"{prefix}values"],
        IdVocabulary(metadata["user_ids"]),
        IdVocabulary(metadata["item_ids"]),
        arrays.get(f"{prefix}timestamps"),
        metadata["scale"] and Scale(*metadata["scale"]),
        metadata["rated"],
    )
    return Dataset(
        ratings,
        arrays.get(f"{prefix}test_mask"),
        metadata["titles"],
        tuple(metadata["notes"]),
        metadata["events"] and _decode_dataset(metadata["events"], arrays, EVENT_PREFIX),
        metadata["merge_rule"],
    )


def _write_entry(dataset: Dataset, cache_path: Path, content_hash: str) -> None:
    arrays: dict[str, Any] = {}
    metadata = {"content_hash": content_hash, **_encode_dataset(dataset, arrays)}
    arrays["metadata"] = np.frombuffer(json.dumps(metadata).encode(), dtype=np.uint8)
    with write_atomically(cache_path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def _encode_dataset(dataset: Dataset, arrays: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Add the arrays of `dataset` to `arrays`, and return its JSON-compatible metadata."""
    ratings = dataset.ratings
    columns = {
        "users": ratings.users,
        "items": ratings.items,
        "values": ratings.values,
        "timestamps": ratings.timestamps,
        "test_mask": dataset.test_mask,
    }
    arrays |= {prefix + name: column for name, column in columns.items() if column is not None}
    return {
        "user_ids": ratings.user_ids.values.tolist(),
        "item_ids": ratings.item_ids.values.tolist(),
        "scale": ratings.declared_scale,
        "rated": ratings.rated,
        "titles": dict(dataset.titles),
        "notes": dataset.notes,
        "events": dataset.events and _encode_dataset(dataset.events, arrays, EVENT_PREFIX),
        "merge_rule": dataset.merge_rule,
    }
