"""File names of tables and figures. Adding runs to a report never changes a name's meaning."""

import re
from collections.abc import Collection

from scorbench.analysis.comparison import ComparisonTable
from scorbench.analysis.split_types import has_predefined_split
from scorbench.analysis.tables import get_protocol_overrides
from scorbench.evaluation.metrics import RMSE, Metric


def build_file_name(
    stem: str, comparison: ComparisonTable, omitted_options: Collection[str] = ()
) -> str:
    """Build a hyphenated name from `stem` and the non-default protocol options of `comparison`.

    Args:
        stem: The words that start the name, such as "fit time".
        comparison: The comparison whose protocol is named.
        omitted_options: The protocol options to exclude from the name.

    Returns:
        A name without an extension, such as "rmse-kfold-folds-10".
    """
    # A predefined split can share a comparison with another protocol, which then sets the name.
    # Among backtests with different periods, the first column's does.
    column_runs = [column.run for column in comparison.columns]
    run = min(column_runs, key=has_predefined_split)
    words = [stem]
    for option, value in get_protocol_overrides(run).items():
        if option not in omitted_options:
            option_text = str(value) if option == "split" else f"{option} {value}"
            # A hyphen after a digit is part of a date, not a sign.
            words.append(re.sub(r"(?<!\d)-", "minus ", option_text))
    return re.sub(r"[\W_]+", "-", " ".join(words).lower())


def get_metric_stem(metric: Metric) -> str:
    """Return the file name stem of `metric`.

    Args:
        metric: The metric. A custom one is prefixed, as its name could collide with any table's.
    """
    return f"metric {metric.name}" if type(metric) is Metric else metric.name


def append_metric_stem(stem: str, metric: Metric) -> str:
    """Append the file name stem of `metric` to `stem`.

    Args:
        stem: The words that start the name, such as "significance".
        metric: The metric. RMSE is the default, and is not appended.
    """
    return stem if metric is RMSE else f"{stem} {get_metric_stem(metric)}"
