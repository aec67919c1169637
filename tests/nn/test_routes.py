"""Overrides, hooks and aggregations take effect, and the two routes agree."""

import contextlib
import copy

import pytest
import reference
import torch
from layers import LAYERS, every_layer
from reference import (
    WORKED,
    assert_same_with_gradients,
    layer_arguments,
    random_hypergraph,
    randomized,
)
from torch.testing import assert_close
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.nn import LSTMAggregation
from torch_geometric.nn.resolver import aggregation_resolver
from torch_geometric.utils import scatter

from torch_geometric_hmn.nn import (
    HGNN,
    AllSetTransformerConv,
    HGNNConv,
    HNHNConv,
    HypergraphLayer,
    HyperMagConv,
    HyperMagNet,
    UniGINConv,
)
from torch_geometric_hmn.operators import Incidence

INDEX = WORKED["hyperedge_index"]


@every_layer
@pytest.mark.parametrize("directed", [False, True])
def test_routes_agree_in_values_and_gradients(name, directed, device):
    graph = layer_arguments(random_hypergraph(3, directed=directed))
    graph = {key: value.to(device) for key, value in graph.items()}
    layer, x = randomized(LAYERS[name]()).to(device), torch.randn(12, 3).double().to(device)
    inputs = [v.requires_grad_() for v in (x, graph["hyperedge_weight"], graph["incidence_weight"])]
    inputs += [parameter for parameter in layer.parameters() if parameter.requires_grad]
    fused, calls = layer(x, **graph), []
    handle = layer.conv.register_message_forward_hook(lambda *_: calls.append(1))
    assert_same_with_gradients(layer(x, **graph), fused, inputs)
    assert calls
    handle.remove()
    layer.conv.fuse = False
    assert_close(layer(x, **graph), fused)
    layer.conv.fuse = True
    layer.conv.register_message_and_aggregate_forward_hook(lambda *_: calls.clear())
    assert_same_with_gradients(layer(x, **graph), fused, inputs)
    assert not calls


@every_layer
def test_a_batch_of_features(name):
    graph, layer = layer_arguments(random_hypergraph(1)), randomized(LAYERS[name]())
    x = torch.randn(4, 12, 3, dtype=torch.float64, requires_grad=True)
    expected = torch.stack([layer(item, **graph) for item in x])
    assert_same_with_gradients(layer(x, **graph), expected, [x])


@contextlib.contextmanager
def explaining(conv):
    set_masks(conv, torch.ones(7).double(), INDEX, apply_sigmoid=False)
    yield


class DoubledMessage(HGNNConv):
    def message(self, x_j, weight):
        return 2 * super().message(x_j, weight)


class DoubledAggregate(HGNNConv):
    def aggregate(self, inputs, index, ptr=None, dim_size=None):
        return 2 * super().aggregate(inputs, index, ptr, dim_size)


class DoubledUpdate(HGNNConv):
    def update(self, inputs):
        return 2 * inputs


class DoubledFusion(HGNNConv):
    def message_and_aggregate(self, edge_index, x, hop, scale):
        return 2 * super().message_and_aggregate(edge_index, x, hop, scale)


@pytest.mark.parametrize("kind", [DoubledMessage, DoubledAggregate, DoubledUpdate, DoubledFusion])
@pytest.mark.parametrize(
    "mode", [lambda _: torch.enable_grad(), lambda _: torch.no_grad(), explaining]
)
@pytest.mark.parametrize("channels", [(2, 9), (9, 2)])
def test_overrides_act_on_both_hops(kind, mode, channels):
    conv, x = randomized(kind(*channels, cached=True)), torch.randn(5, channels[0]).double()
    with mode(conv):
        out = conv(x, **layer_arguments(WORKED))
    assert_close(out, 4 * reference.hgnn(WORKED) @ conv.lin(x) + conv.bias)


@pytest.mark.parametrize("hook", ["message", "aggregate", "message_and_aggregate", "propagate"])
def test_hooks_act_on_the_magnetic_hop(hook):
    conv, x = randomized(HyperMagConv(3, 2)), torch.randn(5, 3).double()
    own, before = conv.lin_self(x) + conv.bias, conv(x, **layer_arguments(WORKED))
    getattr(conv, f"register_{hook}_forward_hook")(lambda module, inputs, result: 2 * result)
    assert_close(conv(x, **layer_arguments(WORKED)) - own, 2 * (before - own))


