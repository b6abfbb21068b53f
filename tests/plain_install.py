"""The main job in an environment without the extras. `make test-plain` runs it; it needs no pytest."""

import tempfile
from importlib.util import find_spec
from pathlib import Path

from polars.testing import assert_frame_equal

import foretell as ft
from foretell.server.app import create_app
from foretell.server.service import Service
from tests import samples


def main_job(folder):
    samples.events().write_csv(folder / "events.csv")
    model = ft.fit(ft.read(folder / "events.csv"))
    query = {"subject": "g0m0", "relation": "calls"}
    assert model.predict(**query)["object"][0] == "g0m1"
    assert 0 < model.when(**query, within=7)["probability"][0] < 1
    assert "g0m1" in str(model.explain(**query, object="g0m1"))
    model.save(folder / "model")
    assert_frame_equal(ft.load(folder / "model").predict(**query), model.predict(**query))
    with Service(folder / "model") as service:
        assert any(path.endswith("/predict") for path in create_app(service).openapi()["paths"])


def refusal(model):
    try:
        ft.fit(samples.events(), model)
    except ft.ForetellError as error:
        return str(error)
    return ""


if __name__ == "__main__":
    assert not any(map(find_spec, ("torch", "ray"))), "this is not a plain install"
    with tempfile.TemporaryDirectory() as folder:
        main_job(Path(folder))
    assert 'pip install ".[neural]"' in refusal("ghnn")
    print("The main job works without the extras.")
