"""`Hierarchy`: the levels of one history, made to agree with each other.

The whole is the sum of the subjects and of those to come. Every other level is scaled, bin by bin, until its groups
add up to each wider group that they are part of, less a plausible share for groups that have not been seen yet.
"""

import threading
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from foretell.base.arrays import Array, Floats, Ints
from foretell.base.threads import single_threaded_blas
from foretell.tasks.expect.features import Observer
from foretell.tasks.expect.level import Level, Values, Windows
from foretell.tasks.expect.past import Dimensions, Past, without
from foretell.tasks.expect.seasons import Seasons
from foretell.tasks.expect.series import EVENTS, SETS, VISITS, Series

F = TypeVar("F", bound=Callable[..., Any])

SUBJECTS = ("subject",)

_LEEWAY = 2.0  # the factor by which the newcomers' share may differ from what it has been
_ROUNDS = 6  # of scaling, where groups are part of several wider ones


class Measure(NamedTuple):
    """What is added up: EVENTS or SETS; or for each event, the positive or the negative part of a column."""

    unit: int = EVENTS
    column: str | None = None
    sign: int = 1


def _kept(method: F) -> F:
    """Compute it once for each hierarchy and arguments."""

    @wraps(method)
    def once(self: "Hierarchy", *arguments: Hashable) -> Any:
        with self._lock:
            if (key := (method.__name__, *arguments)) not in self._found:
                with single_threaded_blas():
                    self._found[key] = method(self, *arguments)
            return self._found[key]

    return cast(F, once)


