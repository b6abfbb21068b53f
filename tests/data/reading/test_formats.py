import bz2
import gzip
import io
import json
import lzma
import pickle
import tarfile
import zipfile
from datetime import date, datetime, time

import polars as pl
import pytest
import xlsxwriter

import foretell as ft
from foretell.data.reading import as_events, files, formats, read_splits

TEXT = b"subject,object,time\na,007,1\n"
ROW = ("a", None, "007", 1)


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda content: lzma.compress(content, preset=0),
    "zip": lambda content: zipped({"../log.csv": content, "README.md": b"About", "__MACOSX/._log.csv": b"\0"}),
    "tar.gz": lambda content: tarred({"data/log.csv": content}),
}


@pytest.mark.parametrize("ending", PACKERS)
def test_packed_files(write, monkeypatch, ending):
    name = f"log.{ending}"
    assert ft.read(write(PACKERS[ending](TEXT), name)).to_polars().rows() == [ROW]
    with pytest.raises(ft.ForetellError, match="cut off"):
        ft.read(write(PACKERS[ending](TEXT)[:-12], name))
    monkeypatch.setattr(files, "FREE_BYTES", 1000)
    monkeypatch.setattr(files, "MAX_RATIO", 20)
    with pytest.raises(ft.ForetellError, match="times its packed size"):
        ft.read(write(PACKERS[ending](TEXT + b"a" * 200_000), name))


def test_a_line_without_end_is_refused(write, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE", 1000)
    with pytest.raises(ft.ForetellError, match="a line of more than"):
        ft.read(write("a" * 2000))


def test_parquet(tmp_path, write):
    pl.DataFrame({"Subject": ["a"], "object": ["007"], "time": [1], "x": [[1]]}).write_parquet(path := tmp_path / "a")
    assert ft.read(path).to_polars().rows() == [ROW]
    with pytest.raises(ft.ForetellError, match="as Parquet"):
        ft.read(write(path.read_bytes()[:-9], "cut.parquet"))


@pytest.mark.parametrize("writer", ["write_ipc", "write_ipc_stream"])
def test_arrow_and_feather(tmp_path, write, writer):
    frame = pl.DataFrame({"Subject": ["a"], "object": ["007"], "time": [1], "x": [[1]]})
    getattr(frame, writer)(path := tmp_path / "a.feather", compression="lz4")
    assert ft.read(path).to_polars().rows() == [ROW]
    with pytest.raises(ft.ForetellError, match=r"as (an )?Arrow"):
        ft.read(write(path.read_bytes()[:60], "cut.feather"))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b'{\n "objectTypes": [], "events": []}', "OCEL"),
        (b'<?xml version="1.0"?>\n<log><object-types/></log>', "OCEL"),
        (b'<?xml version="1.0"?>\n<orders><order/></orders>', "XML"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"%PDF-1.7", "PDF"),
        (pickle.dumps([1]), "pickle"),
        (gzip.compress(b"RDX3\nX\n", mtime=0), "R data"),
        (b"\x28\xb5\x2f\xfd", "zstd"),
    ],
)
def test_other_formats_are_refused_by_name(write, content, name):
    with pytest.raises(ft.ForetellError, match=f"{name}.*does not read"):
        ft.read(write(content))


XES = """<?xml version="1.0" encoding="UTF-8"?>
<!-- made by a tool -->
<log xmlns="http://www.xes-standard.org/">
<global scope="event"><string key="concept:name" value="?"/></global>
<trace>
  <event><string key="concept:name" value="open"/><string key="lifecycle:transition" value="start"/>
    <date key="time:timestamp" value="2024-01-05T10:00:00.000+01:00"/>
    <string key="org:resource" value="Zoë"><string key="concept:name" value="nested"/></string></event>
  <event><string key="concept:name" value="open"/><string key="lifecycle:transition" value="complete"/>
    <date key="time:timestamp" value="2024-01-05T11:00:00.000+01:00"/></event>
  <string key="concept:name" value="c1"/><float key="amount" value="2.5"/>
</trace>
</log>"""


