"""The tables and id lists of a request: their conversion, and the filters that they define."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from scorbench_models.data.ids import IdVocabulary, to_column
from scorbench_models.data.parsing.column_names import ROLES, find_role_candidates
from scorbench_models.data.parsing.errors import ReadOptionError
from scorbench_models.data.parsing.foreign_frames import (
    describe_type,
    to_pandas_column,
    to_pandas_frame,
)
from scorbench_models.data.parsing.options import FrameOptions
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.errors import InputError

PACKAGE_DIRECTORY = str(Path(__file__).parents[1])  # A warning names the first caller outside it.


class Exclusions(NamedTuple):
    """The parsed value of `exclude`.

    Attributes:
        item_indices: The known items that are excluded.
        user_ids: For each of them, the user who must not get it. None means all users.
    """

    item_indices: np.ndarray
    user_ids: pd.Series | None


def to_table(value: Any, parameter_name: str) -> pd.DataFrame:
    """Convert an argument to a frame. One id, or a column of ids, becomes the column `item`.

    Args:
        value: A table, a sequence of rows, a column of item ids or one item id.
        parameter_name: The name of the argument, for the error message.

    Raises:
        InputError: `value` has another type.
    """
    if isinstance(value, Ratings):
        return value.to_frame()
    if sparse.issparse(value):
        return to_pandas_frame(value)
    value = to_pandas_column(value)
    if not isinstance(value, pd.DataFrame):
        if isinstance(value, Mapping | PathLike) or hasattr(type(value), "collect"):
            raise InputError(
                f"{parameter_name} must be a table or item ids, not {describe_type(value)}."
            )
        if pd.api.types.is_list_like(value) and not hasattr(value, "shape"):
            value = list(value)
        has_rows = isinstance(value, list) and any(map(pd.api.types.is_list_like, value[:1]))
        if not has_rows and len(getattr(value, "shape", ())) < 2:
            column = to_column(value)
            # An explicit dtype saves the conversion of Python strings to Arrow, and back.
            return pd.DataFrame({"item": column}, dtype=object if column.dtype == object else None)
        value = pd.DataFrame(value)
    return value.set_axis(["item"], axis="columns") if list(value.columns) == [0] else value


def parse_candidates(candidates: Any, item_ids: IdVocabulary, options: FrameOptions) -> np.ndarray:
    """Return a mask of the items that may be recommended.

    Args:
        candidates: Item ids, or a table with an item column. Unknown ids are ignored.
        item_ids: The item vocabulary of the train set.
        options: The read options, whose column names apply if the table has them.

    Raises:
        InputError: No candidate is known, or the table has a user column.
    """
    table = to_table(candidates, "candidates")
    item_column, user_column = _select_id_columns(table, "candidates", options)
    if user_column is not None:
        raise InputError(
            f"candidates has the user column {user_column.name!r}, but the candidates are the same "
            "for all users. Pass only the item column. To score other items for each user, use "
            "predict_pairs, or scorbench predict."
        )
    item_column = item_column.dropna()
    if item_column.empty:
        raise InputError("candidates is empty: expected at least one item id.")
    item_indices = item_ids.get_indices(item_column)
    if (item_indices < 0).all():
        raise InputError(describe_unknown_items("candidates", item_column, item_ids))
    candidate_mask = np.zeros(len(item_ids), dtype=bool)
    candidate_mask[item_indices[item_indices >= 0]] = True
    return candidate_mask


def parse_exclusions(exclude: Any, train: Ratings, options: FrameOptions) -> Exclusions:
    """Look up the items that must not be recommended.

    Args:
        exclude: Item ids, or a table with an item column and optionally a user column.
        train: The train set.
        options: The read options, whose column names apply if the table has them.

    Raises:
        InputError: The table's columns are not recognized.
    """
    table = to_table(exclude, "exclude")
    item_column, user_column = _select_id_columns(table, "exclude", options)
    is_complete = pd.notna(item_column.array)
    if user_column is not None:
        is_complete &= pd.notna(user_column.array)
    elif table.shape[1] > 1:
        _check_no_unrecognized_users(table, item_column.name, train.user_ids)
    if not is_complete.all():
        item_column = item_column[is_complete]
    item_indices = train.item_ids.get_indices(item_column)
    is_known = item_indices >= 0
    if len(is_known) and not is_known.any():
        message = describe_unknown_items("exclude", item_column, train.item_ids)
        warnings.warn(message, skip_file_prefixes=(PACKAGE_DIRECTORY,))
    user_ids = None if user_column is None else user_column[is_complete][is_known]
    return Exclusions(item_indices[is_known], user_ids)


def describe_unknown_items(parameter_name: str, ids: Any, item_ids: IdVocabulary) -> str:
    """Return the message for an argument in which no item is known.

    Args:
        parameter_name: The name of the argument.
        ids: Its item ids, as a nonempty column.
        item_ids: The item vocabulary of the train set.
    """
    return (
        f"No item id in {parameter_name} is in the training data. Its first id is "
        f"{str(next(iter(ids)))!r}, and the model has ids such as {item_ids.text[0]!r}."
    )


def find_id_column(role: str, header: list[str], options: FrameOptions) -> list[int]:
    """Return the indices of the columns with the configured name of a role, or a conventional one.

    The options describe the histories, so a position, or a name that `header` lacks, is ignored.

    Args:
        role: "user" or "item".
        header: The column names.
        options: The read options.
    """
    return find_role_candidates(role, header, options) or find_role_candidates(
        role, header, replace(options, user=None, item=None)
    )


def _select_id_columns(
    table: pd.DataFrame, parameter_name: str, options: FrameOptions
) -> tuple[pd.Series, pd.Series | None]:
    """Return the item column of `table`, and its user column if it has one."""
    if table.empty:
        return pd.Series([], dtype=object), None
    if list(table.columns) == [0, 1]:
        return table[1], table[0]
    header = [str(name) for name in table.columns]
    user_columns = find_id_column("user", header, options)
    item_columns = find_id_column("item", header, options)
    if len(header) == 1 and not user_columns:
        item_columns = [0]
    if len(item_columns) != 1 or len(user_columns) > 1:
        role = "user" if len(item_columns) == 1 else "item"
        raise ReadOptionError(
            f"{parameter_name}: no single column is recognised as the {role}. The columns are "
            f"{', '.join(map(repr, header))}. Set read.{role}=NAME."
        )
    user_column = table.iloc[:, user_columns[0]] if user_columns else None
    return table.iloc[:, item_columns[0]], user_column


def _check_no_unrecognized_users(
    table: pd.DataFrame, item_column_name: Any, user_ids: IdVocabulary
) -> None:
    """Raise `ReadOptionError` if a column without a role has user ids, as a table of pairs has."""
    for name, column in table.items():
        has_role = any(
            find_role_candidates(role, [str(name)], FrameOptions())
            for role in ROLES
            if role != "event"
        )
        cells = column.dropna().astype(str)
        if has_role or name == item_column_name or cells.empty:
            continue
        if (user_ids.get_indices(cells) >= 0).mean() >= 0.5:
            raise ReadOptionError(
                f"exclude: no column is recognised as the user, but {name!r} contains user ids. To "
                f"exclude user-item pairs, set read.user={name}. To exclude the items for all "
                "users, remove that column."
            )
