"""The head's forward and backward passes.

With x a row's standardised features, and c the query's context (such as the asked relation):

    a = x·first + Σ tokens[t]
    h = relu(a ⊙ (1 + Σ gains[c]) + bias + Σ shifts[c])
    g = relu(h·second + max over the leading rows of h · summary + second_bias)
    y = g·last + x·skip + last_bias
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Array, Floats, Ints
from foretell.base.kernels import kernel
from foretell.base.threads import single_threaded_blas
from foretell.learning.head.scaling import Scaler


class Inputs(NamedTuple):
    """Q queries of C rows each. Token 0 and context 0 mean "none", and add nothing."""

    features: Array
    """[Q, C, F] float32, or uint8 from `Scaler.pack`."""
    tokens: Ints
    """[Q, C, T] uint16. T may be 0."""
    contexts: Ints
    """[Q, K] int32. K may be 0."""

    def take(self, queries: Ints | slice) -> "Inputs":
        return Inputs(self.features[queries], self.tokens[queries], self.contexts[queries])


@dataclass(frozen=True)
class HeadShape:
    features: int
    tokens: int = 1
    contexts: int = 1
    outputs: int = 1
    width: int = 64
    lead: int = 1
    """How many of a query's first rows every row may look at. They must be the same in training and use."""


class Weights(NamedTuple):
    first: Floats
    bias: Floats
    second: Floats
    summary: Floats
    second_bias: Floats
    last: Floats
    skip: Floats
    last_bias: Floats
    tokens: Floats
    gains: Floats
    shifts: Floats


def layout(shape: HeadShape) -> list[tuple[int, ...]]:
    """The dimensions of each of `Weights`."""
    f, w, d = shape.features, shape.width, shape.outputs
    tables = [(shape.tokens, w), (shape.contexts, w), (shape.contexts, w)]
    return [(f, w), (w,), (w, w), (w, w), (w,), (w, d), (f, d), (d,), *tables]


def unflatten(shape: HeadShape, flat: Floats) -> Weights:
    """Named views of one flat vector."""
    ends = np.cumsum([math.prod(size) for size in layout(shape)])
    return Weights(*(part.reshape(size) for part, size in zip(np.split(flat, ends[:-1]), layout(shape), strict=True)))


def initial(shape: HeadShape, rng: np.random.Generator) -> Floats:
    flat = np.zeros(sum(math.prod(size) for size in layout(shape)), np.float32)
    weights = unflatten(shape, flat)
    for matrix, scale in (
        (weights.first, 1.0),
        (weights.second, 1.0),
        (weights.summary, 0.3),
        (weights.last, 0.1),
    ):
        matrix[:] = rng.normal(0, scale / math.sqrt(len(matrix)), matrix.shape)
    return flat


@dataclass(frozen=True)
class Head:
    shape: HeadShape
    scaler: Scaler
    flat: Floats

    @cached_property
    def weights(self) -> Weights:
        return unflatten(self.shape, self.flat)

    def __call__(self, inputs: Inputs) -> Floats:
        """Outputs [Q, C, D]. Each query has its own matrix products, so its batch cannot change it."""
        with single_threaded_blas():  # on a busy machine, waking threads for such small products takes milliseconds
            return self.forward(inputs, together=False).outputs

    def scaled(self, factor: float) -> "Head":
        """The head whose outputs are `factor` times these."""
        head = replace(self, flat=self.flat.copy())
        for weights in (head.weights.last, head.weights.skip, head.weights.last_bias):
            weights *= np.float32(factor)
        return head

    def forward(self, inputs: Inputs, together: bool = True) -> "Activations":
        w = self.weights
        product = _flat_product if together else np.matmul
        x = self.scaler.standard(inputs.features)
        mixed = product(x, w.first)
        hidden, top = _condition(mixed, inputs.tokens, inputs.contexts, w, self.shape.lead)
        deep = product(hidden, w.second)
        _activate(deep, product(top[:, None], w.summary)[:, 0] + w.second_bias)
        if together or self.shape.outputs > 1:
            outputs = product(deep, w.last) + product(x, w.skip)
        else:  # BLAS rounds a matrix-vector product differently for its last rows, which would break ties
            outputs = _row_sums(deep, w.last[:, 0], x, w.skip[:, 0])
        return Activations(x, mixed, hidden, top, deep, outputs + w.last_bias)

    def backward(self, inputs: Inputs, done: "Activations", slope: Floats, into: Weights) -> None:
        """Write to `into` the gradient of a loss whose slope at the outputs is `slope`."""
        w = self.weights
        x, hidden, deep, slope = (a.reshape(-1, a.shape[-1]) for a in (done.x, done.hidden, done.deep, slope))
        np.matmul(deep.T, slope, out=into.last)
        np.matmul(x.T, slope, out=into.skip)
        into.last_bias[:] = slope.sum(axis=0)
        deep_slope = np.dot(slope, w.last.T)
        by_query = _deactivate(deep_slope.reshape(done.deep.shape), done.deep)
        into.second_bias[:] = by_query.sum(axis=0)
        np.matmul(done.top.T, by_query, out=into.summary)
        np.matmul(hidden.T, deep_slope, out=into.second)
        hidden_slope = deep_slope @ w.second.T
        for table in (into.bias, into.tokens, into.gains, into.shifts):
            table[:] = 0
        stacked = hidden_slope.reshape(done.hidden.shape)
        _uncondition(stacked, by_query @ w.summary.T, done, inputs.tokens, inputs.contexts, w, into, self.shape.lead)
        np.matmul(x.T, hidden_slope, out=into.first)


