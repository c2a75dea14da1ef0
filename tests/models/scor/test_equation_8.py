"""The evidence for SCoR's only departure from its paper. Run `pytest -s` to print the RMSEs."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from scorbench_models import SCoR

# In the expected order of increasing RMSE.
MODEL_VARIANTS = {
    "rating": SCoR(),
    "no second phase": SCoR(iterations=5000, weighted_iterations=0),
    "distance": SCoR(error_unit="distance"),
}


def load_shuffled_ratings(relative_path):
    text = Path(os.environ["SCORBENCH_DATA"], relative_path).read_text().replace("::", " ")
    rows = np.array(text.split(), int).reshape(-1, 4)[:, :3]
    shuffled_rows = np.random.default_rng(0).permutation(rows)
    return pd.DataFrame(shuffled_rows, columns=["user", "item", "rating"])


def compute_mean_rmse(model, train, validation):
    rmses = []
    for seed in range(3):
        fitted_model = model.with_settings(seed=seed).fit(train)
        errors = fitted_model.predict(validation["user"], validation["item"]) - validation["rating"]
        rmses.append(np.sqrt(np.mean(errors**2)))
    return np.mean(rmses)


@pytest.mark.real_data
@pytest.mark.parametrize("relative_path", ["ml-100k/u.data", "ml-1m/ratings.dat"])
def test_fit_second_phase_lowers_rmse_only_with_error_unit_rating(relative_path):
    frame = load_shuffled_ratings(relative_path)
    # The last 20% is unused, like a test set.
    train_size = len(frame) * 72 // 100
    train = frame[:train_size]
    validation = frame[train_size : len(frame) * 80 // 100]
    rmses = [compute_mean_rmse(model, train, validation) for model in MODEL_VARIANTS.values()]
    print(relative_path, dict(zip(MODEL_VARIANTS, np.round(rmses, 4).tolist(), strict=True)))
    assert rmses == sorted(rmses)
