import pytest
import reference
import torch
from reference import (
    MORE_HYPEREDGES_THAN_NODES,
    WORKED,
    assert_same_with_gradients,
    layer_arguments,
    random_hypergraph,
    randomized,
)
from torch.testing import assert_close
from torch_geometric.nn import HypergraphConv

from torch_geometric_hmn.nn import (
    HGNN,
    ComplexDropout,
    HGNNConv,
    HyperMagConv,
    HyperMagNet,
    complex_relu,
)
from torch_geometric_hmn.operators import HGNNOperator, MagneticOperator

MODULES = {
    "HGNNConv": lambda channels=3, **kw: HGNNConv(channels, 2, **kw),
    "HyperMagConv": lambda channels=3, **kw: HyperMagConv(channels, 2, **kw),
    "bounded": lambda channels=3, **kw: HyperMagConv(channels, 2, tolerance=0.05, **kw),
    "HGNN": lambda channels=3, **kw: HGNN(channels, 4, 2, 2, **kw),
    "HyperMagNet": lambda channels=3, **kw: HyperMagNet(channels, 4, 2, 2, **kw),
}
every_module = pytest.mark.parametrize("make", MODULES.values(), ids=MODULES)


def problem(seed, channels, dtype=torch.float64, directed=False):
    graph = random_hypergraph(seed, directed=directed)
    x = torch.randn(12, channels, dtype=dtype)
    inputs = [x, graph["hyperedge_weight"], graph["incidence_weight"]]
    return graph, x, [tensor.requires_grad_() for tensor in inputs]


@pytest.mark.parametrize("normalization", ["sym", "rw"])
@pytest.mark.parametrize("sizes", [(2, 7), (7, 2), (5, 5)])
def test_hgnn_conv(sizes, normalization):
    graph, x, inputs = problem(0, sizes[0], directed=True)
    conv = randomized(HGNNConv(*sizes, normalization=normalization))
    expected = reference.hgnn(graph, normalization) @ x @ conv.lin.weight.T + conv.bias
    actual = conv(x, **layer_arguments(graph))
    assert_same_with_gradients(actual, expected, [*inputs, *conv.parameters()])


@pytest.mark.parametrize("q, tolerance", [(0.25, 0), (0.25, 1e-9), (0, 0)])
@pytest.mark.parametrize("lambda_max", [2.0, 1.3])
@pytest.mark.parametrize("sizes", [(2, 9), (7, 2)])
@pytest.mark.parametrize(
    "output, dtype",
    [("real", torch.float64), ("complex", torch.float64), ("complex", torch.complex128)],
)
def test_hypermag_conv(output, dtype, sizes, lambda_max, q, tolerance):
    graph, x, inputs = problem(3, sizes[0], dtype, directed=lambda_max != 2)
    conv = HyperMagConv(*sizes, q, tolerance=tolerance, lambda_max=lambda_max, output=output)
    p = reference.transition(graph).detach()
    has_phase = (p - p.T).abs() >= tolerance
    expected = reference.magnetic_layer(
        randomized(conv), x, reference.laplacian(graph, q * has_phase.double())
    )
    actual = conv(x, **layer_arguments(graph))
    assert_same_with_gradients(actual, expected, [*inputs, *conv.parameters()])


@pytest.mark.parametrize("num_layers", [1, 3])
def test_hypermagnet(num_layers):
    graph, x, inputs = problem(2, 5)
    model = randomized(HyperMagNet(5, 4, num_layers, 3))
    expected = reference.magnetic_network(model, x, reference.laplacian(graph))
    actual = model(x, **layer_arguments(graph))
    assert_same_with_gradients(actual, expected, [*inputs, *model.parameters()])


def test_hgnn_network():
    graph, x, inputs = problem(2, 5)
    model, g = randomized(HGNN(5, 4, 2, 3)), reference.hgnn(graph)
    first, second = model.convs
    hidden = (g @ x @ first.lin.weight.T + first.bias).relu()
    expected = g @ hidden @ second.lin.weight.T + second.bias
    assert_same_with_gradients(model(x, **layer_arguments(graph)), expected, inputs)


