"""`load`: from a data set's name to its events."""

import os
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path

import polars as pl

from foretell.base.errors import choose
from foretell.base.progress import notice
from foretell.data.datasets.catalogue import CatalogueEntry, catalogue
from foretell.data.datasets.download import fetch
from foretell.data.events import NAMES, Events
from foretell.data.reading import Splits, read
from foretell.data.reading.files import open_files
from foretell.data.reading.splits import split_files


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """A benchmark. Whatever takes events takes it too; `backtest` then uses its splits."""

    name: str
    train: Events
    """All events, if the data set has no published split."""
    valid: Events | None
    test: Events | None
    credit: str
    terms: str

    @cached_property
    def events(self) -> Events:
        """All splits as one."""
        return read(self)

    def __len__(self) -> int:
        return sum(len(part) for part in (self.train, self.valid, self.test) if part is not None)

    def to_polars(self) -> pl.DataFrame:
        return self.events.to_polars()

    def __repr__(self) -> str:
        parts = {"train": self.train, "valid": self.valid, "test": self.test} if self.test else {"events": self.train}
        lines = [f"{name}: {part!r}" for name, part in parts.items()]
        return "\n  ".join([self.name, *lines, f"Credit: {self.credit}", f"Terms: {self.terms}"])


def names() -> list[str]:
    """The names that `load` takes."""
    return list(catalogue())


def describe() -> pl.DataFrame:
    """Each data set's name, content, download size, credit and terms."""
    return pl.DataFrame(
        {
            "name": name,
            "about": entry.about,
            "megabytes": round(sum(file.size for file in entry.files) / 1e6, 1),
            "credit": entry.credit,
            "terms": entry.terms,
        }
        for name, entry in catalogue().items()
    )


def load(name: str, cache: str | os.PathLike[str] | None = None) -> Dataset:
    """A data set by name. Its credit and terms are shown on standard error.

    The files are downloaded once, checked against their sha256, and kept in `cache`, which defaults to
    $FORETELL_CACHE or else the user's cache folder. $FORETELL_MIRROR names a server to use in GitHub's place.
    """
    name = choose("data set", str(name).lower(), names())
    entry = catalogue()[name]
    splits = _splits(entry, fetch(name, entry.files, cache))
    notice(f"{name}: {entry.credit} Terms: {entry.terms}")
    return Dataset(name, *splits, entry.credit, entry.terms)


def _splits(entry: CatalogueEntry, paths: list[Path]) -> Splits:
    if entry.layout == "causes":
        return Splits(_causes(paths[0]))
    with ExitStack() as stack:
        splits = split_files([file for path in paths for file in open_files(path, stack)], entry.options)
    train, valid, test = (part and _plain(part, entry.first_day) for part in splits)
    assert train is not None
    return Splits(train, valid, test)


def _plain(events: Events, first_day: date | None) -> Events:
    """The events, with dates for hours. Updates to them will have the standard columns."""
    table = events.table
    if first_day:
        table = table.with_columns(time=pl.lit(first_day) + pl.duration(days=pl.col("time") // 24))
    kept = (
        "clock",
        "undirected",
        "bipartite",
        *(() if first_day else ("time_format", "unit", "time_zone", "instants")),
    )
    options = {name: value for name, value in events.options.items() if name in kept}
    return replace(events, table=table, options=options | ({"time": "time"} if events.timed else {}))


def _causes(path: Path) -> Events:
    """WikiCausal files pairs of events under pairs of classes."""
    thing = pl.Struct({"id": pl.String, "label": pl.String})
    examples = pl.List(pl.Struct({"cause": thing, "effect": thing}))
    consequence = pl.Struct({"id": pl.String, "label": pl.String, "examples": examples})
    pairs = (
        pl.read_ndjson(path, schema={"event": thing, "consequences": pl.List(consequence)})
        .explode("consequences")
        .unnest("consequences")
        .explode("examples")
        .select(pl.col("examples").struct.unnest(), cause_class="event", effect_class=pl.struct("id", "label"))
        .filter(pl.col("cause").struct["id"].is_not_null())
    )
    links = [
        ("cause", "P1542", "has effect", "effect"),
        ("cause", "P31", "instance of", "cause_class"),
        ("effect", "P31", "instance of", "effect_class"),
    ]
    triples = pl.concat(
        pairs.select(
            subject=pl.col(subject).struct["id"],
            relation=pl.lit(relation),
            object=pl.col(target).struct["id"],
            subject_label=pl.col(subject).struct["label"],
            relation_label=pl.lit(label),
            object_label=pl.col(target).struct["label"],
        )
        for subject, relation, label, target in links
    ).unique(NAMES, keep="first", maintain_order=True)
    events = read(triples, subject_label="subject_label", relation_label="relation_label", object_label="object_label")
    return replace(events, options={})
