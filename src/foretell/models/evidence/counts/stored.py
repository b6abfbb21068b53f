"""How the part for `expect` is stored."""

from foretell.base.stored import PartFormat, Record

COUNTS = PartFormat(revision=1, content=Record())
