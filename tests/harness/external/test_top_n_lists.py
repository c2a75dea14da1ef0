"""Worked examples of top-N lists with irregular entries."""

import numpy as np
import pandas as pd
import pytest

import scorbench
from scorbench.evaluation.list_irregularities import describe_irregularities
from scorbench.external.scoring import score_file
from scorbench_models import InputError

# The item degrees are a: 3, b: 2, c: 1, d: 1 and =e: 1. Item n and user new are only tested.
TRAIN_ITEMS = {"ann": "a", "bob": "a b", "cy": "a b c d =e"}
TEST_ITEMS = {"ann": "b n a", "bob": "c", "new": "a"}
REGULAR_LISTS = {"ann": "b c d", "bob": "c d =e", "new": "a b c"}
# The nDCG of ann, who has two relevant new items, with one hit at rank 1 or at rank 2.
IDEAL_GAIN = 1 + 1 / np.log2(3)
RANK_1_NDCG = 1 / IDEAL_GAIN
RANK_2_NDCG = 1 / np.log2(3) / IDEAL_GAIN


def to_frame(items_by_user):
    rows = [(user, item) for user, items in items_by_user.items() for item in items.split()]
    return pd.DataFrame(rows, columns=["user", "item"])


def get_counts(run):
    return {
        name.removeprefix("irregular/"): value
        for name, value in run.metrics.items()
        if name.startswith("irregular/") and value
    }


@pytest.fixture(scope="module")
def score_lists(tmp_path_factory):
    """A function that returns the runs without and with repeats, for changes to the lists."""
    directory = tmp_path_factory.mktemp("lists")
    to_frame(TRAIN_ITEMS).to_csv(directory / "old.csv", index=False)
    to_frame(TEST_ITEMS).to_csv(directory / "new.csv", index=False)
    scorbench.export_splits(
        directory, "cutoffs=[3]", data=directory / "old.csv", test=directory / "new.csv"
    )

    def score(convert_rank=lambda rank: rank, **changed_lists):
        lists = to_frame(REGULAR_LISTS | changed_lists)
        lists["rank"] = convert_rank(lists.groupby("user").cumcount() + 1)
        lists[::-1].to_csv(directory / "lists.csv", index=False)
        return score_file(directory, directory / "lists.csv", "external")

    return score


@pytest.mark.parametrize(
    ("changed_lists", "expected_ndcg_sum", "expected_counts"),
    [
        ({}, RANK_1_NDCG + 1, {}),
        ({"ann": "unknown b c"}, RANK_2_NDCG + 1, {"unknown_items": 1}),
        ({"ann": "a b c"}, RANK_2_NDCG + 1, {"seen_items": 1}),
        ({"ann": "b b n"}, 1.5 / IDEAL_GAIN + 1, {"repeated_items": 1, "new_items": 1}),
        ({"ann": "n b c"}, 1 + 1, {"new_items": 1}),
        ({"ann": "x x a b"}, 0 + 1, {"unknown_items": 1, "repeated_items": 1, "seen_items": 1}),
        ({"ann": "b"}, RANK_1_NDCG + 1, {"short_lists": 1}),
        ({"bob": ""}, RANK_1_NDCG + 0, {"missing_users": 1}),
        ({"cy": "x a a", "stranger": "a"}, RANK_1_NDCG + 1, {"ignored_users": 2}),
        ({"bob": "c d '=e unknown"}, RANK_1_NDCG + 1, {}),
    ],
)
def test_score_file_scores_and_counts_irregular_entries(
    score_lists, changed_lists, expected_ndcg_sum, expected_counts
):
    run, _ = score_lists(**changed_lists)
    assert run.metrics["ndcg_at_3"] == pytest.approx(expected_ndcg_sum / 2)
    assert get_counts(run) == expected_counts


def test_score_file_counts_seen_item_as_hit_with_repeats(score_lists):
    _, run = score_lists(ann="a b c")
    assert run.protocol["exclude_seen"] is False
    assert run.metrics["recall_at_3"] == pytest.approx((2 / 3 + 1) / 2)
    assert get_counts(run) == {}


@pytest.mark.parametrize(
    ("convert_rank", "expected_counts"),
    [(lambda rank: rank - 1, {}), (lambda rank: rank**2, {"lists_with_gaps": 3})],
)
def test_score_file_uses_only_order_of_ranks(score_lists, convert_rank, expected_counts):
    run, _ = score_lists(convert_rank, ann="c b d")
    assert run.metrics["ndcg_at_3"] == pytest.approx((RANK_2_NDCG + 1) / 2)
    assert get_counts(run) == expected_counts


def test_score_file_scores_new_users_apart(score_lists):
    run, _ = score_lists(new="unknown a b")
    assert run.metrics["new_users/mrr_at_3"] == 1 / 2
    assert run.metrics["mrr_at_3"] == 1
    run, _ = score_lists(new="")
    assert run.metrics["new_users/mrr_at_3"] == 0
    assert get_counts(run) == {"missing_new_users": 1}


def test_score_file_computes_every_metric_with_irregular_entries(score_lists):
    run, _ = score_lists(ann="unknown b b", bob="a n c")
    expected = {
        "recall": (1 / 2 + 1) / 2,
        "precision": 1 / 3,
        "hit_rate": 1,
        "mrr": (1 / 2 + 1 / 3) / 2,
        "map": (1 / 2 / 2 + 1 / 3) / 2,
        "coverage": 3 / 5,
        # The sorted exposures of the training items are 0, 0, 1, 1 and 2.
        "gini": (2 * 1 + 4 * 2) / (5 * 4),
        "popularity": ((0 + 2 + 2) / 3 + (3 + 0 + 1) / 3) / 2,
    }
    assert {name: run.metrics[f"{name}_at_3"] for name in expected} == pytest.approx(expected)
    stored_list = run.read_table("lists.parquet").query("user == 'ann'")
    assert stored_list["item"].tolist() == ["unknown", "b", "b"]
    assert stored_list["relevant"].tolist() == [False, True, False]


def test_score_file_does_not_lower_popularity_for_missing_user(score_lists):
    run, _ = score_lists(bob="")
    assert run.metrics["popularity_at_3"] == pytest.approx((2 + 1 + 1) / 3)


def test_describe_irregularities_sums_nonzero_counts(score_lists):
    assert describe_irregularities(score_lists()) == ""
    assert describe_irregularities(score_lists(ann="a x b")) == (
        "Lists scored as submitted, for 4 known users, summed over 2 runs; unknown items: 2 "
        "(misses); seen items: 1 (misses)"
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (dict.fromkeys(REGULAR_LISTS, "SKU-a"), r"No item .*\['SKU-a'\].*\['a', 'b', 'c'\]"),
        (dict.fromkeys(REGULAR_LISTS, "") | {"ANN": "b"}, r"No user .*\['ANN'\].*\['ann', 'bob'"),
        ({"convert_rank": lambda rank: rank.clip(upper=2)}, "duplicate ranks for a user: 3,"),
    ],
)
def test_score_file_rejects_unmatched_ids_and_tied_ranks(score_lists, changes, message):
    with pytest.raises(InputError, match=message):
        score_lists(**changes)
