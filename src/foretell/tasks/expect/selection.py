"""`Selection`: the rows of an answer, each a union of the groups of one level; and their forecast."""

import math
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.tasks.expect.hierarchy import SUBJECTS, Hierarchy, Measure, distinct_rows
from foretell.tasks.expect.level import Windows
from foretell.tasks.expect.past import Dimensions
from foretell.tasks.expect.series import EVENTS, SETS, VISITS, between
from foretell.tasks.expect.spread import Sources, count_bounds, total_bounds


class Selection(NamedTuple):
    """N rows. Each has its own code in the `fixed` dimensions, and any of some codes in the `listed` ones."""

    size: int
    fixed: dict[str, Ints]
    listed: dict[str, Ints]

    @property
    def dimensions(self) -> Dimensions:
        return tuple(sorted([*self.fixed, *self.listed]))

    @property
    def members(self) -> int:
        """How many groups each row has."""
        return math.prod(map(len, self.listed.values()))

    @property
    def codes(self) -> Ints:
        """[N × members, dimensions] of all rows' groups."""
        if self.listed:
            return self.unfolded().codes
        return np.array([self.fixed[name] for name in self.dimensions], np.int64).reshape(len(self.fixed), self.size).T

    def take(self, rows: Ints | slice) -> "Selection":
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else len(rows)
        return Selection(size, {name: codes[rows] for name, codes in self.fixed.items()}, self.listed)

    def unfolded(self) -> "Selection":
        """With a row for each row and each code of the first list."""
        name = min(self.listed)
        codes, rest = self.listed[name], self.widened().listed
        fixed = {other: np.repeat(own, len(codes)) for other, own in self.fixed.items()}
        return Selection(self.size * len(codes), fixed | {name: np.tile(codes, self.size)}, rest)

    def widened(self) -> "Selection":
        """Without the first list."""
        return self._replace(listed={name: codes for name, codes in self.listed.items() if name != min(self.listed)})

    def matching(self, dimensions: Dimensions, codes: Ints) -> tuple[Ints, Ints]:
        """Which groups with these `codes`, of a level as fine or finer, lie in a row; and in which.

        No two rows may be equal.
        """
        inside = np.ones(len(codes), bool)
        for name, allowed in (self.fixed | self.listed).items():
            inside &= np.isin(codes[:, dimensions.index(name)], allowed)
        groups, own = np.flatnonzero(inside), self._replace(listed={})
        theirs = codes[groups][:, [dimensions.index(name) for name in own.dimensions]]
        found, inverse = distinct_rows(np.vstack([own.codes, theirs]))
        row = np.full(len(found), -1)
        row[inverse[: self.size]] = np.arange(self.size)
        row = row[inverse[self.size :]]
        return groups[row >= 0], row[row >= 0]


class Means(NamedTuple):
    """Each is [N, W]."""

    chance: Floats
    events: Floats
    sets: Floats
    gain: Floats | None
    loss: Floats | None

    def in_steps(self) -> "Means":
        """Without the whole window, which follows its steps where there are several. They add up to it."""
        if self.chance.shape[1] == 1:
            return self

        def shared(values: Floats) -> Floats:
            return values[:, :-1] * (values[:, -1] / (values[:, :-1].sum(axis=1) + 1e-300))[:, None]

        chance = np.minimum(self.chance[:, :-1], self.chance[:, -1:])
        return Means._make([chance, *(None if values is None else shared(values) for values in self[1:])])


def means(hierarchy: Hierarchy, rows: Selection, windows: Windows, column: str | None) -> Means:
    gain, loss = (
        _amounts(hierarchy, rows, Measure(EVENTS, column, sign), windows) if column else None for sign in (1, -1)
    )
    events, sets = (_amounts(hierarchy, rows, Measure(unit), windows) for unit in (EVENTS, SETS))
    chance = np.minimum(_chances(hierarchy, rows, windows), events)
    return Means(chance, events, np.maximum(sets, chance), gain, loss)


