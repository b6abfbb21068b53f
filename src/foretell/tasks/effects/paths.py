"""The paths that led to the right values in past cases, and where they lead from a new cause."""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints, paired, ranks_within
from foretell.base.kernels import kernel, lean_kernel, wide
from foretell.data.rows import OPEN, RELATION_BITS, UNKNOWN
from foretell.graph.adjacency import ABSENT, Adjacency, edges_along, edges_of, find_edge, first_at_least
from foretell.graph.id_set import CAPACITY, admit, clear, id_set_size, member, new_id_set, place_of
from foretell.graph.paths import STEPS, STOP, Avoid, follow, paths_between
from foretell.tasks.effects.graph import CaseGraph, Cause

SMOOTHING = 5
"""Misses added to every path's walks, so that one lucky walk does not make a rule."""

_BITS = RELATION_BITS + 1  # of a step in a sequence's code. The bits above the steps number a (property, case)
_CODE = (1 << _BITS * STEPS) - 1
_PAIRS = 2 ** (63 - _BITS * STEPS) - 1
_COMPARED = 256  # entities of a run
_EXAMPLES = 2**15  # walks are tried
_ANY = wide(OPEN)


class PathSearch(NamedTuple):
    """The limits of a search for paths."""

    cases: int
    """For each property, the first cases that have it."""
    values: int
    """For each of those, the values to find paths to."""
    each: int
    """The sequences to sample for one case and property."""
    kept: int
    """The sequences to score for one property, those that most cases have first."""
    best: int
    """The sequences to return for one property, by their score."""
    edges: int
    """The edges that one step may look at. Beyond that it takes a sample."""


class PathRules(NamedTuple):
    """Sequences of relations with how often they led to a true value in the cases."""

    property: Ints
    """[S] A place in the properties that were asked for."""
    steps: Ints
    """[S, 3]. A sequence without steps stays at its start."""
    hits: Floats
    walks: Floats
    score: Floats
    """hits / (walks + SMOOTHING)."""

    def take(self, which: Ints) -> "PathRules":
        return PathRules._make(column[which] for column in self)


class PathEnds(NamedTuple):
    """For each rule in turn, where it leads and by how many walks."""

    rule: Ints
    value: Ints
    walks: Floats


