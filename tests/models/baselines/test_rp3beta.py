import irspack
import numpy as np
import pytest

from scorbench_models.baselines import RP3beta
from synthetic_ratings import make_ratings_frame

FRAME = make_ratings_frame(60, 25, 10)


@pytest.mark.parametrize("normalise", [False, True])
def test_rp3beta_scores_match_dense_reference(
    normalise, get_dense_feedback, assert_score_matrix_close
):
    model = RP3beta(
        neighbours=6,
        normalise=normalise,
        sharpness=0.6,
        popularity_discount=0.3,
        liked_from=1,
        weight_power=1,
    ).fit(FRAME)
    feedback = get_dense_feedback(model)
    popularity = feedback.sum(axis=0)
    item_to_user = (feedback / popularity).T
    user_to_item = feedback / feedback.sum(axis=1, keepdims=True)
    item_weights = item_to_user**0.6 @ user_to_item**0.6 / popularity**0.3
    np.fill_diagonal(item_weights, 0)
    item_weights[item_weights < np.sort(item_weights, axis=1)[:, [-6]]] = 0
    if normalise:
        item_weights /= item_weights.sum(axis=1, keepdims=True)
    assert_score_matrix_close(model, feedback @ item_weights)


def test_rp3beta_without_pruning_matches_irspack(assert_score_matrix_close):
    model = RP3beta(neighbours=25, sharpness=1, popularity_discount=0.4, normalise=False).fit(FRAME)
    feedback = model.build_feedback_matrix(model.train_)
    item_weights = irspack.RP3betaRecommender(feedback, beta=0.4).learn().W.toarray()
    np.fill_diagonal(item_weights, 0)  # irspack retains the walks that return to their item.
    assert_score_matrix_close(model, feedback @ item_weights)
