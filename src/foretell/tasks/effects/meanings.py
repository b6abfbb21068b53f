"""The relations whose meaning is known: those that join causes to effects, and those that give classes."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from foretell.base.errors import ForetellError
from foretell.data.vocabulary import Vocabulary
from foretell.graph.directed import forward, inverse, is_backward, relation_id

_CAUSAL = (
    (("P1542", "has effect", "cause of", "causes"), ("P828", "has cause", "caused by")),
    (("P1536", "immediate cause of"), ("P1478", "has immediate cause")),
    (("P1537", "contributing factor of"), ("P1479", "has contributing factor")),
)
"""Wikidata's three kinds of cause: the names from cause to effect, and the names for the way back."""
_INSTANCE = ("P31", "instance of", "rdf:type", "is a")
_SUBCLASS = ("P279", "subclass of")
_ROLES = ("has_effect", "has_cause", "instance_of", "subclass_of")


@dataclass(frozen=True, kw_only=True)
class RelationNames:
    """Your own names for the relations that `effects` gives a meaning to. Wikidata's are known already."""

    has_effect: tuple[str, ...] = ()
    """Relations from a cause to its effect. Each of these four settings takes one name or several."""
    has_cause: tuple[str, ...] = ()
    """Relations from an effect to its cause."""
    instance_of: tuple[str, ...] = ()
    """Relations from a thing to its class."""
    subclass_of: tuple[str, ...] = ()
    """Relations from a class to a wider one."""

    def __post_init__(self) -> None:
        for role in _ROLES:
            given = getattr(self, role)
            names = [given] if isinstance(given, str | int) else given
            if not isinstance(names, list | tuple) or not all(isinstance(name, str | int) for name in names):
                raise ForetellError(f"{role} takes the name of a relation, or a list of names, not {given!r}.")
            object.__setattr__(self, role, tuple(map(str, names)))

    def named(self) -> list[str]:
        return [name for role in _ROLES for name in getattr(self, role)]


class SpecialRelations(NamedTuple):
    """Each kind of cause is kept under one relation, from cause to effect, however the data states it."""

    causal: tuple[int, ...]
    """For each kind of cause that the data has, the directed relation from cause to effect."""
    instance: tuple[int, ...]
    """The directed relations from a thing to its class."""
    subclass: tuple[int, ...]
    """And from a class to a wider one."""
    restated: dict[int, int]
    """The directed relation under which a relation's facts are kept, where that is not its own."""
    spoken: dict[str, int]
    """The directed relation for each usual `normalised_name`, even in a direction that the data lacks."""

    def directed(self, relation: int) -> int:
        """The directed relation under which a relation's facts are kept."""
        return self.restated.get(relation, forward(relation))

    def stated(self, directed: int) -> tuple[int, bool]:
        """A relation of the data for a directed one, and whether it must be read backwards."""
        relation, backwards = relation_id(directed), is_backward(directed)
        own = self.directed(relation)
        others = [other for other, kept in self.restated.items() if kept == directed]
        return (others[0], False) if own != directed and others else (relation, bool(backwards != is_backward(own)))


def normalised_name(name: str) -> str:
    """A name without its namespace, case and separators, so that `wdt:P31`, an IRI and `hasEffect` are known."""
    name = re.sub(r"^.*22-rdf-syntax-ns#|^rdf:", "rdf", name.strip("<> "))
    return re.sub(r"^(https?://.*[/#]|\w+:)|[\s_-]", "", name).lower()


def special_relations(relations: Vocabulary, names: RelationNames, inverse_bit: int) -> SpecialRelations:
    """What the relations mean. On an undirected graph (`inverse_bit` 0) the way back is the way there."""
    known: dict[str, list[int]] = {}
    for relation, name in (*enumerate(relations.names), *relations.labels.items()):
        known.setdefault(normalised_name(name), []).append(relation)
    own = {role: {relations.find(name) for name in getattr(names, role)} for role in _ROLES}
    taken = set().union(*own.values())

    def found(usual: tuple[str, ...], role: str = "") -> list[int]:
        recognised = {relation for name in usual for relation in known.get(normalised_name(name), ())} - taken
        return sorted(relation for relation in recognised | own.get(role, set()) if relation >= 0)

    causal = []
    restated: dict[int, int] = {}
    spoken: dict[str, int] = {}
    for kind, (there, back) in enumerate(_CAUSAL):
        to_effect, to_cause = found(there, "" if kind else "has_effect"), found(back, "" if kind else "has_cause")
        if to_effect or to_cause:
            kept = forward((to_effect + to_cause)[0])
            opposite = inverse(kept, inverse_bit)
            causal.append(kept)
            restated |= dict.fromkeys(to_effect[1:], kept) | dict.fromkeys(to_cause, opposite)
            spoken |= dict.fromkeys(map(normalised_name, there), kept) | dict.fromkeys(
                map(normalised_name, back), opposite
            )
    instance, subclass = found(_INSTANCE, "instance_of"), found(_SUBCLASS, "subclass_of")
    for usual, having in ((_INSTANCE, instance), (_SUBCLASS, subclass)):
        spoken |= {normalised_name(name): forward(relation) for name in usual for relation in having[:1]}
    return SpecialRelations(
        tuple(causal), tuple(map(forward, instance)), tuple(map(forward, subclass)), restated, spoken
    )


def fitted_meanings(relations: Vocabulary, names: RelationNames, inverse_bit: int) -> SpecialRelations:
    """`special_relations`, with an error for a relation that the settings name and the data lacks."""
    for name in names.named():
        if relations.find(name) < 0:
            raise ForetellError(f"The settings name the relation {name!r}, which the data does not have.")
    return special_relations(relations, names, inverse_bit)
