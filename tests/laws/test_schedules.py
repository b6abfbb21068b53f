"""Time as people mean it: hours, weekdays, days of the month, months, and plain rates."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tests.laws.logs import START, TOLERANCE, fit, pairs, poisson, scheduled

NEVER, SURE = pytest.approx(0, abs=TOLERANCE), pytest.approx(1, abs=TOLERANCE)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def ask(model, **window):
    return model.when(subject="s0", object="shop", **window).row(0, named=True)


def chance(model, **window):
    return ask(model, **window)["probability"]


@pytest.mark.parametrize(("hour", "minute", "days", "subjects"), [(9, 0, 200, 1), (17, 45, 60, 12)])
def test_a_daily_event_comes_at_its_time_of_day(hour, minute, days, subjects):
    times = [datetime(2023, 2, 6, hour, minute) + day * DAY for day in range(days)]
    model, due = fit(scheduled(times, subjects)), times[-1] + DAY
    assert chance(model, time=times[-1] + HOUR, within="12h") == NEVER
    answer = ask(model, time=due - HOUR / 2, within="1h")
    assert answer["probability"] == SURE
    assert answer["median"] == due


@pytest.mark.parametrize("noise", [False, True], ids=["alone", "among daily events"])
@pytest.mark.parametrize(("first", "weeks", "subjects"), [(date(2021, 1, 4), 120, 1), (date(2022, 6, 2), 40, 15)])
def test_a_weekly_event_comes_on_its_weekday(first, weeks, subjects, noise):
    times = [first + week * 7 * DAY for week in range(weeks)]
    log = scheduled(times, subjects)
    if noise:
        others = poisson([0.1] * 10, 7 * weeks - 6)
        log = pl.concat([log, others.with_columns(pl.col("subject") + "x", pl.col("time") + (first - START))])
    model = fit(log)
    assert chance(model, time=times[-1] + DAY, within="5d") == NEVER
    assert chance(model, time=times[-1] + DAY, within="7d") == SURE
    assert chance(model, time=times[-1] + DAY, after="3w", within="6d") == NEVER


@pytest.mark.parametrize(("day", "years", "subjects"), [(1, 5, 1), (15, 4, 10), (28, 6, 3)])
def test_a_monthly_event_comes_on_its_day(day, years, subjects):
    times = [date(2015 + month // 12, month % 12 + 1, day) for month in range(12 * years)]
    model, now = fit(scheduled(times, subjects)), times[-1] + DAY
    answer = ask(model, time=now, within="31d")
    assert answer["probability"] == SURE
    assert answer["median"] == date(2015 + years, 1, day)
    assert chance(model, time=now, within="29d") == NEVER


def test_monthly_events_on_different_days_each_come_on_their_own():
    rows = [
        {"subject": f"s{day - 3}", "object": "shop", "time": date(2018 + month // 12, month % 12 + 1, day)}
        for day in range(3, 29)
        for month in range(38)
    ]
    model = fit(rows)  # up to 28 February, so that this gap is the shortest of the year
    assert chance(model, within="2d") == NEVER
    assert chance(model, after="2d", within="1d") == SURE
    assert chance(model, after="3d", within="30d") == NEVER


@pytest.mark.parametrize(
    ("times", "subjects", "within"),
    [
        ([f"{2021 + month // 12}-{month % 12 + 1:02}" for month in range(36)], 8, "1mo"),
        ([f"{2019 + month // 12}-{month % 12 + 1:02}" for month in range(49)], 1, "1mo"),
        ([date(2012 + month // 12, month % 12 + 1, 1) for month in range(0, 120, 3)], 5, "3mo"),
        ([date(year, 1, 1) for year in range(1984, 2020)], 6, "1y"),
    ],
    ids=["36 months", "49 months", "quarters", "years"],
)
def test_an_event_of_every_period_comes_in_the_next(times, subjects, within):
    assert chance(fit(scheduled(times, subjects)), within=within) > 0.9


@pytest.mark.parametrize(
    ("period", "due_in", "echo"),
    [(168, 120, None), (168, 100, timedelta(milliseconds=3)), (60, 20, timedelta(seconds=2))],
    ids=str,
)
def test_a_period_holds_in_microseconds_and_with_rows_logged_twice(period, due_in, echo):
    rng, now = np.random.default_rng(period), datetime(2024, 5, 17, 13, 5, 7, 123_457)
    waits = [due_in, *rng.uniform(0, period, 24), period - 1e-3]
    log = pl.DataFrame(
        {"subject": f"s{number}", "object": "shop", "time": now + (wait - turn * period) * HOUR}
        for number, wait in enumerate(waits)
        for turn in range(1, 31)
    )
    model = fit(pl.concat([log, log.with_columns(pl.col("time") + echo)]) if echo else log)
    assert chance(model, within=0.95 * due_in * HOUR) == NEVER
    assert chance(model, within=1.2 * due_in * HOUR) == SURE


@pytest.mark.parametrize(("rate", "into_day"), [(1, timedelta(hours=14, minutes=30)), (0.3, timedelta(seconds=1))])
def test_one_row_with_a_time_of_day_among_dates_changes_nothing(rate, into_day):
    log = poisson([rate] * 10, 200).with_columns(pl.col("time").cast(pl.Datetime))
    log = pl.concat([log, log[50].with_columns(pl.col("time") + into_day)])
    forecast = fit(log).when(pairs(log), within="1d")["probability"]
    assert forecast.mean() == pytest.approx(1 - np.exp(-rate), abs=TOLERANCE)


@pytest.mark.parametrize("rates", [(0.008, 0.08), (0.02, 0.3)])
def test_a_low_rate_is_forecast_as_that_rate(rates):
    each = np.repeat(rates, [50, 4])
    log = poisson(each, 1000)
    model, asked = fit(log), pairs(log)
    rate = each[asked["subject"].str.slice(1).cast(pl.Int64)]
    for within in (1, 10):
        forecast = model.when(asked, within=f"{within}d")["probability"].to_numpy()
        for one in rates:
            assert forecast[rate == one].mean() == pytest.approx(1 - np.exp(-within * one), rel=0.25)
