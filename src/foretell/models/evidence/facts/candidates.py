"""The first stage: spread out from the given entity, gather evidence on whatever is reached, and blend it.

Reached entities are numbered by a tally, and `found` has a row of features for each. Every kernel here has a fixed
budget, so a question costs no more in a large graph, or at a hub, than that.
"""

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import kernel, lean_kernel, wide
from foretell.graph.adjacency import Adjacency, edges_along, edges_of
from foretell.graph.id_set import admit, id_set_size, member
from foretell.graph.paths import STOP, Avoid, avoids
from foretell.models.evidence.facts import features as f
from foretell.models.evidence.facts.roles import Roles
from foretell.models.evidence.facts.rules import (
    BUDGET,
    ROOM,
    STEPS,
    FactRules,
    Walks,
    distinct_ends,
    meet,
    strength,
    walk,
)

MOST_KNOWN = 768  # known answers that correct the rules' confidence

_NEAR_ROOM = 2400  # places that the random walk may fill
_FIRST_HOP = 768  # edges
_LEAST_PUSH = (0.0, 1 / 6000, 1 / 2500, 1 / 2500, 1 / 2500)  # for each edge; so a hop has at most 1 / this many
_PEERS = 40
_PEER_ANSWERS = 48
_OWN_DOUBT = 8.0  # how many of a query's own ends count as much as the rule's record
_BINS = 1024
_BLEND = (0.35, 0.25, 0.15, 0.08, 0.06, 0.03, 0.08)  # the weights of the kinds in `blend`, in its order


@kernel
def descending(values: Floats, order: Ints) -> int:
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
def spread_out(graph: Adjacency, given: int, avoid: Avoid, members: Ints, found: Floats) -> None:
    """A random walk along any relation, which never returns and stops where its chance is spread too thin."""
    low, high = edges_of(graph, given)
    stride = (high - low) // _FIRST_HOP + 1
    taken = 0
    for edge in range(low, high, stride):
        other = graph.others[edge]
        if other != given and not avoids(avoid, given, graph.relations[edge], other, graph.inverse_bit):
            found[admit(members, other), f.NEAR] += 1
            taken += 1
    for place in range(id_set_size(members) if taken else 0):
        found[place, f.NEAR] /= taken
    for hop in range(1, f.HOPS):
        for place in range(id_set_size(members)):
            chance = found[place, f.NEAR + hop - 1]
            if chance > _LEAST_PUSH[hop]:
                entity = member(members, place)
                low, high = graph.starts[entity], graph.stops[entity]
                chance /= high - low
                for edge in range(low, high if chance > _LEAST_PUSH[hop] else low):
                    if graph.others[edge] != given:
                        reached = meet(members, graph.others[edge], _NEAR_ROOM)
                        if reached >= 0:
                            found[reached, f.NEAR + hop] += chance


@lean_kernel
def nearness(found: Floats, place: int) -> float:
    total = 0.0
    for hop in range(f.HOPS if place >= 0 else 0):
        total += found[place, f.NEAR + hop] / (1 << hop)
    return total


