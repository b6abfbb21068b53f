"""Overlaps, `until`, and the requests that rewrite the past."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import polars as pl
import pytest

import foretell as ft
from foretell.server import limits
from foretell.server.refit import Refitter
from foretell.storage.log import log_path
from tests import samples
from tests.forecaster.test_revising import unpacked
from tests.server.talking import call, event, eventually, post, size
from tests.server.test_durability import as_if_killed, posted

EVENTS = samples.events()


def on_disk(path):
    files = (file for file in path.parent.rglob("*") if file.is_file())
    return unpacked(ft.load(path)) + b"".join(file.read_bytes() for file in files)


def test_an_overlap_and_a_silence_survive_a_crash(client, path, tmp_path):
    report = post(client, *EVENTS.tail(28).to_dicts(), event())
    assert (report["added"], report["known"]) == (1, 28)
    assert call(client, "events", until=70)["until"] == client.get("/api/model").json()["until"] == 70
    copy = ft.load(as_if_killed(path, tmp_path / "crashed"))
    assert (len(copy.events), copy.until) == (EVENTS.height + 1, 70)


def test_each_revision_is_on_disk_when_it_is_answered(client, path):
    post(client, event("a"), event("b"))
    for name, body, count, left in (
        ("sync", {"events": [event("b"), event("c")], "key": "k"}, "removed", ["b", "c"]),
        ("rename", {"names": {"b": "d"}}, "renamed", ["d", "c"]),
        ("remove", {"events": [event("c")]}, "removed", ["d"]),
        ("remove", {"object": "d"}, "removed", []),
    ):
        assert (call(client, name, **body)[count], posted(path)) == (1, left)
    assert call(client, "sync", events=[event("b"), event("c")], key="k")["duplicate"]
    assert call(client, "remove", 422, subject="nobody")["field"] == "subject"
    assert call(client, "forget", 422, names="nobody")["field"] == "names"


def test_a_copy_from_before_a_removal_cannot_bring_the_events_back(served, path):
    with served(path) as client:
        stale = ft.load(path)
        call(client, "remove", subject="g0m0")
    with pytest.raises(ft.ForetellError, match="Load that file again"):
        stale.save(path)


@pytest.mark.parametrize("name", ["Ann Lee", "g0m0"])
def test_a_forgotten_name_is_in_no_byte_of_any_file(client, path, name):
    for step in range(20):
        post(client, event(name, object_label="Annie L"), key=f"{name} {step}")
        if step == 10:
            call(client, "checkpoint")
    post(client, other := event("other", subject="g1m1"), key="other")
    assert name.encode() in on_disk(path)
    call(client, "forget", names=name)
    assert not any(word.encode() in on_disk(path) for word in (name, "Annie L"))
    assert post(client, other, key="other")["duplicate"]
    assert posted(path) == ["other"]


def test_the_command_erases_a_name_from_the_log_of_a_killed_service(client, path, tmp_path, cli):
    post(client, event("Ann Lee"), event("other"))
    crashed = as_if_killed(path, tmp_path / "crashed")
    assert cli("forget", crashed, "Ann Lee").code == 0
    assert (b"Ann Lee" in on_disk(crashed), posted(crashed)) == (False, ["other"])


@pytest.mark.parametrize(
    ("name", "body", "state"), [("remove", {"object": "a"}, "done"), ("forget", {"names": "a"}, "failed")]
)
def test_a_running_refit_does_not_undo_a_revision(client, path, monkeypatch, name, body, state):
    copied, revised = threading.Event(), threading.Event()

    def fit(refitter, _):
        copied.set()
        eventually(lambda: revised.is_set() or refitter._cancelled)

    monkeypatch.setattr(Refitter, "_fit_in_child", fit)
    post(client, event("a"))
    call(client, "refit")
    assert copied.wait(60)
    call(client, name, **body)
    post(client, event("b"), until=65)
    revised.set()
    eventually(lambda: client.get("/api/model").json()["refit"]["state"] == state)
    assert (posted(path), ft.load(path).until) == (["b"], 65)


def test_keys_and_kept_columns_without_an_object(served, tmp_path):
    rows = EVENTS.select("subject", "time", amount=pl.lit(2.0)).with_row_index("id")
    ft.fit(ft.read(rows, object=False, key="id", columns=["amount"]), "frequency").save(path := tmp_path / "model")
    with served(path) as client:
        order = {"subject": "Ann", "time": 60, "key": "x", "amount": 5}
        assert post(client, order)["added"] == post(client, order)["known"] == 1
        assert ft.load(path).store.column("amount")[-1] == 5
        assert post(client, order | {"amount": 7.5})["replaced"] == 1
        assert "amount" in post(client, order | {"amount": "much"}, status=422)["error"]
        assert size(client) == rows.height + 1
    assert ft.load(path).store.column("amount").sum() == 2 * rows.height + 7.5


def test_a_log_of_the_first_release_goes_on(served, path, client, tmp_path):
    post(client, event("a"))
    old = as_if_killed(path, tmp_path / "old")
    with closing(sqlite3.connect(log_path(old))) as log:
        log.execute("ALTER TABLE batches DROP COLUMN until")
    assert posted(old) == ["a"]
    with served(old) as other:
        post(other, event("b"), until=66)
        assert (posted(old), ft.load(old).until) == (["a", "b"], 66)


async def status_of(client, name, *messages):
    """Of a request whose client sends these ASGI messages, and then nothing."""
    queue, sent = asyncio.Queue(), asyncio.Queue()
    for message in messages:
        queue.put_nowait(message)
    scope = {"type": "http", "method": "POST", "path": f"/api/{name}", "query_string": b""}
    await client.app(scope | {"headers": [(b"host", b"localhost")]}, queue.get, sent.put)
    return sent.get_nowait()["status"]


def test_a_body_that_never_comes_times_out(client, monkeypatch):
    monkeypatch.setattr(limits, "BODY_SECONDS", 0.05)
    assert asyncio.run(status_of(client, "search", {"type": "http.request", "body": b"{", "more_body": True})) == 408


def test_an_abandoned_request_is_dropped_while_it_waits(client):
    async def requests():
        body = {"type": "http.request", "body": b'{"until": 70}'}
        with client.service.served._writing:
            first = asyncio.create_task(status_of(client, "checkpoint", {"type": "http.request"}))
            await asyncio.sleep(0.05)
            second = await status_of(client, "events", body, {"type": "http.disconnect"})
        return await first, second

    assert asyncio.run(requests()) == (200, 408)
    assert call(client, "checkpoint") == {"folded": 0}
    assert client.get("/api/model").json()["until"] == 60


def test_a_fact_is_rejected_by_its_label_and_that_survives_a_crash(served, tmp_path):
    samples.fitted("transh", "facts").save(path := tmp_path / "graph.foretell")
    fact = {"subject": "wave0", "relation": "height", "object": "country1"}
    with served(path) as client:
        report = post(client, fact | {"label": False}, fact | {"object": "country2"})
        assert (report["added"], report["rejected"]) == (1, 1)
        assert ft.load(as_if_killed(path, tmp_path / "crashed")).check(**fact)["rejected"][0]
