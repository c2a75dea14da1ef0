"""Each feature of the harness through Python and the command line, on two input sizes.

A command's time is that of its process, including start-up.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd

import scorbench_models
from reading import WORKBOOK_ROW_COUNT, to_arrow_table, write_formats
from scorbench.data.dataset import Dataset
from scorbench.data.reader import read_ratings
from scorbench.data.train_test_split import TrainTestSplit
from scorbench.evaluation.pipeline import evaluate_run
from scorbench.evaluation.relevance import RelevanceJudgments
from scorbench.evaluation.top_n import generate_lists
from scorbench.execution.preflight import bind_dataset
from scorbench.report.writer import write_report
from scorbench.tracking.store import Store
from scorbench.tuning.search import tune_hyperparameters
from scorbench_models.scor.annotations import annotate
from timing import (
    RATING_COUNTS,
    Task,
    create_cli_task,
    create_parser,
    create_process_task,
    create_sweep_task,
    get_synthetic_overrides,
    plan_spec,
    time_call,
)


class Case(NamedTuple):
    name: str
    python_task: Task | None
    cli_task: Task | None


def generate_cases(rating_count: int, directory: Path) -> Iterator[Case]:
    spec = plan_spec(*get_synthetic_overrides(rating_count))
    ratings = spec.source.load().ratings
    table = to_arrow_table(ratings)
    dataset = Dataset(replace(ratings, timestamps=table["timestamp"].to_numpy().astype(float)))
    files_by_format = write_formats(table, directory)
    csv_path, _ = files_by_format["CSV"]
    results_directory = directory / "results"
    model_path = directory / "model"

    def create_run_task(*overrides: str, data_path: Path = csv_path) -> Task:
        arguments = ["--data", data_path, "algorithm=er_scor", "rerun=true", *overrides]
        return create_sweep_task(results_directory, *arguments)

    yield Case(
        "start up; a first run of p_mean",
        create_process_task(sys.executable, "-c", "import scorbench_models"),
        create_run_task("algorithm=p_mean"),
    )
    for format_name, (path, _) in files_by_format.items():
        yield Case(
            f"read {format_name}",
            partial(read_ratings, path),
            create_run_task("algorithm=p_mean", data_path=path),
        )
    for split_name in ("holdout", "kfold", "temporal", "cold_start"):
        yield Case(
            f"split {split_name}",
            partial(plan_spec(f"split={split_name}").protocol.divide, dataset, 0),
            create_run_task("algorithm=p_mean", f"split={split_name}"),
        )

    train, test, _ = spec.protocol.divide(dataset, 0)
    model = spec.create_model()
    run = evaluate_run(bind_dataset(spec, dataset), dataset)
    store = Store(directory / "logged", create=True)
    tuning_overrides = ("algorithm=er_scor_fast", "tuning.trials=5")
    yield Case(
        "train and save",
        lambda: model.fit(train).save(model_path),
        create_cli_task("train", "algorithm=er_scor", "--data", csv_path, "--out", model_path),
    )
    yield Case(
        "load and recommend",
        lambda: scorbench_models.load(model_path).recommend(1),
        create_cli_task("recommend", model_path, "--user", 1),
    )
    yield Case("evaluate", partial(evaluate_run, spec, dataset), create_run_task())
    yield Case(
        "top-N for all users",
        partial(generate_lists, model, RelevanceJudgments(TrainTestSplit(train, test)), 10),
        create_run_task("top_n=true"),
    )
    yield Case("annotate", partial(annotate, model), create_run_task("annotations=true"))
    yield Case(
        "tune er_scor_fast, 5 trials",
        partial(tune_hyperparameters, plan_spec(*tuning_overrides), train),
        create_run_task(*tuning_overrides),
    )
    yield Case("log a run", partial(store.add_run, run), create_run_task("seed=1"))
    yield Case("resume", partial(store.find_finished_runs, run.key), create_run_task("rerun=false"))
    cli_store = Store(results_directory)
    yield Case(
        "report these runs",
        lambda: write_report(cli_store.runs(), directory / "report"),
        create_cli_task("report", "--results", results_directory),
    )


def time_cases(
    case_generator: Callable[[int, Path], Iterator[Case]], rating_counts: Sequence[int]
) -> None:
    """Print the seconds of each case. The first of `rating_counts` is also the warm-up input."""
    rows: dict[str, dict[tuple[str, str], float]] = defaultdict(dict)
    for rating_count in rating_counts:
        with TemporaryDirectory() as directory:
            for case in case_generator(rating_count, Path(directory)):
                if case.python_task and rating_count == rating_counts[0]:
                    case.python_task()
                for interface, task in (("Python", case.python_task), ("command", case.cli_task)):
                    if task:
                        rows[case.name][f"{rating_count:,}", interface] = time_call(task)
    print(pd.DataFrame(rows).T.to_string(float_format="{:.3f}".format, na_rep=""))


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--ratings", type=int, nargs="+", default=RATING_COUNTS)
    options = parser.parse_args()
    print("Seconds, with er_scor unless stated. Commands that read or split run p_mean.")
    print(f"A workbook has at most {WORKBOOK_ROW_COUNT:,} rows.")
    time_cases(generate_cases, options.ratings)
