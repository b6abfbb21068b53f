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
LINK_TABLES = ("follows", "alike", "together", "near", "implies")
"""In the order of `SetStatistics.links`."""

TABLES = len(LINK_TABLES)
_EACH_TABLE = (RAW,) * TABLES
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
    Feature("blend", "selection"),
    # For each table, the mean link to the item from the last set's items, from recent ones and from all,
    *(Feature(name, "link", _EACH_TABLE) for name in ("from_last", "from_recent", "from_all")),
    # the strongest from the last set's and from all,
    *(Feature(name, "link", _EACH_TABLE) for name in ("strongest_last", "strongest")),
    # and from the items that the set is known to hold: the mean, the sum of squares and the strongest.
    *(Feature(name, "given", _EACH_TABLE) for name in ("from_given", "squares_given", "strongest_given")),
    Feature("all_given", "given", _EACH_TABLE),  # the mean logarithm, which is low if any one link is missing
)
DECAYED, SMALL_SETS, REPEATS, PATTERN = map(SUMS.column, ("decayed", "small_sets", "repeats", "pattern"))
LATEST, PREVIOUS, FIRST = map(SUMS.column, ("latest", "previous", "first"))
ANY_LAST, ANY_FAST, ANY_SLOW, BLEND = map(SUMS.column, ("any_last", "any_fast", "any_slow", "blend"))
FROM_LAST, FROM_RECENT, FROM_ALL = map(SUMS.column, ("from_last", "from_recent", "from_all"))
STRONGEST_LAST, STRONGEST = map(SUMS.column, ("strongest_last", "strongest"))
FROM_GIVEN, SQUARES_GIVEN, STRONGEST_GIVEN = map(SUMS.column, ("from_given", "squares_given", "strongest_given"))
ALL_GIVEN = SUMS.column("all_given")
RECENT, COUNT = (DECAYED + DECAYS.index(decay) for decay in (0.8, 1.0))
FOLLOWS, ALIKE, TOGETHER, NEAR, IMPLIES = range(TABLES)

_WIDTH = len(SUMS)
_SOURCES = 48  # of a subject's items propose others through their links
_LINK_WEIGHTS = (0.5, 0.3, 0.3, 2.0, 0.0)
_GIVEN_WEIGHTS = (0.0, 1.0, 3.0, 0.0, 0.3)


class Seeds(NamedTuple):
    """[Q, P] items that are proposed without a link, padded, and what each adds to its blend."""

    items: Ints
    weights: Floats


class Candidates(NamedTuple):
    bounds: Ints
    """[Q + 1] where each query's rows begin."""
    items: Ints
    sums: Floats
    """[rows + 1, SUMS]. The last row is empty."""


@kernel
def gather(
    own: Sets,
    overall: Sets,
    given: Ints,
    tables: tuple[ItemLinks, ...],
    seeds: Seeds,
    others: int,
    habit: float,
    places: Ints,
    blends: Floats,
) -> Candidates:
    """Each query's own and `given` [Q, G] items, and `others` more.

    `own` are the sets of the asked relation, and `overall` those of any. `habit` is the weight of having had an item.
    `places` and `blends` are zeroed scratch for all ids.
    """
    queries = len(given)
    room = len(own.items) + len(overall.items) + given.size + queries * others + 1
    bounds, items = np.zeros(queries + 1, np.int64), np.empty(room, np.int32)
    found = np.zeros((room, _WIDTH), np.float32)
    reach = seeds.items.shape[1] + TABLES * LINKS_PER_ITEM * (_SOURCES + given.shape[1]) + 1
    touched, values = np.empty(reach, np.int32), np.empty(max(reach, room), np.float32)
    chosen, heap = np.empty(_SOURCES, np.int64), np.empty(others, np.int64)
    weights = np.empty((_SOURCES, 3), np.float32)
    for q in range(queries):
        ids, sums = items[bounds[q] :], found[bounds[q] :]
        count = _count_own(own, overall, q, places, ids, sums)
        sources = chosen[: _choose_sources(count, sums, values, chosen, weights)]
        known = given[q][given[q] >= 0]
        for item in known:
            count = _admit(item, count, places, ids)

        # Only the blend is added up for all that the links reach, and the other sums for the chosen alone.
        reached = 0
        for table in range(TABLES):
            for at in range(len(sources) if _LINK_WEIGHTS[table] else 0):
                weight = _LINK_WEIGHTS[table] * (weights[at, 0] + 2 * weights[at, 1] + weights[at, 2]) / 4
                reached = _propose(tables[table], ids[sources[at]], weight, blends, touched, reached)
            if _GIVEN_WEIGHTS[table]:
                for item in known:
                    weight = _GIVEN_WEIGHTS[table] / len(known)
                    reached = _propose(tables[table], item, weight, blends, touched, reached)
        for at in range(seeds.items.shape[1]):
            if seeds.items[q, at] >= 0:
                reached = _raise(seeds.items[q, at], seeds.weights[q, at], blends, touched, reached)
        for at in range(reached):
            values[at] = -1 if places[touched[at]] else blends[touched[at]]
        for at in heap[: largest(values, reached, heap)]:
            count = _admit(touched[at], count, places, ids)

        for table in range(TABLES):
            if _LINK_WEIGHTS[table]:
                _sum_links(tables[table], table, sources, weights, places, ids, sums)
            if _GIVEN_WEIGHTS[table]:
                _sum_given(tables[table], table, known, places, sums)
        for row in range(count):
            had = 0.2 * sums[row, RECENT] + 0.02 * sums[row, ANY_SLOW]
            sums[row, BLEND] = blends[ids[row]] * (habit if had else 1) + habit * had
            places[ids[row]] = 0
        for at in range(reached):
            blends[touched[at]] = 0
        bounds[q + 1] = bounds[q] + count
    return Candidates(bounds, items[: bounds[queries]], found[: bounds[queries] + 1])


