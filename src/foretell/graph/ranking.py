"""`Ranking`: a model's answer to a batch of queries, and the one routine that picks its best."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints
from foretell.base.errors import ForetellError
from foretell.graph.history import KnownIds

PADDING = -1
DENSE_SCORES = 2**22
"""How many scores over all entities are held at once."""

Allowed = Callable[[Ints, Ints], Bools]
"""Given query positions [Q] and ids [Q, P], which of the ids may be answers."""


class Ranking(NamedTuple):
    """Log-probabilities over everything known at each query's time.

    A sparse model lists some ids, and all other known ids share `floor`. A dense model lists every id, in
    order. Padding, and ids that are not known at the time, score −inf.
    """

    ids: Ints
    """[Q, P] int32."""
    scores: Floats
    """[Q, P] float32."""
    floor: Floats
    """[Q] float32."""

    @classmethod
    def dense(cls, scores: Floats) -> "Ranking":
        ids = np.broadcast_to(np.arange(scores.shape[1], dtype=np.int32), scores.shape)
        return cls(ids, scores, np.full(len(scores), -np.inf, np.float32))

    @property
    def is_dense(self) -> bool:
        """Whether it came from `dense`."""
        return self.ids.strides[0] == 0 and not self.ids.flags.writeable

    def checked(self) -> "Ranking":
        if np.isnan(self.scores.max(initial=0)) or np.isnan(self.floor).any():
            raise ForetellError("The model gave a score that is not a number.")
        return self

    def score_of(self, ids: Ints, known: Bools) -> Floats:
        """The score of one id for each query."""
        listed = self.ids == ids[:, None]
        own = self.scores[np.arange(len(ids)), listed.argmax(axis=1)]
        return np.where(known, np.where(listed.any(axis=1), own, self.floor), -np.inf)


class TopK(NamedTuple):
    """Answers, by query and then by rank."""

    query: Ints
    id: Ints
    score: Floats

    @classmethod
    def joined(cls, parts: Iterable["TopK"]) -> "TopK":
        """The answers to different queries, as one."""
        none = cls(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))
        query, ids, scores = map(np.concatenate, zip(none, *parts, strict=True))
        order = np.argsort(query, kind="stable")
        return cls(query[order], ids[order], scores[order])


def top_k(ranking: Ranking, k: int, known_ids: KnownIds, times: Floats, allowed: Allowed | None = None) -> TopK:
    """Up to k known, allowed ids for each query, by score and then by id."""
    queries = np.arange(len(times))
    scores = ranking.scores
    if allowed is not None:
        scores = np.where(allowed(queries, ranking.ids), scores, np.float32(-np.inf))
    ids, scores = _top(ranking.ids, scores, k)
    last = scores[:, -1] if scores.shape[1] == k else np.full(len(times), -np.inf)
    short = np.flatnonzero((ranking.floor >= last) & (ranking.floor > -np.inf))
    if len(short):
        k = min(k, known_ids.size)
        fill = np.full((len(times), k), PADDING, np.int32)
        for query in short.tolist():
            found = _unlisted(ranking.ids[query], k, known_ids, times[query], query, allowed)
            fill[query, : len(found)] = found
        fill_scores = np.where(fill >= 0, ranking.floor[:, None], np.float32(-np.inf))
        ids, scores = _top(np.hstack([ids, fill]), np.hstack([scores, fill_scores]), k)
    real = scores > -np.inf
    return TopK(np.nonzero(real)[0], ids[real], scores[real])


def _top(ids: Ints, scores: Floats, k: int) -> tuple[Ints, Floats]:
    # The bits of a float that is not negative sort as an integer, so one key holds both score and id.
    keys = np.abs(np.minimum(scores, 0, dtype=np.float32)).view(np.int32).astype(np.int64)
    keys <<= 32
    keys |= ids.view(np.uint32)
    if k < keys.shape[1]:
        keys.partition(k, axis=1)
    keys = np.sort(keys[:, :k], axis=1)
    return keys.astype(np.int32), -(keys >> 32).astype(np.int32).view(np.float32)


def _unlisted(listed: Ints, k: int, known_ids: KnownIds, time: float, query: int, allowed: Allowed | None) -> Ints:
    """The lowest k ids that are known and allowed but not listed."""
    reach = k + len(listed)
    while True:
        free = known_ids.first_seen[:reach] < time
        free[listed[(listed >= 0) & (listed < reach)]] = False
        ids = np.flatnonzero(free).astype(np.int32)
        if allowed is not None:
            ids = ids[allowed(np.array([query]), ids[None])[0]]
        if len(ids) >= k or reach >= known_ids.size:
            return ids[:k]
        reach *= 4
