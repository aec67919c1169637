"""Hyperedge features in and out, attention weights, and the root weight."""

import pytest
import reference
import torch
from reference import assert_same_with_gradients, layer_arguments, random_hypergraph, randomized
from torch.testing import assert_close
from torch_geometric import explain as pyg
from torch_geometric.utils import scatter, softmax

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.explain import AttentionExplainer
from torch_geometric_hmn.loader import layerwise_inference
from torch_geometric_hmn.nn import (
    HGNN,
    AllSetTransformerConv,
    EDHNNConv,
    HGNNConv,
    HNHNConv,
    HyperMagConv,
)
from torch_geometric_hmn.operators import Incidence

INDEX = torch.tensor([[0, 1, 2, 2, 3, 0, 4], [0, 0, 0, 1, 1, 2, 2]])
STATEFUL = [HNHNConv, AllSetTransformerConv, EDHNNConv]
ATTENDING = {
    "hgnn": lambda **options: HGNNConv(3, 2, use_attention=True, heads=2, **options),
    "hypermag": lambda **options: HyperMagConv(3, 4, use_attention=True, **options),
    "allset": lambda **options: AllSetTransformerConv(3, 4, heads=2, **options),
}
TAKING = {
    **ATTENDING,
    "plain hgnn": lambda **options: HGNNConv(3, 4, **options),
    "hnhn": lambda **options: HNHNConv(3, 4, **options),
    "edhnn": lambda **options: EDHNNConv(3, 4, **options),
}


