"""`suggest`: the facts that a graph most likely lacks.

Judging every possible fact is out of reach, so three steps narrow them down: the places where a fact may be missing,
the model's cheap guesses for each, and `check` on the most promising guesses.
"""

from collections.abc import Mapping

import numpy as np

from foretell.base.arrays import Floats, Ints, among
from foretell.base.progress import track
from foretell.base.threads import chunks
from foretell.data.rows import OPEN, Rows, Side
from foretell.graph.adjacency import adjacency
from foretell.graph.directed import backward, forward, is_backward, relation_id
from foretell.graph.history import History
from foretell.graph.triples import first_rows, triple_keys
from foretell.tasks.check import Checker, Verdicts, verdicts_of
from foretell.tasks.claims import asks_for_object
from foretell.tasks.schema import RoleCounts, edges_by_role

_FEWEST_CHECKED, _CHECKED_FOR_EACH = 4000, 4  # guesses, and those for each suggestion that is wanted
_GUESSES, _MOST_GUESSES = 8, 1024  # for each place, and where there are few places
_LEAST_FIT = 0.2  # of a role that an entity lacks
_NEW_ROLES = 32  # that one role may suggest
_CHUNK = 8192  # places


def missing_facts(
    checker: Checker, history: History, k: int, only: Mapping[Side, Ints], denied: Rows
) -> tuple[Rows, Verdicts]:
    """Up to `k` facts that are neither known nor `denied`, likeliest first. `only` limits the ids on some sides."""
    undirected, room = history.layout.undirected, max(_FEWEST_CHECKED, _CHECKED_FOR_EACH * k)
    given, role, lacking = _places(history, only)
    turned = undirected and _named(only) == "object"  # roles have no direction there
    guesses = int(np.clip(room // max(len(given), 1), _GUESSES, _MOST_GUESSES))
    barred = np.sort(triple_keys(denied, undirected))
    best, promise = history.rows.take(slice(0)), np.empty(0)
    side: Side
    for side in ("object", "subject"):
        mine = np.flatnonzero((is_backward(role) | turned) == (side == "subject"))
        for chunk in track(chunks(len(mine), _CHUNK), "Looking for gaps"):
            places = mine[chunk]
            ends = given[places].astype(np.int32)
            queries = Rows(ends, relation_id(role[places]).astype(np.int32), ends, np.full(len(ends), history.until))
            ids, shares = checker.propose(history, queries.having(side, np.full_like(ends, OPEN)), side, guesses)
            query, rank = np.nonzero(np.isin(ids, only[side]) if side in only else ids >= 0)
            facts = queries.take(query).having(side, ids[query, rank])
            allowed = ~among(triple_keys(facts, undirected), barred)
            best = best.joined(facts.take(allowed))
            promise = np.append(promise, (shares[query, rank] * lacking[places][query])[allowed])
            order = np.argsort(-promise, kind="stable")
            order = order[np.sort(first_rows(best.take(order), undirected))][:room]
            best, promise = best.take(order), promise[order]
    probability, plausible = verdicts_of(checker, history, best)
    order = np.argsort(-probability, kind="stable")[:k]
    return best.take(order), Verdicts(probability[order], plausible[order])


def _named(only: Mapping[Side, Ints]) -> Side | None:
    """The end that is limited to the fewest entities, if either is."""
    return min((end for end in only if end != "relation"), key=lambda end: len(only[end]), default=None)


def _places(history: History, only: Mapping[Side, Ints]) -> tuple[Ints, Ints, Floats]:
    """Where facts may be missing: an entity, its role, and a number in proportion to how many it is expected to lack.

    That is each role that an entity has, and each that its other roles suggest. A relation is asked from one end.
    """
    edges = edges_by_role(adjacency(history, history.until), history.relations)
    counts, held = RoleCounts.of(edges), (edges > 0).astype(np.float32)
    relations = only.get("relation", np.arange(history.relations))
    named = _named(only)
    from_subject = asks_for_object(history)[relations] if named is None else named == "subject"
    roles = np.where(from_subject, forward(relations), backward(relations, history.inverse_bit))
    entities = np.arange(history.entities) if named is None else only[named]

    edges, held = edges[entities], held[entities]
    fit = (held @ counts.suggested(_NEW_ROLES)[:, roles]).multiply(1 / np.maximum(held.sum(axis=1), 1)[:, None]).tocsr()
    fit = fit.multiply(fit > (_LEAST_FIT if named is None else 0))
    new = (fit - fit.multiply(held[:, roles])).multiply(counts.novelty[roles])
    lacking = (new + edges[:, roles].multiply(1 - counts.novelty[roles])).tocoo()
    lacking.eliminate_zeros()
    return entities[lacking.row], roles[lacking.col], lacking.data
