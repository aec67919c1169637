"""Compiles loops with numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _OptionalCache(FunctionCache):
    """A cache that is cut off, unreadable or full only costs the time to compile."""

    def load_overload(self, *args: Any) -> Any:
        try:
            return super().load_overload(*args)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *args: Any) -> None:
        with suppress(Exception):
            super().save_overload(*args)


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles a serial loop that releases the GIL, to be run through ``threads.run``.

    numba's ``parallel=True`` would kill forked ``DataLoader`` workers.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError, OSError):  # nowhere to write: compile once per process
        compiled._cache = _OptionalCache(function)
    return compiled