def test_a_process_log_gives_each_cases_steps(write):
    events = ft.read(path := write(XES, "log.xml"), columns=["case:amount"])
    assert events.to_polars().drop("time").rows() == [("c1", "start", "open", 2.5), ("c1", "complete", "open", 2.5)]
    assert (events.table["time"][1].isoformat(), events.table["row"][1]) == ("2024-01-05T11:00:00+01:00", 9)
    assert events.layout.bipartite
    assert as_events(path, events.options).to_polars().equals(events.to_polars())
    assert ft.read(path, subject="org:resource").table["subject"].to_list() == ["Zoë"]
    untimed = ft.read(write(XES.replace("time:timestamp", "x"), "log.xes"))
    assert (untimed.table["time"].to_list(), untimed.layout.clock) == ([0, 1], "subject")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (XES[:-30], "not valid XES.*line 11"),
        ('<!DOCTYPE log [<!ENTITY a "b">]><log/>', "DOCTYPE"),
        ("<log/>", "no rows"),
    ],
    ids=range(3),
)
def test_a_broken_process_log_is_refused(write, text, message):
    with pytest.raises(ft.ForetellError, match=message):
        ft.read(write(text, "log.xes"))


def test_json_keeps_numbers_as_written_and_reaches_into_objects(write):
    lines = [
        '{"who": {"id": 7}, "object": 12345678901234567890123, "time": 1}',
        "",
        '{"who": {"id": 7.0}, "time": 2, "object": "x"}',
    ]
    expected = [("7", None, "12345678901234567890123", 1), ("7.0", None, "x", 2)]
    array = f"[{lines[0]},\n{lines[2]}]"
    for text, name in (("\n".join(lines), "a.jsonl"), ("\n".join(lines), "b.json"), (array, "c.json")):
        assert ft.read(write(text, name), "who.id").to_polars().rows() == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [('{"subject": ', "not valid JSON"), ("[1]", "not one JSON object"), ("[" * 10**5, "too deeply")],
    ids=range(3),
)
def test_a_bad_json_line_is_named(write, line, message):
    with pytest.raises(ft.ForetellError, match=f"row 3 .*{message}"):
        ft.read(write('{"subject": "a", "object": "b"}\n\n' + line + "\n", "log.jsonl"))


def test_json_keys_may_come_and_go(write, monkeypatch):
    monkeypatch.setattr(formats, "BATCH", 1)
    rows = [{"subject": "a", "object": True, "tags": [1, {}]}, {"subject": "a", "object": 2, "time": 5}]
    events = ft.read(write("\n".join(map(json.dumps, rows)), "a.jsonl"), facts=True)
    assert events.to_polars().rows() == [("a", None, "true", None), ("a", None, "2", 5)]
    with pytest.raises(ft.ForetellError, match=r"row 1, column 'object'.*list"):
        ft.read(write('{"subject": "a", "object": ["b"]}', "a.jsonl"))


@pytest.fixture
def workbook(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx", {"default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet("Cover").write(0, 0, "Report")
        days, hours = book.add_worksheet("Days"), book.add_worksheet("Hours")
        days.write(0, 1, "Sales")
        for at, row in enumerate(
            [("Who", "What", "When"), ("007", 7, date(2024, 2, 1)), ("NA", 7.5, date(1942, 3, 5))]
        ):
            days.write_row(at + 2, 1, row)
        for at, row in enumerate([("who", "what", "when"), ("a", "b", datetime(2024, 2, 1, 9, 30))]):
            hours.write_row(at, 0, row)
    return path


def test_a_workbook_gives_the_first_sheet_with_the_columns_or_the_one_asked_for(workbook):
    columns = {"subject": "who", "object": "what", "time": "when"}
    assert ft.read(workbook, **columns).table.select("subject", "object", "time", "row").rows() == [
        ("007", "7", date(2024, 2, 1), 4),
        ("NA", "7.5", date(1942, 3, 5), 5),
    ]
    for sheet in ("hours", 2):
        assert ft.read(workbook, **columns, sheet=sheet).table["time"].to_list() == [datetime(2024, 2, 1, 9, 30)]
    with pytest.raises(ft.ForetellError, match="Cover, Days, Hours"):
        ft.read(workbook, **columns, sheet="Weeks")
    with pytest.raises(ft.ForetellError, match="'Who', 'What', 'When'"):
        ft.read(workbook, subject="buyer", object="what")


@pytest.mark.parametrize(("late", "serial"), [(False, 45352), (True, 43890)])
def test_both_date_systems_give_what_the_sheet_shows(tmp_path, late, serial):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx", {"date_1904": late}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["subject", "object", "serial", "share", "day", "clock"])
        sheet.write_row(1, 0, ["a", "b", serial, 0.25])
        sheet.write(1, 4, date(2024, 3, 1), book.add_format({"num_format": "dd/mm/yyyy"}))
        sheet.write(1, 5, 0.25, book.add_format({"num_format": "hh:mm"}))
    for day, unit, clock in (("day", None, "clock"), ("serial", "excel", "clock"), ("serial", "excel", "share")):
        events = ft.read(path, time=day, unit=unit, time_of_day=clock)
        assert events.table["time"][0] == datetime.combine(date(2024, 3, 1), time(6))


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["subject", "object"])
        sheet.write(1_000_000, 16_000, "x")
    with pytest.raises(ft.ForetellError, match="stray cell"):
        ft.read(path)


