"""Scoring of an external program's predictions or top-N recommendations as runs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from scorbench.config.discovery import find_config_files
from scorbench.config.import_path import extend_import_path_temporarily, get_import_directories
from scorbench.evaluation.hashing import hash_json
from scorbench.evaluation.predictions import build_prediction_table
from scorbench.evaluation.record import Run
from scorbench.evaluation.scorer import Scorer
from scorbench.external.directories import find_splits
from scorbench.external.recomputation import ExportedTask, recompute_tasks
from scorbench.external.submission import Submission, SubmissionReader
from scorbench.external.top_n_lists import SubmittedLists
from scorbench.external.validation import align_predictions
from scorbench.fingerprint.versions import VersionResolver
from scorbench_models import InputError
from scorbench_models.runtime.file_hash import hash_bytes


def score_file(split_directory: Path, predictions_path: Path, name: str) -> list[Run]:
    """Return a run that evaluates `predictions_path` for each split and task of an export.

    The export has no test set, so the splits are recomputed from the original data.

    Args:
        split_directory: A directory that `write_splits` returned, or the parent of several.
        predictions_path: A file with the columns user, item, and either prediction or rank. It may
            contain the placeholders of `SubmissionReader`.
        name: The algorithm name of the runs.

    Raises:
        InputError: If `name` is empty or a built-in algorithm's, the data has changed since the
            export, or the file does not match the splits.
    """
    manifests = find_splits(split_directory)
    if not name.strip() or name in find_config_files("algorithm"):
        raise InputError(
            f"--name must be non-empty and differ from the built-in algorithms, but is {name!r}."
        )
    reader = SubmissionReader(predictions_path, manifests.values())
    request = next(iter(manifests.values())).request
    with extend_import_path_temporarily(get_import_directories(request.config_dir)):
        return [
            _score_task(task, reader.read_submission(task), name)
            for task in recompute_tasks(manifests)
        ]


def _score_task(task: ExportedTask, submission: Submission, name: str) -> Run:
    score = _score_lists if submission.has_lists else _score_predictions
    # The label and the settings are stored, and identify the run's row in a table.
    run = score(task, submission).build_run(
        algorithm=name,
        label=f"{name} (made outside)",
        note="Produced by an external program, so scorbench cannot verify its training data",
        settings={"answers": "lists" if submission.has_lists else "predictions"},
        extra_code_hashes=VersionResolver().hash_metrics(task.spec),
        is_external=True,
    )
    row_hashes = pd.util.hash_pandas_object(submission.rows, index=False)
    submission_hash = hash_bytes(row_hashes.to_numpy().tobytes())
    return replace(run, key=hash_json([run.configuration_key, run.fingerprint, submission_hash]))


def _score_predictions(task: ExportedTask, submission: Submission) -> Scorer:
    split = task.split
    scorer = Scorer(task.spec, split)
    predictions = align_predictions(
        submission.rows, submission.source_name, split.train, split.test
    )
    scorer.score_predictions(build_prediction_table(split, predictions))
    return scorer


def _score_lists(task: ExportedTask, submission: Submission) -> Scorer:
    spec = replace(task.spec, top_n=True)
    lists = SubmittedLists(submission, task.split, max(spec.cutoffs))
    scorer = Scorer(spec, lists.split)
    known_users = scorer.relevance.users
    scorer.score_lists(scorer.relevance.label_lists(lists.items[known_users]))
    new_users = np.empty(0, known_users.dtype)
    if new_user_relevance := scorer.new_user_relevance:
        new_users = new_user_relevance.users
        scorer.score_new_user_lists(new_user_relevance.label_lists(lists.items[new_users]))
    irregularities = lists.count_irregularities(known_users, new_users, spec.protocol.excludes_seen)
    scorer.metrics |= irregularities.to_metrics()
    return scorer
