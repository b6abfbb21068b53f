"""From a user's sentences to mentions: pairs of entities, marked in the text or found by their names."""

import os
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from foretell.base.errors import ForetellError
from foretell.base.progress import notice
from foretell.data.reading import as_name, read_table
from foretell.extraction.features import Mention
from foretell.extraction.lexicon import WORD, Lexicon

MAX_SENTENCE = 10_000
"""Characters of a sentence that are quoted."""

_MARK = re.compile(r"\[\[(?:([^\[\]|]{1,500})\|)?([^\[\]|]{1,500})\]\]|<(e[12])>([^<>]{1,500})</\3>")
_PARTNERS = 8  # each name is paired with this many that follow it


class LinkedMention(NamedTuple):
    """A mention, with the names of its entities and its source."""

    mention: Mention
    subject: str
    object: str
    sentence: str
    ordered: bool
    """Whether the source says which entity is the subject. If not, it is the first."""
    relation: str | None

    @property
    def identity(self) -> tuple[str, str, str, int, int]:
        """What the copies of a sentence have in common."""
        _, subject, other, within = self.mention
        return self.sentence, self.subject, self.object, subject.start - within.start, other.start - within.start

    def reversed(self) -> "LinkedMention":
        mention = self.mention._replace(subject=self.mention.object, object=self.mention.subject)
        return self._replace(mention=mention, subject=self.object, object=self.subject, relation=None)


class _Name(NamedTuple):
    span: range
    entity: str
    role: str | None = None


def read_sentences(source: Any, lexicon: Lexicon, labelled: bool = False) -> list[LinkedMention]:
    """Every mention in a text file, a list of texts, or a table. A `labelled` row must have exactly one."""
    table = _table(source)
    if labelled and "relation" not in table:
        raise ForetellError("Labelled sentences need a relation column. Leave a cell empty for no relation.")
    found, without_pair = [], 0
    for number, row in enumerate(table.iter_rows(named=True)):
        relation = as_name(row["relation"]) if labelled else None
        mentions = list(_mentions(row, lexicon, relation))
        if labelled and len(mentions) > 1:
            raise ForetellError(f"Labelled sentence {number} names more than two entities. Mark two, as [[name]].")
        found += mentions
        without_pair += not mentions
    kind = "labelled sentences" if labelled else "texts"
    if not found:
        raise ForetellError(
            f"None of the {table.height:,} {kind} has two entities. Mark them as [[name]], or give a model that "
            "knows their names."
        )
    if without_pair:
        notice(f"No pair of entities was found in {without_pair:,} of the {table.height:,} {kind}.")
    return found


def _table(source: Any) -> pl.DataFrame:
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in (".txt", ".md"):
        try:
            lines = Path(source).expanduser().read_text("utf-8-sig").splitlines()
        except (OSError, UnicodeError) as error:
            raise ForetellError(f"Cannot read {source} as UTF-8 text: {error}") from None
        source = [line for line in lines if line.strip()]
    listed = isinstance(source, list | tuple) and all(isinstance(text, str | None) for text in source)
    if listed or getattr(source, "ndim", None) == 1 or isinstance(source, pl.Series):
        source = {"sentence": source}
    table = read_table(source)
    if "sentence" not in table and "text" in table:
        table = table.rename({"text": "sentence"})
    if "sentence" not in table and table.schema.get("tokens") != pl.List(pl.String):
        raise ForetellError(f"Sentences need a column called sentence or text. There are: {', '.join(table.columns)}.")
    return table


