import csv
import io
from datetime import date

import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import foretell as ft
from foretell.data.reading import delimited

HEADER = "who,did,whom,day\n"
BODY = "Ann Lee,calls,Bob,2024-03-01\nBob,pays,007,2024-03-14\n007,calls,Ann Lee,2024-03-20\n"
CLEAN = HEADER + BODY
COLUMNS = {"subject": "who", "relation": "did", "object": "whom", "time": "day"}
EXPECTED = [
    ("Ann Lee", "calls", "Bob", date(2024, 3, 1)),
    ("Bob", "pays", "007", date(2024, 3, 14)),
    ("007", "calls", "Ann Lee", date(2024, 3, 20)),
]
QUOTED = "".join(",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.splitlines())

SAME = {
    "clean": (CLEAN, {}),
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "semicolons": (CLEAN.replace(",", ";"), {}),
    "pipes": (CLEAN.replace(",", "|"), {}),
    "double colons": (CLEAN.replace(",", "::"), {}),
    "blanks": (CLEAN.replace("Ann Lee", '"Ann Lee"').replace(",", "   "), {}),
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "old mac": (CLEAN.replace("\n", "\r"), {}),
    "no last line end": (CLEAN.strip(), {}),
    "padded": (CLEAN.replace(",", " , "), {}),
    "quoted": (QUOTED, {}),
    "quoted and padded": (QUOTED.replace(",", " , "), {}),
    "header case": (" WHO,Did ,Whom,DAY\n" + BODY, {}),
    "header as comment": ("# " + CLEAN, {}),
    "empty last column": (HEADER + BODY.replace("\n", ",\n"), {}),
    "row names": (HEADER + "".join(f"{n},{line}\n" for n, line in enumerate(BODY.splitlines(), 1)), {}),
    "title": ("Calls, March 2024\n\n" + CLEAN, {"title line": 1}),
    "title like a column": ("Activity\n" + CLEAN, {"title line": 1}),
    "title in two lines": ('"Calls\nof March",,,\n' + CLEAN, {"title line": 1}),
    "sep line": ("sep=;\n" + CLEAN.replace(",", ";"), {"comment line": 1}),
    "comments": ('# a 5" disk, "b\n% c\n' + CLEAN + "# a, b, c, d, e, f\n", {"comment line": 3}),
    "commented row": (CLEAN + "# Bob,pays,Ann,2024-03-02\n", {"comment line": 1}),
    "tags": (HEADER + "#actor,#event,#actor+to,#date\n" + BODY, {"row of tags or units": 1}),
    "units": (HEADER + "name,verb,name,YYYY-MM-DD\n" + BODY, {"row of tags or units": 1}),
    "empty rows": (HEADER + "\n" + BODY + ",,,\n  \n", {"empty row": 3}),
    "pasted together": (CLEAN + HEADER, {"repeated header": 1}),
    "totals": (CLEAN + "Total,,,\n", {"empty relation": 1}),
}


@pytest.mark.parametrize(("text", "skipped"), SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_reads_like_the_clean_one(write, text, skipped):
    events = ft.read(write(text), **COLUMNS)
    assert events.to_polars().rows() == EXPECTED
    assert events.skipped == skipped


@pytest.mark.parametrize("top", ["", HEADER, "Calls of March\n\n" + HEADER, "% by day\n"])
@pytest.mark.parametrize("separator", ",;\t")
def test_positions_work_with_and_without_a_header(write, top, separator):
    assert ft.read(write((top + BODY).replace(",", separator)), 0, 1, 2, 3).to_polars().rows() == EXPECTED


def test_a_sparse_first_event_is_no_title(write):
    assert len(ft.read(write("x,y,1,,,,\n" + "x,y,2,5,6,7,8\n" * 2), subject=0, object=1, time=2)) == 3


def test_a_padded_quote_far_down_the_file(write):
    assert ft.read(write("subject,object\n" + "a,b\n" * 300 + 'a, "c d"\n')).table["object"][-1] == "c d"


def test_a_first_row_that_may_be_a_header_is_asked_about(write):
    path = write("alpha,beta\ngamma,delta\n")
    with pytest.raises(ft.ForetellError, match="header=True or header=False"):
        ft.read(path, subject=0, object=1)
    assert [len(ft.read(path, subject=0, object=1, header=header)) for header in (True, False)] == [1, 2]


def test_words_for_nothing_are_names_and_an_empty_cell_is_reported(write, caplog):
    path = write("subject,object\nNA,nan\nnull,None\nNA,\n")
    events = ft.read(path)
    assert events.to_polars().select("subject", "object").rows() == [("NA", "nan"), ("null", "None")]
    assert "skipped 1: empty object (1)" in caplog.text
    assert len(ft.read(path, missing="NA")) == 1


def test_names_that_look_like_numbers_stay_text(write):
    table = ft.read(write("subject,relation,object\n007,040,7\n7.0,40,7e0\n")).to_polars()
    assert table.drop("time").rows() == [("007", "040", "7"), ("7.0", "40", "7e0")]


def test_hashtags_are_names(write):
    assert ft.read(write("subject,object\n#a,#b\n#b,#c\n")).table["subject"].to_list() == ["#a", "#b"]


def test_rows_are_numbered_as_a_spreadsheet_shows_them(write):
    events = ft.read(write('Title\n\nsubject,object\n"a\nb",c\n\nd,e\n'))
    assert events.table["row"].to_list() == [4, 6]


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("before", [0, 300])
def test_quotes_inside_a_name_stay(write, separator, before):
    rows = [("a", "b")] * before + [('5" nail', '"Big Al" Jones'), ('6" nail', "x")]
    path = write("\n".join(map(separator.join, [("subject", "object"), *rows])))
    assert ft.read(path).table.select("subject", "object").rows() == rows


@pytest.mark.parametrize("before", [1, 300])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("Lee, Ann,calls,Bob,2024-03-01\n", "has 5 cells where 4 are expected"),
        ('"Ann,calls,Bob,2024-03-01\n', "a quote is not closed"),
        ('"Ann,calls,Bob,2024-03-01\n"Bob,calls,Ann,2024-03-01\n', "a quote is not closed"),
        ("Ann,calls,Bob,not-a-date\n", "column 'day': 'not-a-date'"),
    ],
)
def test_a_broken_row_is_named(write, before, bad, message):
    with pytest.raises(ft.ForetellError, match=rf"log\.csv, row {3 * before + 2}\b.*{message}"):
        ft.read(write(HEADER + BODY * before + bad + BODY), **COLUMNS)


