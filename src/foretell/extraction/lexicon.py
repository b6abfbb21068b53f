"""`Lexicon`: the names and labels of a graph's entities, as they would stand in a text."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property

from foretell.forecaster.store import EventStore

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # scripts in which each character is taken as a word
WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+|[^\w\s]")

_LONGEST = 16  # words in a name


def _phrase(text: str) -> tuple[str, ...]:
    return tuple(word.casefold() for word in WORD.findall(unicodedata.normalize("NFC", text).replace("’", "'")))


def _folded(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(word.casefold().replace("’", "'") for word in words)


class Lexicon:
    """Case does not matter, and an underscore is a space. Words that fit several entities name none of them."""

    def __init__(self, store: EventStore | None) -> None:
        self._spellings: dict[str, list[str]] = {}
        if store is not None:
            known_ids, entities = store.history.known_ids, store.entities
            for number, name in enumerate(entities.names):
                if min(known_ids["subject"].first_seen[number], known_ids["object"].first_seen[number]) < float("inf"):
                    self._spellings[name] = [entities.display(number), name]

    @cached_property
    def _phrases(self) -> dict[tuple[str, ...], dict[str, str]]:
        """For the words of a name, each entity that has them and how it spells them."""
        phrases: dict[tuple[str, ...], dict[str, str]] = {}
        for entity, spellings in self._spellings.items():
            for spelling in dict.fromkeys(spellings):
                phrases.setdefault(_phrase(spelling), {}).setdefault(entity, spelling)
        return phrases

    @cached_property
    def _lengths(self) -> dict[str, int]:
        """The most words of a name, by its first word."""
        ordered = sorted((phrase for phrase in self._phrases if 0 < len(phrase) <= _LONGEST), key=len)
        return {phrase[0]: len(phrase) for phrase in ordered}

    def entity(self, text: str) -> str:
        """The graph's name for what `text` names, or else `text` itself."""
        if text in self._spellings:
            return text
        return self._only(_phrase(text), WORD.findall(text)) or text

    def find(self, words: Sequence[str]) -> Iterator[tuple[range, str]]:
        """The entities named in `words`, from left to right and the longest name first.

        A name with a capital letter needs one in the text too, so that "us" is not the US.
        """
        folded, start = _folded(words), 0
        has_capitals = any(word != word.lower() for word in words)
        while start < len(words):
            step = 1
            for stop in range(min(start + self._lengths.get(folded[start], 0), len(words)), start, -1):
                phrase, written = folded[start:stop], "".join(words[start:stop])
                if phrase not in self._phrases:
                    continue
                entity = self._only(phrase, words[start:stop])
                if entity and has_capitals and written.islower() and not self._phrases[phrase][entity].islower():
                    continue
                if entity:
                    yield range(start, stop), entity
                step = stop - start
                break
            start += step

    def places(self, words: Sequence[str], entity: str, spelling: str | None) -> Iterator[range]:
        """Where `words` name one entity: as `spelling`, by its label, or by its name."""
        folded = _folded(words)
        for phrase in map(_phrase, [spelling or "", *self._spellings.get(entity, [entity])]):
            for start in range(len(words) if phrase else 0):
                if folded[start : start + len(phrase)] == phrase:
                    yield range(start, start + len(phrase))

    def _only(self, phrase: tuple[str, ...], words: Sequence[str]) -> str | None:
        entities = self._phrases.get(phrase, {})
        fitting = [e for e, spelled in entities.items() if len(entities) == 1 or WORD.findall(spelled) == list(words)]
        return fitting[0] if len(fitting) == 1 else None
