"""Layers on a device with no float64 and no CSR. Only the simulated device can switch to those."""

import sys

import pytest
import torch
from layers import LAYERS
from reference import layer_arguments, random_hypergraph
from torch.testing import assert_close

from torch_geometric_hmn.nn import HGNN, ChargeMatrix, HGNNConv, HyperMagNet, LearnableCharge
from torch_geometric_hmn.operators import Incidence, MagneticOperator

MODULES = {
    **LAYERS,
    "max": lambda: HGNNConv(3, 4, aggr="max"),
    "HGNN": lambda: HGNN(3, 4, 2, 2, cached=True),
    "scalar": lambda: HyperMagNet(3, 4, 2, 2, q=LearnableCharge(), tolerance=0.01),
    "matrix": lambda: HyperMagNet(3, 4, 2, 2, q=ChargeMatrix()),
}


@pytest.fixture
def narrow(device, monkeypatch):
    if device.type != "sim":
        pytest.skip("needs the simulated device")
    monkeypatch.setitem(sys.modules["simdevice"].RULES, "mps", True)
    return device


@pytest.mark.parametrize("name", MODULES)
def test_values_and_gradients(name, narrow):
    graph = layer_arguments(random_hypergraph(0, directed=True))
    graph = {key: v.float() if v.is_floating_point() else v for key, v in graph.items()}
    module, x, results = MODULES[name](), torch.randn(12, 3), []
    for where in ("cpu", narrow):
        moved = {key: value.detach().to(where) for key, value in graph.items()}
        leaves = x.detach().to(where).requires_grad_(), moved["incidence_weight"].requires_grad_()
        out = module.to(where)(leaves[0], **moved)
        results.append([out, *torch.autograd.grad(out.real.square().sum(), leaves)])
    assert_close([value.cpu() for value in results[1]], results[0], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("build", [Incidence, MagneticOperator.from_incidence])
def test_what_was_built_on_the_host_moves_there(build, narrow):
    built, model, x = build(**random_hypergraph(0)), HyperMagNet(3, 4, 2, 2), torch.randn(12, 3)
    expected = model(x, built)
    assert_close(model.to(narrow)(x.to(narrow), built.to(narrow)).cpu(), expected)
