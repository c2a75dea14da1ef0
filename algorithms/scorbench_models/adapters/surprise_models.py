"""The adapter for Surprise's algorithms."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, override

import numpy as np

from scorbench_models.adapters.adapter import Adapter
from scorbench_models.base.option_validation import InvalidOptionError, validate_option_names
from scorbench_models.baselines.factors import FactorModel
from scorbench_models.baselines.surprise_data import (
    BYTES_PER_RATING,
    INTEGER_UNITS_PER_POINT,
    SLOPE_ONE_BYTES_PER_ITEM_PAIR,
    build_trainset,
    extract_factors,
)
from scorbench_models.data.ratings import Ratings

# The number of dense square float64 matrices that Surprise allocates for each similarity measure.
MATRIX_COUNT_BY_SIMILARITY = {"msd": 3, "cosine": 5, "pearson_baseline": 5, "pearson": 7}
BYTES_PER_FLOAT64 = 8
SIMILARITY_OPTION_NAMES = ("name", "user_based", "min_support", "shrinkage")
BASELINE_OPTION_NAMES_BY_METHOD = {
    "als": ("method", "n_epochs", "reg_u", "reg_i"),
    "sgd": ("method", "n_epochs", "reg", "learning_rate"),
}


@dataclass(kw_only=True, eq=False, repr=False)
class SurpriseAdapter(Adapter, FactorModel):
    """An adapter for a subclass of `surprise.AlgoBase`.

    The algorithm receives ratings on the common scale, with the external ids as its raw ids.
    Surprise's cold-start predictions are not used, nor is its clipping, which turns NaN into the
    highest rating. `SVD`, `SVDpp` and `NMF` are scored from their factor matrices, and all other
    algorithms with `predict`.
    """

    package_name = "surprise"
    seed_parameter = "random_state"
    forced_arguments: ClassVar[dict[str, Any]] = {"verbose": False}
    libraries = ("scikit-surprise",)
    _memory_hint = "user_user and item_item find neighbors without a dense similarity matrix."

    @staticmethod
    @override
    def import_base_class() -> type:
        from surprise import AlgoBase

        return AlgoBase

    @override
    def get_settings(self) -> dict[str, Any]:
        hyperparameters = super().get_settings()
        # Surprise inserts this entry into every instance's options, even into the shared default.
        if self._is_neighborhood_model:
            hyperparameters.setdefault("sim_options.user_based", True)
        elif hyperparameters.get("sim_options.user_based"):
            del hyperparameters["sim_options.user_based"]
        return hyperparameters

    @override
    def memory_needed(self, train: Ratings) -> int:
        required_bytes = 2 * BYTES_PER_RATING * len(train)
        model = self.create_wrapped_model()
        if self._is_subclass_of("SlopeOne"):
            required_bytes += SLOPE_ONE_BYTES_PER_ITEM_PAIR * train.n_items**2
        elif self._is_neighborhood_model:
            is_user_based = model.sim_options.get("user_based", True)
            row_count = train.n_users if is_user_based else train.n_items
            matrix_count = MATRIX_COUNT_BY_SIMILARITY[_get_similarity_name(model)]
            required_bytes += BYTES_PER_FLOAT64 * matrix_count * row_count**2
        return required_bytes

    @override
    def learn(self, train: Ratings) -> None:
        # These two truncate ratings to integers. They are scale-equivariant, so fractional ratings
        # are passed in a much smaller unit.
        needs_scaling = (
            self._is_subclass_of("SlopeOne", "CoClustering") and (train.values % 1).any()
        )
        self.units_per_point_ = INTEGER_UNITS_PER_POINT if needs_scaling else 1
        with self.untimed():
            trainset = build_trainset(
                train,
                with_item_ratings=True,
                units_per_point=self.units_per_point_,
                with_raw_ids=True,
            )
            model = self.create_wrapped_model()
        with self._isolate_call():
            model.fit(trainset)
        if self.is_library_class(self.wrapped_class) and self._is_subclass_of(
            "SVD", "SVDpp", "NMF"
        ):
            self.wrapped_: Any = None
            self.store_factors(*extract_factors(model, train))
        else:
            self.wrapped_ = model

    @override
    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        if self.wrapped_ is None:
            return super().score(users, items)
        user_ids = self.train_.user_ids.values[users].tolist()
        item_ids = self.train_.item_ids.values[items].tolist()
        with self._isolate_call():
            scores = [
                self.wrapped_.predict(user_id, item_id, clip=False).est
                for user_id, item_id in zip(user_ids, item_ids, strict=True)
            ]
        return np.array(scores, dtype=np.float64) / self.units_per_point_

    @override
    def score_all(self, users: np.ndarray) -> np.ndarray:
        if self.wrapped_ is None:
            return super().score_all(users)
        return Adapter.score_all(self, users)

    @override
    def _validate_configuration(self) -> None:
        super()._validate_configuration()
        model = self.create_wrapped_model()
        similarity_options = self._get_option_mapping(model, "sim_options")
        baseline_options = self._get_option_mapping(model, "bsl_options")
        similarity_name = _get_similarity_name(model)
        method = str(baseline_options.get("method", "als"))
        validate_option_names("similarity", [similarity_name], MATRIX_COUNT_BY_SIMILARITY)
        validate_option_names("baseline method", [method], BASELINE_OPTION_NAMES_BY_METHOD)
        user_based = similarity_options.get("user_based", True)
        if not isinstance(user_based, int | np.bool_):
            option_name = f"{self.wrapped_name}: sim_options.user_based"
            raise InvalidOptionError(option_name, "true or false", user_based)
        if self.is_library_class(self.wrapped_class):  # A subclass may define further options.
            validate_option_names("key of sim_options", similarity_options, SIMILARITY_OPTION_NAMES)
            validate_option_names(
                f"key of bsl_options for {method}",
                baseline_options,
                BASELINE_OPTION_NAMES_BY_METHOD[method],
            )

    @staticmethod
    @override
    def _is_fitted(model: Any) -> bool:
        return hasattr(model, "trainset")

    @classmethod
    @override
    def _get_parameter_defaults(cls, wrapped_class: type) -> dict[str, Any]:
        defaults = super()._get_parameter_defaults(wrapped_class)
        constructor = wrapped_class.__init__  # type: ignore[misc]
        if "sim_options" in defaults and constructor.__module__.startswith("surprise."):
            defaults.setdefault("bsl_options", {})  # The kNN classes accept it through `**kwargs`.
        return defaults

    @property
    def _is_neighborhood_model(self) -> bool:
        if self._is_subclass_of("SymmetricAlgo"):
            return True
        return "sim_options" in self._get_parameter_defaults(self.wrapped_class)

    def _get_option_mapping(self, model: Any, attribute_name: str) -> Mapping[str, Any]:
        options = getattr(model, attribute_name, {})
        if not isinstance(options, Mapping):
            option_name = f"{self.wrapped_name}: {attribute_name}"
            raise InvalidOptionError(option_name, "a dictionary", options)
        return options


def _get_similarity_name(model: Any) -> str:
    return str(getattr(model, "sim_options", {}).get("name", "msd")).lower()
