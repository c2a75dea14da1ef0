"""Time a small report, and one of over 500 runs.

    python benchmarks/reporting.py [--results DIR]

The runs are real, on synthetic data of ML-100K's size, but their models are short ER-SCoR fits
under many names. A report's cost does not depend on their accuracy.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

from scorbench.data.protocol import Protocol
from scorbench.data.synthetic import Synthetic
from scorbench.evaluation.pipeline import evaluate_run
from scorbench.evaluation.record import Run
from scorbench.evaluation.spec import Algorithm, Spec, Tuning
from scorbench.execution.preflight import bind_dataset
from scorbench.tracking.store import Store
from scorbench_models import ERSCoR
from timing import create_parser

MODEL_COUNT = 20
TUNED_MODEL_COUNT = 8
SEED_COUNT = 3
DATASET_COUNT = 5
GRID_SEARCH = Tuning(method="grid", space={"step": [0.02, 0.04]})


def create_algorithm(model_index: int, **hyperparameters: int) -> Algorithm:
    model = ERSCoR(iterations=6 + model_index, dimensions=16).with_settings(**hyperparameters)
    return Algorithm(
        f"model_{model_index}", f"Model {model_index}", "A short fit", model, hyperparameters
    )


def generate_specs(dataset_index: int) -> Iterator[Spec]:
    source = Synthetic(label=f"Data {dataset_index}", seed=dataset_index)
    for seed in range(SEED_COUNT):
        spec = Spec(f"data_{dataset_index}", source, Protocol(), create_algorithm(0), seed=seed)
        yield replace(spec, annotations=True)
        for index in range(1, MODEL_COUNT):
            yield replace(spec, algorithm=create_algorithm(index))
        for index in range(TUNED_MODEL_COUNT):
            yield replace(spec, algorithm=create_algorithm(index), tuning=GRID_SEARCH)
        if dataset_index < 2:
            for index, dimensions in product(range(2), (2, 4, 8, 32)):
                yield replace(spec, algorithm=create_algorithm(index, dimensions=dimensions))
        if dataset_index == 0:
            for index, density in product(range(4), (0.5, 0.2, 0.1)):
                yield replace(
                    spec, algorithm=create_algorithm(index), protocol=Protocol(density=density)
                )


def fill_store(store: Store) -> None:
    for dataset_index in range(DATASET_COUNT):
        specs = list(generate_specs(dataset_index))
        dataset = specs[0].source.load()
        for spec in specs:
            store.add_run(evaluate_run(bind_dataset(spec, dataset), dataset))


def is_in_small_report(run: Run) -> bool:
    """Return whether `run` is a default run of the first six models on the first two data sets."""
    is_default = not (run.tuning or run.changed_settings or run.conditions)
    return is_default and run.dataset < "data_2" and int(run.algorithm.removeprefix("model_")) < 6


def time_report(store: Store, runs: list[Run] | None, output_directory: Path) -> str:
    """Time a report of `runs`, or of all runs with their lookup. The first includes imports."""
    cpu_start_time = process_time()
    wall_start_time = perf_counter()
    from scorbench.report.writer import write_report

    runs = runs or store.runs()
    write_report(runs, output_directory)
    cpu_seconds = process_time() - cpu_start_time
    wall_seconds = perf_counter() - wall_start_time
    byte_count = sum(path.stat().st_size for path in output_directory.rglob("*") if path.is_file())
    return (
        f"{len(runs):4} runs: {cpu_seconds:5.1f} s of CPU, {wall_seconds:5.1f} s of wall time, "
        f"{byte_count / 1e6:.1f} MB"
    )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--results", type=Path, help="keep the runs and reports here, for reuse")
    options = parser.parse_args()
    with TemporaryDirectory() as temporary_directory:
        directory = options.results or Path(temporary_directory)
        store = Store(directory, create=True)
        if not store.runs():
            fill_store(store)
        small_report_runs = list(filter(is_in_small_report, store.runs()))
        print(time_report(store, small_report_runs, directory / "small-report"))
        print(time_report(store, None, directory / "report"))


if __name__ == "__main__":
    main()
