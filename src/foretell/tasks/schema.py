"""What a graph's relations can join at all: their domains and ranges, and whether they loop, hold both ways or repeat.

A model's own score tells a true fact from a wrong one of the right kind. It has no reason to rank an absurd claim
below either, so `check` multiplies its probability by the claim's `agreement` with this schema.

An entity's *roles* are the directed relations of its edges. They stand in for the types that a table of facts lacks.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import scipy

from foretell.base.arrays import Bools, Floats, Ints, paired, parted, ranks_within
from foretell.base.kernels import kernel, lean_kernel, wide
from foretell.data.rows import Rows
from foretell.graph.adjacency import ABSENT, Adjacency, adjacency, edges_along, edges_of, find_edges, first_at_least
from foretell.graph.directed import backward, directed_count, forward
from foretell.graph.history import History
from foretell.learning.calibration import fit_logistic
from foretell.tasks.fitting import Validation

TERMS = 7
"""What a new role is judged by: see `_role_terms`."""

_PRIOR_WEIGHTS = (2.0, 1.0, 0.5, 0.5, 0.0, 0.5, 0.0)
_LEAST_WEIGHTS = (None, 0, 0, 0, 0, 0, 0)
_TELLING_ROLES = 256  # the commonest, by which an entity's other roles are judged
_MOST_ROLES = 256  # of one entity
_EXAMPLES = 10_000  # facts
# How many claims with each mistake are assumed to come with a true one.
_MISPLACED, _SWAPPED, _LOOPED, _SECOND = 0.1, 0.25, 0.02, 0.1
_FEWEST_VALID, _MOST_DOUBTED = 100, 0.005  # true validation facts, and the share of their ends
_PRIOR_MUTUAL, _PRIOR_LOOPS = 0.2, 0.005  # facts that each relation is credited with


class RoleCounts(NamedTuple):
    holders: Floats
    """[directed relations]: how many entities have each role."""
    novelty: Floats
    """[directed relations]: the chance that a further fact gives the role to an entity that lacks it."""
    pairs: Ints
    """Sorted `paired` keys of any role and a telling one. A telling role is paired with itself too."""
    together: Floats
    """How many entities have both roles of a pair."""
    entities: int

    @classmethod
    def of(cls, edges: "scipy.sparse.csr_array") -> Self:
        """From `edges_by_role`."""
        held = (edges > 0).astype(np.float32)
        holders = held.sum(axis=0)
        telling = np.sort(np.argsort(-holders, kind="stable")[:_TELLING_ROLES])
        both = (held.T @ held[:, telling]).tocoo()
        pairs = paired(both.row, telling[both.col])
        order = np.argsort(pairs)
        novelty = ((edges == 1).sum(axis=0) + 0.5) / (edges.sum(axis=0) + 1)
        entities = int(np.count_nonzero(np.diff(edges.indptr)))
        return cls(holders, novelty.astype(np.float32), pairs[order], both.data[order], entities)

    def suggested(self, most: int) -> "scipy.sparse.csr_array":
        """[directed relations]²: for each telling role, its holders' `most` commonest roles, and their shares."""
        role, telling = parted(self.pairs)
        order = np.lexsort((-self.together, telling))
        kept = order[ranks_within(telling[order]) <= most]
        shares = self.together[kept] / self.holders[telling[kept]]
        return scipy.sparse.csr_array((shares, (telling[kept], role[kept])), shape=(len(self.holders),) * 2)


def edges_by_role(graph: Adjacency, relations: int) -> "scipy.sparse.csr_array":
    """[entities, directed relations]: how many edges each entity has in each role."""
    graph = graph.packed()
    cells = np.ones(len(graph.relations), np.float32), (graph.owners(), graph.relations)
    return scipy.sparse.csr_array(cells, shape=(graph.entities, directed_count(relations)))


class Agreement(NamedTuple):
    """For each claim, the logarithms of five factors on its probability. Each is 0 where nothing is amiss."""

    subject: Floats
    """It is no subject of the relation, and unlike those that are."""
    object: Floats
    direction: Floats
    """The graph has the reverse, and the relation seldom holds both ways."""
    loop: Floats
    second: Floats
    """One end has another partner already, and the relation seldom gives it two."""

    @property
    def factor(self) -> Floats:
        return np.exp(np.sum(self, axis=0))


