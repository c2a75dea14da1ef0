"""Popularity, EASE and iALS with 20 trials on ML-1M, beside irspack's tuning and evaluator.

Both are complete processes on all cores. irspack receives precomputed splits, and only the relevant
ratings, which are fewer. Its iALS uses our dimensions and epochs, because its defaults take longer.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse

from scorbench_models.baselines import IALS
from timing import create_process_task, load_split, plan_spec, time_call

TRIAL_COUNT = 20
RELEVANCE_THRESHOLD = 4
SCORBENCH_SCRIPT = f"""
import sys, scorbench
results = scorbench.compare("ml_1m", ["popular", "ease", "ials"], trials={TRIAL_COUNT})
results.runs.set_index("algorithm")["ndcg_at_10"].to_json(sys.argv[1] + "/scores.json")
"""
IRSPACK_SCRIPT = f"""
import json, os, sys, irspack, optuna
from scipy import sparse
directory, ials_limits = sys.argv[1], json.loads(sys.argv[2])
train, validation, test, history = (
    sparse.load_npz(f"{{directory}}/{{name}}.npz")
    for name in ("train", "validation", "test", "history")
)
core_count = os.cpu_count()
optuna.logging.disable_default_handler()
validation_evaluator = irspack.Evaluator(validation, cutoff=10, n_threads=core_count)
test_evaluator = irspack.Evaluator(
    test, cutoff=10, n_threads=core_count, masked_interactions=history
)

def suggest_hyperparameters(trial):
    low, high = ials_limits["low"], ials_limits["high"]
    return dict(
        n_components=trial.suggest_int("n_components", low, high, log=True),
        alpha0=trial.suggest_float("alpha0", 3e-3, 1, log=True),
        reg=trial.suggest_float("reg", 1e-4, 1e-1, log=True),
    )

ials_options = dict(
    max_epoch=ials_limits["epochs"],
    validate_epoch=ials_limits["epochs"],
    n_threads=core_count,
    parameter_suggest_function=suggest_hyperparameters,
)
models = dict(popular=irspack.TopPopRecommender(train + validation))
for name, model_class, options in (
    ("ease", irspack.EDLAERecommender, {{}}), ("ials", irspack.IALSRecommender, ials_options)
):
    hyperparameters, _ = model_class.tune(
        train, validation_evaluator, n_trials={TRIAL_COUNT}, tuning_random_seed=0, **options
    )
    if options:
        hyperparameters["n_threads"] = core_count
    models[name] = model_class(train + validation, **hyperparameters)
scores = {{name: test_evaluator.get_score(models[name].learn())["ndcg"] for name in models}}
json.dump(scores, open(f"{{directory}}/scores.json", "w"))
"""


def write_split_matrices(directory: Path) -> None:
    spec = plan_spec("dataset=ml_1m")
    train, test = load_split(spec)
    is_held_out = np.random.default_rng(0).random(len(train)) < spec.tuning.validation_share
    partitions = {
        "train": train.take(~is_held_out),
        "validation": train.take(is_held_out),
        "test": test,
    }
    for name, ratings in partitions.items():
        relevance_matrix = sparse.csr_matrix(ratings.matrix >= RELEVANCE_THRESHOLD, dtype="f4")
        sparse.save_npz(directory / f"{name}.npz", relevance_matrix)
    sparse.save_npz(directory / "history.npz", sparse.csr_matrix(train.matrix))


def main() -> None:
    dimension_range = plan_spec("algorithm=ials").algorithm.search_spaces["search"]["dimensions"]
    ials_limits = json.dumps(dimension_range | {"epochs": IALS().iterations})
    rows = {}
    with TemporaryDirectory() as directory:
        write_split_matrices(Path(directory))
        for name, script in (("scorbench", SCORBENCH_SCRIPT), ("irspack", IRSPACK_SCRIPT)):
            seconds = time_call(
                create_process_task(sys.executable, "-c", script, directory, ials_limits)
            )
            scores = json.loads(Path(directory, "scores.json").read_text())
            rows[name] = scores | {"seconds": seconds}
            print(name, rows[name], flush=True)
    table = pd.DataFrame(rows).T
    print(table.assign(ratio=table.seconds / table.seconds["scorbench"]).round(4).to_string())


if __name__ == "__main__":
    main()
