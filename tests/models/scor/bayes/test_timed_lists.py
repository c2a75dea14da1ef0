"""The top-N recommendations of `TimedBayesSCoR`."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest

from commands import plan_specs
from scorbench.evaluation.pipeline import evaluate_run
from scorbench_models import BayesSCoR, InputError, TimedBayesSCoR, load
from scorbench_models.two_stage.ranker import TwoStageRanker
from synthetic_events import DAY, START_TIME, make_cycle_frame, make_event_frame

HORIZONS = ["event", "basket", "7d", "auto"]
CYCLE_ITEM_COUNT = 40
CYCLE = make_cycle_frame(user_count=200, item_count=CYCLE_ITEM_COUNT)
EVENTS = make_event_frame(event_count=900)
RATINGS = EVENTS.drop_duplicates(["user", "item"]).assign(rating=lambda rows: 1 + rows.index % 5)


@pytest.fixture(scope="module")
def cycle_model():
    return TimedBayesSCoR(prediction_horizon="event").fit(CYCLE)


@pytest.fixture(scope="module")
def event_model():
    return TimedBayesSCoR().fit(EVENTS)


@pytest.fixture(scope="module")
def rating_model():
    return TimedBayesSCoR(tolerance=0.05, prediction_horizon="basket").fit(RATINGS)


def get_first_items(model, **options):
    return model.recommend(n=1, **options).set_index("user")["item"].sort_index()


def test_recommend_returns_the_successor_which_the_time_blind_model_cannot_tell(cycle_model):
    last_items = CYCLE.sort_values("timestamp").groupby("user")["item"].last()
    successors = (last_items + 1) % CYCLE_ITEM_COUNT
    assert (get_first_items(cycle_model) == successors).mean() > 0.95
    assert (get_first_items(BayesSCoR().fit(CYCLE)) == successors).mean() < 0.7


def test_recommend_with_histories_follows_each_new_event_without_changing_the_model(cycle_model):
    first_item = cycle_model.recommend(0, n=1)["item"][0]
    next_items = cycle_model.recommend(0, n=1, histories=[first_item])["item"]
    assert next_items.tolist() == [(first_item + 1) % CYCLE_ITEM_COUNT]
    assert cycle_model.recommend("new", n=1, histories=[5, 6, 7])["item"].tolist() == [8]
    assert cycle_model.recommend(0, n=1)["item"].tolist() == [first_item]


def test_explain_attributes_the_successor_mostly_to_the_last_item(cycle_model):
    history = CYCLE[CYCLE["user"] == 0].sort_values("timestamp")["item"].tolist()
    explanation = cycle_model.explain(0, [(history[-1] + 1) % CYCLE_ITEM_COUNT], n=10)
    assert explanation["because"][0] == history[-1]
    assert explanation["share"].sum() == pytest.approx(1)


def test_explain_names_history_items_for_a_period(event_model):
    explanation = event_model.explain("u1")
    assert len(explanation) > 10
    assert set(explanation["because"]) <= set(EVENTS["item"][EVENTS["user"] == "u1"])


def test_recommend_for_a_period_prefers_trending_items_to_formerly_popular_ones():
    """Item `i` is in demand around day `3 * i`, and the demand was higher in the past."""
    rng = np.random.default_rng(0)
    days = 120 * rng.random(2500) ** 1.5
    frame = pd.DataFrame(
        {
            "user": rng.integers(400, size=len(days)),
            "item": np.maximum(days // 3 - rng.integers(3, size=len(days)), 0).astype(int),
            "timestamp": START_TIME + (days * DAY).astype(int),
        }
    )
    model = TimedBayesSCoR(prediction_horizon="7d").fit(frame)
    assert (get_first_items(model) >= 37).mean() > 0.9
    assert model.recommend("new", n=2)["item"].min() >= 37
    assert (get_first_items(BayesSCoR().fit(frame)) >= 37).mean() < 0.2


def test_recommend_with_repeats_ranks_regular_purchases_above_a_single_one():
    rng = np.random.default_rng(0)
    users, weeks = np.divmod(np.arange(60 * 12), 12)
    regular = pd.DataFrame({"user": users, "item": users % 30, "week": weeks})
    frame = pd.concat([regular, regular.assign(item=rng.integers(30, 90, len(users)))])
    frame["timestamp"] = START_TIME + 7 * DAY * frame.pop("week")
    model = TimedBayesSCoR(prediction_horizon="7d", exclude_seen=False).fit(frame)
    assert get_first_items(model).tolist() == [user % 30 for user in range(60)]
    assert model.recommend(exclude_seen=True).merge(frame, on=["user", "item"]).empty
    assert model.explain(7, [7])["because"][0] == 7


@pytest.mark.parametrize("horizon", ["event", "auto"])
def test_fit_is_invariant_to_renumbered_ids_and_to_the_thread_count(horizon):
    frame = make_cycle_frame(user_count=40, item_count=CYCLE_ITEM_COUNT)
    rng = np.random.default_rng(0)
    user_ids = rng.permutation(40)
    item_ids = rng.permutation(CYCLE_ITEM_COUNT)

    def renumber_ids(table):
        return table.assign(user=user_ids[table["user"]], item=item_ids[table["item"]])

    expected = renumber_ids(TimedBayesSCoR(prediction_horizon=horizon).fit(frame).recommend())
    actual = (
        TimedBayesSCoR(prediction_horizon=horizon, threads=3).fit(renumber_ids(frame)).recommend()
    )
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_recommend_is_invariant_to_the_row_positions_of_other_users_with_equal_timestamps():
    """The users' blocks of rows are reordered, after rows that fix the indices of all ids."""
    frame = make_cycle_frame(user_count=60, item_count=10).sort_values(["timestamp", "user"])
    later_rows = frame[120:]
    reordered = pd.concat(
        [frame[:120], later_rows.sort_values("user", ascending=False, kind="stable")]
    )
    expected = TimedBayesSCoR(prediction_horizon="event").fit(frame).recommend()
    actual = TimedBayesSCoR(prediction_horizon="event").fit(reordered).recommend()
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


