"""From a cause as the user gives it, by name or by its properties, to a question in ids."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from foretell.base.errors import ForetellError, blaming
from foretell.data.reading import as_names, read_table
from foretell.data.rows import Side
from foretell.forecaster.queries import ResolvedQueries, as_series, resolve_names, resolve_one
from foretell.forecaster.questions import Unknown
from foretell.forecaster.store import EventStore
from foretell.tasks.effects.graph import CaseGraph, Cause
from foretell.tasks.effects.meanings import RelationNames, SpecialRelations, normalised_name, special_relations
from foretell.tasks.effects.question import MAX_PROPERTIES, EffectQuery, usual_properties

MAX_FACTS = 10_000


class ResolvedCause(NamedTuple):
    asked: ResolvedQueries
    graph: CaseGraph
    question: EffectQuery


def meanings_of(store: EventStore, names: RelationNames) -> SpecialRelations:
    """They are read anew after an update, which may bring a relation such as P279."""
    history = store.history
    return history.view(
        "meanings", lambda *_: special_relations(store.relations, names, history.inverse_bit), names, history.sizes
    )


def case_graph(store: EventStore, names: RelationNames, before: float = np.inf) -> CaseGraph:
    """The graph as of a time."""
    return CaseGraph.of(store.history, meanings_of(store, names), before)


def each_cause(causes: Any, relation: Any, time: Any) -> list[tuple[Any, Any, Any]]:
    """The cause, relation and time of each query, from one cause, a list of them, or a table."""
    if isinstance(causes, os.PathLike) or hasattr(causes, "columns"):
        table = read_table(causes)
        for name, keyword in (("relation", relation), ("time", time)):
            if name in table and keyword is not None:
                raise ForetellError(f"{name} is given both as a keyword and as a column of the queries.", name)
        named = next((name for name in ("cause", "subject") if name in table), None)
        rows = [(row, row.pop("relation", relation), row.pop("time", time)) for row in table.iter_rows(named=True)]
        return [(row[named] if named else row, *rest) for row, *rest in rows]
    several = isinstance(causes, Iterable) and not isinstance(causes, str | bytes | Mapping)
    return [(cause, relation, time) for cause in (causes if several else [causes])]


def resolve_cause(
    store: EventStore, settings: RelationNames, cause: Any, relation: Any, properties: Any, time: Any, unknown: Unknown
) -> ResolvedCause:
    described = isinstance(cause, Mapping)
    if cause is None or (described and all(value is None for value in cause.values())):
        raise ForetellError("Give a cause: the name of a known event, or the properties of a new one.", "cause")
    with blaming("cause", "subject"):
        asked = resolve_one(store, None if described else cause, None, None, time, unknown)
    graph = case_graph(store, settings, float(asked.rows.time[0]))
    names = _NameResolver(store, graph, asked, unknown)
    if described:
        with blaming("cause", "a property's name", *map(str, cause)):
            facts = [
                (link, value)
                for name, values in cause.items()
                if values is not None
                for link in names.relations("a property's name", name)
                for value in names.find("object", str(name), values)
            ]
        known = Cause.described(facts)
    else:
        known = graph.cause(int(asked.rows.subject[0]))

    link = graph.meanings.causal if relation is None else tuple(dict.fromkeys(names.relations("relation", relation)))
    if relation is None and not link:
        raise ForetellError(
            "No relation in the data is known to lead from a cause to its effect. Name one with relation, or fit with "
            "the setting has_effect.",
            "relation",
        )
    if not link or not len(graph.links(link).causes):
        through = "a causal relation" if relation is None else repr(relation)
        raise ForetellError(
            f"There is no past case: nothing that is reached through {through} has a property.", "relation"
        )
    if properties is None:
        wanted = usual_properties(graph, known, link)
    else:
        wanted = np.array(list(dict.fromkeys(names.relations("properties", properties))), np.int32)
        if not 0 < len(wanted) <= MAX_PROPERTIES:
            raise ForetellError(
                f"properties must name 1 to {MAX_PROPERTIES:,} relations that the data has.", "properties"
            )
    question = EffectQuery(known, link, wanted, properties_given=properties is not None)
    return ResolvedCause(replace(asked, fallback=asked.fallback | names.missed), graph, question)


class _NameResolver:
    """Looks names up as of the question's time, and notes whether it has left an unknown one out."""

    def __init__(self, store: EventStore, graph: CaseGraph, asked: ResolvedQueries, unknown: Unknown) -> None:
        self.store, self.meanings, self.tick, self.unknown = store, graph.meanings, asked.rows.time, unknown
        self.missed = False

    def find(self, side: Side, option: str, given: Any) -> list[int]:
        found = []
        for name in self._texts(option, given):
            (which,) = resolve_names(self.store, side, [name], self.tick, self.unknown, option).tolist()
            self.missed |= which < 0
            found += [which] * (which >= 0)
        return found

    def relations(self, option: str, given: Any) -> list[int]:
        """Directed relations. One with a known meaning may go by any of its usual names."""
        found = []
        for name in self._texts(option, given):
            meant = self.meanings.spoken.get(normalised_name(name))
            if meant is not None and self.store.relations.find(name) < 0:
                found.append(meant)
            else:
                found += map(self.meanings.directed, self.find("relation", option, name))
        return found

    @staticmethod
    def _texts(option: str, given: Any) -> list[str]:
        if isinstance(given, Mapping):
            raise ForetellError(f"{option} takes one plain value or a list of them.", option)
        with blaming(option):
            texts = as_names(as_series(option, given)).drop_nulls().to_list()
        if len(texts) > MAX_FACTS:
            raise ForetellError(f"{option} has more than {MAX_FACTS:,} values, which is the limit.", option)
        return texts
