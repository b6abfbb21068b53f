"""Each query's candidates, with the sums that their evidence is made of.

The candidates are all items of the subject's latest sets, and the best of the others by a fixed blend of
popularity and of the links that lead to them.
"""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import kernel, lean_kernel
from foretell.graph.sets import Sets
from foretell.learning.features import RAW, Feature, FeatureSchema
from foretell.tasks.next_set.links import LINKS_PER_ITEM, ItemLinks, largest

DECAYS = (0.5, 0.8, 0.95, 1.0)
"""What is left of a count after each later set."""
PATTERN_SETS = 4
LINK_TABLES = ("follows", "alike", "together")
"""In the order of `SetStatistics.links`."""

TABLES = len(LINK_TABLES)
SUMS = FeatureSchema(
    # Over the subject's sets of the asked relation that hold the item.
    Feature("decayed", "habit", (RAW,) * len(DECAYS)),
    Feature("small_sets", "habit"),  # each set counts for 1 / its size
    Feature("repeats", "habit"),  # further events of the item within a set
    Feature("pattern", "habit"),  # a bit for each of the last PATTERN_SETS
    Feature("latest", "habit"),  # 1 + the age of the last set with the item, or 0
    Feature("previous", "habit"),  # the same for the last but one
    Feature("first", "habit"),
    # Over its sets of any relation: the last one, and counts that decay fast and slowly.
    Feature("any_last", "habit"),
    Feature("any_fast", "habit"),
    Feature("any_slow", "habit"),
    Feature("popularity", "selection"),
    Feature("blend", "selection"),
    # For each table, the mean and the strongest link to the item from the last set's items, and from all.
    Feature("from_last", "link", (RAW,) * TABLES),
    Feature("from_all", "link", (RAW,) * TABLES),
    Feature("strongest_last", "link", (RAW,) * TABLES),
    Feature("strongest", "link", (RAW,) * TABLES),
)
DECAYED, SMALL_SETS, REPEATS, PATTERN = map(SUMS.column, ("decayed", "small_sets", "repeats", "pattern"))
LATEST, PREVIOUS, FIRST = map(SUMS.column, ("latest", "previous", "first"))
ANY_LAST, ANY_FAST, ANY_SLOW = map(SUMS.column, ("any_last", "any_fast", "any_slow"))
POPULARITY, BLEND = map(SUMS.column, ("popularity", "blend"))
FROM_LAST, FROM_ALL, STRONGEST_LAST, STRONGEST = LINK_SUMS = tuple(
    map(SUMS.column, ("from_last", "from_all", "strongest_last", "strongest"))
)
RECENT, COUNT = (DECAYED + DECAYS.index(decay) for decay in (0.8, 1.0))

_WIDTH = len(SUMS)
_SOURCES = 48  # of a subject's items propose others through their links
_LINK_WEIGHTS = (0.5, 0.3, 0.3)


class Candidates(NamedTuple):
    bounds: Ints
    """[Q + 1] where each query's rows begin."""
    items: Ints
    sums: Floats
    """[rows, SUMS]."""


@kernel
def gather(
    own: Sets, overall: Sets, tables: tuple[ItemLinks, ...], seeds: Ints, weights: Floats, others: int, places: Ints
) -> Candidates:
    """Each query's own items, and `others` more.

    `own` are the sets of the asked relation, and `overall` those of any. `seeds` [Q, P] are popular items with their
    `weights`. `places` is zeroed scratch for all ids.
    """
    queries = len(seeds)
    room = len(own.items) + len(overall.items) + queries * others
    bounds, items = np.zeros(queries + 1, np.int64), np.empty(room, np.int32)
    found = np.empty((room, _WIDTH), np.float32)
    room += seeds.shape[1] + TABLES * LINKS_PER_ITEM * _SOURCES
    ids, sums, values = np.empty(room, np.int32), np.empty((room, _WIDTH), np.float32), np.empty(room, np.float32)
    sources, chosen = np.empty(_SOURCES, np.int64), np.empty(others, np.int64)
    for q in range(queries):
        owned = _count_own(own, overall, q, places, ids, sums)
        for place in range(owned):
            values[place] = sums[place, ANY_SLOW] + sums[place, RECENT]
        count = _follow_links(tables, sources[: largest(values, owned, sources)], values, owned, places, ids, sums)
        for at in range(seeds.shape[1]):
            if seeds[q, at] >= 0:
                count = _admit(seeds[q, at], count, places, ids, sums)
                sums[places[seeds[q, at]] - 1, POPULARITY] += weights[q, at]
        for place in range(count):
            blend = sums[place, POPULARITY] + 0.2 * sums[place, RECENT] + 0.02 * sums[place, ANY_SLOW]
            for table in range(TABLES):
                blend += _LINK_WEIGHTS[table] * (sums[place, FROM_ALL + table] + sums[place, FROM_LAST + table]) / 2
            values[place] = sums[place, BLEND] = blend
            places[ids[place]] = 0
        bounds[q + 1] = bounds[q] + owned + largest(values[owned:], count - owned, chosen)
        for row in range(bounds[q + 1] - bounds[q]):
            place = row if row < owned else owned + chosen[row - owned]
            items[bounds[q] + row] = ids[place]
            for column in range(_WIDTH):
                found[bounds[q] + row, column] = sums[place, column]
    return Candidates(bounds, items[: bounds[queries]], found[: bounds[queries]])


