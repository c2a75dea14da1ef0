"""The conversion of submitted top-N lists to item indices. No entry is dropped or promoted."""

from dataclasses import replace

import numpy as np
import pandas as pd

from scorbench.data.train_test_split import TrainTestSplit
from scorbench.evaluation.list_irregularities import ListIrregularities
from scorbench.external.split_manifest import TEST_FILE, TRAIN_FILE
from scorbench.external.submission import Submission
from scorbench.external.validation import get_id_indices, reject_rows
from scorbench_models import InputError, Ratings
from scorbench_models.data.ids import IdVocabulary

EXAMPLE_ID_COUNT = 3


class SubmittedLists:
    """The submitted top-N lists of the users of a split.

    Args:
        submission: The columns user, item and rank. Only the order of a user's ranks matters.
        split: The split.
        list_length: The largest cutoff. Longer lists are truncated.

    Attributes:
        split: The split, with the unknown items of the lists appended to its item vocabulary.
        items: The item indices in rank order, padded with -1, with a row for each user index.

    Raises:
        InputError: If no user or no item matches the split, or a user has two items of one rank.
    """

    def __init__(self, submission: Submission, split: TrainTestSplit, list_length: int) -> None:
        rows = submission.rows
        train = split.train
        user_indices, _ = _index_ids(train.user_ids, rows["user"])
        item_indices, unknown_item_ids = _index_ids(train.item_ids, rows["item"])
        is_test_user = split.test.user_degrees > 0
        if not np.isin(user_indices, np.flatnonzero(is_test_user)).any():
            raise _create_id_format_error(submission, "user", train.user_ids.text[is_test_user])
        if (item_indices >= train.n_items).all():
            train_item_ids = train.item_ids.text[train.item_degrees > 0]
            raise _create_id_format_error(submission, "item", train_item_ids)

        ranks = rows["rank"].to_numpy(float)
        order = np.lexsort((ranks, user_indices))
        user_indices = user_indices[order]
        item_indices = item_indices[order]
        ranks = ranks[order]
        is_first = np.diff(user_indices, prepend=-1) != 0
        rank_steps = np.diff(ranks, prepend=np.nan)
        is_tied = np.empty(len(rows), dtype=bool)
        is_tied[order] = ~is_first & (rank_steps == 0)
        reject_rows(
            is_tied,
            rows,
            f"{submission.source_name} has duplicate ranks for a user",
            "Submit one list for each user and split.",
        )
        first_rows = np.flatnonzero(is_first)
        positions = np.arange(len(rows)) - first_rows[np.cumsum(is_first) - 1]
        is_scored = (positions < list_length) & (user_indices < train.n_users)
        follows_gap = np.where(is_first, (ranks != 0) & (ranks != 1), rank_steps != 1)

        self.split = _append_items(split, unknown_item_ids)
        self.items = np.full((train.n_users, list_length), -1, np.int32)
        self.items[user_indices[is_scored], positions[is_scored]] = item_indices[is_scored]
        self._users_with_gaps = np.unique(user_indices[is_scored & follows_gap])
        self._submitted_user_count = len(first_rows)

    def count_irregularities(
        self, known_users: np.ndarray, new_users: np.ndarray, exclude_seen: bool
    ) -> ListIrregularities:
        """Count the irregular entries, lists and users.

        Args:
            known_users: The indices of the evaluated users with training data or a history.
            new_users: The indices of the other evaluated users.
            exclude_seen: Whether a user's known items are invalid recommendations.
        """
        split = self.split
        users = np.concatenate([known_users, new_users])
        user_items = self.items[users]
        row_indices, positions = np.nonzero(user_items >= 0)
        entries = replace(
            split.test,
            users=users[row_indices],
            items=user_items[row_indices, positions],
            values=np.ones(len(positions), np.float32),
            timestamps=None,
        )
        is_repeated = pd.Index(entries.get_pair_keys()).duplicated()
        is_seen = np.zeros(len(entries), dtype=bool)
        for pairs in (split.train, split.history):
            if exclude_seen and pairs is not None:
                is_seen |= entries.has_pairs_in(pairs) & ~is_repeated
        is_untrained = (split.train.item_degrees[entries.items] == 0) & ~is_repeated & ~is_seen
        is_test_item = split.test.item_degrees[entries.items] > 0
        has_list = self.items[:, 0] >= 0
        return ListIrregularities(
            unknown_items=int(np.sum(is_untrained & ~is_test_item)),
            seen_items=int(is_seen.sum()),
            repeated_items=int(is_repeated.sum()),
            new_items=int(np.sum(is_untrained & is_test_item)),
            missing_users=int(np.sum(~has_list[known_users])),
            missing_new_users=int(np.sum(~has_list[new_users])),
            short_lists=int(np.sum(has_list[users] & (user_items[:, -1] < 0))),
            lists_with_gaps=int(np.isin(self._users_with_gaps, users).sum()),
            ignored_users=self._submitted_user_count - int(has_list[users].sum()),
        )


def _index_ids(vocabulary: IdVocabulary, submitted_ids: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return the index of each id, and the unknown ids, whose indices follow `vocabulary`."""
    indices = get_id_indices(vocabulary, submitted_ids)
    is_unknown = indices < 0
    unknown_codes, unknown_ids = pd.factorize(submitted_ids[is_unknown])
    indices[is_unknown] = len(vocabulary) + unknown_codes
    return indices, pd.Index(unknown_ids)


def _create_id_format_error(
    submission: Submission, entity_type: str, expected_ids: pd.Index
) -> InputError:
    """Return the error for a submission without a matching id, with examples of both formats."""
    submitted_examples = list(map(str, submission.rows[entity_type].unique()[:EXAMPLE_ID_COUNT]))
    file_name = TEST_FILE if entity_type == "user" else TRAIN_FILE
    return InputError(
        f"No {entity_type} of {submission.source_name} is in {file_name}. It has ids such as "
        f"{submitted_examples}, and {file_name} has ids such as "
        f"{list(expected_ids[:EXAMPLE_ID_COUNT])}. Write the ids in that format."
    )


def _append_items(split: TrainTestSplit, new_item_ids: pd.Index) -> TrainTestSplit:
    """Return `split` without its events, and with `new_item_ids` as items without interactions."""
    item_ids = IdVocabulary(split.train.item_ids.text.append(new_item_ids.astype(object)))

    def replace_vocabulary(pairs: Ratings) -> Ratings:
        return replace(pairs, item_ids=item_ids, events=None)

    return replace(
        split,
        train=replace_vocabulary(split.train),
        test=replace_vocabulary(split.test),
        history=None if split.history is None else replace_vocabulary(split.history),
    )
