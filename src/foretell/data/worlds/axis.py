"""A world runs in whole steps. Its time axis writes them as a user's times."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

import numpy as np
import polars as pl

from foretell.base.arrays import Floats

_UNITS = {
    "dates": ("d",),
    "weeks": ("w",),
    "months": ("mo",),
    "seconds": ("d", "h"),
    "microseconds": ("d", "h"),
    "integers": ("",),
    "floats": ("",),
}
RESOLUTIONS = tuple(_UNITS)
_ZONES = (None, None, "Europe/Berlin", "America/Chicago", "Asia/Kolkata")


@dataclass(frozen=True)
class TimeAxis:
    resolution: str
    unit: str
    """A step as a duration's unit, such as "d". Empty where times are numbers."""
    starts: pl.Series
    """When each step begins, and when the last one ends."""

    @classmethod
    def draw(cls, rng: np.random.Generator, resolution: str, steps: int, unit: str | None = None) -> Self:
        """`unit` chooses among those that the resolution has."""
        units = _UNITS[resolution]
        unit = unit if unit in units else str(rng.choice(units))
        counted = pl.int_range(steps + 1, eager=True)
        if resolution == "integers":
            return cls(resolution, unit, counted + int(rng.integers(5000)))
        if resolution == "floats":
            return cls(resolution, unit, counted * float(10 ** rng.uniform(-2, 3)) + rng.uniform(0, 100))
        first = datetime(1985 if unit == "mo" else 2012, 1, 1) + timedelta(int(rng.integers(2000)))
        starts = pl.Series([first.replace(day=1) if unit == "mo" else first])
        zone = _ZONES[rng.integers(len(_ZONES))]
        starts = starts.dt.date() if len(units) == 1 else starts.dt.replace_time_zone(zone)
        return cls(resolution, unit, starts.new_from_index(0, steps + 1).dt.offset_by(counted.cast(pl.String) + unit))

    @property
    def steps(self) -> int:
        return len(self.starts) - 1

    @property
    def zone(self) -> str | None:
        return getattr(self.starts.dtype, "time_zone", None)

    def times(self, steps: Floats) -> pl.Series:
        """A resolution that is no finer than a step drops the fractions."""
        whole = steps.astype(np.int64)
        if self.resolution not in ("seconds", "microseconds", "floats"):
            return self.starts.gather(whole)
        edges = self.starts.to_physical().to_numpy()
        into = (steps - whole) * np.diff(edges)[whole]
        if self.resolution == "floats":
            return pl.Series(edges[whole] + into)
        grain = 10**6 if self.resolution == "seconds" else 1
        times = pl.Series(edges[whole] + into.astype(np.int64) // grain * grain).cast(pl.Datetime("us"))
        return times.dt.convert_time_zone(self.zone) if self.zone else times

    def duration(self, steps: int) -> str | float:
        """So many steps, as `within` and `after` take them."""
        return f"{steps}{self.unit}" if self.unit else steps * (self.starts[1] - self.starts[0])
