import socket
import threading
import webbrowser
from queue import Queue

import pytest

import foretell as ft
from foretell.cli.serve import serve_demo
from foretell.server import limits, running
from foretell.server.gate import Access
from tests import samples
from tests.server.talking import call, event, eventually, post, size

TOKEN = "sixteen-letters!"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.mark.parametrize(
    ("headers", "field"),
    [
        ({"Host": "localhost:8000"}, None),
        ({"Host": "[::1]:8000", "Origin": "http://[::1]:8000"}, None),
        ({"Host": "other.example"}, "Host"),
        ({"Host": "localhost.other.example:8000"}, "Host"),
        ({"Host": "other.example@localhost"}, "Host"),
        ({"Host": "192.0.2.1:8000"}, "Host"),
        ({"Host": ""}, "Host"),
        ({"Origin": "http://other.example"}, "Origin"),
        ({"Origin": "http://127.0.0.1:9000"}, "Origin"),
        ({"Origin": "null"}, "Origin"),
    ],
)
def test_foreign_hosts_and_origins_are_refused(client, headers, field):
    response = client.post("/api/events", json={"events": [event()]}, headers=headers)
    assert (response.status_code, response.json().get("field")) == (403 if field else 200, field)
    assert client.get("/", headers=headers).status_code == response.status_code
    assert size(client) == samples.events().height + (not field)


def test_a_token_guards_all_but_the_empty_page_and_health(served, path):
    with served(path, Access("0.0.0.0", TOKEN, ("proxy.example",))) as client:
        description = client.get("/openapi.json", headers=BEARER).json()
        assert description["security"] == [{"token": []}]
        for route in {*description["paths"], "/openapi.json"} - {"/api/health"}:
            for wrong in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": TOKEN}):
                assert (
                    client.get(route, headers=wrong).status_code == client.post(route, headers=wrong).status_code == 401
                )
        assert [client.get(route).status_code for route in ("/", "/static/app.js", "/api/health")] == [200] * 3
        for headers, status in (
            ({"Host": "192.0.2.1:8000"}, 200),
            ({"Host": "proxy.example"}, 200),
            ({"Origin": "https://proxy.example"}, 200),
            ({"Host": "other.example"}, 403),
        ):
            assert client.get("/api/model", headers=BEARER | headers).status_code == status


def test_requests_past_the_limit_are_refused_at_once(client, monkeypatch):
    monkeypatch.setattr(limits, "AT_ONCE", 1)
    poster = threading.Thread(target=post, args=(client, event()))
    with client.service.served.reading():
        poster.start()
        eventually(lambda: ft.load(client.service.served.path).search("newcomer").height)  # logged, and waiting
        call(client, "search", 429, text="g")
        assert client.get("/api/health").status_code == 200
    poster.join()
    assert call(client, "search", text="g")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--host", "0.0.0.0"], "needs a token"),
        (["--host", ""], "needs a token"),
        (["--host", "::"], "needs a token"),
        (["--allow-host", "proxy.example"], "needs a token"),
        (["--token", "short"], "at least 16"),
        (["--checkpoint-every", "0"], "above 0"),
        (["--refit-every", "0"], "at least 1"),
        (["--read-only", "--refit-every", "5"], "cannot go with"),
    ],
)
def test_bad_options_are_refused_before_anything_listens(cli, path, monkeypatch, options, words):
    monkeypatch.delenv("FORETELL_TOKEN", raising=False)
    monkeypatch.setattr(running, "run", lambda *_: pytest.fail("it started"))
    ended = cli("serve", path, *options)
    assert ended.code == 1
    assert words in ended.err


def test_a_taken_port_and_a_missing_model_get_one_message(cli, path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Try another --port" in cli("serve", path, "--port", taken.getsockname()[1]).err
    assert "Cannot read" in cli("serve", path.with_name("missing"), "--port", 0).err
    assert list(path.parent.iterdir()) == [path]


def test_the_demo_opens_its_page(monkeypatch):
    def run(path, port, access, upkeep, ready):
        assert path.is_file()
        ready(f"http://{access.host}:{port}/")

    opened = Queue()
    monkeypatch.setattr(running, "run", run)
    monkeypatch.setattr(webbrowser, "open", opened.put)
    serve_demo(samples.fitted("frequency"), 8123)
    assert opened.get(timeout=60) == "http://127.0.0.1:8123/"
