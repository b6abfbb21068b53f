"""From a model's chances to each query's likeliest items, in bounded memory and on all cores."""

from typing import cast

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints, among, paired
from foretell.base.threads import chunks
from foretell.base.workers import cluster_map
from foretell.data.rows import OPEN, Rows
from foretell.graph.history import History
from foretell.graph.ranking import PADDING, Allowed, Ranking, TopK, top_k
from foretell.graph.sets import barred_self, participants, sequences
from foretell.tasks.next_set.popularity import popularity
from foretell.tasks.next_set.protocol import Inclusion, ItemPrior, SetCompleter, SetForecaster

CHUNK = 64  # queries

_LEAST, _MOST = np.float32(1e-30), np.float32(1 - 1e-6)


def next_items(
    model: SetForecaster,
    history: History,
    queries: Rows,
    k: int,
    barred: Allowed | None = None,
    given: Ints | None = None,
) -> tuple[TopK, Floats]:
    """Up to k items for each query with their log-probabilities, and the expected size of each next set.

    Only items that have been in a set are answers, and under a relation only those that have had it. With
    `given` [Q, G], the padded items that each set holds, the model must be a `SetCompleter`, and those are no answers.
    """
    asked = queries._replace(relation=np.maximum(queries.relation, OPEN))
    queries = asked._replace(time=history.as_of(asked.time))
    sizes = np.empty(queries.size)
    # Neighbours in a chunk then have about as many candidates, so that little of it is padding.
    order = np.argsort(np.subtract(*sequences(history).spans(queries)), kind="stable")

    def work(chunk: slice) -> tuple[TopK, Floats]:
        which = order[chunk]
        some = queries.take(which)
        if given is None:
            held, inclusion = np.empty(0, np.int64), model.include(history, asked.take(which))
        else:
            held = np.sort(paired(np.arange(len(which))[:, None], given[which]), None)
            inclusion = cast(SetCompleter, model).complete(history, asked.take(which), given[which])

        def allowed(positions: Ints, items: Ints) -> Bools:
            result = possible(history, some.take(positions), items) & ~among(paired(positions[:, None], items), held)
            return result if barred is None else result & ~barred(which[positions], items)

        found = _likeliest(inclusion, model.catalogue, history, some, k, allowed)
        return found._replace(query=which[found.query]), inclusion.size

    parts = chunks(queries.size, CHUNK)
    found = []
    for chunk, (likeliest, size) in zip(parts, cluster_map(work, parts, "Forecasting sets"), strict=True):
        found.append(likeliest)
        sizes[order[chunk]] = size
    return TopK.joined(found), sizes


def clip_chances(chances: Floats) -> Floats:
    """As float32 strictly between 0 and 1."""
    return np.clip(chances, _LEAST, _MOST, dtype=np.float32)


def possible(history: History, queries: Rows, items: Ints) -> Bools:
    """Which of `items` [Q, P] have been in a set, under the query's relation if it has one, and may be in this one."""
    # Positions do not order one subject's sets against another's, so there the weights may name any item.
    unordered = history.kind == "sequences"
    times = np.full(queries.size, np.inf) if unordered else queries.time
    known = participants(history).items.knows(items, times[:, None]) & (items != barred_self(history, queries)[:, None])
    chosen = np.flatnonzero(queries.relation >= 0)
    if history.relations > 1 and len(chosen):
        asked = queries._replace(time=times).take(chosen)
        known[chosen] &= popularity(history.index, asked, items[chosen])[..., -1] > 0
    return known


def _likeliest(
    inclusion: Inclusion, catalogue: ItemPrior, history: History, queries: Rows, k: int, allowed: Allowed
) -> TopK:
    """The top k among the scored items and the most popular of the others."""
    positions, segments = np.arange(queries.size), catalogue.segments(queries.relation)
    depth = k + inclusion.items.shape[1]
    listed = np.sort(paired(positions[:, None], inclusion.items), None)
    while True:
        others, weights = catalogue.top(segments, depth)
        others[among(paired(positions[:, None], others), listed)] = PADDING
        enough = (allowed(positions, others).sum(axis=1) >= k) | ((weights > 0).sum(axis=1) < depth)
        if enough.all():
            break
        depth *= 8
    items = np.hstack([inclusion.items, others, np.full((queries.size, 1), PADDING, np.int32)])
    chances = np.hstack([inclusion.chances, weights * inclusion.scale[:, None], np.zeros((queries.size, 1))])
    scores = np.where(items >= 0, np.log(clip_chances(chances)), np.float32(-np.inf))
    floor = np.log(clip_chances(catalogue.spare[segments] * inclusion.scale))
    return top_k(Ranking(items, scores, floor).checked(), k, participants(history).items, queries.time, allowed)
