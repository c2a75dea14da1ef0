"""Tests that every output shows the windows, tasks and new users of an executed backtest."""

from io import BytesIO
from itertools import pairwise

import pandas as pd
import pytest

import scorbench
from scorbench.data.splits import Rolling
from scorbench.report.contents import compose_document
from scorbench.report.context import ReportContext
from scorbench.report.formats.runs_csv import render_runs_csv
from scorbench.tracking.encoding import encode_params
from scorbench.tracking.ui.run_page import RUN_PAGE_FILE, render_pages
from scorbench.tracking.ui.summary_rows import build_summary_rows
from scorbench_models import InputError
from synthetic_events import DAY, DAY_COUNT, START_TIME, make_event_frame
from synthetic_runs import make_run

WINDOW_STARTS = ["2024-02-27", "2024-02-28", "2024-02-29"]
WINDOW_BOUNDS = pd.date_range(WINDOW_STARTS[0], periods=4, tz="UTC")
WITH_REPEATS = {"exclude_seen": False}


@pytest.fixture(scope="module")
def events():
    """Sixty days of events. Every fifth user has none before one of the last three days."""
    frame = make_event_frame(event_count=4000, user_count=100)
    user_numbers = frame["user"].str.removeprefix("u").astype(int)
    first_times = START_TIME + DAY * (DAY_COUNT - 1 - user_numbers % 3)
    return frame[(user_numbers % 5 > 0) | (frame["timestamp"] >= first_times)]


@pytest.fixture(scope="module")
def backtest(events):
    split = Rolling(horizon="1d", end="2024-03-01")
    return scorbench.compare(events, "popular", split=split, cores=1)


@pytest.fixture(scope="module")
def document(backtest):
    return compose_document(ReportContext(backtest.records))


@pytest.fixture(scope="module")
def user_counts(events):
    """The number of known and of new test users in each window, computed from `events`."""
    times = pd.to_datetime(events["timestamp"], unit="s", utc=True)
    counts = []
    for start, end in pairwise(WINDOW_BOUNDS):
        test_users = set(events.loc[times.between(start, end, "left"), "user"])
        known_users = test_users & set(events.loc[times < start, "user"])
        counts.append([len(known_users), len(test_users - known_users)])
    return counts


def get_scores(backtest, metric_name="ndcg_at_10"):
    """Return the metric of "popular" in each window of the task with repeats."""
    runs = backtest.select(algorithm="popular", setting=WITH_REPEATS).records
    return [run.metrics[metric_name] for run in sorted(runs, key=lambda run: run.fold)]


def read_table(document, stem):
    """Return the entries of the table of `stem` in the task with repeats, as a DataFrame."""
    name = f"{stem}-rolling-end-2024-03-01-exclude-seen-false-horizon-1d"
    (table,) = (table for table in document.tables if table.name == name)
    rows = [
        [entry.text if entry.value is None else entry.value for entry in row] for row in table.rows
    ]
    return pd.DataFrame(rows, columns=[column.title for column in table.columns])


def test_build_window_frame_returns_periods_user_counts_and_scores(backtest, user_counts):
    frame = backtest.windows()
    frame = frame[frame["dataset"].str.endswith("with repeats") & (frame["model"] == "Popular")]
    assert frame["window"].tolist() == [1, 2, 3]
    assert list(zip(frame["start"], frame["end"], strict=True)) == list(pairwise(WINDOW_BOUNDS))
    assert frame[["users", "new_users/count"]].to_numpy().tolist() == user_counts
    for metric_name in ("ndcg_at_10", "new_users/ndcg_at_10"):
        assert frame[metric_name].tolist() == get_scores(backtest, metric_name)


def test_build_window_frame_rejects_runs_without_backtest():
    with pytest.raises(InputError, match="split=rolling"):
        scorbench.Results([make_run("a")]).windows()


def test_build_lists_frame_returns_new_users_apart_from_known_users(backtest, user_counts):
    selected_results = backtest.select(algorithm="popular", setting=WITH_REPEATS)
    actual_counts = [
        selected_results.lists(new_users=for_new_users).groupby("fold")["user"].nunique()
        for for_new_users in (False, True)
    ]
    assert pd.concat(actual_counts, axis=1).to_numpy().tolist() == user_counts


