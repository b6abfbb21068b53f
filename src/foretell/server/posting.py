"""From a posted batch to `Events`. Where a reader of files would skip a row or guess, this refuses the batch."""

import hashlib
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field
from pydantic_core import to_json

from foretell.base.errors import ForetellError
from foretell.data.events import NAMES, Events
from foretell.data.reading import as_events, as_names
from foretell.data.reading.memory import series_of
from foretell.data.reading.options import LABELS, LAYOUT, TIMING
from foretell.forecaster.store import EventStore
from foretell.server.bodies import Amount, Body, Name, Text, record, several
from foretell.server.limits import Refusal
from foretell.server.served import Posted, ServedModel

# How many times the history's span an event may lie before it, and after it.
_DATED_SPANS, _NUMBER_SPANS = (10, 1), (100, 100)
_LEAST_SPAN = 100  # ticks
_EXACT = 2.0**53  # ticks


class Posting:
    """The shape of an event follows the model: it needs a relation or a time just where the model's have one."""

    def __init__(self, served: ServedModel) -> None:
        self._served = served
        with served.reading() as model:
            store = model.store
        self._like = {name: store.options[name] for name in (*LAYOUT, *TIMING) if name in store.options}
        constant = store.options.get("constant_relation")
        self._relation = constant if constant and "{file}" not in constant else None
        required: dict[str, Any] = {"subject": Name, "object": Name}
        optional: dict[str, Any] = dict.fromkeys(LABELS, Text) | ({"set": Name} if len(store.sets) else {})
        if store.has_relations:
            (optional if self._relation else required)["relation"] = Name
        if store.clock.kind != "none":
            (optional if store.history.facts else required)["time"] = Amount
        self._needed = [*required, *(["relation"] if self._relation else [])]
        self._standard = [name for name in (*NAMES, "time") if name in required | optional]
        self._extras = [name for name in optional if name not in self._standard]
        options = {
            "key": Annotated[
                str,
                Field(min_length=1, max_length=200, description="A batch whose key came before is not added again."),
            ],
            "distant": Annotated[bool, Field(description="Accept times far outside the history.")],
        }
        self.body = Body(record("Batch", {"events": several(record("Event", required, optional), 1)}, options))

    def post(self, values: dict[str, Any]) -> Posted:
        rows, key = values["events"], values.get("key")
        given = set().union(*rows)
        names = [*self._standard, *(name for name in self._extras if name in given)]
        columns = {name: [row.get(name) for row in rows] for name in names}
        if self._relation:
            columns["relation"] = [self._relation if name is None else name for name in columns["relation"]]
        events = self._events(columns)
        with self._served.reading() as model:
            times = events.table["time"]
            _check_times(model.store, times, values.get("distant", False))
            if getattr(times.dtype, "time_unit", None) == "ns" and model.store.clock.kind != "ns":
                # Otherwise a refit would put all of the history into a type that holds only a few centuries.
                events = replace(events, table=events.table.with_columns(times.dt.cast_time_unit("us")))
        return self._served.post(events, key, key and hashlib.sha256(to_json(columns)).digest())

    def _events(self, columns: dict[str, list[Any]]) -> Events:
        table = pl.DataFrame({name: series_of(values) for name, values in columns.items()})
        like = self._like | {name: name for name in columns} | {"facts": True}
        try:
            events = as_events(table, like)
        except ForetellError as error:
            self._require_values(table)
            field = f"events{'' if error.row is None else f'[{error.row}]'}.{error.field or 'time'}"
            raise Refusal(f"{field}: {error.problem}", field) from None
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


def _check_times(store: EventStore, times: pl.Series, distant: bool) -> None:
    """One mistyped year would move the present of every forecast, and no event can be taken back."""
    history, clock = store.history, store.clock
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            ticks = clock.ticks(times)
    except ForetellError as error:
        raise Refusal(f"events.time: {error}", "events.time") from None
    span = max(history.latest - history.earliest, _LEAST_SPAN)
    back, ahead = _DATED_SPANS if clock.dated else _NUMBER_SPANS
    far = (ticks < history.earliest - back * span) | (ticks > history.latest + ahead * span)
    if clock.dated and far.any():
        tomorrow = clock.ticks(pl.Series([datetime.now(UTC) + timedelta(1)]))[0]
        far &= (ticks < history.earliest) | (ticks > tomorrow)  # the real present is never a mistake
    checks = [(~np.isnan(ticks) & ~(clock.can_show(ticks) & (np.abs(ticks) < _EXACT)), "is out of range.")]
    if not distant:
        checks.append((far, 'is far outside the history. If it is no mistake, post the batch with "distant": true.'))
    for wrong, problem in checks:
        if wrong.any():
            field = f"events[{(row := int(wrong.argmax()))}].time"
            raise Refusal(f"{field}: {times.cast(pl.String)[row]} {problem}", field)
