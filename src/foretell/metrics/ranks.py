"""Where the true answer stands in a ranking, and the usual summaries of that."""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints, spans
from foretell.base.kernels import kernel
from foretell.graph.ranking import Ranking

HITS = (1, 3, 10)


class OtherAnswers(NamedTuple):
    """For each query, a sorted run of `ids`: the other true answers that a filtered rank ignores."""

    start: Ints
    length: Ints
    ids: Ints

    @classmethod
    def of(cls, keys: Ints, true_keys: Ints, true_ids: Ints) -> "OtherAnswers":
        """For each of `keys`, the `true_ids` that have the same key. A key and an id must fit 63 bits together."""
        bits = int(true_ids.max(initial=0)).bit_length()
        both = np.sort(true_keys.astype(np.int64) << bits | true_ids)
        both = both[np.diff(both, prepend=-1) > 0]
        start, stop = (np.searchsorted(both >> bits, keys, side) for side in ("left", "right"))
        return cls(start, stop - start, (both & 2**bits - 1).astype(np.int32))

    def take(self, queries: Ints | slice) -> "OtherAnswers":
        return OtherAnswers(self.start[queries], self.length[queries], self.ids)

    def pairs(self) -> tuple[Ints, Ints]:
        """Every (query, id), flat."""
        return np.repeat(np.arange(len(self.start)), self.length), self.ids[spans(self.start, self.length)]


class Ranks(NamedTuple):
    """One value for each query. Ties take their mean rank."""

    filtered: Floats
    raw: Floats
    score: Floats
    """The true answer's log-probability."""


def ranks(ranking: Ranking, truth: Ints, others: OtherAnswers, first_seen: Floats, times: Floats, known: Ints) -> Ranks:
    """The rank of each query's true id among all ids. Ids not seen before the query's time tie for last place.

    `first_seen` has the time of each id's first event. `truth`, `times` and `known` have a value for each query:
    its true id, its time, and how many ids were seen before then.
    """
    ids, scores, floor = ranking
    listed = np.empty((len(truth), 0), np.int32) if ranking.is_dense else np.ascontiguousarray(ids)
    found = _ranks(listed, np.ascontiguousarray(scores), floor, truth, others, first_seen, times, known)
    return Ranks(*found)


@kernel
def _ranks(
    ids: Ints,
    scores: Floats,
    floor: Floats,
    truth: Ints,
    others: OtherAnswers,
    first_seen: Floats,
    times: Floats,
    known: Ints,
) -> Floats:
    """[3, Q]: the fields of `Ranks`. `ids` has no columns for a dense ranking."""
    found = np.empty((3, len(truth)))
    for q in range(len(truth)):
        row = scores[q]
        own = _score(ids[q], row, floor[q], truth[q], first_seen[truth[q]] < times[q])
        above = tied = listed = 0
        for place in range(len(row)):
            above += row[place] > own
            tied += row[place] == own
            listed += row[place] > -np.inf
        if own == -np.inf:
            above = known[q] if floor[q] > own else listed
            tied = len(first_seen) - above
        elif floor[q] >= own:
            above += (known[q] - listed) * (floor[q] > own)
            tied += (known[q] - listed) * (floor[q] == own)
        found[1, q] = above + (tied + 1) / 2
        for at in range(others.start[q], others.start[q] + others.length[q]):
            other = others.ids[at]
            if other != truth[q]:
                score = _score(ids[q], row, floor[q], other, first_seen[other] < times[q])
                above -= score > own
                tied -= score == own
        found[0, q], found[2, q] = above + (tied + 1) / 2, own
    return found


@kernel
def _score(ids: Ints, scores: Floats, floor: float, wanted: int, known: bool) -> float:
    """The score of the id `wanted` in one query's ranking."""
    if not known:
        return -np.inf
    if len(ids) == 0:
        return scores[wanted]
    for place in range(len(ids)):
        if ids[place] == wanted:
            return scores[place]
    return floor


def rank_scores(rank: Floats, hits: tuple[int, ...] = HITS) -> dict[str, Floats]:
    """For each metric, the values whose mean it is."""
    return {"mrr": 1 / rank, **{f"hits@{k}": (rank <= k).astype(float) for k in hits}}
