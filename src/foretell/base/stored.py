"""Declaring what a model file holds. One declaration writes a value, reads it back, and checks all that it reads.

    Record(
        targets=Ids("i4", "links", below="entities"),
        strengths=Array("f4", "links").field("weights"),
        starts=Offsets("i4", "sources+1", into="links"),
    )

A keyword is a name in the file, and also the field in the code unless `.field` gives another. Classes come from the
fields' type hints, so a file never names one.

A size is a number, or text such as "links", "2*slots+1" or "known<=entities". A name takes its value where it first
stands in a shape, and must keep it wherever it stands after that.
"""

import copy
import dataclasses
import math
import re
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

Size = int | str

_TERM = re.compile(r"(?:(-?\d+)\*)?([a-z_]+)([+-]\d+)?")


class Invalid(ValueError):
    """What is stored under a name is not as it was declared."""


class Writer:
    """Collects arrays. One that occurs twice is kept once, under its first name."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._seen: dict[int, tuple[str, np.ndarray]] = {}

    def add(self, name: str, array: np.ndarray, dtype: np.dtype) -> str:
        name = self._seen.setdefault(id(array), (name, array))[0]
        self.arrays.setdefault(name, np.asarray(array, dtype))
        return name


class Reader(NamedTuple):
    arrays: Mapping[str, np.ndarray]
    sizes: dict[str, int]

    def size(self, size: Size) -> int:
        if isinstance(size, int):
            return size
        factor, name, extra = _term(size)
        return factor * self.sizes[name] + extra

    def match(self, size: Size, found: int) -> bool:
        """Whether `size` can be `found`. A name that has no value yet takes the one that makes it so."""
        if isinstance(size, int):
            return found == size
        size, _, most = size.partition("<=")
        factor, name, extra = _term(size)
        self.sizes.setdefault(name, max((found - extra) // factor, 0))
        return found == self.size(size) and (not most or found <= self.size(most))


class Stored:
    """How one value is stored. `write` gives JSON, in which an array stands as its name."""

    attribute: str | None = None
    may_be_none: bool = False
    own_sizes: bool = False
    tests: tuple[Callable[[Any], Any], ...] = ()

    def field(self, name: str) -> Self:
        """The field that holds it in the code."""
        return self._with(attribute=name)

    def optional(self) -> Self:
        return self._with(may_be_none=True)

    def scoped(self) -> Self:
        """Sizes that first stand inside it are its own, so that it can be used twice in one part."""
        return self._with(own_sizes=True)

    def where(self, test: Callable[[Any], Any]) -> Self:
        """A condition that shapes and bounds cannot state."""
        return self._with(tests=(*self.tests, test))

    def write(self, value: Any, name: str, writer: Writer) -> Any:
        return None if value is None else self._write(value, name, writer)

    def read(self, stored: Any, name: str, reader: Reader, hint: Any = Any) -> Any:
        if stored is None and self.may_be_none:
            return None
        if self.own_sizes:
            reader = reader._replace(sizes=dict(reader.sizes))
        try:
            value = self._read(stored, name, reader, hint)
            _require(all(test(value) for test in self.tests), name)
        except Invalid:
            raise
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise Invalid(name) from error
        return value

    def _write(self, value: Any, name: str, writer: Writer) -> Any:
        return value

    def _read(self, stored: Any, name: str, reader: Reader, hint: Any) -> Any:
        raise NotImplementedError

    def _with(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed


class Value(Stored):
    """A JSON value of one of these types."""

    def __init__(self, *kinds: type) -> None:
        self.kinds = kinds

    def _read(self, stored: Any, name: str, reader: Reader, hint: Any) -> Any:
        _require(type(stored) in self.kinds, name)
        return stored


class Whole(Stored):
    def __init__(self, least: int = 0, most: Size = 2**31 - 1) -> None:
        self.least, self.most = least, most

    def _read(self, stored: Any, name: str, reader: Reader, hint: Any) -> Any:
        _require(type(stored) is int and self.least <= stored <= reader.size(self.most), name)
        return stored


class Count(Stored):
    """A number that is a size."""

    def __init__(self, size: Size) -> None:
        self.size = size

    def _read(self, stored: Any, name: str, reader: Reader, hint: Any) -> Any:
        _require(type(stored) is int and reader.match(self.size, stored), name)
        return stored


class Given(Stored):
    """A field whose value the declaration knows. It is not stored."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def _read(self, stored: Any, name: str, reader: Reader, hint: Any) -> Any:
        return self.value


