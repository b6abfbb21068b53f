"""The units of `waves`, compiled to run one event at a time, with their gradients written out.

In a busy graph nearly all events conflict, and a wave of one or two events spends its time on PyTorch's
overhead. The backward pass walks the events in reverse and undoes each change of a hidden state as it goes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import summing_kernel
from foretell.models.dgnn.steps import GROUPS, Steps, Units

_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)


class Tape(NamedTuple):
    """What the forward pass saw. In the backward pass, a second tape holds the gradients before each activation."""

    pair: Floats
    """[B, 6D] Both ends' h."""
    event: Floats
    """[B, D]"""
    cell: Floats
    """[2, B, D] Before the update."""
    short: Floats
    inputs: Floats
    """[2, B, 2D]"""
    gates: Floats
    """[2, B, 4D]"""
    cell_tanh: Floats
    """[2, B, D] The tanh of the new cell."""
    updated: Floats
    """[2B, 3D] Each end's h after the update."""
    keys: Floats
    messages: Floats
    """[B, GROUPS · D]"""
    attention: Floats
    """[E]"""
    replaced: Floats
    """[E, D] Each neighbour's hidden state before the event reached it."""


def _tape(events: int, neighbours: int, size: int, make: Callable[..., Floats]) -> Tape:
    shapes = [(events, 6 * size), (events, size), *((2, events, k * size) for k in (1, 1, 2, 4, 1))]
    shapes += [(2 * events, 3 * size), (2 * events, 3 * size), (events, GROUPS * size)]
    return Tape(*(make(shape, np.float32) for shape in [*shapes, (neighbours,), (neighbours, size)]))


def forward(
    units: Units, cells: Floats, hiddens: Floats, steps: Steps, reads: Ints, update: bool
) -> tuple[Floats, Tape]:
    """Change cells [N, 2, D] and h [N, 3, D] in place. Returns h [B, R, 3D] of `reads` before each event."""
    size = cells.shape[2]
    tape = _tape(len(reads), len(steps.neighbours), size, np.empty)
    seen = np.empty((*reads.shape, 3 * size), np.float32)
    _forward(units, cells, hiddens, hiddens.reshape(-1, 3 * size), steps, reads, update, tape, seen)
    return seen, tape


def backward(
    units: Units, hiddens: Floats, steps: Steps, reads: Ints, update: bool, tape: Tape, grad: Floats
) -> tuple[Floats, Units]:
    """The gradients of the identities and the units, from `grad`, that of what `forward` returned.

    `hiddens` go back to what they were.
    """
    size = hiddens.shape[2]
    grads = _tape(len(reads), 0, size, np.zeros)._replace(attention=np.empty_like(tape.attention))
    cell_grads, hidden_grads = np.zeros((len(hiddens), 2, size), np.float32), np.zeros_like(hiddens)
    flat = hiddens.reshape(-1, 3 * size), hidden_grads.reshape(-1, 3 * size)
    _backward(units, hiddens, cell_grads, hidden_grads, *flat, steps, reads, update, tape, grads, grad)
    relations = np.zeros_like(units.relations)
    np.add.at(relations, steps.relations, grads.event)
    return hidden_grads[:, 2], Units(
        tape.pair.T @ grads.event,
        relations,
        tape.cell.mT @ grads.short if update else np.zeros_like(units.short),
        grads.short.sum(axis=1),
        tape.inputs.mT @ grads.gates if update else np.zeros_like(units.gates),
        grads.gates.sum(axis=1),
        tape.updated.T @ grads.keys,
        grads.keys.sum(axis=0),
        tape.event.T @ grads.messages,
    )


