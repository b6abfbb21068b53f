from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pytest

import foretell as ft
from foretell.data.reading import as_events
from foretell.data.reading.times import parse_times


def read(times, **options):
    return ft.read({"subject": "a", "object": "b", "time": times}, **options)


def shown(times):
    return [moment.isoformat() for moment in times]


@pytest.mark.parametrize("count", [1, 40])
@pytest.mark.parametrize(
    "offsets", [("+09:00",) * 2, ("-03:00",) * 2, ("+05:30",) * 2, ("+01:00", "+02:00"), ("+11:00", "+10:00")]
)
def test_times_keep_their_zone_and_bare_ones_join_it(offsets, count):
    texts = [f"2024-{month}-15T12:00:00{offset}" for month, offset in zip(("01", "07"), offsets, strict=True)] * count
    events = read(texts)
    assert shown(events.table["time"]) == texts
    assert shown(read([datetime.fromisoformat(text) for text in texts]).table["time"]) == texts
    assert shown(ft.read([read(texts[:1]), read(texts[1:])]).table["time"]) == texts
    for bare, clock in (("2025-07-01 09:00", "09"), ("2025-07-01", "00")):
        expected = [f"2025-07-01T{clock}:00:00{offsets[1]}"]
        assert shown(parse_times(pl.Series([bare]), events.options)) == expected
        assert shown(as_events({"subject": "a", "object": "b", "time": bare}, events.options).table["time"]) == expected


@pytest.mark.parametrize("zone", [ZoneInfo("Asia/Tokyo"), timezone(timedelta(hours=5, minutes=45))])
def test_a_zoned_column_keeps_its_zone(zone):
    moments = [datetime(2024, 3, 1, 9, tzinfo=zone)]
    frame = pd.DataFrame({"subject": "a", "object": "b", "time": moments})
    assert shown(ft.read(frame).table["time"]) == shown(read(moments).table["time"]) == shown(moments)


def test_with_several_zones_a_time_of_day_needs_its_offset():
    texts = ["2024-07-01T12:00:00+01:00", "2024-07-01T12:00:00+02:00"]
    like = read(texts).options
    with pytest.raises(ft.ForetellError, match=r"several zones.*time_zone="):
        parse_times(pl.Series(["2024-07-02 09:00"]), like)
    assert parse_times(pl.Series(["2024-07-02T09:00+09:00"]), like)[0] == datetime(2024, 7, 2, tzinfo=UTC)
    assert parse_times(pl.Series(["2024-07-02"]), like)[0] == datetime(2024, 7, 2, tzinfo=UTC)
    assert shown(read(texts, time_zone="Asia/Tokyo").table["time"])[0] == "2024-07-01T20:00:00+09:00"


def test_options_without_a_zone_keep_utc():
    assert shown(parse_times(pl.Series(["2024-07-02T09:00+09:00"]), {})) == ["2024-07-02T00:00:00+00:00"]
    assert parse_times(pl.Series(["2024-07-02"]), {"time_zone": "Asia/Tokyo"}).dtype == pl.Date


def test_a_day_whose_midnight_was_skipped_starts_at_one():
    like = read(["2018-11-01 10:00"], time_zone="America/Sao_Paulo").options
    assert shown(parse_times(pl.Series(["2018-11-04"]), like)) == ["2018-11-04T01:00:00-02:00"]
