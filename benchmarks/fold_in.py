"""The RMSE of held-out users after fold-in, beside that of a refit that includes their histories.

python benchmarks/fold_in.py                                # ML-100K, every rating model
python benchmarks/fold_in.py --history-size 5 --algorithms er_scor als_wr
"""

from time import process_time

import numpy as np

from scorbench.config.discovery import find_config_files
from scorbench.evaluation.metrics import RMSE
from scorbench_models import Ratings, Recommender
from scorbench_models.base.prediction import convert_to_ratings
from scorbench_models.base.query_scoring import gather_query_scores
from scorbench_models.data.train_set import build_new_events
from scorbench_models.numerics.grouping import enumerate_within_groups
from timing import create_parser, load_split, plan_spec

HELD_OUT_USER_SHARE = 0.2
HISTORY_SHARE = 0.8


def split_users(ratings: Ratings, history_size: int | None, seed: int) -> list[np.ndarray]:
    """Return the row masks of the train set, the histories and the test set."""
    rng = np.random.default_rng(seed)
    is_held_out = (rng.random(ratings.n_users) < HELD_OUT_USER_SHARE)[ratings.users]
    order = rng.permutation(len(ratings))
    positions = np.empty_like(order)
    positions[order] = enumerate_within_groups(ratings.users[order])
    history_sizes = history_size or HISTORY_SHARE * ratings.user_degrees[ratings.users]
    is_known_item = np.isin(ratings.items, ratings.items[~is_held_out])
    is_query = is_held_out & is_known_item
    is_history = is_query & (positions < history_sizes)
    has_history = np.isin(ratings.users, ratings.users[is_history])
    return [~is_held_out, is_history, is_query & ~is_history & has_history]


def predict_by_fold_in(model: Recommender, histories: Ratings, test: Ratings) -> np.ndarray:
    users, query_rows = np.unique(test.users, return_inverse=True)
    user_rows = np.full(test.n_users, -1)
    user_rows[users] = np.arange(len(users))
    new_events = build_new_events(histories, user_rows, len(users), model.train_, model.scale_)
    items = model.train_.item_ids.get_indices(test.item_ids.values[test.items])
    scores = gather_query_scores(model, query_rows, items, np.full(len(users), -1), new_events)
    return convert_to_ratings(model, scores)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--dataset", default="ml_100k")
    parser.add_argument("--algorithms", nargs="*", default=sorted(find_config_files("algorithm")))
    parser.add_argument("--history-size", type=int, help="the default is 80%% of a user's ratings")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    dataset_override = f"dataset={options.dataset}"
    ratings, _ = load_split(plan_spec(dataset_override))
    is_train, is_history, is_test = split_users(ratings, options.history_size, options.seed)
    histories = ratings.take(is_history)
    test = ratings.take(is_test)
    test_ids = (test.user_ids.values[test.users], test.item_ids.values[test.items])
    user_count = len(np.unique(test.users))
    print(f"{user_count:,} held-out users, {len(test):,} test ratings")
    print(f"{'algorithm':<16} {'fold-in':>8} {'refit':>8} {'CPU ms a user':>14}")
    for name in options.algorithms:
        model = plan_spec(dataset_override, f"algorithm={name}").create_model()
        if not (model.predicts_ratings and model.accepts_histories):
            continue
        model.fit(ratings.take(is_train))
        predict_by_fold_in(model, histories, test.take(np.arange(1)))  # Loads the kernels.
        start_time = process_time()
        fold_in_rmse = RMSE.from_errors(predict_by_fold_in(model, histories, test) - test.values)
        milliseconds = 1e3 * (process_time() - start_time) / user_count
        model.fit(ratings.take(is_train | is_history))
        refit_rmse = RMSE.from_errors(model.predict(*test_ids) - test.values)
        print(f"{name:<16} {fold_in_rmse:8.4f} {refit_rmse:8.4f} {milliseconds:14.2f}", flush=True)


if __name__ == "__main__":
    main()
