"""Predicted ratings or ranking scores for a file of user-item pairs."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from scorbench.api.paths import PathArgument, to_path
from scorbench.data.reader import read_pairs
from scorbench_models import Recommender


def predict_file(
    model: Recommender, pairs_file: PathArgument, *, read: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """Predict the rating or score of each user-item pair in a file, as `scorbench predict` does.

    Args:
        model: A fitted model, such as one from `scorbench_models.load`.
        pairs_file: A data file with a user and an item column, and optionally a timestamp.
        read: Read options for the file, such as `{"user": "Customer"}`.

    Returns:
        A row for each pair, in the file's order, with the columns `user`, `item`, `prediction` and
        `cold`. `cold` is true if the user or the item is not in the model's training data.
        A model that only ranks has `score` instead of `prediction`.

    Raises:
        InputError: If the file cannot be parsed, or a read option is invalid.

    Examples:
        ```python
        predictions = scorbench.predict_file(scorbench_models.load("model.npz"), "pairs.csv")
        ```
    """
    pairs = read_pairs(to_path(pairs_file), **(read or {}))
    return model.predict_pairs(pairs["user"], pairs["item"], pairs.get("timestamp"))
