"""The base class of all models."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from scorbench_models.base.added_users import extend_added_users, parse_user_ratings
from scorbench_models.base.biases import Biases
from scorbench_models.base.fitted_state import clear_learned_state, get_train_set
from scorbench_models.base.hyperparameters import HyperparameterMixin, get_wrapped_models, setting
from scorbench_models.base.item_similarity import SimilarityNotSupportedError, find_similar_items
from scorbench_models.base.prediction import (
    can_predict_ratings,
    convert_times,
    get_pair_indices,
    predict_by_index,
    score_pairs,
)
from scorbench_models.base.query_scoring import HistoriesNotSupportedError, check_accepts_histories
from scorbench_models.base.relevance import (
    compute_relevance_threshold,
    propagate_relevance_threshold,
)
from scorbench_models.base.request import parse_request
from scorbench_models.base.resource_hints import ResourceHintMixin, validate_memory
from scorbench_models.base.result_tables import build_pair_table, build_recommendation_table
from scorbench_models.base.top_n import add_popularity_bonus
from scorbench_models.base.training_callbacks import (
    IterationCallback,
    IterationPredicate,
    TrainingCallbackMixin,
)
from scorbench_models.base.validation import validate_model, validate_training_data
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import Ratings, Scale
from scorbench_models.data.train_set import build_train_set
from scorbench_models.persistence.model_file import load_model, save_model
from scorbench_models.runtime.errors import InputError


@dataclass(kw_only=True, eq=False)
class Recommender(HyperparameterMixin, TrainingCallbackMixin, ResourceHintMixin, ABC):
    """The base class of all models: a dataclass of hyperparameters, with `learn` and `score`.

    Those two methods work on indices and on the common 1..5 rating scale. The base class maps
    ids, rescales and clips ratings, and handles cold-start pairs. The names of learned attributes
    end in `_`.

    Args:
        seed: The seed of all the model's random number generators.
        threads: The maximum number of threads. Results do not depend on it.
        relevant_from: The relevance threshold: the lowest rating, in the data's units, at which
            an item counts as relevant. None means three quarters up the scale, which is 4 on 1..5.
        exclude_seen: Whether the items in a user's history are excluded from their
            recommendations. False makes repeats candidates.

    Attributes:
        predicts_ratings: Whether the scores are ratings. False for a model that only ranks items.
        answers_cold: Whether `score` accepts the index -1 for an unknown user or item.
        reads_time: Whether `score` takes the timestamps of the pairs as a third argument.
        search: The hyperparameter search space, in the format of an algorithm's YAML file.
        libraries: The packages whose versions can change the results.
        min_rating_: The threshold by which ratings were converted to the implicit feedback of the
            fit. `fit` resets it to None. Ratings in `histories` and `add_user` are converted alike.
    """

    seed: int = setting(0, low=0, below=2**31)
    threads: int = setting(1, low=1, high=1024)
    relevant_from: float | None = setting(None)
    exclude_seen: bool = setting(True)

    predicts_ratings: ClassVar[bool] = True
    answers_cold: ClassVar[bool] = False
    reads_time: ClassVar[bool] = False
    search: ClassVar[dict[str, Any]] = {}
    libraries: ClassVar[tuple[str, ...]] = ()
    # Whether `add_user` also appends to the train set, so that `score` accepts the user's index.
    _indexes_added_users: ClassVar[bool] = False

    @property
    def needs_ratings(self) -> bool:
        """Whether `fit` rejects implicit feedback. A subclass may set it as a class attribute."""
        return self.predicts_ratings

    @property
    def needs_timestamps(self) -> bool:
        """Whether `fit` rejects data without timestamps. A subclass may set a class attribute."""
        return self.reads_time

    @property
    def reads_events(self) -> bool:
        """Whether `learn` receives `train.events` and `train.histories`.

        All recommendations are then computed by `score_queries`. A subclass may set it as a class
        attribute.
        """
        return False

    @property
    def accepts_histories(self) -> bool:
        """Whether the model implements `score_queries`, and so scores users from new events."""
        return type(self).score_queries is not Recommender.score_queries

    @property
    def needs_list_fit(self) -> bool:
        """Whether `list_scores` must first train a ranking stage that `fit` left untrained."""
        return False

    @abstractmethod
    def learn(self, train: Ratings) -> None:
        """Learn the model's parameters from the train set.

        Args:
            train: Ratings on the common 1..5 scale. Every user and item has at least one rating,
                and no pair has two. If `needs_ratings` is false, this may be implicit feedback:
                `train.rated` is then false, and `train.values` contains positive weights.
        """

    @abstractmethod
    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Compute the unclipped score of each user-item pair, on the common scale.

        With `reads_time`, a third argument contains each pair's Unix time in seconds, or NaN
        where it is unknown.

        Args:
            users: The user index of each pair.
            items: The item index of each pair.
        """

    def score_all(self, users: np.ndarray) -> np.ndarray:
        """Compute the scores of all items. Override it if that is faster than scoring each pair.

        Args:
            users: The user indices.

        Returns:
            A users x items array.
        """
        items = np.arange(self.train_.n_items, dtype=np.int32)
        scores = score_pairs(self, np.repeat(users, len(items)), np.tile(items, len(users)))
        return np.reshape(scores, (len(users), len(items)))

    def list_scores(self, users: np.ndarray) -> np.ndarray:
        """Compute the scores by which top-N recommendations are ranked.

        A predicted rating estimates how much a user would like an item, not whether they would
        select it, and it is least certain for the rarest items. A rating model therefore ranks by
        `min(rating, 5) + 1.5 * ln(item degree)`. Any other model ranks by `score_all`.

        Args:
            users: The user indices.

        Returns:
            A users x items array.
        """
        scores = self.score_all(users)
        return add_popularity_bonus(self, scores) if can_predict_ratings(self) else scores

    def score_queries(self, queries: Queries) -> np.ndarray:
        """Compute the scores of all items from the users' histories, as `score_all` would.

        The method is optional. It must not change the model, and the scores of one query must not
        depend on the others. It receives an empty history only if the model sets `answers_cold`.

        Args:
            queries: The user index, the history and the time of each request.

        Returns:
            A queries x items array.
        """
        raise HistoriesNotSupportedError(self)

    def score_query_lists(self, queries: Queries) -> np.ndarray:
        """Compute the scores by which top-N recommendations are ranked, as `list_scores` would.

        Args:
            queries: The user index, the history and the time of each request.

        Returns:
            A queries x items array.
        """
        scores = self.score_queries(queries)
        return add_popularity_bonus(self, scores) if can_predict_ratings(self) else scores

    def score_similar_items(self, item: int) -> np.ndarray:
        """Compute the similarity of every item to one item. The method is optional.

        Args:
            item: The item index.

        Returns:
            One value per item, which is higher for a more similar item.
        """
        raise SimilarityNotSupportedError(self)

    def fit_list_model(self) -> None:
        """Train the ranking stage that `needs_list_fit` reports, so that it is timed separately."""

    def input_files(self) -> Sequence[Path]:
        """Return the paths of the files that the model reads. Editing one invalidates its runs."""
        paths: list[Path] = []
        for wrapped_model in get_wrapped_models(self).values():
            paths.extend(wrapped_model.input_files())
        return paths

    def idle_settings(self, train: Ratings) -> set[str]:
        """Return the names of the hyperparameters that have no effect, which tuning then skips.

        Args:
            train: The train set.
        """
        return set()

    def get_relevance_threshold(self) -> float:
        """Return `relevant_from` on the common scale. Call it in `learn`, or after the fit."""
        get_train_set(self)  # Raises `InputError` if the model is not fitted.
        return compute_relevance_threshold(self.relevant_from, self.scale_)

    def fit(
        self,
        ratings: pd.DataFrame | Ratings,
        scale: tuple[float, float] | None = None,
        on_iteration: IterationCallback | None = None,
        will_score: IterationPredicate | None = None,
    ) -> Self:
        """Fit the model, discarding any previously learned state.

        Args:
            ratings: A `Ratings` object, or a frame with user and item columns and, except for
                implicit feedback, a rating column. A repeated pair keeps its latest rating.
            scale: The lowest and highest possible rating. The default is the range of `ratings`.
            on_iteration: A callback that receives the training progress after each iteration,
                and may query the model.
            will_score: A predicate on the iteration number. If given, `on_iteration` queries the
                model only where it is true, which saves some models a copy of their state.

        Returns:
            The model itself.

        Raises:
            InputError: A hyperparameter or the data is invalid.
            Unavailable: Required ratings, timestamps, packages or memory are unavailable.
        """
        validate_model(self)
        if not isinstance(ratings, Ratings):
            ratings = Ratings.from_frame(ratings, scale)
        validate_training_data(self, ratings)
        if scale is not None:
            ratings = replace(ratings, declared_scale=Scale.from_bounds(scale))
        train = build_train_set(ratings, self.reads_events)
        validate_memory(self, train)

        clear_learned_state(self)
        self.train_ = train
        self.scale_ = ratings.scale
        self.fallback_ = Biases.from_ratings(train)
        self.min_rating_: float | None = None
        self.implementation_ = ""  # A model with several implementations names the one that ran.
        if self.relevant_from is not None:
            propagate_relevance_threshold(self)
        try:
            # Multithreaded BLAS changes the summation order, and with it the result.
            with threadpool_limits(1, "blas"), self._monitor_fit(on_iteration, will_score):
                self.learn(train)
        except BaseException:
            clear_learned_state(self)
            raise
        return self

    def predict(self, users: Any, items: Any, times: Any = None) -> np.ndarray:
        """Predict the rating of each user-item pair, on the data's rating scale.

        Args:
            users: The user id of each pair, or one id for all pairs.
            items: The item id of each pair, or one id for all pairs.
            times: The time of each pair, or one time for all pairs, as Unix seconds or dates.
                Only a model that sets `reads_time` uses it.

        Raises:
            InputError: The model is not fitted, or it only ranks items.
            Diverged: A score is not finite.
        """
        user_indices, item_indices = get_pair_indices(self, users, items)
        timestamps = None
        if times is not None and self.reads_time:
            timestamps = convert_times(self, times, len(user_indices))
        return predict_by_index(self, user_indices, item_indices, timestamps)

    def predict_pairs(self, users: Any, items: Any, times: Any = None) -> pd.DataFrame:
        """Predict the rating of each user-item pair or, if the model only ranks, compute its score.

        Args:
            users: The user id of each pair, or one id for all pairs.
            items: The item id of each pair, or one id for all pairs.
            times: The time of each pair, or one time for all pairs, as Unix seconds or dates.

        Returns:
            A table with the columns `user`, `item`, `prediction` and `cold`, which marks the pairs
                with an unknown user or item. A model that only ranks has the `score` of `recommend`
                instead of `prediction`. It is NaN for an unknown item.
        """
        return build_pair_table(self, users, items, times)

    def recommend(
        self,
        users: Any = None,
        n: int = 10,
        raw: bool = False,
        histories: Any = None,
        candidates: Any = None,
        exclude: Any = None,
        exclude_seen: bool | None = None,
        time: Any = None,
        read: Mapping[str, Any] | None = None,
    ) -> pd.DataFrame:
        """Recommend each user's top `n` items, best first. The model is not modified.

        An unknown user without a history gets popular items. The users are distributed over
        `threads` threads, and that attribute may be changed after the fit.

        Args:
            users: One user id, or a column of user ids. None means the users of `histories` or,
                without that argument, all users of the model.
            n: The number of items per user.
            raw: Whether to rank by the predicted rating alone, instead of by `list_scores`.
            histories: Events to add to the users' training events, as any table that `fit` reads.
                For one user, the table needs no user column, or may be a list of item ids.
            candidates: The ids of the items that may be recommended. Unknown ids are ignored.
            exclude: The ids of items that no user gets, or a table of user-item pairs.
            exclude_seen: Whether to exclude the items in a user's history. None means the model's
                hyperparameter of that name.
            time: The time of the request as Unix seconds or a date, or one time per user. None
                means the time of the latest event in the training data or the user's history.
            read: Read options for the tables, such as `{"returns": "subtract"}`.

        Returns:
            A table with the columns `user`, `item`, `rank`, `rating` and `cold`, which marks the
                users who got the cold-start list. A model that only ranks has `score` instead of
                `rating`, and `name_items` adds `title`. For a single id, `user` and `rank` are
                omitted, and so is `cold` if it is false.

        Raises:
            InputError: An argument is invalid, no candidate is known, or there are `histories`
                and the model does not implement `score_queries`.
        """
        request = parse_request(
            self, users, histories, candidates, exclude, exclude_seen, time, read
        )
        return build_recommendation_table(self, request, n, raw)

    def add_user(self, user: Any, items: Any, ratings: Any = None, times: Any = None) -> None:
        """Fold in a new user, or update a known one, without changing any other user or item.

        A known user's new ratings are merged with their history, and replace earlier ratings of
        the same items. With implicit feedback, the counts of the same item are summed.

        Args:
            user: The user id.
            items: The item ids, oldest first. Unknown items are dropped with a warning.
            ratings: The rating of each item, on the data's scale. For a model that was fitted on
                implicit feedback without `min_rating`, positive counts, which default to 1.
            times: The time of each rating, or one time for all, as Unix seconds or dates.

        Raises:
            InputError: The model does not implement `score_queries`, a rating is missing or
                invalid, or no item is known.
        """
        check_accepts_histories(self)
        new_history = parse_user_ratings(self, items, ratings, times)
        self.added_users_ = extend_added_users(self, user, new_history)

    def similar_items(self, item: Any, n: int = 10) -> pd.DataFrame:
        """Find the nearest neighbors of an item.

        Args:
            item: A known item id.
            n: The number of neighbors.

        Returns:
            The columns `item` and `similarity`, most similar first. A synthetic-coordinate model
                has `distance` instead of `similarity`, and `name_items` adds `title`.

        Raises:
            InputError: The model does not implement `score_similar_items`, or the item is unknown.
        """
        return find_similar_items(self, item, n)

    def name_items(self, titles: Mapping[Any, str]) -> None:
        """Add item titles, which `recommend` then includes in its result.

        Args:
            titles: The titles by item id. Items that are absent keep their previous title.
        """
        item_ids = get_train_set(self).item_ids
        previous_titles = getattr(self, "item_titles_", np.full(len(item_ids), ""))
        self.item_titles_ = item_ids.get_labels(titles, previous_titles).astype(str)

    def save(self, path: str | PathLike[str]) -> None:
        """Save the fitted model atomically: if that fails, an existing file stays intact.

        Args:
            path: The output path. No suffix is appended, and missing directories are created.
        """
        get_train_set(self)  # Raises `InputError` if the model is not fitted.
        save_model(self, path)

    @classmethod
    def load(cls, path: str | PathLike[str], allow_pickle: bool = False) -> Self:
        """Load a model that `save` wrote.

        Args:
            path: The path of the model file.
            allow_pickle: Whether to load a pickled model, which can execute arbitrary code. This
                package's models are stored as data, and all others are pickled.

        Raises:
            InputError: The file is unreadable or corrupt, contains another class, or is pickled
                and `allow_pickle` is false.
        """
        model = load_model(path, allow_pickle)
        if not isinstance(model, cls):
            raise InputError(
                f"{path} contains a model of class {type(model).__name__}, expected {cls.__name__}."
            )
        return model

    def _validate_configuration(self) -> None:
        """Check the constraints that `setting` cannot express. `validate_model` calls this hook.

        Raises:
            InputError: A hyperparameter is invalid.
            Unavailable: A required package is not installed.
        """

    def _validate_learned_state(self) -> None:
        """Check the subclass's arrays after loading. `validate_loaded_model` calls this hook.

        Raises:
            ValueError: The arrays are inconsistent.
        """

    def _get_threshold_defaults(self, relevance_threshold: float) -> dict[str, Any]:
        """Return the value that each unset hyperparameter derives from `relevance_threshold`."""
        return {}
