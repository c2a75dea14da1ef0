import numpy as np
import pandas as pd
import pytest
import surprise

from scorbench_models import Diverged, InputError, Ratings, Unavailable
from scorbench_models.adapters import adapt
from scorbench_models.base.validation import validate_model
from scorbench_models.baselines import SlopeOne
from synthetic_ratings import make_ratings_frame

FRAME = make_ratings_frame(50, 30, 15)
TRAIN = FRAME[:650]
TEST = FRAME[650:]
ALGORITHM_CASES = [
    (surprise.SVD, {"n_factors": 5, "lr_all": 0.02, "lr_bu": 0.001, "random_state": 4}),
    (surprise.SVD, {"biased": False, "random_state": 4}),
    (surprise.SVDpp, {"n_epochs": 3, "random_state": 4}),
    (surprise.NMF, {"random_state": 4}),
    (surprise.NMF, {"biased": True, "random_state": 4}),
    (surprise.CoClustering, {"random_state": 4}),
    (surprise.SlopeOne, {}),
    (surprise.BaselineOnly, {"bsl_options": {"method": "sgd", "reg": 0.1}}),
    (surprise.KNNBasic, {"min_k": 9}),
    (surprise.KNNWithMeans, {"sim_options": {"name": "pearson", "user_based": False}}),
    (surprise.KNNWithZScore, {"k": 5}),
    (surprise.KNNBaseline, {"sim_options": {"name": "pearson_baseline"}}),
]


def predict_test_set(model):
    return model.predict(TEST["user"], TEST["item"])


@pytest.mark.parametrize(("algorithm_class", "keywords"), ALGORITHM_CASES)
def test_predict_matches_surprise_and_prints_nothing(algorithm_class, keywords, capfd):
    class_adapter = adapt(algorithm_class, **keywords)
    instance_adapter = adapt(algorithm_class(**keywords))
    assert instance_adapter.get_settings() == class_adapter.get_settings()
    actual = (
        predict_test_set(class_adapter.fit(TRAIN)),
        predict_test_set(instance_adapter.fit(TRAIN)),
    )
    scores = class_adapter.score_all(np.array([3], dtype=np.int32))
    assert capfd.readouterr() == ("", "")

    trainset = surprise.Dataset.load_from_df(TRAIN, surprise.Reader()).build_full_trainset()
    reference_model = algorithm_class(**keywords).fit(trainset)
    expected = [reference_model.predict(user, item).est for user, item, _ in TEST.to_numpy()]
    np.testing.assert_allclose(actual, [expected, expected], rtol=1e-9)
    np.testing.assert_allclose(scores[0], class_adapter.score(np.full(30, 3), np.arange(30)))


def test_predict_raises_diverged_instead_of_clipping():
    with pytest.raises(Diverged):
        predict_test_set(adapt(surprise.SVD, lr_all=50).fit(TRAIN))

    class NaNPredictor(surprise.AlgoBase):
        def estimate(self, u, i):
            return np.nan

    with pytest.raises(Diverged):
        predict_test_set(adapt(NaNPredictor()).fit(TRAIN))


def test_predict_matches_string_ids_and_uses_fallback_for_cold_pairs():
    integer_id_frame = TRAIN.assign(user=TRAIN["user"].str[1:].astype(int))
    model = adapt(surprise.KNNBasic).fit(integer_id_frame)
    assert model.predict("7", "i3") == model.predict(7, "i3") != model.predict(999, "i3")
    assert model.predict(999, "i3") == SlopeOne().fit(integer_id_frame).predict(999, "i3")


def test_fit_passes_external_ids_as_raw_ids():
    class RawIdPredictor(surprise.AlgoBase):
        def estimate(self, u, i):
            return 5 if self.trainset.to_raw_iid(i) == "i3" else 2

    assert adapt(RawIdPredictor).fit(TRAIN).predict("u1", ["i3", "i4"]).tolist() == [5, 2]


