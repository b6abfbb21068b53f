"""The two baselines of `effects`, which only count."""

import numpy as np

from foretell.graph.ranking import PADDING, Ranking
from foretell.tasks.effects.graph import CaseGraph
from foretell.tasks.effects.question import EffectQuery

_MOST = 4096  # effects of the cause, and values of each
_TIER = 2**32  # outweighs any count


def by_counting(graph: CaseGraph, question: EffectQuery, k: int, own: bool) -> Ranking:
    """Order each property's values by how many of the link's effects have them, and then by how many entities do.

    With `own`, the values of the cause's other effects come first, by their number, and then those of the
    cause itself that some effect has had under the property. The scores are no probabilities.
    """
    cause, link, properties, _ = question
    siblings = graph.neighbours(np.array(cause.entity), np.array(link), _MOST * own)[1]
    ids, scores = np.full((len(properties), k), PADDING, np.int32), np.full((len(properties), k), -np.inf, np.float32)
    for place, relation in enumerate(properties.tolist()):
        usual = graph.values_of_effects(link, relation)
        votes = graph.neighbours(siblings, np.array(relation), _MOST)[1]
        mine = np.intersect1d(cause.values[graph.is_property[cause.relations] & own], usual.ids)
        parts = (votes, mine, usual.ids, graph.values(relation).ids[:k])
        values, which = np.unique(np.concatenate(parts), return_inverse=True)
        weights = (np.full(len(votes), 2 * _TIER), np.full(len(mine), _TIER), usual.counts, np.zeros(len(parts[3])))
        overall = graph.runs(values, np.array(graph.inverse(relation)))[1]
        keys = np.stack([overall, np.bincount(which, np.concatenate(weights))])
        best = np.lexsort(-keys)[:k]
        level = np.cumsum(np.diff(keys[:, best], prepend=-1).any(axis=0), dtype=np.int64)
        ids[place, : len(best)], scores[place, : len(best)] = values[best], -level
    return Ranking(ids, scores, np.full(len(ids), -np.inf, np.float32))
