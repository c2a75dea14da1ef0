from dataclasses import replace

import pytest

import scorbench
from scorbench.api.results import Results
from synthetic_ratings import make_ratings_frame


@pytest.mark.parametrize(("objective", "aggregation"), [("rmse", "min"), ("ndcg_at_10", "max")])
def test_build_runs_frame_reports_validation_score_of_best_trial(objective, aggregation):
    results = scorbench.compare(make_ratings_frame(), "er_scor", trials=4, objective=objective)
    run = results.records[0]
    column_name = f"trials/validation_{objective}"
    trial_scores = Results([run]).trials()["value"]
    expected = trial_scores.agg(aggregation)
    assert expected != trial_scores.iloc[-1]
    # MLflow returns the last point of a series as a metric.
    stored_run = replace(run, series={}, metrics=run.metrics | {column_name: trial_scores.iloc[-1]})
    assert Results([run]).runs[column_name].item() == expected
    assert Results([stored_run]).runs[column_name].item() == expected
