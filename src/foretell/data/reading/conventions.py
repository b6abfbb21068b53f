"""What exports usually call their columns."""

import re
from typing import NamedTuple


class Convention(NamedTuple):
    """The nouns of the two ends in one kind of export, the likeliest first."""

    subjects: str
    objects: str
    separate: bool = False
    """The ends are different kinds of thing."""
    alone: bool = False
    """The subject makes sense without an object."""


CONVENTIONS = (
    Convention("subject", "object", alone=True),
    Convention("caseconcept case trace ticket", "activity concept task step", separate=True, alone=True),
    Convention("actor1", "actor2", alone=True),
    Convention("sidea", "sideb"),
    Convention(
        "customer user member client buyer shopper household patient visitor reviewer",
        "stock sku item product article movie book track page diagnosis procedure code",
        separate=True,
        alone=True,
    ),
    Convention("email", "lineitem", separate=True),
    Convention("from fromnode sender caller", "to tonode receiver recipient callee"),
    Convention("source src origin", "target dst dest destination"),
    Convention("head", "tail"),
    Convention("cause", "effect"),
    Convention("u", "i v"),
)
RELATIONS = "relation predicate rel eventtype typeofviolence lifecycletransition action verb event interactiontype"
SETS = "invoice order basket transaction receipt encounter"
TIMES = "time timestamp date datetime ts t when start created day year"
QUANTITIES = ("quantity", "qty")

KNOWN = {word for ends in CONVENTIONS for word in f"{ends.subjects} {ends.objects}".split() if len(word) > 1}
KNOWN |= {*f"{RELATIONS} {SETS} {TIMES} actor node type set session".split()} - {"t"}
"""Words that a header is likely to have."""

_FILLERS = ("id", "no", "nr", "number", "code", "key")
DESCRIBING = ("name", "description", "title")


def words(name: str) -> list[str]:
    """The words in a column's name, however it joins them."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def noun(name: object) -> str:
    """What a column names: "customer" for "Customer ID", but not for "Customer City"."""
    parts = words(str(name))
    while len(parts) > 1 and parts[-1] in (*_FILLERS, *DESCRIBING):
        parts.pop()
    return re.sub(r"(?<=\w{4})id$", "", "".join(parts))


def are_separate(subject: object, target: object) -> bool:
    """Whether columns with these names hold different kinds of thing, such as customers and products."""
    return any(
        ends.separate and noun(subject) in ends.subjects.split() and noun(target) in ends.objects.split()
        for ends in CONVENTIONS
    )
