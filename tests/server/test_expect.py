"""`expect` gives one answer in Python, on the command line and over HTTP."""

import json

import pytest

from tests.forecaster.test_expect import shop

QUESTION = {"within": "2w", "every": "1w", "object": ["a", "b"], "by": "subject", "total": "amount", "of": "sets"}
FLAGS = "--within 2w --every 1w -o a -o b --by subject --total amount --of sets --where channel=web"


@pytest.fixture
def file(tmp_path):
    shop().save(tmp_path / "shop")
    return tmp_path / "shop"


def test_all_interfaces_agree(file, cli, served):
    question = QUESTION | {"where": {"channel": "web"}}
    answer = json.loads(shop().expect(**question).write_json())
    assert json.loads(cli("expect", file, *FLAGS.split(), "--format", "json").out) == answer
    with served(file) as client:
        assert client.post("/api/expect", json=question).json() == answer
        assert client.post("/api/explain_expect", json=question | {"checks": 0}).json()["answer"] == answer
        refused = client.post("/api/expect", json=question | {"total": "price"})
    assert (refused.status_code, refused.json()["field"]) == (422, "total")


def test_the_command_shows_bounds_and_draws_the_fan(file, cli, tmp_path):
    low, high = shop().expect(within="1w").select("count_low", "count_high").row(0)
    assert f"({low} to {high})" in cli("expect", file, "--within", "1w").out
    shown = cli("explain-expect", file, "--within", "1w", "--checks", "1", "--plot", tmp_path / "fan.svg")
    assert "Track record" in shown.out
    assert "80% interval" in (tmp_path / "fan.svg").read_text()
    assert "COLUMN=VALUE" in cli("expect", file, "--within", "1w", "--where", "web").err
