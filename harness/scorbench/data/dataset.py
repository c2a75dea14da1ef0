"""A loaded data set, and the base class of data sources."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from scorbench_models.data.ratings import Ratings


@dataclass(frozen=True, eq=False)
class Dataset:
    """Ratings or implicit feedback before the train-test split.

    Attributes:
        ratings: One row per user-item pair, in file order. Ids are indexed by first appearance.
        test_mask: True for the rows of the predefined test set, or None if there is no such set.
            If that set repeats training pairs, only `events` has the mask.
        titles: The item titles, keyed by the item id as a string.
        notes: Status messages that describe how the input was parsed.
        events: The rows before repeats and returns were merged, in file order and with their own
            ids. None if each row of `ratings` is an event, or if nothing orders the events.
        merge_rule: The value of `read.repeats`, by which a partition's events are aggregated.
    """

    ratings: Ratings
    test_mask: np.ndarray | None = None
    titles: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    events: Dataset | None = None
    merge_rule: str = "latest"

    def __post_init__(self) -> None:
        merged_events = self.ratings.events  # As `Ratings.from_frame` attaches them.
        if self.events is None and merged_events and merged_events.timestamps is not None:
            object.__setattr__(self, "events", Dataset(merged_events))

    @classmethod
    def from_train_set(cls, train: Ratings) -> Dataset:
        """Wrap a train set and its events, so that it can be split again on the same scale.

        Args:
            train: The train set.
        """
        pairs = replace(train, declared_scale=train.scale, events=None)
        if train.events is None:
            return cls(pairs)
        # The order of the shared ids depends on test events, and would reach the sum of a metric.
        events = replace(train.events, declared_scale=train.scale).compact_ids()
        return cls(pairs, events=cls(events))

    @property
    def event_log(self) -> Dataset:
        """The data set whose rows are the events: `events`, or else this one."""
        return self.events or self

    def attach_events(self, pairs: Ratings) -> Ratings:
        """Return `pairs` with their events from `event_log`.

        Args:
            pairs: Any of the data set's user-item pairs, in any order and with any subset of ids.
        """
        events = self.event_log.ratings
        events = events.reindex(
            pairs.user_ids.values.get_indexer(events.user_ids.values).astype(np.int32),
            pairs.item_ids.values.get_indexer(events.item_ids.values).astype(np.int32),
            pairs.user_ids,
            pairs.item_ids,
        )
        return replace(pairs, events=events.take(events.has_pairs_in(pairs)))

    @cached_property
    def fingerprint(self) -> str:
        """The 16-digit hex hash of the content, independent of the file format. Runs store it."""
        ratings = self.ratings
        ids = [ratings.user_ids.text.tolist(), ratings.item_ids.text.tolist()]
        digest = hashlib.sha256(json.dumps([len(ratings), ids]).encode())
        for array, dtype in [
            (ratings.users, "<i4"),
            (ratings.items, "<i4"),
            (ratings.values, "<f4"),
            (ratings.timestamps, "<f8"),
            (self.test_mask, "?"),
            (ratings.declared_scale, "<f8"),
        ]:
            digest.update(b"absent" if array is None else np.ascontiguousarray(array, dtype).data)
        if not ratings.rated:
            digest.update(b"interactions")
        if self.events is not None:
            digest.update(self.events.fingerprint.encode())
        return digest.hexdigest()[:16]


@dataclass(frozen=True, kw_only=True)
class Source(ABC):
    """A specification of where to load a data set from, which is cheap to hash and to pickle.

    Stored runs identify their source by a hash of its `repr`, so the names of subclasses and of
    their fields are part of the storage format.

    Attributes:
        label: The name of the data set in tables and figures.
        credit: The author or publisher of the data set.
    """

    label: str
    credit: str = ""

    @abstractmethod
    def load(self) -> Dataset:
        """Read or generate the data set, and return it unfiltered and unsplit.

        Raises:
            Unavailable: If the data is not available locally and cannot be downloaded.
            InputError: If the data is malformed.
        """
