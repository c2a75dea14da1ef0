"""Comparison, top-N, serving and external programs, through Python and the command line.

The data has string ids, 5,000 items and 40 ratings a user. A command's time includes start-up.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import surprise

import scorbench
import scorbench_models
from features import Case, time_cases
from scorbench.data.reader import read_ratings
from scorbench.data.synthetic import Synthetic
from scorbench_models import ERSCoR
from timing import Task, create_cli_task, create_parser, create_sweep_task

SHARD_COUNT = 20


def make_ratings_frame(rating_count: int) -> pd.DataFrame:
    source = Synthetic(users=rating_count // 40, items=5000, ratings=rating_count, seed=11)
    frame = source.load().ratings.to_frame().astype({"user": str, "item": str})
    return frame.assign(
        user="u" + frame["user"],
        item="sku-" + frame["item"],
        timestamp=np.random.default_rng(0).integers(10**9, 15 * 10**8, rating_count),
    )


def generate_cases(rating_count: int, directory: Path) -> Iterator[Case]:
    ratings = make_ratings_frame(rating_count)
    ratings_path = directory / "ratings.csv"
    ratings.to_csv(ratings_path, index=False)
    clicks = ratings.drop(columns="rating")
    clicks_path = directory / "clicks.csv"
    clicks.to_csv(clicks_path, index=False)
    json_path = directory / "ratings.jsonl"
    ratings.to_json(json_path, orient="records", lines=True)
    shard_directory = directory / "shards"
    shard_directory.mkdir()
    for index in range(SHARD_COUNT):
        ratings[index::SHARD_COUNT].to_csv(shard_directory / f"part-{index:05}.csv", index=False)
    (directory / "algorithm").mkdir()
    (directory / "algorithm/baseline_only.yaml").write_text("_target_: surprise.BaselineOnly")
    results_directory = directory / "results"
    results_arguments = ["--results", results_directory]

    def create_run_task(*arguments: object, data_path: Path = ratings_path) -> Task:
        return create_sweep_task(results_directory, "--data", data_path, "rerun=true", *arguments)

    def create_comparison_case(
        name: str, algorithm: str, has_ratings: bool = True, **options: object
    ) -> Case:
        overrides = [
            f"{key}={str(value).lower()}".replace(" ", "") for key, value in options.items()
        ]
        data_path = ratings_path if has_ratings else clicks_path
        return Case(
            name,
            partial(scorbench.compare, ratings if has_ratings else clicks, algorithm, **options),
            create_run_task(f"algorithm={algorithm}", *overrides, data_path=data_path),
        )

    yield create_comparison_case("compare p_mean", "p_mean")
    for name, path in (("JSON lines", json_path), ("a directory of shards", shard_directory)):
        yield Case(
            f"read {name}",
            partial(read_ratings, path),
            create_run_task("algorithm=p_mean", data_path=path),
        )
    for split_name in ("last", "per_user"):
        yield create_comparison_case(f"split {split_name}", "p_mean", split=split_name)
    yield Case(
        "a Surprise class",
        partial(scorbench.compare, ratings, surprise.BaselineOnly),
        create_run_task("--config-dir", directory, "algorithm=baseline_only"),
    )
    yield create_comparison_case("top-N at three cutoffs", "p_mean", cutoffs=[5, 20, 100])
    for algorithm in ("popular", "rp3beta", "ease", "ials", "choice"):
        yield create_comparison_case(f"clicks, {algorithm}", algorithm, has_ratings=False)
    yield create_comparison_case("bayes_scor_time", "bayes_scor_time")

    results = scorbench.open_results(results_directory)
    yield Case(
        "report these runs",
        partial(results.report, directory / "report"),
        create_cli_task("report", *results_arguments),
    )
    yield Case("top-N significance", partial(results.significance, "ndcg_at_10"), None)

    model = ERSCoR()
    model_path = directory / "model.npz"
    yield Case(
        "train and save",
        lambda: model.fit(ratings).save(model_path),
        create_cli_task("train", "algorithm=er_scor", "--data", ratings_path, "--out", model_path),
    )
    yield Case(
        "recommend for all",
        lambda: scorbench_models.load(model_path).recommend(),
        create_cli_task("recommend", model_path, "--all", "--out", directory / "lists.csv"),
    )
    yield Case(
        "predict all pairs",
        partial(model.predict, ratings["user"], ratings["item"]),
        create_cli_task(
            "predict", model_path, "--data", clicks_path, "--out", directory / "out.csv"
        ),
    )

    split_directory = directory / "split"
    yield Case(
        "export a split",
        None,
        create_cli_task("split", "--data", ratings_path, "--out", split_directory),
    )
    predictions_path = directory / "predictions.csv"
    pd.read_csv(split_directory / "test.csv").assign(prediction=3).to_csv(
        predictions_path, index=False
    )
    score_arguments = [split_directory, predictions_path, "--name", "constant", *results_arguments]
    yield Case("score external predictions", None, create_cli_task("score", *score_arguments))
    delete_arguments = ["--algorithm", "p_mean", "--yes", *results_arguments]
    yield Case("delete runs", None, create_cli_task("delete", *delete_arguments))


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--ratings", type=int, nargs="+", default=[40_000, 1_200_000])
    time_cases(generate_cases, parser.parse_args().ratings)
