"""Scores triples of three types of node, such as a user, a film and a tag."""

import argparse

import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch_geometric.nn import MLP, HeteroLinear

from torch_geometric_hmn import datasets
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.nn import HGNNConv, hyperedge_pool
from torch_geometric_hmn.transforms import RandomHyperedgeSplit, negative_hyperedges


class Net(torch.nn.Module):
    def __init__(self, num_nodes: int, num_types: int) -> None:
        super().__init__()
        self.embedding = torch.nn.Parameter(0.1 * torch.randn(num_nodes, 32))
        self.conv = HGNNConv(32, 32, normalization="rw", root_weight=True)
        self.per_type = HeteroLinear(32, 32, num_types)
        self.mlp = MLP([2 * 32, 64, 1], norm=None)

    def forward(self, known: IncidenceData) -> Tensor:
        x = self.conv(F.dropout(self.embedding, 0.3, self.training), known.incidence())
        return self.per_type(x, known.node_type)

    def score(self, x: Tensor, candidates: IncidenceData) -> Tensor:
        """A logit per candidate, from the mean of its members and how far they lie apart."""
        pooled = hyperedge_pool(x, candidates.incidence(), ["mean", "max_minus_min"])
        return self.mlp(pooled).view(-1)


def main(arguments: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description=__doc__)
    names = ["MovieLensTags", "GPSActivities"]
    parser.add_argument("--dataset", choices=names, default=names[0])
    parser.add_argument("--root", default="data")
    parser.add_argument("--epochs", type=int, default=100)
    args = parser.parse_args(arguments)

    torch.manual_seed(0)
    data = getattr(datasets, args.dataset)(args.root)[0]
    # A false triple has one member replaced by a node of its own type, drawn by degree.
    train, _, test = RandomHyperedgeSplit(num_val=0, negatives="degree")(data)
    model = Net(data.num_nodes, num_types=len(data.node_type_names))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

    for _ in range(args.epochs):
        # As in the test, the triples that are asked about carry no messages.
        is_asked = torch.rand(train.num_hyperedges) < 0.2
        x = model(train.hyperedge_subgraph(~is_asked))
        true = model.score(x, train.hyperedge_subgraph(is_asked))
        false = model.score(x, negative_hyperedges(train, "degree", is_asked))
        optimizer.zero_grad()
        (F.softplus(-true).mean() + F.softplus(false).mean()).backward()
        optimizer.step()

    model.eval()
    with torch.no_grad():
        x = model(test)
        auc = roc_auc_score(test.candidates.hyperedge_label, model.score(x, test.candidates))
        print(f"Test AUC: {auc:.3f}")

        # To recommend, complete a pair with every node of the third type, and take the best.
        pair = test.candidates.hyperedge_index[0, :2].tolist()
        third = (data.node_type == 2).nonzero().view(-1)
        triples = [[*pair, node] for node in third.tolist()]
        scores = model.score(x, IncidenceData.from_sets(triples, num_nodes=data.num_nodes))
        best = third[scores.argsort(descending=True)[:3]].tolist()
        print(f"For the nodes {pair}, the best of type {data.node_type_names[2]!r}: {best}")
    return auc


if __name__ == "__main__":
    main()
