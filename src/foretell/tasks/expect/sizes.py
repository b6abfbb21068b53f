"""`Sizes`: the mean value of a group's events to come, in a numeric column."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.learning.calibration import most_likely
from foretell.tasks.expect.features import Observer
from foretell.tasks.expect.replays import Replays
from foretell.tasks.expect.series import EVENTS, between

_EXAMPLES = 8000
_PRIOR = np.array([0, 0, 0.3, 0.7, 0, 0, 0, 0, 0], float)
_PRECISION = np.array([100, 30, 10, 10, 3, 3, 30, 100, 30], float)
_CUT = 30  # times its mean: the most that one outcome counts for


class Size(NamedTuple):
    """For N rows."""

    mean: Floats
    """Of the absolute values."""
    negative: Floats
    """The share of that which is below zero."""
    dispersion: Floats
    """Of one visit's mean value: about its squared coefficient of variation."""


@dataclass(frozen=True)
class Sizes:
    """A log-linear model on the group's own mean values, each shrunk towards that of all groups."""

    observer: Observer
    sums: Floats
    """[V, 5] of each visit: its events, absolute values, negative ones, events × log of their mean, and 1."""
    unit: float
    pooled: Floats
    """[5] for each visit, over all groups."""
    factors: Floats

    @classmethod
    def fit(cls, observer: Observer, replays: Replays | None, values: Floats) -> "Sizes":
        series = observer.series
        events = series.counts[:, EVENTS]
        absolute, negative = (np.bincount(series.visit, part) for part in (np.abs(values), np.maximum(-values, 0)))
        unit = float(np.median((absolute / events)[absolute > 0])) if absolute.any() else 1.0
        logs = events * np.log(absolute / unit / events + 0.01)
        sums = np.column_stack([events, absolute / unit, negative / unit, logs, np.ones(len(logs))]).astype("f4")
        # Each group has one vote, so that a giant does not set what a newcomer is expected to spend.
        means = series.totals(sums) / np.diff(series.bounds)[:, None]
        means *= np.minimum(1, 10 * np.quantile(means[:, 1], 0.95, method="lower") / (means[:, 1:2] + 1e-9))
        sizes = cls(observer, sums, unit, means.mean(axis=0) + 1e-9, _PRIOR)
        if replays is None:
            return sizes

        # Nearer bins count more, as they do in the counts.
        came, totals = (
            np.sum(between(sums[:, column], replays.positions) * replays.weights, axis=1) for column in (0, 1)
        )
        rows = np.flatnonzero(came)
        if not len(rows):
            return sizes
        rows, snapshots = rows[:: len(rows) // _EXAMPLES + 1], replays.snapshots
        terms, _, _ = sizes._terms(snapshots.groups[rows], snapshots.position[rows], snapshots.now[rows])
        start = came[rows] * np.exp(terms @ _PRIOR)
        totals, own = np.minimum(totals[rows], _CUT * start), start / came[rows]
        weights = 1 / np.sqrt(own) / (1 + came[rows] / (50 * sizes.pooled[0] * replays.drawn_from[rows]))
        errors = weights * (totals - start)
        # A group's replays overlap, so its errors are added up before they measure the noise.
        noise = max(np.sum(np.bincount(snapshots.groups[rows], errors) ** 2), 10 * np.sum(errors**2))
        weights *= np.sum(weights * start) / (noise + 1e-6 * np.sum((weights * start) ** 2))

        def misfit(factors: Floats) -> tuple[float, Floats]:
            change = np.minimum(terms @ (factors - _PRIOR), 30)
            mean = start * np.exp(change)
            return float(weights @ (mean - start - totals * change)), (weights * (mean - totals)) @ terms

        curvature = (weights * start) @ terms**2
        factors = most_likely(misfit, _PRIOR, _PRECISION, curvature=curvature, tolerance=1e-6, steps=60)
        return cls(observer, sums, unit, sizes.pooled, factors)

    def __call__(self, groups: Ints, position: Ints, now: Floats) -> Size:
        terms, negative, dispersion = self._terms(groups, position, now)
        mean = self.unit * np.exp(terms @ self.factors) * (self.pooled[1] > 1e-8)
        return Size(mean, negative, dispersion)

    @property
    def _typical(self) -> float:
        return float(self.pooled[1] / self.pooled[0])

    def _terms(self, groups: Ints, position: Ints, now: Floats) -> tuple[Floats, Floats, Floats]:
        """The model's terms [N, 9], the share of negative values, and the dispersion."""
        sums = self.observer.faded(self.sums, groups, position, now, self.observer.frame.scales[[3, 5, 6]])
        events, absolute, negative, logs, visits = sums.astype(np.float64).transpose(1, 0, 2)
        lifetime = (absolute[:, -1] + 1e-3 * self.pooled[1]) / (events[:, -1] + 1e-3 * self.pooled[0])
        visit = events[:, -1:] / visits[:, -1:]
        recent = np.log((absolute[:, :2] + 2 * visit * lifetime[:, None]) / (events[:, :2] + 2 * visit))
        own, doubt = np.log(lifetime), 1 / (visits[:, -1] + 1)
        skew = np.clip(own - logs[:, -1] / events[:, -1], 0, 3)  # large where a few values carry the mean
        pull, volume = doubt * (np.log(self._typical) - own), np.log(visits[:, 1] + 1)
        trend = np.log((visits[:, 0] + 1) / (visits[:, 1] + 1))
        centred = [volume - np.log(self.observer.series.time.size / self.observer.series.groups / 3 + 1), trend]
        terms = np.column_stack([np.ones(len(own)), recent, own, pull, skew * np.sqrt(doubt), doubt, *centred])
        below = (negative[:, -1] / lifetime / visit[:, 0] + 5 * self.pooled[2] / self.pooled[1]) / (visits[:, -1] + 5)
        return terms, np.where(self.sums[:, 2].any(), np.minimum(below, 1), 0), 2 * skew
