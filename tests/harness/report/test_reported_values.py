"""Tests of a report's numbers against independent computations from the stored predictions."""

import re
from collections import defaultdict
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from scorbench.evaluation.record import PREDICTIONS_FILE
from scorbench.report.formats.latex import render_latex_table
from scorbench.report.formats.runs_csv import render_runs_csv

DATASET_LABELS = ("Data 0", "Data 1")
TUNED_MODEL_LABEL = "P-Mean (tuned on the paper's grid)"
MODEL_LABELS = ("ER-SCoR", "SCoR", "P-Mean", TUNED_MODEL_LABEL)


def get_displayed_rows(report, table_name):
    return [
        [f"{entry.mark}{entry.text} {entry.uncertainty}".strip() for entry in row]
        for row in report.blocks[table_name].rows
    ]


def get_series(report, figure_name, label):
    first_panel = report.blocks[figure_name].panels[0]
    return next(series for series in first_panel.series if series.label == label)


def read_errors(run):
    frame = run.read_table(PREDICTIONS_FILE)
    return frame.assign(error=frame["prediction"].astype(float) - frame["rating"].astype(float))


def compute_rmse(frame):
    return np.sqrt((frame["error"] ** 2).mean())


def compute_mean_rmse(frames):
    return np.mean([compute_rmse(frame) for frame in frames])


def compute_rmse_by_rating(frames):
    split_values = [
        (frame["error"] ** 2).groupby(frame["rating"]).mean() ** 0.5 for frame in frames
    ]
    return pd.concat(split_values).groupby(level=0).mean()


@pytest.fixture(scope="module")
def error_frames(full_report):
    """The prediction errors of each split that all models share, keyed by data set and model."""
    frames = {dataset: defaultdict(list) for dataset in DATASET_LABELS}
    for run in sorted(full_report.runs, key=lambda run: run.seed):
        has_defaults = run.split == "80/20 hold-out" and not (
            run.conditions or run.changed_settings
        )
        # On the second data set, Bayesian SCoR has only seed 0.
        is_shared_split = run.dataset_label == DATASET_LABELS[0] or run.seed == 0
        if has_defaults and is_shared_split and run.label in MODEL_LABELS:
            model = TUNED_MODEL_LABEL if run.tuning else run.label
            frames[run.dataset_label][model].append(read_errors(run))
    return frames


@pytest.fixture(scope="module")
def first_dataset_frames(error_frames):
    return error_frames[DATASET_LABELS[0]]


@pytest.fixture(scope="module")
def best_model(first_dataset_frames):
    return min(MODEL_LABELS, key=lambda model: compute_mean_rmse(first_dataset_frames[model]))


def test_rmse_table_matches_recomputed_mean_standard_deviation_and_rank(full_report, error_frames):
    actual_rows = {row[0]: row[1:] for row in get_displayed_rows(full_report, "rmse")}
    means = np.empty((len(MODEL_LABELS), len(DATASET_LABELS)))
    for index, model in enumerate(MODEL_LABELS):
        means[index] = [
            compute_mean_rmse(error_frames[dataset][model]) for dataset in DATASET_LABELS
        ]
    ranks = stats.rankdata(means, axis=0).mean(axis=1)
    for model, (first_mean, second_mean), rank in zip(MODEL_LABELS, means, ranks, strict=True):
        deviation = np.std(list(map(compute_rmse, error_frames[DATASET_LABELS[0]][model])), ddof=1)
        assert actual_rows[model] == [
            f"{first_mean:.4f} ± {deviation:.4f}",
            f"{second_mean:.4f}",
            f"{(first_mean + second_mean) / 2:.4f}",
            f"{rank:.2f}",
        ]
    best_rmse = f"{means[:, 0].min():.4f}"
    latex = render_latex_table(full_report.blocks["rmse"])
    assert best_rmse in full_report.document.abstract
    assert rf"\textbf{{{best_rmse}}}" in latex
    assert "uses the 1 of 2 runs" in " ".join(full_report.blocks["rmse"].notes)


def test_mae_table_matches_mae_recomputed_from_predictions(full_report, first_dataset_frames):
    actual_texts = {
        row[0].replace(" for RMSE", ""): row[1] for row in get_displayed_rows(full_report, "mae")
    }
    for model in MODEL_LABELS:
        expected = np.mean([frame["error"].abs().mean() for frame in first_dataset_frames[model]])
        assert actual_texts[model].startswith(f"{expected:.4f} ± ")


def test_tuning_table_matches_recomputed_rmse_change(full_report, first_dataset_frames):
    default_rmse = compute_mean_rmse(first_dataset_frames["P-Mean"])
    tuned_rmse = compute_mean_rmse(first_dataset_frames[TUNED_MODEL_LABEL])
    expected_change = f"{tuned_rmse - default_rmse:+.4f}".replace("-", "−")
    (actual_row,) = get_displayed_rows(full_report, "default-against-tuned")
    assert actual_row[1:4] == [f"{default_rmse:.4f}", f"{tuned_rmse:.4f}", expected_change]


