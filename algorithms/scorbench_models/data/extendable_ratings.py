"""A train set that accepts added users and ratings, at a cost independent of its size."""

from functools import cached_property
from typing import Any, NamedTuple, override

import numpy as np
import pandas as pd
from scipy import sparse

from scorbench_models.data.ids import IdVocabulary, to_column
from scorbench_models.data.parsing.id_normalization import is_integer_vocabulary, normalize_id
from scorbench_models.data.ratings import Ratings
from scorbench_models.numerics.grouping import sort_by_group


class UserHistory(NamedTuple):
    """One user's ratings.

    Attributes:
        items: The item indices.
        values: The ratings on the common scale, or the counts of implicit feedback.
        times: The timestamps in seconds, with NaN where unknown.
    """

    items: np.ndarray
    values: np.ndarray
    times: np.ndarray

    def merge(self, newer_history: UserHistory, should_sum: bool) -> UserHistory:
        """Return the union of two histories, with one entry per item.

        Args:
            newer_history: The entries to append.
            should_sum: Whether a repeated item gets the sum of its values, instead of the last.
        """
        items, values, times = concatenate_histories([self, newer_history])
        _, reversed_indices, reversed_groups = np.unique(
            items[::-1], return_index=True, return_inverse=True
        )
        if should_sum:
            item_sums = np.bincount(reversed_groups, values[::-1])
            values = item_sums[reversed_groups][::-1].astype(np.float32)
        last_indices = np.sort(len(items) - 1 - reversed_indices)
        return UserHistory(items[last_indices], values[last_indices], times[last_indices])


def concatenate_histories(histories: list[UserHistory]) -> UserHistory:
    """Concatenate histories field by field.

    Args:
        histories: At least one history.
    """
    return UserHistory(
        items=np.concatenate([history.items for history in histories]),
        values=np.concatenate([history.values for history in histories]),
        times=np.concatenate([history.times for history in histories]),
    )


class RowBuffers:
    """Over-allocated buffers that back named arrays, for appending in amortized constant time."""

    def __init__(self) -> None:
        self._buffers: dict[str, np.ndarray] = {}

    def set_row(
        self, array_name: str, array: np.ndarray, index: int, row: np.ndarray | float
    ) -> np.ndarray:
        """Return the contents of `array` with one row replaced or appended, as a buffer view.

        Args:
            array_name: The key of the array's buffer.
            array: The current array. If it is a view of that buffer, it is updated in place.
            index: The row to replace, or `len(array)` to append.
            row: The new row.
        """
        buffer = self._buffers.get(array_name)
        if buffer is None or array.base is not buffer or index == len(buffer):
            capacity = len(array) + len(array) // 4 + 16
            buffer = np.empty((capacity, *array.shape[1:]), array.dtype)
            buffer[: len(array)] = array
            self._buffers[array_name] = buffer
        buffer[index] = row
        return buffer[: max(len(array), index + 1)]

    def __reduce__(self) -> tuple[type[RowBuffers], tuple[()]]:
        # Copied or unpickled arrays are not views of these buffers, so the buffers are dropped.
        return RowBuffers, ()


class ExtendableIds(IdVocabulary):
    """An id vocabulary with appended ids, whose `values` are concatenated lazily.

    Args:
        base_ids: The ids of the original train set.
    """

    def __init__(self, base_ids: IdVocabulary) -> None:
        self.base_ids = base_ids
        self.is_numeric = is_integer_vocabulary(base_ids.text.tolist())
        self.added_ids: list[Any] = []
        self.added_index_by_text: dict[str, int] = {}

    @override
    def __len__(self) -> int:
        return len(self.base_ids) + len(self.added_ids)

    def __copy__(self) -> ExtendableIds:
        """Return a copy that shares `base_ids`, and can be extended independently."""
        ids_copy = object.__new__(ExtendableIds)
        ids_copy.base_ids = self.base_ids
        ids_copy.is_numeric = self.is_numeric
        ids_copy.added_ids = self.added_ids.copy()
        ids_copy.added_index_by_text = self.added_index_by_text.copy()
        return ids_copy

    @cached_property
    def values(self) -> pd.Index:
        """All ids, in index order."""
        base_values = self.base_ids.values
        if not self.added_ids:
            return base_values
        added_values = pd.Index(self.added_ids)
        if base_values.dtype == added_values.dtype:
            return base_values.append(added_values)
        # `Index.append` would cast to a common dtype, and turn the id 12 into 12.0 beside 1.5.
        return pd.Index([*base_values.to_numpy(object), *self.added_ids], dtype=object)

    def append(self, new_id: Any) -> None:
        """Assign the next index to an id.

        Args:
            new_id: An id that is not yet in the vocabulary.
        """
        self.added_index_by_text[self._normalize_ids([new_id])[0]] = len(self)
        self.added_ids.append(new_id)
        _clear_cached_properties(self, "values", "text", "_spellings")

    @override
    def get_indices(self, ids: Any) -> np.ndarray:
        ids = to_column(ids)
        indices = self.base_ids.get_indices(ids)
        is_unknown = indices < 0
        if is_unknown.any():
            codes, unique_ids = pd.factorize(np.asarray(ids, object)[is_unknown])
            texts = self._normalize_ids(unique_ids)
            added_indices = np.array([self.added_index_by_text.get(text, -1) for text in texts])
            indices[is_unknown] = added_indices[codes]
        return indices

    def _normalize_ids(self, ids: Any) -> list[str]:
        texts = IdVocabulary(np.array(ids, object)).text
        return [normalize_id(text, self.is_numeric) for text in texts]


