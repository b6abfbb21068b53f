"""Events that have not happened yet and may well: what the rules, the steps and the sources of candidates suggest."""

import numpy as np

from foretell.base.arrays import Floats, Ints, parted, spans
from foretell.base.threads import chunks, thread_map
from foretell.data.rows import OPEN, Rows, Side
from foretell.graph.history import History
from foretell.graph.sorting import distinct
from foretell.graph.triples import keys_of
from foretell.models.evidence.events.batch import candidate_batch
from foretell.models.evidence.events.describe import EventStatistics
from foretell.models.evidence.timing.delays import STEPS, Delays, step_kinds
from foretell.tasks.predict.ranker import oriented
from foretell.tasks.when.follow_ups import FollowUpRules
from foretell.tasks.when.outlook import Filter

_EVENTS = 200_000  # of the latest that match are looked at
_TRIGGERS = 20_000  # of those are followed by rules
_FOLLOWERS = 6  # of each relation or step
_ROLES, _EACH = 400, 40  # the busiest (entity, relation) pairs, and the candidates of each


def likeliest_ends(
    history: History, statistics: EventStatistics, queries: Rows, side: Side, count: int
) -> tuple[Rows, Ints]:
    """Triples that complete the queries with their first `count` candidates for `side`, and each one's query."""
    asked = oriented(queries.having(side, np.full(queries.size, OPEN, np.int32)), side, history.inverse_bit)
    ids = candidate_batch(history.index, statistics, asked, False, np.array([0, count])).pool_ids[:, :count]
    query, rank = np.nonzero(ids >= 0)
    return queries.take(query).having(side, ids[query, rank]), query


def proposals(
    history: History, statistics: EventStatistics, delays: Delays, rules: FollowUpRules, wanted: Filter, time: float
) -> Rows:
    """Some may be known, repeated or not `wanted`."""
    rows = history.rows
    near = np.flatnonzero((rows.time < time) & (rows.time >= history.earliest) & wanted.touches(rows))
    if len(near) > _EVENTS:
        near = near[np.argpartition(rows.time[near], -_EVENTS)[-_EVENTS:]]
    events = rows.take(near[np.argsort(-rows.time[near], kind="stable")])
    found = _by_rules(events.take(slice(_TRIGGERS)), rules, wanted, history).joined(_next_steps(events, delays))
    weights = np.exp((events.time[:, None] - time) / history.scales).sum(axis=1)
    for side in ("object", "subject") if wanted.object is not None else ("object",):
        roles = _busiest(events, weights, "subject" if side == "object" else "object", wanted, time)

        def ends(chunk: slice, roles: Rows = roles, side: Side = side) -> Rows:
            return likeliest_ends(history, statistics, roles.take(chunk), side, _EACH)[0]

        for some in thread_map(ends, chunks(roles.size, 64)):
            found = found.joined(some)
    return found._replace(time=np.full(found.size, time))


def _first_of(keys: Ints, wanted: Ints) -> tuple[Ints, Ints]:
    """For each of `wanted`, its first few places in `keys`, as (position in `wanted`, position in `keys`)."""
    order = np.argsort(keys, kind="stable")
    low, high = (np.searchsorted(keys[order], wanted, side) for side in ("left", "right"))
    counts = np.minimum(high - low, _FOLLOWERS)
    return np.repeat(np.arange(len(wanted)), counts), order[spans(low, counts)]


def _by_rules(events: Rows, rules: FollowUpRules, wanted: Filter, history: History) -> Rows:
    """What the strongest rules say follows each event; and each pair in the relations that are asked for."""
    usable = np.flatnonzero(wanted.allows("relation", rules.then) & ~(rules.reverse & history.layout.bipartite))
    event, rule = _first_of(rules.first[usable], events.relation)
    own, reverse = events.take(event), rules.reverse[usable[rule]]
    ends = np.where(reverse, own.object, own.subject), np.where(reverse, own.subject, own.object)
    found = Rows(ends[0], rules.then[usable[rule]].astype(np.int32), ends[1], own.time)
    for relation in [] if wanted.relation is None else wanted.relation[:_FOLLOWERS].tolist():
        found = found.joined(events.having("relation", np.full(events.size, relation, np.int32)))
    return found


def _next_steps(events: Rows, delays: Delays) -> Rows:
    """The steps that most often follow each subject's last one. The `events` are newest first."""
    last = events.take(np.unique(events.subject, return_index=True)[1])
    order = np.argsort(-delays.shares[:, -1], kind="stable")
    first, then = parted(delays.keys[order])
    to_step = (then >= STEPS) & (then < STEPS + len(delays.steps))
    subject, delay = _first_of(first[to_step], step_kinds(delays.steps, last))
    relation, target = parted(delays.steps[then[to_step][delay] - STEPS])
    return Rows(last.subject[subject], relation.astype(np.int32), target, last.time[subject])


def _busiest(events: Rows, weights: Floats, side: Side, wanted: Filter, time: float) -> Rows:
    """The wanted (entity, relation) pairs that have lately been most active on `side`."""
    own = np.flatnonzero(wanted.allows(side, getattr(events, side)) & wanted.allows("relation", events.relation))
    keys = keys_of(events.take(own), side, "relation")
    values, first = distinct(keys.copy())
    totals = np.bincount(np.searchsorted(values, keys), weights[own], len(values))
    roles = events.take(own[first[np.argsort(-totals, kind="stable")[:_ROLES]]])
    return roles._replace(time=np.full(roles.size, time))
