"""The translation between the user's times and ticks.

A tick is the data's resolution, which may be a calendar month, and tick 0 is the first event.
Models see only ticks, so the unit in which times were written never matters to them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from foretell.base.arrays import Array, Bools, Floats, Ints
from foretell.base.errors import ForetellError
from foretell.data.durations import DAY, MONTH, SECOND, Duration, in_words, read_span
from foretell.data.resolution import day_in, float_grid, month_of, monthly_grid, whole_grid

_RESOLUTIONS = {"date": DAY, "ms": 10**6, "us": 10**3, "ns": 1}
_YEARS = -719_162 * DAY - 1, 2_567_655 * DAY  # from the year 1 to the year 9000
_RANGES = {"integer": (-9e18, 9e18), "ns": (-9e18, 8e18), "float": (-1e29, 1e29)}
_ZONE_DAYS = 0, 47_482  # 1970 to 2100, for which a zone's changes of offset are looked up
_MONTHS = 6000  # that a monthly calendar lists, on either side of tick 0


class Calendar(NamedTuple):
    """Where the data's own days fall. `day` is 0 where times are no dates."""

    day: float
    """The ticks in a day."""
    monday: float
    """A tick at which a Monday begins."""
    ticks: Floats
    days: Floats
    """The local days since 1970 at those `ticks`, and linear between and beyond them."""


NO_CALENDAR = Calendar(0.0, 0.0, np.arange(2.0), np.arange(2.0))


