"""Tracing, export and ``torch.func``, which all take the plain route."""

import pytest
import torch
from layers import HOPS_ALONE, LAYERS, every_layer
from reference import layer_arguments, random_hypergraph, randomized
from torch.export import Dim
from torch.testing import assert_close

from torch_geometric_hmn.nn import HGNN, HGNNConv, HyperMagConv, HyperMagNet, LearnableCharge
from torch_geometric_hmn.operators import MagneticOperator

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::torch.jit.TracerWarning"
)

MODELS = {
    **HOPS_ALONE,
    "HGNN": lambda: HGNN(3, 4, 2, 2),
    "HyperMagNet": lambda: HyperMagNet(3, 4, 2, 2, phase="step", q=LearnableCharge()),
    "max": lambda: HGNNConv(3, 4, aggr="max"),
}


class Weighted(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x, index, weight, edvw, role):
        return self.model(x, index, weight, incidence_weight=edvw, incidence_role=role)


class Prebuilt(torch.nn.Module):
    def __init__(self, model, operator):
        super().__init__()
        self.model, self.operator = model, operator

    def forward(self, x):
        return self.model(x, self.operator)


def inputs(seed, num_nodes, num_edges, size):
    graph = random_hypergraph(seed, num_nodes, num_edges, size, directed=True)
    weights = graph["hyperedge_weight"].float(), graph["incidence_weight"].float()
    return torch.randn(num_nodes, 3), graph["hyperedge_index"], *weights, graph["incidence_role"]


def dynamic(example):
    return tuple({int(value.dtype == torch.long): Dim.DYNAMIC} for value in example)


def traced(model, example, shapes):
    return torch.jit.trace(model, example, check_trace=False)


def exported(model, example, shapes):
    return torch.export.export(model, example, dynamic_shapes=shapes).module()


def in_onnxruntime(model, example, shapes):
    runtime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnxscript")
    program = torch.onnx.export(model, example, dynamic_shapes=shapes, dynamo=True, verbose=False)
    session = runtime.InferenceSession(program.model_proto.SerializeToString())
    names = [entry.name for entry in session.get_inputs()]
    return lambda *values: torch.from_numpy(
        session.run(None, {name: value.numpy() for name, value in zip(names, values)})[0]
    )


@pytest.mark.parametrize(
    "convert, name",
    [(traced, name) for name in MODELS]
    + [(exported, name) for name in MODELS]
    + [(in_onnxruntime, name) for name in ("HGNN", "attention", "HyperMagNet", "allset")],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_the_hypergraph_is_an_input(convert, name, weighted):
    model = randomized(MODELS[name]()).float().eval()
    model, count = (Weighted(model).eval(), 5) if weighted else (model, 2)
    example, other = inputs(0, 12, 9, 40)[:count], inputs(1, 20, 15, 70)[:count]
    program = convert(model, example, dynamic(example))
    for values in (example, other):
        assert_close(program(*values), model(*values), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("convert", [traced, exported, in_onnxruntime])
@pytest.mark.parametrize("tolerance", [0.0, 0.05])
def test_a_prebuilt_operator(convert, tolerance):
    graph = random_hypergraph(0, directed=True)
    operator = MagneticOperator.from_incidence(**graph, tolerance=tolerance, dtype=torch.float32)
    model, x = Prebuilt(HyperMagNet(3, 4, 2, 2), operator).eval(), torch.randn(12, 3)
    assert_close(convert(model, (torch.randn(12, 3),), None)(x), model(x))


def test_the_search_for_pairs_is_not_traced():
    with pytest.raises(ValueError, match="Build MagneticOperator.from_incidence"):
        traced(HyperMagConv(3, 4), inputs(0, 12, 9, 40)[:2], None)


@every_layer
def test_func_transforms(name):
    layer, graph = randomized(LAYERS[name]()), layer_arguments(random_hypergraph(0, directed=True))
    edvw, xs = graph.pop("incidence_weight"), torch.randn(3, 12, 3).double()

    def loss(x, edvw):
        return layer(x, **graph, incidence_weight=edvw).abs().square().sum()

    leaves = xs[0].clone().requires_grad_(), edvw.clone().requires_grad_()
    expected = torch.autograd.grad(loss(*leaves), leaves)
    assert_close(torch.func.grad(loss, (0, 1))(xs[0], edvw), expected)
    slope = torch.func.jvp(lambda x: loss(x, edvw), (xs[0],), (xs[1],))[1]
    assert_close(slope, (expected[0] * xs[1]).sum())
    if name != "learned edvw":  # its pairs would differ within the batch
        assert_close(torch.vmap(torch.func.grad(loss), (0, None))(xs, edvw)[0], expected[0])
    assert_close(torch.autograd.grad(loss(*leaves), leaves), expected)
