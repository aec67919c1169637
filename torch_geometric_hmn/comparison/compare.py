"""Prepares the task, and measures each network on it in a process of its own."""

import re
from collections.abc import Sequence

import pandas as pd
import torch
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
from torch import Tensor
from torch_geometric.data import Data
from tqdm import tqdm

from torch_geometric_hmn.comparison.measuring import COLUMNS, measure
from torch_geometric_hmn.comparison.networks import MODELS
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.ignored import check_some_hyperedge
from torch_geometric_hmn.transforms import AddSingletonHyperedges
from torch_geometric_hmn.utils.groups import group_ids

_MIN_LABELS = 8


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
                    pool.submit(measure, name, task, torch.get_num_threads(), *settings).result()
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
