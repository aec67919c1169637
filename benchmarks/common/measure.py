"""Timing, peak memory and tables. Memory figures need Linux."""

import ctypes
import gc
import multiprocessing
import resource
import signal
import statistics
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import psutil
import torch

OUT_OF_MEMORY = "out of memory"
TIME_LIMIT = 180


def elapsed(run: Callable[[], object]) -> float:
    """Seconds for one run, to the end of the device's work."""
    start = time.perf_counter()
    run()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def median_time(run: Callable[[], object], repeats: int) -> float:
    return statistics.median(elapsed(run) for _ in range(repeats))


def best_time(run: Callable[[], object], budget: float = 1.0) -> float:
    """Seconds for the fastest of at least two runs, and of as many as fit in the budget."""
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < budget and len(times) < 500):
        times.append(elapsed(run))
    return min(times)


def times_in_turns(runs: Sequence[Callable[[], object]], budget: float) -> list[list[float]]:
    """Seconds per round and run. They take turns, so that the machine's drift hits all alike."""
    rounds: list[list[float]] = []
    while len(rounds) < 3 or (sum(map(sum, rounds)) < budget and len(rounds) < 500):
        rounds.append([best_time(run, budget=0) for run in runs])
    return rounds


def in_turns(runs: Sequence[Callable[[], object]], budget: float = 1.5) -> list[float]:
    """The fastest of :func:`times_in_turns`, per run."""
    return [min(times) for times in zip(*times_in_turns(runs, budget))]


def _status(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


def process_peak() -> int:
    """The most bytes that this process has held, the interpreter and libraries included."""
    return _status("VmHWM")


def watch_memory(device: str = "cpu") -> Callable[[], int]:
    """Returns a function that gives the peak bytes held beyond what is held now."""
    gc.collect()
    if torch.device(device).type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        held = torch.cuda.memory_allocated(device)
        return lambda: torch.cuda.max_memory_allocated(device) - held
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    held = _status("VmRSS")
    return lambda: process_peak() - held


def watch_private_memory() -> Callable[[], int]:
    """Returns a function that gives the process's peak bytes outside files, read every 10 ms."""
    readings = [_status("RssAnon")]

    def read() -> None:
        while True:
            readings.append(_status("RssAnon"))
            time.sleep(0.01)

    threading.Thread(target=read, daemon=True).start()
    return lambda: max(readings)


def _within_memory(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    limit = _status("VmData") + int(0.85 * psutil.virtual_memory().available)
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    signal.alarm(TIME_LIMIT)
    try:
        return function(*args)
    except (MemoryError, torch.OutOfMemoryError):
        return OUT_OF_MEMORY
    except RuntimeError as error:
        if "allocate" in str(error) or "bad_alloc" in str(error):
            return OUT_OF_MEMORY
        raise


def isolated(function: Callable[..., Any], *args: Any) -> Any:
    """``function(*args)`` in a process of its own, or why it did not finish."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.common.data", "torch_geometric_hmn.nn", "numba"])
    start = time.perf_counter()
    with ProcessPoolExecutor(1, mp_context=context) as pool:
        try:
            return pool.submit(_within_memory, function, args).result()
        except BrokenProcessPool:
            return f"over {TIME_LIMIT} s" if time.perf_counter() - start > TIME_LIMIT else "killed"


def figure(value: Any) -> str:
    if not isinstance(value, float):
        return "-" if value is None else str(value)
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """A Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(figure, line))} |" for line in lines) + "\n"
