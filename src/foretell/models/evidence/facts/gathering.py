"""From questions to the head's inputs: reach entities, order them by the blend, and describe the best."""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import kernel, lean_kernel, wide
from foretell.data.rows import OPEN, UNKNOWN
from foretell.graph.adjacency import ABSENT, Adjacency, edges_along, edges_of, find_edge
from foretell.graph.id_set import CAPACITY, admit, clear, id_set_size, member, new_id_set
from foretell.graph.paths import Avoid
from foretell.graph.ranking import PADDING
from foretell.learning.head import Inputs
from foretell.models.evidence.facts import features as f
from foretell.models.evidence.facts.candidates import (
    MOST_KNOWN,
    add_pool,
    apply_rules,
    ask_peers,
    blend,
    descending,
    spread_out,
)
from foretell.models.evidence.facts.describing import LINKS, compare_vectors, count_edges, mean_nearness
from foretell.models.evidence.facts.embedding import dot, has_vector, pose
from foretell.models.evidence.facts.knowledge import FactQueries, FactStatistics, GraphView
from foretell.models.evidence.facts.rules import Walks, new_walks
from foretell.models.evidence.facts.traits import MOST_OWN, own_traits, support, trait_of

_LEAST_PRIOR = 1e-4
_LINKED = 0.02  # how much a linked entity counts in the blend, where missing facts seldom join linked entities
_ITSELF = 0.003  # the least blend of the given entity, which no path leads to


class Gathered(NamedTuple):
    """The rows of a question are "none of these", then the picked candidates, then the target."""

    inputs: Inputs
    priors: Floats
    """[Q, rows]: the logarithm of the blend. The head adds to it, so with little to learn from, the blend decides."""
    ids: Ints
    """[Q, listed] int32: the entities reached, other than known answers, best blend first. Padded with PADDING."""
    blends: Floats
    """[Q, listed]."""


def gather(
    scene: GraphView, knowledge: FactStatistics, questions: FactQueries, picks: Ints, candidates: int, listed: int
) -> Gathered:
    """`picks` [Q, P] are the ranks to describe, from among the first `candidates`."""
    size, rows = len(picks), picks.shape[1] + 2
    features, tokens = np.zeros((size, rows, f.COLUMNS), np.float32), np.zeros((size, rows, LINKS), np.uint16)
    ids, blends = np.full((size, listed), PADDING, np.int32), np.zeros((size, listed), np.float32)
    # A name without history is described like an entity without facts.
    questions = questions._replace(
        target=np.where(questions.target == UNKNOWN, len(scene.first_seen), questions.target)
    )
    _gather(scene, knowledge, questions, np.array(picks, order="C"), new_walks(), features, tokens, ids, blends)
    features[:, 0, f.BLEND] = np.maximum(1 - blends[:, :candidates].sum(axis=1), 0)
    features[:, 0, f.NONE_OF_THESE] = 1
    priors = np.log(features[..., f.BLEND] + np.float32(_LEAST_PRIOR))
    contexts = knowledge.roles.slot_of(questions.relation)[:, None]
    return Gathered(Inputs(f.scaled(features), tokens, contexts), priors, ids, blends)


@lean_kernel
def hidden(graph: Adjacency, hide_pairs: bool, given: int, relation: int, target: int) -> Avoid:
    """What to leave out of the graph so that a target is not its own evidence."""
    if find_edge(graph, given, relation, target) == ABSENT:
        return Avoid(wide(UNKNOWN), wide(OPEN), wide(OPEN))
    return Avoid(given, wide(OPEN) if hide_pairs else relation, target)


