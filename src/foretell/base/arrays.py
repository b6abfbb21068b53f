"""Array types, and the few operations on arrays that NumPy lacks."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]


def spans(starts: Ints, lengths: Ints) -> Ints:
    """All of range(start, start + length), one span after another."""
    ends = np.cumsum(lengths)
    return np.arange(ends[-1] if len(ends) else 0) + np.repeat(starts - (ends - lengths), lengths)


def stacked(parts: Iterable[Sequence[Array]], length: int) -> list[Array]:
    """Each column of `parts` joined, to `length` rows at most. Unlike `concatenate`, it holds no row twice."""
    columns: list[Array] = []
    start = 0
    for part in parts:
        columns = columns or [np.empty((length, *array.shape[1:]), array.dtype) for array in part]
        for column, array in zip(columns, part, strict=True):
            column[start : start + len(array)] = array
        start += len(part[0])
    return [column[:start] for column in columns]


def grown(array: Array, length: int, fill: float = 0) -> Array:
    """`array` itself if it has `length` rows, else a copy with room to spare, so appends cost O(1)."""
    if length <= len(array):
        return array
    larger = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    if fill:
        larger[len(array) :] = fill
    return larger


def paired(high: Ints | int, low: Ints) -> Ints:
    """One int64 for each pair of numbers below 2³¹. They sort like the pairs. The arguments broadcast."""
    return np.asarray(high, np.int64) << 32 | low


def parted(keys: Ints) -> tuple[Ints, Ints]:
    """The two halves of `paired` keys."""
    return keys >> 32, keys.astype(np.int32)


def among(keys: Ints, ordered: Ints) -> Bools:
    """Whether each key is in a sorted array."""
    if not len(ordered):
        return np.zeros(keys.shape, bool)
    return ordered.take(np.searchsorted(ordered, keys), mode="clip") == keys


def ranks_within(groups: Ints) -> Ints:
    """1, 2, 3, ... within each run of a sorted array."""
    return np.arange(1, len(groups) + 1) - np.searchsorted(groups, groups)