def rows(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize("kind", STATEFUL)
def test_state_goes_through_a_stack(kind):
    first, second = (randomized(kind(width, 6, hyperedge_dim=2)) for width in (3, 6))
    x, e = first(rows(5, 3), INDEX, return_hyperedge_attr=True)
    assert e.shape == (3, 2)
    second(x, INDEX, hyperedge_attr=e).square().sum().backward()
    assert all(p.grad is not None for p in (*first.parameters(), *second.parameters()))
    assert kind(3, 6)(torch.randn(5, 3), INDEX, return_hyperedge_attr=True)[1].shape == (3, 6)


@pytest.mark.parametrize("name", TAKING)
def test_features_stay_with_their_hyperedge(name):
    """Also where most ids are unused, and for a batch of features."""
    conv, x, e = randomized(TAKING[name](hyperedge_dim=2)), rows(2, 5, 3), rows(2, 3, 2)
    expected = torch.stack([conv(*item) for item in zip(x, [INDEX] * 2, [None] * 2, e)])
    assert_same_with_gradients(conv(x, INDEX, hyperedge_attr=e), expected, [x, e])
    assert_close(conv(x, INDEX, hyperedge_attr=e[0])[0], expected[0])
    assert not torch.allclose(conv(x[0], INDEX, hyperedge_attr=e[1]), expected[0])

    ids = torch.tensor([90_000, 5, 70_000])
    spread = torch.zeros(90_002, 2).double().index_put((ids,), e[0])
    far_apart = torch.stack([INDEX[0], ids[INDEX[1]]])
    assert_close(conv(x[0], far_apart, hyperedge_attr=spread), expected[0])
    if type(conv) in STATEFUL:
        _, near = conv(x[0], INDEX, None, e[0], return_hyperedge_attr=True)
        assert_close(conv(x[0], far_apart, None, spread, return_hyperedge_attr=True)[1][ids], near)


@pytest.mark.parametrize("name", TAKING)
@pytest.mark.parametrize(
    "graph, shape, text",
    [
        (INDEX, (2, 2), "there are 2 hyperedges.*row of hyperedge_attr"),
        (INDEX, (7, 2), "'hyperedge_attr' has 7 rows, but there are 3 hyperedges"),
        (INDEX, (4, 2), "'hyperedge_attr' has 4 rows, but there are 3 hyperedges"),
        (Incidence(INDEX), (4, 2), "'hyperedge_attr' has 4 rows, but there are 3 hyperedges"),
        (INDEX, (3, 5), "'hyperedge_attr' has 5 channels.*Set hyperedge_dim"),
        (INDEX, (3,), "'hyperedge_attr' .*shape"),
        (INDEX, (2, 3, 2), "'hyperedge_attr' is a batch"),
        (INDEX, None, "needs 'hyperedge_attr'"),
    ],
)
def test_bad_features(name, graph, shape, text):
    attr = None if shape is None else torch.randn(shape)
    with pytest.raises(ValueError, match=text):
        TAKING[name](hyperedge_dim=2)(torch.randn(5, 3), graph, hyperedge_attr=attr)


@pytest.mark.parametrize("kind", [*STATEFUL, HGNNConv])
def test_features_are_never_ignored(kind):
    x, e = torch.randn(5, 3), torch.randn(7, 3)
    with pytest.raises(ValueError, match="hyperedge_dim"):
        kind(3, 4)(x, INDEX, hyperedge_attr=e[:3])
    assert kind(3, 4, hyperedge_dim=-1)(x, INDEX, hyperedge_attr=e, num_edges=7).shape == (5, 4)


def test_as_many_incidences_as_hyperedges_are_left_by_dropout():
    left = torch.tensor([[0, 1, 2, 3], [0, 0, 2, 2]])
    conv, x, e = HNHNConv(3, 4, hyperedge_dim=2), torch.randn(5, 3), torch.randn(4, 2)
    assert_close(conv(x, left, hyperedge_attr=e), conv(x, left, hyperedge_attr=e[:3]))


def test_hgnn_with_a_root_and_hyperedge_features():
    graph, conv = random_hypergraph(0), HGNNConv(3, 4, root_weight=True, hyperedge_dim=2)
    conv, x, e = randomized(conv), rows(12, 3), rows(9, 2)
    _, r, w = reference.matrices(graph, roles=False)
    factor = (r * (w / r.sum(0)).sqrt() / (r @ w).sqrt().unsqueeze(1)).nan_to_num()
    hyperedges = factor.T @ x @ conv.lin.weight.T + e @ conv.state.lin.weight.T
    expected = factor @ hyperedges + x @ conv.lin_root.weight.T + conv.bias
    out = conv(x, hyperedge_attr=e, **layer_arguments(graph))
    assert_same_with_gradients(out, expected, [x, e, *conv.parameters()])


def test_a_model_gives_the_features_to_each_layer_that_takes_them():
    model, x, e = HGNN(3, 4, 2, 2, hyperedge_dim=5), torch.randn(5, 3), torch.randn(3, 5)
    first, second = model.convs
    assert_close(model(x, INDEX, None, e), second(first(x, INDEX, None, e).relu(), INDEX, None, e))


@pytest.mark.parametrize("normalization", ["sym", "rw"])
def test_hgnn_returns_its_softmax(normalization):
    conv = randomized(ATTENDING["hgnn"](hyperedge_dim=5, normalization=normalization))
    x, e = rows(5, 3), rows(3, 5)
    out, (index, alpha) = conv(x, INDEX, hyperedge_attr=e, return_attention_weights=True)
    ends = conv.lin(x).view(5, 2, 2)[INDEX[0]], conv.state.lin(e).view(3, 2, 2)[INDEX[1]]
    scores = torch.nn.functional.leaky_relu((torch.cat(ends, -1) * conv.att).sum(-1), 0.2)
    assert_same_with_gradients(alpha, softmax(scores, INDEX[1]), [x, e, conv.att])
    assert torch.equal(index, INDEX) and torch.equal(out, conv(x, INDEX, hyperedge_attr=e))


@pytest.mark.parametrize("name", ATTENDING)
def test_attention_weights_sum_to_one(name):
    conv, x, e = ATTENDING[name](hyperedge_dim=2), torch.randn(2, 5, 3), torch.randn(3, 2)
    _, (_, alphas) = conv(x, INDEX, hyperedge_attr=e, return_attention_weights=True)
    _, (_, alpha) = conv(x[1], INDEX, hyperedge_attr=e, return_attention_weights=True)
    assert_close(alphas[1], alpha)
    for heads, side in [(alpha[:, :2], INDEX[1]), (alpha[:, 2:], INDEX[0])]:
        totals = scatter(heads, side)
        assert_close(totals, torch.ones_like(totals))


@pytest.mark.parametrize("kind", [HGNNConv, HyperMagConv])
def test_no_attention_to_return(kind):
    with pytest.raises(ValueError, match="no attention to return"):
        kind(3, 4)(torch.randn(5, 3), INDEX, return_attention_weights=True)


@pytest.mark.parametrize("name", ATTENDING)
def test_attention_explainer(name):
    conv, x, e = ATTENDING[name](hyperedge_dim=2), torch.randn(5, 3), torch.randn(3, 2)
    task = {"mode": "regression", "task_level": "node", "return_type": "raw"}
    expected = conv(x, INDEX, None, e, return_attention_weights=True)[1][1].detach().amax(1)
    for algorithm, node, reach in [
        (pyg.AttentionExplainer(), None, 1),
        (AttentionExplainer(), 3, INDEX[1] == 1),
    ]:
        explainer = pyg.Explainer(conv, algorithm, "model", task, edge_mask_type="object")
        assert_close(explainer(x, INDEX, index=node, hyperedge_attr=e).edge_mask, expected * reach)


def test_layerwise_inference_passes_the_features_on():
    first, second = HNHNConv(3, 4, hyperedge_dim=2), EDHNNConv(4, 4, hyperedge_dim=2)
    x, e = torch.randn(5, 3), torch.randn(3, 2)
    out = layerwise_inference([first, second], IncidenceData(x, INDEX, hyperedge_attr=e))
    assert_close(out, second(first(x, INDEX, None, e), INDEX, None, e))
