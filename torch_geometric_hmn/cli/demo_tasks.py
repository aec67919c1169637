"""The data, models and training loop of ``hmn demo``: plain PyG code, fit to copy."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from sklearn.datasets import load_digits
from torch import Tensor
from torch_geometric.nn import MLP, HypergraphConv
from tqdm import trange

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets import direction_task, random_split
from torch_geometric_hmn.nn import HGNN, HyperMagNet
from torch_geometric_hmn.transforms import KNNHypergraph

HIDDEN = 64


class HypergraphConvNet(torch.nn.Module):
    def __init__(self, in_channels: int, out_channels: int, dropout: float) -> None:
        super().__init__()
        self.first = HypergraphConv(in_channels, HIDDEN)
        self.second, self.dropout = HypergraphConv(HIDDEN, out_channels), dropout

    def forward(self, x: Tensor, hyperedge_index: Tensor) -> Tensor:
        x = F.dropout(self.first(x, hyperedge_index).relu(), self.dropout, self.training)
        return self.second(x, hyperedge_index)


class Model(NamedTuple):
    """How to build a model, and what it is given beside the features."""

    build: Callable[..., torch.nn.Module]
    inputs: Callable[[IncidenceData], tuple[object, ...]] = lambda data: (data.incidence(),)


_TWO_LAYERS: dict[str, Any] = {"hidden_channels": HIDDEN, "num_layers": 2}
MODELS = {
    "HyperMagNet, step phase": Model(partial(HyperMagNet, **_TWO_LAYERS, phase="step")),
    "HyperMagNet, pair phase": Model(partial(HyperMagNet, **_TWO_LAYERS)),
    "HyperMagNet, no phase": Model(partial(HyperMagNet, **_TWO_LAYERS, q=0.0)),
    "HGNN": Model(partial(HGNN, **_TWO_LAYERS, cached=True), lambda d: (d.hyperedge_index,)),
    "PyG HypergraphConv": Model(HypergraphConvNet, lambda data: (data.hyperedge_index,)),
    "features only": Model(partial(MLP, **_TWO_LAYERS, norm=None), lambda _: ()),
}


def digits(seed: int) -> IncidenceData:
    pixels, y = load_digits(return_X_y=True)
    data = IncidenceData(x=torch.from_numpy(pixels).float() / 16, y=torch.from_numpy(y))
    return KNNHypergraph(k=10)(data)


def flow(seed: int) -> IncidenceData:
    return direction_task(2000, size=20, seed=seed)


class Task(NamedTuple):
    title: str
    load: Callable[[int], IncidenceData]
    dropout: float
    models: tuple[str, ...]


TASKS = (
    Task("Digits, undirected", digits, 0.5, tuple(m for m in MODELS if "no phase" not in m)),
    Task("Flow, directed", flow, 0.0, tuple(m for m in MODELS if "PyG" not in m)),
)


def with_split(data: IncidenceData, seed: int) -> IncidenceData:
    masks = random_split(data.num_nodes, (0.5, 0.25, 0.25), seed)
    data.train_mask, data.val_mask, data.test_mask = masks
    return data


def train(
    task: Task, name: str, data: IncidenceData, epochs: int, seed: int
) -> tuple[float, float]:
    """The test accuracy at the epoch of lowest validation loss, and the seconds of training."""
    torch.manual_seed(seed)
    build, inputs = MODELS[name].build, (data.x, *MODELS[name].inputs(data))
    sizes = {"in_channels": data.num_features, "out_channels": int(data.y.max()) + 1}
    model = build(**sizes, dropout=task.dropout).to(data.x.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4, fused=True)
    model(*inputs).sum().backward()  # compiles the loops and builds the operator, untimed
    best_loss, accuracy, start = float("inf"), 0.0, time.perf_counter()
    for _ in trange(epochs, desc=f"{name:<24}", unit="epoch", mininterval=0.5, leave=False):
        optimizer.zero_grad()
        logits = model.train()(*inputs)
        F.cross_entropy(logits[data.train_mask], data.y[data.train_mask]).backward()
        optimizer.step()
        with torch.no_grad():
            logits = model.eval()(*inputs)
        loss = float(F.cross_entropy(logits[data.val_mask], data.y[data.val_mask]))
        if loss < best_loss:
            best_loss = loss
            accuracy = float((logits.argmax(1) == data.y)[data.test_mask].float().mean())
    return accuracy, time.perf_counter() - start
