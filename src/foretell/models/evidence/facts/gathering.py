"""From queries to the head's inputs: reach entities, order them by the blend, and describe the best."""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Array, Bools, Floats, Ints
from foretell.base.kernels import kernel, lean_kernel, wide
from foretell.base.threads import chunks, thread_map
from foretell.data.rows import OPEN, UNKNOWN, Rows, Side
from foretell.graph.adjacency import ABSENT, Adjacency, edges_along, edges_of, find_edge
from foretell.graph.directed import backward, forward, inverse
from foretell.graph.id_set import CAPACITY, admit, clear, id_set_size, member, new_id_set
from foretell.graph.paths import Avoid
from foretell.graph.ranking import PADDING
from foretell.learning.adagrad import dot
from foretell.learning.head import Inputs
from foretell.models.evidence.facts.candidates import (
    MOST_KNOWN,
    add_common_ends,
    add_peer_votes,
    apply_rules,
    blend,
    random_walk,
    rough_argsort,
)
from foretell.models.evidence.facts.describing import LINKS, compare_vectors, count_edges, mean_nearness
from foretell.models.evidence.facts.embedding import has_vector, query_vector
from foretell.models.evidence.facts.features import CHEAP_FEATURES, FEATURES
from foretell.models.evidence.facts.rules import Walks, new_walks
from foretell.models.evidence.facts.statistics import MOST_TRAITS, FactStatistics, trait_of, trait_score, traits_of
from foretell.tasks.claims import Proposals
from foretell.tasks.predict.ranker import oriented

_COLUMNS = len(FEATURES)
_CHUNK = 256
_LEAST_PRIOR = 1e-4
_LINKED = 0.02  # how much a linked entity counts in the blend, where missing facts seldom join linked entities
_ITSELF = 0.003  # the least blend of the given entity, which no path leads to


class FactQueries(NamedTuple):
    """Queries (given, directed relation, ?), as parallel arrays. Ids are int64, and may be UNKNOWN."""

    given: Ints
    relation: Ints
    target: Ints
    """An entity to describe whether or not it is a candidate, or OPEN. If it is a known answer, it is left out."""
    inductive: Bools
    """Whether to do without the vectors, traits and common ends. A known fact always does, as it has shaped them."""

    @classmethod
    def of(cls, given: Ints, relation: Ints, target: Ints, inductive: Bools | bool = False) -> "FactQueries":
        ids = (np.array(column, np.int64) for column in (given, relation, target))
        return cls._make([*ids, np.full(len(given), inductive)])

    @classmethod
    def both(
        cls, facts: Rows, inverse_bit: int, inductive: Bools | bool = False
    ) -> tuple["FactQueries", "FactQueries"]:
        """Each fact as a query for its object, and as one for its subject."""
        subject, relation, other, _ = facts
        forth, back = forward(relation), backward(relation, inverse_bit)
        return cls.of(subject, forth, other, inductive), cls.of(other, back, subject, inductive)

    def take(self, which: Ints | slice) -> "FactQueries":
        return FactQueries._make(column[which] for column in self)


class GraphView(NamedTuple):
    """The graph, and what else a query for one side needs of the history."""

    graph: Adjacency
    first_seen: Floats
    """Finite for the entities that can be answers."""
    recent: Ints
    """[n, 2] int32: (directed relation, end) of the latest facts that came after the fit."""

    @classmethod
    def unchanged(cls, graph: Adjacency, first_seen: Floats) -> "GraphView":
        """A graph that has not changed since its statistics were learned."""
        return cls(graph, first_seen, np.empty((0, 2), np.int32))


class Candidates(NamedTuple):
    """The rows of a query are "none of these", then the picked candidates, then the target."""

    inputs: Inputs
    priors: Floats
    """[Q, rows]: the logarithm of the blend. The head adds to it, so with little to learn from, the blend decides."""
    ids: Ints
    """[Q, listed] int32: the entities reached, other than known answers, best blend first. Padded with PADDING."""
    blends: Floats
    """[Q, listed]."""


