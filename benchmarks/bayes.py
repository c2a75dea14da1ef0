"""Bayesian SCoR: fit time beside the last release and myFM, fold-in, and an ablation.

python benchmarks/bayes.py release race placement          # ML-1M; placement is fold-in
python benchmarks/bayes.py --no-myfm                       # the same, some minutes faster
python benchmarks/bayes.py ablation --dataset ml_100k      # on a validation set
"""

import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd

from scorbench.evaluation.metrics import RMSE
from scorbench_models import BayesSCoR, Ratings, Recommender
from scorbench_models.base.prediction import convert_to_ratings, get_pair_indices
from scorbench_models.baselines import myfm_svdpp
from scorbench_models.runtime.threads import ThreadPool
from timing import (
    WARM_UP_RATING_COUNT,
    create_parser,
    install_release,
    load_split,
    plan_spec,
    time_call,
)

MYFM_DIMENSIONS = 32
MYFM_RMSE = 0.8249  # About what myFM reaches with those dimensions on ML-1M's default split.
FOLD_IN_USER_COUNT = 100
FOLD_IN_RATING_COUNT = 20
VALIDATION_SHARE = 0.15
DEFAULT_SECTIONS = ("release", "race", "placement")
SECTIONS = (*DEFAULT_SECTIONS, "ablation")

# Each version's interpreter runs this. It prints the seconds, the step count and the test RMSE.
FIT_SCRIPT = """
import sys, pandas as pd
from scorbench_models import BayesSCoR
train, test = (pd.read_csv(path) for path in sys.argv[1:3])
model = BayesSCoR(threads=int(sys.argv[3])).fit(train[:200]).fit(train)  # The first compiles.
errors = model.predict(test.user, test.item) - test.rating
print(model.fit_seconds_, model.iterations_, (errors**2).mean() ** 0.5)
"""

# Each variant's hyperparameters, and the module constants that it patches.
ABLATION_VARIANTS: dict[str, tuple[dict[str, float], dict[str, float]]] = {
    "the model": ({}, {}),
    "no landmark features": ({}, {"features.MAX_LANDMARK_FEATURES": 0}),
    "no singular vectors either": (
        {},
        {"features.MAX_LANDMARK_FEATURES": 0, "features.MAX_SPECTRAL_FEATURES": 0},
    ),
    "the same fixed cutpoints for all users": ({}, {"chain.GAP_VARIANCE": 1e-8}),
    "the same sharpness for all nodes": ({}, {"chain.SHARPNESS_VARIANCE": 1e-8}),
    "no momentum": ({}, {"chain.MOMENTUM": 0.0}),
    "tolerance=0.005": ({"tolerance": 0.005}, {}),
    "tolerance=0.0003": ({"tolerance": 0.0003}, {}),
}


class CurvePoint(NamedTuple):
    fit_seconds: float
    test_rmse: float


def get_pair_ids(ratings: Ratings) -> tuple[pd.Index, pd.Index]:
    return ratings.user_ids.values[ratings.users], ratings.item_ids.values[ratings.items]


def compute_rmse(model: Recommender, test: Ratings) -> float:
    return RMSE.from_errors(model.predict(*get_pair_ids(test)) - test.values)


def warm_up[Model: Recommender](model: Model, train: Ratings) -> Model:
    return model.fit(train.take(np.arange(WARM_UP_RATING_COUNT)))


