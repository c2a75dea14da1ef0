"""The section with a rule-based verdict on each of the papers' main claims."""

from collections import Counter
from collections.abc import Sequence

from scorbench.analysis.statistics import MIN_SEEDS
from scorbench.analysis.text_format import format_count, format_enumeration
from scorbench.report.context import ReportContext
from scorbench.report.document import Section
from scorbench.report.papers.accuracy_claims import (
    evaluate_accuracy_claims,
    evaluate_density_claim,
)
from scorbench.report.papers.convergence_claims import (
    evaluate_convergence_claim,
    evaluate_early_accuracy_claims,
    evaluate_speedup_claims,
)
from scorbench.report.papers.robustness_claims import (
    evaluate_noisy_users_claim,
    evaluate_sensitivity_claims,
)
from scorbench.report.papers.verdicts import Outcome, Verdict
from scorbench.report.table import Entry, Table, make_text_columns

CLAIM_EVALUATORS = (
    evaluate_accuracy_claims,
    evaluate_speedup_claims,
    evaluate_convergence_claim,
    evaluate_early_accuracy_claims,
    evaluate_sensitivity_claims,
    evaluate_density_claim,
    evaluate_noisy_users_claim,
)
# The singular and the plural predicate of each outcome.
OUTCOME_PREDICATES = {
    Outcome.HOLDS: ("holds", "hold"),
    Outcome.HOLDS_IN_PART: ("holds in part", "hold in part"),
    Outcome.DOES_NOT_HOLD: ("does not hold", "do not hold"),
    Outcome.UNDECIDED: ("is undecided", "are undecided"),
}


def build_claims_section(context: ReportContext) -> Section:
    """Build a summary and a verdict table for the claims that the runs in `context` test.

    Args:
        context: The runs to report.
    """
    section = Section("The papers' claims")
    verdicts = []
    for evaluate_claims in CLAIM_EVALUATORS:
        verdicts += [verdict for verdict in evaluate_claims(context) if verdict.cases]
    if not verdicts:
        return section
    rows = [
        [Entry(verdict.claim), Entry(verdict.outcome.value, is_bold=True), Entry(verdict.evidence)]
        for verdict in verdicts
    ]
    section.add_blocks(
        f"These runs test {format_count(len(verdicts), 'claim')} of the SCoR and ER-SCoR papers: "
        f"{_summarize_outcomes(verdicts)}. A claim is tested only on its paper's data sets, with "
        "a random or predefined split, and only against the competitors that were run. It holds "
        "if every case supports it, and holds in part if some do. A difference in RMSE counts "
        f"only if it passes the significance test, which requires {MIN_SEEDS} seeds.",
        Table(
            "claims",
            "The verdicts on the papers' claims",
            make_text_columns("Claim", "Verdict", "Evidence"),
            rows,
        ),
    )
    return section


def _summarize_outcomes(verdicts: Sequence[Verdict]) -> str:
    outcome_counts = Counter(verdict.outcome for verdict in verdicts)
    clauses = []
    for outcome, (singular, plural) in OUTCOME_PREDICATES.items():
        if count := outcome_counts[outcome]:
            clauses.append(f"{count} {singular if count == 1 else plural}")
    return format_enumeration(clauses)
