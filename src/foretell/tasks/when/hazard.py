"""`Hazard`: a model's answer to `when`, and what follows from it."""

from typing import NamedTuple, Protocol

import numpy as np

from foretell.base.arrays import Floats
from foretell.data.rows import Rows
from foretell.graph.history import History
from foretell.graph.lookup import event_counts


class Hazard(NamedTuple):
    """The rate at which the first matching event comes, constant within each interval.

    Waits are in ticks from the start of the window. An event at tick d counts as falling in [d, d + 1).
    """

    edges: Floats
    """[B + 1], rising from 0."""
    rates: Floats
    """[Q, B], per tick."""

    def cumulative(self, waits: Floats | float) -> Floats:
        """The integral of the rate up to one wait for all queries, or one for each."""
        return np.sum(self.rates * exposure(self.edges, waits), axis=-1)

    def chance(self, within: Floats | float) -> Floats:
        return -np.expm1(-self.cumulative(within))

    def quantile(self, level: Floats | float) -> Floats:
        """The wait by which the event has come with this chance; NaN if that is beyond the last edge."""
        target = np.broadcast_to(-np.log1p(-level), len(self.rates))
        total = np.cumsum(self.rates * np.diff(self.edges), axis=1)
        interval = np.minimum((total < target[:, None]).sum(axis=1), total.shape[1] - 1)
        at = np.arange(len(total)), interval
        waits = self.edges[interval + 1] - (total[at] - target) / np.maximum(self.rates[at], 1e-300, dtype=float)
        return np.where(total[:, -1] >= target, np.maximum(waits, 0), np.nan)

    def mean(self) -> Floats:
        """The mean wait, given that the event comes before the last edge."""
        widths = np.diff(self.edges)
        mass = np.maximum(self.rates * widths, 1e-300)
        chance = np.exp(mass - np.cumsum(mass, axis=1)) * -np.expm1(-mass)
        bounded = np.clip(mass, 1e-6, 700)
        inside = 1 / np.maximum(mass, 1e-6) - 1 / np.expm1(bounded)  # of an exponential cut off at the edge
        return np.sum(chance * (self.edges[:-1] + widths * inside), axis=1) / chance.sum(axis=1)


def exposure(edges: Floats, waits: Floats | float) -> Floats:
    """How much of each interval lies before each wait: [..., B]."""
    return np.clip(np.asarray(waits)[..., None] - edges[:-1], 0, np.diff(edges))


def usual_chance(history: History, queries: Rows, within: float) -> Floats:
    """The chance of each triple within a horizon, at its own mean rate since the history began."""
    elapsed = np.maximum(queries.time - history.earliest, 1)
    return -np.expm1(-within * event_counts(history.index, queries) / elapsed)


class HazardModel(Protocol):
    """Answers `when`."""

    @property
    def reach(self) -> float:
        """The longest wait that it can speak of, in ticks."""

    def hazard(self, history: History, queries: Rows, after: float) -> Hazard:
        """For the window that opens `after` ticks past each query's time. The object may be OPEN."""
