"""Rows as a set of triples, whatever their times and however often each occurs."""

import numpy as np

from foretell.base.arrays import Floats, Ints, paired, parted
from foretell.data.rows import ENTITY_BITS, RELATION_BITS, Rows, Side
from foretell.graph.sorting import distinct

CATEGORIES = ("1-1", "1-N", "N-1", "N-N")

_MANY = 1.5


def lower_first(rows: Rows) -> Rows:
    """The one spelling of undirected rows."""
    return rows._replace(subject=np.minimum(rows.subject, rows.object), object=np.maximum(rows.subject, rows.object))


def keys_of(rows: Rows, *sides: Side) -> Ints:
    """One int64 for each row, equal where these sides are. They sort by the sides in turn."""
    keys = np.zeros(rows.size, np.int64)
    for side in sides:
        keys <<= RELATION_BITS if side == "relation" else ENTITY_BITS
        keys |= getattr(rows, side)
    return keys


def pair_keys(rows: Rows, undirected: bool = False) -> Ints:
    return keys_of(lower_first(rows) if undirected else rows, "subject", "object")


def triple_keys(rows: Rows, undirected: bool = False) -> Ints:
    return keys_of(lower_first(rows) if undirected else rows, "relation", "subject", "object")


def first_rows(rows: Rows, undirected: bool = False) -> Ints:
    """The position of each distinct triple's first row, in the order of `triple_keys`."""
    return distinct(triple_keys(rows, undirected))[1]


def fillers(rows: Rows, ends: Ints) -> tuple[Ints, Ints]:
    """The distinct (relation, entity) pairs of `rows` with one of their `ends`, sorted."""
    keys = np.sort(paired(rows.relation, ends))
    return parted(keys[np.diff(keys, prepend=-1) > 0])


def fans(facts: Rows, relations: int) -> tuple[Floats, Floats]:
    """For each relation of distinct `facts`: the mean objects for a subject, and subjects for an object."""
    count = np.bincount(facts.relation, minlength=relations)
    subjects, objects = (np.bincount(fillers(facts, ends)[0], minlength=relations) for ends in facts[0:3:2])
    return np.maximum(count, 1) / np.maximum(subjects, 1), np.maximum(count, 1) / np.maximum(objects, 1)


def categories(facts: Rows, relations: int) -> Ints:
    """Each relation's place in CATEGORIES."""
    objects, subjects = fans(facts, relations)
    return (objects >= _MANY) + 2 * (subjects >= _MANY)
