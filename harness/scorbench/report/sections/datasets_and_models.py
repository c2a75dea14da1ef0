"""The section with the statistics of the data sets and the descriptions of the algorithms."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scorbench.analysis.headings import assign_headings
from scorbench.analysis.text_format import format_enumeration
from scorbench.analysis.variations import get_data_identity, group_by
from scorbench.evaluation.hashing import to_canonical_json
from scorbench.evaluation.record import Run
from scorbench.report.context import ReportContext
from scorbench.report.document import Section
from scorbench.report.entries import make_count_entry, make_percent_entry, make_text_entries
from scorbench.report.figure import Figure, Panel, Series
from scorbench.report.styles import DARK_GRAY_STYLE, LIGHT_GRAY_STYLE
from scorbench.report.table import (
    DATASET_COLUMN,
    MODEL_COLUMN,
    Column,
    Entry,
    Table,
    make_text_columns,
)
from scorbench.report.text_format import format_parameters, format_protocol

EXTERNAL_MODEL_NOTE = (
    "another program computed its predictions, so its train set and its tuning are unknown"
)
TIMESTAMP_NOTE = "it reads timestamps, so it has more information than models that do not"


def build_datasets_and_models_section(context: ReportContext) -> Section:
    """Build the data set statistics, the rating and degree distributions, and the model table.

    Args:
        context: The runs to report.
    """
    runs = context.finished_runs
    first_runs = [dataset_runs[0] for dataset_runs in group_by(runs, get_data_identity)]
    summaries_by_label = {
        column.label: run.details["data"]
        for run, (_, column) in assign_headings(first_runs).items()
    }
    rating_panels = [
        _build_rating_panel(label, summary["ratings"])
        for label, summary in summaries_by_label.items()
        if "ratings" in summary
    ]
    degree_panels = [
        _build_degree_panel(label, summary) for label, summary in summaries_by_label.items()
    ]
    section = Section("Data sets and models")
    section.add_blocks(
        _build_dataset_table(runs),
        Figure(
            "rating-distribution",
            "The distribution of ratings in the first train set of each data set",
            rating_panels,
            description="Continuous ratings are binned.",
        ),
        Figure(
            "degree-distribution",
            "The distributions of user and item degree in the first train set of each data set",
            degree_panels,
        ),
        _build_algorithm_table(runs),
    )
    return section


def _build_dataset_table(runs: Sequence[Run]) -> Table:
    protocol_groups = group_by(
        runs, lambda run: (get_data_identity(run), to_canonical_json(run.protocol))
    )
    credit_sentences = [
        f"{run.dataset_label}: {run.credit}."
        for run, *_ in group_by(runs, lambda run: run.dataset_label)
        if run.credit
    ]
    numeric_titles = ("Scale", "Users", "Items", "Train", "Test", "Per user", "Density")
    return Table(
        "data-sets",
        "The data sets, in the first split of each protocol",
        [DATASET_COLUMN, *make_text_columns("Protocol"), *map(Column, numeric_titles)],
        [_build_dataset_row(group[0]) for group in protocol_groups],
        ["Credits.", *credit_sentences] if credit_sentences else [],
        description=(
            'Scale is the rating scale, or "implicit" for implicit feedback. Train and Test count '
            "user-item pairs. The pairs per user (mean and standard deviation) and the density "
            "refer to the train set. Only users and items with at least one pair are counted."
        ),
    )


def _build_dataset_row(run: Run) -> list[Entry]:
    summary = run.details["data"]
    label = ", ".join(filter(None, [run.dataset_label, format_parameters(run.read_options)]))
    if run.is_synthetic:
        label += " (synthetic)"
    scale_entry = Entry("implicit")
    if "scale" in summary:
        min_rating, max_rating = summary["scale"]
        scale_entry = Entry(f"{min_rating:g} to {max_rating:g}", sort_key=min_rating)
    user_degree_statistics = summary["user_degree"]
    return [
        *make_text_entries(label, format_protocol(run)),
        scale_entry,
        *(make_count_entry(summary[name]) for name in ("users", "items", "train", "test")),
        Entry(
            f"{user_degree_statistics['mean']:.1f} ± {user_degree_statistics['spread']:.1f}",
            sort_key=user_degree_statistics["mean"],
        ),
        make_percent_entry(summary["train"] / summary["users"] / summary["items"]),
    ]


def _build_rating_panel(title: str, histogram: dict[str, list[float]]) -> Panel:
    percentages = [100 * share for share in histogram["shares"]]
    bars = Series("", LIGHT_GRAY_STYLE, histogram["at"], percentages, "bars")
    return Panel(title, "Rating (points)", "Share of ratings (%)", [bars])


def _build_degree_panel(title: str, summary: dict[str, Any]) -> Panel:
    """Return a panel with the user and item degree histograms of `summary` as step functions."""
    series = []
    for summary_key, label, style in (
        ("user_degree", "Users", DARK_GRAY_STYLE),
        ("item_degree", "Items", replace(LIGHT_GRAY_STYLE, dash_pattern="--")),
    ):
        histogram = summary[summary_key]
        densities = histogram["shares"] / np.diff(np.log10(histogram["edges"]))
        x_values = np.repeat(histogram["edges"], 2).tolist()
        series.append(Series(label, style, x_values, [0, *np.repeat(densities, 2), 0]))
    return Panel(title, "Degree", "Density (per decade)", series, log_axes="x")


def _build_algorithm_table(runs: Sequence[Run]) -> Table:
    algorithm_groups = group_by(runs, lambda run: (run.label, run.note))
    rows = [
        make_text_entries(
            group[0].label,
            _describe_algorithm(group[0]),
            format_parameters(_collect_default_hyperparameters(group)),
        )
        for group in sorted(algorithm_groups, key=lambda group: group[0].label.casefold())
    ]
    return Table(
        "models",
        "The algorithms",
        [
            replace(MODEL_COLUMN, title="Algorithm"),
            *make_text_columns("Description", "Default hyperparameters"),
        ],
        rows,
        list(filter(None, map(_describe_implementations, algorithm_groups))),
        description="In the other tables, a row's label names each non-default hyperparameter.",
    )


def _describe_algorithm(run: Run) -> str:
    clauses = [run.note] if run.note else []
    if run.is_external:
        clauses.append(EXTERNAL_MODEL_NOTE)
    if run.reads_time:
        clauses.append(TIMESTAMP_NOTE)
    return "; ".join(clauses)


def _collect_default_hyperparameters(runs: Sequence[Run]) -> dict[str, Any]:
    """Return the hyperparameters that at least one of `runs` did not override."""
    defaults = {}
    for run in runs:
        for name, value in run.settings.items():
            top_level_name = name.partition(".")[0]
            if name not in run.changed_settings and top_level_name not in run.changed_settings:
                defaults[name] = value
    return defaults


def _describe_implementations(runs: Sequence[Run]) -> str:
    """Return a sentence with the implementation of `runs` per data set, or "" if unrecorded."""
    clauses = []
    for group in group_by(runs, lambda run: run.implementation):
        if group[0].implementation:
            dataset_labels = format_enumeration(run.dataset_label for run in group)
            clauses.append(f"{group[0].implementation} on {dataset_labels}")
    return f"Implementation of {runs[0].label}: {'; '.join(clauses)}." if clauses else ""
