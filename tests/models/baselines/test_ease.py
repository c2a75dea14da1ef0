import irspack
import numpy as np
import pytest

from scorbench_models import Unavailable, load
from scorbench_models.baselines import EASE
from scorbench_models.runtime.threads import limit_blas_threads
from synthetic_ratings import make_ratings_frame


@pytest.fixture(autouse=True)
def _single_blas_thread():
    """Limit BLAS to one thread: multithreaded inversion is slow on oversubscribed cores."""
    with limit_blas_threads():
        yield


@pytest.fixture(
    scope="module", params=[(400, 300, 20), (280, 330, 25)], ids=["item_space", "user_space"]
)
def frame(request):
    return make_ratings_frame(*request.param)


def test_ease_scores_match_irspack_with_and_without_dropout(frame, assert_score_matrix_close):
    model = EASE(penalty=20, dropout=0.0, activity_discount=0.0, popularity_discount=0.0).fit(frame)
    feedback = model.build_feedback_matrix(model.train_)
    expected_weights = irspack.DenseSLIMRecommender(feedback, 20).learn().W
    assert_score_matrix_close(model, feedback @ expected_weights)

    model = model.with_settings(dropout=0.3).fit(frame)
    expected_weights = irspack.EDLAERecommender(feedback, 20, 0.3).learn().W
    assert_score_matrix_close(model, feedback @ expected_weights)


def test_ease_scores_with_degree_normalization_match_dense_reference(
    frame, get_dense_feedback, assert_score_matrix_close
):
    model = EASE(
        penalty=5,
        dropout=0.5,
        liked_from=1,
        activity_discount=0.6,
        popularity_discount=0.2,
        weight_power=1,
    ).fit(frame.iloc[::2])
    feedback = get_dense_feedback(model)
    user_degrees = (feedback > 0).sum(axis=1)
    user_weights = user_degrees**-0.6 * user_degrees.sum() / (user_degrees**0.4).sum()
    gram = feedback.T @ (user_weights[:, None] * feedback)
    inverse = np.linalg.inv(gram + np.diag(5 + gram.diagonal()))
    popularity = feedback.sum(axis=0)
    item_weights = -inverse / inverse.diagonal() * np.divide.outer(popularity, popularity) ** 0.2
    np.fill_diagonal(item_weights, 0)
    assert_score_matrix_close(model, feedback @ item_weights)
    np.testing.assert_allclose(model.score_similar_items(7), item_weights[7], atol=1e-5)


def test_ease_derives_state_that_version_2_files_lack(frame, tmp_path):
    model = EASE(exclude_seen=False).fit(frame)
    requests = [{}, {"users": "new", "histories": frame[:5].drop(columns="user")}]
    expected_tables = [model.recommend(**request) for request in requests]
    del model.diagonal_, model.projection_, model.mean_weight_, model.min_positive_value_
    model.save(tmp_path / "model")
    for request, expected in zip(requests, expected_tables, strict=True):
        actual = load(tmp_path / "model").recommend(**request)
        np.testing.assert_allclose(actual["score"], expected["score"], atol=1e-5)


def test_ease_fit_raises_unavailable_before_exceeding_memory(make_implicit_feedback):
    ids = np.arange(500_000)
    with pytest.raises(Unavailable, match=r"1,001\.\d GB.*ials"):
        EASE().fit(make_implicit_feedback(ids, ids))
