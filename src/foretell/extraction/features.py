"""A mention of two entities as a bag of words, each tagged with where it stands."""

import zlib
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Ints, spans

_BUCKETS = 2**21
_WINDOW = 10  # words that count on each side of an entity
_PHRASE = 5  # up to this many words between the entities also count as a whole
_STEM = 5  # letters


class Mention(NamedTuple):
    """The words of a text, and which of them are the subject, the object, and their sentence."""

    words: Sequence[str]
    subject: range
    object: range
    sentence: range


class Bags(NamedTuple):
    """Several lists of ids. List i is ids[starts[i] : starts[i + 1]]."""

    starts: Ints
    ids: Ints

    @classmethod
    def of(cls, lists: Iterable[Iterable[int]]) -> "Bags":
        starts, ids = [0], array("i")
        for members in lists:
            ids.extend(members)
            starts.append(len(ids))
        return cls(np.array(starts), np.array(ids, np.int32))

    def take(self, which: Ints) -> "Bags":
        lengths = self.starts[which + 1] - self.starts[which]
        return Bags(np.concatenate([[0], np.cumsum(lengths)]), self.ids[spans(self.starts[which], lengths)])


def bags_of(mentions: Iterable[Mention]) -> Bags:
    """The mentions' features, numbered from 0 without gaps."""
    hashed = Bags.of(sorted({zlib.crc32(text.encode()) % _BUCKETS for text in _features(one)}) for one in mentions)
    numbers = np.cumsum(np.bincount(hashed.ids) > 0, dtype=np.int32) - 1
    return hashed._replace(ids=numbers[hashed.ids])


def _features(mention: Mention) -> Iterator[str]:
    within = mention.sentence

    def lower(start: int, stop: int) -> list[str]:
        return [word.lower() for word in mention.words[max(start, within.start) : min(stop, within.stop)]]

    order = ">" if mention.subject.start < mention.object.start else "<"
    first, second = sorted((mention.subject, mention.object), key=lambda span: span.start)
    gap = max(second.start - first.stop, 0)
    if gap > 2 * _WINDOW:
        between = lower(first.stop, first.stop + _WINDOW) + lower(second.start - _WINDOW, second.start)
    else:
        between = lower(first.stop, second.start)
    yield f"{order}gap {gap.bit_length()}"
    if gap <= _PHRASE:
        yield f"{order}phrase {' '.join(between)}"
    yield from (f"{order}between {word}" for word in between)
    yield from (f"{order}pair {one} {other}" for one, other in pairwise(["", *between, ""]))
    around = lower(first.start - _WINDOW, first.start) + lower(second.stop, second.stop + _WINDOW)
    yield from (f"stem {word[:_STEM]}" for word in between + around)

    for role, span in (("subject", mention.subject), ("object", mention.object)):
        name = lower(span.start, min(span.stop, span.start + _WINDOW))
        before, after = lower(span.start - 4, span.start), lower(span.stop, span.stop + 4)
        yield from (f"{role} word {word}" for word in name)
        yield f"{role} ending {name[-1][-3:]}"
        yield f"{role} shape {min(len(name), 4)} {mention.words[span.start].islower()} {name[-1].isdigit()}"
        for place, near in (("before", before[::-1]), ("after", after)):
            yield f"{role} just {place} {' '.join(near[:1])}"
            yield f"{role} two {place} {' '.join(near[:2])}"
            yield from (f"{role} {place} {word[:_STEM]}" for word in near)
