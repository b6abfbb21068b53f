"""What goes into the model file, and how a model comes out of it."""

import os
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import polars as pl

from foretell.base.arrays import Array, Floats
from foretell.base.errors import ForetellError
from foretell.data.clock import Clock
from foretell.data.events import NAMES, Layout
from foretell.data.rows import TIMELESS, Rows
from foretell.forecaster.fitted import FitRecord, FittedModel
from foretell.forecaster.store import EventStore
from foretell.models.registry import MODELS, parts_of, settings_class
from foretell.storage.archive import Archive, damaged, read_archive, write_archive
from foretell.storage.trees import flatten, rebuild

M = TypeVar("M", bound=FittedModel)

_VOCABULARIES = ("entities", "relations", "sets")


@dataclass(frozen=True)
class _Data:
    layout: Layout
    clock: Clock
    has_relations: bool
    options: dict[str, Any]
    scales: Floats


def save_model(model: FittedModel, path: str | os.PathLike[str]) -> None:
    store, history = model.store, model.store.history
    arrays: dict[int, Array] = {}
    data = _Data(store.layout, store.clock, store.has_relations, dict(store.options), history.scales)
    trees = {"settings": model.settings, "data": data, "training": model.training, "parts": model.parts}
    header = {"model": model.name, "metadata": model.metadata, **flatten(trees, arrays)}
    ids = {**dict(zip((*NAMES, "tick"), history.rows, strict=True)), "set": history.sets}
    tables = {name: getattr(store, name).to_polars() for name in _VOCABULARIES}
    tables["events"] = pl.DataFrame(ids).hstack(store.origins)
    write_archive(path, Archive(header, {str(i): array for i, array in enumerate(arrays.values())}, tables))


def load_model(kind: type[M], path: str | os.PathLike[str]) -> M:
    header, arrays, tables = read_archive(path)
    try:
        name = header["model"]
        entries = {entry.part: entry for entry in parts_of(name)}
        if name not in MODELS or not entries.keys() >= header["parts"].keys():
            raise ForetellError(f"{path} holds a {name} model from a newer Foretell. Upgrade to open it.")
        parts = {part: rebuild(entries[part].load(), tree, arrays) for part, tree in header["parts"].items()}
        settings = rebuild(settings_class(name), header["settings"], arrays)
        store = _store(rebuild(_Data, header["data"], arrays), tables)
        return kind(name, settings, store, parts, rebuild(FitRecord, header["training"], arrays), header["metadata"])
    except (AttributeError, LookupError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise damaged(path) from error


def _store(data: _Data, tables: Any) -> EventStore:
    store = EventStore(data.layout, data.clock, data.has_relations, data.options)
    for name in _VOCABULARIES:
        getattr(store, name).restore(tables[name])
    events = tables["events"]
    rows = Rows._make(events[name].to_numpy() for name in (*NAMES, "tick"))
    # Kernels do not check bounds. Ids that are too large fail in the census.
    if min(ids.min() for ids in rows[:3]) < 0 or not np.all((rows.time >= TIMELESS) & (rows.time < np.inf)):
        raise ValueError("an event is out of range")
    store.start(data.scales, rows, events["set"].to_numpy(), events.drop(*NAMES, "tick", "set"))
    return store
