"""Events and queries as the lower layers see them: integer ids, and time counted in ticks."""

from typing import Literal, NamedTuple

import numpy as np

from foretell.base.arrays import Array, Floats, Ints

Side = Literal["subject", "relation", "object"]

OPEN = -1
"""The id of a part that a query leaves open."""
UNKNOWN = -2
"""The id of a name that has no history at the query's time."""
TIMELESS = -1e30
"""The time of a fact: before everything, yet finite, so that differences of times stay numbers."""

ENTITY_BITS, RELATION_BITS = 24, 15
"""A triple, even with the direction of its relation, fits one 64-bit key."""
RESERVED_IDS = 4
"""How many of those values stand for OPEN, UNKNOWN and their directed forms, which are negative."""
MAX_ENTITIES, MAX_RELATIONS = 2**ENTITY_BITS - RESERVED_IDS, 2**RELATION_BITS - RESERVED_IDS


class Rows(NamedTuple):
    """Parallel arrays: int32 ids and float64 ticks. Data without relations has the single relation 0."""

    subject: Ints
    relation: Ints
    object: Ints
    time: Floats

    @property
    def size(self) -> int:
        return len(self.time)

    def take(self, which: Array | slice) -> "Rows":
        return Rows(self.subject[which], self.relation[which], self.object[which], self.time[which])

    def by_time(self, numbers: Ints) -> tuple["Rows", Ints]:
        """The rows and their `numbers` in order of time, with ties as they were. Sorted ones are not copied."""
        if not np.any(self.time[1:] < self.time[:-1]):
            return self, numbers
        order = np.argsort(self.time, kind="stable")
        return self.take(order), numbers[order]

    def having(self, side: Side, ids: Ints) -> "Rows":
        """The same rows with other ids on one side."""
        return Rows._make(ids if name == side else column for name, column in zip(self._fields, self, strict=True))

    def single(self) -> tuple[int, int, int, float]:
        """The values of the only row."""
        return self.subject.item(), self.relation.item(), self.object.item(), self.time.item()

    def turned(self) -> "Rows":
        """With subject and object exchanged."""
        return Rows(self.object, self.relation, self.subject, self.time)

    def joined(self, other: "Rows") -> "Rows":
        return Rows._make(np.concatenate(pair) for pair in zip(self, other, strict=True))


def cut_point(times: Floats, share: float) -> float:
    """The first time of the later part, when about `share` of the events go before it.

    No timestamp is split. Both parts have events, unless all share one time.
    """
    distinct, counts = np.unique(times, return_counts=True)
    before = np.cumsum(counts)[:-1]
    if not len(before):
        return np.inf
    return float(distinct[1 + np.argmin(np.abs(before - share * len(times)))])
