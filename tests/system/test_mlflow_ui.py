"""Tests of `scorbench ui` in a real browser with a new profile."""

import json
import os
import re
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import psutil
import pytest
from playwright.sync_api import expect

from commands import PROCESS_TIMEOUT_SECONDS, SMALL_DATASET_OVERRIDES, run_cli, start_cli_process
from scorbench.evaluation.record import DETAILS_FILE
from scorbench.tracking.encoding import TAGS_FILE, encode_params, encode_tags
from scorbench.tracking.store import Store
from stored_runs import record_sweep
from tracking_server import find_free_port

pytestmark = pytest.mark.system

BROWSER_TIMEOUT_MS = 90_000
SHUTDOWN_TIMEOUT_SECONDS = 20
RUN_COPY_COUNT = 1001  # One more than a page of MLflow's search results.
PLOTLY_TRACES_JS = (
    "[...document.querySelectorAll('.js-plotly-plot')].flatMap(plot => plot.data ?? [])"
)
# Returns the rows of the run table, with only the cells that are entirely inside the viewport.
VISIBLE_ROWS_JS = """() => {
    const rightEdge = document.querySelector('.ag-body-viewport').getBoundingClientRect().right;
    const colorPrefix = /^#\\w+\\s/;
    const rows = [];
    for (const cell of document.querySelectorAll('.ag-body-viewport .ag-cell')) {
        const columnName = cell.getAttribute('col-id').replace(/.*\\.`(.*)`/, '$1');
        const rowIndex = cell.parentElement.getAttribute('row-index');
        if (cell.getBoundingClientRect().right <= rightEdge)
            (rows[rowIndex] ??= {})[columnName] = cell.innerText.trim().replace(colorPrefix, '');
    }
    return rows;
}"""


class MlflowPage:
    """A page object for the MLflow UI."""

    def __init__(self, page, url):
        self.page = page
        page.set_default_timeout(BROWSER_TIMEOUT_MS)
        page.goto(url)

    @property
    def artifact_body(self):
        """The body of the HTML artifact that is displayed."""
        return self.page.frame_locator("iframe").first.locator("body")

    def open_link(self, link_text):
        self._load_link_target(self.page.get_by_role("link", name=link_text))

    def open_view(self, view_name):
        """Open the saved view `view_name` by its link above the run table."""
        name_pattern = re.compile(f"^{view_name}$")
        self._load_link_target(self.page.locator("a[href*=ShareKey]", has_text=name_pattern))

    def read_rows(self, expected_row_count, *column_names):
        """Wait for `expected_row_count` rows, and return their run names and `column_names`."""
        all_names = ["Run Name", *column_names]
        self.page.get_by_text(re.compile(rf"^{expected_row_count} matching runs?$")).wait_for()
        is_loaded_js = f"""names => {{
            const [firstRow] = ({VISIBLE_ROWS_JS})();
            return firstRow && names.every(name => firstRow[name]);
        }}"""
        self.page.wait_for_function(is_loaded_js, arg=all_names)
        rows = self.page.evaluate(VISIBLE_ROWS_JS)
        return [tuple(row[name] for name in all_names) for row in rows]

    def wait_for_trace(self, run_name, condition_js):
        """Return the Plotly trace of `run_name`, once `condition_js` is true for `trace`."""
        find_trace_js = (
            f"name => {PLOTLY_TRACES_JS}"
            f".find(trace => trace.name?.startsWith(name) && {condition_js})"
        )
        return self.page.wait_for_function(find_trace_js, arg=run_name).json_value()

    def _load_link_target(self, links):
        """Load the URL of the first of `links` in this tab, as a click would open a new tab."""
        url = links.first.evaluate("link => link.href")
        self.page.goto("about:blank")
        self.page.goto(url)


def read_served_url(ui_process):
    return next(line.strip() for line in ui_process.stdout if line.startswith("http"))


@pytest.fixture
def ui_url(format_1_results, capsys):
    """The URL of a `scorbench ui` process that serves the results of version 0.1.0."""
    arguments = ["ui", "--results", format_1_results / "results", "--port", find_free_port()]
    ui_process = start_cli_process(*arguments, "--no-browser")
    with ThreadPoolExecutor(1) as thread_pool:
        try:
            url = thread_pool.submit(read_served_url, ui_process).result(PROCESS_TIMEOUT_SECONDS)
            server_processes = psutil.Process(ui_process.pid).children(recursive=True)
            assert run_cli(*arguments) == 2
            assert "Cannot serve on port" in capsys.readouterr().err
            yield url
        finally:
            ui_process.terminate()
    ui_process.communicate(timeout=PROCESS_TIMEOUT_SECONDS)
    _, surviving_processes = psutil.wait_procs(server_processes, SHUTDOWN_TIMEOUT_SECONDS)
    assert all(process.status() == "zombie" for process in surviving_processes)