def gather(
    view: GraphView, statistics: FactStatistics, queries: FactQueries, picks: Ints, candidates: int, listed: int
) -> Candidates:
    """List `listed` answers of each query, and describe those at the ranks `picks` [Q, P], all below `candidates`."""
    size, rows = len(picks), picks.shape[1] + 2
    features, tokens = np.zeros((size, rows), FEATURES.record), np.zeros((size, rows, LINKS), np.uint16)
    ids, blends = np.full((size, listed), PADDING, np.int32), np.zeros((size, listed), np.float32)
    # A name without history is described like an entity without facts.
    queries = queries._replace(target=np.where(queries.target == UNKNOWN, len(view.first_seen), queries.target))
    picks, found = np.array(picks, order="C"), np.zeros(CAPACITY, CHEAP_FEATURES.record)
    _gather(view, statistics, queries, picks, new_walks(), found, features, tokens, ids, blends)
    features["blend"][:, 0, 0] = np.maximum(1 - blends[:, :candidates].sum(axis=1), 0)
    features["none_of_these"][:, 0] = 1
    priors = np.log(features["blend"][..., 0] + np.float32(_LEAST_PRIOR))
    contexts = statistics.roles.slot_of(queries.relation)[:, None]
    return Candidates(Inputs(FEATURES.transformed(features), tokens, contexts), priors, ids, blends)


@lean_kernel
def edges_to_hide(graph: Adjacency, hide_pairs: bool, given: int, relation: int, target: int) -> Avoid:
    """What to leave out of the graph so that a target is not its own evidence."""
    if find_edge(graph, given, relation, target) == ABSENT:
        return Avoid(wide(UNKNOWN), wide(OPEN), wide(OPEN))
    return Avoid(given, wide(OPEN) if hide_pairs else relation, target)


