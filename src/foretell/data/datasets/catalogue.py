"""What is known of each data set. The entries are in catalogue.toml."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from importlib.resources import files
from typing import Any


@dataclass(frozen=True)
class PublishedFile:
    """One file, as its authors publish it."""

    origin: str
    """owner/repository/commit/path"""
    size: int
    sha256: str
    name: str = ""

    @property
    def saved_as(self) -> str:
        return self.name or self.origin.rsplit("/", 1)[-1]


@dataclass(frozen=True)
class CatalogueEntry:
    about: str
    credit: str
    terms: str
    files: tuple[PublishedFile, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    first_day: date | None = None
    layout: str | None = None


@cache
def catalogue() -> dict[str, CatalogueEntry]:
    entries = tomllib.loads(files("foretell.data.datasets").joinpath("catalogue.toml").read_text("utf-8"))
    return {
        name: CatalogueEntry(**entry | {"files": tuple(PublishedFile(**file) for file in entry["files"])})
        for name, entry in entries.items()
    }
