"""Weights of 0, weights at an extreme scale, and half precision."""

import pytest
import torch
from layers import LAYERS, every_layer
from reference import WORKED, layer_arguments, random_hypergraph, randomized
from torch.testing import assert_close

from torch_geometric_hmn.nn import ChargeMatrix, HGNNConv, HNHNConv, HyperMagConv, UniGINConv
from torch_geometric_hmn.operators import HGNNOperator, Incidence, components

# Each node is in two hyperedges or more, so closing one changes the result smoothly.
OVERLAPPING = torch.tensor([[0, 1, 2, 2, 3, 4, 0, 3, 1, 4, 2], [0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 3]])
# These count a node's hyperedges, so their results jump when one closes.
JUMPING = "hnhn", "edge attention"


def test_a_closed_gate_has_a_gradient():
    conv, weight = UniGINConv(1, 1, bias=False), torch.tensor([1.0, 0.0], requires_grad=True)
    torch.nn.init.ones_(conv.lin.weight)
    index = torch.tensor([[0, 1, 2, 2, 3], [0, 0, 0, 1, 1]])
    conv(torch.arange(4.0).view(4, 1), index, weight).sum().backward()
    assert weight.grad.tolist() == [3, 5]


def with_gradients(layer, x, weight, edvw):
    leaves = weight.clone().requires_grad_(), edvw.clone().requires_grad_()
    out = layer(x, OVERLAPPING, leaves[0], incidence_weight=leaves[1])
    return out, *torch.autograd.grad(out.abs().square().sum(), leaves)


@pytest.mark.parametrize("name", [*LAYERS, "plain hnhn"])
@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("closed", ["hyperedge", "incidence"])
def test_the_gradient_at_zero_is_the_limit_from_above(name, fuse, closed):
    layer = randomized(HNHNConv(3, 4, alpha=-1.5) if name == "plain hnhn" else LAYERS[name]())
    getattr(layer, "conv", layer).fuse = fuse
    x = torch.randn(5, 3).double()
    weight, edvw = torch.rand(4).double() + 0.5, torch.rand(11).double() + 0.5
    results = []
    for value in (0, 1e-10):
        (weight if closed == "hyperedge" else edvw)[1] = value
        results.append(with_gradients(layer, x, weight, edvw))
    assert results[0][1 if closed == "hyperedge" else 2][1] != 0
    if closed == "incidence" or name not in JUMPING:
        assert_close(*results, atol=1e-6, rtol=1e-6)


class Unweighted(HGNNConv):
    def message(self, x_j):
        return x_j


NONLINEAR = {
    "max": lambda: HGNNConv(3, 4, aggr="max"),
    "mean": lambda: UniGINConv(3, 4, aggr="mean"),
    "pairs": lambda: HyperMagConv(3, 4, aggr="mean"),
    "message": lambda: Unweighted(3, 4),
    "matrix": lambda: HyperMagConv(3, 4, ChargeMatrix()),
}


@pytest.mark.parametrize("name", [*LAYERS, *NONLINEAR])
@pytest.mark.parametrize("seed", range(3))
def test_learning_a_weight_of_zero_changes_no_result(name, seed):
    layer, x = {**LAYERS, **NONLINEAR}[name]().double(), torch.randn(12, 3).double()
    graph = layer_arguments(random_hypergraph(seed, directed=seed == 2))
    graph["hyperedge_weight"][:3] = 0
    expected = layer(x, **graph)
    graph["hyperedge_weight"].requires_grad_()
    assert_close(layer(x, **graph), expected)


@every_layer
@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_the_scale_of_the_weights_cancels(name, scale):
    layer, x = LAYERS[name](), torch.randn(5, 3)
    weight, edvw = torch.rand(4) + 0.5, torch.rand(11) + 0.5
    expected = with_gradients(layer, x, weight, edvw)
    # HGNN weighs a hyperedge by its EDVW too, so there only a common factor cancels.
    is_scaled = (OVERLAPPING[1] == 1) | isinstance(layer.conv, HGNNConv)
    factor = torch.where(is_scaled, scale, 1.0)
    out, for_weight, for_edvw = with_gradients(layer, x, weight, edvw * factor)
    assert_close((out, for_weight, for_edvw * factor), expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_normalising_at_any_scale(scale):
    incidence, direction = Incidence(WORKED["hyperedge_index"]), torch.randn(7)
    weight = (torch.rand(7) + 0.5).requires_grad_()
    outs = [incidence.normalized(factor * weight, "node") for factor in (1, scale)]
    assert_close(*(torch.autograd.grad(out, weight, direction) for out in outs))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_sums_run_in_float32(dtype, device):
    count = 4096
    index = torch.stack([torch.arange(count), torch.zeros(count, dtype=torch.long)]).to(device)
    incidence, ones = Incidence(index), torch.ones(count, dtype=dtype, device=device)
    assert incidence.total(ones, "hyperedge").item() == count
    assert incidence.normalized(ones, "hyperedge").sum().item() == 1
    assert incidence.to_hyperedges(ones[:, None]).item() == count
    for spread in (
        lambda e: incidence.lift(e, "hyperedge"),
        lambda e: incidence.to_nodes(e),
        lambda e: incidence.to_nodes(e, reduce="max"),
    ):
        row = ones[:1, None].clone().requires_grad_()
        assert torch.autograd.grad(spread(row).sum(), row)[0].item() == count
    conv = UniGINConv(1, 1, bias=False, fuse=False).to(device, dtype)
    torch.nn.init.ones_(conv.lin.weight)
    assert conv(ones[:, None], index).unique().tolist() == [2]


def test_small_integers_do_not_overflow():
    values = torch.full((7,), 30_000, dtype=torch.int16)
    assert Incidence(WORKED["hyperedge_index"]).total(values, "hyperedge")[0] == 90_000


def test_a_closed_hyperedge_joins_no_components():
    index = torch.tensor([[0, 1, 1, 2, 2, 3], [0, 0, 1, 1, 2, 2]])
    weight = torch.tensor([1.0, 0, 1], requires_grad=True)
    assert components(HGNNOperator.from_incidence(index, weight)).tolist() == [0, 0, 1, 1]
