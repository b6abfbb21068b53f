from datetime import UTC, date, datetime

import pytest

import foretell as ft
from foretell.data.reading import as_events

MOMENT = datetime(2001, 9, 9, 1, 46, 40, tzinfo=UTC)  # 10⁹ seconds since 1970
ICEWS = "Event Date\tSource Name\tEvent Text\tCAMEO Code\tTarget Name\n2020-01-02\tA\tTalk\t040\tB\n"


def rows(*arguments, **options):
    return ft.read(*arguments, **options).to_polars().rows()


@pytest.mark.parametrize(("width", "added"), [(57, 56), (58, 56), (61, 59)])
def test_both_versions_of_gdelt(write, width, added):
    cells = [""] * width
    cells[1], cells[6], cells[16], cells[26], cells[added] = "20200102", "A", "B", "040", "20200103"
    path = write("\t".join(cells))
    assert rows(path, preset="gdelt") == [("A", "040", "B", date(2020, 1, 2))]
    for column in (59, "DATEADDED"):
        assert rows(path, preset="gdelt", time=column) == [("A", "040", "B", date(2020, 1, 3))]


def test_icews(write):
    quoted = '2020-01-02\tA\tTalk\t040\t"C\n2020-01-02\tA\tTalk\t040\tD"\n'
    events = ft.read(write(ICEWS + "2020-01-02\tNA\tTalk\t040\tB\n" + quoted), preset="icews")
    assert (events.table["object"].to_list(), events.labels.rows()) == (
        ["B", '"C', 'D"'],
        [("040", "Talk", "relation")],
    )


def test_a_year_of_icews_without_codes_takes_those_of_the_others(write):
    uncoded = write(ICEWS.replace("CAMEO Code\t", "").replace("040\t", ""), "2017.tab")
    assert rows(uncoded, preset="icews")[0][1] == "Talk"
    assert [row[1] for row in rows([uncoded, write(ICEWS)], preset="icews")] == ["040", "040"]


def test_jodie(write):
    events = ft.read(write("user_id,item_id,timestamp,state_label,features\n3,3,1.5,0,0.1,0.2\n"))
    assert (events.to_polars().rows(), events.layout.bipartite) == ([("3", None, "3", 1.5)], True)


def test_konect_times_are_instants_unless_they_are_small_or_were_numbers_before(write):
    events = ft.read(path := write("% sym positive\n% 1 2 2\n5 6  2 1000000000 \n", "out.x"))
    assert (events.to_polars().rows(), events.layout.undirected) == ([("5", None, "6", MOMENT)], True)
    assert as_events({"subject": 1, "object": 2, "time": 10**9}, events.options).table["time"][0] == MOMENT
    assert as_events(path, {"preset": "konect", "time_format": "number"}).table["time"][0] == 10**9
    assert rows(write("% sym positive\n5 6 2 99\n", "out.x"))[0][3] == 99


@pytest.mark.parametrize(("weights", "count"), [("dynamic", 1), ("positive", 1), ("multisigned", 2)])
def test_a_removal_in_konect_is_no_event(write, weights, count):
    events = ft.read(write(f"% asym {weights}\n1 2 +1 5\n1 2 -1 6\n", "out.x"))
    assert (len(events), events.skipped.get("removal of a link", 0)) == (count, 2 - count)


def test_snap(write):
    assert rows(write("# Directed graph\n# FromNodeId\tToNodeId\n5\t6\n"), preset="snap") == [("5", None, "6", None)]
    assert rows(write("5 6 1000000000\n"), preset="snap") == [("5", None, "6", MOMENT)]
    assert rows(write("5,6,-4,1000000000\n"), preset="snap-signed") == [("5", "-4", "6", MOMENT)]


@pytest.mark.parametrize("preset", [None, "snap", "snap-signed"])
def test_snaps_signs_are_relations(write, preset):
    path = write("# Directed graph: a, b\n# FromNodeId\tToNodeId\tSign\n0\t1\t-1\n2\t3\t1\n")
    assert rows(path, preset=preset) == [("0", "-1", "1", None), ("2", "1", "3", None)]
