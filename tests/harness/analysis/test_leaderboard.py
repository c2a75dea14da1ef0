"""Tests of the leaderboard as a DataFrame, as text and as HTML."""

import pytest

from scorbench.api.results import Results
from scorbench_models import InputError
from synthetic_runs import make_protocol_run


def test_table_includes_differing_read_options_in_column_labels():
    runs = [
        make_protocol_run(
            source_hash=name, fingerprint=name, read_options={"sep": ";", "rating": name}
        )
        for name in ("x", "y")
    ]
    assert list(Results(runs).table())[:2] == ["d, read.rating=x", "d, read.rating=y"]


def test_table_includes_tuning_objective_and_reads_time_in_row_labels():
    metrics = {"rmse": 1.0, "ndcg_at_10": 0.1}
    tuning = {"method": "optuna", "trials": 5}
    results = Results(
        [
            make_protocol_run("a", metrics=metrics, tuning=tuning),
            make_protocol_run("a", metrics=metrics, tuning=tuning | {"objective": "recall_at_5"}),
            make_protocol_run("b", metrics=metrics, reads_time=True),
            make_protocol_run("c", metrics={"ndcg_at_10": 0.1}, tuning=tuning),
        ]
    )
    common_labels = {"a (tuned for Recall@5)", "b (reads time)"}
    assert set(results.table("rmse").index) == {"a (tuned)", *common_labels}
    expected_ndcg_labels = {"a (tuned for RMSE)", "c (tuned)", *common_labels}
    assert set(results.table("ndcg_at_10").index) == expected_ndcg_labels


@pytest.mark.parametrize(("cold_share", "is_displayed"), [(0.857, True), (0.002, False)])
def test_leaderboard_shows_cold_share_and_warm_score_above_threshold(cold_share, is_displayed):
    metrics = {"rmse": 1.1, "rmse_warm": 0.9, "cold_share": cold_share}
    results = Results([make_protocol_run(metrics=metrics)])
    for text in (str(results), results._repr_html_()):
        assert ("85.7% of the test pairs are cold" in text) == is_displayed
        assert ("0.9000" in text) == is_displayed
    actual_context = results.table().loc["a"].drop(["d", "RANK"]).to_dict()
    expected_context = {"d, warm": 0.9, "d, cold share": cold_share} if is_displayed else {}
    assert actual_context == expected_context


def test_leaderboard_shows_user_coverage_for_top_n_metric_only():
    metrics = {"rmse": 1.0, "ndcg_at_10": 0.1, "list_users": 98, "test_users": 290}
    results = Results([make_protocol_run(metrics=metrics)])
    rmse_text, ndcg_text = str(results).split("\n\n")
    assert "98 of 290 test users" in ndcg_text
    assert "290" not in rmse_text
    assert results.table("ndcg_at_10").loc["a", "d, users covered"] == 98


@pytest.mark.parametrize(
    ("objective", "expected_labels"),
    [
        (None, ["RMSE,", "nDCG@5,"]),
        ("mae", ["MAE,", "RMSE,", "nDCG@5,"]),
        ("ndcg_at_20", ["nDCG@20,", "RMSE,"]),
    ],
)
def test_leaderboard_shows_objective_first(objective, expected_labels):
    metrics = {"rmse": 1.0, "mae": 0.8, "ndcg_at_5": 0.1, "ndcg_at_20": 0.2}
    table_texts = str(Results([make_protocol_run(metrics=metrics)], objective)).split("\n\n")
    assert [text.split()[1] for text in table_texts] == expected_labels


def test_table_suggests_closest_name_for_unknown_metric():
    with pytest.raises(InputError, match="Did you mean rmse"):
        Results([make_protocol_run()]).table("rsme")


def test_repr_html_escapes_labels_notes_and_failure_reasons():
    runs = [
        make_protocol_run("<b>x</b>", "<i>"),
        make_protocol_run("z", status="failed", reason="<script>", metrics={}),
    ]
    html = Results(runs, notes=["<u>"])._repr_html_()
    assert all(f"&lt;{tag}&gt;" in html for tag in ("b", "i", "script", "u"))
    assert not any(markup in html for markup in ("<b>x", "<i>", "<script>", "<u>"))


@pytest.mark.parametrize(
    ("metric_name", "expected_best_model"),
    [("ndcg_at_10_by_user_degree/low", "b"), ("rmse_by_rating/5", "a"), ("noisy_users/auc", "b")],
)
def test_table_ranks_best_model_first_for_derived_metric(metric_name, expected_best_model):
    runs = [
        make_protocol_run("a", metrics={metric_name: 0.1}),
        make_protocol_run("b", metrics={metric_name: 0.2}),
    ]
    assert Results(runs).table(metric_name)["RANK"].idxmin() == expected_best_model
