import numpy as np
import pytest

from scorbench_models import Ratings
from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.scor.bayes.features import SpectralEmbedding, build_node_features
from scorbench_models.scor.bayes.levels import RatingLevels
from scorbench_models.scor.bayes.user_ratings import UserRatings
from synthetic_ratings import make_ratings_frame


@pytest.mark.parametrize("ratings_per_user", [2, 25, 60], ids=["sparse", "typical", "dense"])
def test_build_node_features_returns_orthonormal_columns(ratings_per_user):
    train = Ratings.from_frame(make_ratings_frame(400, 60, ratings_per_user))
    levels = RatingLevels.from_ratings(train.values)
    interactions = UserRatings.from_ratings(train, levels).to_binary_matrix()
    rng = np.random.default_rng(0)
    embedding = SpectralEmbedding.fit(interactions, rng, ThreadPool(1))
    columns, group_indices = build_node_features(embedding.users, interactions, rng, ThreadPool(1))
    assert columns.T @ columns == pytest.approx(np.eye(len(group_indices)), abs=2e-3)
