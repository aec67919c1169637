"""Learns a vector per paper without labels, by matching two damaged views of the hypergraph."""

import argparse

import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch_geometric.nn import MLP
from torch_geometric.utils import mask_feature

from torch_geometric_hmn import datasets
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.nn import HGNN
from torch_geometric_hmn.transforms import AddSingletonHyperedges
from torch_geometric_hmn.utils import dropout_hyperedge, dropout_incidence


def random_view(data: IncidenceData) -> IncidenceData:
    """Drops some hyperedges, some members of the others, and some columns of the features."""
    _, in_kept_hyperedge = dropout_hyperedge(data.hyperedge_index, p=0.2)
    _, is_kept = dropout_incidence(data.hyperedge_index, p=0.3)
    view = data.incidence_subgraph(in_kept_hyperedge & is_kept)
    view.x, _ = mask_feature(data.x, p=0.4)
    return AddSingletonHyperedges()(view)


def contrastive_loss(first: Tensor, second: Tensor) -> Tensor:
    """Each node should resemble itself in the other view more than any other node."""
    similarity = F.normalize(first, dim=1) @ F.normalize(second, dim=1).t() / 0.5
    itself = torch.arange(len(first))
    return F.cross_entropy(similarity, itself) + F.cross_entropy(similarity.t(), itself)


@torch.no_grad()
def evaluate(encoder: HGNN, data: IncidenceData) -> float:
    """The accuracy of a linear classifier on the vectors, given a tenth of the labels."""
    whole = AddSingletonHyperedges()(data)
    z = F.normalize(encoder(whole.x, whole.incidence()), dim=1)
    train_mask, test_mask = datasets.random_split(data.num_nodes, (0.1, 0.9))
    classifier = LogisticRegression(C=10, max_iter=1000).fit(z[train_mask], data.y[train_mask])
    return classifier.score(z[test_mask], data.y[test_mask])


def main(arguments: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description=__doc__)
    names = ["CoraCocitation", "CoraCoauthorship", "Citeseer"]
    parser.add_argument("--dataset", choices=names, default=names[0])
    parser.add_argument("--root", default="data")
    parser.add_argument("--epochs", type=int, default=100)
    args = parser.parse_args(arguments)

    torch.manual_seed(0)
    data = getattr(datasets, args.dataset)(args.root)[0]
    encoder = HGNN(data.num_features, 128, num_layers=2, out_channels=128, dropout=0.0)
    project = MLP([128, 128, 128], act="elu", norm=None)
    optimizer = torch.optim.Adam([*encoder.parameters(), *project.parameters()], lr=0.001)
    print(f"Test accuracy before training: {evaluate(encoder, data):.3f}")

    for _ in range(args.epochs):
        views = random_view(data), random_view(data)
        first, second = (project(encoder(view.x, view.incidence())) for view in views)
        sample = torch.randperm(data.num_nodes)[:1024]  # the loss compares all pairs of these
        optimizer.zero_grad()
        contrastive_loss(first[sample], second[sample]).backward()
        optimizer.step()

    accuracy = evaluate(encoder, data)
    print(f"Test accuracy: {accuracy:.3f}")
    return accuracy


if __name__ == "__main__":
    main()
