"""The mapping between external user or item ids and the indices that models use."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from scorbench_models.data.parsing.foreign_frames import to_pandas_column
from scorbench_models.data.parsing.id_normalization import (
    ROUNDED_ID_MESSAGE,
    find_rounded_floats,
    is_integer_vocabulary,
    normalize_id,
)
from scorbench_models.runtime.errors import InputError

MAX_DIRECT_LOOKUP_SIZE = 10_000  # For fewer ids, factorizing them costs more than it saves.


class IdVocabulary:
    """The distinct ids of the users or of the items, in index order.

    Ids are compared by their string form: 12 matches "12", but 7 does not match "007".

    Args:
        values: The distinct ids.
    """

    def __init__(self, values: Any) -> None:
        self.values = pd.Index(values)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def text(self) -> pd.Index:
        """The string form of each id."""
        return to_strings(self.values)

    def get_indices(self, ids: Any) -> np.ndarray:
        """Return the int32 index of each id, or -1 for an unknown id.

        Args:
            ids: One id or a column of ids, in any form that `to_column` accepts.

        Raises:
            InputError: An id is missing, or is a float that has lost digits to rounding.
        """
        ids = to_column(ids)
        if len(ids) <= MAX_DIRECT_LOOKUP_SIZE and ids.dtype.kind == "O":
            id_list = ids.tolist()
            if set(map(type, id_list)) == {str}:
                return self._match_strings(pd.Index(id_list, dtype=object)).astype(np.int32)
        if isinstance(ids.dtype, pd.CategoricalDtype) and len(ids.dtype.categories) <= len(ids):
            codes = pd.Categorical(ids).codes
            unique_values = ids.dtype.categories
        else:
            codes, unique_values = pd.factorize(ids)
        if (codes < 0).any():
            raise InputError(f"The id column has a null value at index {np.argmin(codes):,}.")
        unique_ids = pd.Index(np.asarray(unique_values))
        if unique_ids.dtype.kind == self.values.dtype.kind == "i":
            # Integers are equal exactly when their strings are, so no conversion is needed.
            indices = self.values.get_indexer(unique_ids)
        else:
            self._reject_rounded_floats(unique_ids)
            indices = self._match_strings(to_strings(unique_ids))
        return indices.astype(np.int32)[codes]

    def get_index(self, external_id: Any, entity_type: str) -> int:
        """Return the index of one id.

        Args:
            external_id: The id to look up.
            entity_type: "user" or "item", for the error message.

        Raises:
            InputError: The id is unknown.
        """
        index = int(self.get_indices([external_id])[0])
        if index < 0:
            raise InputError(
                f"The {entity_type} {str(external_id)!r} has no ratings in the training data."
            )
        return index

    def get_labels(self, titles: Mapping[Any, str], default_labels: Any) -> np.ndarray:
        """Return a display label for each id, in index order.

        Args:
            titles: The titles by id. Unknown ids and missing or empty titles are ignored.
            default_labels: The label of each id that has no title, in index order.
        """
        valid_titles = {
            external_id: str(title)
            for external_id, title in titles.items()
            if pd.notna(title) and title != ""
        }
        indices = self.get_indices(list(valid_titles))
        is_known = indices >= 0
        labels = np.array(default_labels, dtype=object)
        labels[indices[is_known]] = np.array(list(valid_titles.values()), dtype=object)[is_known]
        return labels

    def _reject_rounded_floats(self, ids: pd.Index) -> None:
        """Reject rounded floats in `ids`, unless a version 0.2.0 model was fitted on such ids."""
        is_rounded = find_rounded_floats(ids)
        if is_rounded.any() and not find_rounded_floats(self.values).any():
            raise InputError(f"The id {ids[is_rounded][0]} {ROUNDED_ID_MESSAGE}.")

    def _match_strings(self, id_strings: pd.Index) -> np.ndarray:
        """Return the index of each of `id_strings`, by exact match or else by normal form."""
        indices = self.text.get_indexer(id_strings)
        is_unmatched = indices < 0
        if is_unmatched.any():
            has_integer_ids, ids_by_normal_form = self._spellings
            normal_forms = [
                normalize_id(text, has_integer_ids) for text in id_strings[is_unmatched]
            ]
            candidate_ids = [ids_by_normal_form.get(text, text) for text in normal_forms]
            indices[is_unmatched] = self.text.get_indexer(pd.Index(candidate_ids, dtype=object))
        return indices

    @cached_property
    def _spellings(self) -> tuple[bool, dict[str, str]]:
        """Whether the ids are integers, and each id that is not normalized, by its normal form."""
        if self.values.dtype.kind in "iu":
            return True, {}
        id_strings = self.text.tolist()
        has_integer_ids = is_integer_vocabulary(id_strings)
        ids_by_normal_form = {}
        for id_string in id_strings:
            normal_form = normalize_id(id_string, has_integer_ids)
            if normal_form != id_string:
                ids_by_normal_form[normal_form] = id_string
        return has_integer_ids, ids_by_normal_form


def to_column(values: Any) -> Any:
    """Convert `values` to a one-dimensional array or Series.

    Args:
        values: A scalar, a sequence, or a table with one column.

    Raises:
        InputError: `values` has several columns.
    """
    values = to_pandas_column(values)
    if not hasattr(values, "shape"):
        elements = list(values) if pd.api.types.is_list_like(values) else [values]
        values = np.array(elements, dtype=object)
        if values.ndim == 1 and list in set(map(type, values)):
            raise InputError("Expected one column, not nested lists of different lengths.")
    if values.shape[1:] not in ((), (1,)):
        raise InputError(f"Expected one column, not a table of shape {values.shape}.")
    if isinstance(values, pd.DataFrame):
        return values.iloc[:, 0]
    return values if values.ndim == 1 else np.reshape(values, -1)


def to_strings(ids: pd.Index) -> pd.Index:
    """Convert ids to the strings by which they are compared.

    pandas casts an integer column with a missing value to float, so 12.0 becomes "12".

    Args:
        ids: Ids of any type.
    """
    id_strings = [
        str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
        for value in ids.tolist()
    ]
    return pd.Index(id_strings, dtype=object)
