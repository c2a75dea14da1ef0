import copy

import numpy as np
import pandas as pd
import pytest

from scorbench_models import BayesSCoR, ERSCoR, InputError, SCoR
from scorbench_models.numerics.top_k import select_top_unseen
from scorbench_models.two_stage import training_lists
from synthetic_ratings import make_ratings_frame

RATINGS = make_ratings_frame()


@pytest.fixture(
    params=[ERSCoR(), SCoR(iterations=1000, weighted_iterations=100, offset=10)],
    ids=lambda model: type(model).__name__,
)
def unfitted_model(request):
    return copy.copy(request.param)


@pytest.fixture
def model(unfitted_model):
    return unfitted_model.fit(RATINGS)


def test_score_and_score_all_match_reference_formula(model):
    distances = np.linalg.norm(model.user_positions_[:, None] - model.item_positions_, axis=2)
    distances += np.add.outer(model.user_beliefs_, model.item_beliefs_) + model.global_belief_
    expected = 5 - 4 * (distances - model.offset) / 100
    user_indices, item_indices = np.indices(expected.shape, np.int32).reshape(2, -1)
    np.testing.assert_allclose(model.score(user_indices, item_indices), expected.ravel(), atol=1e-5)
    np.testing.assert_allclose(model.score_all(np.array([7, 2])), expected[[7, 2]], atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("item_count", "list_length"), [(5, 5), (64, 1), (64, 64), (203, 10), (203, 200), (999, 60)]
)
def test_select_top_unseen_matches_stable_sort(dtype, item_count, list_length):
    rng = np.random.default_rng(0)
    scores = rng.integers(-20, 20, (6, item_count)).astype(dtype) / 3
    is_seen = rng.random((6, item_count)) < 0.3
    seen_indptr = np.append(0, is_seen.sum(axis=1).cumsum())
    seen_items = is_seen.nonzero()[1].copy()
    actual_items = np.empty((6, list_length), np.int32)
    actual_scores = np.empty((6, list_length))
    excluded_items = np.empty(0, np.int64)
    select_top_unseen(scores, seen_indptr, seen_items, excluded_items, actual_items, actual_scores)
    scores[is_seen] = -np.inf
    order = np.argsort(-scores, kind="stable")[:, :list_length]
    np.testing.assert_array_equal(actual_scores, np.take_along_axis(scores, order, axis=1))
    np.testing.assert_array_equal(actual_items, np.where(np.isfinite(actual_scores), order, -1))


@pytest.mark.parametrize("entity_type", ["user", "item"])
def test_similar_users_and_items_return_nearest_other_nodes(model, entity_type):
    ids = getattr(model.train_, f"{entity_type}_ids").values
    positions, _ = model.get_coordinates(entity_type)
    find_similar = getattr(model, f"similar_{entity_type}s")
    distances = pd.Series(np.linalg.norm(positions - positions[3], axis=1), ids)
    expected = distances.drop(ids[3]).nsmallest(4)
    actual = find_similar(ids[3], n=4)
    assert actual[entity_type].tolist() == expected.index.tolist()
    np.testing.assert_allclose(actual.distance, expected)
    assert len(find_similar(ids[3], n=1000)) == len(ids) - 1
    with pytest.raises(InputError, match="nobody"):
        find_similar("nobody")
    with pytest.raises(InputError, match="at least 1"):
        find_similar(ids[3], n=0)


def test_add_user_approaches_rmse_of_full_fit(unfitted_model):
    frame = make_ratings_frame(400, 60, 50).assign(rating=lambda frame: 2 * frame.rating)
    is_added = frame.user.isin([f"u{index}" for index in range(50)])
    is_held_out = is_added & (frame.groupby("user").cumcount() >= 20)
    base_train = frame[~is_added]
    test = frame[is_held_out]
    fold_in_model = copy.copy(unfitted_model).fit(base_train)
    refitted_model = copy.copy(unfitted_model).fit(frame[~is_held_out])
    expected_predictions = fold_in_model.predict(base_train.user, base_train["item"])
    for user, history in frame[is_added & ~is_held_out].groupby("user"):
        fold_in_model.add_user(user, history["item"], history.rating)

    def compute_common_scale_rmse(model):
        errors = model.predict(test.user, test["item"]) - test.rating
        return np.sqrt(np.mean(errors**2)) / 2

    refitted_rmse = compute_common_scale_rmse(refitted_model)
    assert compute_common_scale_rmse(fold_in_model) < refitted_rmse + 0.02
    actual_predictions = fold_in_model.predict(base_train.user, base_train["item"])
    np.testing.assert_array_equal(actual_predictions, expected_predictions)


