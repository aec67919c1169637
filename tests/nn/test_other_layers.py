"""The layers that are written on public names alone."""

import ast
import inspect
import math

import pytest
import reference
import torch
from reference import assert_same_with_gradients, layer_arguments, random_hypergraph, randomized
from torch.testing import assert_close

from torch_geometric_hmn import nn, operators
from torch_geometric_hmn.nn import (
    AllSetTransformerConv,
    EDHNNConv,
    HNHNConv,
    HyperGCNConv,
    UniGCNIIConv,
    UniGINConv,
)


def rows_to_one(matrix):
    return (matrix / matrix.sum(1, keepdim=True)).nan_to_num()


def entering(conv, attr):
    return 0 if attr is None else attr @ conv.state.lin.weight.T


def dense_hnhn(conv, x, y, r, w, attr=None):
    up = r * y.sum(1, keepdim=True).clamp(min=1) ** conv.beta
    down = y * w * y.sum(0).clamp(min=1) ** conv.alpha
    e = (rows_to_one(up.T) @ conv.lin_node(x) + entering(conv, attr)).relu()
    return rows_to_one(down) @ conv.lin_hyperedge(e), e


def dense_unigin(conv, x, y, r, w):
    return (1 + conv.eps) * conv.lin(x) + (y * w) @ rows_to_one(r.T) @ conv.lin(x), None


def dense_allset(conv, x, y, r, w, attr=None):
    def pool(own, x, prior, extra):
        keys, values = (lin(x).chunk(conv.heads, 1) for lin in (own.key, own.value))
        heads = []
        for seed, key, value in zip(own.seed, keys, values):
            terms = prior * torch.nn.functional.leaky_relu(key @ seed, 0.2).exp()
            heads.append(seed + terms / terms.sum(1, keepdim=True).clamp(min=1e-100) @ value)
        pooled = own.norm_pooled(torch.cat(heads, 1) + extra)
        return own.norm_out(pooled + own.mlp(pooled))

    e = pool(conv.up, x, r.T, entering(conv, attr)).relu()
    return pool(conv.down, e, y * w, 0), e


def started(conv, x):
    return x if conv.residual.lin is None else conv.residual.lin(x)


def dense_edhnn(conv, x, y, r, w, attr=None, x_0=None):
    x, is_mean = started(conv, x), conv.aggr == "mean"
    up = rows_to_one(r.T) if is_mean else rows_to_one(r.T) * y.sum(0).unsqueeze(1)
    e = up @ conv.mlp1(x) + entering(conv, attr)
    pairs = torch.cat(torch.broadcast_tensors(x[:, None], e[None]), dim=2)
    messages, mlp = pairs[..., x.size(1) :], conv.mlp2
    if mlp is not None:
        first = torch.cat([mlp.lin_node.weight, mlp.lin_hyperedge.weight], dim=1)
        messages = pairs @ first.T + mlp.lin_node.bias
        for step in [*mlp.inner, mlp.lin_out] if mlp.lin_out else []:
            messages = step(messages)
    down = rows_to_one(y * w) if is_mean else y * w
    total = (down.unsqueeze(2) * messages).sum(1)
    return conv.mlp3(0.7 * total + 0.3 * (x if x_0 is None else x_0)), e


def dense_unigcnii(conv, x, y, r, w, x_0=None):
    x, mean, degree = started(conv, x), rows_to_one(r.T), y @ w
    down = (y * w / torch.outer(degree, mean @ degree).sqrt()).nan_to_num()
    mixed = 0.7 * down @ mean @ x + 0.3 * (x if x_0 is None else x_0)
    beta = math.log(0.5 / 2 + 1)
    return mixed @ ((1 - beta) * torch.eye(x.size(1)).double() + beta * conv.lin.weight.T), None


def dense_hypergcn(conv, x, y, r, w):
    h, graph = conv.lin(x), torch.eye(len(x)).double()
    position = (h @ conv.direction).tolist()
    for size, edvw, weight in zip(y.sum(0), r.T, w):
        members = sorted(edvw.nonzero().view(-1).tolist(), key=position.__getitem__)
        if len(members) > 1:
            low, *mediators, high = members
            edvw = edvw * size / edvw.sum()
            for u, v in [(low, high), *((end, m) for end in (low, high) for m in mediators)]:
                graph[[u, v], [v, u]] += weight * edvw[u] * edvw[v] / (2 * size - 3)
    scale = graph.sum(1).rsqrt()
    return scale[:, None] * graph * scale @ h + conv.bias, None


