"""The weights of the four units, the score of a link, and one batch of training on either device."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from foretell.base.arrays import Floats, Ints
from foretell.base.threads import single_threaded_blas
from foretell.data.rows import Rows, Side
from foretell.models.dgnn import kernels
from foretell.models.dgnn.settings import DGNN
from foretell.models.dgnn.steps import GROUPS, Steps, TimeDecay, Units
from foretell.models.dgnn.stream import IDENTITY, Dynamics, NodeStates, SeekableStream
from foretell.models.dgnn.waves import run_waves

# Adam moves every weight at about one speed. These factors speed up those that get a gradient only now and
# then, and slow down those whose input is large.
_IDENTITY_GAIN, _LOOP_GAIN, _AGEING_GAIN = 10, 30, 0.2


class DGNNShape(NamedTuple):
    relations: int
    identities: int
    undirected: bool


class Nodes(NamedTuple):
    """Nodes at some moment."""

    hiddens: Tensor
    """[..., 3D]"""
    staleness: Tensor
    """[...] See `TimeDecay.staleness`."""


class DGNNNetwork(nn.Module):
    """The last row of each table of relations stands for any that training did not see, and stays zero.

    Gradients reach back only one batch, too short to discover how to remember a partner. So the weights start
    out doing that: the first half of a summary is the node's identity, the second half is a fading mean of its
    partners' identities, and a link scores each node's first half against the other's second.
    """

    owners: Tensor
    """The nodes whose identity is learned."""

    def __init__(self, settings: DGNN, shape: DGNNShape) -> None:
        super().__init__()
        self.settings, self.shape = settings, shape
        size = settings.size
        eye = torch.eye(size)
        own = eye * (torch.arange(size) < size // 2)
        others, swap = eye - own, eye.roll(size // 2, 0)

        def weight(start: Tensor, learned: bool = True) -> nn.Parameter:
            noise = torch.randn_like(start) * 0.2 / start.shape[-2] ** 0.5
            return nn.Parameter(start + noise * learned, learned)

        def zeros(*lengths: int, learned: bool = True) -> nn.Parameter:
            return nn.Parameter(torch.zeros(lengths), learned)

        self.identities = nn.Parameter(torch.randn(shape.identities, size).sign() * IDENTITY / _IDENTITY_GAIN)
        self.register_buffer("owners", torch.zeros(shape.identities, dtype=torch.int64))

        merge = torch.cat([others / 2, others / 2, own] if settings.merge else [eye] * 3)
        self.merge, self.merge_bias = weight(merge, settings.merge), zeros(size, learned=settings.merge)
        interact = 1.5 * torch.cat([own, own @ swap]) if settings.interact else torch.cat([eye, eye]) / 2
        self.interact = weight(interact, settings.interact)
        self.interact_bias = zeros(size, learned=settings.interact)
        self.relations = zeros(shape.relations + 1, size, learned=settings.interact)

        self.short, self.short_bias = weight(torch.zeros(2, size, size)), zeros(2, size)
        gates = torch.zeros(2, 2 * size, 4 * size)
        gates[:, :size, 3 * size :] = 2 * torch.stack([others, own @ swap])
        self.gates = weight(gates)
        self.gate_bias = nn.Parameter(torch.tensor([0, 0.5, 1, 0]).repeat_interleave(size).repeat(2, 1))
        self.messages = weight(torch.zeros(size, GROUPS * size))

        self.ageing, self.ageing_bias = zeros(3 * size, size), zeros(size)
        self.projections = weight(torch.stack([eye, swap]) * 4 / size**0.5)
        self.projection_bias = nn.Parameter(torch.randn(2, size) * 0.1)
        self.roles, self.loop = zeros(2, shape.relations + 1, size), zeros()

    def learned_identities(self, rows: Tensor | None = None) -> Tensor:
        return _IDENTITY_GAIN * (self.identities if rows is None else self.identities.index_select(0, rows))

    def summaries(self, hiddens: Tensor) -> Tensor:
        """u [..., D], from h [..., 3D]."""
        return hiddens @ self.merge + self.merge_bias

    def units(self) -> Any:
        """`Units` of tensors."""
        halves = self.interact.unflatten(0, (2, -1))
        bias = self.relations + self.interact_bias + self.merge_bias @ halves.sum(dim=0)
        keys = self.merge.T * self.settings.attention
        parts: list[Any] = [(self.merge @ halves).flatten(0, 1), bias, self.short, self.short_bias, self.gates]
        parts += [self.gate_bias, self.merge @ keys, self.merge_bias @ keys, self.messages]
        return Units(*parts)

    def links(self, given: Nodes, end: int, relations: Tensor, candidates: Nodes, same: Tensor) -> Tensor:
        """[Q, C] The logit of a link from `given` [Q], which stand at `end`, to `candidates` [Q, C] or [C].

        `same` marks where the two are one node. The candidates' summaries are never formed: their weights are
        applied to the one given node instead.
        """
        aged = _AGEING_GAIN * given.staleness[:, None] * (given.hiddens @ self.ageing + self.ageing_bias)
        summaries = self.summaries(given.hiddens) + aged
        biases = self.projection_bias[:, None] + self.roles.index_select(1, relations)
        vector: Any = 0
        number: Any = 0
        for role in (0, 1) if self.shape.undirected else (end,):
            projected = summaries @ self.projections[role] + biases[role]
            vector = vector + projected @ self.projections[1 - role].T
            number = number + (projected * biases[1 - role]).sum(dim=1)
        keys = torch.stack([vector @ self.merge.T, vector @ self.ageing.T], dim=1)
        offsets = torch.stack([number + vector @ self.merge_bias, vector @ self.ageing_bias], dim=1)
        fresh, ageing = (keys @ candidates.hiddens.mT + offsets[..., None]).unbind(1)
        return fresh + _AGEING_GAIN * candidates.staleness * ageing + _LOOP_GAIN * self.loop * same

    def run(self, batch: "BatchState", identities: Tensor) -> Tensor:
        """Change the batch's states in place, and return h [B, R, 3D] of its reads from before each event."""
        cells, hiddens, steps, reads, update = batch
        if identities.is_cpu:
            hiddens[:, 2] = identities.detach().numpy()
            return _CompiledEvents.apply(batch, identities, *self.units())  # type: ignore[no-untyped-call]
        states = torch.tensor(cells, device=identities.device), torch.tensor(hiddens[:, :2], device=identities.device)
        *after, seen = run_waves(
            self.units(), states[0], torch.cat([states[1], identities[:, None]], 1), steps, reads, update
        )
        cells[:], hiddens[:] = (state.detach().cpu().numpy() for state in after)
        return seen

    def dynamics(self, fading: TimeDecay) -> Dynamics:
        return Dynamics(_arrays(self.units()), fading, self.settings.update)

    def start(self, seed: int) -> NodeStates:
        return NodeStates.start(
            self.settings, self.owners.cpu().numpy(), self.learned_identities().detach().cpu().numpy(), seed
        )


