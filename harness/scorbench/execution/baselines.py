"""The baselines that a sweep adds wherever top-N recommendations are evaluated."""

from collections.abc import Callable
from functools import lru_cache

from scorbench.config.sweep import Sweep
from scorbench.data.dataset import Dataset
from scorbench.data.protocol import Protocol
from scorbench.evaluation.spec import Spec
from scorbench_models import Ratings

# The memory budget of a baseline that is added by default.
DEFAULT_BASELINE_BYTES = 2 * 10**9
DEFAULT_BASELINE_BYTES_PER_RATING = 200


def select_baselines(protocol: Protocol, uses_default_algorithms: bool) -> list[str]:
    """Return the names of the baselines of a protocol.

    Args:
        protocol: A protocol with its final split and task.
        uses_default_algorithms: Whether the sweep names no algorithm. If it names some, it gets
            only the baselines that count events.
    """
    names = []
    if uses_default_algorithms:
        names += ["ease", "ials", "rp3beta"]
        if protocol.split.is_temporal:
            names += ["ease_time", "markov"]
    names.append("popular")
    if protocol.split.is_temporal:
        names.append("recent_popular")
    if not protocol.excludes_seen:
        names.append("personal_frequency")
    return names


def add_baselines(
    sweep: Sweep, specs: list[Spec], dataset: Dataset, resolve: Callable[[list[Spec]], list[Spec]]
) -> list[Spec]:
    """Return `specs` plus each baseline that they do not have already.

    A default algorithm that requires ratings is dropped if its protocol has implicit feedback.

    Args:
        sweep: The planned sweep.
        specs: Its resolved specs on one data set.
        dataset: That data set.
        resolve: Resolves planned specs, as `specs` were.
    """
    names_by_protocol = {
        spec.protocol: select_baselines(spec.protocol, sweep.uses_default_algorithms)
        for spec in specs
        if spec.needs_lists
    }
    baseline_names = dict.fromkeys(name for names in names_by_protocol.values() for name in names)
    baseline_specs = []
    for name in baseline_names:
        planned_specs = [
            spec for spec in sweep.plan_baseline(name) if spec.source == specs[0].source
        ]
        model_classes = tuple({type(spec.algorithm.model) for spec in planned_specs})
        if any(isinstance(spec.algorithm.model, model_classes) for spec in specs):
            continue
        baseline_specs += [
            spec
            for spec in resolve(planned_specs)
            if name in names_by_protocol.get(spec.protocol, ())
        ]
    if sweep.uses_default_algorithms:
        baseline_specs = _apply_memory_budget(baseline_specs, dataset)
        specs = [
            spec
            for spec in specs
            if spec.preflight.has_ratings or not spec.algorithm.model.needs_ratings
        ]
    return specs + baseline_specs


def _apply_memory_budget(specs: list[Spec], dataset: Dataset) -> list[Spec]:
    # The key is only the filters, because consecutive specs alternate between the tasks.
    @lru_cache(1)
    def filter_ratings(k_core: int, min_rating: float | None) -> Ratings:
        return Protocol(k_core=k_core, min_rating=min_rating).filter_dataset(dataset).ratings

    return [
        _skip_if_over_budget(spec, filter_ratings(spec.protocol.k_core, spec.protocol.min_rating))
        for spec in specs
    ]


def _skip_if_over_budget(spec: Spec, ratings: Ratings) -> Spec:
    """Return `spec`, with a `skip_reason` if a fit on `ratings` exceeds the memory budget.

    Such a baseline could take hours, however much memory is available.
    """
    required_bytes = spec.create_model().memory_needed(ratings)
    budget_bytes = DEFAULT_BASELINE_BYTES + DEFAULT_BASELINE_BYTES_PER_RATING * len(ratings)
    if required_bytes <= budget_bytes:
        return spec
    skip_reason = (
        f"The model requires {required_bytes / 1e9:,.1f} GB of memory, over the budget of "
        f"{budget_bytes / 1e9:,.1f} GB for a default baseline. "
        f"To run it, set algorithm={spec.algorithm.name}."
    )
    return spec.with_preflight(skip_reason=skip_reason)
