"""The top-N metrics, against a worked example and against irspack's evaluator."""

from dataclasses import replace

import irspack
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from scorbench.data.train_test_split import TrainTestSplit
from scorbench.evaluation.metrics import LIST_METRICS
from scorbench.evaluation.relevance import RelevanceJudgments
from scorbench.evaluation.top_n import generate_lists
from scorbench_models import Ratings, Recommender
from scorbench_models.base.prediction import get_pair_indices
from scorbench_models.baselines import EASE
from synthetic_ratings import make_ratings_frame

IRSPACK_NAMES = {
    "ndcg": "ndcg",
    "recall": "recall",
    "precision": "precision",
    "hit_rate": "hit",
    "map": "map",
    "coverage": "catalog_coverage",
    "gini": "gini_index",
}


class ItemIndexRanker(Recommender):
    """A model that ranks items by ascending index."""

    predicts_ratings = False

    def learn(self, train):
        pass

    def score(self, users, items):
        return -items.astype(float)


def test_list_metrics_match_worked_example():
    train_rows = [("all", item, 1 + item % 5) for item in range(14)]
    train_rows += [("a", 0, 3), ("b", 1, 3), ("c", 2, 3)]
    # User a is recommended items 1..10, with hits at ranks 1 and 3. User b is recommended items 0
    # and 2..10, without a hit. User c has no relevant item.
    test_rows = [("a", 1, 5), ("a", 3, 4), ("a", 2, 2), ("a", "cold", 5), ("b", 13, 5), ("c", 0, 1)]
    frame = pd.DataFrame(train_rows + test_rows, columns=["user", "item", "rating"])
    ratings = Ratings.from_frame(frame)
    is_test = np.arange(len(frame)) >= len(train_rows)
    train = ratings.take(~is_test)
    relevance = RelevanceJudgments(TrainTestSplit(train, ratings.take(is_test)))
    lists = generate_lists(ItemIndexRanker().fit(train), relevance, 10)
    metrics = [metric.with_cutoff(10) for metric in LIST_METRICS]
    assert {metric.name: metric(lists) for metric in metrics} == pytest.approx(
        {
            "ndcg_at_10": (1 + 1 / 2) / (1 + 1 / np.log2(3) + 1 / 2) / 2,
            "recall_at_10": 2 / 3 / 2,
            "precision_at_10": 0.2 / 2,
            "hit_rate_at_10": 1 / 2,
            "mrr_at_10": 1 / 2,
            "map_at_10": (1 + 2 / 3) / 3 / 2,
            "coverage_at_10": 11 / 14,
            # Three items are in no list, two are in one list, and nine are in both.
            "gini_at_10": (2 * 3 * 2 + 2 * 3 * 9 * 2 + 2 * 2 * 9) / (2 * 14 * 20),
            "popularity_at_10": 12 / 10,
            "disliked_at_10": 0.1 / 2,
        }
    )


@pytest.mark.parametrize("has_ratings", [True, False])
@pytest.mark.parametrize("cutoff", [1, 5, 20])
def test_list_metrics_match_irspack(has_ratings, cutoff):
    ratings = replace(Ratings.from_frame(make_ratings_frame(150, 80, 30)), rated=has_ratings)
    train = ratings.take(np.arange(3300))
    test = ratings.take(np.arange(3300, 4500))
    model = EASE().fit(train)
    lists = generate_lists(model, RelevanceJudgments(TrainTestSplit(train, test)), 20)
    actual = {metric.name: metric.with_cutoff(cutoff)(lists) for metric in LIST_METRICS}

    # irspack receives only the scores. It masks the seen items and selects the top N by itself.
    user_indices, item_indices = np.indices(ratings.matrix.shape).reshape(2, -1)
    model_indices = get_pair_indices(
        model, ratings.user_ids.values[user_indices], ratings.item_ids.values[item_indices]
    )
    scores = model.score(*model_indices).reshape(ratings.matrix.shape)
    evaluator = irspack.Evaluator(
        sparse.csr_matrix(test.matrix >= 4 if has_ratings else test.matrix),
        cutoff=cutoff,
        masked_interactions=train.matrix,
        n_threads=1,
    )
    irspack_values = evaluator.get_score_from_score_matrix(scores)
    expected = {name: irspack_values[irspack_name] for name, irspack_name in IRSPACK_NAMES.items()}
    assert 0 < actual["ndcg"] < 1
    assert {name: actual[name] for name in expected} == pytest.approx(expected, abs=1e-9)
