"""How EvCBR is stored."""

from foretell.base.stored import NUMBER, Given, PartFormat, Record, Whole

CASES = PartFormat(
    revision=1, content=lambda settings: Record(settings=Given(settings), seed=Whole(), sharpness=NUMBER, missed=NUMBER)
)
