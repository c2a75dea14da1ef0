"""A model's estimates of its time and memory use, from which runs are scheduled."""

from typing import ClassVar

from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.errors import TooLarge
from scorbench_models.runtime.memory import get_available_bytes


class ResourceHintMixin:
    """The members of `Recommender` that guide scheduling. None of them changes a result.

    Attributes:
        thread_safe: Whether several threads may call `score_all` and `list_scores` concurrently.
        fit_cost: The approximate fit time in seconds per million ratings. Long runs start first.
        curve_spacing: The minimum ratio between the iteration numbers of two consecutive points
            of a learning curve.
    """

    thread_safe: ClassVar[bool] = False
    fit_cost: ClassVar[float] = 5
    curve_spacing: ClassVar[float] = 1.15
    # The last sentence of the `TooLarge` message, which names the fix.
    _memory_hint: ClassVar[str] = "Use a smaller model or less data."

    def memory_needed(self, train: Ratings) -> int:
        """Estimate the number of bytes that `learn` allocates.

        Args:
            train: The train set.
        """
        return 0


def validate_memory(model: ResourceHintMixin, train: Ratings) -> None:
    """Raise `TooLarge` if the fit needs more memory than is available.

    Args:
        model: The model to be fitted.
        train: The train set.
    """
    required_bytes = model.memory_needed(train)
    available_bytes = get_available_bytes()
    if required_bytes > available_bytes:
        raise TooLarge(
            f"{type(model).__name__} requires about {required_bytes / 1e9:,.1f} GB for "
            f"{train.n_users:,} users and {train.n_items:,} items, but only "
            f"{available_bytes / 1e9:,.1f} GB is available. {model._memory_hint}"
        )
