"""The flat network against the paper's formulas, written out on dense tensors."""

import numpy as np
import pytest
import torch

from foretell.graph.sets import Sets
from foretell.models.dnntsp.graphs import Graphs, graphs
from foretell.models.dnntsp.network import DNNTSPNetwork
from foretell.models.dnntsp.settings import DNNTSP

ITEMS = 9


def random_subjects(seed):
    """Each subject's sets, earliest first."""
    rng = np.random.default_rng(seed)
    lengths = [1, *rng.integers(1, 8, 5)]
    return [[sorted(rng.choice(ITEMS, rng.integers(1, 6), replace=False)) for _ in range(n)] for n in lengths]


def flat(network, subjects, counted=False):
    sets = [each for subject in subjects for each in subject[::-1]]
    bounds, starts = (np.cumsum([0, *map(len, parts)]) for parts in (subjects, sets))
    items, times = np.concatenate(sets).astype(np.int32), np.zeros(len(sets))
    found = graphs(Sets(bounds, starts, times, times, items, items, items), counted)
    tensors = Graphs._make(
        torch.from_numpy(a).double() if a.dtype == np.float32 else torch.from_numpy(a) for a in found
    )
    return network(tensors, int(found.overlap.max()) + 1)


def adjacency(subject, counted):
    nodes = sorted(set().union(*subject))
    present = torch.tensor([[float(j in each) for j in nodes] for each in subject]).double()
    counts = (present.T @ present).fill_diagonal_(1)
    together = torch.maximum(present[:, :, None] * present[:, None, :], torch.eye(len(nodes)))
    return nodes, together * (present.T @ present if counted else counts) / counts.max()


def dense(network, subjects, counted=False):
    nodes, matrices = zip(*(adjacency(subject, counted) for subject in subjects), strict=True)
    table = network.common + network.items
    states = [table[v].expand(len(a), -1, -1) for v, a in zip(nodes, matrices, strict=True)]
    for layer in network.convolutions:
        mixed = [layer.linear(a @ h) for a, h in zip(matrices, states, strict=True)]
        everything = torch.cat([h.flatten(0, 1) for h in mixed])
        mean, variance = layer.mean, layer.variance
        if network.training:
            mean, variance = everything.mean(0), everything.var(0, correction=0)
        states = [((h - mean) / (variance + 1e-5).sqrt() * layer.gain + layer.shift).relu() for h in mixed]
    logits, attention = [], network.attention
    for v, h in zip(nodes, states, strict=True):
        maps = (attention.query, attention.key, attention.value)
        heads = (each(h).unflatten(2, (attention.heads, -1)).permute(1, 2, 0, 3) for each in maps)
        z = torch.nn.functional.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2).flatten(2)
        pooled = ((z @ attention.pool)[..., None] * z).sum(1)
        gates = network.common_gate + 0.1 * network.gates[v][:, None]
        logits.append(network.output((1 - gates) * table[v] + gates * pooled - network.common)[:, 0])
    return torch.cat(logits)


@pytest.fixture
def network():
    torch.manual_seed(0)
    found = DNNTSPNetwork(ITEMS, DNNTSP()).double()
    with torch.no_grad():
        for weights in found.parameters():
            weights += torch.randn_like(weights) * 0.1
    return found


@pytest.mark.parametrize(("seed", "counted"), [(0, False), (1, False), (2, True)])
def test_a_first_training_step_equals_the_dense_formulas(network, seed, counted):
    subjects = random_subjects(seed)
    ours, plain = flat(network, subjects, counted), dense(network, subjects, counted)
    torch.testing.assert_close(ours, plain, rtol=1e-5, atol=1e-5)
    slopes = [torch.autograd.grad(logits.sin().sum(), list(network.parameters())) for logits in (ours, plain)]
    torch.testing.assert_close(*slopes, rtol=1e-3, atol=1e-3)


def test_an_answer_equals_the_dense_formulas_whoever_shares_its_batch(network):
    subjects = random_subjects(5)
    flat(network, random_subjects(6))
    network.eval().requires_grad_(False)
    together = flat(network, subjects)
    torch.testing.assert_close(together, dense(network, subjects), rtol=1e-5, atol=1e-5)
    torch.testing.assert_close(together, torch.cat([flat(network, [subject]) for subject in subjects]))
