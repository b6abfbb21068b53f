"""`Seasons`: the calendar's cycles, as a clock that runs fast in busy hours and stands still in closed ones.

On that clock, called operational time, events have no cycle left. So the rest of the model needs no calendar.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints, spans
from foretell.base.kernels import kernel
from foretell.base.threads import chunks
from foretell.data.clock import Calendar
from foretell.data.resolution import day_in, month_of
from foretell.graph.calendar import local_days
from foretell.tasks.expect.series import EVENTS, Series
from foretell.tasks.expect.timeframe import Timeframe

_YEAR = 365.2425
_MOST_CELLS = 45_000  # on either side of now: five years of hours
_LEAST_VISITS = 12  # for a group to have a cycle of its own
_SHARED, _OWN = 3.0, 4.5  # standard deviations that show a cycle; among many groups, some would by chance


class _Cycle(NamedTuple):
    slots: int
    days: float
    """Its period."""
    periods: int
    """How many of the latest it is estimated from."""


_CYCLES = {
    "hour": _Cycle(24, 1, 56),
    "weekday": _Cycle(7, 7, 52),
    "month": _Cycle(12, _YEAR, 8),
    "day of the month": _Cycle(31, _YEAR / 12, 24),
    "week": _Cycle(52, _YEAR, 8),
}


@dataclass(frozen=True)
class Seasons:
    """Time is cut into C cells of `width` ticks from `origin`. Beyond them, the clock runs evenly."""

    origin: float
    width: float
    pace: Floats
    """[C] of the clock that the groups share. Its mean is about 1."""
    slots: Ints
    """[C, cycles]: each cell's columns in `factors`."""
    cycles: tuple[_Cycle, ...]
    factors: Floats
    """For the groups that differ from the rest: by how much, in each slot of each cycle."""
    own: Ints
    """Each group's row in `factors`, or −1."""

    @classmethod
    def shared(cls, series: Series, frame: Timeframe, calendar: Calendar | None) -> "Seasons":
        """The cycles that these groups have in common. A giant has little say, since it can have its own."""
        origin, width, slots, cycles = _cells(frame, calendar)
        none = np.ones((0, sum(cycle.slots for cycle in cycles)), np.float32)
        seasons = cls(origin, width, np.ones(len(slots)), slots, cycles, none, np.full(1, -1))
        sizes = series.totals(series.counts[:, EVENTS])
        weights = np.minimum(1, 3 * np.quantile(sizes, 0.95, method="lower") / sizes)[series.group] ** 2
        cell = ((series.time - origin) // width).astype(np.int64)
        inside = (cell >= 0) & (cell < len(slots))
        counts = np.bincount(cell[inside], (weights * series.counts[:, EVENTS])[inside], len(slots))
        for place in range(len(cycles)):
            starts, exposure, slot = seasons._runs(place, frame)
            found = np.add.reduceat(counts[: starts[-1]], starts[:-1])[None]
            factors = _factors(found, exposure, slot, cycles[place], _SHARED)[0]
            seasons.pace[:] *= factors[slots[:, place] - seasons._first_column(place)]
        return seasons

    def for_groups(self, series: Series, frame: Timeframe) -> "Seasons":
        """With the cycles in which each of these groups clearly differs from the shared ones."""
        lengths, own, found = np.diff(series.bounds), np.full(series.groups, -1), [self.factors]
        busy = np.flatnonzero(lengths >= _LEAST_VISITS) if self.cycles else own[:0]
        runs = [self._runs(place, frame) for place in range(len(self.cycles))]
        for chunk in chunks(len(busy), 1024):
            groups = busy[chunk]
            visits = spans(series.bounds[groups], lengths[groups])
            row = np.repeat(np.arange(len(groups)), lengths[groups])
            cell = np.clip((series.time[visits] - self.origin) // self.width, 0, len(self.pace) - 1).astype(np.int64)
            factors = np.ones((len(groups), self.factors.shape[1]), np.float32)
            for place, (cycle, (starts, exposure, slot)) in enumerate(zip(self.cycles, runs, strict=True)):
                if cycle == _CYCLES["week"]:  # it would repeat the group's months
                    continue
                run = np.searchsorted(starts, np.arange(len(self.pace)), "right")[cell] - 1
                kept = (run >= 0) & (run < len(slot))
                keys, size = row[kept] * len(slot) + run[kept], len(groups) * len(slot)
                counts = np.bincount(keys, series.counts[visits[kept], EVENTS], size).reshape(len(groups), -1)
                able = np.count_nonzero(counts, axis=1) >= min(_LEAST_VISITS, cycle.periods // 2)
                first = self._first_column(place)
                factors[able, first : first + cycle.slots] = _factors(counts[able], exposure, slot, cycle, _OWN)
            differs = (factors != 1).any(axis=1)
            own[groups[differs]] = sum(map(len, found)) + np.arange(differs.sum())
            found.append(factors[differs])
        return replace(self, factors=np.concatenate(found), own=own)

    def elapsed(self, groups: Ints | None, ticks: Floats) -> Floats:
        """[N, M]: the operational time of `groups` [N] at `ticks` [N, M]. None stands for the shared clock."""
        rows = np.full(len(ticks), -1) if groups is None else self.own[groups]
        return self.width * _elapsed((ticks - self.origin) / self.width, rows, self.pace, self.slots, self.factors)

    def _first_column(self, place: int) -> int:
        return sum(cycle.slots for cycle in self.cycles[:place])

    def _runs(self, place: int, frame: Timeframe) -> tuple[Ints, Floats, Ints]:
        """The latest stretches of cells in one slot of a cycle: their bounds, their exposure and their slot."""
        cycle, column = self.cycles[place], self.slots[:, place]
        first, end = (round((tick - self.origin) / self.width) for tick in (frame.start, frame.now))
        changes = np.flatnonzero(np.diff(column[:end])) + 1
        starts = np.unique([max(first, 0), *changes[changes > first], end])[-cycle.slots * cycle.periods - 1 :]
        exposure = np.add.reduceat(self.pace[:end], starts[:-1])
        return starts, exposure, column[starts[:-1]] - self._first_column(place)


def _cells(frame: Timeframe, calendar: Calendar | None) -> tuple[float, float, Ints, tuple[_Cycle, ...]]:
    """Cells of an hour or a tick, with their slot in each cycle that they resolve and that has come round twice."""
    if calendar is None:
        return frame.start, frame.span, np.zeros((1, 0), np.int64), ()
    width = max(1.0, calendar.day / 24)
    anchor = np.ceil(frame.now)
    if width > 1:
        anchor -= local_days(calendar, np.array([anchor]))[0] * 24 % 1 * width
    count = int(min(np.ceil(frame.span / width) + 1, _MOST_CELLS))
    days = local_days(calendar, anchor + width * np.arange(-count, count)) + 1e-6
    month = month_of(days)
    slots = {
        "hour": days % 1 * 24,
        "weekday": (days + 3) % 7,
        "month": month % 12,
        "day of the month": np.where(days + 1 >= day_in(month + 1, 0), 30, days - day_in(month, 0)),
        "week": np.minimum((days - day_in(month - month % 12, 0)) / 7, 51),
    }
    cell, span = width / calendar.day, frame.span / calendar.day
    names = [
        name
        for name, cycle in _CYCLES.items()
        if cell <= cycle.days / (3 if name in ("hour", "month") else 0.9 * cycle.slots) and span >= 1.95 * cycle.days
    ]
    cycles = tuple(_CYCLES[name] for name in names)
    columns = np.array([slots[name] for name in names]).reshape(len(names), 2 * count).T.astype(np.int64)
    columns += np.cumsum([0, *(cycle.slots for cycle in cycles)])[:-1]
    return anchor - count * width, width, np.ascontiguousarray(columns), cycles


def _factors(counts: Floats, exposure: Floats, slot: Ints, cycle: _Cycle, least: float) -> Floats:
    """[G, slots]: the ratio of `counts` [G, runs] to their moving average over one period, in each slot.

    An analysis of variance shrinks the ratios towards 1, and leaves 1 where they could be chance.
    """
    members = np.eye(cycle.slots)[slot]
    used = int(members.any(axis=0).sum())
    low = np.clip(np.arange(len(slot)) - used // 2, 0, len(slot) - used)

    def moving(values: Floats) -> Floats:
        sums = np.cumsum(np.pad(values, ((0, 0), (1, 0))), axis=1)
        return sums[:, low + used] - sums[:, low]

    expected = exposure * moving(counts) / np.maximum(moving(exposure[None]), 1e-9) + 1e-12
    observed, usual = counts @ members, expected @ members + 1e-12
    usual *= (observed.sum(axis=1, keepdims=True) + 1e-9) / usual.sum(axis=1, keepdims=True)
    ratios = observed / usual
    between = np.sum((observed - usual) ** 2 / usual, axis=1)
    fitted = expected * ratios[:, slot]
    free = np.count_nonzero(fitted > 1e-6, axis=1) * (1 - 1 / used) - np.count_nonzero(observed, axis=1)
    misfit = np.sum((counts - fitted) ** 2 / np.maximum(fitted, 1e-6), axis=1)
    # Slots that closed hours leave empty show nothing of the noise, so it gets a prior of Poisson's.
    noise = (misfit + 2) / (np.maximum(free, 0) + 2)
    slots = np.maximum(np.count_nonzero(usual > 0.05 * usual.mean(axis=1, keepdims=True), axis=1) - 1, 1)
    ratio = between / slots / noise
    # Paulson's normal approximation to the F distribution.
    one, other = 2 / 9 / slots, 2 / 9 / (np.maximum(free, 0) + 2)
    score = ((1 - other) * np.cbrt(ratio) - 1 + one) / np.sqrt(other * np.cbrt(ratio) ** 2 + one)
    prior = (usual.sum(axis=1) / (slots + 1) / np.maximum(ratio - 1, 1e-9))[:, None]
    return np.where((score > least)[:, None], (observed + prior) / (usual + prior), 1)


@kernel
def _elapsed(cells: Floats, rows: Ints, pace: Floats, slots: Ints, factors: Floats) -> Floats:
    found = np.empty(cells.shape, np.float64)
    clocks = np.zeros((2, len(pace) + 1), np.float64)  # the shared one, and that of the row `built`
    for cell in range(len(pace)):
        clocks[0, cell + 1] = clocks[0, cell] + pace[cell]
    built = -1
    for n in range(len(rows)):
        own = 1 if rows[n] >= 0 else 0
        if own and rows[n] != built:
            built = rows[n]
            for cell in range(len(pace)):
                step = pace[cell]
                for cycle in range(slots.shape[1]):
                    step *= factors[built, slots[cell, cycle]]
                clocks[1, cell + 1] = clocks[1, cell] + step
        for m in range(cells.shape[1]):
            inside = min(max(cells[n, m], 0.0), len(pace))
            cell = min(int(inside), len(pace) - 1)
            step = clocks[own, cell + 1] - clocks[own, cell]
            found[n, m] = clocks[own, cell] + step * (inside - cell) + cells[n, m] - inside
    return found
