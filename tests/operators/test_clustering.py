import numpy as np
import pytest
import torch
from sklearn.metrics import normalized_mutual_info_score
from torch.testing import assert_close

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.operators import (
    HGNNOperator,
    MagneticOperator,
    Walk,
    cluster_nodes,
    eigenpairs,
    pagerank,
    spectral_clustering,
)

OPERATORS = {
    "hgnn": HGNNOperator.from_incidence,
    "pair": MagneticOperator.from_incidence,
    "bounded": lambda incidence: MagneticOperator.from_incidence(incidence, tolerance=0.01),
    "step": lambda incidence: MagneticOperator.from_incidence(incidence, phase="step"),
}


def topics():
    """Three topics of 100 documents. The first six mostly use words that no other has."""
    y, generator = torch.arange(300) % 3, torch.Generator().manual_seed(0)
    chance = 0.03 + 0.17 * (y[:, None] == torch.arange(300) % 3)
    shared = torch.rand(300, 300, generator=generator) < chance
    own = torch.eye(300)[:, :6].repeat(1, 300)
    return IncidenceData.from_matrix(torch.cat([shared, own], dim=1), y=y)


@pytest.mark.parametrize("name", OPERATORS)
def test_a_few_odd_documents_do_not_take_the_clusters(name):
    data = topics()
    operator = OPERATORS[name](data.incidence())
    assert eigenpairs(operator, 2)[1][:6, 1].abs().square().sum() > 0.5
    cluster, coordinates = cluster_nodes(operator, 3)
    assert normalized_mutual_info_score(data.y, cluster) > 0.95
    centres = torch.stack([coordinates[cluster == k].mean(0) for k in range(3)])
    assert (torch.cdist(coordinates, centres).argmin(1) == cluster).float().mean() > 0.9


def test_small_components_take_no_cluster():
    data = topics().update({"num_nodes": 330, "y": None})
    data = data.join_hyperedges(IncidenceData.from_sets([{i, i + 1} for i in range(310, 330, 2)]))
    cluster = spectral_clustering(HGNNOperator.from_incidence(data.incidence()), 3)
    assert normalized_mutual_info_score(topics().y, cluster[:300]) > 0.95
    assert not cluster[300:].any()


@pytest.mark.parametrize(
    ("count", "expected"), [(1, [0] * 7), (2, [1, 1, 1, 0, 0, 0, 0]), (7, None)]
)
def test_tiny_hypergraphs(count, expected):
    incidence = IncidenceData.from_sets([{0, 1, 2}, {3, 4, 5, 6}]).incidence()
    cluster = spectral_clustering(HGNNOperator.from_incidence(incidence), count).tolist()
    assert len(set(cluster)) == count and expected in (None, cluster)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("signed", [False, True])
def test_pagerank_solves_its_equation(seed, signed):
    torch.manual_seed(seed)
    matrix = torch.randn(30, 20, dtype=torch.float64) * (torch.rand(30, 20) < 0.1)
    data = IncidenceData.from_matrix(matrix if signed else matrix.abs(), signed=signed)
    walk = Walk.from_incidence(data.incidence())
    rank = np.linalg.solve(np.eye(30) - 0.85 * walk.operator().to_dense().numpy().T, np.ones(30))
    assert_close(pagerank(walk), torch.from_numpy(rank / rank.sum()))
