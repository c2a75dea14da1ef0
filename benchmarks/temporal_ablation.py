"""Validation nDCG@10 of the time-aware ranker without each group of features, and with LightGBM.

The validation set is that of tuning, from the first fold's train set. For example:

    python benchmarks/temporal_ablation.py dataset=ml_100k min_rating=1 split=leave_one_out
"""

import time
from pathlib import Path

import numpy as np

from scorbench.config.sweep import plan_sweep
from scorbench.evaluation.relevance import is_relevant
from scorbench_models.data.queries import build_queries
from scorbench_models.data.train_set import build_train_set
from scorbench_models.runtime.threads import ThreadPool, limit_blas_threads, split_into_chunks
from scorbench_models.two_stage.ranker import select_regularization
from scorbench_models.two_stage.reranker import Reranker, TrainingLists
from scorbench_models.two_stage.temporal.horizon import parse_horizon
from scorbench_models.two_stage.temporal.retriever import TemporalRetriever
from scorbench_models.two_stage.temporal.training import fit_temporal_retriever
from timing import create_parser

DISCOUNTS = 1 / np.log2(np.arange(10) + 2)
LIGHTGBM_OPTIONS = {
    "objective": "lambdarank",
    "lambdarank_truncation_level": 20,
    "num_leaves": 24,
    "learning_rate": 0.06,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.5,
    "max_bin": 63,
    "num_threads": 1,
    "verbose": -1,
}
TREE_COUNTS = (50, 100, 200)


class ValidationLists:
    """The labeled candidates of the validation users who have a history and a relevant item."""

    def __init__(self, retriever: TemporalRetriever, train, split) -> None:
        is_known = split.user_degrees[split.test.users] > 0
        test = split.test.take(is_known & is_relevant(split.train, split.test, None))
        users = np.flatnonzero(test.user_degrees)
        user_indices = train.user_ids.values.get_indexer(test.user_ids.values[users])
        item_indices = test.item_ids.values.get_indexer(train.item_ids.values)
        queries = build_queries(train, user_indices, None, split.request_times[users])
        queries = retriever.time_axis.convert_queries(queries)
        batches = []
        for batch in split_into_chunks(len(users), 64):
            batch_queries = queries.take(np.arange(len(users))[batch])
            _, selection = retriever.select_candidates(batch_queries)
            test_rows = test.get_user_rows(users[batch]).toarray()
            is_target = np.take_along_axis(test_rows, item_indices[selection.item_indices], 1) > 0
            features = retriever.compute_features(batch_queries, selection)
            batches.append((features, np.isfinite(selection.scores), is_target))
        self.lists = TrainingLists(*map(np.concatenate, zip(*batches, strict=True)))
        self.ideal_gains = np.cumsum(DISCOUNTS)[np.minimum(test.user_degrees[users], 10) - 1]
        groups = retriever.compute_feature_groups(batch_queries, selection)
        self.group_names = np.repeat(list(groups), [group.shape[2] for group in groups.values()])

    def compute_ndcg(self, scores: np.ndarray) -> float:
        top_slots = np.argsort(-np.where(self.lists.is_eligible, scores, -np.inf), axis=1)[:, :10]
        hits = np.take_along_axis(self.lists.is_target, top_slots, axis=1)
        return float(np.mean(hits @ DISCOUNTS / self.ideal_gains))


def report_lightgbm(training_lists: TrainingLists, validation: ValidationLists) -> None:
    import lightgbm

    features, is_eligible, is_target = training_lists
    start_seconds = time.process_time()
    dataset = lightgbm.Dataset(
        features[is_eligible], is_target[is_eligible], group=is_eligible.sum(1)
    )
    booster = lightgbm.train(LIGHTGBM_OPTIONS, dataset, max(TREE_COUNTS))
    print(f"LightGBM: {time.process_time() - start_seconds:.0f} CPU seconds")
    rows = validation.lists.features.reshape(-1, features.shape[2])
    for tree_count in TREE_COUNTS:
        scores = booster.predict(rows, num_iteration=tree_count, num_threads=1)
        ndcg = validation.compute_ndcg(scores.reshape(validation.lists.is_eligible.shape))
        print(f"LightGBM, {tree_count} trees: {ndcg:.4f}", flush=True)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("overrides", nargs="*", help="the data set, a split by time, and the task")
    parser.add_argument("--data", type=Path, action="append", default=[])
    parser.add_argument("--lightgbm", action="store_true", help="requires `pip install lightgbm`")
    args = parser.parse_args()
    spec = plan_sweep(["algorithm=bayes_scor_time", *args.overrides], args.data).specs[0]
    protocol = spec.protocol
    split = protocol.divide_train_set(protocol.divide(spec.source.load(), 0).train, 0.1, 0)
    train = build_train_set(split.train, keeps_events=True)
    horizon = parse_horizon(protocol.split.prediction_horizon)
    thread_pool = ThreadPool(1)
    retriever, training_lists = fit_temporal_retriever(
        train.histories, horizon, protocol.excludes_seen, np.random.default_rng(0), thread_pool
    )
    validation = ValidationLists(retriever, train, split)
    print(f"Retrieval alone: {validation.compute_ndcg(validation.lists.features[..., 0]):.4f}")
    for name in (
        "nothing",
        *dict.fromkeys(validation.group_names[validation.group_names != "retrieval"]),
    ):
        columns = np.flatnonzero(validation.group_names != name)
        lists = training_lists._replace(features=training_lists.features.take(columns, axis=2))
        start_seconds = time.process_time()
        reranker = Reranker.fit(
            lists, np.random.default_rng(0), thread_pool, select_regularization(horizon)
        )
        seconds = time.process_time() - start_seconds
        scores = reranker.predict_probabilities(
            validation.lists.features.take(columns, axis=2), validation.lists.is_eligible
        )
        print(
            f"Without {name}: {validation.compute_ndcg(scores):.4f} ({seconds:.0f} CPU seconds)",
            flush=True,
        )
    if args.lightgbm:
        report_lightgbm(training_lists, validation)


if __name__ == "__main__":
    with limit_blas_threads():
        main()
