"""The units in PyTorch, run on many events at once.

A *wave* is a set of events of which none changes a node that another touches, neighbours included. Running the
waves in order gives the same result as running the events one at a time.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from foretell.base.arrays import Ints, spans
from foretell.models.dgnn.steps import GROUPS, Steps


def waves(steps: Steps, reads: Ints, nodes: int) -> list[Ints]:
    """The events of each wave. Every event goes into the earliest wave that it can."""
    written, read = np.full(nodes, -1), np.zeros(nodes, np.int64)
    wave = np.empty(len(reads), np.int64)
    for i, looks in enumerate(reads):
        changes = np.append(steps.ends[i], steps.neighbours[steps.bounds[GROUPS * i] : steps.bounds[GROUPS * (i + 1)]])
        # A wave reads before it writes, so an event may join the wave that last looked at its nodes.
        wave[i] = max(written[changes].max() + 1, written[looks].max(initial=-1) + 1, read[changes].max())
        written[changes] = wave[i]
        read[looks] = np.maximum(read[looks], wave[i])
    return np.split(np.argsort(wave, kind="stable"), np.cumsum(np.bincount(wave))[:-1])


def run_waves(
    units: Any, cells: Tensor, hiddens: Tensor, steps: Steps, reads: Ints, update: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """From cells [N, 2, D] and h [N, 3, D], their new values, and h [B, R, 3D] of `reads` before each event."""
    tensor = partial(torch.as_tensor, device=cells.device)
    order, seen = waves(steps, reads, len(cells)), []
    for wave in order:
        seen.append(hiddens[tensor(reads[wave])].flatten(2))
        ends = tensor(steps.ends[wave])
        event = torch.tanh(hiddens[ends].flatten(1) @ units.interact + units.relations[tensor(steps.relations[wave])])
        if update:
            own = ends.T, tensor([[0], [1]])
            cell, hidden = _update(units, event, cells[own], hiddens[own], tensor(steps.kept[wave].T))
            cells, hiddens = cells.index_put(own, cell), hiddens.index_put(own, hidden)
        cells, hiddens = _propagate(units, event, cells, hiddens, steps, wave)
    return cells, hiddens, torch.cat(seen)[tensor(np.argsort(np.concatenate(order)))]


def _update(units: Any, event: Tensor, cell: Tensor, hidden: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
    """The time-aware LSTM, on the subjects' source states and the objects' target states: [2, events, D]."""
    short = torch.tanh(cell @ units.short + units.short_bias[:, None])
    faded = cell - short + kept[..., None] * short
    mapped = torch.cat([event.expand_as(hidden), hidden], dim=2) @ units.gates + units.gate_bias[:, None]
    input_gate, forget, output, candidate = mapped.chunk(4, dim=2)
    cell = forget.sigmoid() * faded + input_gate.sigmoid() * candidate.tanh()
    return cell, output.sigmoid() * cell.tanh()


def _propagate(
    units: Any, event: Tensor, cells: Tensor, hiddens: Tensor, steps: Steps, wave: Ints
) -> tuple[Tensor, Tensor]:
    tensor = partial(torch.as_tensor, device=cells.device)
    groups = (GROUPS * wave[:, None] + np.arange(GROUPS)).ravel()
    sizes = steps.bounds[groups + 1] - steps.bounds[groups]
    if not sizes.any():
        return cells, hiddens
    entries, group = spans(steps.bounds[groups], sizes), np.repeat(np.arange(len(groups)), sizes)
    neighbours, within = tensor(steps.neighbours[entries]), tensor(entries - steps.bounds[groups][group])
    owner, reached = tensor(group), (neighbours, tensor(group & 1))

    keys = hiddens[tensor(steps.ends[wave].ravel())].flatten(1) @ units.keys + units.key_bias
    logits = (hiddens[neighbours].flatten(1) * keys[owner >> 1]).sum(dim=1)
    padded = logits.new_full((len(groups), int(sizes.max())), -1e30).index_put((owner, within), logits)
    weights = padded.softmax(dim=1)[owner, within] * tensor(steps.fades[entries])
    messages = (event @ units.messages).view(len(groups), -1)
    cells = cells.index_put(reached, weights[:, None] * messages[owner], accumulate=True)
    # A neighbour of both ends is listed twice, but its hidden state may take its gradient only once.
    nodes, sides = map(tensor, np.divmod(np.unique(2 * steps.neighbours[entries] + (group & 1)), 2))
    return cells, hiddens.index_put((nodes, sides), cells[nodes, sides].tanh())
