import copy
import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.neighbors import NearestNeighbors

import scorbench_models
from scorbench_models import ERSCoR, InputError
from scorbench_models.scor import annotations
from scorbench_models.scor.annotations import annotate
from scorbench_models.scor.model import CoordinateModel
from synthetic_ratings import make_ratings_frame

EXPORTS = [getattr(scorbench_models, name) for name in scorbench_models.__all__]
MODEL_CLASSES = [
    export for export in EXPORTS if isinstance(export, type) and issubclass(export, CoordinateModel)
]
ENTITY_TYPES = ["user", "item"]


def build_model(user_positions, item_positions, user_beliefs=None):
    """Return an `ERSCoR` with `user_positions`, `item_positions` and `user_beliefs`.

    Its rating scale is 0..10, its user ids are u0, u1, ... and its item ids are 0, 1, ...
    """
    user_count = len(user_positions)
    item_count = len(item_positions)
    row_count = max(user_count, item_count)
    frame = pd.DataFrame(
        {
            "user": [f"u{row % user_count}" for row in range(row_count)],
            "item": np.arange(row_count) % item_count,
            "rating": np.linspace(0, 10, row_count),
        }
    )
    model = ERSCoR(dimensions=1, iterations=1).fit(frame)
    model.initialize_coordinates(
        np.array(user_positions, np.float32).reshape(user_count, -1),
        np.array(item_positions, np.float32).reshape(item_count, -1),
    )
    if user_beliefs is not None:
        model.user_beliefs_ = np.array(user_beliefs, np.float32)
    return model


@pytest.fixture(scope="module", params=MODEL_CLASSES)
def model(request):
    frame = make_ratings_frame(50, 30, 20).assign(rating=lambda frame: 5 * frame["rating"] - 15)
    return request.param().fit(frame.assign(timestamp=frame.index))


@pytest.fixture(scope="module")
def one_dimensional_model():
    return build_model([0, 10, 35, 110, 200], [0, 3, 90], user_beliefs=[2, -3, 0, 9, -8])


@pytest.mark.parametrize("entity_type", ENTITY_TYPES)
def test_nearest_neighbours_matches_brute_force(model, entity_type):
    positions, _ = model.get_coordinates(entity_type)
    ids = getattr(model.train_, f"{entity_type}_ids").values
    distances = cdist(positions, positions) + np.diag(np.full(len(ids), np.inf))
    actual = annotations.nearest_neighbours(model, entity_type)
    np.testing.assert_allclose(actual["distance"], distances.min(axis=1), rtol=1e-9)
    assert list(actual["id"]) == list(ids)
    assert list(actual["other_id"]) == list(ids[distances.argmin(axis=1)])


@pytest.mark.parametrize("user_count", [256, 257, 900])
def test_nearest_neighbours_matches_scikit_learn_across_blocks(user_count):
    rng = np.random.default_rng(user_count)
    positions = rng.normal(1000, 10, (user_count, 7)).astype(np.float32)
    search_index = NearestNeighbors(n_neighbors=1).fit(positions.astype(float))
    expected_distances, expected_indices = search_index.kneighbors()
    actual = annotations.nearest_neighbours(build_model(positions, positions[:2]))
    np.testing.assert_allclose(actual["distance"], expected_distances[:, 0], rtol=1e-9)
    assert list(actual["other"]) == [f"u{index}" for index in expected_indices[:, 0]]


def test_nearest_neighbours_excludes_self_for_coincident_nodes():
    actual = annotations.nearest_neighbours(build_model([1e4, 1e4, 1e4, 1e4 + 2**-10], [0, 1]))
    assert list(actual["distance"]) == [0, 0, 0, 2**-10]
    assert (actual["id"] != actual["other_id"]).all()


def test_similar_and_outliers_exclude_distances_equal_to_threshold(one_dimensional_model):
    neighbors = annotations.nearest_neighbours(one_dimensional_model)
    assert list(neighbors["distance"]) == [10, 10, 25, 75, 90]
    assert list(annotations.similar(one_dimensional_model)["id"]) == ["u0", "u1"]
    assert list(annotations.outliers(one_dimensional_model)["id"]) == ["u4"]
    assert list(annotations.outliers(one_dimensional_model, "item")["id"]) == [2]


