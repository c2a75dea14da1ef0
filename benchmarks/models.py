"""Each model's fit, prediction and top-10 time, through Python and the command line.

The command line's figures are those that one sweep of all the models logs. The rest of that sweep's
time is the overhead of the harness.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from scorbench.config.discovery import find_config_files
from scorbench.tracking.store import Store
from scorbench_models.base.top_n import select_top_items
from timing import (
    RATING_COUNTS,
    WARM_UP_RATING_COUNT,
    create_parser,
    create_sweep_task,
    get_synthetic_overrides,
    load_split,
    plan_spec,
    time_call,
    time_interleaved,
)

TOP_N_USER_COUNT = 200


def time_python_calls(algorithm: str, train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    model = plan_spec(f"algorithm={algorithm}").create_model()
    model.fit(train[:WARM_UP_RATING_COUNT])
    fit_seconds = time_call(model.fit, train)
    tasks = {}
    if model.predicts_ratings:
        tasks["predict"] = partial(model.predict, test["user"], test["item"])
    user_indices = np.arange(TOP_N_USER_COUNT, dtype=np.int32)
    tasks["top-10"] = partial(select_top_items, model, user_indices, 10)
    return {"fit": fit_seconds} | time_interleaved(tasks, 2)


def time_algorithms(rating_count: int, algorithms: list[str]) -> pd.DataFrame:
    overrides = get_synthetic_overrides(rating_count)
    train, test = (ratings.to_frame() for ratings in load_split(plan_spec(*overrides)))
    table = pd.DataFrame({name: time_python_calls(name, train, test) for name in algorithms}).T
    with TemporaryDirectory() as directory:
        overrides += [f"algorithm={','.join(algorithms)}", "cores=1"]
        sweep_seconds = time_call(create_sweep_task(directory, *overrides))
        runs = Store(Path(directory)).runs()
    logged_metrics = pd.DataFrame({run.algorithm: run.metrics for run in runs}).T
    table["run: fit"] = logged_metrics["fit_seconds"] + logged_metrics["conversion_seconds"]
    table["run: predict"] = logged_metrics.get("predict_seconds")
    model_seconds = table[["run: fit", "run: predict"]].sum().sum()
    print(
        f"{rating_count:,} ratings: the sweep takes {sweep_seconds:.0f} s, "
        f"{model_seconds:.0f} s of it in the models"
    )
    return table


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("algorithms", nargs="*", default=list(find_config_files("algorithm")))
    algorithms = parser.parse_args().algorithms
    tables = {f"{count:,}": time_algorithms(count, algorithms) for count in RATING_COUNTS}
    print(f"Seconds. Top-10 is for {TOP_N_USER_COUNT} users.")
    print(pd.concat(tables, axis=1).to_string(float_format="{:.3f}".format, na_rep=""))


if __name__ == "__main__":
    main()
