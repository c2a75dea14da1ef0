"""Tests of the verdict that `build_claims_section` reports for each claim."""

from dataclasses import replace

import pytest

from scorbench.report.context import ReportContext
from scorbench.report.papers.claims import build_claims_section
from scorbench.report.papers.published import DATASET_FINGERPRINTS
from scorbench.report.papers.verdicts import Outcome
from synthetic_runs import make_run

HOLDS = Outcome.HOLDS
HOLDS_IN_PART = Outcome.HOLDS_IN_PART
DOES_NOT_HOLD = Outcome.DOES_NOT_HOLD
UNDECIDED = Outcome.UNDECIDED
BASELINES_CLAIM = "SCoR is more accurate than its paper's baselines"
TUNING_CONFIG = {"method": "optuna", "trials": 20}


def make_paper_run(
    algorithm, rmse=0.9, protocol=(), details=(), metrics=(), dataset="ml_1m", **overrides
):
    return make_run(
        algorithm,
        rmse,
        protocol,
        details,
        metrics,
        dataset=dataset,
        fingerprint=DATASET_FINGERPRINTS.get(dataset, "other"),
        settings=overrides,
        changed_settings=overrides,
    )


def repeat_for_three_seeds(runs):
    return [replace(run, seed=seed) for run in runs for seed in range(3)]


def get_costs(iteration):
    """Return the cost per unit after `iteration` iterations of 10 updates and 1 second each."""
    return {"iteration": iteration, "updates": 10 * iteration, "seconds": iteration}


def make_curve_run(
    algorithm, iteration_count, target_reached_at=None, converged_at=None, curve=(), **overrides
):
    """Return a run whose learning curve ends at `iteration_count` with a test RMSE of 0.9.

    `target_reached_at` and `converged_at` are iteration numbers, or None for a milestone that is
    not reached. `curve` contains additional test RMSE values, keyed by iteration.
    """
    # The first iteration matches the baseline, which must not count as reaching the target.
    rmse_by_iteration = {1: 0.95, **dict(curve)}
    if target_reached_at:
        rmse_by_iteration[target_reached_at] = 0.94
    rmse_by_iteration[iteration_count] = 0.9
    points = [
        get_costs(iteration) | {"test": {"all": rmse}}
        for iteration, rmse in rmse_by_iteration.items()
    ]
    metrics = {"baseline_rmse": 0.95 if target_reached_at else 0.9}
    if converged_at:
        metrics |= {f"converged_at/{unit}": cost for unit, cost in get_costs(converged_at).items()}
    return make_paper_run(algorithm, details={"curve": points}, metrics=metrics, **overrides)


def find_claim_rows(runs, claim_fragment):
    tables = build_claims_section(ReportContext(runs)).blocks[1:]
    return [row for table in tables for row in table.rows if claim_fragment in row[0].text]


def get_outcomes(runs, claim_fragment):
    return [row[1].text for row in find_claim_rows(runs, claim_fragment)]


def get_evidence(runs, claim_fragment):
    (row,) = find_claim_rows(runs, claim_fragment)
    return row[2].text


@pytest.mark.parametrize(
    ("algorithm", "competitor", "claim_fragment"),
    [
        ("scor", "sgd", BASELINES_CLAIM),
        ("er_scor", "ui2vec", "its paper's competitors"),
        ("er_scor", "er_scor_pu", "its variants"),
        ("er_scor", "myfm", "its paper omitted"),
    ],
)
@pytest.mark.parametrize(
    ("rmse", "expected"), [(0.8, HOLDS), (0.9, UNDECIDED), (1.0, DOES_NOT_HOLD)]
)
def test_accuracy_claim_holds_only_if_rmse_is_significantly_lower(
    algorithm, competitor, claim_fragment, rmse, expected
):
    runs = [make_paper_run(algorithm, rmse), make_paper_run(competitor)]
    assert get_outcomes(repeat_for_three_seeds(runs), claim_fragment) == [expected]
    assert get_outcomes(runs, claim_fragment) == [UNDECIDED]


