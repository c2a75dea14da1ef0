import numpy as np
import pytest

from scorbench_models import Ratings, SCoR
from scorbench_models.scor import scor
from scorbench_models.scor.kernels.distances import encode_vector_count
from scorbench_models.scor.kernels.vectors import to_aligned_rows
from scorbench_models.scor.kernels.vivaldi import SpringGraph, move_nodes, update_edge_weights
from synthetic_ratings import make_ratings_frame

RATINGS = make_ratings_frame()
RNG_KEY = 7


def build_user_graph(dimension_count):
    train = Ratings.from_frame(make_ratings_frame(150, 30, 6))
    rng = np.random.default_rng(0)
    coordinate_range = 200 / np.sqrt(dimension_count)
    user_positions = to_aligned_rows(
        coordinate_range * rng.random((train.n_users, dimension_count))
    )
    item_positions = to_aligned_rows(
        coordinate_range * rng.random((train.n_items, dimension_count))
    )
    target_distances = 25 * (5 - train.values)
    graph = SpringGraph.from_edges(
        user_positions, item_positions, train.users, train.items, target_distances
    )
    return train, target_distances, graph


@pytest.mark.parametrize("dimension_count", [2, 40, 70, 131])
def test_move_nodes_moves_each_node_by_update_of_exactly_one_rating(dimension_count):
    train, target_distances, graph = build_user_graph(dimension_count)
    initial_user_positions = graph.positions.copy()
    initial_item_positions = graph.neighbor_positions.copy()
    move_nodes(graph, encode_vector_count(initial_user_positions), 3, 140, 0.3, RNG_KEY)

    differences = initial_user_positions[train.users] - initial_item_positions[train.items]
    distances = np.linalg.norm(differences, axis=1)
    updates = 0.3 * ((target_distances - distances) / distances)[:, None] * differences
    deviations = initial_user_positions[train.users] + updates - graph.positions[train.users]
    is_applied = np.abs(deviations).max(axis=1) < 1e-4
    assert sorted(train.users[is_applied]) == list(range(3, 140))
    np.testing.assert_array_equal(graph.positions[140:], initial_user_positions[140:])
    np.testing.assert_array_equal(graph.neighbor_positions, initial_item_positions)


@pytest.mark.parametrize("error_scale", [25.0, 1.0])
def test_update_edge_weights_matches_reference_formula(error_scale):
    train, target_distances, graph = build_user_graph(40)
    update_edge_weights(graph, 0.0, 100.0, 25.0, error_scale)
    differences = graph.positions[train.users] - graph.neighbor_positions[train.items]
    distances = np.linalg.norm(differences, axis=1)
    assert distances.max() > 100
    rating_errors = np.clip(5 - distances / 25, 1, 5) - train.values
    user_mse = np.bincount(train.users, rating_errors**2) / train.user_degrees
    exponents = -0.2 * user_mse[train.users] * ((target_distances - distances) / error_scale) ** 2
    exponents = exponents[np.argsort(train.users, kind="stable")].reshape(-1, 6)
    expected = np.exp(exponents - exponents.max(axis=1, keepdims=True))
    np.testing.assert_allclose(graph.edges["weight"], expected.ravel(), rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize("weights", [[1, 1, 1, 1], [1, 0.5, 0.1, 0]])
def test_move_nodes_samples_neighbors_in_proportion_to_weights(weights):
    node_count = 20_000
    node_indices, neighbor_indices = np.indices((node_count, 4), np.int32).reshape(2, -1)
    graph = SpringGraph.from_edges(
        to_aligned_rows(np.zeros((node_count, 40))),
        to_aligned_rows(np.eye(4, 40)),
        node_indices,
        neighbor_indices,
        np.zeros(len(node_indices), np.float32),
    )
    graph.edges["weight"] = np.tile(weights, node_count)
    # With a target distance of 0 and a step of 1, each node moves onto its sampled neighbor.
    move_nodes(graph, encode_vector_count(graph.positions), 0, node_count, 1.0, RNG_KEY)
    frequencies = graph.positions.mean(axis=0)[:4]
    np.testing.assert_allclose(frequencies, weights / np.sum(weights), atol=0.01)


def test_fit_anneals_step_size_and_weights_only_second_phase(monkeypatch):
    step_sizes = []
    weighted_flags = []
    update_positions = scor._update_positions

    def record_update(graph, step_size, *arguments):
        step_sizes.append(step_size)
        weighted_flags.append(graph.edges["weight"].min() < 1)
        update_positions(graph, step_size, *arguments)

    monkeypatch.setattr(scor, "_update_positions", record_update)
    SCoR(iterations=50, weighted_iterations=10).fit(RATINGS)
    np.testing.assert_allclose(step_sizes[::2], np.maximum(1 - 0.025 * np.arange(60), 0.05))
    assert weighted_flags == [False] * 100 + [True] * 20


def test_fit_calls_on_iteration_at_increasing_intervals_with_update_count():
    checkpoints = []
    model = SCoR().fit(RATINGS, on_iteration=checkpoints.append)
    iterations = [checkpoint.number for checkpoint in checkpoints]
    assert iterations[:5] == [1, 2, 3, 4, 5]
    assert {50, 700, 4000} <= set(iterations)
    assert iterations[-1] == model.iterations_ == 5000
    assert len(iterations) < 150
    assert np.diff(iterations).max() < 100
    assert checkpoints[-1].updates == 5000 * (120 + 60)


def test_predict_in_on_iteration_equals_fit_stopped_at_that_iteration():
    model = SCoR(iterations=60, weighted_iterations=700)
    predictions_by_iteration = {}

    def record_predictions(iteration):
        predictions_by_iteration[iteration.number] = model.predict(RATINGS["user"], RATINGS["item"])

    model.fit(RATINGS, on_iteration=record_predictions)
    for uniform_count, weighted_count in (50, 0), (60, 0), (60, 640), (60, 700):
        stopped_model = SCoR(iterations=uniform_count, weighted_iterations=weighted_count)
        expected = stopped_model.fit(RATINGS).predict(RATINGS["user"], RATINGS["item"])
        actual = predictions_by_iteration[uniform_count + weighted_count]
        np.testing.assert_array_equal(actual, expected)


def test_fit_positions_depend_on_error_unit_only_in_second_phase():
    def fit_positions(weighted_iteration_count, error_unit):
        model = SCoR(
            iterations=50, weighted_iterations=weighted_iteration_count, error_unit=error_unit
        )
        return model.fit(RATINGS).user_positions_

    np.testing.assert_array_equal(fit_positions(0, "rating"), fit_positions(0, "distance"))
    assert (fit_positions(5, "rating") != fit_positions(5, "distance")).any()


def test_fit_is_independent_of_thread_count(monkeypatch):
    monkeypatch.setattr(scor, "MIN_NODES_PER_TASK", 16)
    expected = SCoR(iterations=40, weighted_iterations=20, threads=1).fit(RATINGS)
    actual = SCoR(iterations=40, weighted_iterations=20, threads=3).fit(RATINGS)
    np.testing.assert_array_equal(actual.user_positions_, expected.user_positions_)
