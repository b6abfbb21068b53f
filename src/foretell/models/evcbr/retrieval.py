"""Choosing the cases to reason from."""

import numpy as np

from foretell.models.evcbr.settings import EvCBR
from foretell.tasks.effects.graph import CaseGraph
from foretell.tasks.effects.paths import first_per_group
from foretell.tasks.effects.question import EffectQuery, RetrievedCases
from foretell.tasks.effects.similarity import CaseSimilarity, most_similar

_CAUSES = 256  # the most similar, whose effects are looked at
_EFFECTS = 16  # of one cause


def retrieve(graph: CaseGraph, question: EffectQuery, found: CaseSimilarity, settings: EvCBR) -> RetrievedCases:
    """The best cases by H·|R∩R'|/|R∪R'|, and then by (1 + H)·|R∩R'|/|R|, with one effect for each cause.

    H is the similarity of the causes, R the properties asked for, and R' those of the case's effect. Where
    the user chose no properties, H alone decides.
    """
    links, near = graph.links(question.link), most_similar(found, _CAUSES)
    places = found.causes[near]
    cause, effects = links.sample(places, _EFFECTS)
    similarity = found.similarity[near][cause]
    asked = len(question.properties)
    common = np.count_nonzero(graph.runs(effects[:, None], question.properties)[1], axis=1)
    held = np.maximum(np.bincount(graph.properties_of(effects)[0], minlength=len(effects)), common)
    if not question.properties_given:
        common = held = asked * (common > 0)

    chosen = np.empty(0, np.int64)
    for merit, wanted in (
        (similarity * common / (asked + held - common), settings.cases),
        ((1 + similarity) * common / asked, settings.cases + settings.coverage),
    ):
        best = first_per_group(cause, np.lexsort((-merit, cause)), 1)
        best = best[(merit[best] > 0) & ~np.isin(cause[best], cause[chosen])]
        chosen = np.append(chosen, best[np.argsort(-merit[best], kind="stable")[: wanted - len(chosen)]])
    return RetrievedCases(links.causes[places[cause[chosen]]], effects[chosen], similarity[chosen])
