import numpy as np
import pytest
import surprise

from scorbench_models import Diverged
from scorbench_models.baselines import NMF, SGD, SVDPP, BiasSGD
from synthetic_ratings import make_ratings_frame

FRAME = make_ratings_frame(n_users=50, n_items=30, ratings_per_user=10)
SGD_OPTIONS = {"dimensions": 7, "iterations": 5, "step": 0.02, "penalty": 0.03, "spread": 0.1}
SURPRISE_OPTIONS = {
    "n_factors": 7,
    "n_epochs": 5,
    "lr_all": 0.02,
    "reg_all": 0.03,
    "random_state": 4,
}
INIT_MEAN = np.sqrt(FRAME.rating.mean() / 7)


@pytest.mark.parametrize(
    ("model", "reference"),
    [
        (
            SGD(seed=4, **SGD_OPTIONS),
            surprise.SVD(biased=False, init_mean=INIT_MEAN, **SURPRISE_OPTIONS),
        ),
        (BiasSGD(seed=4, **SGD_OPTIONS), surprise.SVD(**SURPRISE_OPTIONS)),
        (SVDPP(seed=4, **SGD_OPTIONS), surprise.SVDpp(**SURPRISE_OPTIONS)),
        (
            NMF(seed=4, dimensions=7, iterations=5, penalty=0.2),
            surprise.NMF(7, 5, reg_pu=0.2, reg_qi=0.2, init_high=2 * INIT_MEAN, random_state=4),
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_factor_model_scores_match_surprise(
    model, reference, assert_scores_close, predict_with_surprise
):
    assert_scores_close(model.fit(FRAME), predict_with_surprise(reference, FRAME))


@pytest.mark.parametrize("model_class", [SGD, BiasSGD, SVDPP])
def test_predict_raises_diverged_instead_of_clipping(model_class):
    with pytest.raises(Diverged):
        model_class(step=50.0).fit(FRAME).predict(FRAME.user, FRAME.item)
