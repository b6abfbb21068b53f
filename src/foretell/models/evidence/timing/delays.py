"""Delays: after an event of one kind, how long until one of another, as counted at the fit.

One table holds three families: between relations of one pair; between a subject's steps, where a step is a relation
with one of its common objects; and from a step to the subject's next event of a relation.
"""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints, paired, parted
from foretell.base.kernels import formula, lean_kernel
from foretell.data.rows import ENTITY_BITS, RELATION_BITS, Rows
from foretell.graph.history import History
from foretell.tasks.when.follow_ups import Waits, pair_waits, waits_between

KNOTS = 48
NO_DELAY = -1
STEPS = 2 << RELATION_BITS
"""Kinds below this are directed relations. Then come the steps, and then a subject's events of each relation."""
MOST_STEPS = 128

_HALF = 4 * STEPS  # added to the first kinds of the second half
_LEVELS = (1 - np.cos(np.linspace(0, np.pi, KNOTS // 2))) / 2  # closer at the ends, where the tails are
_MOST = 600  # delays of each family
_HITS = 5, 25  # that a delay needs if it follows often, and if not
_OFTEN = 0.2
_COMMON = 20, 0.003  # the events of a step: at least so many, and this share


class Delays(NamedTuple):
    steps: Ints
    """The sorted `paired(relation, object)` of the steps."""
    keys: Ints
    """[K] sorted `paired(first kind, then kind)`."""
    waits: Floats
    """[K, KNOTS], rising."""
    shares: Floats
    """[K, KNOTS]: of the first events, the share that were followed before each wait. Linear in between."""
    hits: Floats
    """[K]."""
    halved: bool
    """For training: each pair, and each subject, is given the delays that were counted on the other half of them."""


@formula
def any_of(relation: int) -> int:
    """The kind of all of a subject's events in this relation."""
    return STEPS + MOST_STEPS + relation


@lean_kernel
def other_half(delays: Delays, ids: int) -> int:
    """What to add to a first kind, for a subject or for the sum of a pair's ids."""
    return _HALF * (1 - ids % 2) * delays.halved


@lean_kernel
def find(keys: Ints, high: int, low: int) -> int:
    """The place of `paired(high, low)`, or NO_DELAY."""
    wanted, first, last = high << 32 | low, 0, len(keys)
    while first < last:
        middle = (first + last) >> 1
        first, last = (middle + 1, last) if keys[middle] < wanted else (first, middle)
    return first if first < len(keys) and keys[first] == wanted and min(high, low) >= 0 else NO_DELAY


@lean_kernel
def share_by(delays: Delays, which: int, wait: float) -> float:
    waits, shares = delays.waits[which], delays.shares[which]
    low, high = 0, KNOTS - 1
    if wait <= waits[low] or wait >= waits[high]:
        return 0.0 if wait <= waits[low] else float(shares[high])
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if waits[middle] <= wait else (low, middle)
    return shares[low] + (shares[high] - shares[low]) * (wait - waits[low]) / (waits[high] - waits[low])


@lean_kernel
def wait_for(delays: Delays, which: int, share: float) -> float:
    """The inverse of `share_by`, for a share below the last."""
    waits, shares, at = delays.waits[which], delays.shares[which], 1
    while at < KNOTS - 1 and shares[at] <= share:
        at += 1
    part = (share - shares[at - 1]) / (shares[at] - shares[at - 1] + 1e-300)
    return waits[at - 1] + (waits[at] - waits[at - 1]) * min(part, 1)


def count_delays(history: History, rng: np.random.Generator) -> tuple[Delays, Delays]:
    """The delays, and the same `halved`, so that no training case meets its own outcome in them."""
    rows = history.rows.take(history.rows.time >= history.earliest)
    keys, counts = np.unique(paired(rows.relation, rows.object)[:: rows.size // 10**6 + 1], return_counts=True)
    common = np.argsort(-counts, kind="stable")[:MOST_STEPS]
    steps = np.sort(keys[common[counts[common] >= max(_COMMON[0], _COMMON[1] * counts.sum())]])
    families = [pair_waits(rows, history.inverse_bit, history.until, rng)]
    if len(steps) > 1 and not history.layout.undirected:
        families.append(_step_waits(rows, steps, history.until, rng))
    halves = [
        waits._replace(first=waits.first + _HALF * ((waits.group + (waits.group >> ENTITY_BITS)) % 2))
        for waits in families
    ]
    return _table(steps, families, history.until, False), _table(steps, halves, history.until, True)


def _table(steps: Ints, families: list[Waits], until: float, halved: bool) -> Delays:
    found = sorted(
        (each for waits in families for each in _distributions(waits, until, 1 + halved)), key=lambda d: d[0]
    )
    knots = np.array([each[1:3] for each in found], np.float64).reshape(-1, 2, KNOTS).transpose(1, 0, 2).copy()
    hits = np.array([each[3] for each in found], np.float32) * (1 + halved)
    return Delays(steps, np.array([each[0] for each in found], np.int64), knots[0], knots[1], hits, halved)


def step_kinds(steps: Ints, rows: Rows) -> Ints:
    """Each row's kind, or NO_DELAY if it is no step."""
    keys = paired(rows.relation, rows.object)
    place = np.searchsorted(steps, keys)
    return np.where(np.append(steps, -1)[place] == keys, STEPS + place, NO_DELAY)


def _step_waits(rows: Rows, steps: Ints, until: float, rng: np.random.Generator) -> Waits:
    kinds = step_kinds(steps, rows)
    own = kinds >= 0
    both = rows.take(own).joined(rows)
    kinds = np.append(kinds[own], any_of(rows.relation))  # type: ignore[arg-type]
    return waits_between(both.subject.astype(np.int64), kinds, both.time, until, rng, any_of(0))


def _distributions(waits: Waits, until: float, parts: int) -> list[tuple[int, Floats, Floats, int]]:
    """A hit weighs one over the number of first events whose record goes on for that long, which undoes censoring."""
    keys = paired(waits.first[waits.opener], waits.then)
    order = np.lexsort((waits.wait, keys))
    keys, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    by_kind = np.lexsort((-waits.opened, waits.first))
    kinds, watched = waits.first[by_kind], until - waits.opened[by_kind]
    lows, highs = (np.searchsorted(kinds, parted(keys)[0], side) for side in ("left", "right"))
    often = counts / (highs - lows)
    enough = np.flatnonzero(counts * parts >= np.where(often >= _OFTEN, *_HITS))
    found = []
    for at in enough[np.argsort(-(counts * often)[enough], kind="stable")[: _MOST * parts]].tolist():
        own = np.floor(waits.wait[order[starts[at] :][: counts[at]]])
        openers = highs[at] - lows[at]
        still = np.maximum(openers - np.searchsorted(watched[lows[at] : highs[at]], own, "right"), 1)
        shares = np.append(0, np.cumsum(1 / np.maximum(still, min(openers, 10))))
        shares *= min(1, (1 - 0.5 / (openers + 1)) / shares[-1])
        found.append((int(keys[at]), *_knots(own, shares), len(own)))
    return found


def _knots(waits: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Two knots at each of some quantiles. A tick with several hits keeps them all, and a lone hit is smoothed over."""
    ranks = np.round(_LEVELS * (len(waits) - 1) / 3).astype(np.int64) * 3
    ranks[-1] = len(waits) - 1
    chosen = waits[np.minimum(ranks, len(waits) - 1)]
    low, high = (np.searchsorted(waits, chosen, side) for side in ("left", "right"))
    lone = (high - low < 3) & (chosen > waits[0]) & (chosen < waits[-1])
    ends = np.column_stack([chosen, chosen + 1])
    reached = np.column_stack([shares[low], shares[high]])
    if high[0] < 3 < len(waits) - high[0]:
        ends[chosen == waits[0], 1], reached[chosen == waits[0], 1] = waits[0], 0
    if len(waits) - low[-1] < 3 < low[-1]:
        ends[chosen == waits[-1], 0], reached[chosen == waits[-1], 0] = waits[-1] + 1, shares[-1]
    ends[lone], reached[lone] = chosen[lone, None] + 0.5, reached[lone].mean(axis=1, keepdims=True)
    return np.sort(ends.ravel()), np.sort(reached.ravel())
