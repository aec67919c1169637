"""What is kept between calls is built once, and never goes stale."""

import gc
import warnings
import weakref

import pytest
import reference
import torch
from layers import LAYERS, every_layer
from reference import WORKED, layer_arguments, random_hypergraph, randomized
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.nn import HGNN, HGNNConv, HNHNConv, HyperMagConv, HyperMagNet, conv
from torch_geometric_hmn.operators import HGNNOperator, Incidence, MagneticOperator

INDEX = WORKED["hyperedge_index"]


def counted(monkeypatch, owner, name):
    calls, build = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(1) or build(*a, **k))
    return calls


def example(seed=0):
    return IncidenceData(torch.randn(12, 3), **random_hypergraph(seed))


def test_cached_layers_build_once_for_the_datas_incidence(monkeypatch):
    calls = counted(monkeypatch, MagneticOperator, "from_incidence")
    views = [(HyperMagConv(3, 2, cached=True), example(seed)) for seed in range(4)]
    for _ in range(3):
        for layer, data in views:
            layer(data.x, data.incidence())
    assert len(calls) == 4
    data.incidence_weight.numpy()[:] = 1
    assert_close(layer(data.x, data.incidence()), layer(data.x, Incidence(**data.structure())))


@pytest.mark.parametrize("kind", [HyperMagConv, HNHNConv])
def test_any_number_of_cached_layers_build_once(kind, monkeypatch):
    where = (
        (MagneticOperator, "from_incidence") if kind is HyperMagConv else (conv.hnhn_conv, "hops")
    )
    calls = counted(monkeypatch, *where)
    layers = [kind(3, 2, k / 20, cached=True) for k in range(12)]
    incidence, x = Incidence(INDEX), torch.randn(5, 3)
    for _ in range(3):
        for layer in layers:
            layer(x, incidence)
    assert len(calls) == 12


def test_what_no_layer_holds_does_not_pile_up():
    incidence, x = Incidence(INDEX), torch.randn(5, 3)
    first = weakref.ref(HyperMagConv(3, 2, 0.01).operator(incidence))
    gc.disable()
    try:
        for k in range(2, 12):
            HyperMagConv(3, 2, k / 100)(x, incidence)
        assert first() is None
    finally:
        gc.enable()


class Holder:
    def __init__(self, value):
        self.value = value


WRAPPED = {
    "incidence": (lambda i: i, lambda i: i.edvw),
    "operator": (lambda i: (1, [HGNNOperator.from_incidence(i)]), lambda r: r[1][0].to_dense()),
    "object": (lambda i: Holder({"walk": MagneticOperator.from_incidence(i)}), None),
}


@pytest.mark.parametrize("name", WRAPPED)
@pytest.mark.parametrize("learned", [True, False])
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_a_derived_result_follows_what_its_function_reads(name, learned, mode):
    wrap, read = WRAPPED[name]
    read = read or (lambda holder: holder.value["walk"].to_dense())
    incidence, weight = Incidence(INDEX), torch.rand(7).requires_grad_(learned)
    # A parameter shows in the result, however it was reached.
    source = [weight] if learned else weight

    def build(incidence):
        return wrap(incidence.reweighted(None, source[0] if learned else source))

    with mode():
        incidence.derived(build)
    weight.data[0] += 1
    assert_close(read(incidence.derived(build)), read(build(incidence)))


@pytest.mark.parametrize(
    "name",
    ["edvw", "entry_weight", "share", "is_counted", "is_head", "hyperedge_index"]
    + ["hyperedge_weight", "incidence_weight", "incidence_role"],
)
@pytest.mark.parametrize("directed", [False, True])
def test_editing_what_an_incidence_gave_changes_nothing(name, directed):
    graph = random_hypergraph(0, odd=False, directed=directed)
    incidence = Incidence(**graph)
    if (values := getattr(incidence, name)) is not None:
        values.zero_()
    laplacian = torch.eye(12) - MagneticOperator.from_incidence(incidence).to_dense()
    assert_close(laplacian, reference.laplacian(graph))


@every_layer
@pytest.mark.parametrize("inside", [False, True])
def test_checkpoints_on_learned_weights(name, inside):
    layer, x = randomized(LAYERS[name]()), torch.randn(5, 3).double().requires_grad_()
    fixed, edvw = Incidence(INDEX), WORKED["incidence_weight"].clone().requires_grad_()
    expected = layer(x, fixed.reweighted(None, edvw))
    outer = fixed.reweighted(None, edvw)

    def run(x):
        return layer(x, fixed.reweighted(None, edvw) if inside else outer)

    out = sum(checkpoint(run, x, use_reentrant=False) for _ in range(2)) / 2
    reference.assert_same_with_gradients(out, expected, [x, edvw])


@pytest.mark.parametrize("settings", [{}, {"tolerance": 1e-4}, {"phase": "step"}, None])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_nan_stays_where_no_message_takes_it(settings, value):
    node = torch.arange(150).repeat(30)
    index = torch.stack([node, torch.arange(30).repeat_interleave(150)])
    kind = HGNNConv if settings is None else HyperMagConv
    layer, x = kind(64, 64, cached=True, **settings or {}), torch.randn(151, 64)
    x[150] = value
    out = layer(x.requires_grad_(), index, incidence_weight=torch.rand(len(node)))
    assert out[:150].isfinite().all()
    grad = torch.ones_like(out)
    grad[150] = value
    assert torch.autograd.grad(out, x, grad)[0][:150].isfinite().all()


def test_a_product_leaves_the_warning_registry_alone(device):
    layer, x = HyperMagConv(3, 2).to(device), torch.randn(5, 3).to(device)
    layer(x, INDEX.to(device)).sum().backward()
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("default")
        for _ in range(3):
            warnings.warn("once", stacklevel=1)
            layer(x, INDEX.to(device)).sum().backward()
    assert [str(warning.message) for warning in shown] == ["once"]


@every_layer
def test_compiled_with_dynamic_shapes(name):
    torch.compiler.reset()
    layer = randomized(LAYERS[name]())
    compiled = torch.compile(layer, dynamic=True, backend="aot_eager")
    for seed, size in enumerate((12, 20)):
        graph, x = layer_arguments(random_hypergraph(seed, size)), torch.randn(size, 3).double()
        assert_close(compiled(x, **graph), layer(x, **graph))


def test_bare_hops_in_a_compiled_function():
    def smooth(x, index):
        incidence = Incidence(index, num_nodes=len(x))
        alpha = incidence.softmax(incidence.lift(x[:, 0], "node"), "hyperedge")
        return incidence.to_nodes(incidence.to_hyperedges(x, alpha), reduce="mean")

    torch.compiler.reset()
    compiled = torch.compile(smooth, dynamic=True, backend="aot_eager")
    for seed, size in enumerate((12, 20)):
        index, x = random_hypergraph(seed, size)["hyperedge_index"], torch.randn(size, 3)
        grads = [torch.func.grad(lambda x, index=index: smooth(x, index).square().sum())(x)]
        grads += torch.autograd.grad(compiled(x.requires_grad_(), index).square().sum(), x)
        assert_close(*grads)


@pytest.mark.parametrize(
    "kind, change", [(HGNN, {"normalization": "rw"}), (HyperMagNet, {"q": 0.1})]
)
def test_a_layer_of_a_model_keeps_its_own_settings_under_learned_weights(kind, change):
    model, x, weight = kind(3, 4, 2, 2), torch.randn(5, 3), torch.rand(3)
    setattr(model.convs[1], *change.popitem())
    expected = model(x, INDEX, weight)
    assert_close(model(x, INDEX, weight.requires_grad_()), expected)
