from collections import Counter

import numpy as np
import pytest

from foretell.data.rows import OPEN, Rows
from foretell.graph.adjacency import ABSENT, adjacency_of
from foretell.graph.id_set import new_id_set
from foretell.graph.paths import STOP, Avoid, follow, paths_between

AVOIDED = [Avoid(), Avoid(2), Avoid(0, OPEN, 1), Avoid(0, 0, 1), Avoid(1, 3, 0)]


def graph_of(triples):
    columns = np.array(triples, np.int32).T
    return adjacency_of(Rows(*columns, np.zeros(len(triples))), int(columns.max()) + 1, 1)


GRAPH = graph_of([(0, 0, 1), (0, 1, 1), *np.random.default_rng(0).integers(0, [8, 2, 8], (30, 3))])


def plain_walks(start, avoid, steps):
    """Every walk, as its entities and its edges."""
    usable = [
        (edge, near, far)
        for edge, (near, relation, far) in enumerate(zip(GRAPH.owners(), GRAPH.relations, GRAPH.others, strict=True))
        if not any(
            all(wanted in (OPEN, part) for wanted, part in zip(avoid, step, strict=True))
            for step in ((near, relation, far), (far, relation ^ 1, near))
        )
    ]
    walks = [([start], [])]
    for _ in range(steps):
        walks = [([*at, far], [*by, edge]) for at, by in walks for edge, near, far in usable if near == at[-1]]
    return walks


@pytest.mark.parametrize("avoid", AVOIDED)
@pytest.mark.parametrize("sequence", [[0], [2, 1], [0, 3, 2]])
def test_follow_counts_walks(avoid, sequence):
    padded = np.array([*sequence, STOP, STOP][:3], np.int32)
    ends, walks = follow(GRAPH, 0, padded, avoid, 1000, new_id_set())
    plain = Counter(at[-1] for at, by in plain_walks(0, avoid, len(sequence)) if list(GRAPH.relations[by]) == sequence)
    assert dict(zip(ends, walks, strict=True)) == plain


@pytest.mark.parametrize("avoid", AVOIDED)
def test_all_simple_paths_are_found(avoid):
    paths = paths_between(GRAPH, 0, 1, avoid, 1000, 0, new_id_set())
    walks = [walk for steps in (1, 2, 3) for walk in plain_walks(0, avoid, steps)]
    plain = [by for at, by in walks if at[-1] == 1 and len(set(at)) == len(at)]
    assert sorted(list(path[path != ABSENT]) for path in paths) == sorted(plain)


def test_a_hub_is_sampled():
    graph = graph_of([fact for spoke in range(2, 10_002) for fact in ((0, 0, spoke), (spoke, 1, 1))])
    members = new_id_set()
    ends, walks = follow(graph, 0, np.array([0, 2], np.int32), Avoid(), 100, members)
    assert (list(ends), list(walks)) == ([1], [10_000])
    first, again, other = (paths_between(graph, 0, 1, Avoid(), 100, seed, members).tolist() for seed in (1, 1, 2))
    assert 0 < len(first) <= 100
    assert first == again != other
