"""Chains: for each key, its events in time order, each with the key's fading counts just after it.

A look-up as of any time is a hash probe and a binary search. A new event is an append, and a late one
rewrites only the tail of its chain.
"""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from foretell.base.arrays import Array, Floats, Ints
from foretell.base.kernels import kernel, wide
from foretell.base.simd import prefetch

SCALES = 4
_LONG = 1000  # entries
_AHEAD = 16  # keys; their memory is asked for this early, since a large table is far from the processor's cache
_GONE = 40  # e to minus this times any count is lost in a float32 beside 1
_START, _UNMOVED, _END, _PENDING = range(4)

SLOT = np.dtype(
    [("key", "i8"), ("start", "i4"), ("length", "i4"), ("room", "i4"), ("group", "i4")],
    align=True,
)
ENTRY = np.dtype(
    {
        "names": ["time", "other", "relation", "entity", "event", "counts"],
        "formats": ["f8", "i4", "i4", "i4", "i4", ("f4", (SCALES,))],
        "offsets": [0, 8, 12, 12, 12, 16],
        "aligned": True,
    }
)
"""An event seen from one end: (`entity`, directed `relation`, `other`). `event` is its number in the history.

Beside `other`, a table keeps one of `relation`, `entity` and `event`, its *detail*. Those three share their bytes.
"""


class Chains(NamedTuple):
    """An open-addressed table of `slots` (key 0 is free) that point to runs of `entries`."""

    slots: Array
    entries: Array
    used: Ints
    """How many slots, and how many entries, are taken."""


def empty_chains(*expected: Ints) -> Chains:
    """With room for the `expected` keys, and some more. Growing a large table would hold two copies of it at once."""
    keys = sum(int(pl.Series(each).approx_n_unique()) for each in expected)  # type: ignore[arg-type, misc]
    entries = sum(map(len, expected))
    return Chains(np.zeros(16 + keys * 7 // 4, SLOT), np.empty(entries * 3 // 2, ENTRY), np.zeros(2, np.int64))


@kernel
def _home(slots: Array, key: int) -> int:
    mixed = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return wide(((mixed >> np.uint64(32)) * np.uint64(len(slots))) >> np.uint64(32))


@kernel
def _probe(slots: Array, key: int) -> int:
    """The slot that holds `key`, or the free one where it belongs."""
    at = _home(slots, key)
    while slots[at].key != key and slots[at].key != 0:
        at = at + 1 if at + 1 < len(slots) else wide(0)
    return at


@kernel
def first_from(entries: Array, low: int, high: int, time: float) -> int:
    """The first position in [low, high) whose time is `time` or later; `high` if there is none."""
    if low == high or entries[high - 1].time < time:
        return high
    while low < high:
        middle = (low + high) >> 1
        if entries[middle].time < time:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def before(slots: Array, entries: Array, key: int, time: float) -> tuple[int, int]:
    """The positions [start, end) of the key's entries from strictly before `time`."""
    slot = slots[_probe(slots, key)]
    start = int(np.int64(slot.start))
    return start, first_from(entries, start, start + slot.length, time)


@kernel
def shorten(slots: Array, key: int, count: int) -> None:
    """Forget the key's last `count` entries."""
    slots[_probe(slots, key)].length -= count


def insert(chains: Chains, keys: Ints, times: Floats, others: Ints, details: Ints, rates: Floats) -> Chains:
    """File entries, given in time order, under their keys. Among equal times, older entries stay first."""
    # NumPy asks the system for huge pages and numba does not, so the working memory is made here.
    group, touched = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64)
    return _insert(chains, keys, times, others, details, rates, group, touched, np.empty((len(keys), 4), np.int32))


@kernel
def _insert(
    chains: Chains,
    keys: Ints,
    times: Floats,
    others: Ints,
    details: Ints,
    rates: Floats,
    group: Ints,
    touched: Ints,
    runs: Ints,
) -> Chains:
    """Equal keys form a group. `touched` gets each group's key, and `runs` its places among the entries."""
    slots, entries, used = chains
    groups, last = 0, len(keys) - 1
    for i in range(len(keys)):
        if 3 * used[0] >= 2 * len(slots):
            slots = _rehashed(slots)
        prefetch(slots, (_home(slots, keys[min(i + _AHEAD, last)]),))
        slot = slots[_probe(slots, keys[i])]
        if slot.key == 0:
            slot.key = keys[i]
            used[0] += 1
        if slot.group == 0:
            touched[groups], runs[groups, _PENDING] = keys[i], 0
            groups += 1
            slot.group = groups
        group[i] = slot.group - 1
    for i in range(len(keys)):
        runs[group[i], _PENDING] += 1

    for g in range(groups):
        prefetch(slots, (_home(slots, touched[min(g + _AHEAD, groups - 1)]),))
        slot = slots[_probe(slots, touched[g])]
        length = slot.length + runs[g, _PENDING]
        if length > slot.room:
            # Most chains never grow, so at first only long ones, which are dear to move, get room to spare.
            slot.room = length + (length // 2 if slot.length else length // 8 * (length > _LONG))
            if used[1] + slot.room > len(entries):
                larger = np.empty((used[1] + slot.room + len(keys)) * 3 // 2, ENTRY)
                for at in range(used[1]):
                    larger[at] = entries[at]
                entries = larger
            for at in range(slot.length):
                entries[used[1] + at] = entries[slot.start + at]
            slot.start = used[1]
            used[1] += slot.room
        runs[g, _START], runs[g, _UNMOVED], runs[g, _END] = slot.start, slot.start + slot.length, slot.start + length
        slot.length, slot.group = length, 0

    # Merge from the back, so that each old entry moves at most once.
    for i in range(last, -1, -1):
        g, soon = group[i], group[max(i - _AHEAD, 0)]
        prefetch(runs, (wide(group[max(i - 2 * _AHEAD, 0)]), wide(0)))
        prefetch(entries, (wide(runs[soon, _UNMOVED] + runs[soon, _PENDING] - 1),))
        unmoved, pending = runs[g, _UNMOVED], runs[g, _PENDING]
        while unmoved > runs[g, _START] and entries[unmoved - 1].time > times[i]:
            unmoved -= 1
            entries[unmoved + pending] = entries[unmoved]
        runs[g, _UNMOVED], runs[g, _PENDING] = unmoved, pending - 1
        entry = entries[unmoved + pending - 1]
        entry.time, entry.other, entry.relation = times[i], others[i], details[i]

    for g in range(groups):
        start = runs[g, _START]
        for at in range(runs[g, _UNMOVED], runs[g, _END]):
            gap = entries[at].time - entries[at - 1].time if at > start else 0.0
            for scale in range(SCALES):
                carried = entries[at - 1].counts[scale] if at > start else np.float32(0)
                fade = gap * rates[scale]
                entries[at].counts[scale] = 1 + (0 if fade > _GONE else carried * math.exp(-fade) if gap else carried)
    return Chains(slots, entries, used)


@kernel
def _rehashed(slots: Array) -> Array:
    larger = np.zeros(2 * len(slots), SLOT)
    for at in range(len(slots)):
        if slots[at].key != 0:
            larger[_probe(larger, slots[at].key)] = slots[at]
    return larger
