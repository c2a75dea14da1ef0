"""The export of splits: what a model of a sweep receives, as files."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from scorbench.config.import_path import extend_import_path_temporarily, get_import_directories
from scorbench.config.overrides import check_sections
from scorbench.data.dataset import Dataset
from scorbench.data.export import write_table
from scorbench.data.train_test_split import TrainTestSplit
from scorbench.evaluation.spec import Spec
from scorbench.execution.preflight import bind_dataset
from scorbench.execution.protocol_resolver import ProtocolResolver
from scorbench.external.directories import (
    assign_directories,
    check_overwrite,
    remove_replaced_splits,
)
from scorbench.external.split_manifest import (
    HISTORY_FILE,
    TEST_FILE,
    TRAIN_EVENTS_FILE,
    TRAIN_FILE,
    SplitManifest,
    SplitRequest,
    hash_pairs,
    write_manifest,
)
from scorbench_models import Ratings

_DATA_KEYS = ("dataset", "read", "split", "seed", "min_rating", "k_core", "density", "noisy_users")
_SCORING_KEYS = ("exclude_seen", "top_n", "cutoffs", "relevant_from", "metrics")


def write_splits(
    request: SplitRequest, output_directory: Path, on_note: Callable[[str], object]
) -> list[Path]:
    """Write the files of each split of `request`, under the protocol that a sweep would resolve.

    Args:
        request: The data and the protocol.
        output_directory: The directory for a single split, or the parent of one subdirectory for
            each seed, and each fold or window.
        on_note: Receives the notes on the data, and on the choice of the split and the tasks.

    Returns:
        The directory of each split.

    Raises:
        InputError: If an override other than `seed` is a list, the data cannot be split, or a file
            that scorbench did not write would be overwritten.
    """
    check_sections("split", request.overrides, (*_DATA_KEYS, *_SCORING_KEYS))
    with extend_import_path_temporarily(get_import_directories(request.config_dir)):
        planned_specs = request.plan_specs()
        source = planned_specs[0].source
        dataset = source.load()
        on_note(f"{source.label}: " + "\n  ".join(dataset.notes))
        resolver = ProtocolResolver(dataset, on_note)
        specs = resolver.resolve_splits(bind_dataset(spec, dataset) for spec in planned_specs)
        split_directories = assign_directories(specs, output_directory)
        # Every split is validated before any file changes. Only one is in memory at a time.
        manifests = [_build_manifest(request, spec, dataset, resolver) for spec in specs]
        for manifest, directory in zip(manifests, split_directories, strict=True):
            check_overwrite(directory, manifest.table_files)
        remove_replaced_splits(output_directory, split_directories, bool(manifests[0].window))
        for spec, manifest, directory in zip(specs, manifests, split_directories, strict=True):
            write_manifest(manifest, directory)
            _write_tables(spec, dataset, manifest, directory)
    return split_directories


def select_task(spec: Spec, exclude_seen: bool) -> Spec:
    """Return `spec` with the candidate rule of one task.

    Args:
        spec: A spec with its final split.
        exclude_seen: The value of `Protocol.exclude_seen`.
    """
    return replace(spec, protocol=replace(spec.protocol, exclude_seen=exclude_seen))


def _build_manifest(
    request: SplitRequest, spec: Spec, dataset: Dataset, resolver: ProtocolResolver
) -> SplitManifest:
    has_test_pairs = spec.preflight.has_ratings and not spec.top_n
    # The pairs of test.csv belong to one task, whereas its users can serve both.
    task_specs = [spec] if has_test_pairs else resolver.expand_tasks([spec])
    test_pairs_hashes = {}
    for task_spec in task_specs:
        split = task_spec.protocol.divide(dataset, spec.seed, spec.fold, with_events=False)
        test_pairs_hashes[task_spec.protocol.excludes_seen] = hash_pairs(split.test)
    return SplitManifest(
        request=request,
        seed=spec.seed,
        fold=spec.fold,
        window=split.window,
        data_fingerprint=dataset.fingerprint,
        test_pairs_hashes=test_pairs_hashes,
        rating_scale=split.train.scale if split.train.rated else None,
        has_test_pairs=has_test_pairs,
        table_files=_list_table_files(split),
    )


def _list_table_files(split: TrainTestSplit) -> Sequence[str]:
    file_names = [TRAIN_FILE]
    if split.train.timestamps is not None:
        file_names.append(TRAIN_EVENTS_FILE)
    if split.history is not None:
        file_names.append(HISTORY_FILE)
    return [*file_names, TEST_FILE]


def _write_tables(spec: Spec, dataset: Dataset, manifest: SplitManifest, directory: Path) -> None:
    # The tasks differ only in their test sets, and the one with repeats contains the other.
    protocol = select_task(spec, all(manifest.test_pairs_hashes)).protocol
    split = protocol.divide(dataset, spec.seed, spec.fold)
    write_table(_to_export_table(split.train), directory / TRAIN_FILE)
    if TRAIN_EVENTS_FILE in manifest.table_files:
        write_table(_build_event_table(split.train), directory / TRAIN_EVENTS_FILE)
    if split.history is not None:
        write_table(_build_event_table(split.history), directory / HISTORY_FILE)
    write_table(_build_query_table(split.test, manifest.has_test_pairs), directory / TEST_FILE)


def _to_export_table(interactions: Ratings) -> pd.DataFrame:
    table = interactions.to_frame().iloc[:, :2]
    table["rating" if interactions.rated else "count"] = interactions.values
    timestamps = interactions.timestamps
    if timestamps is not None:
        is_integral = (timestamps % 1 == 0).all()
        table["timestamp"] = timestamps.astype(np.int64) if is_integral else timestamps
    return table


def _build_event_table(pairs: Ratings) -> pd.DataFrame:
    """Return the events of `pairs` that a sequential model receives, in time order."""
    events = pairs if pairs.events is None else pairs.select_interactions()
    return _to_export_table(events.take(events.argsort_by_time()))


def _build_query_table(test: Ratings, has_test_pairs: bool) -> pd.DataFrame:
    """Return the pairs of `test` without ratings, or only its users if not `has_test_pairs`."""
    if has_test_pairs:
        return _to_export_table(test).drop(columns="rating")
    # The order of the rows, and that of the user indices, would reveal the order of the events.
    return pd.DataFrame({"user": test.user_ids.text[test.user_degrees > 0].sort_values()})
