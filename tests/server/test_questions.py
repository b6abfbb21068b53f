import json

import polars as pl
import pytest

from foretell.forecaster.questions import QUESTIONS
from foretell.models.registry import TASKS
from foretell.server import limits
from tests import samples
from tests.server.talking import call, post

PAIR = {"subject": "g0m0", "relation": "calls"}
TRIPLE = PAIR | {"object": "g0m1"}
FACT = {"subject": "quake1", "relation": "has effect", "object": "wave1"}


@pytest.fixture(scope="module")
def models(served, tmp_path_factory):
    """For each kind of data, the default model and a client of its service."""
    folder, fitted = tmp_path_factory.mktemp("models"), {}
    for data in ("events", "facts"):
        fitted[data] = samples.fitted("evidence", data)
        fitted[data].save(folder / data)
    with served(folder / "events") as events, served(folder / "facts") as facts:
        yield {"events": (fitted["events"], events), "facts": (fitted["facts"], facts)}


@pytest.mark.parametrize(
    ("data", "name", "options"),
    [
        ("events", "predict", PAIR | {"k": 3, "time": 30, "exclude": ["g0m1"], "new_only": True}),
        ("events", "predict", {"queries": [PAIR, {"relation": "visits", "object": "g1m1", "exclude": ["g0m1"]}]}),
        ("events", "predict", {"subject": "stranger", "relation": "calls", "unknown": "fallback"}),
        ("events", "when", TRIPLE | {"within": 3, "after": "1"}),
        ("events", "when", {"queries": [TRIPLE, PAIR | {"time": 20}], "within": 2.5}),
        ("events", "outlook", {"within": 5, "by": "rise", "relation": "visits"}),
        ("events", "next_set", {"subject": "g0m0", "k": 2}),
        ("events", "next_set", {"subject": ["g0m0", "g1m1"], "exclude": "g0m1"}),
        ("events", "rules", {}),
        ("events", "history", {"name": "g0m0", "k": 4}),
        ("events", "search", {"text": "G1", "k": 3}),
        ("events", "classify", {"labels": [{"node": f"g{g}m{m}", "label": g} for g in range(4) for m in range(3)]}),
        ("facts", "check", {"queries": [FACT, FACT | {"object": "size0"}]}),
        ("facts", "doubtful", {"k": 3}),
        ("facts", "effects", {"cause": "quake1", "k": 2}),
        ("facts", "effects", {"cause": {"instance of": "earthquake", "region": ["region1"]}, "properties": ["height"]}),
    ],
)
def test_answers_are_those_of_python(models, data, name, options):
    model, client = models[data]
    expected = getattr(model, name)(**options)
    assert expected.height or name == "rules"
    assert call(client, name, **options) == json.loads(expected.write_json())


def test_a_model_with_embeddings_lists_the_nearest(client_of, client):
    model = samples.fitted("transh", "facts")
    assert call(client_of(model), "nearest", name="quake1", k=3) == json.loads(model.nearest("quake1", 3).write_json())
    assert len(call(client, "nearest", name="g0m0", k=2)) == 2
    call(client, "embeddings", 404)


def test_every_task_is_a_question():
    assert set(TASKS) <= set(QUESTIONS)


def test_views_come_as_json_or_as_their_page_and_tables_as_csv(models):
    model, client = models["events"]
    found, expected = call(client, "explain", **TRIPLE), model.explain(**TRIPLE)
    assert (found["probability"], found["summary"]) == (expected.probability, expected.summary)
    assert found["reasons"] == json.loads(expected.reasons.write_json())
    assert call(client, "timeline", **TRIPLE, within=2)["answer"] == call(client, "when", **TRIPLE, within=2)
    page = client.post("/api/timeline", json=TRIPLE | {"within": 2, "format": "html"})
    assert page.headers["content-type"].startswith("text/html")
    assert model.timeline(**TRIPLE, within=2).summary in page.text.replace("&#39;", "'")
    table = client.post("/api/predict", json=PAIR | {"format": "csv"}).content
    assert pl.read_csv(table)["object"].to_list() == model.predict(**PAIR)["object"].to_list()


def test_only_what_the_model_answers_is_offered(client):
    assert "/api/when" not in client.get("/openapi.json").json()["paths"]
    assert "/openapi.json lists" in call(client, "when", 404, **TRIPLE, within=1)["error"]
    assert client.get("/api/predict").status_code == 405