@lean_kernel
def _admit(item: int, count: int, places: Ints, ids: Ints) -> int:
    """Give the item a row if it has none. Returns the number of rows."""
    if places[item]:
        return count
    ids[count], places[item] = item, count + 1
    return count + 1


@kernel
def _count_own(own: Sets, overall: Sets, q: int, places: Ints, ids: Ints, sums: Floats) -> int:
    """Fill the habit sums of query `q`. Returns the number of rows."""
    count = 0
    left = np.ones(len(DECAYS), np.float32)
    for which in range(own.bounds[q], own.bounds[q + 1]):
        age, size = which - own.bounds[q], own.starts[which + 1] - own.starts[which]
        for at in range(own.starts[which], own.starts[which + 1]):
            count = _admit(own.items[at], count, places, ids)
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
            count = _admit(overall.items[at], count, places, ids)
            place = places[overall.items[at]] - 1
            sums[place, ANY_LAST] += which == overall.bounds[q]
            sums[place, ANY_FAST] += fast
            sums[place, ANY_SLOW] += slow
        fast, slow = max(fast * 0.6, 1e-12), slow * DECAYS[2]
    return count


@lean_kernel
def _choose_sources(count: int, sums: Floats, values: Floats, chosen: Ints, weights: Floats) -> int:
    """Fill `chosen` with the rows whose links are followed, and `weights` with their shares: last, recent and all."""
    for row in range(count):
        values[row] = sums[row, ANY_SLOW] + sums[row, RECENT]
    sources = largest(values, count, chosen)
    for at in range(sources):
        row = chosen[at]
        weights[at, 0], weights[at, 1], weights[at, 2] = sums[row, ANY_LAST], sums[row, ANY_FAST], values[row]
    for kind in range(3):
        total = 1e-9
        for at in range(sources):
            total += weights[at, kind]
        for at in range(sources):
            weights[at, kind] /= total
    return sources


@lean_kernel
def _raise(item: int, amount: float, blends: Floats, touched: Ints, count: int) -> int:
    """Add to an item's blend. Returns how many items have one."""
    touched[count] = item
    count += blends[item] == 0
    blends[item] += np.float32(amount) + np.float32(1e-20)
    return count


@lean_kernel
def _run(table: ItemLinks, item: int) -> tuple[int, int]:
    """Where an item's links lie. One that came after the fit has none."""
    last = len(table.starts) - 1
    return table.starts[min(item, last)], table.starts[min(item + 1, last)]


@lean_kernel
def _propose(table: ItemLinks, item: int, weight: float, blends: Floats, touched: Ints, count: int) -> int:
    start, end = _run(table, item)
    for at in range(start, end):
        if table.targets[at] != item:
            count = _raise(table.targets[at], np.float32(weight) * table.strengths[at], blends, touched, count)
    return count


@lean_kernel
def _sum_links(
    table: ItemLinks, column: int, sources: Ints, weights: Floats, places: Ints, ids: Ints, sums: Floats
) -> None:
    for source in range(len(sources)):
        item, last = ids[sources[source]], weights[source, 0]
        start, end = _run(table, item)
        for at in range(start, end):
            row, strength = places[table.targets[at]] - 1, table.strengths[at]
            # One subject is enough for a link of `near`, so that to an own item may be the subject's own doing.
            if row >= 0 and table.targets[at] != item and not (column == NEAR and sums[row, ANY_SLOW]):
                sums[row, FROM_LAST + column] += last * strength
                sums[row, FROM_RECENT + column] += weights[source, 1] * strength
                sums[row, FROM_ALL + column] += weights[source, 2] * strength
                sums[row, STRONGEST + column] = max(sums[row, STRONGEST + column], strength)
                if last:
                    sums[row, STRONGEST_LAST + column] = max(sums[row, STRONGEST_LAST + column], strength)


@lean_kernel
def _sum_given(table: ItemLinks, column: int, given: Ints, places: Ints, sums: Floats) -> None:
    for item in given:
        start, end = _run(table, item)
        for at in range(start, end):
            row, strength = places[table.targets[at]] - 1, table.strengths[at]
            if row >= 0:
                sums[row, FROM_GIVEN + column] += strength / len(given)
                sums[row, ALL_GIVEN + column] += np.log1p(200 * strength) / len(given)
                sums[row, SQUARES_GIVEN + column] += strength * strength
                sums[row, STRONGEST_GIVEN + column] = max(sums[row, STRONGEST_GIVEN + column], strength)
