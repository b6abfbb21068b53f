"""The translation between the user's times and ticks.

A tick is the data's resolution, and tick 0 is the first event. Models see only ticks, so the unit in which
times were written never matters to them.
"""

import math
import re
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Literal

import numpy as np
import polars as pl

from foretell.base.arrays import Array, Bools, Floats
from foretell.base.errors import ForetellError

SECOND = 10**9  # dates and instants are reckoned in nanoseconds, as Python integers
DAY = 86_400 * SECOND
_RESOLUTIONS = {"date": DAY, "ms": 10**6, "us": 10**3, "ns": 1}
_UNITS = {
    **dict.fromkeys(("ms", "millisecond"), 10**6),
    **dict.fromkeys(("s", "sec", "second"), SECOND),
    **dict.fromkeys(("m", "min", "minute"), 60 * SECOND),
    **dict.fromkeys(("h", "hr", "hour"), 3600 * SECOND),
    **dict.fromkeys(("d", "day"), DAY),
    **dict.fromkeys(("w", "week"), 7 * DAY),
    **dict.fromkeys(("mo", "month"), 30 * DAY),
    **dict.fromkeys(("y", "yr", "year"), 365 * DAY),
}
_YEARS = -719_162 * DAY - 1, 2_567_655 * DAY  # from the year 1 to the year 9000
_RANGES = {"integer": (-9e18, 9e18), "ns": (-9e18, 8e18), "float": (-1e29, 1e29)}
_AMOUNT = re.compile(r"\s*(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)\s*")

Duration = str | float | timedelta


@dataclass(frozen=True)
class Calendar:
    """Where days and weeks fall, in ticks."""

    day: float
    monday: float


@dataclass(frozen=True)
class Clock:
    kind: Literal["none", "integer", "float", "date", "ms", "us", "ns"] = "none"
    origin: int | float = 0
    tick: int | float = 1
    utc: bool = False

    @classmethod
    def fit(cls, times: pl.Series) -> "Clock":
        times = times.drop_nulls()
        if times.is_empty():
            return cls()
        distinct = times.to_physical().unique().sort().to_numpy()
        if times.dtype.is_float():
            return cls("float", float(distinct[0]), _float_resolution(distinct))
        step = int(np.gcd.reduce(np.diff(distinct)))
        if times.dtype.is_integer():
            return cls("integer", int(distinct[0]), step or 1)
        kind = _kind(times)
        origin = int(distinct[0]) * _RESOLUTIONS[kind]
        tick = step * _RESOLUTIONS[kind] or (SECOND if origin % DAY else DAY)
        return cls(kind, origin, tick, getattr(times.dtype, "time_zone", None) is not None)

    @property
    def dated(self) -> bool:
        return self.kind in _RESOLUTIONS

    @property
    def calendar(self) -> Calendar | None:
        if not self.dated:
            return None
        first_monday = 4 * DAY  # 1970-01-05
        return Calendar(DAY / self.tick, -((self.origin - first_monday) % (7 * DAY)) / self.tick)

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
        series = pl.Series(name, values)
        if self.dated:
            series = series.cast(pl.Date if self.kind == "date" else pl.Datetime(self.kind))  # type: ignore[arg-type]
        if self.utc:
            series = series.dt.replace_time_zone("UTC")
        return series.scatter(np.flatnonzero(missing), None) if missing.any() else series

    def can_show(self, ticks: Floats) -> Bools:
        """Whether the model's type of time can hold these ticks, with room for forecasts beyond them."""
        low, high = _RANGES.get(self.kind, _YEARS)
        return (ticks > (low - self.origin) / self.tick) & (ticks < (high - self.origin) / self.tick)

    def duration(self, value: Duration, what: str) -> float:
        """Ticks in a duration that is not negative: "7d" or a timedelta for dates, a number otherwise."""
        amount = self._dated_amount(value) if self.dated else _plain_amount(value)
        if amount is None:
            form = 'such as "7d", "36h" or "2w"' if self.dated else "as a plain number, like the times in this data"
            raise ForetellError(f"Cannot read {what}={value!r}. Give a duration {form}.", what)
        if not 0 <= amount < math.inf:
            raise ForetellError(f"{what}={value!r} must be finite and not negative.", what)
        ticks = amount / self.tick
        return round(ticks) if math.isclose(ticks, round(ticks), rel_tol=1e-9) else ticks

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
        amount = ticks * self.tick
        if not self.dated:
            return _counted(amount, "time unit")
        units = (("year", 3), ("day", 1), ("hour", 1), ("minute", 1))
        name = next((name for name, least in units if amount >= least * _UNITS[name]), "second")
        return _counted(amount / _UNITS[name], name)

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

    @staticmethod
    def _dated_amount(value: Duration) -> float | None:
        if isinstance(value, timedelta):
            return value // timedelta(microseconds=1) * 1000
        if not isinstance(value, str):
            return 0 if value == 0 else None
        text = value.strip().lower()
        parts = _AMOUNT.findall(text)
        if not parts or _AMOUNT.sub("", text) not in ("", "-", "+"):
            return 0 if text == "0" else None
        units = [_UNITS.get(unit, _UNITS.get(unit.removesuffix("s"), 0)) for _, unit in parts]
        total = sum(float(number) * unit for (number, _), unit in zip(parts, units, strict=True))
        return (-total if text.startswith("-") else total) if all(units) else None


def _kind(times: pl.Series) -> Literal["date", "ms", "us", "ns"]:
    return times.dtype.time_unit if isinstance(times.dtype, pl.Datetime) else "date"


def _plain_amount(value: Duration) -> float | None:
    try:
        return float(value) if isinstance(value, Real | str) and not isinstance(value, bool) else None
    except ValueError:
        return None


def _counted(amount: float, unit: str) -> str:
    number = f"{amount:,.0f}" if amount >= 10 else f"{amount:.2g}"
    return f"{number} {unit}{'' if number == '1' else 's'}"


def _float_resolution(distinct: Floats) -> float:
    """The step of the grid that the sorted times lie on, or their smallest gap if there is no grid."""
    gaps = np.diff(distinct)
    if not len(gaps):
        return 1.0
    span = float(distinct[-1] - distinct[0])
    if span < 2**53 and np.all(gaps == np.round(gaps)):
        return float(np.gcd.reduce(gaps.astype(np.int64)))
    least = max(float(gaps.min()), span / 2**48)
    sample = np.append(gaps[:: len(gaps) // 2000 + 1], least)
    for parts in range(1, 101):
        tick = least / parts
        for reach in (1e2, 1e4, np.inf):  # rounding noise in a short gap would miscount the long ones
            near = sample[sample <= reach * least]
            tick = near.sum() / np.round(near / tick).sum()
        if np.all(np.abs(sample / tick - np.round(sample / tick)) < 1e-3):
            return span / float(np.round(gaps / tick).sum())
    return least
