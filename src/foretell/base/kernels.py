"""The decorators that compile a function with numba, and the cache that keeps the result on disk."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])

wide = cast(Callable[[Any], int], np.int64)
"""An int32 or a literal as an int64. Each other type of argument would compile a kernel once more."""

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (foretell[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: F) -> F:
    """Compile on first use. Kernels release the GIL, so `threads.spread` can use all cores."""
    return _compiled(function)


def lean_kernel(function: F) -> F:
    """A kernel that creates no array. It skips reference counting, which would dominate a call with many arrays."""
    return _compiled(function, _nrt=False)


def summing_kernel(function: F) -> F:
    """A lean kernel whose sums may be taken in any order, so that they can use vector instructions.

    Full fastmath would break masks of −inf.
    """
    return _compiled(function, _nrt=False, fastmath={"reassoc", "contract"})


def _compiled(function: F, **options: Any) -> F:
    dispatcher = njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    dispatcher._cache = _Cache(function)
    return cast(F, dispatcher)


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # A kernel's machine code has the kernels and constants of other files in it. numba looks only at its own
        # file, and would go on running the old ones after an upgrade.
        self._cache_file._source_stamp = _stamp(Path(function.__code__.co_filename))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first set up its whole compiler and import SciPy, which takes half a second."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


@cache
def _stamp(path: Path) -> bytes:
    """A digest of a source file, and of all that it imports from this package."""
    source = path.read_text("utf-8")
    digest = hashlib.sha256(source.encode())
    for module, names in _IMPORT.findall(source):
        place = _ROOT.joinpath(*module.split("."))
        files = [place / f"{name}.py" for name in ("__init__", *re.findall(r"\w+", names))] if place.is_dir() else []
        for file in filter(Path.is_file, files or [place.with_suffix(".py")]):
            digest.update(_stamp(file))
    return digest.digest()
