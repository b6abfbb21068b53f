"""Weighing each group of events by asking the model again without it.

The log-odds go from a baseline to the forecast in steps, so the weights add up:

1. The baseline is the chance for a subject without events and a typical object of the relation.
2. Popularity puts the real object in, with its events with others.
3. The groups of the subject's events share their gain by Shapley values: repeats, the rule's trigger, the pair's
   other events, the previous step, and the rest of its activity. Without a case's previous step, the one before would
   stand in for it, so there it joins before the rest. Elsewhere it joins after.
4. Paths are indirect, and get only what they add to those.
5. Repeats that keep a schedule have stood at irregular times so far. Rhythm is what their real times add.
6. Steps 3 to 5 see an excerpt of the history. What the rest of it adds is the remainder.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints, paired
from foretell.data.rows import OPEN, TIMELESS, UNKNOWN, Rows
from foretell.graph.directed import forward
from foretell.graph.excerpt import Excerpt, neighbourhood
from foretell.graph.history import History
from foretell.graph.lookup import latest_of_anyone
from foretell.learning.odds import logit, sigmoid
from foretell.learning.shapley import asymmetric_shapley_values
from foretell.tasks.attribution.groups import Groups, group_events
from foretell.tasks.attribution.regularity import Regularity, find_regularity, irregular
from foretell.tasks.when.follow_ups import FollowUpRules

_TYPICAL, _DRAWN_FROM = 16, 400  # objects, and the latest events that they are taken from
_OF_SUBJECT = ("repeats", "rules", "pair", "previous", "activity")
_SUREST = 1e-9  # chances are kept this far from 0 and 1, where the odds have no logarithm
_LARGEST_SET = 64  # items of the previous set that are searched

Chances = Callable[[History, Rows], Floats]
"""A model's chance for each of some rows that share one time, given a history."""


class Forecast(NamedTuple):
    """One question to one model."""

    query: Rows
    chances: Chances
    opens: float
    """The tick from which the event is asked about."""
    of_sets: bool = False
    """Whether it asks what is in the next set, rather than about an event at some time."""


class Account(NamedTuple):
    """The weights sum to the log-odds of `probability` less those of `baseline`."""

    probability: float
    baseline: float
    weights: dict[str, float]
    """By the name of a group, "rhythm" or "other"."""
    events: dict[str, Ints]
    """The numbers of each group's latest events, newest first."""
    rule: int | None
    walks: list[tuple[int, int]]
    """The numbers of the two events of each path."""
    steps: bool
    regularity: Regularity | None


def account_for(history: History, forecast: Forecast, rules: FollowUpRules | None) -> Account:
    query = forecast.query
    probability = float(forecast.chances(history, query)[0])
    numbers = neighbourhood(history, query)
    rows, sets = history.rows.take(numbers), history.sets[numbers]
    groups, rule, walks, steps = group_events(history, rows, query, None if forecast.of_sets else rules, forecast.opens)

    weighed = np.any([groups.paths, *(getattr(groups, name) for name in _OF_SUBJECT)], axis=0)
    background = Excerpt(history, rows.take(~weighed), sets[~weighed])

    def without(gone: Bools, times: Floats = rows.time) -> float:
        excerpt = background.plus(rows._replace(time=times).take(weighed & ~gone), sets[weighed & ~gone])
        return float(_log_odds(forecast.chances(excerpt, query))[0])

    groups = _with_one_previous(groups, rows, without if forecast.of_sets else None)
    times, repeats = rows.time.copy(), groups.repeats & (rows.time > TIMELESS)
    timed = not forecast.of_sets and history.kind != "sequences"
    regularity = find_regularity(times[repeats], history.calendar) if timed else None
    if regularity:
        times[repeats] = irregular(times[repeats])

    masks = groups._asdict()
    players = [name for name in _OF_SUBJECT if masks[name].any()]

    @cache
    def worth(present: frozenset[str]) -> float:
        return without(np.any([groups.paths, *(masks[name] for name in players if name not in present)], axis=0), times)

    order = ("previous", "activity") if steps else ("activity", "previous")
    weights = asymmetric_shapley_values(players, worth, *order)
    bare, reached, nothing = worth(frozenset()), worth(frozenset(players)), np.zeros(rows.size, bool)
    for name, applies, standing in (("paths", bool(walks), times), ("rhythm", bool(regularity), rows.time)):
        if applies:
            weights[name] = without(nothing, standing) - reached
            reached += weights[name]
    weights["other"] = float(_log_odds(np.array(probability))) - reached

    if (start := _typical(history, forecast)) is None:
        start = bare
    else:
        weights["popularity"] = bare - start
    baseline = float(sigmoid(np.array(start)))
    events = {name: numbers[mask][::-1] for name, mask in masks.items()}
    paths = [(int(numbers[first]), int(numbers[second])) for first, second in walks]
    return Account(probability, baseline, weights, events, rule, paths, steps, regularity)


def _with_one_previous(groups: Groups, rows: Rows, without: Callable[[Bools], float] | None) -> Groups:
    """Several events at once are no step to name. Of a set, halving finds the item that is missed the most."""
    triples = paired(rows.relation, rows.subject + rows.object)
    kinds = np.unique(triples[groups.previous])[:_LARGEST_SET]
    while without and len(kinds) > 1:
        kinds = min(np.array_split(kinds, 2), key=lambda half: without(groups.previous & np.isin(triples, half)))
    previous = groups.previous & np.isin(triples, kinds) & (len(kinds) == 1)
    return groups._replace(previous=previous, activity=groups.activity | (groups.previous & ~previous))


def _typical(history: History, forecast: Forecast) -> float | None:
    """The median log-odds, for a subject without history, of the objects of the relation's latest events."""
    _, relation, other, time = forecast.query.single()
    if other == OPEN:
        return None
    numbers = latest_of_anyone(history.index, forward(relation) if relation >= 0 else OPEN, time, _DRAWN_FROM)
    objects = np.sort(history.rows.object[numbers])[:: max(len(numbers) // _TYPICAL, 1)]
    if np.all(objects == other):
        return None
    rows = forecast.query.take(np.zeros(len(objects), np.int64))
    rows = rows._replace(subject=np.full_like(objects, UNKNOWN), object=objects)
    return float(np.median(_log_odds(forecast.chances(history, rows))))


def _log_odds(chances: Floats) -> Floats:
    return logit(np.clip(chances.astype(np.float64), _SUREST, 1 - _SUREST))
