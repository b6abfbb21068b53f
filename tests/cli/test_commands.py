import json
import subprocess
import sys

import pytest

import foretell as ft
from tests import samples

ASKED = ("--subject", "g0m0", "--relation", "calls")


@pytest.fixture
def model(tmp_path):
    samples.fitted().save(tmp_path / "model.foretell")
    return tmp_path / "model.foretell"


def test_from_a_file_to_a_forecast_and_on(cli, tmp_path, caplog):
    data, news, model = tmp_path / "log.csv", tmp_path / "news.csv", tmp_path / "m.foretell"
    rows = [f"007;040;{'7.0' if day % 4 else '7'};{day}.01.2024" for day in range(10, 29)]
    data.write_text("\n".join(["who;what;whom;day", *rows, "007;040;;20.01.2024"]))
    fitted = cli(
        "fit", data, "--subject=who", "--relation=what", "--object=whom", "--time=day", "-o", model, "-m", "recency"
    )
    assert (fitted.code, fitted.out) == (0, "")
    assert "skipped 1" in caplog.text

    news.write_text("who;what;whom;day\n007;040;=1+1 [red];01.02.2024\n")
    assert cli("update", model, news).code == 0
    (first,) = json.loads(cli("predict", model, "-s", "007", "-r", "040", "-k", 1, "--format", "json").out)
    assert (first["subject"], first["relation"], first["object"], first["time"]) == (
        "007",
        "040",
        "=1+1 [red]",
        "2024-02-02",
    )
    assert "=1+1 [red]" in cli("predict", model, "-s", "007", "-r", "040").out
    news.write_text(cli("predict", model, "-s", "007", "-r", "040", "-k", 3, "--format", "csv").out)
    assert ft.read(news).to_polars()["object"].to_list() == ["=1+1 [red]", "7", "7.0"]


def test_each_question_gives_what_python_gives(cli, model):
    loaded, asked = ft.load(model), {"subject": "g0m0", "relation": "calls"}
    for arguments, expected in [
        (("predict", *ASKED, "--time", 50, "--exclude", "g0m1"), loaded.predict(**asked, time=50, exclude="g0m1")),
        (("when", *ASKED, "--within", 3, "--after", 2), loaded.when(**asked, within=3, after=2)),
        (("outlook", "--within", 3, "--by", "rise"), loaded.outlook(within=3, by="rise")),
        (("rules", "-k", 2), loaded.rules(k=2)),
        (("history", "g0m0", "-k", 3, "-t", 50), loaded.history("g0m0", 3, 50)),
        (
            ("next-set", "-s", "g0m0", "-s", "g1m1", "--new-only"),
            loaded.next_set(subject=["g0m0", "g1m1"], new_only=True),
        ),
        (("search", "G0"), loaded.search("g0")),
    ]:
        printed = cli(arguments[0], model, *arguments[1:], "--format", "json").out
        assert json.loads(printed) == json.loads(expected.write_json())


def test_pages_and_plots_are_written(cli, model, tmp_path):
    assert "Reasons" in cli("explain", model, *ASKED, "-o", "g0m1", "--html", tmp_path / "why.html").out
    cli("timeline", model, *ASKED, "--within", 3, "--plot", tmp_path / "when.svg")
    samples.events().write_csv(tmp_path / "events.csv")
    report = cli(
        "backtest",
        tmp_path / "events.csv",
        "-m",
        "popularity,recency",
        "--html",
        tmp_path / "report.html",
        "-f",
        "json",
    )
    assert [row["model"] for row in json.loads(report.out)["Scores"]][:3] == ["popularity", "recency", "frequency"]
    assert all("<svg" in (tmp_path / name).read_text() for name in ("why.html", "when.svg", "report.html"))


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "empty"), ("subject,relation,object,time\na,r,b,61\na,r,b,soon\n", "soon"), ("who,time\na,61\n", "subject")],
)
def test_bad_input_gets_one_message_and_changes_nothing(cli, model, tmp_path, content, message):
    (tmp_path / "bad.csv").write_text(content)
    stored = model.read_bytes()
    for arguments in (("update", model, tmp_path / "bad.csv"), ("fit", tmp_path / "bad.csv", "-o", model)):
        result = cli(*arguments)
        assert (result.code, result.out, result.err.count("Error: ")) == (1, "", 1)
        assert message in result.err
    assert model.read_bytes() == stored


def test_fit_does_not_write_over_its_data(cli, tmp_path):
    samples.events().write_csv(data := tmp_path / "events.csv")
    assert "one of the data files" in cli("fit", data, "-o", data).err


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "foretell", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_only_what_is_needed_is_imported(model):
    for command in ((), ("predict",)):
        assert not imported_by(*command, "--help") & {"numpy", "polars", "numba", "torch"}
    assert not imported_by("predict", model, *ASKED) & {"torch", "matplotlib", "pandas", "fastapi"}


def test_the_demo_says_that_it_is_simulated_and_finds_the_planted_rules(cli):
    result = cli("demo")
    assert result.code == 0
    assert "simulated events" in result.out
    assert "X “suspends” Y follows within 2 days" in result.out
