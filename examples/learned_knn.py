"""Classifies shapes on a hypergraph that is built anew, at each step, from learned features."""

import argparse

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_geometric_hmn import datasets
from torch_geometric_hmn.nn import HGNNConv, knn_hypergraph


class Net(torch.nn.Module):
    def __init__(self, in_channels: int, num_classes: int, k: int) -> None:
        super().__init__()
        self.k = k
        self.embed = torch.nn.Linear(in_channels, 64)
        self.conv = HGNNConv(64, 128, root_weight=True)
        self.lin = torch.nn.Linear(128, num_classes)
        self.dropout = torch.nn.Dropout(0.5)

    def forward(self, x: Tensor) -> Tensor:
        x = self.embed(x)
        direction = F.normalize(x, dim=1)
        index = knn_hypergraph(direction, self.k)
        # The choice of members has no gradient. Their weights do: hyperedge e is built around
        # node e, and a member counts by how much it resembles that node.
        member, centre = index
        similarity = (direction[member] * direction[centre]).sum(dim=1)
        x = self.conv(self.dropout(x), index, incidence_weight=(5 * similarity).exp())
        return self.lin(self.dropout(x.relu()))


def main(arguments: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", default="data")
    parser.add_argument("--k", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=200)
    args = parser.parse_args(arguments)

    torch.manual_seed(0)
    dataset = datasets.NTU2012(args.root)
    x, y = dataset[0].x, dataset[0].y  # its own hyperedges are not used
    train_mask, test_mask = datasets.random_split(len(x), (0.5, 0.5))
    model = Net(dataset.num_features, dataset.num_classes, args.k)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)

    for _ in range(args.epochs):
        optimizer.zero_grad()
        F.cross_entropy(model(x)[train_mask], y[train_mask]).backward()
        optimizer.step()

    model.eval()
    with torch.no_grad():
        accuracy = float((model(x).argmax(dim=1) == y)[test_mask].float().mean())
    print(f"Test accuracy: {accuracy:.3f}")
    return accuracy


if __name__ == "__main__":
    main()
