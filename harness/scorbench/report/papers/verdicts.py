"""The verdict on one of the papers' claims, aggregated from its cases."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from scorbench.analysis.comparison import ComparisonTable
from scorbench.analysis.headings import Heading
from scorbench.report.papers.published import Paper


class CaseResult(Enum):
    """The relation of one case to a claim."""

    SUPPORTS = auto()
    CONTRADICTS = auto()
    INCONCLUSIVE = auto()


class Outcome(StrEnum):
    """The aggregate result for a claim. Each value is its text in the report."""

    HOLDS = "holds"
    HOLDS_IN_PART = "holds in part"
    DOES_NOT_HOLD = "does not hold"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Case:
    """The test of a claim on one data set.

    Attributes:
        result: Whether the measurements support or contradict the claim.
        evidence: A clause that states the measurements.
    """

    result: CaseResult
    evidence: str


@dataclass(frozen=True)
class Verdict:
    """A claim and all cases that test it.

    Attributes:
        claim: The claim, as a sentence without a final period.
        cases: The cases; empty if no run is relevant to the claim.
        method: Sentences on what the cases measure.
    """

    claim: str
    cases: Collection[Case]
    method: str = ""

    @property
    def outcome(self) -> Outcome:
        """The aggregate of `cases`. It is `DOES_NOT_HOLD` only if no case supports the claim."""
        results = {case.result for case in self.cases}
        if CaseResult.SUPPORTS in results:
            return Outcome.HOLDS if len(results) == 1 else Outcome.HOLDS_IN_PART
        return Outcome.DOES_NOT_HOLD if CaseResult.CONTRADICTS in results else Outcome.UNDECIDED

    @property
    def evidence(self) -> str:
        """The method, followed by the evidence of every case."""
        return f"{self.method} {'; '.join(case.evidence for case in self.cases)}.".strip()


def classify_case(*, is_supported: bool, is_contradicted: bool) -> CaseResult:
    """Return the `CaseResult`, which is `INCONCLUSIVE` if both arguments are false.

    Args:
        is_supported: Whether the measurements support the claim. This takes precedence.
        is_contradicted: Whether the measurements contradict the claim.
    """
    if is_supported:
        return CaseResult.SUPPORTS
    return CaseResult.CONTRADICTS if is_contradicted else CaseResult.INCONCLUSIVE


def select_paper_columns(paper: Paper, comparison: ComparisonTable) -> list[Heading]:
    """Return the columns with an unfiltered data set of `paper` whose models share a split.

    Args:
        paper: The paper that makes the claim.
        comparison: A comparison of models.
    """
    return [
        column
        for column in comparison.best_rows
        if paper.is_relevant_run(column.run) and not column.run.conditions
    ]
