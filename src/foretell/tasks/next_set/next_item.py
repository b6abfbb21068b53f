"""A set model as the answer to "which object is next, whenever it comes".

The next event is one of the next set's, so an item's chance is its chance of being in that set, over the set's expected
size. Where sets hold one item, the two are equal.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from foretell.data.rows import OPEN, Rows, Side
from foretell.graph.history import History
from foretell.graph.ranking import Allowed, Ranking, TopK
from foretell.tasks.next_set.asking import clip_chances, next_items, possible
from foretell.tasks.next_set.protocol import SetForecaster


def next_item(model: SetForecaster, history: History, queries: Rows, k: int, allowed: Allowed | None = None) -> TopK:
    """Up to k objects for each subject and relation (or OPEN), with the log-probability that each is the next."""
    barred = None if allowed is None else lambda which, items: ~allowed(which, items)
    found, sizes = next_items(model, history, queries, k, barred)
    return found._replace(score=found.score - np.log(np.maximum(sizes, 1), dtype=np.float32)[found.query])


@dataclass(frozen=True)
class NextItemRanker:
    """The same chances for every entity, as a `Ranker` of objects. A query costs as much as there are entities."""

    model: SetForecaster
    dense: ClassVar[bool] = True
    ranks_relations: ClassVar[bool] = False

    def rank(self, history: History, queries: Rows, side: Side = "object") -> Ranking:
        queries = queries._replace(relation=np.maximum(queries.relation, OPEN))
        inclusion, catalogue = self.model.include(history, queries), self.model.catalogue
        everyone = np.arange(history.entities, dtype=np.int32)
        segments, which = np.unique(catalogue.segments(queries.relation), return_inverse=True)
        chances = catalogue.weight(segments, everyone[None])[which] * inclusion.scale[:, None]
        query, place = np.nonzero(inclusion.items >= 0)
        chances[query, inclusion.items[query, place]] = inclusion.chances[query, place]
        scores = np.log(clip_chances(chances)) - np.log(np.maximum(inclusion.size, 1), dtype=np.float32)[:, None]
        standing = queries._replace(time=history.as_of(queries.time))
        scores[~possible(history, standing, np.broadcast_to(everyone, scores.shape))] = -np.inf
        return Ranking.dense(scores)
