"""The base class of synthetic-coordinate models: scoring, nearest neighbors and fold-in."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self, override

import numpy as np
import pandas as pd
from scipy import sparse

from scorbench_models.base.added_users import parse_user_ratings
from scorbench_models.base.biases import DEFAULT_DAMPING, Biases
from scorbench_models.base.fitted_state import get_train_set, validate_array
from scorbench_models.base.option_validation import validate_integer
from scorbench_models.base.recommender import Recommender
from scorbench_models.base.top_n import add_item_titles
from scorbench_models.data.extendable_ratings import ExtendableRatings, UserHistory
from scorbench_models.data.ids import IdVocabulary
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import MAX_RATING, MIN_RATING, Ratings
from scorbench_models.numerics.top_k import argsort_top_k
from scorbench_models.scor.fold_in import estimate_user_coordinates, iterate_rows
from scorbench_models.scor.kernels.distances import compute_distance_matrix, compute_pair_distances

DISTANCE_RANGE = 100.0  # The difference in distance between the highest and the lowest rating.
DISTANCE_PER_POINT = DISTANCE_RANGE / (MAX_RATING - MIN_RATING)  # On the common 1..5 scale.
MAX_OFFSET = 10 * DISTANCE_RANGE
FOLD_IN_SAMPLE_SIZE = 1000  # The number of users, and of ratings, that estimate the fold-in prior.

type EntityType = Literal["user", "item"]


@dataclass(kw_only=True, eq=False)
class CoordinateModel(Recommender):
    """A model whose predicted rating decreases with the distance between user and item.

    ```
    distance = |user position - item position| + global, user and item beliefs
    rating   = 5 - 4 (distance - offset) / 100
    ```

    A node is a user or an item. A belief is the ER-SCoR paper's term for a bias on the distance.

    Attributes:
        user_positions_: One float32 row per user of `train_`. Trailing columns may be all zeros.
        item_positions_: One float32 row per item of `train_`.
        user_beliefs_: The bias that each user adds to the distance.
        item_beliefs_: The bias that each item adds to the distance.
        global_belief_: The bias that is added to every distance.
        offset_: The distance that predicts the highest rating.
        similar_below: Annotations call a node similar if its nearest neighbor is closer than this.
        outlier_above: Annotations call a node an outlier if its nearest neighbor is farther.
    """

    thread_safe: ClassVar[bool] = True
    similar_below: ClassVar[float] = 25.0
    outlier_above: ClassVar[float] = 75.0

    offset_ = 0.0
    _indexes_added_users: ClassVar[bool] = True

    def initialize_coordinates(
        self, user_positions: np.ndarray, item_positions: np.ndarray
    ) -> None:
        """Set the positions, and set all beliefs to zero. Call it from `learn`.

        Args:
            user_positions: One float32 row per user. The array is not copied.
            item_positions: One float32 row per item. The array is not copied.
        """
        self.user_positions_ = user_positions
        self.item_positions_ = item_positions
        self.user_beliefs_ = np.zeros(len(user_positions), np.float32)
        self.item_beliefs_ = np.zeros(len(item_positions), np.float32)
        self.global_belief_ = 0.0

    def get_coordinates(self, entity_type: EntityType) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions and the beliefs of all users or of all items.

        Args:
            entity_type: `"user"` or `"item"`.
        """
        if entity_type == "user":
            return self.user_positions_, self.user_beliefs_
        return self.item_positions_, self.item_beliefs_

    def compute_target_distances(self, ratings: np.ndarray) -> np.ndarray:
        """Return the distance that predicts each rating.

        Args:
            ratings: Ratings on the common 1..5 scale.
        """
        return self.offset_ + DISTANCE_PER_POINT * (MAX_RATING - ratings)

    @override
    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        distances = compute_pair_distances(self.user_positions_, users, self.item_positions_, items)
        distances += self.user_beliefs_[users] + self.item_beliefs_[items]
        return MAX_RATING - (distances + (self.global_belief_ - self.offset_)) / DISTANCE_PER_POINT

    @override
    def score_all(self, users: np.ndarray) -> np.ndarray:
        return self._score_coordinates(self.user_positions_[users], self.user_beliefs_[users])

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        return self._score_coordinates(*self.fold_in_users(queries.histories.to_matrix()))

    @override
    def score_similar_items(self, item: int) -> np.ndarray:
        """Compute the negated distances between the item positions."""
        return -_compute_distances(self.item_positions_, item)

    def fold_in_users(self, ratings: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions and beliefs that `add_user` would store, without storing them.

        Args:
            ratings: A users x items matrix on the common scale.
        """
        positions = np.empty((ratings.shape[0], self.item_positions_.shape[1]), np.float32)
        beliefs = np.empty(len(positions), np.float32)
        for row, history in enumerate(iterate_rows(ratings)):
            positions[row], beliefs[row] = self._estimate_coordinates(*history)
        return positions, beliefs

    def compute_gap_bound(
        self, first_index: int, second_index: int, entity_type: EntityType
    ) -> float:
        """Return an upper bound on the difference between two nodes' predicted ratings.

        Args:
            first_index: The index of a user or an item.
            second_index: The index of another node of the same type.
            entity_type: `"user"` or `"item"`.
        """
        positions, beliefs = self.get_coordinates(entity_type)
        displacement = np.subtract(positions[first_index], positions[second_index], dtype=float)
        belief_difference = abs(float(beliefs[first_index]) - float(beliefs[second_index]))
        distance_bound = np.linalg.norm(displacement) + belief_difference
        # Predictions are clipped, so the bound is at most the width of the rating scale.
        return float(min(distance_bound / DISTANCE_RANGE, 1) * (self.scale_.high - self.scale_.low))

    @override
    def similar_items(self, item: Any, n: int = 10) -> pd.DataFrame:
        """Find the nearest neighbors of an item, by the distance between positions.

        Args:
            item: A known item id.
            n: The number of neighbors.

        Returns:
            The columns `item` and `distance`, nearest first. `name_items` adds `title`.
        """
        item_ids = get_train_set(self).item_ids
        neighbors = _find_neighbors(item_ids, self.item_positions_, item, "item", n)
        return add_item_titles(self, neighbors)

    def similar_users(self, user: Any, n: int = 10) -> pd.DataFrame:
        """Find the nearest neighbors of a user, by the distance between positions.

        Args:
            user: A known user id.
            n: The number of neighbors.

        Returns:
            The columns `user` and `distance`, nearest first.
        """
        return _find_neighbors(get_train_set(self).user_ids, self.user_positions_, user, "user", n)

    @override
    def add_user(self, user: Any, items: Any, ratings: Any = None, times: Any = None) -> None:
        """Fold in a new user, or update a known one, without changing any other user or item.

        A known user's new ratings are merged with their history, and replace earlier ratings of
        the same items. With implicit feedback, the counts of the same item are summed.

        Args:
            user: The user id.
            items: The item ids. Unknown items are dropped with a warning.
            ratings: The rating of each item, on the data's scale. For a model that was fitted on
                implicit feedback, positive counts, which default to 1.
            times: The time of each rating, or one time for all, as Unix seconds or dates.

        Raises:
            InputError: A rating is missing or invalid, or no item is known.
        """
        user_index = int(get_train_set(self).user_ids.get_indices([user])[0])
        new_ratings = parse_user_ratings(self, items, ratings, times)
        train = ExtendableRatings.from_ratings(self.train_)
        self.train_: Ratings = train
        is_new_user = user_index < 0
        if is_new_user:
            user_index = train.n_users
        history = train.get_history(user_index).merge(new_ratings, should_sum=not train.rated)
        position, belief = self._fold_in_user(user_index, history.items, history.values)
        self._update_fallback_bias(train, user_index, history)
        self._set_row("user_positions_", user_index, position)
        self._set_row("user_beliefs_", user_index, belief)
        train.set_history(user_index, history)
        if is_new_user:
            train.user_ids.append(user)

    def __copy__(self) -> Self:
        """Return a shallow copy, or a deep copy after `add_user`, which updates arrays in place."""
        attributes = self.__dict__
        if isinstance(attributes.get("train_"), ExtendableRatings):
            attributes = deepcopy(attributes)
        model_copy = object.__new__(type(self))
        model_copy.__dict__.update(attributes)
        return model_copy

    @override
    def _validate_learned_state(self) -> None:
        super()._validate_learned_state()
        user_count = self.train_.n_users
        item_count = self.train_.n_items
        dimensions = self.item_positions_.shape[1]
        validate_array("user_positions_", self.user_positions_, np.float32, user_count, dimensions)
        validate_array("user_beliefs_", self.user_beliefs_, np.float32, user_count)
        validate_array("item_positions_", self.item_positions_, np.float32, item_count, dimensions)
        validate_array("item_beliefs_", self.item_beliefs_, np.float32, item_count)

    def _score_coordinates(self, positions: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
        """Return the ratings of all items for users with these `positions` and `beliefs`."""
        global_shift = self.global_belief_ - self.offset_
        user_terms = MAX_RATING - (beliefs + global_shift) / DISTANCE_PER_POINT
        item_terms = -self.item_beliefs_ / DISTANCE_PER_POINT
        return compute_distance_matrix(
            positions, self.item_positions_, -1 / DISTANCE_PER_POINT, user_terms, item_terms
        )

    def _fold_in_user(
        self, user_index: int, item_indices: np.ndarray, ratings: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Return the position and belief of the user `user_index`.

        `item_indices` and `ratings` are the user's full history, on the common scale.

        A subclass with more per-user state overrides this, and writes that state with `_set_row`.
        """
        # It is stored, because a new estimate would read all ratings of the extended train set.
        self.rating_noise_: float = self._get_noise_variance()
        return self._estimate_coordinates(item_indices, ratings)

    def _estimate_coordinates(
        self, item_indices: np.ndarray, ratings: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Return the position and belief of a user with this history, without storing anything."""
        user_sample = slice(None, None, 1 + len(self.user_positions_) // FOLD_IN_SAMPLE_SIZE)
        target_distances = self.compute_target_distances(ratings) - self.global_belief_
        return estimate_user_coordinates(
            self.user_positions_[user_sample],
            self.user_beliefs_[user_sample],
            self.item_positions_[item_indices],
            target_distances - self.item_beliefs_[item_indices],
            self._get_noise_variance(),
        )

    def _get_noise_variance(self) -> float:
        """Return the variance of a target distance, from the residuals of `fallback_`.

        The model's training residuals would underestimate it.
        """
        if hasattr(self, "rating_noise_"):
            return self.rating_noise_
        train = self.train_
        sample = train.take(np.arange(0, len(train), 1 + len(train) // FOLD_IN_SAMPLE_SIZE))
        residuals = sample.values - self.fallback_.score(sample.users, sample.items)
        return 1 + float(np.mean((DISTANCE_PER_POINT * residuals) ** 2))

    def _update_fallback_bias(
        self, train: ExtendableRatings, user_index: int, history: UserHistory
    ) -> None:
        unknown_users = np.full(len(history.items), -1)
        residuals = history.values - self.fallback_.score(unknown_users, history.items)
        user_bias = residuals.sum() / (len(residuals) + DEFAULT_DAMPING)
        user_biases = train.row_buffers.set_row(
            "biases", self.fallback_.users, user_index, user_bias
        )
        self.fallback_: Biases = self.fallback_._replace(users=user_biases)

    def _set_row(self, attribute_name: str, index: int, row: np.ndarray | float) -> None:
        """Set row `index` of the array `attribute_name` to `row`, in amortized constant time.

        An `index` equal to the array's length appends the row.
        """
        row_buffers = ExtendableRatings.from_ratings(self.train_).row_buffers
        array = row_buffers.set_row(attribute_name, getattr(self, attribute_name), index, row)
        setattr(self, attribute_name, array)


def _compute_distances(positions: np.ndarray, index: int) -> np.ndarray:
    return np.linalg.norm(positions - positions[index], axis=1)


def _find_neighbors(
    ids: IdVocabulary,
    positions: np.ndarray,
    query_id: Any,
    entity_type: EntityType,
    neighbor_count: int,
) -> pd.DataFrame:
    validate_integer("n", neighbor_count, minimum=1)
    query_index = ids.get_index(query_id, entity_type)
    distances = _compute_distances(positions, query_index)
    nearest_indices = argsort_top_k(-distances, neighbor_count + 1)
    neighbor_indices = nearest_indices[nearest_indices != query_index][:neighbor_count]
    return pd.DataFrame(
        {entity_type: ids.values[neighbor_indices], "distance": distances[neighbor_indices]}
    )
