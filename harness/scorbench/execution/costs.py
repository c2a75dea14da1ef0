"""Estimates of a run's time and memory. They affect its scheduling, and never its result."""

from contextlib import suppress
from math import prod

from scorbench.evaluation.spec import Spec
from scorbench.tuning.space_validation import create_boundary_models
from scorbench_models import Ratings

BASE_PROCESS_BYTES = 350_000_000  # The interpreter, its libraries, and one block of scores.
BYTES_PER_RATING = 60  # The data set, its train and test sets, and the prediction tables.


def estimate_costs(spec: Spec, train: Ratings, rating_count: int) -> Spec:
    """Return a spec with the estimated duration and peak memory in its `preflight`.

    Args:
        spec: The run's request. The estimates include its tuning trials.
        train: A train set of the run's protocol.
        rating_count: The number of interactions in the whole data set.
    """
    tuning = spec.tuning
    trial_count = tuning.trials
    if tuning.method == "grid":
        trial_count = prod(len(values) for values in tuning.space.values())
    model_bytes = 0
    # A model that fails here also fails in its run, which records the cause.
    with suppress(Exception, SystemExit):
        for model in (spec.create_model(), *create_boundary_models(spec)):
            model_bytes = max(model_bytes, int(model.memory_needed(train)))
    return spec.with_preflight(
        estimated_seconds=spec.algorithm.model.fit_cost * len(train) / 1e6 * (1 + trial_count),
        estimated_bytes=BASE_PROCESS_BYTES + BYTES_PER_RATING * rating_count + model_bytes,
    )
