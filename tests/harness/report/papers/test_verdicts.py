import pytest

from scorbench.report.papers.verdicts import Case, CaseResult, Outcome, Verdict


@pytest.mark.parametrize(
    ("case_results", "expected"),
    [
        ([CaseResult.SUPPORTS, CaseResult.SUPPORTS], Outcome.HOLDS),
        ([CaseResult.SUPPORTS, CaseResult.INCONCLUSIVE], Outcome.HOLDS_IN_PART),
        ([CaseResult.INCONCLUSIVE, CaseResult.CONTRADICTS], Outcome.DOES_NOT_HOLD),
        ([CaseResult.INCONCLUSIVE], Outcome.UNDECIDED),
    ],
)
def test_verdict_outcome_is_holds_only_if_all_cases_support_claim(case_results, expected):
    assert Verdict("", [Case(result, "") for result in case_results]).outcome == expected
