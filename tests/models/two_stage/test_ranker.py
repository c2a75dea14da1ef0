"""Tests of the two-stage ranker through `ChoiceModel` and `BayesSCoR`."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest

from scorbench_models import BayesSCoR, ChoiceModel, InputError, Ratings, load
from scorbench_models.base.top_n import select_top_items
from scorbench_models.data.queries import build_queries
from scorbench_models.runtime.errors import TooLarge
from scorbench_models.two_stage import item_weights, ranker, training_lists
from scorbench_models.two_stage.ranker import TwoStageRanker
from scorbench_models.two_stage.retriever import CANDIDATE_COUNT

USER_COUNT = 400
ITEM_COUNT = 160


def make_ring_ratings():
    """Return ratings in which each user rates nearby items on a ring, and odd items at most 3."""
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(USER_COUNT), 24)
    ring_positions = users * ITEM_COUNT / USER_COUNT + rng.normal(0, 9, len(users))
    items = np.round(ring_positions).astype(int) % ITEM_COUNT
    ratings = np.where(items % 2, rng.integers(1, 4, len(users)), rng.integers(4, 6, len(users)))
    frame = pd.DataFrame({"user": users, "item": items, "rating": ratings})
    return frame.drop_duplicates(["user", "item"]).sample(frac=1, random_state=0)


RATINGS = make_ring_ratings()
TEST = RATINGS[:1200]
TRAIN = RATINGS[1200:]
IMPLICIT_TRAIN = TRAIN[["user", "item"]]


def count_hits(recommendations, held_out):
    return len(recommendations.merge(held_out, on=["user", "item"]))


def compute_ring_distances(items, position):
    return np.abs((np.asarray(items) - position + ITEM_COUNT // 2) % ITEM_COUNT - ITEM_COUNT // 2)


@pytest.fixture(scope="module")
def choice_model():
    return ChoiceModel().fit(TRAIN)


@pytest.fixture(scope="module")
def bayes_model_path(choice_model, tmp_path_factory):
    model = BayesSCoR(tolerance=0.005).fit(TRAIN)
    model.ranker_ = choice_model.ranker_  # `save` would fit an identical ranker.
    path = tmp_path_factory.mktemp("model") / "bayes"
    model.save(path)
    return path


@pytest.fixture
def single_fold_ranker(monkeypatch):
    """Set `TARGET_LIST_COUNT` to 0, so that the ranker trains on one fold and fits faster."""
    monkeypatch.setattr(training_lists, "TARGET_LIST_COUNT", 0)


def test_compute_contributions_sums_to_retrieval_score(choice_model):
    retriever = choice_model.ranker_.retriever
    history_row = choice_model.train_.matrix[[3]]
    candidates = retriever.retrieve_candidates(history_row)
    unseen_items = candidates.item_indices[candidates.is_eligible]
    histories = build_queries(choice_model.train_, np.array([3])).histories
    actual = retriever.compute_contributions(histories, unseen_items).sum(axis=1)
    np.testing.assert_allclose(actual, candidates.scores[0, unseen_items], atol=1e-5)


def test_score_and_score_all_are_independent_of_thread_count(monkeypatch):
    monkeypatch.setattr(training_lists, "TARGET_LIST_COUNT", USER_COUNT)  # Two folds.
    serial_model = ChoiceModel().fit(TRAIN)
    monkeypatch.setattr(item_weights, "ITEM_BATCH_SIZE", 16)
    threaded_model = ChoiceModel(threads=3).fit(TRAIN)
    users = np.arange(300, dtype=np.int32)
    items = users % ITEM_COUNT
    assert np.array_equal(threaded_model.score_all(users), serial_model.score_all(users))
    assert np.array_equal(threaded_model.score(users, items), serial_model.score(users, items))


def test_recommend_ranks_items_beyond_relevance_limit_last(bayes_model_path, monkeypatch):
    model = load(bayes_model_path)
    expected = model.recommend(3, 5)
    monkeypatch.setattr(ranker, "MAX_RELEVANCE_ITEMS", 40)
    pd.testing.assert_frame_equal(model.recommend(3, 5), expected)
    users = np.arange(5, dtype=np.int32)
    probabilities = model.ranker_.predict_probabilities(build_queries(model.train_, users))
    probabilities[model.train_.matrix[users].nonzero()] = 0
    expected_items = np.argsort(-probabilities, axis=1)[:, :40]
    actual_items, _ = select_top_items(model, users, 40)
    assert np.array_equal(np.sort(actual_items), np.sort(expected_items))


def test_score_all_returns_distribution_over_unseen_items(choice_model):
    users = np.arange(40, dtype=np.int32)
    probabilities = choice_model.score_all(users)
    is_eligible = choice_model.train_.matrix[users].toarray() == 0
    np.testing.assert_allclose(probabilities.sum(axis=1, where=is_eligible), 1, rtol=1e-4)
    assert (probabilities > 0).all()
    single_user_probabilities = choice_model.score_all(users[7:8])[0]
    np.testing.assert_allclose(single_user_probabilities, probabilities[7], rtol=2e-3, atol=1e-6)


def test_recommend_has_more_relevant_hits_than_ranker_or_ratings_alone(
    choice_model, bayes_model_path
):
    model = load(bayes_model_path)
    relevant_test = TEST[TEST.rating >= 4]
    combined_lists = model.recommend(None, 5)
    interaction_lists = choice_model.recommend(None, 5)
    rating_lists = model.recommend(None, 5, raw=True)
    combined_hit_count = count_hits(combined_lists, relevant_test)
    assert combined_hit_count > 1.4 * count_hits(interaction_lists, relevant_test)
    assert combined_hit_count > 2 * count_hits(rating_lists, relevant_test)
    assert (combined_lists["item"] % 2).mean() < 0.02
    assert (interaction_lists["item"] % 2).mean() > 0.3


def test_predict_and_raw_recommend_do_not_fit_ranker(monkeypatch):
    monkeypatch.delattr(TwoStageRanker, "fit")
    model = BayesSCoR(tolerance=0.05).fit(TRAIN)
    model.add_user("new", [2], [5])
    assert len(model.predict(TEST.user, TEST["item"])) == len(TEST)
    assert len(model.recommend(1, raw=True)) == 10


@pytest.mark.usefixtures("single_fold_ranker")
def test_save_fits_ranker_so_that_loaded_model_does_not(monkeypatch, tmp_path):
    BayesSCoR(tolerance=0.05).fit(TRAIN).save(tmp_path / "model")
    user_indices = np.arange(USER_COUNT, dtype=np.int32)
    expected = ChoiceModel().fit(TRAIN).score_all(user_indices)
    monkeypatch.delattr(TwoStageRanker, "fit")
    loaded_model = load(tmp_path / "model")
    assert len(loaded_model.recommend(1)) == 10
    actual = loaded_model.ranker_.predict_probabilities(
        build_queries(loaded_model.train_, user_indices)
    )
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.usefixtures("single_fold_ranker")
def test_bayes_scor_recommend_on_implicit_feedback_equals_choice_model():
    model = BayesSCoR().fit(IMPLICIT_TRAIN)
    expected = ChoiceModel().fit(IMPLICIT_TRAIN).recommend(None)
    pd.testing.assert_frame_equal(model.recommend(None), expected)
    assert compute_ring_distances(model.similar_items(80, 5)["item"], 80).max() < 20
    with pytest.raises(InputError, match="requires explicit ratings"):
        model.predict_interval(1, 1)
    with pytest.raises(InputError, match="expected a count above 0"):
        model.add_user("new", [40], [0])
    model.add_user("new", [38, 40, 40, 42])
    model.add_user("new", [40, 44], [3, 1])
    assert sorted(model.train_.values[-4:]) == [1, 1, 1, 5]
    assert compute_ring_distances(model.recommend("new")["item"], 41).max() < 25


def test_add_user_enables_recommendations_and_changes_no_other_user(bayes_model_path):
    model = load(bayes_model_path)
    expected_recommendations = model.recommend(3)
    model.add_user("new", [96, 99, 100, 104], [5, 1, 4, 5])
    recommended_items = model.recommend("new", 5)["item"]
    assert compute_ring_distances(recommended_items, 100).max() < 20
    assert not (recommended_items % 2).any()
    model.add_user("new", recommended_items, [5] * 5)
    assert not set(model.recommend("new")["item"]) & {*recommended_items, 96, 99, 100, 104}
    pd.testing.assert_frame_equal(model.recommend(3), expected_recommendations)


def test_explain_returns_nearby_history_items(bayes_model_path):
    model = load(bayes_model_path)
    model.add_user("new", [20, 22, 24, 100, 102, 104], [5] * 6)
    model.name_items({26: "Heat"})
    explanations = model.explain("new", [26, 98], n=2)
    assert explanations["item"].tolist() == [26, 26, 98, 98]
    assert (compute_ring_distances(explanations["because"], explanations["item"]) <= 6).all()
    assert explanations["title"].tolist() == ["Heat", "Heat", "", ""]
    assert explanations["share"].between(0.15, 1).all()
    assert list(model.explain(3)["item"].unique()) == list(model.recommend(3)["item"])
    with pytest.raises(InputError, match="'nobody' has no ratings"):
        model.explain("nobody")


def test_fit_on_user_sample_retains_most_hits_for_all_users(choice_model, monkeypatch):
    monkeypatch.setattr(ranker, "MAX_USERS", 250)
    sampled_model = ChoiceModel().fit(TRAIN)
    assert sampled_model.ranker_.retriever.user_neighbors.centered_rows.shape == (250, ITEM_COUNT)
    unsampled_hit_count = count_hits(choice_model.recommend(None), TEST)
    assert count_hits(sampled_model.recommend(None), TEST) > 0.85 * unsampled_hit_count


@pytest.mark.usefixtures("single_fold_ranker")
def test_fit_allocates_no_dense_item_item_matrix():
    items = np.arange(200_000)  # A dense float32 matrix would take 160 GB.
    train = Ratings.from_frame(pd.DataFrame({"user": items % 8, "item": items}))
    assert (ChoiceModel().fit(train).recommend(0)["item"] % 8).all()


@pytest.mark.usefixtures("single_fold_ranker")
def test_recommend_raises_too_large_but_save_succeeds_with_insufficient_memory(
    monkeypatch, tmp_path
):
    model = BayesSCoR(tolerance=0.05).fit(TRAIN)
    with monkeypatch.context() as patch:
        patch.setattr(ranker, "get_available_bytes", lambda: 1000)
        with pytest.raises(TooLarge, match="raw=True"):
            model.recommend(1)
        model.save(tmp_path / "model")
    assert len(load(tmp_path / "model").recommend(1)) == 10


@pytest.mark.parametrize(
    ("component_name", "field_name", "corrupt_array"),
    [
        ("user_neighbors", "centered_rows", lambda matrix: matrix[:, :5]),
        ("user_neighbors", "embeddings", lambda embeddings: embeddings[:5]),
        ("item_weights", "neighbor_indices", lambda indices: indices + ITEM_COUNT),
        ("item_weights", "mean_weight_matrix", lambda matrix: matrix[:, :5]),
        ("item_weights", "weights", lambda weights: weights[:5]),
    ],
)
def test_load_rejects_inconsistent_ranker_arrays(
    bayes_model_path, tmp_path, component_name, field_name, corrupt_array
):
    model = load(bayes_model_path)
    component = getattr(model.ranker_.retriever, component_name)
    component = component._replace(**{field_name: corrupt_array(getattr(component, field_name))})
    retriever = model.ranker_.retriever._replace(**{component_name: component})
    model.ranker_ = model.ranker_._replace(retriever=retriever)
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match=f"corrupt: .*{field_name}"):
        load(tmp_path / "model")


def test_recommend_from_training_history_equals_list_of_training_user(choice_model):
    history = TRAIN[TRAIN.user == 3][["item", "rating"]]
    actual = choice_model.recommend("new", histories=history)
    pd.testing.assert_frame_equal(actual, choice_model.recommend(3))


def test_recommend_with_seen_items_ranks_typical_ones_high_and_outlier_low(choice_model):
    typical_items = [76, 78, 79, 80, 82, 85]
    history = pd.DataFrame({"item": [*typical_items, 0], "rating": 4})
    recommendations = choice_model.recommend(
        "new", ITEM_COUNT, histories=history, exclude_seen=False
    )
    ranks = pd.Series(range(ITEM_COUNT), recommendations["item"])
    assert ranks[typical_items].max() < 40
    assert ranks[typical_items].max() > len(typical_items)  # Some unseen items precede them.
    assert 40 < ranks[0] < ITEM_COUNT - 1


@pytest.mark.usefixtures("single_fold_ranker")
def test_recommend_with_seen_items_ranks_repeated_items_first_by_count():
    model = ChoiceModel(exclude_seen=False).fit(TRAIN.rename(columns={"rating": "count"}))
    history = [76, 78, 79, 80, 82, 85] + 3 * [78] + 8 * [85]
    assert model.recommend("new", 2, histories=history)["item"].tolist() == [85, 78]


def test_recommend_with_seen_items_omits_low_rated_ones_in_bayes_scor(bayes_model_path):
    recommendations = load(bayes_model_path).recommend(None, 5, exclude_seen=False)
    repeats = recommendations.merge(TRAIN, on=["user", "item"], suffixes=("_predicted", ""))
    assert 0.1 < len(repeats) / len(recommendations) < 0.9
    assert (repeats["rating"] >= 4).mean() > 0.98


def test_recommend_orders_items_outside_retrieved_candidates_by_retrieval_score(choice_model):
    train = choice_model.train_
    candidates = choice_model.ranker_.retriever.retrieve_candidates(train.matrix[[3]])
    items_by_score = np.argsort(-candidates.scores[0])[: ITEM_COUNT - train.user_degrees[3]]
    expected = train.item_ids.values[items_by_score[CANDIDATE_COUNT:]].tolist()
    assert len(expected) >= 10
    actual = choice_model.recommend(train.user_ids.values[3], ITEM_COUNT, candidates=expected)
    assert actual["item"].tolist() == expected


def test_similar_items_returns_nearby_items(choice_model):
    assert compute_ring_distances(choice_model.similar_items(80, 5)["item"], 80).max() < 20


def test_explain_uses_history_from_add_user_in_choice_model(choice_model):
    model = deepcopy(choice_model)
    model.add_user("new", [20, 22, 100, 102], [5] * 4)
    assert set(model.explain("new", [26], n=2)["because"]) == {20, 22}
    model.add_user(3, [120], [5])
    assert model.explain(3, [121], n=1)["because"].tolist() == [120]
