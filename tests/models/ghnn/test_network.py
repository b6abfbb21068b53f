import numpy as np
import pytest
import torch

from foretell.data.events import Layout
from foretell.data.rows import Rows
from foretell.graph.history import History
from foretell.models.ghnn.cell import integral
from foretell.models.ghnn.network import GHNNNetwork, GHNNShape
from foretell.models.ghnn.objective import GHNNObjective, QueryBatch, time_loss
from foretell.models.ghnn.settings import GHNN
from foretell.tasks.fitting import Split
from foretell.tasks.predict.ranker import oriented

SIZE, STEPS = 4, 3


def random_rows(count, rng, entities=6):
    return Rows(
        *rng.integers(0, [entities, 2, entities], (count, 3), np.int32).T, rng.integers(0, 15, count).astype(float)
    )


@pytest.fixture
def history():
    history = History(Layout(), np.geomspace(1.5, 12, 4), None)
    history.reserve(6, 2)
    history.append(random_rows(120, np.random.default_rng(0)))
    return history


@pytest.fixture
def network():
    torch.manual_seed(0)
    network = GHNNNetwork(GHNNShape(6, 4, SIZE, STEPS)).requires_grad_(False)
    for weight in (*network.parameters(), network.pace):
        weight.uniform_(-1, 1)
    network.pace.abs_()
    return network


def step_by_step(network, events, entity, relation, time):
    """h(t) for one query, straight from the equations."""
    direction = network.directions[relation & 1]
    entities, relations = network.entities.numpy(), network.relations.numpy()
    own = events.take((events.subject == entity) & (events.relation == relation) & (events.time < time))
    start = target = decay = output = np.zeros(SIZE)
    last = 0

    def at(moment):
        memory = target + (start - target) * np.exp(-decay * (moment - last))
        return memory, output * np.tanh(memory)

    for moment in np.unique(own.time)[-STEPS:]:
        memory, hidden = at(moment)
        mean = entities[own.object[own.time == moment]].mean(axis=0)
        inputs = np.concatenate([mean, entities[entity], relations[relation], hidden])
        weights = np.vstack([direction.neighbours, direction.given.weight.T, direction.cell.recurrent])
        mapped = (inputs @ weights + direction.given.bias.numpy()).reshape(7, SIZE)
        enter, keep, output, enter_target, keep_target = 1 / (1 + np.exp(-mapped[:5]))
        start = keep * memory + enter * np.tanh(mapped[5])
        target = keep_target * target + enter_target * np.tanh(mapped[5])
        decay, last = np.logaddexp(0, 10 * mapped[6]) / 10 * network.pace.numpy(), moment
    return at(time)[1]


@pytest.mark.parametrize("side", ["object", "subject"])
def test_the_packed_cell_equals_a_step_by_step_reference(history, network, side):
    events, queries = (oriented(rows, side, 1) for rows in (history.rows, random_rows(200, np.random.default_rng(1))))
    encoded = network.encode(network.embeddings(), history, queries)
    expected = [
        step_by_step(network, events, *query)
        for query in zip(queries.subject, queries.relation, queries.time, strict=True)
    ]
    assert 0 < np.mean(np.any(expected, axis=1)) < 1
    np.testing.assert_allclose(encoded.state.hidden(encoded.ages), expected, atol=1e-5)


def test_the_integral_is_exact_for_a_constant_intensity_and_close_for_a_fading_one():
    ends = torch.tensor([0.5, 1, 2, 30, 1e6])
    np.testing.assert_allclose(
        integral(lambda ages: torch.full_like(ages, 0.3), ends), 0.3 * (ends - 1).clamp(min=0), rtol=1e-5
    )
    np.testing.assert_allclose(integral(lambda ages: 1 / ages, ends[2:4]), ends[2:4].log(), rtol=0.02)


def test_the_time_loss_of_a_constant_intensity_is_that_of_a_geometric_wait(history, network):
    network.clock.weight.zero_()
    network.clock.bias.fill_(np.log(-np.log(0.7)))
    queries = oriented(history.rows.take(history.rows.time > 12), "object", 1)
    encoded = network.encode(network.embeddings(), history, queries)
    silence = -np.log(0.7) * float((encoded.ages - 1).sum())
    assert time_loss(network, encoded, torch.zeros(queries.size)).item() == pytest.approx(silence, rel=1e-4)
    whole = silence - queries.size * np.log(0.3)
    assert time_loss(network, encoded, torch.ones(queries.size)).item() == pytest.approx(whole, rel=1e-4)


def test_the_sampled_softmax_estimates_the_whole_one():
    rng = np.random.default_rng(0)
    history = History(Layout(), np.geomspace(1.5, 12, 4), None)
    history.reserve(3000, 2)
    history.append(random_rows(300, rng, 3000))
    objective = GHNNObjective(
        GHNN(size=8, negatives=500, dropout=0), Split(history.rows, history.rows.take(slice(0)), history)
    )
    network, batch = objective.build(torch.device("cpu")), objective.batches(rng)[0]
    assert len(batch.negatives) == 500
    assert objective.loss(network, batch).item() == pytest.approx(
        objective.loss(network, QueryBatch(batch.queries, None)).item(), rel=0.01
    )
