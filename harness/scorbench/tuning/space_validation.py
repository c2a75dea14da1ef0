"""Validation of a search space against its model, before any data is loaded."""

from collections.abc import Iterator

from scorbench.evaluation.spec import Spec
from scorbench.tuning.search_space import get_boundary_values, resolve_threshold_bounds
from scorbench_models import Recommender
from scorbench_models.base.relevance import DEFAULT_RELEVANCE_THRESHOLD
from scorbench_models.base.validation import validate_model


def validate_search_space(spec: Spec) -> None:
    """Raise `InputError` unless the model accepts every boundary value of its search space.

    Args:
        spec: The run to validate.
    """
    for model in create_boundary_models(spec):
        validate_model(model)


def create_boundary_models(spec: Spec) -> Iterator[Recommender]:
    """Yield unfitted models, each with one hyperparameter at a boundary value of its range.

    Args:
        spec: The run whose search space is used, under the default relevance threshold.
    """
    space = resolve_threshold_bounds(spec.tuning.space, DEFAULT_RELEVANCE_THRESHOLD)
    is_grid = spec.tuning.method == "grid"
    for name, search_range in space.items():
        for value in get_boundary_values(name, search_range, is_grid):
            yield spec.create_model({name: value})
