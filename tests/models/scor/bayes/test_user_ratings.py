import numpy as np

from scorbench_models import Ratings
from scorbench_models.scor.bayes.levels import RatingLevels
from scorbench_models.scor.bayes.user_ratings import UserRatings
from synthetic_ratings import make_ratings_frame


def test_from_ratings_preserves_both_entries_of_duplicate_pair():
    ratings = Ratings.from_frame(make_ratings_frame(5, 9, 4))
    train = ratings.take(np.tile(np.arange(20), 2)).compact_ids()
    levels = RatingLevels.from_ratings(train.values)
    user_ratings = UserRatings.from_ratings(train, levels)
    actual = list(zip(*user_ratings.to_pairs(), user_ratings.level_indices, strict=True))
    expected = zip(train.users, train.items, levels.encode_ratings(train.values), strict=True)
    assert actual == sorted(expected)
