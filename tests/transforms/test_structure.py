import numpy as np
import pytest
import reference
import scipy.sparse
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.utils import to_dense_adj

from torch_geometric_hmn import transforms as T
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.nn import HGNNConv

EVERY = [
    T.TfidfEDVW(),
    T.StdHyperedgeWeight(0.5),
    T.DegreeEDVW(),
    T.KNNHypergraph(3),
    T.AddSingletonHyperedges(),
    T.RemoveIsolatedNodes(),
    T.CliqueExpansion(),
    T.StarExpansion(),
]


def example(seed, **options):
    graph = reference.random_hypergraph(seed, **options)
    x = torch.randn(graph["num_nodes"], 3, generator=torch.Generator().manual_seed(seed))
    return IncidenceData(x=x.double(), y=torch.arange(len(x)), **graph)


def adjacency(graph):
    return to_dense_adj(graph.edge_index, None, graph.edge_weight, graph.num_nodes)[0]


def assert_same(actual, expected):
    for key, value in expected.items():
        actual_value = getattr(actual, key)
        if isinstance(value, torch.Tensor):
            torch.testing.assert_close(actual_value.to_dense(), value.to_dense())
        else:
            assert actual_value == value


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("transform", EVERY, ids=repr)
def test_a_batch_equals_separate_runs(transform, sparse):
    small = IncidenceData(x=torch.rand(3, 3).double(), y=torch.arange(3))
    small.update(reference.MORE_HYPEREDGES_THAN_NODES)
    small.hyperedge_weight, small.incidence_weight = torch.ones(5).double(), torch.rand(10).double()
    items = [example(0), small, example(1, num_nodes=9)]
    expected = [transform(item) for item in items]
    for item in items if sparse else ():
        item.x = item.x.to_sparse()
    for actual, wanted in zip(transform(Batch.from_data_list(items)).to_data_list(), expected):
        assert_same(actual, wanted)


def test_attributes_set_after_batching_follow_their_nodes():
    batch = Batch.from_data_list([example(0), example(1)])
    batch.tag, batch.note = batch.y * 2, "kept"
    out = T.RemoveIsolatedNodes()(batch)
    assert out.num_nodes < batch.num_nodes and torch.equal(out.tag, out.y * 2)
    assert out.note == "kept"


def test_a_batch_of_plain_data_is_refused():
    plain = Data(x=torch.ones(3, 1), **reference.MORE_HYPEREDGES_THAN_NODES)
    with pytest.raises(ValueError, match="collated from plain Data"):
        T.DegreeEDVW()(Batch.from_data_list([plain, plain]))


@pytest.mark.parametrize("transform", EVERY, ids=repr)
def test_input_is_untouched_and_no_laplacian_goes_stale(transform, device):
    data = T.MagneticLaplacian()(example(0, directed=True)).to(device)
    before = data.clone()
    out = transform(data)
    assert_same(data, before)
    assert "laplacian_index" not in out
    assert all(v.device.type == device.type for _, v in out.items() if isinstance(v, torch.Tensor))


@pytest.mark.parametrize("transform", EVERY, ids=repr)
def test_data_without_hyperedges_passes(transform):
    data = IncidenceData(torch.eye(2), torch.zeros(2, 0).long(), incidence_weight=torch.ones(0))
    assert transform(data).num_nodes == (0 if isinstance(transform, T.RemoveIsolatedNodes) else 2)


def test_the_repr_has_every_argument():
    assert repr(T.KNNHypergraph(4, "pos")) == "KNNHypergraph(k=4, attr='pos', weighted=True)"
    assert repr(T.DegreeEDVW()) == "DegreeEDVW()"


@pytest.mark.parametrize("layout", [torch.strided, torch.sparse_coo, torch.sparse_csr])
@pytest.mark.parametrize("width", [2, 30])
def test_knn_follows_the_paper(width, layout):
    x = torch.randn(40, width, dtype=torch.float64)
    distance, nearest = (x[:, None] - x).norm(dim=2).topk(5, largest=False)
    out = T.KNNHypergraph(5)(Data(x=x if layout == torch.strided else x.to_sparse(layout=layout)))
    assert torch.equal(out.hyperedge_index[0], nearest.flatten())
    assert torch.equal(out.hyperedge_index[1], torch.arange(40).repeat_interleave(5))
    assert torch.allclose(out.incidence_weight, (-2 * distance / distance.mean()).exp().flatten())


