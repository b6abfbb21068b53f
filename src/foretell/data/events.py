"""`Events`: a checked table of events, in the user's own names and times."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Final, Literal, Self

import polars as pl

NAMES: Final = ("subject", "relation", "object")
COLUMNS = (*NAMES, "time")
KEPT = "column."
"""What stands before the name of a kept column in `Events.table`."""


@dataclass(frozen=True)
class Layout:
    """What the rows mean, beyond their values."""

    clock: Literal["global", "subject"] = "global"
    """With "subject", times are only positions in each subject's own sequence."""
    undirected: bool = False
    """Subject and object are interchangeable."""
    bipartite: bool = False
    """Subjects and objects are separate kinds: subject "1" and object "1" are different things."""


@dataclass(frozen=True, repr=False, eq=False)
class Events:
    """Events and facts, as `read` returns them.

    `table` has one row for each, in the order of the source:

    - `subject`, `relation`, `object`: names, as String or Categorical. One that the events lack is null
      throughout. Events without objects are bipartite, and only they can lack subjects.
    - `time`: Date, Datetime (in the data's zone, if it has one), Int64 or Float64. It is null for a fact, and has
      the type Null if all rows are facts.
    - `row`: UInt32, the row's number in its source: from 1 in a file, counting the header, as an editor or a
      spreadsheet shows it, and from 0 in a table.
    - Where they apply: `file` (the source's name), `set` (a set id, as text), `label` (Boolean, whether the
      fact is true), `key` (String, the event's own id, which no other row has).
    - `column.NAME` for each kept column: Float64 for a number, String for a category, null where it is empty.
    """

    table: pl.DataFrame
    layout: Layout = field(default_factory=Layout)
    labels: pl.DataFrame | None = None
    """Readable labels of coded names: `name`, `label`, and `role` (subject, relation or object)."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The options of `read` that gave these events, as JSON values. A model reads its updates with them."""
    notes: tuple[str, ...] = ()
    """What the reader assumed."""
    skipped: Mapping[str, int] = field(default_factory=dict)
    """How many rows were left out, by reason."""

    def __len__(self) -> int:
        return self.table.height

    def __repr__(self) -> str:
        time = self.table["time"]
        span = f", {time.min()!s} to {time.max()!s}" if self.timed else " without time"
        return f"<Events: {len(self):,} rows{span}>"

    @property
    def timed(self) -> bool:
        """Whether any row has a time."""
        return self.table["time"].null_count() < len(self)

    @property
    def has_relations(self) -> bool:
        return self.table["relation"].null_count() < len(self)

    @property
    def has_subjects(self) -> bool:
        return not len(self) or self.table["subject"].null_count() < len(self)

    @property
    def has_objects(self) -> bool:
        return not len(self) or self.table["object"].null_count() < len(self)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the kept columns."""
        return tuple(name.removeprefix(KEPT) for name in self.table.columns if name.startswith(KEPT))

    def to_polars(self) -> pl.DataFrame:
        """`subject`, `relation`, `object` and `time`; `set`, `label` and `key` where they apply; the kept columns."""
        extras = [name for name in ("set", "label", "key") if name in self.table]
        kept = [self.table[KEPT + name].alias(name) for name in self.columns]
        return self.table.select(pl.col(NAMES).cast(pl.String), "time", *extras, *kept)

    def filter(self, keep: pl.Expr | pl.Series | bool) -> Self:
        """The events for which `keep` is true. They keep their row numbers."""
        return replace(self, table=self.table.filter(keep))

    def denials(self) -> Self:
        """The facts without time whose `label` says that they are false."""
        return self.filter(
            ~pl.col("label").fill_null(True) & pl.col("time").is_null() if "label" in self.table else False
        )

    def true(self) -> Self:
        """Without the rows whose `label` says that they are false."""
        return self.filter(pl.col("label").fill_null(True)) if "label" in self.table else self
