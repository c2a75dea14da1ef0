"""SVD++'s validation RMSE at 10, 20 and 50 dimensions, from which its default was selected."""

from dataclasses import replace

import pandas as pd

from scorbench.evaluation.spec import Tuning
from scorbench.tuning.search import tune_hyperparameters
from timing import load_split, plan_spec

# Surprise's time is quadratic in a user's degree, so ML-1M is subsampled.
DENSITY_BY_DATASET = {"ml_100k": 1, "filmtrust": 1, "jester2": 1, "ml_1m": 0.4}
GRID = {"dimensions": [10, 20, 50], "penalty": [0.05, 0.08]}

scores = {}
for name, density in DENSITY_BY_DATASET.items():
    spec = plan_spec("algorithm=svdpp", f"dataset={name}", f"density={density}")
    train, _ = load_split(spec)
    trials = tune_hyperparameters(replace(spec, tuning=Tuning("grid", space=GRID)), train).trials
    scores[name] = {tuple(trial["settings"].values()): trial["value"] for trial in trials}
table = pd.DataFrame(scores).rename_axis(list(GRID))
print(table.assign(mean=table.mean(axis=1)).round(4))
