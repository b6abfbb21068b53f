"""Sequences of sets against a plain grouping of the rows."""

import itertools
from collections import Counter

import numpy as np
import pytest

from foretell.data.events import Layout
from foretell.data.rows import OPEN, TIMELESS, Rows
from foretell.graph.history import NO_SET, History
from foretell.graph.sets import ALL, participants, sequences, set_queries


def random_history(seed, undirected, with_ids):
    """It arrives in three batches, out of order, and is read in between. The first has one relation."""
    rng = np.random.default_rng(seed)
    history = History(Layout(undirected=undirected), np.geomspace(1.5, 100, 4), None)
    for relations in (1, 3, 3):
        ids = (rng.integers(0, top, 60, np.int32) for top in (4, relations, 8))
        times = np.where(rng.random(60) < 0.1, TIMELESS, rng.integers(0, 12, 60))
        history.reserve(8, relations)
        history.append(Rows(*ids, times), rng.integers(NO_SET, 6, 60, np.int32) if with_ids else None)
        sequences(history), participants(history)
    return history


def plain_sets(history, subject, relation, time):
    groups = {}
    for s, r, o, t, given in zip(*history.rows, history.sets, strict=True):
        for who, item in {(s, o), (o, s)} if history.layout.undirected else {(s, o)}:
            if who == subject and relation in (OPEN, r) and TIMELESS < t < time:
                groups.setdefault((given, t if given == NO_SET else 0), []).append((t, item))
    found = [(max(g)[0], min(g)[0], sorted(Counter(item for _, item in g).items())) for g in groups.values()]
    return sorted(found, reverse=True)


def listed(sets, query):
    runs = [(s, slice(*sets.starts[s : s + 2])) for s in range(*sets.bounds[query : query + 2])]
    return [(sets.last[s], sets.first[s], sorted(zip(sets.items[r], sets.repeats[r], strict=True))) for s, r in runs]


@pytest.mark.parametrize(("undirected", "with_ids"), list(itertools.product([False, True], repeat=2)))
def test_sets_equal_a_plain_grouping(undirected, with_ids):
    history = random_history(0, undirected, with_ids)
    subjects, relations, times = np.array(list(itertools.product(range(5), (OPEN, 0, 2), (0, 5, 99)))).T
    sets = sequences(history).before(set_queries(subjects, times, relations))
    for query, asked in enumerate(zip(subjects, relations, times, strict=True)):
        found = listed(sets, query)
        assert [each[0] for each in found] == sorted((each[0] for each in found), reverse=True)
        assert sorted(found, reverse=True) == plain_sets(history, *asked)
    assert np.all((history.rows.object[sets.events] == sets.items) | undirected)


@pytest.mark.parametrize(("most_sets", "most_events", "count"), [(3, ALL, 3), (ALL, 1, 1)])
def test_a_limited_look_keeps_whole_sets(most_sets, most_events, count):
    history = random_history(1, False, False)
    sets = sequences(history).before(set_queries(np.arange(4), 99), most_sets, most_events)
    for subject in range(4):
        assert listed(sets, subject) == plain_sets(history, subject, OPEN, 99)[:count]


def test_the_cast_knows_when_each_item_was_first_in_a_set():
    history = random_history(2, False, False)
    rows = history.rows.take(history.rows.time > TIMELESS)
    assert participants(history).items.first_seen.tolist() == [
        rows.time[rows.object == item].min() for item in range(8)
    ]
    assert np.isinf(participants(history).subjects.first_seen[4:]).all()