@summing_kernel
def _forward(
    units: Units,
    cells: Floats,
    hiddens: Floats,
    flat: Floats,
    steps: Steps,
    reads: Ints,
    update: bool,
    tape: Tape,
    seen: Floats,
) -> None:
    """`flat` is `hiddens` as [N, 3D]."""
    size = cells.shape[2]
    for i in range(len(reads)):
        for r in range(reads.shape[1]):
            _copy(seen[i, r], flat[reads[i, r]])
        event = tape.event[i]
        _copy(tape.pair[i], flat[steps.ends[i, 0]])
        _copy(tape.pair[i, 3 * size :], flat[steps.ends[i, 1]])
        _affine(event, tape.pair[i], units.interact, units.relations[steps.relations[i]])
        _tanh_into(event, event)

        for side in range(2 if update else 0):
            cell, hidden = cells[steps.ends[i, side], side], hiddens[steps.ends[i, side], side]
            short, inputs, gates = tape.short[side, i], tape.inputs[side, i], tape.gates[side, i]
            _copy(tape.cell[side, i], cell)
            _affine(short, cell, units.short[side], units.short_bias[side])
            _tanh_into(short, short)
            _copy(inputs, event)
            _copy(inputs[size:], hidden)
            _affine(gates, inputs, units.gates[side], units.gate_bias[side])
            for k in range(3 * size):
                gates[k] = _HALF + _HALF * _tanh(_HALF * gates[k])
            _tanh_into(gates[3 * size :], gates[3 * size :])
            lost = _ONE - steps.kept[i, side]
            for k in range(size):
                cell[k] = gates[size + k] * (cell[k] - lost * short[k]) + gates[k] * gates[3 * size + k]
            cell_tanh = tape.cell_tanh[side, i]
            _tanh_into(cell_tanh, cell)
            for k in range(size):
                hidden[k] = gates[2 * size + k] * cell_tanh[k]

        bounds = steps.bounds[GROUPS * i : GROUPS * (i + 1) + 1]
        for end in range(2):
            _copy(tape.updated[2 * i + end], flat[steps.ends[i, end]])
            if bounds[2 * end] < bounds[2 * end + 2]:
                _affine(tape.keys[2 * i + end], tape.updated[2 * i + end], units.keys, units.key_bias)
        if bounds[0] == bounds[GROUPS]:
            continue
        for group in range(GROUPS):
            key, weights = tape.keys[2 * i + (group >> 1)], tape.attention[bounds[group] : bounds[group + 1]]
            for j in range(len(weights)):
                weights[j] = _dot(flat[steps.neighbours[bounds[group] + j]], key)
            _softmax(weights)
        for k in range(GROUPS * size):
            tape.messages[i, k] = _ZERO
        _add_vecmat(tape.messages[i], event, units.messages)
        for group in range(GROUPS):
            message = tape.messages[i, group * size : (group + 1) * size]
            for j in range(bounds[group], bounds[group + 1]):
                cell, hidden = cells[steps.neighbours[j], group & 1], hiddens[steps.neighbours[j], group & 1]
                _copy(tape.replaced[j], hidden)
                _add(cell, tape.attention[j] * steps.fades[j], message)
                _tanh_into(hidden, cell)


