"""Conversion of high ratings to implicit feedback by `min_rating`."""

import numpy as np
import pandas as pd
import pytest

from commands import plan_specs, run_cli
from scorbench import compare
from scorbench.data.dataset import Dataset
from scorbench.data.protocol import Protocol
from scorbench.evaluation.description_builder import build_description
from scorbench.evaluation.record import FINISHED, LISTS_FILE
from scorbench.external.scoring import score_file
from scorbench_models import InputError, Ratings
from scorbench_models.baselines import Popular
from synthetic_ratings import make_ratings_frame

RATINGS_FRAME = make_ratings_frame(60, 40, 15)


def select_interactions(frame):
    return frame.loc[frame["rating"] >= 4, ["user", "item"]].reset_index(drop=True)


def create_dataset(frame):
    return Dataset(Ratings.from_frame(frame))


def collect_runs(frame, algorithms=None, **settings):
    runs = []
    compare(frame, algorithms, cores=1, on_run=runs.append, **settings)
    return runs


@pytest.mark.parametrize("k_core", [0, 5])
def test_filter_dataset_converts_high_ratings_to_interactions_before_k_core(k_core):
    actual = Protocol(min_rating=4, k_core=k_core).filter_dataset(create_dataset(RATINGS_FRAME))
    expected = Protocol(k_core=k_core).filter_dataset(
        create_dataset(select_interactions(RATINGS_FRAME))
    )
    assert not actual.ratings.rated
    assert actual.fingerprint == expected.fingerprint
    assert min(actual.ratings.user_degrees.min(), actual.ratings.item_degrees.min()) >= k_core


def test_filter_dataset_keeps_rating_equal_to_min_rating_despite_float32_rounding():
    frame = pd.DataFrame({"user": [1, 2, 3], "item": [7, 8, 9], "rating": [0.7, 0.1, 0.9]})
    ratings = Protocol(min_rating=0.7).filter_dataset(create_dataset(frame)).ratings
    np.testing.assert_array_equal(ratings.item_ids.values, [7, 9])


def test_compare_with_min_rating_returns_same_runs_as_implicit_feedback():
    actual_runs = {run.algorithm: run for run in collect_runs(RATINGS_FRAME, min_rating=4)}
    expected_runs = {run.algorithm: run for run in collect_runs(select_interactions(RATINGS_FRAME))}
    assert actual_runs.keys() == expected_runs.keys() >= {"popular", "ease"}
    for name, run in actual_runs.items():
        assert run.status == FINISHED
        assert run.metrics["ndcg_at_10"] == expected_runs[name].metrics["ndcg_at_10"]
        pd.testing.assert_frame_equal(
            run.read_table(LISTS_FILE), expected_runs[name].read_table(LISTS_FILE)
        )


def test_compare_filters_predefined_test_set():
    train = RATINGS_FRAME[:700]
    test = RATINGS_FRAME[700:]
    (run,) = collect_runs(train, ["popular"], test=test, split="given", min_rating=4)
    expected_counts = len(select_interactions(train)), len(select_interactions(test))
    assert (run.metrics["n_train"], run.metrics["n_test"]) == expected_counts


def test_compare_adds_list_baseline_only_to_protocol_with_min_rating():
    runs = collect_runs(RATINGS_FRAME, ["p_mean"], min_rating=[None, 4])
    finished_runs = [run for run in runs if run.status == FINISHED]
    actual = {(run.algorithm, run.protocol.get("min_rating")) for run in finished_runs}
    assert actual == {("p_mean", None), ("popular", 4)}


def test_run_description_includes_min_rating_only_when_set():
    unfiltered_description, filtered_description = (
        build_description(spec) for spec in plan_specs("algorithm=ease", "min_rating=null,4")
    )
    assert "min_rating" not in unfiltered_description.protocol
    assert unfiltered_description.conditions == []
    assert filtered_description.protocol == unfiltered_description.protocol | {"min_rating": 4}
    assert filtered_description.conditions == ["ratings from 4 as implicit feedback"]


@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        (
            RATINGS_FRAME,
            {"min_rating": 6},
            "min_rating=6 removes all 900 ratings: the maximum rating is 5",
        ),
        (RATINGS_FRAME, {"min_rating": "four"}, "min_rating must be a number"),
        (
            RATINGS_FRAME,
            {"min_rating": 4, "objective": "rmse"},
            "objective=rmse needs ratings, but min_",
        ),
        (
            RATINGS_FRAME,
            {"min_rating": 4, "relevant_from": 5},
            "relevant_from=5 conflicts with min_rating",
        ),
        (
            select_interactions(RATINGS_FRAME),
            {"min_rating": 4},
            "min_rating=4 requires explicit ratings",
        ),
    ],
)
def test_compare_rejects_invalid_min_rating(frame, settings, message):
    with pytest.raises(InputError, match=message):
        compare(frame, ["popular"], cores=1, **settings)


def test_score_file_on_min_rating_split_matches_compare_ndcg(tmp_path):
    RATINGS_FRAME.to_csv(tmp_path / "ratings.csv", index=False)
    split_directory = tmp_path / "split"
    paths = ["--data", tmp_path / "ratings.csv", "--out", split_directory]
    assert run_cli("split", "min_rating=4", *paths) == 0
    train = pd.read_csv(split_directory / "train.csv")
    assert list(train) == ["user", "item", "count"]
    assert len(train.merge(select_interactions(RATINGS_FRAME))) == len(train)

    recommendations = Popular().fit(train).recommend()
    recommendations[["user", "item", "rank"]].to_csv(tmp_path / "lists.csv", index=False)
    (run,) = score_file(split_directory, tmp_path / "lists.csv", "external")
    (expected_run,) = collect_runs(RATINGS_FRAME, ["popular"], min_rating=4)
    assert run.protocol == expected_run.protocol
    assert run.metrics["ndcg_at_10"] == expected_run.metrics["ndcg_at_10"]
