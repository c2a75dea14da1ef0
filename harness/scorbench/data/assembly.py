"""Assembly of a `Dataset` from parsed tables: merging duplicates and appending a test set."""

from dataclasses import replace

import numpy as np
import pandas as pd

from scorbench.data.dataset import Dataset
from scorbench.data.summary import format_summary
from scorbench_models.data.ids import IdVocabulary
from scorbench_models.data.parsing.conversion import ConvertedTable
from scorbench_models.data.parsing.errors import ReadOptionError
from scorbench_models.data.parsing.options import FrameOptions
from scorbench_models.data.parsing.truncation import Interface, check_scale_not_truncated
from scorbench_models.data.ratings import Ratings, Scale
from scorbench_models.runtime.errors import InputError


def assemble_dataset(
    train_table: ConvertedTable, options: FrameOptions, test_table: ConvertedTable | None = None
) -> Dataset:
    """Create a data set, with titles and notes, from `train_table` and any `test_table`.

    Args:
        train_table: All rows, or the train set if there is a `test_table`.
        options: The options with which the tables were parsed.
        test_table: The predefined test set, if any.
    """
    train = Ratings.from_converted(train_table, options)
    if test_table is None:
        dataset = create_dataset(train, options.repeats)
        titles = train_table.titles
        table_notes = train_table.notes
    else:
        test = Ratings.from_converted(test_table, options)
        dataset = create_dataset(train, options.repeats, test)
        titles = test_table.titles | train_table.titles
        table_notes = (*train_table.notes, *test_table.notes)
    return replace(dataset, titles=titles, notes=(*table_notes, *dataset.notes))


def create_dataset(train: Ratings, repeats: str, test: Ratings | None = None) -> Dataset:
    """Create a data set from `train` and any `test` set, merging duplicate user-item pairs.

    Args:
        train: All rows, or the train set if there is a `test` set.
        repeats: The value of `FrameOptions.repeats`.
        test: The predefined test set, whose rows are marked in `Dataset.test_mask`.

    Raises:
        InputError: If the train and test sets are incompatible, or a test rating repeats a training
            pair without being later.
    """
    train_pairs, train_note = train.merge_repeats(repeats)
    notes = [train_note] if train_note else []
    if test is None:
        has_event_log = bool(train_note) and train.timestamps is not None
        return Dataset(
            replace(train_pairs, events=None),
            notes=(format_summary(train_pairs), *notes),
            events=Dataset(train) if has_event_log else None,
            merge_rule=repeats,
        )
    if test.rated != train.rated:
        raise ReadOptionError(
            f"Only the {'test' if test.rated else 'training'} file has ratings. "
            "Set read.rating=false to read both files as implicit feedback."
        )
    test_pairs, test_note = test.merge_repeats(repeats)
    if test_note:
        notes.append(f"In the test file: {test_note}")
    notes.append(
        f"Predefined split: {len(train_pairs):,} training rows and {len(test_pairs):,} test rows"
    )
    dataset = _concatenate_files(train_pairs, test_pairs)
    is_merged = bool(train_note or test_note)
    events = _concatenate_files(train, test) if is_merged else dataset
    if repeated_pair_count := _count_repeated_test_pairs(events):
        notes.append(f"Test pairs that are also in the training file: {repeated_pair_count:,}")
        pairs, _ = events.ratings.aggregate_pairs(repeats)
        dataset = Dataset(replace(pairs, events=None).compact_ids(), events=events)
    elif is_merged and events.ratings.timestamps is not None:
        dataset = replace(dataset, events=events)
    if train.rated and train.declared_scale is None:
        _check_same_scale(test_pairs, train_pairs.scale)
    return replace(dataset, notes=(format_summary(dataset.ratings), *notes), merge_rule=repeats)


def check_inferred_scale(dataset: Dataset, source_name: str, interface: Interface) -> None:
    """Raise `InputError` if no scale is declared and the training ratings cover only its top.

    Args:
        dataset: The data set. Its predefined test set, if any, is ignored.
        source_name: The name of the file or DataFrame in the error message.
        interface: The interface whose option syntax the message uses.
    """
    if dataset.test_mask is None and dataset.event_log.test_mask is not None:
        dataset = dataset.event_log
    ratings = dataset.ratings
    if not ratings.rated or ratings.declared_scale is not None:
        return
    if dataset.test_mask is not None:
        ratings = ratings.take(~dataset.test_mask)
    check_scale_not_truncated(ratings.levels, source_name, interface)


