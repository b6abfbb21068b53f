import os
import time
from datetime import UTC, date, datetime, timedelta, timezone

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import foretell as ft
from foretell.data.reading import as_events
from foretell.data.reading.times import parse_times

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)
MOMENTS = st.datetimes(datetime(1000, 1, 2), datetime(9999, 12, 30))


def table(values):
    return {"subject": "a", "object": "b", "time": values}


def times(values, **options):
    return ft.read(table(values), **options).table["time"].to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2019-10-24", date(2019, 10, 24)),
        ("20191024", date(2019, 10, 24)),
        ("2019/10/24", date(2019, 10, 24)),
        ("24.10.2019", date(2019, 10, 24)),
        ("10/24/2019", date(2019, 10, 24)),
        ("24 Oct 2019", date(2019, 10, 24)),
        ("24-OCT-19", date(2019, 10, 24)),
        ("Thursday, October 24th, 2019", date(2019, 10, 24)),
        ("2019年10月24日", date(2019, 10, 24)),
        (" 2019-10 ", date(2019, 10, 1)),
        ("0306-07-25", date(306, 7, 25)),
        ("1942-03-05 06:07", datetime(1942, 3, 5, 6, 7)),
        ("20191024143000", datetime(2019, 10, 24, 14, 30)),
        ("20191024T143000Z", datetime(2019, 10, 24, 14, 30, tzinfo=UTC)),
        ("10/24/2019 12:05 AM", datetime(2019, 10, 24, 0, 5)),
        ("10/24/2019 2:05:01 p.m.", datetime(2019, 10, 24, 14, 5, 1)),
        ("2019-10-24T24:00:00", datetime(2019, 10, 25)),
        ("2019-10-24 14:30:00,25", datetime(2019, 10, 24, 14, 30, 0, 250_000)),
        ("2019-10-24 14:30:00 UTC", datetime(2019, 10, 24, 14, 30, tzinfo=UTC)),
        ("2019-10-24 14:30:00+02", datetime(2019, 10, 24, 12, 30, tzinfo=UTC)),
        ("24/Oct/2019:14:30:00 -0730", datetime(2019, 10, 24, 22, tzinfo=UTC)),
        ("Thu, 24 Oct 2019 14:30:00 GMT", datetime(2019, 10, 24, 14, 30, tzinfo=UTC)),
        ("Thu Oct 24 14:30:00 2019 -0400", datetime(2019, 10, 24, 18, 30, tzinfo=UTC)),
        ("Thu Oct  3 14:30:00 2019", datetime(2019, 10, 3, 14, 30)),
        ("Thu Oct 24 14:30:00 UTC 2019", datetime(2019, 10, 24, 14, 30, tzinfo=UTC)),
        ("Thu Oct 24 14:30:00 +0100 2019", datetime(2019, 10, 24, 13, 30, tzinfo=UTC)),
        ("Thu, 24 Oct 2019 14:30:00 -0700 (PDT)", datetime(2019, 10, 24, 21, 30, tzinfo=UTC)),
        (
            "Thu Oct 24 2019 14:30:00 GMT+0200 (Central European Summer Time)",
            datetime(2019, 10, 24, 12, 30, tzinfo=UTC),
        ),
        ("[24/Oct/2019:14:30:00 +0000]", datetime(2019, 10, 24, 14, 30, tzinfo=UTC)),
        ("2019-10-24 14:30:00 +0200 CEST", datetime(2019, 10, 24, 12, 30, tzinfo=UTC)),
        ("24OCT19:14:30:00", datetime(2019, 10, 24, 14, 30)),
        ("201910", date(2019, 10, 1)),
        ("1700000001", 1_700_000_001),
        ("1700000000123456789", 1_700_000_000_123_456_789),
        ("1,700,000,001", 1_700_000_001),
        ("12,5", 12.5),
        ("-0.25", -0.25),
        ("2019", 2019),
    ],
)
@pytest.mark.parametrize("count", [1, 40])
def test_spellings(text, expected, count):
    found = times([text] * count)
    assert found == [expected] * count
    assert type(found[0]) is type(expected)


@seeded
@given(
    st.lists(MOMENTS, min_size=1, max_size=4),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S.%f", "%d/%m/%Y %H:%M:%S.%f", "%b %d, %Y %I:%M:%S.%f %p"]),
    st.sampled_from([1, 40]),
)
def test_any_instant_survives_being_written(moments, pattern, count):
    assert times([moment.strftime(pattern) for moment in moments] * count, day_first=True) == moments * count


