"""Compiles loops with numba. Import this, and modules that use it, on first use only."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles a serial loop that releases the GIL, to be run through ``threads.run``.

    numba's ``parallel=True`` would kill forked ``DataLoader`` workers.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # nowhere to write: compile once per process
        compiled.enable_caching()
    return compiled
