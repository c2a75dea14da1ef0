"""The top-N metrics. A relevant item that is absent from the train set is still relevant."""

from typing import override

import numpy as np

from scorbench.evaluation.metrics.base import ListMetric, Lists


class NormalizedDiscountedGain(ListMetric):
    """Normalized discounted cumulative gain, with binary gains discounted by log2(1 + rank)."""

    @override
    def per_user(self, lists: Lists) -> np.ndarray:
        discounts = 1 / np.log2(np.arange(self.cutoff) + 2)
        ideal_gains = np.cumsum(discounts)[np.minimum(lists.n_relevant, self.cutoff) - 1]
        return lists.hits @ discounts[: lists.hits.shape[1]] / ideal_gains


class Recall(ListMetric):
    """The fraction of a user's relevant items that is recommended."""

    @override
    def per_user(self, lists: Lists) -> np.ndarray:
        return lists.hits.sum(axis=1) / lists.n_relevant


class Precision(ListMetric):
    """A user's number of hits, divided by the cutoff."""

    @override
    def per_user(self, lists: Lists) -> np.ndarray:
        return lists.hits.sum(axis=1) / self.cutoff


class HitRate(ListMetric):
    """The fraction of users with at least one hit."""

    @override
    def per_user(self, lists: Lists) -> np.ndarray:
        return lists.hits.any(axis=1).astype(float)


class ReciprocalRank(ListMetric):
    """The reciprocal of the rank of a user's first hit, or 0 without a hit."""

    @override
    def per_user(self, lists: Lists) -> np.ndarray:
        return lists.hits.any(axis=1) / (lists.hits.argmax(axis=1) + 1)


class AveragePrecision(ListMetric):
    """The sum of the precision at each hit, divided by the user's number of relevant items."""

    @override
    def per_user(self, lists: Lists) -> np.ndarray:
        precisions = lists.hits.cumsum(axis=1) / np.arange(1, lists.hits.shape[1] + 1)
        return (precisions * lists.hits).sum(axis=1) / lists.n_relevant


class Coverage(ListMetric):
    """The fraction of the train set's items that is recommended to at least one user."""

    @override
    def overall(self, lists: Lists) -> float:
        return float(np.mean(_count_exposures(lists) > 0))


class Gini(ListMetric):
    """The Gini index of item exposure: 0 if it is uniform, and near 1 if a few items dominate."""

    @override
    def overall(self, lists: Lists) -> float:
        exposures = np.sort(_count_exposures(lists))
        item_count = len(exposures)
        rank_weights = 2 * np.arange(item_count) - item_count + 1
        return float(rank_weights @ exposures / (item_count * max(exposures.sum(), 1)))


class Popularity(ListMetric):
    """The mean number of training interactions of a user's recommended items."""

    @override
    def per_user(self, lists: Lists) -> np.ndarray:
        return _average_over_items(lists, lists.item_degrees[lists.items])


class Disliked(ListMetric):
    """The fraction of a user's recommended items that have a low test rating."""

    @override
    def per_user(self, lists: Lists) -> np.ndarray:
        return _average_over_items(lists, lists.disliked)


def _count_exposures(lists: Lists) -> np.ndarray:
    """Return the number of occurrences in `lists.items` of each item of the train set."""
    exposures = np.bincount(lists.items[lists.items >= 0], minlength=len(lists.item_degrees))
    return exposures[lists.item_degrees > 0]


def _average_over_items(lists: Lists, values: np.ndarray) -> np.ndarray:
    """Return the mean of `values` over each list. An empty list gets the mean of the others.

    These metrics are lower-is-better, so 0 for an empty list would reward a missing user.
    """
    is_filled = lists.items >= 0
    list_lengths = is_filled.sum(axis=1)
    list_means = (values * is_filled).sum(axis=1) / np.maximum(list_lengths, 1)
    has_list = list_lengths > 0
    if has_list.any():
        list_means[~has_list] = list_means[has_list].mean()
    return list_means


NDCG = NormalizedDiscountedGain("ndcg", label="nDCG")
RECALL = Recall("recall", label="Recall")
LIST_METRICS = (
    NDCG,
    RECALL,
    Precision("precision", label="Precision"),
    HitRate("hit_rate", label="Hit rate"),
    ReciprocalRank("mrr", label="MRR"),
    AveragePrecision("map", label="MAP"),
    Coverage("coverage", label="Coverage"),
    Gini("gini", label="Gini", higher_is_better=False),
    Popularity("popularity", label="Popularity", higher_is_better=False),
    Disliked("disliked", label="Disliked", higher_is_better=False, needs_ratings=True),
)
