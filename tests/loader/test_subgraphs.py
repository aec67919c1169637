"""Batches that are real sub-hypergraphs, and inference on a user's own stack."""

import pytest
import torch
from layers import LAYERS, Called, every_layer
from reference import layer_arguments, random_hypergraph, randomized
from torch.testing import assert_close
from torch_geometric.nn import HypergraphConv

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.loader import HypergraphNeighborLoader, layerwise_inference
from torch_geometric_hmn.nn import HGNNConv, HNHNConv, HyperMagConv, HyperMagNet, UniGINConv
from torch_geometric_hmn.transforms import MagneticLaplacian


def sparse_example(seed=0, directed=False):
    graph = random_hypergraph(seed, 300, 220, 560, directed=directed)
    return IncidenceData(torch.randn(300, 3).double(), **graph)


@every_layer
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("depth", [1, 2])
def test_full_fan_out_is_exact(name, directed, depth):
    data, layers = (
        sparse_example(depth, directed),
        [randomized(LAYERS[name]()) for _ in range(depth)],
    )

    def run(data):
        x = data.x
        for layer in layers:
            x = layer(x, **layer_arguments(data.structure()))[:, :3].real.tanh()
        return x

    # Where attention enters the normalisation of a neighbour, a layer reaches twice as far.
    whole, hops = (
        run(data),
        depth * (2 if name in ("edge attention", "step attention", "learned edvw") else 1),
    )
    for batch in HypergraphNeighborLoader(
        data, [-1] * hops, range(24), subgraph=True, batch_size=3
    ):
        assert batch.num_nodes < 300 and batch.validate()
        assert_close(run(batch)[:3], whole[batch.input_id])


def test_attributes_follow_and_pygs_layer_trains():
    data = sparse_example()
    data.hyperedge_weight = data.incidence_weight = None
    data.hyperedge_attr, data.incidence_time = torch.randn(220, 3).double(), torch.arange(560)
    data.hyperedge_names = [f"e{number}" for number in range(220)]
    conv = HypergraphConv(3, 2, use_attention=True).double()
    whole = conv(data.x, data.hyperedge_index, None, data.hyperedge_attr, 220)
    batch = next(
        iter(HypergraphNeighborLoader(data, [-1], [7, 3, 7, 9], subgraph=True, batch_size=4))
    )
    assert batch.n_id[: batch.batch_size].tolist() == [7, 3, 9]
    node, hyperedge = batch.hyperedge_index
    named = torch.stack([batch.n_id[node], batch.hyperedge_id[hyperedge]])
    assert_close(named, data.hyperedge_index[:, batch.incidence_time])
    assert batch.hyperedge_names == [f"e{number}" for number in batch.hyperedge_id.tolist()]
    assert_close(
        conv(batch.x, batch.hyperedge_index, None, batch.hyperedge_attr)[:3], whole[[7, 3, 9]]
    )


def test_a_huge_hyperedge_costs_its_fan_out_and_is_drawn_evenly():
    huge = IncidenceData.from_sets([range(100_000)])
    assert next(iter(HypergraphNeighborLoader(huge, [5, 5], subgraph=True))).num_incidences <= 6
    loader = HypergraphNeighborLoader(
        IncidenceData.from_sets([range(8)]), [(1, 3)], [0] * 1500 + [5], subgraph=True
    )
    counts = torch.cat([batch.n_id[1:] for batch in loader]).bincount()[1:]
    assert_close(counts / 1500, torch.full((7,), 3 / 8), atol=0.05, rtol=0)


class Own(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = HNHNConv(3, 4), HyperMagConv(4, 2)

    def forward(self, x, hypergraph):
        return self.second(self.first(x, hypergraph).relu(), hypergraph)


def test_layerwise_inference_of_any_stack(tmp_path):
    data, own = sparse_example(directed=True), randomized(Own())
    assert_close(layerwise_inference(own, data, directory=tmp_path), own(data.x, data.incidence()))
    data.hyperedge_attr = torch.randn(220, 3).double()
    steps = [
        HGNNConv(3, 2, True, heads=2),
        torch.nn.BatchNorm1d(4),
        torch.nn.Dropout(),
        UniGINConv(4, 3),
    ]
    first, norm, _, last = steps = list(map(randomized, steps))
    actual = layerwise_inference([*steps, torch.tanh], data, batch_size=7)
    assert norm.training
    hidden = norm.eval()(first(data.x, data.incidence(), None, data.hyperedge_attr))
    assert_close(actual, last(hidden, data.incidence()).tanh())
    with pytest.raises(ValueError, match="has 'incidence_weight', but HypergraphConv"):
        layerwise_inference([HypergraphConv(3, 2)], data)
    wrapped = randomized(Called(HGNNConv(3, 2)))
    assert_close(layerwise_inference(wrapped, data), wrapped(data.x, data.incidence()))


def test_the_stored_charge_is_used():
    data, model = MagneticLaplacian(q=0.05)(sparse_example()), randomized(HyperMagNet(3, 4, 2, 2))
    expected = model(data.x, data.operator())
    assert not torch.allclose(expected, model(data.x, data.incidence()))
    assert_close(layerwise_inference(model, data), expected)
    batch = next(iter(HypergraphNeighborLoader(data, [-1, -1], batch_size=9)))
    assert_close(model(batch.x, batch.hyperedge_index)[:9], expected[:9])
    other = HyperMagNet(3, 4, 2, 2, q=0.25).double()
    with pytest.raises(ValueError, match="q=0.25.*q=0.05"):
        other(batch.x, batch.hyperedge_index)
    with pytest.raises(ValueError, match="q=0.25.*q=0.05"):
        layerwise_inference(other, data)


def test_a_stack_deeper_than_its_sample_is_refused():
    batch = next(iter(HypergraphNeighborLoader(sparse_example(), [3, 3])))
    conv, graph = HGNNConv(3, 3).double(), batch.hyperedge_index
    hidden = conv(conv(batch.x, graph).relu(), graph) + conv(batch.x, graph)
    with pytest.raises(ValueError, match="reaches 2 hops"):
        conv(hidden, batch.hyperedge_index)
    with pytest.raises(TypeError, match="subgraph=True"):
        HNHNConv(3, 3)(batch.x, graph)


@pytest.mark.parametrize("settings", [{}, {"phase": "step"}, {"tolerance": 0.3}])
def test_subgraphs_and_inference_keep_the_stored_settings(settings):
    data, model = (
        MagneticLaplacian(0.15, **settings)(sparse_example()),
        randomized(HyperMagNet(3, 4, 1, 2)),
    )
    expected = model(data.x, data.operator())
    batch = next(iter(HypergraphNeighborLoader(data, [-1], subgraph=True, batch_size=9)))
    assert_close(model(batch.x, batch.operator())[:9], expected[:9])
    assert_close(layerwise_inference(model, data), expected)


def test_later_attention_in_a_list_uses_the_mean():
    data, convs = (
        sparse_example(),
        [randomized(HGNNConv(*sizes, True)) for sizes in ((3, 4), (4, 2))],
    )
    data.hyperedge_attr = torch.randn(220, 3).double()
    hidden = convs[0](data.x, data.incidence(), None, data.hyperedge_attr)
    assert_close(layerwise_inference(convs, data), convs[1](hidden, data.incidence(), None, "mean"))
