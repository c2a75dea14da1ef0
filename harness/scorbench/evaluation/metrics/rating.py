"""The rating prediction metrics, averaged over all test pairs."""

from typing import override

import numpy as np
import pandas as pd

from scorbench.evaluation.metrics.base import RatingMetric


class MeanError(RatingMetric):
    """The power mean of the absolute errors: MAE for `power` 1, and RMSE for 0.5."""

    @override
    def per_pair(self, predictions: pd.DataFrame) -> np.ndarray:
        return np.abs(compute_errors(predictions)) ** (1 / self.power)

    def from_errors(self, errors: np.ndarray) -> float:
        """Return the metric's value for precomputed errors.

        Args:
            errors: Each prediction minus its rating.
        """
        return self.aggregate_values(np.abs(errors, dtype=np.float64) ** (1 / self.power))


def compute_errors(predictions: pd.DataFrame) -> np.ndarray:
    """Return each prediction minus its rating, in double precision.

    Args:
        predictions: A table with the columns `prediction` and `rating`.
    """
    return predictions["prediction"].to_numpy(np.float64) - predictions["rating"].to_numpy()


RMSE = MeanError("rmse", label="RMSE", power=0.5)
MAE = MeanError("mae", label="MAE")
