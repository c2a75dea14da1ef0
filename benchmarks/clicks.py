"""The default comparison on one and ten million synthetic clicks, with 50,000 items.

A user has 50 clicks at both sizes, so each step's workload grows tenfold. That of recommendation
grows more, because it is the users times the clicked items.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import pandas as pd

import scorbench
from timing import (
    SCORBENCH_EXECUTABLE,
    create_parser,
    format_dataset_overrides,
    measure_peak_memory,
)

COST_METRICS = ("split_seconds", "fit_core_seconds", "top_n_seconds", "peak_memory_mb")


def measure_comparison(millions: int) -> pd.Series:
    shape = {"ratings": millions * 10**6, "users": millions * 20_000, "items": 50_000}
    overrides = ["dataset=synthetic_clicks", "split=holdout", *format_dataset_overrides(shape)]
    with TemporaryDirectory() as directory:
        start_time = perf_counter()
        peak_bytes = measure_peak_memory(
            SCORBENCH_EXECUTABLE, "run", *overrides, "--results", directory
        )
        totals = {
            ("all", "seconds"): perf_counter() - start_time,
            ("all", "peak GB"): peak_bytes / 1e9,
        }
        results = scorbench.open_results(Path(directory))
        runs = results.runs.set_index("algorithm")
        data_summary = results.select(algorithm="popular").records[0].details["data"]
    item_count = data_summary["train"] / data_summary["item_degree"]["mean"]
    totals["all", "millions of top-N scores"] = runs.list_users["popular"] * item_count / 1e6
    print(runs[["status", "ndcg_at_10", "threads", "reason"]].to_string(), flush=True)
    return pd.concat([runs[list(COST_METRICS)].dropna().stack(), pd.Series(totals)])


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--millions", type=int, nargs="+", default=[1, 10])
    table = pd.DataFrame({size: measure_comparison(size) for size in parser.parse_args().millions})
    print(table.assign(growth=table.iloc[:, -1] / table.iloc[:, 0]).round(2).to_string())