def compare_with_release(train: Ratings, test: Ratings, repetitions: int) -> None:
    """Print the minimum time of the default fit, for the last release and for this code."""
    configurations = {  # The interpreter, the thread count and the concurrent process count.
        "before": (install_release() / "python", 1, 1),
        "now": (sys.executable, 1, 1),
        "now, 2 threads": (sys.executable, 2, 1),
        "now, 2 separate fits": (sys.executable, 1, 2),
    }
    rows = []
    with TemporaryDirectory() as directory:
        paths = (Path(directory, "train.csv"), Path(directory, "test.csv"))
        for path, ratings in zip(paths, (train, test), strict=True):
            columns = {"user": ratings.users, "item": ratings.items, "rating": ratings.values}
            pd.DataFrame(columns).to_csv(path, index=False)
        for _ in range(repetitions):
            for name, (interpreter, thread_count, process_count) in configurations.items():
                command = [interpreter, "-c", FIT_SCRIPT, *paths, str(thread_count)]
                with ThreadPool(process_count) as thread_pool:
                    outputs = thread_pool.map(subprocess.check_output, [command] * process_count)
                measurements = np.array([output.split() for output in outputs], float)
                rows.append((name, *measurements.mean(axis=0)))
    table = pd.DataFrame(rows, columns=["code", "seconds", "steps", "RMSE"]).groupby("code").min()
    print(table.round({"seconds": 2, "RMSE": 4}).to_string())
    speedups = table.seconds["now"] / table.seconds
    print(f"One thread: {1 / speedups['before']:.2f}x the release's speed.")
    print(f"Two threads: {speedups['now, 2 threads']:.2f}x one.")
    print(
        f"The limit for two threads, by separate fits: {2 * speedups['now, 2 separate fits']:.2f}x."
    )


def record_bayes_curve(train: Ratings, test: Ratings) -> list[CurvePoint]:
    model = warm_up(BayesSCoR(), train)
    curve = []

    def record_point(iteration: Any) -> None:
        curve.append(CurvePoint(iteration.seconds, compute_rmse(model, test)))

    model.fit(train, on_iteration=record_point)
    return curve


def record_myfm_curve(train: Ratings, test: Ratings) -> list[CurvePoint]:
    """Record the time of each Gibbs sample, and score the running mean after the fit."""
    model = warm_up(myfm_svdpp.MyFM(dimensions=MYFM_DIMENSIONS), train)
    compress_sample = myfm_svdpp._compress_sample
    sample_times = []

    def record_and_compress_sample(*arguments: Any) -> Any:
        with model.untimed():  # Compression is this project's addition, not myFM's work.
            sample_times.append(time.perf_counter() - model.untimed_seconds_)
            return compress_sample(*arguments)

    with patch.object(myfm_svdpp, "_compress_sample", record_and_compress_sample):
        model.fit(train)
    pair_indices = get_pair_indices(model, *get_pair_ids(test))
    score_sums = np.zeros(len(test))
    curve: list[CurvePoint] = []
    for sample, sample_time in zip(model.samples_, sample_times, strict=True):
        model.samples_ = [sample]
        score_sums += model.score(*pair_indices)
        predictions = convert_to_ratings(model, score_sums / (len(curve) + 1))
        fit_seconds = model.fit_seconds_ - (sample_times[-1] - sample_time)
        curve.append(CurvePoint(fit_seconds, RMSE.from_errors(predictions - test.values)))
    return curve


def compare_with_myfm(
    train: Ratings, test: Ratings, target_rmse: float, include_myfm: bool
) -> None:
    """Print each model's fit time, and its time to reach `target_rmse`."""
    curves = {"myFM": record_myfm_curve(train, test)} if include_myfm else {}
    curves["Bayesian SCoR"] = record_bayes_curve(train, test)
    seconds_to_target = {}
    for name, curve in curves.items():
        seconds = next(
            (point.fit_seconds for point in curve if point.test_rmse <= target_rmse), None
        )
        seconds_to_target[name] = seconds
        outcome = "never" if seconds is None else f"after {seconds:.1f} s"
        final_point = curve[-1]
        print(
            f"{name}: RMSE {final_point.test_rmse:.4f} in {final_point.fit_seconds:.1f} s; "
            f"at {target_rmse} {outcome}"
        )
    if not include_myfm:
        return
    myfm_fit_seconds = curves["myFM"][-1].fit_seconds
    fit_speedup = myfm_fit_seconds / curves["Bayesian SCoR"][-1].fit_seconds
    print(f"The complete fit is {fit_speedup:.1f} times as fast.")
    if seconds_to_target["Bayesian SCoR"] is not None:
        qualifier = "over " if seconds_to_target["myFM"] is None else ""
        myfm_seconds = seconds_to_target["myFM"] or myfm_fit_seconds
        target_speedup = myfm_seconds / seconds_to_target["Bayesian SCoR"]
        print(f"It reaches {target_rmse} {qualifier}{target_speedup:.1f} times as fast.")


