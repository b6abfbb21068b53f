"""`Space`: the fitted vectors, extended to every id that came after the fit.

A later entity goes where its facts point, and a later relation is the mean step between its ends. Only facts from
before the time of the question count, and the fitted vectors never move.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import scipy

from foretell.base.arrays import Bools, Floats, Ints, grown, ranks_within
from foretell.data.rows import Rows
from foretell.graph.history import History
from foretell.graph.triples import fillers, first_rows
from foretell.models.transh.settings import TransH
from foretell.models.transh.training import train
from foretell.models.transh.vectors import TransHVectors, dots

_PLACING_FACTS = 64  # facts that place an id
_MOST_HOPS = 3  # how many facts away from the fitted ids one can still be placed


class ExtendedVectors(NamedTuple):
    """Vectors for all ids of a history, and one more relation, all zeros, for those that are UNKNOWN."""

    vectors: TransHVectors
    entities: Bools
    """Whether each entity's vector rests on facts. If not, it is a random point, and so near to nothing."""
    relations: Bools


@dataclass(frozen=True)
class Space:
    vectors: TransHVectors
    counts: Ints
    """Each relation's rows in the fit. An entity that had none has the vector 0."""
    loops: Floats
    """The share of those that join an entity to itself."""
    typical: Floats
    """[2, R, D]: each relation's mean subject and mean object, which stand in for an entity without history."""

    @classmethod
    def fit(cls, rows: Rows, history: History, settings: TransH, seed: int) -> Self:
        """Train on `rows`, for the ids and the layout of `history`."""
        relations = history.relations
        if history.layout.undirected:
            rows = rows.joined(rows.turned())
        vectors = train(rows, history.entities, relations, settings, seed)
        if history.layout.undirected:
            vectors.translations[:] = 0
        typical = [_means(*fillers(rows, ends), vectors.entities, relations) for ends in (rows.subject, rows.object)]
        looped = rows.relation[rows.subject == rows.object]
        counts, loops = (np.bincount(ids, minlength=relations) for ids in (rows.relation, looped))
        return cls(vectors, counts, loops / np.maximum(counts, 1), np.stack(typical))

    def type_scores(self, subjects: Floats, objects: Floats) -> Floats:
        """[Q, R]: how much nearer the two points are to each fitted relation's mean ends than to the origin."""
        pairs = zip((subjects, objects), self.typical, strict=True)
        return np.add(*(2 * points @ means.T - dots(means, means) for points, means in pairs))

    def at(self, history: History, time: float) -> ExtendedVectors:
        """The vectors as of one time."""
        return next(self.over(history, np.array([time])))[1]

    def over(self, history: History, times: Floats) -> Iterator[tuple[Ints, ExtendedVectors]]:
        """The positions in `times` that see the same facts about new ids, and the vectors for those."""
        later = history.view("later ids", lambda stale, _: self._new_ids(stale, history), history.sizes, id(self))
        counts = np.searchsorted(later.facts.time, times)
        order = np.argsort(counts, kind="stable")
        for which in np.split(order, np.flatnonzero(np.diff(counts[order])) + 1) if len(times) else ():
            yield which, later.placed(int(counts[which[0]]))

    def _new_ids(self, stale: "_NewIds | None", history: History) -> "_NewIds":
        return (stale if stale is not None and stale.space is self else _NewIds(self, history)).follow(history)


