"""The behavior of `adapt` that does not depend on the library."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import surprise
from sklearn.linear_model import Ridge

from commands import PROCESS_TIMEOUT_SECONDS
from scorbench_models import InputError
from scorbench_models.adapters import adapt
from scorbench_models.base.validation import validate_model
from scorbench_models.baselines import PMean
from synthetic_ratings import make_ratings_frame

FRAME = make_ratings_frame(40, 30, 12)


class DampedItemMean(surprise.AlgoBase):
    """An algorithm that stores its constructor argument under another name."""

    def __init__(self, damping):
        surprise.AlgoBase.__init__(self)
        self.prior_count = damping

    def estimate(self, u, i):
        ratings = [rating for _, rating in self.trainset.ir[i]]
        return (sum(ratings) + 3 * self.prior_count) / (len(ratings) + self.prior_count)


class ExtendedSVD(surprise.SVD):
    def __init__(self, width=2, **svd_arguments):
        super().__init__(**svd_arguments)
        self.width = width


def fit_and_predict(model):
    return model.fit(FRAME).predict(FRAME["user"], FRAME["item"])


def test_adapt_returns_recommender_without_wrapping():
    model = PMean(damping=1)
    assert adapt(model) is model
    assert adapt(PMean, damping=2, seed=3).get_settings() == {"damping": 2}
    assert adapt(model, damping=2).damping == 2
    assert model.damping == 1


@pytest.mark.parametrize("unsupported_model", [Ridge, Ridge(), "svd", None, surprise.Reader()])
def test_adapt_rejects_unsupported_type(unsupported_model):
    with pytest.raises(InputError, match="is not a model"):
        adapt(unsupported_model)


def test_adapt_imports_no_library_for_recommender_subclass():
    script = (
        "import sys; from scorbench_models.adapters import adapt;"
        "from scorbench_models.baselines import PMean; adapt(PMean); print(*sys.modules)"
    )
    imported_modules = subprocess.check_output(
        [sys.executable, "-c", script], text=True, timeout=PROCESS_TIMEOUT_SECONDS
    ).split()
    assert "scorbench_models.adapters" in imported_modules
    assert not {"surprise", "cornac"} & set(imported_modules)


def test_adapt_shares_no_state_with_instance():
    instance = surprise.KNNBasic(sim_options={"name": "pearson"})
    original_pickle = pickle.dumps(instance)
    model = adapt(instance)
    fit_and_predict(model.with_settings(**{"sim_options.name": "msd"}))
    assert pickle.dumps(instance) == original_pickle
    instance.sim_options["name"] = "cosine"
    assert model.get_settings()["sim_options.name"] == "pearson"


def test_adapt_uses_attributes_as_hyperparameters_if_arguments_are_not_stored():
    low_damping_model = adapt(DampedItemMean(1))
    high_damping_model = adapt(DampedItemMean(50))
    assert low_damping_model.get_settings() != high_damping_model.get_settings()
    assert low_damping_model.get_settings() == {"prior_count": 1}
    assert low_damping_model.wrapped_class is DampedItemMean
    expected = fit_and_predict(adapt(DampedItemMean, damping=50))
    np.testing.assert_array_equal(fit_and_predict(high_damping_model), expected)
    np.testing.assert_array_equal(
        fit_and_predict(low_damping_model.with_settings(prior_count=50)), expected
    )
    assert not np.allclose(fit_and_predict(low_damping_model), expected)
    with pytest.raises(InputError, match="missing required constructor arguments: damping"):
        validate_model(adapt(DampedItemMean))


def test_get_settings_includes_attribute_assigned_after_construction():
    instance = surprise.BaselineOnly()
    instance.item_weights = np.arange(3)
    original_settings = adapt(instance).get_settings()
    instance.item_weights = np.arange(3) + 1
    assert json.dumps(original_settings) != json.dumps(adapt(instance).get_settings())


def test_adapt_exposes_parent_class_parameters_of_subclass():
    model = adapt(ExtendedSVD(width=3, n_factors=4)).with_settings(lr_all=0.02)
    wrapped_model = model.create_wrapped_model()
    assert (wrapped_model.width, wrapped_model.n_factors, wrapped_model.lr_qi) == (3, 4, 0.02)


def test_adapt_discards_learned_state_of_fitted_instance():
    trainset = surprise.Dataset.load_from_df(FRAME, surprise.Reader()).build_full_trainset()
    model = adapt(surprise.SVD(n_factors=3).fit(trainset))
    assert model.get_settings() == adapt(surprise.SVD, n_factors=3).get_settings()
    assert not hasattr(model.create_wrapped_model(), "pu")
    with pytest.raises(InputError, match="already fitted"):
        adapt(DampedItemMean(1).fit(trainset))


def test_adapt_suggests_closest_name_for_unknown_keyword():
    with pytest.raises(InputError, match="Did you mean n_factors"):
        adapt(surprise.SVD, n_factor=3)
    with pytest.raises(InputError, match="Unknown hyperparameter of SVD"):
        adapt(surprise.SVD()).with_settings(**{"n_factors.x": 3})


def test_predict_returns_same_ratings_after_pickle_round_trip_of_adapter():
    model = adapt(surprise.SVD(n_factors=3))
    unpickled_model = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(fit_and_predict(unpickled_model), fit_and_predict(model))