@seeded
@given(st.lists(st.tuples(MOMENTS, st.integers(-720, 840)), min_size=1, max_size=4), st.sampled_from([1, 40]))
def test_mixed_offsets_keep_their_instants(pairs, count):
    moments = [moment.replace(tzinfo=timezone(timedelta(minutes=offset))) for moment, offset in pairs] * count
    assert times([moment.isoformat() for moment in moments]) == moments
    assert times(moments) == moments


@seeded
@given(st.lists(st.dates(date(1000, 1, 1)), min_size=1, max_size=4), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y"]))
def test_the_day_order_is_right_or_asked_about(days, pattern):
    texts = [day.strftime(pattern) for day in days]
    if all(day.day <= 12 for day in days) and any(day.day != day.month for day in days):
        with pytest.raises(ft.ForetellError, match="day_first=True or day_first=False"):
            times(texts)
    else:
        assert times(texts) == days
    assert times(texts, day_first=pattern.startswith("%d")) == days


@pytest.mark.parametrize(
    ("values", "row", "message"),
    [
        (["2024-01-01", "2024-02-30"], 1, "not a real date"),
        (["2024-01-01", "13/01/2024"], 1, "not a time like '2024-01-01'"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], 2, "not a real date with the day first"),
        (["24-01-15", "24-01-16", "24-02-17"], 0, "may start with the year"),
        (["17/06/09 20:10:40", "17/06/09 20:11:02"], 0, "may start with the year"),
        (["Mar  4 09:00:01"], 0, "has no year.*year="),
        (["4 Mar 17:26"], 0, "has no year.*year="),
        (["Thu Oct 24 14:30:00 CST 2019"], 0, "zone CST.*time_zone="),
        (["2024-01-01 25:00"], 0, "not a real time of day"),
        (["2024-01-01T10:00Z", "2024-01-01T11:00"], 1, "no UTC offset.*time_zone="),
        (["20240101", "20240102", "20241345"], 2, "not a date.*time_format='number'"),
        (["1", "2", "soon"], 2, "not a number"),
        (["1,234"], 0, "thousands or decimals"),
        ([1.0, float("inf")], 1, "not a time"),
        (["0000-01-01"], 0, "outside the years"),
        ([True], 0, "not a date or a number"),
    ],
)
def test_a_bad_time_is_named(values, row, message):
    with pytest.raises(ft.ForetellError, match=f"row {row}, column 'time': .*{message}"):
        times(values)