class Hierarchy:
    """It learns each level when a question first needs it. Any number of threads may use it."""

    def __init__(self, past: Past, numbers: Callable[[str], Floats], seed: int) -> None:
        """`numbers` gives a numeric column of the whole history."""
        self.past, self.frame, self._numbers, self._seed = past, past.frame, numbers, seed
        self._bins = Windows(self.frame.edges[:-1], self.frame.edges[1:])
        self._found: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    @_kept
    def series(self, dimensions: Dimensions) -> Series:
        return self.past.series(dimensions)

    @_kept
    def level(self, dimensions: Dimensions) -> Level:
        series, past = self.series(dimensions), self.past
        seasons = self._seasons().for_groups(series, self.frame)
        return Level(Observer(series, past.rows(dimensions), self.frame, seasons, past.calendar), self._seed)

    @_kept
    def values(self, dimensions: Dimensions, column: str) -> Values:
        return self.level(dimensions).values(self.past.column(dimensions, self._numbers(column)))

    @_kept
    def observed(self, dimensions: Dimensions, measure: Measure) -> Floats:
        """[V] what each visit of the level brought."""
        series = self.series(dimensions)
        if measure.column is None:
            return series.counts[:, measure.unit]
        values = self.past.column(dimensions, self._numbers(measure.column))
        return np.bincount(series.visit, np.maximum(measure.sign * values, 0)).astype(float, copy=False)

    @_kept
    def adds_up(self, dimensions: Dimensions, place: int, measure: Measure) -> bool:
        """Whether the measure can be added over this dimension. One set may hold several objects."""
        own, wider = (
            self.series(each).counts.sum(axis=0, dtype=float) for each in (dimensions, without(dimensions, place))
        )
        return measure.unit != SETS or own[SETS] / own[EVENTS] <= 1.01 * wider[SETS] / wider[EVENTS]

    def amounts(self, dimensions: Dimensions, codes: Ints, measure: Measure, windows: Windows) -> Floats:
        """[N, W]: the means for the groups with these `codes` [N, dimensions], whether seen yet or not."""
        dimensions, codes = self.past.spelled(dimensions, codes)
        if not self.observed(dimensions, measure).any():
            return np.zeros((len(codes), len(windows.start)))
        if not dimensions:
            return np.repeat(self._whole(measure, windows), len(codes), axis=0)
        groups = self.past.find(dimensions, codes)
        seen, found = groups >= 0, np.empty((len(codes), len(windows.start)))
        found[seen] = self.level(dimensions).amounts(self._rates(dimensions, measure), groups[seen], windows)
        if not seen.all():
            events = self._on_shared_clock(self._unseen_rates(dimensions, codes[~seen]), windows)
            found[~seen] = events * self._per_event(dimensions, measure)
        return found

    def chances(self, dimensions: Dimensions, codes: Ints, windows: Windows) -> Floats:
        """[N, W] of at least one event. None is above the expected count, or above a wider group's."""
        dimensions, codes = self.past.spelled(dimensions, codes)
        if len(codes) > 1 and not dimensions:
            return np.repeat(self.chances((), codes[:1], windows), len(codes), axis=0)
        level, groups = self.level(dimensions), self.past.find(dimensions, codes)
        seen, found = groups >= 0, self.amounts(dimensions, codes, Measure(), windows)
        own = level.chances(groups[seen], windows)
        if not dimensions:  # the subjects know of schedules and lapses that their sum hides
            everyone = self.level(SUBJECTS)
            each = everyone.chances(np.arange(everyone.series.groups), windows)
            each = np.minimum(each, self.amounts(SUBJECTS, self.past.grouping(SUBJECTS).codes, Measure(), windows))
            return np.minimum(np.maximum(own, each.max(axis=0)), found)
        found[seen] = np.minimum(found[seen], own)
        found[~seen] = -np.expm1(-found[~seen] * level.seen[:, VISITS].sum() / level.seen[:, EVENTS].sum())
        for place in range(len(dimensions) if dimensions != SUBJECTS else 0):
            wider, inverse = distinct_rows(np.delete(codes, place, axis=1))
            found = np.minimum(found, self.chances(without(dimensions, place), wider, windows)[inverse])
        return found

    @_kept
    def _seasons(self) -> Seasons:
        return Seasons.shared(self.series(SUBJECTS), self.frame, self.past.calendar)

    def _on_shared_clock(self, rates: Floats, windows: Windows) -> Floats:
        cuts, bins = windows.pieces(self.frame)
        return windows.sums(cuts, rates[:, bins] * np.diff(self._seasons().elapsed(None, cuts[None])))

    def _whole(self, measure: Measure, windows: Windows) -> Floats:
        """[1, W]"""
        level = self.level(SUBJECTS)
        known = level.amounts(self._rates(SUBJECTS, measure), np.arange(level.series.groups), windows).sum(axis=0)
        return (known + self._on_shared_clock(self._newcomers(measure), windows)) / self._repeats(SUBJECTS, ())

    def _repeats(self, dimensions: Dimensions, wider: Dimensions) -> float:
        """How often a level counts an event that the wider one counts once."""
        return self.past.rows(dimensions).size / self.past.rows(wider).size

    @_kept
    def _per_event(self, dimensions: Dimensions, measure: Measure) -> float:
        return float(self.observed(dimensions, measure).sum(dtype=float)) / self.past.rows(dimensions).size

    @_kept
    def _newcomers(self, measure: Measure) -> Floats:
        """[1, B]: the rate of subjects who are unknown now. It is the recent rate of those as young as they will be."""
        series, frame, seasons = self.series(SUBJECTS), self.frame, self._seasons()
        ages = series.time - series.first[series.group]
        begin, now = seasons.elapsed(None, np.array([[frame.start, frame.now]]))[0]
        clock = seasons.elapsed(None, series.time[None] + 0.5)[0]
        rates = np.zeros((1, frame.bins))
        for place, lead in enumerate(_middles(frame.leads)):
            # Those who were there at the start only seemed new, so the earlier part of the record is left out.
            scale, since = max(frame.span / 16, lead / 4), (now - begin) * min(0.25 + lead / frame.span, 0.9)
            young = np.flatnonzero((ages < lead) & (clock >= begin + since))
            total = self.observed(SUBJECTS, measure)[young] @ np.exp(np.minimum(clock[young] - now, 0) / scale)
            rates[0, place] = total / max(-scale * np.expm1((begin + since - now) / scale), 1)
        return rates

    @_kept
    def _rates(self, dimensions: Dimensions, measure: Measure) -> Floats:
        """[G, B]: the level's own rates, scaled to agree with the wider levels."""
        level = self.level(dimensions)
        rates: Floats
        if measure.column is not None:
            size = self.values(dimensions, measure.column).size
            share = size.negative if measure.sign < 0 else 1 - size.negative
            rates = self._rates(dimensions, Measure()) * (size.mean * share)[:, None]
        elif measure.unit == SETS:
            rates = self._rates(dimensions, Measure())
            if np.array_equal(level.seen[:, SETS], level.seen[:, EVENTS]):
                return rates
            rates = rates * np.minimum(level.rates[:, SETS] / level.rates[:, EVENTS], 1)
        else:
            rates = level.rates[:, EVENTS]
        if dimensions == SUBJECTS:
            return rates
        before = level.amounts(rates, np.arange(len(rates)), self._bins) + 1e-300
        return (rates * (self._scaled(dimensions, measure, before) / before)).astype(np.float32)

    def _scaled(self, dimensions: Dimensions, measure: Measure, amounts: Floats) -> Floats:
        """Iterative proportional fitting of `amounts` [G, B]. The last round only lowers them, so none is too high."""
        margins = []
        for place in range(len(dimensions)):
            wider, parents = without(dimensions, place), self._parents(dimensions, place)
            whole = self.amounts(wider, self.past.grouping(wider).codes, measure, self._bins)
            if self.adds_up(dimensions, place, measure):
                new, whole = self._new_share(dimensions, place), whole * self._repeats(dimensions, wider)
                margins.append((parents, whole * (1 - new) ** _LEEWAY, whole * (1 - new / _LEEWAY)))
            else:
                amounts = np.minimum(amounts, whole[parents])
        rounds = _ROUNDS if len(margins) > 1 else 2
        for left in reversed(range(rounds)):
            for parents, least, most in margins:
                sums = _sums_by(parents, amounts) + 1e-300
                amounts = amounts * np.minimum(np.clip(sums, least if left else 0, most) / sums, 100)[parents]
        return amounts

    @_kept
    def _parents(self, dimensions: Dimensions, place: int) -> Ints:
        """[G] each group's own in the level without one dimension."""
        codes = np.delete(self.past.grouping(dimensions).codes, place, axis=1)
        return self.past.find(without(dimensions, place), codes)

    @_kept
    def _new_share(self, dimensions: Dimensions, place: int) -> Floats:
        """[P, B]: the share of each wider group's events that lately came from groups unknown a bin's wait before."""
        series, wider, frame = self.series(dimensions), self.series(without(dimensions, place)), self.frame
        group, leads = series.group, _middles(frame.leads)
        parents = self._parents(dimensions, place)[group]
        weights = series.counts[:, EVENTS] * np.exp((series.time - frame.now) * 8 / frame.span)

        def older(first: Floats) -> Array:
            keys = parents * (frame.bins + 1) + np.searchsorted(leads, series.time - first, "right")
            sums = np.bincount(keys, weights, wider.groups * (frame.bins + 1)).reshape(wider.groups, -1)
            return np.cumsum(sums[:, :0:-1], axis=1)[:, ::-1]

        known, every = older(series.first[group]), older(wider.first[parents])
        visit = float(wider.counts[:, EVENTS].mean()) if wider.groups > 1 else 0.01
        # A small group has more room for new parts than a large one, so the prior weighs them alike.
        votes = 1 / (every + visit)
        typical = (np.sum(votes * (every - known), axis=0) + 1e-4) / (np.sum(votes * every, axis=0) + 1e-2)
        return np.clip((every - known + 3 * visit * typical) / (every + 3 * visit), 1e-6, 0.99)

    @_kept
    def _spare(self, dimensions: Dimensions, place: int) -> Floats:
        """[P, B]: the rate of each wider group's events that its known parts leave over."""
        wider, level = without(dimensions, place), self.level(dimensions)
        whole = self.amounts(wider, self.past.grouping(wider).codes, Measure(), self._bins)
        known = level.amounts(self._rates(dimensions, Measure()), np.arange(level.series.groups), self._bins)
        spare = whole * self._repeats(dimensions, wider) - _sums_by(self._parents(dimensions, place), known)
        return np.maximum(spare, 0) / (self._on_shared_clock(np.ones((1, self.frame.bins)), self._bins) + 1e-9)

    def _unseen_rates(self, dimensions: Dimensions, codes: Ints) -> Floats:
        """[N, B]: each wider group shares out what it has to spare, by how many known groups have each name."""
        known, rates = self.past.grouping(dimensions).codes, np.full((len(codes), self.frame.bins), np.inf)
        for place in range(len(dimensions)):
            wider, others = without(dimensions, place), np.delete(codes, place, axis=1)
            parents = self.past.find(wider, others)
            spare = self._spare(dimensions, place)[parents]
            if (parents < 0).any():
                spare[parents < 0] = self._unseen_rates(wider, others[parents < 0])
            uses = np.append(np.bincount(known[:, place]), 0)
            own = uses[np.where((codes[:, place] >= 0) & (codes[:, place] < len(uses)), codes[:, place], -1)]
            rates = np.minimum(rates, spare * (np.maximum(own, 1) / (len(known) + 1))[:, None])
        return rates


def distinct_rows(codes: Ints) -> tuple[Ints, Ints]:
    """The distinct rows of `codes` [N, D] in order, and the place of each row among them."""
    first, inverse = np.zeros(min(len(codes), 1), np.int64), np.zeros(len(codes), np.int64)
    for column in codes.T:
        _, first, inverse = np.unique((inverse << 32) + column + 2, return_index=True, return_inverse=True)
    return codes[first], inverse


def _middles(leads: Floats) -> Floats:
    return (leads[:-1] + leads[1:]) / 2


def _sums_by(groups: Ints, values: Floats) -> Floats:
    return np.column_stack([np.bincount(groups, column) for column in values.T])