def largest(weights, is_entry, x):
    messages = (weights[:, :, None] * x).masked_fill(~is_entry[:, :, None], -torch.inf)
    return messages.amax(1).nan_to_num(neginf=0)


@pytest.mark.parametrize("seed", range(3))
def test_max_pooling_sees_each_membership_once(seed):
    graph = random_hypergraph(seed)
    _, r, w = reference.matrices(graph, roles=False)
    node, hyperedge = graph["hyperedge_index"]
    is_member = torch.zeros_like(r, dtype=torch.bool).index_put(
        (node, hyperedge), torch.tensor(True)
    )
    is_member &= w > 0
    conv, x = (
        randomized(HGNNConv(3, 4, aggr="max", normalization="rw")),
        torch.randn(12, 3).double(),
    )
    up = largest((r / r.sum(0)).nan_to_num().T, is_member.T, conv.lin(x))
    down = largest((r * w / (r @ w)[:, None]).nan_to_num(), is_member, up)
    assert_close(conv(x, **layer_arguments(graph)), down + conv.bias)


@pytest.mark.parametrize("q", [0.0, 0.25])
def test_max_pooling_over_the_magnetic_pairs(q):
    conv, x = randomized(HyperMagConv(3, 4, q, aggr="max")), torch.randn(5, 3).double()
    rescaled = reference.laplacian(WORKED, q) - torch.eye(5)
    first, second = conv.lin_neigh(x).chunk(2, 1)
    messages = rescaled.real[:, :, None] * first - rescaled.imag[:, :, None] * second
    pooled = messages.masked_fill((rescaled == 0)[:, :, None], -torch.inf).amax(1)
    assert_close(conv(x, **layer_arguments(WORKED)), pooled + conv.lin_self(x) + conv.bias)


def test_a_message_may_ask_for_its_target():
    class Differences(HGNNConv):
        def message(self, x_i, x_j, weight):
            return weight * (x_j - x_i)

    conv, x = randomized(Differences(3, 2, normalization="rw")), torch.randn(5, 3).double()
    # A hyperedge is its members' mean, so the first hop gives 0 and the second -h.
    assert_close(conv(x, INDEX), conv.bias - conv.lin(x))


def test_requests_without_a_meaning_raise():
    x = torch.randn(5, 3)
    with pytest.raises(ValueError, match="no meaning for the bounded"):
        HyperMagConv(3, 2, tolerance=0.01, aggr="max")(x, INDEX)
    with pytest.raises(ValueError, match="message_and_aggregate alone"):
        DoubledFusion(3, 2, fuse=False)(x, INDEX)
    with pytest.raises(ValueError, match="several aggregations"):
        HGNNConv(3, 2, aggr=["max", "min"])(x, INDEX)
    with pytest.raises(ValueError, match="leave out 'flow'"):
        HGNNConv(3, 2, flow="target_to_source")


@pytest.mark.parametrize("kind", [HGNN, HyperMagNet])
def test_models_call_their_layers(kind):
    model, x, seen = kind(3, 4, 2, 2), torch.randn(5, 3), []
    expected, stock = model(x, INDEX), type(model.convs[1])

    class Watched(stock):
        def forward(self, x, hyperedge_index):
            seen.append(x.dtype)
            return super().forward(x, hyperedge_index)

    model.convs[1].__class__ = Watched
    assert_close(model(x, INDEX), expected)
    assert seen == [torch.float32 if kind is HGNN else torch.complex64]
    pooled = kind(3, 4, 2, 2, aggr="max")
    pooled.load_state_dict(copy.deepcopy(model.state_dict()))
    assert not torch.allclose(pooled(x, INDEX), expected)


@pytest.mark.parametrize("make, name", [(HGNNConv, "lin"), (HyperMagConv, "lin_neigh")])
def test_a_hooked_linear_map_comes_before_the_hops(make, name):
    conv, x = randomized(make(2, 16)), torch.randn(5, 2).double()
    getattr(conv, name).register_forward_hook(lambda module, inputs, out: out.relu())
    fused = conv(x, INDEX)
    conv.fuse = False
    assert_close(conv(x, INDEX), fused)


