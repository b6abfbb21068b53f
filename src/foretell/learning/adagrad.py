"""Adagrad for kernels that learn a table of vectors, one row at a time."""

import numpy as np

from foretell.base.arrays import Floats
from foretell.base.kernels import lean_kernel, summing_kernel


@summing_kernel
def dot(left: Floats, i: int, right: Floats, j: int) -> float:
    """left[i]·right[j]."""
    total = np.float32(0)
    for k in range(left.shape[1]):
        total += left[i, k] * right[j, k]
    return total  # type: ignore[return-value]


@lean_kernel
def adagrad_step(table: Floats, squares: Floats, row: int, gradients: Floats, i: int, rate: float) -> None:
    """Move table[row] against gradients[i]. `squares` [rows, 1] is positive, and sums the mean squared gradients."""
    squares[row, 0] += dot(gradients, i, gradients, i) / table.shape[1]
    step = np.float32(rate / np.sqrt(squares[row, 0]))
    for d in range(table.shape[1]):
        table[row, d] -= step * gradients[i, d]
