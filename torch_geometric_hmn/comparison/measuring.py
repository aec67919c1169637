"""Trains one network, and measures its accuracy, time and memory."""

import math
import re
import statistics
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import psutil
import torch

from torch_geometric_hmn.comparison.networks import MODELS
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets import random_split

COLUMNS = "accuracy", "deviation", "ms per step", "MiB"
_LEARNING_RATES = 0.01, 0.001
_PATIENCE = 50
# How torch, and this package's own limits, word a lack of memory.
_TOO_LARGE = re.compile(
    r"out of memory|not enough memory|can't allocate|bad_alloc|ALLOC_FAILED|max_edges|\bGiB\b"
)


def measure(
    name: str,
    data: IncidenceData,
    threads: int,
    hidden: int,
    epochs: int,
    seeds: range,
    device: torch.device,
) -> dict[str, float | str]:
    torch.set_num_threads(threads)
    warnings.filterwarnings("ignore", "Sparse (CSR tensor|invariant)")
    try:
        data = data.to(device)
        if data.x.is_sparse and not data.x.is_mps:  # Apple's device has no CSR
            data.x = data.x.to_sparse_csr()
        sizes = data.x.size(1), hidden, int(data.y.max()) + 1
        # Compiles the loops and loads the libraries, which are no part of a network's cost.
        few = data.subgraph(torch.arange(min(data.num_nodes, 200)))
        MODELS[name](few)(sizes).to(device)(few.x).sum().backward()
        times: list[float] = []
        with _peak_bytes(device) as peak:
            make, accuracies = MODELS[name](data), []
            for seed in seeds:
                torch.manual_seed(seed)
                fits = [
                    _fit(make(sizes).to(device), data, rate, epochs, seed, times)
                    for rate in _LEARNING_RATES
                ]
                accuracies.append(100 * max(fits, key=lambda fit: fit[0])[1])
    except (MemoryError, RuntimeError, ValueError) as error:
        if not isinstance(error, MemoryError) and not _TOO_LARGE.search(str(error)):
            raise
        return {"failure": "too large for memory"}
    figures = (
        statistics.mean(accuracies),
        statistics.pstdev(accuracies) if len(accuracies) > 1 else math.nan,
        1e3 * statistics.median(times),
    )
    return dict(zip(COLUMNS, (*figures, peak[0] / 2**20)))


def _fit(
    model: torch.nn.Module,
    data: IncidenceData,
    rate: float,
    epochs: int,
    seed: int,
    times: list[float],
) -> tuple[float, float]:
    """The best validation accuracy, and the test accuracy at that epoch."""
    labelled, y = (data.y >= 0).nonzero().view(-1), data.y
    masks = random_split(len(labelled), (0.5, 0.25, 0.25), seed, groups=data.node_group[labelled])
    train, validation, test = (labelled[mask.to(y.device)] for mask in masks)
    optimizer = torch.optim.Adam(model.parameters(), rate, weight_decay=5e-4)
    best, best_epoch = (-1.0, 0.0), 0
    for epoch in range(epochs):
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model.train()(data.x)[train], y[train])
        loss.backward()
        optimizer.step()
        loss.item()  # waits for the device
        times.append(time.perf_counter() - start)
        with torch.no_grad():
            right = (model.eval()(data.x).argmax(1) == y).float()
        if (accuracy := float(right[validation].mean())) > best[0]:
            best, best_epoch = (accuracy, float(right[test].mean())), epoch
        if epoch - best_epoch >= _PATIENCE:
            break
    return best


@contextmanager
def _peak_bytes(device: torch.device) -> Iterator[list[int]]:
    """Afterwards the list holds the most bytes that were in use, beyond those at the start."""
    process, done = psutil.Process(), threading.Event()
    is_cuda = device.type == "cuda"
    held = (
        partial(torch.cuda.memory_allocated, device)
        if is_cuda
        else lambda: process.memory_info().rss
    )
    before, peak = held(), [0]

    def watch() -> None:
        while not done.wait(0.01):
            peak[0] = max(peak[0], held() - before)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
    peak[0] = max(
        peak[0], (torch.cuda.max_memory_allocated(device) if is_cuda else held()) - before
    )
