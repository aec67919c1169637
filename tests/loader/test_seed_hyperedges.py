import pytest
from torch.testing import assert_close

from tests.sets import messy
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.loader import HypergraphNeighborLoader
from torch_geometric_hmn.nn import HyperMagNet, hyperedge_pool
from torch_geometric_hmn.transforms import RandomHyperedgeSplit


def scores(model, data, candidates):
    z = model(data.x, data.incidence() if isinstance(data, IncidenceData) else data.hyperedge_index)
    readouts = ["max", "heads_minus_tails"]
    return hyperedge_pool(z, candidates.incidence(), readouts, candidates.incidence_weight)


@pytest.mark.parametrize("subgraph, workers", [(False, 0), (True, 0), (True, 1)])
def test_at_full_fan_out_candidates_get_their_full_batch_scores(subgraph, workers, device):
    test = RandomHyperedgeSplit()(messy(1, directed=True, num_nodes=80))[2]
    model = HyperMagNet(3, 8, 2, 4).eval()
    expected, seen = scores(model, test, test.candidates), []
    options = {"subgraph": subgraph, "num_workers": workers, "batch_size": 5, "shuffle": True}
    for batch in HypergraphNeighborLoader(
        test, [-1, -1], input_hyperedges=test.candidates, **options
    ):
        asked = batch.candidates
        assert asked.hyperedge_label.equal(test.candidates.hyperedge_label[batch.input_id])
        assert asked.hyperedge_index[0].unique().tolist() == list(range(batch.batch_size))
        seen += batch.input_id.tolist()
        rows, batch = expected[batch.input_id], batch.to(device)
        assert_close(scores(model.to(device), batch, batch.candidates).cpu(), rows)
    assert sorted(seen) == list(range(len(expected)))


def test_the_datas_own_hyperedges_by_id():
    data = messy(0, directed=False)
    loader = HypergraphNeighborLoader(data, [2], input_hyperedges=[7, 3, 7], batch_size=3)
    batch = next(iter(loader))
    assert batch.candidates.hyperedge_y.tolist() == [7, 3, 7]
    expected = hyperedge_pool(data.x, data.incidence())[[7, 3, 7]]
    assert_close(hyperedge_pool(batch.x, batch.candidates.incidence()), expected)


def test_refusals():
    data = messy(0, directed=False)
    with pytest.raises(ValueError, match="nodes or hyperedges"):
        HypergraphNeighborLoader(data, [2], [0], input_hyperedges=[0])
    with pytest.raises(ValueError, match="other nodes"):
        HypergraphNeighborLoader(data, [2], input_hyperedges=IncidenceData.from_sets([{0, 99}]))
    from_a_file = IncidenceData.from_sets([{0, 1}], node_names=["7", "9"])
    with pytest.raises(ValueError, match="other nodes"):
        HypergraphNeighborLoader(data, [2], input_hyperedges=from_a_file)
    with pytest.raises(ValueError, match="no hyperedge 500"):
        HypergraphNeighborLoader(data, [2], input_hyperedges=[500])