def link_scores(network: DGNNNetwork, seekable: SeekableStream, queries: Rows, sides: tuple[Side, ...]) -> Floats:
    """[side, Q, node] The logit of each node on each of `sides`, for queries in order of time, on the CPU."""
    nodes, unseen = seekable.nodes, network.shape.relations
    scores = np.empty((len(sides), queries.size, nodes), np.float32)
    known = (queries.relation >= 0) & (queries.relation < unseen)
    relations = torch.from_numpy(np.where(known, queries.relation, unseen).astype(np.int64))
    times, starts = np.unique(queries.time, return_index=True)
    for time, start, stop in zip(times, starts, [*starts[1:], queries.size], strict=True):
        with seekable.before(time) as stream:
            hiddens = stream.hiddens[:nodes].reshape(nodes, -1)
            staleness = seekable.dynamics.fading.staleness(stream.contacts.last[:nodes], time)
            everyone = Nodes(torch.from_numpy(hiddens), torch.from_numpy(staleness))
            for place, side in enumerate(sides):
                end = int(side == "subject")
                ids = queries[2 * end][start:stop, None]
                rows, seen = np.maximum(ids[:, 0], 0), ids >= 0
                given = Nodes(torch.from_numpy(hiddens[rows] * seen), torch.from_numpy(staleness[rows] * seen[:, 0]))
                same = torch.from_numpy(ids == np.arange(nodes))
                scores[place, start:stop] = network.links(given, end, relations[start:stop], everyone, same).numpy()
    return scores


class BatchState(NamedTuple):
    """Consecutive events, and the states of the nodes that they touch."""

    cells: Floats
    hiddens: Floats
    steps: Steps
    reads: Ints
    update: bool


def _arrays(units: Any) -> Units:
    return Units._make(np.ascontiguousarray(unit.detach().cpu().numpy()) for unit in units)


class _CompiledEvents(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, batch: BatchState, identities: Tensor, *units: Tensor) -> Tensor:
        arrays = _arrays(units)
        seen, tape = kernels.forward(arrays, *batch)
        context.record = (arrays, *batch[1:], tape)
        return torch.from_numpy(seen)

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        grad = grads[0].contiguous().numpy()
        with single_threaded_blas():  # its idle threads would spin on the cores that PyTorch's need next
            identities, units = kernels.backward(*context.record, grad)  # type: ignore[call-arg]
        return None, *map(torch.from_numpy, (identities, *units))
