"""The evaluation protocol: filtering, splitting, subsampling and noise injection."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from scorbench.data.dataset import Dataset
from scorbench.data.event_split import resolve_repeats, restrict_to_k_core, split_events
from scorbench.data.filters import apply_min_rating, extract_k_core, select_ids
from scorbench.data.perturbations import add_noisy_users, subsample_pairs
from scorbench.data.splits import Given, Holdout, Split
from scorbench.data.splits.given import EventHoldout
from scorbench.data.train_test_split import TrainTestSplit
from scorbench_models.base.hyperparameters import setting, validate_settings
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.errors import InputError


@dataclass(frozen=True)
class Protocol:
    """The filters, split and perturbations that derive a train and a test set from a data set.

    `density` and `noisy_users` change only the train set.

    Attributes:
        split: The strategy that selects the test set.
        k_core: Users and items with fewer ratings than this are removed iteratively: before the
            split or, if it cuts all users at one time, from the train set.
        density: The fraction of the train set that is kept.
        noisy_users: The number of users with random ratings or interactions that are added.
        min_rating: Before `k_core`, the ratings of at least this value, in the data's own units,
            are converted to implicit feedback, and the others are dropped. None keeps all ratings.
        exclude_seen: Whether a user's known items are excluded from their recommendations and from
            the test set. None means true, but a sweep then adds false if repeats are common.
    """

    split: Split = field(default_factory=Holdout)
    k_core: int = setting(0, low=0)
    density: float = setting(1.0, above=0, high=1)
    noisy_users: int = setting(0, low=0, high=100_000)
    min_rating: float | None = setting(None)
    exclude_seen: bool | None = setting(None, choices=(True, False))

    def __post_init__(self) -> None:
        validate_settings(self)

    @property
    def excludes_seen(self) -> bool:
        """The effective value of `exclude_seen`."""
        return self.exclude_seen is not False

    def get_settings(self) -> dict[str, Any]:
        """Return the stored settings: the protocol and split fields, and the split's class name."""
        settings = asdict(self)
        # Runs that were stored without these keys stay comparable.
        if self.min_rating is None:
            del settings["min_rating"]
        if self.excludes_seen:
            del settings["exclude_seen"]
        return settings | {"split": type(self.split).__name__} | asdict(self.split)

    def has_explicit_ratings(self, dataset: Dataset) -> bool:
        """Return whether `filter_dataset(dataset)` has ratings, as opposed to implicit feedback.

        Args:
            dataset: The unfiltered data set.
        """
        return dataset.ratings.rated and self.min_rating is None

    def filter_dataset(self, dataset: Dataset) -> Dataset:
        """Return `dataset` filtered by `min_rating` and then `k_core`, for a fit on all of it.

        Args:
            dataset: The unfiltered data set.

        Raises:
            InputError: If no row remains, or `min_rating` is set for implicit feedback.
        """
        dataset = self._filter_pairs(dataset)
        if dataset.events is None:
            return dataset
        return replace(dataset, ratings=dataset.attach_events(dataset.ratings))

    def divide(
        self, dataset: Dataset, seed: int, fold: int = 0, with_events: bool = True
    ) -> TrainTestSplit:
        """Filter and split `dataset`, and then apply `density` and `noisy_users`.

        Args:
            dataset: The unfiltered data set.
            seed: The random seed of the split, the subsampling and the noise.
            fold: The zero-based fold index, for a split with several folds.
            with_events: Whether a split of pairs attaches their events, which a model with
                `reads_events` requires. A split of events always does.

        Returns:
            The train set in random order, the test set in file order, and the noisy users' ids.

        Raises:
            InputError: If the data set is too small, or the split requires timestamps or a
                predefined test set that are missing.
        """
        if self.split.cuts_events(dataset):
            split = self._divide_events(dataset, seed, fold)
        else:
            split = self._divide_pairs(dataset, seed, fold, with_events)
        subsampling_rng, noise_rng = np.random.default_rng(seed).spawn(2)
        if self.density < 1:
            split = replace(
                split, train=subsample_pairs(split.train, self.density, subsampling_rng)
            )
        if self.noisy_users:
            split = add_noisy_users(split, self.noisy_users, noise_rng)
        return split

    def divide_train_set(
        self, train: Ratings, validation_share: float, seed: int, with_events: bool = True
    ) -> TrainTestSplit:
        """Hold out a validation set from a train set, for a task of the same kind as the test.

        Args:
            train: The train set of `divide`, or the ratings of `filter_dataset`.
            validation_share: The fraction to hold out, if the split is defined by a fraction.
            seed: The random seed.
            with_events: As in `divide`.

        Raises:
            InputError: If the train set cannot be split.
        """
        split = self.split.create_validation_split(validation_share)
        if type(self.split) is Given and not self.excludes_seen:
            split = EventHoldout(test_share=validation_share)
        protocol = Protocol(split, exclude_seen=self.exclude_seen)
        try:
            return protocol.divide(Dataset.from_train_set(train), seed, 0, with_events)
        except InputError as error:
            raise InputError(f"Cannot hold out a validation set for tuning: {error}") from error

    def _filter_pairs(self, dataset: Dataset) -> Dataset:
        if self.min_rating is not None:
            dataset = apply_min_rating(dataset, self.min_rating)
        if self.k_core > 1:
            dataset = extract_k_core(dataset, self.k_core)
        return dataset

    def _divide_pairs(
        self, dataset: Dataset, seed: int, fold: int, with_events: bool
    ) -> TrainTestSplit:
        dataset = self._filter_pairs(dataset)
        rows = self.split.split_indices(dataset, seed, fold)

        with_events |= not self.excludes_seen  # The validation of repeats requires them.

        def select_pairs(row_indices: np.ndarray) -> Ratings:
            pairs = dataset.ratings.take(row_indices)
            has_order = pairs.timestamps is not None
            return dataset.attach_events(pairs) if with_events and has_order else pairs

        return TrainTestSplit(
            train=select_pairs(rows.train),
            # Files are typically grouped by user, so file order improves cache locality in scoring.
            test=dataset.ratings.take(np.sort(rows.test)),
            history=select_pairs(np.sort(rows.history)) if len(rows.history) else None,
            has_user_request_times=self.split.cuts_each_user,
        )

    def _divide_events(self, dataset: Dataset, seed: int, fold: int) -> TrainTestSplit:
        events = dataset.event_log
        # With one cut for all users, a k-core of all events would let the future edit the past.
        has_global_cut = self.split.is_temporal and not self.split.cuts_each_user
        if self.k_core > 1 and not has_global_cut:
            events = select_ids(events, self._filter_pairs(dataset).ratings)
        split = split_events(events, self.split, seed, fold, dataset.merge_rule, self.min_rating)
        if self.k_core > 1 and has_global_cut:
            split = restrict_to_k_core(split, self.k_core)
        return resolve_repeats(split, self.excludes_seen)
