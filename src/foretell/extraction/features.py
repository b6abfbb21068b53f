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
_SHORT = 3  # letters, as most words have that only hold a sentence together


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

    def joined(self, other: "Bags") -> "Bags":
        return Bags(np.append(self.starts, len(self.ids) + other.starts[1:]), np.append(self.ids, other.ids))


class MentionFeatures(NamedTuple):
    """Three views of each mention. Their features are numbered alike, from 0 and without gaps."""

    whole: Bags
    wording: Bags
    """Without the two names."""
    frame: Bags
    """Without long words either. It is what "was born in" and "was seen in" have in common."""


def features_of(mentions: Iterable[Mention]) -> MentionFeatures:
    """Each view's features hash to a range of their own."""

    def hashes(mention: Mention) -> list[int]:
        found = {2 * _BUCKETS + zlib.crc32(text.encode()) % _BUCKETS for text in _names(mention)}
        for place, *words in _wording(mention):
            first = _BUCKETS * (max(map(len, words), default=0) > _SHORT)
            found.add(first + zlib.crc32(f"{place} {' '.join(words)}".encode()) % _BUCKETS)
        return sorted(found)

    hashed = Bags.of(map(hashes, mentions))
    numbers = np.cumsum(np.bincount(hashed.ids) > 0, dtype=np.int32) - 1
    kept = (hashed.ids < ranges * _BUCKETS for ranges in (3, 2, 1))
    return MentionFeatures(*(Bags(np.append(0, np.cumsum(k))[hashed.starts], numbers[hashed.ids[k]]) for k in kept))


def _names(mention: Mention) -> Iterator[str]:
    for role, span in (("subject", mention.subject), ("object", mention.object)):
        name = [word.lower() for word in mention.words[span.start : min(span.stop, span.start + _WINDOW)]]
        yield from (f"{role} word {word}" for word in name)
        yield f"{role} ending {name[-1][-3:]}"
        yield f"{role} shape {min(len(name), 4)} {mention.words[span.start].islower()} {name[-1].isdigit()}"


def _wording(mention: Mention) -> Iterator[tuple[str, ...]]:
    """Each feature is a place, and the words in it."""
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
    yield (f"{order}gap {gap.bit_length()}",)
    if gap <= _PHRASE:
        yield f"{order}phrase", *between
    yield from ((f"{order}between", word) for word in between)
    yield from ((f"{order}pair", *pair) for pair in pairwise(["", *between, ""]))
    around = lower(first.start - _WINDOW, first.start) + lower(second.stop, second.stop + _WINDOW)
    yield from (("stem", word[:_STEM]) for word in between + around)

    for role, span in (("subject", mention.subject), ("object", mention.object)):
        before, after = lower(span.start - 4, span.start), lower(span.stop, span.stop + 4)
        for place, near in (("before", before[::-1]), ("after", after)):
            yield f"{role} just {place}", *near[:1]
            yield f"{role} two {place}", *near[:2]
            yield from ((f"{role} {place}", word[:_STEM]) for word in near)
