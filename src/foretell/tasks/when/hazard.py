"""`Hazard`: a model's answer to `when`, and what follows from it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.data.rows import Rows
from foretell.graph.history import History
from foretell.graph.lookup import event_counts

_PRECISION = 1e-6  # of a quantile, relative to its wait, where that is more than a tick
_PROBES = 256  # waits that are tried at once for a quantile, over all queries


class Window(NamedTuple):
    """For each query, in ticks: the whole wait until its window opens, and the window's length."""

    after: Floats
    within: Floats


class Hazard(ABC):
    """For Q queries, the law of the wait for the first matching event.

    Waits are in ticks from the start of the window. An event at tick d counts as falling in [d, d + 1).
    """

    edges: Floats
    """[B + 1] waits, rising from 0 to the model's reach, between which the rate changes slowly or only in spikes."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def cumulative(self, waits: Floats) -> Floats:
        """[Q, M]: the integral of the rate up to whole `waits` [Q, M]."""

    def chances(self, waits: Floats) -> Floats:
        """[Q, M]: that the event has come, for `waits` [Q, M] or [M]."""
        whole, part = np.divmod(np.broadcast_to(waits, (len(self), waits.shape[-1])), 1.0)
        total = self.cumulative(whole)
        if part.any():
            total = total * (1 - part) + self.cumulative(whole + 1) * part
        return -np.expm1(-total)

    def chance(self, within: Floats | float) -> Floats:
        return self.chances(np.reshape(within, (-1, 1)))[:, 0]

    def quantiles(self, levels: Floats) -> Floats:
        """[Q, L]: the tick of the wait in which each chance, [Q, L] or [L], is reached. NaN beyond the last edge."""
        levels = np.broadcast_to(levels, (len(self), levels.shape[-1]))[..., None]
        edges = np.unique(np.ceil(self.edges))
        passed = (self.chances(edges)[:, None] < levels).sum(axis=2)
        low, high = edges[np.clip(passed - 1, 0, None)], edges[np.minimum(passed, len(edges) - 1)]
        parts = int(np.clip(_PROBES // max(low.size, 1), 2, 32))
        while np.any(high - low > np.maximum(1, _PRECISION * high)):
            probes = np.floor(low[..., None] + (high - low)[..., None] * np.arange(1, parts) / parts)
            early = self.chances(probes.reshape(len(self), -1)).reshape(probes.shape) < levels
            low = np.where(early, probes, low[..., None]).max(axis=2)
            high = np.where(early, high[..., None], probes).min(axis=2)
        return np.where(passed < len(edges), np.maximum(high - 1, 0), np.nan)

    def mean(self, quantiles: Floats) -> Floats:
        """The mean wait of an event that comes before the last edge. Some `quantiles` show where the spikes are."""
        marks = np.nan_to_num(quantiles)
        edges = np.broadcast_to(np.ceil(self.edges), (len(self), len(self.edges)))
        waits = np.sort(np.hstack([edges, marks, marks + 1]), axis=1)
        mass = np.clip(np.diff(self.cumulative(waits)), 1e-300, 700)
        chance = np.exp(mass - np.cumsum(mass, axis=1)) * -np.expm1(-mass)
        inside = 1 / np.maximum(mass, 1e-6) - 1 / np.expm1(np.maximum(mass, 1e-6))  # of an exponential that is cut off
        return np.sum(chance * (waits[:, :-1] + np.diff(waits) * inside), axis=1) / chance.sum(axis=1)


@dataclass
class StepHazard(Hazard):
    """A rate that is constant within each interval."""

    edges: Floats
    rates: Floats
    """[Q, B], per tick."""

    def __len__(self) -> int:
        return len(self.rates)

    def cumulative(self, waits: Floats) -> Floats:
        masses = self.rates * np.diff(self.edges)
        interval = interval_of(self.edges, waits)
        before = np.take_along_axis(np.cumsum(masses, axis=1) - masses, interval, 1)
        return before + np.take_along_axis(self.rates, interval, 1) * (waits - self.edges[interval])


def interval_of(edges: Floats, waits: Floats) -> Ints:
    """The last interval goes on for ever."""
    return np.minimum(np.searchsorted(edges, waits, "right"), len(edges) - 1) - 1


def usual_chance(history: History, queries: Rows, within: Floats | float) -> Floats:
    """The chance of each triple within a horizon, at its own mean rate since the history began."""
    elapsed = np.maximum(queries.time - history.earliest, 1)
    return -np.expm1(-within * event_counts(history.index, queries) / elapsed)


class HazardModel(Protocol):
    """Answers `when`."""

    @property
    def reach(self) -> float:
        """The longest wait that it can speak of, in ticks."""

    def hazard(self, history: History, queries: Rows, after: Floats) -> Hazard:
        """For windows that open `after` [Q] ticks past each query's time. The object may be OPEN."""
