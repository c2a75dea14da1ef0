"""The default split, the tasks and the baselines that a sweep gets from its data."""

import numpy as np
import pytest

from scorbench.config.sweep import plan_sweep
from scorbench.data.splits import Holdout, LeaveOneOut, Rolling, TemporalGiven
from scorbench.execution.preflight import prepare_specs
from scorbench_models import InputError
from synthetic_events import DAY, START_TIME, make_event_frame

FRAME = make_event_frame()
UNIQUE_FRAME = FRAME.drop_duplicates(["user", "item"])
RATED_FRAME = UNIQUE_FRAME.assign(rating=1 + UNIQUE_FRAME.index % 5)


@pytest.fixture
def prepare_sweep(tmp_path):
    def prepare(frame, *overrides, test_frame=None):
        frame.to_csv(tmp_path / "events.csv", index=False)
        test_path = None
        if test_frame is not None:
            test_path = tmp_path / "test.csv"
            test_frame.to_csv(test_path, index=False)
        notes = []
        sweep = plan_sweep(overrides, [tmp_path / "events.csv"], test_path)
        return list(prepare_specs(sweep, notes.append, {})), "\n".join(notes)

    return prepare


def group_algorithms_by_task(specs):
    names_by_task = {}
    for spec in specs:
        names_by_task.setdefault(spec.protocol.exclude_seen, set()).add(spec.algorithm.name)
    return names_by_task


def test_prepare_specs_defaults_to_a_backtest_with_both_tasks_and_their_baselines(prepare_sweep):
    specs, notes = prepare_sweep(FRAME)
    expected_names = {"bayes_scor", "ease", "ials", "rp3beta", "popular"}
    expected_names |= {"recent_popular", "ease_time", "markov", "bayes_scor_time"}
    assert group_algorithms_by_task(specs) == {
        True: expected_names,
        False: expected_names | {"personal_frequency"},
    }
    assert {spec.protocol.split for spec in specs} == {Rolling(horizon="7d")}
    assert sorted(spec.fold for spec in specs) == sorted([0, 1, 2] * 19)
    assert notes.count("split=rolling split.window_count=3 split.horizon=7d") == 1
    assert notes.count("Both tasks are reported") == 1
    assert [spec.create_model().exclude_seen for spec in specs] == [
        spec.protocol.exclude_seen for spec in specs
    ]


def test_prepare_specs_adds_the_timed_model_to_a_default_rating_sweep_only_by_time(prepare_sweep):
    specs, _ = prepare_sweep(RATED_FRAME, "split=holdout,temporal")
    (timed_spec,) = [spec for spec in specs if spec.algorithm.name == "bayes_scor_time"]
    assert timed_spec.protocol.split.is_temporal
    assert not timed_spec.needs_lists


@pytest.mark.parametrize(
    ("frame", "overrides", "expected_split"),
    [
        (RATED_FRAME, [], Holdout()),
        (RATED_FRAME, ["min_rating=2"], Rolling(horizon="7d")),
        (FRAME, ["split=holdout"], Holdout()),
        (FRAME, ["split.test_share=0.2"], Holdout()),
        (FRAME, ["split.horizon=3d"], Rolling(horizon="3d")),
        (FRAME, ["split=auto", "split.horizon=3d"], Rolling(horizon="3d")),
        (FRAME.drop(columns="timestamp"), [], Holdout()),
        (FRAME.assign(timestamp=FRAME.index), [], Holdout()),
    ],
)
def test_prepare_specs_selects_a_backtest_only_for_implicit_feedback_with_real_times(
    prepare_sweep, frame, overrides, expected_split
):
    specs, _ = prepare_sweep(frame, "algorithm=popular", *overrides)
    assert {spec.protocol.split for spec in specs} == {expected_split}