def test_rw_loads_and_equals_hypergraph_conv():
    theirs, ours = randomized(HypergraphConv(4, 3)), HGNNConv(4, 3, normalization="rw").double()
    ours.load_state_dict(theirs.state_dict())
    x, index = torch.randn(3, 4).double(), MORE_HYPEREDGES_THAN_NODES["hyperedge_index"]
    assert_close(ours(x, index), theirs(x, index))


@every_module
def test_gradcheck(make):
    module = randomized(make())

    def run(x, weight, edvw):
        return module(x, WORKED["hyperedge_index"], weight, incidence_weight=edvw)

    inputs = torch.randn(5, 3).double(), WORKED["hyperedge_weight"], WORKED["incidence_weight"]
    assert torch.autograd.gradcheck(run, [tensor.clone().requires_grad_() for tensor in inputs])


@every_module
def test_forward_mode_and_second_derivatives_of_features(make):
    module, x = randomized(make()), torch.randn(5, 3, dtype=torch.float64, requires_grad=True)

    def run(x):
        return module(x, **layer_arguments(WORKED)).square()

    assert torch.autograd.gradcheck(run, x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(run, x)


@every_module
def test_float32_on_any_device(make, device):
    graph, x, _ = problem(4, 3)
    module = randomized(make())
    expected = module(x, **layer_arguments(graph))
    moved = {key: value.to(device) for key, value in layer_arguments(graph).items()}
    actual = module.to(device, torch.float32)(x.to(device, torch.float32), **moved)
    assert_close(actual.cpu(), expected.float())
    grads = [
        torch.autograd.grad(out.sum(), graph["incidence_weight"]) for out in (actual, expected)
    ]
    assert_close(*grads, atol=1e-4, rtol=1e-4)


@every_module
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc])
def test_sparse_features_and_incidence(make, layout):
    module, x = randomized(make(cached=True)), torch.randn(5, 3).double().relu()
    expected = module(x, **layer_arguments(WORKED))
    matrix = torch.zeros(5, 3).double()
    matrix[tuple(WORKED["hyperedge_index"])] = WORKED["incidence_weight"]
    sparse = [tensor.to_sparse(layout=layout) for tensor in (x, matrix)]
    actual = module(*sparse, WORKED["hyperedge_weight"])
    assert_same_with_gradients(actual, expected, list(module.parameters()))


@every_module
def test_sparse_tensor_of_torch_sparse(make):
    torch_sparse = pytest.importorskip("torch_sparse", reason="needs the [sparse] extra")
    module, x = randomized(make(cached=True)), torch.randn(5, 3).double().relu()
    row, col = WORKED["hyperedge_index"]
    matrix = torch_sparse.SparseTensor(row=row, col=col, value=WORKED["incidence_weight"])
    actual = module(torch_sparse.SparseTensor.from_dense(x), matrix, WORKED["hyperedge_weight"])
    assert_close(actual, module(x, **layer_arguments(WORKED)))
    assert_close(module(x, matrix.set_value(None)), module(x, WORKED["hyperedge_index"]))


def test_gradients_reach_sparse_features():
    conv, x = randomized(HyperMagConv(3, 2)), torch.randn(5, 3).double().relu().requires_grad_()
    outs = [conv(form, WORKED["hyperedge_index"]) for form in (x.to_sparse(), x)]
    sparse, dense = (torch.autograd.grad(out.sum(), x)[0] for out in outs)
    assert_close(sparse, dense * (x > 0))


@every_module
@pytest.mark.parametrize("sparse", [False, True])
def test_lazy_input_size(make, sparse):
    lazy, x = make(-1), torch.randn(3, 1)
    index = MORE_HYPEREDGES_THAN_NODES["hyperedge_index"]
    out = lazy(x.to_sparse() if sparse else x, index)
    sized = make(1)
    sized.load_state_dict(lazy.state_dict())
    assert_close(sized(x, index), out)


