"""Data with PyG's ``batch`` vector holds several hypergraphs, which no transform may mix."""

import pytest
import reference
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch, Data

from torch_geometric_hmn import transforms as T
from torch_geometric_hmn.data import IncidenceData

TRANSFORMS = [
    T.KNNHypergraph(3),
    T.KNNHypergraph(10),
    T.NeighborhoodHypergraph(2),
    T.TfidfEDVW(),
    T.DegreeEDVW(),
    T.StdHyperedgeWeight(),
    T.MagneticEigenmap(2),
    T.MagneticLaplacian(),
    T.AddSingletonHyperedges(),
    T.RemoveIsolatedNodes(),
    T.CliqueExpansion(),
    T.StarExpansion(),
    T.WalkGraph(),
]


def items():
    for scale, count in ((1, 7), (100, 12), (1, 5)):
        sets = [{i: 1 + i, (i + 1) % count: 2, (i + 3) % count: 0.5 + i**2} for i in range(count)]
        edges = torch.randint(count, (2, 9))
        x = scale * torch.randn(count, 2).double()
        yield IncidenceData.from_sets(sets, x=x, edge_index=edges)


def by_hand(batch):
    return IncidenceData(**{**batch.to_dict(), "num_hyperedges": batch.num_hyperedges})


@pytest.mark.parametrize("kind", [Data, Batch])
@pytest.mark.parametrize(
    ("batch", "members"),
    [([0, 0, 1, 1], [0, 1, 1, 0, 2, 3, 3, 2]), ([5, 2, 2, 5], [0, 3, 1, 2, 2, 1, 3, 0])],
)
def test_neighbours_come_from_the_same_cloud(kind, batch, members):
    data = kind(x=torch.tensor([[0], [5], [0.1], [5.1]]), batch=torch.tensor(batch))
    out = T.KNNHypergraph(2)(data)
    assert out.hyperedge_index.tolist() == [members, [0, 0, 1, 1, 2, 2, 3, 3]]
    assert out.batch.tolist() == batch


@pytest.mark.parametrize("transform", TRANSFORMS, ids=repr)
def test_each_hypergraph_gets_what_it_would_alone(transform):
    alone = list(items())
    out = transform(by_hand(Batch.from_data_list(alone)))
    for i, expected in enumerate(map(transform, alone)):
        own = out.subgraph(out.batch == i)
        for key in ("x", "magnetic_pe", "hyperedge_index", "hyperedge_weight", "incidence_weight"):
            assert_close(own.get(key), expected.get(key))
        assert_close(own.edge_index.unique(dim=1), expected.edge_index.unique(dim=1))


def test_a_batch_that_hyperedges_cross_is_an_ordinary_attribute():
    data = IncidenceData(**reference.random_hypergraph(0))
    expected = T.TfidfEDVW()(data).incidence_weight
    for batch in (torch.arange(12) % 2, ["May", "June"] * 6):
        data.batch = batch
        assert_close(T.TfidfEDVW()(data).incidence_weight, expected)


@pytest.mark.parametrize("use", [T.RandomHyperedgeSplit(1, 1), T.negative_hyperedges])
def test_false_hyperedges_never_join_two_hypergraphs(use):
    data = by_hand(Batch.from_data_list(list(items())))
    with pytest.raises(ValueError, match=r"data.subgraph\(data.batch == i\), or delete 'batch'"):
        use(data)

    def false(given):
        out = use(given)
        return out[0].candidates if isinstance(out, tuple) else out

    assert false(data.subgraph(data.batch == 1)).num_nodes == 12
    del data.batch
    assert false(data).num_nodes == 24