def test_build_windows_section_shows_each_window(backtest, document, user_counts):
    periods = read_table(document, "windows-ndcg-at-10")
    assert periods["Start"].tolist() == WINDOW_STARTS
    assert periods[["Users", "New users"]].to_numpy().tolist() == user_counts
    scores = read_table(document, "ndcg-at-10-by-test-window-table").set_index("Model")
    assert scores.loc["Popular", WINDOW_STARTS].tolist() == get_scores(backtest)
    _, figure = (figure for figure in document.figures if "by-test-window" in figure.name)
    (panel,) = figure.panels
    assert panel.x_categories == WINDOW_STARTS
    assert {series.label: series.y for series in panel.series}["Popular"] == get_scores(backtest)


def test_build_new_users_section_shows_mean_over_windows(backtest, document):
    scores = read_table(document, "new-users").set_index("Model")["nDCG"]
    assert scores["Popular"] == pytest.approx(sum(get_scores(backtest, "new_users/ndcg_at_10")) / 3)


def test_compose_document_states_winner_and_repeat_share_of_both_tasks(backtest, document):
    share = sum(get_scores(backtest, "repeat_share")) / 3
    assert document.abstract.count(" is best with nDCG@10") == 2
    assert ", new to the user (" in document.abstract
    assert f"{share:.0%} repeats excluded)" in document.abstract
    assert f"{share:.0%} repeats)" in document.abstract
    assert f"{share:.1%} of the held-out pairs are repeats, which are tested" in str(backtest)
    titles = [table.title for table in document.tables if table.name.startswith("top-n")]
    assert ["not in the user's train set" in title for title in titles] == [True, False]


def test_leaderboard_marks_time_aware_baselines(backtest):
    assert set(backtest.table().index) == {
        "Popular",
        "Recent popular (reads time)",
        "Personal frequency (reads time)",
    }


def test_build_summary_rows_logs_new_users_and_window_series(backtest, user_counts):
    rows = [row for row in build_summary_rows(backtest.records, "") if row.model_label == "Popular"]
    _, score_row, new_item_row, repeat_row = (row.payload for row in rows)
    assert score_row.metrics["new_users"] == round(sum(count for _, count in user_counts) / 3, 1)
    expected_score = sum(get_scores(backtest, "new_users/ndcg_at_10")) / 3
    assert score_row.metrics["new_user_score"] == round(expected_score, 4)
    assert new_item_row.params["protocol"].endswith(", new to the user")
    (points,) = (points for name, points in repeat_row.series.items() if "_by_test_window/" in name)
    assert [(point.step, point.value) for point in points] == list(
        enumerate(get_scores(backtest), start=1)
    )


def test_run_outputs_include_window_bounds(backtest):
    run = next(run for run in backtest.records if run.fold == 1)
    frame = pd.read_csv(BytesIO(render_runs_csv([run, make_run("a")])), keep_default_na=False)
    assert frame["window_start"].tolist() == [WINDOW_STARTS[1], ""]
    assert encode_params(run)["window_end"] == WINDOW_STARTS[2]
    page_html = render_pages(run)[RUN_PAGE_FILE].decode()
    assert "The window is 2024-02-28 to 2024-02-29" in page_html
    assert "new_user_lists.parquet" in page_html


def test_every_output_states_tied_share_of_leave_one_out(events):
    results = scorbench.compare(events, "popular", split="leave_one_out", exclude_seen=True)
    tied_share = results.records[0].metrics["tied_share"]
    phrase = f"{tied_share:.1%} of the test events are tied in time"
    assert phrase in str(results)
    assert results.table().filter(like="tied share").iloc[0, 0] == tied_share
    score_row, *_ = build_summary_rows(results.records, "")
    assert score_row.payload.metrics["tied_share"] == round(tied_share, 4)
    document = compose_document(ReportContext(results.records))
    assert f"{tied_share:.0%} of test events tied in time" in document.abstract
    score_blocks = [block for block in document.tables + document.figures if "@10" in block.title]
    assert len(score_blocks) > 3
    assert all(phrase in block.caption for block in score_blocks)
