"""`Schedules`: groups whose visits come at even gaps, or on one day of the month."""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Array, Bools, Floats, Ints
from foretell.data.clock import Calendar
from foretell.data.resolution import day_in, month_of
from foretell.graph.calendar import local_days
from foretell.learning.odds import sigmoid

GAPS = 8
"""How many of a group's latest gaps are looked at."""

_EVIDENCE = 6.0  # the logarithm of how much likelier the gaps must be on a schedule than at random
_STRAYS = 0.1  # the share of gaps that may be off schedule
_LAPSE = 2.5  # periods of silence that end a schedule


class Schedules(NamedTuple):
    """One for each of N rows. Times are ticks on the row's own `ruler`."""

    period: Floats
    """0 where there is no schedule."""
    last: Floats
    jitter: Floats
    leak: Floats
    """The share of events that may come at any time."""
    ruler: Ints

    @classmethod
    def of(cls, times: Floats, now: Floats, seasonal: Bools, calendar: Calendar | None) -> "Schedules":
        """From each row's latest visits [N, GAPS + 1], the latest first and NaN where there are fewer.

        Args:
            seasonal: Whether the calendar has cycles for the row, which describe a working day's job better.
        """
        found = cls._make([*np.zeros((4, len(times))), np.zeros(len(times), np.int64)])
        gaps = times[:, :-1] - times[:, 1:]
        even = np.count_nonzero(np.abs(np.diff(gaps)) <= 0.3 * gaps[:, 1:], axis=1)
        count = np.count_nonzero(gaps == gaps, axis=1)
        rows = np.flatnonzero((count >= 3) & (2 * even >= count) & (gaps[:, 0] + gaps[:, 1] > 3))
        best, count = np.full(len(rows), _EVIDENCE), count[rows]
        for ruler in range(3 if calendar else 1):
            marks = _measured(times[rows], ruler, calendar)
            gaps = marks[:, :-1] - marks[:, 1:]
            period = _median(gaps, count)
            off = np.abs(gaps - period[:, None])
            near = off <= 4 * _median(off, count)[:, None] + 1.5
            jitter = np.sum(off, axis=1, where=near) / np.maximum(near.sum(axis=1) - 1, 1)
            width = np.maximum(jitter, np.maximum(0.5, period / 500))[:, None]
            odds = np.exp(np.maximum(1 - off / width, -30)) * period[:, None] / (2 * width)
            evidence = np.nansum(np.log((1 - _STRAYS) * odds + _STRAYS), axis=1) * (count - 1) / count
            strays = count - near.sum(axis=1)
            daily = seasonal[rows] & (strays > 0) & (period < 1.5 * (calendar.day if calendar else 0))
            alive = now[rows] - times[rows, 0] < _LAPSE * period
            better = (evidence > best + 1e-6) & alive & ~daily & (period >= 1.5) & (jitter < period / 6)
            best[better] = evidence[better]
            values = period, marks[:, 0], jitter, (strays + 0.05) / (2 * count), np.full(len(rows), ruler)
            for field, value in zip(found, values, strict=True):
                field[rows[better]] = value[better]
        return found

    def take(self, rows: Array | slice) -> "Schedules":
        return Schedules._make(field[rows] for field in self)

    def exposures(self, ticks: Floats, smooth: Floats, calendar: Calendar | None) -> Floats:
        """[N, M − 1] between `ticks` [N, M], of which the first is now. Each due time counts as one period.

        Rows without a schedule keep their `smooth` exposures, which this overwrites.
        """
        for ruler in np.unique(self.ruler[self.period > 0]).tolist():
            rows = np.flatnonzero((self.period > 0) & (self.ruler == ruler))
            period, last, jitter, leak = (field[rows, None] for field in self[:4])
            waited = _measured(ticks[rows] - 0.5, ruler, calendar) - last
            nearest = np.maximum(np.round(waited / period), 1)
            due = nearest - 1 + sigmoid((waited - nearest * period) / (0.02 + 0.7 * jitter * np.sqrt(nearest)))
            first = np.minimum(due, 1)  # a visit that is late is still to come
            due += first * (1 / (1 - 0.9 * first[:, :1]) - 1)
            smooth[rows] = (1 - leak) * period * np.maximum(np.diff(due), 0) + leak * smooth[rows]
        return smooth


def _median(values: Floats, count: Ints) -> Floats:
    """Of the `count` numbers in each row. NaN sorts last."""
    return np.take_along_axis(np.sort(values, axis=1), (count[:, None] - 1) // 2, 1)[:, 0]


def _measured(ticks: Floats, ruler: int, calendar: Calendar | None) -> Floats:
    """Ticks on the local clock (0), or with all months equally long, counted from their start (1) or end (2)."""
    if calendar is None or calendar.day < 1:
        return ticks
    days = local_days(calendar, ticks.ravel()).reshape(ticks.shape)
    if ruler:
        month = month_of(np.nan_to_num(days)) + ruler - 1
        days = 31 * month + days - day_in(month, 0)
    return days * calendar.day
