"""The files of `scorbench recommend`, read as the arguments of `Recommender.recommend`."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import pandas as pd

from scorbench.data.reader import ReadOptions, read_files, read_pairs
from scorbench.data.reading.files import find_input_files
from scorbench.data.reading.item_table import read_item_table
from scorbench_models import InputError, Ratings, Recommender
from scorbench_models.base.request_histories import ignores_ratings
from scorbench_models.base.request_tables import find_id_column
from scorbench_models.data.parsing.conversion import ConvertedTable
from scorbench_models.data.parsing.errors import ReadOptionError
from scorbench_models.data.parsing.options import FrameOptions

SAMPLE_ROW_COUNT = 1000


def read_request_files(
    model: Recommender,
    histories_path: Path | None,
    candidates_path: Path | None,
    exclude_path: Path | None,
    read: Mapping[str, Any],
    on_note: Callable[[str], object] = lambda note: None,
) -> dict[str, Any]:
    """Return the arguments `histories`, `candidates`, `exclude` and `read` of `recommend`.

    Args:
        model: A fitted model.
        histories_path: A data file, a table of one user's events, or one item id per line.
        candidates_path: A table with an item column, or one item id per line.
        exclude_path: The same, or a file of user-item pairs.
        read: The read options. They describe the histories if there are any, and the other files
            then get only the encoding and the names of the id columns.
        on_note: A callback for each message about the histories.

    Raises:
        InputError: If a file cannot be parsed, or a read option is invalid.
    """
    options = ReadOptions.from_mapping(read)
    frame_option_names = {field.name for field in fields(FrameOptions)}
    arguments: dict[str, Any] = {
        "read": {name: read[name] for name in frame_option_names & {*read}}
    }
    if histories_path is not None:
        arguments["histories"] = _read_histories(model, histories_path, options, on_note)
        options = ReadOptions(user=options.user, item=options.item, encoding=options.encoding)
        read = {"encoding": options.encoding}
    if candidates_path is not None:
        arguments["candidates"] = read_item_table(candidates_path, options)
    if exclude_path is not None:
        arguments["exclude"] = _read_exclusions(model, exclude_path, options, read)
    return arguments


def _read_histories(
    model: Recommender, path: Path, options: ReadOptions, on_note: Callable[[str], object]
) -> Ratings | pd.DataFrame:
    try:
        table = _read_events(model, path, options)
    except InputError:
        if _is_item_table(model, path, options):
            return read_item_table(path, options)
        raise
    is_unknown = model.train_.item_ids.get_indices(table.item_ids.values) < 0
    if is_unknown.all() and _is_item_table(model, path, options):
        return read_item_table(path, options)  # The reader has split ids that contain a separator.
    for note in table.notes:
        on_note(note)
    if ignored_count := int(is_unknown[table.arrays["item"]].sum()):
        on_note(f"Rows ignored, with an item that is not in the training data: {ignored_count:,}")
    return Ratings.from_converted(table, options)


def _read_events(model: Recommender, path: Path, options: ReadOptions) -> ConvertedTable:
    files = find_input_files(path, options.member)
    try:
        table = read_files(files, options)
    except ReadOptionError:
        # A few ratings may be implausible as a scale of their own, but the model has a scale.
        if model.train_.rated and options.scale is None:
            with suppress(InputError):
                return read_files(files, replace(options, scale=model.scale_))
        raise
    if "rating" in table.arrays and ignores_ratings(model, options) and not options.matrix:
        return read_files(files, replace(options, rating=False))
    return table


def _read_exclusions(
    model: Recommender, path: Path, options: ReadOptions, read: Mapping[str, Any]
) -> pd.DataFrame:
    if _is_item_table(model, path, options):
        return read_item_table(path, options)
    try:
        return read_pairs(path, **{**read, "timestamp": False})
    except InputError:
        table = read_item_table(path, options)
        header = [str(name) for name in table.columns]
        # These are pairs with the histories' column names, and lines of which no id is known.
        has_users = bool(find_id_column("user", header, options))
        has_id_lines = (
            header == ["item"] and not table["item"].astype(str).str.contains("[,;|\t]").any()
        )
        if has_users or has_id_lines:
            return table
        raise


def _is_item_table(model: Recommender, path: Path, options: ReadOptions) -> bool:
    """Return whether a file has no row, a header without a user, or a known item on a line."""
    try:
        sample = read_item_table(path, options, SAMPLE_ROW_COUNT)
    except InputError:
        return False
    if sample.empty:
        return True
    header = [str(name) for name in sample.columns]
    if find_id_column("user", header, options):
        return False
    if len(header) > 1:
        return bool(find_id_column("item", header, options))
    return bool((model.train_.item_ids.get_indices(sample.dropna()) >= 0).any())
