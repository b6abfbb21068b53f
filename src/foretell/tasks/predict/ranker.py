"""The protocol of `predict`, and putting many queries to a ranker in bounded memory and on all cores."""

from collections.abc import Callable
from typing import ClassVar, Protocol, TypeVar, runtime_checkable

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.threads import chunks
from foretell.base.workers import cluster_map
from foretell.data.rows import OPEN, Rows, Side
from foretell.graph.chains import before
from foretell.graph.directed import backward, forward
from foretell.graph.history import History
from foretell.graph.index import key
from foretell.graph.ranking import DENSE_SCORES, Ranking

T = TypeVar("T")

_SPARSE_CHUNK = 32  # queries; their evidence then stays in the processor's cache


class Ranker(Protocol):
    """Answers `predict`. One that can also rank relations has `ranks_relations`."""

    dense: ClassVar[bool]
    """A dense ranker scores every entity and brings its own threads. It gets its queries in time order."""
    ranks_relations: ClassVar[bool]

    def rank(self, history: History, queries: Rows, side: Side) -> Ranking:
        """Rank the OPEN `side` of each query. A query about facts has the time 0."""


@runtime_checkable
class ForwardLooking(Protocol):
    """A ranker that tells the next event from one at a given time, and that takes times after the history's end."""

    def asking(self, upcoming: bool) -> Ranker:
        """The ranker of the next event, whenever it comes, or of an event at the query's time."""


def oriented(queries: Rows, side: Side, inverse_bit: int) -> Rows:
    """Queries for an entity as (given entity, directed relation, asked entity, time)."""
    if side == "subject":
        return Rows(queries.object, backward(queries.relation, inverse_bit), queries.subject, queries.time)
    return queries._replace(relation=forward(queries.relation))


def ask(ranker: Ranker, history: History, queries: Rows, side: Side, use: Callable[[Ints, Ranking], T]) -> list[T]:
    """Rank `side` chunk by chunk, and hand each chunk's positions and ranking to `use`."""
    queries = history.as_known(queries.having(side, np.full(queries.size, OPEN, np.int32)))
    order = np.argsort(queries.time, kind="stable")

    def work(chunk: slice) -> T:
        which = order[chunk]
        if side == "relation" and not ranker.ranks_relations:
            return use(which, _rank_relations(ranker, history, queries.take(which)).checked())
        return use(which, ranker.rank(history, queries.take(which), side).checked())

    size = int(np.clip(DENSE_SCORES // history.entities, 1, 1024)) if ranker.dense else _SPARSE_CHUNK
    return list(cluster_map(work, chunks(queries.size, size), "Ranking", threads=not ranker.dense))


def log_probabilities(ranker: Ranker, history: History, rows: Rows, side: Side) -> Floats:
    """For each row, the score of its own value on `side`."""
    truth = getattr(history.as_known(rows), side)
    parts = ask(ranker, history, rows, side, lambda at, ranking: (at, ranking.score_of(truth[at], truth[at] >= 0)))
    scores = np.empty(rows.size, np.float32)
    for which, found in parts:
        scores[which] = found
    return scores


def _rank_relations(ranker: Ranker, history: History, queries: Rows) -> Ranking:
    """By Bayes' rule: P(r | s, o) ∝ P(r | s) · P(o | s, r), with P(r | s) from smoothed counts."""
    index = history.index
    scores = np.full((queries.size, history.relations), -np.inf, np.float32)
    for q, (subject, _, target, time) in enumerate(zip(*(column.tolist() for column in queries), strict=True)):
        relations = np.flatnonzero(history.known_ids["relation"].first_seen < time).astype(np.int32)
        if not len(relations):
            continue
        own, overall = (
            np.array([np.ptp(before(*chains[:2], key(entity, forward(r), OPEN), time)) for r in relations.tolist()])
            for chains, entity in ((index.by_role, subject), (index.by_relation, OPEN))
        )
        joint = np.log(own + overall / overall.sum())
        if target >= 0:
            targets = np.full(len(relations), target, np.int32)
            each = Rows(np.full_like(targets, subject), relations, targets, np.full(len(relations), time))
            joint += log_probabilities(ranker, history, each, "object")
        scores[q, relations] = joint - np.logaddexp.reduce(joint)
    return Ranking.dense(scores)
