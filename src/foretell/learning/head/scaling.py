"""Standardising features, and packing them into a byte each for training."""

from dataclasses import dataclass

import numpy as np

from foretell.base.arrays import Array, Floats
from foretell.base.kernels import lean_kernel

_LEVELS = 255


@dataclass(frozen=True)
class Scaler:
    """Each field is [F]. Values beyond the range are clipped, so the head never extrapolates far."""

    low: Floats
    high: Floats
    mean: Floats
    spread: Floats

    @classmethod
    def fit(cls, sample: Floats) -> "Scaler":
        """From features [..., F] that are typical of the training data."""
        sample = sample.reshape(-1, sample.shape[-1])
        low, high = sample.min(axis=0), sample.max(axis=0)
        width = high - low
        # The least spread keeps a rare flag from standing hundreds of deviations out.
        spread = np.where(width > 0, np.maximum(sample.std(axis=0, dtype=np.float64), width / 12), 1)
        values = (low, high + width / 8, sample.mean(axis=0, dtype=np.float64), spread)
        return cls(*(value.astype(np.float32) for value in values))

    @property
    def largest(self) -> Floats:
        """The largest values in the sample. The range goes a little further."""
        return self.high - (self.high - self.low) / 9

    @property
    def step(self) -> Floats:
        return np.maximum(self.high - self.low, np.float32(1e-6)) / _LEVELS

    def pack(self, features: Floats) -> Array:
        codes = (features - self.low) / self.step + np.float32(0.5)
        return np.clip(codes, 0, _LEVELS, out=codes).astype(np.uint8)

    def standard(self, features: Array) -> Floats:
        """Standard scores, from features or from their packed bytes."""
        if features.dtype == np.uint8:
            values = features.astype(np.float32)
            values *= self.step / self.spread
            values += (self.low - self.mean) / self.spread
            return values
        values = np.empty(features.shape, np.float32)
        rows = np.ascontiguousarray(features, np.float32).reshape(-1, len(self.low))
        _standardise(rows, self.low, self.high, self.mean, 1 / self.spread, values.reshape(rows.shape))
        return values


@lean_kernel
def _standardise(rows: Floats, low: Floats, high: Floats, mean: Floats, scale: Floats, out: Floats) -> None:
    for row in range(len(rows)):
        for j in range(len(low)):
            value = high[j] if rows[row, j] > high[j] else rows[row, j]
            out[row, j] = ((low[j] if value < low[j] else value) - mean[j]) * scale[j]
