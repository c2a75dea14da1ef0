"""The examples of the docs run: those of this version, and those of each release.

A release's examples are stored in tests/fixtures/released_docs, so they need no git history.
"""

import gzip
import os
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest

import scorbench
import scorbench_models
from commands import plan_specs, run_cli
from project_paths import PROJECT_ROOT
from scorbench.cli.arguments import build_parser
from scorbench_models import TimedBayesSCoR
from synthetic_ratings import make_ratings_frame

pytestmark = pytest.mark.system

RELEASES = ["0.1.0", "0.2.0"]
VERSIONS = [*RELEASES, "current"]
EXPECTED_PYTHON_BLOCK_COUNTS = {"0.1.0": 13, "0.2.0": 27}
EXAMPLE_IDS = {"u0": "ann", "u3": "bob", "u5": "ada", "i0": "Heat", "i2": "Up"}
# The other commands need published data sets or stored sweeps, so they are only planned or parsed.
EXECUTED_COMMANDS = ("list", "train", "recommend", "predict", "split", "score")
BACKTEST_GUIDE = "docs/guides/backtest.md"
RETAIL_ARCHIVE = "online+retail.zip"


def read_pages(version):
    """Return the Markdown of each page of `version`, by path."""
    if version == "current":
        paths = [PROJECT_ROOT / "README.md", *sorted(PROJECT_ROOT.glob("docs/**/*.md"))]
        return {str(path.relative_to(PROJECT_ROOT)): path.read_text() for path in paths}
    text = (PROJECT_ROOT / f"tests/fixtures/released_docs/{version}.md").read_text()
    _, *paths_and_pages = re.split(r"<!-- page --> (\S+)", text)
    return dict(zip(paths_and_pages[::2], paths_and_pages[1::2], strict=True))


def extract_code_blocks(page, *languages):
    blocks = re.findall(r"```(\w*)\n(.*?)```", page, re.DOTALL)
    return [code for language, code in blocks if language in languages]


def extract_shell_lines(page):
    return "".join(extract_code_blocks(page, "sh", "")).replace("\\\n", "").splitlines()


def extract_commands(page):
    """Return the arguments of each `scorbench` command on `page`."""
    lines = [line for line in extract_shell_lines(page) if line.startswith("scorbench ")]
    return [shlex.split(line, comments=True)[1:] for line in lines]


def make_example_namespace():
    """Return the variables that the examples use without defining them."""
    frame = make_ratings_frame().replace(EXAMPLE_IDS).replace(r"^[ui](?=\d)", "", regex=True)
    frame = frame.replace({"item": {"58": "181", "59": "258"}})
    return {
        "__name__": __name__,
        "frame": frame.assign(timestamp=10**9 + 3600 * frame.index, Customer=frame["user"]),
        "user": "ann",
        "users": ["ann", "bob"],
        "items": ["Heat", "Up"],
        "ratings": [5, 2],
        "times": [10**9, 10**9],
        "numpy": np,
        "TimedBayesSCoR": TimedBayesSCoR,  # The docs of 0.2.0 omit this import.
        "seed": 0,
        "n": 10,
    }


def write_example_configs(pages, directory):
    """Write the files of the config directory `mine`, which the pages show."""
    for path, page in pages.items():
        files = re.findall(r"`(mine/\S+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL)
        if path.endswith("/sweeps.md"):
            files.append(("mine/experiment/quick.yaml", *extract_code_blocks(page, "yaml")))
        for relative_path, content in files:
            (directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
            (directory / relative_path).write_text(content)


def write_external_predictions(path):
    pd.read_csv("split/test.csv")[["user", "item"]].assign(prediction=3).to_csv(path, index=False)


def write_retail_workbook():
    """Write synthetic invoice lines in the form of Online Retail: a workbook in a zip archive."""
    rng = np.random.default_rng(0)
    line_count = 3000
    # As in the publisher's workbook, a code is a number unless it has a letter.
    codes = ["85123A", "85099B", "POST", 84879, 47566, 23203, 23084, *range(10000, 10060)]
    customers = rng.integers(12000, 12080, line_count)
    code_indices = (8 * (customers % 8) + rng.geometric(0.1, line_count)) % len(codes)
    minutes = np.sort(rng.integers(100 * 24 * 60, size=line_count))
    lines = pd.DataFrame(
        {
            "InvoiceNo": 500_000 + np.arange(line_count),
            "StockCode": [codes[index] for index in code_indices],
            "Description": [f"PRODUCT {index}" for index in code_indices],
            "Quantity": rng.choice([-1, 1, 2, 6, 12, 24], line_count),
            "InvoiceDate": pd.Timestamp("2011-01-01") + pd.to_timedelta(minutes, "min"),
            "UnitPrice": 2.55,
            "CustomerID": np.where(rng.random(line_count) < 0.2, np.nan, customers),
            "Country": "United Kingdom",
        }
    )
    with zipfile.ZipFile(RETAIL_ARCHIVE, "w") as archive:
        lines.to_excel("Online Retail.xlsx", sheet_name="Online Retail", index=False)
        archive.write("Online Retail.xlsx")


def run_backtest_guide():
    """Run the guide's commands, check their outputs, and return the scores with repeats."""
    for line in extract_shell_lines(read_pages("current")[BACKTEST_GUIDE]):
        if line.startswith("scorbench "):
            assert run_cli(*shlex.split(line)[1:]) == 0, line
        else:
            subprocess.run(line, shell=True, check=True)

    results = scorbench.open_results("results")
    assert results.runs["status"].tolist() == ["finished"] * 3 * (4 + 5)  # Windows x models.
    assert Path("results/report/report.pdf").exists()
    task_runs = results.select(exclude_seen=False)
    scores = task_runs.runs.groupby("algorithm")["ndcg_at_10"].mean()
    winning_run = task_runs.select(algorithm=scores.idxmax()).records[0]
    model = scorbench_models.load("retail.npz")
    assert (model.get_settings(), model.exclude_seen) == (winning_run.params, False)

    lists = pd.read_csv("next_week.csv", dtype={"user": str, "item": str})
    assert list(lists) == ["user", "item", "rank", "score", "cold", "title"]
    assert lists["user"].value_counts().tolist() == [5] * model.train_.n_users
    stock = Path("stock.txt").read_text().split()
    assert lists["item"].isin(stock).all()
    assert not model.recommend(n=5)["item"].isin(stock).all()
    return scores


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """A working directory with the data files that the examples name."""
    monkeypatch.chdir(tmp_path)
    frame = make_ratings_frame().replace(r"^u", "", regex=True)
    frame.assign(timestamp=10**9 + 3600 * frame.index).to_csv("ratings.csv", index=False)
    frame[["user", "item"]].head().to_csv("pairs.csv", index=False)
    purchases = frame.rename(columns={"rating": "quantity"})
    purchases.to_csv("online-retail.tsv.gz", sep="\t", index=False)
    Path(RETAIL_ARCHIVE).touch()  # Outside the tests of its guide, its commands are only planned.
    yield tmp_path
    sys.modules.pop("item_mean", None)


def test_example_notebook_plots_tunes_and_writes_a_report(tmp_path):
    notebook = nbformat.read(PROJECT_ROOT / "docs" / "example.ipynb", 4)
    resources = {"metadata": {"path": tmp_path}}
    nbclient.NotebookClient(notebook, resources=resources, timeout=600).execute()
    outputs = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())
    ]
    assert any("image/png" in output for output in outputs)
    assert any("ItemMean (tuned)" in output.get("text/html", "") for output in outputs)
    runs = pd.read_csv(tmp_path / "report" / "runs.csv")
    assert runs["status"].tolist() == ["finished"] * 12
    assert runs["tuning_seconds"].notna().all()
    assert [path.name for path in tmp_path.iterdir()] == ["report"]


