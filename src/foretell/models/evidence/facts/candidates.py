"""The first stage: search outwards from the given entity, gather evidence on whatever is reached, and blend it.

Reached entities are numbered by the id set `members`, and `found` has a record of CHEAP_FEATURES for each. Every kernel
has a fixed budget, which bounds the cost of a query in a large graph and at a hub.
"""

import numpy as np

from foretell.base.arrays import Array, Floats, Ints
from foretell.base.kernels import kernel, lean_kernel, wide
from foretell.graph.adjacency import Adjacency, edges_along, edges_of
from foretell.graph.id_set import admit, id_set_size, member
from foretell.graph.paths import STOP, Avoid, avoids
from foretell.models.evidence.facts.features import HOPS
from foretell.models.evidence.facts.rules import (
    MOST_REACHED,
    MOST_STEPS,
    STEPS,
    FactRules,
    Walks,
    admit_if_room,
    distinct_ends,
    strength,
    walk,
)
from foretell.models.evidence.facts.statistics import Roles

MOST_KNOWN = 768  # known answers that correct the rules' confidence

_MOST_WALKED = 2400  # places that the random walk may fill
_FIRST_HOP = 768  # edges
_LEAST_PUSH = (0.0, 1 / 6000, 1 / 2500, 1 / 2500, 1 / 2500)  # for each edge; so a hop has at most 1 / this many
_PEERS = 40
_PEER_ANSWERS = 48
_PRIOR_ENDS = 8.0  # ends of this query that weigh as much as the rule's confidence over the whole graph
_BINS = 1024
_BLEND = (0.35, 0.25, 0.15, 0.08, 0.06, 0.03, 0.08)  # the weights of the kinds in `blend`, in its order


@kernel
def rough_argsort(values: Floats, order: Ints) -> int:
    """Write to `order` the places of the positive values, largest first to within 2%. Returns how many they are.

    It is a counting sort on the leading bits, for float32 values of at most 1.
    """
    bits = values.view(np.int32)
    starts = np.zeros(_BINS + 1, np.int32)
    for stage in range(2):
        for place in range(len(values)):
            if values[place] > 0:
                at = min(max((0x3F800000 - bits[place]) >> 18, 0), _BINS - 1)
                if stage:
                    order[starts[at]] = place
                starts[at + 1 - stage] += 1
        if not stage:
            for at in range(_BINS):
                starts[at + 1] += starts[at]
    return starts[_BINS]


@lean_kernel
def random_walk(graph: Adjacency, given: int, avoid: Avoid, members: Ints, found: Array) -> None:
    """A random walk along any relation, which never returns and stops where its chance is spread too thin."""
    low, high = edges_of(graph, given)
    stride = (high - low) // _FIRST_HOP + 1
    taken = 0
    for edge in range(low, high, stride):
        other = graph.others[edge]
        if other != given and not avoids(avoid, given, graph.relations[edge], other, graph.inverse_bit):
            found[admit(members, other)].walk_chance[0] += 1
            taken += 1
    for place in range(id_set_size(members) if taken else 0):
        found[place].walk_chance[0] /= taken
    for hop in range(1, HOPS):
        for place in range(id_set_size(members)):
            chance = found[place].walk_chance[hop - 1]
            if chance > _LEAST_PUSH[hop]:
                entity = member(members, place)
                low, high = graph.starts[entity], graph.stops[entity]
                chance /= high - low
                for edge in range(low, high if chance > _LEAST_PUSH[hop] else low):
                    if graph.others[edge] != given:
                        reached = admit_if_room(members, graph.others[edge], _MOST_WALKED)
                        if reached >= 0:
                            found[reached].walk_chance[hop] += chance


@lean_kernel
def nearness(found: Array, place: int) -> float:
    """The random walk's chances of ending at a member, halved for each further step. It is 0 for the place −1."""
    total = 0.0
    for hop in range(HOPS if place >= 0 else 0):
        total += found[place].walk_chance[hop] / (1 << hop)
    return total


