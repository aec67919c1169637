"""Labels each incidence: who asked a question and who answered it, or who sent an e-mail."""

import argparse
import math
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.nn import MLP

from torch_geometric_hmn import datasets
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.nn import HGNNConv, hyperedge_pool

LAYER = partial(HGNNConv, normalization="rw", cached=True)


def describe_sizes(data: IncidenceData) -> Tensor:
    size = data.incidence().degree("hyperedge").view(-1, 1)
    return torch.cat([size.log1p(), size == torch.tensor([1, 2, 3])], dim=1)


def node_features(data: IncidenceData, known: Tensor) -> Tensor:
    """Degrees and sizes, and the shares of the labels in each node's ``known`` hyperedges."""
    incidence = data.incidence()
    labels = F.one_hot(data.incidence_y, len(data.class_names)).float()
    labels = labels * incidence.lift(known, "hyperedge").view(-1, 1)
    own = incidence.total(labels, per="node")
    around = incidence.to_nodes(incidence.total(labels, per="hyperedge").clamp(max=1))
    count = own.sum(dim=1, keepdim=True) + 1
    degree = incidence.degree("node").log1p().view(-1, 1)
    sizes = incidence.to_nodes(describe_sizes(data), reduce="mean")
    x = torch.cat([degree, sizes, count.log(), own / count, around / count], dim=1)
    return (x - x.mean(dim=0)) / x.std(dim=0).clamp(min=1e-6)


class Net(torch.nn.Module):
    def __init__(self, data: IncidenceData, layer: Callable[..., torch.nn.Module] = LAYER) -> None:
        super().__init__()
        num_classes = len(data.class_names)
        # A vector for each degree tells busy nodes apart, and lets rare ones share what is learned.
        degrees, self.degree_id = data.incidence().degree("node").unique(return_inverse=True)
        self.by_degree = torch.nn.Parameter(0.1 * torch.randn(len(degrees), 48))
        self.lin = torch.nn.Linear(6 + 2 * num_classes, 48)
        self.conv = layer(48, 16)
        self.mlp = MLP([3 * 64 + 4, 128, 64, num_classes], norm=None)

    def forward(self, x: Tensor, whole: IncidenceData, asked: IncidenceData) -> Tensor:
        x = (self.lin(x) + F.embedding(self.degree_id, self.by_degree)).relu()
        x = torch.cat([x, self.conv(x, whole.hyperedge_index).relu()], dim=1)
        pairs = asked.incidence()
        e = torch.cat([hyperedge_pool(x, pairs, ["mean", "max"]), describe_sizes(asked)], dim=1)
        return self.mlp(torch.cat([pairs.lift(x, "node"), pairs.lift(e, "hyperedge")], dim=1))


def train(model: Net, data: IncidenceData, known: Tensor, rounds: int) -> Net:
    """Each round hides the labels of a fifth of the training hyperedges, and asks for them."""
    train_ids = data.hyperedge_train_mask.nonzero().view(-1)
    num_hidden = math.ceil(len(train_ids) / 5)
    num_batches = math.ceil(num_hidden / 2048)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.3, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, rounds * num_batches)
    for _ in range(rounds):
        hidden_ids = train_ids[torch.randperm(len(train_ids))[:num_hidden]]
        x = node_features(data, known.index_fill(0, hidden_ids, False))
        hidden = data.hyperedge_subgraph(hidden_ids)
        for ids in torch.arange(num_hidden).tensor_split(num_batches):
            batch = hidden.hyperedge_subgraph(ids)
            optimizer.zero_grad()
            F.cross_entropy(model(x, data, batch), batch.incidence_y).backward()
            optimizer.step()
            schedule.step()
    return model


def main(arguments: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description=__doc__)
    names = ["StackOverflowBiology", "EmailEUSenders"]
    parser.add_argument("--dataset", choices=names, default=names[0])
    parser.add_argument("--root", default="data")
    parser.add_argument("--rounds", type=int, default=100)
    args = parser.parse_args(arguments)

    torch.manual_seed(0)
    dataset = getattr(datasets, args.dataset)(args.root)
    data = dataset[0]
    model = train(Net(data), data, data.hyperedge_train_mask, args.rounds)
    test = data.hyperedge_subgraph(data.hyperedge_test_mask)
    with torch.no_grad():
        out = model(node_features(data, data.hyperedge_train_mask), data, test)
    accuracy = float((out.argmax(dim=1) == test.incidence_y).float().mean())
    print(f"Test accuracy: {accuracy:.3f}")
    return accuracy


if __name__ == "__main__":
    main()
