import copy

import pytest
import reference
import torch
from reference import (
    WORKED,
    assert_same_with_gradients,
    layer_arguments,
    random_hypergraph,
    randomized,
)
from torch.testing import assert_close

from torch_geometric_hmn.nn import ChargeMatrix, HyperMagConv, HyperMagNet, LearnableCharge
from torch_geometric_hmn.operators import Incidence, MagneticOperator


@pytest.mark.parametrize("initial", [0.0, 0.25])
def test_learned_scalar(initial):
    graph, x = random_hypergraph(0), torch.randn(12, 3).double()
    assert LearnableCharge(initial).value.item() == pytest.approx(initial)
    model = randomized(HyperMagNet(3, 4, 2, 2, q=LearnableCharge(initial)))
    expected = reference.magnetic_network(model, x, reference.laplacian(graph, model.q.value))
    actual = model(x, **layer_arguments(graph))
    assert_same_with_gradients(actual, expected, list(model.parameters()))


@pytest.mark.parametrize("tolerance", [0.0, 0.02])
@pytest.mark.parametrize("sizes", [(12, 9, 40), (140, 6, 400)], ids=["sparse", "dense"])
def test_learned_matrix(sizes, tolerance):
    graph, x = random_hypergraph(1, *sizes), torch.randn(sizes[0], 3).double()
    model = HyperMagNet(3, 4, 2, 2, q=ChargeMatrix(), tolerance=tolerance).double()
    model(x, **layer_arguments(graph))
    randomized(model)
    u, v = MagneticOperator.from_incidence(**graph, tolerance=tolerance).pairs.index()
    assert (u < v).all() and model.q.offset.shape == u.shape
    q = torch.zeros(len(x), len(x)).double().index_put((u, v), model.q.value)
    expected = reference.magnetic_network(model, x, reference.laplacian(graph, q + q.T))
    actual = model(x, **layer_arguments(graph))
    assert_same_with_gradients(actual, expected, list(model.parameters()))


def test_bound_holds_at_the_largest_learned_scalar():
    graph = random_hypergraph(0, 100, 20, 500)
    conv = HyperMagConv(1, 1, LearnableCharge(0.01, q_max=0.8), tolerance=0.02).double()
    torch.nn.init.constant_(conv.q.offset, 100)
    operator = conv.operator(Incidence(**graph))
    exact = reference.laplacian(random_hypergraph(0, 100, 20, 500), 0.8)
    assert 0 < torch.linalg.matrix_norm(torch.eye(100) - operator.to_dense() - exact, 2) <= 0.02


@pytest.mark.parametrize("kind", [LearnableCharge, ChargeMatrix])
@pytest.mark.parametrize("tolerance", [0.0, 0.01])
def test_charge_moves_with_caching_and_after_inference_mode(kind, tolerance):
    model = HyperMagNet(3, 4, 2, 2, q=kind(), tolerance=tolerance, cached=True)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    x, graph = torch.randn(5, 3), layer_arguments(WORKED)
    with torch.inference_mode():
        model(x, **{key: value.clone() for key, value in graph.items()})
    for _ in range(5):
        optimizer.zero_grad()
        model(x, **graph).square().sum().backward()
        optimizer.step()
    assert (model.q.value - 0.25).abs().max() > 0.01


@pytest.mark.parametrize("kind", [LearnableCharge, ChargeMatrix])
def test_weight_decay_leaves_an_unused_charge_alone(kind):
    conv = HyperMagConv(3, 2, kind())
    optimizer = torch.optim.Adam(conv.parameters(), lr=0.1, weight_decay=0.1)
    (0 * conv(torch.randn(5, 3), **layer_arguments(WORKED))).sum().backward()
    optimizer.step()
    assert_close(conv.q.value, torch.full_like(conv.q.value, 0.25))


def test_matrix_belongs_to_one_hypergraph_also_after_loading():
    model, x = HyperMagNet(3, 4, 2, 2, q=ChargeMatrix()), torch.randn(5, 3)
    unused = copy.deepcopy(model)
    unused.load_state_dict(model.state_dict())
    index = WORKED["hyperedge_index"]
    model(x, index)
    torch.nn.init.normal_(model.q.offset)
    unused.load_state_dict(model.state_dict())
    assert_close(unused(x, index.flip(1)), model(x, index))
    relabelled = torch.stack([4 - index[0], index[1]])
    for trained in (model, unused):
        with pytest.raises(ValueError, match="another hypergraph.*LearnableCharge"):
            trained(x, relabelled)


def test_matrix_without_pairs():
    conv, x = HyperMagConv(3, 2, ChargeMatrix()), torch.randn(2, 3)
    plain = HyperMagConv(3, 2)
    out = conv(x, torch.tensor([[0, 1], [0, 1]]))
    plain.load_state_dict(conv.state_dict(), strict=False)
    assert_close(out, plain(x, torch.tensor([[0, 1], [0, 1]])))


def test_charges_that_cannot_be_learned_are_refused():
    with pytest.raises(ValueError, match="Start it at 0.25"):
        HyperMagConv(3, 2, ChargeMatrix(0.0), tolerance=0.01)
    conv, x = HyperMagConv(3, 2, LearnableCharge()), torch.randn(5, 3)
    with pytest.raises(ValueError, match="q_max=0.5"):
        conv(x, MagneticOperator.from_incidence(**WORKED, tolerance=0.01))
    with pytest.raises(ValueError, match="charge is fixed"):
        conv(x, MagneticOperator.from_incidence(**WORKED, q=0))


@pytest.mark.parametrize("kind", [LearnableCharge, ChargeMatrix])
def test_state_dict_carries_the_initial_value(kind):
    saved, loaded = (HyperMagNet(3, 4, 2, 2, q=kind(q), cached=True) for q in (0.1, 0.25))
    x, graph = torch.randn(5, 3), layer_arguments(WORKED)
    expected = saved(x, **graph)
    loaded.load_state_dict(saved.state_dict())
    assert_close(loaded(x, **graph), expected)


def test_reset_frees_the_matrix_for_another_hypergraph():
    conv, x = HyperMagConv(3, 2, ChargeMatrix()), torch.randn(5, 3)
    conv(x, WORKED["hyperedge_index"])
    conv.reset_parameters()
    conv(x, torch.tensor([[0, 1], [0, 0]]))
    assert conv.q.value.tolist() == [0.25]
