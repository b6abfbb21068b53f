import shutil
import sys
from contextlib import closing, contextmanager

import polars as pl
import psutil
import pytest

import foretell as ft
from benchmarks import service_kills
from benchmarks._serving import Client, encoded, serving
from foretell.server import served as module
from foretell.storage.log import EventLog, log_path
from tests import samples
from tests.server.talking import call, event, eventually, post, size

EVENTS = samples.events().height


def posted(path):
    return ft.load(path).events.table.filter(pl.col("time") >= 60)["object"].to_list()


def as_if_killed(path, folder):
    """A copy of the files as they are at this moment."""
    folder.mkdir()
    for file in path.parent.glob(f"{path.name}*"):
        shutil.copy(file, folder)
    return folder / path.name


@pytest.fixture
def crashed(served, path, tmp_path):
    """A model file with the posted event "a", whose log also has "b"."""
    with served(path) as client:
        post(client, event("a"))
        call(client, "checkpoint")
        post(client, event("b", object_label="Bee"), key="b")
        return as_if_killed(path, tmp_path / "crashed")


def test_kills_at_random_moments_lose_and_double_nothing():
    found = service_kills.run(kills=2)["Kills"].row(0, named=True)
    assert found["acknowledged events"] > 0
    assert found["acknowledged revisions"] > 0
    assert [found[fault] for fault in service_kills.FAULTS] == [0] * 5


def test_a_crash_before_or_after_any_write_loses_and_doubles_nothing(served, path, tmp_path, monkeypatch):
    acknowledged, moments = [], []

    def watched(write):
        def run(*arguments):
            moments.append((as_if_killed(path, tmp_path / str(len(moments))), list(acknowledged)))
            write(*arguments)
            moments.append((as_if_killed(path, tmp_path / str(len(moments))), list(acknowledged)))

        return run

    with monkeypatch.context() as patch:
        for owner, name in ((module, "save_model"), (EventLog, "restart"), (EventLog, "append"), (EventLog, "fold")):
            patch.setattr(owner, name, watched(getattr(owner, name)))
        with served(path) as client:
            for name in "ab":
                post(client, event(name), key=name)
                acknowledged.append(name)
                call(client, "checkpoint")
    assert len(moments) == 16
    for copy, known in moments:
        assert posted(copy) in (known, list("ab"[: len(known) + 1]))
        with served(copy) as client:
            for name in "ab":
                assert post(client, event(name), key=name)["duplicate"] or name not in known
        assert posted(copy) == ["a", "b"]


@pytest.mark.skipif(sys.platform != "linux", reason="limits the file size of a running process, as only Linux can")
def test_a_full_disk_gives_an_error_and_leaves_the_store_readable(path):
    @contextmanager
    def full(server):
        process = psutil.Process(server.process.pid)
        room = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (1000, room[1]))
        yield
        process.rlimit(psutil.RLIMIT_FSIZE, room)

    with serving(path) as server, closing(Client(server)) as client:
        client.call("events", encoded(events=[event("a")]))
        with full(server):
            for name, body in (("events", encoded(events=[event("b")], key="b")), ("checkpoint", b"")):
                status, answer = client.send_json(name, body)
                assert (status, answer["error"][:12]) == (507, "Cannot write")
            assert client.call("model")["events"] == EVENTS + 1
            assert client.call("history", encoded(name="a"))
            assert posted(path) == ["a"]
        assert client.call("events", encoded(events=[event("b")], key="b"))["added"] == 1
    assert server.process.returncode == 0
    log_path(path).unlink()  # a stop by SIGTERM has folded it
    assert posted(path) == ["a", "b"]


def test_a_failed_update_leaves_the_service_and_the_store_as_they_were(served, path, monkeypatch):
    with served(path) as client:
        post(client, event("a"))
        with monkeypatch.context() as patch:
            patch.setattr("foretell.graph.history.extended", lambda *_: bytearray(2**62))
            assert "MemoryError" in post(client, event("b"), key="b", status=503)["error"]
        assert (size(client), posted(path)) == (EVENTS + 1, ["a"])
        assert post(client, event("c"), key="b")["added"] == 1
    assert posted(path) == ["a", "c"]