@pytest.mark.parametrize("entity_type", ENTITY_TYPES)
def test_gap_bound_is_at_least_max_prediction_difference(model, entity_type):
    user_ids = model.train_.user_ids.values
    item_ids = model.train_.item_ids.values
    predictions = np.array([model.predict([user], item_ids) for user in user_ids])
    ids = user_ids if entity_type == "user" else item_ids
    if entity_type == "item":
        predictions = predictions.T
    for first_index, second_index in itertools.combinations(range(25), 2):
        bound = annotations.gap_bound(model, ids[first_index], ids[second_index], entity_type)
        assert np.abs(predictions[first_index] - predictions[second_index]).max() <= bound + 1e-4


def test_gap_bound_equals_prediction_difference_of_collinear_nodes():
    model = build_model([40, 70], [0, 60], user_beliefs=[-2, 3])
    assert annotations.gap_bound(model, "u0", "u1") == pytest.approx(3.5)
    assert np.ptp(model.predict(["u0", "u1"], 0)) == pytest.approx(3.5)
    assert annotations.gap_bound(build_model([0, 500], [0, 1]), "u0", "u1") == 10


def test_beliefs_sorts_users_from_highest_to_lowest_prediction():
    model = build_model([70, 70, 70], [0, 1], user_beliefs=[0, 10, -20])
    actual = annotations.beliefs(model)
    assert list(actual["id"]) == ["u2", "u0", "u1"]
    assert list(actual["belief"]) == [-20, 0, 10]
    assert model.predict(actual["id"], 0) == pytest.approx([7, 5, 4])


def test_clusters_returns_complete_linkage_counts(one_dimensional_model):
    # Single linkage would give 3 clusters at 25, and 1 at 90.
    actual = annotations.clusters(one_dimensional_model, diameters=[0, 10, 25, 35, 90, 199, 200])
    assert list(actual.counts) == [5, 4, 4, 3, 2, 2, 1]
    assert actual.sampled is None


def test_clusters_samples_reproducibly_above_limit(model):
    actual = annotations.clusters(model, limit=20)
    assert actual.sampled == 20
    assert actual.counts[0] == 20
    assert actual.counts[-1] == 1
    np.testing.assert_array_equal(annotations.clusters(model, limit=20).diameters, actual.diameters)


def test_item_map_preserves_distances_of_coplanar_items():
    rng = np.random.default_rng(0)
    item_positions = rng.normal(0, 30, (20, 2)) @ rng.normal(size=(2, 6)) + 50
    actual = annotations.item_map(build_model(np.zeros((2, 6)), item_positions))
    np.testing.assert_allclose(pdist(actual.items[["x", "y"]]), pdist(item_positions), rtol=1e-4)
    assert actual.explained == pytest.approx(1)


def test_item_map_lists_most_rated_items_on_original_rating_scale(model):
    mapped_items, explained_ratio = annotations.item_map(model, limit=10)
    frame = model.train_.to_frame()
    ratings_by_item = (5 * frame["rating"] - 15).groupby(frame["item"].astype(str))
    assert list(mapped_items["degree"]) == list(ratings_by_item.size().nlargest(10))
    expected_means = ratings_by_item.mean()[mapped_items["item"]]
    np.testing.assert_allclose(mapped_items["mean_rating"], expected_means, atol=1e-5)
    positions = model.item_positions_[model.train_.item_ids.get_indices(mapped_items["item"])]
    mapped_variance = mapped_items["x"].var(ddof=0) + mapped_items["y"].var(ddof=0)
    assert explained_ratio == pytest.approx(mapped_variance / positions.var(axis=0).sum(), rel=1e-4)


def test_noisy_detection_returns_expected_metrics_in_one_dimension(one_dimensional_model):
    actual = annotations.noisy_detection(one_dimensional_model, {"u2", "u4", "not in training"})
    assert actual.users == 2
    assert actual.auc == pytest.approx(5 / 6)
    assert actual.found_in_top == pytest.approx(1 / 2)
    assert actual.outlier_share == pytest.approx(1 / 2)
    for density, distances in (
        (actual.user_density, [10, 110, 100]),
        (actual.noisy_density, [35, 25, 75, 200, 190, 90]),
        (actual.item_density, [3, 90, 87]),
    ):
        np.testing.assert_allclose(density, np.histogram(distances, 60, (0, 200), density=True)[0])


@pytest.mark.parametrize("noisy_user", ["u2", "u3"])
def test_noisy_detection_averages_over_ties_at_cutoff(noisy_user):
    model = build_model([0, 1, 100, 150], [0, 1])
    assert annotations.noisy_detection(model, [noisy_user]).found_in_top == 0.5


def test_noisy_detection_returns_high_auc_for_random_raters():
    rng = np.random.default_rng(0)
    frame = make_ratings_frame(120, 60, 50)
    noisy_users = [f"u{index}" for index in range(10)]
    is_noisy = frame["user"].isin(noisy_users)
    frame.loc[is_noisy, "rating"] = rng.integers(1, 6, is_noisy.sum())
    assert annotations.noisy_detection(ERSCoR().fit(frame), noisy_users).auc > 0.9


