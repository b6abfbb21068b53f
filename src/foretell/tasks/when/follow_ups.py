"""Rules for people to read: after A between two entities, B follows within some time in a share of cases."""

from typing import NamedTuple

import numpy as np
import scipy

from foretell.base.arrays import Bools, Floats, Ints, paired, parted, spans
from foretell.data.rows import TIMELESS, Rows
from foretell.graph.directed import forward, is_backward, relation_id, seen_from
from foretell.graph.history import History
from foretell.graph.triples import pair_keys
from foretell.tasks.fitting import FitJob

_EVENTS = 300_000  # of whole pairs, at most about
_LOOKUPS = 1_000_000
_WINDOWS = 10
_LEAST_HITS = 5
_KEPT = 2000


class FollowUpRules(NamedTuple):
    """One value for each rule, strongest first."""

    first: Ints
    then: Ints
    reverse: Bools
    """Whether subject and object change places."""
    within: Floats
    share: Floats
    usual: Floats
    """The same share after other events."""
    cases: Ints


def follow_ups(job: FitJob) -> FollowUpRules:
    return job.once("follow-ups", lambda: _find(job.history, np.random.default_rng(job.seed)))


def _find(history: History, rng: np.random.Generator) -> FollowUpRules:
    rows = history.rows.take(history.rows.time > TIMELESS)
    span = float(np.ptp(rows.time))
    windows = np.geomspace(max(1, history.scales[0] / 2), max(span / 8, 1), _WINDOWS)
    windows = np.unique(np.round(windows))
    pairs, first, then, wait, opener, opened = _waits(rows, history.inverse_bit, history.latest - windows[0], rng)

    # A case counts for a window only if all of that window lies within the data.
    whole = opened[:, None] + windows <= history.latest
    cases = np.array([np.bincount(first, column, history.relations) for column in whole.T]).T
    rules, rule = np.unique(paired(first[opener], then), return_inverse=True)
    hit = (wait[:, None] <= windows) & whole[opener]
    hits = np.array([np.bincount(rule, column, len(rules)) for column in hit.T], float).T
    first, then = parted(rules)
    all_hits = np.array([np.bincount(then, column, 2 * history.relations) for column in hits.T], float).T
    after_others = (all_hits[then] - hits + 1) / (cases.sum(axis=0) - cases[first] + 100)
    by_chance = -np.expm1(-np.bincount(rows.relation)[relation_id(then), None] * windows / (2 * pairs * (span + 1)))
    usual, share = np.clip(np.maximum(after_others, by_chance), 1e-9, 1 - 1e-9), hits / np.maximum(cases[first], 1)

    # Strength is the divergence of the share from the usual one, with the share shrunk where cases are few.
    shrunk = (hits + 20 * usual) / (cases[first] + 20)
    divergence = scipy.special.rel_entr(shrunk, usual) + scipy.special.rel_entr(1 - shrunk, 1 - usual)
    strength = np.where((share > usual) & (hits >= _LEAST_HITS), divergence, 0)
    order = np.argsort(-strength.max(axis=1), kind="stable")[: min(_KEPT, np.count_nonzero(strength.max(axis=1)))]
    at = order, strength.argmax(axis=1)[order]
    first, then, counted = first[order], then[order], cases[first][at].astype(np.int64)
    return FollowUpRules(
        first, relation_id(then).astype(np.int64), is_backward(then), windows[at[1]], share[at], usual[at], counted
    )


def _waits(
    rows: Rows, inverse_bit: int, last: float, rng: np.random.Generator
) -> tuple[int, Ints, Ints, Floats, Ints, Floats]:
    """For a sample of events up to `last`, the wait until the pair's next event of each directed relation.

    Returns the number of pairs; the sampled events' relations; for each wait its directed relation, its length
    and the sampled event that opens it; and the sampled events' times.
    """
    pair = pair_keys(rows, undirected=True)
    thinning = rows.size // _EVENTS * 2 + 1
    kept = pair % thinning == pair[0] % thinning
    rows, pair = rows.take(kept), pair[kept]
    pair = np.unique(pair, return_inverse=True)[1]
    directed = seen_from(forward(rows.relation), rows.subject > rows.object, inverse_bit)
    triples, triple = np.unique(paired(pair, directed), return_inverse=True)
    pair_of, directed = parted(triples)
    times, moments = np.unique(rows.time, return_inverse=True)
    events = np.append(np.unique(paired(triple, moments)), 2**62)  # by triple, then by time

    own, moment = parted(rng.permutation(events[:-1][times[parted(events[:-1])[1]] <= last]))
    start, end = (np.searchsorted(pair_of, pair_of[own], side) for side in ("left", "right"))
    size = np.searchsorted(np.cumsum(end - start), _LOOKUPS)
    own, moment, start, end = own[:size], moment[:size], start[:size], end[:size]
    opener, other = np.repeat(np.arange(size), end - start), spans(start, end - start)
    following, later = parted(events[np.searchsorted(events, paired(other, moment[opener]), "right")])
    came = following == other
    opener, opened = opener[came], times[moment]
    then = seen_from(directed[other[came]], is_backward(directed[own[opener]]), 1)
    wait = times[later[came]] - opened[opener]
    return (pair.max() + 1) * thinning, relation_id(directed[own]), then, wait, opener, opened