def test_accuracy_evidence_states_interval_and_required_seeds_for_one_seed():
    evidence = get_evidence([make_paper_run("scor", 0.8), make_paper_run("sgd")], BASELINES_CLAIM)
    assert "a difference of −0.1000, 95% confidence interval over users [−0.10" in evidence
    assert "seed=0,1,2" in evidence
    assert "significant" not in evidence


def test_accuracy_evidence_reports_equal_rmse_as_not_significantly_different():
    runs = repeat_for_three_seeds([make_paper_run("scor"), make_paper_run("sgd")])
    assert get_evidence(runs, BASELINES_CLAIM).endswith(
        "scor has 0.9000 against 0.9000 for sgd, and is not significantly different from sgd."
    )


def test_tuned_accuracy_claim_includes_competitors_without_tuned_row():
    runs = [
        replace(make_paper_run("er_scor", 0.85), tuning=TUNING_CONFIG),
        replace(make_paper_run("sgd", 0.88), tuning=TUNING_CONFIG),
        make_paper_run("er_scor", 0.9),
        make_paper_run("sgd", 0.7),
    ]
    claim_fragment = "its paper omitted (tuned hyperparameters)"
    assert get_outcomes(repeat_for_three_seeds(runs), claim_fragment) == [HOLDS]
    runs_with_myfm = repeat_for_three_seeds([*runs, make_paper_run("myfm", 0.8)])
    assert get_outcomes(runs_with_myfm, claim_fragment) == [DOES_NOT_HOLD]
    assert "significantly worse than myfm" in get_evidence(runs_with_myfm, claim_fragment)


def test_accuracy_claim_excludes_unrelated_models_from_p_value_correction():
    # The uncorrected p-value of SCoR against SGD is about 0.01.
    runs = repeat_for_three_seeds([make_paper_run("sgd")])
    for seed, rmse in enumerate((0.950, 0.959, 0.941)):
        runs.append(replace(make_paper_run("scor", rmse), seed=seed))
    runs += repeat_for_three_seeds([make_paper_run(f"model_{index}") for index in range(38)])
    assert get_outcomes(runs, BASELINES_CLAIM) == [DOES_NOT_HOLD]


@pytest.mark.parametrize(
    "options", [{"dataset": "custom"}, {"dataset": "ml_100k"}, {"protocol": {"split": "Temporal"}}]
)
def test_build_claims_section_is_empty_for_other_dataset_or_temporal_split(options):
    runs = [make_paper_run("scor", 0.8, **options), make_paper_run("sgd", **options)]
    assert not build_claims_section(ReportContext(runs)).blocks


@pytest.mark.parametrize(
    ("scor_reached_at", "er_scor_reached_at", "expected"),
    [
        (1000, 10, [HOLDS, HOLDS, HOLDS]),
        (100, 10, [DOES_NOT_HOLD, HOLDS, HOLDS]),
        (10, 10, [DOES_NOT_HOLD, UNDECIDED, UNDECIDED]),
        (10, 100, [DOES_NOT_HOLD] * 3),
        (None, 10, [HOLDS] * 3),
        (10, None, [DOES_NOT_HOLD] * 3),
        (None, None, [UNDECIDED] * 3),  # Even if the iteration counts have a ratio of 25.
    ],
)
def test_speedup_claims_hold_only_if_er_scor_reaches_target_at_lower_cost(
    scor_reached_at, er_scor_reached_at, expected
):
    for iteration_count in (200, 800):
        runs = [
            make_curve_run("scor", 5000, scor_reached_at),
            make_curve_run(
                "er_scor", iteration_count, er_scor_reached_at, iterations=iteration_count
            ),
        ]
        assert get_outcomes(runs, "ER-SCoR converges in") == expected


