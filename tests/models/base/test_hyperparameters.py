from dataclasses import dataclass
from pathlib import Path

import pytest
import surprise

from scorbench_models import ERSCoR, InputError, Recommender, SCoR
from scorbench_models.adapters import adapt
from scorbench_models.baselines import DTEC, PMean
from synthetic_ratings import make_ratings_frame


class ConstantModel(Recommender):
    def __init__(self, rating=3.0):
        self.rating = rating

    def learn(self, train):
        pass

    def score(self, users, items):
        return 0 * items + self.rating


def test_get_settings_returns_constructor_arguments():
    assert PMean(damping=2, seed=1).get_settings() == {"damping": 2}
    assert ConstantModel(4).get_settings() == {"rating": 4}
    assert DTEC(base=PMean(damping=2)).get_settings() == {
        "base._target_": "scorbench_models.baselines.p_mean.PMean",
        "base.damping": 2,
    }
    assert DTEC().get_settings()["base._target_"] == "scorbench_models.SCoR"
    assert DTEC(base=adapt(surprise.SVD)).get_settings()["base._target_"] == "surprise.SVD"


def test_with_settings_returns_unfitted_clone():
    fitted_model = ConstantModel(4).fit(make_ratings_frame())
    clone = fitted_model.with_settings(rating=2, seed=5).with_settings(threads=2)
    assert (clone.rating, clone.seed, clone.threads) == (2, 5, 2)
    assert (fitted_model.rating, fitted_model.seed) == (4, 0)
    with pytest.raises(InputError, match="not fitted"):
        clone.predict("u1", "i1")


def test_with_settings_updates_wrapped_model_without_mutating_original():
    model = DTEC(base=SCoR(dimensions=3))
    clone = model.with_settings(seed=7, **{"base.step": 0.5})
    assert (clone.seed, clone.base.seed, clone.base.step, clone.base.dimensions) == (7, 7, 0.5, 3)
    assert (model.base.seed, model.base.step) == (0, SCoR().step)
    assert model.with_settings(base=ERSCoR(), **{"base.decay": 0.5}).base.decay == 0.5


@pytest.mark.parametrize(
    ("model", "name", "expected_suggestion"),
    [
        (PMean(), "dampng", "damping"),
        (DTEC(), "base.stp", "step"),
        (DTEC(), "bse.step", "base.step"),
    ],
)
def test_with_settings_suggests_closest_name_for_unknown_key(model, name, expected_suggestion):
    with pytest.raises(InputError, match=f"Did you mean {expected_suggestion}"):
        model.with_settings(**{name: 1})


def test_get_settings_rejects_argument_without_matching_attribute():
    class RenamedArgumentModel(ConstantModel):
        def __init__(self, depth=1):
            self.rating = depth

    with pytest.raises(InputError, match=r"as self\.depth"):
        RenamedArgumentModel().get_settings()


def test_input_files_includes_files_of_wrapped_model():
    @dataclass(kw_only=True, eq=False)
    class GenreModel(PMean):
        def input_files(self):
            return [Path("genres.csv")]

    assert DTEC(base=GenreModel()).input_files() == [Path("genres.csv")]
    assert DTEC().input_files() == []
