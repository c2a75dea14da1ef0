import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from commands import PROCESS_TIMEOUT_SECONDS
from own_model import ItemMean
from scorbench_models import InputError

COLUMNS = ["user", "item", "rating"]
FRAME = pd.DataFrame(
    [("a", "v", 0), ("b", "w", 10), ("b", "x", 4), ("c", "y", 6), ("c", "z", 10)], columns=COLUMNS
)


def test_fit_keeps_latest_rating_of_repeated_pair():
    rows = [("a", "x", 5), ("a", "x", 2), ("b", "x", 1), ("b", "y", 5)]
    frame = pd.DataFrame(rows, columns=COLUMNS)
    with pytest.warns(UserWarning, match="Repeats of a user-item pair: 1"):
        model = ItemMean().fit(frame)
    assert model.train_.values.tolist() == [2, 1, 5]
    with pytest.warns(UserWarning, match="Repeats of a user-item pair: 1"):
        model = ItemMean().fit(frame.assign(timestamp=[9, 1, 1, 1]))
    assert model.train_.values.tolist() == [5, 1, 5]


@pytest.mark.parametrize(
    ("frame", "expected_message"),
    [
        (FRAME.rename(columns={"user": "who"}), "no column is recognised as the user"),
        (FRAME.head(0), "no ratings"),
        (FRAME.assign(rating=1), "Every rating is 1"),
        (FRAME.assign(rating=[1, 2, "good", 4, 5]), "position 2: the rating is 'good'"),
        (FRAME.assign(rating=[1, 2, 3, np.inf, 5]), "position 3: the rating is 'inf'"),
        (FRAME.assign(item=["v", None, "x", "y", "z"]), "position 1: the item id is missing"),
    ],
)
def test_fit_rejects_invalid_frame(frame, expected_message):
    with pytest.raises(InputError, match=expected_message):
        ItemMean().fit(frame)


def test_fit_rejects_ratings_outside_declared_scale():
    with pytest.raises(InputError, match="from 0 to 10"):
        ItemMean().fit(FRAME, scale=(1, 5))


def test_fit_rejects_zero_threads():
    with pytest.raises(InputError, match="threads must be an integer, at least 1"):
        ItemMean(threads=0).fit(FRAME)


def test_fit_and_predict_do_not_import_numba_for_model_without_kernels():
    script = (
        "import sys, pandas; from scorbench_models.baselines import PMean;"
        "frame = pandas.DataFrame({'user': 1, 'item': [1, 2], 'rating': [1, 5]});"
        "PMean().fit(frame).predict(1, 2); print(*sys.modules)"
    )
    imported_modules = subprocess.check_output(
        [sys.executable, "-c", script], text=True, timeout=PROCESS_TIMEOUT_SECONDS
    ).split()
    assert "numba" not in imported_modules