@kernel
def ask_peers(graph: Adjacency, relation: int, members: Ints, found: Floats, values: Floats, order: Ints) -> None:
    """The nearest entities that have the relation vote for their own answers."""
    size = id_set_size(members)
    for place in range(size):
        entity = member(members, place)
        values[place] = nearness(found, place) / (2 * np.sqrt(graph.stops[entity] - graph.starts[entity]))
    peers, total = 0, 0.0
    for rank in range(min(descending(values[:size], order), 10 * _PEERS)):
        low, high = edges_along(graph, member(members, order[rank]), relation)
        if low < high and peers < _PEERS:
            peers += 1
            weight = values[order[rank]]
            total += weight
            for edge in range(low, high, (high - low) // _PEER_ANSWERS + 1):
                place = meet(members, graph.others[edge], ROOM)
                if place >= 0:
                    found[place, f.PEER_VOTES] += weight / np.sqrt(high - low)
                    found[place, f.PEER_SHARE] += 1
    for place in range(id_set_size(members) if peers else 0):
        found[place, f.PEER_VOTES] /= total
        found[place, f.PEER_SHARE] /= peers + 1


@lean_kernel
def add_pool(roles: Roles, fresh: Ints, relation: int, members: Ints, found: Floats) -> None:
    """The relation's usual ends, and its latest ones."""
    first = last = 0
    if 0 <= relation < len(roles.slots):
        first, last = roles.starts[relation], roles.starts[relation + 1]
    for at in range(first, last + len(fresh)):
        if at < last or fresh[at - last, 0] == relation:
            place = meet(members, roles.ends[at] if at < last else fresh[at - last, 1], ROOM)
            if place >= 0:
                share = roles.shares[at] if at < last else 1 / (last - first + len(fresh))
                found[place, f.POOLED if share > 0 else f.LACKING] += abs(share)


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
    found: Floats,
) -> None:
    """The first `known` places of the tally are the known answers."""
    first, last = walk(graph, rules, given, relation, avoid, wide(BUDGET), walks)
    for rule in range(first, last):
        count = distinct_ends(rules, rule, walks, members)
        hits, open_chance = 0, 1e-9
        for i in range(count):
            hits += walks.places[i] < known
            open_chance += walks.sums[i] * (walks.places[i] >= known)
        confidence = rules.confidence[rule]
        own = (hits + _OWN_DOUBT * confidence) / (count + _OWN_DOUBT)
        length = STEPS
        while rules.steps[rule, length - 1] == STOP:
            length -= 1
        for i in range(count):
            place = walks.places[i]
            if found[place, f.BEST_RULE] == 0:
                found[place, f.BEST_RULE] = confidence
            elif found[place, f.SECOND_RULE] == 0:
                found[place, f.SECOND_RULE] = confidence
            walked = rules.precision[rule] * walks.sums[i] / open_chance if place >= known else 0.0
            found[place, f.ALL_RULES] += confidence
            found[place, f.ALL_PATHS] += confidence * walks.paths[i]
            found[place, f.RULE_WALKS] += walked
            found[place, f.BEST_RULE_WALK] = max(found[place, f.BEST_RULE_WALK], walked)
            found[place, f.OWN_BEST_RULE] = max(found[place, f.OWN_BEST_RULE], own)
            found[place, f.OWN_RULES] += own
            found[place, f.BY_LENGTH + length - 1] = max(found[place, f.BY_LENGTH + length - 1], confidence)
            found[place, f.RULE_LOGIT] += rules.weights[rule] * strength(walks.paths[i])


@kernel
def blend(found: Floats, allowed: Floats, seeing: bool, values: Floats) -> None:
    """Write to `values` a mixture of each kind's shares, and turn the two logits into logarithms of shares.

    `allowed` says how much each row counts towards the totals.
    """
    size = len(allowed)
    score = logit = np.float32(-20)
    for place in range(size):
        if allowed[place]:
            score, logit = max(score, found[place, f.SCORE]), max(logit, found[place, f.RULE_LOGIT])
    kinds = np.empty((size, len(_BLEND)), np.float32)
    totals = np.full(len(_BLEND), 1e-3, np.float32)
    for place in range(size):
        kinds[place, 0] = np.exp(min(max(found[place, f.SCORE] - score, np.float32(-30)), np.float32(5))) * seeing
        kinds[place, 1] = np.exp(min(max(found[place, f.RULE_LOGIT] - logit, np.float32(-30)), np.float32(5)))
        kinds[place, 2] = found[place, f.RULE_WALKS]
        kinds[place, 3] = found[place, f.PEER_VOTES]
        kinds[place, 4] = nearness(found, place)
        kinds[place, 5] = found[place, f.POOLED]
        kinds[place, 6] = found[place, f.LACKING] * (np.sqrt(kinds[place, 0]) + kinds[place, 1])
        for kind in range(len(_BLEND)):
            totals[kind] += kinds[place, kind] * allowed[place]
    score, logit = score + np.log(totals[0]), logit + np.log(totals[1])
    for place in range(size):
        total = 1e-9
        for kind in range(len(_BLEND)):
            total += _BLEND[kind] * kinds[place, kind] / totals[kind]
        values[place] = total
        found[place, f.SCORE_SHARE] = max(found[place, f.SCORE] - score, -16) * seeing
        found[place, f.RULE_SHARE] = max(found[place, f.RULE_LOGIT] - logit, -16)
