"""`Timeframe`: the scales of time on which a history is read. They follow from its span, not from a question."""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats
from foretell.data.clock import Calendar

SCALES = 7

_BINS = 10
_REPLAYS = 96


class Timeframe(NamedTuple):
    """All in ticks."""

    start: float
    now: float
    scales: Floats
    """[SCALES] over which counts fade, rising. The last is so long that nothing fades."""
    leads: Floats
    """[B + 1] whole waits, rising from 0, that cut the future into bins. The last bin's rate holds for ever."""
    replays: Floats
    """The earlier times at which the history is replayed, closer together towards `now`."""
    moment: float
    """Events closer together than this are one visit."""

    @classmethod
    def of(cls, times: Floats, now: float, calendar: Calendar | None) -> "Timeframe":
        """For sorted `times` before `now`."""
        start = _start(times, now)
        span = max(now - start, 1)
        shortest = max(1, span / 8192, min(span / 256, calendar.day if calendar else np.inf))
        scales = np.append(np.geomspace(1.5 * shortest, max(span / 3, 3), SCALES - 1), 1000 * span)
        leads = np.unique(np.round(np.append(0, np.geomspace(shortest, max(span / 2, 1), _BINS))))
        back = np.ceil(0.95 * span * (np.arange(1, _REPLAYS + 1) / _REPLAYS) ** 1.5)
        replays = np.unique(np.floor(now) - back)
        return cls(start, now, scales, leads, replays[replays > start], shortest / 500)

    @property
    def span(self) -> float:
        return max(self.now - self.start, 1)

    @property
    def bins(self) -> int:
        return len(self.leads) - 1

    @property
    def edges(self) -> Floats:
        """Of the bins to come."""
        return self.now + self.leads

    @property
    def depths(self) -> Floats:
        """[B] from 0 for the nearest bin to 1 for the furthest, even in the logarithm of the wait."""
        logs = np.log(self.leads[1:] / self.leads[1])
        return logs / (logs[-1] or 1)


def _start(times: Floats, now: float) -> float:
    """Where the record begins. A few rows from long before the rest do not count."""
    if len(times) < 8:
        return float(np.floor(times[0]))
    early = times[1 + len(times) // 200]
    return float(np.floor(times[np.searchsorted(times, early - (now - early))]))
