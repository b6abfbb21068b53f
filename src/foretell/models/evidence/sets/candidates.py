"""Each query's candidates, with the sums that their evidence is made of.

The candidates are all items of the subject's latest sets, and the best of the others by a fixed blend of
popularity and of the links that lead to them.
"""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import kernel, lean_kernel
from foretell.graph.sets import Sets
from foretell.tasks.next_set.links import KEPT, ItemLinks, largest

FADES = (0.5, 0.8, 0.95, 1.0)
"""What is left of a count after each later set."""
PATTERN_SETS = 4
SOURCES = 48
"""How many of a subject's items put others forward through their links."""
TABLES = 3

# Where each sum begins in a row. The first group is over the sets of the asked relation.
FADED = 0
SMALL, UNITS, PATTERN, LATEST, BEFORE, FIRST = range(len(FADES), len(FADES) + 6)
ANY_LAST, ANY_FAST, ANY_SLOW, SEEDED, BLEND = range(FIRST + 1, FIRST + 6)
FROM_LAST, FROM_ALL, STRONGEST_LAST, STRONGEST = (BLEND + 1 + TABLES * kind for kind in range(4))
SUMS = STRONGEST + TABLES

_LINK_WEIGHTS = (0.5, 0.3, 0.3)


class Candidates(NamedTuple):
    bounds: Ints
    """[Q + 1] where each query's rows begin."""
    items: Ints
    sums: Floats
    """[rows, SUMS]. LATEST, BEFORE and FIRST are 1 + the age of the last, last but one and first set with it."""


@kernel
def gather(
    own: Sets, whole: Sets, tables: tuple[ItemLinks, ...], seeds: Ints, weights: Floats, others: int, places: Ints
) -> Candidates:
    """`own` are the sets of the asked relation and `whole` those of any. `seeds` [Q, P] are popular items with
    their `weights`, `others` is how many to add to the subject's own, and `places` is zeroed scratch for all ids.
    """
    queries = len(seeds)
    room = len(own.items) + len(whole.items) + queries * others
    bounds, items = np.zeros(queries + 1, np.int64), np.empty(room, np.int32)
    found = np.empty((room, SUMS), np.float32)
    room += seeds.shape[1] + TABLES * KEPT * SOURCES
    met, sums, values = np.empty(room, np.int32), np.empty((room, SUMS), np.float32), np.empty(room, np.float32)
    sources, chosen = np.empty(SOURCES, np.int64), np.empty(others, np.int64)
    for q in range(queries):
        owned = _count_own(own, whole, q, places, met, sums)
        for place in range(owned):
            values[place] = sums[place, ANY_SLOW] + sums[place, FADED + 1]
        count = _follow(tables, sources[: largest(values, owned, sources)], values, owned, places, met, sums)
        for at in range(seeds.shape[1]):
            if seeds[q, at] >= 0:
                count = _admit(seeds[q, at], count, places, met, sums)
                sums[places[seeds[q, at]] - 1, SEEDED] += weights[q, at]
        for place in range(count):
            blend = sums[place, SEEDED] + 0.2 * sums[place, FADED + 1] + 0.02 * sums[place, ANY_SLOW]
            for table in range(TABLES):
                blend += _LINK_WEIGHTS[table] * (sums[place, FROM_ALL + table] + sums[place, FROM_LAST + table]) / 2
            values[place] = sums[place, BLEND] = blend
            places[met[place]] = 0
        bounds[q + 1] = bounds[q] + owned + largest(values[owned:], count - owned, chosen)
        for row in range(bounds[q + 1] - bounds[q]):
            place = row if row < owned else owned + chosen[row - owned]
            items[bounds[q] + row] = met[place]
            for column in range(SUMS):
                found[bounds[q] + row, column] = sums[place, column]
    return Candidates(bounds, items[: bounds[queries]], found[: bounds[queries]])


@lean_kernel
def _admit(item: int, count: int, places: Ints, met: Ints, sums: Floats) -> int:
    """Give the item an empty row if it has none. Returns the number of rows."""
    if places[item]:
        return count
    met[count], places[item] = item, count + 1
    for column in range(SUMS):
        sums[count, column] = 0
    return count + 1


@kernel
def _count_own(own: Sets, whole: Sets, q: int, places: Ints, met: Ints, sums: Floats) -> int:
    count = 0
    left = np.ones(len(FADES), np.float32)
    for which in range(own.bounds[q], own.bounds[q + 1]):
        age, size = which - own.bounds[q], own.starts[which + 1] - own.starts[which]
        for at in range(own.starts[which], own.starts[which + 1]):
            count = _admit(own.items[at], count, places, met, sums)
            place = places[own.items[at]] - 1
            for fade in range(len(FADES)):
                sums[place, FADED + fade] += left[fade]
            sums[place, SMALL] += left[1] / size
            sums[place, UNITS] += left[1] * (own.repeats[at] - 1)
            sums[place, PATTERN] += 1 << age if age < PATTERN_SETS else 0
            if not sums[place, BEFORE]:
                sums[place, BEFORE if sums[place, LATEST] else LATEST] = age + 1
            sums[place, FIRST] = age + 1
        for fade in range(len(FADES)):
            left[fade] = max(left[fade] * FADES[fade], 1e-12)
    fast = slow = 1.0
    for which in range(whole.bounds[q], whole.bounds[q + 1]):
        for at in range(whole.starts[which], whole.starts[which + 1]):
            count = _admit(whole.items[at], count, places, met, sums)
            place = places[whole.items[at]] - 1
            sums[place, ANY_LAST] += which == whole.bounds[q]
            sums[place, ANY_FAST] += fast
            sums[place, ANY_SLOW] += slow
        fast, slow = max(fast * FADES[0], 1e-12), slow * FADES[2]
    return count


@lean_kernel
def _follow(
    tables: tuple[ItemLinks, ...], sources: Ints, weights: Floats, count: int, places: Ints, met: Ints, sums: Floats
) -> int:
    """Add up the links from the rows `sources`: their mean and their strongest, of all and of the last set's."""
    total = in_last = 1e-9
    for source in sources:
        total += weights[source]
        in_last += sums[source, ANY_LAST]
    for table in range(TABLES):
        starts, targets, strengths = tables[table]
        for source in sources:
            item = met[source]
            weight, last = np.float32(weights[source] / total), np.float32(sums[source, ANY_LAST] / in_last)
            if item + 1 < len(starts):
                for at in range(starts[item], starts[item + 1]):
                    target, strength = targets[at], strengths[at]
                    if target != item:
                        if not places[target]:
                            count = _admit(target, count, places, met, sums)
                        place = places[target] - 1
                        sums[place, FROM_ALL + table] += weight * strength
                        sums[place, FROM_LAST + table] += last * strength
                        sums[place, STRONGEST + table] = max(sums[place, STRONGEST + table], strength)
                        if last:
                            sums[place, STRONGEST_LAST + table] = max(sums[place, STRONGEST_LAST + table], strength)
    return count
