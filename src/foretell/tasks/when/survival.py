"""From the head's outputs to hazards, and the likelihood that trains them.

The outputs are a level, a weight for each signal, and a shift for each interval. The log-odds
that the event comes in an interval, if not before, start from the data's overall rate, and add the level, the
weighted signals and the shift. Odds, unlike rates, do not race to certainty when several signals agree.
"""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints, spans
from foretell.learning.head import Loss
from foretell.tasks.when.hazard import Hazard, StepHazard

SIGNALS = 6
"""Of each interval. The last is a first guess at the logarithm of the rate, against the overall one."""
_TRUSTED = np.array([0] * (SIGNALS - 1) + [0.8], np.float32)  # weights before learning
_LOG_ODDS = -40.0, 12.0
_STEPS = 4


class Outcomes(NamedTuple):
    """An interval counts only if all of it lies within the data, which does not depend on the outcome."""

    passed: Ints
    """How many intervals went by without the event."""
    came: Bools
    """Whether it came in the next one; if not, the data ends there."""

    @classmethod
    def of(cls, waits: Floats, watched: Floats, edges: Floats) -> "Outcomes":
        passed, whole = (np.searchsorted(edges, ticks, "right") - 1 for ticks in (waits, watched))
        return cls(np.minimum(passed, whole), passed < whole)

    def overall(self, edges: Floats) -> Floats:
        """The logarithm of each interval's rate over all cases. One that few have reached follows the one before."""
        events = np.bincount(self.passed[self.came], minlength=len(edges) - 1)
        survivors = len(self.passed) - np.cumsum(np.bincount(self.passed, minlength=len(edges)))[:-1]
        exposed = (survivors + events) * np.diff(edges)
        rates = [(events.sum() + 0.5) / (exposed.sum() + 1)]
        for count, time in zip(events, exposed, strict=True):
            rates.append((count + 1) / (time + 1 / rates[-1]))
        return np.log(rates[1:], dtype=np.float32)


def output_count(edges: Floats) -> int:
    return 1 + SIGNALS + len(edges) - 1


def log_odds(outputs: Floats, signals: Floats, overall: Floats, edges: Floats) -> Floats:
    """[Q, interval], from outputs [Q, 1, D]."""
    level, weights, shifts = np.split(outputs[:, 0], [1, 1 + SIGNALS], axis=1)
    weighted = np.vecdot(signals, (weights + _TRUSTED)[:, None])
    return np.clip(overall + np.log(np.diff(edges), dtype=np.float32) + level + shifts + weighted, *_LOG_ODDS)


def survival_loss(outcomes: Outcomes, signals: Floats, overall: Floats, edges: Floats) -> Loss:
    """Minus the logarithm of the chance of no event in the intervals that passed, and of one where it came."""

    def loss(outputs: Floats, cases: Ints) -> tuple[float, Floats]:
        own, passed = signals[cases].astype(np.float32), outcomes.passed[cases, None]
        logits, intervals = log_odds(outputs, own, overall, edges), np.arange(len(overall))
        came = (intervals == passed) & outcomes.came[cases, None]
        counted, odds = came | (intervals < passed), np.exp(logits)
        slope = ((odds / (1 + odds) - came) * counted).astype(np.float32)
        parts = [slope.sum(axis=1, keepdims=True), (slope[:, None] @ own)[:, 0], slope]
        return float(np.log1p(odds[counted]).sum() - logits[came].sum()), np.hstack(parts)[:, None]

    return loss


def hazard_from(logits: Floats, edges: Floats) -> Hazard:
    """Within its interval the event is as likely at any time, which a few rising steps of the rate stand for."""
    steps = np.minimum(np.diff(edges), _STEPS).astype(np.int64)
    interval, step = np.repeat(np.arange(len(steps)), steps), spans(np.zeros_like(steps), steps)
    widths = (np.diff(edges) / steps)[interval]
    odds = np.exp(logits)[:, interval] / steps[interval].astype(np.float32)
    later = (steps[interval] - step - 1).astype(np.float32)
    rates = np.log1p(odds / (1 + later * odds)) / widths.astype(np.float32)
    return StepHazard(np.append(edges[interval] + step * widths, edges[-1]), rates)