def test_checkpoints_come_by_themselves(served, path):
    with served(path, checkpoint_every=0.05) as client:
        post(client, event("a"))
        eventually(lambda: not client.get("/api/model").json()["unfolded"])
        assert posted(shutil.copy(path, path.with_name("alone"))) == ["a"]


def test_a_second_writer_is_refused(served, path, client, cli, tmp_path):
    pl.DataFrame([event("x")]).write_csv(more := tmp_path / "more.csv")
    post(client, event("a"))
    with pytest.raises(ft.ForetellError, match="already writing"), served(path):
        pass
    with pytest.raises(ft.ForetellError, match="running service"):
        ft.load(path).save(path)
    assert "already writing" in cli("update", path, more).err
    assert "running service" in cli("fit", more, "-o", path).err
    with served(path, read_only=True) as reader:
        assert size(reader) == EVENTS + 1
        post(reader, event(), status=404)
    assert posted(path) == ["a"]


def test_read_only_writes_no_file(served, path):
    before = path.read_bytes()
    with served(path, read_only=True) as client:
        assert size(client) == EVENTS
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


def test_load_and_update_take_in_what_is_only_in_the_log(served, crashed, cli, tmp_path):
    assert ft.load(crashed).search("Bee")["name"].to_list() == ["b"]
    pl.DataFrame([event("c")]).write_csv(more := tmp_path / "more.csv")
    assert cli("update", crashed, more).code == 0
    assert posted(crashed) == ["a", "b", "c"]
    with served(crashed) as client:
        assert post(client, event("b", object_label="Bee"), key="b")["duplicate"]
    assert posted(crashed) == ["a", "b", "c"]


def test_a_load_that_a_checkpoint_overtakes_starts_again(client, path, monkeypatch):
    opened = EventLog.__init__

    def overtaken(*arguments):
        call(client, "checkpoint")
        opened(*arguments)

    post(client, event("a"))
    monkeypatch.setattr(EventLog, "__init__", overtaken)
    assert posted(path) == ["a"]


def test_a_save_cannot_drop_posted_events(served, path, crashed):
    with pytest.raises(ft.ForetellError, match="does not have"):
        samples.fitted("frequency").save(crashed)
    stale = ft.load(path)
    with served(path) as client:
        post(client, event("c"))
    with pytest.raises(ft.ForetellError, match="does not have"):
        stale.save(path)
    assert (posted(crashed), posted(path)) == (["a", "b"], ["a", "b", "c"])


def test_a_log_is_not_replayed_into_another_model_unless_asked(served, crashed, tmp_path, caplog):
    samples.fitted("recency").save(other := tmp_path / "other")
    shutil.copy(other, crashed)
    assert posted(crashed) == []
    assert "1 events that were posted to another model" in caplog.text
    with pytest.raises(ft.ForetellError, match="--adopt-log"), served(crashed):
        pass
    for _ in range(2):
        with served(crashed, adopt_log=True):
            assert posted(crashed) == ["b"]


def test_a_new_model_takes_over_from_one_whose_log_was_folded(served, path):
    with served(path) as client:
        post(client, event("a"), key="a")
    samples.fitted("recency").save(path)
    with served(path) as client:
        assert post(client, event("b"), key="a")["added"] == 1
    assert posted(path) == ["b"]


def test_a_file_that_was_replaced_under_the_service_is_not_overwritten(served, path, tmp_path):
    samples.fitted("recency").save(other := tmp_path / "other")

    def serve():
        with served(path) as client:
            post(client, event("a"))
            other.replace(path)
            assert "Another program" in call(client, "checkpoint", 507)["error"]

    with pytest.raises(ft.ForetellError, match="Another program"):
        serve()
    with served(path, adopt_log=True):
        assert (ft.load(path).name, posted(path)) == ("recency", ["a"])


def test_a_damaged_log_is_named(served, path):
    log_path(path).write_text("no database" * 100)
    with pytest.raises(ft.ForetellError, match="event log"):
        ft.load(path)
    with pytest.raises(ft.ForetellError, match="event log"), served(path):
        pass
