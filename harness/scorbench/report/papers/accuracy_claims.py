"""Verdicts on the claims that one algorithm has a lower RMSE than its competitors."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from scorbench.analysis.headings import Heading
from scorbench.analysis.significance import PairwiseComparisons
from scorbench.analysis.statistics import Difference
from scorbench.analysis.text_format import format_decimal, format_enumeration
from scorbench.analysis.verdicts import describe_difference, describe_missing_replicates
from scorbench.evaluation.metrics import RMSE
from scorbench.report.captions import format_protocols
from scorbench.report.context import ReportContext
from scorbench.report.papers.published import ER_SCOR, SCOR, Paper, is_scor_variant
from scorbench.report.papers.verdicts import Case, CaseResult, Verdict, select_paper_columns
from scorbench.report.text_format import join_sentences

ER_SCOR_VARIANTS = ("er_scor_pu", "er_scor_pu_d0")
SGD_BASELINES = ("sgd", "bias_sgd", "bias_sgd2")
MIN_RATINGS_PER_USER = 15  # The SCoR paper claims no advantage on sparser data.


@dataclass(frozen=True)
class _AccuracyClaim:
    paper: Paper
    algorithm: str
    text: str
    is_competitor: Callable[[str], bool]  # Takes an algorithm name.


_ACCURACY_CLAIMS = (
    _AccuracyClaim(
        SCOR,
        "scor",
        "SCoR is more accurate than its paper's baselines",
        lambda algorithm: algorithm in SCOR.rmse,
    ),
    _AccuracyClaim(
        ER_SCOR,
        "er_scor",
        "ER-SCoR is more accurate than its paper's competitors",
        lambda algorithm: algorithm in ER_SCOR.rmse and algorithm not in ER_SCOR_VARIANTS,
    ),
    _AccuracyClaim(
        ER_SCOR,
        "er_scor",
        "ER-SCoR is more accurate than its variants",
        lambda algorithm: algorithm in ER_SCOR_VARIANTS,
    ),
    _AccuracyClaim(
        ER_SCOR,
        "er_scor",
        "ER-SCoR, as the state of the art, is also more accurate than baselines that its paper "
        "omitted",
        lambda algorithm: not is_scor_variant(algorithm) and algorithm not in ER_SCOR.rmse,
    ),
)
_DENSITY_CLAIM = _AccuracyClaim(
    SCOR,
    "scor",
    f"SCoR outperforms the SGD baselines with at least {MIN_RATINGS_PER_USER} ratings per user",
    lambda algorithm: algorithm in SGD_BASELINES,
)


def evaluate_accuracy_claims(context: ReportContext) -> Iterator[Verdict]:
    """Yield the verdicts on the accuracy of SCoR and ER-SCoR on the full data sets.

    Args:
        context: The runs to report.
    """
    for claim in _ACCURACY_CLAIMS:
        for comparison in context.get_comparisons(RMSE.name):
            pairwise_by_column = {
                column: context.get_pairwise_tests(comparison, column)
                for column in select_paper_columns(claim.paper, comparison)
            }
            for is_tuned in (False, True):
                yield _evaluate_claim(
                    claim, pairwise_by_column, format_protocols(comparison), is_tuned
                )


def evaluate_density_claim(context: ReportContext) -> Iterator[Verdict]:
    """Yield the verdicts on SCoR against the SGD baselines in sweeps of `density`.

    Args:
        context: The runs to report.
    """
    for variation in context.variations:
        comparison = variation.table
        if variation.name != "density" or comparison.metric != RMSE:
            continue
        pairwise_by_column = {
            column: context.get_pairwise_tests(comparison, column)
            for column in comparison.best_rows
            if _DENSITY_CLAIM.paper.is_relevant_run(column.run)
            and column.run.details["data"]["user_degree"]["mean"] >= MIN_RATINGS_PER_USER
        }
        split = comparison.columns[0].run.split
        for is_tuned in (False, True):
            yield _evaluate_claim(_DENSITY_CLAIM, pairwise_by_column, split, is_tuned)


def _evaluate_claim(
    claim: _AccuracyClaim,
    pairwise_by_column: Mapping[Heading, PairwiseComparisons],
    protocol_text: str,
    is_tuned: bool,
) -> Verdict:
    """Return the verdict on `claim`, with at most one case per column of `pairwise_by_column`.

    `is_tuned` selects tuned instead of default hyperparameters.
    """
    cases = []
    competitor_labels = []
    evaluated_pairwise = {}
    for column, pairwise in pairwise_by_column.items():
        rows = _select_eligible_rows(pairwise, is_tuned)
        claimed_row = next((row for row in rows if row.run.algorithm == claim.algorithm), None)
        if claimed_row is None:
            continue
        competitor_rows = [
            row
            for row in rows
            if row.run.algorithm != claim.algorithm and claim.is_competitor(row.run.algorithm)
        ]
        if is_tuned and not any(row.run.tuning for row in (claimed_row, *competitor_rows)):
            continue
        differences = pairwise.compare_row(claimed_row, competitor_rows)
        if differences:
            cases.append(_evaluate_differences(pairwise, column, claimed_row, differences))
            competitor_labels += [competitor.run.label for competitor in differences]
            evaluated_pairwise[column] = pairwise
    method_text = join_sentences(
        f"Against {format_enumeration(competitor_labels, 4)}; {protocol_text}.",
        *describe_missing_replicates(evaluated_pairwise),
    )
    qualifier = "tuned" if is_tuned else "default"
    return Verdict(f"{claim.text} ({qualifier} hyperparameters)", cases, method_text)


def _select_eligible_rows(pairwise: PairwiseComparisons, is_tuned: bool) -> list[Heading]:
    """Return the rows of `pairwise` that a verdict compares, independently of test scores.

    An algorithm without a tuned row, such as one without hyperparameters, enters the tuned verdict
    with its defaults.
    """
    rows = [
        row
        for row in sorted(pairwise.cells, key=lambda row: row.key)
        if not (row.run.changed_settings or row.run.is_external or row.run.reads_time)
        and "objective" not in row.run.tuning
    ]
    tuned_rows = [row for row in rows if row.run.tuning and is_tuned]
    tuned_algorithms = {row.run.algorithm for row in tuned_rows}
    default_rows = [row for row in rows if not row.run.tuning]
    return tuned_rows + [row for row in default_rows if row.run.algorithm not in tuned_algorithms]


def _evaluate_differences(
    pairwise: PairwiseComparisons,
    column: Heading,
    claimed_row: Heading,
    differences: Mapping[Heading, Difference],
) -> Case:
    """Return the case for `claimed_row`, from its `differences` with each competitor."""
    best_competitor = min(differences, key=lambda row: pairwise.cells[row].mean)
    claimed_rmse = format_decimal(pairwise.cells[claimed_row].mean)
    competitor_rmse = format_decimal(pairwise.cells[best_competitor].mean)
    evidence = (
        f"{column.label}: {claimed_row.label} has {claimed_rmse} against {competitor_rmse} for "
        f"{best_competitor.label}"
    )
    if not pairwise.is_testable:
        difference_text = describe_difference(differences[best_competitor], pairwise.design)
        return Case(CaseResult.INCONCLUSIVE, f"{evidence}, {difference_text}")
    not_significantly_worse_rows = [
        row
        for row, difference in differences.items()
        if not pairwise.is_significant_gain(difference)
    ]
    if not not_significantly_worse_rows:
        return Case(CaseResult.SUPPORTS, f"{evidence}, and is significantly better")
    better_rows = [row for row in not_significantly_worse_rows if differences[row].is_significant]
    if better_rows:
        labels = format_enumeration((row.label for row in better_rows), 4)
        return Case(CaseResult.CONTRADICTS, f"{evidence}, and is significantly worse than {labels}")
    labels = format_enumeration((row.label for row in not_significantly_worse_rows), 4)
    return Case(
        CaseResult.INCONCLUSIVE, f"{evidence}, and is not significantly different from {labels}"
    )
