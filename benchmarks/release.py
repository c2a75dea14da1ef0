"""Complete commands beside the same command of the last release: `make run`, and a tuned sweep."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from timing import (
    SCORBENCH_EXECUTABLE,
    create_parser,
    create_process_task,
    format_dataset_overrides,
    install_release,
    time_call,
)

MAKE_RUN_OVERRIDES = ["dataset=sample_movielens,sample_insteval"]
TUNED_OVERRIDES = ["experiment=tuned", "seed=0", "dataset=ml_100k,filmtrust"]
WARM_UP_OVERRIDES = [
    *("experiment=tuned", "seed=0", "dataset=synthetic", "tuning.trials=0"),
    *format_dataset_overrides({"users": 150, "items": 80, "ratings": 3000}),
]
REPETITIONS = 3


def time_sweep(executable: Path, overrides: list[str], cache_directory: str) -> float:
    """Time a sweep into a new results directory, with its final report."""
    os.environ["NUMBA_CACHE_DIR"] = cache_directory
    os.environ["SCORBENCH_CACHE"] = cache_directory
    with TemporaryDirectory() as directory:
        return time_call(create_process_task(executable, "run", *overrides, "--results", directory))


def time_make_run(executables: dict[str, Path]) -> pd.DataFrame:
    """Return the minimum over the repetitions, the first of which also writes bytecode."""
    rows = []
    for _ in range(REPETITIONS):
        for version, executable in executables.items():
            with TemporaryDirectory() as cache_directory:
                for cache_state in ("cold cache", "warm cache"):
                    seconds = time_sweep(executable, MAKE_RUN_OVERRIDES, cache_directory)
                    rows.append((f"make run, {cache_state}", version, seconds))
    table = pd.DataFrame(rows, columns=["command", "code", "seconds"])
    return table.pivot_table("seconds", "command", "code", "min")


def time_tuned_sweep(executables: dict[str, Path]) -> pd.DataFrame:
    """Time each version once, after compiling its kernels on a small input."""
    seconds = {}
    for version, executable in executables.items():
        with TemporaryDirectory() as cache_directory:
            time_sweep(executable, WARM_UP_OVERRIDES, cache_directory)
            seconds[version] = time_sweep(executable, TUNED_OVERRIDES, cache_directory)
    return pd.DataFrame(seconds, index=[" ".join(TUNED_OVERRIDES)])


def main() -> None:
    sections = {"make_run": time_make_run, "tuned": time_tuned_sweep}
    parser = create_parser(__doc__)
    parser.add_argument("--only", choices=sections)
    options = parser.parse_args()
    executables = {"before": install_release() / "scorbench", "now": SCORBENCH_EXECUTABLE}
    for section in [options.only] if options.only else sections:
        table = sections[section](executables)
        print(table.assign(ratio=table.before / table.now).round(2).to_string(), flush=True)


if __name__ == "__main__":
    main()
