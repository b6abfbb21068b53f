"""What is known of a group at one time: its rates, its rhythm and its neighbours' activity."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.data.clock import Calendar
from foretell.data.rows import Rows
from foretell.learning.features import RAW, Feature, FeatureSchema
from foretell.tasks.expect.schedules import GAPS, Schedules
from foretell.tasks.expect.seasons import Seasons
from foretell.tasks.expect.series import EVENTS, SETS, VISITS, Series, faded
from foretell.tasks.expect.timeframe import SCALES, Timeframe

RECENT, LIFETIME, RHYTHM, NEIGHBOURS = KINDS = "recent activity", "age and size", "rhythm", "neighbours"

FEATURES = FeatureSchema(
    Feature("events", RECENT, (0.1,) * (SCALES - 1)),
    Feature("visits", RECENT, (0.1,) * (SCALES - 1)),
    Feature("silence", RECENT, (0.002,)),
    Feature("lifetime", LIFETIME, (0.1,) * 3),  # events, sets and visits
    Feature("age", LIFETIME, (0.01,)),
    Feature("active", LIFETIME, (0.01,)),  # from the first visit to the latest
    Feature("gaps", RHYTHM, (0.002,) * 2),
    Feature("overdue", RHYTHM, (0.1,)),
    Feature("unevenness", RHYTHM),
    Feature("scheduled", RHYTHM, (RAW, RAW)),  # whether it is, and whether it has missed a due time
    Feature("subjects", NEIGHBOURS, (0.3,) * 3),  # the activity of those in its latest visits, at either end
    Feature("objects", NEIGHBOURS, (0.3,) * 3),
)

_PARTNERS = 3  # latest visits


class Snapshots(NamedTuple):
    """N rows, each a group at one time."""

    groups: Ints
    now: Floats
    position: Ints
    """Of its next visit."""
    features: Floats
    rates: Floats
    """[N, 3, SCALES]: events, sets and visits per operational tick."""
    visits: Floats
    """How many the rates stand on."""
    watched: Floats
    """Over how much operational time."""
    slot: Floats
    """The operational time in which it has one visit at most."""
    dispersion: Floats
    """[N, 2]: the variance of its events and its sets over their mean, if its rate were known."""
    schedules: Schedules

    @property
    def clumps(self) -> Floats:
        """[N, 2]: about how many events, and sets, come together."""
        return np.maximum(self.dispersion, 1).astype(np.float32)

    def take(self, rows: Ints) -> "Snapshots":
        return Snapshots._make([*(field[rows] for field in self[:-1]), self.schedules.take(rows)])


@dataclass(frozen=True)
class Observer:
    """Describes the groups of a series at any of the replays, or now."""

    series: Series
    rows: Rows
    """The events that the series is made of."""
    frame: Timeframe
    seasons: Seasons
    calendar: Calendar | None

    def snapshots(self, groups: Ints, now: Floats) -> Snapshots:
        """Rows are in order of group and then of time, and each group has a visit before its time."""
        series, frame, (times, slots) = self.series, self.frame, self._visit_times
        position = series.positions(groups, now[:, None])[:, 0]
        start, clock = self.seasons.elapsed(groups, np.column_stack([np.full(len(now), frame.start), now])).T
        sums = self.faded(series.counts, groups, position, now, frame.scales)
        first, visits = series.bounds[groups], sums[:, VISITS, -1]
        latest = position[:, None] - 1 - np.arange(GAPS + 1)
        known, latest = latest >= first[:, None], np.maximum(latest, first[:, None])
        age, silence = clock - times[first], clock - times[latest[:, 0]]

        # A group was there for about one gap before its first event showed it.
        watched = age + np.minimum(times[first] - start, (age + self._typical_gap) / visits)
        rates = sums / (-frame.scales * np.expm1(-np.maximum(watched, 1)[:, None] / frame.scales))[:, None]
        gaps, count = -np.diff(times[latest]), known[:, 1:].sum(axis=1)
        mean_gap = (gaps.sum(axis=1) + 1e-9) / np.maximum(count, 1)
        unevenness = np.sum(np.abs(gaps / mean_gap[:, None] - 1), axis=1, where=known[:, 1:]) + 1
        slot = slots[latest].mean(axis=1)
        shortest = gaps.min(axis=1)
        slot = np.where(shortest > mean_gap / 2, np.maximum(slot, shortest), slot)

        seasonal = (self.seasons.own[groups] >= 0) | bool(np.ptp(self.seasons.pace))
        ticks = np.where(known, series.time[latest], np.nan)
        schedules = Schedules.of(ticks, now, seasonal, self.calendar)
        rows, period = np.flatnonzero(schedules.period), schedules.period[schedules.period > 0]
        missed = np.zeros(len(now))
        missed[rows] = now[rows] - ticks[rows, 0] > 1.1 * period + 4 * schedules.jitter[rows] + 1
        kept = (1 - missed[rows] / 2) / period
        rates[rows] = sums[rows] / sums[rows, VISITS, None] * kept[:, None, None]
        slot[rows] = period

        squares = self.faded(self._squares, groups, position, now, frame.scales[-2:-1])[..., 0]
        clumps, lengths = np.hsplit(squares / np.maximum(np.tile(sums[:, :VISITS, -2], 2), 1e-20), 2)
        by_chance = rates[:, :VISITS, -2] * np.maximum(lengths, slot[:, None])
        dispersion = np.maximum(clumps - by_chance, 0) + 1 / visits[:, None]
        subjects, objects = self._neighbours(series.event[latest[:, :_PARTNERS]], now)
        values = {
            "events": sums[:, EVENTS, :-1],
            "visits": sums[:, VISITS, :-1],
            "silence": silence / frame.span,
            "lifetime": sums[:, :, -1],
            "age": age / frame.span,
            "active": (age - silence) / frame.span,
            "gaps": np.where(known[:, 1:3], gaps[:, :2] / frame.span, 1),
            "overdue": np.where(count > 0, np.minimum(silence / mean_gap, 100), 1),
            "unevenness": unevenness / (count + 1),
            "scheduled": np.column_stack([schedules.period > 0, missed]),
            "subjects": subjects,
            "objects": objects,
        }
        features = FEATURES.transformed(FEATURES.matrix(values, now.shape))
        rates, watched = rates.astype(np.float32), np.maximum(watched, 1)
        return Snapshots(groups, now, position, features, rates, visits, watched, slot, dispersion, schedules)

    def faded(self, values: Floats, groups: Ints, position: Ints, now: Floats, scales: Floats) -> Floats:
        """[N, M, K]: the `values` [V, M] of each group's visits before `position`, faded on its own clock."""
        clock = self.seasons.elapsed(groups, now[:, None])[:, 0]
        return faded(self.series.bounds, self._visit_times[0], values, groups, position, clock, scales)

    def exposures(self, groups: Ints, schedules: Schedules, ticks: Floats) -> Floats:
        """[N, M − 1]: the operational time between `ticks` [N, M], of which the first is each row's present."""
        return schedules.exposures(ticks, np.diff(self.seasons.elapsed(groups, ticks)), self.calendar)

    @cached_property
    def _visit_times(self) -> tuple[Floats, Floats]:
        """The operational time of each visit, and the length of its tick."""
        time = self.series.time
        ends = np.column_stack([time, np.minimum(time + 1, self.frame.now)])
        begin, end = self.seasons.elapsed(self.series.group, ends).T
        return (begin + end) / 2, end - begin

    @cached_property
    def _squares(self) -> Floats:
        """[V, 4]: each visit's events and sets, times themselves and times the length of its tick."""
        counts = self.series.counts[:, : SETS + 1]
        return np.hstack([counts**2, counts * self._visit_times[1][:, None]], dtype=np.float32)

    @cached_property
    def _typical_gap(self) -> float:
        return float(np.median((self.frame.now - self.series.first) / np.diff(self.series.bounds)))

    def _neighbours(self, events: Ints, now: Floats) -> Floats:
        """[2, N, 3]: the fading counts of the subjects, and of the objects, of `events` [N, _PARTNERS]."""
        ends, found = (self.rows.subject[events], self.rows.object[events]), np.empty((2, len(now), 3), np.float32)
        if now[0] == self.frame.now:
            return np.stack([self._activity_now[:, end].mean(axis=2).T for end in ends])
        activity, since = np.zeros_like(self._activity_now), -np.inf
        for replay in np.unique(now).tolist():
            activity, since = self._advanced(activity, since, replay), replay
            rows = np.flatnonzero(now == replay)
            found[:, rows] = [activity[:, end[rows]].mean(axis=2).T for end in ends]
        return found

    @cached_property
    def _activity_now(self) -> Floats:
        entities = max(self.rows.subject.max(), self.rows.object.max()) + 1
        return self._advanced(np.zeros((3, entities), np.float32), -np.inf, self.frame.now)

    @cached_property
    def _hubs(self) -> Ints:
        """Entities in a third of all events. Their activity would only tell the head which replay it sees."""
        return np.flatnonzero(np.bincount(np.append(self.rows.subject, self.rows.object)) > self.rows.size / 3)

    def _advanced(self, activity: Floats, since: float, until: float) -> Floats:
        """Each entity's fading counts [3, entities], moved on in place."""
        rows = self.rows.take(slice(*np.searchsorted(self.rows.time, [since, until])))
        for counts, scale in zip(activity, self.frame.scales[1::2], strict=True):
            counts *= np.float32(np.exp(max((since - until) / scale, -30)))
            weights = np.exp(np.maximum((rows.time - until) / scale, -30), dtype=np.float32)
            counts += np.float32(1e-6)  # subnormal numbers are very slow
            np.add.at(counts, rows.subject, weights)
            np.add.at(counts, rows.object, weights)
            counts[self._hubs] = 0
        return activity
