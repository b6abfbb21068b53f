"""Training cases for `when`: triples at as-of times.

Whether a case is drawn depends only on what came before its time. So the outcomes are unbiased, and events
that never come count too.
"""

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints, paired, parted
from foretell.data.events import NAMES
from foretell.data.rows import OPEN, Rows
from foretell.graph.history import History
from foretell.graph.sorting import distinct
from foretell.graph.triples import keys_of
from foretell.tasks.when.follow_ups import FollowUpRules

_FRESH = 0.45  # of seen triples, the share asked about soon after one of their events
_VARIED = 0.1, 0.4  # of the others and of those, the share with a part swapped, which mostly makes a first-time triple
_RULES = 4  # a third of the fresh cases follow one of this many rules
_OPEN = 0.08
_AHEAD = 0.25  # the share whose window opens later


def draw_cases(
    history: History, follow_ups: FollowUpRules, count: int, rng: np.random.Generator
) -> tuple[Rows, Floats]:
    """Cases in time order, and for each how many ticks later its window opens. The rows must be in time order."""
    rows, start = history.rows, history.earliest
    fresh = int(count * _FRESH)
    cases = _at_any_time(rows, start, count - fresh, rng).joined(_soon_after(history, start, fresh, rng))
    cases = _varied(
        cases,
        rng.random(count) < np.repeat([*_VARIED, 0], [count - fresh, fresh - fresh // 3, fresh // 3]),
        history,
        rng,
    )
    _follow_rules(cases.take(slice(count - fresh // 3, count)), follow_ups, history, rng)
    cases.object[rng.random(cases.size) < _OPEN] = OPEN
    room = history.latest - cases.time
    after = np.where(rng.random(cases.size) < _AHEAD, np.floor((np.abs(room) + 1) ** rng.random(cases.size)), 0)
    order = np.lexsort((cases.relation, cases.subject, cases.time))
    order = order[room[order] >= 0]
    return history.as_known(cases.take(order)), np.minimum(after, room)[order]


def _at_any_time(rows: Rows, start: float, count: int, rng: np.random.Generator) -> Rows:
    """Each triple seen before an as-of time is as likely as any other. Later times are likelier."""
    triple = keys_of(rows, *NAMES)
    firsts = distinct(triple)[1]
    first_seen, span = np.maximum(rows.time[firsts], start) - start, rows.time[-1] - start
    weight = span**2 - first_seen**2
    chosen = rng.choice(len(firsts), count, p=weight / weight.sum())
    times = np.sqrt(first_seen[chosen] ** 2 + rng.random(count) * weight[chosen])
    return rows.take(firsts[chosen])._replace(time=start + np.floor(times) + 1)


def _soon_after(history: History, start: float, count: int, rng: np.random.Generator) -> Rows:
    rows = history.rows
    events = rows.take(rng.integers(np.searchsorted(rows.time, start), rows.size, count))
    least = max(1, history.scales[0] / 30)
    delays = least * (history.scales[2] / least) ** rng.random(count) ** 1.5
    return events._replace(time=np.floor(events.time + np.where(rng.random(count) < 0.15, 1, np.floor(delays))))


def _varied(cases: Rows, vary: Bools, history: History, rng: np.random.Generator) -> Rows:
    """Borrow the relation or the object of an earlier event, or turn the triple round."""
    rows = history.rows
    subject, relation, target = (column.copy() for column in cases[:3])
    way = np.where(vary, rng.choice(5, cases.size, p=[0.35, 0.35, 0.1, 0.1, 0.1]), -1)
    anyone = (rng.random(cases.size) * np.searchsorted(rows.time, cases.time)).astype(np.int64)
    relation[way <= 1] = np.where(way < 0, relation, rows.relation[anyone])[way <= 1]
    if not history.layout.bipartite:
        subject[way == 1], target[way == 1] = target[way == 1], subject[way == 1]
    target[way == 2] = rows.object[anyone[way == 2]]
    for number, column in ((3, "subject"), (4, "relation")):
        chosen = way == number
        target[chosen] = rows.object[_earlier_with(column, rows, cases.take(chosen), rng)]
    return Rows(subject, relation, target, cases.time)


def _follow_rules(cases: Rows, follow_ups: FollowUpRules, history: History, rng: np.random.Generator) -> None:
    """Turn each case into what one of its relation's strongest rules says will follow."""
    rules = np.argsort(follow_ups.first, kind="stable")
    low, high = (np.searchsorted(follow_ups.first[rules], cases.relation, side) for side in ("left", "right"))
    ruled = np.flatnonzero(high > low)
    rule = rules[(low + rng.random(cases.size) ** 2 * np.minimum(high - low, _RULES))[ruled].astype(np.int64)]
    cases.relation[ruled] = follow_ups.then[rule]
    turned = ruled[follow_ups.reverse[rule] & (not history.layout.bipartite)]
    cases.subject[turned], cases.object[turned] = cases.object[turned], cases.subject[turned]


def _earlier_with(column: str, rows: Rows, cases: Rows, rng: np.random.Generator) -> Ints:
    """For each case, a random earlier event with the same value in `column`."""
    keys = np.sort(paired(getattr(rows, column), np.arange(rows.size)))
    own = paired(getattr(cases, column), np.zeros(cases.size, np.int64))
    low, high = np.searchsorted(keys, own), np.searchsorted(keys, own | np.searchsorted(rows.time, cases.time))
    return parted(keys[low + (rng.random(cases.size) * (high - low)).astype(np.int64)])[1]
