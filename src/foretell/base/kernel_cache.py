"""Compiled kernels on disk. This is the only module that uses numba's private names.

numba's own cache looks at a kernel's file alone, so it would go on running old code from other files after an upgrade.
It also sets up the whole compiler before it loads anything, which takes half a second, and it fails where no folder
can be written or a file is cut off. Here each file is named by a digest of all that went into its machine code.
"""

import hashlib
import os
import pickle
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.extending import is_jitted

_KEPT_SECONDS = 30 * 86_400  # of a kernel's other versions


def cached(dispatcher: Any) -> Any:
    dispatcher._cache = _KernelCache(dispatcher)
    return dispatcher


class _KernelCache(NullCache):  # type: ignore[misc]
    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher
        self._name = f"{dispatcher.py_func.__module__}.{dispatcher.py_func.__name__}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        name = self._file_name(signature, context.codegen())
        for folder in _folders():
            with suppress(OSError):
                content = (folder / name).read_bytes()
                if hashlib.sha256(content[32:]).digest() == content[:32]:  # LLVM would abort on damaged code
                    return CompileResult._rebuild(context, *pickle.loads(content[32:]))
        context.refresh()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        assert not compiled.library.has_dynamic_globals, f"{self._name} holds an address of this process"
        name, content = self._file_name(signature, compiled.codegen), dumps(compiled._reduce())
        for folder in _folders():
            draft = folder / f"{self._name}-{uuid.uuid4().hex}"
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(hashlib.sha256(content).digest() + content)
                draft.replace(folder / name)
                for other in folder.glob(f"{self._name}-*"):
                    if (
                        other.stat().st_mtime < time.time() - _KEPT_SECONDS
                        and _digest(self._dispatcher) not in other.name
                    ):
                        other.unlink()
                return
            with suppress(OSError):
                draft.unlink()

    def _file_name(self, signature: Any, codegen: Any) -> str:
        target = numba.__version__, np.__version__, sys.version, codegen.magic_tuple(), numba.config.BOUNDSCHECK
        return f"{self._name}-{_digest(self._dispatcher)}-{_hashed([target, *map(_described, signature)])}"


def _folders() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen) / "foretell"
        return
    yield Path(__file__).parents[1] / "__pycache__" / "kernels"
    from platformdirs import user_cache_path

    yield user_cache_path("foretell") / "kernels"


def _hashed(parts: list[Any]) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _described(kind: Any) -> Any:
    """A numba type, with the field names that its own text leaves out."""
    return (
        str(kind),
        _value(getattr(kind, "instance_class", None), (), []),
        [*map(_described, getattr(kind, "types", ()))],
    )


@cache
def _digest(kernel: Any) -> str:
    """Of a kernel's code, and of every function and constant that it uses, however indirectly."""
    reached = [kernel]
    for function in reached:
        reached += [used for used in _content(function)[1] if used not in reached]
    return _hashed([_content(function)[0] for function in reached])


@cache
def _content(function: Any) -> tuple[str, list[Any]]:
    """A digest of one function, and the functions of this package that it names."""
    options = getattr(function, "targetoptions", {})
    function = getattr(function, "py_func", function)
    codes = list(_nested(function.__code__))
    names = tuple(sorted({name for code in codes for name in code.co_names}))
    constants = [constant for code in codes for constant in code.co_consts if not isinstance(constant, CodeType)]
    used = [*map(function.__globals__.get, names), *(cell.cell_contents for cell in function.__closure__ or ())]
    steps = [(code.co_code, code.co_names, code.co_varnames) for code in codes]
    callees: list[Any] = []
    return _hashed([steps, _value([constants, used, function.__defaults__, *options.items()], names, callees)]), callees


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _value(value: Any, names: tuple[str, ...], callees: list[Any]) -> Any:
    """What a kernel that mentions `names` takes from a global value, in a form whose text is always the same."""
    if isinstance(value, ModuleType):
        own = value.__name__.startswith("foretell")
        return [_value(vars(value).get(name), (), callees) for name in names] if own else value.__name__
    if isinstance(value, list | tuple):
        return [_value(item, names, callees) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, type):
        return value.__module__, value.__name__, getattr(value, "_fields", ())
    if not callable(value):
        return value
    module = getattr(value, "__module__", None) or ""
    if module.startswith("foretell") and (is_jitted(value) or isinstance(value, FunctionType)):
        callees.append(value)
    elif module.startswith("foretell"):  # an intrinsic, which writes its code with the help of its whole module
        return Path(sys.modules[module].__file__ or "").read_bytes()
    return module, getattr(value, "__name__", "")
