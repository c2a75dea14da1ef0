"""Propagation of `relevant_from` to a run's model, search space and description."""

import pandas as pd
import pytest

from commands import plan_specs, run_cli
from scorbench.data.dataset import Dataset
from scorbench.evaluation.description_builder import build_description
from scorbench.evaluation.pipeline import evaluate_run
from scorbench.evaluation.record import LISTS_FILE
from scorbench_models import InputError, Ratings, load
from synthetic_ratings import make_ratings_frame

FRAME = make_ratings_frame(60, 40, 15)
DATASET = Dataset(Ratings.from_frame(FRAME))


def evaluate_with_overrides(*overrides, dataset=DATASET):
    (spec,) = plan_specs(*overrides)
    return evaluate_run(spec, dataset)


def get_trial_values(run, name):
    return [trial["settings"][name] for trial in run.details["trials"]]


def test_evaluate_run_derives_liked_from_from_threshold_unless_it_is_set():
    default_run, equivalent_run, overridden_run = (
        evaluate_with_overrides("algorithm=popular", "relevant_from=2", *overrides)
        for overrides in ([], ["algorithm.liked_from=2"], ["algorithm.liked_from=3.5"])
    )
    pd.testing.assert_frame_equal(
        default_run.read_table(LISTS_FILE), equivalent_run.read_table(LISTS_FILE)
    )
    assert not default_run.read_table(LISTS_FILE).equals(overridden_run.read_table(LISTS_FILE))
    assert default_run.key != overridden_run.key
    assert overridden_run.changed_settings == {"liked_from": 3.5}


@pytest.mark.parametrize(("relevant_from", "threshold"), [(4, 2), (10, 5)])
def test_evaluate_run_caps_search_range_at_threshold_on_common_scale(relevant_from, threshold):
    frame = FRAME.assign(rating=2 * FRAME["rating"])
    run = evaluate_with_overrides(
        "algorithm=rp3beta",
        f"relevant_from={relevant_from}",
        "tuning.trials=12",
        dataset=Dataset(Ratings.from_frame(frame, scale=(2, 10))),
    )
    values = get_trial_values(run, "liked_from")
    assert values[0] == max(threshold - 1.5, 1)  # The first trial has the defaults.
    assert threshold - 1 < max(values) <= threshold


def test_evaluate_run_records_same_trials_with_explicit_default_threshold():
    default_run, explicit_run = (
        evaluate_with_overrides("algorithm=rp3beta", "tuning.trials=4", *overrides)
        for overrides in ([], ["relevant_from=4"])
    )
    assert default_run.details["trials"] == explicit_run.details["trials"]


def test_build_description_resolves_liked_from_at_default_threshold():
    (spec,) = plan_specs("algorithm=ease", "tuning.trials=4")
    run = build_description(spec)
    assert (run.settings["liked_from"], run.changed_settings) == (2.5, {})
    assert run.tuning["space"]["liked_from"] == {"low": 1.0, "high": 4.0}
    assert "relevant_from" not in run.settings


def test_evaluate_run_rejects_lower_search_bound_above_threshold():
    with pytest.raises(InputError, match=r"search.liked_from must .*'low': 3.0, 'high': 2.0"):
        evaluate_with_overrides(
            "algorithm=rp3beta",
            "relevant_from=2",
            "tuning.trials=2",
            "algorithm.search.liked_from.low=3.0",
        )


def test_plan_sweep_rejects_threshold_as_algorithm_override():
    with pytest.raises(InputError, match="Set relevant_from= for the whole run"):
        plan_specs("algorithm=popular", "algorithm.relevant_from=3")


def test_train_command_passes_threshold_to_saved_model(tmp_path):
    FRAME.to_csv(tmp_path / "ratings.csv", index=False)
    paths = ["--data", tmp_path / "ratings.csv", "--out", tmp_path / "model"]
    assert run_cli("train", *paths, "algorithm=popular", "relevant_from=2") == 0
    model = load(tmp_path / "model")
    assert model.relevant_from == 2
    assert model.popularity_.sum() == (FRAME["rating"] >= 2).sum()
