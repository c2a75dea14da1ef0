"""Tests of the partition of runs into ranked tables."""

from dataclasses import replace

from scorbench.analysis.tables import build_ranked_tables
from scorbench.api.results import Results
from synthetic_runs import (
    get_ranks_by_label,
    make_backtest_runs,
    make_protocol_run,
    make_run_record,
)

PREDEFINED_SPLIT_PROTOCOL = {"split": "Given", "k_core": 0, "density": 1.0, "noisy_users": 0}


def make_hyperparameter_runs(values):
    """Return a run for each of `values`, with the hyperparameter "k" and RMSE set to it."""
    return [
        make_protocol_run(rmse=value, settings={"k": value}, changed_settings={"k": value})
        for value in values
    ]


def test_build_ranked_tables_ranks_density_sweep_at_default_density_only():
    rmse_by_density = {1.0: (0.8, 0.9), 0.5: (1.0, 0.95), 0.2: (1.1, 1.0), 0.1: (1.2, 1.1)}
    runs = []
    for density, rmse_values in rmse_by_density.items():
        for algorithm, rmse in zip("ab", rmse_values, strict=True):
            runs.append(make_protocol_run(algorithm, rmse=rmse, protocol={"density": density}))
    (table,) = build_ranked_tables(runs[::-1], "rmse")
    assert get_ranks_by_label(table) == {"a": 1, "b": 2}
    frame = Results(runs).table()
    assert list(frame) == ["d", "RANK", "d, density 0.5", "d, density 0.2", "d, density 0.1"]
    assert frame.loc["a"].tolist() == [0.8, 1, 1.0, 1.1, 1.2]
    text = str(Results(runs))
    assert text.count("RANK") == 1
    assert "1.2000" in text


def test_build_ranked_tables_excludes_single_dataset_hyperparameter_rows_from_rank():
    runs = [make_protocol_run("a", dataset, 1) for dataset in "de"]
    runs += [make_protocol_run("b", dataset, 2) for dataset in "de"]
    runs += make_hyperparameter_runs(range(3, 9))
    assert get_ranks_by_label(build_ranked_tables(runs, "rmse")[0]) == {"a": 1, "b": 2}


def test_build_ranked_tables_ranks_each_hyperparameter_value_as_row():
    runs = [*make_hyperparameter_runs([1, 2, 3]), make_protocol_run("b", rmse=2.5)]
    (table,) = build_ranked_tables(runs, "rmse")
    assert get_ranks_by_label(table) == {"a (k=1)": 1, "a (k=2)": 2, "b": 3, "a (k=3)": 4}


def test_build_ranked_tables_returns_default_protocol_first():
    temporal_fields = {"protocol": {"split": "Temporal"}, "split": "by time"}
    temporal_runs = [
        make_protocol_run(algorithm, rmse=seed, seed=seed, **temporal_fields)
        for algorithm in "ab"
        for seed in range(3)
    ]
    default_runs = [make_protocol_run("a"), make_protocol_run("b", rmse=2)]
    runs = [*temporal_runs, *default_runs]
    actual_splits = [table.columns[0].run.split for table in build_ranked_tables(runs, "rmse")]
    assert actual_splits == [default_runs[0].split, "by time"]
    assert list(Results(runs).table()) == ["d", "RANK", "d, by time", "RANK, by time"]
    assert "(by time)" in str(Results(runs))


def test_build_ranked_tables_merges_predefined_split_only_for_distinct_dataset():
    default_runs = [make_protocol_run("a"), make_protocol_run("b")]
    predefined_split_runs = [
        make_run_record(algorithm, "e", protocol=PREDEFINED_SPLIT_PROTOCOL, split="given split")
        for algorithm in "ab"
    ]
    tables = build_ranked_tables([*default_runs, *predefined_split_runs], "rmse")
    assert [len(table.ranked_columns) for table in tables] == [2]
    same_dataset_runs = [replace(run, dataset="d") for run in predefined_split_runs]
    assert len(build_ranked_tables([*default_runs, *same_dataset_runs], "rmse")) == 2


def test_build_ranked_tables_treats_temporal_given_as_predefined_split():
    protocol = PREDEFINED_SPLIT_PROTOCOL | {"split": "TemporalGiven"}
    runs = [make_protocol_run("a"), make_run_record("a", "e", protocol=protocol, split="by time")]
    assert [len(table.columns) for table in build_ranked_tables(runs, "rmse")] == [2]
    assert Results(runs).select(split="given").records == runs[1:]


def test_build_ranked_tables_merges_horizons_only_for_distinct_datasets():
    def make_runs(dataset, horizon):
        return [
            *make_backtest_runs("a", [0.8], [0], horizon, dataset=dataset),
            *make_backtest_runs("b", [0.9], [0], horizon, dataset=dataset),
        ]

    runs = [*make_runs("d", "14d"), *make_runs("e", "1d")]
    (table,) = build_ranked_tables(runs, "rmse")
    actual_labels = [column.label for column in table.ranked_columns]
    assert actual_labels == ["d, backtest (1 × 14d)", "e, backtest (1 × 1d)"]
    tables = build_ranked_tables([*runs, *make_runs("d", "7d")], "rmse")
    assert [[column.run.dataset for column in table.columns] for table in tables] == [
        ["d", "e"],
        ["d"],
    ]


def test_build_ranked_tables_separates_and_names_both_tasks():
    runs = []
    for algorithm, new_item_rmse, repeat_rmse in (("a", 0.8, 0.5), ("b", 0.9, 0.4)):
        runs += make_backtest_runs(algorithm, [new_item_rmse], [0])
        runs += make_backtest_runs(algorithm, [new_item_rmse], [0], "7d", dataset="e")
        runs += make_backtest_runs(algorithm, [repeat_rmse], [0], protocol={"exclude_seen": False})
    new_item_table, repeat_table = build_ranked_tables(runs, "rmse")
    assert [column.label for column in new_item_table.columns] == [
        "d, backtest (1 × 14d), new to the user",
        "e, backtest (1 × 7d)",
    ]
    assert [column.label for column in repeat_table.columns] == ["d, with repeats"]
    assert get_ranks_by_label(new_item_table) == {"a": 1, "b": 2}
    assert get_ranks_by_label(repeat_table) == {"b": 1, "a": 2}
    new_item_results = Results(runs).select(dataset="d", setting={"exclude_seen": True})
    assert new_item_results.table()["d"].to_dict() == {"a": 0.8, "b": 0.9}


def test_build_ranked_tables_omits_rank_for_single_model():
    runs = [make_protocol_run()]
    assert not build_ranked_tables(runs, "rmse")[0].mean_ranks
    assert "RANK" not in str(Results(runs))
