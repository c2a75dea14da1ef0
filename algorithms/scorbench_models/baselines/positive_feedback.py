"""Base classes of the ranking-only models, which learn from each user's positive feedback."""

from dataclasses import dataclass
from typing import Any, ClassVar, override

import numpy as np
from scipy import sparse

from scorbench_models.base.hyperparameters import setting
from scorbench_models.base.recommender import Recommender
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import MAX_RATING, MIN_RATING, Ratings

BYTES_PER_RATING = 64  # For the feedback matrix, and its transposed and rescaled copies.
MAX_WEIGHT_POWER = 8
TIE_BREAK_WEIGHT = np.float32(1e-30)  # So small that it changes only scores of 0.


@dataclass(kw_only=True, eq=False)
class FeedbackThresholdModel(Recommender):
    """A ranking model that ignores the ratings below a threshold.

    Args:
        liked_from: The lowest rating, on the common scale, that counts as positive feedback. If no
            rating reaches it, the highest rating counts. With implicit feedback, every interaction
            counts. None means the relevance threshold minus a margin, and at least 1. The margin
            is 1.5 for models that weight ratings by default, and 0.5 for the others.
    """

    liked_from: float | None = setting(None, low=MIN_RATING, high=MAX_RATING)

    predicts_ratings = False
    _threshold_margin: ClassVar[float] = 0.5

    @override
    def idle_settings(self, train: Ratings) -> set[str]:
        if train.rated:
            return set()
        if self.reads_events and train.events is not None:
            train = train.select_interactions()
        return {"liked_from"} if len(train.levels) > 1 else {"liked_from", "weight_power"}

    def compute_min_positive_value(self, train: Ratings) -> float:
        """Return the lowest rating that is positive feedback, or 0 for implicit feedback.

        Args:
            train: The train set.
        """
        if not train.rated:
            return 0.0
        threshold = self._resolve_liked_from(self.get_relevance_threshold())
        return float(min(threshold, train.values.max()))

    @override
    def _get_threshold_defaults(self, relevance_threshold: float) -> dict[str, Any]:
        defaults = super()._get_threshold_defaults(relevance_threshold)
        if self.liked_from is None:
            defaults["liked_from"] = self._resolve_liked_from(relevance_threshold)
        return defaults

    def _compute_weights(self, values: np.ndarray) -> np.ndarray:
        """Return the unscaled float64 weights of `values`, which are positive ratings or counts."""
        return np.ones(len(values))

    def _resolve_liked_from(self, relevance_threshold: float) -> float:
        if self.liked_from is not None:
            return self.liked_from
        return max(relevance_threshold - self._threshold_margin, MIN_RATING)


@dataclass(kw_only=True, eq=False)
class WeightedFeedbackModel(FeedbackThresholdModel):
    """A ranking model that weights positive feedback by rating or by interaction count.

    Args:
        weight_power: A weight is the rating, or `ln(1 + count)`, raised to this power. The weights
            of the train set are then scaled to a mean of 1. With 0, all weights are 1.
    """

    weight_power: float = setting(1.0, low=0, high=MAX_WEIGHT_POWER)

    # The threshold can be lower, because the weights distinguish the ratings above it.
    _threshold_margin: ClassVar[float] = 1.5

    @override
    def _compute_weights(self, values: np.ndarray) -> np.ndarray:
        strengths = values.astype(np.float64)
        return (strengths if self.train_.rated else np.log1p(strengths)) ** self.weight_power


@dataclass(kw_only=True, eq=False)
class PositiveFeedbackModel(FeedbackThresholdModel):
    """A model that ranks items from a users x items matrix X, whose nonzeros are positive feedback.

    A user without positive feedback gets the most popular items.
    """

    def build_feedback_matrix(self, train: Ratings) -> sparse.csr_matrix:
        """Return the positive feedback matrix X of `train`.

        Call it in `learn`: it also sets `popularity_`, the fallback that `list_scores` reads, and
        the statistics that `convert_to_feedback` reads.

        Args:
            train: The train set.
        """
        self._fit_feedback_statistics(train)
        feedback = self.convert_to_feedback(train.matrix)
        self.popularity_ = feedback.T @ np.ones(train.n_users, dtype=np.float32)
        self.has_no_positives_ = np.diff(feedback.indptr) == 0
        return feedback

    def convert_to_feedback(self, interactions: sparse.csr_array) -> sparse.csr_matrix:
        """Return the rows of X for any users, with the threshold and the scale of the train set.

        Args:
            interactions: A users x items matrix of ratings on the common scale, or of counts.
        """
        if not hasattr(self, "mean_weight_"):  # Files of format version 2 do not have it.
            self._fit_feedback_statistics(self.train_)
        feedback = sparse.csr_matrix(interactions, copy=True)
        feedback.data[feedback.data < self.min_positive_value_] = 0
        feedback.eliminate_zeros()
        weights = self._compute_weights(feedback.data) / self.mean_weight_
        feedback.data = weights.astype(np.float32)
        return feedback

    @override
    def list_scores(self, users: np.ndarray) -> np.ndarray:
        scores = self.score_all(users)
        scores[self.has_no_positives_[users]] = self.popularity_
        return scores

    @override
    def score_query_lists(self, queries: Queries) -> np.ndarray:
        scores = self.score_queries(queries)
        feedback = self.convert_to_feedback(queries.histories.to_matrix())
        scores[np.diff(feedback.indptr) == 0] = self.popularity_
        return scores

    def _fit_feedback_statistics(self, train: Ratings) -> None:
        self.min_positive_value_ = self.compute_min_positive_value(train)
        values = train.matrix.data
        weights = self._compute_weights(values[values >= self.min_positive_value_])
        self.mean_weight_ = float(weights.mean())


@dataclass(kw_only=True, eq=False)
class WeightedPositiveFeedbackModel(WeightedFeedbackModel, PositiveFeedbackModel):
    """A `PositiveFeedbackModel` whose matrix X is weighted by rating or by interaction count."""
