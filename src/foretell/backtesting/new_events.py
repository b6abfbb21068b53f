"""First-time events: too many could come to ask about each, so their chances are summed from a weighted sample."""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, among, paired
from foretell.data.rows import TIMELESS, Rows
from foretell.graph.history import History
from foretell.graph.lookup import have_happened
from foretell.graph.triples import first_rows, lower_first, pair_keys

_PARTNER, _POPULAR, _ANYONE = 0.3, 0.5, 0.2  # how a draw's object is chosen


class NewTriples(NamedTuple):
    """A sample of the triples that could come for the first time."""

    rows: Rows
    weights: Floats
    """A sum of values times these, over the number of draws, estimates the sum over all such triples."""


def draw_new(history: History, time: float, draws: int, rng: np.random.Generator) -> NewTriples:
    """Triples unseen before `time`, whose subject has had the relation, and whose object has been an object.

    Busy subjects, old partners and popular objects are drawn more often, since most of the chance lies with them.
    """
    past = _before(history, time)
    _, firsts, events = np.unique(paired(past.subject, past.relation), return_index=True, return_counts=True)
    share = np.sqrt(events) / np.sqrt(events).sum()
    role = rng.choice(len(firsts), draws, p=share)
    rows = past.take(firsts[role])._replace(time=np.full(draws, time))

    pairs, objects = first_rows(past._replace(relation=np.zeros_like(past.relation))), np.unique(past.object)
    start, end = (np.searchsorted(past.subject[pairs], rows.subject, side) for side in ("left", "right"))
    options = past.object[pairs[rng.integers(start, end)]], rng.choice(past.object, draws), rng.choice(objects, draws)
    rows = rows._replace(object=np.choose(rng.choice(3, draws, p=[_PARTNER, _POPULAR, _ANYONE]), options))
    chance = (
        _PARTNER * among(pair_keys(rows), pair_keys(past.take(pairs))) / (end - start)
        + _POPULAR * np.bincount(past.object)[rows.object] / past.size
        + _ANYONE / len(objects)
    )
    new = ~have_happened(history, rows)
    if history.layout.undirected:
        new &= rows.subject <= rows.object
    return NewTriples(rows.take(new), 1 / (share[role] * chance)[new])


def count_new(history: History, time: float, within: float) -> int:
    """How many of the triples that `draw_new` draws from came in the window."""
    past, rows = _before(history, time), history.rows
    rows = rows.take((rows.time >= time) & (rows.time < time + within))
    rows = lower_first(rows) if history.layout.undirected else rows
    rows = rows.take(first_rows(rows))
    possible = np.isin(paired(rows.subject, rows.relation), paired(past.subject, past.relation))
    possible &= np.isin(rows.object, past.object)
    return int(np.sum(possible & ~have_happened(history, rows._replace(time=np.full(rows.size, time)))))


def _before(history: History, time: float) -> Rows:
    rows = history.rows.take((history.rows.time > TIMELESS) & (history.rows.time < time))
    return rows.joined(rows.turned()) if history.layout.undirected else rows
