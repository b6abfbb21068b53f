"""Sorting the events before a query into the groups that a person would cite."""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints, paired
from foretell.data.rows import OPEN, TIMELESS, Rows
from foretell.graph.excerpt import freshness
from foretell.graph.history import History
from foretell.tasks.when.follow_ups import FollowUpRules

_PATHS = 3


class Groups(NamedTuple):
    """Masks over the same events, oldest first. No event is in two groups."""

    repeats: Bools
    """The asked event itself."""
    rules: Bools
    """The trigger of the strongest rule that still waits for it."""
    pair: Bools
    """The other events between subject and object."""
    previous: Bools
    """The subject's other events at its latest time."""
    paths: Bools
    """The object's events with the subject's closest partners."""
    activity: Bools
    """The rest of the subject's events."""
    popularity: Bools
    """The rest of the object's events."""


class Grouping(NamedTuple):
    groups: Groups
    rule: int | None
    """The place of the triggered rule among the rules."""
    walks: list[tuple[int, int]]
    """For each path, closest first, the positions of the latest events of its two steps."""
    steps: bool
    """Whether the subject goes through steps, as a case does: it only acts, and `previous` is its one latest act."""


def group_events(history: History, rows: Rows, query: Rows, rules: FollowUpRules | None, opens: float) -> Grouping:
    """Group `rows`, which are in order of time, for a query about the time from `opens` on."""
    subject, relation, other, time = query.single()
    acts, is_target = rows.subject == subject, rows.object == subject
    only_acts = not is_target.any()
    partner, own = np.where(acts, rows.object, rows.subject), acts | is_target
    if history.layout.undirected:
        acts = is_target = own
    met = own & ((partner == other) | (other == OPEN))
    repeats = met & acts & ((rows.relation == relation) | (relation == OPEN))

    rule, trigger = None, np.zeros_like(own)
    if rules is not None:
        waiting = met & ~repeats & ~_followed(rows, partner, repeats)
        rule, trigger = _triggered(rules, relation, rows, waiting & acts, waiting & is_target, opens)
    latest = own & (rows.time == rows.time.max(where=own, initial=TIMELESS)) & (rows.time > TIMELESS)
    if other == OPEN and only_acts and len(np.unique(partner[latest])) == 1 < len(np.unique(partner[repeats])):
        repeats = np.zeros_like(own)  # for a case's next step, its events tell by which steps they were
    direct = met if other != OPEN else repeats | trigger
    previous = latest & ~direct
    steps = only_acts and previous.any() and len(np.unique(paired(rows.relation[latest], partner[latest]))) == 1

    theirs = ~own & ((rows.subject == other) | (rows.object == other))
    far = rows.subject + rows.object - other
    strength = freshness(history, time - rows.time)
    vias = _closest(partner[own & ~direct], strength[own & ~direct], far[theirs], strength[theirs])
    walks = [(_last(own & (partner == via)), _last(theirs & (far == via))) for via in vias.tolist()]
    paths = theirs & np.isin(far, vias)
    pair, activity = direct & ~repeats & ~trigger, own & ~direct & ~previous
    groups = Groups(repeats, trigger, pair, previous, paths, activity, theirs & ~paths)
    return Grouping(groups, rule, walks, bool(steps))


def _followed(rows: Rows, partner: Ints, repeats: Bools) -> Bools:
    """Whether the asked event has come since, with the same partner."""
    partners, which = np.unique(partner, return_inverse=True)
    latest = np.full(len(partners), -np.inf)
    np.maximum.at(latest, which[repeats], rows.time[repeats])
    return latest[which] > rows.time


def _triggered(
    rules: FollowUpRules, relation: int, rows: Rows, outgoing: Bools, incoming: Bools, opens: float
) -> tuple[int | None, Bools]:
    """The first rule for `relation` whose window is still open after one of these events, and those events."""
    for rule in np.flatnonzero((rules.then == relation) & np.isin(rules.first, rows.relation[outgoing | incoming])):
        trigger = (incoming if rules.reverse[rule] else outgoing) & (rows.relation == rules.first[rule])
        trigger &= rows.time + rules.within[rule] >= np.floor(opens)
        if trigger.any():
            return int(rule), trigger
    return None, np.zeros_like(outgoing)


def _closest(near: Ints, near_strengths: Floats, far: Ints, far_strengths: Floats) -> Ints:
    """The entities that are among both `near` and `far` with the most strength."""
    entities, which = np.unique(np.append(near, far), return_inverse=True)
    closeness = np.bincount(which[: len(near)], near_strengths, len(entities))
    closeness = closeness * np.bincount(which[len(near) :], far_strengths, len(entities))
    return entities[np.argsort(-closeness, kind="stable")[: min(_PATHS, np.count_nonzero(closeness))]]


def _last(mask: Bools) -> int:
    return int(np.flatnonzero(mask)[-1])
