import numpy as np
import pytest
import torch

from foretell.data.rows import Rows
from foretell.models.dgnn.network import BatchState, DGNNNetwork, DGNNShape
from foretell.models.dgnn.settings import DGNN
from foretell.models.dgnn.steps import TimeDecay, no_contacts, plan_steps
from foretell.models.dgnn.waves import run_waves, waves

NODES, EVENTS, SIZE, ROOM = 40, 70, 4, 3
FADING = TimeDecay(0.5, 25.0)
SWITCHES = [{}, {"update": False}, {"attention": False, "merge": False, "interact": False}, {"propagation": False}]


class Case:
    """Random weights, states and events, with self-loops, repeats and shared neighbours."""

    def __init__(self, switches):
        torch.manual_seed(0)
        rng = np.random.default_rng(0)
        self.settings = DGNN(size=SIZE, **switches)
        self.network = DGNNNetwork(self.settings, DGNNShape(2, 0, False))
        self.learned = [weight for weight in self.network.parameters() if weight.requires_grad]
        for weight in self.learned:
            weight.data.uniform_(-0.7, 0.7)
        ends = (rng.random((2, EVENTS)) ** 2 * NODES).astype(np.int32)
        self.rows = Rows(
            ends[0], rng.integers(0, 2, EVENTS), ends[1], np.sort(rng.integers(0, 60, EVENTS)).astype(float)
        )
        self.cells, self.hiddens = (rng.uniform(-1, 1, (NODES, parts, SIZE)).astype(np.float32) for parts in (2, 3))
        self.reads = rng.integers(0, NODES, (EVENTS, 2))
        self.steps, _ = plan_steps(no_contacts(NODES, ROOM * self.settings.propagation), self.rows, self.reads, FADING)

    def compiled(self, identities):
        batch = BatchState(self.cells.copy(), self.hiddens.copy(), self.steps, self.reads, self.settings.update)
        seen = self.network.run(batch, identities)
        return batch.cells, batch.hiddens.copy(), seen

    def in_waves(self, identities):
        hiddens = torch.cat([torch.tensor(self.hiddens[:, :2]), identities[:, None]], dim=1)
        return run_waves(
            self.network.units(), torch.tensor(self.cells), hiddens, self.steps, self.reads, self.settings.update
        )

    def one_at_a_time(self):
        """Straight from the equations."""
        w = {name: weight.detach().numpy() for name, weight in self.network.named_parameters()}
        cells, hiddens = self.cells.astype(float), self.hiddens.astype(float)
        last, met, seen = {}, {}, []

        def u(node):
            return hiddens[node].ravel() @ w["merge"] + w["merge_bias"]

        def g(gap):
            return 1 / np.log(np.e + FADING.rate * gap)

        for s, r, o, time, reads in zip(*self.rows, self.reads, strict=True):
            seen.append(hiddens[reads].reshape(len(reads), -1))
            e = np.tanh(np.append(u(s), u(o)) @ w["interact"] + w["interact_bias"] + w["relations"][r])
            for side, node in enumerate((s, o) if self.settings.update else ()):
                short = np.tanh(cells[node, side] @ w["short"][side] + w["short_bias"][side])
                faded = cells[node, side] - short + g(time - last.get(node, time)) * short
                gates = (np.append(e, hiddens[node, side]) @ w["gates"][side] + w["gate_bias"][side]).reshape(4, -1)
                enter, keep, output = 1 / (1 + np.exp(-gates[:3]))
                cells[node, side] = keep * faded + enter * np.tanh(gates[3])
                hiddens[node, side] = output * np.tanh(cells[node, side])
            changes = []
            for group, (node, side) in enumerate([(s, 0), (s, 1), (o, 0), (o, 1)] * self.settings.propagation):
                latest = [(pair[side], time - at) for pair, at in met.items() if pair[1 - side] == node][-ROOM:]
                near = [(x, gap) for x, gap in latest if x not in (s, o) and gap <= FADING.threshold]
                weights = np.exp([u(x) @ u(node) * self.settings.attention for x, _ in near])
                message = (e @ w["messages"]).reshape(4, -1)[group]
                changes += [
                    (x, side, a / weights.sum() * g(gap) * message) for (x, gap), a in zip(near, weights, strict=True)
                ]
            for x, side, change in changes:
                cells[x, side] += change
                hiddens[x, side] = np.tanh(cells[x, side])
            met.pop((s, o), None)
            met[s, o] = last[s] = last[o] = time
        return cells, hiddens, np.array(seen)


@pytest.mark.parametrize("switches", SWITCHES, ids=str)
@pytest.mark.parametrize("way", [Case.compiled, Case.in_waves])
def test_both_ways_equal_the_equations_run_one_event_at_a_time(switches, way):
    case = Case(switches)
    assert 1 < len(waves(case.steps, case.reads, NODES)) < 0.75 * EVENTS
    with torch.no_grad():
        found = way(case, torch.tensor(case.hiddens[:, 2]))
    for values, expected in zip(found, case.one_at_a_time(), strict=True):
        np.testing.assert_allclose(values, expected, atol=2e-5)


@pytest.mark.parametrize("switches", SWITCHES, ids=str)
def test_the_written_gradients_equal_autograd(switches):
    case = Case(switches)
    identities, slope = torch.tensor(case.hiddens[:, 2], requires_grad=True), torch.randn(EVENTS, 2, 3 * SIZE)
    written, automatic = (
        torch.autograd.grad(way(case, identities)[2], [identities, *case.learned], slope, materialize_grads=True)
        for way in (Case.compiled, Case.in_waves)
    )
    assert sum(bool(gradient.any()) for gradient in automatic) >= 6
    torch.testing.assert_close(written, automatic, atol=2e-4, rtol=1e-3)