def _check_same_scale(test: Ratings, train_scale: Scale) -> None:
    """Raise `ReadOptionError` if `test` exceeds `train_scale` by more than its `common_unit`."""
    low = test.values.min()
    high = test.values.max()
    tolerance = train_scale.common_unit
    if low < train_scale.low - tolerance or high > train_scale.high + tolerance:
        raise ReadOptionError(
            f"The test ratings have the range {low:g}..{high:g}, but the training ratings have "
            f"{train_scale.low:g}..{train_scale.high:g}. If both use the same scale, set "
            "read.scale=[low,high]."
        )


def _concatenate_files(train: Ratings, test: Ratings) -> Dataset:
    """Return the rows of `train` followed by those of `test`, with merged id vocabularies."""
    user_ids, test_user_indices = _merge_vocabularies(train.user_ids, test.user_ids)
    item_ids, test_item_indices = _merge_vocabularies(train.item_ids, test.item_ids)
    known_user_count = np.count_nonzero(test_user_indices < train.n_users)
    known_item_count = np.count_nonzero(test_item_indices < train.n_items)
    if not known_user_count or not known_item_count:
        raise InputError(
            f"The training file contains {known_user_count:,} of the test file's {test.n_users:,} "
            f"users and {known_item_count:,} of its {test.n_items:,} items. Both files must use "
            f"the same id format: the first pair is {_get_first_ids(train)} in the training file "
            f"and {_get_first_ids(test)} in the test file."
        )
    timestamps = None
    if train.timestamps is not None or test.timestamps is not None:
        timestamps = np.concatenate([_get_timestamps(train), _get_timestamps(test)])
    ratings = Ratings(
        np.concatenate([train.users, test_user_indices[test.users]]),
        np.concatenate([train.items, test_item_indices[test.items]]),
        np.concatenate([train.values, test.values]),
        user_ids,
        item_ids,
        timestamps,
        train.declared_scale,
        train.rated,
    )
    return Dataset(ratings, np.repeat([False, True], [len(train), len(test)]))


def _count_repeated_test_pairs(events: Dataset) -> int:
    """Return the number of user-item pairs that are in both files.

    Raises:
        InputError: If the data has ratings, and a pair's test rating is not later than its
            training rating.
    """
    assert events.test_mask is not None
    train = events.ratings.take(~events.test_mask)
    test = events.ratings.take(events.test_mask)
    repeats = test.take(test.has_pairs_in(train))
    first_test_times = pd.Series(_get_timestamps(repeats)).groupby(repeats.get_pair_keys()).min()
    if test.rated and len(repeats):
        train_times = pd.Series(_get_timestamps(train)).groupby(train.get_pair_keys()).max()
        is_later = first_test_times > train_times[first_test_times.index]
        if overlap_count := np.count_nonzero(~is_later):
            raise InputError(
                f"{overlap_count:,} of the test file's {len(test):,} user-item pairs are also "
                f"among the training file's {len(train):,}, and have no later timestamp. Remove "
                "them from one of the two files."
            )
    return len(first_test_times)


def _merge_vocabularies(
    train_ids: IdVocabulary, test_ids: IdVocabulary
) -> tuple[IdVocabulary, np.ndarray]:
    """Return the union of `train_ids` and `test_ids`, and the index of each test id in it."""
    codes, distinct_ids = pd.factorize(train_ids.text.append(test_ids.text))
    return IdVocabulary(distinct_ids), codes[len(train_ids) :].astype(np.int32)


def _get_timestamps(ratings: Ratings) -> np.ndarray:
    return np.full(len(ratings), np.nan) if ratings.timestamps is None else ratings.timestamps


def _get_first_ids(ratings: Ratings) -> tuple[str, str]:
    return ratings.user_ids.text[0], ratings.item_ids.text[0]