@dataclass(frozen=True)
class RelationSchema:
    """Counted at the fit. An entity's roles are read at each question, so new facts count at once."""

    roles: RoleCounts
    weights: Floats
    """[TERMS]: for the log-odds that an entity in a new role comes from a true fact, and not from a misplaced name."""
    facts: Floats
    """[relations]: how many there are of each."""
    mutual: Floats
    """[relations]: how many of them the graph also has the other way round."""
    loops: Floats

    @classmethod
    def fit(cls, history: History, seed: int, validation: Validation | None = None) -> Self:
        graph, rng = adjacency(history).packed(), np.random.default_rng(seed)
        facts = history.rows.take(np.unique(graph.events))
        looped = facts.subject == facts.object
        mutual = ~looped & (find_edges(graph, facts.object, forward(facts.relation), facts.subject) != ABSENT)
        counts = (
            np.bincount(facts.relation[some], minlength=history.relations).astype(np.float32)
            for some in (slice(None), mutual, looped)
        )
        schema = cls(RoleCounts.of(edges_by_role(graph, history.relations)), np.array(_PRIOR_WEIGHTS), *counts)

        true = facts.take(rng.permutation(facts.size)[:_EXAMPLES])
        true = true._replace(time=np.full(true.size, np.inf))
        false = misplaced(true, history, rng)
        false = false.take(find_edges(graph, false.subject, forward(false.relation), false.object) == ABSENT)
        terms = schema._terms(history, true.joined(false))[0].reshape(-1, TERMS)
        truth = np.tile(np.arange(true.size + false.size) < true.size, 2)
        trials, new = np.where(truth, 1, _MISPLACED * true.size / max(false.size, 1)), terms[:, 0] > 0
        weights = fit_logistic(terms[new], truth[new].astype(float), trials[new], _PRIOR_WEIGHTS, _LEAST_WEIGHTS)
        fitted = np.array(weights)
        if validation is not None and (valid := validation.true_rows).size >= _FEWEST_VALID:
            # Missing facts can be unlike the graph's own. Those that the user vouches for must pass.
            valid = valid.take(rng.permutation(valid.size)[:_EXAMPLES])
            odds = schema._terms(history, valid._replace(time=np.full(valid.size, np.inf)))[0] @ fitted
            fitted[0] -= min(np.quantile(odds, _MOST_DOUBTED), 0)
        return replace(schema, weights=fitted)

    def agreement(self, history: History, claims: Rows) -> Agreement:
        """By the facts from before each claim's time, other than itself. A relation that came later allows anything.

        A factor is the odds of a true fact against that kind of mistake, where those are less than even.
        """
        graph, times = adjacency(history), history.rows.time
        counted = (claims.relation >= 0) & (claims.relation < len(self.facts))
        relation = claims.relation * counted
        counted &= self.facts[relation] > 0

        def stated(rows: Rows) -> Bools:
            edges = find_edges(graph, rows.subject, forward(rows.relation), rows.object)
            return (edges != ABSENT) & (times[graph.events[edges * (edges != ABSENT)]] < rows.time)

        own, looped = stated(claims), (claims.subject == claims.object) & (claims.subject >= 0)
        reversed_ = stated(claims.turned()) & ~looped & bool(history.inverse_bit)
        facts = self.facts[relation] + 1
        mutual = (np.maximum(self.mutual[relation] - 2 * own, 0) + _PRIOR_MUTUAL) / facts
        loops = (np.maximum(self.loops[relation] - own, 0) + _PRIOR_LOOPS) / facts
        terms, held = self._terms(history, claims)
        repeats = 1 - self.roles.novelty[np.stack([forward(relation), backward(relation, history.inverse_bit)])]
        odds = (
            *(terms @ self.weights),
            reversed_ * np.log(mutual / _SWAPPED),
            looped * np.log(loops / _LOOPED),
            (held * np.log(np.maximum(repeats, 1e-6) / _SECOND)).min(axis=0),
        )
        return Agreement(*(np.minimum(each, 0, dtype=np.float64) * counted for each in odds))

    def _terms(self, history: History, claims: Rows) -> tuple[Floats, Bools]:
        """What `_role_terms` gives, with a first axis for the subjects and the objects."""
        graph, (subject, relation, other, time) = adjacency(history), claims
        near, far = (np.concatenate(pair, dtype=np.int64) for pair in ((subject, other), (other, subject)))
        role = np.concatenate([forward(relation), backward(relation, history.inverse_bit)], dtype=np.int64)
        terms, held = _role_terms(graph, history.rows.time, self.roles, near, role, far, np.tile(time, 2))
        return terms.reshape(2, -1, TERMS), held.reshape(2, -1)


