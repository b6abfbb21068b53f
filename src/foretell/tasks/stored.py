"""How the pieces that several models share are stored. Changing one changes every part that uses it."""

import math

import numpy as np

from foretell.base.stored import (
    NUMBER,
    Array,
    Count,
    Ids,
    Offsets,
    Record,
    Several,
    Size,
    Stored,
    Whole,
    ascending,
)
from foretell.learning.head.network import layout
from foretell.tasks.next_set.links import LINKS_PER_ITEM
from foretell.tasks.schema import TERMS
from foretell.tasks.when.survival import SIGNALS


def head(features: Size, tokens: Size = 1, contexts: Size = 1, outputs: Size = 1) -> Record:
    sizes = {"features": features, "tokens": tokens, "contexts": contexts, "outputs": outputs}
    return (
        Record(
            shape=Record(**{name: Count(size) for name, size in sizes.items()}, width=Whole(1), lead=Whole()),
            scaler=Record(**dict.fromkeys(("low", "high", "mean", "spread"), Array("f4", features))),
            weights=Array("f4", "weights").field("flat"),
        )
        .where(lambda head: len(head.flat) == sum(map(math.prod, layout(head.shape))))
        .scoped()
    )


def trained(weights: dict[str, Stored]) -> Record:
    """A PyTorch network's state, and the course of its training."""
    return Record(weights=Record(**weights), losses=Several(NUMBER), scores=Several(NUMBER))


SOFTMAX_CALIBRATION = Record(sharpness=NUMBER, new=NUMBER)

FACT_CALIBRATION = Record(
    thresholds=Array("f8", "judged+1"), slopes=Array("f8", "judged+1", 2), blind=NUMBER.field("unscored_chance")
)

RELATION_SCHEMA = Record(
    facts=Array("f4", "counted<=relations").where(len),
    mutual=Array("f4", "counted"),
    loops=Array("f4", "counted"),
    roles=Record(
        holders=Array("f4", "2*counted"),
        novelty=Array("f4", "2*counted"),
        pairs=Array("i8", "pairs").where(ascending),
        together=Array("f4", "pairs"),
        entities=Whole(1),
    ),
    weights=Array("f8", TERMS),
).scoped()

ITEM_PRIOR = Record(
    items=Ids("i4", "listed", below="entities"),
    weights=Array("f4", "listed"),
    spare=Array("f4", "shelves+1"),
    starts=Offsets("i8", "shelves+2", into="listed"),
).scoped()

ITEM_LINKS = Record(
    targets=Ids("i4", "links", below="entities"),
    strengths=Array("f4", "links"),
    starts=Offsets("i4", "sources+1", into="links", longest=LINKS_PER_ITEM),
).scoped()

FOLLOW_UPS = Record(
    first=Ids("i8", "rules", below="relations"),
    then=Ids("i8", "rules", below="relations"),
    reverse=Array("b1", "rules"),
    within=Array("f8", "rules"),
    share=Array("f8", "rules"),
    usual=Array("f8", "rules"),
    cases=Ids("i8", "rules", below=2**62),
).scoped()

INTERVALS = {
    "edges": Array("f8", "intervals+1").where(lambda edges: edges[0] == 0 < edges[-1] < np.inf).where(ascending),
    "overall": Array("f4", "intervals"),
}
"""The intervals of a hazard. Its head has `HAZARD_OUTPUTS`."""
HAZARD_OUTPUTS = f"intervals+{1 + SIGNALS}"
