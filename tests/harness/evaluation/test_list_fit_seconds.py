"""The training time of a ranker that is fitted after `fit` is a separate metric."""

from dataclasses import replace

import pytest

from commands import plan_specs
from scorbench.data.dataset import Dataset
from scorbench.evaluation import scorer
from scorbench.evaluation.pipeline import evaluate_run
from scorbench_models import Ratings
from scorbench_models.two_stage.ranker import TwoStageRanker
from synthetic_ratings import make_ratings_frame

DATASET = Dataset(Ratings.from_frame(make_ratings_frame(40, 30, 12)))
BAYES_SCOR_OVERRIDES = ["algorithm=bayes_scor", "algorithm.tolerance=0.01"]


def test_evaluate_run_counts_ranker_training_only_as_list_fit_seconds(monkeypatch):
    """The mocked `perf_counter` advances by 7 s in `TwoStageRanker.fit`, and nowhere else."""
    elapsed_seconds = 0
    original_fit = TwoStageRanker.fit

    def fit_and_advance_clock(*arguments):
        nonlocal elapsed_seconds
        elapsed_seconds += 7
        return original_fit(*arguments)

    monkeypatch.setattr(TwoStageRanker, "fit", fit_and_advance_clock)
    monkeypatch.setattr(scorer, "perf_counter", lambda: elapsed_seconds)
    (spec,) = plan_specs(*BAYES_SCOR_OVERRIDES, "top_n=true")
    metrics = evaluate_run(spec, DATASET).metrics
    assert (metrics["list_fit_seconds"], metrics["top_n_seconds"]) == (7, 0)


@pytest.mark.parametrize(
    ("overrides", "has_ratings"),
    [
        (BAYES_SCOR_OVERRIDES, True),
        ([*BAYES_SCOR_OVERRIDES, "raw_order=true"], True),
        (BAYES_SCOR_OVERRIDES, False),  # Without ratings, `fit` trains the ranker.
        (["algorithm=p_mean", "top_n=true"], True),
    ],
)
def test_evaluate_run_omits_list_fit_seconds_without_separate_stage(overrides, has_ratings):
    (spec,) = plan_specs(*overrides)
    run = evaluate_run(spec, Dataset(replace(DATASET.ratings, rated=has_ratings)))
    assert "fit_seconds" in run.metrics
    assert "list_fit_seconds" not in run.metrics
