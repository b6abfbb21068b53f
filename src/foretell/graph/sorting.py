"""A radix sort. NumPy's stable sort compares, which on millions of keys is several times slower."""

import numpy as np

from foretell.base.arrays import Ints
from foretell.base.kernels import lean_kernel

_BITS = 11  # of one pass; the processor's cache holds a line for each of so many digits
_FEW = 20_000  # keys


def distinct(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct int64 keys, sorted as unsigned numbers, and the first position of each. It overwrites `keys`."""
    if len(keys) < _FEW:
        values, first = np.unique(keys.view(np.uint64), return_index=True)
        return values.view(np.int64), first
    here = keys, np.arange(len(keys), dtype=np.int32)
    there = np.empty_like(here[0]), np.empty_like(here[1])
    left = int(np.bitwise_or.reduce(keys.view(np.uint64)))
    while left:
        shift = (left & -left).bit_length() - 1  # past bits that no key has
        _deal(*here, *there, shift, np.zeros(2**_BITS + 1, np.int64))
        here, there, left = there, here, left >> shift + _BITS << shift + _BITS
    begins = np.append(True, here[0][1:] != here[0][:-1])
    return here[0][begins], here[1][begins]


@lean_kernel
def _deal(keys: Ints, places: Ints, to_keys: Ints, to_places: Ints, shift: int, starts: Ints) -> None:
    """Order by one digit, keeping the order of equals."""
    mask = (1 << min(_BITS, 64 - shift)) - 1
    for key in keys:
        starts[(key >> shift & mask) + 1] += 1
    for digit in range(mask):
        starts[digit + 1] += starts[digit]
    for i in range(len(keys)):
        digit = keys[i] >> shift & mask
        to_keys[starts[digit]], to_places[starts[digit]] = keys[i], places[i]
        starts[digit] += 1
