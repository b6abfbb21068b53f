"""The cases that the default model's hazards learn from. No draw depends on anything from its own time or later."""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints
from foretell.data.events import NAMES
from foretell.data.rows import OPEN, Rows
from foretell.graph.history import History, KnownIds
from foretell.graph.lookup import next_times
from foretell.graph.triples import keys_of, lower_first
from foretell.tasks.when.cases import draw_cases
from foretell.tasks.when.follow_ups import FollowUpRules

_STRANGERS = 0.3  # of the triples: a subject's role with any object, a popular one, or a plain random pair
_JUST_AFTER = 0.1, 0.35  # of the triples and of the open objects, asked in the tick after an event of the subject
_LATE = 0.2  # further windows that open well after the question
_GIANT = 0.25
_GOLDEN = (5**0.5 - 1) / 2
_SUBJECTS = 12  # with fewer, folds are stretches of time


class Cases(NamedTuple):
    """Queries in order of time, and what became of them."""

    queries: Rows
    after: Floats
    waits: Floats
    """From the opening of the window to the event, or to the end of the record. Whole cells."""
    came: Bools

    @classmethod
    def of(cls, history: History, queries: Rows, after: Floats, cell: float) -> "Cases":
        order = np.lexsort((queries.relation, queries.subject, queries.time))
        queries, after = queries.take(order), after[order]
        opens = queries.time + after
        waits = (next_times(history.index, queries._replace(time=opens)) - opens).clip(max=1e30) // cell * cell
        watched = np.maximum(history.until - opens, 0) // cell * cell
        return cls(queries, after, np.minimum(waits, watched), waits < watched)

    @property
    def size(self) -> int:
        return len(self.after)

    def take(self, which: Ints | slice) -> "Cases":
        return Cases(self.queries.take(which), self.after[which], self.waits[which], self.came[which])

    def events(self, among: Bools | bool = True) -> int:
        """About how many distinct events ended these cases. Many cases wait for the same one."""
        ended = self.take(np.flatnonzero(self.came & among))
        if not ended.size:
            return 0
        triples, times = (
            keys_of(ended.queries, *NAMES[:2]) * 31 + ended.queries.object,
            ended.queries.time + ended.after,
        )
        order = np.lexsort((times, triples))
        opens, closes = times[order], (times + ended.waits)[order]
        return 1 + int(np.count_nonzero((np.diff(triples[order]) != 0) | (opens[1:] > closes[:-1])))

    def worth(self, kinds: Ints, count: int) -> Floats:
        """For each kind, how many independent cases one counts as."""
        return np.array([(self.events(kinds == k) + 1) / (np.sum(self.came & (kinds == k)) + 1) for k in range(count)])

    def folds(self, count: int) -> Ints:
        """Parts that share few outcomes."""
        subjects, place = np.unique(self.queries.subject, return_inverse=True)
        if len(subjects) < _SUBJECTS:
            return np.arange(self.size) * 4 * count // self.size % count
        return (np.argsort(np.argsort(-np.bincount(place), kind="stable"))[place] + count // 2) % count


def draw_triples(history: History, rules: FollowUpRules, count: int, cell: float, rng: np.random.Generator) -> Cases:
    queries, after = _drawn(history, rules, count, _JUST_AFTER[0], rng)
    rows = history.rows
    stranger = (rng.random(queries.size) < _STRANGERS) | (queries.object == OPEN)
    way = np.where(stranger, rng.choice(3, queries.size, p=[0.5, 0.2, 0.3]), -1)
    earlier = (rng.random(queries.size) * np.searchsorted(rows.time, queries.time)).astype(np.int64)
    queries.object[way == 0] = rows.object[earlier[way == 0]]
    queries.object[way > 0] = _anyone(history.known_ids["object"], queries.time[way > 0], rng)
    queries.subject[way == 2] = _anyone(history.known_ids["subject"], queries.time[way == 2], rng)
    return Cases.of(history, lower_first(queries) if history.layout.undirected else queries, after, cell)


def draw_open(history: History, rules: FollowUpRules, count: int, cell: float, rng: np.random.Generator) -> Cases:
    queries, after = _drawn(history, rules, count, _JUST_AFTER[1], rng)
    if history.layout.undirected:
        turned = (rng.random(queries.size) < 0.5) & (queries.object >= 0)
        queries.subject[turned] = queries.object[turned]
    anyone = rng.random(queries.size) < 0.15
    queries.subject[anyone] = _anyone(history.known_ids["subject"], queries.time[anyone], rng)
    return Cases.of(history, queries._replace(object=np.full(queries.size, OPEN, np.int32)), after, cell)


def _drawn(
    history: History, rules: FollowUpRules, count: int, just_after: float, rng: np.random.Generator, again: bool = True
) -> tuple[Rows, Floats]:
    """The cases that all hazards share, and some more that follow an event at once."""
    queries, after = draw_cases(history, rules, round(count * (1 - just_after)), rng)
    rows = history.rows
    fresh = rows.take(rng.integers(np.searchsorted(rows.time, history.earliest), rows.size, round(count * just_after)))
    fresh = fresh._replace(time=np.floor(fresh.time) + 1)
    room = np.minimum(history.latest - queries.time, history.scales[-1])
    later = np.floor(
        np.minimum(history.scales[0], room) * (room / history.scales[0]).clip(1) ** rng.random(queries.size)
    )
    after = np.where((after == 0) & (rng.random(queries.size) < _LATE), later, after)
    queries, after = queries.joined(fresh), np.append(after, np.zeros(fresh.size))
    kept = without_giants(queries.subject)
    if again and kept.mean() < 0.8:
        return _drawn(history, rules, int(count / max(kept.mean(), 0.05)), just_after, rng, False)
    return queries.take(kept), after[kept]


def without_giants(subjects: Ints) -> Bools:
    """An even thinning of the rows of a subject that has most of them, down to what the next busiest has."""
    _, place, counts = np.unique(subjects, return_inverse=True, return_counts=True)
    if len(counts) < _SUBJECTS or counts.max() < _GIANT * len(subjects):
        return np.ones(len(subjects), bool)
    kept = np.sort(counts)[-2] / counts.max()
    return (place != counts.argmax()) | (np.arange(len(subjects)) * _GOLDEN % 1 < kept)


def _anyone(known: KnownIds, times: Floats, rng: np.random.Generator) -> Ints:
    """For each time, one of the ids that were known before it."""
    return np.argsort(known.first_seen, kind="stable")[(rng.random(len(times)) * known.count(times)).astype(np.int64)]
