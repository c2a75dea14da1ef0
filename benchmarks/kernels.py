"""The SCoR kernels on ML-1M, beside Cornac's MF, implicit's top-N and the hardware limits."""

import heapq
import platform
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from llvmlite.binding import get_host_cpu_name
from numba import njit
from scipy import sparse
from threadpoolctl import threadpool_limits

from scorbench.evaluation.metrics import RMSE
from scorbench_models import ERSCoR, Ratings
from scorbench_models.base.top_n import select_top_items
from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.scor.kernels.scheduler import NODE_BLOCK_SIZE, Schedule
from scorbench_models.scor.kernels.tiles import TileGrid
from scorbench_models.scor.kernels.vectors import NATIVE_LANE_COUNT, allocate_aligned_rows
from timing import (
    WARM_UP_RATING_COUNT,
    create_parser,
    load_split,
    plan_spec,
    time_call,
    time_interleaved,
)

CORNAC_HYPERPARAMETERS = {"k": 40, "max_iter": 40, "learning_rate": 0.01, "lambda_reg": 0.06}
TARGET_RMSE = 0.8484  # About what Cornac scores with those hyperparameters on this split.
THREAD_COUNTS = (1, 2, 4, 8, 16, 32)
SIMULATED_PASS_COUNT = 10


def describe_processor() -> str:
    cpuinfo_path = Path("/proc/cpuinfo")
    lines = cpuinfo_path.read_text().splitlines() if cpuinfo_path.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    name = next(names, platform.processor())
    return f"{name} ({get_host_cpu_name()}), with vectors of {32 * NATIVE_LANE_COUNT} bits"


def simulate_tile_schedule(grid: TileGrid, thread_count: int) -> float:
    """Return the duration of an ER-SCoR pass, in updates.

    An idle thread takes the next task, and waits at each tile for its user and item groups.
    """
    user_group_count = grid.user_groups.group_count
    item_group_count = grid.item_groups.group_count
    schedule = Schedule.from_grid_shape(user_group_count, item_group_count, thread_count)
    tile_sizes = np.diff(grid.tile_indptr).reshape(user_group_count, item_group_count)
    thread_ready_times = [0] * schedule.thread_count
    user_ready_times = [0] * user_group_count
    item_ready_times = [0] * item_group_count
    for start, stop in list(pairwise(schedule.task_indptr)) * SIMULATED_PASS_COUNT:
        clock = heapq.heappop(thread_ready_times)
        for user_group, item_group, *_ in schedule.tiles[start:stop]:
            clock = max(clock, user_ready_times[user_group], item_ready_times[item_group])
            clock += tile_sizes[user_group, item_group]
            user_ready_times[user_group] = clock
            item_ready_times[item_group] = clock
        heapq.heappush(thread_ready_times, clock)
    return max(thread_ready_times) / SIMULATED_PASS_COUNT


def simulate_block_schedule(user_degrees: np.ndarray, thread_count: int) -> float:
    """Return the duration of a Bayesian SCoR pass, in ratings. Idle threads take user blocks."""
    thread_ready_times = [0] * thread_count
    block_starts = np.arange(0, len(user_degrees), NODE_BLOCK_SIZE)
    for block_size in np.add.reduceat(user_degrees, block_starts):
        heapq.heapreplace(thread_ready_times, thread_ready_times[0] + block_size)
    return max(thread_ready_times)


def print_simulated_speedups(train: Ratings) -> None:
    """Print upper bounds, which ignore memory traffic and the work between passes."""
    train = train.compact_ids()
    grid = TileGrid.from_ratings(train, np.random.default_rng(0), ThreadPool(1))
    durations = {
        "ER-SCoR": [simulate_tile_schedule(grid, count) for count in THREAD_COUNTS],
        "Bayesian SCoR": [
            simulate_block_schedule(train.user_degrees, count) for count in THREAD_COUNTS
        ],
    }
    print("Simulated speed-up of a pass over the ratings, by threads:")
    print((len(train) / pd.DataFrame(durations, THREAD_COUNTS).T).round(1).to_string())


def create_cornac_fit_task(train: Ratings) -> Callable[[], Any]:
    import cornac

    id_maps = ({index: index for index in range(count)} for count in (train.n_users, train.n_items))
    columns = (
        train.users.astype(np.int64),
        train.items.astype(np.int64),
        train.values.astype(float),
    )
    dataset = cornac.data.Dataset(train.n_users, train.n_items, *id_maps, columns)
    # With a seed, Cornac uses one thread.
    return lambda: cornac.models.MF(**CORNAC_HYPERPARAMETERS, seed=0).fit(dataset)


def compute_cornac_rmse(model: Any, test: Ratings) -> float:
    scores = model.global_mean + model.u_biases[test.users] + model.i_biases[test.items]
    scores += (model.u_factors[test.users] * model.i_factors[test.items]).sum(axis=1)
    return RMSE.from_errors(np.clip(scores, *test.scale) - test.values)


