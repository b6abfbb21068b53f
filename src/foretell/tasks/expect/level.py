"""`Level`: the forecast for every group of one grouping, learned from the replays of all of them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints, stacked
from foretell.base.threads import chunks
from foretell.learning.shapley import shapley_values, subsets_of
from foretell.tasks.expect.curves import HAZARD, Curves, chance_of
from foretell.tasks.expect.features import FEATURES, KINDS, Observer, Snapshots
from foretell.tasks.expect.momentum import momentum
from foretell.tasks.expect.replays import Replays
from foretell.tasks.expect.schedules import Schedules
from foretell.tasks.expect.series import EVENTS, SETS, between
from foretell.tasks.expect.sizes import Size, Sizes
from foretell.tasks.expect.spread import Sources, Spread
from foretell.tasks.expect.timeframe import Timeframe

_CHUNK = 32_768
_LEAST_GROUPS = 10  # for the whole to show what they do not
_EXAMPLES = 2000  # for the spread


class Windows(NamedTuple):
    """W stretches of the future, in ticks."""

    start: Floats
    end: Floats

    def pieces(self, frame: Timeframe) -> tuple[Floats, Ints]:
        """The ticks, from now, that cut the windows into P pieces within one bin each; and each piece's bin."""
        edges = frame.edges[:-1]
        cuts = np.unique(np.concatenate([edges[edges < self.end.max()], self.start, self.end, [frame.now]]))
        return cuts, np.searchsorted(edges, cuts[:-1], "right") - 1

    def sums(self, cuts: Floats, amounts: Floats) -> Floats:
        """[N, W] of the pieces' `amounts` [N, P]."""
        totals = np.cumsum(np.pad(amounts, ((0, 0), (1, 0))), axis=1, dtype=np.float64)
        return totals[:, np.searchsorted(cuts, self.end)] - totals[:, np.searchsorted(cuts, self.start)]


class Values(NamedTuple):
    """What a level knows of a numeric column."""

    size: Size
    spread: Spread


