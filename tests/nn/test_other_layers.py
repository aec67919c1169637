"""The layers that are written on public names alone."""

import ast
import inspect

import pytest
import reference
import torch
from reference import assert_same_with_gradients, layer_arguments, random_hypergraph, randomized
from torch.testing import assert_close

from torch_geometric_hmn import nn, operators
from torch_geometric_hmn.nn import AllSetTransformerConv, HNHNConv, UniGINConv


def rows_to_one(matrix):
    return (matrix / matrix.sum(1, keepdim=True)).nan_to_num()


def dense_hnhn(conv, x, y, r, w):
    up = r * y.sum(1, keepdim=True).clamp(min=1) ** conv.beta
    down = y * w * y.sum(0).clamp(min=1) ** conv.alpha
    return rows_to_one(down) @ conv.lin_hyperedge((rows_to_one(up.T) @ conv.lin_node(x)).relu())


def dense_unigin(conv, x, y, r, w):
    return (1 + conv.eps) * conv.lin(x) + (y * w) @ rows_to_one(r.T) @ conv.lin(x)


def dense_allset(conv, x, y, r, w):
    def pool(own, x, prior):
        keys, values = (lin(x).chunk(conv.heads, 1) for lin in (own.key, own.value))
        heads = []
        for seed, key, value in zip(own.seed, keys, values):
            terms = prior * torch.nn.functional.leaky_relu(key @ seed, 0.2).exp()
            heads.append(seed + terms / terms.sum(1, keepdim=True).clamp(min=1e-100) @ value)
        pooled = own.norm_pooled(torch.cat(heads, 1))
        return own.norm_out(pooled + own.mlp(pooled))

    return pool(conv.down, pool(conv.up, x, r.T).relu(), y * w)


@pytest.mark.parametrize(
    "make, dense",
    [
        (lambda: HNHNConv(3, 4, -1.5, 0.5), dense_hnhn),
        (lambda: UniGINConv(3, 4, train_eps=True), dense_unigin),
        (lambda: AllSetTransformerConv(3, 6, heads=2), dense_allset),
    ],
)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("weighted", [False, True])
def test_dense_transcription(make, dense, seed, weighted):
    graph, conv = random_hypergraph(seed, directed=seed == 2), randomized(make())
    graph = graph if weighted else {key: graph[key] for key in ("hyperedge_index", "num_nodes")}
    x = torch.randn(12, 3, dtype=torch.float64, requires_grad=True)
    expected = dense(conv, x, *reference.matrices(graph, roles=False))
    assert_same_with_gradients(conv(x, **layer_arguments(graph)), expected, [x, *conv.parameters()])
    assert_close(conv(x.detach().to_sparse_csr(), **layer_arguments(graph)), expected)


def test_against_dhg():
    dhg = pytest.importorskip("dhg")
    groups, x = [(0, 1, 2), (2, 3), (0, 3, 4, 5)], torch.randn(7, 3)
    index = torch.tensor([[v, e] for e, group in enumerate(groups) for v in group]).T
    theirs, ours = dhg.nn.HNHNConv(3, 4, is_last=True), HNHNConv(3, 4)
    ours.lin_node.load_state_dict(theirs.theta_v2e.state_dict())
    ours.lin_hyperedge.load_state_dict(theirs.theta_e2v.state_dict())
    assert_close(ours(x, index), theirs(x, dhg.Hypergraph(7, groups)))
    theirs, ours = dhg.nn.UniGINConv(3, 4, eps=0.3, is_last=True), UniGINConv(3, 4, eps=0.3)
    ours.lin.load_state_dict(theirs.theta.state_dict())
    assert_close(ours(x, index), theirs(x, dhg.Hypergraph(7, groups)))


@pytest.mark.parametrize("kind", [HNHNConv, UniGINConv, AllSetTransformerConv])
def test_they_need_no_private_name(kind):
    for node in ast.walk(ast.parse(inspect.getsource(inspect.getmodule(kind)))):
        if isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_") or node.attr.endswith("__")
        if isinstance(node, ast.ImportFrom) and node.module.startswith("torch_geometric_hmn"):
            assert {alias.name for alias in node.names} <= {*nn.__all__, *operators.__all__}