@pytest.mark.parametrize(
    ("iteration_count", "converged_at", "expected"),
    [
        (200, 60, HOLDS),
        (200, None, UNDECIDED),
        (800, None, DOES_NOT_HOLD),
        (800, 300, DOES_NOT_HOLD),
    ],
)
def test_convergence_claim_holds_only_if_converged_within_200_iterations(
    iteration_count, converged_at, expected
):
    runs = [
        make_curve_run("scor", 5000),
        make_curve_run(
            "er_scor", iteration_count, converged_at=converged_at, iterations=iteration_count
        ),
    ]
    assert get_outcomes(runs, "within 200") == [expected]


@pytest.mark.parametrize(
    ("rmse_at_50", "rmse_at_700", "expected"),
    [
        (0.91, 0.9005, [HOLDS, HOLDS]),
        (0.92, 0.9, [DOES_NOT_HOLD, HOLDS]),
        (0.91, 0.902, [HOLDS, DOES_NOT_HOLD]),
    ],
)
def test_early_accuracy_claims_hold_only_if_default_run_reaches_claimed_rmse_ratio(
    rmse_at_50, rmse_at_700, expected
):
    curve = {50: rmse_at_50, 700: rmse_at_700}
    default_run = make_curve_run("scor", 5000, curve=curve)
    shortened_run = make_curve_run("scor", 701, curve=curve, iterations=701)
    assert get_outcomes([default_run], "its best RMSE") == expected
    assert not get_outcomes([shortened_run], "its best RMSE")


@pytest.mark.parametrize(
    ("algorithm", "hyperparameter"), [("scor", "dimensions"), ("er_scor", "offset")]
)
@pytest.mark.parametrize(
    ("max_value", "rmse_at_max", "expected"),
    [(60, 0.905, HOLDS), (60, 0.88, DOES_NOT_HOLD), (41, 0.9, UNDECIDED)],
)
def test_sensitivity_claim_holds_only_for_small_rmse_change_over_wide_range(
    algorithm, hyperparameter, max_value, rmse_at_max, expected
):
    runs = [
        make_paper_run(algorithm, rmse, **{hyperparameter: value})
        for value, rmse in {0: 2.0, 40: 0.9, max_value: rmse_at_max}.items()
    ]
    assert get_outcomes(runs, hyperparameter) == [expected]


@pytest.mark.parametrize(
    ("full_rmse", "half_rmse", "expected"),
    [(0.8, 0.8, HOLDS), (0.8, 1, HOLDS_IN_PART), (1, 1, DOES_NOT_HOLD), (0.9, 0.9, UNDECIDED)],
)
def test_density_claim_holds_only_if_scor_is_better_at_all_densities_above_min_degree(
    full_rmse, half_rmse, expected
):
    runs = []
    for density, scor_rmse in {1.0: full_rmse, 0.5: half_rmse, 0.1: 2}.items():
        details = {"data": {"user_degree": {"mean": 100 * density}}}
        runs.append(make_paper_run("scor", scor_rmse, {"density": density}, details))
        runs.append(make_paper_run("sgd", 0.9, {"density": density}, details))
    assert get_outcomes(repeat_for_three_seeds(runs), "per user") == [expected]


@pytest.mark.parametrize(
    ("distant_share", "expected"), [(0.5, HOLDS), (0.2, UNDECIDED), (0.01, DOES_NOT_HOLD)]
)
def test_noisy_users_claim_holds_only_if_distance_ratio_reaches_threshold(distant_share, expected):
    noise_statistics = {
        "edges": [5, 15, 25],
        "user_density": [1, 0],
        "noisy_density": [1 - distant_share, distant_share],
    }
    details = {"annotations": {"noisy": noise_statistics}}
    run = make_paper_run("scor", 0.9, {"noisy_users": 100}, details, {"noisy_users/auc": 0.9})
    assert get_outcomes([run], "noisy") == [expected]
