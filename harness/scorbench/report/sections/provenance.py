"""The appendix with the evaluation protocol, and the information needed to reproduce the runs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import batched

from scorbench.analysis.headings import assign_headings
from scorbench.analysis.split_types import has_repeats, is_backtest
from scorbench.analysis.statistics import MIN_SEEDS, MIN_WINDOWS, SIGNIFICANCE_LEVEL
from scorbench.analysis.text_format import format_enumeration
from scorbench.analysis.variations import get_data_identity, group_by
from scorbench.evaluation.record import Run
from scorbench.report.context import ReportContext
from scorbench.report.document import Section
from scorbench.report.entries import make_text_entries
from scorbench.report.table import DATASET_COLUMN, Table, make_text_columns
from scorbench.report.text_format import format_protocol

PROTOCOL_DESCRIPTION = (
    "All models in a column are fitted on the same train set and evaluated on the same test set, "
    "by one scorer. Predictions are clipped to the rating scale, and errors are pooled over all "
    "test ratings. For a user or item that is not in the train set, a regularized bias baseline "
    "predicts the rating, unless the model makes its own prediction. Top-N recommendations rank "
    "all items that are not in the user's train set, and top-N metrics are means over the users "
    "with a relevant test item. Hyperparameter tuning uses only the train set; the test RMSE is "
    "logged during training but does not influence it. A run has one seed and one fold, and a "
    "column uses those that all its models share. The seed determines the tuning, the model's "
    "random state and a random split. Tied scores get their average rank in RANK. Within a data "
    f"set, the difference between two cells is tested at the {SIGNIFICANCE_LEVEL:.0%} level if "
    f"they have at least {MIN_SEEDS} seeds. Its confidence interval combines a jackknife over the "
    "users, each with their values from all runs, and a t interval over the seeds. A test that "
    "does not reject is no evidence that two models are equivalent."
)
BACKTEST_DESCRIPTION = (
    "In a backtest, each window is a run that is trained and tuned on the events before its start, "
    "and a cell is the unweighted mean over the windows and seeds. Its test also requires "
    f"{MIN_WINDOWS} windows. The interval combines a t interval over the windows with the "
    "covariance that recurring users and seeds cause between them, and is never narrower than that "
    "over users and seeds. It treats the windows as a sample of periods, so it does not cover a "
    "trend or a season that all of them share."
)
REPEATS_DESCRIPTION = (
    "With repeats, the items in a user's train set are also candidates, and count as hits. That is "
    "a different task from recommending items that are new to the user, so the two have separate "
    "tables, and are never averaged."
)
SHORT_ID_LENGTH = 8
MODELS_PER_ROW = 8


def build_provenance_section(context: ReportContext) -> Section:
    """Build the protocol text and the tables of commands, fingerprints, versions and run ids.

    Args:
        context: The runs to report.
    """
    section = Section("protocol and provenance", is_appendix=True)
    section.add_blocks(
        PROTOCOL_DESCRIPTION,
        BACKTEST_DESCRIPTION if any(map(is_backtest, context.runs)) else "",
        REPEATS_DESCRIPTION if any(map(has_repeats, context.runs)) else "",
        _build_command_table(context.runs),
        _build_fingerprint_table(context.finished_runs),
        _build_version_table(context.finished_runs),
        _build_run_id_table(context.finished_runs),
    )
    return section


def _build_command_table(runs: Sequence[Run]) -> Table:
    named_commands: set[tuple[str, str]] = set()
    for run in runs:
        named_commands.update((run.membership.sweeps or run.membership.experiments).items())
    return Table(
        "commands",
        "The commands that reproduce these runs",
        make_text_columns("Sweep", "Command"),
        [make_text_entries(name, command) for name, command in sorted(named_commands)],
    )


def _build_fingerprint_table(runs: Sequence[Run]) -> Table:
    rows = []
    for dataset_runs in group_by(runs, get_data_identity):
        first_run = dataset_runs[0]
        seeds_text = format_enumeration(map(str, sorted({run.seed for run in dataset_runs})), 20)
        protocols_text = "; ".join(dict.fromkeys(map(format_protocol, dataset_runs)))
        rows.append(
            make_text_entries(
                first_run.dataset_label, first_run.fingerprint, seeds_text, protocols_text
            )
        )
    return Table(
        "fingerprints",
        "The content hash of each data set, and the seeds and protocols of its runs",
        [DATASET_COLUMN, *make_text_columns("Fingerprint", "Seeds", "Protocols")],
        rows,
    )


def _build_version_table(runs: Sequence[Run]) -> Table:
    library_versions: dict[str, set[str]] = defaultdict(set)
    code_hashes: dict[str, set[str]] = defaultdict(set)
    for run in runs:
        for name, version in run.versions.items():
            if name.endswith("_code"):
                component = run.label if name == "algorithm_code" else "protocol"
                code_hashes[component].add(version[:SHORT_ID_LENGTH])
            else:
                library_versions[name].add(version)
    rows = [
        make_text_entries(category, _format_versions(versions))
        for category, versions in (("Software", library_versions), ("Code hashes", code_hashes))
        if versions
    ]
    return Table(
        "versions",
        "Software versions and code hashes",
        make_text_columns("Category", "Versions"),
        rows,
        description="A component has several versions if it changed between runs.",
    )


def _format_versions(versions_by_name: Mapping[str, set[str]]) -> str:
    return "; ".join(
        f"{name} {format_enumeration(sorted(versions_by_name[name]))}"
        for name in sorted(versions_by_name)
    )


def _build_run_id_table(runs: Sequence[Run]) -> Table:
    ids_by_dataset: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for run, (row, column) in assign_headings(runs).items():
        if run.id:
            ids_by_dataset[column.label][row.label].append(run.id[:SHORT_ID_LENGTH])
    rows = []
    for dataset_label, ids_by_model in ids_by_dataset.items():
        model_texts = [f"{label}: {' '.join(ids)}" for label, ids in sorted(ids_by_model.items())]
        for batch in batched(model_texts, MODELS_PER_ROW, strict=False):
            rows.append(make_text_entries(dataset_label, "; ".join(batch)))
    return Table(
        "run-ids",
        f"The first {SHORT_ID_LENGTH} characters of each finished run's MLflow id, ordered by seed "
        "and fold",
        [DATASET_COLUMN, *make_text_columns("Runs")],
        rows,
        description="runs.csv has the full ids.",
    )