@dataclass(frozen=True)
class Clock:
    kind: Literal["none", "integer", "float", "date", "ms", "us", "ns"] = "none"
    origin: int | float = 0
    tick: int | float = 1
    zone: str | None = None
    month_day: int | None = None
    """In monthly, quarterly and yearly data: the day of the month, from 0, on which each tick falls."""

    @classmethod
    def fit(cls, times: pl.Series) -> "Clock":
        times = times.drop_nulls()
        if times.is_empty():
            return cls()
        distinct = times.to_physical().unique().sort().to_numpy()
        if times.dtype.is_float():
            return cls("float", *float_grid(distinct))
        first, step = whole_grid(distinct.astype(np.int64))
        if times.dtype.is_integer():
            return cls("integer", first, step or 1)
        kind, zone = _kind(times), getattr(times.dtype, "time_zone", None)
        unit = _RESOLUTIONS[kind]
        if zone in (None, "UTC") and (monthly := monthly_grid(distinct / (DAY // unit))):
            month, months, day = monthly
            return cls(kind, int(day_in(np.array(month), day)) * DAY, months * MONTH, zone, day)
        return cls(kind, first * unit, step * unit or (SECOND if first * unit % DAY else DAY), zone)

    @property
    def dated(self) -> bool:
        return self.kind in _RESOLUTIONS

    @cached_property
    def calendar(self) -> Calendar | None:
        if not self.dated:
            return None
        if self.month_day is not None:
            ticks = np.arange(-_MONTHS, _MONTHS, dtype=np.float64)
            return Calendar(DAY / self.tick, 0.0, ticks, self._month_days(ticks))
        origin = int(self.origin) // SECOND
        seconds = np.union1d(self._zone_changes(), [origin, origin + 86_400])
        seconds = np.concatenate([seconds[:1] - 86_400, seconds, seconds[-1:] + 86_400])
        offsets, fraction = self._offsets(seconds), int(self.origin) % SECOND
        first_monday = 4 * DAY  # 1970-01-05
        into_week = (self.origin + int(offsets[seconds == origin][0]) * SECOND - first_monday) % (7 * DAY)
        ticks = ((seconds - origin) * float(SECOND) - fraction) / self.tick
        return Calendar(DAY / self.tick, -into_week / self.tick, ticks, (seconds + offsets) / 86_400)

    def ticks(self, times: pl.Series) -> Floats:
        """Ticks of `times`, NaN for null."""
        if times.null_count() == len(times):
            return np.full(len(times), np.nan)
        self._require_like(times)
        missing = times.is_null().to_numpy() if times.has_nulls() else None
        physical = times.to_physical()
        values = (physical if missing is None else physical.fill_null(0)).to_numpy()
        if self.kind == "float" or times.dtype.is_float():
            ticks = self._float_ticks(values.astype(np.float64))
        elif self.month_day is not None:
            ticks = self._month_ticks(values / (DAY // _RESOLUTIONS[_kind(times)]))
        else:
            ticks = self._whole_ticks(values.astype(np.int64), _RESOLUTIONS[_kind(times)] if self.dated else 1)
        if missing is not None:
            ticks[missing] = np.nan
        return ticks

    def times(self, ticks: Floats, name: str = "time") -> pl.Series:
        """The user's times at `ticks`, rounded down to what their type can hold. NaN gives null."""
        if self.kind == "none":
            return pl.Series(name, [None] * len(ticks))
        if self.kind == "float":
            return pl.Series(name, self.origin + ticks * self.tick, nan_to_null=True)
        unit = _RESOLUTIONS.get(self.kind, 1)
        step = int(self.tick) // unit
        missing = ~np.isfinite(ticks)
        whole, part = np.divmod(np.where(missing, 0, ticks), 1)
        values = int(self.origin) // unit + whole.astype(np.int64) * step + (part * step + 1e-6).astype(np.int64)
        if self.month_day is not None:
            days, part = np.divmod(self._month_days(whole + part) + 1e-9, 1)
            values = days.astype(np.int64) * (DAY // unit) + (part * 86_400).astype(np.int64) * SECOND // unit
        series = pl.Series(name, values)
        if self.dated:
            series = series.cast(pl.Date if self.kind == "date" else pl.Datetime(self.kind))  # type: ignore[arg-type]
        if self.zone:
            series = series.dt.convert_time_zone(self.zone)
        return series.scatter(np.flatnonzero(missing), None) if missing.any() else series

    def can_show(self, ticks: Floats) -> Bools:
        """Whether the model's type of time can hold these ticks, with room for forecasts beyond them."""
        low, high = _RANGES.get(self.kind, _YEARS)
        return (ticks > (low - self.origin) / self.tick) & (ticks < (high - self.origin) / self.tick)

    def duration(self, value: Duration, what: str) -> float:
        """About how many ticks are in a duration. `later` follows the calendar."""
        return float(_snapped(np.array(read_span(value, self.dated, what).typical / self.tick)))

    def later(self, ticks: Floats, value: Duration, what: str, sign: int = 1) -> Floats:
        """`ticks` moved ahead by a duration, or back with the `sign` −1. Months and days follow the calendar."""
        span = read_span(value, self.dated, what)
        shift = np.full(len(ticks), sign * span.typical / self.tick)
        uneven = span.months or (span.days and self.zone) or self.month_day is not None
        if not (self.calendar and uneven) or span.typical > _YEARS[1]:
            return _snapped(ticks + _snapped(shift))
        _, _, knots, knot_days = self.calendar
        start = _along(knots, knot_days, ticks)
        today = np.floor(start + 1e-9)
        month = month_of(today)
        days = (
            day_in(month + sign * span.months, (today - day_in(month, 0)).astype(np.int64)) - today + sign * span.days
        )
        if self.month_day is not None:
            if not span.days and not span.rest:  # so that the end of a month stays its end
                return _snapped(ticks + shift)
            return _snapped(self._month_ticks(start + days + sign * span.rest / DAY))
        seconds = np.round((_along(knot_days, knots, start + days) - ticks) * (self.tick / SECOND))
        return _snapped(ticks + _snapped((seconds * SECOND + sign * span.rest) / self.tick))

    def elapsed(self, ticks: Floats) -> Floats:
        """`ticks`, counting only the time in which events can fall.

        Daily events at nine fall at one moment of each tick, and weekly dates fill one day in seven.
        """
        if self.kind == "float":
            return ticks
        dates = self.dated and self.origin % DAY == 0 and self.tick % DAY == 0
        grain = (DAY if dates else self.kind == "integer") / self.tick
        whole, part = np.divmod(ticks, 1)
        if self.month_day is not None:
            return whole + np.minimum(part * (self._month_days(whole + 1) - self._month_days(whole)), 1)
        return whole + (np.minimum(part / grain, 1) if grain else np.ceil(part))

    def durations(self, ticks: Floats) -> pl.Series:
        """Lengths of time in the user's terms: a Duration where times are dates, and otherwise numbers."""
        amounts = pl.Series(ticks * self.tick)
        return (amounts / 1000).round().cast(pl.Int64).cast(pl.Duration("us")) if self.dated else amounts

    @property
    def unit(self) -> tuple[str, float]:
        """The unit in which rates are shown, and its length in ticks."""
        return ("day", DAY / self.tick) if self.dated else ("time unit", 1 / self.tick)

    def words(self, ticks: float) -> str:
        """A duration for people to read, such as "3 days"."""
        return in_words(ticks * self.tick, self.dated, self.month_day is not None)

    def _require_like(self, times: pl.Series) -> None:
        if self.kind == "none":
            raise ForetellError("This model was fitted on facts without time, so it cannot use a time.", "time")
        if times.dtype.is_temporal() != self.dated:
            kinds = ("plain numbers", "dates")
            raise ForetellError(
                f"This model's times are {kinds[self.dated]}, but {times.drop_nulls()[0]!s} "
                f"is read as one of {kinds[not self.dated]}.",
                "time",
            )

    def _whole_ticks(self, values: Array, unit: int) -> Floats:
        # Integer arithmetic comes first, because float64 cannot hold a count of nanoseconds.
        start, rest = divmod(int(self.origin), unit)
        if self.tick % unit:
            return (values - start) * (unit / self.tick) - rest / self.tick
        step = int(self.tick) // unit
        whole, part = np.divmod(values - start, step)
        return whole + part / step - rest / self.tick

    def _float_ticks(self, values: Floats) -> Floats:
        ticks = (values - self.origin) / self.tick
        nearest = np.round(ticks)
        noise = 16 * np.spacing(np.maximum(np.abs(values), abs(self.origin))) / self.tick
        return np.where(np.abs(ticks - nearest) <= np.minimum(noise, 0.01), nearest, ticks)

    def _month_days(self, ticks: Floats) -> Floats:
        """Days since 1970 at the ticks of a monthly clock."""
        whole, part = np.divmod(ticks, 1)
        step, day = int(self.tick) // MONTH, self.month_day or 0
        months = month_of(np.array(self.origin // DAY)) + step * whole.astype(np.int64)
        return day_in(months, day) * (1 - part) + day_in(months + step, day) * part

    def _month_ticks(self, days: Floats) -> Floats:
        whole = (month_of(days) - month_of(np.array(self.origin // DAY))) // (self.tick // MONTH) * 1.0
        whole -= days < self._month_days(whole)
        start = self._month_days(whole)
        return whole + (days - start) / (self._month_days(whole + 1) - start)

    def _offsets(self, seconds: Ints) -> Ints:
        """How many seconds the zone's clocks are ahead at these seconds since 1970."""
        if self.zone in (None, "UTC"):
            return np.zeros_like(seconds)
        local = pl.Series(seconds * 1000).cast(pl.Datetime("ms")).dt.convert_time_zone(self.zone or "")
        return local.dt.replace_time_zone(None).to_physical().to_numpy() // 1000 - seconds

    def _zone_changes(self) -> Ints:
        """For each change of the zone's offset: when it comes, and two hours earlier."""
        days = np.arange(*_ZONE_DAYS if self.zone not in (None, "UTC") else (0,)) * 86_400
        moments = days[np.flatnonzero(np.diff(self._offsets(days))), None] + np.arange(49) * 1800
        offsets = self._offsets(moments.ravel()).reshape(moments.shape)
        changes = moments[:, 1:][offsets[:, 1:] != offsets[:, :-1]]
        return np.concatenate([changes - 7200, changes])


def _kind(times: pl.Series) -> Literal["date", "ms", "us", "ns"]:
    return times.dtype.time_unit if isinstance(times.dtype, pl.Datetime) else "date"


def _snapped(ticks: Floats) -> Floats:
    """Whole ticks where only rounding keeps them from it."""
    nearest = np.round(ticks)
    return np.where(np.abs(ticks - nearest) <= np.minimum(1e-9 * (1 + np.abs(ticks)), 1e-3), nearest, ticks)


def _along(xs: Floats, ys: Floats, at: Floats) -> Floats:
    """`np.interp` that goes on in a straight line beyond the ends."""
    low = np.clip(np.searchsorted(xs, at, "right") - 1, 0, len(xs) - 2)
    return ys[low] + (at - xs[low]) * ((ys[low + 1] - ys[low]) / (xs[low + 1] - xs[low]))
