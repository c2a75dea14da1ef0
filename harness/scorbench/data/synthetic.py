"""Seeded ratings that need no download, from a few hundred up to hundreds of millions."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from scorbench.data.dataset import Dataset, Source
from scorbench.data.limits import BYTES_PER_RATING, MAX_RATINGS, check_memory
from scorbench.data.notes import summary
from scorbench_models.errors import InputError
from scorbench_models.ids import Ids
from scorbench_models.ratings import Ratings, Scale
from scorbench_models.settings import check_settings, setting

BLOCK = 2**17  # Ratings made at a time.
DIMENSIONS = 3
GROUPS = 4


@dataclass(frozen=True, kw_only=True)
class Synthetic(Source):
    """Ratings of 1..5 stars, with log-normal user degrees and power-law item popularity.

    Beside biases and noise, a rating has three independent parts of equal variance, so that no
    family of models has the home advantage: a dot product, a distance, and the opinion that the
    user's group holds of the item's group.
    """

    label: str = "Synthetic"
    users: int = setting(1000, low=2, high=100_000_000)
    items: int = setting(1500, low=2, high=100_000_000)
    ratings: int = setting(100_000, low=4, high=MAX_RATINGS)
    seed: int = setting(0, low=0)

    synthetic: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_settings(self)
        if not self.users <= self.ratings <= self.users * self.items:
            raise InputError(
                f"With {self.users:,} users and {self.items:,} items, dataset.ratings must be "
                f"between {self.users:,} and {self.users * self.items:,}, not {self.ratings:,}."
            )
        nodes = self.users + self.items
        check_memory("This synthetic data", BYTES_PER_RATING * self.ratings + 100 * nodes)

    def load(self) -> Dataset:
        rng = np.random.default_rng(self.seed)
        degrees = self._degrees(rng)
        tastes = Tastes(self.users, self.items, rng)
        users = np.repeat(np.arange(self.users, dtype=np.int32), degrees)
        items, values = np.empty_like(users), np.empty(len(users), dtype=np.float32)
        # Blocks begin at a user's first rating.
        firsts = np.cumsum(degrees) - degrees
        starts = np.unique(firsts[users[::BLOCK]])
        for start, stop in zip(starts, [*starts[1:], len(users)], strict=True):
            block = users[start:stop]
            places = np.arange(start, stop) - firsts[block]
            items[start:stop] = self._choose_items(block, degrees[block], places, rng)
            values[start:stop] = tastes.stars(block, items[start:stop], rng)
        user_ids, item_ids = Ids(np.arange(self.users) + 1), Ids(np.arange(self.items) + 1)
        ratings = Ratings(users, items, values, user_ids, item_ids, None, Scale(1, 5)).compact()
        return Dataset(ratings, notes=(f"Synthetic, from seed {self.seed}", summary(ratings)))

    def _degrees(self, rng: np.random.Generator) -> np.ndarray:
        activity = rng.lognormal(size=self.users)
        degrees = np.ones(self.users, dtype=np.int64)
        while left := self.ratings - degrees.sum():
            free = np.flatnonzero(degrees < self.items)
            degrees[free] += rng.multinomial(left, activity[free] / activity[free].sum())
            degrees = np.minimum(degrees, self.items)
        return degrees

    def _choose_items(
        self, users: np.ndarray, degrees: np.ndarray, places: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Distinct items for each user, by rank of popularity."""
        head = 0.01  # Popularity falls as (head + rank / items) ** -1.5.
        top, bottom = head**-0.5, (1 + head) ** -0.5
        quantiles = (top - rng.random(len(users)) * (top - bottom)) ** -2 - head
        spare = self.items - degrees
        ranks = np.clip((quantiles * (spare + 1)).astype(np.int64), 0, spare)
        # Sorted draws plus 0, 1, 2... never repeat, so nothing has to be drawn again.
        offsets = users.astype(np.int64) * self.items
        return np.sort(offsets + ranks) - offsets + places


class Tastes:
    """The hidden traits of users and items."""

    def __init__(self, users: int, items: int, rng: np.random.Generator) -> None:
        self.user_traits = rng.standard_normal((users, 1 + 2 * DIMENSIONS), dtype=np.float32)
        self.item_traits = rng.standard_normal((items, 1 + 2 * DIMENSIONS), dtype=np.float32)
        self.user_groups = rng.integers(GROUPS, size=users, dtype=np.int8)
        self.item_groups = rng.integers(GROUPS, size=items, dtype=np.int8)
        opinions = rng.standard_normal((GROUPS, GROUPS))
        # What a whole group agrees on is a bias, not a taste.
        opinions -= opinions.mean(axis=0)
        opinions -= opinions.mean(axis=1, keepdims=True)
        self.opinions = opinions / opinions.std()

    def parts(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, ...]:
        """Biases, dot product, nearness and group opinion, each of mean 0 and variance 1."""
        user, item = self.user_traits.take(users, axis=0), self.item_traits.take(items, axis=0)
        factors, position = slice(1, 1 + DIMENSIONS), slice(1 + DIMENSIONS, None)
        gap = user[:, position] - item[:, position]
        distance = np.sqrt(np.einsum("ij,ij->i", gap, gap))
        mean = 4 / np.pi**0.5  # Of the distance between two normal points in three dimensions.
        return (
            (user[:, 0] + item[:, 0]) / 2**0.5,
            np.einsum("ij,ij->i", user[:, factors], item[:, factors]) / DIMENSIONS**0.5,
            (mean - distance) / (2 * DIMENSIONS - mean**2) ** 0.5,
            self.opinions[self.user_groups[users], self.item_groups[items]],
        )

    def stars(self, users: np.ndarray, items: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        biases, dot, nearness, opinion = self.parts(users, items)
        noise = rng.standard_normal(len(users), dtype=np.float32)
        liking = 3.5 + 0.5 * biases + 0.4 * (dot + nearness + opinion) + 0.7 * noise
        return np.clip(np.round(liking), 1, 5)