def learn_paths(
    graph: CaseGraph, starts: Ints, owners: Ints, properties: Ints, firsts: Ints, search: PathSearch, seed: int
) -> PathRules:
    """Find and score the sequences that lead from `starts` to the `properties` of their `owners`.

    A sequence begins with one of `firsts`. No walk touches its owner, which stands for an event not yet seen, and
    every sequence is scored on all the cases, wherever it was found.
    """
    has = graph.runs(owners, properties[:, None])[1] > 0
    has &= np.cumsum(has, axis=1) <= min(search.cases, _PAIRS // max(len(properties), 1))
    property_of, case_of = np.nonzero(has)
    pairs = np.stack([starts[case_of], owners[case_of], properties[property_of]], axis=1).astype(np.int64)
    allowed = np.zeros(len(graph.directions), bool)
    allowed[firsts] = True

    found = np.unique(_discover(graph.edges, pairs, allowed, search.values, search.edges, seed))
    pair, codes = found >> _BITS * STEPS, found & _CODE
    sampled = first_per_group(pair, np.lexsort((_precedence(codes, seed), pair)), search.each)
    keys, support = np.unique(property_of[pair[sampled]] << _BITS * STEPS | codes[sampled], return_counts=True)
    place, codes = keys >> _BITS * STEPS, keys & _CODE
    kept = first_per_group(place, np.lexsort((_precedence(codes, seed), -support, place)), search.kept)
    place, codes = place[kept], codes[kept]

    steps = ((codes[:, None] >> _BITS * np.arange(STEPS) & (1 << _BITS) - 1) - 1).astype(np.int32)
    lengths = np.count_nonzero(steps != STOP, axis=1)
    stems = place << _BITS * STEPS | lengths << 2 * _BITS | codes & (1 << _BITS * np.maximum(lengths - 1, 0)) - 1
    order = np.lexsort((codes, stems))
    place, steps = place[order], steps[order]
    firsts = np.flatnonzero(np.diff(stems[order], prepend=-1))
    of_pairs = np.searchsorted(property_of, [place[firsts], place[firsts] + 1])
    bounds = np.stack([*of_pairs, firsts, np.append(firsts, len(steps))[1:]], axis=1)
    hits, walks = _score(graph.edges, pairs, steps, bounds, search.edges)
    score = np.minimum(hits, walks) / (walks + SMOOTHING)
    best = first_per_group(place, np.lexsort((-score, place)), search.best)
    return PathRules(place, steps, hits, walks, score).take(best[score[best] > 0])


def follow_paths(graph: CaseGraph, cause: Cause, steps: Ints, edges: int) -> PathEnds:
    """Follow sequences from a cause, which need not be in the graph. Each step looks at about `edges` edges."""
    found = np.empty((2, len(steps) * min(CAPACITY, graph.edges.entities)), np.int32)
    walks = np.empty(found.shape[1])
    size = _follow_paths(graph.edges, cause, steps, edges, found, walks)
    return PathEnds(found[0, :size], found[1, :size], walks[:size])


def example_walk(graph: CaseGraph, start: Cause, relations: list[int], end: int, avoid: int) -> list[int]:
    """The entity after each step of a walk from `start` to `end`; UNKNOWN where a bounded search finds none."""
    if len(relations) < 2:
        return [end] * len(relations)
    walks = start.values[start.relations == relations[0]][:, None]
    for relation in relations[1:-1]:
        came_from, there = graph.neighbours(walks[:, -1], np.array(relation), _EXAMPLES // max(len(walks), 1) + 1)
        walks = np.column_stack([walks[came_from], there])[there != avoid]
    last = walks[:, -1].copy()
    walks = walks[graph.holds(last, np.full_like(last, relations[-1]), np.full_like(last, end))]
    if not len(walks):
        return [UNKNOWN] * (len(relations) - 1) + [end]
    return [*walks[np.argmin(((walks == end) | (walks == start.entity)).sum(axis=1))].tolist(), end]


def first_per_group(groups: Ints, order: Ints, most: int) -> Ints:
    """The first `most` of each group in `order`, which must sort the groups."""
    return order[ranks_within(groups[order]) <= most]


def _precedence(codes: Ints, seed: int) -> Ints:
    """Short sequences first, and otherwise a seeded shuffle that does not depend on what else was found."""
    shuffled = (codes ^ seed).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    return paired((codes >> _BITS > 0).astype(np.int64) + (codes >> 2 * _BITS > 0), shuffled.astype(np.int64))


@kernel
def _discover(graph: Adjacency, pairs: Ints, allowed: Ints, values: int, limit: int, seed: int) -> Ints:
    """For each (start, owner, property), the codes of paths to some of the owner's values, with repeats."""
    found = np.empty(len(pairs) * values * limit, np.int64)
    size = 0
    members = new_id_set()
    for pair in range(len(pairs)):
        start, owner = pairs[pair, 0], pairs[pair, 1]
        low, high = edges_along(graph, owner, pairs[pair, 2])
        stride = (high - low + values - 1) // values
        for edge in range(low + (seed + pair) % stride, high, stride):
            end = wide(graph.others[edge])
            if end == start:
                found[size] = pair << _BITS * STEPS
                size += 1
                continue
            paths = paths_between(graph, start, end, Avoid(owner, _ANY, _ANY), limit, seed, members)
            for path in range(len(paths)):
                if allowed[graph.relations[paths[path, 0]]]:
                    found[size] = pair << _BITS * STEPS
                    for step in range(STEPS):
                        if paths[path, step] != ABSENT:
                            found[size] |= wide(graph.relations[paths[path, step]] + 1) << _BITS * step
                    size += 1
    return found[:size]


@kernel
def _score(graph: Adjacency, pairs: Ints, steps: Ints, bounds: Ints, limit: int) -> tuple[Floats, Floats]:
    """For each sequence, over its property's pairs: the walks that end at a true value, and all walks.

    A row of `bounds` gives a range of pairs, and a range of sequences that differ only in their last step. That
    step is counted without being taken, which is exact and costs little even at a hub.
    """
    hits, walks = np.zeros(len(steps)), np.zeros(len(steps))
    members = new_id_set()
    for group in range(len(bounds)):
        first, last = bounds[group, 2], -1
        for step in range(STEPS):
            last += steps[first, step] != STOP
        for pair in range(bounds[group, 0], bounds[group, 1]):
            start, owner = pairs[pair, 0], pairs[pair, 1]
            if last < 0:
                hits[first] += find_edge(graph, owner, pairs[pair, 2], start) != ABSENT
                walks[first] += 1
                continue
            ends, counts = follow(graph, start, steps[first, :last], Avoid(owner, _ANY, _ANY), limit, members)
            true = edges_along(graph, owner, pairs[pair, 2])
            for i in range(len(ends)):
                low, stop = edges_of(graph, ends[i])
                for rule in range(first, bounds[group, 3]):
                    low = first_at_least(graph.relations, low, stop, wide(steps[rule, last]))
                    if low < stop and graph.relations[low] == steps[rule, last]:
                        high = first_at_least(graph.relations, low, stop, wide(steps[rule, last] + 1))
                        at = first_at_least(graph.others, low, high, owner)
                        walks[rule] += counts[i] * (high - low - (at < high and graph.others[at] == owner))
                        hits[rule] += counts[i] * _common(graph.others, (low, high), true, owner)
    return hits, walks


@lean_kernel
def _common(others: Ints, one: tuple[int, int], another: tuple[int, int], barred: int) -> int:
    """How many entities two sorted runs share. It is an estimate if both are long."""
    (low, high), (begin, end) = (one, another) if one[1] - one[0] < another[1] - another[0] else (another, one)
    shared, stride = 0, (high - low) // _COMPARED + 1
    for edge in range(low, high, stride):
        begin = first_at_least(others, begin, end, wide(others[edge]))
        shared += stride * (begin < end and others[begin] == others[edge] and others[edge] != barred)
    return shared


@kernel
def _follow_paths(graph: Adjacency, cause: Cause, steps: Ints, limit: int, found: Ints, walks: Floats) -> int:
    size = 0
    members, merged = new_id_set(), new_id_set()
    nothing = Avoid(wide(UNKNOWN), _ANY, _ANY)
    for rule in range(len(steps)):
        if steps[rule, 0] == STOP:
            if cause.entity >= 0:
                found[0, size], found[1, size], walks[size] = rule, cause.entity, 1
                size += 1
            continue
        low = first_at_least(cause.relations, 0, len(cause.relations), wide(steps[rule, 0]))
        high = first_at_least(cause.relations, low, len(cause.relations), wide(steps[rule, 0] + 1))
        share = min(limit, 4 * limit // max(high - low, 1) + 1)  # most first steps leave much of theirs unused
        for fact in range(low, high):
            ends, counts = follow(graph, wide(cause.values[fact]), steps[rule, 1:], nothing, share, members)
            for i in range(len(ends)):
                known, end = id_set_size(merged), wide(ends[i])
                place = admit(merged, end) if known < CAPACITY else place_of(merged, end)
                if place >= 0:
                    walks[size + place] = (walks[size + place] if place < known else 0) + counts[i]
        for place in range(id_set_size(merged)):
            found[0, size], found[1, size] = rule, member(merged, place)
            size += 1
        clear(merged)
    return size
