"""How the part for `classify` is stored."""

from foretell.base.stored import SEED, PartFormat, Record, Whole

CLASSES = PartFormat(revision=1, content=Record(width=Whole(1, 4096), seed=SEED))
