import json
import math

import pytest
import reference
import torch
from reference import WORKED, assert_same_with_gradients, random_hypergraph
from torch.testing import assert_close

from torch_geometric_hmn.operators import (
    HGNNOperator,
    Incidence,
    MagneticOperator,
    OperatorTooLargeError,
    Walk,
    cost,
    magnetic_laplacian,
)


def dense(index, weight, size):
    return torch.sparse_coo_tensor(index, weight, (size, size), check_invariants=True).to_dense()


def without(graph, *keys):
    return {key: value for key, value in graph.items() if key not in keys}


@pytest.fixture
def cheap_dense(monkeypatch):
    """So that small matrices take the dense form, on any processor."""
    monkeypatch.setattr(cost, "_DENSE_CALL", 0)
    monkeypatch.setattr(cost, "_BLAS_MULTIPLY", 1e-4)


def quickest_hop(operator):
    parts = 2 if operator.is_complex else 1
    _, (term,) = operator.quickest(cost.Work(128, parts, parts, torch.float64))
    (hop,) = term.hops
    return hop


def learnable(graph):
    return [graph[key].requires_grad_() for key in ("hyperedge_weight", "incidence_weight")]


def opened(graph):
    """As the reference has it: a learned hyperedge weight of 0 gets a gradient."""
    return Incidence(**graph).opened()


def test_worked_example(real_data):
    known = json.loads((real_data.parent / "reference/worked-example.json").read_text())
    known = {key: torch.tensor(value, dtype=torch.float64) for key, value in known.items()}
    lap = dense(*magnetic_laplacian(**WORKED), 5)
    assert_close(lap, torch.complex(known["laplacian_real"], known["laplacian_imag"]))
    assert_close(torch.linalg.eigvalsh(lap), known["laplacian_eigenvalues"])
    assert_close(dense(*Walk.from_incidence(**WORKED).transition(), 5), known["transition"])
    assert_close(HGNNOperator.from_incidence(**WORKED).to_dense(), known["hgnn_star_operator"])
    plain = HGNNOperator.from_incidence(**without(WORKED, "incidence_weight"))
    assert_close(plain.to_dense(), known["hgnn_operator"])


def test_sign_of_the_phase():
    applied = MagneticOperator.from_incidence(**WORKED) @ torch.eye(5).double()[:, 4]
    assert complex(applied[0]) == pytest.approx(0.274435833239 + 0.258916855008j)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_values_and_gradients_on_odd_input(seed, directed):
    graph = random_hypergraph(seed, directed=directed)
    inputs, q = learnable(graph), [0.25, -0.4, 0.0][seed % 3]
    walk = Walk.from_incidence(opened(graph))
    assert_same_with_gradients(walk.operator().to_dense(), reference.transition(graph), inputs)
    assert_close(dense(*walk.transition(), 12), reference.transition(graph))
    for normalization in ("sym", None):
        lap = dense(*magnetic_laplacian(opened(graph), q=q, normalization=normalization), 12)
        assert_same_with_gradients(lap, reference.laplacian(graph, q, normalization), inputs)
    adjacency = MagneticOperator.from_incidence(opened(graph), q=q).to_dense() + 0j
    assert_same_with_gradients(torch.eye(12) - adjacency, reference.laplacian(graph, q), inputs)
    for normalization in ("sym", "rw"):
        operator = HGNNOperator.from_incidence(opened(graph), normalization=normalization)
        assert_same_with_gradients(
            operator.to_dense(), reference.hgnn(graph, normalization), inputs
        )


@pytest.mark.parametrize("directed", [False, True])
def test_repeats_without_edvw_are_one_membership(directed):
    graph = without(random_hypergraph(1, size=90, directed=directed), "incidence_weight")
    assert_close(dense(*magnetic_laplacian(**graph), 12), reference.laplacian(graph))
    assert_close(HGNNOperator.from_incidence(**graph).to_dense(), reference.hgnn(graph))


@pytest.mark.parametrize("normalization", ["sym", "rw"])
@pytest.mark.parametrize("num_nodes, is_dense", [(20, False), (150, True)])
def test_hgnn_is_stored_when_that_is_cheaper(normalization, num_nodes, is_dense, cheap_dense):
    graph = random_hypergraph(0, num_nodes, 3000, 16000)
    operator = HGNNOperator.from_incidence(**graph, normalization=normalization)
    assert operator.num_stored and (quickest_hop(operator).is_dense or not is_dense)
    x = torch.randn(num_nodes, 3, dtype=torch.float64, requires_grad=True)
    assert_same_with_gradients(operator @ x, reference.hgnn(graph, normalization) @ x, [x])
    assert HGNNOperator.from_incidence(**graph, reuse=False).num_stored == 0


