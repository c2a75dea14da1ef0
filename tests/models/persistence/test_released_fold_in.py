"""The rating models and two-stage rankers of earlier releases score users from histories."""

import numpy as np
import pandas as pd
import pytest

from saved_model_fixtures import (
    FIXTURE_DIRECTORY,
    extract_version_2_fixtures,
    list_version_2_fixtures,
)
from scorbench_models import load
from scorbench_models.data.queries import build_queries

VERSION_2_NAMES = [
    name
    for name in list_version_2_fixtures()
    if name.startswith("ratings/") and "pickled" not in name
]


@pytest.fixture(scope="module")
def fixture_directory(tmp_path_factory):
    return extract_version_2_fixtures(tmp_path_factory.mktemp("version_2"))


def assert_predictions_follow_history(model):
    """Assert that a user who gave the highest ratings gets higher ones than their opposite."""
    histories = pd.DataFrame({"user": 3 * ["high"] + 3 * ["low"], "rating": 3 * [10] + 3 * [2]})
    histories["item"] = np.tile(model.train_.item_ids.values[:3], 2)
    recommendations = model.recommend(n=100, histories=histories)
    mean_ratings = recommendations.groupby("user")["rating"].mean()
    assert mean_ratings["high"] > mean_ratings["low"]


@pytest.mark.parametrize("class_name", ["SCoR", "ERSCoR", "BayesSCoR"])
def test_recommend_uses_histories_in_version_1_model(class_name):
    assert_predictions_follow_history(load(FIXTURE_DIRECTORY / f"{class_name}.npz"))


def test_recommend_uses_histories_in_every_version_2_rating_model(fixture_directory, subtests):
    for name in VERSION_2_NAMES:
        model = load(fixture_directory / f"{name}.npz")
        if model.predicts_ratings:
            with subtests.test(name):
                assert_predictions_follow_history(model)


@pytest.mark.parametrize("name", ["ratings/enriched_ae", "ratings/choice", "clicks/choice"])
def test_score_queries_equals_score_all_in_version_2_model(name, fixture_directory):
    model = load(fixture_directory / f"{name}.npz")
    users = np.arange(5, dtype=np.int32)
    actual = model.score_queries(build_queries(model.train_, users))
    np.testing.assert_allclose(actual, model.score_all(users), atol=1e-4)
