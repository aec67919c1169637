import copy
import gc
import pickle
import weakref

import pytest
import reference
import torch
from reference import WORKED, assert_same_with_gradients, random_hypergraph
from torch.testing import assert_close
from torch_geometric.utils import scatter, softmax

from torch_geometric_hmn.nn import HGNN, HGNNConv, HyperMagConv
from torch_geometric_hmn.operators import HGNNOperator, Incidence, MagneticOperator


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
@pytest.mark.parametrize("size", [40, 9000])
@pytest.mark.parametrize(
    "row, heads", [((5,), None), ((5,), ()), ((3, 5), None), ((3, 5), ()), ((3, 5), (3,))]
)
def test_hops_are_scatter_of_the_messages(reduce, size, row, heads, device):
    index = random_hypergraph(size, 50, 30, size)["hyperedge_index"]
    incidence = Incidence(index, num_nodes=50, num_edges=30).to(device)
    for hop, (source, target), (rows, count) in [
        (incidence.to_hyperedges, index, (50, 30)),
        (incidence.to_nodes, index.flip(0), (30, 50)),
    ]:
        x = torch.randn(rows, *row, dtype=torch.float64, requires_grad=True)
        weight = None if heads is None else torch.randn(size, *heads).double().requires_grad_()
        factor = (
            1 if weight is None else weight.view(*weight.shape, *[1] * (x.dim() - weight.dim()))
        )
        expected = scatter(factor * x[source], target, 0, count, reduce)
        actual = hop(x.to(device), None if weight is None else weight.to(device), reduce).cpu()
        assert_same_with_gradients(actual, expected, [x] if weight is None else [x, weight])


@pytest.mark.parametrize("size", [40, 9000])
@pytest.mark.parametrize("per, row", [("node", 0), ("hyperedge", 1)])
def test_softmax(size, per, row):
    index = random_hypergraph(0, 50, 30, size)["hyperedge_index"]
    scores = (300 * torch.randn(size, 4, dtype=torch.float64)).requires_grad_()
    assert_same_with_gradients(
        Incidence(index).softmax(scores, per), softmax(scores, index[row]), [scores]
    )
    weight = torch.rand(size).double()
    expected = softmax(scores + weight.log()[:, None], index[row])
    assert_close(Incidence(index).softmax(scores, per, weight), expected)


def test_bad_arguments_of_a_hop_name_their_cause():
    incidence, x = Incidence(**WORKED), torch.ones(5, 2, 3)
    for call, message in [
        (lambda: incidence.to_hyperedges(x[:4]), "4 rows.*5 rows"),
        (lambda: incidence.to_nodes(x, reduce="max"), "5 rows.*3 rows"),
        (lambda: incidence.to_hyperedges(x, torch.ones(6)), "row per incidence, 7"),
        (lambda: incidence.to_hyperedges(x, torch.ones(7, 3)), r"\[3\] heads"),
        (lambda: incidence.to_hyperedges(x, reduce="min"), "'sum', 'mean' or 'max'"),
        (lambda: incidence.to_hyperedges(x.long()), "dense real features"),
        (lambda: incidence.softmax(torch.ones(7), "edge"), "'node' or 'hyperedge'"),
        (lambda: HGNNConv(3, 2)(x[:, 0], incidence, torch.ones(3)), "Leave out 'hyperedge_weight'"),
        (lambda: HGNNConv(3, 2)(x[:4, 0], incidence), "5 nodes"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_it_holds_copies_but_follows_learned_weights():
    graph = random_hypergraph(0, odd=False)
    incidence, before = Incidence(**graph), reference.hgnn(graph)
    graph["hyperedge_index"][0, 0] = 11
    graph["incidence_weight"][3] = 9
    assert_close(HGNNOperator.from_incidence(incidence).to_dense(), before)

    weight = graph["incidence_weight"].requires_grad_()
    incidence, conv, x = Incidence(**graph), HGNNConv(3, 2).double(), torch.randn(12, 3).double()
    for _ in range(2):
        expected = reference.hgnn(graph) @ conv.lin(x)
        assert_same_with_gradients(conv(x, incidence), expected, [weight])
        weight.data[5] += 1
    weight.data[5] = -1
    with pytest.raises(ValueError, match="position 5"):
        conv(x, incidence)


@pytest.mark.parametrize(
    "kind, operator", [(HGNNConv, HGNNOperator), (HyperMagConv, MagneticOperator)]
)
def test_layers_share_the_operator_until_the_tensors_change(monkeypatch, kind, operator):
    calls, build = [], operator.from_incidence
    monkeypatch.setattr(
        operator, "from_incidence", lambda *a, **k: calls.append(1) or build(*a, **k)
    )
    index, x, convs = (
        WORKED["hyperedge_index"].clone(),
        torch.randn(5, 3),
        [kind(3, 3) for _ in range(3)],
    )
    for conv in convs:
        x = conv(x, index)
    assert len(calls) == 1
    index.numpy()[0, 0] = 3
    assert_close(convs[0](x, index), convs[0](x, index.clone()))
    assert len(calls) == 3


def test_a_model_builds_once_per_pass_for_learned_weights(monkeypatch):
    calls, build = [], HGNNOperator.from_incidence
    monkeypatch.setattr(
        HGNNOperator, "from_incidence", lambda *a, **k: calls.append(1) or build(*a, **k)
    )
    model, weight = HGNN(3, 4, 3, 2), torch.rand(3, requires_grad=True)
    for _ in range(2):
        model(torch.randn(5, 3), WORKED["hyperedge_index"], weight).sum().backward()
    assert len(calls) == 2


def test_what_is_shared_goes_with_its_tensor():
    index, x, conv = WORKED["hyperedge_index"].clone(), torch.randn(5, 3), HyperMagConv(3, 2)
    gc.disable()
    try:
        kept = weakref.ref(conv.operator(conv.incidence(x, index)))
        assert kept() is not None
        del index
        assert kept() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copies(clone):
    graph = random_hypergraph(0, directed=True)
    incidence = Incidence(**graph)
    MagneticOperator.from_incidence(incidence)
    operator = MagneticOperator.from_incidence(clone(incidence))
    assert_close(torch.eye(12) - operator.to_dense(), reference.laplacian(graph))
    assert_close(clone(incidence).incidence_role, graph["incidence_role"], check_dtype=False)


@pytest.mark.parametrize("kind", [HGNNConv, HyperMagConv])
def test_unused_hyperedge_ids_cost_nothing(kind):
    conv, x, index = kind(3, 2), torch.randn(5, 3), WORKED["hyperedge_index"]
    spread = index * torch.tensor([[1], [10_000_000]])
    assert_close(conv(x, spread), conv(x, index))
    assert Incidence(spread).compact().num_edges == 3


def test_what_reads_a_parameter_is_not_kept():
    incidence, power = Incidence(**WORKED), torch.nn.Parameter(torch.ones(()))

    def closed(incidence):
        return (incidence.hop("node", incidence.edvw**power),)

    def given(incidence, power):
        return incidence.edvw**power

    with torch.no_grad():
        fixed = torch.ones(())
        incidence.derived(closed), incidence.derived(given, power=fixed)
        power += 1
        fixed += 1
    assert_close(incidence.derived(closed)[0].weight, WORKED["incidence_weight"] ** 2)
    assert_close(incidence.derived(given, power=fixed), WORKED["incidence_weight"] ** 2)
