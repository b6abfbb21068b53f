"""The baseline for `when`: each event goes on at its own recent rate."""

from typing import NamedTuple

import numpy as np
import polars as pl

from foretell.base.arrays import Bools, Floats, Ints
from foretell.data.events import NAMES
from foretell.data.rows import OPEN, TIMELESS, Rows
from foretell.graph.history import History
from foretell.graph.triples import lower_first

_REPLAYED = 500_000  # occurrences, over all replays
_LEAST_REPLAYS, _MOST_REPLAYS = 4, 100
_HALF_LIVES = 10
_FACTORS = 2.0 ** np.arange(-3, 2.1, 0.25)
_LEVELS = 4096  # forecasts that agree to 1 in this many are scored as one, in choosing the factor


class Occurrences(NamedTuple):
    """The distinct times of each timed triple."""

    triples: Rows
    """Sorted, each at its first time."""
    triple: Ints
    """For each time, the place of its triple."""
    times: Floats
    earliest: float
    """When the history began, but for stray times."""

    @classmethod
    def of(cls, history: History, open_object: bool = False) -> "Occurrences":
        rows = history.rows.take(history.rows.time > TIMELESS)
        if history.layout.undirected:
            rows = rows.joined(rows.turned()) if open_object else lower_first(rows)
        if open_object:
            rows = rows._replace(object=np.full_like(rows.object, OPEN))
        table = pl.DataFrame(rows._asdict()).unique().sort(pl.all())
        first = table.select(pl.struct(NAMES).is_first_distinct()).to_series().to_numpy()
        rows = Rows._make(column.to_numpy(writable=True) for column in table)
        return cls(rows.take(first), np.cumsum(first) - 1, rows.time, history.earliest)

    def seen_before(self, times: Floats) -> Rows:
        """For each of `times` in turn, every triple seen before it, at that time."""
        at, triple = np.nonzero(self.triples.time < times[:, None])
        return self.triples.take(triple)._replace(time=times[at])

    def rates(self, time: float, half_life: float) -> Floats:
        """For each triple seen before `time`: its fading count over the fading time since the history began."""
        earlier, fading = self.times < time, np.log(2) / half_life
        weights = np.exp((self.times[earlier] + 0.5 - time) * fading)
        counts = np.bincount(self.triple[earlier], weights, self.triples.size)[self.triples.time < time]
        return counts * fading / -np.expm1(-fading * max(time - self.earliest, 1))

    def came(self, time: float, within: float) -> Bools:
        """For each triple seen before `time`: whether it came in the window from then."""
        inside = (self.times >= time) & (self.times < time + within)
        return np.bincount(self.triple[inside], minlength=self.triples.size)[self.triples.time < time] > 0


class FadingRate(NamedTuple):
    """A Poisson process at a multiple of the fading rate. The factor allows for bursts, and for triples that end."""

    within: float
    half_life: float
    factor: float

    @classmethod
    def fit(cls, known: Occurrences, end: float, within: float) -> "FadingRate":
        """With the least Brier score over windows in the later half of the time before `end`."""
        span = max(end - known.earliest, 1)
        replays = np.clip(_REPLAYED // len(known.times), _LEAST_REPLAYS, _MOST_REPLAYS)
        windows = max(span / 2 // within, 1)
        times = end - within * np.unique(np.linspace(1, windows, replays).round())
        came = np.concatenate([known.came(time, within) for time in times])
        if not came.any():
            return cls(within, span, 1.0)
        tried = []
        for half_life in np.geomspace(within / 2, 4 * span, _HALF_LIVES).tolist():
            plain = cls(within, half_life, 1.0).chances(known, times)
            level = np.minimum(plain * _LEVELS, _LEVELS - 1).astype(np.int64)
            cases, hits = np.bincount(level), np.bincount(level, came)
            chances = 1 - (1 - np.bincount(level, plain) / np.maximum(cases, 1)) ** _FACTORS[:, None]
            losses = np.sum(cases * chances**2 - 2 * hits * chances, axis=1)
            tried.append((losses.min(), cls(within, half_life, float(_FACTORS[losses.argmin()]))))
        return min(tried)[1]

    def chances(self, known: Occurrences, times: Floats) -> Floats:
        """For the rows of `known.seen_before(times)`."""
        rates = np.concatenate([known.rates(time, self.half_life) for time in times.tolist()])
        return -np.expm1(-self.factor * self.within * rates)
