"""The preflight of a sweep: load each data set, validate each split, and estimate each run."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from scorbench.config.sweep import DEFAULT_TIMED_ALGORITHM, Sweep
from scorbench.data.dataset import Dataset, Source
from scorbench.data.protocol import Protocol
from scorbench.data.splits import Given
from scorbench.data.train_test_split import TrainTestSplit
from scorbench.evaluation.description_builder import build_description
from scorbench.evaluation.measurement_merge import merge_measurements
from scorbench.evaluation.relevance import is_relevant
from scorbench.evaluation.spec import Spec
from scorbench.execution.attempt import DatasetCache
from scorbench.execution.baselines import add_baselines
from scorbench.execution.costs import estimate_costs
from scorbench.execution.protocol_resolver import ProtocolResolver, divide_dataset
from scorbench_models import InputError, Ratings, Unavailable
from scorbench_models.base.relevance import DEFAULT_RELEVANCE_THRESHOLD

MIN_RELEVANT_SHARE = 0.01  # Of the train set's ratings.


def prepare_specs(
    sweep: Sweep, on_note: Callable[[str], None], dataset_cache: DatasetCache
) -> Iterator[Spec]:
    """Yield a sweep's specs with their data-dependent properties, plus any top-N baselines.

    Args:
        sweep: The planned sweep.
        on_note: Receives the notes on each data set, for display.
        dataset_cache: Receives each data set in turn, so that the last one stays loaded.

    Raises:
        InputError: A split, the objective or the relevance threshold is invalid for the data.
    """
    for source, source_specs in groupby(sweep.specs, lambda spec: spec.source):
        dataset_cache.clear()
        try:
            dataset = source.load()
        except Unavailable as error:
            yield from (spec.with_preflight(skip_reason=str(error)) for spec in source_specs)
            continue
        dataset_cache[source, dataset.fingerprint] = dataset
        on_note(f"{source.label}: " + "\n  ".join(dataset.notes))
        resolver = ProtocolResolver(dataset, on_note)
        specs = _resolve_specs(sweep, list(source_specs), dataset, resolver)
        _report_resplit(source, specs, on_note)
        yield from _validate_and_estimate(specs, dataset, resolver, on_note)
        del dataset, resolver  # Free them before the next data set is loaded.


def bind_dataset(spec: Spec, dataset: Dataset) -> Spec:
    """Return a spec with the data set's fingerprint and feedback type in its `preflight`.

    Args:
        spec: The run's request.
        dataset: The data set that `spec.source` has loaded.

    Raises:
        InputError: The objective requires ratings, and the data is implicit feedback.
    """
    objective = spec.metric_selection.requested_objective
    if objective and objective.needs_ratings and not dataset.ratings.rated:
        raise InputError(
            f"objective={spec.objective} requires ratings, but {spec.source.label} has only "
            "implicit feedback. Omit objective, or set read.rating to the rating column."
        )
    return spec.with_preflight(
        fingerprint=dataset.fingerprint, has_ratings=spec.protocol.has_explicit_ratings(dataset)
    )


def deduplicate_specs(specs: Iterable[Spec]) -> list[Spec]:
    """Merge the specs that have the same key, such as those that differ only in `threads`.

    Args:
        specs: The prepared specs. A merged spec requests the measurements of all its duplicates.
    """
    specs_by_key: dict[str, Spec] = {}
    for spec in specs:
        key = build_description(spec).key
        if key in specs_by_key:
            specs_by_key[key] = merge_measurements(spec, build_description(specs_by_key[key]))
        else:
            specs_by_key[key] = spec
    return list(specs_by_key.values())


def _report_resplit(source: Source, specs: list[Spec], on_note: Callable[[str], None]) -> None:
    """Call `on_note` if `source` has a predefined test set that any of `specs` splits again."""
    splits = [spec.protocol.split for spec in specs]
    descriptions = {split.describe() for split in splits if not isinstance(split, Given)}
    if descriptions and getattr(source, "test", None) is not None:
        split_text = "; ".join(sorted(descriptions))
        on_note(f"  The train and test sets are merged and split again: {split_text}.")


def _resolve_specs(
    sweep: Sweep, specs: list[Spec], dataset: Dataset, resolver: ProtocolResolver
) -> list[Spec]:
    """Return `specs` with their final protocols, and with the algorithms that those add."""

    def resolve(planned_specs: list[Spec]) -> list[Spec]:
        return resolver.resolve_splits(bind_dataset(spec, dataset) for spec in planned_specs)

    specs = resolve(specs)
    if sweep.uses_default_algorithms and any(spec.protocol.split.is_temporal for spec in specs):
        timed_specs = sweep.plan_baseline(DEFAULT_TIMED_ALGORITHM)
        timed_specs = resolve([spec for spec in timed_specs if spec.source == specs[0].source])
        specs = [spec for spec in timed_specs if spec.protocol.split.is_temporal] + specs
    list_protocols = {spec.protocol for spec in specs if spec.needs_lists}

    def resolve_baseline(planned_specs: list[Spec]) -> list[Spec]:
        return resolver.expand_tasks(
            spec for spec in resolve(planned_specs) if spec.protocol in list_protocols
        )

    specs = resolver.expand_tasks(specs)
    return add_baselines(sweep, specs, dataset, resolve_baseline) if list_protocols else specs


def _validate_and_estimate(
    specs: list[Spec], dataset: Dataset, resolver: ProtocolResolver, on_note: Callable[[str], None]
) -> list[Spec]:
    """Split `dataset` under each protocol to validate it, and add cost estimates to `specs`."""
    indices_by_protocol: dict[Protocol, list[int]] = {}
    for index, spec in enumerate(specs):
        indices_by_protocol.setdefault(spec.protocol, []).append(index)
    estimated_specs = list(specs)
    for indices in indices_by_protocol.values():
        protocol_specs = [specs[index] for index in indices]
        split = _validate_splits(protocol_specs, dataset, resolver)
        if split.tied_share is not None:
            on_note(_describe_leave_one_out(protocol_specs, split))
        specs_by_threshold = {
            spec.relevant_from: spec for spec in protocol_specs if spec.needs_lists
        }
        for spec in specs_by_threshold.values():
            _validate_relevant_share(spec, split.train)
        for index in indices:
            event_count = len(dataset.event_log.ratings)
            estimated_specs[index] = estimate_costs(specs[index], split.train, event_count)
    return estimated_specs


def _validate_splits(
    specs: list[Spec], dataset: Dataset, resolver: ProtocolResolver
) -> TrainTestSplit:
    """Split `dataset` for `specs`, which share a protocol, and return the largest split.

    The folds of a random split are alike, but each window of a backtest may be invalid.
    """
    spec = specs[0]
    protocol = spec.protocol
    tuned_spec = next((spec for spec in specs if spec.tuning.space), None)
    folds = range(protocol.split.n_folds if protocol.split.is_temporal else 1)
    if not tuned_spec and resolver.has_split_all_folds(protocol):
        folds = folds[-1:]
    for fold in folds:
        split = divide_dataset(replace(spec, fold=fold), dataset)
        if tuned_spec and protocol.split.is_temporal:
            protocol.divide_train_set(split.train, tuned_spec.tuning.validation_share, spec.seed)
    return split


def _describe_leave_one_out(specs: list[Spec], split: TrainTestSplit) -> str:
    note = (
        f"  The {specs[0].protocol.split.describe()} tests {len(split.test):,} events, and "
        f"{split.tied_share:.1%} of the users' last events are tied in time with the one before."
    )
    if split.train.rated and any(spec.needs_lists for spec in specs):
        note += (
            " Only relevant ratings count as hits. To count every rating, as the papers do, set "
            f"min_rating={split.train.scale.low:g}."
        )
    return note


def _validate_relevant_share(spec: Spec, train: Ratings) -> None:
    relevant_share = is_relevant(train, train, spec.relevant_from).mean()
    if relevant_share < MIN_RELEVANT_SHARE:
        min_rating, max_rating = train.scale
        default_threshold = train.scale.from_common(np.array(DEFAULT_RELEVANCE_THRESHOLD))
        threshold = default_threshold if spec.relevant_from is None else spec.relevant_from
        raise InputError(
            f"Only {relevant_share:.2%} of the ratings of {spec.source.label} "
            f"({min_rating:g}..{max_rating:g}) reach the relevance threshold {threshold:g}, but "
            f"top-N evaluation requires at least {MIN_RELEVANT_SHARE:.0%}. Lower relevant_from, "
            "or set read.rating=false to treat every row as implicit feedback."
        )
