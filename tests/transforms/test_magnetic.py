import pytest
import reference
import torch
from reference import MORE_HYPEREDGES_THAN_NODES, WORKED, layer_arguments, random_hypergraph
from torch.testing import assert_close
from torch_geometric.data import Batch, Data
from torch_geometric.utils import to_dense_adj

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.nn import HyperMagConv
from torch_geometric_hmn.transforms import MagneticEigenmap, MagneticLaplacian, WalkGraph

GRAPHS = [WORKED, MORE_HYPEREDGES_THAN_NODES, random_hypergraph(0, directed=True)]


def plain(graph):
    return Data(x=torch.randn(graph["num_nodes"], 3).double(), **graph)


@pytest.mark.parametrize("normalization", ["sym", None])
@pytest.mark.parametrize("graph", GRAPHS)
def test_stores_the_laplacian(graph, normalization):
    source = plain(graph)
    data = MagneticLaplacian(0.1, normalization)(source)
    assert isinstance(data, IncidenceData) and "laplacian_index" not in source
    expected = reference.laplacian(graph, 0.1, normalization)
    stored = torch.sparse_coo_tensor(data.laplacian_index, data.laplacian_weight, expected.shape)
    assert_close(stored.to_dense(), expected)
    conv = HyperMagConv(3, 2, lambda_max=1.5).double()
    assert_close(conv(data.x, data.operator()), reference.magnetic_layer(conv, data.x, expected))


@pytest.mark.parametrize("q", [0.0, 0.25])
def test_stores_the_bounded_operator(q):
    graph = random_hypergraph(0, 50, 10, 200)
    data = MagneticLaplacian(q, tolerance=0.05)(MagneticLaplacian()(plain(graph)))
    conv = HyperMagConv(3, 2, q, tolerance=0.05).double()
    assert "laplacian_index" not in data
    assert_close(conv(data.x, data.operator()), conv(data.x, **layer_arguments(graph)))


def test_repr_has_every_argument():
    expected = "MagneticLaplacian(q=0.1, normalization=None, tolerance=0.0, phase='pair')"
    assert repr(MagneticLaplacian(0.1, None)) == expected
    with pytest.raises(ValueError, match="normalised Laplacian only"):
        MagneticLaplacian(0.1, None, tolerance=0.01)


@pytest.mark.parametrize("graph", GRAPHS)
def test_walk_graph(graph):
    data = WalkGraph()(plain(graph))
    dense = to_dense_adj(data.edge_index, edge_attr=data.edge_weight, max_num_nodes=data.num_nodes)
    assert_close(dense[0], reference.transition(graph))


@pytest.mark.parametrize("graph", GRAPHS[:2])
def test_eigenmap(graph):
    lap, data = reference.laplacian(graph), plain(graph)
    encoding = MagneticEigenmap(4)(data).magnetic_pe
    vectors = torch.complex(encoding[:, :4], encoding[:, 4:])[:, : len(lap)]
    assert_close(lap @ vectors, vectors * torch.linalg.eigvalsh(lap)[:4])
    assert vectors.norm(dim=0).tolist() == pytest.approx([1] * vectors.size(1))
    assert_close(MagneticEigenmap(4, attr_name=None)(data).x, torch.cat([data.x, encoding], 1))


def test_eigenmap_of_a_batch_is_per_hypergraph():
    items = [IncidenceData(**WORKED), IncidenceData(**random_hypergraph(0, 6, 4, 20, odd=False))]
    separate = torch.cat([MagneticEigenmap(2)(item).magnetic_pe for item in items])
    assert_close(MagneticEigenmap(2)(Batch.from_data_list(items)).magnetic_pe, separate)


@pytest.mark.parametrize("tolerance", [0.0, 0.05])
def test_a_transformed_batch_splits_into_transformed_items(tolerance):
    items = [IncidenceData(**WORKED), IncidenceData(**random_hypergraph(0))]
    transform = MagneticLaplacian(0.1, tolerance=tolerance)
    batch = transform(Batch.from_data_list(items))
    for item, part in zip(items, batch.to_data_list()):
        assert_close(part.operator().to_dense(), transform(item).operator().to_dense())
    with pytest.raises(ValueError, match="built with q=0.1"):
        HyperMagConv(1, 1, q=0)(torch.ones(17, 1), batch.operator())


def test_a_batch_that_changed_size_is_refused():
    batch = Batch.from_data_list([IncidenceData.from_sets([[0, 1], [2]])] * 2)
    batch.hyperedge_index = torch.cat([batch.hyperedge_index, torch.tensor([[0], [1]])], dim=1)
    with pytest.raises(ValueError, match="changed size after batching"):
        WalkGraph()(batch)
