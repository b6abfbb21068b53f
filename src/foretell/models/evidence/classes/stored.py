"""How the part for `classify` is stored."""

from foretell.base.stored import SEED, Given, PartFormat, Record, Whole

CLASSES = PartFormat(
    revision=1,
    content=lambda settings: Record(
        width=Whole(1, 4096), seed=SEED, passes=Given(settings.passes), queries=Given(settings.queries)
    ),
)