@every_module
def test_cache_notices_every_change(make):
    cached, fresh = randomized(make(cached=True)), make().double()
    fresh.load_state_dict(cached.state_dict())
    graph = {key: value.clone() for key, value in layer_arguments(WORKED).items()}
    x = torch.randn(5, 3).double()

    def check(x):
        assert_close(cached(x, **graph), fresh(x, **graph))

    check(x)
    graph["hyperedge_weight"][0] = 9
    check(x)
    graph["incidence_weight"].numpy()[1] = 0.1
    check(x)
    graph["hyperedge_index"].data[0, 0] = 3
    check(x)
    check(torch.randn(7, 3).double())
    weight = graph["hyperedge_weight"].requires_grad_()
    for _ in range(2):
        assert_same_with_gradients(cached(x, **graph), fresh(x, **graph), [weight])


def test_cache_builds_once(monkeypatch):
    calls, build = [], HGNNOperator.from_incidence
    monkeypatch.setattr(
        HGNNOperator, "from_incidence", lambda *a, **k: calls.append(1) or build(*a, **k)
    )
    model, x = HGNN(3, 4, 2, 2, cached=True), torch.randn(5, 3)
    for _ in range(3):
        model(x, WORKED["hyperedge_index"].clone())
    assert len(calls) == 1
    model.double()(x.double(), WORKED["hyperedge_index"])
    assert len(calls) == 2


def test_misuse_is_named():
    x, index = torch.randn(5, 3), WORKED["hyperedge_index"]
    operator = MagneticOperator.from_incidence(index)
    with pytest.raises(ValueError, match="node 7 at position 0"):
        HGNNConv(3, 2)(x[:3], torch.tensor([[7], [0]]))
    with pytest.raises(ValueError, match="Leave out 'hyperedge_weight'"):
        HyperMagConv(3, 2)(x, operator, torch.ones(3))
    with pytest.raises(ValueError, match="5 nodes, but 'x' has 4 rows"):
        HyperMagConv(3, 2)(x[:4], operator)
    with pytest.raises(ValueError, match="layer has q=0, but the operator was built with q=0.25"):
        HyperMagConv(3, 2, q=0)(x, operator)
    with pytest.raises(ValueError, match="operator is symmetric"):
        HGNNConv(3, 2, normalization="rw")(x, HGNNOperator.from_incidence(index))
    with pytest.raises(ValueError, match="torch.float64, but the layer torch.float32"):
        HGNNConv(3, 2)(x.double(), index)
    with pytest.raises(TypeError, match="Pass a HGNNOperator"):
        HGNNConv(3, 2)(x, operator)
    with pytest.raises(ValueError, match="output='complex'"):
        HyperMagConv(3, 2)(x + 0j, index)
    with pytest.raises(ValueError, match="3 channels, but the layer takes 4"):
        HyperMagConv(4, 2)(x, index)


def test_isolated_nodes_are_classified_from_their_features():
    y = torch.arange(20) % 2
    x, index = torch.eye(2)[y], torch.tensor([[0, 1], [0, 0]])
    model = HyperMagNet(2, 8, 2, 2)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    for _ in range(40):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x, index, num_edges=3)[:10], y[:10]).backward()
        optimizer.step()
    assert_close(model(x, index).argmax(1)[10:], y[10:])


def test_complex_relu_keeps_the_half_open_right_half_plane():
    z = torch.tensor([1 + 1j, 1 - 1j, -1 + 1j, -1j, 1j, -1, 2])
    assert_close(complex_relu(z), torch.tensor([1 + 1j, 1 - 1j, 0, -1j, 0, 0, 2]))


def test_complex_dropout_keeps_phases():
    z, dropout = torch.randn(20_000, dtype=torch.complex64), ComplexDropout(0.2)
    out = dropout(z)
    assert_close(out[out != 0], z[out != 0] / 0.8)
    assert float((out == 0).float().mean()) == pytest.approx(0.2, abs=0.01)
    assert_close(dropout.eval()(z), z)
