"""The results of pairwise comparisons as sentences, shared by the terminal and the report."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from scorbench.analysis.headings import Heading
from scorbench.analysis.significance import PairwiseComparisons
from scorbench.analysis.statistics import (
    MIN_SEEDS,
    MIN_WINDOWS,
    SIGNIFICANCE_LEVEL,
    Design,
    Difference,
)
from scorbench.analysis.tables import get_protocol_overrides
from scorbench.analysis.text_format import (
    format_count,
    format_enumeration,
    format_interval,
    format_score,
    format_signed_decimal,
)
from scorbench.analysis.variations import NUMERIC_PROTOCOL_OPTIONS, Variation
from scorbench.analysis.windows import split_by_window
from scorbench.evaluation.titles import CONDITION_FORMATS

MAX_COMPETITOR_LABEL_COUNT = 4


class _Deficit(NamedTuple):
    """A source of variance with too few replicates, and the override that adds them."""

    count_text: str
    confounder: str
    override: str


def describe_winner(comparisons: PairwiseComparisons, data_label: str) -> str:
    """Return a sentence with the score of `comparisons.best_row` and its significance.

    For a backtest, a second sentence counts the windows in which that row is best.

    Args:
        comparisons: The pairwise comparisons of the column.
        data_label: The name of the column in the sentence.
    """
    sentence = _describe_margin(comparisons, data_label)
    windows = split_by_window(comparisons.table, comparisons.column)
    if len(windows) < 2 or not comparisons.competitors:
        return sentence
    win_count = sum(window.best_rows == [comparisons.best_row] for window in windows)
    return f"{sentence} It leads in {win_count} of {len(windows)} windows."


def _describe_margin(comparisons: PairwiseComparisons, data_label: str) -> str:
    best_row = comparisons.best_row
    best_mean = comparisons.cells[best_row].mean
    score_text = f"{comparisons.table.metric.label} {format_score(best_mean)}"
    if not comparisons.competitors:
        return f"On {data_label}, {best_row.label} has {score_text}."
    clause = f"On {data_label}, {best_row.label} is best with {score_text}"
    second_row = comparisons.competitors[0]
    runner_up = f"{second_row.label} ({format_score(comparisons.cells[second_row].mean)})"
    if not comparisons.is_testable:
        margins = comparisons.compare_row(best_row, [second_row])
        if second_row in margins:
            difference_text = describe_difference(margins[second_row], comparisons.design)
            return f"{clause}, followed by {runner_up}: {difference_text}."
    elif comparisons.has_significant_winner:
        suffix = " and all other models" if len(comparisons.competitors) > 1 else ""
        return f"{clause}, significantly better than {runner_up}{suffix}."
    elif comparisons.not_significantly_worse_rows:
        labels = [row.label for row in comparisons.not_significantly_worse_rows]
        competitor_labels = format_enumeration(labels, MAX_COMPETITOR_LABEL_COUNT)
        return f"{clause}, but is not significantly different from {competitor_labels}."
    return f"{clause}, but its margin could not be tested."


def describe_swept_values(column: Heading, variations: Iterable[Variation]) -> list[str]:
    """Return the swept protocol values, such as "density=1", that the label of `column` omits.

    A swept protocol option is ranked at one value, and another model may be best at the others.

    Args:
        column: A column of a ranked table.
        variations: The variations of the same runs.
    """
    values_by_option = {
        variation.name: variation.get_value(column)
        for variation in variations
        if variation.name in NUMERIC_PROTOCOL_OPTIONS and column in variation.table.columns
    }
    labelled_options = get_protocol_overrides(column.run).keys() & CONDITION_FORMATS
    return [
        f"{name}={value:g}"
        for name, value in values_by_option.items()
        if name not in labelled_options
    ]


def describe_difference(difference: Difference, design: Design) -> str:
    """Return a phrase with the value and the 95% confidence interval of `difference`.

    Args:
        difference: The result of one pairwise comparison.
        design: The seeds and windows of that comparison.
    """
    variance_sources = format_enumeration(design.variance_sources)
    return (
        f"a difference of {format_signed_decimal(difference.value)}, {1 - SIGNIFICANCE_LEVEL:.0%} "
        f"confidence interval over {variance_sources} "
        f"{format_interval(difference.low, difference.high)}"
    )


def describe_missing_replicates(
    comparisons_by_column: Mapping[Heading, PairwiseComparisons],
) -> list[str]:
    """Return sentences with the overrides that make the untested columns testable.

    Args:
        comparisons_by_column: The pairwise comparisons of each column of a table.
    """
    compared_column_count = 0
    labels_by_deficits = defaultdict(list)
    for column, comparisons in comparisons_by_column.items():
        if comparisons.competitors:
            compared_column_count += 1
            if not comparisons.is_testable:
                labels_by_deficits[_list_deficits(comparisons)].append(column.label)
    sentences = []
    for deficits, labels in labels_by_deficits.items():
        column_clause = (
            "" if len(labels) == compared_column_count else f" on {format_enumeration(labels)}"
        )
        sentences.append(
            f"With {' and '.join(deficit.count_text for deficit in deficits)}, the "
            f"differences{column_clause} are not tested, as they may come from "
            f"{' or '.join(deficit.confounder for deficit in deficits)}. To test them, run every "
            f"model with {' '.join(deficit.override for deficit in deficits)}."
        )
    return sentences


def _list_deficits(comparisons: PairwiseComparisons) -> tuple[_Deficit, ...]:
    design = comparisons.design
    deficits = []
    if not design.has_enough_seeds:
        seeds = set(design.seeds)
        unused_seeds = [seed for seed in range(MIN_SEEDS) if seed not in seeds]
        suggested_seeds = sorted([*seeds, *unused_seeds[: MIN_SEEDS - len(seeds)]])
        override = f"seed={','.join(map(str, suggested_seeds))}"
        deficits.append(
            _Deficit(format_count(len(seeds), "seed"), "the randomness of the fit", override)
        )
    if design.windows and not design.has_enough_windows:
        # A backtest may have enough windows, of which some model lacks a few.
        window_count = max(comparisons.column.run.protocol["window_count"], MIN_WINDOWS)
        count_text = format_count(len(set(design.windows)), "window")
        deficits.append(
            _Deficit(count_text, "the choice of the period", f"split.window_count={window_count}")
        )
    return tuple(deficits)
