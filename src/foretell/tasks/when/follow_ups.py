"""Rules for people to read: after A between two entities, B follows within some time in a share of cases."""

from typing import NamedTuple

import numpy as np
import scipy

from foretell.base.arrays import Bools, Floats, Ints, paired, parted, spans
from foretell.data.rows import Rows
from foretell.graph.directed import forward, is_backward, relation_id, seen_from
from foretell.graph.history import History
from foretell.graph.triples import pair_keys
from foretell.tasks.fitting import FitJob

_EVENTS = 300_000  # of whole groups, at most about
_LOOKUPS = 1_000_000
_GIANT = 0.2  # the share of the events that one group may stand for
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


class Waits(NamedTuple):
    """For a sample of events, the wait until their group's next event of each kind."""

    groups: int
    group: Ints
    """Of each sampled event."""
    first: Ints
    """Its kind."""
    opened: Floats
    """And its time."""
    opener: Ints
    """For each wait, the sampled event that opens it."""
    then: Ints
    wait: Floats


def follow_ups(job: FitJob) -> FollowUpRules:
    return job.once("follow-ups", lambda: _find(job.history, np.random.default_rng(job.seed)))


def _find(history: History, rng: np.random.Generator) -> FollowUpRules:
    rows = history.rows.take(history.rows.time >= history.earliest)
    span = float(np.ptp(rows.time))
    windows = np.geomspace(max(1, history.scales[0] / 2), max(span / 8, 1), _WINDOWS)
    windows = np.unique(np.round(windows))
    pairs, _, first, opened, opener, then, wait = pair_waits(rows, history.inverse_bit, history.until - windows[0], rng)

    # A case counts for a window only if all of that window lies within the data.
    whole = opened[:, None] + windows < history.until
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


def pair_waits(rows: Rows, inverse_bit: int, until: float, rng: np.random.Generator) -> Waits:
    """Within pairs: from a relation to each directed relation, as the first event's subject sees it."""
    directed = seen_from(forward(rows.relation), rows.subject > rows.object, inverse_bit)
    waits = waits_between(pair_keys(rows, undirected=True), directed, rows.time, until, rng)
    then = seen_from(waits.then, is_backward(waits.first[waits.opener]), 1)
    return waits._replace(first=relation_id(waits.first), then=then)


def waits_between(
    groups: Ints, kinds: Ints, times: Floats, until: float, rng: np.random.Generator, opening: float = np.inf
) -> Waits:
    """Waits are opened by events before `until`, of kinds below `opening`. No group opens more than its share."""
    thinning = len(groups) // _EVENTS * 2 + 1
    kept = groups % thinning == groups[0] % thinning
    groups, group = np.unique(groups[kept], return_inverse=True)
    series, of_event = np.unique(paired(group, kinds[kept]), return_inverse=True)
    group_of, kind_of = parted(series)
    times, moments = np.unique(times[kept], return_inverse=True)
    events = np.append(np.unique(paired(of_event, moments)), 2**62)  # by series, then by time

    own, moment = parted(rng.permutation(events[:-1]))
    sizes = np.bincount(group_of[own])
    most = max(np.quantile(sizes, 0.5), len(own) * _GIANT) / sizes[group_of[own]]
    usable = (times[moment] < until) & (kind_of[own] < opening) & (rng.random(len(own)) < most)
    own, moment = own[usable], moment[usable]
    start, end = (np.searchsorted(group_of, group_of[own], side) for side in ("left", "right"))
    size = np.searchsorted(np.cumsum(end - start), _LOOKUPS)
    own, moment, start, end = own[:size], moment[:size], start[:size], end[:size]
    opener, other = np.repeat(np.arange(size), end - start), spans(start, end - start)
    following, later = parted(events[np.searchsorted(events, paired(other, moment[opener]), "right")])
    came = following == other
    opener, opened = opener[came], times[moment]
    return Waits(
        len(sizes) * thinning,
        groups[group_of[own]],
        kind_of[own],
        opened,
        opener,
        kind_of[other[came]],
        times[later[came]] - opened[opener],
    )
