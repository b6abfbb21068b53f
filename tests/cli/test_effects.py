import json

import polars as pl
import pytest

from tests import samples


@pytest.fixture
def path(tmp_path):
    samples.fitted("evcbr", "facts").save(tmp_path / "model")
    return tmp_path / "model"


def test_a_described_cause_gets_the_answer_that_python_gives(cli, path):
    printed = cli("effects", path, "--has", "region=region2", "--has", "size = size1", "-p", "country", "-f", "json")
    expected = samples.fitted("evcbr", "facts").effects({"region": "region2", "size": "size1"}, properties="country")
    assert json.loads(printed.out) == json.loads(expected.write_json())


def test_cases_and_paths_are_printed_and_written_as_a_page(cli, path, tmp_path):
    printed = cli("explain-effects", path, "--cause", "quake0", "--html", tmp_path / "page.html")
    assert all(words in printed.out for words in ("Effects of quake0", "similarity", "refinement"))
    assert "<svg" in (tmp_path / "page.html").read_text()
    tables = json.loads(cli("explain-effects", path, "-c", "quake0", "-f", "json").out)
    assert all(tables[name] for name in ("answer", "cases", "paths"))


def test_a_file_describes_one_cause_in_each_row(cli, path, tmp_path):
    (tmp_path / "causes.csv").write_text("region,size\nregion1,size0\nregion2,\n")
    printed = cli("effects", path, "-q", tmp_path / "causes.csv", "-p", "country", "-k", 1, "-f", "csv")
    assert pl.read_csv(printed.out.encode())["object"].to_list() == ["country1", "country2"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((), "Give one of"), (("-c", "quake0", "--has", "a=b"), "Give one of"), (("--has", "region"), "PROPERTY=VALUE")],
)
def test_a_mistake_ends_with_one_message(cli, path, arguments, message):
    printed = cli("effects", path, *arguments)
    assert (printed.code, printed.out) == (1, "")
    assert message in printed.err
