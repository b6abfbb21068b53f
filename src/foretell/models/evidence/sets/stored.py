"""How the part for `next_set` is stored."""

from typing import Any

from foretell.base.stored import FLAG, NUMBER, Array, Ids, PartFormat, Record, Several, Whole, ascending
from foretell.models.evidence.sets.candidates import TABLES
from foretell.models.evidence.sets.features import FEATURES, SPECIAL, features_for
from foretell.models.evidence.sets.tables import TRAITS
from foretell.tasks.stored import ITEM_LINKS, ITEM_PRIOR, head


def _head_serves_encoder(part: Any) -> bool:
    if part.inclusion_head is None:
        return True
    shape, encoder = part.inclusion_head.head.shape, part.encoder
    widths = [len(features_for(shared_clock, encoder.related)) for shared_clock in (False, True)]
    return shape.features in widths and (shape.tokens, shape.contexts) == (encoder.tokens, encoder.contexts)


SETS = PartFormat(
    revision=2,
    features=FEATURES.names,
    content=Record(
        statistics=Record(
            catalogue=ITEM_PRIOR,
            items=Ids("i4", "items", below="entities").where(ascending),
            traits=Array("f4", "items+1", len(TRAITS)),
            links=Several(ITEM_LINKS, TABLES),
            longest_wait=NUMBER,
        ).field("tables"),
        encoder=Record(
            items=Ids("i8", "common_items", below="entities").where(ascending),
            relations=Ids("i8", "common_relations", below="relations").where(ascending),
            related=FLAG,
        ),
        inclusion=Record(head=head("features", "tokens", "contexts"), factors=Several(NUMBER, SPECIAL + 2))
        .field("inclusion_head")
        .optional(),
        candidates=Whole(1, 1024),
        answers_next=FLAG,
    ).where(_head_serves_encoder),
)