@pytest.mark.parametrize("width", [1, 30])
@pytest.mark.parametrize(("count", "k"), [(50, 4), (3, 10), (1, 10)])
def test_knn_with_identical_points_and_too_few(count, k, width):
    out = T.KNNHypergraph(k)(Data(x=(1000 + torch.rand(width)).expand(count, -1)))
    groups = out.hyperedge_index[0].view(count, min(k, count)).tolist()
    assert all(group[0] == i and len(set(group)) == len(group) for i, group in enumerate(groups))
    assert out.incidence_weight.eq(1).all()


@pytest.mark.parametrize("layout", [torch.strided, torch.sparse_csr])
@pytest.mark.parametrize(("width", "k"), [(3, 4), (3, 30), (6, 5), (20, 9)])
def test_knn_with_copies_of_points(width, k, layout):
    x = torch.randint(2, (40, width)).double()[torch.randint(40, (120,))]
    out = T.KNNHypergraph(k)(Data(x=x if layout == torch.strided else x.to_sparse(layout=layout)))
    ids, distance = out.hyperedge_index[0].view(120, k), (x[:, None] - x).norm(dim=2)
    nearest = distance.topk(k, largest=False).values
    assert torch.equal(ids[:, 0], torch.arange(120)) and ids.sort().values.diff().all()
    assert torch.allclose(distance.gather(1, ids), nearest)
    expected = (-2 * nearest / nearest.mean()).nan_to_num().exp()
    assert torch.allclose(out.incidence_weight, expected.flatten())


def test_knn_tells_apart_points_that_differ_little_for_their_size():
    x = torch.tensor([[1e30, 0], [1e30, 5], [1e30, 1], [1e30, 5]])
    assert T.KNNHypergraph(2)(Data(x=x)).hyperedge_index[0].tolist() == [0, 2, 1, 3, 2, 0, 3, 1]


def test_knn_stays_with_its_points(device):
    x = torch.randn(20, 3)
    expected, moved = T.KNNHypergraph(3)(Data(x=x)), Data(x=x.to(device))
    with device:
        found = [T.KNNHypergraph(3)(data) for data in (Data(x=x), moved)]
    for key in ("hyperedge_index", "incidence_weight"):
        torch.testing.assert_close(
            [out[key] for out in found], [expected[key], expected[key].to(device)]
        )


def test_knn_makes_no_hub_of_a_copy():
    out = T.KNNHypergraph(5)(Data(x=torch.randint(2, (400, 3)).float()))
    assert out.hyperedge_index[0].bincount().eq(5).all()


def test_knn_refuses_bad_input():
    with pytest.raises(ValueError, match="NaN"):
        T.KNNHypergraph()(Data(x=torch.tensor([[0.0], [np.nan]])))
    with pytest.raises(ValueError, match="no 'pos'"):
        T.KNNHypergraph(attr="pos")(Data(x=torch.eye(2)))
    with pytest.raises(ValueError, match="'k' is 0"):
        T.KNNHypergraph(0)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_isolated_nodes_get_a_loop_or_go(seed, directed):
    data = example(seed, directed=directed, size=14)
    p = reference.transition(data.structure())
    members = reference.matrices(data.structure(), roles=True)
    heads = data.hyperedge_index[0, members[2][data.hyperedge_index[1]] > 0]
    isolated = torch.ones(12, dtype=torch.bool).index_fill_(0, heads, False)
    looped, pruned = T.AddSingletonHyperedges()(data), T.RemoveIsolatedNodes()(data)
    assert torch.allclose(reference.transition(looped.structure()), p + isolated.double().diag())
    assert torch.allclose(reference.transition(pruned.structure()), p[~isolated][:, ~isolated])
    assert torch.equal(pruned.x, data.x[~isolated])