@kernel
def _gather(
    scene: GraphView,
    knowledge: FactStatistics,
    questions: FactQueries,
    picks: Ints,
    walks: Walks,
    features: Floats,
    tokens: Ints,
    ids: Ints,
    blends: Floats,
) -> None:
    graph, roles, traits, embedding = scene.graph, knowledge.roles, knowledge.traits, knowledge.embedding
    members, found = new_id_set(), np.zeros((CAPACITY, f.GATHERED), np.float32)
    values, allowed = np.empty(CAPACITY, np.float32), np.empty(CAPACITY, np.float32)
    order, asked = np.empty(CAPACITY, np.int32), np.empty((1, embedding.entities.shape[1]), np.float32)
    room = np.empty((2, MOST_OWN), np.int64)
    for q in range(len(picks)):
        given, relation, target = questions.given[q], questions.relation[q], questions.target[q]
        inverse, avoid = relation ^ graph.inverse_bit, hidden(graph, knowledge.hide_pairs, given, relation, target)
        left_out = avoid.entity >= 0
        blind = questions.blind[q] or left_out
        seeing = not blind and has_vector(embedding.entities, given) and 0 <= relation < len(embedding.turns)
        (first, last), (low, high) = edges_of(graph, given), edges_along(graph, given, relation)

        # Reach. The known answers take the first places, and the target joins last so that it changes nothing.
        for edge in range(low, high, (high - low) // MOST_KNOWN + 1):
            if graph.others[edge] != target:
                admit(members, graph.others[edge])
        known = wide(id_set_size(members))
        spread_out(graph, given, avoid, members, found)
        ask_peers(graph, relation, members, found, values, order)
        if not blind:
            add_pool(roles, scene.fresh, relation, members, found)
        apply_rules(graph, knowledge.rules, given, relation, avoid, known, walks, members, found)
        itself = admit(members, given) if first < last else -1
        reached = id_set_size(members)
        aim = admit(members, target) if target >= 0 else -1
        size = id_set_size(members)

        # Order.
        if seeing:
            pose(embedding, given, relation, asked, wide(0))
        for place in range(size):
            entity = wide(member(members, place))
            allowed[place] = 1 if known <= place < reached and scene.first_seen[entity] < np.inf else 0
            if high - low >= MOST_KNOWN and entity != target:
                allowed[place] *= find_edge(graph, given, relation, entity) == ABSENT
            if knowledge.hide_pairs and found[place, f.NEAR]:
                allowed[place] *= _LINKED
            if seeing and entity < len(embedding.entities):
                found[place, f.SCORE] = dot(asked, wide(0), embedding.entities, entity)
        blend(found, allowed[:size], seeing, values)
        for place in range(size):
            value = max(values[place], _ITSELF * (place == itself))
            found[place, f.BLEND], values[place] = value * (allowed[place] or 1), value * allowed[place]
        count = aim_rank = descending(values[:size], order)
        for rank in range(count):
            if rank < ids.shape[1]:
                ids[q, rank], blends[q, rank] = member(members, order[rank]), values[order[rank]]
            if order[rank] == aim:
                aim_rank = rank

        # Describe.
        own, back_trait = room[0, : own_traits(graph, traits, given, room[0])], trait_of(traits, inverse, given)
        for row in range(features.shape[1]):
            out = features[q, row]
            out[f.ANSWERS], out[f.GIVEN_DEGREE] = high - low - left_out, last - first - left_out
            rank = picks[q, row - 1] if 0 < row <= picks.shape[1] else aim_rank
            place = aim if row > picks.shape[1] else order[rank] if row and rank < count else -1
            out[f.NO_VECTOR] = not seeing or (
                place >= 0 and not has_vector(embedding.entities, wide(member(members, place)))
            )
            if place < 0:
                continue
            entity, out[f.RANK] = wide(member(members, place)), rank
            for column in range(f.GATHERED):
                out[column] = found[place, column]
            count_edges(graph, roles, given, relation, entity, avoid, out, tokens[q, row])
            out[f.HOLDERS_NEAR] = mean_nearness(graph, edges_along(graph, entity, inverse), given, members, found)
            out[f.NEIGHBOURS_NEAR] = mean_nearness(graph, edges_of(graph, entity), given, members, found)
            if not out[f.NO_VECTOR]:
                compare_vectors(graph, embedding, knowledge.regions, roles, given, relation, entity, asked, out)
            trait = trait_of(traits, relation, entity)
            if trait >= 0 and not blind:
                out[f.IS_TRAIT], out[f.TRAIT] = 1, support(traits, trait, own)
            if back_trait >= 0 and not blind:
                out[f.IS_BACK_TRAIT] = 1
                out[f.BACK_TRAIT] = support(traits, back_trait, room[1, : own_traits(graph, traits, entity, room[1])])
        for place in range(size):
            for column in range(f.GATHERED):
                found[place, column] = 0
        clear(members)


def answers_of(graph: Adjacency, questions: FactQueries, most: int) -> tuple[Ints, Ints]:
    """Up to `most` of each question's known answers, padded with PADDING, and how many it has."""
    ranges = [edges_along(graph, *question) for question in zip(*questions[:2], strict=True)]
    low, high = np.array(ranges, np.int64).T
    edges = low[:, None] + np.arange(min((high - low).max(), most))
    return np.where(edges < high[:, None], graph.others.take(edges, mode="clip"), np.int32(PADDING)), high - low
