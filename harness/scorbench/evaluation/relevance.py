"""The ground truth of top-N evaluation: which test interactions are relevant or disliked."""

import numpy as np
import pandas as pd

from scorbench.data.train_test_split import TrainTestSplit
from scorbench.evaluation.metrics import Lists
from scorbench_models import Ratings, Unavailable
from scorbench_models.base.relevance import DEFAULT_RELEVANCE_THRESHOLD

MAX_DISLIKED_RATING = 2.0  # On the common 1-5 scale.
# Rescaling must not round a rating that equals a threshold to the other side of it.
ROUNDING_TOLERANCE = 1e-5


def is_relevant(train: Ratings, interactions: Ratings, threshold: float | None) -> np.ndarray:
    """Return a boolean mask of the relevant interactions. All implicit feedback is relevant.

    Args:
        train: The train set, which defines the rating scale.
        interactions: The interactions to classify.
        threshold: The lowest relevant rating in the data's units, or None for the default.
    """
    if not interactions.rated:
        return np.ones(len(interactions), dtype=bool)
    if threshold is None:
        common_ratings = train.scale.to_common(interactions.values)
        return common_ratings >= DEFAULT_RELEVANCE_THRESHOLD - ROUNDING_TOLERANCE
    return interactions.values >= np.float32(threshold)


class RelevanceJudgments:
    """The relevant and the disliked test interactions of the known users, or of the new ones.

    Args:
        split: The train set, the test set and any histories.
        threshold: The lowest relevant rating in the data's units, or None for the default.
        for_new_users: Whether to evaluate the users who have neither training data nor a history,
            instead of those who have.

    Attributes:
        split: The split.
        train: The train set.
        relevant_interactions: The relevant test interactions of the selected users.
        users: The indices of the users with such an interaction, who are the evaluated users.

    Raises:
        Unavailable: No known user can be evaluated. There may be no new users.
    """

    def __init__(
        self, split: TrainTestSplit, threshold: float | None = None, for_new_users: bool = False
    ) -> None:
        train = split.train
        test = split.test
        relevant_mask = is_relevant(train, test, threshold)
        self.split = split
        self.train = train
        is_selected_user = (split.user_degrees == 0) == for_new_users
        self.relevant_interactions = test.take(relevant_mask & is_selected_user[test.users])
        if not (len(self.relevant_interactions) or for_new_users):
            raise Unavailable(
                "Cannot evaluate top-N recommendations: no user in the train set has a relevant "
                "test interaction."
            )
        self.users = np.flatnonzero(self.relevant_interactions.user_degrees)
        is_low_rating = (
            train.scale.to_common(test.values) <= MAX_DISLIKED_RATING + ROUNDING_TOLERANCE
        )
        self._relevant_pairs = np.sort(self.relevant_interactions.get_pair_keys())
        self._disliked_pairs = np.sort(test.take(~relevant_mask & is_low_rating).get_pair_keys())

    def label_lists(self, items: np.ndarray) -> Lists:
        """Mark the relevant and the disliked items of top-N recommendations.

        Args:
            items: The data set's item indices, with a row for each of `users` and -1 as padding.
                If a row repeats an item, only its first occurrence is marked.

        Returns:
            Read-only arrays, so that no metric can change the input of the next one.
        """
        recommended_pairs = self.users[:, None] * self.train.n_items + items
        is_filled = items >= 0
        hits = _mark_first_matches(recommended_pairs, is_filled, self._relevant_pairs)
        disliked = _mark_first_matches(recommended_pairs, is_filled, self._disliked_pairs)
        return Lists(
            items=_to_read_only(items),
            hits=_to_read_only(hits),
            disliked=_to_read_only(disliked),
            n_relevant=_to_read_only(self.relevant_interactions.user_degrees[self.users]),
            item_degrees=_to_read_only(self.train.item_degrees),
        )

    def to_frame(self, lists: Lists) -> pd.DataFrame:
        """Return recommendations in their stored layout, with a row for each user and rank.

        Args:
            lists: The result of `label_lists`.
        """
        row_indices, positions = np.nonzero(lists.items >= 0)
        items = lists.items[row_indices, positions]
        columns = {
            "user": pd.Categorical.from_codes(self.users[row_indices], self.train.user_ids.text),
            "rank": positions.astype(np.int32) + 1,
            "item": pd.Categorical.from_codes(items, self.train.item_ids.text),
            "relevant": lists.hits[row_indices, positions],
            "disliked": lists.disliked[row_indices, positions],
            "item_degree": lists.item_degrees[items].astype(np.int32),
        }
        return pd.DataFrame(columns, copy=False)


def _mark_first_matches(
    pairs: np.ndarray, is_filled: np.ndarray, sorted_pairs: np.ndarray
) -> np.ndarray:
    """Return a mask of the first filled occurrence in `pairs` of each of `sorted_pairs`."""
    is_match = np.append(sorted_pairs, -1)[np.searchsorted(sorted_pairs, pairs)] == pairs
    is_match &= is_filled
    is_match[is_match.nonzero()] = ~pd.Index(pairs[is_match]).duplicated()
    return is_match


def _to_read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
