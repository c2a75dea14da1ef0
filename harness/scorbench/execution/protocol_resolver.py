"""The parts of a protocol that depend on the data: the default split, and the tasks to report."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from scorbench.data.dataset import Dataset
from scorbench.data.filters import find_interactions
from scorbench.data.protocol import Protocol
from scorbench.data.splits import Given, Split, TemporalGiven
from scorbench.data.splits.given import is_test_set_later
from scorbench.data.splits.rolling import MIN_USER_COUNT, choose_backtest
from scorbench.data.time_window import format_time
from scorbench.data.train_test_split import TrainTestSplit
from scorbench.evaluation.spec import Algorithm, Spec
from scorbench_models import InputError
from scorbench_models.base.durations import has_real_times

MIN_REPEAT_SHARE = 0.1  # From this share of the test pairs on, a sweep reports both tasks.


class ProtocolResolver:
    """A resolver of the protocols of one data set's runs. It reports each decision once.

    Args:
        dataset: The unfiltered data set.
        on_note: Receives each decision as a message.
    """

    def __init__(self, dataset: Dataset, on_note: Callable[[str], object] = lambda _: None) -> None:
        self._dataset = dataset
        self._on_note = on_note
        self._default_splits: dict[float | None, Split | None] = {}
        self._tasks: dict[Protocol, tuple[bool, ...]] = {}
        self._warned_protocols: set[Protocol] = set()

    def resolve_splits(self, specs: Iterable[Spec]) -> list[Spec]:
        """Return the specs with their final splits. A default backtest gives one for each window.

        A hyperparameter `prediction_horizon` with the value "auto" gets that of the split.

        Args:
            specs: Planned specs.
        """
        resolved_specs = []
        for spec in specs:
            split = self._resolve_split(spec)
            resolved_spec = replace(
                spec,
                protocol=replace(spec.protocol, split=split),
                algorithm=_set_prediction_horizon(spec.algorithm, split),
                has_default_split=False,
            )
            folds = range(split.n_folds) if spec.has_default_split else [spec.fold]
            resolved_specs += [replace(resolved_spec, fold=fold) for fold in folds]
        return resolved_specs

    def expand_tasks(self, specs: Iterable[Spec]) -> list[Spec]:
        """Return the specs with `exclude_seen` set: to both values where repeats are common.

        Args:
            specs: Specs with their final splits, and with `preflight.has_ratings` set.

        Raises:
            InputError: The data set cannot be split.
        """
        return [
            replace(spec, protocol=replace(spec.protocol, exclude_seen=exclude_seen))
            for spec in specs
            for exclude_seen in self._select_tasks(spec)
        ]

    def has_split_all_folds(self, protocol: Protocol) -> bool:
        """Return whether `expand_tasks` has split every fold of a protocol, which validates them.

        Args:
            protocol: A protocol with its final split and task.
        """
        return protocol.exclude_seen in self._tasks.get(replace(protocol, exclude_seen=None), ())

    def _resolve_split(self, spec: Spec) -> Split:
        protocol = spec.protocol
        if type(protocol.split) is Given and self._is_test_set_later:
            return TemporalGiven()
        if not spec.has_default_split or protocol.has_explicit_ratings(self._dataset):
            return protocol.split
        if protocol.min_rating not in self._default_splits:
            self._default_splits[protocol.min_rating] = self._choose_backtest(protocol)
        return self._default_splits[protocol.min_rating] or protocol.split

    @cached_property
    def _is_test_set_later(self) -> bool:
        return is_test_set_later(self._dataset)

    def _choose_backtest(self, protocol: Protocol) -> Split | None:
        events = self._dataset.event_log.ratings
        if events.timestamps is None or not has_real_times(events.timestamps):
            return None
        if missing_count := np.count_nonzero(np.isnan(events.timestamps)):
            obstacle = f"{missing_count:,} timestamps are missing or invalid"
        elif backtest := choose_backtest(events, find_interactions(events, protocol.min_rating)):
            self._on_note(
                "  Implicit feedback with real timestamps gets a backtest: split=rolling "
                f"split.window_count={backtest.window_count} split.horizon={backtest.horizon}. "
                "For a random split, set split=holdout."
            )
            return backtest
        else:
            obstacle = (
                f"no horizon gives four windows with {MIN_USER_COUNT} returning users each in the "
                f"later half of the data, which spans {format_time(events.timestamps.min())} to "
                f"{format_time(events.end_time)}"
            )
        self._on_note(f"  The split is a random hold-out, not a backtest, because {obstacle}.")
        return None

    def _select_tasks(self, spec: Spec) -> tuple[bool, ...]:
        protocol = spec.protocol
        can_have_repeats = self._dataset.events and protocol.split.cuts_events(self._dataset)
        if not (protocol.excludes_seen or can_have_repeats or protocol in self._warned_protocols):
            self._warned_protocols.add(protocol)
            self._on_note(
                f"  Warning: no test pair of the {protocol.split.describe()} can be a repeat, so "
                "exclude_seen=false only adds candidates that are misses. Repeats require repeated "
                "rows, and a split by time or a --test file."
            )
        if protocol.exclude_seen is not None or not (can_have_repeats and spec.needs_lists):
            return (protocol.excludes_seen,)
        if protocol not in self._tasks:
            self._tasks[protocol] = self._measure_tasks(spec)
        return self._tasks[protocol]

    def _measure_tasks(self, spec: Spec) -> tuple[bool, ...]:
        """Return the values of `exclude_seen` to report, from the share of repeats in all folds."""
        protocol = replace(spec.protocol, exclude_seen=False)
        repeat_shares = []
        pair_counts = []
        has_new_pairs = True
        for fold in range(protocol.split.n_folds):
            split = divide_dataset(replace(spec, protocol=protocol, fold=fold), self._dataset)
            repeat_shares.append(split.repeat_share or 0)
            pair_counts.append(len(split.test))
            has_new_pairs &= _has_new_pair_of_known_user(split)
        repeat_share = round(np.average(repeat_shares, weights=pair_counts), 12)
        if repeat_share == 0:
            return (True,)
        tasks: tuple[bool, ...]
        if not has_new_pairs:
            tasks = (False,)
            decision = "In one test set, known users have no other pairs, so exclude_seen is false."
        elif repeat_share >= MIN_REPEAT_SHARE:
            tasks = (True, False)
            decision = (
                "Both tasks are reported: items that are new to the user (exclude_seen=true), and "
                "all items (exclude_seen=false)."
            )
        else:
            tasks = (True,)
            decision = "They are not tested. To count them, set exclude_seen=false."
        self._on_note(
            f"  {repeat_share:.1%} of the test pairs of the {protocol.split.describe()} are "
            f"repeats. {decision}"
        )
        return tasks


def _set_prediction_horizon(algorithm: Algorithm, split: Split) -> Algorithm:
    horizons = {
        name: split.prediction_horizon
        for name, value in algorithm.settings.items()
        if name.rpartition(".")[2] == "prediction_horizon" and value == "auto"
    }
    return (
        replace(algorithm, model=algorithm.model.with_settings(**horizons))
        if horizons
        else algorithm
    )


def _has_new_pair_of_known_user(split: TrainTestSplit) -> bool:
    """Return whether a test set with repeats has anything to test with `exclude_seen`."""
    known_user_pair_count = np.count_nonzero(split.user_degrees[split.test.users])
    return bool(known_user_pair_count > round((split.repeat_share or 0) * len(split.test)))


def divide_dataset(spec: Spec, dataset: Dataset) -> TrainTestSplit:
    """Return the split of a run, to validate or inspect it.

    Args:
        spec: The run's request.
        dataset: The unfiltered data set.

    Raises:
        InputError: The data set cannot be split. The message names it.
    """
    try:
        split = spec.protocol.divide(dataset, spec.seed, spec.fold, with_events=False)
        return replace(split, train=replace(split.train, declared_scale=split.train.scale))
    except InputError as error:
        raise InputError(f"Cannot split {spec.source.label} for training: {error}") from error
