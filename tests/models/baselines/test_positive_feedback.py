"""Behavior that the ranking-only baselines share."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from saved_model_fixtures import extract_version_2_fixtures
from scorbench_models import load
from scorbench_models.baselines import (
    EASE,
    IALS,
    SLIM,
    ImplicitALS,
    ImplicitBPR,
    Popular,
    RP3beta,
)
from scorbench_models.data.queries import build_queries
from synthetic_ratings import make_ratings_frame

PERSONALIZED_CLASSES = [EASE, IALS, RP3beta, SLIM, ImplicitALS, ImplicitBPR]
SMALL_FRAME = make_ratings_frame(60, 25, 10)
WIDE_FRAME = make_ratings_frame(280, 330, 25)


def test_popular_recommend_ranks_by_positive_rating_count_or_interaction_count(
    make_implicit_feedback,
):
    frame = pd.DataFrame(
        {"user": list("abcabd"), "item": list("xxxyyz"), "rating": [1, 2, 4, 5, 4, 3]}
    )
    assert Popular(liked_from=4).fit(frame).recommend("d")["item"].tolist() == ["y", "x"]
    assert Popular(liked_from=1).fit(frame).recommend("d")["score"].tolist() == [3, 2]
    play_counts = make_implicit_feedback(frame["user"], frame["item"], [1, 1, 1, 99, 99, 1])
    assert Popular(liked_from=5).fit(play_counts).recommend("d")["score"].tolist() == [3, 2]


def test_build_feedback_matrix_weights_by_rating_or_log_count(
    make_implicit_feedback, get_dense_feedback
):
    frame = pd.DataFrame({"user": list("aab"), "item": list("xyx"), "rating": [5, 1, 3]})
    actual = get_dense_feedback(EASE(liked_from=2, weight_power=2).fit(frame))
    np.testing.assert_allclose(actual, [[25 / 17, 0], [9 / 17, 0]], rtol=1e-6)

    play_counts = make_implicit_feedback(frame["user"], frame["item"], [1, 3, 7])
    actual = get_dense_feedback(EASE(weight_power=1).fit(play_counts))
    np.testing.assert_allclose(actual, [[0.5, 1], [1.5, 0]], rtol=1e-6)


@pytest.mark.parametrize("model_class", PERSONALIZED_CLASSES)
def test_recommend_returns_items_of_user_cluster_without_console_output(
    model_class, make_implicit_feedback, capfd
):
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(400), 12)
    items = np.concatenate([rng.permutation(20)[:12] + user % 3 * 20 for user in range(400)])
    train = make_implicit_feedback(users, items, rng.integers(1, 9, len(users)))
    model = model_class().fit(train)
    histories = pd.DataFrame({"user": users + 3000, "item": items})
    for recommendations in (
        model.recommend(None, 5),
        model.recommend(None, 5, histories=histories),
    ):
        item_clusters = recommendations["item"].astype(int) // 20
        user_clusters = recommendations["user"].astype(int) % 3
        assert (item_clusters == user_clusters).mean() > 0.95
    assert (model.similar_items(25, 5)["item"].astype(int) // 20 == 1).all()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("model_class", PERSONALIZED_CLASSES)
def test_recommend_falls_back_to_popularity_for_user_without_positives(
    model_class, get_dense_feedback
):
    frame = SMALL_FRAME.assign(rating=SMALL_FRAME["rating"].where(SMALL_FRAME["user"] != "u7", 1))
    model = model_class().fit(frame)
    user_index = model.train_.user_ids.get_index("u7", "user")
    is_unseen = model.train_.matrix.toarray()[user_index] == 0
    expected = np.sort(get_dense_feedback(model).sum(axis=0)[is_unseen])[::-1][:10]
    np.testing.assert_allclose(model.recommend("u7")["score"], expected, rtol=1e-5)
    history = frame.loc[frame["user"] == "u7", ["item", "rating"]]
    actual = model.recommend("new", histories=history)["score"]
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


@pytest.mark.parametrize("model_class", [Popular, EASE, RP3beta, SLIM])
@pytest.mark.parametrize(
    "frame", [SMALL_FRAME, make_ratings_frame(20, 40, 10)], ids=["tall", "wide"]
)
@pytest.mark.parametrize("value_column", ["rating", "count"])
def test_recommend_returns_same_list_for_new_user_with_same_history(
    model_class, frame, value_column
):
    frame = frame.rename(columns={"rating": value_column})
    model = model_class(exclude_seen=False).fit(frame)
    user_ids = frame["user"].unique()[:9]
    histories = frame[frame["user"].isin(user_ids)].assign(user=lambda rows: "new " + rows["user"])
    actual = model.recommend("new " + user_ids, histories=histories)
    expected = model.recommend(user_ids)
    pd.testing.assert_frame_equal(
        actual[["item", "score"]], expected[["item", "score"]], check_exact=True
    )


@pytest.fixture(scope="module")
def version_2_directory(tmp_path_factory):
    return extract_version_2_fixtures(tmp_path_factory.mktemp("version_2"))


@pytest.mark.parametrize("feedback_type", ["ratings", "clicks"])
@pytest.mark.parametrize(
    "name", ["popular", "ease", "rp3beta", "slim", "ials", "implicit_als", "implicit_bpr"]
)
def test_score_query_lists_of_version_2_file_matches_refitted_model(
    name, feedback_type, version_2_directory
):
    model = load(version_2_directory / feedback_type / f"{name}.npz")
    refitted_model = model.with_settings().fit(model.train_)
    queries = build_queries(model.train_, np.arange(model.train_.n_users))
    expected = refitted_model.score_query_lists(queries)
    np.testing.assert_allclose(model.score_query_lists(queries), expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("model_class", [EASE, RP3beta, SLIM])
def test_recommend_ranks_zero_score_items_by_popularity(model_class, make_implicit_feedback):
    model = model_class().fit(make_implicit_feedback(list("abcdefg"), list("wxyyzzz")))
    assert model.recommend("a")["item"].tolist() == ["z", "y", "x"]


@pytest.mark.parametrize("model_class", [Popular, *PERSONALIZED_CLASSES])
def test_score_all_matches_score_and_is_independent_of_thread_count(model_class):
    all_users = np.arange(280)
    model = model_class().fit(WIDE_FRAME)
    expected = model.score_all(all_users)
    parallel_model = model_class(threads=2).fit(WIDE_FRAME)
    np.testing.assert_array_equal(parallel_model.score_all(all_users), expected)
    users, items = np.random.default_rng(0).integers(0, 280, (2, 500))
    np.testing.assert_allclose(model.score(users, items), expected[users, items], atol=1e-5)


@pytest.mark.parametrize(
    ("model_class", "user_count", "item_count"),
    [(EASE, 1500, 1200), (EASE, 900, 2500), (RP3beta, 900, 2500)],
)
def test_memory_needed_is_within_twice_the_peak_allocation(model_class, user_count, item_count):
    # The first fit compiles the kernels, which must not count toward the peak.
    model = model_class().fit(make_ratings_frame(user_count, item_count, 30))
    tracemalloc.start()
    model.learn(model.train_)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes <= model.memory_needed(model.train_) < 2 * peak_bytes
