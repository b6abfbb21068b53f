"""`Smoother`: a blend of a group's fading rates. The head starts from it, and with few groups it stands alone."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from foretell.base.arrays import Floats, Ints
from foretell.learning.calibration import most_likely
from foretell.learning.odds import log_softmax
from foretell.tasks.expect.features import Snapshots
from foretell.tasks.expect.replays import Replays
from foretell.tasks.expect.series import EVENTS
from foretell.tasks.expect.timeframe import SCALES, Timeframe

_EXAMPLES = 3000
_FIXED = 1e8  # a precision
_SHAPES = np.geomspace(0.1, 1000, 17)
# For the nearest bin and the furthest: the logits of the scales and the shrunk rate, the drift, the trend's power.
_PRIOR = np.array([[-2, -1.5, -1, -0.5, 0, 0, -1, 0.5, 0, 0], [-4, -3, -2, -1, 0, 0, -1, 0.5, 0, 0]], float)
_PRECISION = np.array([[0.25] * (SCALES + 1) + [400, 25], [0.25] * (SCALES + 1) + [25, 10]])


@dataclass(frozen=True)
class Smoother:
    parameters: Floats
    pooled: Floats
    """[3] the rates of a typical group."""
    patience: float
    """The operational time after which a group's own rate counts as much as those."""
    frame: Timeframe

    @classmethod
    def fit(cls, replays: Replays | None, frame: Timeframe, among: Ints | None = None) -> "Smoother":
        """With `among`, to those replays alone, and without drift."""
        if replays is None:
            return cls(_PRIOR, np.zeros(3), 0.0, frame)
        prior = cls(_PRIOR, *_pooled(replays), frame)
        rows, precision = replays.some(_EXAMPLES), _PRECISION.copy()
        if among is not None:
            rows, precision[:, -2] = among[:: len(among) // _EXAMPLES + 1], _FIXED
        past, exposures, counts = replays.snapshots.take(rows), replays.exposures[rows], replays.counts[rows, EVENTS]
        parts, trend, ends = prior._parts(past)[:, EVENTS], prior._trend(past), prior._ends
        start = prior.rates(past)[:, EVENTS] * exposures + 1e-9
        # As for a negative binomial, a large count says less than its size suggests.
        dispersion = past.clumps[:, EVENTS, None] + start / 20
        weights = replays.weights[rows] * np.where(past.schedules.period > 0, 1e-6, 1)[:, None]
        noise = max(excess_noise(weights, start, counts, start * dispersion), 0.05)
        weights /= dispersion * noise * max(frame.bins / 3, 1) * replays.drawn_from[rows].mean()

        def misfit(parameters: Floats) -> tuple[float, Floats]:
            own = ends @ parameters
            shares = np.exp(log_softmax(own[:, :-2]))
            blend = parts @ shares.T
            mean = blend * np.exp(own[:, -2] + trend[:, None] * own[:, -1]) * exposures + 1e-9
            slope = weights * (mean - counts)
            logits = shares * ((slope / blend).T @ parts - slope.sum(axis=0)[:, None])
            value = np.sum(weights * (mean - start - counts * np.log(mean / start)))
            return float(value), ends.T @ np.column_stack([logits, slope.sum(axis=0), trend @ slope])

        guess = np.sum(weights * counts) * np.append(np.full(SCALES + 1, 0.002), [0.3, 0.03])
        parameters = most_likely(misfit, _PRIOR, precision, curvature=guess, tolerance=1e-5, steps=40)
        return replace(prior, parameters=parameters)

    def rates(self, past: Snapshots) -> Floats:
        """[N, 3, B]. A group on a schedule keeps to its own."""
        own = (self._ends @ self.parameters).astype(np.float32)
        parts = self._parts(past)
        blend = (parts.reshape(-1, SCALES + 1) @ np.exp(log_softmax(own[:, :-2])).T).reshape(len(parts), 3, -1)
        blend *= np.exp(own[:, -2] + self._trend(past)[:, None] * own[:, -1])[:, None]
        blend[past.schedules.period > 0] = parts[past.schedules.period > 0, :, -3, None]
        return blend

    @property
    def _ends(self) -> Floats:
        """[B, 2]: how much each bin has of the nearest bin's parameters and of the furthest's."""
        return np.column_stack([1 - self.frame.depths, self.frame.depths])

    def _parts(self, past: Snapshots) -> Floats:
        """The fading rates, and the lifetime's shrunk towards the pooled ones."""
        own = (past.watched / (past.watched + self.patience))[:, None]
        shrunk = (own * past.rates[..., -1] + (1 - own) * self.pooled).astype(np.float32)
        return np.dstack([past.rates, shrunk]) + np.float32(1e-6 / self.frame.span)

    def _trend(self, past: Snapshots) -> Floats:
        rates, floor = past.rates, 30 * past.clumps[:, EVENTS] / self.frame.span  # a few events show no trend
        return np.clip(np.log((rates[:, EVENTS, -3] + floor) / (rates[:, EVENTS, -2] + floor)), -0.5, 0.5)


def excess_noise(weights: Floats, means: Floats, counts: Floats, variances: Floats) -> float:
    """How much more the counts stray from their means than `variances` say. Tiny means have little say."""
    share = weights / (variances * (1 + 0.1 / means))
    return float(np.sum(share * (counts - means) ** 2) / (np.sum(share * variances) + 1e-30))


def _pooled(replays: Replays) -> tuple[Floats, float]:
    """A gamma prior for the groups' rates, by its marginal likelihood at the latest replay: its mean, and the time
    that it is worth."""
    past = replays.snapshots
    latest = np.flatnonzero(past.now >= np.quantile(past.now, 0.97, method="lower"))
    latest = latest[np.unique(past.groups[latest], return_index=True)[1]]
    rates, watched, weights = past.rates[latest, :, -1], past.watched[latest], replays.drawn_from[latest]
    modest = np.minimum(rates, 10 * np.quantile(rates, 0.9, axis=0, method="lower"))
    pooled = np.average(modest, 0, weights * watched)
    clumps = past.clumps[latest, EVENTS]
    seen, expected, shape = modest[:, EVENTS] * watched / clumps, pooled[EVENTS] * watched / clumps, _SHAPES[:, None]
    likelihood = scipy.special.gammaln(shape + seen) - scipy.special.gammaln(shape) + shape * np.log(shape)
    likelihood -= (shape + seen) * np.log(shape + expected)
    return pooled, float(_SHAPES[np.argmax(likelihood @ weights)] / (pooled[EVENTS] + 1e-300)) * (len(latest) > 2)
