"""Per-user metric values, which significance tests resample."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scorbench.evaluation.metrics import Metric, RatingMetric
from scorbench.evaluation.record import PREDICTIONS_FILE, USERS_FILE, Run


def compute_user_totals(run: Run, metric: Metric) -> pd.DataFrame | None:
    """Return each user's contribution to a metric of a run.

    The run's value equals `(sum of totals / sum of counts) ** metric.power`.

    Args:
        run: A finished run.
        metric: A built-in metric, or a custom metric that the run has stored.

    Returns:
        The columns `total` and `count`, indexed by user; or None if there are no per-user values.
    """
    if isinstance(metric, RatingMetric) and metric.name not in run.metric_definitions:
        if PREDICTIONS_FILE not in run.artifacts:
            return None
        predictions = run.read_table(PREDICTIONS_FILE, ["user", "rating", "prediction"])
        return sum_by_user(predictions["user"], metric.per_pair(predictions))
    if USERS_FILE not in run.artifacts:
        return None
    user_table = run.read_table(USERS_FILE)
    if metric.name not in user_table:
        return None
    user_means = user_table[metric.name].to_numpy(np.float64)
    weights = user_table["n_test"].to_numpy() if metric.by_pair else np.ones(len(user_table), int)
    columns = {"total": user_means * weights, "count": weights}
    return pd.DataFrame(columns, pd.Index(user_table["user"]))[~np.isnan(user_means)]


def sum_by_user(user_ids: pd.Series, values: ArrayLike) -> pd.DataFrame:
    """Return the `total` and the `count` of each user's values, indexed by user.

    Args:
        user_ids: The user of each row.
        values: The value of each row.
    """
    user_categorical = user_ids.astype("category").cat
    user_count = len(user_categorical.categories)
    row_counts = np.bincount(user_categorical.codes, minlength=user_count)
    columns = {
        "total": np.bincount(user_categorical.codes, np.asarray(values), user_count),
        "count": row_counts,
    }
    return pd.DataFrame(columns, user_categorical.categories.rename("user"))[row_counts > 0]
