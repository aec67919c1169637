import sys

import pytest
import reference
import torch
from reference import WORKED, random_hypergraph
from shapes import chain, from_sets, grid, hypercube, ring, star, torus, tree, twice, uniform
from torch.testing import assert_close

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.operators import (
    FourierBasis,
    HGNNOperator,
    MagneticOperator,
    Walk,
    eigenpairs,
    largest_eigenvalue,
    spectral_clustering,
    stationary_distribution,
)
from torch_geometric_hmn.operators.spectral import eigensolver
from torch_geometric_hmn.summary import summarize
from torch_geometric_hmn.transforms import KNNHypergraph, MagneticEigenmap, MagneticLaplacian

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


REPEATED = {
    "ring": uniform(ring(400)),
    "ring with a flow": uniform(ring(400), [1, 2, 5]),
    "directed ring": uniform(ring(300, 2), roles=[-1, 1]),
    "torus": uniform(torus(18)),
    "grid": uniform(grid(18)),
    "hypercube": uniform(hypercube(9)),
    "star": uniform(star(300, 1)),
    "star with long arms": uniform(star(7, 50), [1, 1.1]),
    "tree": uniform(tree(364, 3)),
    "twins": uniform(torch.cat([3 * ring(100, 2) + twin for twin in range(3)], dim=1)),
    "one hyperedge": uniform([range(300)]),
    "complete": uniform(ring(260, 259)),
    "chain with a flow": uniform(chain(500), [1, 2, 5]),
}


def assert_lowest(operator, lap, counts):
    expected = torch.linalg.eigvalsh(lap)
    for k in counts:
        values, vectors = eigenpairs(operator, k)
        assert_close(values, expected[:k], rtol=0, atol=1e-9)
        assert_close(lap @ vectors, vectors * values)
        assert_close(vectors.mH @ vectors, torch.eye(k, dtype=lap.dtype))
    assert largest_eigenvalue(operator) == pytest.approx(float(expected[-1]), abs=1e-9)


@pytest.mark.parametrize("q", [0.0, 0.25])
@pytest.mark.parametrize("graph", REPEATED.values(), ids=REPEATED)
def test_repeated_eigenvalues(graph, q):
    operator = MagneticOperator.from_incidence(**graph, q=q, dtype=torch.float64)
    assert_lowest(operator, reference.laplacian(graph, q), (4, 13))


@pytest.mark.parametrize("name", ["ring", "star with long arms", "chain with a flow"])
def test_crowded_eigenvalues_of_a_matrix_that_cannot_be_factored(name, monkeypatch):
    monkeypatch.setattr(eigensolver, "plan_elimination", lambda matrix, effort: None)
    operator = MagneticOperator.from_incidence(**REPEATED[name], dtype=torch.float64)
    assert_lowest(operator, reference.laplacian(REPEATED[name]), [5])


def test_eigenpairs_of_the_other_operators():
    graph = twice({**REPEATED["ring with a flow"], "hyperedge_weight": torch.ones(400).double()})
    hgnn = HGNNOperator.from_incidence(**graph, reuse=False)
    assert_lowest(hgnn, (torch.eye(800) - reference.hgnn(graph)).cdouble(), [7])
    bounded = MagneticOperator.from_incidence(**graph, tolerance=0.15)
    assert bounded.num_stored
    assert_lowest(bounded, torch.eye(800) - bounded.to_dense(), [7])
    hub = uniform(star(100, 3), [1, 2])
    unnormalised = MagneticLaplacian(normalization=None)(IncidenceData(**hub)).operator()
    assert_lowest(unnormalised, reference.laplacian(hub, normalization=None), [7])


def test_a_long_ring_needs_few_products(monkeypatch):
    monkeypatch.setattr(eigensolver, "_RESTARTS", 50)
    operator = MagneticOperator.from_incidence(**uniform(ring(10_000)), dtype=torch.float64)
    angles = 2 * torch.pi * torch.tensor([0, 1, 1, 2, 2, 3]).double() / 10_000
    expected = 1 - (1 + 2 * angles.cos()) ** 2 / 9
    assert_close(eigenpairs(operator, 6)[0], expected, rtol=0, atol=1e-13)


def test_a_solver_that_does_not_converge_raises(monkeypatch):
    monkeypatch.setattr(eigensolver, "_RESTARTS", 1)
    operator = MagneticOperator.from_incidence(**REPEATED["chain with a flow"])
    with pytest.raises(RuntimeError, match="did not converge"):
        eigenpairs(operator, 4)


@pytest.mark.parametrize("name", ["ring", "star", "one hyperedge", "hypercube"])
def test_the_choice_among_equal_eigenvectors_is_repeatable(name):
    operator = MagneticOperator.from_incidence(**REPEATED[name])
    assert_close(eigenpairs(operator, 6), eigenpairs(operator, 6))


def test_results_follow_the_operator_and_not_the_default_device(device):
    operator = MagneticOperator.from_incidence(**from_sets([*ring(300).tolist(), [300, 301]]))

    def results(operator):
        return *eigenpairs(operator, 4), spectral_clustering(operator, 2)

    expected, moved = results(operator), operator.to(device)
    assert_close(results(moved), [part.to(device) for part in expected])
    with device:
        found = results(operator), largest_eigenvalue(moved)
    assert_close(found, (expected, largest_eigenvalue(operator)))


def test_a_device_without_float64(device, monkeypatch):
    if device.type != "sim":
        pytest.skip("needs the simulated device, which can refuse float64")
    data = IncidenceData(**uniform(ring(300), [1, 2, 5]), x=torch.randn(300, 2))
    data.incidence_weight = data.incidence_weight.float()

    def results(data):
        operator = MagneticOperator.from_incidence(**data.structure())
        return (
            eigenpairs(operator, 3)[0],
            largest_eigenvalue(operator),
            stationary_distribution(Walk.from_incidence(**data.structure())),
            summarize(data).irreversibility,
            MagneticEigenmap(1)(data).magnetic_pe,
            KNNHypergraph(3)(data).incidence_weight,
        )

    expected = results(data)
    monkeypatch.setitem(sys.modules["simdevice"].RULES, "mps", True)
    assert_close(results(data.to(device)), expected, check_device=False, rtol=1e-4, atol=1e-6)
