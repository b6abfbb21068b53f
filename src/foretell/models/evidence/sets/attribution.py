"""Why an item has its chance: take each kind of evidence away in turn, and see how far the chance moves."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.models.evidence.sets import candidates as c
from foretell.models.evidence.sets.features import ItemBatch, SetContext
from foretell.tasks.explain import Attribution, Reason

_MIN_WEIGHT = 0.02  # a link that adds less is not worth a sentence
_LINKS = (
    "{object} often comes in the set after one with {source}, which {subject} has had.",
    "Those who have had {source}, as {subject} has, often have {object} too.",
    "{object} often comes in one set with {source}, which {subject} has had.",
)

Chances = Callable[[ItemBatch], Floats]
"""The chance of each candidate of one query, [1, C]."""


def attribute(context: SetContext, batch: ItemBatch, column: int, chances: Chances) -> Attribution:
    """The reasons for the item in one column of one query's candidates."""
    item, row = int(batch.items[0, column]), batch.rows[0, column]
    chance = float(chances(batch)[0, column])

    def lift(other: ItemBatch) -> float:
        return float(np.log(chance / chances(other)[0, column]))

    def without(columns: Ints) -> float:
        sums = batch.sums.copy()
        sums[row, columns] = 0
        return lift(batch._replace(sums=sums))

    reasons, cited = [], np.unique(np.append(context.own.events, context.overall.events))
    credit = np.zeros(len(cited))
    for kind, words, values, columns, events, shares in (
        *_habit(context, item),
        *_links(context, batch.sums[row], item),
    ):
        weight = without(columns)
        if kind == "habit" or weight > _MIN_WEIGHT:
            reasons.append(Reason(kind, words, weight, values))
            np.add.at(credit, np.searchsorted(cited, events), max(weight, 0) * shares / shares.sum())

    catalogue, typical = context.tables.catalogue, batch.items.copy()
    typical[0, column] = catalogue.items[catalogue.starts[context.segments[0] + np.arange(2)].sum() // 2]
    reasons.append(popularity_reason(context, item, lift(batch._replace(items=typical))))
    return Attribution(chance, reasons, cited[credit > 0], credit[credit > 0], [])


def popularity_reason(context: SetContext, item: int, weight: float) -> Reason:
    share = float(context.tables.catalogue.weight(context.segments, np.array([[item]]))[0, 0])
    return Reason(
        "popularity", "{object} was in about {share} of everyone's recent sets.", weight, {"share": ("share", share)}
    )


class _Finding(NamedTuple):
    """A reason before it is weighed."""

    kind: str
    words: str
    values: dict[str, tuple[str, float]]
    columns: Ints
    """Of the sums that hold its evidence."""
    events: Ints
    shares: Floats
    """Of each event in that evidence."""


def _habit(context: SetContext, item: int) -> Iterator[_Finding]:
    for sets, kind in ((context.own, "sets"), (context.overall, "sets of any relation")):
        at = np.flatnonzero(sets.items == item)
        if len(at):
            ages = sets.holder[at]
            latest = ("in the last", "in the last but one", "{age} sets back")[min(ages[0], 2)]
            words = f"{{object}} was in {{count}} of {{subject}}'s last {{sets}} {kind}, most recently {latest}."
            values = {"count": len(at), "sets": len(sets.first), "age": int(ages[0]) + 1}
            counts: dict[str, tuple[str, float]] = {name: ("count", value) for name, value in values.items()}
            columns = np.flatnonzero(c.SUMS.kinds == "habit")
            yield _Finding("habit", words, counts, columns, sets.events[at], c.DECAYS[1] ** ages)
            return


def _links(context: SetContext, sums: Floats, item: int) -> Iterator[_Finding]:
    sets = context.overall
    sources, latest, which = np.unique(sets.items, return_index=True, return_inverse=True)
    weights = np.bincount(which, c.DECAYS[1] ** sets.holder) * (sources != item)
    for place, (table, words) in enumerate(zip(context.tables.links, _LINKS, strict=True)):
        shares = weights * table.to(sources, item) if sums[c.STRONGEST + place] else np.zeros(0)
        if shares.any():
            source = int(sources[shares.argmax()])
            columns = np.add(c.LINK_SUMS, place)
            yield _Finding("link", words, {"source": ("entity", source)}, columns, sets.events[latest], shares)
