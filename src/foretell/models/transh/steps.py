"""Stochastic gradient descent, one fact at a time.

One end of the fact is kept as the *anchor* a, and the other is corrupted. With q = a ± d and y = q − e, the
distance of an entity e at that end is ‖y‖² − (w·y)² + (w·d)². The last term is the same for all entities.
"""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Array, Floats, Ints
from foretell.base.kernels import kernel, lean_kernel, wide
from foretell.base.simd import WIDTH, load, prefetch, store, total, zeros
from foretell.data.rows import ENTITY_BITS

EPSILON = 1e-3
"""ε: the cosine between a normal and its translation that goes unpunished."""
LENGTH_FLOOR = 0.1
"""Added to ‖d‖² in that cosine. A symmetric relation has d near 0, where the slope would have no bound."""
COLLAPSE_SHARE = 0.5
"""Within this share of the margin, no false fact is preferred for being nearer and no true one is pulled. In a dense
or noisy graph, either would shrink all entities to one point."""

_LINE = 16  # floats in a line of the processor's cache
_AHEAD = 2  # facts


class StepSettings(NamedTuple):
    """The settings of `sgd_steps`, in a form that a kernel can take."""

    rate: float
    margin: float
    penalty: float
    pull: float
    negatives: int
    pace: Floats
    """[R] float32: each relation's rate, as a share of `rate`."""
    head_share: Floats
    """[R]: how often the subject is the corrupted end."""
    known: Array
    """From `fact_filter`."""


@kernel
def random_bits(value: int) -> np.uint64:
    """64 well-mixed bits (SplitMix64's finaliser), so a counter gives random numbers."""
    bits = np.uint64(value) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def random_below(bits: np.uint64, limit: int) -> int:
    """A number in range(limit), from the upper half of random bits."""
    return int(np.int64((bits >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32)))


@kernel
def _bloom_bits(subject: int, relation: int, target: int, words: int) -> tuple[int, np.uint64]:
    bits = random_bits(int((np.int64(relation) << ENTITY_BITS | np.int64(subject)) << ENTITY_BITS | np.int64(target)))
    mask = np.uint64(0)
    for shift in range(0, 24, 6):
        mask |= np.uint64(1) << (bits >> np.uint64(shift) & np.uint64(63))
    return random_below(bits, words), mask


