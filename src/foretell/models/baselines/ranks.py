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
from foretell.graph.directed import forward, inverse, relation_id
from foretell.graph.history import History
from foretell.graph.id_set import CAPACITY, admit, clear, id_set_size, member, new_id_set
from foretell.graph.index import key, pair_key, triple_key
from foretell.graph.ranking import PADDING, Ranking
from foretell.models.baselines.settings import Frequency, Popularity, Recency
from foretell.tasks.fitting import FitJob
from foretell.tasks.predict.calibration import SoftmaxCalibration
from foretell.tasks.predict.ranker import oriented

_LATEST = CAPACITY // 4  # how many of a chain's latest events put values forward

Rule = Literal["recency", "frequency", "popularity"]
_RULES: dict[type, Rule] = {Recency: "recency", Frequency: "frequency", Popularity: "popularity"}


@dataclass(frozen=True)
class BaselineRanks:
    dense: ClassVar[bool] = False
    ranks_relations: ClassVar[bool] = True

    rule: Rule
    entities: SoftmaxCalibration
    relations: SoftmaxCalibration

    @classmethod
    def fit(cls, settings: Recency | Frequency | Popularity, job: FitJob) -> Self:
        _, valid, history = job.split()
        raw = cls(_RULES[type(settings)], SoftmaxCalibration(), SoftmaxCalibration())
        return replace(
            raw,
            entities=SoftmaxCalibration.fit(raw._score, history, valid, ("object", "subject")),
            relations=SoftmaxCalibration.fit(raw._score, history, valid, ("relation",)),
        )

    def rank(self, history: History, queries: Rows, side: Side) -> Ranking:
        calibration = self.relations if side == "relation" else self.entities
        return calibration.apply(self._score(history, queries, side), history, queries, side)

    def _score(self, history: History, queries: Rows, side: Side) -> Ranking:
        """Minus the logarithm of each value's mean rank under the rule."""
        index = history.index
        if side == "relation":
            chains = (index.by_pair, index.by_entity, index.all_events, index.by_triple, index.by_relation)
        else:
            chains = (index.by_role, index.by_entity, index.by_relation, index.by_triple, index.by_role)
            queries = oriented(queries, side, index.inverse_bit)
        ids, keys = _sort_keys(chains, queries, index.inverse_bit, self.rule == "recency", self.rule != "popularity")
        order = np.lexsort(keys[::-1], axis=1)
        ids, keys = np.take_along_axis(ids, order, 1), np.take_along_axis(keys, order[None], 2)
        begins = np.ones((len(ids), ids.shape[1] + 1), bool)
        begins[:, 1:-1] = (keys[..., 1:] != keys[..., :-1]).any(axis=0)
        places = np.arange(ids.shape[1] + 1)
        first = np.maximum.accumulate(np.where(begins, places, 0), axis=1)[:, :-1]
        after = np.minimum.accumulate(np.where(begins, places, len(places))[:, ::-1], axis=1)[:, -2::-1]
        floor = ((ids >= 0).sum(axis=1) + 1 + history.known_ids[side].count(queries.time)) / 2
        return Ranking(ids, -np.log((first + after + 1) / 2, dtype=np.float32), -np.log(floor, dtype=np.float32))


@kernel
def _sort_keys(
    chains: tuple[Chains, ...], queries: Rows, inverse_bit: int, recent: bool, own: bool
) -> tuple[Ints, Floats]:
    """Values [Q, P] and their keys [3, Q, P], lowest first: for the query, for the entity, for everyone."""
    size = len(queries.time)
    ids = np.empty((size, 3 * _LATEST), np.int32)
    keys = np.empty((3, size, 3 * _LATEST))
    counts = np.zeros(size, np.int64)
    members = new_id_set()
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
                value = relation_id(entries[at].relation) if for_relation else entries[at].other
                place = admit(members, value)
                if place == counts[q]:
                    counts[q] += 1
                    keys[0, q, place] = keys[1, q, place] = np.inf if recent else 0
                    if level == 0:
                        triple = (entity, forward(value), other) if for_relation else (entity, relation + 0, value)
                        low, high = before(triples.slots, triples.entries, triple_key(*triple, inverse_bit), time)
                        if high > low:
                            keys[0, q, place] = -triples.entries[high - 1].time if recent else low - high
                if level == 1:
                    keys[1, q, place] = min(keys[1, q, place], -entries[at].time) if recent else keys[1, q, place] - 1
        for place in range(id_set_size(members)):
            ids[q, place] = value = member(members, place)
            pattern = (
                key(OPEN, forward(value), OPEN) if for_relation else key(value, inverse(relation, inverse_bit), OPEN)
            )
            low, high = before(popular.slots, popular.entries, pattern, time)
            keys[2, q, place] = low - high
        clear(members)
    width = max(counts.max(), 1)
    for q in range(size):
        for place in range(counts[q], width):
            ids[q, place] = PADDING
            keys[0, q, place] = keys[1, q, place] = keys[2, q, place] = np.inf
    return ids[:, :width], keys[:, :, :width]
