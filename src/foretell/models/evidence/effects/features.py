"""The evidence for an effect's values, on the scales that the head reads."""

import numpy as np

from foretell.base.arrays import Floats
from foretell.models.evidence.effects.evidence import COLUMNS, PATHS, ValueEvidence
from foretell.models.evidence.effects.juries import FEW, JURIES, PRIOR
from foretell.tasks.effects.graph import CaseGraph
from foretell.tasks.effects.question import EffectQuery

_JURIES, _PATHS = ([COLUMNS[name] for name in names] for names in (JURIES, PATHS))


def features(graph: CaseGraph, question: EffectQuery, evidence: ValueEvidence) -> Floats:
    """[P, 1 + C, F]. The first row of each property stands for all values that are not candidates."""
    of_values = _of_values(graph, question, evidence) * (evidence.ids >= 0)[..., None]
    of_properties = _of_properties(graph, question, evidence)
    properties, candidates, width = of_values.shape
    rows = np.zeros((properties, 1 + candidates, width + of_properties.shape[1] + 1), np.float32)
    rows[:, 1:, :width] = of_values
    rows[:, :, width:-1] = of_properties[:, None]
    rows[:, 0, -1] = 1
    return rows


def _of_values(graph: CaseGraph, question: EffectQuery, evidence: ValueEvidence) -> Floats:
    sums, totals, counts = evidence.sums, evidence.totals[:, None], evidence.counts + 0.3
    votes = {name: sums[..., column] for name, column in COLUMNS.items()}
    shares, paths = sums[..., _JURIES] / (totals[..., _JURIES] + 0.25), sums[..., _PATHS]
    # How much likelier the value is after causes that share one telling fact than after all causes.
    overall = (votes["cases"] + 0.5) / (totals[..., COLUMNS["cases"]] + 1)
    lifts = np.log((sums[..., len(COLUMNS) :] / overall[..., None] + PRIOR) / (totals[..., len(COLUMNS) :] + PRIOR))
    degrees = graph.degrees[evidence.ids] + 1
    single = (
        np.log(evidence.blend + 1e-4),
        np.log(votes["usual"] + 0.001),
        np.log1p(votes["other_effects"]),
        votes["own_value"],
        np.log1p(votes["own_neighbour"]),
        evidence.ids == question.cause.entity,
        lifts.sum(axis=2),
        lifts.max(axis=2),
        lifts.min(axis=2),
        np.log(counts),
        np.log(counts / (graph.holders[question.properties, None] + 1)),
        np.log(degrees),
        np.log(counts / degrees),
    )
    several = (np.log(shares + 0.003), shares, np.log(paths + 0.003), paths / (paths.max(axis=1, keepdims=True) + 1e-6))
    return np.concatenate([np.stack(single, axis=2), *several], axis=2, dtype=np.float32)


def _of_properties(graph: CaseGraph, question: EffectQuery, evidence: ValueEvidence) -> Floats:
    """How much each jury knows, and how wide the choice is."""
    cause, properties, cases = question.cause, question.properties, evidence.cases
    choices = [len(graph.values(relation).ids) for relation in properties.tolist()]
    nearest = cases.similarity[cases.causes != cause.entity].max(initial=0)
    alike = np.tile([question.told * max(len(properties), FEW), len(cause.values), 10 * nearest], (len(properties), 1))
    return np.log1p(np.column_stack([evidence.totals[:, _JURIES], choices, graph.holders[properties], alike]))
