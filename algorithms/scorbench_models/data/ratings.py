"""Ratings and implicit feedback as parallel arrays: the input format of every model."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from scorbench_models.data.histories import Histories
from scorbench_models.data.ids import IdVocabulary
from scorbench_models.data.parsing.conversion import (
    ConvertedTable,
    convert_table,
    select_frame_columns,
)
from scorbench_models.data.parsing.errors import ReadOptionError
from scorbench_models.data.parsing.options import FrameOptions, is_scale
from scorbench_models.data.parsing.truncation import check_scale_not_truncated
from scorbench_models.numerics.grouping import count_by_group, factorize_indices
from scorbench_models.runtime.errors import InputError

# The bounds of the common scale, on which every model learns and scores.
MIN_RATING = 1.0
MAX_RATING = 5.0


class Scale(NamedTuple):
    """A rating scale.

    Attributes:
        low: The lowest rating.
        high: The highest rating.
    """

    low: float
    high: float

    @classmethod
    def from_bounds(cls, bounds: Any) -> Scale:
        """Create a scale from user input.

        Args:
            bounds: An iterable with the lowest and the highest rating.

        Raises:
            InputError: `bounds` is not an increasing pair of finite numbers.
        """
        pair = tuple(bounds) if isinstance(bounds, Iterable) else bounds
        if not is_scale(pair):
            raise InputError(
                f"scale must be (low, high), both finite, with low below high, not {bounds!r}."
            )
        return cls(*map(float, pair))

    @property
    def common_unit(self) -> float:
        """The length of one unit of the common 1..5 scale, in this scale's units."""
        return (self.high - self.low) / (MAX_RATING - MIN_RATING)

    def to_common(self, values: np.ndarray) -> np.ndarray:
        """Convert ratings to the common scale.

        Args:
            values: Ratings on this scale.
        """
        return (values - self.low) / self.common_unit + MIN_RATING

    def from_common(self, scores: np.ndarray) -> np.ndarray:
        """Convert scores to this scale, as float64.

        Args:
            scores: Scores on the common scale.
        """
        return np.subtract(scores, MIN_RATING, dtype=np.float64) * self.common_unit + self.low


COMMON_SCALE = Scale(MIN_RATING, MAX_RATING)


