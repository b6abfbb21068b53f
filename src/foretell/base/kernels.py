"""The decorators that compile a function with numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.extending import register_jitable

from foretell.base.kernel_cache import cached

F = TypeVar("F", bound=Callable[..., Any])

wide = cast(Callable[[Any], int], np.int64)
"""An int32 or a literal as an int64. Each other type of argument would compile a kernel once more."""


def kernel(function: F) -> F:
    """Compile on first use. Kernels release the GIL, so `threads.thread_map` can use all cores."""
    return _compiled(function)


def lean_kernel(function: F) -> F:
    """A kernel that creates no array. It skips reference counting, which would dominate a call with many arrays."""
    return _compiled(function, _nrt=False)


def summing_kernel(function: F) -> F:
    """A lean kernel whose sums may be taken in any order, so that they can use vector instructions.

    Full fastmath would break masks of −inf.
    """
    return _compiled(function, _nrt=False, fastmath={"reassoc", "contract"})


def formula(function: F) -> F:
    """An expression that stays plain Python, for numbers and arrays alike, and that kernels may call too.

    LLVM inlines it. numba must not: it then removes dead code, and takes a write to a record's array for that.
    """
    options = vars(function)["targetoptions"] = {"inline": "never"}  # under that name, the cache sees them
    return cast(F, register_jitable(**options)(function))


def _compiled(function: F, **options: Any) -> F:
    return cast(F, cached(njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)))
