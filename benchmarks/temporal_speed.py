"""The time-aware ranker beside SASRec, on a leave-one-out validation set, and a list's latency.

Every row counts as an event. The default data set is ML-100K.
"""

import resource
import time
from functools import partial
from pathlib import Path

import numpy as np

from scorbench.config.sweep import plan_sweep
from scorbench.evaluation.metric_selection import resolve_objective
from scorbench.evaluation.relevance import RelevanceJudgments
from scorbench.evaluation.top_n import generate_lists
from scorbench_models import Recommender, TimedBayesSCoR
from scorbench_models.neural.sasrec import SASRec
from timing import create_parser, time_call

NDCG = resolve_objective("ndcg_at_10", ())
THREAD_COUNT = 2
SCORING_INTERVAL = 3  # In epochs.
REQUEST_COUNT = 200
WARM_UP_PAIR_COUNT = 2000


def compute_ndcg(model: Recommender, relevance: RelevanceJudgments) -> float:
    return NDCG(generate_lists(model, relevance, 10))


def report_latency(model: Recommender) -> None:
    rng = np.random.default_rng(0)
    user_ids = rng.choice(model.train_.user_ids.values, REQUEST_COUNT).tolist()
    new_event = model.train_.item_ids.values[:1].tolist()
    for label, options in {"": {}, " with a new event": {"histories": new_event}}.items():
        seconds = [time_call(partial(model.recommend, user, **options)) for user in user_ids]
        median, high = 1000 * np.percentile(seconds, [50, 95])
        print(f"One list{label}: median {median:.1f} ms, 95th percentile {high:.1f} ms")


def measure_ranker(relevance: RelevanceJudgments) -> float:
    """Return the wall seconds of the fit and of all lists."""
    model = TimedBayesSCoR(prediction_horizon="event", threads=THREAD_COUNT)
    model.fit(relevance.train.take_with_events(np.arange(WARM_UP_PAIR_COUNT))).recommend()
    start_cpu_seconds = time.process_time()
    start_time = time.perf_counter()
    ndcg = compute_ndcg(model.fit(relevance.train), relevance)
    seconds = time.perf_counter() - start_time
    cpu_seconds = time.process_time() - start_cpu_seconds
    peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(
        f"bayes_scor_time: nDCG@10 {ndcg:.4f}; fit {model.fit_seconds_:.1f} s; with all lists "
        f"{seconds:.1f} s, {cpu_seconds:.1f} CPU s, {peak_gigabytes:.2f} GB"
    )
    report_latency(model)
    return seconds


def measure_sasrec(relevance: RelevanceJudgments, epoch_count: int) -> float:
    """Return the seconds of training up to the epoch with the best score."""
    model = SASRec(iterations=epoch_count, threads=THREAD_COUNT)
    checkpoints = []

    def is_scored(epoch: int) -> bool:
        return epoch % SCORING_INTERVAL == 0

    def record_score(iteration) -> None:
        if is_scored(iteration.number):
            ndcg = compute_ndcg(model, relevance)
            checkpoints.append((ndcg, iteration.seconds))
            print(
                f"sasrec, epoch {iteration.number}: {ndcg:.4f} after {iteration.seconds:.0f} s",
                flush=True,
            )

    model.fit(relevance.train, on_iteration=record_score, will_score=is_scored)
    return max(checkpoints)[1]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--data", type=Path, action="append", default=[])
    parser.add_argument("--epochs", type=int, default=39, help="of SASRec; 0 skips it")
    args = parser.parse_args()
    overrides = ["read.rating=false"] if args.data else ["dataset=ml_100k", "min_rating=1"]
    spec = plan_sweep(["algorithm=popular", "split=leave_one_out", *overrides], args.data).specs[0]
    train = spec.protocol.divide(spec.source.load(), 0).train
    relevance = RelevanceJudgments(spec.protocol.divide_train_set(train, 0.1, 0))
    seconds = measure_ranker(relevance)
    if args.epochs:
        print(f"sasrec takes {measure_sasrec(relevance, args.epochs) / seconds:.1f} times as long")


if __name__ == "__main__":
    main()
