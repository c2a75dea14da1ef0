"""Verdicts on the claims about how fast SCoR and ER-SCoR converge."""

from collections.abc import Iterator, Set
from statistics import fmean

from scorbench.analysis.comparison import Cell
from scorbench.evaluation.curves import PAPER_ITERATIONS
from scorbench.report.context import ReportContext
from scorbench.report.convergence_cost import (
    CONVERGED,
    COST_UNIT_LABELS,
    TARGET_MARGIN,
    TARGET_REACHED,
    compute_cost_lower_bound,
    compute_mean_cost,
    has_baseline,
)
from scorbench.report.learning_curves import select_comparisons_with_curves
from scorbench.report.papers.published import ER_SCOR, SCOR, Paper
from scorbench.report.papers.verdicts import Case, Verdict, classify_case, select_paper_columns
from scorbench.report.text_format import format_compact_number, format_percent

MIN_ITERATION_SPEEDUP = 20  # The paper claims about 25.
MIN_MEASURABLE_SPEEDUP = 1.2  # Exceeds the ratio between adjacent points of a learning curve.
MIN_COST = 1e-6  # Avoids a division by zero.
ER_SCOR_CLAIMED_ITERATION_COUNT = 200
# SCoR's claimed ratio of its best RMSE to its RMSE after each number of iterations.
SCOR_CLAIMED_RATIOS = dict(zip(PAPER_ITERATIONS, (0.985, 0.9992), strict=True))
ITERATION_HYPERPARAMETERS = frozenset({"iterations", "weighted_iterations"})
SPEEDUP_CLAIMS = {
    "iteration": "ER-SCoR converges in about 25 times fewer iterations than SCoR, or fewer still",
    "updates": "ER-SCoR converges in fewer updates than SCoR",
    "seconds": "ER-SCoR converges in less time than SCoR",
}


def evaluate_speedup_claims(context: ReportContext) -> Iterator[Verdict]:
    """Yield the verdicts on ER-SCoR reaching the target RMSE at a lower cost than SCoR.

    Args:
        context: The runs to report.
    """
    cells_by_dataset = {
        dataset_label: cells
        for dataset_label, cells in _iterate_max_iteration_cells(context, ER_SCOR)
        if "scor" in cells and "er_scor" in cells
    }
    for unit, claim in SPEEDUP_CLAIMS.items():
        cases = [
            _evaluate_speedup(dataset_label, cells["scor"], cells["er_scor"], unit)
            for dataset_label, cells in cells_by_dataset.items()
        ]
        method_text = (
            f"{COST_UNIT_LABELS[unit]} to reach {TARGET_MARGIN:.0%} below the bias baseline's "
            "RMSE, for SCoR against ER-SCoR."
        )
        yield Verdict(claim, cases, method_text)


def evaluate_convergence_claim(context: ReportContext) -> Iterator[Verdict]:
    """Yield the verdict on ER-SCoR converging within its paper's number of iterations.

    Args:
        context: The runs to report.
    """
    cases = [
        _evaluate_convergence(dataset_label, cells["er_scor"])
        for dataset_label, cells in _iterate_max_iteration_cells(context, ER_SCOR)
        if "scor" in cells and "er_scor" in cells
    ]
    yield Verdict(f"ER-SCoR converges within {ER_SCOR_CLAIMED_ITERATION_COUNT} iterations", cases)


def evaluate_early_accuracy_claims(context: ReportContext) -> Iterator[Verdict]:
    """Yield the verdicts on how close SCoR is to its best RMSE after few iterations.

    Args:
        context: The runs to report.
    """
    # The best RMSE depends on the number of iterations, so only the paper's number is accepted.
    scor_cells = [
        (dataset_label, cells["scor"])
        for dataset_label, cells in _iterate_max_iteration_cells(context, SCOR, frozenset())
        if "scor" in cells
    ]
    for iteration, claimed_ratio in SCOR_CLAIMED_RATIOS.items():
        cases = []
        for dataset_label, cell in scor_cells:
            ratio = _compute_best_rmse_ratio(cell, iteration)
            if ratio is not None:
                is_supported = round(ratio, 4) >= claimed_ratio
                result = classify_case(is_supported=is_supported, is_contradicted=not is_supported)
                cases.append(Case(result, f"{dataset_label}: {format_percent(ratio)}"))
        yield Verdict(
            f"After {iteration} iterations, SCoR achieves {100 * claimed_ratio:g}% of its best "
            "RMSE",
            cases,
            f"The lowest test RMSE during training, divided by that after {iteration} iterations.",
        )