@pytest.mark.parametrize("exclude_seen", [True, False])
@pytest.mark.parametrize("horizon", HORIZONS)
@pytest.mark.parametrize(
    "rows",
    [
        [("a", 1, 1e9), ("a", 2, 2e9), ("b", 1, 1e9), ("c", 3, 2e9), ("d", 2, 2e9)],
        [("a", 1, 1e9), ("b", 1, 1e9), ("c", 2, 1e9), ("d", 3, 1e9), ("e", 2, 1e9)],
        [("a", 1, np.nan), ("a", 2, 5), ("b", 1, np.nan), ("c", 3, 1), ("d", 2, 7)],
    ],
    ids=["few users", "one event each", "undated events"],
)
def test_recommend_on_tiny_data_returns_all_candidates_by_plausibility(rows, horizon, exclude_seen):
    frame = pd.DataFrame(rows, columns=["user", "item", "timestamp"])
    model = TimedBayesSCoR(prediction_horizon=horizon, exclude_seen=exclude_seen).fit(frame)
    recommendations = model.recommend("b")
    assert set(recommendations["item"]) == ({2, 3} if exclude_seen else {1, 2, 3})
    assert recommendations["score"].between(0, 1).all()
    assert recommendations["score"].sum() == pytest.approx(1, abs=1e-3)


def test_recommend_with_one_timestamp_for_all_events_follows_their_order():
    frame = CYCLE.sort_values("timestamp").assign(timestamp=START_TIME)
    successors = (frame.groupby("user")["item"].last() + 1) % CYCLE_ITEM_COUNT
    assert (get_first_items(TimedBayesSCoR().fit(frame)) == successors).mean() > 0.95


def test_recommend_without_horizon_equals_the_time_blind_model():
    expected = BayesSCoR().fit(EVENTS).recommend()
    actual = TimedBayesSCoR(prediction_horizon="none").fit(EVENTS).recommend()
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_predict_is_independent_of_the_horizon_and_fits_no_ranker(rating_model, monkeypatch):
    monkeypatch.delattr(TwoStageRanker, "fit")
    pairs = (RATINGS["user"], RATINGS["item"], RATINGS["timestamp"])
    for horizon in ("none", "auto"):
        model = TimedBayesSCoR(tolerance=0.05, prediction_horizon=horizon).fit(RATINGS)
        np.testing.assert_array_equal(model.predict(*pairs), rating_model.predict(*pairs))


