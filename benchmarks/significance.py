"""A/A test: how often a model differs "significantly" from itself under other model seeds.

    python benchmarks/significance.py [--cache DIR] [ALGORITHM ...]
    python benchmarks/significance.py --backtest

Needs ML-100K. Each trial draws two disjoint groups of one model's fits and tests them as two
models. The control is a bootstrap over users alone, on the same trials.

`--backtest` needs no data. It simulates the per-user scores of backtests, and its control is the
test over users and seeds, which ignores the windows.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import ndtr

import scorbench
from scorbench.analysis.statistics import (
    SIGNIFICANCE_LEVEL,
    compare_with_competitors,
    summarize_runs,
)
from scorbench.data.dataset import Dataset
from scorbench.data.splits import Holdout
from scorbench.data.splits.base import SplitRows
from scorbench.evaluation.metrics import NDCG, RMSE, Metric
from scorbench.evaluation.user_metrics import compute_user_totals

RATING_ALGORITHMS = (
    *("als", "als_coord", "als_wr", "bayes_scor", "bias_sgd", "bias_sgd2", "dtec", "enriched_ae"),
    *("er_scor", "er_scor_fast", "er_scor_pu", "er_scor_pu_d0", "nmf", "rbm", "scor", "sgd"),
    "ui2vec",
)
TOP_N_ALGORITHMS = ("ials", "implicit_als", "implicit_bpr")
SLOW_ALGORITHMS = ("choice", "myfm", "svdpp")  # run only if named, and on the fixed split
SEED_COUNTS = (1, 3, 5)
SEED_POOL_SIZE = 10  # model seeds on the fixed split, and splits with two model seeds each
TRIAL_COUNT = 100
RESAMPLE_COUNT = 1000
FIXED_SPLIT = "fixed"
VARYING_SPLIT = "varying"

BACKTEST_TRIAL_COUNT = 1000
BACKTEST_SEED_COUNT = 3
BACKTEST_USER_COUNT = 200
ACTIVE_USER_SHARE = 0.5  # of the users, in each window

Fit = tuple[int, int]  # the split seed and the model seed


@dataclass(frozen=True, kw_only=True)
class PinnedHoldout(Holdout):
    """A hold-out that follows `split_seed`, so that the run's seed sets only the model."""

    split_seed: int = 0

    def split_indices(self, dataset: Dataset, seed: int, fold: int = 0) -> SplitRows:
        return super().split_indices(dataset, self.split_seed, fold)


@dataclass(frozen=True)
class BacktestScenario:
    """The standard deviations of the terms in one model's score for one user, window and seed.

    A term for each user and window, with a standard deviation of 1, is always present.
    """

    name: str
    window_std: float = 0
    user_std: float = 0
    seed_std: float = 0
    fit_std: float = 0  # for each window and seed
    window_correlation: float = 0  # of consecutive windows
    window_count: int = 3
    model_count: int = 2
    lead: float = 0  # the true advantage of the first model


BACKTEST_SCENARIOS = (
    BacktestScenario("noise only"),
    BacktestScenario("windows, weak", window_std=0.1),
    BacktestScenario("windows, strong", window_std=0.5),
    BacktestScenario("windows, strong, 6 windows", window_std=0.5, window_count=6),
    BacktestScenario("windows, strong, 5 models", window_std=0.5, model_count=5),
    BacktestScenario("recurring users", user_std=3),
    BacktestScenario("seeds", seed_std=0.5),
    BacktestScenario("fits", fit_std=0.5),
    BacktestScenario("all sources", window_std=0.3, user_std=2, seed_std=0.3, fit_std=0.3),
    BacktestScenario("windows, correlated by 0.5", window_std=0.5, window_correlation=0.5),
    BacktestScenario("true lead 0.5, weak windows", window_std=0.1, lead=0.5),
    BacktestScenario("true lead 0.5, 6 weak windows", window_std=0.1, lead=0.5, window_count=6),
)


def get_metric(algorithm: str) -> Metric:
    return NDCG.with_cutoff(10) if algorithm in (*TOP_N_ALGORITHMS, "choice") else RMSE


def load_totals(cache_directory: Path, algorithm: str, fit: Fit) -> pd.DataFrame:
    """Return the per-user totals of one fit, which is executed unless it is cached."""
    split_seed, model_seed = fit
    path = cache_directory / f"{algorithm}-{split_seed}-{model_seed}.parquet"
    if not path.exists():
        split = PinnedHoldout(split_seed=split_seed)
        results = scorbench.compare("ml_100k", algorithm, seed=model_seed, split=split, cores=1)
        compute_user_totals(results.records[0], get_metric(algorithm)).to_parquet(path)
    return pd.read_parquet(path).rename(index=int)  # Integer ids are faster to group by.


def draw_trials(design: str, seed_count: int) -> Iterator[list[list[Fit]]]:
    """Yield pairs of disjoint groups of fits. Fits at the same index share their split."""
    rng = np.random.default_rng(0)
    for _ in range(TRIAL_COUNT):
        order = rng.permutation(SEED_POOL_SIZE).tolist()
        if design == FIXED_SPLIT:
            yield [[(0, seed) for seed in order[side::2][:seed_count]] for side in (0, 1)]
        else:
            swaps = rng.integers(2, size=SEED_POOL_SIZE).tolist()
            yield [
                [(split, 2 * split + (swaps[split] ^ side)) for split in order[:seed_count]]
                for side in (0, 1)
            ]


@cache
def draw_user_weights(user_count: int) -> np.ndarray:
    probabilities = np.full(user_count, 1 / user_count)
    return np.random.default_rng(0).multinomial(user_count, probabilities, RESAMPLE_COUNT) * 1.0


