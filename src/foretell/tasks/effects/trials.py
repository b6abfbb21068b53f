"""Trials are questions with known answers: effects that are held out of the graph, with all of their facts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Ints
from foretell.data.rows import Rows
from foretell.graph.directed import forward
from foretell.tasks.effects.graph import CaseGraph, canonical_rows
from foretell.tasks.effects.paths import first_per_group
from foretell.tasks.effects.question import MAX_PROPERTIES, EffectQuery

_FOLDS = 10  # so at most a tenth of the effects are held out at a time
_CAUSES_EACH = 4  # of one effect's connections become trials


class HeldOutEffect(NamedTuple):
    """One connection, and the facts of its effect in order of relation."""

    cause: int
    link: int
    effect: int
    relations: Ints
    values: Ints

    def question(self, graph: CaseGraph) -> EffectQuery:
        """The query for this effect, which names its properties and gives none of their values."""
        return EffectQuery(graph.cause(self.cause), (self.link,), np.unique(self.relations))


def held_out(graph: CaseGraph, rows: Rows, connections: Rows | None = None) -> list[HeldOutEffect]:
    """A trial for each connection whose effect has properties among `rows`, which were kept out of the graph.

    Unless they are given, the connections are those of `rows` that lead to an entity which the graph lacks.
    """
    rows = canonical_rows(rows, graph.meanings)
    causal = np.isin(forward(rows.relation), graph.meanings.causal)
    if connections is None:
        leading = causal if causal.any() else graph.degrees[rows.subject] > 0
        connections = rows.take(leading & (graph.degrees[rows.object] == 0))
    else:
        connections = canonical_rows(connections, graph.meanings)
    subjects, relations, values = np.unique(np.stack(rows.take(~causal)[:3]), axis=1)
    trials = []
    for cause, link, effect in np.unique(np.stack(connections[:3]), axis=1).T.tolist():
        low, high = np.searchsorted(subjects, np.array([effect, effect + 1], subjects.dtype))
        if high > low:
            high = low + np.searchsorted(
                relations[low:high], np.unique(relations[low:high])[:MAX_PROPERTIES][-1], "right"
            )
            trials.append(HeldOutEffect(cause, forward(link), effect, forward(relations[low:high]), values[low:high]))
    return trials


def _hold_out(graph: CaseGraph, effects: Ints, links: Ints) -> tuple[CaseGraph, list[HeldOutEffect]]:
    """The graph without `effects`, and a trial for each connection that led to one through any of `links`."""
    rest = graph.without(effects)
    trials = []
    for effect in effects.tolist():
        whole = graph.cause(effect)
        _, relations, others = whole.only(rest.degrees[whole.values] > 0)
        facts = np.flatnonzero(graph.is_property[relations])[:MAX_PROPERTIES]
        if len(facts):
            inward = graph.inverse(relations)
            trials += [
                HeldOutEffect(int(others[i]), int(inward[i]), effect, relations[facts], others[facts])
                for i in np.flatnonzero(np.isin(inward, links))
            ]
    return rest, trials


def effects_in(graph: CaseGraph) -> tuple[Ints, Ints]:
    """The links to learn from (the causal ones, or all if these have no case), and the effects that they lead to."""
    entities = np.flatnonzero(graph.has_property)
    places, relations = graph.relations_of(entities)
    inward = graph.inverse(relations)
    links = np.array(graph.meanings.causal, np.int32)
    if not np.isin(inward, links).any():
        links = forward(np.arange(graph.relations, dtype=np.int32))
    return links, np.unique(entities[places[np.isin(inward, links)]])


def trial_folds(graph: CaseGraph, most: int, seed: int) -> Iterator[tuple[CaseGraph, list[HeldOutEffect]]]:
    """Up to `most` trials from the graph itself, in folds, each with the graph that lacks its effects."""
    rng = np.random.default_rng(seed)
    links, effects = effects_in(graph)
    effects = rng.permutation(effects)
    inward = graph.degrees[effects] - graph.outdegrees[effects] * graph.edges.inverse_bit
    needed = np.searchsorted(np.cumsum(np.minimum(inward, _CAUSES_EACH)), 1.2 * most) + 1
    size = -(-len(effects) // _FOLDS)
    effects = effects[: most if len(links) == len(graph.meanings.causal) else needed]
    for fold in np.array_split(effects, -(-len(effects) // size)) if size else ():
        rest, trials = _hold_out(graph, fold, links)
        owners = np.array([trial.effect for trial in trials], np.int64)
        chosen = first_per_group(owners, np.lexsort((rng.random(len(trials)), owners)), _CAUSES_EACH)
        chosen = np.sort(rng.permutation(chosen)[:most])
        most -= len(chosen)
        if len(chosen):
            yield rest, [trials[i] for i in chosen]
        if not most:
            return