def test_add_user_adds_user_to_train_set_predictions_and_neighbors(model):
    shallow_copy = copy.copy(model)
    model.add_user(12, ["i1", "i2"], [5, 5])
    model.add_user(1.5, "i1", 1)
    assert model.train_.to_frame().tail(3).to_numpy().tolist() == [
        [12, "i1", 5],
        [12, "i2", 5],
        [1.5, "i1", 1],
    ]
    assert model.train_.item_degrees.tolist() == np.bincount(model.train_.items).tolist()
    unseen_items = {f"i{index}" for index in range(60)} - {"i1", "i2"}
    assert set(model.recommend("12", n=100)["item"]) == unseen_items
    assert (model.predict(12, ["i1", "unknown"]) > model.predict(1.5, ["i1", "unknown"])).all()
    assert 12 in model.similar_users(1.5, n=200).user.tolist()
    assert shallow_copy.train_.n_users == len(shallow_copy.user_positions_) == 120


@pytest.mark.parametrize(
    ("user", "items", "ratings", "expected_message"),
    [
        ("u1", ["i1"], None, "ratings is required"),
        (None, ["i1"], [3], "has a null value"),
        ("new", [], [], "at least one"),
        ("new", ["unknown"], [3], "at least one"),
        ("new", ["i1", "i2"], [3], "items has length 2 and ratings has length 1"),
        ("new", ["i1"], [6], "'6', expected a number from 1 to 5"),
        ("new", ["i1"], [np.nan], "expected a number"),
        ("new", ["i1"], ["good"], "'good'"),
    ],
)
def test_add_user_rejects_invalid_input_without_side_effects(
    user, items, ratings, expected_message
):
    model = ERSCoR(iterations=2).fit(RATINGS)
    with pytest.raises(InputError, match=expected_message):
        model.add_user(user, items, ratings)
    assert model.train_.n_users == len(model.user_positions_) == 120


def test_add_user_drops_unknown_and_repeated_items_with_warning(model):
    expected_model = copy.copy(model)
    expected_model.add_user("new", ["i2", "i1"], [2, 5])
    with pytest.warns(UserWarning, match="1 ratings of unknown items and 1 earlier ratings"):
        model.add_user("new", ["i1", "unknown", "i2", "i1"], [1, 3, 2, 5])
    np.testing.assert_array_equal(model.user_positions_, expected_model.user_positions_)


@pytest.mark.parametrize("model_class", [ERSCoR, BayesSCoR])
def test_add_user_merges_ratings_into_history_of_known_user(model_class, monkeypatch):
    monkeypatch.setattr(training_lists, "TARGET_LIST_COUNT", 0)  # Shortens the ranker's fit.
    model = model_class().fit(RATINGS)
    history = RATINGS[RATINGS.user == "u1"]
    other_ratings = RATINGS[RATINGS.user != "u1"]
    unseen_items = sorted(set(RATINGS["item"]) - set(history["item"]))
    initial_mean = model.predict("u1", unseen_items[5:]).mean()
    expected_predictions = model.predict(other_ratings.user, other_ratings["item"])

    model.add_user("u1", [*history["item"][:10], *unseen_items[:5]], [1] * 15)

    assert model.predict("u1", unseen_items[5:]).mean() < initial_mean - 0.4
    actual_predictions = model.predict(other_ratings.user, other_ratings["item"])
    np.testing.assert_array_equal(actual_predictions, expected_predictions)
    assert sorted(model.recommend("u1", n=100)["item"]) == unseen_items[5:]
    train = model.train_
    assert len(train) == len(RATINGS) + 5
    assert train.n_users == 120
    assert train.item_degrees.tolist() == np.bincount(train.items).tolist()
    assert train.user_degrees.tolist() == np.bincount(train.users).tolist()


def test_add_user_amortizes_reallocation_and_does_not_concatenate_train_set():
    model = ERSCoR(iterations=2).fit(RATINGS)
    reallocation_count = 0
    for user in range(200):
        previous_positions = model.user_positions_
        model.add_user(user, ["i1", "i2"], [5, 1])
        reallocation_count += not np.shares_memory(previous_positions, model.user_positions_)
    assert len(model.recommend(199)) == 10
    assert reallocation_count < 8
    cached_names = {*vars(model.train_), *vars(model.train_.user_ids)}
    assert not {"_columns", "matrix", "values"} & cached_names

    model_copy = copy.copy(model)
    model_copy.add_user("new", ["i1"], [5])
    assert model_copy.train_.n_users == 321
    assert model.train_.n_users == 320