def test_significance_table_interval_matches_user_bootstrap(
    full_report, first_dataset_frames, best_model
):
    user_ids = pd.concat(first_dataset_frames[best_model])["user"].astype(str).unique()
    sampled_indices = np.random.default_rng(1).integers(len(user_ids), size=(4000, len(user_ids)))

    def resample_rmse(frame):
        user_totals = (frame["error"] ** 2).groupby(frame["user"].astype(str)).agg(["sum", "size"])
        sampled_totals = user_totals.reindex(user_ids, fill_value=0).to_numpy()[sampled_indices]
        squared_errors, counts = sampled_totals.sum(axis=1).T
        return np.sqrt(squared_errors / counts)

    means = {}
    resampled_means = {}
    for model, frames in first_dataset_frames.items():
        means[model] = compute_mean_rmse(frames)
        resampled_means[model] = np.mean([resample_rmse(frame) for frame in frames], axis=0)
    actual_rows = {row[0]: row[1:3] for row in get_displayed_rows(full_report, "significance")}
    assert actual_rows[best_model][0] == "best"
    for model in set(MODEL_LABELS) - {best_model}:
        difference_text, p_value_text = actual_rows[model]
        numbers = re.findall(r"-?\d\.\d+", difference_text.replace("−", "-"))
        actual_difference, *actual_interval = map(float, numbers)
        resampled_differences = resampled_means[model] - resampled_means[best_model]
        expected_interval = np.quantile(resampled_differences, [0.025, 0.975])
        tolerance = 0.1 * np.ptp(expected_interval)
        assert actual_difference == pytest.approx(means[model] - means[best_model], abs=6e-5)
        assert actual_interval == pytest.approx(expected_interval, abs=tolerance)
        assert p_value_text == "–"  # Two seeds are too few for a p-value.


def test_rating_breakdown_matches_rmse_recomputed_from_predictions(
    full_report, first_dataset_frames, best_model
):
    expected = {
        model: compute_rmse_by_rating(first_dataset_frames[model]) for model in MODEL_LABELS
    }
    series = get_series(full_report, "rmse-by-rating", "P-Mean")
    assert series.x == pytest.approx(expected[best_model].index.tolist())
    assert series.y == pytest.approx((expected["P-Mean"] - expected[best_model]).tolist())
    rows = {row[0]: row[1:6] for row in get_displayed_rows(full_report, "rmse-by-rating-table")}
    for model in MODEL_LABELS:
        assert rows[model] == [f"{value:.4f}" for value in expected[model]]


def test_error_figures_match_numpy_histograms_of_absolute_errors(full_report, first_dataset_frames):
    absolute_errors = pd.concat(first_dataset_frames["ER-SCoR"])["error"].abs()
    counts, _ = np.histogram(absolute_errors, [0, 0.5, 1, 1.5, 2, np.inf])
    expected_shares = 100 * counts / len(absolute_errors)
    assert get_series(full_report, "error-histogram", "ER-SCoR").y == pytest.approx(expected_shares)
    expected_density, _ = np.histogram(absolute_errors, 40, (0, 4), density=True)
    assert get_series(full_report, "error-density", "ER-SCoR").y == pytest.approx(expected_density)


def test_dimensions_sweep_matches_rmse_recomputed_from_predictions(full_report):
    runs_by_dimensions = {
        run.settings["dimensions"]: run
        for run in full_report.runs
        if run.algorithm == "er_scor"
        and run.dataset == "data_1"
        and run.seed == 0
        and run.split == "80/20 hold-out"
        and not run.conditions
        and "offset" not in run.changed_settings
    }
    expected = [compute_rmse(read_errors(runs_by_dimensions[count])) for count in (2, 4, 16)]
    (actual_row,) = get_displayed_rows(full_report, "rmse-by-dimensions-table")
    assert actual_row[2:] == [f"{value:.4f}" for value in expected]
    assert full_report.blocks["rmse-by-dimensions"].panels[0].series[0].y == pytest.approx(expected)


def test_interval_table_matches_recomputed_coverage_and_width(full_report):
    frame = read_errors(next(run for run in full_report.runs if run.algorithm == "bayes_scor"))
    coverage = frame["rating"].between(frame["low"], frame["high"]).mean()
    mean_width = (frame["high"] - frame["low"]).mean()
    expected_row = ["Bayesian SCoR", f"{coverage:.1%}", f"{mean_width:.2f}"]
    assert get_displayed_rows(full_report, "intervals") == [expected_row]


def test_render_runs_csv_matches_metrics_recomputed_from_predictions(full_report):
    csv_file = BytesIO(render_runs_csv(full_report.runs))
    table = pd.read_csv(csv_file, dtype={"run_id": str}).set_index("run_id")
    assert len(table) == len(full_report.runs)
    assert {"dataset", "algorithm", "seed", "params", "n_train", "fit_seconds"} < set(table)
    for run in full_report.runs:
        row = table.loc[run.id]
        assert row["status"] == run.status
        if run.status == "finished":
            frame = read_errors(run)
            top_rating_rmse = compute_rmse(frame[frame["rating"] == 5])
            assert row["rmse"] == pytest.approx(compute_rmse(frame))
            assert row["n_test"] == len(frame)
            assert row["rmse_by_rating/5"] == pytest.approx(top_rating_rmse)
        if run.tuning:
            assert row["params"] in ('{"damping": 1.0}', '{"damping": 4.0}')
