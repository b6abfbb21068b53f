"""The hazard as a weighted sum of first guesses, and the likelihood that every weight is fitted by.

The sum has few weights, and good defaults for them, so it serves on its own where there is little to learn from.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints
from foretell.learning.calibration import most_likely
from foretell.models.evidence.timing import patterns as p
from foretell.tasks.when.hazard import Hazard, interval_of

MEMBERS = p.SHARP
"""For an open object, a further sharp hazard: the sum of its likeliest objects', without the largest."""
SPIKES = p.SHARP + 1
TERMS = p.SMOOTH + SPIKES

_PRECISION = 0.7, 1.5, 1.5  # of a weight's logarithm, and of its change from each kind of window to the next


def _defaults() -> Floats:
    weights = np.empty((p.CLASSES, TERMS))
    smooth, sharp = weights[:, : p.SMOOTH], weights[:, p.SMOOTH :]
    smooth[:], sharp[:] = 0.005, 0.01
    smooth[p.NO_ROLE, [p.CONSTANT, p.POPULAR, p.ANYONE, p.PAIR]] = 0.03
    smooth[p.STRANGER, [p.CONSTANT, p.POPULAR, p.ANYONE, p.PAIR]] = 0.1
    smooth[p.MET : p.ONCE, [p.CONSTANT, p.POPULAR, p.ANYONE, p.PAIR]] = 0.03
    smooth[p.ONCE :, p.SHRUNK], smooth[p.ONCE :, p.SHRUNK_FADING] = 0.65, 0.25
    smooth[p.HABITUAL :] *= np.array([0.1, 0.5, 0.003])[:, None]
    sharp[: p.ONCE, [p.FOLLOW_UP, p.STEP]] = 0.1
    sharp[p.PERIODIC, p.SCHEDULE], sharp[p.SCHEDULED, p.SCHEDULE], sharp[p.HABITUAL, p.HABIT] = 0.5, 1, 0.9
    smooth[p.TRIGGERED, p.SHRUNK], sharp[p.TRIGGERED, p.FOLLOW_UP] = 0.3, 0.9
    sharp[:, MEMBERS] = 0.3
    return weights


class Terms(NamedTuple):
    """Hazards [Q, ...] summed over the wait that passed without the event, and over the cell in which it came."""

    before: Floats
    during: Floats
    fixed: Floats
    """[Q]: a hazard in that cell that has no weight."""
    came: Bools

    def misfit(self, before: Floats, during: Floats) -> tuple[Floats, Floats]:
        """Minus each case's log-likelihood under these summed hazards [Q], and its slope in `during`."""
        during = np.clip(during + self.fixed, 1e-20, 50)
        return before - self.came * np.log(-np.expm1(-during)), self.came / -np.expm1(during)


def window_shares(patterns: p.Patterns, scales: Floats) -> Floats:
    """[Q, 3]: how far each window is one that opens at once, one that opens after the next repeat, and a far one."""
    far = np.log1p((patterns.own["opens"] - patterns.own["now"]) / scales[0]) / np.log1p(scales[-1] / scales[0])
    far = np.minimum(far, 1)
    late = np.maximum(patterns.own["lapsed"], far)
    return np.column_stack([1 - late, late - far, far]).astype(np.float32)


class Mixture(NamedTuple):
    weights: Floats
    """[class, kind of window, TERMS]."""

    def of(self, kinds: Ints, windows: Floats) -> Floats:
        """[Q, TERMS]."""
        return (windows[:, None] @ self.weights[kinds])[:, 0]

    @classmethod
    def fit(cls, terms: Terms, kinds: Ints, windows: Floats, worth: Floats) -> "Mixture":
        """`worth` [class] is how many independent cases one case counts as."""
        weights = [
            _weights(
                Terms._make(column[kinds == kind] for column in terms), windows[kinds == kind], worth[kind], default
            )
            for kind, default in enumerate(_defaults())
        ]
        return cls(np.array(weights, np.float32))


def _weights(terms: Terms, windows: Floats, worth: float, default: Floats) -> Floats:
    before, hits = windows.T @ terms.before, Terms._make(column[terms.came] for column in terms)
    during = (windows[terms.came, :, None] * hits.during[:, None]).reshape(-1, before.size)

    def values(steps: Floats) -> Floats:
        return np.exp(np.minimum(np.cumsum(steps, axis=0), 10))

    def misfit(steps: Floats) -> tuple[float, Floats]:
        weights = values(steps)
        losses, slopes = hits.misfit(np.zeros(1), during @ weights.ravel())
        slope = weights * (before + (slopes @ during).reshape(before.shape))
        return float(losses.sum() + np.sum(before * weights)) * worth, np.cumsum(slope[::-1], axis=0)[::-1] * worth

    prior = np.vstack([np.log(default), np.zeros((len(_PRECISION) - 1, TERMS))])
    curvature = np.array([[0.05], [0.02], [0.01]]) * len(during) * worth
    return values(most_likely(misfit, prior, np.array(_PRECISION)[:, None], curvature=curvature, tolerance=1e-6))


class Members(NamedTuple):
    """The hazards of the likeliest objects of open queries."""

    hazard: Hazard
    query: Ints
    """For each member, in rising order."""

    def cumulative(self, waits: Floats) -> tuple[Floats, Floats]:
        """[Q, M] each: the largest of a query's members, and the sum of the others."""
        largest, others = np.zeros((2, *waits.shape))
        if len(self.query):
            owners, starts = np.unique(self.query, return_index=True)
            each = self.hazard.cumulative(waits[self.query])
            largest[owners], others[owners] = np.maximum.reduceat(each, starts), np.add.reduceat(each, starts)
        return largest, np.maximum(others - largest, 0)


@dataclass
class MixedHazard(Hazard):
    """The smooth `rates` [Q, B] times the calendar's exposure, and the sharp hazards times `amplitudes` [Q, SPIKES].

    An open object also has its largest member's hazard in full, so it is at least as likely as that member.
    """

    edges: Floats
    patterns: p.Patterns
    rates: Floats
    exposures: Floats
    """[Q, B], of each whole interval."""
    amplitudes: Floats
    members: Members | None = None

    def __post_init__(self) -> None:
        masses = self.rates * self.exposures
        self._earlier = np.cumsum(masses, axis=1) - masses

    def __len__(self) -> int:
        return len(self.rates)

    def cumulative(self, waits: Floats) -> Floats:
        at = np.arange(len(waits))[:, None], interval_of(self.edges, waits)
        total = self._earlier[at] + self.rates[at] * self.patterns.exposures(self.edges[at[1]], waits)
        total += np.vecdot(self.patterns.sharp(waits), self.amplitudes[:, None, : p.SHARP])
        if self.members is not None:
            largest, others = self.members.cumulative(waits)
            total += largest + others * self.amplitudes[:, MEMBERS, None]
        return total