@lean_kernel
def _admit(item: int, count: int, places: Ints, ids: Ints, sums: Floats) -> int:
    """Give the item an empty row if it has none. Returns the number of rows."""
    if places[item]:
        return count
    ids[count], places[item] = item, count + 1
    for column in range(_WIDTH):
        sums[count, column] = 0
    return count + 1


@kernel
def _count_own(own: Sets, overall: Sets, q: int, places: Ints, ids: Ints, sums: Floats) -> int:
    """Fill the habit sums of query `q`. Returns the number of rows."""
    count = 0
    left = np.ones(len(DECAYS), np.float32)
    for which in range(own.bounds[q], own.bounds[q + 1]):
        age, size = which - own.bounds[q], own.starts[which + 1] - own.starts[which]
        for at in range(own.starts[which], own.starts[which + 1]):
            count = _admit(own.items[at], count, places, ids, sums)
            place = places[own.items[at]] - 1
            for decay in range(len(DECAYS)):
                sums[place, DECAYED + decay] += left[decay]
            sums[place, SMALL_SETS] += left[1] / size
            sums[place, REPEATS] += left[1] * (own.repeats[at] - 1)
            sums[place, PATTERN] += 1 << age if age < PATTERN_SETS else 0
            if not sums[place, PREVIOUS]:
                sums[place, PREVIOUS if sums[place, LATEST] else LATEST] = age + 1
            sums[place, FIRST] = age + 1
        for decay in range(len(DECAYS)):
            left[decay] = max(left[decay] * DECAYS[decay], 1e-12)
    fast = slow = 1.0
    for which in range(overall.bounds[q], overall.bounds[q + 1]):
        for at in range(overall.starts[which], overall.starts[which + 1]):
            count = _admit(overall.items[at], count, places, ids, sums)
            place = places[overall.items[at]] - 1
            sums[place, ANY_LAST] += which == overall.bounds[q]
            sums[place, ANY_FAST] += fast
            sums[place, ANY_SLOW] += slow
        fast, slow = max(fast * DECAYS[0], 1e-12), slow * DECAYS[2]
    return count


@lean_kernel
def _follow_links(
    tables: tuple[ItemLinks, ...], sources: Ints, weights: Floats, count: int, places: Ints, ids: Ints, sums: Floats
) -> int:
    """Add up the links from the rows `sources`: their mean and their strongest, of all and of the last set's."""
    total = in_last = 1e-9
    for source in sources:
        total += weights[source]
        in_last += sums[source, ANY_LAST]
    for table in range(TABLES):
        starts, targets, strengths = tables[table]
        for source in sources:
            item = ids[source]
            weight, last = np.float32(weights[source] / total), np.float32(sums[source, ANY_LAST] / in_last)
            if item + 1 < len(starts):
                for at in range(starts[item], starts[item + 1]):
                    target, strength = targets[at], strengths[at]
                    if target != item:
                        if not places[target]:
                            count = _admit(target, count, places, ids, sums)
                        place = places[target] - 1
                        sums[place, FROM_ALL + table] += weight * strength
                        sums[place, FROM_LAST + table] += last * strength
                        sums[place, STRONGEST + table] = max(sums[place, STRONGEST + table], strength)
                        if last:
                            sums[place, STRONGEST_LAST + table] = max(sums[place, STRONGEST_LAST + table], strength)
    return count
