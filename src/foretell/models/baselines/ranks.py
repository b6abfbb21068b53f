"""`predict` by recency, frequency or popularity.

Recency and frequency order values by the events that match the whole query, break ties by the events that
the two entities have had under any relation, and then by popularity within the relation.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import kernel
from foretell.data.rows import OPEN, Rows, Side
from foretell.graph.chains import Chains, before
from foretell.graph.history import History
from foretell.graph.index import key, pair_key, triple_key
from foretell.graph.ranking import PADDING, Ranking
from foretell.graph.tally import CAPACITY, admit, clear, member, new_tally, tally_size
from foretell.models.baselines.settings import Frequency, Popularity, Recency
from foretell.models.calibration import Calibration
from foretell.models.contract import Job, oriented

_LATEST = CAPACITY // 4  # how many of a chain's latest events put values forward

Rule = Literal["recency", "frequency", "popularity"]
_RULES: dict[type, Rule] = {Recency: "recency", Frequency: "frequency", Popularity: "popularity"}


@dataclass(frozen=True)
class BaselineRanks:
    dense: ClassVar[bool] = False
    ranks_relations: ClassVar[bool] = True

    rule: Rule
    entities: Calibration
    relations: Calibration

    @classmethod
    def fit(cls, settings: Recency | Frequency | Popularity, job: Job) -> Self:
        _, valid, history = job.split()
        raw = cls(_RULES[type(settings)], Calibration(), Calibration())
        return replace(
            raw,
            entities=Calibration.fit(raw._score, history, valid, ("object", "subject")),
            relations=Calibration.fit(raw._score, history, valid, ("relation",)),
        )

    def rank(self, history: History, queries: Rows, side: Side) -> Ranking:
        calibration = self.relations if side == "relation" else self.entities
        return calibration.apply(self._score(history, queries, side), history, queries, side)

    def _score(self, history: History, queries: Rows, side: Side) -> Ranking:
        """Minus the logarithm of each value's mean rank under the rule."""
        index = history.index
        if side == "relation":
            chains = (index.pairs, index.entities, index.everything, index.triples, index.relations)
        else:
            chains = (index.roles, index.entities, index.relations, index.triples, index.roles)
            queries = oriented(queries, side, index.flip)
        ids, keys = _sort_keys(chains, queries, index.flip, self.rule == "recency", self.rule != "popularity")
        order = np.lexsort(keys[::-1], axis=1)
        ids, keys = np.take_along_axis(ids, order, 1), np.take_along_axis(keys, order[None], 2)
        begins = np.ones((len(ids), ids.shape[1] + 1), bool)
        begins[:, 1:-1] = (keys[..., 1:] != keys[..., :-1]).any(axis=0)
        places = np.arange(ids.shape[1] + 1)
        first = np.maximum.accumulate(np.where(begins, places, 0), axis=1)[:, :-1]
        after = np.minimum.accumulate(np.where(begins, places, len(places))[:, ::-1], axis=1)[:, -2::-1]
        floor = ((ids >= 0).sum(axis=1) + 1 + history.census[side].count(queries.time)) / 2
        return Ranking(ids, -np.log((first + after + 1) / 2, dtype=np.float32), -np.log(floor, dtype=np.float32))


@kernel
def _sort_keys(chains: tuple[Chains, ...], queries: Rows, flip: int, recent: bool, own: bool) -> tuple[Ints, Floats]:
    """Values [Q, P] and their keys [3, Q, P], lowest first: for the query, for the entity, for everyone."""
    size = len(queries.time)
    ids = np.empty((size, 3 * _LATEST), np.int32)
    keys = np.empty((3, size, 3 * _LATEST))
    counts = np.zeros(size, np.int64)
    tally = new_tally()
    triples, popular = chains[3], chains[4]
    for q in range(size):
        entity, relation, other, time = (
            queries.subject[q],
            queries.relation[q],
            queries.object[q],
            queries.time[q],
        )
        for_relation = relation == OPEN
        for level in range(0 if own else 2, 3):
            if level == 0:
                pattern = pair_key(entity, other) if for_relation else key(entity, relation, OPEN)
            else:
                pattern = key(entity, OPEN, OPEN) if level == 1 else key(OPEN, relation, OPEN)
            entries = chains[level].entries
            start, end = before(chains[level].slots, entries, pattern, time)
            for at in range(end - 1, max(start, end - (_LATEST // 4 if own and level == 2 else _LATEST)) - 1, -1):
                value = entries[at].relation >> 1 if for_relation else entries[at].other
                place = admit(tally, value)
                if place == counts[q]:
                    counts[q] += 1
                    keys[0, q, place] = keys[1, q, place] = np.inf if recent else 0
                    if level == 0:
                        triple = (entity, 2 * value, other) if for_relation else (entity, relation + 0, value)
                        low, high = before(triples.slots, triples.entries, triple_key(*triple, flip), time)
                        if high > low:
                            keys[0, q, place] = -triples.entries[high - 1].time if recent else low - high
                if level == 1:
                    keys[1, q, place] = min(keys[1, q, place], -entries[at].time) if recent else keys[1, q, place] - 1
        for place in range(tally_size(tally)):
            ids[q, place] = value = member(tally, place)
            pattern = key(OPEN, 2 * value, OPEN) if for_relation else key(value, relation ^ flip, OPEN)
            low, high = before(popular.slots, popular.entries, pattern, time)
            keys[2, q, place] = low - high
        clear(tally)
    width = max(counts.max(), 1)
    for q in range(size):
        for place in range(counts[q], width):
            ids[q, place] = PADDING
            keys[0, q, place] = keys[1, q, place] = keys[2, q, place] = np.inf
    return ids[:, :width], keys[:, :, :width]
