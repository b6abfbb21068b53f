"""Requests that are generated from the OpenAPI description cause no 5xx, and leave a model that can be saved."""

import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema

import foretell as ft
from tests import samples

EXAMPLES = int(os.environ.get("FORETELL_EXAMPLES", 12))

# Random text is almost never a known name or a time, and would stop at the first check.
ENTITIES = {"events": ["g0m0", "g0m1", "g2m3"], "facts": ["quake1", "wave1", "region2"], "ports": ["Riga", "Kobe"]}
RELATIONS = {"events": ["calls", "visits"], "facts": ["has effect", "size"], "ports": ["ships to", "suspends"]}
NUMBERS = [0, -1, 30, 59.5, 61, 70, "62", 1e300, 2**63 - 1, -(2**63), 5e-324]
DATES = ["2024-03-01", "2024-06-02T10:00:00.123456789", "2024-06-02T10:00+02:00", "9999-12-31", "0001-01-01", "1/2/24"]
DURATIONS = [1, 3, 0.001, "2d", "1ms", "0", "-1d", "9" * 400 + "d", 1e-320, "inf", "nan"]
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


def values(schema, name, data):
    """Values that fit the schema, among which those that mean something to the model are common."""
    inner = next((one for one in schema.get("anyOf", [schema]) if "properties" in one or "items" in one), {})
    if "items" in inner:
        return st.lists(values(inner["items"], name, data), min_size=inner.get("minItems", 0), max_size=4)
    if "properties" in inner:
        fields = {field: values(kind, field, data) for field, kind in inner["properties"].items()}
        return st.fixed_dictionaries({f: fields.pop(f) for f in inner.get("required", ())}, optional=fields)
    meaningful = {
        **dict.fromkeys(
            ("subject", "object", "name", "names", "node", "cause", "exclude", "candidates"), ENTITIES[data]
        ),
        **dict.fromkeys(("relation", "properties"), RELATIONS[data]),
        **dict.fromkeys(("within", "after"), DURATIONS),
        **dict.fromkeys(("time", "until", "since", "before"), DATES if data == "ports" else NUMBERS),
    }.get(name)
    random = from_schema(schema)
    return (
        st.integers(0, 7).flatmap(lambda n: random if n == 7 else st.sampled_from(meaningful)) if meaningful else random
    )


@pytest.mark.parametrize(("model", "data"), [("evidence", "events"), ("evidence", "facts"), ("frequency", "ports")])
def test_generated_requests_cause_no_5xx(client_of, model, data):
    client, answered = client_of(samples.fitted(model, data)), set()

    def try_out(route, schema):
        fitting = values(schema, "", data)
        spoilt = st.tuples(fitting, st.sampled_from([*schema["properties"], "other"]), ANYTHING)

        examples = EXAMPLES * (3 if route == "/api/events" else 1)  # few of its many options suit any one model

        @settings(max_examples=examples, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
        @given(fitting, spoilt.map(lambda parts: parts[0] | {parts[1]: parts[2]}) | ANYTHING)
        def check(fits, does_not):
            for body in (fits, does_not):
                response = client.post(route, json=body)
                assert response.status_code < 500
                if response.status_code == 200:
                    answered.add(route)
                else:
                    assert response.json()["field"], response.text

        check()

    paths = client.get("/openapi.json").json()["paths"]
    del paths["/api/refit"]  # it takes no input, and would start a fit
    last = ("/api/sync", "/api/remove", "/api/rename") + ("/api/forget",) * (model != "evidence")  # which would refit
    for route in [
        "/api/events",
        *(route for route in paths if route not in (*last, "/api/events", "/api/forget")),
        *last,
    ]:
        if "get" in paths[route]:
            assert client.get(route).status_code == 200
        else:
            try_out(route, paths[route]["post"]["requestBody"]["content"]["application/json"]["schema"])
    assert {"/api/events", "/api/history", "/api/checkpoint"} <= answered
    assert client.get("/api/model").json()["problems"] == {}
    assert len(ft.load(client.service.served.path).events) == client.get("/api/model").json()["events"]
