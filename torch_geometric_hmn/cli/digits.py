"""The data, models and training loop of ``hmn demo``: plain PyG code, fit to copy."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from sklearn.datasets import load_digits
from torch_geometric.nn import HypergraphConv
from tqdm import trange

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets import random_split
from torch_geometric_hmn.nn import HGNN, HyperMagNet
from torch_geometric_hmn.transforms import KNNHypergraph

PIXELS, HIDDEN, CLASSES, DROPOUT = 64, 64, 10, 0.5


class HypergraphConvNet(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = HypergraphConv(PIXELS, HIDDEN), HypergraphConv(HIDDEN, CLASSES)

    def forward(self, x: torch.Tensor, hyperedge_index: torch.Tensor) -> torch.Tensor:
        x = F.dropout(self.first(x, hyperedge_index).relu(), DROPOUT, self.training)
        return self.second(x, hyperedge_index)


# The model, and whether it is given the EDVW.
MODELS: dict[str, tuple[Callable[[], torch.nn.Module], bool]] = {
    "HyperMagNet": (
        partial(HyperMagNet, PIXELS, HIDDEN, 2, CLASSES, dropout=DROPOUT, cached=True),
        True,
    ),
    "HGNN": (partial(HGNN, PIXELS, HIDDEN, 2, CLASSES, dropout=DROPOUT, cached=True), False),
    "PyG HypergraphConv": (HypergraphConvNet, False),
}


def load(seed: int) -> IncidenceData:
    pixels, y = load_digits(return_X_y=True)
    data = IncidenceData(x=torch.from_numpy(pixels).float() / 16, y=torch.from_numpy(y))
    data.train_mask, data.val_mask, data.test_mask = random_split(len(y), (0.5, 0.25, 0.25), seed)
    return KNNHypergraph(k=10)(data)


def test_accuracy(name: str, data: IncidenceData, epochs: int, seed: int) -> float:
    """Trains a model. Returns its test accuracy at the epoch of lowest validation loss."""
    torch.manual_seed(seed)
    build, takes_edvw = MODELS[name]
    model = build().to(data.x.device)
    weights = {"incidence_weight": data.incidence_weight} if takes_edvw else {}
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4, fused=True)
    best_loss, accuracy = float("inf"), 0.0
    for _ in trange(epochs, desc=f"{name:<18}", unit="epoch", mininterval=0.5):
        optimizer.zero_grad()
        logits = model.train()(data.x, data.hyperedge_index, **weights)
        F.cross_entropy(logits[data.train_mask], data.y[data.train_mask]).backward()
        optimizer.step()
        with torch.no_grad():
            logits = model.eval()(data.x, data.hyperedge_index, **weights)
        loss = float(F.cross_entropy(logits[data.val_mask], data.y[data.val_mask]))
        if loss < best_loss:
            best_loss = loss
            accuracy = float((logits.argmax(1) == data.y)[data.test_mask].float().mean())
    return accuracy
