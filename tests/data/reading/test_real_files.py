"""Files as users hold them. They are not distributed, so these tests skip without them."""

from datetime import date

import pytest

import foretell as ft
from foretell.data.reading import read_splits
from foretell.data.summary import summarize

RETAIL = {"subject": "CustomerID", "object": "StockCode", "time": "InvoiceDate", "set": "InvoiceNo"}
FILES = [
    ("gdelt2_export", {"preset": "gdelt"}, {"rows": 1406, "last": date(2019, 10, 24)}),
    ("gdelt2_export", {"subject": 6, "relation": 26, "object": 16, "time": 1}, {"rows": 1406}),
    ("icews_tab", {"preset": "icews"}, {"rows": 3705, "duplicates": 971}),
    (
        "groceries_dayfirst",
        {"subject": "Member_number", "object": "itemDescription", "time": "Date"},
        {"rows": 38765, "first": date(2014, 1, 1), "last": date(2015, 12, 30)},
    ),
    ("online_retail/*.csv", RETAIL, {"rows": 5129}),
    ("online_retail/*.parquet", RETAIL, {"rows": 541_909 - 135_080, "subjects": 4372}),
    (
        "synthea",
        {"subject": "PATIENT", "object": "CODE", "time": "START", "constant_relation": "{file}"},
        {"rows": 2831, "relations": 2},
    ),
    ("jodie_lastfm_head", {"preset": "jodie"}, {"rows": 39, "first": 0.0}),
    ("konect_ucsocial", {}, {"rows": 59835, "distinct_times": 58911, "entities": 1899}),
    ("sepsis_xes", {}, {"rows": 13775, "subjects": 846}),
    ("wikidata_turtle/Q8413.ttl", {}, {"first": date(306, 7, 25)}),
]


@pytest.mark.parametrize(("source", "options", "expected"), FILES, ids=[source for source, _, _ in FILES])
def test_real_files(real_data, source, options, expected):
    figures = summarize(ft.read(real_data / "raw" / source, **options)).figures
    assert {name: figures[name] for name in expected} == expected


def test_turtle_and_n_triples_agree(real_data):
    turtle, triples = (
        ft.read(real_data / "raw/wikidata_turtle" / name) for name in ("Q53713.ttl", "Q53713.derived.nt")
    )
    assert turtle.to_polars().equals(triples.to_polars())


@pytest.mark.parametrize(
    ("published", "tables"), [("ICEWS14", "events/icews14"), ("DC.json", "sets/dc"), ("WN18RR.tar.gz", "facts/wn18rr")]
)
def test_published_layouts_give_the_benchmarks(real_data, published, tables):
    pairs = zip(read_splits(real_data / "raw/as_published" / published), read_splits(real_data / tables), strict=True)
    for ours, reference in pairs:
        assert ours.to_polars().drop("time").equals(reference.to_polars().drop("time"))
