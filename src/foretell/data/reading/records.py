"""Splitting lines of text into cells, however they are quoted and padded."""

import csv
import re
from collections.abc import Iterable, Iterator

from foretell.base.errors import ForetellError
from foretell.data.reading.header import Row

_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\[\S+ [-+]\d{4}\]|\S+)')  # a web server's time is one cell


def records(lines: Iterable[str], separator: str, title: str | None) -> Iterator[Row]:
    """The rows. A space as `separator` stands for any run of blanks. Without `title`, a broken row ends them."""
    if separator == " ":
        yield from map(_words, lines)
        return
    if len(separator) > 1:
        yield from (line.rstrip("\r\n").split(separator) for line in lines)
        return
    pending: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            pending.append(line)
            yield line

    reader = csv.reader(remembered(), delimiter=separator, skipinitialspace=True, strict=True)
    count = 0
    while True:
        try:
            for row in reader:
                # Most tab-separated files know no quoting, so there whole rows between two quotes are no one cell.
                stray = pending[1:] and separator == "\t" and row[1:]
                if stray and all(line.count("\t") >= len(row) - 1 for line in pending):
                    count += len(pending)
                    yield from [_literal(line, separator) for line in pending]
                else:
                    count += 1
                    yield row
                pending.clear()
            return
        except csv.Error:
            # In tab-separated files and in comments a quote is often an ordinary character. Elsewhere, one
            # that runs on past its line has swallowed other rows.
            if len(pending) > 1 and separator != "\t" and not pending[0].startswith("#"):
                if title is None:
                    return
                raise ForetellError(
                    f"{title}, row {count + 1}: a quote is not closed within {csv.field_size_limit():,} characters, "
                    f"or text follows it: {pending[0].strip()[:80]!r}."
                ) from None
            count += len(pending)
            yield from (_literal(line, separator) for line in pending)
            pending.clear()


def _words(line: str) -> Row:
    plain = '"' not in line and "[" not in line
    cells = line.split() if plain else [bare or text.replace('""', '"') for text, bare in _WORD.findall(line)]
    return [" ".join(cells[:2]), *cells[2:]] if cells and cells[0] in ("#", "%") else cells


def _literal(line: str, separator: str) -> Row:
    """A line in which only the quotes around a whole cell are special."""
    mark = re.escape(separator)
    cells = re.findall(f' *+"((?:[^"]|"")*+)" *{mark}|([^{mark}]*){mark}', line.rstrip("\r\n") + separator)
    return [bare or text.replace('""', '"') for text, bare in cells]
