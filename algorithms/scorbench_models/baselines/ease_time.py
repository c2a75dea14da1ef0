"""EASE on time-decayed events, with a popularity trend."""

from dataclasses import dataclass
from typing import override

import numpy as np
from scipy import sparse

from scorbench_models.base.hyperparameters import setting
from scorbench_models.baselines.ease_solver import EASESolverMixin, compute_solver_bytes
from scorbench_models.baselines.positive_feedback import WeightedFeedbackModel
from scorbench_models.baselines.temporal import MIN_HALF_LIFE, PersonalizedTemporalModel
from scorbench_models.data.histories import Histories
from scorbench_models.data.ratings import Ratings
from scorbench_models.numerics.sparse_products import create_indicator_row
from scorbench_models.numerics.top_k import argsort_top_k

# A training event with less than this fraction of the highest weight is dropped. It would barely
# change the solution, and its products would be subnormal numbers, which are slow.
MIN_RELATIVE_WEIGHT = 1e-4
TREND_SMOOTHING = 1e-3  # It keeps the score of an item without recent events above 0.


@dataclass(kw_only=True, eq=False)
class TimedEASE(EASESolverMixin, PersonalizedTemporalModel, WeightedFeedbackModel):
    """`EASE` on time-decayed events, whose scores are multiplied by a power of recent popularity.

    ```
    X_ui = log2(1 + sum over the pair's positive events of weight * 0.5^(age / train_half_life))
    s = max(x B, 0), divided by its maximum
    score = s * (recent popularity + 0.001)^trend_power + popularity_weight * recent popularity
    ```

    B is the solution of `EASE` for X, in which ages are measured from the last positive training
    event. The user's vector x is computed like a row of X, but with `history_half_life`, and with
    ages from the user's own latest positive event.

    Args:
        train_half_life: The age in days at which a training event has half its weight in X.
        history_half_life: The age in days at which one of the user's events has half its weight.
        trend_power: The exponent of recent popularity.
        max_items: The number of items in B: those with the largest column sums in X. The others
            are ranked by recent popularity alone.
    """

    train_half_life: float = setting(180.0, low=MIN_HALF_LIFE)
    history_half_life: float = setting(60.0, low=MIN_HALF_LIFE)
    trend_power: float = setting(0.4, low=0, high=4)
    max_items: int = setting(8000, low=1)
    dropout: float = setting(0.3, low=0, below=1)

    fit_cost = 2
    _memory_hint = "Decrease the hyperparameter max_items."

    @override
    def memory_needed(self, train: Ratings) -> int:
        item_count = min(self.max_items, train.n_items)
        # Users without a recent event are dropped, so fewer may remain than there are items.
        solver_bytes = compute_solver_bytes(min(train.n_users, item_count - 1), item_count)
        return super().memory_needed(train) + solver_bytes

    @override
    def learn(self, train: Ratings) -> None:
        super().learn(train)
        feedback = self._build_training_matrix(train)
        item_weights = feedback.T @ np.ones(train.n_users)
        item_count = min(self.max_items, int(np.count_nonzero(item_weights)))
        self.modeled_items_ = np.sort(argsort_top_k(item_weights, item_count))
        feedback = feedback[:, self.modeled_items_]
        self.weights_ = self.solve_item_weights(feedback[np.diff(feedback.indptr) > 0])

    @override
    def score_histories(self, histories: Histories, popularity: np.ndarray) -> np.ndarray:
        feedback = _to_feedback_matrix(self.decay_events(histories, self.history_half_life))
        modeled_scores = self.weights_.multiply(feedback[:, self.modeled_items_])
        np.maximum(modeled_scores, 0, out=modeled_scores)
        max_scores = modeled_scores.max(axis=1, keepdims=True)
        modeled_scores /= np.where(max_scores > 0, max_scores, 1)
        trend = (popularity[:, self.modeled_items_] + TREND_SMOOTHING).astype(np.float32)
        modeled_scores *= trend**self.trend_power
        return self._expand_to_all_items(modeled_scores)

    @override
    def score_similar_items(self, item: int) -> np.ndarray:
        indicator = create_indicator_row(item, self.train_.n_items)[:, self.modeled_items_]
        return self._break_ties(self._expand_to_all_items(self.weights_.multiply(indicator))[0])

    def _build_training_matrix(self, train: Ratings) -> sparse.csr_matrix:
        events = self.select_positive_events(train.histories)
        events = self.decay_events(events, self.train_half_life, events.timestamps.max())
        is_retained = events.values >= MIN_RELATIVE_WEIGHT * events.values.max()
        return _to_feedback_matrix(events.filter_events(is_retained))

    def _expand_to_all_items(self, modeled_scores: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(modeled_scores), self.train_.n_items), np.float32)
        scores[:, self.modeled_items_] = modeled_scores
        return scores


def _to_feedback_matrix(histories: Histories) -> sparse.csr_matrix:
    """Return `log2(1 + summed weight)` of each pair, which is 1 for one event of weight 1."""
    feedback = sparse.csr_matrix(histories.to_matrix())
    feedback.data = np.log1p(feedback.data) / np.float32(np.log(2))
    return feedback
