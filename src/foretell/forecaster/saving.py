"""What goes into the model file, and how a model comes out of it. Each part has its own `stored` module."""

import dataclasses
import json
from collections.abc import Mapping
from datetime import date, datetime, time
from pkgutil import resolve_name
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from foretell.base.arrays import Floats
from foretell.base.errors import ForetellError
from foretell.base.stored import (
    FINITE,
    FLAG,
    NUMBER,
    SEED,
    TEXT,
    Array,
    Ids,
    Invalid,
    PartFormat,
    Reader,
    Record,
    Several,
    Value,
    Whole,
    Writer,
)
from foretell.data.clock import Clock
from foretell.data.events import NAMES, Layout
from foretell.data.rows import TIMELESS, Rows
from foretell.forecaster.fitted import FitRecord, FittedModel
from foretell.forecaster.store import EventStore
from foretell.graph.chains import SCALES
from foretell.graph.history import NO_SET
from foretell.models.registry import MODELS, PartEntry, parts_of, settings_class
from foretell.storage.archive import Archive, Place, damaged, read_archive, write_archive
from foretell.storage.migrations import migrated
from foretell.tasks.fitting import Validation

M = TypeVar("M", bound=FittedModel)


class _Data(NamedTuple):
    layout: Layout
    clock: Clock
    has_relations: bool
    options: dict[str, Any]
    scales: Floats
    initial: int
    until: float | None


_DATA = Record(
    layout=Record(clock=TEXT, undirected=FLAG, bipartite=FLAG),
    clock=Record(
        kind=TEXT,
        origin=FINITE,
        tick=FINITE.where(lambda tick: tick > 0),
        zone=TEXT.optional(),
        month_day=Whole(0, 30).optional(),
    ),
    has_relations=FLAG,
    options=Value(dict),
    scales=Array("f8", SCALES).where(lambda scales: np.all((scales >= 1) & (scales < np.inf))),
    initial=Whole(0, "events"),
    until=FINITE.optional(),
)
_TRAINING = Record(
    seed=SEED, tasks=Several(TEXT), until=NUMBER, data=TEXT, obstacles=Value(dict), entities=Whole(0, "entities")
)
_ID_COLUMNS = {
    "subject": Ids("i4", "rows", below="entities"),
    "relation": Ids("i4", "rows", below="relations"),
    "object": Ids("i4", "rows", below="entities"),
    "tick": Array("f8", "rows").where(lambda ticks: np.all((ticks >= TIMELESS) & (ticks < np.inf))),
    "set": Ids("i4", "rows", least=NO_SET, below="sets"),
    "label": Array("b1", "rows"),
}
_DATED: dict[str, Any] = {"$datetime": datetime, "$date": date, "$time": time}
_VOCABULARIES = ("entities", "relations", "sets")


def format_of(entry: PartEntry) -> PartFormat:
    """It stands in the `stored` module of the part's package, under the part's name in capitals."""
    package = entry.load().__module__.rpartition(".")[0]
    return resolve_name(f"{package}.stored:{entry.part.upper()}")


def save_model(model: FittedModel, path: Place) -> None:
    store, history, writer = model.store, model.store.history, Writer()
    data = _Data(
        store.layout,
        store.clock,
        store.has_relations,
        dict(store.options),
        history.scales,
        store.initial,
        store.stated_until,
    )
    entries, parts = {entry.part: entry for entry in parts_of(model.name)}, {}
    for name, part in model.parts.items():
        declared = format_of(entries[name])
        content = declared.record(model.settings).write(part, name, writer)
        parts[name] = {"revision": declared.revision, "features": list(declared.features), "content": content}
    header = {
        "model": model.name,
        "metadata": _metadata_as_json(model.metadata),
        "settings": dataclasses.asdict(model.settings),
        "data": _DATA.write(data, "data", writer),
        "training": _TRAINING.write(model.training, "training", writer),
        "parts": parts,
    }
    tables = {name: getattr(store, name).to_polars() for name in _VOCABULARIES}
    tables["events"] = _table(Validation(history.rows, history.sets, None), store.origins)
    if store.validation is not None:
        tables["validation"] = _table(store.validation, store.validation_origins)
    if store.denials.rows.size:
        tables["denials"] = _table(Validation(store.denials.rows, None, None), pl.DataFrame())
    write_archive(path, Archive(header, writer.arrays, tables))


