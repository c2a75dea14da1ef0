"""The adapter for Cornac's user-item models."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, override

import numpy as np
from scipy.special import expit

from scorbench_models.adapters.adapter import Adapter
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.errors import InputError, Unavailable
from scorbench_models.runtime.optional_packages import isolate_torch, require_package

# Cornac does not declare which models predict ratings. Those not listed here only rank items.
RATING_MODEL_NAMES = (
    "BaselineOnly",
    "GlobalAvg",
    "MF",
    "NMF",
    "PMF",
    "FM",
    "GCMC",
    "ItemKNN",
    "UserKNN",
)
# The models that need PyTorch whatever their arguments. They import it only in `fit`.
TORCH_MODEL_NAMES = (
    "BiVAECF",
    "DNNTSP",
    "FPMC",
    "GRU4Rec",
    "RecVAE",
    "SASRec",
    "TransformerRec",
    "VAECF",
)
BYTES_PER_RATING = 100  # Cornac's arrays, and the sparse matrices that it builds from them.
BYTES_PER_SIMILARITY_ENTRY = 40  # A dense float64 similarity matrix, and its temporary copies.


@dataclass(kw_only=True, eq=False, repr=False)
class CornacAdapter(Adapter):
    """An adapter for a subclass of `cornac.models.Recommender`.

    The model runs on one thread, because Cornac's multithreaded results are not reproducible. It
    receives ratings on the common scale, or the value 1 for each implicit interaction.

    A user-defined class can set `predicts_ratings`. By default it predicts ratings if its Cornac
    parent class does, or if it derives directly from Cornac's base class.
    """

    package_name = "cornac"
    seed_parameter = "seed"
    forced_arguments: ClassVar[dict[str, Any]] = {
        "verbose": False,
        "num_threads": 1,
        "n_threads": 1,
    }
    ignored_attributes = ("name", "rng", "ignored_attrs")

    @staticmethod
    @override
    def import_base_class() -> type:
        from cornac.models import Recommender

        return Recommender

    @property
    @override
    def predicts_ratings(self) -> bool:  # type: ignore[override]
        cornac_parent = next(filter(self.is_library_class, self.wrapped_class.__mro__))
        is_direct_subclass = cornac_parent is self.import_base_class()
        default = is_direct_subclass or self._is_subclass_of(*RATING_MODEL_NAMES)
        return getattr(self.wrapped_class, "predicts_ratings", default)

    @property
    @override
    def needs_ratings(self) -> bool:
        return self.predicts_ratings and not self._is_subclass_of("ItemKNN", "UserKNN")

    @property
    @override
    def libraries(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("cornac", "torch") if self._is_subclass_of(*TORCH_MODEL_NAMES) else ("cornac",)

    @override
    def create_wrapped_model(self) -> Any:
        model = super().create_wrapped_model()
        if self.prototype is not None and hasattr(model, "rng"):
            # The copied generator was initialized with the prototype's seed.
            model.rng = np.random.RandomState(self.seed)
        return model

    @override
    def memory_needed(self, train: Ratings) -> int:
        similarity_row_count = 0
        if self._is_subclass_of("UserKNN"):
            similarity_row_count += train.n_users
        if self._is_subclass_of("ItemKNN", "EASE"):
            similarity_row_count += train.n_items
        return BYTES_PER_RATING * len(train) + BYTES_PER_SIMILARITY_ENTRY * similarity_row_count**2

    @override
    def learn(self, train: Ratings) -> None:
        with self.untimed():
            dataset = self._build_dataset(train)
            self.wrapped_ = self.create_wrapped_model()
        try:
            with self._isolate_call():
                self.wrapped_.fit(dataset)
        except AttributeError as error:
            if error.obj is not dataset:
                raise
            raise Unavailable(
                f"{self.wrapped_name} requires Dataset.{error.name}, but the adapter provides "
                "only interactions."
            ) from error

    @override
    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        with self._isolate_call():
            scores = [
                np.asarray(self.wrapped_.rate(user, item, clipping=False)).item()
                for user, item in zip(users.tolist(), items.tolist(), strict=True)
            ]
        return np.array(scores, dtype=np.float64)

    @override
    def score_all(self, users: np.ndarray) -> np.ndarray:
        model = self.wrapped_
        scores = np.empty((len(users), self.train_.n_items))
        with self._isolate_call():
            for row_index, user_index in enumerate(users.tolist()):
                scores[row_index] = np.ravel(model.score(user_index))
        if self._is_subclass_of("PMF") and model.variant == "non_linear":
            # Cornac's PMF applies its sigmoid only when it scores a single pair.
            return model.min_rating + (model.max_rating - model.min_rating) * expit(scores)
        return scores

    @override
    def _validate_configuration(self) -> None:
        if self._is_subclass_of("BaseANN"):
            raise InputError(
                f"{self.wrapped_name} is not supported: its input is another model. Use a Cornac "
                "model that learns from interactions."
            )
        if "torch" in self.libraries:
            require_package(self.wrapped_name, "torch", extra="neural")
        super()._validate_configuration()

    @contextmanager
    @override
    def _isolate_call(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(super()._isolate_call())
            # Only a fit and the calls after it use PyTorch, which takes seconds to import.
            if "torch" in self.libraries and hasattr(self, "wrapped_"):
                stack.enter_context(isolate_torch(self.seed))
            yield

    def _build_dataset(self, train: Ratings) -> Any:
        from cornac.data import Dataset

        return Dataset(**build_dataset_arguments(train, self.seed))

    @staticmethod
    @override
    def _is_fitted(model: Any) -> bool:
        return model.is_fitted


def build_dataset_arguments(train: Ratings, seed: int) -> dict[str, Any]:
    """Return the arguments of the `Dataset` that Cornac's loader would build.

    Args:
        train: The rows of the data set, whose indices are retained.
        seed: The seed of the data set's iterators.
    """
    values = train.values.astype(np.float64) if train.rated else np.ones(len(train))
    return {
        "num_users": train.n_users,
        "num_items": train.n_items,
        "uid_map": {user_id: index for index, user_id in enumerate(train.user_ids.values.tolist())},
        "iid_map": {item_id: index for index, item_id in enumerate(train.item_ids.values.tolist())},
        "uir_tuple": (train.users.astype(np.int64), train.items.astype(np.int64), values),
        "timestamps": train.timestamps,
        "seed": seed,
    }