class Level:
    def __init__(self, observer: Observer, seed: int) -> None:
        self.observer, self.series, self.frame = observer, observer.series, observer.frame
        self.replays = Replays.of(observer, np.random.default_rng(seed))
        self.curves = Curves.fit(self.replays, self.frame, self.series.groups, len(self.series.time), seed)

        def forecast(chunk: slice) -> tuple[Floats, ...]:
            now = self.snapshots(np.arange(chunk.start, chunk.stop))
            return *self.curves(now), now.dispersion, *now.schedules  # type: ignore[return-value]

        found = stacked(map(forecast, chunks(self.series.groups, _CHUNK)), self.series.groups)
        self.rates, self.frailty, self.dispersion = found[:3]
        self.schedules = Schedules._make(found[3:])
        self.momentum = np.ones(self.frame.bins, np.float32)
        if self.replays is not None and self.series.groups >= _LEAST_GROUPS:
            self.momentum = momentum(self.replays, self.curves(self.replays.snapshots)[0][:, EVENTS], self.frame)
            self.rates *= np.where(self.schedules.period[:, None, None] > 0, 1, self.momentum)
        self.seen = self.series.totals(self.series.counts)
        """[G, 3] events, sets and visits so far."""
        self._spreads: dict[int, Spread] = {}

    def snapshots(self, groups: Ints) -> Snapshots:
        """Of rising `groups`, now."""
        return self.observer.snapshots(groups, np.full(len(groups), self.frame.now))

    def amounts(self, rates: Floats, groups: Ints, windows: Windows) -> Floats:
        """[N, W]: what the level's `rates` [G, B] add up to for `groups` [N]."""
        cuts, bins = windows.pieces(self.frame)
        found = np.empty((len(groups), len(windows.start)))
        for chunk in chunks(len(groups), max(1, 32 * _CHUNK // len(cuts))):
            own = groups[chunk]
            exposures = self.observer.exposures(own, self.schedules.take(own), np.tile(cuts, (len(own), 1)))
            found[chunk] = windows.sums(cuts, rates[own][:, bins] * exposures)
        return found

    def chances(self, groups: Ints, windows: Windows) -> Floats:
        """[N, W] of at least one event."""
        found = chance_of(self.amounts(self.rates[:, HAZARD], groups, windows), self.frailty[groups, None])
        due = self.schedules.period[groups] > 0  # a visit that is sure to come need not come in this window
        found[due] = np.minimum(found[due], self.amounts(self.rates[:, SETS], groups[due], windows))
        return found

    def spread(self, measure: int) -> Spread:
        """Of the EVENTS or the SETS."""
        if measure not in self._spreads:
            self._spreads[measure] = self._fitted_spread(measure, None)
        return self._spreads[measure]

    def values(self, values: Floats) -> Values:
        """From a value for each event of the series."""
        sizes = Sizes.fit(self.observer, self.replays, values)

        def forecast(chunk: slice) -> Size:
            groups = np.arange(chunk.start, chunk.stop)
            return sizes(groups, self.series.bounds[groups + 1].astype("i4"), np.full(len(groups), self.frame.now))

        size = Size._make(stacked(map(forecast, chunks(self.series.groups, _CHUNK)), self.series.groups))
        return Values(size, self._fitted_spread(EVENTS, sizes))

    def reasons(self, groups: Ints, measure: int, window: Windows) -> dict[str, float]:
        """What each kind of evidence adds to the usual count of these rising groups, in one window."""
        now, (cuts, bins) = self.snapshots(groups), window.pieces(self.frame)
        lengths = np.diff(cuts) * (cuts[:-1] >= window.start[0])
        start = self.curves.start(now)[0][:, measure]
        typical = self.curves.heads[0].scaler.mean if self.curves.heads else now.features

        def count(kinds: Ints) -> float:
            features = np.where(np.isin(FEATURES.kinds, np.array(KINDS)[kinds > 0]), now.features, typical)
            factors = self.curves.factors(features)[:, :-1].reshape(len(groups), 3, -1)[:, measure]
            return float(np.sum((start * factors)[:, bins] @ lengths))

        worth = np.array([count(kinds) for kinds in subsets_of(len(KINDS))])
        stages = start, self.curves(now)[0][:, measure], self.rates[groups, measure]
        smooth, own, final = (float(np.sum(rates[:, bins] @ lengths)) for rates in stages)
        usual = self.seen[groups, measure].sum() / self.frame.span * lengths.sum()
        return {
            "level and trend": smooth - usual + own - worth[-1],
            "groups like it": worth[0] - smooth,
            **dict(zip(KINDS, shapley_values(worth).tolist(), strict=True)),
            "trend of the whole": final - own,
            "calendar and schedule": self.amounts(self.rates[:, measure], groups, window).sum() - final,
        }

    @cached_property
    def _replayed(self) -> tuple[Ints, Floats, Floats]:
        """Some replays, with their events, sets and hazard [N, 3, B] from their time to each bin's end; and chances."""
        assert self.replays is not None
        # Intervals matter most for the busy groups, which are few.
        worth = np.cumsum(np.sqrt(np.minimum(self.replays.snapshots.visits, 300)))
        rows = np.unique(np.searchsorted(worth, np.linspace(0, worth[-1], _EXAMPLES, endpoint=False)))
        rates, frailty = self.curves(self.replays.snapshots.take(rows))
        means = np.cumsum(rates * self.replays.exposures[rows, None], axis=2, dtype=np.float64) + 1e-12
        return rows, means, np.minimum(chance_of(means[:, HAZARD], frailty[:, None]), means[:, EVENTS])

    def _fitted_spread(self, measure: int, sizes: Sizes | None) -> Spread:
        if (replays := self.replays) is None:
            return Spread.prior()
        (rows, means, chances), past = self._replayed, replays.snapshots
        given = np.maximum(means[:, measure] / chances, 1)
        counts = np.cumsum(replays.counts[rows, measure], axis=1)
        lead = np.minimum(self.frame.leads[1:], self.frame.now - past.now[rows, None]) / self.frame.span
        sources = Sources(given, past.dispersion[rows, measure, None], past.visits[rows, None], lead)
        ratios = counts / given
        if sizes is not None:
            size = sizes(past.groups[rows], past.position[rows], past.now[rows])
            totals = np.cumsum(between(sizes.sums[:, 1], replays.positions[rows]), axis=1) * sizes.unit
            ratios = totals / (given * size.mean[:, None] + 1e-300)
            sources = sources._replace(values=size.dispersion[:, None] / np.maximum(means[:, SETS] / chances, 1))
        weights = replays.weights[rows] / replays.drawn_from[rows, None] / max(self.frame.bins / 3, 1)
        if sizes is None:  # where nearly every count is 1, a continuous distribution would learn too small a spread
            weights = weights * np.clip(given - 2, 0, 1)
        came = (counts > 0) & (weights > 0)
        return Spread.fit(sources.terms()[came], ratios[came], weights[came]) if came.any() else Spread.prior()
