"""How Mailprint compiles a loop."""

from collections.abc import Callable
from typing import Any, cast

import numba


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles on first call and caches on disk. The GIL is released, so heartbeats go on meanwhile."""
    return cast(Function, numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """For a kernel's helper that runs once a pixel, where a call would cost more than the work."""
    return cast(Function, numba.njit(inline="always")(function))
