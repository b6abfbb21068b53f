"""How the part for facts is stored."""

from typing import Any

import numpy as np

from foretell.base.stored import FLAG, NUMBER, Array, Ids, Offsets, PartFormat, Record, Several, Whole, ascending
from foretell.graph.paths import STOP
from foretell.models.evidence.facts.features import CHECK_FEATURES, FEATURES
from foretell.models.evidence.facts.rules import MOST_RULES, STEPS
from foretell.tasks.stored import FACT_CALIBRATION, RELATION_SCHEMA, head


def _prefixes_are_their_relations_own(rules: Any) -> bool:
    """A walk clears only as many prefixes as the relation's rules have steps."""
    counts = np.diff(rules.starts)
    return bool(np.all(rules.prefixes < STEPS * np.repeat(counts, counts)[:, None]))


_STATISTICS = Record(
    embedding=Record(
        entities=Array("f4", "known<=entities", "2*half"),
        turns=Array("f4", "directed<=2*relations", "2*half"),
        shifts=Array("f4", "directed", "2*half"),
    ).where(lambda embedding: embedding.turns.size and len(embedding.turns) % 2 == 0),
    regions=Array("f4", "known", "regions"),
    rules=Record(
        steps=Ids("i4", "rules", STEPS, least=STOP, below="directed"),
        prefixes=Ids("i4", "rules", STEPS, below=MOST_RULES * STEPS),
        confidence=Array("f4", "rules"),
        precision=Array("f4", "rules"),
        weights=Array("f4", "rules"),
        starts=Offsets("i8", "directed+1", into="rules", longest=MOST_RULES),
    ).where(_prefixes_are_their_relations_own),
    roles=Record(
        fits=Array("f4", "slots", "slots"),
        slots=Ids("i4", "directed", below="slots"),
        ends=Ids("i4", "ends", below="known"),
        shares=Array("f4", "ends"),
        starts=Offsets("i8", "directed+1", into="ends"),
        further=Array("f4", "directed+1", 8),
    ).where(lambda roles: roles.slots.max() + 1 == len(roles.fits)),
    traits=Record(
        ends=Ids("i4", "traits", below="known"),
        weights=Array("f4", "traits", "traits"),
        starts=Offsets("i8", "directed+1", into="traits"),
    ),
    hide_pairs=FLAG,
)

FACTS = PartFormat(
    revision=2,
    features=FEATURES.names,
    content=Record(
        statistics=_STATISTICS,
        ranker=Record(
            head=head(len(FEATURES), "slots", "slots"), candidates=Whole(1, 1024), tail=NUMBER, anyone=NUMBER
        ).optional(),
        checker=Record(
            heads=Several(head(len(CHECK_FEATURES), "slots", "slots+1")).where(len),
            calibration=FACT_CALIBRATION,
            schema=RELATION_SCHEMA,
            usual=Array("f4", len(CHECK_FEATURES)),
            labelled=FLAG,
        ).optional(),
        last_fitted=Array("i8", "last").where(ascending),
    ),
)

CLAIMS = FACTS
