"""Keys, kept columns, and events that lack an object or a subject."""

import json
from datetime import date

import polars as pl
import pytest

import foretell as ft
from foretell.data.reading import as_events

ORDERS = "id,customer,day,Amount,channel,zip\n1,ann,2024-01-01,5,web,01234\n2,bob,2024-01-02,,,90210\n"
MAPPING = {"subject": "customer", "time": "day"}


def remembered(events):
    return json.loads(json.dumps(events.options))


def test_the_last_row_of_a_key_wins(write):
    events = ft.read(write(ORDERS + "1,cy,2024-01-03,7,shop,1\n"), **MAPPING, key="id")
    assert events.table.select("key", "subject", "row").rows() == [("2", "bob", 3), ("1", "cy", 4)]
    assert sum(events.skipped.values()) == 1
    assert as_events(events.to_polars(), remembered(events)).to_polars().equals(events.to_polars())
    with pytest.raises(ft.ForetellError, match="row 4, column 'id': The key is empty"):
        ft.read(write(ORDERS + ",cy,2024-01-03,7,shop,1\n"), **MAPPING, key="id")


def test_keys_that_passed_through_floats_are_the_same_keys():
    assert ft.read({"time": 1, "id": ["7.0", "10.0"]}, key="id").table["key"].to_list() == ["7", "10"]
    assert ft.read({"time": 1, "id": ["7.0", "7"]}, key="id").table["key"].to_list() == ["7.0", "7"]


def test_points_that_may_mark_thousands_are_pointed_out(caplog):
    ft.read({"time": 1, "amount": ["1.200", "0.950"]}, columns="amount")
    assert not caplog.text
    ft.read({"time": 1, "amount": ["1.200", "950"]}, columns="amount")
    assert "may mark thousands" in caplog.text


def test_a_column_called_key_is_not_taken_unasked():
    assert len(ft.read({"subject": ["a", "b"], "object": "c", "key": 1})) == 2


def test_kept_columns_are_numbers_or_categories(write):
    events = ft.read(write(ORDERS), **MAPPING, columns=["amount", "channel", "zip", "id:category"])
    assert events.columns == ("amount", "channel", "zip", "id")
    assert events.table["column.amount"].dtype == pl.Float64
    assert events.to_polars().select(events.columns).rows() == [(5, "web", "01234", "1"), (None, None, "90210", "2")]


def test_a_kept_column_keeps_its_kind(write):
    like = remembered(ft.read(write(ORDERS), **MAPPING, columns=["amount", "channel"]))
    row = {"subject": "ann", "time": "2024-02-01", "amount": None, "channel": 7}
    later = as_events([row], like).table.select("column.amount", "column.channel")
    assert (later.dtypes, later.row(0)) == ([pl.Float64, pl.String], (None, "7"))
    with pytest.raises(ft.ForetellError, match="row 0, column 'amount': 'free' is not a number"):
        as_events([row | {"amount": "free"}], like)
    with pytest.raises(ft.ForetellError, match="no column 'amount'"):
        as_events(write("customer,day,channel\nann,2024-02-01,web\n"), like)


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "2"],
        ["1,234.50", "2"],
        ["1.234,50", "2,00"],
        ["$1,234.50", "$2"],
        ["1 234,5 €", " 2 €"],
        ["1'234.5", "２"],
    ],
)
def test_amounts_as_spreadsheets_write_them(cells):
    events = ft.read({"time": 1, "amount": [*cells, "NA"]}, columns="amount")
    assert events.table["column.amount"].to_list() == [1234.5, 2, None]


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["1", "2", "1O"], "not a number"), (["$1", "$2", "£3"], "another currency"), (["1.5", "2", "2,5"], "comma")],
)
def test_an_unreadable_amount_is_named(cells, message):
    with pytest.raises(ft.ForetellError, match=f"row 2, column 'amount': .*{message}"):
        ft.read({"time": 1, "amount": cells}, columns=["amount"])


def test_several_files_agree_on_a_kind(write):
    files = [write("time,size\n1,38\n"), write("time,size\n2,S\n3,M\n", "b.csv")]
    assert ft.read(files, columns=["size"]).table["column.size"].to_list() == ["38", "S", "M"]


def test_events_without_an_object_or_a_subject(write):
    visits = ft.read(write(ORDERS), **MAPPING)
    assert visits.to_polars().row(0) == ("ann", None, None, date(2024, 1, 1))
    assert (visits.has_subjects, visits.has_objects, visits.layout.bipartite) == (True, False, True)
    times = ft.read(write("seen at\n2024-01-01 10:00\n\n2024-01-02 11:00\n"), time="seen at")
    assert (len(times), times.has_subjects, times.has_objects) == (2, False, False)
    assert not ft.read(write(ORDERS), subject=False, time="day").has_subjects
    for events in (visits, times):
        for like in (None, remembered(events)):
            assert as_events(events.to_polars(), like).to_polars().equals(events.to_polars())


@pytest.mark.parametrize(
    ("header", "options", "like", "lacking"),
    [
        ("subject,objet,time", {}, None, "object"),
        ("subject,objet,time", {"subject": "subject"}, None, "object"),
        ("subject,item,time", {}, None, "object"),
        ("customer,day", {"time": "day"}, None, "subject"),
        ("customer,day", {"subject": "customer", "time": "date"}, None, "date"),
        ("subject,time", {}, {}, "object"),
        ("subject,time", {}, MAPPING | {"object": False, "key": "id"}, "id"),
        ("customer,day", {}, MAPPING | {"object": "item"}, "item"),
    ],
)
def test_a_column_that_is_missing_by_mistake_is_named(write, header, options, like, lacking):
    path = write(f"{header}\n{'a,' * header.count(',')}2024-01-01\n")
    with pytest.raises(ft.ForetellError, match=f"no column '{lacking}'"):
        as_events(path, like, **options)


@pytest.mark.parametrize("negative", ["−1,200.50", "(1,200.50)", "($1,200.50)", "1.200,50-", "- $1,200.50"])
def test_negative_amounts_as_banks_write_them(negative):
    events = ft.read({"subject": "a", "object": "b", "amount": [negative, "7"]}, columns=["amount"])
    assert events.to_polars()["amount"].to_list() == [-1200.5, 7]
