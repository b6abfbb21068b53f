"""`nearest`: which entities are alike."""

from typing import Any

import numpy as np
import polars as pl

from foretell.base.arrays import ranks_within
from foretell.base.errors import blaming, choose, whole_number
from foretell.base.threads import chunks
from foretell.data.events import NAMES
from foretell.data.rows import OPEN
from foretell.forecaster.fitted import FittedModel
from foretell.forecaster.queries import resolve
from foretell.forecaster.questions import End, Names
from foretell.graph.ranking import DENSE_SCORES, Ranking, TopK, top_k
from foretell.tasks.similarity import EventProfiles


class NearestMethods(FittedModel):
    def nearest(self, name: Names, k: int = 10, *, relation: Any = None, side: End = "subject") -> pl.DataFrame:
        """For one `name` or a list, the `k` other entities that are most like it, with their `distance`.

        A model with embeddings compares those. Any other compares the entities' partners and sets, in all events so
        far, and lists only entities that share something with it. Its distances run from 0 to √2.

        Args:
            name: One entity or several.
            relation: Compare only as far as this relation goes.
            side: Which kind of entity is meant, where subjects and objects are separate kinds.
        """
        store, k = self.store, whole_number("k", k)
        with blaming("name", choose("side", side, NAMES[::2])):
            asked = resolve(store, None, {side: name, "relation": relation})
            asked.require(side)
        given, times, history = getattr(asked.rows, side), asked.rows.time, store.history
        embedded = (part.embed(history, np.inf) for part in self.parts.values() if hasattr(part, "embed"))
        vectors = next(embedded, EventProfiles(history))
        planes = np.where((asked.rows.relation == OPEN) | (relation is None), OPEN, asked.rows.relation)
        found = []
        for chunk in chunks(len(given), max(DENSE_SCORES // history.entities, 1)):
            scores = vectors.closeness(given[chunk], planes[chunk])
            scores[:, history.known_ids[side].first_seen == np.inf] = -np.inf
            scores[np.arange(len(scores)), given[chunk]] = -np.inf
            top = top_k(Ranking.dense(scores), k, history.known_ids[side], times[chunk])
            found.append(top._replace(query=top.query + chunk.start))
        query, ids, closeness = TopK.joined(found)
        return pl.DataFrame(
            [
                pl.Series("query", query),
                pl.Series("rank", ranks_within(query)),
                store.names(side, given[query]).alias("name"),
                store.names(side, ids).alias("neighbour"),
                pl.Series("distance", np.sqrt(np.abs(closeness), dtype=np.float64)),
                *(column.alias("neighbour_label") for column in store.labels(side, ids)),
            ]
        )