def compare_fit_times(train: Ratings, test: Ratings, repetitions: int) -> None:
    """Time complete calls of `fit` on indexed ratings, including tiling and beliefs."""
    models = {
        "er_scor": plan_spec("algorithm=er_scor").create_model(),
        "er_scor, 2 threads": plan_spec("threads=2").create_model(),
        "er_scor_fast": plan_spec("algorithm=er_scor_fast").create_model(),
        "scor": plan_spec("algorithm=scor").create_model(),
    }
    for model in models.values():
        model.fit(train.take(np.arange(WARM_UP_RATING_COUNT)))
    fit_tasks = {name: partial(model.fit, train) for name, model in models.items()}
    sorted_train = train.take(np.argsort(train.users, kind="stable"))  # Better cache locality.
    cornac_tasks = {
        "Cornac MF": create_cornac_fit_task(train),
        "Cornac MF, by user": create_cornac_fit_task(sorted_train),
    }
    seconds = time_interleaved(cornac_tasks | fit_tasks, repetitions)

    user_ids = train.user_ids.values[test.users]
    item_ids = train.item_ids.values[test.items]
    rmse = {
        name: RMSE.from_errors(model.predict(user_ids, item_ids) - test.values)
        for name, model in models.items()
    }
    rmse |= {name: compute_cornac_rmse(fit(), test) for name, fit in cornac_tasks.items()}
    for name in seconds:
        print(f"{name:20}{seconds[name]:7.3f} s  RMSE {rmse[name]:.4f}")
    update_ns = 1e9 * seconds["er_scor"] / models["er_scor"].iterations_ / len(train)
    outcome = "reaches" if rmse["er_scor_fast"] <= TARGET_RMSE else "MISSES"
    print(f"Two threads: {seconds['er_scor'] / seconds['er_scor, 2 threads']:.2f}x one")
    for name in cornac_tasks:
        cornac_update_ns = 1e9 * seconds[name] / CORNAC_HYPERPARAMETERS["max_iter"] / len(train)
        print(
            f"Against {name}:\n"
            f"  er_scor: {cornac_update_ns / update_ns:.2f}x its updates a second "
            f"({update_ns:.1f} ns against {cornac_update_ns:.1f} ns)\n"
            f"  er_scor_fast: {seconds[name] / seconds['er_scor_fast']:.2f}x as fast, "
            f"and {outcome} {TARGET_RMSE}\n"
            f"  scor: {seconds['scor'] / seconds[name]:.2f}x its time"
        )
    compare_with_hardware_limits(update_ns, models["er_scor"].dimensions)


def compare_with_hardware_limits(update_ns: float, dimensions: int) -> None:
    """Print an update's throughput beside one core's in a matrix product and an array sum."""
    matrix = np.ones((2000, 2000), np.float32)
    product_seconds = min(time_call(np.matmul, matrix, matrix) for _ in range(3))
    peak_gflops = 2 * len(matrix) ** 3 / product_seconds / 1e9
    update_flops = 7 * dimensions  # A difference, its sum of squares, and two scaled moves.
    print(f"Arithmetic: {update_flops / update_ns:.0f} of {peak_gflops:.0f} GFLOP/s")
    # Both rows are read twice and written once. The item's row is loaded from and stored to the
    # second level. Two indices, a distance and a flag are loaded from memory.
    for memory_level, array_length, update_bytes in (
        ("First-level cache", 2**11, 24 * dimensions),
        ("Second-level cache", 2**15, 8 * dimensions),
        ("Memory", 2**27, 13),
    ):
        arrays = allocate_aligned_rows(2, array_length + 2**7)
        sum_seconds = min(time_call(add_arrays, *arrays, 2**29 // array_length) for _ in range(4))
        peak_bandwidth = 12 * 2**29 * (1 + 2**7 / array_length) / sum_seconds / 1e9
        print(f"{memory_level}: {update_bytes / update_ns:.1f} of {peak_bandwidth:.0f} GB/s")


@njit
def add_arrays(target: np.ndarray, source: np.ndarray, repetitions: int) -> None:
    """Add `source` to `target`, with two reads for each write, as in an update."""
    for _ in range(repetitions):
        for index in range(len(target)):
            target[index] += source[index]


def compare_serving_times(train: Ratings, repetitions: int) -> None:
    from implicit.cpu.als import AlternatingLeastSquares

    model = ERSCoR(iterations=20).fit(train)
    matrix = model.train_.matrix
    matrix = sparse.csr_matrix(
        (matrix.data, matrix.indices.astype("i4"), matrix.indptr.astype("i4"))
    )
    implicit_model = AlternatingLeastSquares(
        factors=40, iterations=3, num_threads=1, random_state=0
    )
    implicit_model.fit(matrix, show_progress=False)
    user_indices = np.arange(matrix.shape[0], dtype=np.int32)
    tasks = {
        "implicit": partial(implicit_model.recommend, user_indices, matrix, N=10),
        "scorbench": partial(select_top_items, model, user_indices, 10),
    }
    seconds = time_interleaved(tasks, repetitions + 1)
    print(
        f"Top-10 for all: {seconds['implicit'] / seconds['scorbench']:.2f}x implicit's speed "
        f"({seconds['scorbench']:.3f} s, {seconds['implicit']:.3f} s)"
    )

    item_ids = model.train_.item_ids.values[:20]
    ratings = np.arange(20) % 5 + 1
    fold_in_seconds = [
        time_call(model.add_user, f"new {index}", item_ids, ratings) for index in range(50)
    ]
    print(f"Fold-in of a user: {1e3 * np.median(fold_in_seconds):.1f} ms (median)")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="repetitions")
    parser.add_argument("--simulate", action="store_true", help="only simulate the schedules")
    options = parser.parse_args()
    train, test = load_split(plan_spec("dataset=ml_1m"))
    print(f"Processor: {describe_processor()}")
    print_simulated_speedups(train)
    if options.simulate:
        return
    with threadpool_limits(1, "blas"):
        compare_fit_times(train, test, options.rounds)
        compare_serving_times(train, options.rounds)


if __name__ == "__main__":
    main()
