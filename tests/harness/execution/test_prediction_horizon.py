"""Where `bayes_scor_time` is a default, and which horizon it gets."""

import pytest

import scorbench
from scorbench.api.training import plan_training
from scorbench.config.sweep import plan_sweep
from scorbench.execution.protocol_resolver import ProtocolResolver
from synthetic_events import load_frame, make_cycle_frame, make_event_frame

EVENTS = make_event_frame(event_count=900).drop_duplicates(["user", "item"])


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (["split=leave_one_out"], "event"),
        (["split=last"], "basket"),
        (["split=rolling", "split.horizon=1w"], "7d"),
        (["split=temporal"], "auto"),
        (["split=holdout"], "none"),
        (["split=user_holdout", "split.order=random"], "none"),
        (["split=leave_one_out", "algorithm.prediction_horizon=3d"], "3d"),
    ],
)
def test_resolve_splits_sets_an_automatic_horizon_to_that_of_the_split(overrides, expected):
    specs = plan_sweep(["algorithm=bayes_scor_time", *overrides]).specs
    spec = ProtocolResolver(load_frame(EVENTS)).resolve_splits(specs)[0]
    assert spec.create_model().prediction_horizon == expected


@pytest.mark.parametrize(
    ("frame", "overrides", "expected_name", "expected_horizon"),
    [
        (EVENTS, [], "bayes_scor_time", "auto"),
        (EVENTS.assign(rating=1 + EVENTS.index % 5), [], "bayes_scor_time", "auto"),
        (EVENTS, ["split=leave_one_out"], "bayes_scor_time", "event"),
        (EVENTS, ["algorithm=bayes_scor"], "bayes_scor", None),
        (EVENTS.assign(timestamp=EVENTS.index), [], "bayes_scor", None),
        (EVENTS.drop(columns="timestamp"), [], "bayes_scor", None),
    ],
)
def test_plan_training_selects_the_timed_model_for_real_timestamps(
    frame, overrides, expected_name, expected_horizon
):
    algorithm = plan_training(frame, overrides, None).spec.algorithm
    assert algorithm.name == expected_name
    assert algorithm.settings.get("prediction_horizon") == expected_horizon


@pytest.mark.system
def test_train_model_of_a_stored_sweep_has_the_evaluated_horizon(tmp_path):
    data_path = tmp_path / "events.csv"
    make_cycle_frame().to_csv(data_path, index=False)
    directory = tmp_path / "results"
    scorbench.compare(
        data_path, ["bayes_scor_time"], split="leave_one_out", results=directory, name="next"
    )
    model = scorbench.open_results(directory).train_model("bayes_scor_time", sweep="next")
    assert model.prediction_horizon == "event"
