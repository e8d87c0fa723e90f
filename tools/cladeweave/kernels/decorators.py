"""The decorators that compile the kernels with Numba.

Numba invalidates a cached kernel only when the kernel's own file changes. After editing a file that other kernels
import, delete `kernels/__pycache__`.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import njit

from cladeweave.runtime.numba_cache import ensure_writable_cache

# Numba compiles a function again for each integer width and each literal that it is called with.
# Converting an argument with `int64` avoids those specialisations.
int64 = cast(type[int], np.int64)

ensure_writable_cache()


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    return cast(F, njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function))


def gil_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a kernel that holds the GIL, because it runs for less time than a thread switch takes."""
    return cast(F, njit(cache=True, error_model="numpy", no_cfunc_wrapper=True)(function))


def kernel_helper[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call. It is cached as part of its callers."""
    return cast(F, njit(error_model="numpy", no_cfunc_wrapper=True, no_cpython_wrapper=True)(function))


def inline_helper[F: Callable[..., Any]](function: F) -> F:
    """Compile an inlined helper for inner loops. It has no reference counting, so it cannot allocate arrays."""
    options = {"forceinline": True, "_nrt": False, "no_cfunc_wrapper": True, "no_cpython_wrapper": True}
    return cast(F, njit(error_model="numpy", **options)(function))