@pytest.mark.parametrize(
    ("name", "body", "field", "words"),
    [
        ("predict", PAIR | {"subject": "g0m00"}, "subject", "Did you mean 'g0m0'"),
        ("predict", PAIR | {"relation": "cals"}, "relation", "Did you mean 'calls'"),
        ("predict", PAIR | {"exclude": ["g0m1", "nobody"]}, "exclude", "nobody"),
        ("predict", PAIR | {"k": 0}, "k", "greater than or equal to 1"),
        ("predict", PAIR | {"k": limits.K + 1}, "k", "1000"),
        ("predict", PAIR | {"k": True}, "k", "integer"),
        ("predict", PAIR | {"time": "soon"}, "time", "soon"),
        ("predict", PAIR | {"time": "2024-01-01"}, "time", "plain numbers"),
        ("predict", {"subjct": "g0m0"}, "subjct", "Did you mean 'subject'"),
        ("predict", {"subject": ["g0m0"]}, "subject", "string"),
        ("predict", {"subject": "x" * (limits.TEXT + 1)}, "subject", "at most 1000"),
        ("predict", TRIPLE, "subject", "exactly two"),
        ("predict", {"queries": [PAIR, PAIR | {"subject": 1.5}]}, "queries[1].subject", "string"),
        ("predict", {"queries": [PAIR, PAIR | {"subject": "nobody"}]}, "queries", "Query 1: Unknown subject"),
        ("predict", {"queries": [PAIR] * (limits.BATCH + 1)}, "queries", "at most 10000"),
        ("predict", {"queries": [PAIR] * 1001, "k": 1000}, "k", "1,000,000"),
        ("predict", PAIR | {"format": "html"}, "format", "'csv'"),
        ("when", TRIPLE, "within", "required"),
        ("when", TRIPLE | {"within": "7d"}, "within", "plain number"),
        ("when", TRIPLE | {"within": 10**9}, "within", "reach"),
        ("predict", PAIR | {"exclude": ["g0m1", 1.5]}, "exclude[1]", "string"),
        ("next_set", {"subject": ["g0m0"] * 1001, "k": 1000}, "k", "1,000,000"),
        ("when", TRIPLE | {"within": 1, "after": "-1"}, "after", "negative"),
        ("classify", {"labels": [{"node": "nobody", "label": "a"}]}, "labels", "Unknown node 'nobody'"),
        ("history", {"name": "nobody"}, "name", "nobody"),
    ],
)
def test_bad_input_names_the_field(models, name, body, field, words):
    problem = call(models["events"][1], name, 422, **body)
    assert problem["field"] == field
    assert words in problem["error"]


@pytest.mark.parametrize("content", [b"{", b'{"k": 1}x', b"\xff", b'{"subject": "\\ud800"}', b"[" * 100_000])
def test_broken_json_is_refused(client, content):
    response = client.post("/api/predict", content=content)
    assert (response.status_code, response.json()["field"]) == (400, "body")


def test_a_body_over_the_limit_is_refused_whether_or_not_it_says_so(client):
    padded = json.dumps(PAIR).encode().ljust(limits.BODY_BYTES)
    assert client.post("/api/predict", content=padded).status_code == 200
    assert client.post("/api/predict", content=padded + b" ").status_code == 413
    assert client.post("/api/predict", content=iter([padded, b" "])).status_code == 413


def test_a_path_is_never_read(models, tmp_path):
    model, client = models["events"]
    pl.DataFrame([PAIR | {"node": "g0m0", "label": "a"}]).write_csv(file := tmp_path / "table.csv")
    assert model.predict(str(file)).height
    for name, field in (("predict", "queries"), ("classify", "labels"), ("events", "events")):
        assert call(client, name, 422, **{field: str(file)})["field"] == field
        assert call(client, name, 422, **{field: [str(file)]})["field"] == f"{field}[0]"
    assert "Unknown" in call(models["facts"][1], "effects", 422, cause=str(file))["error"]


def test_names_that_look_like_numbers_or_markup_stay_as_they_are(client):
    names = ["007", "7", "7.0", "NA", "=1+1", "<b>", 'a,"b"\nc', "東京"]
    post(client, *({"subject": "s", "relation": "040", "object": name, "time": 60} for name in names))
    assert {row["object"] for row in call(client, "predict", subject="s", relation="040", k=8)} == set(names)
    assert [row["object"] for row in call(client, "history", name=7)] == ["7"]
