"""`CaseGraph`: the facts as of one time, with cached look-ups for `effects`."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from foretell.base.arrays import Bools, Ints, paired, parted, spans
from foretell.base.kernels import kernel
from foretell.data.rows import UNKNOWN, Rows
from foretell.graph.adjacency import ABSENT, Adjacency, adjacency, adjacency_of, edges_along, find_edges
from foretell.graph.directed import forward, inverse, is_backward, relation_id
from foretell.graph.history import History
from foretell.tasks.effects.meanings import SpecialRelations

T = TypeVar("T")


_VALUES_EACH = 256  # of one entity's relations
_FACTS = 2**15  # of one entity
_CASES = 2048  # of a link are counted


class Cause(NamedTuple):
    """An event by its facts, which are sorted by directed relation and then by value."""

    entity: int
    """UNKNOWN for an event that the graph does not hold."""
    relations: Ints
    values: Ints

    @classmethod
    def described(cls, facts: list[tuple[int, int]]) -> "Cause":
        relations, values = np.array(sorted(set(facts)), np.int32).reshape(-1, 2).T.copy()
        return cls(UNKNOWN, relations, values)

    def only(self, keep: Bools) -> "Cause":
        return Cause(self.entity, self.relations[keep], self.values[keep])


class PropertyValues(NamedTuple):
    """The values of a property, the most frequent first."""

    ids: Ints
    counts: Ints
    holders: int
    """How many have the property at all."""


class CausalLinks(NamedTuple):
    """All cases of a link. The effects of causes[i] are effects[starts[i] : starts[i + 1]]."""

    causes: Ints
    starts: Ints
    effects: Ints

    def place_of(self, entity: int) -> Ints:
        """The entity's place among the causes, or none."""
        return np.arange(*np.searchsorted(self.causes, np.array([entity, entity + 1], np.int32)))

    def sample(self, places: Ints, most: int) -> tuple[Ints, Ints]:
        """Up to `most` effects of each of the causes at `places`: which of those it belongs to, and the effect."""
        which, cases = sample_spans(self.starts[places], self.starts[places + 1] - self.starts[places], most)
        return which, self.effects[cases]


