"""How the baselines are stored."""

from foretell.base.stored import FLAG, NUMBER, Given, PartFormat, Record, Several
from foretell.tasks.stored import ITEM_LINKS, ITEM_PRIOR, SOFTMAX_CALIBRATION


def _rule(settings: object) -> Given:
    return Given(type(settings).__name__.lower())


RANKS = PartFormat(
    revision=1,
    content=lambda settings: Record(rule=_rule(settings), entities=SOFTMAX_CALIBRATION, relations=SOFTMAX_CALIBRATION),
)

SETS = PartFormat(
    revision=1,
    content=lambda settings: Record(
        rule=_rule(settings),
        catalogue=ITEM_PRIOR,
        follows=ITEM_LINKS.optional(),
        related=FLAG,
        curve=Several(NUMBER, 3),
    ),
)
