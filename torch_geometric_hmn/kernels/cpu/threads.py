"""Runs serial kernels on as many threads as ``torch.set_num_threads`` allows."""

import ctypes
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np
import torch

T = TypeVar("T")
Loop = Callable[..., None]
_Worker = ctypes.CFUNCTYPE(None, ctypes.c_void_p)

# Inner-loop steps below which waking a second thread costs more than it saves.
MIN_STEPS_PER_THREAD = 40_000


@cache
def _openmp_team() -> Loop | None:
    """torch's own threads. They spin after each torch call and would starve a pool of ours."""
    try:
        team = ctypes.CDLL(torch._C.__file__).GOMP_parallel
    except (OSError, AttributeError):  # a build of torch with other threads
        return None
    team.argtypes, team.restype = [_Worker, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint], None
    return team


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One per process: a forked child does not inherit its parent's threads."""
    return ThreadPoolExecutor(max(os.cpu_count() or 1, torch.get_num_threads()), "hmn")


def run(task: Callable[[T], object], items: Iterable[T]) -> None:
    """Calls ``task`` once per item, in any order. Tasks should release the GIL."""
    pending = list(items)[::-1]
    num_threads = min(torch.get_num_threads(), len(pending))
    errors: list[BaseException] = []

    def drain(_: object = None) -> None:
        try:
            while not errors:
                try:
                    item = pending.pop()
                except IndexError:
                    return
                task(item)
        except BaseException as error:
            errors.append(error)

    helpers = []
    if num_threads > 1 and (team := _openmp_team()):
        team(_Worker(drain), None, torch.get_num_threads(), 0)
    elif num_threads > 1:
        helpers = [_pool(os.getpid()).submit(drain) for _ in range(num_threads - 1)]
    drain()  # so nothing is left undone, whatever the other threads did
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    if errors:
        raise errors[0]


def _shares(steps: float) -> int:
    shares = max(int(min(torch.get_num_threads(), steps // MIN_STEPS_PER_THREAD)), 1)
    is_long = shares > 1 and steps > 100 * MIN_STEPS_PER_THREAD * shares
    return 8 * shares if is_long else shares  # then a thread that finishes early takes more


def _over(kernel: Loop, cuts: list[int], args: tuple[object, ...]) -> None:
    run(lambda i: kernel(cuts[i], cuts[i + 1], *args), range(len(cuts) - 1))


def over_range(kernel: Loop, count: int, steps: float, *args: object) -> None:
    """Calls ``kernel(start, stop, *args)`` on equal parts of ``range(count)``."""
    if steps < 2 * MIN_STEPS_PER_THREAD:
        return kernel(0, count, *args)
    shares = _shares(steps)
    _over(kernel, [count * i // shares for i in range(shares + 1)], args)


def over_rows(kernel: Loop, ptr: np.ndarray, steps: float, *args: object) -> None:
    """Calls ``kernel(start, stop, *args)`` on row ranges that hold equal shares of ``ptr``."""
    if steps < 2 * MIN_STEPS_PER_THREAD:
        return kernel(0, len(ptr) - 1, *args)
    shares, total = _shares(steps), int(ptr[-1])
    # A key of ptr's own type keeps NumPy from converting all of ptr.
    cuts = [int(ptr.searchsorted(ptr.dtype.type(total * i // shares))) for i in range(1, shares)]
    _over(kernel, [0, *cuts, len(ptr) - 1], args)