@pytest.mark.parametrize(("unit", "scale"), [("s", 1), ("ms", 10**3), ("us", 10**6), ("ns", 10**9)])
def test_epoch_times_keep_order_and_gaps(unit, scale):
    numbers = [second * scale for second in (1_700_000_003, 1_700_000_002, -1)]
    assert times(numbers) == numbers
    assert times(numbers, unit=unit) == [datetime.fromtimestamp(number // scale, UTC) for number in numbers]


def test_other_units():
    assert times([1_700_000_000.25], unit="s") == [datetime(2023, 11, 14, 22, 13, 20, 250_000, UTC)]
    assert times([1], unit="d") == [date(1970, 1, 2)]
    assert times([45352], unit="excel") == [date(2024, 3, 1)]
    assert times([45352 + 1 / 3], unit="excel") == [datetime(2024, 3, 1, 8)]
    with pytest.raises(ft.ForetellError, match="Is the unit right"):
        times([1_700_000_000_000], unit="s")


def test_serial_dates_stay_numbers_with_a_warning(caplog):
    assert ft.read({"subject": "a", "object": "b", "Date": [45352]}, time="date").table["time"][0] == 45352
    assert "unit='excel'" in caplog.text


def test_numbers_that_are_not_all_dates_stay_numbers():
    assert times([20191024, 20200000, 20310077]) == [20191024, 20200000, 20310077]
    assert times([20191024], time_format="number") == times([20191024], clock="subject") == [20191024]


def test_a_pandas_period_is_its_first_day():
    frame = pd.DataFrame(table(pd.period_range("2020-01", periods=1, freq="M")))
    assert ft.read(frame).table["time"][0] == date(2020, 1, 1)


def test_a_short_year_among_full_ones_is_not_antiquity():
    assert times(["13/01/2024", "14/01/24"]) == [date(2024, 1, 13), date(2024, 1, 14)]


def test_nanoseconds_are_kept():
    found = ft.read(table(["2024-01-01T00:00:00.000000001", "2024-01-01T00:00:00.000000003"])).table["time"]
    assert found.to_physical().diff()[1] == 2


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the local time zone cannot be set here")
def test_the_type_and_the_local_zone_do_not_matter():
    moments = [datetime(1960, 4, 24, 2, 30), datetime(2024, 3, 10, 2, 30)]
    before = os.environ.get("TZ")
    os.environ["TZ"] = "America/New_York"
    time.tzset()
    try:
        for values in ([str(m) for m in moments], *(pl.Series(moments, dtype=pl.Datetime(u)) for u in ("ms", "ns"))):
            assert times(values) == moments
    finally:
        os.environ.pop("TZ")
        os.environ.update({"TZ": before} if before else {})
        time.tzset()


def test_a_time_zone_places_local_times():
    found = times(["2024-07-01 12:00", "2024-01-01 12:00", "2024-01-01 12:00Z"], time_zone="Europe/Paris")
    assert [moment.hour for moment in found] == [12, 12, 13]
    with pytest.raises(ft.ForetellError, match=r"row 0.*the clocks skipped it"):
        times(["2024-03-31 02:30:00"], time_zone="Europe/Paris")
    with pytest.raises(ft.ForetellError, match="Unknown time_zone"):
        times(["2024-03-31 02:30"], time_zone="Paris")


def test_a_format_of_ones_own():
    assert times(["24-01-15"], time_format="%y-%m-%d") == [date(2024, 1, 15)]
    with pytest.raises(ft.ForetellError, match=r"row 1.*does not fit"):
        times(["24-01-15", "Monday"], time_format="%y-%m-%d")


@pytest.mark.parametrize(
    "pattern", ["%d/%m/%Y %H:%M:%S.%f", "%y%j %I%p", "%a %d %B %Y %H%M %z", "%G-W%V-%u %X", "%c", "%Y-%d-%m %H:%M"]
)
def test_a_format_means_what_strptime_means(pattern):
    moments = [datetime(year, 3, 1, 21, 5, 6, 250_000, timezone(timedelta(hours=2))) for year in (1969, 2024)]
    texts = [moment.strftime(pattern).replace(".250000", ".25") for moment in moments]
    assert times(texts, time_format=pattern) == [datetime.strptime(text, pattern) for text in texts]


@pytest.mark.parametrize(
    ("text", "pattern", "message"),
    [
        ("14-SEP-21", "%d-%b-%Y", "does not fit"),
        ("14-09-21", "%d-%m-%Y", "does not fit"),
        ("14/09", "%d/%m", "has no year"),
        ("2024/09/14", "%Y/%M/%d", "lacks %m"),
        ("14.9.2024 5:00", "%d.%m.%Y %I:%M", "lacks %p"),
        ("2024 Q1", "%Y Q%q", "Cannot use"),
    ],
)
def test_a_format_that_would_misread_is_refused(text, pattern, message):
    with pytest.raises(ft.ForetellError, match=message):
        times([text], time_format=pattern)


@pytest.mark.parametrize(("text", "pattern"), [("90", "%s"), ("01/01/70 0:01:30.000Z", "%D %-H:%M:%S%.3f%:z")])
def test_the_shorthands_of_strftime(text, pattern):
    assert times([text], time_format=pattern) == [datetime.fromtimestamp(90, UTC)]


def test_a_zones_short_name_needs_its_full_one():
    found = times(["24 Oct 2019 14:30 CDT"], time_format="%d %b %Y %H:%M %Z", time_zone="America/Chicago")
    assert found == [datetime(2019, 10, 24, 19, 30, tzinfo=UTC)]


def test_a_short_name_tells_the_two_hours_apart_when_the_clocks_go_back():
    options = {"time_format": "%F %R %Z", "time_zone": "America/Denver"}
    texts = ["2023-11-05 01:10 MDT", "2023-11-05 01:10 MST", "2023-11-05 09:10 UTC"]
    assert [time.astimezone(UTC).hour for time in times(texts, **options)] == [7, 8, 9]
    assert times(["2023-11-05 09:00 SGT"], **options | {"time_zone": "Asia/Singapore"})[0].astimezone(UTC).hour == 1
    with pytest.raises(ft.ForetellError, match=r"row 3.*is not how America/Denver was called"):
        times([*texts, "2023-11-05 01:10 PST"], **options)
    with pytest.raises(ft.ForetellError, match="names another zone"):
        times(texts, time_format="%F %R %Z")


@pytest.mark.parametrize(
    ("cells", "clocks"),
    [
        ([5, 15, 517, 2359], ["00:05:00", "00:15:00", "05:17:00", "23:59:00"]),
        (["1356", "101356"], ["00:13:56", "10:13:56"]),
        (["15.0", "", "930.0"], ["00:15:00", "09:30:00"]),
        ([9, 15], ["09:00:00", "15:00:00"]),
        (["NA", "9:30 p. m."], ["21:30:00"]),
    ],
)
def test_clock_times_as_numbers_and_empty_ones(cells, clocks):
    events = ft.read({"subject": "a", "time": "2024-03-01", "clock": cells}, time_of_day="clock", object=False)
    assert events.table["time"].dt.to_string("%T").to_list() == clocks


def test_numbers_in_a_date_column_are_pointed_out(caplog):
    columns = {"subject": "a", "object": "b", "OrderDate": ["15012024", "01022024"], "clock": "09:30"}
    ft.read(columns, time="OrderDate")
    assert "time_format=" in caplog.text
    with pytest.raises(ft.ForetellError, match="column 'OrderDate': '15012024' is not a date"):
        ft.read(columns, time="OrderDate", time_of_day="clock")


@pytest.mark.parametrize("pattern", [None, "%b %d %H:%M:%S"])
def test_a_log_without_years_runs_over_new_year(pattern):
    texts = ["Dec 31 09:00:01", "Jan  4 10:00:01", "Feb 29 02:00:01"]
    moments = [datetime(2023, 12, 31, 9, 0, 1), datetime(2024, 1, 4, 10, 0, 1), datetime(2024, 2, 29, 2, 0, 1)]
    assert times(texts, year=2023, time_format=pattern) == moments
    assert times(texts[::-1], year=2024, time_format=pattern) == moments[::-1]
    with pytest.raises(ft.ForetellError, match="has no year"):
        as_events(table(texts), ft.read(table(texts), year=2023, time_format=pattern).options)


def test_a_long_pause_in_a_log_without_years_is_asked_about():
    texts = ["Oct 30 09:00:01", "Nov 30 23:59:01", "Apr  2 01:00:00"]
    with pytest.raises(ft.ForetellError, match="may pause over New Year"):
        times(texts, year=2022)
    assert {time.year for time in times([*texts, "Jan  9 01:00:00"], year=2022)} == {2022}  # in no order


@pytest.mark.parametrize("pattern", ["%y/%m/%d", "%y/%m/%d %H:%M:%S"])
def test_a_format_may_cover_the_date_or_both_columns(pattern):
    events = ft.read(table(["23/11/05"]) | {"clock": "20:10:40"}, time_of_day="clock", time_format=pattern)
    assert events.table["time"][0] == datetime(2023, 11, 5, 20, 10, 40)


def test_date_and_clock_time_in_two_columns():
    events = ft.read(table(["2:30 PM"]) | {"day": "24/10/2019"}, time="day", time_of_day="time")
    assert events.table["time"][0] == datetime(2019, 10, 24, 14, 30)


def test_later_times_are_read_like_the_first():
    day_first = ft.read(table(["13/01/2024"])).options
    assert as_events(table(["01/02/2024"]), day_first).table["time"][0] == date(2024, 2, 1)
    assert parse_times(pl.Series(["01/02/2024", None]), day_first).to_list() == [date(2024, 2, 1), None]
    assert parse_times(pl.Series([20191024]), ft.read(table([5])).options)[0] == 20191024


@pytest.mark.parametrize(
    "like", [None, {"unit": "s"}, {"day_first": True}, {"time_format": "%d %m %Y"}, {"time_format": "compact"}]
)
def test_iso_text_always_works_in_a_query(like):
    assert parse_times(pl.Series(["2024-02-01"]), like)[0] == date(2024, 2, 1)
