"""`NameBook`: a model's names and labels, and their ids."""

from dataclasses import replace

import numpy as np
import polars as pl

from foretell.base.arrays import Ints
from foretell.base.errors import ForetellError, choose
from foretell.data.events import NAMES, Events, Layout
from foretell.data.rows import MAX_ENTITIES, MAX_RELATIONS, UNKNOWN, Side
from foretell.data.vocabulary import Vocabulary

_ABSENT = ""
"""The one name that stands in for a part that the events lack. No reader gives it."""

NewNames = list[tuple[Vocabulary, list[tuple[str, int]]]]


class NameBook:
    def __init__(self, layout: Layout, has_relations: bool, most_sets: int) -> None:
        self.layout = layout
        self.has_relations = has_relations
        self.entities = Vocabulary("entity", MAX_ENTITIES)
        self.relations = Vocabulary("relation", MAX_RELATIONS)
        self.sets = Vocabulary("set", most_sets)

    def stand_in_for(self, events: Events) -> None:
        """Give each part that the first events lack its one id."""
        for side, present in _parts(events).items():
            if not present:
                vocabulary, kind = self.vocabulary(side)
                vocabulary.extend([(_ABSENT, kind)])

    def stand_in(self, side: Side) -> int:
        """The id that all events have on a side that they lack, or else UNKNOWN."""
        vocabulary, kind = self.vocabulary(side)
        return vocabulary.find(_ABSENT, kind)

    def has(self, side: Side) -> bool:
        """Whether the events have this part."""
        return self.stand_in(side) == UNKNOWN

    def vocabulary(self, side: Side) -> tuple[Vocabulary, int]:
        """The names of one side, and their kind."""
        if side == "relation":
            return self.relations, 0
        return self.entities, int(side == "object" and self.layout.bipartite)

    def names(self, side: Side, ids: Ints) -> pl.Series:
        if not self.has(side):
            return pl.Series(side, [None] * len(ids), pl.String)
        return self.vocabulary(side)[0].decode(ids, side)

    def labels(self, side: Side, ids: Ints) -> list[pl.Series]:
        """The column `<side>_label`, if the data came with labels for that side."""
        vocabulary, kind = self.vocabulary(side)
        labels = vocabulary.labels if kind in vocabulary.labelled_kinds else {}
        return [pl.Series(f"{side}_label", [labels.get(i) for i in ids.tolist()], pl.String)] if labels else []

    def label_table(self) -> pl.DataFrame | None:
        """All labels, in the form of `Events.labels`."""
        entities, relations = self.entities, self.relations
        rows = [(entities.names[i], text, NAMES[2 * entities.kinds[i]]) for i, text in entities.labels.items()]
        rows += [(relations.names[i], text, "relation") for i, text in relations.labels.items()]
        return pl.DataFrame(rows, ["name", "label", "role"], orient="row") if rows else None

    def holders(self, name: str | None, side: Side | None = None) -> list[tuple[Side, int]]:
        """The ids that have this name or label, on one side or on any."""
        sides = NAMES[: 2 + self.layout.bipartite] if side is None else [choose("side", side, NAMES)]
        books = [(where, *self.vocabulary(where)) for where in sides if name]  # type: ignore[arg-type]
        return [(where, i) for where, vocabulary, kind in books for i in vocabulary.meanings(str(name), kind)]  # type: ignore[misc]

    def locate(self, name: str | None, side: Side | None, option: str) -> tuple[Side, int]:
        """The one id that is meant, whether or not it still has events."""
        if len(found := self.holders(name, side)) == 1:
            return found[0]
        if len({where for where, _ in found}) > 1:
            sides = " or ".join(dict.fromkeys(where for where, _ in found))
            raise ForetellError(f"{name!r} could be the {sides} of that name. Say which, with side.", "side")
        if found:
            raise self._shared_label(str(name), *found[0], option)
        vocabulary = self.vocabulary(side or "subject")[0]
        near = [vocabulary.names[i] for i in vocabulary.search(name or "", np.ones(len(vocabulary), bool), 3)]
        hint = f" Did you mean {' or '.join(map(repr, near))}?" if name and near else ""
        raise ForetellError(f"Unknown {side or 'name'} {name!r}.{hint}", option)

    def resolved(self, events: Events) -> Events:
        """The events with the name in place of each known label, as in a question."""
        table = events.table
        for side in NAMES:
            vocabulary, kind = self.vocabulary(side)
            if kind not in vocabulary.labelled_kinds or not len(events) or table[side].has_nulls():
                continue
            # A name that brings a label of its own is a code, whatever it looks like.
            codes = () if events.labels is None else set(events.labels.drop_nulls()["name"])
            meant = {}
            for name, _ in vocabulary.unseen([(table[side], kind)]):
                if name not in codes and (found := vocabulary.meanings(name, kind)):
                    if len(found) > 1:
                        raise self._shared_label(name, side, found[0], side)
                    meant[name] = vocabulary.names[found[0]]
            if meant:
                table = table.with_columns(table[side].cast(pl.String).replace(meant))
        return events if table is events.table else replace(events, table=table)

    def require_same_parts(self, events: Events) -> None:
        for side, present in _parts(events).items():
            if len(events) and present != self.has(side):
                lacks = f"These events have no {side}, but the model's do", f"The model's events have no {side}"
                raise ForetellError(f"{lacks[present]}. Read both with the same columns.")

    def unseen(self, events: Events) -> NewNames:
        """The names that `events` would add, or an error if they are too many."""
        table = events.table
        ends = [(table[side], self.vocabulary(side)[1]) for side in NAMES[::2] if self.has(side)]
        new = [(self.entities, self.entities.unseen(ends))]
        if self.has_relations:
            new.append((self.relations, self.relations.unseen([(table["relation"], 0)])))
        if "set" in table:
            new.append((self.sets, self.sets.unseen([(table["set"].drop_nulls(), 0)])))
        return new

    def learn(self, new: NewNames, labels: pl.DataFrame | None) -> None:
        for vocabulary, names in new:
            vocabulary.extend(names)
        if labels is not None:
            for role, name, label in labels.select("role", "name", "label").drop_nulls().iter_rows():
                vocabulary, kind = self.vocabulary(role)
                vocabulary.label(name, kind, label)

    def ids(self, side: Side, names: pl.Series) -> Ints:
        """Of exact names, with UNKNOWN for others."""
        if (stand_in := self.stand_in(side)) != UNKNOWN:
            return np.full(len(names), stand_in, np.int32)
        vocabulary, kind = self.vocabulary(side)
        return vocabulary.encode(names, kind)

    def _shared_label(self, label: str, side: Side, which: int, option: str) -> ForetellError:
        example = self.vocabulary(side)[0].names[which]
        return ForetellError(f"Several names have the label {label!r}. Give the name, such as {example!r}.", option)


def _parts(events: Events) -> dict[Side, bool]:
    return {"subject": events.has_subjects, "relation": events.has_relations, "object": events.has_objects}
