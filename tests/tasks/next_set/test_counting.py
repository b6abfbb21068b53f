"""The kernels that count, each against plain NumPy."""

import numpy as np
import pytest

from foretell.data.events import Layout
from foretell.data.rows import OPEN, Rows
from foretell.graph.history import History
from foretell.graph.sets import sequences, set_queries
from foretell.tasks.next_set import examples
from foretell.tasks.next_set.examples import split_folds
from foretell.tasks.next_set.links import LINKS_PER_ITEM, largest, links
from foretell.tasks.next_set.popularity import latest_items, popularity


@pytest.fixture
def history():
    rng = np.random.default_rng(0)
    found = History(Layout(bipartite=True), np.geomspace(1.5, 100, 4), None)
    found.reserve(30, 2)
    ids = (rng.integers(low, high, 400, np.int32) for low, high in ((0, 20), (0, 2), (20, 30)))
    found.append(Rows(*ids, np.sort(rng.integers(0, 40, 400)).astype(float)))
    return found


@pytest.mark.parametrize(("count", "room"), [(0, 3), (3, 5), (6, 5), (500, 1), (500, 48)])
def test_largest_equals_a_sort(count, room):
    values, heap = np.random.default_rng(count).random(600, np.float32), np.empty(room, np.int64)
    assert set(heap[: largest(values, count, heap)]) == set(np.argsort(-values[:count])[:room])


@pytest.mark.parametrize("exponent", [0.5, 1.0])
def test_links_are_the_strongest_entries_of_the_dense_table(exponent):
    rng = np.random.default_rng(0)
    before, after = rng.random((2, 60, 150)) < np.array([0.1, 0.5])[:, None, None]
    weights = rng.random(60)
    weights /= weights.mean()
    groups, sources = np.nonzero(before)
    starts, targets = np.append(0, after.sum(axis=1).cumsum()), np.nonzero(after)[1].astype(np.int32)
    found = links(sources, groups, starts, targets, weights, exponent)

    table = (before.T * weights) @ after * (before.T.astype(int) @ after >= 2)
    table /= np.outer((weights @ before + 5) ** exponent, (weights @ after + 5) ** (1 - exponent))
    for source, row in enumerate(table):
        run = slice(*found.starts[source : source + 2])
        np.testing.assert_allclose(found.strengths[run], row[found.targets[run]], rtol=1e-5)
        np.testing.assert_allclose(np.sort(found.strengths[run]), np.sort(row[row > 0])[-LINKS_PER_ITEM:], rtol=1e-5)


@pytest.mark.parametrize("relation", [OPEN, 1])
def test_popularity_counts_only_earlier_events(history, relation):
    query, items, rows = set_queries(np.array([0]), 25, relation), np.arange(20, 30, dtype=np.int32), history.rows
    rows = rows.take((rows.time < 25) & ((rows.relation == relation) | (relation == OPEN)))
    weights = np.exp((rows.time[:, None] - 25) / np.append(history.scales, np.inf))
    expected = (rows.object == items[:, None]) @ weights / weights.sum(axis=0)
    np.testing.assert_allclose(popularity(history.index, query, items[None])[0], expected, rtol=1e-4, atol=1e-9)
    drawn = latest_items(history.index, query)[0]
    times = rows.time[::-1]  # events of one time may come in any order
    assert sorted(zip(times, drawn[drawn >= 0], strict=True)) == sorted(zip(times, rows.object[::-1], strict=True))


@pytest.mark.parametrize("shared_clock", [True, False])
def test_no_fold_counts_or_sees_its_own_answers(history, shared_clock):
    corpus = examples.SetCorpus.of(history, 0)
    folds = split_folds(corpus, 1000, shared_clock, np.random.default_rng(0))
    assert len(folds) > 1
    for owners, some in folds:
        assert np.all((some.previous < some.queries.time) & (some.queries.time <= some.begins))
        if shared_clock:
            assert owners.time.max() <= some.begins.min()
        else:
            assert not np.isin(some.queries.subject, owners.subject).any()


def test_a_fit_on_very_large_data_reads_the_latest_events_of_some_subjects(history, monkeypatch):
    monkeypatch.setattr(examples, "_EVENTS", 100)
    monkeypatch.setattr(examples, "_EACH", 10)
    corpus = examples.SetCorpus.of(history, 0)
    owners = corpus.owners.take(corpus.owners.relation == OPEN)
    some, whole = corpus.sequences.before(owners), sequences(history).before(owners)
    assert 90 <= some.repeats.sum() <= 100
    assert some.last[some.age == 0].tolist() == whole.last[whole.age == 0].tolist()
