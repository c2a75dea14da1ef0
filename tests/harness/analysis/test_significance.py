"""Tests of `Results.significance` and of the verdicts in the terminal."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import scorbench
from scorbench.analysis import significance
from scorbench.analysis.statistics import SIGNIFICANCE_LEVEL
from scorbench.api.results import Results
from scorbench.evaluation.metrics import RMSE
from scorbench.evaluation.user_metrics import compute_user_totals
from synthetic_ratings import make_ratings_frame
from synthetic_runs import make_run, make_seed_runs

EXPECTED_COLUMNS = ["dataset", "model", "rival", "difference", "low", "high", "p", "significant"]
FIT_COUNT = 20
TRIAL_COUNT = 40


class MinHitRate(scorbench.ListMetric):
    name = "worst"

    def per_user(self, lists):
        return lists.hits.mean(axis=1)

    def overall(self, lists):
        return self.per_user(lists).min()


def compare_pair(runs, model="a", competitor="b"):
    """Return the row of `Results(runs).significance()` for `model` versus `competitor`."""
    return Results(runs).significance().set_index(["model", "rival"]).loc[model, competitor]


@pytest.fixture(scope="module")
def als_runs():
    """Runs of ALS with `FIT_COUNT` model seeds on one split."""
    frame = make_ratings_frame().sample(frac=1, random_state=0)
    test_row_count = len(frame) // 4
    overrides = {"algorithm.iterations": 2}  # An unconverged fit depends strongly on its seed.
    results = scorbench.compare(
        frame[test_row_count:],
        "als",
        test=frame[:test_row_count],
        seed=list(range(FIT_COUNT)),
        cores=1,
        **overrides,
    )
    return results.records


@pytest.fixture
def _cached_user_totals(als_runs, monkeypatch):
    """Read the predictions of each ALS run once, instead of once in every trial."""
    totals_by_key = {run.key: compute_user_totals(run, RMSE) for run in als_runs}
    assert len(totals_by_key) == FIT_COUNT
    monkeypatch.setattr(significance, "compute_user_totals", lambda run, _: totals_by_key[run.key])


@pytest.mark.usefixtures("_cached_user_totals")
@pytest.mark.parametrize("seed_count", [1, 3, 5])
def test_significance_keeps_false_positive_rate_below_level_for_equal_models(als_runs, seed_count):
    rng = np.random.default_rng(0)
    false_positive_count = 0
    control_false_positive_count = 0
    for _ in range(TRIAL_COUNT):
        index_groups = rng.choice(FIT_COUNT, (2, seed_count), replace=False)
        runs = []
        for name, run_indices in zip("ab", index_groups, strict=True):
            runs += [
                replace(als_runs[index], algorithm=name, label=name, changed_settings={}, seed=seed)
                for seed, index in enumerate(run_indices)
            ]
        false_positive_count += compare_pair(runs)["significant"]
        # As folds of one seed, the same runs get a confidence interval over users only.
        control_row = compare_pair([replace(run, seed=0, fold=run.seed) for run in runs])
        control_false_positive_count += not control_row["low"] <= 0 <= control_row["high"]
    max_expected_count = stats.binom.ppf(0.95, TRIAL_COUNT, SIGNIFICANCE_LEVEL)
    assert false_positive_count <= max_expected_count < control_false_positive_count


@pytest.mark.real_data
def test_significance_reports_significant_gains_on_ml_100k_with_three_seeds():
    algorithms = ["bayes_scor", "bias_sgd", "er_scor", "scor"]
    runs = scorbench.compare("ml_100k", algorithms, seed=[0, 1, 2]).records
    for model, competitor in (("Bayesian SCoR", "BiasSGD"), ("ER-SCoR", "SCoR")):
        comparison = compare_pair(runs, model, competitor)
        assert comparison["significant"]
        assert comparison["high"] < 0


def test_significance_reports_difference_of_cell_means_not_of_pooled_errors():
    runs = [*make_seed_runs("a", [0.1, 1, 1.9]), *make_seed_runs("b", [1.1] * 3)]
    # The pooled RMSE of "a" is 1.24, which is worse than that of "b".
    assert compare_pair(runs)["difference"] == pytest.approx(-0.1)


def test_significance_with_one_seed_has_all_columns_and_no_p_value():
    results = Results([make_run("a", 0.5), make_run("b")])
    frame = results.significance()
    assert list(frame) == EXPECTED_COLUMNS
    assert frame["p"].isna().all()
    assert not frame["significant"].any()
    assert compare_pair(results.records)["high"] < 0
    for text in (str(results), results._repr_html_()):
        assert "a difference of −0.4000, 95% confidence interval over users [" in text
        assert "seed=0,1,2" in text
        assert "significant" not in text


def test_describe_missing_replicates_includes_existing_seeds():
    runs = [make_run(name, seed=seed) for name in "ab" for seed in (1, 42)]
    assert "seed=0,1,42." in str(Results(runs))


def test_significance_multiplies_smallest_p_value_by_competitor_count():
    runs = [*make_seed_runs("a", [0.85, 0.852, 0.848]), *make_seed_runs("b", [0.9] * 3)]
    other_runs = [run for index in range(8) for run in make_seed_runs(f"c{index}", [0.85] * 3)]
    expected_p_value = 9 * compare_pair(runs)["p"]
    assert compare_pair([*runs, *other_runs])["p"] == pytest.approx(expected_p_value)


def test_describe_winner_reports_significantly_better_model():
    runs = [*make_seed_runs("a", [0.8] * 3), *make_seed_runs("b", [0.9] * 3)]
    assert "a is best with RMSE 0.8000, significantly better than b (0.9000)." in str(Results(runs))


def test_significance_omits_metric_that_is_not_mean_over_users():
    algorithms = ["p_mean", "popular"]
    results = scorbench.compare(make_ratings_frame(), algorithms, metrics=[MinHitRate()])
    assert results.significance("worst_at_10").empty
    assert len(results.significance("ndcg_at_10")) == 2