class CaseGraph:
    def __init__(self, edges: Adjacency, meanings: SpecialRelations, relations: int) -> None:
        self.edges = edges
        self.meanings = meanings
        self.relations = relations
        self.directions = np.arange(forward(relations) + 1, dtype=np.int32)
        """Every directed relation, and one more."""
        self._cache: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, history: History, meanings: SpecialRelations, before: float = np.inf) -> "CaseGraph":
        """The graph of what happened strictly before a time. The last one asked for is cached."""
        before = np.inf if before > history.latest else before

        def build(*_: object) -> CaseGraph:
            if not meanings.restated:
                return cls(adjacency(history, before).packed(), meanings, history.relations)
            rows = canonical_rows(history.rows.take(history.rows.time < before), meanings)
            return cls(adjacency_of(rows, history.entities, history.inverse_bit), meanings, history.relations)

        return history.view("case graph", build, before, meanings, history.sizes)

    def without(self, entities: Ints) -> "CaseGraph":
        """The graph as it would be if these entities had never been heard of."""
        kept = np.ones(self.edges.entities, bool)
        kept[entities] = False
        edges = self.edges.only(np.repeat(kept, self.degrees) & kept[self.edges.others])
        return CaseGraph(edges, self.meanings, self.relations)

    def inverse(self, directed: T) -> T:
        """Directed relations, from their other end."""
        return inverse(directed, self.edges.inverse_bit)

    def cached(self, name: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, computed on first use."""
        if name not in self._cache:
            self._cache[name] = make()
        return self._cache[name]

    @cached_property
    def degrees(self) -> Ints:
        return np.diff(self.edges.starts)

    @cached_property
    def outdegrees(self) -> Ints:
        outward = np.concatenate([[0], np.cumsum(~is_backward(self.edges.relations))])
        return np.diff(outward[self.edges.starts])

    @cached_property
    def size(self) -> int:
        """How many entities have a fact."""
        return max(1, int(np.count_nonzero(self.degrees)))

    @cached_property
    def _relations_by_entity(self) -> tuple[Ints, Ints]:
        """The distinct directed relations of each entity, as starts [entities + 1] and relations."""
        relations, starts = self.edges.relations, self.edges.starts
        begins = np.ones(len(relations) + 1, bool)
        begins[1:-1] = relations[1:] != relations[:-1]
        begins[starts] = True
        begins_at = np.flatnonzero(begins[:-1])
        return np.searchsorted(begins_at, starts), relations[begins_at]

    @cached_property
    def holders(self) -> Ints:
        """How many entities have each directed relation."""
        return np.bincount(self._relations_by_entity[1], minlength=len(self.directions))

    @cached_property
    def is_property(self) -> Bools:
        """For each directed relation, whether it describes its subject. Causal ones do not."""
        describes = ~is_backward(self.directions)
        describes[list(self.meanings.causal)] = False
        return describes

    def relations_of(self, entities: Ints) -> tuple[Ints, Ints]:
        """Pairs of a place in `entities` and a directed relation that this entity has."""
        starts, relations = self._relations_by_entity
        lengths = starts[entities + 1] - starts[entities]
        return np.repeat(np.arange(len(entities)), lengths), relations[spans(starts[entities], lengths)]

    def properties_of(self, entities: Ints) -> tuple[Ints, Ints]:
        """Those pairs of `relations_of` whose relation is a property."""
        places, relations = self.relations_of(entities)
        keep = self.is_property[relations]
        return places[keep], relations[keep]

    def cause(self, entity: int) -> Cause:
        """An entity's facts in both directions. A hub keeps an evenly spaced sample under each relation."""
        if entity < 0:
            return Cause.described([])
        starts, relations = self._relations_by_entity
        lows, lengths = self.runs(np.array(entity), relations[starts[entity] : starts[entity + 1]])
        edges = sample_spans(lows, lengths, min(_VALUES_EACH, _FACTS // max(len(lows), 1) + 1))[1]
        return Cause(entity, self.edges.relations[edges], self.edges.others[edges])

    def runs(self, entities: Ints, relations: Ints) -> tuple[Ints, Ints]:
        """The first edge, and the number of edges, of each entity along its relation. The two broadcast."""
        both = np.broadcast(entities, relations)
        pairs = np.empty((2, *both.shape), np.int32)
        pairs[0], pairs[1] = entities, relations
        lows, lengths = _runs(self.edges, pairs.reshape(2, -1))
        return lows.reshape(both.shape), lengths.reshape(both.shape)

    def holds(self, entities: Ints, relations: Ints, values: Ints) -> Bools:
        """Whether each of these facts, in parallel int32 arrays, is in the graph."""
        return find_edges(self.edges, entities, relations, values) != ABSENT

    def neighbours(self, entities: Ints, relations: Ints, most: int) -> tuple[Ints, Ints]:
        """Up to `most` neighbours for each pair that `runs` takes: the pair's flat place, and the neighbour."""
        lows, lengths = self.runs(entities, relations)
        places, edges = sample_spans(lows.ravel(), lengths.ravel(), most)
        return places, self.edges.others[edges]

    def values(self, relation: int) -> PropertyValues:
        """The values of a property among all entities."""

        def count() -> PropertyValues:
            return _counted(self.edges.others[self.edges.relations == relation], self.holders[relation])

        return self.cached(("values", relation), count)

    def values_of_effects(self, link: tuple[int, ...], relation: int) -> PropertyValues:
        """The values of a property among the link's effects, once for each case, or for a sample of thousands."""

        def count() -> PropertyValues:
            case, values = self.neighbours(
                even_sample(self.links(link).effects, _CASES), np.array(relation), _VALUES_EACH
            )
            return _counted(values, np.count_nonzero(np.diff(case, prepend=-1)))

        return self.cached(("values", link, relation), count)

    def links(self, link: tuple[int, ...]) -> CausalLinks:
        """The cases under any of these directed relations whose effect has a fact of its own."""

        def gather() -> CausalLinks:
            edges = np.concatenate([np.flatnonzero(self.edges.relations == relation) for relation in link])
            causes, effects = np.searchsorted(self.edges.starts, edges, "right") - 1, self.edges.others[edges]
            sources, effects = parted(
                np.unique(paired(causes, effects)[(causes != effects) & self.has_property[effects]])
            )
            distinct, starts = np.unique(sources, return_index=True)
            return CausalLinks(distinct.astype(np.int32), np.append(starts, len(effects)), effects)

        return self.cached(("links", link), gather)

    @cached_property
    def has_property(self) -> Bools:
        """Whether each entity has a property."""
        starts, relations = self._relations_by_entity
        return np.diff(np.concatenate([[0], np.cumsum(self.is_property[relations])])[starts]) > 0


def canonical_rows(rows: Rows, meanings: SpecialRelations) -> Rows:
    """Rows with each causal fact under the one relation that keeps its kind, from cause to effect."""
    directed = forward(rows.relation)
    for relation, kept in meanings.restated.items():
        directed[rows.relation == relation] = kept
    back = is_backward(directed)
    subject, other = np.where(back, rows.object, rows.subject), np.where(back, rows.subject, rows.object)
    return Rows(subject, relation_id(directed), other, rows.time)


def sample_spans(starts: Ints, lengths: Ints, most: int) -> tuple[Ints, Ints]:
    """Up to `most` evenly spaced places in each span: the span's number, and the place."""
    taken = np.minimum(lengths, most)
    span = np.repeat(np.arange(len(starts)), taken)
    if lengths.max(initial=0) <= most:
        return span, spans(starts, lengths)
    return span, starts[span] + spans(np.zeros_like(starts), taken) * lengths[span] // taken[span]


def even_sample(items: Ints, most: int) -> Ints:
    """Up to `most` evenly spaced items."""
    return items if len(items) <= most else items[np.arange(most) * len(items) // most]


def _counted(values: Ints, holders: int | np.integer[Any]) -> PropertyValues:
    ids, counts = np.unique(values, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return PropertyValues(ids[order], counts[order], int(holders))


@kernel
def _runs(graph: Adjacency, pairs: Ints) -> tuple[Ints, Ints]:
    lows, lengths = np.empty(pairs.shape[1], np.int64), np.empty(pairs.shape[1], np.int64)
    for i in range(len(lows)):
        lows[i], high = edges_along(graph, pairs[0, i], pairs[1, i])
        lengths[i] = high - lows[i]
    return lows, lengths