def is_significant_over_users(groups: Sequence[Sequence[pd.DataFrame]], power: float) -> bool:
    """Apply the control: pool the runs, resample users."""
    pooled = [pd.concat(group).groupby(level=0).sum()[["total", "count"]] for group in groups]
    columns = pd.concat(pooled, axis=1).to_numpy(np.float64)
    sums = np.vstack([columns.sum(axis=0), draw_user_weights(len(columns)) @ columns])
    differences = np.subtract(*((sums[:, ::2] / sums[:, 1::2]) ** power).T)
    return bool(2 * ndtr(-abs(differences[0]) / differences[1:].std(ddof=1)) < SIGNIFICANCE_LEVEL)


def measure_false_positives(cache_directory: Path, algorithm: str) -> Iterator[dict[str, object]]:
    """Yield both tests' rates for each design and number of seeds."""
    load = cache(partial(load_totals, cache_directory, algorithm))
    power = get_metric(algorithm).power
    for design in (FIXED_SPLIT,) if algorithm in SLOW_ALGORITHMS else (FIXED_SPLIT, VARYING_SPLIT):
        for seed_count in SEED_COUNTS:
            outcomes = []
            for trial in draw_trials(design, seed_count):
                groups = [list(map(load, fits)) for fits in trial]
                model, competitor = (summarize_runs(group, power) for group in groups)
                (difference,) = compare_with_competitors(model, [competitor], range(seed_count))
                outcomes.append(
                    (difference.is_significant, is_significant_over_users(groups, power))
                )
            rate, control_rate = np.mean(outcomes, axis=0)
            case = {"algorithm": algorithm, "split": design, "seeds": seed_count}
            yield case | {"users and seeds": 100 * rate, "users only": 100 * control_rate}


def sample_backtest_totals(
    scenario: BacktestScenario, is_active: np.ndarray, lead: float, rng: np.random.Generator
) -> list[pd.DataFrame]:
    """Return one model's per-user totals in each run, ordered by seed and then by window."""
    window_indices = np.arange(scenario.window_count)
    correlations = scenario.window_correlation ** abs(window_indices[:, None] - window_indices)
    window_terms = np.linalg.cholesky(correlations) @ rng.normal(size=scenario.window_count)
    scores = (  # The shape is (seeds, windows, users).
        lead
        + scenario.window_std * window_terms[:, None]
        + rng.normal(0, scenario.user_std, BACKTEST_USER_COUNT)
        + rng.normal(0, scenario.seed_std, (BACKTEST_SEED_COUNT, 1, 1))
        + rng.normal(0, scenario.fit_std, (BACKTEST_SEED_COUNT, scenario.window_count, 1))
        + rng.normal(size=is_active.shape)
    )
    return [
        pd.DataFrame({"total": user_scores[mask], "count": 1}, np.flatnonzero(mask))
        for seed_scores in scores
        for user_scores, mask in zip(seed_scores, is_active, strict=True)
    ]


def measure_backtest_wins(scenario: BacktestScenario) -> dict[str, float]:
    """Return the percentage of trials with a significant winner, with and without the windows."""
    rng = np.random.default_rng(0)
    seeds = np.repeat(range(BACKTEST_SEED_COUNT), scenario.window_count).tolist()
    windows = list(range(scenario.window_count)) * BACKTEST_SEED_COUNT
    windows_by_test = {"users, seeds and windows": windows, "users and seeds": []}
    win_counts = dict.fromkeys(windows_by_test, 0)
    for _ in range(BACKTEST_TRIAL_COUNT):
        is_active = rng.random((scenario.window_count, BACKTEST_USER_COUNT)) < ACTIVE_USER_SHARE
        models = [
            summarize_runs(sample_backtest_totals(scenario, is_active, lead, rng), 1, windows)
            for lead in [scenario.lead] + [0] * (scenario.model_count - 1)
        ]
        best_model, *competitors = sorted(models, key=lambda model: -model.run_values.mean())
        for test_name, test_windows in windows_by_test.items():
            margins = compare_with_competitors(best_model, competitors, seeds, test_windows)
            win_counts[test_name] += all(margin.is_significant for margin in margins)
    return {name: 100 * count / BACKTEST_TRIAL_COUNT for name, count in win_counts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("algorithms", nargs="*")
    parser.add_argument("--cache", type=Path, help="keep the per-user totals here, to reuse")
    parser.add_argument("--backtest", action="store_true", help="simulate backtests instead")
    arguments = parser.parse_args()
    if arguments.backtest:
        wins = {scenario.name: measure_backtest_wins(scenario) for scenario in BACKTEST_SCENARIOS}
        print("Significant wins (%), which are false unless there is a true lead")
        print(pd.DataFrame(wins).T.to_string(float_format="%.1f"))
        return
    algorithms = arguments.algorithms or (*RATING_ALGORITHMS, *TOP_N_ALGORITHMS)
    rows = []
    with TemporaryDirectory() as temporary_directory:
        cache_directory = arguments.cache or Path(temporary_directory)
        cache_directory.mkdir(parents=True, exist_ok=True)
        for algorithm in algorithms:
            rows += measure_false_positives(cache_directory, algorithm)
    rates = pd.DataFrame(rows).set_index(["algorithm", "split", "seeds"])
    print("False positives (%) for each algorithm")
    print(rates.unstack(["split", "seeds"]).to_string(float_format="%.1f", na_rep="-"))
    # One algorithm's trials share their fits, so only the algorithms are independent.
    print("\nTheir mean, its standard error over the algorithms, and the maximum")
    summary = rates.groupby(["split", "seeds"]).agg(["mean", "sem", "max"])
    print(summary.to_string(float_format="%.1f"))


if __name__ == "__main__":
    main()
