"""The contract of `next_set`: a model scores some items for each query, and its `ItemPrior` covers the rest."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np

from foretell.base.arrays import Floats, Ints, paired
from foretell.data.rows import Rows
from foretell.graph.history import History
from foretell.graph.ranking import PADDING


@dataclass(frozen=True)
class ItemPrior:
    """Popularity: lists of items with a weight each, heaviest first.

    Segment 0 is the list for any relation, and segment r + 1 that for relation r.
    """

    starts: Ints
    """[segments + 1] where each begins."""
    items: Ints
    weights: Floats
    spare: Floats
    """For each segment, the weight of an item that is not in it."""

    @classmethod
    def of(cls, segments: Ints, items: Ints, weights: Floats, spare: Floats) -> Self:
        """From distinct pairs of segment and item."""
        order = np.lexsort((items, -weights, segments))
        starts = np.searchsorted(segments[order], np.arange(len(spare) + 1))
        return cls(starts, items[order].astype(np.int32), weights[order].astype(np.float32), spare.astype(np.float32))

    def segments(self, relations: Ints) -> Ints:
        """Each relation's segment. One that has none gets the segment for any relation."""
        own = np.where((relations >= 0) & (relations + 1 < len(self.spare)), relations + 1, 0)
        return np.where(self.starts[own + 1] > self.starts[own], own, 0)

    def top(self, segments: Ints, count: int) -> tuple[Ints, Floats]:
        """The first items of each segment and their weights, [Q, at most count], padded."""
        lengths = self.starts[segments + 1] - self.starts[segments]
        place = np.arange(min(count, lengths.max(initial=0)))
        real = place < lengths[:, None]
        at = np.where(real, self.starts[segments, None] + place, 0)
        return np.where(real, self.items[at], np.int32(PADDING)), np.where(real, self.weights[at], np.float32(0))

    def weight(self, segments: Ints, items: Ints) -> Floats:
        """The weights of items [Q, P] in segments [Q]. Padding weighs nothing."""
        keys, weights = self._by_key
        wanted = paired(segments[:, None], items)
        at = np.searchsorted(keys, wanted)
        return np.where(keys[at] == wanted, weights[at], self.spare[segments, None] * (items >= 0))

    @cached_property
    def totals(self) -> Floats:
        """The total weight of each segment."""
        return np.diff(np.append(0, np.cumsum(self.weights, dtype=np.float64))[self.starts])

    @cached_property
    def _by_key(self) -> tuple[Ints, Floats]:
        keys = paired(np.repeat(np.arange(len(self.spare)), np.diff(self.starts)), self.items)
        order = np.argsort(keys)
        return np.append(keys[order], 2**62), np.append(self.weights[order], np.float32(0))


class Inclusion(NamedTuple):
    """For Q queries, the chance that each item is in the next set."""

    items: Ints
    """[Q, P] int32, padded."""
    chances: Floats
    """[Q, P]."""
    scale: Floats
    """[Q] any other item's chance is this times its weight in the catalogue."""
    size: Floats
    """[Q] the expected number of items."""


class SetForecaster(Protocol):
    """Answers `next_set`."""

    @property
    def catalogue(self) -> ItemPrior: ...

    def include(self, history: History, queries: Rows) -> Inclusion:
        """For a few dozen queries, each of a subject and a relation or OPEN."""


class SetCompleter(SetForecaster, Protocol):
    """Also answers `next_set(containing=)`."""

    def complete(self, history: History, queries: Rows, given: Ints) -> Inclusion:
        """The other items of sets that hold the `given` [Q, G] ones, which are distinct and padded. `size` has all."""