@dataclass(frozen=True, eq=False)
class Ratings:
    """User-item interactions: in row `k`, user `users[k]` rated item `items[k]` as `values[k]`.

    Attributes:
        users: The int32 index into `user_ids` of each row.
        items: The int32 index into `item_ids` of each row.
        values: The float32 rating of each row. For implicit feedback, its positive weight.
        user_ids: The external user ids.
        item_ids: The external item ids.
        timestamps: The float64 Unix time of each row in seconds, with NaN where it is missing.
            None if the data has no timestamps.
        declared_scale: The rating scale, or None to use the range of `values`.
        rated: False for implicit feedback, such as clicks, whose weights are event counts.
        events: The rows from which these pairs were aggregated, with the same id vocabularies.
            Events with equal timestamps are in source order. `take` discards them.
    """

    users: np.ndarray
    items: np.ndarray
    values: np.ndarray
    user_ids: IdVocabulary
    item_ids: IdVocabulary
    timestamps: np.ndarray | None = None
    declared_scale: Scale | None = None
    rated: bool = True
    events: Ratings | None = None

    @classmethod
    def from_frame(
        cls, frame: Any, scale: tuple[float, float] | None = None, **options: Any
    ) -> Ratings:
        """Parse a table by the same rules as a file, and merge repeated user-item pairs.

        Args:
            frame: A pandas or Polars DataFrame, an Arrow table or a SciPy sparse matrix.
            scale: The lowest and highest possible rating. The default is the range of the ratings.
            **options: The read options, as on the command line without the prefix `read.`.

        Raises:
            InputError: The table or an option is invalid.
        """
        try:
            declared_scale = None if scale is None else Scale.from_bounds(scale)
            frame_options = FrameOptions.from_mapping({"scale": declared_scale, **options})
            table = convert_table(select_frame_columns(frame, frame_options), frame_options)
            unmerged_ratings = cls.from_converted(table, frame_options)
            ratings, merge_note = unmerged_ratings.merge_repeats(frame_options.repeats)
        except ReadOptionError as error:
            raise ReadOptionError(
                f"{error} In Python, each read.NAME=VALUE is a keyword: "
                "model.fit(Ratings.from_frame(frame, NAME=VALUE))."
            ) from None
        if ratings.rated and scale is None:
            check_scale_not_truncated(ratings.levels, "The DataFrame", "fit")
        if merge_note and ratings.rated:
            warnings.warn(f"{merge_note}.", stacklevel=3)
        return ratings

    @classmethod
    def from_converted(cls, converted: ConvertedTable, options: FrameOptions) -> Ratings:
        """Wrap a parsed table, without merging repeated pairs or subtracting negative counts.

        Args:
            converted: The parsed columns and id vocabularies.
            options: The read options that the table was parsed with.
        """
        arrays = converted.arrays
        has_ratings = "rating" in arrays
        values = arrays.get("rating", arrays.get("weight"))
        if values is None:
            values = np.ones(len(arrays["user"]), np.float32)
        ratings = cls(
            users=arrays["user"],
            items=arrays["item"],
            values=values,
            user_ids=converted.user_ids,
            item_ids=converted.item_ids,
            timestamps=arrays.get("timestamp"),
            declared_scale=Scale.from_bounds(options.scale) if options.scale else None,
            rated=has_ratings,
        )
        if not has_ratings and options.returns == "drop":
            return ratings.take(ratings.values >= 0).compact_ids()
        return ratings

    def to_frame(self) -> pd.DataFrame:
        """Return a table with categorical `user` and `item` ids, and `rating` or `weight`."""
        return pd.DataFrame(
            {
                "user": pd.Categorical.from_codes(self.users, self.user_ids.values),
                "item": pd.Categorical.from_codes(self.items, self.item_ids.values),
                "rating" if self.rated else "weight": self.values,
            }
        )

    def __len__(self) -> int:
        return len(self.values)

    @property
    def n_users(self) -> int:
        """The number of users in the vocabulary."""
        return len(self.user_ids)

    @property
    def n_items(self) -> int:
        """The number of items in the vocabulary."""
        return len(self.item_ids)

    @cached_property
    def user_degrees(self) -> np.ndarray:
        """The number of rows of each user."""
        return count_by_group(self.users, self.n_users)

    @cached_property
    def item_degrees(self) -> np.ndarray:
        """The number of rows of each item."""
        return count_by_group(self.items, self.n_items)

    @cached_property
    def levels(self) -> pd.Series:
        """The frequency of each distinct rating, indexed by rating in ascending order."""
        # pandas counts with a hash table, whereas NumPy would sort a copy of the ratings.
        return pd.Series(self.values, copy=False).value_counts(sort=False).sort_index()

    @cached_property
    def scale(self) -> Scale:
        """The declared scale, or else the range of the ratings.

        For implicit feedback it is the common scale, because weights are never rescaled.
        """
        if not self.rated:
            return COMMON_SCALE
        min_value = float(self.values.min())
        max_value = float(self.values.max())
        if min_value == max_value:
            raise ReadOptionError(
                f"Every rating is {min_value:g}: there is nothing to predict. To compare top-N "
                "recommendations, read the rows as implicit feedback: set read.rating=false, or "
                "pass a DataFrame without the rating column."
            )
        if self.declared_scale is None:
            return Scale(min_value, max_value)
        low, high = self.declared_scale
        if min_value < np.float32(low) or max_value > np.float32(high):
            raise InputError(
                f"The declared scale is {low:g}..{high:g}, "
                f"but the ratings range from {min_value:g} to {max_value:g}."
            )
        return self.declared_scale

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """The users x items CSR matrix, with sorted indices. It is cached: do not modify it."""
        shape = (self.n_users, self.n_items)
        return sparse.csr_array((self.values, (self.users, self.items)), shape=shape)

    @cached_property
    def histories(self) -> Histories:
        """Each user's events in time order, in the train set of a model with `reads_events`."""
        events = self.events
        if events is None:
            raise InputError(
                "train.histories requires a model that reads events: subclass "
                "SequentialRecommender, or set reads_events = True."
            )
        shape = (self.n_users, self.n_items)
        return Histories.from_events(
            events.users, events.items, events.values, events.timestamps, shape, self.rated
        )

    @cached_property
    def end_time(self) -> float:
        """The Unix time of the latest event in seconds, or NaN if there are no timestamps."""
        timestamps = self.timestamps if self.events is None else self.events.timestamps
        return np.nan if timestamps is None else float(np.fmax.reduce(timestamps))

    def get_user_rows(self, users: np.ndarray) -> sparse.csr_array:
        """Return the rows of `matrix` at the indices `users`.

        Args:
            users: The user indices.
        """
        return self.matrix[users]

    def take(self, rows: np.ndarray) -> Ratings:
        """Return a subset of the rows, with the same id vocabularies.

        Args:
            rows: Row indices, or a boolean mask.
        """
        return replace(
            self,
            users=self.users[rows],
            items=self.items[rows],
            values=self.values[rows],
            timestamps=None if self.timestamps is None else self.timestamps[rows],
            events=None,
        )

    def take_with_events(self, rows: np.ndarray) -> Ratings:
        """Return a subset of the pairs, and the events of those pairs.

        Args:
            rows: Row indices, or a boolean mask.
        """
        pairs = self.take(rows)
        if self.events is None:
            return pairs
        return replace(pairs, events=self.events.take(self.events.has_pairs_in(pairs)))

    def compact_ids(self) -> Ratings:
        """Return a copy without the ids that have no row, reindexed by first appearance."""
        users, old_users = factorize_indices(self.users, self.n_users)
        items, old_items = factorize_indices(self.items, self.n_items)
        user_ids = IdVocabulary(self.user_ids.values[old_users])
        item_ids = IdVocabulary(self.item_ids.values[old_items])
        events = self.events
        if events is not None:
            events = events.reindex(
                _invert_selection(old_users, self.n_users),
                _invert_selection(old_items, self.n_items),
                user_ids,
                item_ids,
            )
        return replace(
            self, users=users, items=items, user_ids=user_ids, item_ids=item_ids, events=events
        )

    def reindex(
        self,
        user_indices: np.ndarray,
        item_indices: np.ndarray,
        user_ids: IdVocabulary,
        item_ids: IdVocabulary,
    ) -> Ratings:
        """Return a copy with other id vocabularies, without the rows whose ids are not in them.

        Args:
            user_indices: For each current user index, its index in `user_ids`, or -1.
            item_indices: For each current item index, its index in `item_ids`, or -1.
            user_ids: The new user vocabulary.
            item_ids: The new item vocabulary.
        """
        users = user_indices[self.users]
        items = item_indices[self.items]
        reindexed = replace(self, users=users, items=items, user_ids=user_ids, item_ids=item_ids)
        return reindexed.take((users >= 0) & (items >= 0))

    def argsort_by_time(self) -> np.ndarray:
        """Return the row indices sorted stably by timestamp, with missing timestamps first."""
        if self.timestamps is None:
            return np.arange(len(self))
        return np.argsort(np.nan_to_num(self.timestamps, nan=-np.inf), kind="stable")

    def has_pairs_in(self, other: Ratings) -> np.ndarray:
        """Return a mask of the rows whose user-item pair occurs in `other`.

        Args:
            other: Rows with the same id vocabularies.
        """
        pair_keys = pd.Index(self.get_pair_keys())
        other_keys = pd.Index(other.get_pair_keys())
        if len(other) > len(self):  # `isin` hashes its argument, which is fast only if it is small.
            other_keys = other_keys[other_keys.isin(pair_keys)]
        return pair_keys.isin(other_keys)

    def select_interactions(self) -> Ratings:
        """Return `events` without returns, and without the events of pairs that have no row."""
        assert self.events is not None
        if self.rated or self.events.values.min(initial=1) > 0:
            return self.events
        return self.events.take((self.events.values > 0) & self.events.has_pairs_in(self))

    def get_pair_keys(self) -> np.ndarray:
        """Return an int64 key for each row that identifies its user-item pair."""
        return self.users.astype(np.int64) * self.n_items + self.items

    def get_latest_row_mask(self) -> np.ndarray:
        """Return a mask of each pair's latest row, ordered by timestamp and then by row index."""
        repeated_keys = self._find_repeated_pair_keys()
        is_latest = np.ones(len(self), dtype=bool)
        if len(repeated_keys):
            pair_keys = self.get_pair_keys()
            rows = np.flatnonzero(pd.Series(pair_keys).isin(repeated_keys))
            if self.timestamps is not None:
                timestamps = np.nan_to_num(self.timestamps[rows], nan=-np.inf)
                rows = rows[np.argsort(timestamps, kind="stable")]
            is_latest[rows] = ~pd.Series(pair_keys[rows]).duplicated(keep="last").to_numpy()
        return is_latest

    def aggregate_pairs(self, rule: str = "latest") -> tuple[Ratings, np.ndarray]:
        """Aggregate the rows of each user-item pair into one, keeping the id vocabularies.

        The weights of implicit feedback are summed, and pairs without a positive sum are dropped.
        Such a pair has the timestamp of its first interaction.

        Args:
            rule: "mean" to average a pair's ratings. Otherwise it gets its latest rating.

        Returns:
            The pairs, whose `events` are these rows, and the index of one row of each pair.
        """
        if self.rated:
            rows = np.flatnonzero(self.get_latest_row_mask())
            pairs = self.take(rows)
            if rule == "mean" and len(pairs) < len(self):
                values = pd.Series(self.values, dtype=np.float64)
                pair_means = values.groupby(self.get_pair_keys()).transform("mean")
                pairs = replace(pairs, values=pair_means.to_numpy(np.float32)[rows])
        else:
            pairs, rows = self._sum_weights_by_pair()
        return replace(pairs, events=self), rows

    def merge_repeats(self, rule: str = "latest") -> tuple[Ratings, str]:
        """Validate the repeated user-item pairs, aggregate them, and drop the unused ids.

        Args:
            rule: The value of `read.repeats`: "latest", "mean" or "error".

        Returns:
            The merged ratings, and a note that describes the changes. If there are none, the
            result is this object and "".

        Raises:
            InputError: A pair is repeated and `rule` is "error", or no weight is positive.
        """
        repeat_count = len(self._find_repeated_pair_keys())
        if not repeat_count and (self.rated or (len(self) and self.values.min() > 0)):
            return self, ""
        repeat_note = f"Repeats of a user-item pair: {repeat_count:,}"
        if repeat_count and rule == "error":
            row = np.argmin(self.get_latest_row_mask())
            raise ReadOptionError(
                f"{repeat_note}, such as user {self.user_ids.text[self.users[row]]!r} and item "
                f"{self.item_ids.text[self.items[row]]!r}. "
                "Set read.repeats=latest or read.repeats=mean to merge them."
            )
        pairs, _ = self.aggregate_pairs(rule)
        if not len(pairs):
            raise InputError("There are no interactions: no user-item pair has a positive count.")
        notes = []
        if self.rated and rule == "mean":
            notes.append(f"{repeat_note}; took each pair's mean")
        elif self.rated:
            sort_order = "file order" if self.timestamps is None else "timestamp, then file order"
            notes.append(f"{repeat_note}; kept each pair's latest rating, by {sort_order}")
        elif repeat_count:
            notes.append(f"{repeat_note}; added up their counts")
        if dropped_pair_count := len(self) - repeat_count - len(pairs):
            notes.append(f"Pairs left out, with a count of 0 or less: {dropped_pair_count:,}")
        return pairs.compact_ids(), ". ".join(notes)

    def _find_repeated_pair_keys(self) -> np.ndarray:
        # Most data has no repeats, so the keys are computed and sorted in place, in the narrowest
        # dtype, to minimize the memory of that case.
        fits_uint32 = self.n_users * self.n_items < 2**32
        pair_keys: np.ndarray = self.users.astype(np.uint32 if fits_uint32 else np.int64)
        pair_keys *= self.n_items
        np.add(pair_keys, self.items, out=pair_keys, dtype=pair_keys.dtype, casting="unsafe")
        pair_keys.sort()
        return pair_keys[1:][pair_keys[1:] == pair_keys[:-1]].astype(np.int64)

    def _sum_weights_by_pair(self) -> tuple[Ratings, np.ndarray]:
        """Return the pairs with a positive summed weight, and the index of each one's first row."""
        pair_codes, pair_keys = pd.factorize(self.get_pair_keys())
        weight_sums = np.bincount(pair_codes, self.values).astype(np.float32)
        # The codes are assigned in order of appearance, so their maximum grows at each first row.
        first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(pair_codes), prepend=-1))
        pairs = replace(self.take(first_rows), values=weight_sums)
        if self.timestamps is not None:
            first_timestamps = np.full(len(pair_keys), np.nan)
            interaction_timestamps = np.where(self.values > 0, self.timestamps, np.nan)
            np.fmin.at(first_timestamps, pair_codes, interaction_timestamps)
            pairs = replace(pairs, timestamps=first_timestamps)
        is_positive = weight_sums > 0
        return pairs.take(is_positive), first_rows[is_positive]


def _invert_selection(old_indices: np.ndarray, old_count: int) -> np.ndarray:
    """Return the position of each old index in `old_indices`, or -1 if it is absent."""
    new_indices = np.full(old_count, -1, np.int32)
    new_indices[old_indices] = np.arange(len(old_indices))
    return new_indices
