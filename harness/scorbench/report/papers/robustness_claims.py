"""Verdicts on the claims about hyperparameter sensitivity and noisy users."""

from collections.abc import Iterator
from dataclasses import dataclass

from scorbench.analysis.comparison import build_table
from scorbench.analysis.text_format import format_decimal
from scorbench.analysis.variations import Variation
from scorbench.evaluation.metrics import RMSE
from scorbench.report.context import ReportContext
from scorbench.report.papers.noisy_users import AUC_METRIC, compute_distance_ratio
from scorbench.report.papers.published import ER_SCOR, SCOR, Paper
from scorbench.report.papers.verdicts import Case, Verdict, classify_case

MAX_NEGLIGIBLE_RMSE_CHANGE = 0.01
# The swept values must span this factor for a negligible change to support insensitivity.
MIN_VALUE_RANGE_RATIO = 1.5
# The paper's distance ratio is about 1.5. Without any effect it is about 1.
MIN_SUPPORTING_DISTANCE_RATIO = 1.25
MAX_CONTRADICTING_DISTANCE_RATIO = 1.05


@dataclass(frozen=True)
class _SensitivityClaim:
    paper: Paper
    algorithm: str
    hyperparameter: str
    min_value: float  # The claim does not apply to smaller values.
    text: str


_SENSITIVITY_CLAIMS = (
    _SensitivityClaim(
        SCOR, "scor", "dimensions", 40, "SCoR's RMSE hardly changes beyond 40 dimensions"
    ),
    _SensitivityClaim(ER_SCOR, "er_scor", "offset", 1e-9, "ER-SCoR is not sensitive to its offset"),
)


def evaluate_sensitivity_claims(context: ReportContext) -> Iterator[Verdict]:
    """Yield the verdicts on the RMSE being insensitive to `dimensions` and to `offset`.

    Args:
        context: The runs to report.
    """
    method_text = (
        f"The range of the RMSE; a change of up to {MAX_NEGLIGIBLE_RMSE_CHANGE} counts as "
        "negligible."
    )
    for claim in _SENSITIVITY_CLAIMS:
        cases: list[Case] = []
        for variation in context.variations:
            if variation.name == claim.hyperparameter and variation.table.metric == RMSE:
                cases += _evaluate_sensitivity(claim, variation)
        yield Verdict(claim.text, cases, method_text)


def evaluate_noisy_users_claim(context: ReportContext) -> Iterator[Verdict]:
    """Yield the verdict on noisy users being distant from ordinary users in SCoR's embedding.

    Args:
        context: The runs to report.
    """
    runs = [
        run
        for run in context.finished_runs
        if run.algorithm == "scor" and not run.changed_settings and SCOR.is_relevant_run(run)
    ]
    cases = []
    for (_, column), cell in build_table(runs, AUC_METRIC).cells.items():
        ratio = compute_distance_ratio(cell)
        result = classify_case(
            is_supported=ratio >= MIN_SUPPORTING_DISTANCE_RATIO,
            is_contradicted=ratio < MAX_CONTRADICTING_DISTANCE_RATIO,
        )
        cases.append(Case(result, f"{column.label}: a mean distance ratio of {ratio:.2f}"))
    yield Verdict(
        "In SCoR's embedding, noisy users are about 50% farther from other users than ordinary "
        "users are",
        cases,
        f"A ratio of at least {MIN_SUPPORTING_DISTANCE_RATIO} supports the claim.",
    )


def _evaluate_sensitivity(claim: _SensitivityClaim, variation: Variation) -> Iterator[Case]:
    """Yield a case for each untuned `claim.algorithm` row of `variation`.

    Rows that override any hyperparameter other than `claim.hyperparameter` are skipped.
    """
    column_run = variation.table.columns[0].run
    if column_run.conditions or not claim.paper.is_relevant_run(column_run):
        return
    for row in variation.table.rows:
        has_other_overrides = bool(set(row.run.changed_settings) - {claim.hyperparameter})
        if row.run.algorithm != claim.algorithm or row.run.tuning or has_other_overrides:
            continue
        rmse_by_value = {
            value: cell.mean
            for value, cell in variation.get_cells_by_value(row).items()
            if value >= claim.min_value
        }
        if len(rmse_by_value) < 2:
            continue
        min_value = min(rmse_by_value)
        max_value = max(rmse_by_value)
        rmse_range = max(rmse_by_value.values()) - min(rmse_by_value.values())
        is_sensitive = rmse_range > MAX_NEGLIGIBLE_RMSE_CHANGE
        result = classify_case(
            is_supported=not is_sensitive and max_value >= MIN_VALUE_RANGE_RATIO * min_value,
            is_contradicted=is_sensitive,
        )
        yield Case(
            result,
            f"{column_run.dataset_label}: {format_decimal(rmse_range)} from {min_value:g} to "
            f"{max_value:g}",
        )
