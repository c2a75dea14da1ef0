"""The Bayesian rating model: predictions, prediction intervals and fold-in from a posterior."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from scorbench_models.runtime.threads import split_into_chunks
from scorbench_models.scor.bayes.fold_in import FoldInPrior
from scorbench_models.scor.bayes.levels import MISCOVERAGE_RATES
from scorbench_models.scor.bayes.likelihood import PAIR_CHUNK_SIZE
from scorbench_models.scor.bayes.posterior import Posterior, stack_windows
from scorbench_models.scor.fold_in import iterate_rows

PREDICTION_CHUNK_SIZE = 2**18  # In pairs. Bounds the memory of the exceedance probabilities.


class RatingPredictor:
    """The predictive distribution of ratings, for indices and on the common 1..5 scale.

    The index -1 denotes an unknown user or item. Subclasses provide the attributes.

    Attributes:
        posterior: The rows of all nodes.
        unknown_user_exceedance: (Items + 1) x cutpoints: the exceedance probabilities of an
            unknown user. The last row is for an unknown item.
    """

    posterior: Posterior
    unknown_user_exceedance: np.ndarray

    def predict_exceedance(self, user_indices: np.ndarray, item_indices: np.ndarray) -> np.ndarray:
        """Return pairs x cutpoints probabilities of a rating above each level.

        Args:
            user_indices: The user of each pair.
            item_indices: The item of each pair.
        """
        exceedance = self.posterior.predict_exceedance(user_indices, item_indices)
        is_unknown_user = user_indices < 0
        if is_unknown_user.any():
            exceedance[is_unknown_user] = self.unknown_user_exceedance[
                item_indices[is_unknown_user]
            ]
        return exceedance

    def predict_ratings(
        self,
        user_indices: np.ndarray,
        item_indices: np.ndarray,
        chunk_size: int = PREDICTION_CHUNK_SIZE,
    ) -> np.ndarray:
        """Return the expected rating of each pair.

        Args:
            user_indices: The user of each pair.
            item_indices: The item of each pair.
            chunk_size: The number of pairs that are processed at once.
        """
        ratings = np.empty(len(user_indices))
        for chunk in split_into_chunks(len(user_indices), chunk_size):
            exceedance = self.predict_exceedance(user_indices[chunk], item_indices[chunk])
            ratings[chunk] = self.posterior.levels.compute_mean(exceedance)
        return ratings

    def predict_rating_matrix(self, user_indices: np.ndarray, item_count: int) -> np.ndarray:
        """Return the users x items expected ratings.

        Args:
            user_indices: The users to score.
            item_count: The number of items in the train set.
        """
        # Item-major order keeps the few user rows in the CPU cache.
        pair_users = np.tile(user_indices, item_count)
        pair_items = np.repeat(np.arange(item_count, dtype=np.int32), len(user_indices))
        ratings = self.predict_ratings(pair_users, pair_items, PAIR_CHUNK_SIZE)
        return np.ascontiguousarray(ratings.reshape(item_count, len(user_indices)).T)

    def predict_relevance(
        self, user_indices: np.ndarray, item_indices: np.ndarray, threshold: float
    ) -> np.ndarray:
        """Return the probability that each pair's rating is at least `threshold`.

        Args:
            user_indices: The user of each pair.
            item_indices: The item of each pair.
            threshold: The lowest relevant rating.
        """
        exceedance = self.predict_exceedance(user_indices, item_indices)
        return self.posterior.levels.compute_relevance_probability(exceedance, threshold)


@dataclass(eq=False)
class BayesianRatingModel(RatingPredictor):
    """The result of a completed fit: a predictor with calibrated intervals and fold-in.

    Attributes:
        posterior: The rows of all nodes.
        unknown_user_exceedance: The exceedance probabilities of an unknown user.
        interval_tails: 4 x `MISCOVERAGE_RATES` calibrated tail probabilities. The rows are for
            known pairs, unknown items, unknown users, and pairs with both unknown.
        fold_in_prior: The prior of a user who is added after the fit.
    """

    posterior: Posterior
    unknown_user_exceedance: np.ndarray
    interval_tails: np.ndarray
    fold_in_prior: FoldInPrior

    def compute_intervals(
        self,
        user_indices: np.ndarray,
        item_indices: np.ndarray,
        exceedance: np.ndarray,
        coverage: float,
    ) -> np.ndarray:
        """Return 2 x pairs lower and upper bounds, which always enclose the expected rating.

        Args:
            user_indices: The user of each pair.
            item_indices: The item of each pair.
            exceedance: The predictive distribution of each pair.
            coverage: The target fraction of ratings within the bounds.
        """
        levels = self.posterior.levels
        tail_by_case = np.array(
            [np.interp(1 - coverage, MISCOVERAGE_RATES, tails) for tails in self.interval_tails]
        )
        cold_start_cases = 2 * (user_indices < 0) + (item_indices < 0)
        pair_tails = tail_by_case[cold_start_cases]
        bounds = np.empty((2, len(user_indices)))
        for chunk in split_into_chunks(len(user_indices), PAIR_CHUNK_SIZE):
            lower_bounds, upper_bounds = levels.compute_interval(
                exceedance[chunk], pair_tails[chunk]
            )
            mean_ratings = levels.compute_mean(exceedance[chunk])
            bounds[0, chunk] = np.minimum(lower_bounds, mean_ratings)
            bounds[1, chunk] = np.maximum(upper_bounds, mean_ratings)
        return bounds

    def fold_in_user(self, item_indices: np.ndarray, ratings: np.ndarray, seed: int) -> np.ndarray:
        """Return one user's posterior rows, windows x columns, without modifying the model.

        Args:
            item_indices: The items that the user rated.
            ratings: The rating of each item.
            seed: The seed of the sampler.
        """
        posterior = self.posterior
        posterior.validate_shapes()
        return self.fold_in_prior.sample_user_rows(
            posterior.user_layout,
            item_indices,
            posterior.item_rows[item_indices + 1],
            posterior.levels.encode_ratings(ratings),
            np.random.default_rng(seed),
        )

    def replace_users(
        self, ratings: sparse.csr_array, seed: int
    ) -> tuple[BayesianRatingModel, np.ndarray]:
        """Build a model that shares the items, and whose users are folded in from `ratings`.

        Args:
            ratings: A users x items matrix.
            seed: The seed of each user's sampler.

        Returns:
            The model, and its user index for each row of `ratings`. An empty row has the index -1.
        """
        has_ratings = np.diff(ratings.indptr) > 0
        user_rows = [self.posterior.user_rows[:1]]  # The row of an unknown user.
        for history in iterate_rows(ratings[has_ratings]):
            user_rows.append(stack_windows(list(self.fold_in_user(*history, seed)[:, None])))
        posterior = self.posterior._replace(user_rows=np.concatenate(user_rows))
        user_indices = np.where(has_ratings, np.cumsum(has_ratings) - 1, -1).astype(np.int32)
        return replace(self, posterior=posterior), user_indices
