"""Compiles loops with numba."""

from collections.abc import Callable
from contextlib import suppress

import numba
from numba.core.base import BaseContext
from numba.core.caching import FunctionCache
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.typing import Signature


class _OptionalCache(FunctionCache):
    """A cache that is cut off, unreadable or full only costs the time to compile."""

    def load_overload(self, sig: Signature, target_context: BaseContext) -> CompileResult | None:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Signature, data: CompileResult) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def kernel(function: Callable[..., object]) -> Dispatcher:
    """Compiles a serial loop that releases the GIL, to be run through ``threads.run``.

    numba's ``parallel=True`` would kill forked ``DataLoader`` workers.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError, OSError):  # nowhere to write: compile once per process
        compiled._cache = _OptionalCache(function)
    return compiled