def test_annotate_returns_finite_summary_for_coincident_nodes():
    summary = annotate(build_model([5, 5, 5], [5, 5]), noisy=["u0"])
    json.dumps(summary, allow_nan=False)
    assert summary["users"]["similar_share"] == 1
    assert summary["item_map"]["x"] == [0, 0]


def test_annotate_returns_expected_summary_in_one_dimension(one_dimensional_model):
    titles = {"0": "Amélie <b>", 1: "Brazil", 2: np.nan, "u0": "No item"}
    summary = annotate(one_dimensional_model, titles=titles)
    user_summary = summary["users"]
    assert user_summary["count"] == 5
    assert user_summary["similar_share"] == 0.4
    assert user_summary["outlier_share"] == 0.2
    assert user_summary["nearest_quantiles"][::50] == [10, 10, 25, 75, 90]
    assert user_summary["belief_quantiles"][::50] == [-8, -3, 0, 2, 9]
    assert user_summary["belief_mean"] == pytest.approx(0)
    assert user_summary["belief_spread"] == pytest.approx(31.6**0.5)
    assert user_summary["closest_pairs"][:2] == [
        {"name": "u0", "other": "u1", "distance": 10, "gap_bound": pytest.approx(1.5)},
        {"name": "u2", "other": "u1", "distance": 25, "gap_bound": pytest.approx(2.8)},
    ]
    assert user_summary["lowest_beliefs"][0] == {"name": "u4", "belief": -8}
    assert user_summary["highest_beliefs"][0] == {"name": "u3", "belief": 9}
    assert [row["name"] for row in summary["items"]["outliers"]] == ["2", "Amélie <b>", "Brazil"]
    assert summary["item_map"]["names"] == ["Amélie <b>", "Brazil", "2"]
    assert summary["noisy"] is None


def test_annotate_returns_stored_schema_without_modifying_model(model):
    original_model = copy.deepcopy(model)
    summary = annotate(model, noisy=["u0", "u1"])
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary
    assert " ".join(summary) == (
        "similar_below outlier_above global_belief users items item_map noisy"
    )
    assert " ".join(summary["item_map"]) == "x y mean_rating degree names explained"
    assert " ".join(summary["noisy"]) == (
        "count auc found_in_top outlier_share edges user_density noisy_density item_density"
    )
    for section in (summary["users"], summary["items"]):
        assert {key: len(value) for key, value in section.items() if isinstance(value, list)} == {
            "nearest_quantiles": 201,
            "closest_pairs": 10,
            "outliers": 10,
            "belief_quantiles": 201,
            "lowest_beliefs": 5,
            "highest_beliefs": 5,
        }
        assert " ".join(section["clusters"]) == "diameters counts sampled"
    np.testing.assert_array_equal(model.user_positions_, original_model.user_positions_)
    np.testing.assert_array_equal(model.item_positions_, original_model.item_positions_)


@pytest.mark.parametrize("model_class", MODEL_CLASSES)
@pytest.mark.parametrize("items", [["x", "y"], ["x", "x"]])
def test_annotate_returns_one_closest_pair_for_two_users(model_class, items):
    hyperparameters = {"dimensions": 1} if hasattr(model_class, "dimensions") else {}
    frame = pd.DataFrame({"user": [1, 2], "item": items, "rating": [1, 5], "timestamp": [1, 2]})
    model = model_class(**hyperparameters).fit(frame)
    summary = json.loads(json.dumps(annotate(model, noisy=[2]), allow_nan=False))
    assert len(summary["users"]["closest_pairs"]) == 1
    assert len(summary["items"]["closest_pairs"]) == len(set(items)) - 1
    assert summary["noisy"]["auc"] == 0.5


def test_annotation_functions_raise_input_error_for_invalid_arguments(one_dimensional_model):
    with pytest.raises(InputError, match="not fitted"):
        annotate(ERSCoR())
    with pytest.raises(InputError, match="Did you mean user"):
        annotations.outliers(one_dimensional_model, "users")
    with pytest.raises(InputError, match="'nobody'"):
        annotations.gap_bound(one_dimensional_model, "u0", "nobody")
    with pytest.raises(InputError, match="0 of the model's 5 users"):
        annotate(one_dimensional_model, noisy=["nobody"])
    with pytest.raises(InputError, match="at least 1"):
        annotations.clusters(one_dimensional_model, limit=0)
