"""Tests of `build_table`: its cells, its RANK and the runs that it excludes."""

import pytest

from scorbench.analysis.comparison import build_table
from scorbench.evaluation.supersession import select_current_runs
from scorbench.report.papers.published import SCOR
from synthetic_runs import get_ranks_by_label, make_run_record


def get_means_by_labels(table):
    return {(row.label, column.label): cell.mean for (row, column), cell in table.cells.items()}


def test_build_table_reproduces_ranks_of_scor_paper():
    """The expected values are from Papadakis, Panagiotakis and Fragopoulou 2017, Table 4."""
    runs = []
    for algorithm, rmse_values in SCOR.rmse.items():
        for dataset_index, rmse in enumerate(rmse_values):
            runs.append(make_run_record(algorithm, str(dataset_index), rmse))
    assert get_ranks_by_label(build_table(runs, "rmse")) == {
        "scor": 1,
        "bias_sgd": 3.625,
        "bias_sgd2": 4,
        "sgd": 4.125,
        "rbm": 4.25,
        "user_user": 5.5,
        "p_mean": 6,
        "svdpp": 7.75,
        "als_coord": 8.75,
        "als": 10,
    }


def test_build_table_averages_only_newest_code_version():
    old_versions = {"algorithm_code": "old"}
    new_versions = {"algorithm_code": "new"}
    runs = [
        make_run_record("a", rmse=0.5, seed=1, versions=old_versions, used_at=1),
        make_run_record("a", rmse=1.0, versions=new_versions, used_at=2),
        make_run_record("b", rmse=0.9, versions=old_versions | {"python": "3.11"}),
        make_run_record("b", rmse=0.7, seed=1, versions=old_versions | {"python": "3.12"}),
    ]
    table = build_table(runs, "rmse")
    assert get_means_by_labels(table) == {("a", "d"): 1.0, ("b", "d"): 0.9}
    assert "The runs of a come from several versions" in table.notes[0]
    assert not build_table(runs[2:], "rmse").notes


def test_build_table_compares_only_shared_splits():
    runs = [
        make_run_record("a", rmse=1.0),
        make_run_record("a", rmse=0.1, seed=1),
        make_run_record("b", rmse=0.9),
    ]
    table = build_table(runs, "rmse")
    assert get_means_by_labels(table) == {("a", "d"): 1.0, ("b", "d"): 0.9}
    assert get_ranks_by_label(table) == {"b": 1, "a": 2}
    assert "1 of 2 runs" in table.notes[0]


def test_build_table_does_not_rank_models_without_shared_split():
    table = build_table([make_run_record("a"), make_run_record("b", seed=1)], "rmse")
    assert len(table.cells) == 2
    assert not table.mean_ranks
    assert not table.best_rows


def test_build_table_computes_sample_standard_deviation_over_splits():
    runs = [make_run_record(rmse=value, seed=value) for value in (1, 2, 3)]
    (cell,) = build_table(runs, "rmse").cells.values()
    assert cell.mean == 2
    assert cell.standard_deviation == 1


def test_build_table_excludes_incomplete_rows_and_columns_from_rank_with_note():
    runs = [make_run_record("a", dataset, 1) for dataset in "xyz"]
    runs += [make_run_record("b", dataset, 2) for dataset in "xyz"]
    runs.append(make_run_record("c", "x", 0.5))
    table = build_table(runs, "rmse")
    assert get_ranks_by_label(table) == {"a": 1, "b": 2}
    assert "RANK excludes c" in table.rank_notes[-1]

    table = build_table([*runs, make_run_record("c", "y", 0.5)], "rmse")
    assert get_ranks_by_label(table) == {"c": 1, "a": 2, "b": 3}
    assert "RANK excludes z" in table.rank_notes[-1]


def test_build_table_ignores_failed_runs_and_runs_without_metric():
    runs = [
        make_run_record("a"),
        make_run_record("ranker", metrics={"ndcg_at_10": 0.3}),
        make_run_record("x", status="failed"),
    ]
    assert get_ranks_by_label(build_table(runs, "rmse")) == {}
    runs.append(make_run_record("worse", metrics={"ndcg_at_10": 0.1}))
    assert get_ranks_by_label(build_table(runs, "ndcg_at_10")) == {"ranker": 1, "worse": 2}


@pytest.mark.parametrize(
    "changed_fields",
    [
        {"settings": {"step": 2}},
        {"tuning": {"method": "optuna", "trials": 5}},
        {"fingerprint": "edited"},
        {"protocol": {"split": "Holdout", "k_core": 0, "density": 0.5, "noisy_users": 0}},
        {"protocol": {"split": "KFold", "k_core": 0, "density": 1.0, "noisy_users": 0}},
    ],
)
def test_build_table_creates_separate_cell_for_each_configuration(changed_fields):
    runs = [make_run_record(rmse=1), make_run_record(rmse=2, **changed_fields)]
    assert sorted(get_means_by_labels(build_table(runs, "rmse")).values()) == [1, 2]


def test_build_table_creates_columns_from_column_hyperparameters():
    runs = []
    for algorithm in "ab":
        for value in (1, 2):
            settings = {"k": value}
            runs.append(
                make_run_record(algorithm, rmse=value, settings=settings, changed_settings=settings)
            )
    table = build_table(runs, "rmse", column_hyperparameters=["k"])
    assert get_means_by_labels(table)["b", "d, k=2"] == 2


def test_build_table_adds_suffix_to_column_label_of_outdated_fingerprint():
    runs = [make_run_record("a", used_at=1), make_run_record("b", fingerprint="edited", used_at=2)]
    actual_labels = list(get_means_by_labels(build_table(runs, "rmse")))
    assert actual_labels == [("a", "d, before an edit"), ("b", "d")]


@pytest.mark.parametrize(
    ("old_fields", "new_fields", "expected_timestamps"),
    [
        ({}, {}, [2]),
        ({}, {"fingerprint": "edited"}, [2]),
        ({}, {"source_hash": "moved"}, [2]),
        ({}, {"source_hash": "another file", "fingerprint": "of the same name"}, [1, 2]),
        ({}, {"seed": 1}, [1, 2]),
        ({}, {"status": "failed"}, [1, 2]),
        ({"status": "skipped", "fingerprint": ""}, {}, [2]),
        ({"status": "failed"}, {"status": "failed"}, [2]),
    ],
)
def test_select_current_runs_drops_only_older_run_of_same_configuration(
    old_fields, new_fields, expected_timestamps
):
    runs = [make_run_record(used_at=2, **new_fields), make_run_record(used_at=1, **old_fields)]
    assert [run.used_at for run in select_current_runs(runs)] == expected_timestamps
