"""Time scales, taken from the data's own gaps."""

import numpy as np

from foretell.base.arrays import Floats
from foretell.data.rows import TIMELESS, Rows
from foretell.graph.chains import SCALES
from foretell.graph.triples import pair_keys

_SAMPLE = 500_000  # events
_STRAYS, _FOLLOWING = 8, 32  # distinct times
OPENING = _STRAYS + _FOLLOWING
_STRAY_GAP = 128  # times the mean gap that follows
_GIANT, _PEERS = 10, 5  # a giant has 10 times the events of the fifth busiest subject


def opening_times(times: Floats) -> Floats:
    """The first distinct times, as many as `record_start` reads."""
    times = times[times > TIMELESS]
    sample = np.unique(times[:: len(times) // 10_000 + 1])
    return np.unique(times[times <= sample[OPENING]] if len(sample) > OPENING else times)[:OPENING]


def record_start(opening: Floats) -> float:
    """The first time that is no stray, such as a placeholder in 1970.

    Only the `opening_times` decide, so later events do not change it, nor any answer about the past.
    """
    for strays in range(min(_STRAYS, len(opening) // 5), 0, -1):
        following = opening[strays : strays + _FOLLOWING]
        if following[0] - opening[strays - 1] > _STRAY_GAP * np.diff(following).mean():
            return float(following[0])
    return float(opening.min(initial=np.inf))


def time_scales(rows: Rows) -> Floats:
    """Scales in ticks, evenly spaced in their logarithm, from a pair's short gaps to most of the span.

    Stray times do not stretch the span, and the gaps of one giant subject do not stand for everyone's.
    """
    rows = rows.take(rows.time >= record_start(opening_times(rows.time)))
    if not rows.size:
        return np.geomspace(1.5, 100, SCALES)
    span = float(np.ptp(rows.time))
    counts = np.bincount(rows.subject)
    if np.count_nonzero(counts) >= 2 * _PEERS:
        giants = counts > _GIANT * max(np.partition(counts, -_PEERS)[-_PEERS], _GIANT)
        rows = rows.take(~giants[rows.subject]) if giants.any() else rows
    pair = pair_keys(rows, undirected=True)
    chosen = pair % (rows.size // _SAMPLE * 2 + 1) == 0
    gaps = _gaps(pair[chosen], rows.time[chosen])
    if len(gaps) < 50:
        gaps = _gaps(rows.subject, rows.time)
    short = max(1.5, float(np.quantile(gaps, 0.2))) if len(gaps) else 1.5
    return np.geomspace(short, max(span / 2, 8 * short), SCALES)


def _gaps(keys: np.ndarray, times: Floats) -> Floats:
    order = np.lexsort((times, keys))
    gaps = np.diff(times[order])[np.diff(keys[order]) == 0]
    return gaps[gaps > 0]