class _NewIds:
    """The ids that a history has and the fit had not, and their first facts in order of time."""

    def __init__(self, space: Space, history: History) -> None:
        self.space, self._undirected = space, history.layout.undirected
        fitted = space.vectors
        self._radius = np.sqrt(np.median(fitted.squares[fitted.squares > 0]))
        self._points, self._rng = fitted.entities, np.random.default_rng(0)
        self._new_entities, self._random_points = np.empty(0, np.int64), fitted.entities[:0]
        self.facts, self._seen, self._entities = history.rows.take(slice(0)), 0, 0

    def follow(self, history: History) -> Self:
        """Take in the ids and rows that the history has gained. The fitted vectors are not copied again."""
        fitted = self.space.vectors
        entities = _padded(fitted.squares > 0, history.entities)
        relations = _padded(self.space.counts > 0, history.relations + 1)
        new = self._entities + np.flatnonzero(~entities[self._entities :])
        if len(new):
            random_points = self._on_sphere(self._rng.standard_normal((len(new), fitted.entities.shape[1]), np.float32))
            self._new_entities, self._random_points = (
                np.append(self._new_entities, new),
                np.concatenate([self._random_points, random_points]),
            )
            self._points = grown(self._points, max(history.entities, len(fitted.entities) + 1))  # never the fit's own
        self._entities = history.entities
        planes = (_padded(part, len(relations)) for part in (fitted.normals, fitted.translations))
        self._start = ExtendedVectors(TransHVectors(self._points[: history.entities], *planes), entities, relations)

        rows, self._seen = history.rows.take(slice(self._seen, None)), len(history)
        rows = self.facts.joined(
            rows.take(~(entities[rows.subject] & relations[rows.relation] & entities[rows.object]))
        )
        rows = rows.take(np.argsort(rows.time, kind="stable"))
        rows = rows.take(first_rows(rows))
        rows = rows.take(np.argsort(rows.time, kind="stable"))
        wanted = np.zeros(rows.size, bool)
        for ids, known in zip(rows[:3], (entities, relations, entities), strict=True):
            order = np.argsort(ids, kind="stable")
            wanted[order] |= (ranks_within(ids[order]) <= _PLACING_FACTS) & ~known[ids[order]]
        self.facts = rows.take(wanted)
        self._whole = self._place(self.facts, self._start.vectors.entities)
        self._latest = self.facts.size, self._whole
        return self

    def placed(self, count: int) -> ExtendedVectors:
        """The vectors, with the new ids placed by the first `count` facts."""
        latest = (count, self._whole) if count == self.facts.size else self._latest
        if latest[0] != count:
            points = self._start.vectors.entities.copy()
            latest = self._latest = count, self._place(self.facts.take(slice(count)), points)
        return latest[1]

    def _place(self, facts: Rows, points: Floats) -> ExtendedVectors:
        """Place the new ids by `facts`. It writes the entities' vectors into `points`."""
        start = self._start
        if len(self._new_entities):
            points[self._new_entities] = self._random_points
        if not facts.size:
            return start._replace(vectors=replace(start.vectors, entities=points))
        vectors = TransHVectors(points, start.vectors.normals, start.vectors.translations.copy())
        entities, relations = start.entities.copy(), start.relations.copy()
        subject, relation, target, _ = facts
        for _ in range(_MOST_HOPS):
            forward = ~start.entities[target] & entities[subject] & relations[relation]
            backward = ~start.entities[subject] & entities[target] & relations[relation]
            targets = [
                vectors.moved(points[subject[forward]], relation[forward], "object"),
                vectors.moved(points[target[backward]], relation[backward], "subject"),
            ]
            ids, means = _grouped(np.concatenate([target[forward], subject[backward]]), np.concatenate(targets))
            if len(ids):
                points[ids], entities[ids] = self._on_sphere(means), True

            joined = ~start.relations[relation] & entities[subject] & entities[target]
            ids, means = _grouped(relation[joined], points[target[joined]] - points[subject[joined]])
            vectors.translations[ids], relations[ids] = 0 if self._undirected else means, True
        return ExtendedVectors(vectors, entities, relations)

    def _on_sphere(self, points: Floats) -> Floats:
        """Scaled to the fitted entities' usual length. A mean is shorter, and so would seem near to everything."""
        return points * (self._radius / np.sqrt(np.maximum(dots(points, points), 1e-12)))[:, None]


def _padded(array: np.ndarray, length: int) -> np.ndarray:
    return np.concatenate([array, np.zeros((length - len(array), *array.shape[1:]), array.dtype)])


def _means(groups: Ints, members: Ints, points: Floats, count: int) -> Floats:
    """[count, D]: the mean of each group's `points[members]`."""
    shares = 1 / np.bincount(groups)[groups].astype(np.float32)
    return scipy.sparse.csr_array((shares, (groups, members)), (count, len(points))) @ points


def _grouped(ids: Ints, points: Floats) -> tuple[Ints, Floats]:
    """The distinct ids, and the mean point of each."""
    order = np.argsort(ids, kind="stable")
    distinct, starts, counts = np.unique(ids[order], return_index=True, return_counts=True)
    return distinct, np.add.reduceat(points[order], starts) / counts[:, None].astype(np.float32)
