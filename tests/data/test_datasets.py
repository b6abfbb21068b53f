import hashlib
import json
import socket
import threading
from dataclasses import replace
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

import foretell as ft
from foretell.data.datasets.catalogue import catalogue
from foretell.data.reading import read_splits

TINY = {
    "train.txt": b"0\t0\t1\t0\t-1\n",
    "valid.txt": b"1\t0\t0\t24\t-1\n",
    "test.txt": b"0\t0\t1\t48\t-1\n",
    "entity2id.txt": b"Ann\t0\nBob\t1\n",
    "relation2id.txt": b"calls\t0\n",
}


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A server on loopback. `publish` makes it the origin of a data set with other, tiny files."""
    served, asked = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            content = served.get(self.path.rsplit("/", 1)[-1])
            self.send_response(404 if content is None else 200)
            self.end_headers()
            self.wfile.write(content or b"")

        def log_message(self, *_):
            pass

    def publish(name, contents):
        served.update(contents)
        files = [(file, contents[file.origin.rsplit("/", 1)[-1]]) for file in catalogue()[name].files]
        pinned = [replace(file, size=len(data), sha256=hashlib.sha256(data).hexdigest()) for file, data in files]
        monkeypatch.setitem(catalogue(), name, replace(catalogue()[name], files=tuple(pinned)))

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.handle_error = lambda *_: None  # a client may hang up
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("FORETELL_MIRROR", f"http://127.0.0.1:{http.server_port}")
        monkeypatch.setenv("FORETELL_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield SimpleNamespace(served=served, asked=asked, publish=publish)
        http.shutdown()


def test_a_data_set_is_downloaded_once_and_credited(server, caplog):
    server.publish("icews14", TINY)
    data = ft.datasets.load("ICEWS14")
    assert data.test.to_polars().rows() == [("Ann", "calls", "Bob", date(2014, 1, 3))]
    assert "Boschee" in caplog.text
    assert "Terms:" in repr(data)
    assert f"/{catalogue()['icews14'].files[0].origin}" in server.asked
    assert len(ft.read(ft.datasets.load("icews14"))) == len(data) == 3
    assert len(server.asked) == len(TINY)
    assert read_splits(data).valid is data.valid


def test_a_name_works_where_the_command_line_takes_a_file(server, cli):
    server.publish("icews14", TINY)
    assert json.loads(cli("inspect", "icews14", "--format", "json").out)["rows"] == 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"0\t0\t0\t0\t-1\n", "published sha256"), (b"0" * 3_000_000, "larger than"), (None, "answered 404")],
    ids=["changed", "endless", "gone"],
)
def test_a_wrong_download_is_not_kept(server, tmp_path, content, cause):
    server.publish("icews14", TINY)
    server.served["train.txt"] = content
    with pytest.raises(ft.ForetellError, match=cause):
        ft.datasets.load("icews14")
    assert not list((tmp_path / "icews14").iterdir())


def test_offline_it_says_where_to_put_the_file(server, monkeypatch, tmp_path):
    text = b"% asym positive\n1 2 1 50\n"
    server.publish("uci", {"out.opsahl-ucsocial": text})
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("FORETELL_MIRROR", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(ft.ForetellError, match="cannot be reached") as error:
            ft.datasets.load("uci")
        path = tmp_path / "uci/out.opsahl-ucsocial"
        assert str(path) in str(error.value)
        path.write_bytes(text)
        assert ft.datasets.load("uci").events.to_polars().rows() == [("1", None, "2", 50)]


def test_a_damaged_copy_is_replaced(server, tmp_path):
    server.publish("icews14", TINY)
    ft.datasets.load("icews14")
    (tmp_path / "icews14/entity2id.txt").write_text("Eve\t0\nBob\t1\n")
    assert ft.datasets.load("icews14").train.table["subject"][0] == "Ann"


@pytest.mark.parametrize(
    ("name", "content", "row"),
    [
        ("dnc", b"from\tto\tweight\ttimestamp\n1\t2\t1\t50\n", ("1", None, "2", 50)),
        ("enron", b",u,i,ts,label,idx\n0,1,2,50.0,0.0,1\n", ("1", None, "2", 50)),
        ("wikipedia", b"1 2 50\n", ("1", None, "2", 50)),
        ("bitcoin_otc", b"1,2,-4,50.5\n", ("1", "-4", "2", 50.5)),
        ("highschool2013", b"50 1 2 PC MP\n", ("1", None, "2", 50)),
    ],
)
def test_the_layouts_of_the_streams(server, name, content, row):
    server.publish(name, {catalogue()[name].files[0].saved_as: content})
    assert ft.datasets.load(name).to_polars().rows() == [row]


def test_causes_come_with_their_classes_and_labels(server):
    pair = {"cause": {"id": "Q3", "label": "the storm"}, "effect": {"id": "Q4", "label": "the flood"}}
    consequences = [{"id": "Q2", "label": "flood", "examples": [pair]}, {"id": "Q5", "label": "x", "examples": []}]
    line = json.dumps({"event": {"id": "Q1", "label": "storm", "other": 1}, "consequences": consequences})
    server.publish("wikicausal", {"base-kg-v1.jsonl": line.encode()})
    events = ft.datasets.load("wikicausal").events
    assert events.to_polars().drop("time").rows() == [("Q3", "P1542", "Q4"), ("Q3", "P31", "Q1"), ("Q4", "P31", "Q2")]
    assert {("Q4", "the flood"), ("P1542", "has effect")} <= set(events.labels.select("name", "label").rows())


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ft.ForetellError, match="Did you mean 'wn18rr'"):
        ft.datasets.load("wn18-rr")
    assert ft.datasets.describe()["name"].to_list() == ft.datasets.names()


@pytest.mark.parametrize(
    ("name", "originals", "tables"),
    [
        ("icews14", "as_published/ICEWS14/*", "events/icews14"),
        ("dc", "as_published/DC.json", "sets/dc"),
        ("wn18rr", "as_published/WN18RR.tar.gz", "facts/wn18rr"),
        ("uci", "konect_ucsocial/out.*", "streams/uci"),
    ],
)
def test_the_real_files_pass_their_checksums_and_give_the_benchmarks(server, real_data, name, originals, tables):
    server.served.update({path.name: path.read_bytes() for path in (real_data / "raw").glob(originals)})
    assert (
        ft.datasets.load(name)
        .to_polars()
        .equals(ft.read(real_data / tables, unit="s" if name == "uci" else None).to_polars())
    )
