"""The MLflow runs that present a sweep in the UI: its sweep row, summary rows and report."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from colorsys import hsv_to_rgb
from pathlib import Path

import mlflow.entities as mlflow

from scorbench.analysis.sweep_runs import SweepMember, merge_members
from scorbench.analysis.variations import group_by
from scorbench.evaluation.hashing import hash_json
from scorbench.evaluation.record import Run
from scorbench.tracking.encoding import FORMAT_VERSION, MAX_VALUE_LENGTH
from scorbench.tracking.experiment import ExperimentClient, RunPayload, is_complete
from scorbench.tracking.ui.run_page import RUN_PAGE_FILE
from scorbench.tracking.ui.summary_rows import SummaryRow, build_summary_rows
from scorbench.tracking.ui.views import (
    DESCRIPTION_TAG,
    get_run_link,
    get_view_link,
    save_runs_view,
    save_views,
)

REPORT_FILES = ("report.html", "report.pdf", "runs.csv")
HUE_COUNT = 12
HUE_PROBE_STEP = 5  # Coprime to `HUE_COUNT`, so that probing visits every hue.
MAX_RUNS_IN_VIEW = 500  # Their ids must fit into an experiment tag of 20,000 characters.
MAX_RUN_LINK_COUNT = 10


def log_summaries(store: ExperimentClient, members: Sequence[SweepMember]) -> None:
    """Write the UI rows for the sweep of `members`, replacing outdated rows with its name.

    Args:
        store: The store to write to.
        members: All members of the sweep.
    """
    save_views(store)
    # The UI orders rows by creation time, so the rows of two sweeps must not interleave.
    with store.lock_key("summaries"):
        sweep_key = hash_json(members[0].manifest.name)
        _write_sweep_rows(
            store, members, store.search_mlflow_runs(f"params.sweep_key = '{sweep_key}'")
        )


def log_report(
    store: ExperimentClient, sweep_name: str, runs: Sequence[Run], directory: Path
) -> None:
    """Log the report in `directory` to the row of `sweep_name`, if it has exactly `runs`.

    Args:
        store: The store of the sweep.
        sweep_name: The name of the sweep.
        runs: The runs in the report.
        directory: The directory with `REPORT_FILES`.
    """
    query = (
        f"params.sweep_key = '{hash_json(sweep_name)}' "
        f"AND params.sweep_runs = '{_hash_run_ids(runs)}'"
    )
    for sweep_row in store.search_mlflow_runs(query):
        files = {file_name: (directory / file_name).read_bytes() for file_name in REPORT_FILES}
        store.log_payload(sweep_row.info, RunPayload(files=files))


def update_summaries(store: ExperimentClient, members: Sequence[SweepMember]) -> None:
    """Rewrite the outdated rows of every sweep, and delete the rows of deleted sweeps.

    Args:
        store: The store to write to.
        members: The members of all sweeps in the store.
    """
    save_views(store)
    with store.lock_key("summaries"):
        rows_by_sweep_key: dict[str, list[mlflow.Run]] = defaultdict(list)
        for row in store.search_mlflow_runs("params.sweep_key LIKE '%'"):
            rows_by_sweep_key[row.data.params["sweep_key"]].append(row)
        for sweep_members in group_by(members, lambda member: member.manifest.name):
            sweep_key = hash_json(sweep_members[0].manifest.name)
            _write_sweep_rows(store, sweep_members, rows_by_sweep_key.pop(sweep_key, []))
        format_1_rows = store.search_mlflow_runs("tags.kind = 'summary' AND tags.format = '1'")
        orphaned_rows = [row for rows in rows_by_sweep_key.values() for row in rows]
        store.delete_mlflow_runs([*format_1_rows, *orphaned_rows])


def _write_sweep_rows(
    store: ExperimentClient, members: Sequence[SweepMember], stored_rows: list[mlflow.Run]
) -> None:
    """Replace `stored_rows`, unless they are complete and match the sweep of `members`."""
    manifest = members[0].manifest
    runs = merge_members(members)
    sweep_key = hash_json(manifest.name)
    identity_params = {
        "command": manifest.command[:MAX_VALUE_LENGTH],
        "objective": manifest.objective,
        "sweep_runs": _hash_run_ids(runs),
    }
    # A matching sweep row is retained even if other rows are missing, because it has the report.
    sweep_row = _find_sweep_row(stored_rows, identity_params)
    stored_summary_count = sum(map(is_complete, stored_rows)) - 1
    if sweep_row and sweep_row.data.tags.get("rows") == str(stored_summary_count):
        return
    store.delete_mlflow_runs([row for row in stored_rows if row is not sweep_row])
    store.delete_incomplete_runs(sweep_key)

    summary_rows = build_summary_rows(runs, manifest.objective)
    common_params = {"sweep": manifest.name, "sweep_key": sweep_key}
    if sweep_row:
        sweep_info = sweep_row.info
    else:
        params = {**identity_params, **_build_overview_params(runs), **common_params}
        sweep_info = _create_row(store, manifest.name, RunPayload(params=params))
    colors = _assign_colors(row.model_label for row in summary_rows)
    experiment_names = _join_distinct_values(
        name for run in runs for name in run.membership.experiments
    )
    for row in reversed(summary_rows):  # The UI lists the newest row first.
        row.payload.params |= common_params
        row.payload.tags["mlflow.runColor"] = colors[row.model_label]
        row.payload.tags[DESCRIPTION_TAG] = _describe_summary_row(store, row, sweep_info.run_id)
        row_name = row.model_label
        if row.payload.params["kind"] == "summary":
            row.payload.params["experiment"] = experiment_names
            row_name += f" in {manifest.name}"
        _create_row(store, row_name, row.payload)

    run_ids = ", ".join(f"'{run.id}'" for run in runs[:MAX_RUNS_IN_VIEW])
    save_runs_view(store, sweep_key, f"attributes.run_id IN ({run_ids})")
    description = _describe_sweep_row(store, sweep_info.run_id, sweep_key, len(runs))
    # The row count is written last, and marks the rows of the sweep as complete.
    tags = {DESCRIPTION_TAG: description, "rows": str(len(summary_rows))}
    store.log_payload(sweep_info, RunPayload(tags))


def _find_sweep_row(
    stored_rows: Iterable[mlflow.Run], identity_params: dict[str, str]
) -> mlflow.Run | None:
    for row in stored_rows:
        is_sweep_row = row.data.params["kind"] == "sweep" and is_complete(row)
        if is_sweep_row and row.data.params.items() >= identity_params.items():
            return row
    return None


def _build_overview_params(runs: Sequence[Run]) -> dict[str, object]:
    status_counts = Counter(run.status for run in runs)
    return {
        "kind": "sweep",
        "data sets": _join_distinct_values(run.dataset for run in runs),
        "algorithms": _join_distinct_values(run.algorithm for run in runs),
        "seeds": _join_distinct_values(sorted(run.seed for run in runs)),
        "runs": len(runs),
        "outcome": ", ".join(f"{count} {status}" for status, count in status_counts.items()),
    }


def _describe_summary_row(store: ExperimentClient, row: SummaryRow, sweep_run_id: str) -> str:
    """Return a Markdown list of links to the sweep and to the runs of `row`."""
    links = [f"[Sweep overview, with its report and runs]({get_run_link(store, sweep_run_id)})"]
    for run in row.runs[:MAX_RUN_LINK_COUNT]:
        page_link = get_run_link(store, run.id, RUN_PAGE_FILE)
        links.append(f"[{_escape_markdown(run.title)}]({page_link})")
    return "".join(f"- {link}\n" for link in links)[:MAX_VALUE_LENGTH]


def _describe_sweep_row(
    store: ExperimentClient, sweep_run_id: str, sweep_key: str, run_count: int
) -> str:
    """Return Markdown links to the report of `sweep_run_id`, its runs and the leaderboard."""
    runs_label = f"All {run_count:,} runs"
    if run_count > MAX_RUNS_IN_VIEW:
        runs_label = f"First {MAX_RUNS_IN_VIEW} of {run_count:,} runs"
    return (
        f"[Sweep report]({get_run_link(store, sweep_run_id, 'report.html')}) · "
        f"[{runs_label}]({get_view_link(store, sweep_key)}) · "
        f"[Leaderboard]({get_view_link(store, 'leaderboard')})\n\n"
        "If the sweep has no report, create one with `scorbench report --sweep NAME`."
    )


def _assign_colors(model_labels: Iterable[str]) -> dict[str, str]:
    """Return a hexadecimal RGB color for each of `model_labels`, instead of a random one.

    The hash of a label selects the same hue in every sweep. On a collision, the least frequently
    used hue is selected.
    """
    hue_counts = Counter[int]()
    colors = {}
    for label in sorted(set(model_labels)):
        label_hash = int(hash_json(label), 16)
        hue_indices = [
            (label_hash + HUE_PROBE_STEP * step) % HUE_COUNT for step in range(HUE_COUNT)
        ]
        hue_index = min(hue_indices, key=lambda index: hue_counts[index])
        hue_counts[hue_index] += 1
        channels = hsv_to_rgb(hue_index / HUE_COUNT, 0.85, 0.6 if hue_index % 2 else 0.85)
        colors[label] = "#" + bytes(round(255 * channel) for channel in channels).hex()
    return colors


def _create_row(store: ExperimentClient, name: str, payload: RunPayload) -> mlflow.RunInfo:
    payload.tags |= {"kind": payload.params["kind"], "format": str(FORMAT_VERSION)}
    return store.create_mlflow_run(name, payload.params["sweep_key"], payload)


def _hash_run_ids(runs: Sequence[Run]) -> str:
    return hash_json(sorted(run.id for run in runs))


def _join_distinct_values(values: Iterable[object]) -> str:
    return ", ".join(map(str, dict.fromkeys(values)))


def _escape_markdown(text: str) -> str:
    return re.sub(r"[^a-zA-Z0-9 ,]", lambda match: f"&#{ord(match[0])};", text)
