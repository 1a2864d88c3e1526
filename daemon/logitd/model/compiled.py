"""The decorators that compile kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from logitd.model.cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True}


def kernel(function: F) -> F:
    """Compile a step that only other compiled code calls. It cannot allocate arrays.

    That spares it reference counting, which would cost more than most of these steps do.
    """
    return cast(F, numba.njit(**_INNER, forceinline=True)(function))


def subroutine(function: F) -> F:
    """Like `kernel`, but called rather than copied in, so that it crowds no hot loop."""
    return cast(F, numba.njit(**_INNER)(function))


def entry(function: F) -> F:
    """Compile a function that Python calls. It runs without the GIL, and is cached on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(F, dispatcher)
