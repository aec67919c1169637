import pytest
import reference
import torch
from reference import WORKED, random_hypergraph
from torch.testing import assert_close

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.operators import (
    FourierBasis,
    HGNNOperator,
    MagneticOperator,
    Walk,
    components,
    eigenpairs,
    largest_eigenvalue,
    spectral_clustering,
    stationary_distribution,
)


def from_sets(sets, **kwargs):
    return IncidenceData.from_sets(sets, **kwargs).structure()


def twice(graph):
    shift = torch.tensor([[graph["num_nodes"]], [len(graph["hyperedge_weight"])]])
    doubled = {key: value.repeat(2) for key, value in graph.items() if "weight" in key}
    index = torch.cat([graph["hyperedge_index"], graph["hyperedge_index"] + shift], dim=1)
    return {**doubled, "hyperedge_index": index, "num_nodes": 2 * graph["num_nodes"]}


GRAPHS = {
    "one node": from_sets([[0]]),
    "two nodes": from_sets([{0: 1, 1: 3}]),
    "worked": WORKED,
    "many components": random_hypergraph(0, 60, 30, 55, directed=True),
    "two large equal components": twice(random_hypergraph(1, 330, 150, 1500)),
}


@pytest.mark.parametrize("q", [0.0, 0.25])
@pytest.mark.parametrize("graph", GRAPHS.values(), ids=GRAPHS)
def test_eigenpairs(graph, q):
    operator = MagneticOperator.from_incidence(**graph, q=q, dtype=torch.float64)
    lap = reference.laplacian(graph, q)
    expected = torch.linalg.eigvalsh(lap)
    values, vectors = eigenpairs(operator, 4)
    assert_close(values, expected[:4])
    assert_close(lap @ vectors, vectors * values)
    assert_close(vectors.mH @ vectors, torch.eye(len(values), dtype=lap.dtype))
    assert largest_eigenvalue(operator) == pytest.approx(float(expected[-1]), abs=1e-7)


def test_a_non_hermitian_operator_has_no_such_spectrum():
    with pytest.raises(ValueError, match="not Hermitian"):
        eigenpairs(HGNNOperator.from_incidence(**WORKED, normalization="rw"))


def test_fourier_transform():
    basis = FourierBasis.of(MagneticOperator.from_incidence(**WORKED))
    x = torch.randn(5, 2, dtype=torch.complex128)
    assert_close(basis.inverse(basis.transform(x)), x)
    laplacian_as_signal = basis.inverse(basis.frequencies)
    assert_close(basis.convolve(laplacian_as_signal, x), reference.laplacian(WORKED) @ x)


def test_spectral_clustering_finds_planted_groups():
    sets = [(20 * (i % 3) + torch.randperm(20)[:5]).tolist() for i in range(90)]
    operator = MagneticOperator.from_incidence(**from_sets([*sets, [0, 20], [21, 40]]))
    found = spectral_clustering(operator, 3).view(3, 20)
    assert (found == found[:, :1]).all() and len(found.unique()) == 3


@pytest.mark.parametrize("seed", range(5))
def test_stationary_distribution(seed):
    graph = twice(random_hypergraph(seed, 15, 10, 70))
    walk, p = Walk.from_incidence(**graph), reference.transition(graph)
    pi = stationary_distribution(walk)
    assert_close(pi @ p, pi)
    totals = components(walk.operator()).bincount(pi)
    assert totals[totals > 0].tolist() == pytest.approx([1, 1])


def test_stationary_distribution_of_a_long_path():
    pi = stationary_distribution(
        Walk.from_incidence(**from_sets([[i, i + 1] for i in range(3000)]))
    )
    assert_close(pi * 3000, torch.tensor([0.5, *[1.0] * 2999, 0.5]))


def test_a_one_way_walk_needs_teleport():
    graph = from_sets([[0, 1], [1, 2]], incidence_role=torch.tensor([-1, 1, -1, 1]))
    walk = Walk.from_incidence(**graph, dtype=torch.float64)
    with pytest.raises(ValueError, match="teleport=0.15"):
        stationary_distribution(walk)
    p = 0.8 * reference.transition(graph)
    pi = stationary_distribution(walk, teleport=0.2)
    assert_close(pi @ (p + (1 - p.sum(1, keepdim=True)) / 3), pi)
    assert float(pi.sum()) == pytest.approx(1)


def test_a_directed_cycle_needs_none():
    graph = from_sets([[0, 1], [1, 2], [2, 0]], incidence_role=torch.tensor([-1, 1] * 3))
    assert_close(stationary_distribution(Walk.from_incidence(**graph)), torch.full((3,), 1 / 3))