class ExtendableRatings(Ratings):
    """An immutable train set, overlaid with replaced or added user histories.

    The columns are concatenated lazily. Create instances with `from_ratings`: `take` and
    `dataclasses.replace` return objects of this class with ordinary columns and no overlay. The
    `events` are always those of the original train set.

    Attributes:
        base_ratings: The original train set.
        updated_histories: The full history of every added or updated user, by user index.
        row_buffers: The buffers that back the per-user arrays of this train set and of its model.
    """

    base_ratings: Ratings
    updated_histories: dict[int, UserHistory]
    row_buffers: RowBuffers
    user_ids: ExtendableIds

    @classmethod
    def from_ratings(cls, train: Ratings) -> ExtendableRatings:
        """Wrap a train set in an empty overlay, unless it already has an overlay.

        Args:
            train: The train set, which is not modified.
        """
        if isinstance(train, ExtendableRatings) and train._has_overlay:
            return train
        # The dataclass constructor would require the columns, and its fields are frozen.
        extendable_ratings = object.__new__(cls)
        object.__setattr__(extendable_ratings, "user_ids", ExtendableIds(train.user_ids))
        object.__setattr__(extendable_ratings, "item_ids", train.item_ids)
        object.__setattr__(extendable_ratings, "declared_scale", train.declared_scale)
        object.__setattr__(extendable_ratings, "rated", train.rated)
        object.__setattr__(extendable_ratings, "events", train.events)
        extendable_ratings.base_ratings = train
        extendable_ratings.updated_histories = {}
        extendable_ratings.row_buffers = RowBuffers()
        extendable_ratings.user_degrees = train.user_degrees
        extendable_ratings.item_degrees = train.item_degrees.copy()
        return extendable_ratings

    @cached_property
    def users(self) -> np.ndarray:
        """The user index of each rating."""
        return self._columns["users"]

    @cached_property
    def items(self) -> np.ndarray:
        """The item index of each rating."""
        return self._columns["items"]

    @cached_property
    def values(self) -> np.ndarray:
        """The value of each rating."""
        return self._columns["values"]

    @cached_property
    def timestamps(self) -> np.ndarray | None:
        """The timestamp of each rating, or None if the original train set has none."""
        return self._columns.get("timestamps")

    def get_history(self, user_index: int) -> UserHistory:
        """Return a user's current ratings.

        Args:
            user_index: The index of the user. The history of an unused index is empty.
        """
        if user_index in self.updated_histories:
            return self.updated_histories[user_index]
        base_ratings = self.base_ratings
        indptr, order = self._base_rows_by_user
        if user_index < base_ratings.n_users:
            rows = order[indptr[user_index] : indptr[user_index + 1]]
        else:
            rows = order[:0]
        if base_ratings.timestamps is None:
            times = np.full(len(rows), np.nan)
        else:
            times = base_ratings.timestamps[rows]
        return UserHistory(base_ratings.items[rows], base_ratings.values[rows], times)

    def set_history(self, user_index: int, history: UserHistory) -> None:
        """Replace a user's ratings, and update the degrees.

        Args:
            user_index: The index of a known user, or `n_users` for a new one.
            history: The user's full history, with one entry per item.
        """
        self.item_degrees[self.get_history(user_index).items] -= 1
        self.item_degrees[history.items] += 1
        self.user_degrees = self.row_buffers.set_row(
            "user_degrees", self.user_degrees, user_index, len(history.items)
        )
        self.updated_histories[user_index] = history
        _clear_cached_properties(
            self, "_columns", "users", "items", "values", "timestamps", "matrix", "levels"
        )

    @override
    def get_user_rows(self, user_indices: np.ndarray) -> sparse.csr_array:
        if not self._has_overlay or not len(user_indices):
            return super().get_user_rows(user_indices)
        histories = [self.get_history(user_index) for user_index in user_indices.tolist()]
        items, values, _ = concatenate_histories(histories)
        indptr = np.cumsum([0, *(len(history.items) for history in histories)], dtype=np.int32)
        rows = sparse.csr_array((values, items, indptr), shape=(len(user_indices), self.n_items))
        return rows.sorted_indices()

    @property
    def _has_overlay(self) -> bool:
        return hasattr(self, "updated_histories")

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        updated_users = np.array(list(self.updated_histories), np.int32)
        histories = list(self.updated_histories.values())
        unchanged_ratings = self.base_ratings.take(~np.isin(self.base_ratings.users, updated_users))
        history_users = np.repeat(updated_users, [len(history.items) for history in histories])
        columns = {
            "users": [unchanged_ratings.users, history_users],
            "items": [unchanged_ratings.items, *(history.items for history in histories)],
            "values": [unchanged_ratings.values, *(history.values for history in histories)],
        }
        if unchanged_ratings.timestamps is not None:
            columns["timestamps"] = [
                unchanged_ratings.timestamps,
                *(history.times for history in histories),
            ]
        return {name: np.concatenate(arrays) for name, arrays in columns.items()}

    @cached_property
    def _base_rows_by_user(self) -> tuple[np.ndarray, np.ndarray]:
        indptr, order = sort_by_group(self.base_ratings.users, self.base_ratings.n_users)
        return indptr, order.astype(np.int32)


def _clear_cached_properties(instance: object, *property_names: str) -> None:
    for name in property_names:
        instance.__dict__.pop(name, None)
