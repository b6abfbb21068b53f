"""How the part for `effects` is stored."""

from foretell.base.stored import NUMBER, Ids, PartFormat, Record, Whole, ascending
from foretell.models.evidence.effects.features import FEATURES
from foretell.tasks.stored import head

EFFECTS = PartFormat(
    revision=1,
    features=FEATURES.names,
    content=Record(
        contexts=Ids("i8", "contexts", least="-2*relations", below="2*relations").where(ascending),
        head=head(len(FEATURES), contexts="contexts+1").optional(),
        seed=Whole(),
        trust=NUMBER,
        candidates=Whole(1, 1024),
    ),
)