@pytest.mark.parametrize("before", [0, 300])
def test_two_stray_quotes_in_a_tab_separated_file_swallow_no_rows(write, before):
    rows = [("a", "b")] * before + [("c", '"Dawn'), ("d", "Noon"), ("e", 'Single 12"'), ("f", "Dusk")]
    path = write("\n".join(map("\t".join, [("subject", "object"), *rows])))
    assert ft.read(path).table.select("subject", "object").rows() == rows


def test_the_numbers_that_pandas_writes_as_a_header_are_no_event(write):
    assert len(ft.read(write("0,1,2\na,treats,b\n"), 0, 1, 2)) == len(ft.read(write(",0,1\n0,5,6\n"), 1, None, 2)) == 1
    assert len(ft.read(write("0,1,2\n1,2,3\n"), 0, None, 1, 2)) == 2


def test_a_header_under_captions_and_their_values(write):
    path = write('Account,Main\nBalance,"1,000.00"\nLimit,50\nOwner,Ann\nSince,2020\n\n' + CLEAN)
    assert ft.read(path, 0, 1, 2, 3).to_polars().rows() == EXPECTED


def test_returns_and_kinds_that_share_a_name_are_pointed_out(write, caplog):
    path = write("Customer ID,StockCode,Quantity\n7,7,2\n7,8,-1\n7,9,-0\n")
    assert len(ft.read(path, subject="Customer ID", object="StockCode")) == 3
    assert "1 rows of" in caplog.text
    assert "negative 'Quantity'" in caplog.text
    assert "bipartite=True" in caplog.text


