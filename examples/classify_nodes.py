"""Classifies papers from their words and from the hyperedges that they share."""

import argparse

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_geometric_hmn import datasets
from torch_geometric_hmn.nn import FeatureLinear, UniGCNIIConv
from torch_geometric_hmn.operators import Incidence
from torch_geometric_hmn.transforms import AddSingletonHyperedges


class Net(torch.nn.Module):
    def __init__(self, in_channels: int, num_classes: int) -> None:
        super().__init__()
        self.lin_in = FeatureLinear(in_channels, 64, bias=True)
        self.convs = torch.nn.ModuleList(
            UniGCNIIConv(64, 64, alpha=0.3, layer=layer, cached=True) for layer in range(1, 5)
        )
        self.lin_out = torch.nn.Linear(64, num_classes)
        self.dropout = torch.nn.Dropout(0.6)

    def forward(self, x: Tensor, incidence: Incidence) -> Tensor:
        x = x_0 = self.dropout(self.lin_in(x).relu())
        for conv in self.convs:
            x = conv(x, incidence, x_0=x_0).relu()
        return self.lin_out(self.dropout(x))


def main(arguments: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description=__doc__)
    names = ["CoraCoauthorship", "CoraCocitation", "Citeseer"]
    parser.add_argument("--dataset", choices=names, default=names[0])
    parser.add_argument("--root", default="data")
    parser.add_argument("--epochs", type=int, default=100)
    args = parser.parse_args(arguments)

    torch.manual_seed(0)
    dataset = getattr(datasets, args.dataset)(args.root, transform=AddSingletonHyperedges())
    data = dataset[0]
    x, incidence = data.x.to_sparse(), data.incidence()
    train_mask, val_mask, test_mask = datasets.random_split(data.num_nodes, (0.5, 0.25, 0.25))
    model = Net(dataset.num_features, dataset.num_classes)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=1e-3)

    best_val_accuracy = test_accuracy = 0.0
    for _ in range(args.epochs):
        model.train()
        optimizer.zero_grad()
        F.cross_entropy(model(x, incidence)[train_mask], data.y[train_mask]).backward()
        optimizer.step()

        model.eval()
        with torch.no_grad():
            is_right = (model(x, incidence).argmax(dim=1) == data.y).float()
        if is_right[val_mask].mean() > best_val_accuracy:
            best_val_accuracy = float(is_right[val_mask].mean())
            test_accuracy = float(is_right[test_mask].mean())
    print(f"Validation accuracy: {best_val_accuracy:.3f}, test accuracy: {test_accuracy:.3f}")
    return test_accuracy


if __name__ == "__main__":
    main()