@kernel
def add_peer_votes(graph: Adjacency, relation: int, members: Ints, found: Array, values: Floats, order: Ints) -> None:
    """The nearest entities that have the relation vote for their own answers."""
    size = id_set_size(members)
    for place in range(size):
        entity = member(members, place)
        values[place] = nearness(found, place) / (2 * np.sqrt(graph.stops[entity] - graph.starts[entity]))
    peers, total = 0, 0.0
    for rank in range(min(rough_argsort(values[:size], order), 10 * _PEERS)):
        low, high = edges_along(graph, member(members, order[rank]), relation)
        if low < high and peers < _PEERS:
            peers += 1
            weight = values[order[rank]]
            total += weight
            for edge in range(low, high, (high - low) // _PEER_ANSWERS + 1):
                place = admit_if_room(members, graph.others[edge], MOST_REACHED)
                if place >= 0:
                    found[place].peer_votes[0] += weight / np.sqrt(high - low)
                    found[place].peer_share[0] += 1
    for place in range(id_set_size(members) if peers else 0):
        found[place].peer_votes[0] /= total
        found[place].peer_share[0] /= peers + 1


@lean_kernel
def add_common_ends(roles: Roles, recent: Ints, relation: int, members: Ints, found: Array) -> None:
    """Add the relation's common ends, the entities that look like its ends, and its latest ends."""
    first = last = 0
    if 0 <= relation < len(roles.slots):
        first, last = roles.starts[relation], roles.starts[relation + 1]
    for at in range(first, last + len(recent)):
        if at < last or recent[at - last, 0] == relation:
            place = admit_if_room(members, roles.ends[at] if at < last else recent[at - last, 1], MOST_REACHED)
            if place >= 0:
                share = roles.shares[at] if at < last else 1 / (last - first + len(recent))
                found[place].answer_share[0] += max(share, 0)
                found[place].missing_role[0] += max(-share, 0)


@lean_kernel
def apply_rules(
    graph: Adjacency,
    rules: FactRules,
    given: int,
    relation: int,
    avoid: Avoid,
    known: int,
    walks: Walks,
    members: Ints,
    found: Array,
) -> None:
    """Add the ends of the relation's rules. The first `known` members are the known answers."""
    first, last = walk(graph, rules, given, relation, avoid, wide(MOST_STEPS), walks)
    for rule in range(first, last):
        count = distinct_ends(rules, rule, walks, members)
        hits, open_chance = 0, 1e-9
        for i in range(count):
            hits += walks.places[i] < known
            open_chance += walks.sums[i] * (walks.places[i] >= known)
        confidence = rules.confidence[rule]
        own = (hits + _PRIOR_ENDS * confidence) / (count + _PRIOR_ENDS)
        length = STEPS
        while rules.steps[rule, length - 1] == STOP:
            length -= 1
        for i in range(count):
            place = walks.places[i]
            if found[place].best_rule[0] == 0:
                found[place].best_rule[0] = confidence
            elif found[place].second_rule[0] == 0:
                found[place].second_rule[0] = confidence
            walked = rules.precision[rule] * walks.sums[i] / open_chance if place >= known else 0.0
            found[place].all_rules[0] += confidence
            found[place].all_paths[0] += confidence * walks.paths[i]
            found[place].rule_walks[0] += walked
            found[place].best_rule_walk[0] = max(found[place].best_rule_walk[0], walked)
            found[place].local_best_rule[0] = max(found[place].local_best_rule[0], own)
            found[place].local_rules[0] += own
            found[place].best_rule_by_length[length - 1] = max(found[place].best_rule_by_length[length - 1], confidence)
            found[place].rule_logit[0] += rules.weights[rule] * strength(walks.paths[i])


@kernel
def blend(found: Array, allowed: Floats, use_vectors: bool, values: Floats) -> None:
    """Write to `values` a mixture of each kind's shares, and turn the two logits into logarithms of shares.

    `allowed` says how much each row counts towards the totals.
    """
    size = len(allowed)
    score = logit = np.float32(-20)
    for place in range(size):
        if allowed[place]:
            score, logit = max(score, found[place].score[0]), max(logit, found[place].rule_logit[0])
    kinds = np.empty((size, len(_BLEND)), np.float32)
    totals = np.full(len(_BLEND), 1e-3, np.float32)
    for place in range(size):
        kinds[place, 0] = np.exp(min(max(found[place].score[0] - score, np.float32(-30)), np.float32(5))) * use_vectors
        kinds[place, 1] = np.exp(min(max(found[place].rule_logit[0] - logit, np.float32(-30)), np.float32(5)))
        kinds[place, 2] = found[place].rule_walks[0]
        kinds[place, 3] = found[place].peer_votes[0]
        kinds[place, 4] = nearness(found, place)
        kinds[place, 5] = found[place].answer_share[0]
        kinds[place, 6] = found[place].missing_role[0] * (np.sqrt(kinds[place, 0]) + kinds[place, 1])
        for kind in range(len(_BLEND)):
            totals[kind] += kinds[place, kind] * allowed[place]
    score, logit = score + np.log(totals[0]), logit + np.log(totals[1])
    for place in range(size):
        total = 1e-9
        for kind in range(len(_BLEND)):
            total += _BLEND[kind] * kinds[place, kind] / totals[kind]
        values[place] = total
        found[place].score_share[0] = max(found[place].score[0] - score, -16) * use_vectors
        found[place].rule_share[0] = max(found[place].rule_logit[0] - logit, -16)
