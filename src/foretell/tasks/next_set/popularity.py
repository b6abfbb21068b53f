"""How often everyone has had each item: counted at the fit, or as of a time on a shared clock."""

import math

import numpy as np

from foretell.base.arrays import Floats, Ints, paired, parted
from foretell.base.kernels import kernel
from foretell.data.rows import OPEN, Rows
from foretell.graph.chains import SCALES, Chains, before
from foretell.graph.directed import backward, forward
from foretell.graph.history import History
from foretell.graph.index import Index, key
from foretell.graph.ranking import PADDING
from foretell.graph.sets import Sets
from foretell.tasks.next_set.protocol import ItemPrior

_DRAWS = 256  # events that stand for everyone's latest
_WINDOW = 16_384  # events that they are drawn from


def item_prior(sets: Sets, relations: Ints, weights: Floats) -> ItemPrior:
    """The share of sets that hold each item, given each query's relation (or OPEN) and each set's weight."""
    segment = relations[sets.query].astype(np.int64) + 1
    totals = np.bincount(segment, weights, 1) + 1
    keys, which = np.unique(paired(segment[sets.holder], sets.items), return_inverse=True)
    unseen = 0.2 * (weights.mean() if len(weights) else 1)
    counts = np.bincount(which, weights[sets.holder]) + unseen
    segments, items = parted(keys)
    return ItemPrior.of(segments, items, counts / totals[segments], unseen / totals)


def population_queries(history: History, queries: Rows, related: bool) -> Rows | None:
    """The queries for counting all subjects' events, or None where no shared clock orders those.

    `related` says whether the fit saw several relations. If not, its one relation tells items from subjects.
    """
    if history.kind == "sequences":
        return None
    return queries if related else queries._replace(relation=np.maximum(queries.relation, 0))


def popularity(index: Index, queries: Rows, items: Ints) -> Floats:
    """[Q, P, SCALES + 1]: the share of events that have each item, fading at each scale and then unfaded.

    Only events of the query's relation count, from strictly before its time.
    """
    chains = (index.by_entity, index.all_events, index.by_role, index.by_relation)
    return _popularity(chains, index.rates, index.inverse_bit, queries, np.ascontiguousarray(items))


def latest_items(index: Index, queries: Rows) -> Ints:
    """[Q, draws]: the items of evenly spaced events among everyone's latest, padded."""
    return _latest_items(index.all_events, index.by_relation, queries)


@kernel
def _popularity(chains: tuple[Chains, ...], rates: Floats, inverse_bit: int, queries: Rows, items: Ints) -> Floats:
    found = np.zeros((items.shape[0], items.shape[1], SCALES + 1), np.float32)
    for q in range(len(items)):
        relation, time = queries.relation[q], queries.time[q]
        any_relation = relation < 0
        own, everyone = (chains[0], chains[1]) if any_relation else (chains[2], chains[3])
        pattern = key(OPEN, OPEN if any_relation else forward(relation), OPEN)
        low, high = before(everyone.slots, everyone.entries, pattern, time)
        if high == low:
            continue
        latest = everyone.entries[high - 1]
        for place in range(items.shape[1]):
            if items[q, place] >= 0:
                pattern = key(items[q, place], OPEN if any_relation else backward(relation, inverse_bit), OPEN)
                start, end = before(own.slots, own.entries, pattern, time)
                if end > start:
                    entry = own.entries[end - 1]
                    for scale in range(SCALES):
                        faded = math.exp(max((entry.time - latest.time) * rates[scale], -40.0))
                        found[q, place, scale] = entry.counts[scale] * faded / latest.counts[scale]
                    found[q, place, SCALES] = (end - start) / (high - low)
    return found


@kernel
def _latest_items(everything: Chains, by_relation: Chains, queries: Rows) -> Ints:
    found = np.empty((len(queries.time), _DRAWS), np.int32)
    for q in range(len(found)):
        relation = queries.relation[q]
        chains = everything if relation < 0 else by_relation
        pattern = key(OPEN, OPEN if relation < 0 else forward(relation), OPEN)
        start, end = before(chains.slots, chains.entries, pattern, queries.time[q])
        step = max(1, min((end - start) // 8, _WINDOW) // _DRAWS)
        for draw in range(_DRAWS):
            at = end - 1 - draw * step
            found[q, draw] = chains.entries[at].other if at >= start else PADDING
    return found
