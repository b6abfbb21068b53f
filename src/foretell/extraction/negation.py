"""Whether an English sentence denies what it says of two entities.

Examples seldom hold a denial, and a bag of words cannot learn that one word undoes all others. So this is a rule: a
negation counts from where it stands to the end of its clause.
"""

from collections.abc import Sequence

from foretell.extraction.features import Mention

_NEGATIONS = {"not", "never", "neither", "nor", "no", "cannot"}
_DENIALS = {"deny", "denies", "denied", "denying", "false", "falsely", "untrue", "wrongly", "erroneously", "mistakenly"}
_HARMLESS = {"only", "just", "merely", "until", "least", "far", "doubt", "fewer", "less", "later", "."}
_CLAUSE_ENDS = {",", ";", ":", "(", ")", "–", "—", "but", "and", "although", "though", "because", "while", "when"}
_CLAUSE_ENDS |= {"until", "after", "before", "since", "however", "yet"}
_RELATIVES = {"who", "which", "whose", "where"}
_REACH = 9  # words
_AFTER = 3  # words, as in "X and Y have never met"


def is_negated(mention: Mention) -> bool:
    first, second = sorted((mention.subject, mention.object), key=lambda span: span.start)
    start, stop = mention.sentence.start, mention.sentence.stop

    def words(low: int, high: int) -> Sequence[str]:
        return mention.words[max(low, start) : min(high, stop)]

    between = words(max(first.stop, second.start - _REACH), second.start)
    if _negates(_last_clause(between)):
        return True
    if not _ends(between) and _negates(_last_clause(words(first.start - _REACH, first.start)), opens=True):
        return True
    return list(between) == ["and"] and _negates(words(second.stop, second.stop + _AFTER + 1))


def _ends(words: Sequence[str]) -> list[int]:
    """The positions at which a clause begins."""
    return [place for place, word in enumerate(words, 1) if word.lower() in _CLAUSE_ENDS]


def _last_clause(words: Sequence[str]) -> Sequence[str]:
    return words[max(_ends(words), default=0) :]


def _negates(words: Sequence[str], opens: bool = False) -> bool:
    """With `opens`, the words come before both names, and have to bear on all that follows: "It is not true that"."""
    lower = [word.lower() for word in words]
    if opens and not (lower[-1:] in (["that"], ["neither"], ["nor"]) or lower[-2:-1] in (["never"], ["nor"])):
        return False
    for place, (word, following) in enumerate(zip(lower, [*lower[1:], ""], strict=False)):
        contracted = word == "t" and place > 1 and lower[place - 1] in "'’" and lower[place - 2].endswith("n")
        cue = contracted or word in _DENIALS or (word in _NEGATIONS and following not in _HARMLESS)
        in_title = not opens and words[place].istitle()
        if cue and not in_title and not _RELATIVES.intersection(lower[place:]):
            return True
    return False