def test_dense_storage_is_exact(cheap_dense):
    graph = random_hypergraph(0, 140, 6, 300)
    inputs = learnable(graph)
    operator = MagneticOperator.from_incidence(opened(graph))
    assert quickest_hop(operator).is_dense
    x = torch.randn(140, 3, dtype=torch.complex128, requires_grad=True)
    assert_same_with_gradients(x - operator @ x, reference.laplacian(graph) @ x, [x, *inputs])


@pytest.mark.parametrize("seed", range(10))
def test_laplacian_is_hermitian_with_spectrum_in_0_2(seed):
    graph = random_hypergraph(seed, 30, 20, 90, directed=seed % 2)
    lap = dense(*magnetic_laplacian(**graph, q=seed / 7), 30)
    assert_close(lap, lap.mH, rtol=0, atol=1e-15)
    values = torch.linalg.eigvalsh(lap)
    assert values[0] > -1e-12 and values[-1] < 2 + 1e-12


@pytest.mark.parametrize("factor", [1e-30, 7.0, 1e30])
def test_scaling_all_weights_changes_nothing(factor):
    scaled = {key: value * factor if "weight" in key else value for key, value in WORKED.items()}
    assert_close(magnetic_laplacian(**scaled), magnetic_laplacian(**WORKED))
    assert_close(HGNNOperator.from_incidence(**scaled).to_dense(), reference.hgnn(WORKED))


def test_a_repeated_hyperedge_equals_double_weight():
    twice = torch.tensor([[0, 1, 1, 2, 1, 2], [0, 0, 1, 1, 2, 2]])
    once = twice[:, :4], torch.tensor([1.0, 2.0])
    assert_close(magnetic_laplacian(twice), magnetic_laplacian(*once))


@pytest.mark.parametrize("tolerance", [0.003, 0.03, 0.3])
@pytest.mark.parametrize("seed", range(8))
def test_bounded_operator_keeps_exactly_the_large_phases(seed, tolerance):
    graph = random_hypergraph(seed, 120, [4, 15, 60, 200][seed % 4], 500, directed=seed >= 4)
    inputs, q = learnable(graph), 0.25 if seed % 2 else -0.45
    operator = MagneticOperator.from_incidence(opened(graph), q=q, tolerance=tolerance)
    lap, p = torch.eye(120) - operator.to_dense(), reference.transition(graph)
    assert torch.linalg.matrix_norm(lap - reference.laplacian(graph, q), 2) <= tolerance
    large = (2 * math.pi * q * (p - p.T)).abs() > tolerance
    assert_close(operator.pairs.pattern.index(), large.nonzero().T)
    assert_same_with_gradients(lap, reference.laplacian(graph, q * large.double()), inputs)


def test_bounded_operator_on_a_star():
    leaves = torch.arange(1, 301)
    index = torch.stack([torch.cat([leaves, 0 * leaves]), torch.cat([leaves, leaves]) - 1])
    graph = {"hyperedge_index": index, "num_nodes": 301}
    operator = MagneticOperator.from_incidence(**graph, tolerance=0.01, dtype=torch.float64)
    assert_close(torch.eye(301) - operator.to_dense(), reference.laplacian(graph))


def test_bounded_operator_refuses_a_charge_beyond_its_bound():
    operator = MagneticOperator.from_incidence(**WORKED, tolerance=0.01)
    with pytest.raises(ValueError, match="q_max=0.5"):
        operator.with_charge(0.5)


def test_one_huge_hyperedge():
    count = 400_000
    index = torch.stack([torch.arange(count), torch.zeros(count, dtype=torch.long)])
    with pytest.raises(OperatorTooLargeError, match=r"160,000,000,000 pairs.*GiB.*tolerance="):
        MagneticOperator.from_incidence(index)
    x = torch.arange(count).double() / count
    for operator in (
        HGNNOperator.from_incidence(index, dtype=x.dtype),
        MagneticOperator.from_incidence(index, tolerance=0.01, dtype=x.dtype),
    ):
        assert operator.num_stored == 0
        assert_close((operator @ x).real, x.mean().expand(count))


def test_many_tails_and_one_head_are_few_pairs():
    count = 100_000
    index = torch.stack([torch.arange(count), torch.zeros(count, dtype=torch.long)])
    role = torch.where(index[0] == 0, 1, -1)
    assert MagneticOperator.from_incidence(index, incidence_role=role).num_stored == 2 * (count - 1)