def test_readme_example_prints_a_leaderboard_without_any_setup(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (code,) = extract_code_blocks(read_pages("current")["README.md"], "python")
    exec(code, {})
    assert "Bayesian SCoR" in capsys.readouterr().out


def test_tutorial_commands_write_a_report_and_recommendations(working_directory):
    """The tutorial runs with two trials in place of twenty. Other tests start the UI."""
    page = read_pages("current")["docs/tutorial.md"].replace("trials=0,20", "trials=0,2")
    for arguments in extract_commands(page):
        if arguments != ["ui"]:
            assert run_cli(*arguments) == 0
    assert {"ease", "bayes_scor"} <= set(pd.read_csv("paper/runs.csv")["algorithm"])
    assert pd.read_csv("lists.csv")["rank"].max() == 10


def test_backtest_guide_reads_a_workbook_and_writes_lists_within_the_stock(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_retail_workbook()
    run_backtest_guide()


@pytest.mark.real_data
def test_backtest_guide_on_online_retail_beats_popularity(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (
        gzip.open(Path(os.environ["SCORBENCH_DATA"], "online-retail.tsv.gz")) as file,
        zipfile.ZipFile(RETAIL_ARCHIVE, "w") as archive,
    ):
        archive.writestr("Online Retail.tsv", file.read())
    scores = run_backtest_guide()
    assert scores.max() > 2 * scores[["popular", "recent_popular"]].max()
    assert pd.read_csv("next_week.csv")["user"].nunique() == 4326


@pytest.mark.parametrize("version", VERSIONS)
def test_python_examples_run_without_error(version, working_directory, results):
    assert run_cli("run", "algorithm=p_mean", "report=false", "--results", results) == 0
    pages = read_pages(version)
    if version == "current":
        del pages["README.md"]  # It has a test of its own.
        assert "scorbench.compare(" in pages["docs/guides/python.md"]
    else:
        block_count = sum(len(extract_code_blocks(page, "python")) for page in pages.values())
        assert block_count == EXPECTED_PYTHON_BLOCK_COUNTS[version]
    for path, page in pages.items():
        namespace = make_example_namespace()
        for code in extract_code_blocks(page, "python"):
            exec(compile(code.replace("100_000", "1000"), path, "exec"), namespace)


@pytest.mark.parametrize("version", VERSIONS)
def test_documented_commands_are_accepted(version, working_directory):
    pages = read_pages(version)
    write_example_configs(pages, working_directory)
    commands = [arguments for page in pages.values() for arguments in extract_commands(page)]
    assert len(commands) > 20
    for arguments in [*commands, ["run", "--config-dir", "mine", "experiment=quick"]]:
        options, remaining_arguments = build_parser().parse_known_args(arguments)
        if arguments[0] == "run":
            assert plan_specs(
                *options.overrides,
                *remaining_arguments,
                data=options.data,
                test=options.test,
                config_dir=options.config_dir,
            )
        elif arguments[0] in EXECUTED_COMMANDS and not needs_stored_sweep(arguments):
            if arguments[0] == "score":
                write_external_predictions(arguments[2])
            assert run_cli(*arguments) == 0, arguments
        else:
            assert not remaining_arguments


def needs_stored_sweep(arguments):
    """Return whether the command trains from a sweep, or reads the model of such a command."""
    is_model_missing = arguments[0] == "recommend" and not Path(arguments[1]).exists()
    is_from_sweep = is_model_missing and arguments[1] in ("model.npz", "retail.npz")
    return "--sweep" in arguments or is_from_sweep
