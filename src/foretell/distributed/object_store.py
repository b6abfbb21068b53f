"""Sending a closure through Ray's object store. Each history and fitted part in it is stored and rebuilt once."""

import io
import pickle
import threading
import uuid
import weakref
from importlib.metadata import version
from typing import Any, NamedTuple

import ray
from numba.extending import is_jitted
from ray import cloudpickle

from foretell.base.errors import ForetellError
from foretell.data.rows import Rows
from foretell.graph.history import History
from foretell.models.registry import PARTS

_VERSION = version("foretell")
_PART_CLASSES = frozenset(f"foretell.models.{entry.code}" for entry in PARTS)
_MOST_HISTORIES, _MOST_PARTS = 2, 16  # that a worker keeps between jobs


class StoredObject(NamedTuple):
    """A small stand-in for something in Ray's object store."""

    name: str
    content: Any
    counts: tuple[int, int, int] | None = None
    """For a history: how many events, entities and relations it has."""
    until: float = 0.0


class ObjectSender:
    """The sending end. What it has stored stays there for as long as the original lives."""

    def __init__(self) -> None:
        self._sent: dict[int, tuple[weakref.ref[Any], StoredObject]] = {}
        self._lock = threading.RLock()

    def pack(self, value: Any) -> StoredObject:
        """`value` as it is now. `unpack` gives it back on a worker."""
        file, shared = io.BytesIO(), []

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(_, found: Any) -> int | None:
                kind = type(found)
                if kind is History or (found is not value and f"{kind.__module__}:{kind.__name__}" in _PART_CLASSES):
                    shared.append(self._store_once(found))
                    return len(shared) - 1
                return None

            def reducer_override(_, found: Any) -> Any:
                # A kernel goes by name. As a copy, it would miss numba's cache and be compiled again.
                return found.__qualname__ if is_jitted(found) else super().reducer_override(found)

        # The arrays stay inside the bytes: Ray would hand them out read-only, which numba compiles as another type.
        Pickler(file, protocol=5).dump(value)
        return StoredObject(uuid.uuid4().hex, ray.put((_VERSION, file.getvalue(), shared)))

    def _store_once(self, value: Any) -> StoredObject:
        with self._lock:
            key = id(value)
            _, stored = self._sent.get(key, (None, None))
            if not isinstance(value, History):
                stored = stored or self.pack(value)
            elif stored is None or stored.counts != _counts(value):
                content = ray.put((value.layout, value.scales, value.calendar, tuple(value.rows), value.sets))
                stored = StoredObject(stored.name if stored else uuid.uuid4().hex, content, _counts(value))
            if isinstance(value, History):
                stored = stored._replace(until=value.until)
            self._sent[key] = weakref.ref(value, lambda _: self._sent.pop(key, None)), stored
            return stored


_histories: dict[str, History] = {}
_parts: dict[str, Any] = {}
_latest: dict[str, Any] = {}


def unpack(stored: StoredObject) -> Any:
    """What was packed. A worker runs one task at a time, and keeps what it has unpacked for the next."""
    if stored.name not in _latest:
        _latest.clear()
        if len(_parts) > _MOST_PARTS:
            _parts.clear()
            _histories.clear()  # their views may belong to those parts
        _latest[stored.name] = _load(stored)
    return _latest[stored.name]


def _load(stored: StoredObject) -> Any:
    sent_by, data, shared = ray.get(stored.content)
    if sent_by != _VERSION:
        raise ForetellError(f"A worker has Foretell {_VERSION}, and this machine {sent_by}. Install one on all nodes.")
    values = [_history(each) if each.counts else _part(each) for each in shared]

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return values[place]

    return Unpickler(io.BytesIO(data)).load()


def _part(stored: StoredObject) -> Any:
    if stored.name not in _parts:
        _parts[stored.name] = _load(stored)
    return _parts[stored.name]


def _history(stored: StoredObject) -> History:
    """A history only grows, so an older copy needs just the events that it lacks."""
    assert stored.counts
    history = _histories.pop(stored.name, None)
    while len(_histories) >= _MOST_HISTORIES:
        del _histories[next(iter(_histories))]
    if history is None or _counts(history) != stored.counts:
        layout, scales, calendar, columns, sets = ray.get(stored.content)
        if history is None or _counts(history) > stored.counts:
            history = History(layout, scales.copy(), calendar)
        new = slice(len(history), None)
        history.reserve(*stored.counts[1:])
        history.append(Rows(*columns).take(new), sets[new])
    history.until = stored.until
    _histories[stored.name] = history
    return history


def _counts(history: History) -> tuple[int, int, int]:
    return len(history), *history.sizes