@summing_kernel
def _backward(
    units: Units,
    hiddens: Floats,
    cell_grads: Floats,
    hidden_grads: Floats,
    flat: Floats,
    flat_grads: Floats,
    steps: Steps,
    reads: Ints,
    update: bool,
    tape: Tape,
    grads: Tape,
    seen_grads: Floats,
) -> None:
    size = hiddens.shape[2]
    attention_grads = grads.attention
    for i in range(len(reads) - 1, -1, -1):
        event_grad = grads.event[i]
        bounds = steps.bounds[GROUPS * i : GROUPS * (i + 1) + 1]
        for group in range(GROUPS - 1, -1, -1):
            message = tape.messages[i, group * size : (group + 1) * size]
            message_grad = grads.messages[i, group * size : (group + 1) * size]
            for j in range(bounds[group + 1] - 1, bounds[group] - 1, -1):
                node, side = steps.neighbours[j], group & 1
                hidden = hiddens[node, side]
                hidden_grad, cell_grad = hidden_grads[node, side], cell_grads[node, side]
                for k in range(size):
                    cell_grad[k] += hidden_grad[k] * (_ONE - hidden[k] * hidden[k])
                    hidden_grad[k] = _ZERO
                _copy(hidden, tape.replaced[j])
                attention_grads[j] = steps.fades[j] * _dot(cell_grad, message)
                _add(message_grad, tape.attention[j] * steps.fades[j], cell_grad)
        for group in range(GROUPS):
            key, key_grad = tape.keys[2 * i + (group >> 1)], grads.keys[2 * i + (group >> 1)]
            first, last = bounds[group], bounds[group + 1]
            mean = _dot(tape.attention[first:last], attention_grads[first:last])
            for j in range(first, last):
                logit_grad = tape.attention[j] * (attention_grads[j] - mean)
                _add(flat_grads[steps.neighbours[j]], logit_grad, key)
                _add(key_grad, logit_grad, flat[steps.neighbours[j]])
        if bounds[0] < bounds[GROUPS]:
            _add_matvec(event_grad, units.messages, grads.messages[i])
            for end in range(2):
                _add_matvec(flat_grads[steps.ends[i, end]], units.keys, grads.keys[2 * i + end])

        for side in range(2 if update else 0):
            node, lost = steps.ends[i, side], _ONE - steps.kept[i, side]
            cell_grad, hidden_grad = cell_grads[node, side], hidden_grads[node, side]
            cell, short = tape.cell[side, i], tape.short[side, i]
            cell_tanh, gates = tape.cell_tanh[side, i], tape.gates[side, i]
            gate_grads, short_grad, input_grads = grads.gates[side, i], grads.short[side, i], grads.inputs[side, i]
            for k in range(size):
                input_gate, forget = gates[k], gates[size + k]
                output, candidate = gates[2 * size + k], gates[3 * size + k]
                total = cell_grad[k] + hidden_grad[k] * output * (_ONE - cell_tanh[k] * cell_tanh[k])
                gate_grads[k] = total * candidate * input_gate * (_ONE - input_gate)
                gate_grads[size + k] = total * (cell[k] - lost * short[k]) * forget * (_ONE - forget)
                gate_grads[2 * size + k] = hidden_grad[k] * cell_tanh[k] * output * (_ONE - output)
                gate_grads[3 * size + k] = total * input_gate * (_ONE - candidate * candidate)
                cell_grad[k] = total * forget
                short_grad[k] = -lost * total * forget * (_ONE - short[k] * short[k])
            _add_matvec(cell_grad, units.short[side], short_grad)
            _add_matvec(input_grads, units.gates[side], gate_grads)
            _add(event_grad, _ONE, input_grads[:size])
            _copy(hidden_grad, input_grads[size:])
            _copy(hiddens[node, side], tape.inputs[side, i, size:])

        for k in range(size):
            event_grad[k] *= _ONE - tape.event[i, k] * tape.event[i, k]
        for end in range(2):
            _add_matvec(
                flat_grads[steps.ends[i, end]], units.interact[3 * end * size : 3 * (end + 1) * size], event_grad
            )
        for r in range(reads.shape[1]):
            _add(flat_grads[reads[i, r]], _ONE, seen_grads[i, r])


@summing_kernel
def _copy(into: Floats, values: Floats) -> None:
    for k in range(len(values)):
        into[k] = values[k]


@summing_kernel
def _add(into: Floats, factor: Any, values: Floats) -> None:
    for k in range(len(values)):
        into[k] += factor * values[k]


@summing_kernel
def _dot(first: Floats, second: Floats) -> Any:
    total = _ZERO
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@summing_kernel
def _add_vecmat(into: Floats, vector: Floats, matrix: Floats) -> None:
    """into += vector @ matrix"""
    for j in range(len(vector)):
        factor = vector[j]
        for k in range(len(into)):
            into[k] += factor * matrix[j, k]


@summing_kernel
def _affine(into: Floats, vector: Floats, matrix: Floats, bias: Floats) -> None:
    _copy(into, bias)
    _add_vecmat(into, vector, matrix)


@summing_kernel
def _add_matvec(into: Floats, matrix: Floats, grad: Floats) -> None:
    """into += matrix @ grad"""
    for j in range(len(into)):
        total = _ZERO
        for k in range(len(grad)):
            total += matrix[j, k] * grad[k]
        into[j] += total


@summing_kernel
def _softmax(values: Floats) -> None:
    peak, total = np.float32(-np.inf), _ZERO
    for value in values:
        peak = max(peak, value)
    for j in range(len(values)):
        values[j] = np.exp(max(values[j] - peak, np.float32(-40)))
        total += values[j]
    for j in range(len(values)):
        values[j] /= total


@summing_kernel
def _tanh_into(into: Floats, values: Floats) -> None:
    for k in range(len(values)):
        into[k] = _tanh(values[k])


@summing_kernel
def _tanh(value: Any) -> Any:
    """Lambert's continued fraction to nine terms, within 1e-5. The library's tanh is not vectorised."""
    single = np.float32
    x = min(max(value, single(-6.29)), single(6.29))
    y = x * x
    above = (((y + single(990)) * y + single(135135)) * y + single(4729725)) * y + single(34459425)
    below = (((single(45) * y + single(13860)) * y + single(945945)) * y + single(16216200)) * y + single(34459425)
    return x * above / below
