"""The base classes of rating metrics and top-N metrics, and the input of top-N metrics."""

from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scorbench_models import InputError


class Metric:
    """A named measurement: the mean of per-pair or per-user values, raised to `power`.

    A subclass sets the attributes as class attributes, or the constructor receives them.

    Args:
        name: Overrides the class attribute `name`, unless it is empty.
        **attributes: Overrides of the other attributes.

    Attributes:
        name: The name in MLflow, in `runs.csv` and as `objective`.
        label: The name in tables. It defaults to `name`.
        higher_is_better: Whether a higher value ranks first.
        power: The exponent of the mean. 0.5 gives a root mean, as in RMSE.
        needs_ratings: Whether the metric is omitted on implicit feedback.
        by_pair: Whether each user is weighted by their number of test pairs.
    """

    name = ""
    label = ""
    higher_is_better = False
    power = 1.0
    needs_ratings = False
    by_pair = False

    def __init__(self, name: str = "", **attributes: Any) -> None:
        for attribute_name, value in attributes.items():
            setattr(self, attribute_name, value)
        if name:
            self.name = name
        self.label = self.label or self.name

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    def aggregate_values(self, values: ArrayLike) -> float:
        """Return the mean of `values`, raised to `power`.

        Args:
            values: The per-pair or per-user values.
        """
        return float(np.mean(np.asarray(values), dtype=np.float64) ** self.power)

    def get_definition(self) -> dict[str, Any]:
        """Return the attributes that a run stores, so that analysis does not need the class."""
        return {
            "label": self.label or self.name,
            "higher_is_better": self.higher_is_better,
            "power": self.power,
            "by_pair": self.by_pair,
        }


def validate_finite(metric: Metric, value: float) -> None:
    """Raise `InputError` if a metric's value is NaN or infinite.

    Args:
        metric: The metric, whose name appears in the error message.
        value: The value to validate.
    """
    if not np.isfinite(value):
        raise InputError(f"The metric {metric.name} is {value}, not a finite number.")


class RatingMetric(Metric):
    """The base class of metrics of predicted ratings. Lower values are better by default.

    A subclass sets `name` and overrides `per_pair`. Calling the metric on a prediction table
    returns the mean of `per_pair`, raised to `power`.
    """

    needs_ratings = True
    by_pair = True

    def per_pair(self, predictions: pd.DataFrame) -> ArrayLike:
        """Return one value for each test pair.

        Args:
            predictions: The columns `user`, `item`, `rating`, `prediction`, `user_degree` and
                `item_degree`, with a row for each test pair.
        """
        raise NotImplementedError(f"{type(self).__name__} must define per_pair.")

    def __call__(self, predictions: pd.DataFrame) -> float:
        """Return the metric's value.

        Args:
            predictions: The table that `per_pair` receives.
        """
        return self.aggregate_values(self.per_pair(predictions))


class Lists(NamedTuple):
    """Top-N recommendations with their relevance labels.

    Each matrix has a row for each user with a relevant test item, and a column for each rank.

    Attributes:
        items: The recommended item indices, padded with -1 where a list is shorter.
        hits: Whether the item is relevant to the user.
        disliked: Whether the user gave the item a low test rating.
        n_relevant: Each user's number of relevant test items, recommended or not.
        item_degrees: Each item's number of training interactions, by item index.
    """

    items: np.ndarray
    hits: np.ndarray
    disliked: np.ndarray
    n_relevant: np.ndarray
    item_degrees: np.ndarray

    def truncate_to(self, cutoff: int) -> Lists:
        """Return a view of the first ranks of each list.

        Args:
            cutoff: The number of ranks to keep.
        """
        return self._replace(
            items=self.items[:, :cutoff],
            hits=self.hits[:, :cutoff],
            disliked=self.disliked[:, :cutoff],
        )


class ListMetric(Metric):
    """The base class of metrics of top-N recommendations. Higher values are better by default.

    A subclass sets `name` and overrides `per_user`, or `overall` if it has no per-user value.

    Attributes:
        cutoff: The list length, which `with_cutoff` sets.
    """

    higher_is_better = True
    cutoff = 0

    def with_cutoff(self, cutoff: int) -> Self:
        """Return a copy for one list length, with a name such as "ndcg_at_10".

        Args:
            cutoff: The list length.
        """
        metric = copy(self)
        # Assignment would fail on a subclass that is a frozen dataclass.
        metric.__dict__.update(
            name=f"{self.name}_at_{cutoff}",
            label=f"{self.label or self.name}@{cutoff}",
            cutoff=cutoff,
        )
        return metric

    def per_user(self, lists: Lists) -> ArrayLike | None:
        """Return one value for each user, or None if the metric has only an `overall` value.

        Args:
            lists: The recommendations, truncated to `cutoff`.
        """
        return None

    def overall(self, lists: Lists) -> float | None:
        """Return one value for all users together, or None to use the mean of `per_user`.

        Args:
            lists: The recommendations, truncated to `cutoff`.
        """
        return None

    def evaluate_lists(self, lists: Lists) -> tuple[float, ArrayLike | None]:
        """Return the metric's value at `cutoff`, and the result of `per_user`.

        Args:
            lists: The recommendations, of any length.
        """
        lists = lists.truncate_to(self.cutoff)
        overall_value = self.overall(lists)
        user_values = self.per_user(lists)
        if overall_value is not None:
            return float(overall_value), user_values
        if user_values is None:
            raise NotImplementedError(f"{type(self).__name__} must define per_user or overall.")
        return self.aggregate_values(user_values), user_values

    def __call__(self, lists: Lists) -> float:
        """Return the metric's value at `cutoff`.

        Args:
            lists: The recommendations, of any length.
        """
        value, _ = self.evaluate_lists(lists)
        return value
