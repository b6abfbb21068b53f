"""False claims to learn from, made from true facts by the mistakes that people and programs make."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints, among
from foretell.data.rows import OPEN, Rows, Side
from foretell.graph.history import History
from foretell.graph.triples import fans, fillers, triple_keys
from foretell.tasks.schema import RelationSchema

_DRAWS = 12  # for one false fact; the last few may take an entity from any relation
_NEAR_MISSES, _WRONG_RELATIONS, _SWAPS = 0.4, 0.1, 0.1  # shares of all claims. `false_facts` makes the rest
_EVENNESS = 0.5  # with 1, each relation would get as many false claims as any other
_NEAR = 12  # answers, among which a near miss is drawn
_RELATION_DRAWS = 20  # for each claim that is wanted, as most relations do not suit a fact's ends
_DENIED_SHARE, _DENIED_REPEATS = 0.5, 8


class Proposals(NamedTuple):
    """For each query, answers that the graph lacks, best first."""

    ids: Ints
    """[Q, k], padded with PADDING."""
    shares: Floats
    """[Q, k]: the chance of each, if exactly one answer is missing."""


Propose = Callable[[Rows, Side, int], Proposals]
"""From queries, their open side and k."""


def wrong_claims(
    facts: Rows, history: History, true: Rows, schema: RelationSchema, propose: Propose, rng: np.random.Generator
) -> Rows:
    """About as many false claims as `facts`, which the graph behind `propose` lacks. None is in `true`.

    A claim has a wrong end that the model itself finds likely, any wrong end of the right kind, a wrong relation, or
    its ends swapped. Absurd claims are left to the `schema`. They would only make the others look better.
    """
    layout = history.layout
    known = np.sort(triple_keys(true, layout.undirected))

    def false(claims: Rows, share: float) -> Rows:
        claims = claims.take(~among(triple_keys(claims, layout.undirected), known))
        claims = claims.take(schema.agreement(history, claims).factor > 0.5)
        return claims.take(rng.permutation(claims.size)[: int(share * facts.size)])

    if not facts.size:
        return facts
    relabelled = facts.take(rng.integers(0, facts.size, int(_RELATION_DRAWS * _WRONG_RELATIONS * facts.size)))
    relations = rng.choice(np.unique(history.rows.relation), relabelled.size)
    made = false(relabelled._replace(relation=relations), _WRONG_RELATIONS)
    if not layout.bipartite:
        made = made.joined(false(facts.turned(), _SWAPS))
    made = made.joined(false(_near_misses(facts, history, propose, rng), _NEAR_MISSES))
    others = _drawn(facts, facts.size - made.size, rng)
    return made.joined(false_facts(others, history.rows, true, layout.undirected, rng))


def _drawn(facts: Rows, count: int, rng: np.random.Generator) -> Rows:
    """Rare relations get more than their share, or there would be nothing to learn their limits from."""
    weights = np.bincount(facts.relation)[facts.relation] ** -_EVENNESS
    return facts.take(rng.choice(facts.size, count, p=weights / weights.sum()))


def _near_misses(facts: Rows, history: History, propose: Propose, rng: np.random.Generator) -> Rows:
    drawn = _drawn(facts, int(1.1 * _NEAR_MISSES * facts.size), rng)
    of_object, made = asks_for_object(history)[drawn.relation], facts.take(slice(0))
    sides: dict[Side, Rows] = {"object": drawn.take(of_object), "subject": drawn.take(~of_object)}
    for side, some in sides.items():
        if some.size:
            ids = propose(history.as_known(some.having(side, np.full(some.size, OPEN, np.int32))), side, _NEAR).ids
            ends = ids[np.arange(some.size), rng.integers(0, np.maximum((ids >= 0).sum(axis=1), 1))]
            made = made.joined(some.having(side, ends).take(ends >= 0))
    return made


def asks_for_object(history: History) -> Bools:
    """For each relation, whether the object is the end with fewer values: the town, in "born in"."""
    objects, subjects = fans(history.rows, history.relations)
    return objects <= subjects


def denied_examples(denied: Rows | None, generated: int, rng: np.random.Generator) -> Rows | None:
    """The facts that the user rejected, to stand beside so many generated claims. A few count several times each."""
    if denied is None or not denied.size:
        return None
    count = min(_DENIED_REPEATS * denied.size, int(_DENIED_SHARE * generated))
    return denied.take(np.resize(rng.permutation(denied.size), count))


def false_facts(facts: Rows, graph: Rows, true: Rows, undirected: bool, rng: np.random.Generator) -> Rows:
    """For each of `facts`, one that differs at one end, is not in `true`, and is not absurd.

    The new end stands at that end of the same relation somewhere in `graph`. It is drawn by frequency half of the
    time and evenly otherwise, so an entity's popularity does not give a false fact away. A fact for which no draw
    succeeds is left out.
    """
    known = np.sort(triple_keys(true, undirected))
    order = np.argsort(graph.relation, kind="stable")
    pools = [
        pool
        for ends in (graph.subject, graph.object)
        for pool in ((graph.relation[order], ends[order]), fillers(graph, ends))
    ]
    made = facts.take(np.arange(facts.size))
    pending = np.arange(facts.size)
    for draw in range(_DRAWS):
        trial = facts.take(pending)
        choice = rng.integers(0, len(pools), trial.size)
        for place, (relations, entities) in enumerate(pools):
            mine = np.flatnonzero(choice == place)
            low, high = (np.searchsorted(relations, trial.relation[mine], side) for side in ("left", "right"))
            anywhere = (low == high) | (3 * draw >= 2 * _DRAWS)
            drawn = entities[rng.integers(np.where(anywhere, 0, low), np.where(anywhere, len(entities), high))]
            (trial.subject if place < 2 else trial.object)[mine] = drawn
        made.subject[pending], made.object[pending] = trial.subject, trial.object
        pending = pending[among(triple_keys(trial, undirected), known) | (trial.subject == trial.object)]
    return made.take(np.setdiff1d(np.arange(facts.size), pending))
