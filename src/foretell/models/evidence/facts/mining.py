"""Finding path rules in a graph, and rating them on its own facts."""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints, paired, parted
from foretell.base.kernels import kernel, lean_kernel, wide
from foretell.base.threads import thread_map
from foretell.data.rows import MAX_RELATIONS, OPEN, UNKNOWN
from foretell.graph.adjacency import ABSENT, Adjacency, edges_along, edges_of, first_at_least
from foretell.graph.directed import backward, directed_count, forward, inverse
from foretell.graph.id_set import CAPACITY, clear, id_set_size, member, new_id_set
from foretell.graph.paths import STOP, Avoid, paths_between
from foretell.learning.adagrad import adagrad_step
from foretell.models.evidence.facts.rules import (
    MOST_RULES,
    MOST_STEPS,
    STEPS,
    FactRules,
    Walks,
    distinct_ends,
    new_walks,
    strength,
    walk,
)

_EXAMPLES = 12_000  # facts to find rules in, shared among the relations
_FEWEST_EXAMPLES = 2  # a rule has to join the ends of several
_TRIALS = 24_000  # entities to rate rules on, likewise
_FIRINGS = 80_000_000  # of a rule for an end, in all those trials
_MOST_FIRINGS = 2_000_000  # for one relation
_SEARCH = 256  # paths for each example
_FEW_PATHS = 16  # an example with fewer is also searched for paths of four steps
_DETOURS = 6  # first steps of those paths
_PRIOR_MISSES = 4.0  # misses that every rule starts with
_PASSES = 3
_LEAST_VISITS = 150  # a relation with few entities gets more passes
_RATE = 0.15
_UNREACHED = 500.0  # wrong ends with a logit of 0, which stand for the entities that no rule reaches


class RuleFirings(NamedTuple):
    """The rules' ends from some entities. A trial is one such entity, and a firing is one rule reaching one end."""

    starts: Ints
    """[trials, rules + 1]: each rule's firings."""
    ends: Ints
    """[firings] int16: the end, as numbered within its trial."""
    strengths: Floats
    """[firings]."""
    right: Bools
    """[trials, CAPACITY]: whether each end is an answer."""
    answers: Ints
    """[trials]: how many answers there are, reached or not."""
    counts: Floats
    """[4, rules]: right ends, all ends, the summed share of the walks that were right, and trials with any end."""


def mine_rules(graph: Adjacency, relations: int, hide_pairs: bool, seed: int) -> FactRules:
    """Rules for each of `relations` in both directions. With `hide_pairs`, none has a single step."""
    owners, sizes = graph.owners(), np.bincount(graph.relations, minlength=directed_count(relations))
    shuffled = np.random.default_rng(seed).permutation(len(owners))
    edges = np.split(shuffled[np.argsort(graph.relations[shuffled], kind="stable")], np.cumsum(sizes)[:-1])
    effort = min(1, len(owners) / 300_000) ** 0.75 * sizes**0.7 / (sizes**0.7).sum()
    no_rules = _rule_table(np.empty((0, STEPS), np.int32), *np.empty((3, 0)))

    def mine(relation: int) -> list[FactRules]:
        forth, back = forward(relation), backward(relation, 1)  # in undirected data, `back` has no edges
        examples = edges[forth][: 8 + int(2 * _EXAMPLES * effort[forth])]
        if len(examples) < _FEWEST_EXAMPLES:
            return [no_rules, no_rules]
        from_subject, from_object = _promising(*_paths_of(graph, owners, examples, hide_pairs, new_id_set()))
        if not len(from_subject):
            return [no_rules, no_rules]
        sides = (forth, from_subject), (back, _reversed(from_object, graph.inverse_bit))
        return [_rated(graph, directed, found, owners[edges[directed]], effort[directed]) for directed, found in sides]

    each = [rules for pair in thread_map(mine, range(relations)) for rules in pair]
    starts = np.cumsum([0, *(len(rules.steps) for rules in each)])
    return FactRules(starts, *(np.concatenate(column) for column in list(zip(*each, strict=True))[1:]))


