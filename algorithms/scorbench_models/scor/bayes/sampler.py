"""The fit of the Bayesian rating model: posterior sampling until convergence."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.scor.bayes.chain import MarkovChain
from scorbench_models.scor.bayes.cold_start import estimate_unknown_user_exceedance
from scorbench_models.scor.bayes.fold_in import FoldInPrior
from scorbench_models.scor.bayes.levels import RatingLevels
from scorbench_models.scor.bayes.posterior import Posterior
from scorbench_models.scor.bayes.rating_model import BayesianRatingModel, RatingPredictor
from scorbench_models.scor.bayes.trace import MAX_WINDOWS, Trace

MIN_WINDOWS = 8  # Fewer windows give an unreliable estimate of the Monte Carlo error.
# The step budget is 1 / tolerance. Below this many ratings it shrinks in proportion, because the
# posterior uncertainty then outweighs the gain from a long chain.
FULL_BUDGET_RATING_COUNT = 10_000
# This fraction of the budget is always used, because windows can agree while the chain drifts.
MIN_BUDGET_FRACTION = 0.4


class PosteriorSampler:
    """An incremental sampler of the rating model's posterior.

    Call `sample_window` until `has_converged`, then `build_rating_model`.

    Args:
        train: The train set, with explicit ratings.
        tolerance: The Monte Carlo error at which to stop, as RMSE on the 1..5 scale.
        seed: The seed of the chain.
        thread_pool: The threads for all computations. The result does not depend on their number.
    """

    def __init__(
        self, train: Ratings, tolerance: float, seed: int, thread_pool: ThreadPool
    ) -> None:
        levels = RatingLevels.from_ratings(train.values)
        self.chain = MarkovChain(train, levels, np.random.default_rng(seed), thread_pool)
        self._trace = Trace(self.chain)
        self._train = train
        self._tolerance = tolerance

    def sample_window(self) -> None:
        """Run the chain for one more window."""
        self._trace.sample_window()

    def has_converged(self) -> bool:
        """Return whether the step budget is exhausted, or the error is below `tolerance`."""
        if len(self._trace.windows) < MIN_WINDOWS:
            return False
        budget_scale = min(1, len(self._train) / FULL_BUDGET_RATING_COUNT)
        budget_fraction = self.chain.step_count * self._tolerance / budget_scale
        if budget_fraction >= 1:
            return True
        if budget_fraction < MIN_BUDGET_FRACTION:
            return False
        return self._trace.estimate_monte_carlo_error() < self._tolerance

    def build_checkpoint(self) -> RatingPredictor:
        """Return the predictor that a fit would produce if it stopped at the current step."""
        return _Checkpoint(self._trace.build_posterior(), self._train, self.chain)

    def build_rating_model(self) -> BayesianRatingModel:
        """Return the fitted model. This frees the trace, so sampling cannot continue."""
        checkpoint = self.build_checkpoint()
        fold_in_prior = FoldInPrior.fit(self.chain, self._trace.retained_windows)
        self._trace.windows.clear()
        return BayesianRatingModel(
            posterior=checkpoint.posterior,
            unknown_user_exceedance=checkpoint.unknown_user_exceedance,
            interval_tails=self._calibrate_intervals(checkpoint),
            fold_in_prior=fold_in_prior,
        )

    def get_sorted_pairs(self) -> Ratings:
        """Return the training pairs sorted by user, for memory locality.

        The `values` are not reordered, so they do not correspond to the pairs.
        """
        user_indices, item_indices = self.chain.ratings.to_pairs()
        return replace(self._train, users=user_indices, items=item_indices)

    def _calibrate_intervals(self, predictor: RatingPredictor) -> np.ndarray:
        """Return the `interval_tails` that calibrate `predictor` on the probe pairs."""
        chain = self.chain
        tails = []
        for user_indices in (chain.probe_users, np.full_like(chain.probe_users, -1)):
            for item_indices in (chain.probe_items, np.full_like(chain.probe_items, -1)):
                exceedance = predictor.predict_exceedance(user_indices, item_indices)
                tails.append(chain.levels.calibrate_tails(exceedance))
        return np.array(tails)


def estimate_sampler_memory(train: Ratings) -> int:
    """Return the approximate number of bytes that `PosteriorSampler` allocates.

    Args:
        train: The train set.
    """
    return 25 * len(train) + (5000 + 520 * MAX_WINDOWS) * (train.n_users + train.n_items)


class _Checkpoint(RatingPredictor):
    """A predictor that is valid while the chain's thread pool is open."""

    def __init__(self, posterior: Posterior, train: Ratings, chain: MarkovChain) -> None:
        self.posterior = posterior
        self._train = train
        self._chain = chain

    @cached_property
    def unknown_user_exceedance(self) -> np.ndarray:  # type: ignore[override]
        """The exceedance probabilities of an unknown user for every item.

        They are computed lazily, because they would dominate the cost of a checkpoint.
        """
        return estimate_unknown_user_exceedance(
            self._train, self._chain.ratings, self.posterior, self._chain.thread_pool
        )