@pytest.mark.parametrize(
    "algorithm_class", [surprise.SVD, surprise.CoClustering, surprise.NormalPredictor]
)
def test_fit_depends_on_seed_and_restores_global_rng_state(algorithm_class):
    initial_rng_state = np.random.get_state()[1].tolist()  # noqa: NPY002

    def predict_with_seed(seed):
        return predict_test_set(adapt(algorithm_class(), seed=seed).fit(TRAIN))

    predictions = predict_with_seed(1)
    np.testing.assert_array_equal(predict_with_seed(1), predictions)
    assert not np.allclose(predict_with_seed(2), predictions)
    assert np.random.get_state()[1].tolist() == initial_rng_state  # noqa: NPY002


def test_predict_is_equivariant_to_rating_scale():
    model = adapt(surprise.SVD)
    rescaled_predictions = predict_test_set(
        model.fit(TRAIN.assign(rating=TRAIN["rating"] * 5 - 15))
    )
    np.testing.assert_allclose(rescaled_predictions, predict_test_set(model.fit(TRAIN)) * 5 - 15)


def test_fit_does_not_truncate_half_star_ratings():
    half_star_frame = TRAIN.assign(rating=TRAIN["rating"].where(TRAIN["rating"].isin([1, 5]), 3.5))
    half_star_frame.loc[::2, "rating"] = TRAIN["rating"]
    actual = predict_test_set(adapt(surprise.SlopeOne).fit(half_star_frame))
    np.testing.assert_allclose(actual, predict_test_set(SlopeOne().fit(half_star_frame)))

    # The doubled ratings are integers, which Surprise does not truncate.
    doubled_frame = half_star_frame.assign(rating=2 * half_star_frame["rating"])
    dataset = surprise.Dataset.load_from_df(doubled_frame, surprise.Reader(rating_scale=(2, 10)))
    reference_model = surprise.CoClustering(random_state=0).fit(dataset.build_full_trainset())
    expected = [reference_model.predict(user, item).est / 2 for user, item, _ in TEST.to_numpy()]
    np.testing.assert_allclose(
        predict_test_set(adapt(surprise.CoClustering).fit(half_star_frame)), expected
    )


def test_with_settings_lr_all_changes_only_learning_rates_not_set_individually():
    adapter = adapt(surprise.SVD(lr_all=0.01, lr_bu=0.3)).with_settings(lr_all=0.02)
    model = adapter.create_wrapped_model()
    assert (model.lr_bu, model.lr_bi, model.lr_pu, model.lr_qi) == (0.3, 0.02, 0.02, 0.02)


@pytest.mark.parametrize(
    ("keywords", "expected_message"),
    [
        ({"sim_options": {"userbased": False}}, "Did you mean user_based"),
        ({"sim_options": {"name": "cosin"}}, "Did you mean cosine"),
        ({"sim_options": {"user_based": "False"}}, "true or false"),
        ({"bsl_options": {"reg": 1}}, "bsl_options for als"),
        ({"bsl_options": {"method": "alss"}}, "Did you mean als"),
    ],
)
def test_validate_model_rejects_misspelled_options(keywords, expected_message):
    for model in (adapt(surprise.KNNBaseline, **keywords), adapt(surprise.KNNBaseline(**keywords))):
        with pytest.raises(InputError, match=expected_message):
            validate_model(model)


def test_adapt_rejects_keyword_that_knn_would_ignore():
    with pytest.raises(InputError, match="Did you mean sim_options"):
        adapt(surprise.KNNBasic, sim_option={"name": "cosine"})


def test_fit_rejects_oversized_similarity_matrix_before_allocating():
    user_ids = np.arange(300_000)
    ratings = Ratings.from_frame(
        pd.DataFrame({"user": user_ids, "item": user_ids % 7, "rating": user_ids % 5 + 1})
    )
    with pytest.raises(Unavailable, match="2,160"):
        adapt(surprise.KNNBasic).fit(ratings)
    assert (
        adapt(surprise.KNNBasic, **{"sim_options.user_based": False}).memory_needed(ratings) < 1e8
    )