def _rated(graph: Adjacency, relation: int, steps: Ints, owners: Ints, effort: float) -> FactRules:
    """The rules of `steps` that are ever right. `owners` are the near ends of the relation's edges, shuffled."""
    entities = owners[np.sort(np.unique(owners, return_index=True)[1])][: 16 + int(_TRIALS * effort)]
    room = min(_MOST_FIRINGS, 4 * MOST_STEPS + int(_FIRINGS * effort))
    trials = RuleFirings(
        np.zeros((len(entities), len(steps) + 1), np.int32),
        np.empty(room + MOST_RULES * CAPACITY, np.int16),
        np.empty(room + MOST_RULES * CAPACITY, np.float32),
        np.zeros((len(entities), CAPACITY), bool),
        np.zeros(len(entities), np.int64),
        np.zeros((4, len(steps))),
    )
    done = _fire_rules(
        graph,
        _rule_table(steps, *np.zeros((3, len(steps)))),
        relation,
        entities,
        room,
        new_walks(),
        new_id_set(),
        trials,
    )
    right, ends, share, fired = trials.counts
    confidence = right / (ends + _PRIOR_MISSES)
    kept = np.argsort(-confidence, kind="stable")[: np.count_nonzero(right)]
    weights = _rule_weights(trials, done, kept, len(steps))
    return _rule_table(steps[kept], confidence[kept], (share / (fired + 1))[kept], weights[kept])


def _codes(steps: Ints) -> Ints:
    """A number for each sequence. Four directed relations, of RELATION_BITS + 1 each, fill its 64 bits."""
    return np.ascontiguousarray(steps, np.uint16).view(np.uint64)[:, 0]


def _promising(steps: Ints, example: Ints, chances: Floats) -> list[Ints]:
    """For each direction, the sequences that join the ends of several examples and do not lead everywhere else too."""
    codes, sequence = np.unique(_codes(steps), return_inverse=True)
    distinct = codes.view(np.uint16).reshape(-1, STEPS).astype(np.int32)
    distinct[distinct >= directed_count(MAX_RELATIONS)] = STOP
    pairs, pair = np.unique(paired(sequence, example), return_inverse=True)
    sequences, _ = parted(pairs)
    support = np.bincount(sequences)
    merits = (np.bincount(sequences, np.bincount(pair, side) ** 0.35) * (support - 1) / support for side in chances.T)
    return [distinct[np.argsort(-merit, kind="stable")[: min(MOST_RULES, np.count_nonzero(merit))]] for merit in merits]


def _reversed(steps: Ints, inverse_bit: int) -> Ints:
    places = (steps != STOP).sum(axis=1, keepdims=True) - 1 - np.arange(STEPS)
    return np.where(places >= 0, inverse(np.take_along_axis(steps, places, axis=1), inverse_bit), STOP).astype(np.int32)


def _rule_table(steps: Ints, *ratings: Floats) -> FactRules:
    """The rules of one relation, as relation 0."""
    prefixes = np.empty_like(steps)
    for step in range(STEPS):
        begun = np.where(np.arange(STEPS) <= step, steps, STOP)
        _, first, same = np.unique(_codes(begun), return_index=True, return_inverse=True)
        prefixes[:, step] = np.where(steps[:, step] == STOP, prefixes[:, step - 1], first[same] * STEPS + step)
    return FactRules(np.array([0, len(steps)]), steps, prefixes, *(rating.astype(np.float32) for rating in ratings))


@kernel
def _paths_of(
    graph: Adjacency, owners: Ints, examples: Ints, hide_pairs: bool, members: Ints
) -> tuple[Ints, Ints, Floats]:
    """Other paths between the ends of each example edge: their steps, their example, and for either direction
    the chance that a random walk along those steps takes them."""
    room = len(examples) * _SEARCH
    steps, example, chances = np.empty((room, STEPS), np.int32), np.empty(room, np.int64), np.empty((room, 2))
    size = 0
    for edge in examples:
        start, end = wide(owners[edge]), wide(graph.others[edge])
        hidden = Avoid(start, wide(OPEN if hide_pairs else graph.relations[edge]), end)
        low, high = edges_of(graph, start)
        begun, limit = size, wide(_SEARCH)
        for detour in range(-1, min(high - low, _DETOURS) if start != end else -1):
            lead = ABSENT if detour < 0 else low + (edge + detour) % (high - low)
            source = start if detour < 0 else wide(graph.others[lead])
            if source == end:
                continue
            avoid = hidden if detour < 0 else Avoid(start, wide(OPEN), wide(OPEN))
            paths = paths_between(graph, source, end, avoid, limit, edge, members)
            for path in range(len(paths)):
                if detour >= 0 and paths[path, -1] == ABSENT:
                    continue
                example[size], chances[size, 0], chances[size, 1] = edge, 1, 1
                for step in range(STEPS):
                    at = step - (detour >= 0)
                    taken = lead if at < 0 else paths[path, at] if at < paths.shape[1] else ABSENT
                    steps[size, step] = along = STOP if taken == ABSENT else graph.relations[taken]
                    if taken != ABSENT:
                        first, last = edges_along(graph, owners[taken], along)
                        chances[size, 0] /= last - first
                        first, last = edges_along(graph, graph.others[taken], inverse(along, graph.inverse_bit))
                        chances[size, 1] /= last - first
                size += 1
            if detour < 0 and size - begun >= _FEW_PATHS:
                break
            limit = (_SEARCH - _FEW_PATHS) // _DETOURS
    return steps[:size], example[:size], chances[:size]