def _iterate_max_iteration_cells(
    context: ReportContext, paper: Paper, allowed_overrides: Set[str] = ITERATION_HYPERPARAMETERS
) -> Iterator[tuple[str, dict[str, Cell]]]:
    """Yield the label of each data set of `paper`, and its cells keyed by algorithm.

    Each cell is the algorithm's untuned one with the most iterations, among those that have a
    baseline RMSE and override only hyperparameters in `allowed_overrides`.
    """
    for comparison in select_comparisons_with_curves(context):
        for column in select_paper_columns(paper, comparison):
            cells = [
                cell
                for row, cell in comparison.get_column_cells(column).items()
                if set(row.run.changed_settings) <= allowed_overrides
                and not row.run.tuning
                and has_baseline(cell)
            ]
            cells.sort(key=_count_iterations)
            yield column.label, {cell.runs[0].algorithm: cell for cell in cells}


def _count_iterations(cell: Cell) -> int:
    """Return the minimum iteration count over the runs in `cell`."""
    return min(run.details["curve"][-1]["iteration"] for run in cell.runs)


def _evaluate_speedup(dataset_label: str, scor_cell: Cell, er_scor_cell: Cell, unit: str) -> Case:
    """Compare the cost in `unit` at which `scor_cell` and `er_scor_cell` reach the target RMSE.

    A run that never reaches the target gives only a bound on the speedup.
    """
    scor_cost = max(compute_cost_lower_bound(scor_cell, TARGET_REACHED, unit), MIN_COST)
    er_scor_cost = max(compute_cost_lower_bound(er_scor_cell, TARGET_REACHED, unit), MIN_COST)
    is_scor_exact = compute_mean_cost(scor_cell, TARGET_REACHED, unit) is not None
    is_er_scor_exact = compute_mean_cost(er_scor_cell, TARGET_REACHED, unit) is not None
    if unit == "iteration":
        support_threshold: float = MIN_ITERATION_SPEEDUP
        contradiction_threshold: float = MIN_ITERATION_SPEEDUP
    else:
        support_threshold = MIN_MEASURABLE_SPEEDUP
        contradiction_threshold = 1 / MIN_MEASURABLE_SPEEDUP
    speedup = scor_cost / er_scor_cost
    result = classify_case(
        is_supported=is_er_scor_exact and speedup >= support_threshold,
        is_contradicted=is_scor_exact and speedup < contradiction_threshold,
    )
    scor_text = _format_cost(scor_cost, is_scor_exact)
    er_scor_text = _format_cost(er_scor_cost, is_er_scor_exact)
    return Case(result, f"{dataset_label}: {scor_text} against {er_scor_text}")


def _format_cost(cost: float, is_exact: bool) -> str:
    text = format_compact_number(cost)
    return text if is_exact else f"over {text} (not reached)"


def _evaluate_convergence(dataset_label: str, cell: Cell) -> Case:
    convergence_iteration = compute_mean_cost(cell, CONVERGED)
    if convergence_iteration is None:
        # Convergence at iteration n is observable only in a run of at least 2n iterations.
        iteration_count = _count_iterations(cell)
        is_observable = iteration_count >= 2 * ER_SCOR_CLAIMED_ITERATION_COUNT
        return Case(
            classify_case(is_supported=False, is_contradicted=is_observable),
            f"{dataset_label}: not converged after {iteration_count:,}",
        )
    is_supported = convergence_iteration <= ER_SCOR_CLAIMED_ITERATION_COUNT
    return Case(
        classify_case(is_supported=is_supported, is_contradicted=not is_supported),
        f"{dataset_label}: converged at {format_compact_number(convergence_iteration)}",
    )


def _compute_best_rmse_ratio(cell: Cell, iteration: int) -> float | None:
    """Return the mean ratio of the best test RMSE to that at `iteration`, over `cell`'s runs.

    Return None if any learning curve has no point at `iteration`.
    """
    ratios = []
    for run in cell.runs:
        rmse_by_iteration = {
            point["iteration"]: point["test"]["all"] for point in run.details["curve"]
        }
        if iteration not in rmse_by_iteration:
            return None
        ratios.append(min(rmse_by_iteration.values()) / rmse_by_iteration[iteration])
    return fmean(ratios)