def load_model(kind: type[M], path: Place) -> M:
    """A part whose weights no longer apply is None, until `refit_stale` has run."""
    archive = read_archive(path)
    try:
        header, arrays, tables = migrated(archive)
        name = header["model"]
        entries = {entry.part: entry for entry in parts_of(name)}
        if name not in MODELS or not entries.keys() >= header["parts"].keys():
            raise ForetellError(f"{path} holds a {name} model from a newer Foretell. Upgrade to open it.")
        settings = _settings(name, header["settings"])
        sizes = {table: tables[table].height for table in (*_VOCABULARIES, "events")}
        reader = Reader(arrays, sizes)
        store = _store(_DATA.read(header["data"], "data", reader, _Data), tables, sizes)
        training = _TRAINING.read(header["training"], "training", reader, FitRecord)
        parts = {part: _part(entries[part], stored, settings, reader) for part, stored in header["parts"].items()}
        if not {task for part in parts for task in entries[part].tasks}.issuperset(training.tasks):
            raise Invalid("training.tasks")
        metadata = json.loads(json.dumps(Value(dict).read(header["metadata"], "metadata", reader)), object_hook=_dated)
        return kind(name, settings, store, parts, training, metadata)
    except Invalid as error:
        raise damaged(path, str(error)) from error
    except (AttributeError, LookupError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise damaged(path) from error


def _metadata_as_json(metadata: dict[str, Any]) -> Any:
    def plain(value: Any) -> Any:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        for tag, kind in _DATED.items():
            if isinstance(value, kind):
                return {tag: value.isoformat()}
        raise TypeError(f"it holds a {type(value).__name__}")

    try:
        return json.loads(json.dumps(metadata, default=plain))
    except (TypeError, ValueError) as error:
        raise ForetellError(f"The metadata takes JSON values, dates and times, but {error}.", "metadata") from error


def _dated(value: dict[str, Any]) -> Any:
    tag = next(iter(value), "")
    return _DATED[tag].fromisoformat(value[tag]) if len(value) == 1 and tag in _DATED else value


def _settings(model: str, values: Mapping[str, Any]) -> Any:
    """Settings are stored under their public names, and their class checks them."""
    return settings_class(model)(**{name: tuple(v) if isinstance(v, list) else v for name, v in values.items()})


def _part(entry: PartEntry, stored: Mapping[str, Any], settings: Any, reader: Reader) -> Any:
    declared = format_of(entry)
    if (stored["revision"], stored["features"]) != (declared.revision, list(declared.features)):
        return None
    return declared.record(settings).scoped().read(stored["content"], entry.part, reader, entry.load())


def _store(data: _Data, tables: Mapping[str, pl.DataFrame], sizes: Mapping[str, int]) -> EventStore:
    store = EventStore(data.layout, data.clock, data.has_relations, data.options)
    for name in _VOCABULARIES:
        vocabulary = getattr(store, name)
        if sizes[name] > vocabulary.limit:
            raise Invalid(name)
        vocabulary.restore(tables[name])
    (rows, sets, _), origins = _rows("events", tables["events"], sizes)
    if not rows.size:
        raise Invalid("events")
    store.stated_until = data.until
    store.start(data.scales, rows, sets, origins)
    store.initial = data.initial
    if "validation" in tables:
        store.validation, store.validation_origins = _rows("validation", tables["validation"], sizes)
    if "denials" in tables:
        store.denials = store.denials.joined(_rows("denials", tables["denials"], sizes)[0].rows)
    return store


def _table(encoded: Validation, origins: pl.DataFrame) -> pl.DataFrame:
    columns = zip(_ID_COLUMNS, (*encoded.rows, encoded.sets, encoded.labels), strict=True)
    return pl.DataFrame({name: values for name, values in columns if values is not None}).hstack(origins)


def _rows(name: str, table: pl.DataFrame, sizes: Mapping[str, int]) -> tuple[Validation, pl.DataFrame]:
    """What `_table` was made of."""
    reader = Reader({column: table[column].to_numpy() for column in _ID_COLUMNS if column in table}, dict(sizes))
    found = {column: _ID_COLUMNS[column].read(column, f"{name}.{column}", reader) for column in reader.arrays}
    rows = Rows._make(found[column] for column in (*NAMES, "tick"))
    return Validation(rows, found.get("set"), found.get("label")), table.drop(*found)
