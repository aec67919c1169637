"""Compares this package's layers with PyG's baselines on one hypergraph."""

import math
import re
import statistics
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import pandas as pd
import psutil
import torch
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
from torch import Tensor
from torch_geometric.data import Data
from tqdm import tqdm

from torch_geometric_hmn.compared_networks import MODELS
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.ignored import check_some_hyperedge
from torch_geometric_hmn.datasets import random_split
from torch_geometric_hmn.transforms import AddSingletonHyperedges
from torch_geometric_hmn.utils.groups import group_ids

COLUMNS = "accuracy", "deviation", "ms per step", "MiB"
_LEARNING_RATES = 0.01, 0.001
_PATIENCE = 50
_MIN_LABELS = 8
# How torch, and this package's own limits, word a lack of memory.
_TOO_LARGE = re.compile(
    r"out of memory|not enough memory|can't allocate|bad_alloc|ALLOC_FAILED|max_edges|\bGiB\b"
)


def compare_layers(
    data: Data,
    models: Sequence[str] | None = None,
    *,
    hidden_channels: int = 64,
    epochs: int = 200,
    splits: int = 3,
    seed: int = 0,
    device: torch.device | str = "cpu",
    progress: bool = False,
) -> pd.DataFrame:
    """Trains a two-layer network of each kind, and measures its accuracy, time and memory.

    Each split deals the labelled nodes into a half to train on, a quarter to validate on and a
    quarter to test on; nodes that share a ``data.group`` stay together. Validation picks the
    learning rate (0.01 or 0.001) and the epoch. Each network runs in a process of its own, so
    that its peak memory can be measured.

    Args:
        data: The hypergraph, with a class per node in ``y``, or -1 where it is unknown. Without
            ``x``, a node's features are its row of the incidence matrix.
        models: Some names from ``MODELS``; all by default.
        hidden_channels: The size of the hidden layer, a multiple of 4.
        epochs: The most training steps for one fit.
        splits: The number of random splits.
        seed: Fixes the splits and the initial weights.
        device: Where to train.
        progress: Whether to show a progress bar.

    Returns:
        A row per model: the mean test ``accuracy`` in percent, its standard ``deviation`` over the
        splits, the median ``ms per step`` of training, and the peak ``MiB`` beyond the data. One
        split gives no deviation. A model that does not fit in memory, or whose process is killed,
        has none of these, and says why under ``failure``.
    """
    names = list(MODELS if models is None else models)
    if unknown := [name for name in names if name not in MODELS]:
        raise ValueError(f"There is no model {unknown[0]!r}. Choose from: {'; '.join(MODELS)}.")
    if min(epochs, splits, hidden_channels) < 1 or hidden_channels % 4:
        raise ValueError("Use at least one epoch and split, and a multiple of 4 hidden channels.")
    task, rows = _task(data), []
    settings = hidden_channels, epochs, range(seed, seed + splits), torch.device(device)
    for name in tqdm(names, disable=not progress, unit="model", leave=False):
        with ProcessPoolExecutor(1) as pool:
            try:
                rows.append(
                    pool.submit(_measure, name, task, torch.get_num_threads(), *settings).result()
                )
            except BrokenProcessPool as error:
                rows.append({"failure": _how_it_ended(error)})
    return pd.DataFrame(rows, pd.Index(names, name="model"), [*COLUMNS, "failure"])


def _how_it_ended(error: BrokenProcessPool) -> str:
    """For a process that a signal ended. Another cause would stop every model, so it raises."""
    if signal := re.search(r"(SIG[A-Z]+)\(-\d+\)", str(error)):
        guess = ", probably for lack of memory" if signal[1] == "SIGKILL" else ""
        return f"its process was ended by {signal[1]}{guess}"
    traceback = str(error.__cause__ or "").strip('"\n')
    cause = traceback.rpartition("\n")[2] or "see what it printed above"
    raise ChildProcessError(f"the process that trains a model could not run: {cause}") from error


def _task(given: Data) -> IncidenceData:
    data = IncidenceData.from_data(given).cpu()
    check_some_hyperedge(data)
    data = AddSingletonHyperedges()(data)  # or most layers would not see an isolated node
    y, x = data.y, data.x
    if not isinstance(y, Tensor) or y.shape != (data.num_nodes,) or y.is_floating_point():
        raise ValueError(
            "The comparison needs one class per node. Give 'y' as integers, with -1 where the "
            "class is unknown."
        )
    if len(y[y >= 0].unique()) < 2:
        raise ValueError(
            "The labels have fewer than two classes, which leaves nothing to tell apart. Label "
            "nodes of more classes."
        )
    group = group_ids(data.get("group", range(data.num_nodes)), data.num_nodes)
    if (count := len(group[y >= 0].unique())) < _MIN_LABELS:
        unit = "groups" if "group" in data else "nodes"
        raise ValueError(
            f"Only {count} {unit} have labels, too few to split. Label at least {_MIN_LABELS}."
        )
    structure = {**data.structure(), "num_edges": None, "num_hyperedges": data.num_hyperedges}
    for key in ("hyperedge_weight", "incidence_weight"):
        structure[key] = None if structure[key] is None else structure[key].detach().float()
    if x is None:
        incidence = data.incidence().compact().undirected()
        values = incidence.normalized(incidence.edvw.square(), "node").sqrt().float()
        x = torch.sparse_coo_tensor(
            incidence.hyperedge_index, values, (len(y), incidence.num_edges)
        )
    x = torch.as_tensor(x).float()
    if x.layout == torch.strided:  # the layers cannot take a gap
        x = torch.where(x.isnan(), x.nanmean(0).nan_to_num(), x)
    else:
        x = x.to_sparse_coo().coalesce()
    return IncidenceData(x, y=y.long(), node_group=group, **structure)


def _measure(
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
