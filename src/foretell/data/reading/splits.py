"""`read_splits`: train, valid and test, where a source has them."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from foretell.data.events import Events
from foretell.data.reading.databases import is_database
from foretell.data.reading.files import File, expand, open_files
from foretell.data.reading.folders import main_files, split_sources
from foretell.data.reading.read import read_parts


class Splits(NamedTuple):
    train: Events
    valid: Events | None = None
    test: Events | None = None


def read_splits(source: Any, **options: Any) -> Splits:
    """The splits of a data set, or of a folder or archive with train, valid and test files.

    Any other source gives `(events, None, None)`. `options` are those of `read`.
    """
    if isinstance(getattr(source, "train", None), Events):
        return _read([[] if part is None else [part] for part in (source.train, source.valid, source.test)], options)
    if isinstance(source, str | os.PathLike) and not is_database(source) and len(paths := expand(source)) == 1:
        with ExitStack() as stack:
            return split_files(open_files(paths[0], stack), options)
    return _read([[source]], options)


def split_files(files: list[File], options: Mapping[str, Any]) -> Splits:
    """The splits among the files of one folder or archive."""
    return _read(split_sources(files) or [main_files(files)], options)


def _read(groups: Sequence[Sequence[Any]], options: Mapping[str, Any]) -> Splits:
    first, *others = groups
    parts = iter(read_parts([first, *filter(None, others)], options))
    return Splits(next(parts), *(next(parts) if group else None for group in others))
