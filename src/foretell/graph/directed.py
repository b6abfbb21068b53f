"""Directed relations: a relation as one end of an event sees it.

Every event is also seen from its object, through the inverse relation, so one code path serves both sides. Relation r
is 2·r from the subject and 2·r + 1 from the object. In undirected data it is 2·r from both, so a history's
`inverse_bit` is 1, or 0 if it is undirected. These work on numbers and on arrays, in Python and in kernels.
"""

from typing import Any

from foretell.base.kernels import formula


@formula
def forward(relation: Any) -> Any:
    """The relation as its subject sees it."""
    return 2 * relation


@formula
def backward(relation: Any, inverse_bit: int) -> Any:
    """The relation as its object sees it."""
    return 2 * relation ^ inverse_bit


@formula
def inverse(directed: Any, inverse_bit: int) -> Any:
    """The same relation from the other end."""
    return directed ^ inverse_bit


@formula
def seen_from(directed: Any, other_end: Any, inverse_bit: int) -> Any:
    """The inverse where `other_end` is true, and otherwise the relation itself."""
    return directed ^ inverse_bit * other_end


@formula
def relation_id(directed: Any) -> Any:
    """The relation, without its direction."""
    return directed >> 1


@formula
def is_backward(directed: Any) -> Any:
    return directed & 1 == 1


@formula
def directed_count(relations: int) -> int:
    """The length of a table that is indexed by the directed forms of so many relations."""
    return 2 * relations