def test_recommend_on_ratings_ranks_by_the_trained_posterior_of_unchanged_users(rating_model):
    recommendations = rating_model.recommend(["u1", "u2"], n=20, raw=True)
    assert (recommendations.groupby("user")["rating"].diff().dropna() <= 1e-9).all()
    expected = rating_model.predict(recommendations["user"], recommendations["item"])
    np.testing.assert_allclose(recommendations["rating"], expected, rtol=1e-5)


@pytest.mark.parametrize("model_name", ["event_model", "rating_model"])
def test_add_user_equals_histories_and_survives_save_and_load(request, model_name, tmp_path):
    model = deepcopy(request.getfixturevalue(model_name))
    history = pd.DataFrame(
        {"item": ["i3", "i1", "i2"], "timestamp": START_TIME + DAY * np.arange(70, 73)}
    )
    if model.train_.rated:
        history["rating"] = [5, 4, 1]
    expected = model.recommend("new", histories=history)["item"]
    other_lists = model.recommend(["u1", "u2"])
    for user in ("new", "u3", "second"):
        model.add_user(user, history["item"], history.get("rating"), history["timestamp"])
    assert len(set(model.recommend("new")["item"]) & set(expected)) >= 9
    pd.testing.assert_frame_equal(model.recommend(["u1", "u2"]), other_lists)
    model.save(tmp_path / "model")
    pd.testing.assert_frame_equal(load(tmp_path / "model").recommend(), model.recommend())


def test_load_rejects_item_offsets_that_are_out_of_bounds(event_model, tmp_path):
    model = deepcopy(event_model)
    model.ranker_.retriever.activity.indptr[-1] += 1
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match="non-decreasing offsets"):
        load(tmp_path / "model")


def test_recommend_of_a_subclass_uses_its_list_scores():
    class Reversed(TimedBayesSCoR):
        def list_scores(self, users):
            return -super().list_scores(users)

    expected = BayesSCoR().fit(CYCLE).recommend(0, n=CYCLE_ITEM_COUNT)["item"].tolist()
    assert Reversed().fit(CYCLE).recommend(0, n=1)["item"].tolist() == expected[-1:]


def test_recommend_of_a_model_pickled_without_the_horizon_fits_the_time_blind_ranker():
    model = TimedBayesSCoR(tolerance=0.05, prediction_horizon="none").fit(RATINGS)
    del model.prediction_horizon
    expected = BayesSCoR(tolerance=0.05).fit(RATINGS).recommend("u1")
    pd.testing.assert_frame_equal(model.recommend("u1"), expected)


def test_predict_pairs_ranks_the_seen_items_of_a_model_without_repeats_by_recency(cycle_model):
    history = CYCLE[CYCLE["user"] == 0].sort_values("timestamp")["item"]
    assert (np.diff(cycle_model.predict_pairs(0, history)["score"]) > 0).all()


def test_recommend_for_the_next_event_ignores_the_untrained_idle_time(cycle_model):
    end_time = cycle_model.train_.end_time
    pd.testing.assert_frame_equal(
        cycle_model.recommend(time=end_time + DAY), cycle_model.recommend()
    )


def test_fit_rejects_an_unknown_horizon():
    with pytest.raises(InputError, match=r"prediction_horizon .*basket.*14d"):
        TimedBayesSCoR(prediction_horizon="week").fit(EVENTS)


@pytest.mark.real_data
def test_evaluate_run_on_ml_100k_reaches_the_next_item_target():
    overrides = ["dataset=ml_100k", "min_rating=1", "split=leave_one_out"]
    (spec,) = plan_specs(
        "algorithm=bayes_scor_time", "algorithm.prediction_horizon=event", *overrides
    )
    assert evaluate_run(spec, spec.source.load()).metrics["ndcg_at_10"] >= 0.130