@lean_kernel
def _fire_rules(
    graph: Adjacency,
    rules: FactRules,
    relation: int,
    entities: Ints,
    room: int,
    walks: Walks,
    members: Ints,
    trials: RuleFirings,
) -> int:
    """Fill in `trials` until `room` firings are made. Returns how many entities were tried."""
    nothing = Avoid(wide(UNKNOWN), wide(OPEN), wide(OPEN))
    size = 0
    for trial in range(len(entities)):
        if size > room:
            return trial
        walk(graph, rules, wide(entities[trial]), wide(0), nothing, wide(1 << 30), walks)
        low, high = edges_along(graph, entities[trial], relation)
        trials.answers[trial], trials.starts[trial, 0] = high - low, size
        for rule in range(len(rules.steps)):
            met = id_set_size(members)
            count = distinct_ends(rules, rule, walks, members)
            for place in range(met, id_set_size(members)):
                edge = first_at_least(graph.others, low, high, wide(member(members, place)))
                trials.right[trial, place] = edge < high and graph.others[edge] == member(members, place)
            right, right_chance, chance = 0, 0.0, 1e-30
            for i in range(count):
                hit = trials.right[trial, walks.places[i]]
                right, right_chance, chance = right + hit, right_chance + hit * walks.sums[i], chance + walks.sums[i]
                trials.ends[size + i], trials.strengths[size + i] = walks.places[i], strength(walks.paths[i])
            size += count
            trials.starts[trial, rule + 1] = size
            trials.counts[0, rule] += right
            trials.counts[1, rule] += count
            trials.counts[2, rule] += right_chance / chance
            trials.counts[3, rule] += count > 0
        clear(members)
    return len(entities)


@kernel
def _rule_weights(trials: RuleFirings, done: int, order: Ints, rules: int) -> Floats:
    """[rules]: weights with which each answer wins a softmax against the wrong ends, from the first `done` trials.

    Rules overlap heavily, and their confidences, however they are pooled, count the same evidence many times.
    """
    weights, squares = np.zeros((rules, 1), np.float32), np.ones((rules, 1), np.float32)
    logits, gradient = np.zeros(CAPACITY, np.float32), np.empty((1, 1), np.float32)
    for visit in range(min(max(_PASSES * done, _LEAST_VISITS), 4 * _PASSES * done)):
        trial = visit % done
        starts, right = trials.starts[trial], trials.right[trial]
        used = spent = size = 0
        while used < len(order) and 3 * spent < 2 * MOST_STEPS:  # a query, too, has no time for every rule
            rule = order[used]
            for at in range(starts[rule], starts[rule + 1]):
                logits[trials.ends[at]] += weights[rule, 0] * trials.strengths[at]
                size = max(size, trials.ends[at] + 1)
            used, spent = used + 1, spent + starts[rule + 1] - starts[rule]

        wrong, reached, pull = _UNREACHED, 0, 0.0
        for end in range(size):
            logits[end] = np.exp(min(logits[end], np.float32(40))) if logits[end] else 1
            wrong += logits[end] * (not right[end])
        for end in range(size):
            if right[end]:
                reached += 1
                pull += 1 / (logits[end] + wrong)
        pull += (trials.answers[trial] - reached) / (1 + wrong)
        scale = min(trials.answers[trial], 4) / trials.answers[trial]
        for end in range(size):
            logits[end] = scale * (-wrong / (logits[end] + wrong) if right[end] else logits[end] * pull)

        for rule in order[:used]:
            slope = np.float32(0)
            for at in range(starts[rule], starts[rule + 1]):
                slope += logits[trials.ends[at]] * trials.strengths[at]
            if slope:
                gradient[0, 0] = slope
                adagrad_step(weights, squares, rule, gradient, wide(0), _RATE)
        for end in range(size):
            logits[end] = 0
    return weights[:, 0]
