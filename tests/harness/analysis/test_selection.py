"""Tests of the run filters, from command-line flags through `Results.select`."""

import pytest

from scorbench.api.results import Results
from scorbench.cli.arguments import build_parser
from scorbench.cli.run_filters import parse_run_filters
from scorbench.evaluation.membership import SweepMembership
from scorbench_models import InputError
from synthetic_runs import make_protocol_run

CANDIDATE_RUNS = [
    make_protocol_run(
        "a",
        rmse=1,
        id="1",
        membership=SweepMembership(sweeps={"s": "one", "t": "two"}),
        settings={"k": 2, "on": True},
    ),
    make_protocol_run("b", rmse=2, id="2", seed=1, tuning={"method": "optuna", "trials": 5}),
    make_protocol_run("b", rmse=2, id="3", protocol={"split": "ColdStart", "density": 0.5}),
    make_protocol_run(
        "c",
        "e",
        rmse=3,
        id="4",
        membership=SweepMembership(experiments={"x": "three"}),
        settings={"k": 3},
        status="failed",
    ),
]


def select_by_flags(flags):
    filters = parse_run_filters(build_parser().parse_args(["report", *flags.split()]))
    return Results(CANDIDATE_RUNS).select(**filters)


@pytest.mark.parametrize(
    ("flags", "expected_ids"),
    [
        ("", "1234"),
        ("--algorithm c,b --dataset d", "23"),
        ("--sweep s", "1"),
        ("--experiment x", "4"),
        ("--split cold_start", "3"),
        ("--seed 1", "2"),
        ("--status failed", "4"),
        ("--tuned", "2"),
        ("--no-tuned", "134"),
        ("--setting density=0.5", "3"),
        ("--setting algorithm.k=2,3 --setting on=true", "1"),
        ("--setting tuning.trials=5", "2"),
    ],
)
def test_select_returns_runs_matching_flags(flags, expected_ids):
    assert "".join(select_by_flags(flags).runs["run_id"]) == expected_ids


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        ("--split coldstart", "Did you mean cold_start"),
        ("--setting densty=1", "Did you mean density"),
        ("--setting k=7", "Known: 2, 3"),
        ("--setting k", "NAME=VALUE"),
        ("--algorithm a --tuned", "None of the 4 runs"),
    ],
)
def test_select_rejects_filters_without_match(flags, expected_message):
    with pytest.raises(InputError, match=expected_message):
        select_by_flags(flags)


def test_select_orders_rows_by_algorithm_list_without_changing_rank():
    runs = [make_protocol_run(name, rmse=rmse) for name, rmse in (("a", 1), ("b", 2), ("c", 3))]
    frame = Results(runs).select(algorithm=["c", "a"]).select(seed=0).table()
    assert list(frame["RANK"].items()) == [("c", 2), ("a", 1)]


def test_report_rejects_empty_selection(tmp_path):
    with pytest.raises(InputError, match="no runs"):
        Results([]).report(tmp_path)