@pytest.mark.parametrize(
    ("frame", "expected_note"),
    [
        (FRAME.assign(timestamp=FRAME["timestamp"].mask(FRAME.index == 7)), "1 timestamps"),
        (FRAME.assign(user=np.arange(len(FRAME))), "no horizon gives four windows"),
    ],
)
def test_prepare_specs_states_why_it_cannot_backtest(prepare_sweep, frame, expected_note):
    specs, notes = prepare_sweep(frame, "algorithm=popular")
    assert {spec.protocol.split for spec in specs} == {Holdout()}
    assert f"not a backtest, because {expected_note}" in notes


@pytest.mark.parametrize(
    ("frame", "overrides", "expected"),
    [
        (UNIQUE_FRAME, [], {True: {"ease", "popular", "recent_popular"}}),
        (FRAME, ["exclude_seen=true"], {True: {"ease", "popular", "recent_popular"}}),
        (
            FRAME,
            ["exclude_seen=false"],
            {False: {"ease", "popular", "recent_popular", "personal_frequency"}},
        ),
        (FRAME, ["split=holdout"], {True: {"ease", "popular"}}),
    ],
)
def test_prepare_specs_adds_counting_baselines_to_named_algorithms(
    prepare_sweep, frame, overrides, expected
):
    specs, _ = prepare_sweep(frame, "algorithm=ease", *overrides)
    assert group_algorithms_by_task(specs) == expected


@pytest.mark.parametrize(("repeat_count", "expected_tasks"), [(1, {True}), (2, {True, False})])
def test_prepare_specs_reports_both_tasks_from_a_tenth_of_repeats(
    prepare_sweep, repeat_count, expected_tasks
):
    test_frame = UNIQUE_FRAME[:20].assign(timestamp=START_TIME + 70 * DAY)
    specs, notes = prepare_sweep(
        UNIQUE_FRAME.drop(test_frame.index[repeat_count:]), "algorithm=ease", test_frame=test_frame
    )
    assert {spec.protocol.split for spec in specs} == {TemporalGiven()}
    assert group_algorithms_by_task(specs).keys() == expected_tasks
    assert f"{repeat_count / 20:.1%} of the test pairs" in notes


def test_prepare_specs_drops_the_task_in_which_known_users_have_no_test_pair(prepare_sweep):
    subscriptions = FRAME.assign(item=FRAME["user"].str[-1])
    specs, notes = prepare_sweep(subscriptions, "algorithm=popular")
    assert group_algorithms_by_task(specs).keys() == {False}
    assert "known users have no other pairs" in notes


def test_prepare_specs_warns_that_a_random_split_has_no_repeats(prepare_sweep):
    _, notes = prepare_sweep(FRAME, "algorithm=popular", "split=holdout", "exclude_seen=false")
    assert notes.count("no test pair of the 80/20 hold-out can be a repeat") == 1


def test_prepare_specs_adds_nothing_to_a_backtest_of_rating_predictions(prepare_sweep):
    specs, _ = prepare_sweep(RATED_FRAME, "algorithm=p_mean", "split.horizon=7d")
    assert group_algorithms_by_task(specs) == {True: {"p_mean"}}


def test_prepare_specs_states_the_tied_share_of_leave_one_out(prepare_sweep):
    frame = RATED_FRAME.assign(timestamp=RATED_FRAME["timestamp"] // DAY)
    specs, notes = prepare_sweep(frame, "algorithm=popular", "split=leave_one_out")
    is_tied = frame.groupby("user")["timestamp"].agg(lambda days: (days == days.max()).sum() > 1)
    assert specs[0].protocol.split == LeaveOneOut()
    assert f"tests 60 events, and {is_tied.mean():.1%}" in notes
    assert "set min_rating=1" in notes


def test_prepare_specs_rejects_a_backtest_without_a_validation_window(prepare_sweep):
    prepare_sweep(FRAME, "algorithm=ease", "split.horizon=18d")
    with pytest.raises(InputError, match="validation set for tuning: The backtest window"):
        prepare_sweep(FRAME, "algorithm=ease", "split.horizon=18d", "tuning.trials=2")
