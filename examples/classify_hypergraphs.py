"""Gives each of many small hypergraphs a class, from its shape alone."""

import argparse

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MLP, global_max_pool, global_mean_pool

from torch_geometric_hmn import datasets
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.nn import UniGINConv


def add_features(data: IncidenceData) -> IncidenceData:
    """Describes each node, and the whole hypergraph, by degrees and sizes."""
    incidence = data.incidence()
    degree = incidence.degree("node").log1p().view(-1, 1)
    size = incidence.degree("hyperedge").log1p().view(-1, 1)
    data.x = torch.cat([degree, incidence.to_nodes(size, reduce="mean")], dim=1)
    summary = []
    for values in (degree, size):
        log_count = torch.tensor(len(values)).log()
        summary += [log_count, values.mean(), values.std(correction=0), values.min(), values.max()]
    data.summary = torch.stack(summary).view(1, 10)
    return data


class Net(torch.nn.Module):
    def __init__(self, num_classes: int, dropout: float = 0.2, layer: type = UniGINConv) -> None:
        super().__init__()
        self.lin = torch.nn.Linear(2, 16)
        self.convs = torch.nn.ModuleList(layer(16, 16) for _ in range(2))
        self.norms = torch.nn.ModuleList(torch.nn.LayerNorm(16) for _ in range(2))
        self.readout_norm = torch.nn.Sequential(torch.nn.BatchNorm1d(64), torch.nn.Dropout(dropout))
        self.summary_norm = torch.nn.BatchNorm1d(10)
        self.mlp = MLP([64 + 10, 128, 128, num_classes], dropout=0.1, norm=None)

    def forward(self, data: IncidenceData) -> Tensor:
        x = self.lin(data.x).relu()
        readouts = []
        for conv, norm in zip(self.convs, self.norms):
            x = x + norm(conv(x, data.hyperedge_index)).relu()
            readouts += [global_mean_pool(x, data.batch), global_max_pool(x, data.batch)]
        readout = self.readout_norm(torch.cat(readouts, dim=1))
        return self.mlp(torch.cat([readout, self.summary_norm(data.summary)], dim=1))


def train(model: Net, dataset: datasets.DownloadedDataset, epochs: int) -> Net:
    # Collating costs as much as a step of this small model, so the batches are made once.
    loader = DataLoader(dataset, batch_size=64, shuffle=True)
    batches = [batch for batch in loader if len(batch) > 1]  # batch norm needs two
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, epochs * len(batches))
    model.train()
    for _ in range(epochs):
        for position in torch.randperm(len(batches)):
            batch = batches[position]
            optimizer.zero_grad()
            F.cross_entropy(model(batch), batch.y).backward()
            optimizer.step()
            schedule.step()
    return model


@torch.no_grad()
def predict(model: Net, dataset: datasets.DownloadedDataset) -> Tensor:
    model.eval()
    return torch.cat([model(batch).softmax(dim=1) for batch in DataLoader(dataset, batch_size=256)])


def main(arguments: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description=__doc__)
    names = ["RHG10", "RHG3", "IMDBDirForm", "IMDBDirGenre"]
    parser.add_argument("--dataset", choices=names, default="RHG10")
    parser.add_argument("--root", default="data")
    parser.add_argument("--epochs", type=int, default=60)
    args = parser.parse_args(arguments)

    torch.manual_seed(0)
    dataset = getattr(datasets, args.dataset)(args.root, pre_transform=add_features)
    train_mask, test_mask = datasets.random_split(len(dataset), (0.8, 0.2))
    model = train(Net(dataset.num_classes), dataset[train_mask], args.epochs)
    predicted = predict(model, dataset[test_mask]).argmax(dim=1)
    accuracy = float((predicted == dataset.y[test_mask]).float().mean())
    print(f"Test accuracy: {accuracy:.3f}")
    return accuracy


if __name__ == "__main__":
    main()
