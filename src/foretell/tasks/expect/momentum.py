"""The trend of the whole: a rise or fall that all groups share, and that none shows clearly alone."""

import numpy as np

from foretell.base.arrays import Floats
from foretell.tasks.expect.replays import Replays
from foretell.tasks.expect.series import EVENTS
from foretell.tasks.expect.timeframe import Timeframe

_MEMORY = 1 / 40  # of the history's span
_NEAR = 1 / 12  # the longest wait, as such a share, whose errors show the present level
_PERSISTENCE, _DOUBT = 0.8, 0.3  # the prior's mean and deviation, in the nearest bin
_CLUMPS = 100  # of events, that the prior of no change is worth
_LARGEST = 0.7  # correction, in logarithms


def momentum(replays: Replays, rates: Floats, frame: Timeframe) -> Floats:
    """[B] factors: the recent ratio of what came to what the `rates` [N, B] forecast, over all groups.

    It is raised to a power, by how much of that ratio lasted until each bin in the past.
    """
    past, count = replays.snapshots, len(frame.replays)
    replay, means = np.searchsorted(frame.replays, past.now), rates * replays.exposures
    # No giant speaks for the whole, and a schedule does not follow it.
    size = rates[:, 0] + 1e-30
    weights = replays.drawn_from * np.minimum(1, 3 * np.quantile(size, 0.98) / size) * (past.schedules.period == 0)
    came, expected = (
        np.column_stack([np.bincount(replay, weights * column, count) for column in values.T])
        for values in (replays.counts[:, EVENTS], means)
    )
    ends, widths = np.minimum(frame.replays[:, None] + frame.leads[1:], frame.now), np.diff(frame.leads)
    once = np.minimum(np.diff(frame.replays, append=frame.now)[:, None] / widths, 1)
    near = once * (frame.leads[1:] <= max(_NEAR * frame.span, frame.leads[1]))
    ages = np.append(frame.replays, frame.now)[:, None, None] - ends
    recent = np.where(ages >= 0, np.exp(-np.abs(ages) / max(_MEMORY * frame.span, 2)), 0) * near
    # Each event is in the sums once for each near bin.
    prior = _CLUMPS * np.average(past.clumps[:, EVENTS], weights=means[:, 0] + 1e-30) * max(np.sum(near[0] > 0), 1)
    level = np.log((np.sum(recent * came, axis=(1, 2)) + prior) / (np.sum(recent * expected, axis=(1, 2)) + prior))
    level = np.clip(level, -_LARGEST, _LARGEST)

    errors, signal = np.log((came + 1) / (expected + 1)), level[:-1, None]
    weight = once * expected / (expected.max(axis=0) + 1e-30)
    noise = (
        np.sum(weight * errors**2, axis=0) / (weight.sum(axis=0) + 1e-9) * np.maximum(_MEMORY * frame.span / widths, 1)
    )
    usual, precision = _PERSISTENCE * np.exp(-frame.leads[:-1] * 4 / frame.span), noise / _DOUBT**2 + 1e-12
    power = (np.sum(weight * signal * errors, axis=0) + precision * usual) / (
        np.sum(weight * signal**2, axis=0) + precision
    )
    return np.exp(np.clip(power, 0, 1) * level[-1]).astype(np.float32)
