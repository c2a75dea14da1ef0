"""Adapters that expose Surprise and Cornac models through the `Recommender` interface."""

import sys
from typing import Any

from scorbench_models.adapters.adapter import Adapter
from scorbench_models.adapters.cornac_models import CornacAdapter
from scorbench_models.adapters.cornac_sequences import (
    CornacNextBasketAdapter,
    CornacNextItemAdapter,
)
from scorbench_models.adapters.surprise_models import SurpriseAdapter
from scorbench_models.base.recommender import Recommender
from scorbench_models.runtime.errors import InputError

__all__ = ["Adapter", "CornacAdapter", "SurpriseAdapter", "adapt"]

# The first match applies, so the adapter of a base class follows those of its subclasses.
_ADAPTER_CLASSES: tuple[type[Adapter], ...] = (
    SurpriseAdapter,
    CornacNextItemAdapter,
    CornacNextBasketAdapter,
    CornacAdapter,
)


def adapt(model: Any, /, **keywords: Any) -> Recommender:
    """Return a `Recommender` for a Surprise algorithm, a Cornac model or a `Recommender`.

    ```python
    model = adapt(surprise.SVD, n_factors=20).fit(frame)
    ```

    Args:
        model: A class, or an instance, which is not modified.
        **keywords: Hyperparameters of the model, which may include `seed` and `threads`.

    Raises:
        InputError: `model` has an unsupported type, or a keyword is not one of its hyperparameters.
    """
    is_class = isinstance(model, type)
    model_class = model if is_class else type(model)
    if issubclass(model_class, Recommender):
        if is_class:
            return model(**keywords)
        return model.with_settings(**keywords) if keywords else model
    for adapter_class in _ADAPTER_CLASSES:
        # The class cannot derive from a library that has not been imported, so skip the import.
        if adapter_class.package_name not in sys.modules:
            continue
        if issubclass(model_class, adapter_class.import_base_class()):
            if is_class:
                return adapter_class.from_class(model_class).with_settings(**keywords)
            return adapter_class.from_instance(model).with_settings(**keywords)
    raise InputError(
        f"{model_class.__module__}.{model_class.__qualname__} is not a model. Pass a subclass of "
        "scorbench_models.Recommender, a Surprise algorithm or a Cornac model."
    )