def misplaced(facts: Rows, history: History, rng: np.random.Generator) -> Rows:
    """Each fact with any other two ends, with any other relation, and turned round. Some of these may be true."""
    subject, relation, other = (
        rng.choice(np.flatnonzero(known.first_seen < np.inf), facts.size).astype(np.int32)
        for known in history.known_ids.values()
    )
    claims = facts._replace(subject=subject, object=other).joined(facts._replace(relation=relation))
    return claims if history.layout.bipartite or history.layout.undirected else claims.joined(facts.turned())


@lean_kernel
def _has_edge(graph: Adjacency, times: Floats, low: int, high: int, but: int, time: float) -> bool:
    """Whether one of these edges, other than that to `but`, is from before `time`."""
    while low < high and (graph.others[low] == but or times[graph.events[low]] >= time):
        low += 1
    return low < high


@kernel
def _role_terms(
    graph: Adjacency, times: Floats, counts: RoleCounts, entities: Ints, roles: Ints, others: Ints, asked: Floats
) -> tuple[Floats, Bools]:
    """[N, TERMS], and whether each entity has the role by another fact. If so, or without a telling role, all are 0.

    The terms: 1; the mean, the least and the greatest log lift of the role, given one of the entity's own; the log of
    its best chance given one of them; the log of its novelty; and that of its holders, against the mean role's.
    """
    terms, usual = np.zeros((len(roles), TERMS)), counts.holders.sum() / max(np.count_nonzero(counts.holders), 1)
    held = np.zeros(len(roles), np.bool_)
    for i in range(len(roles)):
        entity, role, nobody = entities[i], roles[i], wide(-1)
        first, last = edges_along(graph, entity, role)
        held[i] = _has_edge(graph, times, first, last, others[i], asked[i])
        if held[i] or not 0 <= role < len(counts.holders):
            continue
        own = _has_edge(graph, times, first, last, nobody, asked[i])  # then the counts include this very claim
        holders = max(counts.holders[role] - own, 0)
        seen, total, least, greatest, chance = 0, 0.0, np.inf, -np.inf, 0.0
        low, end = edges_of(graph, entity)
        while low < end and seen < _MOST_ROLES:
            other = wide(graph.relations[low])
            high = first_at_least(graph.relations, low, end, other + 1)
            if other != role and _has_edge(graph, times, low, high, nobody, asked[i]):
                theirs = _together(counts, other, other) - 1
                if theirs >= 0:
                    both = max(_together(counts, role, other) - own, 0)
                    lift = np.log((both + 0.5) / (holders * theirs / counts.entities + 0.5))
                    seen, total, least, greatest = seen + 1, total + lift, min(least, lift), max(greatest, lift)
                    chance = max(chance, (both + 0.1) / (theirs + 2))
            low = high
        if seen:
            row = terms[i]
            row[0], row[1], row[2], row[3], row[4] = 1, total / seen, least, greatest, np.log(chance)
            row[5], row[6] = np.log(counts.novelty[role]), np.log((holders + 1) / (usual + 1))
    return terms, held


@lean_kernel
def _together(counts: RoleCounts, role: int, telling: int) -> float:
    key = role << 32 | telling
    at = first_at_least(counts.pairs, wide(0), len(counts.pairs), key)
    return counts.together[at] if at < len(counts.pairs) and counts.pairs[at] == key else 0.0