def mean_head(heads: list[Head]) -> Head:
    """One head whose outputs are the mean of those of several of one shape. Their units lie side by side in it."""
    width = heads[0].shape.width
    shape = replace(heads[0].shape, width=width * len(heads))
    whole = Head(shape, heads[0].scaler, np.zeros(sum(map(math.prod, layout(shape))), np.float32))
    into = whole.weights
    for member, own in enumerate(head.weights for head in heads):
        units = slice(member * width, (member + 1) * width)
        for name in ("first", "bias", "second_bias", "tokens", "gains", "shifts"):
            getattr(into, name)[..., units] = getattr(own, name)
        into.second[units, units], into.summary[units, units], into.last[units] = own.second, own.summary, own.last
        into.skip[:] += own.skip
        into.last_bias[:] += own.last_bias
    return whole.scaled(1 / len(heads))


class Activations(NamedTuple):
    """What a forward pass leaves for the backward one."""

    x: Floats
    mixed: Floats
    hidden: Floats
    top: Floats
    deep: Floats
    outputs: Floats


def _flat_product(rows: Floats, matrix: Floats) -> Floats:
    return (rows.reshape(-1, rows.shape[-1]) @ matrix).reshape(*rows.shape[:-1], -1)


@kernel
def _modulation(contexts: Ints, w: Weights, gain: Floats, shift: Floats) -> None:
    for j in range(len(gain)):
        gain[j], shift[j] = 1, w.bias[j]
    for context in contexts:
        for j in range(len(gain)):
            gain[j] += w.gains[context, j]
            shift[j] += w.shifts[context, j]


@kernel
def _condition(mixed: Floats, tokens: Ints, contexts: Ints, w: Weights, lead: int) -> tuple[Floats, Floats]:
    """Add the tokens to `mixed`. Returns the first hidden layer, and its maximum over the leading rows."""
    queries, rows, width = mixed.shape
    hidden = np.empty((queries, rows, width), np.float32)
    top = np.zeros((queries, width), np.float32)
    gain, shift = np.empty(width, np.float32), np.empty(width, np.float32)
    table = w.tokens
    for q in range(queries):
        _modulation(contexts[q], w, gain, shift)
        for c in range(rows):
            for t in range(tokens.shape[2]):
                token = tokens[q, c, t]
                if token:
                    for j in range(width):
                        mixed[q, c, j] += table[token, j]
            for j in range(width):
                hidden[q, c, j] = max(mixed[q, c, j] * gain[j] + shift[j], np.float32(0))
            if c < lead:
                for j in range(width):
                    top[q, j] = max(top[q, j], hidden[q, c, j])
    return hidden, top


@kernel
def _uncondition(
    slope: Floats,
    top_slope: Floats,
    done: Activations,
    tokens: Ints,
    contexts: Ints,
    w: Weights,
    into: Weights,
    lead: int,
) -> None:
    """Turn the slope at the hidden layer into that at `mixed`, and add up the tables' gradients."""
    queries, rows, width = slope.shape
    gain, shift = np.empty(width, np.float32), np.empty(width, np.float32)
    gain_slope, shift_slope = np.empty(width, np.float32), np.empty(width, np.float32)
    hidden, mixed, top, table = done.hidden, done.mixed, done.top, into.tokens
    zero = np.float32(0)
    for q in range(queries):
        _modulation(contexts[q], w, gain, shift)
        gain_slope[:] = shift_slope[:] = zero
        for c in range(rows):
            if c < lead:
                for j in range(width):
                    share = top_slope[q, j] if hidden[q, c, j] == top[q, j] else zero
                    slope[q, c, j] += share
                    top_slope[q, j] -= share
            for j in range(width):
                slope[q, c, j] *= np.float32(hidden[q, c, j] > zero)
            for j in range(width):
                gain_slope[j] += slope[q, c, j] * mixed[q, c, j]
            for j in range(width):
                shift_slope[j] += slope[q, c, j]
                slope[q, c, j] *= gain[j]
            for t in range(tokens.shape[2]):
                token = tokens[q, c, t]
                if token:
                    for j in range(width):
                        table[token, j] += slope[q, c, j]
        for j in range(width):
            into.bias[j] += shift_slope[j]
        for context in contexts[q]:
            if context:
                for j in range(width):
                    into.gains[context, j] += gain_slope[j]
                    into.shifts[context, j] += shift_slope[j]


@kernel
def _activate(deep: Floats, shift: Floats) -> None:
    for q in range(deep.shape[0]):
        for c in range(deep.shape[1]):
            for j in range(deep.shape[2]):
                deep[q, c, j] = max(deep[q, c, j] + shift[q, j], np.float32(0))


@kernel
def _deactivate(slope: Floats, deep: Floats) -> Floats:
    """Zero the slope where the unit was off. Returns its sum for each query."""
    total = np.zeros((deep.shape[0], deep.shape[2]), np.float32)
    for q in range(deep.shape[0]):
        for c in range(deep.shape[1]):
            for j in range(deep.shape[2]):
                slope[q, c, j] *= np.float32(deep[q, c, j] > 0)
                total[q, j] += slope[q, c, j]
    return total


def _row_sums(deep: Floats, last: Floats, x: Floats, skip: Floats) -> Floats:
    return (np.vecdot(deep, last) + np.vecdot(x, skip))[..., None]
