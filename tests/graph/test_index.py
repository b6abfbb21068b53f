"""The index against plain scans of the same events."""

import numpy as np
import pytest

from foretell.data.events import Layout
from foretell.data.rows import OPEN, TIMELESS, Rows
from foretell.graph.chains import before
from foretell.graph.history import History, KnownIds
from foretell.graph.index import fit_order, key
from foretell.graph.lookup import (
    count_events,
    event_counts,
    have_happened,
    latest_events,
    latest_of_anyone,
    latest_times,
    next_times,
)

SCALES = np.array([1.5, 4.0, 12.0, 50.0])


def random_rows(rng, size, entities=7):
    ids = rng.integers(0, [entities, 3, entities], (size, 3)).astype(np.int32).T.copy()
    return Rows(*ids, rng.integers(0, 40, size).astype(float))


def grown_in_batches(rows, rng, undirected=False):
    """Batches come in no order of time, so most events are late."""
    history = History(Layout(undirected=undirected), SCALES, None)
    history.reserve(1000, 3)
    assert history.index is not None
    for batch in np.split(np.arange(rows.size), np.sort(rng.integers(0, rows.size, 25))):
        history.append(rows.take(batch))
    return history


@pytest.mark.parametrize("seed", range(4))
def test_fading_counts_equal_plain_sums(seed):
    rng = np.random.default_rng(seed)
    rows = random_rows(rng, 600, entities=[7, 300][seed % 2])
    roles = grown_in_batches(rows, rng).index.by_role
    for subject, relation, _, time in zip(*rows.take(slice(60)), strict=True):
        start, end = before(roles.slots, roles.entries, key(int(subject), 2 * int(relation), OPEN), time + 0.5)
        times = np.sort(rows.time[(rows.subject == subject) & (rows.relation == relation) & (rows.time <= time)])
        assert roles.entries["time"][start:end].tolist() == times.tolist()
        expected = np.exp((times[:, None] - time) / SCALES).sum(axis=0)
        np.testing.assert_allclose(roles.entries["counts"][end - 1], expected, rtol=1e-5)


@pytest.mark.parametrize("undirected", [False, True])
def test_look_ups_equal_plain_scans(undirected):
    rng = np.random.default_rng(0)
    rows, queries = random_rows(rng, 400), random_rows(rng, 100)
    rows.time[:20] = TIMELESS
    history = grown_in_batches(rows, rng, undirected)
    index = history.index
    found = zip(
        have_happened(history, queries),
        event_counts(index, queries),
        next_times(index, queries),
        latest_times(index, queries, 3),
        strict=True,
    )
    for (s, r, o, t), (happened, count, following, latest) in zip(zip(*queries, strict=True), found, strict=True):
        forward, backward = (rows.subject == s) & (rows.object == o), (rows.subject == o) & (rows.object == s)
        same = rows.time[(forward | backward & undirected) & (rows.relation == r)]
        past = same[(same < t) & (same > TIMELESS)]
        assert (happened, count, following) == ((same < t).any(), len(past), same[same >= t].min(initial=np.inf))
        assert latest[~np.isnan(latest)].tolist() == np.unique(past)[::-1][:3].tolist()

        for other, matches in ((o, forward | backward), (OPEN, (rows.subject == s) | (rows.object == s))):
            numbers = latest_events(index, int(s), OPEN, int(other), t, 1000)
            assert sorted(numbers) == np.flatnonzero(matches & (rows.time < t)).tolist()
            assert (np.diff(rows.time[numbers]) <= 0).all()


@pytest.mark.parametrize("undirected", [False, True])
def test_anyones_latest_events_equal_a_plain_scan(undirected):
    rng = np.random.default_rng(0)
    rows = random_rows(rng, 400)
    index = grown_in_batches(rows, rng, undirected).index
    for time, relation, most in rng.integers([0, OPEN, 1], [45, 3, 300], (40, 3)).tolist():
        matches = np.flatnonzero((rows.time < time) & ((rows.relation == relation) | (relation == OPEN)))
        numbers = latest_of_anyone(index, max(2 * relation, OPEN), float(time), most)
        assert len(set(numbers) & set(matches)) == len(numbers)
        assert sorted(rows.time[numbers]) == sorted(rows.time[matches])[-most:]
        assert count_events(index, OPEN, OPEN, OPEN, float(time)) == np.sum(rows.time < time)


@pytest.mark.parametrize("undirected", [False, True])
@pytest.mark.parametrize("size", [300, 5000])
def test_no_chain_shows_the_order_of_arrival(undirected, size):
    def chains(history):
        for table in history.index[:6]:
            slots = np.sort(table.slots[table.slots["key"] != 0], order="key")
            entries = np.concatenate([table.entries[start : start + n] for start, n in slots[["start", "length"]]])
            numbered = table is history.index.by_triple
            details = history.rows.take(entries["event"]) if numbered else [entries["relation"]]
            yield np.column_stack([entries["time"], entries["other"], *details, entries["counts"]]).tolist()

    rng = np.random.default_rng(0)
    rows, pieces = random_rows(rng, size), History(Layout(undirected=undirected), SCALES, None)
    pieces.reserve(7, 3)
    for batch in np.array_split(np.arange(size), 30):
        pieces.append(rows.take(batch))
        if rng.random() < 0.5:
            assert count_events(pieces.index, OPEN, OPEN, OPEN, np.inf) == len(pieces)
    expected = list(chains(pieces.like(rows.take(fit_order(rows)))))
    assert list(chains(pieces)) == list(chains(pieces.like(rows))) == expected


def test_the_census_is_right_after_large_and_small_batches():
    rng, known_ids, first_seen = np.random.default_rng(0), KnownIds(), {}
    known_ids.reserve(90_000)
    for start, size in enumerate((3, 120_000, 5000, 1, 120_000)):
        ids, times = rng.integers(90_000, size=size), start + rng.random(size)
        known_ids.note(ids, times)
        for which, time in zip(ids.tolist(), times.tolist(), strict=True):
            first_seen[which] = min(time, first_seen.get(which, time))
        asked = [start + 0.5, start + 1]
        assert known_ids.count(np.array(asked)).tolist() == [
            sum(time < end for time in first_seen.values()) for end in asked
        ]


def test_the_census_counts_who_was_known_whatever_the_order_of_arrival():
    rng = np.random.default_rng(0)
    rows = random_rows(rng, 200, entities=150)
    for order in (np.arange(200), np.argsort(rows.time)):
        history = History(Layout(), SCALES, None)
        history.reserve(150, 3)
        for done, batch in enumerate(np.split(order, 20)):
            history.append(rows.take(batch))
            seen = rows.take(order[: 10 * done + 10])
            expected = [len({*seen.subject[seen.time < t], *seen.object[seen.time < t]}) for t in range(42)]
            assert history.known_ids["object"].count(np.arange(42.0)).tolist() == expected
