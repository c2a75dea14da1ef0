"""Top-N evaluation time beside irspack's evaluator, and peak memory on Gowalla.

It needs fixed-splits/ml-1m-liked/0 and fixed-splits/gowalla in SCORBENCH_DATA, each with the pairs
of its published split in train.tsv.gz and test.tsv.gz.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import irspack
import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from scorbench.config.sweep import plan_sweep
from scorbench.data.locations import get_data_directory
from scorbench.data.train_test_split import TrainTestSplit
from scorbench.evaluation.metrics import NDCG
from scorbench.evaluation.relevance import RelevanceJudgments
from scorbench.evaluation.top_n import generate_lists
from scorbench.tracking.store import Store
from scorbench_models import Ratings
from scorbench_models.baselines import IALS
from timing import (
    SCORBENCH_EXECUTABLE,
    create_parser,
    load_split,
    measure_peak_memory,
    time_interleaved,
)

TARGET_SPEEDUP = 2
TARGET_GB = 4
REPETITIONS = 25
TRAIN_FILE_NAME = "train.tsv.gz"
TEST_FILE_NAME = "test.tsv.gz"


def compare_evaluators(train: Ratings, test: Ratings, dimensions: int) -> dict[str, float]:
    """Time both on the same factors, with the test pairs prepared beforehand, as in tuning."""
    model = IALS(dimensions=dimensions).fit(train)
    irspack_model = irspack.IALSRecommender(train.matrix, n_components=dimensions, n_threads=1)
    irspack_model.start_learning()
    trainer = irspack_model.trainer.core_trainer
    trainer.user = model.user_factors_[model.train_.user_ids.get_indices(train.user_ids.values)]
    trainer.item = model.item_factors_[model.train_.item_ids.get_indices(train.item_ids.values)]
    evaluator = irspack.Evaluator(sparse.csr_matrix(test.matrix), cutoff=10, n_threads=1)
    judgments = RelevanceJudgments(TrainTestSplit(train, test))
    tasks = {
        "scorbench": lambda: NDCG.with_cutoff(10)(generate_lists(model, judgments, 10)),
        "irspack": lambda: evaluator.get_score(irspack_model)["ndcg"],
    }
    ndcg = tasks["scorbench"]()
    np.testing.assert_allclose(ndcg, tasks["irspack"](), atol=1e-4)
    seconds = time_interleaved(tasks, REPETITIONS)
    return {
        "nDCG@10": ndcg,
        **{f"{name} (ms)": 1000 * seconds[name] for name in tasks},
        f"speed-up (target {TARGET_SPEEDUP})": seconds["irspack"] / seconds["scorbench"],
    }


def measure_speed(split_directory: Path) -> pd.DataFrame:
    overrides = ["algorithm=ials", "read.rating=false"]
    sweep = plan_sweep(
        overrides, [split_directory / TRAIN_FILE_NAME], split_directory / TEST_FILE_NAME
    )
    train, test = load_split(sweep.specs[0])
    with threadpool_limits(1):
        rows = {
            dimensions: compare_evaluators(train, test, dimensions)
            for dimensions in (32, 64, 128, IALS().dimensions)
        }
    return pd.DataFrame(rows).T.rename_axis("dimensions")


def measure_memory(split_directory: Path) -> pd.DataFrame:
    """Measure complete sweeps, with the fit, the logging, and the added `popular` baseline."""
    rows = {}
    for algorithm in ("ials", "rp3beta"):
        with TemporaryDirectory() as directory:
            arguments = [
                f"algorithm={algorithm}",
                "read.rating=false",
                "cutoffs=[20]",
                "report=false",
            ]
            arguments += ["--data", split_directory / TRAIN_FILE_NAME]
            arguments += ["--test", split_directory / TEST_FILE_NAME, "--results", directory]
            peak_bytes = measure_peak_memory(SCORBENCH_EXECUTABLE, "run", *arguments)
            (run,) = (run for run in Store(Path(directory)).runs() if run.algorithm == algorithm)
        metric_names = ("recall_at_20", "ndcg_at_20", "top_n_seconds")
        rows[algorithm] = {name: run.metrics[name] for name in metric_names}
        rows[algorithm][f"peak GB (target {TARGET_GB})"] = peak_bytes / 1e9
    return pd.DataFrame(rows).T


def main() -> None:
    sections = {"speed": (measure_speed, "ml-1m-liked/0"), "memory": (measure_memory, "gowalla")}
    parser = create_parser(__doc__)
    parser.add_argument("--only", choices=sections)
    options = parser.parse_args()
    for section in [options.only] if options.only else sections:
        measure, split_name = sections[section]
        split_directory = get_data_directory() / "fixed-splits" / split_name
        if split_directory.is_dir():
            print(f"{split_name}\n{measure(split_directory).round(4).to_string()}\n", flush=True)
        else:
            print(f"Skipped {section}: the directory {split_directory} does not exist.")


if __name__ == "__main__":
    main()
