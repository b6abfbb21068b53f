"""Where a history's present lies. One mistyped year would move the present of every forecast."""

from datetime import UTC, date, datetime, timedelta
from typing import Literal, get_args

import numpy as np
import polars as pl

from foretell.base.arrays import Bools, Floats
from foretell.base.errors import ForetellError, choose
from foretell.base.progress import notice
from foretell.data.clock import Clock
from foretell.data.durations import DAY
from foretell.data.events import Events
from foretell.data.rows import TIMELESS
from foretell.graph.history import History, tick_after
from foretell.graph.scales import opening_times, record_start

Distant = Literal["error", "keep", "drop"]

_DATED_SPANS, _NUMBER_SPANS = 1, 100  # a gap of so many times the span before it is far
_LEAST_SPAN, _LEAST_GAP = 100, 3  # ticks
_PAST_SPANS = 3  # the same, for a date that has really come; after a fit, times the longest pause
_YEAR = 360 * DAY
_WEEKS_AHEAD = 4  # a date further from today does not belong to a record of what has happened
_LONE, _AMONG = 0.02, 10  # one row, or this share, of at least so many


class DistantTime(ForetellError):
    """`problem` says what is wrong with the time, and the message adds the way to keep or drop its row."""


def screened(events: Events, distant: Distant, clock: Clock | None = None, history: History | None = None) -> Events:
    """The events, without those at far times if they are to be dropped. Without a `history`, they are for a fit."""
    choose("value of distant", distant, get_args(Distant), "distant")
    times = events.table["time"]
    if not events.timed:
        return events
    clock = clock or Clock.fit(times)
    with np.errstate(over="ignore", invalid="ignore"):
        ticks = clock.ticks(times)
    wrong = beyond = ~np.isnan(ticks) & ~clock.can_show(ticks)
    if distant != "keep" and (history or events).layout.clock == "global":
        wrong = beyond | far_ahead(np.where(beyond, np.nan, ticks), clock, history)
    if not wrong.any():
        return events
    first, count = int(wrong.argmax()), int(wrong.sum())
    row, shown = events.table["row"][first], times[first : first + 1].cast(pl.String)[0]
    place = f"{events.table['file'][first]}, row {row}" if "file" in events.table else f"Row {row}"
    if distant == "drop":
        notice(f"Left out {count:,} of {len(events):,} rows for a far time. The first is {place}: {shown}.")
        return events.filter(pl.Series(~wrong))
    problem = f"The time {shown} is " + ("out of range." if beyond[first] else "far after all the others.")
    keep = "" if beyond[first] else ' If it is no mistake, set it to "keep".'
    more = f" So are {count - 1:,} more." if count > 1 else ""
    error = DistantTime(f'{problem}{more} To leave out such rows, set distant to "drop".{keep}', "time").at(place, row)
    error.problem = problem
    raise error


def close_by(ticks: Floats, history: History) -> bool:
    """Whether the ticks are all within the history or just after it, so that there is nothing to screen."""
    return bool(len(ticks)) and history.first <= ticks.min() and ticks.max() <= history.latest + _LEAST_GAP


def far_ahead(ticks: Floats, clock: Clock, history: History | None) -> Bools:
    """Which ticks lie beyond a gap that is too long to be a pause. NaN is never far."""
    known = history is not None and history.latest > TIMELESS
    ahead = ticks[ticks > (history.latest if history and known else -np.inf)]
    none = np.zeros(len(ticks), bool)
    if not len(ahead):
        return none
    start = history.earliest if history and known else record_start(opening_times(ahead))
    times = np.unique(np.append(ahead, history.latest) if history and known else ahead[ahead >= start])
    gaps, spans = np.diff(times), np.maximum(times[:-1] - start, _LEAST_SPAN)
    long = gaps > (_DATED_SPANS if clock.dated else _NUMBER_SPANS) * spans
    yearlong = gaps > max(_YEAR / clock.tick, _LEAST_GAP) if clock.dated else np.zeros_like(long)
    count = np.count_nonzero(~np.isnan(ticks))
    leaps = half_years = np.zeros_like(long)
    if clock.dated:
        days = (timedelta(-7), timedelta(1), timedelta(weeks=_WEEKS_AHEAD))
        week_ago, tomorrow, weeks_ahead = clock.ticks(pl.Series([datetime.now(UTC) + each for each in days]))
        leaps = (times[:-1] <= tomorrow) & (times[1:] > weeks_ahead) & (gaps > _LEAST_GAP)
        half_years = known & (gaps > max(_YEAR / 2 / clock.tick, _LEAST_GAP))
    for gap in np.flatnonzero(long | yearlong | leaps | half_years).tolist():
        before, after = times[gap : gap + 2]
        lone = count >= _AMONG and np.count_nonzero(ahead >= after) <= max(1, _LONE * count)
        far = long[gap] and (known or lone)
        if clock.dated:
            if after > tomorrow:
                far = far or (yearlong[gap] and before <= tomorrow) or (leaps[gap] and (known or lone))
            elif not lone or after >= week_ago:  # a record may resume after any pause, and the present is no mistake
                far = False
            elif history and known:
                far = half_years[gap] and gaps[gap] > _PAST_SPANS * _longest_pause(history)
            else:
                far = yearlong[gap] and gaps[gap] > _PAST_SPANS * spans[gap]
        if far:
            return ticks >= after
    return none


def _longest_pause(history: History) -> float:
    times = history.rows.time
    return float(np.diff(np.unique(times[times >= history.earliest])).max(initial=0))


def age_of(clock: Clock, history: History) -> str | None:
    """How long ago a record of dates ends, in words; or None if that is less than a day, or than a tick."""
    if not clock.dated or history.kind not in ("events", "mixed"):
        return None
    now = datetime.now(UTC) if clock.zone else datetime.now()
    age = clock.ticks(pl.Series([now]))[0] - history.until
    return clock.words(np.floor(age)) if age >= max(1, DAY / clock.tick) else None


def running_day(clock: Clock, latest: float) -> float | None:
    """The tick at which today began, if times are dates and `latest` is today. More events may yet come on it."""
    if not clock.dated or clock.origin % DAY or (clock.tick % DAY and clock.month_day is None) or latest <= TIMELESS:
        return None
    today = date.today()
    if clock.month_day is None:
        tick = ((today - date(1970, 1, 1)).days * DAY - clock.origin) / clock.tick
    else:
        tick = float(clock.ticks(pl.Series([today]))[0])
    return tick if tick_after(latest) == tick + 1 else None