def measure_fold_in(train: Ratings, test: Ratings) -> None:
    """Compare fold-in with a refit, for users who keep only `FOLD_IN_RATING_COUNT` ratings."""
    rng = np.random.default_rng(0)
    eligible_users = np.flatnonzero(train.user_degrees >= FOLD_IN_RATING_COUNT)
    user_count = min(FOLD_IN_USER_COUNT, len(eligible_users) // 10)
    new_users = rng.choice(eligible_users, user_count, replace=False)
    history_rows = [
        rng.choice(np.flatnonzero(train.users == user), FOLD_IN_RATING_COUNT, replace=False)
        for user in new_users
    ]
    existing_user_rows = np.flatnonzero(~np.isin(train.users, new_users))
    test = test.take(np.isin(test.users, new_users))
    refitted_model = BayesSCoR().fit(
        train.take(np.concatenate([existing_user_rows, *history_rows]))
    )
    model = BayesSCoR().fit(train.take(existing_user_rows))
    cold_start_rmse = compute_rmse(model, test)
    fold_in_seconds = []
    for history in map(train.take, history_rows):
        user_ids, item_ids = get_pair_ids(history)
        is_known = model.train_.item_ids.get_indices(item_ids) >= 0
        arguments = (user_ids[0], item_ids[is_known], history.values[is_known])
        fold_in_seconds.append(time_call(model.add_user, *arguments))
    median_ms = 1e3 * np.median(fold_in_seconds)
    print(f"{user_count} users with {FOLD_IN_RATING_COUNT} ratings: a median of {median_ms:.1f} ms")
    print(
        f"RMSE on their {len(test):,} test ratings: {compute_rmse(model, test):.4f} folded in, "
        f"{compute_rmse(refitted_model, test):.4f} refitted, {cold_start_rmse:.4f} as unknown users"
    )


def run_ablation(train: Ratings, max_user_count: int | None) -> None:
    """Score each variant on a validation set, so that the result may guide the model's design."""
    train = train.take(train.users < (max_user_count or train.n_users))
    is_held_out = np.random.default_rng(0).random(len(train)) < VALIDATION_SHARE
    validation = train.take(is_held_out)
    train = train.take(~is_held_out)
    for name, (hyperparameters, constants) in ABLATION_VARIANTS.items():
        with ExitStack() as patches:
            for constant, value in constants.items():
                patches.enter_context(patch(f"scorbench_models.scor.bayes.{constant}", value))
            model = BayesSCoR(**hyperparameters).fit(train)
        validation_rmse = compute_rmse(model, validation)
        print(f"{name:40}{validation_rmse:.4f} {model.iterations_:6} steps", flush=True)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("sections", nargs="*", choices=SECTIONS)
    parser.add_argument("--no-myfm", action="store_true", help="skip myFM")
    parser.add_argument("--rounds", type=int, default=3, help="repetitions beside the release")
    parser.add_argument("--dataset", default="ml_1m")
    parser.add_argument("--target", type=float, default=MYFM_RMSE, help="the test RMSE to reach")
    parser.add_argument("--users", type=int, help="limit the ablation to this many users")
    options = parser.parse_args()
    sections = options.sections or DEFAULT_SECTIONS
    train, test = load_split(plan_spec(f"dataset={options.dataset}"))
    if "release" in sections:
        compare_with_release(train, test, options.rounds)
    if "race" in sections:
        compare_with_myfm(train, test, options.target, include_myfm=not options.no_myfm)
    if "placement" in sections:
        measure_fold_in(train, test)
    if "ablation" in sections:
        run_ablation(train, options.users)


if __name__ == "__main__":
    main()