def test_watching_the_activation_changes_nothing():
    model, x, seen = HyperMagNet(3, 8, 2, 2), torch.randn(5, 3), []
    expected = model(x, **layer_arguments(WORKED))
    model.act.register_forward_pre_hook(lambda module, inputs: seen.append(inputs[0].dtype))
    assert_close(model(x, **layer_arguments(WORKED)), expected)
    assert seen == [torch.complex64] * 2


@pytest.mark.parametrize("name", ["hgnn", "step", "hnhn", "unigin", "allset", "attention"])
@pytest.mark.parametrize("aggr", ["mean", "max"])
def test_repeats_and_ignored_hyperedges_send_nothing_more(name, aggr):
    layer, x, rows = randomized(LAYERS[name]()), torch.randn(5, 3).double(), set()
    layer.conv.aggr_module = aggregation_resolver(aggr)
    more = torch.cat([INDEX, INDEX[:, :3], torch.tensor([[1, 4], [3, 3]])], dim=1)
    expected = layer(x, INDEX)
    layer.conv.register_aggregate_forward_hook(lambda module, inputs, out: rows.add(len(out)))
    out = layer(x, more, torch.tensor([1.0, 1, 1, 0]))
    assert_close(out, expected)
    assert rows == {4, 5}
    out.sum().backward()


def test_pygs_other_options():
    x, index = torch.randn(5, 4), INDEX.flip(1)
    assert HGNNConv(4, 4, aggr=LSTMAggregation(4, 4))(x, index).isfinite().all()
    whole, split = HGNNConv(4, 4), HGNNConv(4, 4, fuse=False, decomposed_layers=2)
    split.load_state_dict(whole.state_dict())
    assert_close(split(x, index), whole(x, index))


def test_arguments_per_incidence_keep_their_order():
    class Gated(HypergraphLayer):
        def message(self, x_j, gate):
            return gate * x_j

    index, x, gate = torch.cat([INDEX, INDEX[:, :2]], 1), torch.randn(5, 2), torch.randn(9, 1)
    hop = Incidence(index, torch.tensor([1.0, 0, 1])).hop("hyperedge")
    expected = scatter(gate * x[index[0]], index[1], reduce="max") * torch.tensor([[1], [0], [1]])
    assert_close(Gated(aggr="max").send(hop, x, gate=gate), expected)


@every_layer
def test_no_incidences(name):
    assert LAYERS[name]()(torch.randn(2, 3), INDEX[:, :0]).isfinite().all()


@every_layer
@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("batch", [(), (2,)])
def test_no_nodes(name, fuse, batch):
    layer, x = LAYERS[name](), torch.randn(*batch, 0, 3, requires_grad=True)
    layer.conv.fuse = fuse
    out = layer(x, INDEX[:, :0])
    assert out.shape == (*batch, 0, 4)
    out.abs().sum().backward()


@pytest.mark.parametrize("kind", [HGNN, HyperMagNet])
def test_no_nodes_in_a_model(kind):
    assert kind(3, 4, 2, 2)(torch.randn(0, 3), INDEX[:, :0]).shape == (0, 2)


@pytest.mark.parametrize(
    "kind", [HGNNConv, HyperMagConv, HNHNConv, UniGINConv, AllSetTransformerConv]
)
def test_several_aggregations_are_combined_as_the_message_advises(kind):
    x, single = torch.randn(5, 3), kind(3, 4, aggr="max")
    with pytest.raises(ValueError, match="aggr_kwargs={'mode': 'mean'}"):
        kind(3, 4, aggr=["mean", "max"])(x, INDEX)
    combined = kind(3, 4, aggr=["max", "max"], aggr_kwargs={"mode": "mean"})
    combined.load_state_dict(single.state_dict())
    assert_close(combined(x, INDEX), single(x, INDEX))


@pytest.mark.parametrize("kind", [HNHNConv, UniGINConv, AllSetTransformerConv])
def test_the_features_do_not_overrule_an_argument(kind):
    conv, x = kind(3, 4), torch.randn(5, 3)
    assert_close(conv(x, INDEX, num_nodes=5), conv(x, INDEX))
    with pytest.raises(ValueError, match="'num_nodes' is 6, but 'x' has 5 rows"):
        conv(x, INDEX, num_nodes=6)
    with pytest.raises(TypeError, match="Leave out 'dtype'"):
        conv(x, INDEX, dtype=torch.float64)
