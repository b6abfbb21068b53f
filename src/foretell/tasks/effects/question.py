"""What a part that answers `effects` is asked, and what it gives back."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.graph.ranking import Ranking
from foretell.tasks.effects.graph import CaseGraph, Cause
from foretell.tasks.effects.paths import PathEnds, PathRules
from foretell.tasks.effects.similarity import compare_causes, most_similar

MAX_PROPERTIES = 200

_SUGGESTING = 8  # causes
_SUGGESTED = 12  # properties


class EffectQuery(NamedTuple):
    cause: Cause
    link: tuple[int, ...]
    """The directed relations, any of which leads from a cause to an effect."""
    properties: Ints
    """[P] int32, distinct."""
    properties_given: bool = True
    """Whether the effect is said to have these properties, so that their choice is evidence about it."""


class RetrievedCases(NamedTuple):
    """Past cases, the most useful first."""

    causes: Ints
    effects: Ints
    similarity: Floats
    """Of each past cause to the new one, from 0 to 1."""

    def take(self, which: Ints | slice) -> "RetrievedCases":
        return RetrievedCases._make(column[which] for column in self)


class Refinement(NamedTuple):
    """Rules that lead back from an effect to its cause's facts, and how far they bear each value out."""

    relations: Ints
    """The cause's relations, which `rules.property` points into."""
    rules: PathRules
    rule: Ints
    value: Ints
    fact: Ints
    """The cause's value at which the rule arrives."""
    share: Floats
    """Of the rule's walks from `value`."""


class EffectAnswer(NamedTuple):
    ranking: Ranking
    """A row for each property. It lists at least the `k` best values."""
    cases: RetrievedCases
    rules: PathRules
    reached: PathEnds
    refinement: Refinement | None
    support: Mapping[str, Floats]
    """Further evidence by name, for the first columns of the ranking."""


class EffectModel(Protocol):
    """Answers `effects`."""

    def effects(self, graph: CaseGraph, question: EffectQuery, k: int) -> EffectAnswer:
        """Rank the values of each property. The chances do not depend on `k`."""


def usual_properties(graph: CaseGraph, cause: Cause, link: tuple[int, ...]) -> Ints:
    """The properties that the effects of the most similar causes have, the most common first."""
    links, found = graph.links(link), compare_causes(graph, cause, link, 1024)
    near = most_similar(found, _SUGGESTING)
    near = near[found.similarity[near] >= found.similarity.max(initial=0) / 4]
    places = np.append(found.causes[near], links.place_of(cause.entity))
    effects = links.sample(places, _SUGGESTING)[1]
    properties, counts = np.unique(graph.properties_of(effects)[1], return_counts=True)
    return properties[np.argsort(-counts, kind="stable")[:_SUGGESTED]]
