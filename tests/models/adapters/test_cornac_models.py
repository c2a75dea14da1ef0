import json
from dataclasses import replace

import numpy as np
import pytest

from scorbench_models import Diverged, InputError, Ratings, Unavailable
from scorbench_models.adapters import adapt
from scorbench_models.base.validation import validate_model
from synthetic_ratings import make_ratings_frame

cornac = pytest.importorskip("cornac")

FRAME = make_ratings_frame(50, 30, 15)
TRAIN = FRAME[:650]
TEST = FRAME[650:]
USER_INDICES = np.arange(50, dtype=np.int32)


def fit_with_cornac(class_name, keywords):
    dataset = cornac.data.Dataset.from_uir(TRAIN.to_numpy().tolist(), seed=0)
    model_class = getattr(cornac.models, class_name)
    seed_argument = {} if class_name in ("GlobalAvg", "MostPop") else {"seed": 0}
    return model_class(**keywords, **seed_argument).fit(dataset), dataset


@pytest.mark.parametrize(
    ("class_name", "keywords"),
    [
        ("MF", {"k": 4, "verbose": True}),
        ("SVD", {}),
        ("PMF", {"max_iter": 10}),
        ("NMF", {}),
        ("BaselineOnly", {}),
        ("GlobalAvg", {}),
        ("UserKNN", {"k": 5}),
        ("ItemKNN", {"similarity": "pearson"}),
    ],
)
def test_predict_matches_cornac_and_prints_nothing(class_name, keywords, capfd):
    model_class = getattr(cornac.models, class_name)
    class_adapter = adapt(model_class, **keywords)
    instance_adapter = adapt(model_class(**keywords))
    assert json.dumps(instance_adapter.get_settings()) == json.dumps(class_adapter.get_settings())
    actual = [
        adapter.fit(TRAIN).predict(TEST["user"], TEST["item"])
        for adapter in (class_adapter, instance_adapter)
    ]
    scores = class_adapter.score_all(USER_INDICES[3:4])
    assert capfd.readouterr() == ("", "")

    reference_model, dataset = fit_with_cornac(class_name, keywords)
    expected = [
        reference_model.rate(dataset.uid_map[user_id], dataset.iid_map[item_id])
        for user_id, item_id, _ in TEST.to_numpy()
    ]
    np.testing.assert_allclose(actual, [np.ravel(expected)] * 2, rtol=1e-6)
    np.testing.assert_allclose(
        scores[0], class_adapter.score(np.full(30, 3), np.arange(30)), rtol=1e-5
    )


@pytest.mark.parametrize(
    ("class_name", "keywords"),
    [("BPR", {}), ("WBPR", {}), ("EASE", {}), ("MostPop", {}), ("HPF", {"max_iter": 3})],
)
def test_score_all_of_ranking_model_matches_cornac_and_prints_nothing(class_name, keywords, capfd):
    model = adapt(getattr(cornac.models, class_name)(**keywords)).fit(TRAIN)
    scores = model.score_all(USER_INDICES)
    assert capfd.readouterr() == ("", "")
    reference_model, _ = fit_with_cornac(class_name, keywords)
    np.testing.assert_allclose(
        scores, [np.ravel(reference_model.score(int(user))) for user in USER_INDICES]
    )
    assert len(model.recommend("u1", 3)) == 3
    with pytest.raises(InputError, match="only ranks"):
        model.predict("u1", "i1")


def test_fit_accepts_implicit_feedback_unless_model_needs_ratings():
    interactions = replace(Ratings.from_frame(TRAIN), rated=False)
    for model_class in (cornac.models.BPR, cornac.models.ItemKNN):
        assert len(adapt(model_class).fit(interactions).recommend("u1", 3)) == 3
    with pytest.raises(Unavailable, match="ratings"):
        adapt(cornac.models.MF).fit(interactions)


def test_fit_depends_on_seed_but_not_on_threads():
    instance = cornac.models.BPR(num_threads=2)
    model = adapt(instance, seed=1, threads=1).fit(TRAIN)
    same_seed_model = adapt(instance, seed=1, threads=2).fit(TRAIN)
    other_seed_model = adapt(instance, seed=2, threads=1).fit(TRAIN)
    assert same_seed_model.wrapped_.num_threads == 1
    np.testing.assert_array_equal(
        model.score_all(USER_INDICES), same_seed_model.score_all(USER_INDICES)
    )
    assert not np.allclose(model.score_all(USER_INDICES), other_seed_model.score_all(USER_INDICES))
    assert not instance.is_fitted


def test_fit_seeds_subclass_without_seed_parameter():
    class UnseededBPR(cornac.models.BPR):
        def __init__(self, factor_count):
            super().__init__(k=factor_count)

    model = adapt(UnseededBPR(3)).fit(TRAIN)
    same_seed_model = adapt(UnseededBPR(3)).fit(TRAIN)
    assert (model.get_settings()["k"], model.predicts_ratings) == (3, False)
    np.testing.assert_array_equal(
        model.score_all(USER_INDICES), same_seed_model.score_all(USER_INDICES)
    )


def test_predict_raises_diverged_instead_of_clipping():
    with pytest.raises(Diverged):
        adapt(cornac.models.MF, learning_rate=50).fit(TRAIN).predict("u1", "i1")


def test_validate_model_and_fit_reject_models_that_require_other_models_or_graphs():
    with pytest.raises(InputError, match="another model"):
        validate_model(adapt(cornac.models.AnnoyANN, model=None))
    with pytest.raises(Unavailable, match="user_graph"):
        adapt(cornac.models.SoRec).fit(TRAIN)
