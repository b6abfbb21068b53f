"""Why an item has its chance: take each kind of evidence away in turn, and see how far the chance moves."""

from collections.abc import Callable, Iterator

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.models.evidence.sets import candidates as c
from foretell.models.evidence.sets.features import ItemBatch, SetContext
from foretell.tasks.explain import Attribution, Reason

_FAINT = 0.02  # a link that adds less is not worth a sentence
_LINKS = (
    "{object} often comes in the set after one with {source}, which {subject} has had.",
    "Those who have had {source}, as {subject} has, often have {object} too.",
    "{object} often comes in one set with {source}, which {subject} has had.",
)

Chances = Callable[[ItemBatch], Floats]
"""The chance of each row of a slate, [1, C]."""


def account(scene: SetContext, slate: ItemBatch, column: int, chances: Chances) -> Attribution:
    """For the item in one column of the slate of one query."""
    item, row = int(slate.items[0, column]), slate.rows[0, column]
    chance = float(chances(slate)[0, column])

    def lift(other: ItemBatch) -> float:
        return float(np.log(chance / chances(other)[0, column]))

    def without(columns: slice | list[int]) -> float:
        sums = slate.sums.copy()
        sums[row, columns] = 0
        return lift(slate._replace(sums=sums))

    reasons, cited = [], np.unique(np.append(scene.own.events, scene.whole.events))
    credit = np.zeros(len(cited))
    for words, values, columns, events, shares in (*_habit(scene, item), *_links(scene, slate.sums[row], item)):
        kind, weight = "habit" if isinstance(columns, slice) else "link", without(columns)
        if kind == "habit" or weight > _FAINT:
            reasons.append(Reason(kind, words, weight, values))
            np.add.at(credit, np.searchsorted(cited, events), max(weight, 0) * shares / shares.sum())

    catalogue, typical = scene.tables.catalogue, slate.items.copy()
    typical[0, column] = catalogue.items[catalogue.starts[scene.shelves[0] + np.arange(2)].sum() // 2]
    reasons.append(popular(scene, item, lift(slate._replace(items=typical))))
    return Attribution(chance, reasons, cited[credit > 0], credit[credit > 0], [])


def popular(scene: SetContext, item: int, weight: float) -> Reason:
    share = float(scene.tables.catalogue.weight(scene.shelves, np.array([[item]]))[0, 0])
    return Reason(
        "popularity", "{object} was in about {share} of everyone's recent sets.", weight, {"share": ("share", share)}
    )


_Finding = tuple[str, dict[str, tuple[str, float]], slice | list[int], Ints, Floats]
"""Words, their values, the sums that hold the evidence, and its events with their shares in it."""


def _habit(scene: SetContext, item: int) -> Iterator[_Finding]:
    for sets, kind in ((scene.own, "sets"), (scene.whole, "sets of any relation")):
        at = np.flatnonzero(sets.items == item)
        if len(at):
            ages = sets.holder[at]
            latest = ("in the last", "in the last but one", "{age} sets back")[min(ages[0], 2)]
            words = f"{{object}} was in {{count}} of {{subject}}'s last {{sets}} {kind}, most recently {latest}."
            values = {"count": len(at), "sets": len(sets.first), "age": int(ages[0]) + 1}
            counts: dict[str, tuple[str, float]] = {name: ("count", value) for name, value in values.items()}
            yield words, counts, slice(c.FADED, c.ANY_SLOW + 1), sets.events[at], c.FADES[1] ** ages
            return


def _links(scene: SetContext, sums: Floats, item: int) -> Iterator[_Finding]:
    sets = scene.whole
    sources, latest, which = np.unique(sets.items, return_index=True, return_inverse=True)
    weights = np.bincount(which, c.FADES[1] ** sets.holder) * (sources != item)
    for place, (table, words) in enumerate(zip(scene.tables.links, _LINKS, strict=True)):
        shares = weights * table.to(sources, item) if sums[c.STRONGEST + place] else np.zeros(0)
        if shares.any():
            source = int(sources[shares.argmax()])
            columns = [first + place for first in (c.FROM_LAST, c.FROM_ALL, c.STRONGEST_LAST, c.STRONGEST)]
            yield words, {"source": ("entity", source)}, columns, sets.events[latest], shares
