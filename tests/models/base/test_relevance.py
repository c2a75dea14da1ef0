"""Every model derives its relevance threshold from `relevant_from`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from scorbench_models import BayesSCoR, InputError, Recommender, baselines, load
from scorbench_models.base.relevance import DEFAULT_RELEVANCE_THRESHOLD, get_threshold_defaults
from scorbench_models.baselines import Popular
from synthetic_ratings import make_ratings_frame

FRAME = make_ratings_frame(40, 30, 12)
# Each model's `liked_from` under the default threshold.
DEFAULT_LIKED_FROM = {
    "Popular": 3.5,
    "ImplicitALS": 3.5,
    "ImplicitBPR": 3.5,
    "EASE": 2.5,
    "IALS": 2.5,
    "RP3beta": 2.5,
    "SLIM": 2.5,
}


@dataclass(kw_only=True, eq=False)
class WrapperModel(Recommender):
    base: Recommender

    predicts_ratings = False

    def learn(self, train):
        self.base_ = self.base.with_settings().fit(train)

    def score(self, users, items):
        return self.base_.score(users, items)


def assert_same_recommendations(actual_model, expected_model):
    columns = ["user", "item", "rank"]
    pd.testing.assert_frame_equal(
        actual_model.recommend()[columns], expected_model.recommend()[columns]
    )


@pytest.mark.parametrize("class_name", DEFAULT_LIKED_FROM)
@pytest.mark.parametrize(("relevant_from", "shift"), [(None, 0), (3, -1), (5, 1)])
def test_fit_shifts_default_liked_from_with_relevance_threshold(class_name, relevant_from, shift):
    cls = getattr(baselines, class_name)
    model = cls(relevant_from=relevant_from).fit(FRAME)
    expected_model = cls(liked_from=DEFAULT_LIKED_FROM[class_name] + shift).fit(FRAME)
    assert_same_recommendations(model, expected_model)


@pytest.mark.parametrize(
    ("settings", "lowest_counted_rating"),
    [
        ({}, 8),
        ({"relevant_from": 4}, 4),
        ({"relevant_from": 10}, 10),
        ({"relevant_from": -5}, 2),
        ({"relevant_from": 4, "liked_from": 3.5}, 8),
    ],
)
def test_popular_counts_ratings_from_threshold_in_data_units(settings, lowest_counted_rating):
    frame = FRAME.assign(rating=2 * FRAME["rating"])
    model = Popular(**settings).fit(frame, scale=(2, 10))
    assert model.popularity_.sum() == (frame["rating"] >= lowest_counted_rating).sum()


def test_fit_passes_threshold_to_wrapped_model_on_common_scale():
    frame = FRAME.assign(rating=2 * FRAME["rating"])
    model = WrapperModel(base=Popular()).with_settings(relevant_from=4)
    assert get_threshold_defaults(model, DEFAULT_RELEVANCE_THRESHOLD) == {"base.liked_from": 3.5}
    for _ in range(2):
        model.fit(frame, scale=(2, 10))
        assert model.base_.popularity_.sum() == (frame["rating"] >= 4).sum()


def test_bayes_scor_list_scores_are_weighted_by_relevance_probability(tmp_path):
    model = BayesSCoR(tolerance=0.01, relevant_from=10).fit(
        FRAME.assign(rating=2 * FRAME["rating"]), scale=(2, 10)
    )
    model.save(tmp_path / "model")
    loaded_model = load(tmp_path / "model")
    assert loaded_model.relevant_from == 10
    assert_same_recommendations(loaded_model, model)

    users = np.arange(5, dtype=np.int32)
    scores = {}
    for relevant_from in (2, 4, 6, 8, 10, None):
        model.relevant_from = relevant_from
        scores[relevant_from] = model.list_scores(users)
    np.testing.assert_array_equal(scores[None], scores[8])
    # Every rating reaches 2, which leaves the probability of choosing each unseen item.
    is_unseen = model.train_.get_user_rows(users).toarray() == 0
    np.testing.assert_allclose(scores[2].sum(axis=1, where=is_unseen), 1, rtol=1e-5)
    # On the levels 1..5, the expected rating is the sum of the probabilities of reaching each.
    expected_ratings = sum(scores[rating] for rating in (2, 4, 6, 8, 10))[is_unseen]
    expected_ratings /= scores[2][is_unseen]
    np.testing.assert_allclose(expected_ratings, model.score_all(users)[is_unseen], rtol=1e-4)


def test_get_relevance_threshold_does_not_overwrite_subclass_attribute():
    class CustomModel(Recommender):
        def __init__(self, relevance_threshold=0.5):
            self.relevance_threshold = relevance_threshold

        def learn(self, train):
            self.threshold_ = self.get_relevance_threshold()

        def score(self, users, items):
            return np.full(len(users), self.threshold_)

    model = CustomModel().with_settings(relevant_from=2).fit(FRAME)
    assert model.threshold_ == 2
    assert model.get_settings() == {"relevance_threshold": 0.5}


@pytest.mark.parametrize("relevant_from", ["4", True, float("nan"), float("inf")])
def test_fit_rejects_threshold_that_is_not_a_finite_number(relevant_from):
    with pytest.raises(InputError, match="relevant_from must be a number"):
        Popular(relevant_from=relevant_from).fit(FRAME)
