"""The search behind `outlook`: a quick guess at every candidate, then exact chances for as many as can matter."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints, among
from foretell.base.threads import chunks
from foretell.data.events import NAMES
from foretell.data.rows import UNKNOWN, Rows, Side
from foretell.graph.history import History
from foretell.graph.index import known_triples
from foretell.graph.lookup import have_happened
from foretell.graph.triples import first_rows, lower_first
from foretell.tasks.when.hazard import HazardModel, Window

_ALL_EXACT = 12_000  # candidates
_ALL_POSSIBLE = 300_000  # triples that a filter allows, which are then all candidates
_ROUND = 1500
_MOST_EXACT = 60_000  # of each kind, beyond k
_CLOSE = 0.6  # the search goes on while a round has a score this near to the k-th


class Filter(NamedTuple):
    """The sorted ids that each side may have, or None for any."""

    subject: Ints | None
    relation: Ints | None
    object: Ints | None

    def allows(self, side: Side, ids: Ints) -> Bools:
        wanted = getattr(self, side)
        return np.ones(len(ids), bool) if wanted is None else among(ids, wanted)

    def matches(self, rows: Rows) -> Bools:
        return np.logical_and.reduce([self.allows(side, getattr(rows, side)) for side in NAMES])

    def touches(self, rows: Rows) -> Bools:
        """Whether each row has a wanted subject at one of its ends, or else a wanted object."""
        side: Side = "object" if self.subject is None else "subject"
        return self.allows(side, rows.subject) | self.allows(side, rows.object)


class OutlookModel(HazardModel, Protocol):
    """Answers `outlook`."""

    def screen(self, history: History, triples: Rows, window: Window) -> Floats:
        """A quick guess at each triple's chance in one window."""

    def proposals(self, history: History, wanted: Filter, time: float) -> Rows:
        """First-time events that are worth a look, at that time."""


def search(
    model: OutlookModel,
    history: History,
    wanted: Filter,
    time: float,
    window: Window,
    k: int,
    baseline: Callable[[Rows], Floats] | None = None,
) -> tuple[Rows, Floats]:
    """The `k` wanted triples whose chance is highest, or furthest above their `baseline`; and those chances."""
    triples = _candidates(model, history, wanted, time)
    usual = np.zeros(triples.size) if baseline is None else baseline(triples)
    chances = np.full(triples.size, -np.inf)

    def score(which: Ints) -> Floats:
        for some in (which[chunk] for chunk in chunks(len(which), 16_384)):
            hazard = model.hazard(history, triples.take(some), np.repeat(window.after, len(some)))
            chances[some] = hazard.chance(window.within)
        return chances[which] - usual[which]

    if triples.size <= max(_ALL_EXACT, 2 * k):
        score(np.arange(triples.size))
    else:
        order = np.argsort(usual - model.screen(history, triples, window), kind="stable")
        known, best = have_happened(history, triples)[order], np.empty(0)
        for queue in (order[known], order[~known]):  # apart, as guesses at first-time events are the rougher
            start, size = 0, k + _ROUND
            while start < min(len(queue), k + _MOST_EXACT):
                scores = score(queue[start : start + size])
                best = np.sort(np.append(best, scores))[-k:]
                if len(best) == k and scores[len(scores) // 2 :].max() < min(_CLOSE * best[0], best[0]):
                    break
                start, size = start + size, start + size
    top = np.argsort(usual - chances, kind="stable")[: min(k, np.count_nonzero(chances >= 0))]
    return triples.take(top), chances[top]


def _candidates(model: OutlookModel, history: History, wanted: Filter, time: float) -> Rows:
    """All possible triples if they are few, and otherwise the known ones and the model's proposals."""
    sides = [
        np.flatnonzero(known.first_seen < time).astype(np.int32) if ids is None else ids
        for known, ids in zip(history.known_ids.values(), wanted, strict=True)
    ]
    if np.prod([len(ids) for ids in sides], dtype=float) <= _ALL_POSSIBLE or any(UNKNOWN in ids for ids in sides):
        while np.prod([len(ids) for ids in sides], dtype=float) > _ALL_POSSIBLE:  # for a name without history
            longest = int(np.argmax([len(ids) for ids in sides]))
            sides[longest] = _busier_half(history, NAMES[longest], sides[longest], time)
        subject, relation, target = (grid.ravel() for grid in np.meshgrid(*sides, indexing="ij"))
        triples = Rows(subject, relation, target, np.full(len(subject), time))
    else:
        triples = known_triples(history.index, time).joined(model.proposals(history, wanted, time))
        triples = triples.joined(triples.turned()) if history.layout.undirected else triples
        triples = triples.take(wanted.matches(triples))
    loops = np.flatnonzero((triples.subject == triples.object) & (triples.subject >= 0))
    triples = triples.take(np.delete(np.arange(triples.size), loops[~have_happened(history, triples.take(loops))]))
    spelled = lower_first(triples) if history.layout.undirected else triples
    return triples.take(first_rows(Rows._make(column - UNKNOWN for column in spelled)))


def _busier_half(history: History, side: Side, ids: Ints, time: float) -> Ints:
    rows = history.rows
    counts = np.bincount(getattr(rows, side)[rows.time < time] - UNKNOWN, minlength=ids.max() + 1 - UNKNOWN)
    return ids[np.argsort(-counts[ids - UNKNOWN], kind="stable")[: len(ids) // 2]]
