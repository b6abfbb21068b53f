"""The requests that change the history. Where a reader of files would skip a row or guess, this refuses the batch."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field
from pydantic_core import to_json

from foretell.base.errors import ForetellError
from foretell.data.events import KEPT, NAMES, Events
from foretell.data.reading import as_events, as_names
from foretell.data.reading.memory import series_of
from foretell.data.reading.options import LABELS, LAYOUT, TIMING
from foretell.forecaster.changes import Overlap, Plan, plan_removal, plan_sync, plan_update
from foretell.forecaster.distant import Distant, DistantTime
from foretell.forecaster.revising import forgotten, renamed
from foretell.forecaster.store import EventStore
from foretell.server import limits
from foretell.server.bodies import Amount, Body, Name, Text, record, several
from foretell.server.limits import Refusal
from foretell.server.service import Service
from foretell.storage.log import StorageError

_DATED_SPANS, _NUMBER_SPANS = 10, 100  # times the history's span that an event may lie before it
_LEAST_SPAN = 100  # ticks
_EXACT = 2.0**53  # ticks


_NAMES: Any = Name | several(Name, 1)


class Write(NamedTuple):
    """An endpoint."""

    name: str
    description: str
    body: Body
    work: Callable[[dict[str, Any]], Mapping[str, Any]]


def _described(kind: Any, text: str, **limits: Any) -> Any:
    return Annotated[kind, Field(description=text, **limits)]


class Posting:
    """The shape of an event follows the model: it has just the parts and the kept columns that the model's have."""

    def __init__(self, service: Service) -> None:
        self._served, self._refitter = service.served, service.refitter
        with self._served.reading() as model:
            store = model.store
        self._like = {name: store.options[name] for name in (*LAYOUT, *TIMING) if name in store.options}
        self._like |= {side: False for side in NAMES[::2] if not store.has(side)}
        constant = store.options.get("constant_relation")
        self._relation = constant if constant and "{file}" not in constant else None
        required: dict[str, Any] = {side: Name for side in NAMES[::2] if store.has(side)}
        optional: dict[str, Any] = dict.fromkeys(LABELS, Text) | ({"set": Name} if len(store.sets) else {})
        if store.has_relations:
            (optional if self._relation else required)["relation"] = Name
        if store.clock.kind != "none":
            (optional if store.history.facts else required)["time"] = Amount
        self._needed = [*required, *(["relation"] if self._relation else [])]
        self._standard = [name for name in (*NAMES, "time") if name in required | optional]
        self._kinds = {
            name: "number" if store.schema[KEPT + name].is_numeric() else "category" for name in store.columns
        }
        optional |= dict.fromkeys(self._kinds, Amount) | ({"key": Name} if "key" in store.schema else {})
        optional |= {"label": bool} if store.history.facts else {}
        self._extras = [name for name in optional if name not in self._standard]
        self._event = record("Event", required, optional)

    @property
    def writes(self) -> list[Write]:
        events, side = several(self._event), {"side": Literal["subject", "relation", "object"]}
        key = {
            "key": _described(str, "A batch whose key came before is not added again.", min_length=1, max_length=200)
        }
        timing = {
            "until": _described(Amount, "The record is now complete before this time."),
            "distant": _described(bool | Distant, "For times far outside the history. True is the same as keep."),
        }
        overlap = {"overlap": _described(Overlap, "For events that equal stored ones.")}
        filters = dict.fromkeys((*NAMES, "key"), _NAMES) | {"since": Amount, "before": Amount}
        renames = Annotated[dict[Text, Name], Field(max_length=limits.BATCH)]
        table = [
            ("events", "Add what is new in a batch of events.", {}, {"events": events} | key | timing | overlap),
            ("sync", "Make a period equal to these events.", {"events": events}, key | timing | {"since": Amount}),
            ("remove", "Remove these events, or all that pass the filters.", {}, {"events": events} | filters),
            ("rename", "Change names. Where the new name exists, the two merge.", {"names": renames}, side),
            ("forget", "Erase names, their events and all that was learned from them.", {"names": _NAMES}, side),
        ]
        works = self._update, self._sync, self._remove, self._rename, self._forget
        return [
            Write(name, f"{text} All or nothing, and on disk when the answer comes.", Body(record(name, *fields)), work)
            for (name, text, *fields), work in zip(table, works, strict=True)
        ]

    def _update(self, values: dict[str, Any]) -> Mapping[str, Any]:
        if not values.get("events") and "until" not in values:
            raise Refusal("events: Give at least one event, or until.", "events")
        return self._post(plan_update, values)

    def _sync(self, values: dict[str, Any]) -> Mapping[str, Any]:
        return self._post(plan_sync, values)

    def _remove(self, values: dict[str, Any]) -> Mapping[str, Any]:
        events = self._events(self._columns(rows)) if (rows := values.pop("events", None)) else None
        with _by_field():
            return self._served.post(lambda model: plan_removal(model.store, events, values))

    def _rename(self, values: dict[str, Any]) -> Mapping[str, Any]:
        with _by_field():
            return self._served.revise(lambda model: renamed(model, values["names"], values.get("side")))

    def _forget(self, values: dict[str, Any]) -> Mapping[str, Any]:
        with _by_field():
            report = self._served.revise(lambda model: forgotten(model, values["names"], values.get("side")))
        self._refitter.cancel()  # its copy of the model still has the names
        return report

    def _post(self, plan: Callable[..., Plan], values: dict[str, Any]) -> Mapping[str, Any]:
        columns, key = self._columns(rows := values.pop("events", [])), values.pop("key", None)
        given = values.pop("distant", False)
        distant: Distant = given if isinstance(given, str) else "keep" if given else "error"  # type: ignore[assignment]
        with self._served.reading() as model:
            events = self._events(columns) if rows else model.store.no_events()
            times = events.table["time"]
            _check_times(model.store, times, distant)
            if getattr(times.dtype, "time_unit", None) == "ns" and model.store.clock.kind != "ns":
                # Otherwise a refit would put all of the history into a type that holds only a few centuries.
                events = replace(events, table=events.table.with_columns(times.dt.cast_time_unit("us")))
        said = to_json(columns) + (to_json(sorted(values.items())) if values else b"")
        with _by_field():
            return self._served.post(
                lambda model: plan(model.store, events, distant=distant, **values),
                key,
                key and hashlib.sha256(said).digest(),
            )

    def _columns(self, rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
        given = set().union(*rows)
        names = [*self._standard, *(name for name in self._extras if name in given)]
        columns = {name: [row.get(name) for row in rows] for name in names}
        if self._relation:
            columns["relation"] = [self._relation if name is None else name for name in columns["relation"]]
        if "label" in columns:
            columns["label"] = [label is not False for label in columns["label"]]
        return columns

    def _events(self, columns: dict[str, list[Any]]) -> Events:
        table = pl.DataFrame({name: series_of(values) for name, values in columns.items()})
        like = self._like | {name: name for name in columns if name not in self._kinds} | {"facts": True}
        like["columns"] = [f"{name}:{kind}" for name, kind in self._kinds.items() if name in columns]
        try:
            events = as_events(table, like)
        except ForetellError as error:
            self._require_values(table)
            field = f"events{'' if error.row is None else f'[{error.row}]'}.{error.field or 'time'}"
            raise Refusal(f"{field}: {error.problem}", field) from None
        if len(events) < table.height and "key" in table and table["key"].drop_nulls().is_duplicated().any():
            raise Refusal("events: two of them have the same key.", "events")
        if len(events) < table.height:
            self._require_values(table)
            raise Refusal(f"events: some rows cannot be used: {', '.join(events.skipped)}.", "events")
        if "time" in self._needed:
            _require(events.table["time"], "time")
        return events

    def _require_values(self, table: pl.DataFrame) -> None:
        for name in table.columns:
            if name in (*self._needed, "set"):
                _require(as_names(table[name].cast(pl.String)), name)


def _require(values: pl.Series, name: str) -> None:
    if values.has_nulls():
        field = f"events[{values.is_null().arg_max()}].{name}"
        raise Refusal(f"{field} is empty.", field)


@contextmanager
def _by_field() -> Iterator[None]:
    """Put a fault down to its place in the body."""
    try:
        yield
    except (Refusal, StorageError):
        raise
    except DistantTime as error:
        field = f"events[{error.row}].time"
        raise Refusal(f"{field}: {str(error).removeprefix(error.place + ': ')}", field) from None
    except ForetellError as error:
        raise Refusal(str(error), error.field or "body") from None


def _check_times(store: EventStore, times: pl.Series, distant: Distant) -> None:
    """What a feed is held to beyond an update: a time far before the history is more likely a fault than news."""
    history, clock = store.history, store.clock
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            ticks = clock.ticks(times)
    except ForetellError as error:
        raise Refusal(f"events.time: {error}", "events.time") from None
    span = max(history.latest - history.earliest, _LEAST_SPAN)
    far = ticks < history.first - (_DATED_SPANS if clock.dated else _NUMBER_SPANS) * span
    checks = [((np.abs(ticks) >= _EXACT) & (distant != "drop"), "is out of range.")]
    if distant == "error":
        checks.append((far, 'is far before the history. If it is no mistake, set distant to "keep".'))
    for wrong, problem in checks:
        if wrong.any():
            field = f"events[{(row := int(wrong.argmax()))}].time"
            raise Refusal(f"{field}: {times.cast(pl.String)[row]} {problem}", field)
