"""Tests of `scorbench.plan_deletion`."""

import pytest

import scorbench
from scorbench_models import InputError
from synthetic_ratings import make_ratings_frame


def get_stored_seeds(results_directory):
    return [run.seed for run in scorbench.open_results(results_directory).records]


def test_plan_deletion_deletes_unshared_runs_of_sweep_only_on_execute(results, capsys):
    frame = make_ratings_frame()
    scorbench.compare(frame, "p_mean", seed=[0, 1], name="first", results=results)
    scorbench.compare(frame, "p_mean", seed=1, name="second", results=results)
    assert scorbench.plan_deletion(results, sweep="first", seed=0).reduced_sweeps == ["first"]

    plan = scorbench.plan_deletion(str(results), sweep="first", seed=None)
    assert [run.seed for run in plan.runs] == [0]
    assert [run.seed for run in plan.shared_runs] == [1]
    assert (plan.deleted_sweeps, plan.reduced_sweeps) == (["first"], [])
    assert repr(plan) == "<DeletionPlan: 1 of 2 runs, 1 of 2 sweeps>"
    assert get_stored_seeds(results) == [0, 1]
    plan.execute()
    assert get_stored_seeds(results) == [1]
    assert capsys.readouterr().out == ""


def test_plan_deletion_rejects_unknown_condition(tmp_path):
    with pytest.raises(InputError, match="Did you mean sweep"):
        scorbench.plan_deletion(tmp_path, sweeps="first")
