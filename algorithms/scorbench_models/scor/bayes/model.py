"""Bayesian SCoR: the composition of a Bayesian rating model and a two-stage ranker."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from typing import Any, ClassVar, override

import numpy as np
import pandas as pd
from scipy import sparse

from scorbench_models.base.fitted_state import get_train_set
from scorbench_models.base.hyperparameters import setting
from scorbench_models.base.option_validation import InvalidOptionError
from scorbench_models.base.prediction import (
    convert_times,
    convert_to_ratings,
    get_pair_indices,
    predict_by_index,
)
from scorbench_models.data.queries import Queries, build_queries
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.errors import InputError, Unavailable
from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.scor.bayes.coordinate_summary import summarize_coordinates
from scorbench_models.scor.bayes.posterior import stack_windows
from scorbench_models.scor.bayes.rating_model import RatingPredictor
from scorbench_models.scor.bayes.sampler import PosteriorSampler, estimate_sampler_memory
from scorbench_models.scor.bayes.stored_state import RatingModelStateMixin
from scorbench_models.scor.model import DISTANCE_RANGE, CoordinateModel, EntityType
from scorbench_models.two_stage.explanations import explain_recommendations
from scorbench_models.two_stage.ranker import TwoStageRanker, estimate_ranker_memory
from scorbench_models.two_stage.temporal.horizon import Horizon

SUMMARY_OFFSET = 20.0  # ER-SCoR's default, so that the annotations of both models are comparable.

# Its arguments are requests, a predictor, and the index of each request's user in that predictor.
type QueryScorer = Callable[[Queries, RatingPredictor, np.ndarray], np.ndarray]


@dataclass(kw_only=True, eq=False)
class BayesSCoR(CoordinateModel, RatingModelStateMixin):
    """A Bayesian synthetic-coordinate rating model, composed with a two-stage ranker.

    The rating model is original to this project. It is an ordinal regression on the distance:

    ```
    distance = sqrt(70) sqrt(64 + |user position - item position|^2) + user bias + item bias
    P(rating > level k) = sigmoid(-sharpness (distance + the user's cutpoint k))
    ```

    Its posterior is sampled by underdamped Langevin dynamics, and predictions are posterior means.
    The positions and beliefs that annotations read are a summary of the posterior.

    Top-N recommendations are ranked by the probability of an interaction, from the two-stage ranker
    of `ChoiceModel`, times the probability of a rating of at least `relevant_from`. The ranker is
    fitted on first use, so predicting ratings does not fit it. With implicit feedback, the model
    consists of the ranker alone.

    Args:
        tolerance: The fit stops when the estimated gain from an infinite chain is below this, as
            RMSE on the 1..5 scale.
    """

    tolerance: float = setting(0.001, low=1e-6, high=1)

    answers_cold: ClassVar[bool] = True
    needs_ratings: ClassVar[bool] = False
    fit_cost: ClassVar[float] = 10
    _memory_hint: ClassVar[str] = "Use ER-SCoR or a smaller data set."

    @property
    @override
    def needs_list_fit(self) -> bool:
        return not hasattr(self, "ranker_")

    @override
    def memory_needed(self, train: Ratings) -> int:
        if train.rated:
            return estimate_sampler_memory(train)
        return estimate_ranker_memory(train, self._get_horizon())

    @override
    def learn(self, train: Ratings) -> None:
        if train.rated:
            self._fit_rating_model(train)
            return
        retriever = self._get_or_fit_ranker().retriever
        self.initialize_coordinates(
            DISTANCE_RANGE * retriever.compute_user_embeddings(train.matrix),
            DISTANCE_RANGE * retriever.compute_item_embeddings(),
        )

    @override
    def fit_list_model(self) -> None:
        self._get_or_fit_ranker()

    @override
    def score(
        self, users: np.ndarray, items: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        """Compute the expected rating or, for implicit feedback, the interaction probability.

        Args:
            users: The user index of each pair.
            items: The item index of each pair.
            times: Ignored. It is accepted so that a subclass can set `reads_time`.
        """
        if self.train_.rated:
            return self.get_rating_predictor().predict_ratings(users, items)
        ranker = self._get_or_fit_ranker()
        return ranker.predict_pair_probabilities(self.train_, users, items, self.threads)

    @override
    def score_all(self, users: np.ndarray) -> np.ndarray:
        if self.train_.rated:
            return self.get_rating_predictor().predict_rating_matrix(users, self.train_.n_items)
        return self.list_scores(users)

    @override
    def list_scores(self, users: np.ndarray) -> np.ndarray:
        """Compute the probability of an interaction, times the probability of a relevant rating."""
        queries = build_queries(self.train_, users)
        if not self.train_.rated:
            return self._get_or_fit_ranker().predict_probabilities(queries)
        return self._compute_joint_probabilities(queries, self.get_rating_predictor(), users)

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        if not self.train_.rated:
            return self.score_query_lists(queries)

        def predict_ratings(
            _: Queries, predictor: RatingPredictor, users: np.ndarray
        ) -> np.ndarray:
            return predictor.predict_rating_matrix(users, self.train_.n_items)

        return self._score_with_rating_model(queries, predict_ratings)

    @override
    def score_query_lists(self, queries: Queries) -> np.ndarray:
        if not self.train_.rated:
            return self._get_or_fit_ranker().predict_probabilities(queries)
        return self._score_with_rating_model(queries, self._compute_joint_probabilities)

    def predict_interval(
        self, users: Any, items: Any, level: float = 0.9, times: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute a prediction interval for the rating of each user-item pair.

        Args:
            users: The user id of each pair, or one id for all pairs.
            items: The item id of each pair, or one id for all pairs.
            level: The target coverage, between 0 and 1. It holds on average over the pairs.
            times: The time of each pair, or one time for all pairs, as Unix seconds or dates.
                Only `TimedBayesSCoR` uses it.

        Returns:
            The lower bounds and the upper bounds, on the data's rating scale.

        Raises:
            InputError: `level` is out of range, or the model was fitted on implicit feedback.
        """
        if not 0 < level < 1:
            raise InvalidOptionError("level", "strictly between 0 and 1", level)
        user_indices, item_indices = get_pair_indices(self, users, items)
        if not self.train_.rated:
            raise InputError(
                "predict_interval requires explicit ratings, but the model was fitted on "
                "implicit feedback. Fit it on data with a rating column."
            )
        timestamps = convert_times(self, times, len(user_indices))
        exceedance = self._predict_exceedance(user_indices, item_indices, timestamps)
        rating_model = self._get_rating_model()
        bounds = rating_model.compute_intervals(user_indices, item_indices, exceedance, level)
        lower_bounds, upper_bounds = convert_to_ratings(self, bounds)
        return lower_bounds, upper_bounds

    def explain(self, user: Any, items: Any = None, n: int = 3) -> pd.DataFrame:
        """Return the history items that contribute most to each item's retrieval score.

        Args:
            user: A known user id.
            items: The item ids to explain, or None for the user's top-10 recommendations.
            n: The maximum number of history items per explained item.

        Returns:
            The columns `item`, `because` (the history item) and `share` (its fraction of all
                positive contributions). After `name_items`, also `title` and `because_title`.
        """
        return explain_recommendations(self, self._get_or_fit_ranker(), user, items, n)

    @override
    def save(self, path: str | PathLike[str]) -> None:
        """Fit the ranker if it is not yet fitted, and save the model to `path`.

        A loaded model then needs no ranker fit. If the ranker exceeds the available memory, the
        rating model is saved without it.

        Args:
            path: The output path.
        """
        with suppress(Unavailable):
            self.fit_list_model()
        super().save(path)

    @override
    def compute_gap_bound(
        self, first_index: int, second_index: int, entity_type: EntityType
    ) -> float:
        """Return the maximum difference between the predictions of two nodes.

        It is computed over all pairs with `first_index` and `second_index`, because the summary
        positions imply no bound.
        """
        first_predictions = self._predict_for_node(first_index, entity_type)
        second_predictions = self._predict_for_node(second_index, entity_type)
        return float(np.abs(first_predictions - second_predictions).max())

    def get_rating_predictor(self) -> RatingPredictor:
        """Return the rating model or, inside an `on_iteration` callback, its current checkpoint."""
        checkpoint: RatingPredictor | None = getattr(self, "_checkpoint", None)
        return checkpoint or self._get_rating_model()

    @override
    def _validate_learned_state(self) -> None:
        super()._validate_learned_state()
        item_count = self.train_.n_items
        # Format version 1 did not store the predictions for an unknown user.
        if self.train_.rated and self.unknown_user_exceedance_ is None:
            item_indices = np.append(np.arange(item_count), -1).astype(np.int32)
            self.unknown_user_exceedance_ = self._get_rating_model().posterior.predict_exceedance(
                np.full_like(item_indices, -1), item_indices
            )
        if hasattr(self, "ranker_"):
            self.ranker_.validate_arrays(item_count)

    @override
    def _fold_in_user(
        self, user_index: int, item_indices: np.ndarray, ratings: np.ndarray
    ) -> tuple[np.ndarray, float]:
        if not self.train_.rated:
            return self._estimate_coordinates(item_indices, ratings)
        window_rows = self._get_rating_model().fold_in_user(item_indices, ratings, self.seed)
        stacked_row = stack_windows(list(window_rows[:, None]))[0]
        row_index = user_index + 1  # Row 0 represents an unknown user.
        if row_index < len(self.user_rows_):
            self._set_row("user_rows_", row_index, stacked_row)
        else:
            self._set_row("added_user_rows_", row_index - len(self.user_rows_), stacked_row)
        return self._summarize_user(window_rows, item_indices, ratings)

    @override
    def _estimate_coordinates(
        self, item_indices: np.ndarray, ratings: np.ndarray
    ) -> tuple[np.ndarray, float]:
        if self.train_.rated:
            window_rows = self._get_rating_model().fold_in_user(item_indices, ratings, self.seed)
            return self._summarize_user(window_rows, item_indices, ratings)
        shape = (1, self.train_.n_items)
        history_row = sparse.csr_array((ratings, item_indices, [0, len(item_indices)]), shape)
        retriever = self._get_or_fit_ranker().retriever
        return DISTANCE_RANGE * retriever.compute_user_embeddings(history_row)[0], 0.0

    def _summarize_user(
        self, window_rows: np.ndarray, item_indices: np.ndarray, ratings: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Return the summary position and belief of a user with the posterior `window_rows`."""
        position = self.position_scale_ * window_rows[:, : self.layout_dimensions_].mean(axis=0)
        distances = np.linalg.norm(self.item_positions_[item_indices] - position, axis=1)
        target_distances = self.compute_target_distances(ratings)
        residuals = target_distances - distances - self.item_beliefs_[item_indices]
        return position, float(residuals.sum() / max(len(residuals), 1) - self.global_belief_)

    def _score_with_rating_model(self, queries: Queries, compute_scores: QueryScorer) -> np.ndarray:
        """Call `compute_scores` with a predictor whose users are folded in from `queries`."""
        ratings = queries.histories.to_matrix()
        return compute_scores(queries, *self._get_rating_model().replace_users(ratings, self.seed))

    def _compute_joint_probabilities(
        self, queries: Queries, predictor: RatingPredictor, user_indices: np.ndarray
    ) -> np.ndarray:
        """Return the list scores of `queries`, whose users are `user_indices` in `predictor`."""
        threshold = self.get_relevance_threshold()

        def predict_relevance(rows: np.ndarray, item_indices: np.ndarray) -> np.ndarray:
            return predictor.predict_relevance(user_indices[rows], item_indices, threshold)

        return self._get_or_fit_ranker().predict_probabilities(queries, predict_relevance)

    def _get_horizon(self) -> Horizon | None:
        """Return the future events that the ranker predicts, or None if it ignores time."""
        return None

    def _get_or_fit_ranker(self) -> TwoStageRanker:
        if not hasattr(self, "ranker_"):
            self.ranker_: TwoStageRanker = TwoStageRanker.fit(
                get_train_set(self), self.seed, self.threads, self._get_horizon(), self.exclude_seen
            )
        return self.ranker_

    def _fit_rating_model(self, train: Ratings) -> None:
        with ThreadPool(self.threads) as thread_pool:
            sampler = PosteriorSampler(train, self.tolerance, self.seed, thread_pool)
            with self.untimed():
                sampler.chain.compile_kernels()
            sampler.sample_window()
            while not sampler.has_converged():
                self._report_progress(sampler)
                sampler.sample_window()
            self._store_rating_model(sampler.build_rating_model())
            self._on_predictor_change()
            self._fit_summary_coordinates(sampler.get_sorted_pairs(), thread_pool)
        self.end_iteration(sampler.chain.step_count)

    def _report_progress(self, sampler: PosteriorSampler) -> None:
        """Call `end_iteration`, with a checkpoint of `sampler` that exists only during the call."""
        step_count = sampler.chain.step_count
        if not self.is_scored(step_count):
            self.end_iteration(step_count)
            return
        with self.untimed():
            self._checkpoint = sampler.build_checkpoint()
        try:
            with self.untimed():
                self._on_predictor_change()
            self.end_iteration(step_count)
        finally:
            del self._checkpoint

    def _fit_summary_coordinates(self, pairs: Ratings, thread_pool: ThreadPool) -> None:
        rating_model = self._get_rating_model()
        self.offset_ = SUMMARY_OFFSET

        def predict_distances(user_indices: np.ndarray, item_indices: np.ndarray) -> np.ndarray:
            ratings = rating_model.predict_ratings(user_indices, item_indices)
            return self.compute_target_distances(ratings)

        summary = summarize_coordinates(
            rating_model.posterior, pairs, predict_distances, thread_pool
        )
        self.position_scale_: float = summary.position_scale
        self.user_positions_ = summary.user_positions
        self.item_positions_ = summary.item_positions
        self.global_belief_ = summary.beliefs.mean
        self.user_beliefs_ = summary.beliefs.users.astype(np.float32)
        self.item_beliefs_ = summary.beliefs.items.astype(np.float32)

    def _on_predictor_change(self) -> None:
        """Update any state that a subclass derives from `get_rating_predictor`."""

    def _predict_exceedance(
        self, user_indices: np.ndarray, item_indices: np.ndarray, timestamps: np.ndarray
    ) -> np.ndarray:
        """Return the exceedance probabilities for `predict_interval`, ignoring `timestamps`."""
        return self.get_rating_predictor().predict_exceedance(user_indices, item_indices)

    def _predict_for_node(self, node_index: int, entity_type: EntityType) -> np.ndarray:
        """Return the predicted ratings of all pairs with the user or item `node_index`."""
        if entity_type == "user":
            item_indices = np.arange(self.train_.n_items, dtype=np.int32)
            return predict_by_index(self, np.full_like(item_indices, node_index), item_indices)
        user_indices = np.arange(self.train_.n_users, dtype=np.int32)
        return predict_by_index(self, user_indices, np.full_like(user_indices, node_index))