def _mentions(row: Mapping[str, Any], lexicon: Lexicon, relation: str | None) -> Iterator[LinkedMention]:
    text, marks = _unmarked(row)
    matches = list(WORD.finditer(text))
    words, starts = [match[0] for match in matches], [match.start() for match in matches]
    names = [
        _Name(span, lexicon.entity(name), role)
        for start, stop, name, role in marks
        if (span := range(bisect_left(starts, start), bisect_left(starts, stop)))
    ]
    pair = _given_pair(row, words, names, lexicon)
    if pair:
        mention = Mention(words, pair[0].span, pair[1].span, range(len(words)))
        yield LinkedMention(mention, pair[0].entity, pair[1].entity, text[:MAX_SENTENCE], True, relation)
    if pair is not None:
        return
    if len(names) < 2:
        free = (_Name(*name) for name in lexicon.find(words))
        names += [name for name in free if not any(_overlap(name.span, marked.span) for marked in names)]
        names.sort(key=lambda name: name.span.start)
    cuts = [0, len(words)] if len(marks) == 2 else _sentence_starts(words, names)
    for place, first in enumerate(names):
        start, stop = cuts[(cut := bisect_right(cuts, first.span.start)) - 1], cuts[cut]
        sentence = text[starts[start] : min(matches[stop - 1].end(), starts[start] + MAX_SENTENCE)]
        for second in names[place + 1 : place + 1 + _PARTNERS]:
            if second.span.start < stop and second.entity != first.entity:
                mention = Mention(words, first.span, second.span, range(start, stop))
                yield LinkedMention(mention, first.entity, second.entity, sentence, False, relation)


def _unmarked(row: Mapping[str, Any]) -> tuple[str, list[tuple[int, int, str, str | None]]]:
    """The plain text, and each marked entity's first and last character, name and role."""
    marks: list[tuple[int, int, str, str | None]] = []
    if "sentence" not in row:
        tokens = [token or "" for token in row["tokens"] or ()]
        for role in ("subject", "object"):
            places = row.get(f"{role}_span") or []
            if not isinstance(places, list) or not all(place in range(len(tokens)) for place in places):
                raise ForetellError(f"{role}_span must list positions in tokens, from 0, not {places!r}.")
            if places:
                name = " ".join(tokens[int(min(places)) : int(max(places)) + 1])
                start = sum(len(token) + 1 for token in tokens[: int(min(places))])
                marks.append((start, start + len(name), name, role))
        return " ".join(tokens), marks
    source = unicodedata.normalize("NFC", as_name(row["sentence"]) or "")
    pieces, read, length = [], 0, 0
    for mark in _MARK.finditer(source):
        shown, start = mark[2] or mark[4], length + mark.start() - read
        marks.append(
            (start, start + len(shown), (mark[1] or shown).strip(), {"e1": "subject", "e2": "object"}.get(mark[3]))
        )
        pieces += [source[read : mark.start()], shown]
        read, length = mark.end(), start + len(shown)
    return "".join([*pieces, source[read:]]), marks


def _given_pair(row: Mapping[str, Any], words: list[str], names: list[_Name], lexicon: Lexicon) -> list[_Name] | None:
    """The subject and the object, if the row says which they are; and no names if the text lacks one of them."""
    pair: list[_Name] = []
    given = {role: as_name(row.get(role)) for role in ("subject", "object")}
    if not all(given.values()) and not {name.role for name in names} >= given.keys():
        return None
    for role, cell in given.items():
        entity = lexicon.entity(cell) if cell else None
        marked = [name for name in names if name.role == role] or [name for name in names if name.entity == entity]
        if marked:
            pair.append(_Name(marked[0].span, entity or marked[0].entity))
        elif entity:
            spans = lexicon.places(words, entity, as_name(row.get(f"{role}_name")))
            pair += [_Name(span, entity) for span in spans if not any(_overlap(span, name.span) for name in pair)][:1]
    return pair if len(pair) == 2 else []


def _overlap(first: range, second: range) -> bool:
    return first.start < second.stop and second.start < first.stop


def _sentence_starts(words: list[str], names: list[_Name]) -> list[int]:
    """From 0 to len(words). A full stop in a name, or after an initial or a short title, ends no sentence."""
    inside = {place for name in names for place in name.span[1:]}
    ends = {name.span.stop for name in names}
    cuts = [
        place
        for place, (mark, word) in enumerate(pairwise(words), 1)
        if mark in ".!?。！？"
        and word[0].isalpha()
        and not word[0].islower()
        and place not in inside
        and (mark != "." or place - 1 in ends or not (len(words[place - 2]) <= 2 and words[place - 2].istitle()))
    ]
    return [0, *cuts, len(words)]