def format_mean_rmse(runs):
    """Return the mean RMSE of `runs` as the leaderboard displays it."""
    return str(round(sum(run.metrics["rmse"] for run in runs) / len(runs), 4))


def find_er_scor_run(runs, density):
    (run,) = [
        run for run in runs if run.algorithm == "er_scor" and run.protocol["density"] == density
    ]
    return run


def test_ui_displays_every_view_of_released_store(ui_url, format_1_results, browser_page):
    runs = Store(format_1_results / "results").runs()
    browser_page.set_viewport_size({"width": 1440, "height": 900})
    ui = MlflowPage(browser_page, ui_url)
    scores = [(label, score) for label, _, score in ui.read_rows(11, "data set", "score")]
    assert scores[0] == ("BiasSGD (tuned)", format_mean_rmse([run for run in runs if run.tuning]))
    sparse_runs = [run for run in runs if run.protocol["density"] == 0.8]
    sparse_runs.sort(key=lambda run: run.metrics["rmse"])
    assert scores[1:3] == [(run.label, format_mean_rmse([run])) for run in sparse_runs]

    browser_page.set_viewport_size({"width": 1900, "height": 1100})
    browser_page.get_by_role("button", name="Leaderboard").click()
    browser_page.get_by_role("menu").get_by_text("Sweeps and reports").click()
    assert ui.read_rows(4, "algorithms", "seeds")[3][1:] == ("er_scor, bias_sgd, p_mean", "0, 1")
    ui.open_view("RANK")
    assert [rank for _, rank in ui.read_rows(5, "rank")] == ["1", "2", "1", "2", "3"]
    failed_run = runs[-1]
    ui.open_view("Failures")
    assert ui.read_rows(1, "status") == [(failed_run.title, "failed")]
    assert browser_page.get_by_text(failed_run.reason).first.is_visible()
    ui.open_view("Runs")
    assert ui.read_rows(13, "dataset")[0][0] == failed_run.title

    ranked_run = find_er_scor_run(runs, density=0.8)
    unranked_run = find_er_scor_run(runs, density=0.5)
    (sweep_name,) = ranked_run.membership.sweeps
    row_name = f"ER-SCoR in {sweep_name}"
    ui.open_view("By rating")
    trace = ui.wait_for_trace(row_name, "trace.x.join() == '1,2,3,4,5'")
    expected_rmse = [ranked_run.metrics[f"rmse_by_rating/{rating}"] for rating in trace["x"]]
    assert trace["y"] == pytest.approx(expected_rmse)
    ui.open_view("By degree")
    middle_degree_rmse = ranked_run.metrics["rmse_by_item_degree/middle"]
    ui.wait_for_trace(row_name, f"trace.y.includes({middle_degree_rmse})")
    ui.open_view("By density or setting")
    trace = ui.wait_for_trace(row_name, "trace.x.join() == '50,80'")
    assert trace["y"] == [unranked_run.metrics["rmse"], ranked_run.metrics["rmse"]]
    ui.open_view("Curves")
    trace = ui.wait_for_trace(row_name, "trace.x.length > 10 && trace.x.at(-1) < 5")
    plotted_points = ranked_run.details["curve"][-len(trace["x"]) :]
    start_seconds = plotted_points[0]["seconds"]
    expected_seconds = [point["seconds"] - start_seconds for point in plotted_points]
    assert trace["x"] == pytest.approx(expected_seconds, abs=0.0011)
    assert len(set(trace["x"])) > 1


def insert_rows(connection, table_name, rows):
    for row in rows:
        placeholders = ", ".join("?" * len(row))
        statement = f"INSERT INTO {table_name} ({', '.join(row)}) VALUES ({placeholders})"
        connection.execute(statement, list(row.values()))


def insert_run_copy(connection, original_id, run_copy):
    """Insert `run_copy` into MLflow's tables, with three metrics of the run `original_id`."""

    def select_rows(table_name, condition="TRUE"):
        query = f"SELECT * FROM {table_name} WHERE run_uuid = ? AND {condition}"
        return [dict(row, run_uuid=run_copy.id) for row in connection.execute(query, [original_id])]

    (run_row,) = select_rows("runs")
    run_row["name"] = run_copy.title
    run_row["start_time"] = run_copy.seed
    run_row["artifact_uri"] = run_row["artifact_uri"].replace(original_id, run_copy.id)
    insert_rows(connection, "runs", [run_row])
    for table_name in ("metrics", "latest_metrics"):
        metric_rows = select_rows(table_name, "key IN ('rmse', 'mae', 'fit_seconds')")
        insert_rows(connection, table_name, metric_rows)
    tags = encode_tags(run_copy) | {"mlflow.runName": run_copy.title}
    for table_name, values in (("params", encode_params(run_copy)), ("tags", tags)):
        rows = [
            {"run_uuid": run_copy.id, "key": name, "value": str(value)}
            for name, value in values.items()
        ]
        insert_rows(connection, table_name, rows)


