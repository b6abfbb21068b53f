"""`Series`: the past of each of many groups, as visits in order of time."""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import kernel, lean_kernel, wide

EVENTS, SETS, VISITS = range(3)


class Series(NamedTuple):
    """G groups with V visits in all. A visit is a group's events at one time, or moments apart."""

    bounds: Ints
    """[G + 1] where each group's visits begin. Each has at least one."""
    time: Floats
    counts: Floats
    """[V, 3] its EVENTS, the SETS that begin in it, and 1 for VISITS."""
    event: Ints
    """[V] the number of one of its events."""
    visit: Ints
    """The visit of each event."""

    @classmethod
    def of(cls, group: Ints, groups: int, time: Floats, sets: Ints, moment: float) -> "Series":
        """From events in order of time, with their group and their set, both numbered from 0."""
        return cls(*_visits(group, groups, time, sets, int(sets.max()) + 1, moment))

    @property
    def groups(self) -> int:
        return len(self.bounds) - 1

    @property
    def group(self) -> Ints:
        """[V] whose visit it is."""
        return np.repeat(np.arange(self.groups), np.diff(self.bounds))

    @property
    def first(self) -> Floats:
        return self.time[self.bounds[:-1]]

    def totals(self, values: Floats) -> Floats:
        """[G, ...] of `values` [V, ...]."""
        return np.add.reduceat(values, self.bounds[:-1], dtype=np.float64)

    def positions(self, groups: Ints, ticks: Floats) -> Ints:
        """[N, M]: each group's first visit at or after each of its rising `ticks` [N, M]."""
        found = np.empty(ticks.shape, np.int32)
        _positions(self.bounds, self.time, groups, ticks, found)
        return found


def between(values: Floats, positions: Ints) -> Floats:
    """[N, M − 1]: the sums of `values` [V] from each of `positions` [N, M] to the next."""
    return np.diff(np.append(0, np.cumsum(values, dtype=np.float64))[positions])


@kernel
def _visits(
    group: Ints, groups: int, time: Floats, sets: Ints, set_count: int, moment: float
) -> tuple[Ints, Floats, Floats, Ints, Ints]:
    ends = np.zeros(groups + 1, np.int64)
    for own in group:
        ends[own + 1] += 1
    for own in range(groups):
        ends[own + 1] += ends[own]
    order = np.empty(len(group), np.int32)
    for i in range(len(group)):
        order[ends[group[i]]] = i
        ends[group[i]] += 1

    bounds, times = np.zeros(groups + 1, np.int64), np.empty(len(group), np.float64)
    counts = np.zeros((len(group), 3), np.float32)
    event, visit = np.empty(len(group), np.int32), np.empty(len(group), np.int32)
    counted_for = np.zeros(set_count, np.int32)  # the latest group, from 1, that had the set
    last, previous = -1, -1
    for place in range(len(order)):
        i = wide(order[place])
        if group[i] != previous or time[i] - times[last] > moment:
            last, previous = last + 1, wide(group[i])
            times[last], event[last], counts[last, VISITS] = time[i], i, 1
            bounds[previous + 1] = last + 1
        visit[i] = last
        counts[last, EVENTS] += 1
        counts[last, SETS] += counted_for[sets[i]] != previous + 1
        counted_for[sets[i]] = previous + 1
    return bounds, times[: last + 1], counts[: last + 1], event[: last + 1], visit


@lean_kernel
def _positions(bounds: Ints, time: Floats, groups: Ints, ticks: Floats, found: Ints) -> None:
    for row in range(len(groups)):
        low = bounds[groups[row]]
        for column in range(ticks.shape[1]):
            high = bounds[groups[row] + 1]
            while low < high and time[low] < ticks[row, column]:
                middle = (low + high) // 2
                if time[middle] < ticks[row, column]:
                    low = middle + 1
                else:
                    high = middle
            found[row, column] = low


@kernel
def faded(bounds: Ints, time: Floats, values: Floats, groups: Ints, ends: Ints, now: Floats, scales: Floats) -> Floats:
    """[N, M, K]: `values` [V, M] of each row's group before its position in `ends`, faded until its `now`.

    Rows are in order of group, and then of time.
    """
    sums = np.empty((len(groups), values.shape[1], len(scales)), np.float32)
    state = np.zeros((len(scales), values.shape[1]), np.float64)
    visit, at = 0, 0.0
    for row in range(len(groups)):
        if row == 0 or groups[row] != groups[row - 1]:
            state[:] = 0
            visit = bounds[groups[row]]
            at = time[visit]
        while visit < ends[row]:
            for k in range(len(scales)):
                kept = np.exp(np.float32(max((at - time[visit]) / scales[k], -30.0)))
                for m in range(values.shape[1]):
                    state[k, m] = state[k, m] * kept + values[visit, m]
            visit, at = visit + 1, time[visit]
        for k in range(len(scales)):
            kept = np.exp(np.float32(max((at - now[row]) / scales[k], -30.0)))
            for m in range(values.shape[1]):
                sums[row, m, k] = state[k, m] * kept
    return sums
