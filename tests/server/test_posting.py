import threading
from datetime import date, timedelta

import polars as pl
import pytest

import foretell as ft
from foretell.server import limits
from tests import samples
from tests.server.talking import call, event, post, size

EVENTS = samples.events().height


def report(**values):
    counts = dict.fromkeys(("added", "replaced", "known", "removed", "renamed", "ignored", "rejected"), 0)
    return {"batch": 1, "duplicate": False} | counts | values


def daily(**options):
    days = [date(2024, 1, 1) + timedelta(day) for day in range(40)]
    rows = {"who": ["a", "b"] * 20, "what": ["c", "d", "e", "f"] * 10, "day": [f"{day:%d/%m/%Y}" for day in days]}
    rows["bill"] = list(range(40))
    return ft.fit(ft.read(rows, subject="who", object="what", time="day", **options), "frequency")


def test_posted_events_count_as_an_update_would(client):
    events = [event(time=60), event(time=61), event("g0m2", time=3, subject="late")]
    assert post(client, *events) == report(added=3, events=EVENTS + 3, until=62)
    expected = samples.fitted("frequency").update(events).predict(subject="g0m0", relation="calls", k=30)
    assert call(client, "predict", subject="g0m0", relation="calls", k=30) == expected.to_dicts()


@pytest.mark.parametrize(
    ("wrong", "field"),
    [
        (event(subject=" "), "events[1].subject"),
        (event(object=""), "events[1].object"),
        (event(relation=None), "events[1].relation"),
        (event(relation="\u200b"), "events[1].relation"),
        (event(time="soon"), "events[1].time"),
        (event(time=""), "events[1].time"),
        (event(time="NA"), "events[1].time"),
        (event(time=1_700_000_000), "events[1].time"),
        (event(time=-1e40), "events[1].time"),
        (event(weight=2), "events[1].weight"),
        ({"subject": "a", "relation": "calls", "object": "b"}, "events[1].time"),
    ],
)
def test_one_bad_event_refuses_the_batch_and_stores_nothing(client, path, wrong, field):
    problem = post(client, event(), wrong, key="once", status=422)
    assert problem["field"] == field
    assert field in problem["error"]
    assert size(client) == len(ft.load(path).events) == EVENTS
    assert "newcomer" not in str(call(client, "search", text="newcomer"))
    assert post(client, event(), key="once")["added"] == 1


def test_a_batch_has_between_one_event_and_the_limit(client):
    assert post(client, status=422)["field"] == "events"
    assert post(client, *[event()] * (limits.BATCH + 1), status=422)["field"] == "events"
    assert post(client, *[event()] * limits.BATCH)["added"] == limits.BATCH


def test_a_key_makes_a_retry_harmless_across_checkpoints_and_restarts(served, path):
    again = report(duplicate=True, events=EVENTS + 1, until=61)
    with served(path) as client:
        post(client, event(), key="a")
        assert post(client, dict(reversed(event().items())), key="a") == again
        assert call(client, "checkpoint") == {"folded": 1}
        assert post(client, event(), key="a") == again
    with served(path) as client:
        assert post(client, event(), key="a") == again
        assert post(client, event("other"), key="a", status=409)["field"] == "key"
        assert post(client, event())["events"] == EVENTS + 2


def test_times_are_read_like_the_models_own(client_of):
    client = client_of(daily(constant_relation="buys", set="bill"))
    post(client, {"subject": "a", "object": "x", "time": "01/03/2024", "set": 90, "object_label": "Extra"})
    post(client, {"subject": "a", "relation": "returns", "object": "x", "time": "2024-03-02"})
    rows = [(row["relation"], row["time"], row["object_label"]) for row in call(client, "history", name="x")]
    assert rows == [("returns", "2024-03-02", "Extra"), ("buys", "2024-03-01", "Extra")]
    assert post(client, {"subject": "a", "object": "x", "time": 5}, status=422)["field"] == "events.time"


def test_a_mistyped_year_cannot_move_the_present(client_of):
    client = client_of(daily())
    far = {"subject": "a", "object": "c", "time": "2924-01-01"}
    assert "distant" in post(client, far, status=422)["error"]
    post(client, far | {"time": date.today().isoformat()})
    post(client, far | {"time": "2024-03-01T10:00:00.123456789Z"})
    post(client, far, distant=True)
    assert "range" in post(client, far | {"time": "9999-12-31"}, distant=True, status=422)["error"]
    assert call(client, "checkpoint") == {"folded": 3}
    assert client.get("/api/model").json()["latest"] == "2924-01-01"


def test_the_shape_of_an_event_follows_the_model(client_of):
    client = client_of(samples.fitted("frequency", "facts"))
    fact = {"subject": "region1", "relation": "part of", "object": "europe"}
    assert post(client, fact | {"time": 1}, status=422)["field"] == "events[0].time"
    assert post(client, fact)["added"] == 1
    plain = client_of(daily())
    assert post(plain, fact | {"time": "2024-03-01"}, status=422)["field"] == "events[0].relation"


def test_a_question_sees_a_batch_whole_or_not_at_all(client, monkeypatch):
    """The update is held up halfway, with the names in and the events not."""
    halfway, resume, answers = threading.Event(), threading.Event(), []
    with client.service.served.reading() as model:
        append = model.store.history.append

    def slowly(rows, sets):
        append(rows.take(slice(1)), sets)
        halfway.set()
        resume.wait(60)
        append(rows.take(slice(1, None)), sets)

    monkeypatch.setattr(model.store.history, "append", slowly)
    poster = threading.Thread(target=post, args=(client, *[event()] * 5))
    asker = threading.Thread(target=lambda: answers.append(call(client, "history", name="newcomer")))
    poster.start()
    assert halfway.wait(60)
    asker.start()
    asker.join(0.3)
    resume.set()
    for thread in (poster, asker):
        thread.join()
    assert len(answers[0]) == 5


def test_an_update_waits_for_the_questions_under_way(client):
    poster = threading.Thread(target=post, args=(client, event()))
    with client.service.served.reading() as model:
        poster.start()
        poster.join(0.3)
        assert len(model.store.history) == EVENTS
    poster.join()
    assert size(client) == EVENTS + 1


def test_concurrent_retries_add_a_batch_once(client, path):
    threads = [
        threading.Thread(target=post, args=(client, event(n % 4)), kwargs={"key": str(n % 4)}) for n in range(12)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(ft.load(path).events.table.filter(pl.col("time") == 60)["object"]) == ["0", "1", "2", "3"]
