"""The baselines beside direct calls of Surprise with the same hyperparameters, on synthetic data.

Both fit a DataFrame and predict the test set, from raw ids. Where a baseline wraps Surprise, both
run the same fit, and differ in loading, memory layout and prediction.
"""

from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import surprise

from scorbench.evaluation.metrics import RMSE
from scorbench_models import Recommender
from timing import (
    RATING_COUNTS,
    WARM_UP_RATING_COUNT,
    create_parser,
    get_synthetic_overrides,
    load_split,
    plan_spec,
)

ALGORITHMS = ("p_mean", "bias_sgd", "svdpp", "nmf", "slope_one", "item_item", "user_user")
# These are skipped on the large input.
SLOW_IN_BOTH = {"svdpp"}
SLOW_IN_SURPRISE = {"nmf", "user_user"}


def create_surprise_algorithm(name: str, model: Any, mean_rating: float) -> surprise.AlgoBase:
    """Return Surprise's algorithm with the hyperparameters of `model`."""
    if name == "slope_one":
        return surprise.SlopeOne()
    if name in ("p_mean", "item_item", "user_user"):
        bias_options = {"n_epochs": 1, "reg_u": model.damping, "reg_i": model.damping}
        if name == "p_mean":
            return surprise.BaselineOnly(bias_options, verbose=False)
        similarity_options = {
            "name": "pearson_baseline",
            "user_based": name == "user_user",
            "shrinkage": model.shrinkage,
        }
        return surprise.KNNBaseline(
            model.neighbours, 1, similarity_options, bias_options, verbose=False
        )
    options = {
        "n_factors": model.dimensions,
        "n_epochs": model.iterations,
        "random_state": model.seed,
    }
    if name == "nmf":
        init_high = 2 * np.sqrt(mean_rating / model.dimensions)
        return surprise.NMF(
            reg_pu=model.penalty, reg_qi=model.penalty, init_high=init_high, **options
        )
    options |= {"lr_all": model.step, "reg_all": model.penalty, "init_std_dev": model.spread}
    if name == "svdpp":
        return surprise.SVDpp(cache_ratings=True, **options)
    return surprise.SVD(**options)


def predict_with_scorbench(
    model: Recommender, train: pd.DataFrame, test: pd.DataFrame
) -> np.ndarray:
    return model.fit(train).predict(test.user, test.item)


def predict_with_surprise(
    algorithm: surprise.AlgoBase, train: pd.DataFrame, test: pd.DataFrame
) -> list[float]:
    algorithm.fit(surprise.Dataset.load_from_df(train, surprise.Reader()).build_full_trainset())
    return [prediction.est for prediction in algorithm.test(test.itertuples(index=False))]


def measure_seconds_and_rmse(
    fit_and_predict: Callable[..., Sequence[float]], train: pd.DataFrame, test: pd.DataFrame
) -> tuple[float, float]:
    fit_and_predict(train[:WARM_UP_RATING_COUNT], train[:WARM_UP_RATING_COUNT])
    start_time = perf_counter()
    predictions = fit_and_predict(train, test)
    seconds = perf_counter() - start_time
    return seconds, RMSE.from_errors(np.array(predictions) - test.rating.to_numpy())


def compare_with_surprise(
    name: str, train: pd.DataFrame, test: pd.DataFrame, is_small_input: bool
) -> dict[str, float]:
    model = plan_spec(f"algorithm={name}").create_model()
    implementations = {"scorbench": partial(predict_with_scorbench, model)}
    if is_small_input or name not in SLOW_IN_SURPRISE:
        algorithm = create_surprise_algorithm(name, model, train.rating.mean())
        implementations["Surprise"] = partial(predict_with_surprise, algorithm)
    row = {}
    for library, fit_and_predict in implementations.items():
        seconds, rmse = measure_seconds_and_rmse(fit_and_predict, train, test)
        row |= {f"{library} (s)": seconds, f"{library} RMSE": rmse}
    return row


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--ratings", type=int, nargs="+", default=RATING_COUNTS)
    rows = {}
    for rating_count in parser.parse_args().ratings:
        is_small_input = rating_count <= min(RATING_COUNTS)
        train, test = (
            ratings.to_frame().astype({"user": int, "item": int, "rating": float})
            for ratings in load_split(plan_spec(*get_synthetic_overrides(rating_count)))
        )
        for name in ALGORITHMS:
            if is_small_input or name not in SLOW_IN_BOTH:
                row = compare_with_surprise(name, train, test, is_small_input)
                rows[f"{rating_count:,} ratings", name] = row
    table = pd.DataFrame.from_dict(rows, orient="index")
    table["speed-up"] = table["Surprise (s)"] / table["scorbench (s)"]
    formatters = {"speed-up": "{:.1f}x".format}
    print(table.to_string(formatters=formatters, float_format="{:.4f}".format, na_rep="-"))


if __name__ == "__main__":
    main()
