"""Synthetic `Run` records with specified scores, for tests of tables and significance."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd

from scorbench.analysis.tables import DEFAULT_PROTOCOL
from scorbench.data.protocol import Protocol
from scorbench.data.splits import Rolling
from scorbench.evaluation.record import DETAILS_FILE, PREDICTIONS_FILE, Run

USER_COUNT = 400
LAST_EVENT_TIME = 1_704_067_199  # One second before 2024.


def make_run(algorithm, rmse=0.9, protocol=(), details=(), metrics=(), noise=0.0, **fields):
    """Return a run with one test rating for each user, whose RMSE is exactly `rmse`.

    The errors of all runs are proportional, apart from independent noise with the standard
    deviation `noise`.
    """
    errors = np.random.default_rng(0).normal(size=USER_COUNT)
    errors += noise * np.random.default_rng(list(algorithm.encode())).normal(size=USER_COUNT)
    errors *= rmse / np.sqrt(np.mean(errors**2))
    user_ids = np.arange(USER_COUNT).astype(str)
    predictions = pd.DataFrame({"user": user_ids, "rating": 0.0, "prediction": errors})
    details = {"data": {"user_degree": {"mean": 100}}, **dict(details)}
    return make_run_record(
        algorithm,
        protocol=DEFAULT_PROTOCOL | dict(protocol),
        metrics={"rmse": rmse, **dict(metrics)},
        artifacts={
            DETAILS_FILE: json.dumps(details).encode(),
            PREDICTIONS_FILE: predictions.to_parquet(),
        },
        **fields,
    )


def make_seed_runs(algorithm, rmse_by_seed, **fields):
    """Return a run for each value of `rmse_by_seed`, with seeds from 0."""
    return [
        make_run(algorithm, rmse, seed=seed, **fields) for seed, rmse in enumerate(rmse_by_seed)
    ]


def make_backtest_runs(algorithm, rmse_by_window, seeds=(0, 1, 2), horizon="14d", **fields):
    """Return a run for each of `seeds` and each window, whose RMSE depends only on the window."""
    split = Rolling(window_count=len(rmse_by_window), horizon=horizon)
    protocol = Protocol(split).get_settings() | fields.pop("protocol", {})
    runs = []
    for fold, rmse in enumerate(rmse_by_window):
        details = {"window": split.get_window(LAST_EVENT_TIME, fold)._asdict()}
        for seed in seeds:
            run = make_run(algorithm, rmse, details=details, seed=seed, fold=fold, **fields)
            runs.append(replace(run, protocol=protocol, split=split.describe()))
    return runs


def make_run_record(algorithm="a", dataset="d", rmse=1.0, **fields):
    """Return a finished `Run` of `algorithm` on `dataset` with `rmse`, and no artifacts.

    `fields` override any other attribute of the run.
    """
    defaults = {
        "dataset_label": dataset,
        "source_hash": dataset,
        "fingerprint": dataset,
        "protocol": {"split": "Holdout", "k_core": 0, "density": 1.0, "noisy_users": 0},
        "split": "80/20 hold-out",
        "seed": 0,
        "label": algorithm,
        "settings": {},
        "metrics": {"rmse": rmse},
    }
    return Run(algorithm=algorithm, dataset=dataset, **defaults | fields)


def make_protocol_run(algorithm="a", dataset="d", rmse=1.0, protocol=(), **fields):
    """Return a finished `Run` without artifacts, with `protocol` overriding the default one."""
    protocol_options = DEFAULT_PROTOCOL | dict(protocol)
    return make_run_record(algorithm, dataset, rmse, protocol=protocol_options, **fields)


def get_ranks_by_label(table):
    """Return `table.mean_ranks`, keyed by row label."""
    return {row.label: rank for row, rank in table.mean_ranks.items()}
