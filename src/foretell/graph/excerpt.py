"""`Excerpt`: a small history that stands in for a large one, so that a model can be asked what if."""

import threading

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.data.rows import OPEN, Rows
from foretell.graph.chains import Chains
from foretell.graph.directed import backward, forward
from foretell.graph.history import DataKind, History
from foretell.graph.index import extended
from foretell.graph.lookup import count_events, latest_events, latest_of_anyone

_SMALL = 2000  # events; a history of no more is taken whole
_OVERALL = 700
_OF_PAIR = 512
_OF_END = 256
_PARTNERS, _OF_PARTNER = 16, 48
_FADED = 0.05  # the strength that a very old event, or a fact, keeps


class Excerpt(History):
    """Some events in place of all. Its span, its `until` and who was known when are still those of the whole.

    Rates are counts over the span, so leaving events out must not shorten it. An excerpt is only to be read.
    """

    def __init__(self, whole: History, rows: Rows, sets: Ints) -> None:
        vars(self).update(vars(whole))
        self._kind = whole.kind
        self._columns, self._size = [*rows, sets], rows.size
        self._index, self._tied, self._views, self._building = None, None, {}, threading.RLock()

    @property
    def kind(self) -> DataKind:
        return self._kind

    def plus(self, rows: Rows, sets: Ints) -> "Excerpt":
        """Another excerpt, with these events too. Copying the index is much quicker than building it again."""
        other, index = Excerpt(self, self.rows.joined(rows), np.append(self.sets, sets)), self.index
        copies = {name: _copied(chains) for name, chains in index._asdict().items() if isinstance(chains, Chains)}
        other._index = extended(index._replace(**copies), rows, len(self))  # type: ignore[arg-type]
        return other


def neighbourhood(history: History, query: Rows) -> Ints:
    """The numbers of a bounded choice of the events before one query that bear on it, oldest first.

    They are the latest of the pair, of each end, of the subject's closest partners, of the relation and of anyone.
    """
    subject, relation, other, time = query.single()
    index = history.index
    if count_events(index, OPEN, OPEN, OPEN, time) <= _SMALL:
        return _by_time(history, np.sort(latest_of_anyone(index, OPEN, time, _SMALL)))
    ahead, back = (forward(relation), backward(relation, index.inverse_bit)) if relation >= 0 else (OPEN, OPEN)
    found = [latest_of_anyone(index, each, time, _OVERALL) for each in {ahead, OPEN}]
    if other >= 0:
        found += [latest_events(index, other, each, OPEN, time, _OF_END) for each in {back, OPEN}]
    if subject >= 0:
        found += [latest_events(index, subject, each, OPEN, time, _OF_END) for each in dict.fromkeys((ahead, OPEN))]
        own = history.rows.take(found[-1])
        partners, which = np.unique(own.subject + own.object - subject, return_inverse=True)
        closeness = np.bincount(which, freshness(history, time - own.time), len(partners))
        closest = partners[np.argsort(-closeness, kind="stable")[:_PARTNERS]].tolist()
        found += [latest_events(index, partner, OPEN, OPEN, time, _OF_PARTNER) for partner in closest]
        if other >= OPEN:
            found += [latest_events(index, subject, each, other, time, _OF_PAIR) for each in {ahead, OPEN}]
    return _by_time(history, np.unique(np.concatenate(found)))


def freshness(history: History, ages: Floats) -> Floats:
    """How much events of these ages count, against each other."""
    return np.exp(-ages[:, None] / history.scales).sum(axis=1) + _FADED


def _copied(chains: Chains) -> Chains:
    """As bytes, because NumPy copies records field by field."""
    return Chains._make(array.view(np.uint8).copy().view(array.dtype) for array in chains)


def _by_time(history: History, numbers: Ints) -> Ints:
    return history.rows.take(numbers).by_time(numbers)[1]