@pytest.mark.parametrize(
    "make, dense",
    [
        (lambda: HNHNConv(3, 4, -1.5, 0.5), dense_hnhn),
        (lambda: UniGINConv(3, 4, train_eps=True), dense_unigin),
        (lambda: AllSetTransformerConv(3, 6, heads=2), dense_allset),
        (lambda: EDHNNConv(3, 3, alpha=0.3), dense_edhnn),
        (lambda: EDHNNConv(3, 5, 2, 3, 2, alpha=0.3, aggr="sum"), dense_edhnn),
        (lambda: EDHNNConv(3, 3, 0, 1, 0, alpha=0.3, aggr="sum"), dense_edhnn),
        (lambda: EDHNNConv(3, 3, 1, 0, 1, alpha=0.3), dense_edhnn),
        (lambda: UniGCNIIConv(3, 3, alpha=0.3, layer=2), dense_unigcnii),
        (lambda: UniGCNIIConv(3, 5, alpha=0.3, layer=2), dense_unigcnii),
        (lambda: HyperGCNConv(3, 4), dense_hypergcn),
    ],
)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("weighted", [False, True])
def test_dense_transcription(make, dense, seed, weighted):
    graph, conv = random_hypergraph(seed, directed=seed == 2), randomized(make())
    graph = graph if weighted else {key: graph[key] for key in ("hyperedge_index", "num_nodes")}
    x = torch.randn(12, 3, dtype=torch.float64, requires_grad=True)
    expected, _ = dense(conv, x, *reference.matrices(graph, roles=False))
    assert_same_with_gradients(conv(x, **layer_arguments(graph)), expected, [x, *conv.parameters()])
    assert_close(conv(x.detach().to_sparse_csr(), **layer_arguments(graph)), expected)


@pytest.mark.parametrize(
    "make, dense",
    [
        (lambda: HNHNConv(3, 4, hyperedge_dim=2), dense_hnhn),
        (lambda: AllSetTransformerConv(3, 6, heads=2, hyperedge_dim=2), dense_allset),
        (lambda: EDHNNConv(3, 4, alpha=0.3, hyperedge_dim=2), dense_edhnn),
    ],
)
def test_dense_transcription_with_hyperedge_state(make, dense):
    graph, conv = random_hypergraph(0), randomized(make())
    x, attr = (torch.randn(shape).double().requires_grad_() for shape in [(12, 3), (9, 2)])
    expected, e = dense(conv, x, *reference.matrices(graph, roles=False), attr)
    out, state = conv(x, hyperedge_attr=attr, return_hyperedge_attr=True, **layer_arguments(graph))
    assert_same_with_gradients(out, expected, [x, attr, *conv.parameters()])
    assert_close(state, e @ conv.state.lin.weight)


@pytest.mark.parametrize(
    "make, dense",
    [
        (lambda: EDHNNConv(3, 4, alpha=0.3), dense_edhnn),
        (lambda: UniGCNIIConv(3, 4, alpha=0.3, layer=2), dense_unigcnii),
    ],
)
def test_the_initial_residual(make, dense):
    graph, conv = random_hypergraph(0), randomized(make())
    x, x_0 = torch.randn(12, 3).double(), torch.randn(12, 4).double()
    expected, _ = dense(conv, x, *reference.matrices(graph, roles=False), x_0=x_0)
    assert_close(conv(x, x_0=x_0, **layer_arguments(graph)), expected)
    with pytest.raises(ValueError, match=r"'x_0' has shape \[1, 4\]"):
        conv(x, x_0=x_0[:1], **layer_arguments(graph))


def test_hypergcn_on_equal_rows():
    """Nodes 0 and 3 are the ends, so 1 and 2 are not joined."""
    conv, index = HyperGCNConv(1, 1, bias=False), torch.tensor([[0, 1, 2, 3], [0, 0, 0, 0]])
    slopes = torch.autograd.functional.jacobian(lambda x: conv(x, index), torch.ones(4, 1))
    assert (slopes.view(4, 4) == 0).nonzero().tolist() == [[1, 2], [2, 1]]


def test_reset_reaches_every_weight():
    conv = EDHNNConv(3, 4, 2, 3, 2, hyperedge_dim=2)
    before = [parameter.clone() for parameter in randomized(conv).parameters()]
    conv.reset_parameters()
    assert not any(map(torch.equal, before, conv.parameters()))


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


@pytest.mark.parametrize(
    "kind", [HNHNConv, UniGINConv, AllSetTransformerConv, EDHNNConv, UniGCNIIConv, HyperGCNConv]
)
def test_they_need_no_private_name(kind):
    for node in ast.walk(ast.parse(inspect.getsource(inspect.getmodule(kind)))):
        if isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_") or node.attr.endswith("__")
        if isinstance(node, ast.ImportFrom) and node.module.startswith("torch_geometric_hmn"):
            assert {alias.name for alias in node.names} <= {*nn.__all__, *operators.__all__}
