"""A small hash set that numbers ids in order of arrival, so a query never touches an array of all ids."""

import numpy as np

from foretell.base.arrays import Ints
from foretell.base.kernels import kernel

CAPACITY = 4096
_CELLS = 4 * CAPACITY


@kernel
def new_tally() -> Ints:
    """Cells, then the ids in order of arrival, then how many there are."""
    return np.zeros(_CELLS + CAPACITY + 1, np.int32)


@kernel
def tally_size(tally: Ints) -> int:
    return tally[_CELLS + CAPACITY]


@kernel
def member(tally: Ints, place: int) -> int:
    return tally[_CELLS + place]


@kernel
def _cell(tally: Ints, wanted: int) -> int:
    cell = (wanted * 40503 + (wanted >> 14)) & (_CELLS - 1)
    while tally[cell] and tally[_CELLS + tally[cell] - 1] != wanted:
        cell = (cell + 1) & (_CELLS - 1)
    return cell


@kernel
def place_of(tally: Ints, wanted: int) -> int:
    """The id's number, or −1 if it is absent."""
    return tally[_cell(tally, wanted)] - 1


@kernel
def admit(tally: Ints, wanted: int) -> int:
    """The id's number, given now if need be. The caller must admit no more than CAPACITY ids."""
    cell = _cell(tally, wanted)
    if not tally[cell]:
        size = tally[_CELLS + CAPACITY]
        tally[_CELLS + size] = wanted
        tally[cell] = tally[_CELLS + CAPACITY] = size + 1
    return tally[cell] - 1


@kernel
def clear(tally: Ints) -> None:
    # Last in, first out, so that no probe meets a hole.
    for place in range(tally[_CELLS + CAPACITY] - 1, -1, -1):
        tally[_cell(tally, tally[_CELLS + place])] = 0
    tally[_CELLS + CAPACITY] = 0
