"""Complete `scorbench` processes: start-up, overhead per run, and five folds beside Surprise."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from scorbench.tracking.store import Store
from timing import (
    create_cli_task,
    create_process_task,
    create_sweep_task,
    plan_spec,
    time_call,
    time_interleaved,
)

SURPRISE_SCRIPT = """
import sys
from surprise import SVD, Dataset, Reader
from surprise.model_selection import cross_validate
data = Dataset.load_from_file(sys.argv[1], Reader(line_format="user item rating", sep=","))
model = SVD(
    n_factors={dimensions}, n_epochs={iterations}, lr_all={step}, reg_all={penalty},
    init_std_dev={spread}, random_state=0,
)
cross_validate(model, data, cv=5)
"""
MLFLOW_SCRIPT = """
import sys, scorbench.tracking, mlflow  # scorbench.tracking disables MLflow's telemetry.
mlflow.set_tracking_uri(f"sqlite:///{sys.argv[1]}/mlflow.db")
mlflow.set_experiment("scorbench")
mlflow.log_metric("rmse", 1)
"""
FAST_ALGORITHMS = (
    *("p_mean", "er_scor", "er_scor_fast", "er_scor_pu", "scor", "als", "als_wr", "als_coord"),
    *("bias_sgd", "bias_sgd2", "sgd"),
)


def time_startup() -> None:
    tasks = {argument: create_cli_task(argument) for argument in ("--help", "list")}
    for argument, seconds in time_interleaved(tasks, 5).items():
        print(f"scorbench {argument}: {seconds:.2f} s")


def time_smallest_sweep(directory: Path) -> None:
    """Compare a sweep of one run with the minimal program that logs to MLflow."""
    tasks = {
        "scorbench": create_sweep_task(
            directory, "dataset=ml_100k", "algorithm=p_mean", "rerun=true"
        ),
        "MLflow": create_process_task(sys.executable, "-c", MLFLOW_SCRIPT, directory),
    }
    sweep_seconds, mlflow_seconds = time_interleaved(tasks, 4).values()
    print(
        f"A sweep of one quick run: {sweep_seconds:.2f} s, "
        f"{sweep_seconds / mlflow_seconds:.2f}x a script that logs a metric"
    )


def time_reuse_across_algorithms(directory: Path) -> None:
    """Time the reuse of runs that each have a config and a code hash of their own."""
    tasks = {
        names: create_sweep_task(directory, "dataset=ml_100k", f"algorithm={names}")
        for names in (FAST_ALGORITHMS[0], ",".join(FAST_ALGORITHMS))
    }
    # The first repetition executes the runs.
    single_seconds, total_seconds = time_interleaved(tasks, 4).values()
    seconds_per_run = (total_seconds - single_seconds) / (len(FAST_ALGORITHMS) - 1)
    print(f"Reusing another algorithm's finished run: {seconds_per_run:.3f} s")


def time_run_overhead(directory: Path, algorithm: str, run_count: int = 20) -> None:
    """Time the overhead per run as the difference between two sweeps, which excludes start-up."""
    overrides = ["dataset=ml_100k", f"algorithm={algorithm}", "cores=1"]
    create_sweep_task(directory, *overrides, "seed=101")()  # Creates the store, and compiles.
    tasks = {
        "small": create_sweep_task(directory, *overrides, "seed=100"),
        "large": create_sweep_task(directory, *overrides, f"seed=range({run_count + 1})"),
    }
    execution_seconds = time_interleaved(tasks, 1)
    reuse_seconds = time_interleaved(tasks, 2)
    model_seconds = sum(
        run.metrics["fit_seconds"] + run.metrics["predict_seconds"]
        for run in Store(directory).runs()
        if run.algorithm == algorithm and 0 < run.seed <= run_count
    )
    overhead_seconds = execution_seconds["large"] - execution_seconds["small"] - model_seconds
    print(
        f"{algorithm} on ML-100K: the harness adds {overhead_seconds / run_count:.3f} s to each "
        f"further run, and reuses a finished one in "
        f"{(reuse_seconds['large'] - reuse_seconds['small']) / run_count:.3f} s"
    )


def time_cross_validation(directory: Path) -> None:
    """Time five folds on one core, from the same CSV, and into a new results directory."""
    spec = plan_spec("dataset=ml_1m", "algorithm=bias_sgd")
    csv_path = directory / "ratings.csv"
    spec.source.load().ratings.to_frame().to_csv(csv_path, index=False, header=False)
    script = SURPRISE_SCRIPT.format(**spec.algorithm.settings)
    surprise_seconds = time_call(create_process_task(sys.executable, "-c", script, csv_path))
    print(f"Five folds of ML-1M, Surprise's cross_validate: {surprise_seconds:.1f} s")
    for name in ("bias_sgd", "er_scor"):
        arguments = ["--data", csv_path, "split=kfold", f"algorithm={name}", "cores=1"]
        seconds = time_call(create_sweep_task(directory / name, *arguments))
        speedup = surprise_seconds / seconds
        print(f"Five folds of ML-1M, {name}: {seconds:.1f} s, {speedup:.2f}x as fast")


def main() -> None:
    time_startup()
    with TemporaryDirectory() as directory:
        time_smallest_sweep(Path(directory, "smallest"))
        time_reuse_across_algorithms(Path(directory, "algorithms"))
        for algorithm in ("p_mean", "er_scor"):
            time_run_overhead(Path(directory, "runs"), algorithm)
        time_cross_validation(Path(directory))


if __name__ == "__main__":
    main()
