import numpy as np
import surprise

from scorbench_models.baselines import SlopeOne
from synthetic_ratings import make_ratings_frame

FRAME = make_ratings_frame(n_users=50, n_items=30, ratings_per_user=10)


def test_slope_one_matches_surprise(assert_scores_close, predict_with_surprise):
    assert_scores_close(SlopeOne().fit(FRAME), predict_with_surprise(surprise.SlopeOne(), FRAME))


def test_slope_one_does_not_truncate_fractional_ratings(assert_scores_close, predict_with_surprise):
    half_point_frame = FRAME.assign(rating=FRAME.rating / 2 + 1)
    expected = predict_with_surprise(surprise.SlopeOne(), FRAME) / 2 + 1
    assert_scores_close(SlopeOne().fit(half_point_frame, scale=(1, 5)), expected)


def test_slope_one_skips_item_pairs_without_common_users(
    assert_scores_close, predict_with_surprise
):
    sparse_frame = make_ratings_frame(n_users=40, n_items=60, ratings_per_user=4)
    model = SlopeOne().fit(sparse_frame)
    assert np.isnan(model.deviations_).any()
    assert_scores_close(model, predict_with_surprise(surprise.SlopeOne(), sparse_frame))
