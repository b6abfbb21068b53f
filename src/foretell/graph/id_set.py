"""A small hash set that numbers ids in order of arrival, so a query never touches an array of all ids."""

import numpy as np

from foretell.base.arrays import Ints
from foretell.base.kernels import kernel

CAPACITY = 4096
_CELLS = 4 * CAPACITY


@kernel
def new_id_set() -> Ints:
    """Cells, then the ids in order of arrival, then how many there are."""
    return np.zeros(_CELLS + CAPACITY + 1, np.int32)


@kernel
def id_set_size(members: Ints) -> int:
    return members[_CELLS + CAPACITY]


@kernel
def member(members: Ints, place: int) -> int:
    return members[_CELLS + place]


@kernel
def _cell(members: Ints, wanted: int) -> int:
    cell = (wanted * 40503 + (wanted >> 14)) & (_CELLS - 1)
    while members[cell] and members[_CELLS + members[cell] - 1] != wanted:
        cell = (cell + 1) & (_CELLS - 1)
    return cell


@kernel
def place_of(members: Ints, wanted: int) -> int:
    """The id's number, or −1 if it is absent."""
    return members[_cell(members, wanted)] - 1


@kernel
def admit(members: Ints, wanted: int) -> int:
    """The id's number, given now if need be. The caller must admit no more than CAPACITY ids."""
    cell = _cell(members, wanted)
    if not members[cell]:
        size = members[_CELLS + CAPACITY]
        members[_CELLS + size] = wanted
        members[cell] = members[_CELLS + CAPACITY] = size + 1
    return members[cell] - 1


@kernel
def clear(members: Ints) -> None:
    # Last in, first out, so that no probe meets a hole.
    for place in range(members[_CELLS + CAPACITY] - 1, -1, -1):
        members[_cell(members, members[_CELLS + place])] = 0
    members[_CELLS + CAPACITY] = 0
