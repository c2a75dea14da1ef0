"""Complete runs on growing synthetic data, which has the Netflix Prize's shape at 100 million."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from scorbench.tracking.store import Store
from timing import (
    SCORBENCH_EXECUTABLE,
    create_parser,
    format_dataset_overrides,
    format_growth_table,
    get_netflix_shape,
    measure_peak_memory,
)

ALGORITHMS = ("er_scor", "bayes_scor")
TIMED_STAGES = ("split", "conversion", "fit", "curve", "predict")


def measure_run(
    algorithm: str, millions: int, core_count: int, results_directory: Path
) -> dict[str, float]:
    arguments = format_dataset_overrides(get_netflix_shape(millions * 10**6))
    arguments += [f"algorithm={algorithm}", f"cores={core_count}", "report=false"]
    # With a new directory, the sweep would import MLflow concurrently with the fit.
    store = Store(results_directory, create=True)
    start_time = time.perf_counter()
    peak_bytes = measure_peak_memory(
        SCORBENCH_EXECUTABLE, "run", *arguments, "--results", results_directory
    )
    total_seconds = time.perf_counter() - start_time
    (run,) = store.runs()
    metrics = run.metrics
    stage_seconds = {f"{stage} (s)": metrics[f"{stage}_seconds"] for stage in TIMED_STAGES}
    return {
        "ns an update": 1e9 * metrics["fit_seconds"] / metrics["iterations"] / metrics["n_train"],
        "iterations": metrics["iterations"],
        **stage_seconds,
        "start, generate, score and log (s)": total_seconds - sum(stage_seconds.values()),
        "total (s)": total_seconds,
        "peak of all processes (GB)": peak_bytes / 1e9,
        "RMSE": metrics["rmse"],
    }


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--algorithm", choices=ALGORITHMS)
    parser.add_argument("--millions", type=int, nargs="+", default=[1, 10, 100])
    parser.add_argument("--cores", type=int, default=1, help="0 means all cores")
    options = parser.parse_args()
    for algorithm in [options.algorithm] if options.algorithm else ALGORITHMS:
        with TemporaryDirectory() as directory:
            columns = {
                size: measure_run(algorithm, size, options.cores, Path(directory, str(size)))
                for size in options.millions
            }
        print(f"{algorithm}, by millions of ratings")
        print(format_growth_table(columns))


if __name__ == "__main__":
    main()
