"""Per-iteration training callbacks, and the measurement of fit time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import NamedTuple

from scorbench_models.data.ratings import Ratings


class Iteration(NamedTuple):
    """The progress of a fit, as passed to the `on_iteration` callback.

    Attributes:
        number: The number of completed iterations.
        updates: The cumulative number of parameter updates.
        seconds: The elapsed fit time, excluding `untimed` blocks and callbacks.
    """

    number: int
    updates: int
    seconds: float


type IterationCallback = Callable[[Iteration], object]
type IterationPredicate = Callable[[int], bool]


class TrainingCallbackMixin:
    """The methods of `Recommender` with which `learn` reports progress and controls its timer."""

    train_: Ratings
    iterations_: int
    fit_seconds_: float
    untimed_seconds_: float
    _on_iteration: IterationCallback | None
    _will_score: IterationPredicate | None
    _fit_start_time: float

    def is_scored(self, number: int) -> bool:
        """Return whether the `on_iteration` callback may call `score` after an iteration.

        Args:
            number: The iteration number.
        """
        if self._on_iteration is None:
            return False
        return self._will_score is None or self._will_score(number)

    def end_iteration(self, number: int, updates: int | None = None) -> None:
        """Record a completed iteration, and invoke the `on_iteration` callback.

        Call it from `learn`. If `is_scored(number)`, `score` must work at that point, and return
        what it would if the fit ended there.

        Args:
            number: The number of completed iterations.
            updates: The cumulative number of parameter updates. The default is one update for
                each training rating and iteration.
        """
        self.iterations_ = number
        if self._on_iteration:
            elapsed_seconds = self._get_timed_seconds()
            update_count = number * len(self.train_) if updates is None else updates
            with self.untimed():
                self._on_iteration(Iteration(number, update_count, elapsed_seconds))

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """Exclude a `with` block, such as a format conversion, from the fit time."""
        start_time = perf_counter()
        yield
        self.untimed_seconds_ += perf_counter() - start_time

    @contextmanager
    def _monitor_fit(
        self, on_iteration: IterationCallback | None, will_score: IterationPredicate | None
    ) -> Iterator[None]:
        """Register the callbacks for a `with` block, and store its duration in `fit_seconds_`."""
        self.iterations_ = 0
        self.untimed_seconds_ = 0.0
        self._on_iteration = on_iteration
        self._will_score = will_score
        self._fit_start_time = perf_counter()
        try:
            yield
            self.fit_seconds_ = self._get_timed_seconds()
        finally:
            self._on_iteration = None
            self._will_score = None

    def _get_timed_seconds(self) -> float:
        return perf_counter() - self._fit_start_time - self.untimed_seconds_
