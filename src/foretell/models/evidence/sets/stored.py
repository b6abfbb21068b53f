"""How the part for `next_set` is stored."""

from typing import Any

from foretell.base.stored import FINITE, FLAG, Array, Ids, Offsets, PartFormat, Record, Several, Whole, ascending
from foretell.models.evidence.sets.candidates import TABLES
from foretell.models.evidence.sets.context import KINDS
from foretell.models.evidence.sets.inclusion import FACTORS
from foretell.models.evidence.sets.profile import RAMPS
from foretell.models.evidence.sets.schema import FEATURES, features_for
from foretell.models.evidence.sets.tables import TRAITS
from foretell.tasks.stored import ITEM_LINKS, ITEM_PRIOR, head

_POSITIVE = FINITE.where(lambda number: number > 0)
_FLAGS = ("shared_clock", "dated", "related", "two_kinds", "replies", "loops", "by_age")


def _head_serves_encoder(part: Any) -> bool:
    if part.inclusion_head is None:
        return True
    shape, lines, encoder = part.inclusion_head.head.shape, part.inclusion_head.lines, part.encoder
    wanted = len(features_for(part.tables.profile)), encoder.tokens, encoder.contexts
    return (shape.features, shape.tokens, shape.contexts) == wanted and lines.shape[1] == shape.features + 1


SETS = PartFormat(
    revision=4,
    features=FEATURES.names,
    content=Record(
        statistics=Record(
            profile=Record(
                **dict.fromkeys(_FLAGS, FLAG),
                **dict.fromkeys(("mean_size", "habit", "long_wait"), _POSITIVE),
                items=Whole(1),
                largest=Whole(1),
                **dict.fromkeys(("gaps", "ages"), Array("f8", RAMPS + 1)),
            ),
            catalogue=ITEM_PRIOR,
            sizes=Array("f8", "segments"),
            items=Ids("i4", "items", below="entities").where(ascending),
            traits=Array("f4", "items+1", len(TRAITS)),
            links=Several(ITEM_LINKS, TABLES),
            tastes=Record(
                items=Ids("i4", "tasted", below="entities").where(ascending), weights=Array("f4", "tasted", "tasted")
            ),
            successors=Record(
                contexts=Ids("i8", "orders", below=2**62).where(ascending),
                items=Ids("i4", "successors", below="entities"),
                **dict.fromkeys(("waits", "weights", "sizes"), Array("f4", "successors")),
                starts=Offsets("i8", "orders+1", into="successors"),
            ),
        )
        .where(lambda tables: len(tables.sizes) == len(tables.catalogue.spare))
        .field("tables"),
        encoder=Record(
            items=Ids("i8", "common_items", below="entities").where(ascending),
            relations=Ids("i8", "common_relations", below="relations").where(ascending),
            steps=Ids("i8", "common_steps", below="entities").where(ascending),
        ),
        inclusion=Record(
            head=head("features", "tokens", "contexts"),
            lines=Array("f4", KINDS, "features+1"),
            factors=Array("f8", KINDS, FACTORS),
            sizes=Record(shrink=_POSITIVE, trust=FINITE),
        )
        .field("inclusion_head")
        .optional(),
        candidates=Whole(1, 1024),
    ).where(_head_serves_encoder),
)
