import numpy as np
import pytest

import foretell as ft
from foretell.server import refit, score
from tests import samples
from tests.server.talking import call, event, eventually, post, size


def scored(client, count):
    return eventually(lambda: (report := client.get("/api/score").json())["all"]["scored"] >= count and report)


def refit_state(client):
    return eventually(lambda: (state := client.get("/api/model").json()["refit"])["finished"] and state)


def test_the_score_is_that_of_forecasts_made_before_the_events_came(client):
    before = samples.fitted("frequency").predict(subject="g0m0", relation="calls", time=60)
    first, third = before["object"].gather([0, 2])
    assert client.get("/api/score").json()["all"]["hits@1"] is None
    post(client, event(first), event(third), event("newcomer"), event("newcomer"), event(first, time=10))
    report = scored(client, 4)
    assert (report["question"], report["arrived"]) == ("predict", 5)
    expected = {"scored": 4, "mrr@10": (1 + 1 / 3) / 4, "hits@1": 1 / 4, "hits@3": 2 / 4, "hits@10": 2 / 4}
    assert report["recent"] == pytest.approx(expected | {"expected_hits@10": before["probability"].sum()})
    assert report["all"] == pytest.approx(report["recent"])


def test_a_flood_is_sampled(monkeypatch):
    monkeypatch.setattr(score, "BACKLOG", 50)
    monkeypatch.setattr(score, "RECENT", 20)
    running = score.RunningScore(model := samples.fitted("frequency"))
    model.update([event("g0m1")] * 500 + [event("newcomer")] * 500)
    while running.advance():
        pass
    report = running.report()
    assert (report["arrived"], report["all"]["scored"], report["recent"]["scored"]) == (1000, 50, 20)
    assert 0.3 < report["all"]["hits@1"] < 0.7


def test_sequences_are_scored_by_their_next_set(client_of):
    baskets = [{"subject": s, "object": o, "time": t} for s in "abcdef" for t in range(5) for o in ("milk", s * 2)]
    client = client_of(ft.fit(ft.read(baskets, clock="subject"), "frequency"))
    post(client, {"subject": "a", "object": "milk", "time": 5}, {"subject": "a", "object": "tea", "time": 5})
    report = scored(client, 2)
    assert (report["question"], report["all"]["hits@3"]) == ("next_set", 0.5)


def test_a_refit_takes_over_with_the_events_that_came_meanwhile(served, path, monkeypatch):
    loaded = refit.load

    def late(copy):
        post(client, event("meanwhile", time=62), key="meanwhile")
        assert call(client, "refit")["new"] is False
        return loaded(copy)

    monkeypatch.setattr(refit, "load", late)
    first = [event("g0m1", time=60), event("g0m2", time=61)]
    with served(path, refit_every=2) as client:
        post(client, *first)
        assert refit_state(client)["state"] == "done"
        assert post(client, event("meanwhile", time=62), key="meanwhile")["duplicate"]
        post(client, event("afterwards", time=63))
        answer = call(client, "predict", subject="g0m0", relation="calls")
    expected = ft.fit([samples.events(), first], "frequency").update([event("meanwhile", 62), event("afterwards", 63)])
    chances = expected.predict(subject="g0m0", relation="calls")["probability"]
    np.testing.assert_allclose([row["probability"] for row in answer], chances, rtol=1e-5)
    assert (ft.load(path).training.until, len(ft.load(path).events)) == (61, len(expected.events))
    assert not list(path.parent.glob("*.refit"))


def test_a_failed_refit_leaves_the_model_as_it_was(client, monkeypatch):
    monkeypatch.setattr(refit, "__name__", "foretell.no_such_module")
    post(client, event())
    assert call(client, "refit")["new"]
    state = refit_state(client)
    assert state["state"] == "failed"
    assert "no_such_module" in state["error"]
    assert size(client) == samples.events().height + 1
