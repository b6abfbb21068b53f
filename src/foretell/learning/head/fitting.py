"""The one routine that gathers examples, scales them and trains a head."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from foretell.base.arrays import Bools, stacked
from foretell.learning.head.losses import Loss
from foretell.learning.head.network import Head, HeadShape, Inputs
from foretell.learning.head.scaling import Scaler
from foretell.learning.head.training import Schedule, train

T = TypeVar("T", bound=tuple[Any, ...])


class Examples(NamedTuple, Generic[T]):
    """Some training queries."""

    inputs: Inputs
    targets: T
    """A named tuple of the arrays that the loss needs, each with a row for each query."""
    real: Bools | None = None
    """[Q, C]: the rows that are no padding, if some are."""


Pack = Callable[[Examples[T]], Examples[T]]


def fit_head(
    shape: HeadShape,
    gather: Callable[[Pack[T]], Iterable[Examples[T]]],
    most: int,
    loss: Callable[[T], Loss],
    schedule: Schedule,
    seed: int,
    pilot: Iterable[Examples[T]] | None = None,
) -> tuple[Head, Examples[T]]:
    """A trained head, and all of its examples. See `gather_examples` for `gather`, `most` and `pilot`."""
    scaler, examples = gather_examples(gather, most, pilot)
    return train(shape, scaler, examples.inputs, loss(examples.targets), schedule, seed), examples


def gather_examples(
    gather: Callable[[Pack[T]], Iterable[Examples[T]]], most: int, pilot: Iterable[Examples[T]] | None = None
) -> tuple[Scaler, Examples[T]]:
    """All examples in one piece, and their scaler.

    Args:
        gather: Gives the examples in chunks, `most` queries at most in all. It passes each through its argument, on the
            thread that made it.
        pilot: Typical examples. They set each feature's range, so that the chunks can be held in a byte for each value.
            Without them, chunks are held as they are.
    """
    if pilot is None:
        examples = _joined(gather(lambda chunk: chunk), most)
        return _scaler([examples]), examples
    scaler = _scaler(pilot)

    def pack(chunk: Examples[T]) -> Examples[T]:
        return chunk._replace(inputs=chunk.inputs._replace(features=scaler.pack(chunk.inputs.features)))

    return scaler, _joined(gather(pack), most)


def _scaler(chunks: Iterable[Examples[T]]) -> Scaler:
    rows = (inputs.features if real is None else inputs.features[real] for inputs, _, real in chunks)
    return Scaler.fit(np.concatenate([each.reshape(-1, each.shape[-1]) for each in rows]))


def _joined(chunks: Iterable[Examples[T]], most: int) -> Examples[T]:
    rest = iter(chunks)
    first = next(rest)
    parts = ((*c.inputs, *c.targets, *([] if c.real is None else [c.real])) for c in chain([first], rest))
    columns = stacked(parts, most)
    real, inputs = None if first.real is None else columns.pop(), len(first.inputs)
    return Examples(Inputs(*columns[:inputs]), type(first.targets)(*columns[inputs:]), real)
