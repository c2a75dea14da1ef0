"""A default backtest of a growing purchase log, through the command line: time and peak memory."""

import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from timing import SCORBENCH_EXECUTABLE, create_parser, format_growth_table, measure_peak_memory

ALGORITHMS = "popular,recent_popular,personal_frequency,markov,rp3beta"
ITEM_COUNT = 10_000
EVENTS_PER_USER = 50
USER_GROUP_COUNT = 20
REPEAT_SHARE = 0.25
START_TIME = 1_704_067_200
SPAN_SECONDS = 365 * 86_400


def write_event_log(event_count: int, path: Path) -> None:
    """Write a year of purchases. The users grow with the events, and the catalogue does not."""
    rng = np.random.default_rng(0)
    activity = rng.lognormal(size=event_count // EVENTS_PER_USER)
    users = np.sort(rng.choice(len(activity), event_count, p=activity / activity.sum()))
    popularity_ranks = (ITEM_COUNT ** rng.random(event_count)).astype(int)
    items = (popularity_ranks + users % USER_GROUP_COUNT * 37) % ITEM_COUNT
    repeats = np.flatnonzero(rng.random(event_count - 1) < REPEAT_SHARE) + 1
    items[repeats] = items[repeats - 1]
    timestamps = START_TIME + rng.integers(SPAN_SECONDS, size=event_count)
    frame = pd.DataFrame({"user": users, "item": items, "timestamp": timestamps})
    frame.sort_values("timestamp").to_parquet(path, index=False)


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_sweep(millions: int, overrides: list[str], directory: Path) -> dict[str, float]:
    data_path = directory / "events.parquet"
    write_event_log(millions * 10**6, data_path)
    arguments = [
        "--data",
        data_path,
        *overrides,
        "report=false",
        "--results",
        directory / "results",
    ]
    start_cpu_seconds = get_child_cpu_seconds()
    start_time = time.perf_counter()
    peak_bytes = measure_peak_memory(SCORBENCH_EXECUTABLE, "run", *arguments)
    return {
        "wall (s)": time.perf_counter() - start_time,
        "CPU (s)": get_child_cpu_seconds() - start_cpu_seconds,
        "peak of all processes (GB)": peak_bytes / 1e9,
    }


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("overrides", nargs="*", default=[f"algorithm={ALGORITHMS}"])
    parser.add_argument("--millions", type=int, nargs="+", default=[1, 10])
    options = parser.parse_args()
    columns = {}
    for size in options.millions:
        with TemporaryDirectory() as directory:
            columns[size] = measure_sweep(size, options.overrides, Path(directory))
    print(f"{' '.join(options.overrides)}, by millions of events")
    print(format_growth_table(columns))


if __name__ == "__main__":
    main()