def columns(
    hierarchy: Hierarchy, rows: Selection, windows: Windows, found: Means, unit: int, column: str | None
) -> dict[str, Floats]:
    """The numbers of the answer, each [N, W]."""
    level, frame = hierarchy.level(rows.dimensions), hierarchy.frame
    groups = hierarchy.past.find(rows.dimensions, rows.codes).reshape(rows.size, rows.members)
    seen = np.where(groups[..., None] >= 0, level.seen[groups], 0)
    shares = seen[..., EVENTS] + 1e-9
    shares /= shares.sum(axis=1, keepdims=True)

    def typical(values: Floats, otherwise: float) -> Floats:
        return np.sum(shares * np.where(groups >= 0, values[groups], otherwise), axis=1, keepdims=True)

    def sources(unit: int) -> Sources:
        given = (found.events, found.sets)[unit] / np.maximum(found.chance, 1e-300)
        visits = seen[..., VISITS].sum(axis=1, keepdims=True)
        return Sources(given, typical(level.dispersion[:, unit], 1), visits, (windows.end - frame.now) / frame.span)

    count = (found.events, found.sets)[unit]
    low, high = count_bounds(found.chance, count, level.spread(unit).variation(sources(unit)))
    so_far = seen[..., unit].sum(axis=1, keepdims=True)
    if rows.listed and unit == SETS:
        so_far = observed(hierarchy, rows, Measure(SETS), np.array([-np.inf, np.inf]))
    usual = so_far * (windows.end - windows.start) / frame.span
    answer = {"probability": found.chance, "count": count, "count_low": low, "count_high": high, "usual": usual}
    if column and found.gain is not None and found.loss is not None:
        size, spread = hierarchy.values(rows.dimensions, column)
        sets = sources(SETS).mean
        variation = spread.variation(sources(EVENTS)._replace(values=typical(size.dispersion, 1) / np.maximum(sets, 1)))
        low, high = total_bounds(found.chance, found.gain, found.loss, variation, sets)
        answer |= {"total": found.gain - found.loss, "total_low": low, "total_high": high}
    return answer


def reasons(hierarchy: Hierarchy, row: Selection, window: Windows, unit: int, count: float) -> dict[str, float]:
    """For one row and window: the usual count, and what each kind of evidence adds to it, up to the `count`."""
    past, frame = hierarchy.past, hierarchy.frame
    so_far = observed(hierarchy, row, Measure(unit), np.array([-np.inf, np.inf])).item()
    found = {"usual": so_far * (window.end - window.start).item() / frame.span}
    dimensions = row.dimensions or SUBJECTS  # the whole is their sum
    groups = row.matching(dimensions, past.grouping(dimensions).codes)[0]
    if len(groups):
        level = hierarchy.level(dimensions)
        share = so_far / level.seen[groups, unit].sum()  # under 1 where groups have events or sets in common
        found |= {name: share * value for name, value in level.reasons(groups, unit, window).items()}
    return found | {
        "wider groups and first-time events" if row.dimensions else "newcomers": count - sum(found.values())
    }


def observed(hierarchy: Hierarchy, rows: Selection, measure: Measure, edges: Floats) -> Floats:
    """[N, M − 1]: what came between the ticks `edges` [M]. Rows must differ."""
    past, dimensions = hierarchy.past, rows.dimensions
    groups, row = rows.matching(dimensions, past.grouping(dimensions).codes)
    found = np.zeros((rows.size, len(edges) - 1))
    if measure.unit == SETS and rows.listed:  # a set may lie in several of a row's groups
        if not len(groups):
            return found
        series = past.merged(dimensions, groups, row, rows.size)
        values = series.counts[:, SETS]
        groups = row = np.unique(row)
    else:
        series, values = hierarchy.series(dimensions), hierarchy.observed(dimensions, measure)
    np.add.at(found, row, between(values, series.positions(groups, np.tile(edges, (len(groups), 1)))))
    return found


def _amounts(hierarchy: Hierarchy, rows: Selection, measure: Measure, windows: Windows) -> Floats:
    if not rows.listed:
        return hierarchy.amounts(rows.dimensions, rows.codes, measure, windows)
    parts = _amounts(hierarchy, rows.unfolded(), measure, windows)
    parts = parts.reshape(rows.size, len(rows.listed[min(rows.listed)]), len(windows.start))
    if hierarchy.adds_up(rows.dimensions, rows.dimensions.index(min(rows.listed)), measure):
        return parts.sum(axis=1)
    return _union(parts, _amounts(hierarchy, rows.widened(), measure, windows))


def _chances(hierarchy: Hierarchy, rows: Selection, windows: Windows) -> Floats:
    if not rows.listed:
        return hierarchy.chances(rows.dimensions, rows.codes, windows)
    parts = _chances(hierarchy, rows.unfolded(), windows)
    parts = parts.reshape(rows.size, len(rows.listed[min(rows.listed)]), len(windows.start))
    return _union(parts, _chances(hierarchy, rows.widened(), windows))


def _union(parts: Floats, whole: Floats) -> Floats:
    """Of `parts` [N, M, W] that are independent, given their `whole` [N, W]. It rises with each part and the whole."""
    whole = np.maximum(whole, parts.max(axis=1)) + 1e-300
    with np.errstate(divide="ignore"):
        return whole * -np.expm1(np.log1p(-parts / whole[:, None]).sum(axis=1))
