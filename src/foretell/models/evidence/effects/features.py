"""The features of each candidate value of an effect's property."""

import numpy as np

from foretell.base.arrays import Array, Floats
from foretell.learning.features import RAW, Feature, FeatureSchema
from foretell.models.evidence.effects.candidates import COLUMNS, PATHS, ValueEvidence
from foretell.models.evidence.effects.voters import FEW_PROPERTIES, GROUPS, KEY_FACT_PRIOR
from foretell.tasks.effects.graph import CaseGraph
from foretell.tasks.effects.question import EffectQuery

FEATURES = FeatureSchema(
    Feature("blend", "prior"),
    Feature("share_of_effects", "frequency"),
    *(Feature(name, "cause") for name in ("other_effects", "own_value", "own_neighbour", "is_cause")),
    *(Feature(name, "key facts") for name in ("total_lift", "highest_lift", "lowest_lift")),
    *(Feature(name, "frequency") for name in ("count", "share_of_entities", "degree", "share_of_degree")),
    *(Feature(name, "voters", (RAW,) * len(GROUPS)) for name in ("log_vote_share", "vote_share")),
    *(Feature(name, "paths", (RAW,) * len(PATHS)) for name in ("log_path_votes", "relative_path_votes")),
    # The same in every row of a property.
    Feature("group_weight", "property", (RAW,) * len(GROUPS)),
    *(Feature(name, "property") for name in ("distinct_values", "holders", "named_properties")),
    *(Feature(name, "property") for name in ("cause_facts", "nearest_case")),
    Feature("unlisted", "row"),
)
"""Already on the scale that the head reads."""

_GROUPS, _PATHS = ([COLUMNS[name] for name in names] for names in (GROUPS, PATHS))
_OF_PROPERTY = FEATURES.kinds == "property"


def features(graph: CaseGraph, question: EffectQuery, evidence: ValueEvidence) -> Floats:
    """[P, 1 + C, F]. The first row of each property stands for all values that are not candidates."""
    values = _of_values(graph, question, evidence) | _of_properties(graph, question, evidence)
    listed = FEATURES.matrix(values | {"unlisted": False}, evidence.ids.shape)
    listed[evidence.ids < 0] *= _OF_PROPERTY
    unlisted = listed[:, :1] * _OF_PROPERTY
    unlisted[..., FEATURES.column("unlisted")] = 1
    return np.hstack([unlisted, listed])


def _of_values(graph: CaseGraph, question: EffectQuery, evidence: ValueEvidence) -> dict[str, Array]:
    sums, totals, counts = evidence.sums, evidence.totals[:, None], evidence.counts + 0.3
    votes = {name: sums[..., column] for name, column in COLUMNS.items()}
    shares, paths = sums[..., _GROUPS] / (totals[..., _GROUPS] + 0.25), sums[..., _PATHS]
    # How much likelier the value is after causes that share one key fact than after all causes.
    overall = (votes["cases"] + 0.5) / (totals[..., COLUMNS["cases"]] + 1)
    key_votes, key_totals = sums[..., len(COLUMNS) :], totals[..., len(COLUMNS) :]
    lifts = np.log((key_votes / overall[..., None] + KEY_FACT_PRIOR) / (key_totals + KEY_FACT_PRIOR))
    degrees = graph.degrees[evidence.ids] + 1
    return {
        "blend": np.log(evidence.blend + 1e-4),
        "share_of_effects": np.log(votes["usual"] + 0.001),
        "other_effects": np.log1p(votes["other_effects"]),
        "own_value": votes["own_value"],
        "own_neighbour": np.log1p(votes["own_neighbour"]),
        "is_cause": evidence.ids == question.cause.entity,
        "total_lift": lifts.sum(axis=2),
        "highest_lift": lifts.max(axis=2),
        "lowest_lift": lifts.min(axis=2),
        "count": np.log(counts),
        "share_of_entities": np.log(counts / (graph.holders[question.properties, None] + 1)),
        "degree": np.log(degrees),
        "share_of_degree": np.log(counts / degrees),
        "log_vote_share": np.log(shares + 0.003),
        "vote_share": shares,
        "log_path_votes": np.log(paths + 0.003),
        "relative_path_votes": paths / (paths.max(axis=1, keepdims=True) + 1e-6),
    }


def _of_properties(graph: CaseGraph, question: EffectQuery, evidence: ValueEvidence) -> dict[str, Array]:
    """How much each group of voters knows, and how wide the choice is."""
    cause, properties, cases = question.cause, question.properties, evidence.cases
    counts = {
        "group_weight": evidence.totals[:, None, _GROUPS],
        "distinct_values": [[len(graph.values(relation).ids)] for relation in properties.tolist()],
        "holders": graph.holders[properties, None],
        "named_properties": question.properties_given * max(len(properties), FEW_PROPERTIES),
        "cause_facts": len(cause.values),
        "nearest_case": 10 * cases.similarity[cases.causes != cause.entity].max(initial=0),
    }
    return {name: np.log1p(np.asarray(count, np.float64)) for name, count in counts.items()}