WIKIDATA = """
@prefix wd: <http://www.wikidata.org/entity/> . @prefix s: <http://www.wikidata.org/entity/statement/> .
@prefix p: <http://www.wikidata.org/prop/> . @prefix ps: <http://www.wikidata.org/prop/statement/> .
@prefix pq: <http://www.wikidata.org/prop/qualifier/> . @prefix wdt: <http://www.wikidata.org/prop/direct/> .
@prefix wikibase: <http://wikiba.se/ontology#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
wd:Q1 a wikibase:Item ; rdfs:label "Eins"@de, "One"@en ; wdt:P1 wd:Q2 ; wdt:P9 wd:Q9 .
wd:Q1 p:P1 s:a, s:b, s:c, s:d, s:e, s:f .
s:a ps:P1 wd:Q2 ; pq:P580 "0412-05-06T00:00:00Z" ; pq:P582 "0420-01-01T00:00:00Z" .
s:b ps:P1 wd:Q3 ; pq:P580 "1999-01-01T00:00:00Z" ; pq:P585 "2001-02-03T00:00:00Z" .
s:c ps:P1 wd:Q4 .
s:d ps:P1 wd:Q5 ; wikibase:rank wikibase:DeprecatedRank .
s:e ps:P1 "text" .
s:f ps:P1 wd:Q6 ; pq:P585 "-0044-03-15T00:00:00Z" .
"""


def test_wikidata_statements_take_their_time_from_qualifiers(write):
    events = ft.read(path := write(WIKIDATA, "q.ttl"))
    assert dict(events.table.select("object", "time").rows()) == {
        "Q9": None,
        "Q2": date(412, 5, 6),
        "Q3": date(2001, 2, 3),
        "Q4": None,
        "Q6": None,
    }
    assert len(events) == 5
    assert events.skipped == {
        "deprecated statement": 1,
        "value that is no entity": 1,
        "link that describes the export": 1,
    }
    assert events.labels.rows() == [("Q1", "One", "subject")]
    assert ft.read(path, language="de").labels["label"][0] == "Eins"


def test_other_links_stay_beside_wikidata_statements(write):
    events = ft.read(
        write(WIKIDATA + "<http://x.test/a> <http://x.test/knows> wd:Q1 . s:a a <http://x.test/Claim> .", "q.ttl")
    )
    assert ("http://x.test/a", "http://x.test/knows", "Q1", None) in events.to_polars().rows()


def test_only_times_known_to_the_day_date_a_statement(write):
    text = WIKIDATA.partition("wd:Q1 a")[0] + "@prefix pqv: <http://www.wikidata.org/prop/qualifier/value/> ."
    for number, day, precision in ((1, "1900-01-01", 7), (2, "1950-06-01", 10), (3, "2000-01-01", 11)):
        text += f"""wd:Q1 p:P1 s:n{number} . s:n{number} ps:P1 wd:Q{number}0 ; pq:P585 "{day}T00:00:00Z" ;
            pqv:P585 [wikibase:timeValue "{day}T00:00:00Z" ; wikibase:timePrecision {precision}] ."""
    text += """wd:Q1 p:P1 s:bare . s:bare ps:P1 wd:Q40 ; pq:P585 "1960-01-01T00:00:00Z" .
        wd:Q7 wdt:P17 wd:Q50 ; wdt:P585 "2011-03-11T00:00:00Z" .
        wd:Q8 wdt:P17 wd:Q60 ; p:P585 s:own . s:own ps:P585 "2012-04-05T00:00:00Z" ."""
    times = dict(ft.read(write(text, "q.ttl")).table.select("object", "time").rows())
    days = {"Q30": date(2000, 1, 1), "Q50": date(2011, 3, 11), "Q60": date(2012, 4, 5)}
    assert times == dict.fromkeys(["Q10", "Q20", "Q40"]) | days


