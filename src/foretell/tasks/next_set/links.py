"""Item-to-item tables. Each item keeps only its strongest links, so a table grows with the catalogue."""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints, paired, parted
from foretell.base.kernels import kernel
from foretell.graph.sets import Sets

LINKS_PER_ITEM = 100  # links of each item

_GROUP_SAMPLE = 192  # targets of one group that a source is paired with; a larger group is sampled evenly
_SHRINK = 5.0  # groups without the target that every source is taken to have had
_MIN_SUPPORT = 2  # groups that a link needs
_REACH, _FADE, _BACKWARD = 10, 0.8, 0.6  # of `nearby`: the most sets apart, and the weights of a step and of going back


class ItemLinks(NamedTuple):
    """For each source id, a run of targets and their strengths."""

    starts: Ints
    targets: Ints
    strengths: Floats

    @classmethod
    def empty(cls) -> "ItemLinks":
        return cls(np.zeros(1, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))


class _Groups(NamedTuple):
    """Runs of targets. A source in group g is paired with the groups from first[g] to last[g]."""

    starts: Ints
    targets: Ints
    weights: Floats
    first: Ints
    last: Ints
    closeness: Floats
    """The weight of a group by its distance from the source's own, which has the middle one."""


def transitions(sets: Sets, weights: Floats, min_support: int = _MIN_SUPPORT) -> ItemLinks:
    """The chance that the target is in the set after one that holds the source. Each set has a weight."""
    holder = sets.holder
    followed = sets.age[holder] > 0
    return links(sets.items[followed], holder[followed] - 1, sets.starts, sets.items, weights, 1.0, min_support)


def links(
    sources: Ints,
    groups: Ints,
    starts: Ints,
    targets: Ints,
    weights: Floats,
    exponent: float,
    min_support: int = _MIN_SUPPORT,
) -> ItemLinks:
    """Link each source to the targets of its group, which are targets[starts[g] : starts[g + 1]].

    A link's strength is the weight of the groups that have both ends, over the weight of the source's groups
    to the power `exponent` and of the target's to the power 1 − exponent.
    So 1 gives a conditional chance, and ½ a cosine.
    """
    own = np.arange(len(weights))
    return _table(sources, groups, _Groups(starts, targets, weights, own, own, np.ones(1)), exponent, min_support)


def nearby(sets: Sets, weights: Floats) -> ItemLinks:
    """Cosines between the items of one subject's sets, weighted by how few sets apart they came.

    A target that came after its source counts for more. Each set has a weight.
    """
    own, query, distance = np.arange(len(weights)), sets.query, np.arange(-_REACH, _REACH + 1)
    first, last = np.maximum(own - _REACH, sets.bounds[query]), np.minimum(own + _REACH, sets.bounds[query + 1] - 1)
    closeness = _FADE ** np.abs(distance) * np.where(distance > 0, _BACKWARD, 1)
    return _table(sets.items, sets.holder, _Groups(sets.starts, sets.items, weights, first, last, closeness), 0.5, 1)


def _table(sources: Ints, holders: Ints, groups: _Groups, exponent: float, min_support: int) -> ItemLinks:
    size = int(max(sources.max(initial=0), groups.targets.max(initial=0))) + 1
    weights = groups.weights / (groups.weights.mean() if len(groups.weights) else 1)
    source_norm = (np.bincount(sources, weights[holders], size) + _SHRINK) ** -exponent
    by_target = np.bincount(groups.targets, np.repeat(weights, np.diff(groups.starts)), size)
    runs = np.append(0, np.cumsum(np.bincount(sources, minlength=size)))
    holders = parted(np.sort(paired(sources, holders)))[1]
    norms = source_norm, (by_target + _SHRINK) ** (exponent - 1)
    starts, targets, strengths = _links(runs, holders, groups._replace(weights=weights), *norms, min_support)
    return ItemLinks(starts, targets.copy(), strengths.copy())  # frees the room that was not needed


@kernel
def largest(values: Floats, count: int, heap: Ints) -> int:
    """Fill `heap` with the positions of the largest of the first `count` values. Returns how many it holds."""
    size = min(count, len(heap))
    for place in range(size):
        heap[place] = place
    if count <= size:
        return size
    for step in range(-(size // 2), count - size):
        # The first steps turn the list into a heap. Each later one offers it a value, in place of its least.
        hole = -step - 1 if step < 0 else 0
        moved = heap[hole] if step < 0 else size + step
        if step >= 0 and values[moved] <= values[heap[0]]:
            continue
        while 2 * hole + 1 < size:
            child = 2 * hole + 1
            if child + 1 < size and values[heap[child + 1]] < values[heap[child]]:
                child += 1
            if values[heap[child]] >= values[moved]:
                break
            heap[hole], hole = heap[child], child
        heap[hole] = moved
    return size


@kernel
def _links(
    runs: Ints, holders: Ints, groups: _Groups, source_norm: Floats, target_norm: Floats, min_support: int
) -> tuple[Ints, Ints, Floats]:
    starts, targets, weights, _, _, closeness = groups
    size = len(source_norm)
    room = 0
    for source in range(size):
        room += LINKS_PER_ITEM * (runs[source + 1] - runs[source] >= min_support)
    bounds, linked, strengths = np.zeros(size + 1, np.int32), np.empty(room, np.int32), np.empty(room, np.float32)
    sums, times, touched = np.zeros(size, np.float32), np.zeros(size, np.int32), np.empty(size + 1, np.int32)
    values, heap = np.empty(size, np.float32), np.empty(LINKS_PER_ITEM, np.int64)
    for source in range(size):
        count = strong = 0
        for own in holders[runs[source] : runs[source + 1]]:
            for group in range(groups.first[own], groups.last[own] + 1):
                length = starts[group + 1] - starts[group]
                step = 1 + max(length - 1, 0) // _GROUP_SAMPLE
                weight = np.float32(weights[group] * step * closeness[len(closeness) // 2 + group - own])
                for at in range(starts[group] + (source + group) % step, starts[group + 1], step):
                    target = touched[count] = targets[at]
                    count += times[target] == 0
                    times[target] += 1
                    sums[target] += weight
        for place in range(count):
            target = touched[strong] = touched[place]
            values[strong] = sums[target] * target_norm[target]
            strong += times[target] >= min_support
            sums[target] = times[target] = 0
        kept = largest(values, strong, heap)
        for place in range(kept):
            linked[bounds[source] + place] = touched[heap[place]]
            strengths[bounds[source] + place] = values[heap[place]] * source_norm[source]
        bounds[source + 1] = bounds[source] + kept
    return bounds, linked[: bounds[size]], strengths[: bounds[size]]
