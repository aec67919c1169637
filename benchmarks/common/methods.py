"""Ways to classify nodes. Each maps (data, training mask) to a class per node."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.nn import GCNConv, HypergraphConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from torch_geometric_hmn import HyperMagClassifier
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets import random_split
from torch_geometric_hmn.kernels.cpu.dense import linear
from torch_geometric_hmn.nn import HGNN, ChargeMatrix, HyperMagNet
from torch_geometric_hmn.nn.linear import FeatureLinear
from torch_geometric_hmn.operators import HGNNOperator, MagneticOperator, eigenpairs
from torch_geometric_hmn.transforms import CliqueExpansion

# The paper states neither dropout nor epochs. These are Kipf and Welling's, whose settings it
# follows. HyperMagNet's validation accuracy is flat from epoch 75 to 200, so it gets half.
HIDDEN, DROPOUT, EPOCHS = 128, 0.5, 200
# From this many incidences on, PyG's layers take seconds a step, and equal products stand in.
_LARGE = 50_000


def train(
    model: torch.nn.Module, inputs: tuple[Any, ...], y: Tensor, mask: Tensor, epochs: int, lr=1e-3
) -> Tensor:
    """Trains with the paper's optimiser, and returns the last epoch's predictions."""
    model.to(y.device)(*inputs)  # sizes a learned Q
    optimizer = torch.optim.Adam(model.parameters(), lr=lr, weight_decay=5e-4, fused=True)
    for _ in range(epochs):
        optimizer.zero_grad()
        F.cross_entropy(model(*inputs)[mask], y[mask]).backward()
        optimizer.step()
    with torch.no_grad():
        return model.eval()(*inputs).argmax(1)


def features(data: IncidenceData) -> Tensor:
    """``x``, as CSR if it is mostly zeros."""
    x = data.x
    return x.to_sparse_csr() if x.is_sparse or x.count_nonzero() < 0.1 * x.numel() else x


def num_classes(data: IncidenceData) -> int:
    return int(data.y.max()) + 1


def without_edvw(data: IncidenceData) -> IncidenceData:
    data = copy.copy(data)
    data.incidence_weight = None
    return data


def hypermagnet(data, mask, epochs, *, q=None, tolerance=0.0, edvw=True) -> Tensor:
    """The paper's network. Q is learned unless ``q`` is given."""
    structure = (data if edvw else without_edvw(data)).structure()
    initial = 0.25 if q is None else q
    operator = MagneticOperator.from_incidence(**structure, q=initial, tolerance=tolerance)
    charge = ChargeMatrix(initial) if q is None else q
    model = HyperMagNet(data.num_features, HIDDEN, 2, num_classes(data), q=charge, dropout=DROPOUT)
    return train(model, (features(data), operator), data.y, mask, epochs // 2)


def hgnn(data, mask, epochs, *, edvw=False) -> Tensor:
    operator = HGNNOperator.from_incidence(**(data if edvw else without_edvw(data)).structure())
    model = HGNN(data.num_features, HIDDEN, 2, num_classes(data), dropout=DROPOUT)
    return train(model, (features(data), operator), data.y, mask, epochs)


class TwoLayers(torch.nn.Module):
    """Two layers of any kind, with ReLU and dropout between them."""

    def __init__(self, layer: Callable[[int, int], torch.nn.Module], data: IncidenceData) -> None:
        super().__init__()
        self.first, self.second = layer(data.num_features, HIDDEN), layer(HIDDEN, num_classes(data))

    def forward(self, x: Tensor, *graph: Any) -> Tensor:
        hidden = F.dropout(self.first(x, *graph).relu(), DROPOUT, self.training)
        return self.second(hidden, *graph)


class DenseGCNLayer(torch.nn.Module):
    """``GCNConv`` on a dense normalised adjacency, or a plain linear layer without one."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.lin = FeatureLinear(in_channels, out_channels)
        self.bias = torch.nn.Parameter(torch.zeros(out_channels))

    def forward(self, x: Tensor, adjacency: Tensor | None = None) -> Tensor:
        out = self.lin(x)
        return (out if adjacency is None else linear(adjacency, out.t())) + self.bias


def dense_adjacency(graph: Any) -> Tensor:
    """What ``GCNConv`` multiplies by."""
    (source, target), weight = gcn_norm(graph.edge_index, graph.edge_weight, graph.num_nodes)
    return weight.new_zeros(graph.num_nodes, graph.num_nodes).index_put_((target, source), weight)


def gcn(data, mask, epochs) -> Tensor:
    graph = CliqueExpansion()(data)
    if data.num_incidences >= _LARGE:
        model, inputs = TwoLayers(DenseGCNLayer, data), (dense_adjacency(graph),)
    else:
        model = TwoLayers(lambda *size: GCNConv(*size, cached=True), data)
        inputs = graph.edge_index, graph.edge_weight
    return train(model, (features(data), *inputs), data.y, mask, epochs)


def hypergraph_conv(data, mask, epochs) -> Tensor:
    """PyG's layer, at unit weights since it does not multiply by them."""
    index = data.hyperedge_index
    if data.num_incidences < _LARGE:
        model = TwoLayers(HypergraphConv, data)
        return train(model, (data.x.to_dense(), index), data.y, mask, epochs)
    operator = HGNNOperator.from_incidence(index, num_nodes=data.num_nodes, normalization="rw")
    model = HGNN(data.num_features, HIDDEN, 2, num_classes(data), dropout=DROPOUT)
    return train(model, (features(data), operator), data.y, mask, epochs)


def mlp(data, mask, epochs) -> Tensor:
    return train(TwoLayers(DenseGCNLayer, data), (features(data),), data.y, mask, epochs)


def plain_clustering(operator, count: int) -> Tensor:
    """The textbook method: k-means on the lowest ``count`` eigenvectors, rows at unit length."""
    from sklearn.cluster import KMeans

    vectors = eigenpairs(operator, count)[1]
    points = F.normalize(torch.view_as_real(vectors).flatten(1), dim=1).cpu().numpy()
    labels = KMeans(count, n_init=10, random_state=0).fit_predict(points)
    return torch.from_numpy(labels).to(vectors.device, torch.long)


def spectral(data, mask, epochs=None) -> Tensor:
    """Clusters of the clique expansion, each given the commonest class of its training nodes.

    The paper gives no number of clusters: the best by leave-one-out on the training nodes wins.
    """
    count, y = num_classes(data), F.one_hot(data.y[mask], num_classes(data)).float()
    if "clusterings" not in data:  # they do not depend on the split
        operator = HGNNOperator.from_incidence(**without_edvw(data).structure())
        sizes = [count * times for times in (1, 4, 16, 64) if 3 * count * times <= data.num_nodes]
        data.clusterings = [plain_clustering(operator, size) for size in sizes or [count]]
    results = []
    for cluster in data.clusterings:
        votes = y.new_zeros(int(cluster.max()) + 1, count).index_add_(0, cluster[mask], y)
        votes = (votes + y.mean(0))[cluster]  # ties go to the commoner class
        results.append((int(((votes[mask] - y).argmax(1) == data.y[mask]).sum()), votes.argmax(1)))
    return max(results, key=lambda result: result[0])[1]


def _searched(estimator: Any, grid: dict[str, list[float]], data, mask) -> Tensor:
    """Chooses the setting, and for word counts whether to weight by idf, by cross-validation."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.model_selection import GridSearchCV, KFold

    x, known = features(data).cpu(), mask.cpu().numpy()
    if x.layout == torch.strided:
        choices = [x.numpy()]
    else:
        parts = x.values().numpy(), x.col_indices().int().numpy(), x.crow_indices().int().numpy()
        choices = [scipy.sparse.csr_matrix(parts, x.shape)]
        if np.all(parts[0] == parts[0].round()):
            choices.append(TfidfTransformer().fit_transform(choices[0]))
    folds, y = KFold(5, shuffle=True, random_state=0), data.y[mask].cpu().numpy()
    searches = [(GridSearchCV(estimator, grid, cv=folds).fit(x[known], y), x) for x in choices]
    search, x = max(searches, key=lambda pair: pair[0].best_score_)
    return torch.from_numpy(search.predict(x)).to(mask.device)


def naive_bayes(data, mask, epochs=None) -> Tensor:
    from sklearn.naive_bayes import GaussianNB, MultinomialNB

    if features(data).layout == torch.strided:
        return _searched(GaussianNB(), {"var_smoothing": [1e-9, 1e-2, 1.0]}, data, mask)
    return _searched(MultinomialNB(), {"alpha": [0.01, 0.03, 0.05, 0.1, 0.3, 1.0]}, data, mask)


def logistic_regression(data, mask, epochs=None) -> Tensor:
    from sklearn.linear_model import LogisticRegression

    grid = {"C": [0.01, 0.1, 1.0, 3.0, 10.0, 100.0]}
    return _searched(LogisticRegression(max_iter=300), grid, data, mask)


def accuracy(predicted: Tensor, y: Tensor, mask: Tensor) -> float:
    """In percent."""
    return 100 * (predicted == y)[mask].double().mean().item()


def classify(data, mask, seed, **settings):
    model = HyperMagClassifier(seed, progress=False, **settings)
    return model.fit(data, mask, data.get("group")).predict(data)


def score(method: Callable[..., torch.Tensor], data, seed: int, epochs: int) -> float:
    """Test accuracy on the 80/20 split that this seed gives."""
    train, test = (m.to(data.y.device) for m in random_split(data.num_nodes, (0.8, 0.2), seed))
    torch.manual_seed(seed)
    return accuracy(method(data, train, epochs), data.y, test)