@kernel
def fact_filter(facts: Ints) -> Array:
    """A Bloom filter of `facts` [N, 3], small enough for the cache. It takes under 1% of other triples for facts."""
    words = np.zeros(len(facts) // 4 + 1024, np.uint64)
    for i in range(len(facts)):
        word, mask = _bloom_bits(facts[i, 0], facts[i, 1], facts[i, 2], len(words))
        words[word] |= mask
    return words


@kernel
def sgd_steps(
    entities: Floats, planes: Floats, facts: Ints, pool: Ints, sgd: StepSettings, seed: int, moves: Ints
) -> None:
    """Shuffle `facts` [N, 3] and take a step on each, against the nearest of some false facts.

    `planes` [2R, D] has each relation's normal and then its translation. `moves` [R] counts the steps that
    changed them. The false ends are a window that slides round the shuffled `pool`, so they stay in the cache.
    """
    size, count, known = entities.shape[1], len(facts), sgd.known
    _shuffle(facts, seed)
    negatives = min(sgd.negatives, len(pool))
    ring = np.empty(len(pool) + negatives + _AHEAD, np.int32)
    for at in range(len(ring)):
        ring[at] = pool[at % len(pool)]
    query, found = np.empty((1, size), np.float32), np.empty((2, negatives), np.float32)
    window, least_distance = random_below(random_bits(seed), len(pool)), np.float32(COLLAPSE_SHARE * sgd.margin)
    for i in range(count):
        window = window + 1 if window + 1 < len(pool) else 0
        soon = min(i + _AHEAD, count - 1)
        for row in (facts[soon, 0], facts[soon, 2], ring[window + negatives + _AHEAD - 1]):
            for k in range(0, size, _LINE):
                prefetch(entities, (wide(row), k))

        relation = facts[i, 1]
        normal = 2 * relation
        head = random_below(random_bits(seed + count + i), 2**24) < sgd.head_share[relation] * 2**24
        anchor, true = (facts[i, 2], facts[i, 0]) if head else (facts[i, 0], facts[i, 2])
        sign = np.float32(-1 if head else 1)
        for k in range(0, size, WIDTH):
            store(query, 0, k, load(entities, anchor, k) + sign * load(planes, normal + 1, k))
        distance, height = _distance(query, entities, true, planes, normal)
        _distances(query, entities, ring, window, planes, normal, found)

        while True:
            best = _nearest(found, least_distance, distance + np.float32(sgd.margin))
            if best < 0:
                break
            false = ring[window + best]
            word, mask = _bloom_bits(false if head else anchor, relation, anchor if head else false, len(known))
            if known[word] & mask != mask:
                moves[relation] += 1
                values = (sign, height, found[1, best], sgd.pace[relation])
                weights = (sgd.rate, sgd.penalty, sgd.pull * (distance > least_distance))
                _step(entities, planes, query, (anchor, true, false, normal), values, weights)
                break
            found[0, best] = np.inf


@lean_kernel
def _shuffle(facts: Ints, seed: int) -> None:
    for i in range(len(facts) - 1, 0, -1):
        j = random_below(random_bits(seed + i), i + 1)
        for column in range(3):
            facts[i, column], facts[j, column] = facts[j, column], facts[i, column]


@lean_kernel
def _nearest(found: Floats, floor: np.float32, limit: np.float32) -> int:
    """The place of the least distance, or −1 if none is under `limit`. All under `floor` count as equal."""
    best = -1
    for at in range(found.shape[1]):
        distance = max(found[0, at], floor)
        best, limit = (at, distance) if distance < limit else (best, limit)
    return best


@lean_kernel
def _distance(query: Floats, entities: Floats, entity: int, planes: Floats, normal: int) -> tuple[float, float]:
    """‖y‖² − (w·y)², and the height w·y."""
    square = height = zeros()
    for k in range(0, query.shape[1], WIDTH):
        y = load(query, 0, k) - load(entities, entity, k)
        square, height = square + y * y, height + y * load(planes, normal, k)
    return total(square) - total(height) * total(height), total(height)


@lean_kernel
def _distances(
    query: Floats, entities: Floats, ids: Ints, first: int, planes: Floats, normal: int, found: Floats
) -> None:
    """Fill `found` [2, K] with `_distance` of the ids from `first` on. Four at once keep the processor busy."""
    count = found.shape[1]
    for at in range(0, count - 3, 4):
        e0, e1, e2, e3 = ids[first + at], ids[first + at + 1], ids[first + at + 2], ids[first + at + 3]
        s0 = s1 = s2 = s3 = h0 = h1 = h2 = h3 = zeros()
        for k in range(0, query.shape[1], WIDTH):
            q, w = load(query, 0, k), load(planes, normal, k)
            y0, y1 = q - load(entities, e0, k), q - load(entities, e1, k)
            y2, y3 = q - load(entities, e2, k), q - load(entities, e3, k)
            s0, s1, s2, s3 = s0 + y0 * y0, s1 + y1 * y1, s2 + y2 * y2, s3 + y3 * y3
            h0, h1, h2, h3 = h0 + y0 * w, h1 + y1 * w, h2 + y2 * w, h3 + y3 * w
        for place, square, height in ((at, s0, h0), (at + 1, s1, h1), (at + 2, s2, h2), (at + 3, s3, h3)):
            found[0, place], found[1, place] = total(square) - total(height) * total(height), total(height)
    for at in range(count - count % 4, count):
        found[0, at], found[1, at] = _distance(query, entities, ids[first + at], planes, normal)


@lean_kernel
def _step(
    entities: Floats,
    planes: Floats,
    query: Floats,
    rows: tuple[int, int, int, int],
    values: tuple[np.float32, float, float, float],
    weights: tuple[float, float, float],
) -> None:
    """Descend on (1 + pull)·distance(true) − distance(false) and the soft constraints on the vectors involved."""
    anchor, true, false, normal = rows
    sign, true_height, false_height, pace = values
    rate, penalty, pull = weights
    size = entities.shape[1]
    aa = tt = ff = dd = wd = ww = zeros()
    for k in range(0, size, WIDTH):
        a, t, f = load(entities, anchor, k), load(entities, true, k), load(entities, false, k)
        d = load(planes, normal + 1, k)
        aa, tt, ff, dd, wd = aa + a * a, tt + t * t, ff + f * f, dd + d * d, wd + d * load(planes, normal, k)
    penalty_rate = np.float32(2 * rate * penalty)
    shrink_a, shrink_t, shrink_f = (
        penalty_rate * (total(aa) > 1),
        penalty_rate * (total(tt) > 1),
        penalty_rate * (total(ff) > 1),
    )
    normal_part = total(wd)
    ratio = normal_part / (total(dd) + np.float32(LENGTH_FLOOR))
    orthogonal_rate = penalty_rate * ratio * (normal_part * ratio > EPSILON**2)

    for k in range(0, size, WIDTH):
        a, t, f = load(entities, anchor, k), load(entities, true, k), load(entities, false, k)
        q, w, d = load(query, 0, k), load(planes, normal, k), load(planes, normal + 1, k)
        draw, push = 2 * rate * (1 + pull) * (q - t - true_height * w), 2 * rate * (q - f - false_height * w)
        # Rows are read again, since two of the three may be the same entity.
        store(entities, anchor, k, a + (push - draw) - shrink_a * a)
        store(entities, true, k, load(entities, true, k) + draw - shrink_t * t)
        store(entities, false, k, load(entities, false, k) - push - shrink_f * f)
        store(planes, normal + 1, k, d + pace * (sign * (push - draw) - orthogonal_rate * (w - ratio * d)))
        w = w + pace * (true_height * draw - false_height * push - orthogonal_rate * (d - normal_part * w))
        store(planes, normal, k, w)
        ww = ww + w * w
    if total(ww) > 0:  # without projection, a normal is 0 and stays so
        scale = np.float32(1) / np.sqrt(total(ww))
        for k in range(0, size, WIDTH):
            store(planes, normal, k, scale * load(planes, normal, k))
