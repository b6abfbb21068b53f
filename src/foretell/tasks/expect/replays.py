"""`Replays`: groups at earlier times, each with what came next. These are the examples to learn from."""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import lean_kernel
from foretell.tasks.expect.features import Observer, Snapshots
from foretell.tasks.expect.series import EVENTS, SETS, between

_MOST = 60_000
_MEMORY = 0.15  # the share of the history's span over which the weight of an outcome fades
_AMPLE = 8000  # visits; with fewer, it fades more slowly


class Replays(NamedTuple):
    """N examples, with B bins of the future each."""

    snapshots: Snapshots
    positions: Ints
    """[N, B + 1] the visits at the edges of its bins."""
    exposures: Floats
    """[N, B]. What is still to come has none."""
    counts: Floats
    """[N, 2, B] the events and the sets that came."""
    weights: Floats
    """[N, B]. They undo the sampling, favour recent outcomes, and count an event at most once in each bin."""
    drawn_from: Floats
    """[N] how many pairs of a group and a replay it stands for."""

    @classmethod
    def of(cls, observer: Observer, rng: np.random.Generator) -> "Replays | None":
        """All groups at all replays, or a sample that favours the active ones. None if the history is too short."""
        series, frame = observer.series, observer.frame
        if not len(frame.replays):
            return None
        memory = _MEMORY * frame.span * np.clip(np.sqrt(_AMPLE / len(series.time)), 1, 5)
        spacing = np.diff(frame.replays, append=frame.now)
        worth = np.sqrt(spacing) * np.exp((frame.replays - frame.now) / (2 * memory))
        groups, replay, chance = np.empty(_MOST + 1, np.int64), np.empty(_MOST + 1, np.int64), np.empty(_MOST + 1)

        def draw(factor: float, most: float, phase: float) -> float:
            sample = groups[: int(most)], replay, chance
            return _draw(series.bounds, series.time, frame.replays, worth * factor, frame.span, phase, *sample)

        factor = 1e9
        if int(np.sum(len(frame.replays) - np.searchsorted(frame.replays, series.first, "right"))) > _MOST:
            factor = 1e-9 * _MOST / draw(1e-9, 0, 0.0)
            factor *= 1 if (drawn := draw(factor, 0, 0.0)) > 0.9 * _MOST else 1 + (1 - drawn / _MOST) * 0.99
        size = min(int(draw(factor, _MOST, rng.random())), _MOST)
        groups, replay, chance = groups[:size], replay[:size], chance[:size]

        snapshots = observer.snapshots(groups, frame.replays[replay])
        edges = np.minimum(frame.replays[:, None] + frame.leads, frame.now)
        lengths = np.diff(edges)
        recent = np.exp((edges[:, 1:] - frame.now) / memory)
        weights = recent * np.minimum(spacing[:, None] / np.diff(frame.leads), 1) * (lengths > 0)
        positions = series.positions(groups, edges[replay])
        counts = np.stack([between(series.counts[:, measure], positions) for measure in (EVENTS, SETS)], axis=1)
        exposures = observer.exposures(groups, snapshots.schedules, edges[replay])
        weights = weights[replay] / chance[:, None]
        return cls(snapshots, positions, exposures.astype("f4"), counts.astype("f4"), weights.astype("f4"), 1 / chance)

    def some(self, most: int) -> Ints:
        """Evenly spread rows, for the small fits."""
        return np.unique(np.linspace(0, len(self.counts) - 1, most).astype(np.int64))


@lean_kernel
def _draw(
    bounds: Ints,
    time: Floats,
    replays: Floats,
    worth: Floats,
    span: float,
    total: float,
    groups: Ints,
    replay: Ints,
    chance: Floats,
) -> float:
    """Systematic sampling: adds each pair's chance to `total`, and takes the pair where that passes a whole number."""
    for group in range(len(bounds) - 1):
        first = visit = bounds[group]
        for place in range(len(replays)):
            while visit < bounds[group + 1] and time[visit] < replays[place]:
                visit += 1
            if visit > first:
                activity = (visit - first) / (replays[place] - time[visit - 1] + span / 20) * span / 20
                own, taken = min(worth[place] * np.sqrt(min(activity, 100.0)), 1.0), int(total)
                total += own
                if int(total) > taken and taken < len(groups):
                    groups[taken], replay[taken], chance[taken] = group, place, own
    return total
