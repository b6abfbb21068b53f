"""Declaring the evidence that a head reads, by name."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from foretell.base.arrays import Array, Floats
from foretell.base.kernels import summing_kernel

RAW = 0.0
"""In place of a floor: the head sees the value itself."""


class Feature(NamedTuple):
    name: str
    kind: str
    """The kind of evidence, by which explanations and ablations group features."""
    floors: tuple[float, ...] = (RAW,)
    """One for each of its columns. The head sees log(value + floor)."""


class FeatureSchema:
    """Features in the order of their columns. Kernels fill records of them by name, and NumPy code gives a dict.

    Args:
        relative: The head sees log(1 + value / floor) instead, which is 0 without evidence.
    """

    def __init__(self, *features: Feature, relative: bool = False) -> None:
        self.features, self._relative = features, relative
        self.record = np.dtype([(feature.name, "f4", (len(feature.floors),)) for feature in features])
        self.kinds = np.array([feature.kind for feature in features for _ in feature.floors])
        """Of each column."""
        self._floors = np.array([floor for feature in features for floor in feature.floors], np.float32)
        self._logged = True if self._floors.all() else self._floors > 0

    def __len__(self) -> int:
        """The number of columns."""
        return len(self._floors)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of each column, as the model file lists them."""
        sizes = ((feature.name, len(feature.floors)) for feature in self.features)
        return tuple(name if size == 1 else f"{name}.{place}" for name, size in sizes for place in range(size))

    def column(self, name: str) -> int:
        """The first column of a feature, for kernels that work on a matrix."""
        return self.record.fields[name][1] // 4  # type: ignore[index]

    def matrix(self, values: Mapping[str, Any], shape: tuple[int, ...]) -> Floats:
        """Raw values [*shape, F]. Each feature broadcasts to `shape`, and one of several columns has a further axis."""
        # Filled in a layout where each column is contiguous, which is faster.
        columns = np.moveaxis(np.empty((len(self), *shape), np.float32), 0, -1)
        for name, _, floors in self.features:
            first = self.column(name)
            columns[..., first if len(floors) == 1 else slice(first, first + len(floors))] = values[name]
        return np.ascontiguousarray(columns)

    def transformed(self, raw: Array) -> Floats:
        """What the head sees, [..., F], of raw values [..., F] or of contiguous records [...]."""
        values = raw.view(np.float32).reshape(*raw.shape, len(self)) if raw.dtype.names else raw
        if self._relative:
            ratios = np.maximum(values, 0) / np.where(self._logged, self._floors, 1)
            return np.where(self._logged, np.log(1 + ratios), values)
        if self._logged is True and values.dtype == np.float32:
            found = np.empty(values.shape, np.float32)
            _logarithms(np.ascontiguousarray(values).reshape(-1, len(self)), self._floors, found.reshape(-1, len(self)))
            return found
        values = values + self._floors
        return np.log(values, out=values, where=self._logged)


@summing_kernel
def _logarithms(rows: Floats, floors: Floats, out: Floats) -> None:
    """log(value + floor) to float32's precision, in a form that the compiler can vectorise, as it cannot `np.log`."""
    for row in range(len(rows)):
        for j in range(len(floors)):
            value = np.float32(rows[row, j] + floors[j])
            bits = value.view(np.int32)
            power = np.int32(np.int32(bits - np.int32(0x3F3504F3)) >> 23)  # leaves a factor between √½ and √2
            factor = np.int32(bits - np.int32(power << 23)).view(np.float32)
            s = (factor - np.float32(1)) / (factor + np.float32(1))
            square = s * s
            series = np.float32(2 / 3) + square * (np.float32(0.4) + square * np.float32(0.3))
            series = np.float32(2) + square * series
            out[row, j] = np.float32(power) * np.float32(np.log(2)) + s * series if value > 0 else np.float32(np.nan)
