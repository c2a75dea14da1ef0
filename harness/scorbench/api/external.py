"""Evaluation of a model that runs in an external program."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from time import time_ns
from typing import TYPE_CHECKING, NamedTuple

from scorbench.analysis.sweep_runs import create_member
from scorbench.analysis.variations import group_by
from scorbench.api.paths import PathArgument, to_data_paths, to_optional_path, to_path
from scorbench.api.results import Results
from scorbench.config.overrides import to_python_list
from scorbench.evaluation.hashing import hash_json, to_canonical_json
from scorbench.evaluation.manifest import Manifest, ManifestEntry
from scorbench.evaluation.record import FINISHED, Run
from scorbench.external.scoring import score_file
from scorbench.external.split_files import write_splits
from scorbench.external.split_manifest import SplitRequest
from scorbench_models import InputError

if TYPE_CHECKING:
    from scorbench.tracking.store import Store

# The stored experiment name of external runs, and the prefix of their sweeps' names.
EXTERNAL_EXPERIMENT = "outside"


class ExternalEvaluation(NamedTuple):
    """The return value of `score_external`.

    Attributes:
        runs: The stored run of the external program for each split and task.
        leaderboard: All finished runs in the results directory on the same data and protocol.
    """

    runs: list[Run]
    leaderboard: Results

    @property
    def run(self) -> Run:
        """The only run. It raises `InputError` if several splits or tasks were scored."""
        if len(self.runs) > 1:
            raise InputError(f"{len(self.runs)} runs were scored, so read runs instead of run.")
        return self.runs[0]


def export_splits(
    output_directory: PathArgument,
    overrides: str | Sequence[str] = (),
    *,
    data: PathArgument | Sequence[PathArgument] | None = None,
    test: PathArgument | None = None,
    config_dir: PathArgument | None = None,
    on_note: Callable[[str], object] = lambda _: None,
) -> list[Path]:
    """Write a split as files for an external program, as `scorbench split` does.

    Each split has train.csv, test.csv and split.json; train_events.csv if the data has timestamps;
    and history.csv if the protocol has histories. test.csv has the user-item pairs to predict, or
    only the users for implicit feedback and with `top_n=true`. No file contains the test set:
    `score_external` reads it from the original data, which therefore cannot be a DataFrame.

    Args:
        output_directory: The directory for a single split, or the parent of one subdirectory for
            each seed, and each fold or window.
        overrides: Hydra overrides for the data set, the protocol and the metrics, such as
            `["dataset=ml_100k", "seed=0,1"]`. Only `seed` may have several values.
        data: The path of a data file, instead of a named data set.
        test: The path of the test set for `data`.
        config_dir: A directory of your own configs.
        on_note: Receives the notes on the data, and on the choice of the split and the tasks.

    Returns:
        The directory of each split.

    Raises:
        InputError: If an override is invalid, or a file that scorbench did not write would be
            overwritten.

    Examples:
        ```python
        (split_directory,) = scorbench.export_splits("split", data="ratings.csv")
        ```
    """
    request = SplitRequest(
        overrides=to_python_list(overrides),
        data_paths=to_data_paths(data),
        test_path=to_optional_path(test),
        config_dir=to_optional_path(config_dir),
    )
    return write_splits(request, to_path(output_directory), on_note)


def score_external(
    split_directory: PathArgument,
    predictions_file: PathArgument,
    name: str,
    *,
    results: PathArgument = "results",
) -> ExternalEvaluation:
    """Score an external program's output and store it as runs, as `scorbench score` does.

    Args:
        split_directory: A directory that `export_splits` returned, or the parent of several.
        predictions_file: A file with the columns user, item and prediction for each test pair, or
            user, item and rank for the test users' top-N recommendations. For several splits, it
            has the column `window`, `fold` or `seed`, or its path has a placeholder such as
            `{window}`. The placeholder `{exclude_seen}` selects a file for each task.
        name: The model's name in tables. It must differ from the built-in algorithms' names.
        results: The results directory. It is created if it does not exist.

    Returns:
        A named tuple of the new `runs` and the `leaderboard` that includes them.

    Raises:
        InputError: If the file does not match the split, or the data has changed since the export.

    Examples:
        ```python
        evaluation = scorbench.score_external("split", "predictions.csv", "my_model")
        print(evaluation.run.metrics["rmse"], evaluation.leaderboard)
        ```
    """
    from scorbench.tracking.store import Store  # Importing MLflow takes seconds.

    scored_runs = score_file(to_path(split_directory), to_path(predictions_file), name)
    store = Store(to_path(results), create=True)
    new_runs = []
    for run in scored_runs:
        with store.lock_key(run.key):
            new_runs.append(store.add_run(run))
    new_ids = {run.id for run in new_runs}
    task_keys = [_get_task_key(run) for run in new_runs]
    comparable_runs = [
        replace(run, is_reused=run.id not in new_ids)
        for run in store.runs()
        if run.status == FINISHED and _get_task_key(run) in task_keys
    ]
    for task_runs in group_by(comparable_runs, _get_task_key):
        sweep_name = f"{EXTERNAL_EXPERIMENT}-{hash_json(_get_task_key(task_runs[0]))[:6]}"
        _record_sweep(store, sweep_name, to_path(split_directory), task_runs)
    return ExternalEvaluation(new_runs, Results(comparable_runs))


def _get_task_key(run: Run) -> tuple[str, str]:
    """Return the data fingerprint and the protocol of `run`, which comparable runs share."""
    return run.fingerprint, to_canonical_json(run.protocol)


def _record_sweep(store: Store, sweep_name: str, split_directory: Path, runs: list[Run]) -> None:
    """Store `runs` as the sweep `sweep_name`, replacing an earlier sweep of that name."""
    from scorbench.tracking.sweeps import record_sweep_end

    entries = tuple(
        ManifestEntry.from_run(run, EXTERNAL_EXPERIMENT if run.is_external else "") for run in runs
    )
    manifest = Manifest(
        name=sweep_name,
        command=shlex.join(["scorbench", "score", str(split_directory)]),
        entries=entries,
        executed_at=time_ns(),
    )
    members = [
        create_member(manifest, entry, run) for entry, run in zip(entries, runs, strict=True)
    ]
    record_sweep_end(store, members)
