"""How the part for `when` and `outlook` is stored."""

from foretell.base.stored import Array, PartFormat, Record
from foretell.models.evidence.events.rules import AGES
from foretell.models.evidence.events.stored import RULE_COLUMNS, STATISTICS, serves
from foretell.models.evidence.timing.part import FEATURES
from foretell.tasks.stored import FOLLOW_UPS, HAZARD_OUTPUTS, INTERVALS, head

TIMING = PartFormat(
    revision=1,
    features=FEATURES.names,
    content=Record(
        evidence=Record(
            statistics=STATISTICS,
            excitation=Array("f4", "common+1", RULE_COLUMNS, AGES),
            profile=Array("f8", 7 * 24 + 1),
            **INTERVALS,
        ).field("horizon"),
        follow_ups=FOLLOW_UPS,
        head=head(len(FEATURES), "tokens", "contexts", HAZARD_OUTPUTS),
    ).where(lambda part: serves(part.head, part.horizon.statistics)),
)