def add_run_copies(server, experiment_id, run):
    """Add `RUN_COPY_COUNT` copies of `run` with other seeds to the server's database and directory.

    This uses SQL, because MLflow's client would take about 30 ms for each copy.

    Returns:
        The copies, with their details in memory.
    """
    artifact_root = server.directory / "mlartifacts" / experiment_id
    template = replace(run, artifacts={DETAILS_FILE: run.artifacts[DETAILS_FILE]}, is_reused=True)
    copies = [
        replace(template, id=f"{seed:032x}", seed=seed, key=f"copy{seed}", used_at=seed)
        for seed in range(1, RUN_COPY_COUNT + 1)
    ]
    with closing(sqlite3.connect(server.directory / "server.db")) as connection, connection:
        connection.row_factory = sqlite3.Row
        for run_copy in copies:
            insert_run_copy(connection, run.id, run_copy)
            shutil.copytree(
                artifact_root / run.id,
                artifact_root / run_copy.id,
                ignore=shutil.ignore_patterns(TAGS_FILE),
                copy_function=os.link,
            )
    return copies


def test_ui_opens_sweep_report_and_runs_by_link_on_server_with_thousand_runs(
    server, browser_page, tmp_path, capsys
):
    results_directory = tmp_path / "results"

    def run_command(*arguments):
        exit_status = run_cli(*arguments, "--results", results_directory)
        output = capsys.readouterr()
        assert exit_status == 0, output
        return output.out

    sweep_arguments = ["run", "cores=1", *SMALL_DATASET_OVERRIDES]
    run_command(*sweep_arguments, "algorithm=p_mean", "algorithm.damping=1", "report=false")
    store = Store(results_directory)
    record_sweep(store, "copies", add_run_copies(server, store.experiment_id, store.runs()[0]))
    run_command(*sweep_arguments, "algorithm=er_scor,p_mean", "seed=0,1", "name=latest")
    runs = store.runs()
    assert len(runs) == 1006
    latest_runs = runs[-4:]
    assert store.client.get_run(runs[-1].id).info.artifact_uri.startswith("mlflow-artifacts:")
    url = run_command("ui", "--no-browser").splitlines()[-1]

    ui = MlflowPage(browser_page, url)
    expected_scores = {
        label: format_mean_rmse([run for run in latest_runs if run.label == label])
        for label in ("ER-SCoR", "P-Mean")
    }
    assert ui.read_rows(4, "score")[:2] == sorted(expected_scores.items(), key=lambda row: row[1])

    ui.open_link("ER-SCoR")
    ui.open_link("Sweep overview")
    ui.open_link("Sweep report")
    expected_prefix = expected_scores["ER-SCoR"][:5]
    expect(ui.artifact_body).to_contain_text(expected_prefix, timeout=BROWSER_TIMEOUT_MS)
    browser_page.get_by_role("tab", name="Overview").click()
    ui.open_link("All 4 runs")
    actual_titles = {title for title, _ in ui.read_rows(4, "Test RMSE")}
    assert actual_titles == {run.title for run in latest_runs}

    ui.open_link(next(run.title for run in runs if run.algorithm == "er_scor"))
    browser_page.get_by_role("tab", name="Artifacts").click()
    browser_page.get_by_text("charts.html").click()
    for expected_text in ("RMSE by iteration", "rmse by rating", "rows of predictions.parquet"):
        expect(ui.artifact_body).to_contain_text(expected_text, timeout=BROWSER_TIMEOUT_MS)

    run_ids = json.dumps([run.id for run in latest_runs], separators=(",", ":"))
    experiment_ids = json.dumps([store.experiment_id])
    browser_page.goto(f"{server.url}/#/compare-runs?runs={run_ids}&experiments={experiment_ids}")
    axes = browser_page.wait_for_function(f"() => {PLOTLY_TRACES_JS}[0]?.dimensions").json_value()
    assert "Test RMSE" in [axis["label"] for axis in axes]

    assert "Report of 1,006 runs" in run_command("report", "--out", tmp_path / "report")