def test_cost_estimate_is_near_the_true_size():
    graph = random_hypergraph(0, 800, 100, 3000)
    stored = MagneticOperator.from_incidence(**graph).num_stored
    assert Walk.from_incidence(**graph).exact_cost()[0] == pytest.approx(stored, rel=0.1)


@pytest.mark.parametrize("tolerance", [0, 0.01])
def test_no_incidences(tolerance):
    graph = {"hyperedge_index": torch.empty(2, 0, dtype=torch.long), "num_nodes": 3}
    assert not MagneticOperator.from_incidence(**graph, tolerance=tolerance).to_dense().any()
    assert not HGNNOperator.from_incidence(**graph).to_dense().any()
    assert_close(dense(*magnetic_laplacian(**graph), 3), torch.eye(3) + 0j)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"hyperedge_weight": torch.tensor([1, -2.0, 1])}, "-2.0 at position 1"),
        ({"hyperedge_weight": torch.tensor([1, 1, math.inf])}, "inf at position 2"),
        ({"incidence_weight": torch.full((7,), math.nan)}, "nan at position 0"),
        ({"incidence_weight": torch.ones(6)}, r"one value per incidence.*\[7\]"),
        ({"hyperedge_weight": torch.ones(2)}, "hyperedge 2 at position 5"),
        ({"hyperedge_weight": torch.ones(7)}, "one per incidence.*incidence_weight="),
        ({"num_nodes": 3}, "node 3 at position 4"),
        ({"num_nodes": 10**12}, "past the limit"),
        ({"hyperedge_index": -WORKED["hyperedge_index"]}, "node -1 at position 1"),
        ({"hyperedge_index": WORKED["hyperedge_index"].float()}, "integer ids"),
        ({"hyperedge_index": WORKED["hyperedge_index"].T}, r"shape \[2, num_incidences\]"),
    ],
)
@pytest.mark.parametrize("kind", [HGNNOperator, MagneticOperator])
def test_bad_input_names_its_cause(kind, change, message):
    with pytest.raises(ValueError, match=message):
        kind.from_incidence(**{**WORKED, **change})


def test_a_missing_direction_is_refused():
    with pytest.raises(ValueError, match="0 at position 2. Give each a direction"):
        Walk.from_incidence(**WORKED, incidence_role=torch.tensor([1, -1, 0, 1, -1, 1, -1]))


def test_moves_between_devices(device):
    x = torch.randn(5, 2, dtype=torch.complex128)
    operator = MagneticOperator.from_incidence(**WORKED, tolerance=1e-3).to(device)
    assert_close((operator @ x.to(device)).cpu(), x - reference.laplacian(WORKED) @ x)


def test_integer_features_are_not_truncated():
    one_hot = torch.nn.functional.one_hot(torch.tensor([0, 1, 1, 0, 1]))
    expected = reference.transition(WORKED) @ one_hot.double()
    assert_close(Walk.from_incidence(**WORKED).operator() @ one_hot, expected)


@pytest.mark.parametrize("settings", [{}, {"q": 0.0}, {"tolerance": 0.01}, {"phase": "step"}])
@pytest.mark.parametrize("reuse", [False, True])
def test_both_parts_of_a_product_with_plain_rows(settings, reuse):
    operator = MagneticOperator.from_incidence(**WORKED, **settings, reuse=reuse)
    x, base = torch.randn(2, 5, 3).double()
    expected = base + (operator.to_dense() + 0j) @ (x + 0j)
    assert_close(torch.complex(*operator.multiply(x, base, out_parts=2).unbind(1)), expected)


@pytest.mark.parametrize(
    "operands",
    [
        [torch.ones(5, 3), torch.ones(1, 3)],
        [torch.ones(5, 3), torch.ones(5, 1)],
        [torch.ones(5, 3), torch.ones(1)],
        [torch.ones(5, 1, 3), torch.ones(5, 2, 3)],
        [torch.ones(5, 3, 3)],
        [torch.ones(5, 3) * 1j],
    ],
)
def test_operands_that_the_loops_would_misread(operands):
    with pytest.raises(ValueError, match="x and plus in shapes"):
        MagneticOperator.from_incidence(**WORKED).multiply(*operands)


def test_the_map_goes_between_the_hops_even_if_one_matrix_is_quicker_alone():
    node = torch.randperm(4000)[:3000]
    index = torch.stack([node, torch.arange(3000) // 3])
    operator = HGNNOperator.from_incidence(index, num_nodes=4000)
    work = cost.Work(128, 1, 1, torch.float32)
    _, (term,) = operator.quickest(work)
    assert len(term.hops) == 1
    assert operator.map_position(work, work, needs_gradient=True) == "between"
