"""Getting a closure to the workers, with each history and fitted part in it sent once and rebuilt once."""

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
_HISTORIES, _PARTS = 2, 16  # the most that a worker keeps between jobs


class StoredObject(NamedTuple):
    """A small stand-in for something in Ray's object store."""

    name: str
    content: Any
    state: tuple[int, int, int] | None = None
    """For a history: how many events, entities and relations it has."""


class ObjectSender:
    """The sending end. What it has stored stays there for as long as the original lives."""

    def __init__(self) -> None:
        self._sent: dict[int, tuple[weakref.ref[Any], StoredObject]] = {}
        self._lock = threading.RLock()

    def pack(self, value: Any) -> StoredObject:
        """`value` as it is now. `unpack` gives it back on a worker."""
        file, enclosed = io.BytesIO(), []

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(_, found: Any) -> int | None:
                kind = type(found)
                if kind is History or (found is not value and f"{kind.__module__}:{kind.__name__}" in _PART_CLASSES):
                    enclosed.append(self._once(found))
                    return len(enclosed) - 1
                return None

            def reducer_override(_, found: Any) -> Any:
                # A kernel goes by name. As a copy, it would miss numba's cache and be compiled again.
                return found.__qualname__ if is_jitted(found) else super().reducer_override(found)

        # The arrays stay inside the bytes: Ray would hand them out read-only, which numba compiles as another type.
        Pickler(file, protocol=5).dump(value)
        return StoredObject(uuid.uuid4().hex, ray.put((_VERSION, file.getvalue(), enclosed)))

    def _once(self, value: Any) -> StoredObject:
        with self._lock:
            key = id(value)
            _, parcel = self._sent.get(key, (None, None))
            if not isinstance(value, History):
                parcel = parcel or self.pack(value)
            elif parcel is None or parcel.state != _state(value):
                content = ray.put((value.layout, value.scales, value.calendar, tuple(value.rows), value.sets))
                parcel = StoredObject(parcel.name if parcel else uuid.uuid4().hex, content, _state(value))
            self._sent[key] = weakref.ref(value, lambda _: self._sent.pop(key, None)), parcel
            return parcel


_histories: dict[str, History] = {}
_parts: dict[str, Any] = {}
_latest: dict[str, Any] = {}


def unpack(parcel: StoredObject) -> Any:
    """What was packed. A worker runs one task at a time, and keeps what it has unpacked for the next."""
    if parcel.name not in _latest:
        _latest.clear()
        if len(_parts) > _PARTS:
            _parts.clear()
            _histories.clear()  # their views may belong to those parts
        _latest[parcel.name] = _load(parcel)
    return _latest[parcel.name]


def _load(parcel: StoredObject) -> Any:
    sender, data, enclosed = ray.get(parcel.content)
    if sender != _VERSION:
        raise ForetellError(f"A worker has Foretell {_VERSION}, and this machine {sender}. Install one on all nodes.")
    values = [_history(each) if each.state else _part(each) for each in enclosed]

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return values[place]

    return Unpickler(io.BytesIO(data)).load()


def _part(parcel: StoredObject) -> Any:
    if parcel.name not in _parts:
        _parts[parcel.name] = _load(parcel)
    return _parts[parcel.name]


def _history(parcel: StoredObject) -> History:
    """A history only grows, so an older copy needs just the events that it lacks."""
    assert parcel.state
    history = _histories.pop(parcel.name, None)
    while len(_histories) >= _HISTORIES:
        del _histories[next(iter(_histories))]
    if history is None or _state(history) != parcel.state:
        layout, scales, calendar, columns, sets = ray.get(parcel.content)
        if history is None or _state(history) > parcel.state:
            history = History(layout, scales.copy(), calendar)
        new = slice(len(history), None)
        history.reserve(*parcel.state[1:])
        history.append(Rows(*columns).take(new), sets[new])
    _histories[parcel.name] = history
    return history


def _state(history: History) -> tuple[int, int, int]:
    return len(history), *history.sizes