class Array(Stored):
    def __init__(self, dtype: str, *shape: Size) -> None:
        self.dtype, self.shape = np.dtype(dtype), shape

    def _write(self, value: Any, name: str, writer: Writer) -> Any:
        return writer.add(name, value, self.dtype)

    def _read(self, stored: Any, name: str, reader: Reader, hint: Any) -> Any:
        array = reader.arrays[stored]
        _require(array.ndim == len(self.shape) and all(map(reader.match, self.shape, array.shape)), name)
        _require(not array.size or (array.dtype.kind == self.dtype.kind and self._in_bounds(array, reader)), name)
        return array.astype(self.dtype, copy=False)

    def _in_bounds(self, array: np.ndarray, reader: Reader) -> bool:
        return True


class Ids(Array):
    """Whole numbers from `least` up to, and without, `below`. Every array that something is indexed with is one."""

    def __init__(self, dtype: str, *shape: Size, below: Size, least: Size = 0) -> None:
        super().__init__(dtype, *shape)
        self.least, self.below = least, below

    def _in_bounds(self, array: np.ndarray, reader: Reader) -> bool:
        return reader.size(self.least) <= int(array.min()) and int(array.max()) < reader.size(self.below)


class Offsets(Array):
    """Where runs begin, from 0 to `into`. `longest` is the room that a kernel has for one run."""

    def __init__(self, dtype: str, length: Size, into: Size, longest: float = math.inf) -> None:
        super().__init__(dtype, length)
        self.into, self.longest = into, longest

    def _in_bounds(self, array: np.ndarray, reader: Reader) -> bool:
        ordered = array[0] == 0 and array[-1] == reader.size(self.into) and np.all(array[:-1] <= array[1:])
        return bool(ordered and np.diff(array).max(initial=0) <= self.longest)


class Several(Stored):
    """A tuple of values of one declaration."""

    def __init__(self, each: Stored, length: int | None = None) -> None:
        self.each, self.length = each, length

    def _write(self, value: Any, name: str, writer: Writer) -> Any:
        return [self.each.write(item, f"{name}.{place}", writer) for place, item in enumerate(value)]

    def _read(self, stored: Any, name: str, reader: Reader, hint: Any) -> Any:
        _require(type(stored) is list and self.length in (None, len(stored)), name)
        hint = (*typing.get_args(hint), Any)[0]
        return tuple(self.each.read(item, f"{name}.{place}", reader, hint) for place, item in enumerate(stored))


class Record(Stored):
    """A dataclass, a named tuple or a dict. Its entries are read in the order given."""

    def __init__(self, **entries: Stored) -> None:
        self.entries = entries

    def _write(self, value: Any, name: str, writer: Writer) -> Any:
        get = value.__getitem__ if isinstance(value, Mapping) else value.__getattribute__
        kept = ((key, entry) for key, entry in self.entries.items() if not isinstance(entry, Given))
        return {key: entry.write(get(entry.attribute or key), f"{name}.{key}", writer) for key, entry in kept}

    def _read(self, stored: Any, name: str, reader: Reader, hint: Any) -> Any:
        _require(type(stored) is dict, name)
        kind, hints = _class_of(hint)
        fields = {}
        for key, entry in self.entries.items():
            attribute = entry.attribute or key
            value = None if isinstance(entry, Given) else stored[key]
            fields[attribute] = entry.read(value, f"{name}.{key}", reader, hints.get(attribute, Any))
        return kind(**fields)


class PartFormat(NamedTuple):
    """How a part of a model is stored. Its sizes may refer to the model's "entities", "relations" and "events"."""

    revision: int
    """Raise it when stored weights no longer apply. A file's part of another revision is refitted, and never read."""
    content: Record | Callable[[Any], Record]
    """Or a function that makes it from the model's settings."""
    features: Sequence[str] = ()
    """The columns that its heads read. A file's part with other ones is refitted too."""

    def record(self, settings: Any) -> Record:
        return self.content if isinstance(self.content, Record) else self.content(settings)


FLAG, TEXT, NUMBER = Value(bool), Value(str), Value(int, float)
FINITE = NUMBER.where(math.isfinite)
SEED = Value(int).where(lambda seed: seed >= 0)


def ascending(array: np.ndarray) -> bool:
    return bool(np.all(array[:-1] < array[1:]))


def _require(condition: Any, name: str) -> None:
    if not condition:
        raise Invalid(name)


@cache
def _term(size: str) -> tuple[int, str, int]:
    factor, name, extra = _TERM.fullmatch(size).groups()  # type: ignore[union-attr]
    return int(factor or 1), name, int(extra or 0)


@cache
def _class_of(hint: Any) -> tuple[Any, Mapping[str, Any]]:
    """What builds a record of this type, and the types of its fields."""
    if typing.get_origin(hint) in (types.UnionType, typing.Union):
        (hint,) = (option for option in typing.get_args(hint) if option is not types.NoneType)
    if dataclasses.is_dataclass(hint) or hasattr(hint, "_fields"):
        return hint, typing.get_type_hints(hint)
    return dict, {}
