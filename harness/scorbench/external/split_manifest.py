"""The manifest of an exported split, from which its test set is recomputed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scorbench.config.sweep import plan_sweep
from scorbench.data.time_window import TimeWindow, format_time
from scorbench.evaluation.hashing import hash_json
from scorbench.evaluation.spec import Spec
from scorbench_models import Ratings
from scorbench_models.persistence.atomic_write import write_atomically

MANIFEST_FILE = "split.json"
TRAIN_FILE = "train.csv"
TRAIN_EVENTS_FILE = "train_events.csv"
HISTORY_FILE = "history.csv"
TEST_FILE = "test.csv"
TABLE_FILES = (TRAIN_FILE, TRAIN_EVENTS_FILE, HISTORY_FILE, TEST_FILE)
MANIFEST_FORMAT = "scorbench split 2"
FORMAT_1 = "scorbench split 1"


@dataclass(frozen=True)
class SplitRequest:
    """The arguments from which splits are computed, for the export and again for scoring.

    Attributes:
        overrides: Strings in Hydra's override grammar.
        data_paths: The user's data files.
        test_path: The file with the test set, if there is one.
        config_dir: The user's config directory.
    """

    overrides: Sequence[str]
    data_paths: Sequence[Path]
    test_path: Path | None
    config_dir: Path | None

    def plan_specs(self) -> list[Spec]:
        """Return the planned spec of each seed and fold. Its algorithm is a placeholder."""
        overrides = [*self.overrides, "algorithm=p_mean"]
        return plan_sweep(overrides, self.data_paths, self.test_path, self.config_dir).specs


@dataclass(frozen=True)
class SplitManifest:
    """The content of split.json.

    Attributes:
        request: The arguments of the export.
        seed: The seed of this split.
        fold: The zero-based index of this split's fold or window.
        window: The period of the test set, in a backtest.
        data_fingerprint: The fingerprint of the data set at the time of the export.
        test_pairs_hashes: The result of `hash_pairs` for the test set of each task, by its value
            of `exclude_seen`.
        rating_scale: The lowest and highest rating, or None for implicit feedback.
        has_test_pairs: Whether test.csv has the pairs to predict, as opposed to only the users.
        table_files: The names of the other files that the export wrote.
        is_format_1: Whether the export predates the event log and the default backtest.
    """

    request: SplitRequest
    seed: int
    fold: int
    window: TimeWindow | None
    data_fingerprint: str
    test_pairs_hashes: dict[bool, str]
    rating_scale: Sequence[float] | None
    has_test_pairs: bool
    table_files: Sequence[str]
    is_format_1: bool = False

    @property
    def coordinates(self) -> dict[str, int]:
        """The `seed`, and the `window` or else the `fold`, numbered as in the directory's name."""
        if self.window is None:
            return {"seed": self.seed, "fold": self.fold}
        return {"seed": self.seed, "window": self.fold + 1}


def read_manifest(split_directory: Path) -> SplitManifest | None:
    """Return the manifest in `split_directory`, or None if it has none in scorbench's formats.

    Args:
        split_directory: Any path, which need not exist.
    """
    try:
        stored_values = json.loads((split_directory / MANIFEST_FILE).read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None
    format_name = stored_values.get("format") if isinstance(stored_values, dict) else None
    if format_name not in (MANIFEST_FORMAT, FORMAT_1):
        return None
    if format_name == FORMAT_1:
        stored_values |= {
            "window": None,
            "tasks": [{"exclude_seen": True, "pairs": stored_values["pairs"]}],
            "has_test_pairs": stored_values["scale"] is not None,
            "files": [TRAIN_FILE, TEST_FILE],
        }
    stored_paths = stored_values["paths"]
    request = SplitRequest(
        overrides=stored_values["overrides"],
        data_paths=[Path(path) for path in stored_paths["data"]],
        test_path=Path(stored_paths["test"]) if stored_paths["test"] else None,
        config_dir=Path(stored_paths["config_dir"]) if stored_paths["config_dir"] else None,
    )
    window = stored_values["window"]
    return SplitManifest(
        request=request,
        seed=stored_values["seed"],
        fold=stored_values["fold"],
        window=TimeWindow(window["start"], window["end"]) if window else None,
        data_fingerprint=stored_values["fingerprint"],
        test_pairs_hashes={task["exclude_seen"]: task["pairs"] for task in stored_values["tasks"]},
        rating_scale=stored_values["scale"],
        has_test_pairs=stored_values["has_test_pairs"],
        table_files=[name for name in TABLE_FILES if name in stored_values["files"]],
        is_format_1=format_name == FORMAT_1,
    )


def write_manifest(manifest: SplitManifest, split_directory: Path) -> None:
    """Write `manifest` atomically, with absolute paths.

    Args:
        manifest: The manifest to write.
        split_directory: The directory of its split. It is created if it does not exist.
    """
    request = manifest.request
    stored_window = None
    if window := manifest.window:
        stored_window = {
            "number": manifest.coordinates["window"],
            "start": window.start,
            "end": window.end,
            "start_date": format_time(window.start),
            "end_date": format_time(window.end),
        }
    stored_values = {
        "format": MANIFEST_FORMAT,
        "overrides": list(request.overrides),
        "paths": {
            "data": list(request.data_paths),
            "test": request.test_path,
            "config_dir": request.config_dir,
        },
        "seed": manifest.seed,
        "fold": manifest.fold,
        "window": stored_window,
        "fingerprint": manifest.data_fingerprint,
        "tasks": [
            {"exclude_seen": exclude_seen, "pairs": pairs_hash}
            for exclude_seen, pairs_hash in manifest.test_pairs_hashes.items()
        ],
        "scale": manifest.rating_scale,
        "has_test_pairs": manifest.has_test_pairs,
        "files": list(manifest.table_files),
    }
    json_text = json.dumps(stored_values, indent=2, default=lambda path: str(path.resolve()))
    with write_atomically(split_directory / MANIFEST_FILE) as file:
        file.write(json_text.encode())


def hash_pairs(interactions: Ratings) -> str:
    """Return a hash of the user-item pairs of `interactions`, in order.

    Args:
        interactions: A test set.
    """
    return hash_json(interactions.get_pair_keys().tolist())