@kernel
def _gather(
    view: GraphView,
    statistics: FactStatistics,
    queries: FactQueries,
    picks: Ints,
    walks: Walks,
    found: Array,
    features: Array,
    tokens: Ints,
    ids: Ints,
    blends: Floats,
) -> None:
    graph, roles, traits, embedding = view.graph, statistics.roles, statistics.traits, statistics.embedding
    members, cheap = new_id_set(), found.view(np.float32).reshape(CAPACITY, -1)
    columns = features.view(np.float32).reshape(*features.shape, _COLUMNS)
    values, allowed = np.empty(CAPACITY, np.float32), np.empty(CAPACITY, np.float32)
    order, asked = np.empty(CAPACITY, np.int32), np.empty((1, embedding.entities.shape[1]), np.float32)
    trait_ids = np.empty((2, MOST_TRAITS), np.int64)
    for q in range(len(picks)):
        given, relation, target = queries.given[q], queries.relation[q], queries.target[q]
        back = inverse(relation, graph.inverse_bit)
        avoid = edges_to_hide(graph, statistics.hide_pairs, given, relation, target)
        left_out = avoid.entity >= 0
        inductive = queries.inductive[q] or left_out
        use_vectors = not inductive and has_vector(embedding.entities, given) and 0 <= relation < len(embedding.turns)
        (first, last), (low, high) = edges_of(graph, given), edges_along(graph, given, relation)

        # Reach. The known answers take the first places, and the target joins last so that it changes nothing.
        for edge in range(low, high, (high - low) // MOST_KNOWN + 1):
            if graph.others[edge] != target:
                admit(members, graph.others[edge])
        known = wide(id_set_size(members))
        random_walk(graph, given, avoid, members, found)
        add_peer_votes(graph, relation, members, found, values, order)
        if not inductive:
            add_common_ends(roles, view.recent, relation, members, found)
        apply_rules(graph, statistics.rules, given, relation, avoid, known, walks, members, found)
        itself = admit(members, given) if first < last else -1
        reached = id_set_size(members)
        target_place = admit(members, target) if target >= 0 else -1
        size = id_set_size(members)

        # Order.
        if use_vectors:
            query_vector(embedding, given, relation, asked, wide(0))
        for place in range(size):
            entity = wide(member(members, place))
            allowed[place] = 1 if known <= place < reached and view.first_seen[entity] < np.inf else 0
            if high - low >= MOST_KNOWN and entity != target:
                allowed[place] *= find_edge(graph, given, relation, entity) == ABSENT
            if statistics.hide_pairs and found[place].walk_chance[0]:
                allowed[place] *= _LINKED
            if use_vectors and entity < len(embedding.entities):
                found[place].score[0] = dot(asked, wide(0), embedding.entities, entity)
        blend(found, allowed[:size], use_vectors, values)
        for place in range(size):
            value = max(values[place], _ITSELF * (place == itself))
            found[place].blend[0], values[place] = value * (allowed[place] or 1), value * allowed[place]
        count = target_rank = rough_argsort(values[:size], order)
        for rank in range(count):
            if rank < ids.shape[1]:
                ids[q, rank], blends[q, rank] = member(members, order[rank]), values[order[rank]]
            if order[rank] == target_place:
                target_rank = rank

        # Describe.
        own, back_trait = trait_ids[0, : traits_of(graph, traits, given, trait_ids[0])], trait_of(traits, back, given)
        for row in range(features.shape[1]):
            out = features[q, row]
            out.known_answers[0], out.given_degree[0] = high - low - left_out, last - first - left_out
            rank = picks[q, row - 1] if 0 < row <= picks.shape[1] else target_rank
            place = target_place if row > picks.shape[1] else order[rank] if row and rank < count else -1
            out.no_vector[0] = not use_vectors or (
                place >= 0 and not has_vector(embedding.entities, wide(member(members, place)))
            )
            if place < 0:
                continue
            entity, out.rank[0] = wide(member(members, place)), rank
            for column in range(cheap.shape[1]):
                columns[q, row, column] = cheap[place, column]
            count_edges(graph, roles, given, relation, entity, avoid, out, tokens[q, row])
            out.holders_near[0] = mean_nearness(graph, edges_along(graph, entity, back), given, members, found)
            out.neighbours_near[0] = mean_nearness(graph, edges_of(graph, entity), given, members, found)
            if not out.no_vector[0]:
                compare_vectors(graph, embedding, statistics.regions, roles, given, relation, entity, asked, out)
            trait = trait_of(traits, relation, entity)
            if trait >= 0 and not inductive:
                out.is_trait[0], out.trait[0] = 1, trait_score(traits, trait, own)
            if back_trait >= 0 and not inductive:
                others = trait_ids[1, : traits_of(graph, traits, entity, trait_ids[1])]
                out.is_inverse_trait[0], out.inverse_trait[0] = 1, trait_score(traits, back_trait, others)
        for place in range(size):
            for column in range(cheap.shape[1]):
                cheap[place, column] = 0
        clear(members)


def proposals(view: GraphView, statistics: FactStatistics, queries: Rows, side: Side, k: int) -> Proposals:
    """Each query's best answers by the blend alone, which costs half of what the head does."""
    asked = FactQueries.of(*oriented(queries, side, view.graph.inverse_bit)[:3])

    def some_of(chunk: slice) -> tuple[Ints, Floats]:
        picks = np.empty((chunk.stop - chunk.start, 0), np.int64)
        return gather(view, statistics, asked.take(chunk), picks, 0, k)[2:]

    return Proposals(*map(np.concatenate, zip(*thread_map(some_of, chunks(queries.size, _CHUNK)), strict=True)))


def answers_of(graph: Adjacency, queries: FactQueries, most: int) -> tuple[Ints, Ints]:
    """Up to `most` of each query's known answers, padded with PADDING, and how many it has."""
    ranges = [edges_along(graph, *query) for query in zip(*queries[:2], strict=True)]
    low, high = np.array(ranges, np.int64).T
    edges = low[:, None] + np.arange(min((high - low).max(), most))
    return np.where(edges < high[:, None], graph.others.take(edges, mode="clip"), np.int32(PADDING)), high - low
