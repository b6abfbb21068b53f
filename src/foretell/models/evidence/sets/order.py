"""What has followed the same last sets: a Markov chain of several orders that also knows how long each step took.

A context is a hash of a subject's last few sets, in which the start of its sequence counts as a set. The table keeps
the items that came next in the latest cases of each context, with their waits. A query that has already waited for
some time can then count only the cases that waited as long.
"""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Array, Floats, Ints, ranks_within, spans
from foretell.base.kernels import kernel
from foretell.graph.sets import Sets

ORDERS = (1, 2, 3, 6)
"""How many last sets a context has."""
COUNTS = HITS, CASES, LATE_HITS, LATE_CASES = 0, 1, 2, 3
"""For each order: the cases that had the item and all cases, then the same among those that waited as long."""

_CASES = 3, 1024  # of a context: at least and at most
_SHRINK, _LATE_SHRINK = 5, 2  # cases that the estimate of the order below is worth
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Successors(NamedTuple):
    contexts: Ints
    """Sorted, and below 2⁶²."""
    starts: Ints
    """Where each context's entries begin. An entry is one item of one case."""
    items: Ints
    waits: Floats
    weights: Floats
    """Of the entry's case."""
    sizes: Floats
    """How many entries its case has."""

    @classmethod
    def of(cls, sets: Sets, segments: Ints, weights: Floats) -> "Successors":
        """From each query's segment of the catalogue, and each set's weight. The heaviest cases are kept."""
        query = sets.query
        after = np.arange(1, len(query) + 1)
        waits = np.where(after < sets.bounds[query + 1], sets.first - np.roll(sets.last, -1), np.inf)
        heaviest = np.argsort(-weights, kind="stable")
        keys = _contexts(sets, after, query, segments)[heaviest].ravel()
        order = np.argsort(keys, kind="stable")
        keys, cases = keys[order], heaviest[order // len(ORDERS)]
        rank = ranks_within(keys)
        kept = (rank <= _CASES[1]) & (rank + np.searchsorted(keys, keys, "right") - np.arange(len(keys)) > _CASES[0])
        keys, cases, first = keys[kept], cases[kept], rank[kept] == 1
        sizes = sets.sizes[cases]
        context = np.cumsum(first) - 1
        weights = weights[cases] * (np.bincount(context) / np.bincount(context, weights[cases]))[context]
        starts = np.append((np.cumsum(sizes) - sizes)[first], sizes.sum())
        entries = (np.repeat(values, sizes).astype(np.float32) for values in (waits[cases], weights, sizes))
        return cls(keys[first], starts, sets.items[spans(sets.starts[cases], sizes)], *entries)

    @classmethod
    def empty(cls) -> "Successors":
        return cls(np.empty(0, np.int64), np.zeros(1, np.int64), np.empty(0, np.int32), *np.empty((3, 0), np.float32))

    def counts(self, sets: Sets, segments: Ints, waited: Floats, items: Ints, entities: int) -> Floats:
        """[COUNTS, ORDERS, Q, C] for `items` [Q, C], after each query's latest `sets` and the time it has `waited`."""
        keys = _contexts(sets, sets.bounds[:-1], np.arange(len(items)), segments)
        place = np.searchsorted(self.contexts, keys)
        known = self.contexts.take(place, mode="clip") == keys if len(self.contexts) else place < 0
        scratch = np.zeros(entities, np.int32)
        return _tally(self, np.where(known, place, -1), waited.astype(np.float32), np.ascontiguousarray(items), scratch)


def chances(counts: Floats, prior: Floats) -> list[Floats]:
    """An estimate for each order, shrunk towards the one below it and at last to `prior`; then one given the wait."""
    found = [prior]
    for hits, cases in zip(counts[HITS], counts[CASES], strict=True):
        found.append((hits + _SHRINK * found[-1]) / (cases + _SHRINK))
    late = found[-1]
    for hits, cases in zip(counts[LATE_HITS], counts[LATE_CASES], strict=True):
        late = (hits + _LATE_SHRINK * late) / (cases + _LATE_SHRINK)
    return [*found[1:], late]


def _contexts(sets: Sets, latest: Ints, query: Ints, segments: Ints) -> Ints:
    """[N, ORDERS] for the sets of each `query` from the one at `latest` back."""
    sums = np.cumsum(_mixed(np.append(-1, sets.items)))[sets.starts]
    signatures, ends = np.append(np.diff(sums), np.uint64(0)), sets.bounds[query + 1]
    state, found = _mixed(segments[query]), []
    for back in range(ORDERS[-1]):
        state = _mixed(state ^ signatures[np.where(latest + back < ends, latest + back, -1)])
        found += [state] * (back + 1 in ORDERS)
    return (np.stack(found, axis=1) >> np.uint64(2)).astype(np.int64)


def _mixed(values: Array) -> Array:
    mixed = (values.astype(np.uint64) + _MIXER) * _MIXER
    mixed = (mixed ^ mixed >> np.uint64(32)) * _MIXER
    return mixed ^ mixed >> np.uint64(29)


@kernel
def _tally(table: Successors, contexts: Ints, waited: Floats, items: Ints, columns: Ints) -> Floats:
    """`columns` is zeroed scratch for all ids."""
    found = np.zeros((len(COUNTS), len(ORDERS), items.shape[0], items.shape[1]), np.float32)
    hits = np.empty((2, items.shape[1] + 1), np.float32)  # the first column takes the items that are not asked about
    for q in range(len(items)):
        for column in range(items.shape[1]):
            if items[q, column] >= 0:
                columns[items[q, column]] = column + 1
        for order in range(len(ORDERS)):
            if contexts[q, order] < 0:
                continue
            hits[:] = 0
            cases = late_cases = 0.0
            for at in range(table.starts[contexts[q, order]], table.starts[contexts[q, order] + 1]):
                weight = table.weights[at]
                late = weight * (table.waits[at] >= waited[q])
                hits[0, columns[table.items[at]]] += weight
                hits[1, columns[table.items[at]]] += late
                cases += weight / table.sizes[at]
                late_cases += late / table.sizes[at]
            for column in range(items.shape[1]):
                found[HITS, order, q, column], found[CASES, order, q, column] = hits[0, column + 1], cases
                found[LATE_HITS, order, q, column] = hits[1, column + 1]
                found[LATE_CASES, order, q, column] = late_cases
        for column in range(items.shape[1]):
            if items[q, column] >= 0:
                columns[items[q, column]] = 0
    return found
