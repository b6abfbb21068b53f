"""`Adjacency`: the distinct facts of a history as sorted edges, each seen from both of its ends.

Relations are directed, as `graph.directed` defines.
"""

from typing import NamedTuple, Self

import numpy as np

from foretell.base.arrays import Array, Bools, Ints, grown, spans
from foretell.base.kernels import kernel, lean_kernel, wide
from foretell.data.rows import ENTITY_BITS, RELATION_BITS, Rows
from foretell.graph.directed import backward, forward
from foretell.graph.history import History
from foretell.graph.sorting import distinct

ABSENT = -1
"""The number of an edge that does not exist."""

_DIRECTED_BITS = RELATION_BITS + 1
_SCAN = 8  # values. Counting so few is faster than halving them, as neither has a branch to mispredict


class Adjacency(NamedTuple):
    """An entity's edges lie together, in the order of (directed relation, other).

    A *packed* graph has its entities' edges in order and without gaps. One that has grown need not.
    """

    starts: Ints
    """int64. An entity's edges are starts[entity] up to stops[entity]. If packed, it has one more, for the end."""
    stops: Ints
    relations: Ints
    """[edges] int32."""
    others: Ints
    """[edges] int32: the far end."""
    events: Ints
    """[edges] int32: the number of the earliest row that states the fact."""
    inverse_bit: int

    @property
    def entities(self) -> int:
        return len(self.stops)

    def packed(self) -> "Adjacency":
        if len(self.starts) > self.entities:
            return self
        degrees = self.stops - self.starts
        return self._subgraph(np.append(0, np.cumsum(degrees)), spans(self.starts, degrees))

    def owners(self) -> Ints:
        """The near end of every edge of a packed graph."""
        return np.repeat(np.arange(self.entities, dtype=np.int32), np.diff(self.starts))

    def only(self, keep: Bools) -> "Adjacency":
        """The edges of a packed graph where `keep` is true. Keep both directions of a fact, or neither."""
        return self._subgraph(np.append(0, np.cumsum(keep))[self.starts], keep)

    def _subgraph(self, starts: Ints, edges: Array) -> "Adjacency":
        return Adjacency(
            starts, starts[1:], self.relations[edges], self.others[edges], self.events[edges], self.inverse_bit
        )


def adjacency(history: History, before: float = np.inf) -> Adjacency:
    """The facts and events from strictly before a time. The whole graph, and the last part asked for, are cached.

    It is packed unless the history or its ids have grown since the first call.
    """

    def build(stale: _GrowingGraph | None, seen: int) -> _GrowingGraph:
        if stale is None or 4 * (len(history) - seen) > seen:
            return _GrowingGraph(adjacency_of(history.rows, history.entities, history.inverse_bit))
        return stale.extend(history, seen)

    whole: Adjacency = history.view("adjacency", build, history.sizes).graph
    if before > history.latest:
        return whole

    def earlier(*_: object) -> Adjacency:
        packed = whole.packed()
        return packed.only(history.rows.time[packed.events] < before)

    return history.view("earlier adjacency", earlier, before, history.sizes)


def adjacency_of(rows: Rows, entities: int, inverse_bit: int) -> Adjacency:
    """The packed graph of `rows`, which are numbered from 0 and hold only ids below `entities`."""
    owners, *edges = _edges(rows, inverse_bit)
    starts = np.append(0, np.cumsum(np.bincount(owners, minlength=entities)))
    return Adjacency._make([starts, starts[1:], *edges, inverse_bit])


def _edges(rows: Rows, inverse_bit: int) -> list[Ints]:
    """The near end, directed relation, far end and earliest row of each distinct edge, sorted."""
    rows, order = rows.by_time(np.arange(rows.size, dtype=np.int32))
    subject, relation, other, _ = rows
    keys = np.empty((rows.size, 2), np.int64)
    for side, (near, directed, far) in enumerate(
        ((subject, forward(relation), other), (other, backward(relation, inverse_bit), subject))
    ):
        keys[:, side] = (near.astype(np.int64) << _DIRECTED_BITS | directed) << ENTITY_BITS | far
    edges, first = distinct(keys.ravel())
    fields = (_DIRECTED_BITS + ENTITY_BITS, ENTITY_BITS), (ENTITY_BITS, _DIRECTED_BITS), (0, ENTITY_BITS)
    return [*((edges >> shift).astype(np.int32) & (1 << bits) - 1 for shift, bits in fields), order[first >> 1]]