def test_an_unknown_column_lists_the_real_ones(write):
    with pytest.raises(ft.ForetellError, match=r"no column 'tiem'.*'who', 'did', 'whom', 'day'"):
        ft.read(write(CLEAN), **COLUMNS | {"time": "tiem"})


def test_a_column_name_that_occurs_twice_is_asked_about(write):
    with pytest.raises(ft.ForetellError, match=r"2 columns called 'object'.*1 or 2"):
        ft.read(write("subject,object,object\na,b,c\n"))


@pytest.mark.parametrize(("text", "message"), [("", "is empty"), ("\n\n", "is empty"), (HEADER, "no rows")])
def test_a_file_without_events_is_refused(write, text, message):
    with pytest.raises(ft.ForetellError, match=message):
        ft.read(write(text), **COLUMNS)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(write, encoding):
    path = write(("subject,object\n" + "a,b\n" * 5000 + "Zoë,b\n").encode(encoding))
    with pytest.raises(ft.ForetellError, match=r"not UTF-8.*encoding="):
        ft.read(path)
    assert ft.read(path, encoding=encoding).table["subject"][-1] == "Zoë"


def test_invisible_differences_do_not_make_new_names(write):
    for repeats in (1, 20):
        events = ft.read(write("subject,object\n" + "Zoë B,x\nZoe\u0308\u00a0B ,x\n" * repeats))
        assert set(events.table["subject"]) == {"Zoë B"}


@pytest.mark.parametrize("text", [CLEAN, QUOTED.replace(",", ", ")])
def test_a_large_file_reads_like_a_small_one(write, monkeypatch, text):
    path = write(text + (BODY + " Bob ,pays,,2024-03-02\n\n'=1,pays,Bob, 2024-03-02\nBob,pays,Bob,NA\n") * 30)
    small = ft.read(path, **COLUMNS)
    monkeypatch.setattr(delimited, "LARGE", 0)
    large = ft.read(path, **COLUMNS)
    assert large.table.schema["subject"] == pl.Categorical
    assert large.to_polars().equals(small.to_polars())
    assert large.skipped == small.skipped == {"empty row": 30, "empty object": 30, "empty time": 30}


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.lists(st.tuples(*[st.text('ab,;|\t" \n', max_size=5).map("x{}x".format)] * 2), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
)
def test_whatever_the_csv_module_writes_is_read(rows, separator):
    assume(separator != "\t" or not any("\t" in cell and "\n" in cell for row in rows for cell in row))
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("subject", "object"), *rows])
    text.seek(0)
    assert ft.read(text).table.select("subject", "object").rows() == rows


@pytest.mark.parametrize("rest", ['"GET /tea HTTP/1.1" 200', "/tea 200"])
def test_a_web_servers_time_keeps_its_offset(write, rest):
    lines = [f"10.0.0.{at} - - [05/Mar/2024:23:30:00 {zone}] {rest}\n" for at, zone in enumerate(["-0700", "+0200"])]
    events = ft.read(write("".join(lines), "access.log"), subject=0, object=4, time=3)
    assert events.table["time"].dt.to_string("%d %R %Z").to_list() == ["06 06:30 UTC", "05 21:30 UTC"]


@pytest.mark.parametrize("copies", [1, 50])
def test_a_database_dumps_null_is_no_name(write, copies):
    events = ft.read(write("subject\tobject\ttime\n" + "\\N\ttea\t1\n\\Nick\tjam\t2\n'\\N\tegg\t3\n" * copies))
    assert events.table["subject"].to_list() == ["\\Nick", "\\N"] * copies
    assert events.skipped == {"empty subject": copies}


@pytest.mark.parametrize("rounded", ["4.00638E+12", "4,00638E+12"])
def test_ids_that_a_spreadsheet_rounded_are_refused(write, rounded):
    with pytest.raises(ft.ForetellError, match=r"row 3, column 'object'.*lost digits"):
        ft.read(write(f"subject;object;time\nann;1E+5;1\nbob;{rounded};2\n"))
