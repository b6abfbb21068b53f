from collections import Counter

import numpy as np
import pytest

from foretell.data.rows import Rows
from foretell.graph.adjacency import adjacency_of
from foretell.graph.id_set import CAPACITY, id_set_size, member, new_id_set
from foretell.graph.paths import STOP, Avoid
from foretell.models.evidence.facts.candidates import random_walk, rough_argsort
from foretell.models.evidence.facts.embedding import Trainer, query_vector
from foretell.models.evidence.facts.features import CHEAP_FEATURES
from foretell.models.evidence.facts.mining import mine_rules
from foretell.models.evidence.facts.rules import new_walks, walk


def graph_of(triples):
    columns = np.array(triples, np.int32).T
    return adjacency_of(Rows(*columns, np.zeros(len(triples))), int(columns.max()) + 1, 1)


GRAPH = graph_of(np.random.default_rng(0).integers(0, [14, 2, 14], (26, 3)))
EDGES = list(zip(GRAPH.owners().tolist(), GRAPH.relations.tolist(), GRAPH.others.tolist(), strict=True))


def plain_ends(start, steps):
    paths = [[start]]
    for step in steps[steps != STOP]:
        paths = [[*path, o] for path in paths for s, r, o in EDGES if (s, r) == (path[-1], step) and o not in path]
    return Counter(path[-1] for path in paths)


@pytest.mark.parametrize("relation", range(4))
def test_rules_are_followed_and_rated_on_simple_paths(relation):
    rules, walks = mine_rules(GRAPH, 2, False, 0), new_walks()
    own = range(*rules.starts[relation : relation + 2])
    assert len(own)
    right, ends = Counter(), Counter()
    for start in {s for s, r, _ in EDGES if r == relation}:
        walk(GRAPH, rules, start, relation, Avoid(), 10**6, walks)
        for rule in own:
            plain = plain_ends(start, rules.steps[rule])
            assert Counter(walks.entities[slice(*walks.spans[rules.prefixes[rule, -1]])]) == plain
            right[rule] += sum((start, relation, end) in EDGES for end in plain)
            ends[rule] += len(plain)
    assert rules.confidence[own] == pytest.approx([right[rule] / (ends[rule] + 4) for rule in own])
    assert [relation, STOP, STOP, STOP] not in rules.steps[own].tolist()


def test_the_random_walk_matches_matrix_powers():
    step = np.zeros((GRAPH.entities, GRAPH.entities))
    np.add.at(step, (GRAPH.owners(), GRAPH.others), 1 / np.diff(GRAPH.starts)[GRAPH.owners()])
    start = int(np.argmax(np.diff(GRAPH.starts)))
    step[:, start] = 0
    members, found = new_id_set(), np.zeros(CAPACITY, CHEAP_FEATURES.record)
    random_walk(GRAPH, start, Avoid(), members, found)
    reached = [member(members, place) for place in range(id_set_size(members))]
    for hop in range(3):
        plain = step[start] / step[start].sum() @ np.linalg.matrix_power(step, hop)
        assert found["walk_chance"][: len(reached), hop] == pytest.approx(plain[reached], abs=1e-6)


def test_work_at_a_hub_is_bounded():
    people = range(2, 20_002)
    graph = graph_of([(person, relation, relation) for person in people for relation in (0, 1)])
    rules, walks = mine_rules(graph, 2, False, 0), new_walks()
    first, last = walk(graph, rules, 5, 0, Avoid(), 10**6, walks)
    assert 0 < walks.spans[rules.prefixes[first:last, -1]].max() < 1000


def test_the_counting_sort_is_nearly_exact():
    values = (np.random.default_rng(0).random(500) ** 3 * (np.arange(500) % 5 > 0)).astype(np.float32)
    order = np.empty(500, np.int32)
    count = rough_argsort(values, order)
    assert sorted(order[:count]) == list(np.flatnonzero(values))
    assert values[order[:count]] == pytest.approx(np.sort(values)[::-1][:count], rel=1 / 32)


def test_the_embedding_learns_facts_that_it_has_not_seen():
    facts = [(person, 0, 60 + 5 * (person % 4) + item) for person in range(60) for item in range(5)]
    graph = graph_of([fact for number, fact in enumerate(facts) if number % 11])
    model, asked = Trainer.start(graph.entities, 1, 16, 0).run(graph, 30), np.empty((1, 16), np.float32)
    for person, _, item in facts[::11]:
        query_vector(model, person, 0, asked, 0)
        turned = (model.entities[person, :8] + 1j * model.entities[person, 8:]) * (
            [1, 1j] @ model.turns[0].reshape(2, 8)
        )
        assert asked[0] == pytest.approx(np.concatenate([turned.real, turned.imag]) + model.shifts[0], abs=1e-5)
        assert item in np.argsort(-model.entities @ asked[0])[:5]