class _GrowingGraph:
    """A graph that takes new edges in place. An entity that runs out of room moves to the end, with room to spare."""

    def __init__(self, graph: Adjacency) -> None:
        self.graph = graph
        self._bounds = [graph.starts[:-1], graph.stops.copy(), graph.stops.copy()]
        self._used = len(graph.others)

    def extend(self, history: History, first: int) -> Self:
        """Add the history's rows from `first` on."""
        self._bounds = [grown(column, history.entities) for column in self._bounds]
        starts, stops, limits = (column[: history.entities] for column in self._bounds)
        graph, times = self.graph._replace(starts=starts, stops=stops), history.rows.time
        owners, relations, others, events = _edges(history.rows.take(slice(first, None)), graph.inverse_bit)
        events += first
        known = find_edges(graph, owners, relations, others)
        new = known == ABSENT
        earlier = ~new & (times[events] < times[graph.events[known]])
        graph.events[known[earlier]] = events[earlier]

        touched, counts = np.unique(owners[new], return_counts=True)
        full = stops[touched] + counts > limits[touched]
        moving = touched[full]
        degrees = stops[moving] - starts[moving]
        capacities = (degrees + counts[full]) * 3 // 2
        new_starts = self._used + np.cumsum(capacities) - capacities
        self._used += int(capacities.sum())
        columns = [grown(column, self._used) for column in graph[2:5]]
        source, target = spans(starts[moving], degrees), spans(new_starts, degrees)
        for column in columns:
            column[target] = column[source]
        starts[moving], stops[moving], limits[moving] = new_starts, new_starts + degrees, new_starts + capacities

        self.graph = Adjacency._make([starts, stops, *columns, graph.inverse_bit])
        _merge(self.graph, touched, counts, relations[new], others[new], events[new])
        return self


@lean_kernel
def _merge(graph: Adjacency, entities: Ints, counts: Ints, relations: Ints, others: Ints, events: Ints) -> None:
    """Put so many of the sorted new edges among each entity's own, from the back, so that none moves twice."""
    new = len(events) - 1
    for place in range(len(entities) - 1, -1, -1):
        entity = entities[place]
        stop = graph.stops[entity] + counts[place]
        for shift in range(counts[place], 0, -1):
            low, high = edges_along(graph, entity, relations[new])
            at, end = first_at_least(graph.others, low, high, wide(others[new])), graph.stops[entity]
            for column, value in (
                (graph.relations, relations[new]),
                (graph.others, others[new]),
                (graph.events, events[new]),
            ):
                for edge in range(end - 1, at - 1, -1):
                    column[edge + shift] = column[edge]
                column[at + shift - 1] = value
            graph.stops[entity], new = at, new - 1
        graph.stops[entity] = stop


@lean_kernel
def first_at_least(values: Ints, low: int, high: int, wanted: int) -> int:
    """The first place from `low` up to `high` whose value is `wanted` or more, in sorted values."""
    size = high - low
    while size > _SCAN:
        half = size >> 1
        low += half * (values[low + half - 1] < wanted)
        size -= half
    below = 0
    for at in range(low, low + size):
        below += values[np.uint64(at)] < wanted
    return low + below


@lean_kernel
def edges_of(graph: Adjacency, entity: int) -> tuple[int, int]:
    """The range of an entity's edges. It is empty for an id that the graph lacks, such as UNKNOWN."""
    if entity < 0 or entity >= len(graph.stops):
        return 0, 0
    return graph.starts[entity], graph.stops[entity]


@lean_kernel
def edges_along(graph: Adjacency, entity: int, relation: int) -> tuple[int, int]:
    """The range of an entity's edges with one directed relation."""
    low, high = edges_of(graph, entity)
    low = first_at_least(graph.relations, low, high, wide(relation))
    if low == high or graph.relations[low] != relation:
        return low, low
    if low + _SCAN < high and graph.relations[low + _SCAN] != relation:
        high = low + _SCAN
    return low, first_at_least(graph.relations, low, high, relation + 1)


@lean_kernel
def find_edge(graph: Adjacency, entity: int, relation: int, other: int) -> int:
    """The number of an edge, or ABSENT."""
    low, high = edges_along(graph, entity, relation)
    edge = first_at_least(graph.others, low, high, wide(other))
    return edge if edge < high and graph.others[edge] == other else ABSENT


@kernel
def find_edges(graph: Adjacency, entities: Ints, relations: Ints, others: Ints) -> Ints:
    """`find_edge` for parallel arrays."""
    edges = np.empty(len(entities), np.int64)
    for i in range(len(edges)):
        edges[i] = find_edge(graph, entities[i], relations[i], others[i])
    return edges
