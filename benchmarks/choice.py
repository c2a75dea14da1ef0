"""The two-stage ranker's fit and every user's top 10, beside the tuning of each top-N baseline.

python benchmarks/choice.py                                 # ML-1M, one thread
python benchmarks/choice.py --dataset ml_100k --baselines ease
"""

from time import perf_counter

import numpy as np

from scorbench.data.train_test_split import TrainTestSplit
from scorbench.evaluation.metrics import NDCG
from scorbench.evaluation.relevance import RelevanceJudgments
from scorbench.evaluation.top_n import generate_lists
from scorbench.tuning.search import tune_hyperparameters
from scorbench_models import BayesSCoR, Ratings, Recommender
from scorbench_models.base.top_n import select_top_items
from timing import create_parser, load_split, plan_spec, time_call

CUTOFF = 10
TRIAL_COUNT = 20
TIMED_USER_COUNT = 200


def format_ndcg(model: Recommender, train: Ratings, test: Ratings) -> str:
    recommendations = generate_lists(model, RelevanceJudgments(TrainTestSplit(train, test)), CUTOFF)
    return f"nDCG@{CUTOFF} {NDCG.with_cutoff(CUTOFF)(recommendations):.4f}"


def measure_serving_latency(model: BayesSCoR, new_user_count: int) -> None:
    """Print the latency of one recommendation, and of fold-in as the added users accumulate."""
    rng = np.random.default_rng(0)
    user_ids = rng.choice(model.train_.user_ids.values, TIMED_USER_COUNT)
    latencies = [time_call(model.recommend, user_id) for user_id in user_ids]
    median_ms, p95_ms = 1e3 * np.quantile(latencies, [0.5, 0.95])
    print(f"One user's top 10: a median of {median_ms:.1f} ms, and 95% within {p95_ms:.1f} ms")
    fold_in_seconds = []
    recommend_seconds = []
    for index in range(new_user_count):
        item_ids = rng.choice(model.train_.item_ids.values, 20, replace=False)
        ratings = rng.uniform(*model.scale_, len(item_ids))
        fold_in_seconds.append(time_call(model.add_user, f"new {index}", item_ids, ratings))
        if not TIMED_USER_COUNT <= index < new_user_count - TIMED_USER_COUNT:
            recommend_seconds.append(time_call(model.recommend, f"new {index}"))
    user_slices = {"first": slice(TIMED_USER_COUNT), "last": slice(-TIMED_USER_COUNT, None)}
    for name, user_slice in user_slices.items():
        print(
            f"The {name} of {new_user_count:,} new users: "
            f"{1e3 * np.median(fold_in_seconds[user_slice]):.1f} ms to fold in, "
            f"{1e3 * np.median(recommend_seconds[user_slice]):.1f} ms to recommend"
        )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--dataset", default="ml_1m")
    parser.add_argument("--baselines", nargs="*", default=["ease", "rp3beta", "ials", "slim"])
    parser.add_argument("--new-users", type=int, default=10_000)
    options = parser.parse_args()
    dataset_override = f"dataset={options.dataset}"
    train, test = load_split(plan_spec(dataset_override))
    warm_up_ratings = train.take(np.arange(2000))

    BayesSCoR().fit(warm_up_ratings).recommend(None)
    model = BayesSCoR().fit(train)
    user_indices = np.arange(model.train_.n_users, dtype=np.int32)
    ranker_seconds = time_call(select_top_items, model, user_indices, CUTOFF)
    print(f"The ranker and every top 10: {ranker_seconds:.1f} s, {format_ndcg(model, train, test)}")
    print(f"The rating model's fit: {model.fit_seconds_:.1f} s", flush=True)
    for name in options.baselines:
        spec = plan_spec(dataset_override, f"algorithm={name}", f"tuning.trials={TRIAL_COUNT}")
        spec.create_model().fit(warm_up_ratings).recommend(None)
        start_time = perf_counter()
        hyperparameters = tune_hyperparameters(spec, train).best_settings
        tuning_seconds = perf_counter() - start_time
        baseline = spec.create_model(hyperparameters).fit(train)
        print(
            f"Tuning {name}: {tuning_seconds:.1f} s, {tuning_seconds / ranker_seconds:.1f} times "
            f"the ranker's, {format_ndcg(baseline, train, test)}",
            flush=True,
        )
    measure_serving_latency(model, options.new_users)


if __name__ == "__main__":
    main()
