"""Events after a cut change nothing that is trained or tuned for the window at that cut."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from commands import plan_specs
from scorbench.data.protocol import Protocol
from scorbench.data.splits import Rolling
from scorbench.evaluation.pipeline import evaluate_run
from scorbench.evaluation.record import LISTS_FILE
from synthetic_events import DAY, DAY_COUNT, START_TIME, load_frame, make_event_frame, to_rows

END_TIME = START_TIME + DAY_COUNT * DAY
BACKTEST = Rolling(window_count=3, horizon="7d", end=END_TIME)


def add_values(frame, column_name, rng):
    choices = {"rating": [1, 2, 3, 4, 5], "quantity": [-4, -1, 1, 1, 2, 3, 6]}[column_name]
    return frame.assign(**{column_name: rng.choice(choices, len(frame))})


def edit_events_after(frame, cut_time, rng):
    """Delete, change, move and insert events from `cut_time` on, at any position in the file."""
    is_future = frame["timestamp"] >= cut_time
    future = frame[is_future].sample(frac=rng.uniform(0.4, 0.9), random_state=rng)
    # The inserted events repeat, return or re-rate pairs of the past, and add unknown ids.
    inserted = frame[~is_future].sample(150, random_state=rng)
    inserted.iloc[:10, :2] = ["new user", "new item"]
    future = pd.concat([future.assign(item=rng.permutation(future["item"])), inserted])
    future = add_values(future, frame.columns[-1], rng)
    future["timestamp"] = rng.integers(cut_time, END_TIME + 5 * DAY, len(future))
    future.index = rng.uniform(-1, len(frame), len(future))
    return pd.concat([frame[~is_future], future]).sort_index(ignore_index=True)


def describe_training_data(train):
    events = train.select_interactions()
    return to_rows(train), train.timestamps.tolist(), to_rows(events), events.timestamps.tolist()


@pytest.mark.parametrize("seed", range(24))
def test_divide_is_independent_of_events_after_the_cut(seed):
    rng = np.random.default_rng(seed)
    has_ratings = seed % 2 == 0
    frame = add_values(make_event_frame(seed), "rating" if has_ratings else "quantity", rng)
    options = (
        {"repeats": rng.choice(["latest", "mean"])} if has_ratings else {"returns": "subtract"}
    )
    protocol = Protocol(
        BACKTEST,
        k_core=int(rng.choice([0, 8])),
        density=float(rng.choice([1, 0.7])),
        noisy_users=int(rng.choice([0, 2])),
        min_rating=3 if seed % 4 == 0 else None,
        exclude_seen=bool(rng.integers(2)),
    )
    fold = int(rng.integers(BACKTEST.window_count))
    cut_time = int(BACKTEST.get_window(0, fold).start)

    def describe_inputs(events):
        train = protocol.divide(load_frame(events, **options), seed, fold).train
        validation = protocol.divide_train_set(train, 0.1, seed)
        return (
            describe_training_data(train),
            describe_training_data(validation.train),
            to_rows(validation.test),
        )

    expected = describe_inputs(frame)
    assert describe_inputs(edit_events_after(frame, cut_time, rng)) == expected
    assert describe_inputs(edit_events_after(frame, cut_time - DAY, rng)) != expected


@pytest.mark.parametrize(
    ("algorithm_name", "exclude_seen", "seed"),
    [
        ("ease", True, 0),
        ("ials", False, 1),
        ("recent_popular", True, 2),
        ("personal_frequency", False, 3),
        ("markov", True, 4),
        ("ease_time", False, 5),
        ("bayes_scor_time", True, 6),
        ("bayes_scor_time", False, 7),
    ],
)
def test_evaluate_run_tunes_and_recommends_independently_of_events_after_the_cut(
    algorithm_name, exclude_seen, seed
):
    rng = np.random.default_rng(seed)
    frame = add_values(make_event_frame(seed), "quantity", rng)
    (spec,) = plan_specs(f"algorithm={algorithm_name}", "tuning.trials=4", f"seed={seed}")
    spec = replace(spec, protocol=Protocol(BACKTEST, exclude_seen=exclude_seen), fold=seed % 3)
    edited_frame = edit_events_after(frame, int(BACKTEST.get_window(0, spec.fold).start), rng)
    expected = evaluate_run(spec, load_frame(frame, returns="subtract"))
    actual = evaluate_run(spec, load_frame(edited_frame, returns="subtract"))

    if algorithm_name != "bayes_scor_time":  # It has no search space.
        assert len({trial["value"] for trial in expected.details["trials"]}) > 1
        assert actual.details["trials"] == expected.details["trials"]
    assert actual.tuned_settings == expected.tuned_settings
    assert actual.metrics["ndcg_at_10"] != expected.metrics["ndcg_at_10"]
    columns = ["user", "rank", "item"]
    shared_ranks = pd.merge(
        expected.read_table(LISTS_FILE, columns).astype(str),
        actual.read_table(LISTS_FILE, columns).astype(str),
        on=["user", "rank"],
    )
    assert len(shared_ranks) > 100
    assert shared_ranks["item_x"].tolist() == shared_ranks["item_y"].tolist()