def test_singletons_let_hgnn_see_an_isolated_node():
    data = IncidenceData.from_sets([[0, 1]], x=torch.randn(3, 4), hyperedge_names=["{c}"])
    data.node_names, data.hyperedge_attr = list("abc"), torch.ones(1, 2)
    out, conv = T.AddSingletonHyperedges(weight=0.5)(data), HGNNConv(4, 2)
    assert out.hyperedge_names == ["{c}", "{c}'"] and out.hyperedge_weight.tolist() == [1, 0.5]
    assert out.hyperedge_attr.tolist() == [[1, 1], [0, 0]]
    assert torch.allclose(conv(out.x, out.hyperedge_index)[2], conv.lin.weight @ data.x[2])
    assert T.AddSingletonHyperedges(all_nodes=True)(data).num_hyperedges == 4


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("hops", [1, 2, 3])
def test_neighbourhoods_are_powers_of_the_adjacency(hops, weighted):
    graph = Data(edge_index=torch.randint(15, (2, 25)), num_nodes=16)
    graph.edge_weight = torch.rand(25) if weighted else None
    step = adjacency(graph)
    expected = (step + (step.diag() == 0).diag()).matrix_power(hops)
    out = T.NeighborhoodHypergraph(hops)(graph)
    values = out.incidence_weight if weighted else torch.ones(out.num_incidences)
    actual = torch.zeros(16, 16).index_put(tuple(out.hyperedge_index), values, True)
    assert torch.allclose(actual, expected if weighted else (expected > 0).float())
    bare = T.NeighborhoodHypergraph(hops, include_center=False)(graph)
    assert bare.num_incidences == out.num_incidences - 16 and bare.num_hyperedges == 16


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_expansions_match_dense_products(seed, directed):
    data = example(seed, directed=directed)
    y, r, w = reference.matrices(data.structure(), roles=True)
    weighted = ((y if directed else r) * w) @ r.T
    assert torch.allclose(adjacency(T.CliqueExpansion(True)(data)), weighted.fill_diagonal_(0))
    if not directed:
        plain = adjacency(T.CliqueExpansion()(data))
        assert torch.allclose(plain, ((y * w) @ y.T).fill_diagonal_(0))

    star = T.StarExpansion()(data)
    step = torch.nn.functional.normalize(adjacency(star), p=1)
    assert torch.allclose((step @ step)[:12, :12], reference.transition(data.structure()))
    assert star.y[star.is_hyperedge].eq(-1).all() and star.x[star.is_hyperedge].eq(0).all()


def test_quadratic_results_are_refused_before_they_are_built():
    with pytest.raises(ValueError, match="Use StarExpansion"):
        T.CliqueExpansion()(IncidenceData.from_sets([range(20_000)]))
    spokes = torch.stack([torch.zeros(20_000).long(), torch.arange(1, 20_001)])
    star = Data(edge_index=torch.cat([spokes, spokes.flip(0)], 1), num_nodes=20_001)
    with pytest.raises(ValueError, match="Lower 'num_hops'"):
        T.NeighborhoodHypergraph(2)(star)


def test_star_expansion_pads_scipy_features():
    data = IncidenceData.from_sets([{0, 1}], x=scipy.sparse.eye_array(2, format="csr"))
    assert T.StarExpansion()(data).x.toarray().tolist() == [[1, 0], [0, 1], [0, 0]]


@pytest.mark.parametrize("unit", [1.0, 3e-308])
def test_knn_where_denormal_numbers_are_flushed(unit):
    x = unit * torch.randint(2, (200, 8)).double()
    torch.set_flush_denormal(True)
    try:
        ids = T.KNNHypergraph(4)(Data(x=x)).hyperedge_index[0].view(200, 4)
    finally:
        torch.set_flush_denormal(False)
    distance = (x[:, None] - x).norm(dim=2)
    assert torch.allclose(distance.gather(1, ids), distance.topk(4, largest=False).values)
