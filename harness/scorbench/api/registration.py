"""Registration of a fitted model in MLflow's model registry."""

from collections.abc import Mapping
from typing import Any

from scorbench.api.paths import PathArgument, to_path
from scorbench.tracking.registry import ModelRegistry, RegisteredModel
from scorbench_models import InputError, Recommender


def register_model(
    model: Recommender,
    name: str,
    results: PathArgument = "results",
    *,
    tags: Mapping[str, Any] | None = None,
) -> RegisteredModel:
    """Log a fitted model in MLflow and register a version, as `scorbench train --register` does.

    `mlflow models serve` then answers requests with the model's `recommend`.

    Args:
        model: A fitted model.
        name: The name in the registry. Each call with the same name adds a version.
        results: The results directory, which is created if it does not exist. If
            `MLFLOW_TRACKING_URI` is set, the model is registered there instead.
        tags: Tags for the version. Their values are stored as strings.

    Returns:
        The version, with the commands that serve it and send it a request.

    Raises:
        InputError: If `name` is invalid, or `model` is not a fitted model that can be saved.

    Examples:
        ```python
        registered = scorbench.register_model(results.train_model(), "shop")
        print(registered.serve_command)
        ```
    """
    if not isinstance(model, Recommender):
        raise InputError(
            f"model must be a fitted Recommender, not {type(model).__name__}. To register a model "
            "file, read it with scorbench_models.load."
        )
    return ModelRegistry(name, to_path(results)).add_version(model, tags or {})
