"""Time-aware Bayesian SCoR."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, override

import numpy as np

from scorbench_models.base.added_users import extend_added_users, parse_user_ratings
from scorbench_models.base.hyperparameters import setting
from scorbench_models.base.query_scoring import score_query_pairs
from scorbench_models.data.added_users import AddedUsers
from scorbench_models.data.extendable_ratings import ExtendableIds, ExtendableRatings
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import Ratings
from scorbench_models.scor.bayes.model import BayesSCoR, QueryScorer
from scorbench_models.scor.bayes.time_correction import TimeAwarePredictor, fit_time_weights
from scorbench_models.scor.bayes.time_features import TimeFeatureExtractor, build_item_timeline
from scorbench_models.scor.bayes.timeline import Timeline
from scorbench_models.two_stage.temporal.horizon import Horizon, parse_horizon


@dataclass(kw_only=True, eq=False)
class TimedBayesSCoR(BayesSCoR):
    """Bayesian SCoR whose ratings and top-N recommendations depend on order and time.

    Its two-stage ranker also reads the order of a user's events, their recency, repeats, and the
    trends of the items. It learns to combine them by hiding the latest training events.

    A rating gets a correction from the training ratings close to the pair's timestamp:

    ```
    logit P(rating > level k) = Bayesian SCoR's logit + weights . features
    ```

    The features are means, weighted by exp(-|time difference| / scale) at scales from half a second
    to 200 days, of the user's residuals, the user's predicted ratings and the item's residuals. The
    weights are fitted on training ratings that are held out from short inner fits. A pair without a
    timestamp gets Bayesian SCoR's prediction.

    Args:
        prediction_horizon: The events that a list is to contain: "event" for the user's next one,
            "basket" for those with the user's next timestamp, or a duration such as "14d" for those
            in that period. "auto" serves both the next basket and a period of 1/25 of the data's
            span, and a sweep replaces it by the horizon of its split. "none" ranks as `BayesSCoR`
            does, which suits a random split.
    """

    prediction_horizon: str = setting("auto")

    reads_time: ClassVar[bool] = True
    curve_spacing: ClassVar[float] = 2  # Each checkpoint computes all training residuals.

    @property
    @override
    def reads_events(self) -> bool:
        return self._get_horizon() is not None

    @override
    def memory_needed(self, train: Ratings) -> int:
        return super().memory_needed(train) + 100 * len(train)

    @override
    def learn(self, train: Ratings) -> None:
        self._histories: ExtendableRatings | None = None
        if train.rated:
            self.time_weights_ = fit_time_weights(train, self.tolerance, self.seed, self.threads)
        super().learn(train)

    @override
    def score(
        self, users: np.ndarray, items: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        if self.reads_events and not self.train_.rated:
            return score_query_pairs(self, users, items, times)
        if times is None or np.isnan(times).all() or not self.train_.rated:
            return super().score(users, items)
        return self._get_time_aware_predictor().predict_ratings(users, items, times)

    @override
    def add_user(self, user: Any, items: Any, ratings: Any = None, times: Any = None) -> None:
        if not self.reads_events:
            super().add_user(user, items, ratings, times)
            return
        # The train set gets the user's pairs, for the rating model, and the overlay their events.
        with warnings.catch_warnings(action="ignore"):  # The base class repeats the warning.
            new_events = parse_user_ratings(self, items, ratings, times)
        histories = extend_added_users(self, user, new_events).histories
        super().add_user(user, items, ratings, times)
        self.added_users_ = AddedUsers(ExtendableIds(self.train_.user_ids), histories)

    @override
    def _validate_configuration(self) -> None:
        self._get_horizon()

    @override
    def _get_horizon(self) -> Horizon | None:
        # A pickle of format version 2 has no such attribute, and a ranker that ignores time.
        horizon = parse_horizon(vars(self).get("prediction_horizon", "none"))
        # With a horizon, lists are computed from queries, which would bypass these overrides.
        is_overridden = any(
            getattr(type(self), name) is not getattr(BayesSCoR, name)
            for name in ("list_scores", "score_all")
        )
        return None if is_overridden else horizon

    @override
    def _score_with_rating_model(self, queries: Queries, compute_scores: QueryScorer) -> np.ndarray:
        """Fold in only the users with new ratings. The others keep their trained posterior."""
        ratings = queries.histories.to_matrix()
        is_trained = queries.users >= 0
        known_rows = np.flatnonzero(is_trained)
        changes = ratings[known_rows] != self.train_.get_user_rows(queries.users[known_rows])
        is_trained[known_rows] = np.diff(changes.indptr) == 0
        scores = np.empty(ratings.shape)
        if is_trained.any():
            trained_queries = queries.take(np.flatnonzero(is_trained))
            scores[is_trained] = compute_scores(
                trained_queries, self.get_rating_predictor(), trained_queries.users
            )
        if not is_trained.all():
            scores[~is_trained] = super()._score_with_rating_model(
                queries.take(np.flatnonzero(~is_trained)), compute_scores
            )
        return scores

    @override
    def _validate_learned_state(self) -> None:
        super()._validate_learned_state()
        if self.train_.rated:
            self.item_timeline_.validate_arrays(self.train_.n_items)

    @override
    def _on_predictor_change(self) -> None:
        self.item_timeline_: Timeline = build_item_timeline(
            self.get_rating_predictor(), self.train_
        )

    @override
    def _predict_exceedance(
        self, user_indices: np.ndarray, item_indices: np.ndarray, timestamps: np.ndarray
    ) -> np.ndarray:
        if np.isnan(timestamps).all():
            return super()._predict_exceedance(user_indices, item_indices, timestamps)
        predictor = self._get_time_aware_predictor()
        return predictor.predict_exceedance(user_indices, item_indices, timestamps)

    def _get_time_aware_predictor(self) -> TimeAwarePredictor:
        """Return the predictor for pairs with timestamps. The first call takes O(users) time."""
        # The wrapper is cached because it contains the index of ratings by user. A loaded model
        # has no `_histories`, and `add_user` replaces `train_`.
        histories = getattr(self, "_histories", None)
        if histories is None or histories.base_ratings is not self.train_:
            histories = ExtendableRatings.from_ratings(self.train_)
            self._histories = histories
        extractor = TimeFeatureExtractor(
            self.get_rating_predictor(), histories, self.item_timeline_
        )
        return TimeAwarePredictor(extractor, self.time_weights_)
