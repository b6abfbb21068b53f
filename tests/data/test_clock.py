from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import foretell as ft
from foretell.data.clock import Clock

DAYS = pl.Series([date(1942, 3, 1), date(1942, 3, 3), date(1971, 1, 1)])


@pytest.mark.parametrize(
    "times",
    [
        DAYS,
        pl.Series([date(306, 7, 25), date(337, 5, 22), date(2020, 1, 1)]),
        pl.Series([datetime(1969, 12, 31, 23, 59, 59, 5, UTC), datetime(2024, 1, 1, tzinfo=UTC)]),
        pl.Series([1700000001000000001, 1700000001000000002, 1700000001000000009]).cast(pl.Datetime("ns")),
        pl.Series([2**62 + 1, 2**62 + 2, 2**62 + 7]),
        pl.Series([-5, 10, 40]),
        pl.Series([0.25, 0.5, 8.0]),
    ],
)
def test_times_survive_the_round_trip(times):
    clock = Clock.fit(times)
    assert clock.ticks(times)[0] == 0
    assert clock.times(clock.ticks(times)).to_list() == times.to_list()


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_dates_and_instants_give_the_same_ticks(unit):
    instants = DAYS.cast(pl.Datetime(unit))
    expected = Clock.fit(DAYS).ticks(DAYS).tolist()
    assert Clock.fit(instants).ticks(instants).tolist() == Clock.fit(DAYS).ticks(instants).tolist() == expected
    assert Clock.fit(instants).ticks(DAYS).tolist() == expected


@pytest.mark.parametrize("seed", range(5))
def test_seconds_and_fractions_of_a_day_give_the_same_ticks(seed):
    seconds = pl.Series(1_700_000_000 + np.cumsum(np.random.default_rng(seed).integers(1, 3000, 2000)))
    days = seconds / 86_400
    assert Clock.fit(days).ticks(days).tolist() == Clock.fit(seconds).ticks(seconds).tolist()


@pytest.mark.parametrize(
    ("given", "days"),
    [("7d", 7), (" 2 Weeks", 14), ("36h", 1.5), ("1d 12h", 1.5), (timedelta(days=3), 3), ("90min", 1 / 16)],
)
def test_durations(given, days):
    daily = Clock.fit(pl.Series([date(2024, 1, 1), date(2024, 1, 2)]))
    assert daily.duration(given, "within") == days


@pytest.mark.parametrize("given", ["soon", "7", 7, "7 fortnights", "-1d", "", None, "1d or so", timedelta(days=-1)])
def test_bad_durations(given):
    with pytest.raises(ft.ForetellError, match="within="):
        Clock.fit(DAYS).duration(given, "within")


def test_the_calendar_finds_monday():
    days = pl.Series([date(1960, 1, 6), date(1960, 1, 7)])
    clock = Clock.fit(days)
    assert clock.times(np.array([clock.calendar.monday]))[0] == date(1960, 1, 4)


def days(*texts):
    return pl.Series(texts).str.to_date()


@pytest.mark.parametrize(("every", "ends"), [("1mo", False), ("1mo", True), ("3mo", False), ("1y", True)])
def test_months_and_years_are_ticks(every, ends):
    times = pl.date_range(date(1995, 2, 1), date(2024, 2, 1), every, eager=True)
    times = times.dt.month_end() if ends else times
    clock = Clock.fit(times)
    ticks = clock.ticks(times)
    assert ticks.tolist() == list(range(len(times)))
    assert clock.times(ticks).to_list() == times.to_list()
    assert clock.later(ticks, every, "within").tolist() == (ticks + 1).tolist()
    assert clock.times(clock.later(ticks, "3d", "within")).to_list() == (times + timedelta(3)).to_list()


def test_a_month_follows_the_calendar():
    clock = Clock.fit(days("2024-01-01", "2024-01-02"))
    starts = clock.ticks(days("2024-01-31", "2024-02-10", "2023-03-01"))
    assert clock.times(clock.later(starts, "1mo", "")).equals(days("2024-02-29", "2024-03-10", "2023-04-01"))
    assert clock.times(clock.later(starts, "1y 1d", "")).equals(days("2025-02-01", "2025-02-11", "2024-03-02"))
    assert clock.times(clock.later(starts, "2mo", "", -1)).equals(days("2023-11-30", "2023-12-10", "2023-01-01"))


def test_days_are_those_of_the_zone():
    times = pl.Series([datetime(2024, 3, 30, 9), datetime(2024, 3, 30, 10)]).dt.replace_time_zone("Europe/Paris")
    clock = Clock.fit(times)
    assert clock.times(clock.ticks(times)).equals(times, check_dtypes=True)
    assert [clock.later(np.zeros(1), length, "")[0] for length in ("1d", "24h")] == [23, 24]
    assert clock.times(np.array([clock.calendar.monday])).dt.strftime("%a %H")[0] == "Mon 00"


@pytest.mark.parametrize("place", [-40.3, 0.5, 17.25, 90.1])
@pytest.mark.parametrize("step", [1, 7])
def test_a_stray_time_does_not_refine_the_tick(place, step):
    offsets = [*range(0, 60 * step, step), place]
    clock = Clock.fit(times := pl.Series([datetime(2024, 1, 1) + timedelta(offset) for offset in offsets]))
    np.testing.assert_allclose(clock.ticks(times), np.array(offsets) / step)


def test_events_fall_at_one_moment_of_a_tick_or_within_one_day():
    at_nine = Clock.fit(pl.Series([datetime(2024, 1, day, 9) for day in (1, 2, 3)]))
    assert at_nine.elapsed(np.array([2, 2.01, 2.99])).tolist() == [2, 3, 3]
    mondays = Clock.fit(days("2024-01-01", "2024-01-08"))
    np.testing.assert_allclose(mondays.elapsed(np.array([1, 1 + 0.5 / 7, 1 + 3 / 7])), [1, 1.5, 2])
