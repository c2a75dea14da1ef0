import numpy as np
from sklearn.linear_model import ElasticNet

from scorbench_models.baselines import IALS, SLIM
from synthetic_ratings import make_ratings_frame

USER_COUNT = 60
ITEM_COUNT = 25
FRAME = make_ratings_frame(USER_COUNT, ITEM_COUNT, 10)


def test_slim_matches_per_item_elastic_net(get_dense_feedback, assert_score_matrix_close):
    model = SLIM(penalty=8, sparsity_penalty=2, iterations=200).fit(FRAME)
    feedback = get_dense_feedback(model)
    item_weights = np.zeros((ITEM_COUNT, ITEM_COUNT))
    elastic_net = ElasticNet(
        10 / USER_COUNT, l1_ratio=0.2, positive=True, fit_intercept=False, tol=1e-8
    )
    for item in range(ITEM_COUNT):
        regressors = feedback * (np.arange(ITEM_COUNT) != item)
        item_weights[:, item] = elastic_net.fit(regressors, feedback[:, item]).coef_
    assert_score_matrix_close(model, feedback @ item_weights, 1e-2)


def test_ials_converges_to_stationary_point_of_documented_loss(get_dense_feedback):
    model = IALS(dimensions=3, iterations=60, unobserved_weight=0.3, penalty=0.5).fit(FRAME)
    feedback = get_dense_feedback(model)
    is_positive = feedback > 0
    user_frequencies = is_positive.sum(axis=1) + 0.3 * ITEM_COUNT
    item_frequencies = is_positive.sum(axis=0) + 0.3 * USER_COUNT
    mean_degree = is_positive.sum() / np.sqrt(USER_COUNT * ITEM_COUNT)
    mean_frequency = np.sqrt(user_frequencies.mean() * item_frequencies.mean())
    regularization = 0.5 * np.sqrt(mean_degree) / mean_frequency
    scores = model.score_all(np.arange(USER_COUNT))
    weighted_errors = feedback * (1 - scores) - 0.3 * scores

    assert np.abs(model.item_factors_).max() > 0.1
    np.testing.assert_allclose(
        weighted_errors @ model.item_factors_,
        regularization * user_frequencies[:, None] * model.user_factors_,
        atol=0.01,
    )
    np.testing.assert_allclose(
        weighted_errors.T @ model.user_factors_,
        regularization * item_frequencies[:, None] * model.item_factors_,
        atol=0.01,
    )