def test_other_rdf_gives_facts(write):
    label = "<http://www.w3.org/2000/01/rdf-schema#label>"
    text = f'<http://x.test/a> <http://x.test/v#knows> _:k .\n<http://x.test/a> {label} "Ann" .\n'
    events = ft.read(write(gzip.compress(text.encode()), "g.nt.gz"))
    assert events.to_polars().rows() == [("http://x.test/a", "http://x.test/v#knows", "_:g/1", None)]
    assert events.labels["label"].to_list() == ["Ann", "knows"]
    with pytest.raises(ft.ForetellError, match=r"g\.nt is not valid RDF.*line 3"):
        ft.read(write(text + "<a b", "g.nt"))


def test_a_commented_header_above_columns_of_blanks(write):
    assert ft.read(write("# src dst ts\n1 2 3\n"), "src", None, "dst", "ts").to_polars().rows() == [("1", None, "2", 3)]


def test_a_benchmark_of_ids_with_name_maps(write, tmp_path):
    write("Ann Lee\t0\nBob\t1\n", "entity2id.txt")
    write("calls\t0\n", "relation2id.txt")
    for hour, name in enumerate(("train", "valid", "test")):
        write(f"0\t0\t1\t{hour}\t-1\n", f"{name}.txt")
    splits = read_splits(tmp_path)
    assert [part.to_polars().row(0) for part in splits] == [("Ann Lee", "calls", "Bob", hour) for hour in range(3)]
    assert len(ft.read(tmp_path)) == 3
    write("0\t0\t1\t2\t-1\n0\t0\t7\t2\t-1\n", "test.txt")
    with pytest.raises(ft.ForetellError, match=r"test\.txt, row 2: the object '7' is not in the name map"):
        read_splits(tmp_path)


def test_openke_ids_beside_labelled_splits(write, tmp_path):
    write("2\na\t0\nb\t1\n", "entity2id.txt")
    write("1\nr\t0\n", "relation2id.txt")
    write("1\n0 1 0\n", "train2id.txt")
    write("a\tr\tb\t1\nb\tr\ta\t-1\n", "dev.tsv")
    train, valid, test = read_splits(tmp_path)
    assert (train.to_polars().rows(), test) == ([("a", "r", "b", None)], None)
    assert valid.table["label"].to_list() == [True, False]


def test_an_archive_of_triples_and_json_sets(write):
    archive = write(tarred({"train.txt": b"01\tr\t02\n", "test.txt": b"02\tr\t01\n"}), "kg.tar.gz")
    assert read_splits(archive).test.to_polars().rows() == [("02", "r", "01", None)]
    sets = write(json.dumps({"train": {"u": [[1, 1, 2], [3]]}, "validate": {"v": [[1]]}}), "sets.json")
    train, valid, _ = read_splits(sets)
    assert train.table.select("object", "time").rows() == [("1", 0), ("2", 0), ("3", 1)]
    assert (len(valid), train.layout.clock) == (1, "subject")


def test_splits_with_a_header_take_a_mapping(write, tmp_path):
    for name in ("train.tsv", "test.tsv"):
        write("who\twhom\tday\na\tb\t1\n", name)
    assert read_splits(tmp_path, subject="who", object="whom", time="day").test.to_polars().rows() == [
        ("a", None, "b", 1)
    ]
    with pytest.raises(ft.ForetellError, match="no column 'subject'"):
        read_splits(tmp_path)


def test_a_folder_of_events_beside_labels_and_notes(write, tmp_path):
    write(TEXT, "events.csv")
    write("node,label\na,x\n", "labels.csv")
    write("From here", "SOURCE.txt")
    train, valid, test = read_splits(tmp_path)
    assert (train.to_polars().rows(), valid, test) == ([ROW], None, None)


@pytest.mark.parametrize(
    "text",
    [
        '{"subject": ["a", "b"], "object": ["c", "d"], "time": [1, 2]}',
        '{"subject": {"0": "a", "7": "b"}, "object": {"0": "c", "7": "d"}, "time": {"0": 1, "7": 2}}',
    ],
)
def test_a_json_object_of_columns(write, text):
    assert ft.read(write(text, "a.json")).to_polars().rows() == [("a", None, "c", 1), ("b", None, "d", 2)]
