"""The relevance threshold: the minimum rating of a relevant test item in a top-N metric."""

from collections import defaultdict

import numpy as np

from scorbench.analysis.comparison import ComparisonTable
from scorbench.analysis.text_format import format_enumeration
from scorbench.evaluation.metrics import split_metric_name
from scorbench.evaluation.record import DETAILS_FILE, Run
from scorbench_models.base.relevance import DEFAULT_RELEVANCE_THRESHOLD
from scorbench_models.data.ratings import Scale

MAX_DATASET_LABEL_COUNT = 99


def get_relevance_threshold(run: Run) -> float | None:
    """Return the lowest relevant rating in the data's units, or None for implicit feedback.

    Args:
        run: A finished run.
    """
    configured_threshold = run.protocol.get("relevant_from")
    if configured_threshold is not None:
        return configured_threshold
    if DETAILS_FILE not in run.artifacts or "scale" not in run.details["data"]:
        return None
    return float(
        Scale(*run.details["data"]["scale"]).from_common(np.array(DEFAULT_RELEVANCE_THRESHOLD))
    )


def describe_relevance(*tables: ComparisonTable) -> str:
    """Return a sentence with the relevance threshold of each data set.

    Args:
        *tables: The tables to describe. Those without a top-N metric are ignored.

    Returns:
        The sentence, or "" unless a table has a top-N metric on explicit ratings.
    """
    thresholds_by_label = _collect_thresholds(tables)
    labels_by_threshold = defaultdict(list)
    for label, thresholds in thresholds_by_label.items():
        if thresholds:
            threshold_text = " or ".join(f"{value:g}" for value in sorted(thresholds))
            labels_by_threshold[threshold_text].append(label)
    clauses = []
    for threshold_text, labels in labels_by_threshold.items():
        clause = f"at least {threshold_text}"
        if len(labels) < len(thresholds_by_label):
            clause += f" on {format_enumeration(labels, MAX_DATASET_LABEL_COUNT)}"
        clauses.append(clause)
    return f"A test item is relevant if its rating is {'; '.join(clauses)}." if clauses else ""


def _collect_thresholds(tables: tuple[ComparisonTable, ...]) -> dict[str, set[float]]:
    """Return the relevance thresholds of the top-N `tables`, keyed by column label."""
    thresholds_by_label: dict[str, set[float]] = defaultdict(set)
    for table in tables:
        _, cutoff = split_metric_name(table.metric.name)
        if not cutoff:
            continue
        for column in table.columns:
            # The cells of a column share their splits. The rating scale can differ between those
            # splits unless `read.scale` declares it.
            first_cell = next(iter(table.get_column_cells(column).values()))
            run_thresholds = map(get_relevance_threshold, first_cell.runs)
            thresholds_by_label[column.label].update(
                threshold for threshold in run_thresholds if threshold is not None
            )
    return thresholds_by_label
