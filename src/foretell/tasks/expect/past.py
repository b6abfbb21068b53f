"""`Past`: the events before one time, and the groups that any dimensions divide them into."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Array, Ints, paired
from foretell.data.events import NAMES
from foretell.data.rows import TIMELESS, Rows
from foretell.graph.history import NO_SET, History
from foretell.tasks.expect.series import Series
from foretell.tasks.expect.timeframe import Timeframe

Dimensions = tuple[str, ...]
"""Sides, columns or attributes, in alphabetical order."""

Codes = Callable[[str, Rows, Ints], Ints]
"""For a dimension that is no side: a code from 0 for each of some rows, given also their numbers in the history."""


class Grouping(NamedTuple):
    """G groups, in the order of their codes."""

    codes: Ints
    """[G, dimensions]"""
    keys: Ints
    """[G] rising: the group in all but the last dimension, paired with the code in that one."""
    group: Ints
    """Of each event."""


class Past:
    """In undirected data, a grouping by an end sees each event from both of its ends."""

    def __init__(self, history: History, now: float, codes: Codes) -> None:
        """There must be an event before `now`."""
        numbers = np.flatnonzero((history.rows.time > TIMELESS) & (history.rows.time < now))
        rows, self._numbers = history.rows.take(numbers).by_time(numbers)
        self.frame = Timeframe.of(rows.time, now, history.calendar)
        self._rows = rows._replace(time=np.maximum(rows.time, self.frame.start))
        self.calendar, self._codes, self._undirected = history.calendar, codes, history.layout.undirected
        self._sets = _numbered_sets(rows, history.sets[self._numbers])
        self._groupings: dict[tuple[Dimensions, bool], Grouping] = {}

    def rows(self, dimensions: Dimensions) -> Rows:
        return self._from_both_ends[0] if self._doubled(dimensions) else self._rows

    def column(self, dimensions: Dimensions, values: Array) -> Array:
        """For each of `rows`, its value among those of the whole history."""
        return values[self._of_rows(self._numbers, self._doubled(dimensions))]

    def series(self, dimensions: Dimensions) -> Series:
        grouping, sets = self.grouping(dimensions), self._of_rows(self._sets, self._doubled(dimensions))
        return Series.of(grouping.group, len(grouping.keys), self.rows(dimensions).time, sets, self.frame.moment)

    def merged(self, dimensions: Dimensions, groups: Ints, unions: Ints, size: int) -> Series:
        """A series for `size` unions of some `groups`. Only those that have a member can be looked up."""
        grouping, sets = self.grouping(dimensions), self._of_rows(self._sets, self._doubled(dimensions))
        union = np.full(len(grouping.keys), -1, np.int32)
        union[groups] = unions
        union = union[grouping.group]
        kept = union >= 0
        series = Series.of(union[kept], size, self.rows(dimensions).time[kept], sets[kept], self.frame.moment)
        return series._replace(bounds=np.maximum.accumulate(series.bounds))

    def grouping(self, dimensions: Dimensions, doubled: bool | None = None) -> Grouping:
        doubled = self._doubled(dimensions) if doubled is None else doubled
        if (dimensions, doubled) not in self._groupings:
            self._groupings[dimensions, doubled] = self._grouped(dimensions, doubled)
        return self._groupings[dimensions, doubled]

    def find(self, dimensions: Dimensions, codes: Ints) -> Ints:
        """The group with each row of `codes` [N, dimensions], or −1 if it has no event."""
        found = np.zeros(len(codes), np.int64)
        for place in range(len(dimensions)):
            keys = self.grouping(dimensions[: place + 1], self._doubled(dimensions)).keys
            wanted = paired(found, codes[:, place])
            found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            found[keys[found] != wanted] = -1
        return found

    def spelled(self, dimensions: Dimensions, codes: Ints) -> tuple[Dimensions, Ints]:
        """The one spelling of groups in undirected data: a single end is the subject, and of two the lower one is."""
        if not self._undirected or "object" not in dimensions:
            return dimensions, codes
        own = dict(zip(dimensions, codes.T, strict=True))
        end = own.pop("object")
        if "subject" in own:
            own["object"], end = np.maximum(own["subject"], end), np.minimum(own["subject"], end)
        own["subject"] = end
        return tuple(sorted(own)), np.column_stack([own[name] for name in sorted(own)])

    def _doubled(self, dimensions: Dimensions) -> bool:
        return self._undirected and any(name.partition(".")[0] in ("subject", "object") for name in dimensions)

    def _of_rows(self, values: Ints, doubled: bool) -> Ints:
        return values[self._from_both_ends[1]] if doubled else values

    @cached_property
    def _from_both_ends(self) -> tuple[Rows, Ints]:
        others = np.flatnonzero(self._rows.subject != self._rows.object)
        both = self._rows.joined(self._rows.take(others).turned())
        return both.by_time(np.append(np.arange(self._rows.size), others))

    def _grouped(self, dimensions: Dimensions, doubled: bool) -> Grouping:
        rows = self._from_both_ends[0] if doubled else self._rows
        if not dimensions:
            return Grouping(np.zeros((1, 0), np.int64), np.zeros(1, np.int64), np.zeros(rows.size, np.int32))
        wider, name = self.grouping(dimensions[:-1], doubled), dimensions[-1]
        codes = getattr(rows, name) if name in NAMES else self._codes(name, rows, self._of_rows(self._numbers, doubled))
        if len(wider.keys) == 1:
            used = np.bincount(codes) > 0
            keys, group = np.flatnonzero(used), (np.cumsum(used, dtype=np.int32) - 1)[codes]
        else:
            keys, group = np.unique(paired(wider.group, codes), return_inverse=True)
        return Grouping(np.column_stack([wider.codes[keys >> 32], keys & 0xFFFFFFFF]), keys, group.astype(np.int32))


def without(dimensions: Dimensions, place: int) -> Dimensions:
    return dimensions[:place] + dimensions[place + 1 :]


def _numbered_sets(rows: Rows, ids: Ints) -> Ints:
    """A set is a subject's events with one set id, or without one, at one time."""
    moment = np.cumsum(np.diff(rows.time, prepend=-np.inf) > 0, dtype=np.int64)
    keys = paired(np.where(ids == NO_SET, -moment, ids), rows.subject)
    return np.unique(keys, return_inverse=True)[1]
