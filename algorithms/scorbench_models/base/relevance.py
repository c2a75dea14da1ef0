"""The relevance threshold: the lowest rating at which an item counts as relevant."""

from typing import Any

import numpy as np

from scorbench_models.base.hyperparameters import get_wrapped_models
from scorbench_models.base.protocols import RecommenderProtocol
from scorbench_models.data.ratings import MAX_RATING, MIN_RATING, Scale

DEFAULT_RELEVANCE_THRESHOLD = 4.0  # On the common scale.


def compute_relevance_threshold(relevant_from: float | None, scale: Scale) -> float:
    """Convert a relevance threshold to the common scale, and clip it to 1..5.

    Args:
        relevant_from: The threshold in the units of `scale`, or None for the default threshold.
        scale: The data's rating scale.
    """
    if relevant_from is None:
        return DEFAULT_RELEVANCE_THRESHOLD
    return float(np.clip(scale.to_common(np.array(relevant_from)), MIN_RATING, MAX_RATING))


def get_threshold_defaults(
    model: RecommenderProtocol, relevance_threshold: float
) -> dict[str, Any]:
    """Return the effective value of each unset hyperparameter that follows the threshold.

    Args:
        model: A fitted or unfitted model.
        relevance_threshold: The relevance threshold, on the common scale.

    Returns:
        The values by hyperparameter name. Those of a wrapped model have dotted keys.
    """
    defaults = {}
    for parameter_name, wrapped_model in get_wrapped_models(model).items():
        for name, value in get_threshold_defaults(wrapped_model, relevance_threshold).items():
            defaults[f"{parameter_name}.{name}"] = value
    return defaults | model._get_threshold_defaults(relevance_threshold)


def propagate_relevance_threshold(model: RecommenderProtocol) -> None:
    """Replace each wrapped model by a clone that has the relevance threshold of `model`.

    The threshold is converted to the common scale, on which `learn` fits the wrapped models.

    Args:
        model: A model whose rating scale has been set by `fit`.
    """
    for parameter_name, wrapped_model in get_wrapped_models(model).items():
        clone = wrapped_model.with_settings(relevant_from=model.get_relevance_threshold())
        setattr(model, parameter_name, clone)
