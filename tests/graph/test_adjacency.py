import numpy as np
import pytest

from foretell.data.events import Layout
from foretell.data.rows import TIMELESS, UNKNOWN, Rows
from foretell.graph.adjacency import ABSENT, adjacency, find_edge
from foretell.graph.history import History


def edges(graph):
    graph = graph.packed()
    columns = (graph.owners(), graph.relations, graph.others, graph.events)
    return list(zip(*(column.tolist() for column in columns), strict=True))


def plain_edges(rows, inverse_bit, before=np.inf):
    earliest = {}
    for number in sorted(range(rows.size), key=lambda number: rows.time[number]):
        subject, relation, other, time = (column[number].item() for column in rows)
        if time < before:
            earliest.setdefault((subject, 2 * relation, other), number)
            earliest.setdefault((other, 2 * relation ^ inverse_bit, subject), number)
    return sorted((*edge, number) for edge, number in earliest.items())


@pytest.mark.parametrize("undirected", [False, True])
@pytest.mark.parametrize("timed", [False, True])
def test_the_graph_follows_its_history(undirected, timed):
    rng = np.random.default_rng(0)
    history = History(Layout(undirected=undirected), np.ones(4), None)
    for entities, size in ((5, 30), (5, 1), (9, 40), (12, 3), *((12 + step, 1 + step % 9) for step in range(30))):
        history.reserve(entities, 3)
        ids = rng.integers(0, [[entities], [3], [entities]], (3, size), np.int32)
        history.append(Rows(*ids, rng.integers(0, 9, size) * 1.0 if timed else np.full(size, TIMELESS)))
        for before in (np.inf, 4.0, 0.0):
            assert edges(adjacency(history, before)) == plain_edges(history.rows, history.inverse_bit, before)

    graph = adjacency(history)
    for entity, relation, other, event in edges(graph):
        assert graph.events[find_edge(graph, entity, relation, other)] == event
    for missing in ((UNKNOWN, 0, 1), (1, 2 * UNKNOWN, 1), (1, 0, UNKNOWN), (99, 0, 1)):
        assert find_edge(graph, *missing) == ABSENT
