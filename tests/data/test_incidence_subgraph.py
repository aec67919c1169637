import numpy as np
import pytest
import torch
from torch_geometric.data import Batch

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.nn import HGNNConv
from torch_geometric_hmn.transforms import AddSingletonHyperedges, MagneticLaplacian, StarExpansion
from torch_geometric_hmn.utils import dropout_hyperedge, dropout_incidence


def labelled(nodes, hyperedges, incidences):
    index = torch.stack([torch.randint(count, (incidences,)) for count in (nodes, hyperedges)])
    return IncidenceData(
        x=torch.randn(nodes, 2),
        hyperedge_index=index,
        num_hyperedges=hyperedges,
        hyperedge_weight=torch.rand(hyperedges) + 1,
        incidence_weight=torch.rand(incidences) + 1,
        y=torch.randint(9, (1,)),
        hyperedge_y=torch.randint(9, (hyperedges,)),
        incidence_y=torch.randint(9, (incidences,)),
        incidence_names=[f"i{k}" for k in range(incidences)],
        incidence_note=np.random.default_rng(incidences).random(incidences),
    )


def assert_keeps(part, whole, mask):
    assert part.validate()
    assert (part.num_nodes, part.num_hyperedges) == (whole.num_nodes, whole.num_hyperedges)
    assert part.hyperedge_index.equal(whole.hyperedge_index[:, mask])
    for key in ("x", "y", "hyperedge_weight", "hyperedge_y"):
        assert part[key].equal(whole[key])
    for key in ("incidence_weight", "incidence_y", "incidence_names", "incidence_note"):
        assert list(part[key]) == [row for row, kept in zip(whole[key], mask) if kept]


@pytest.mark.parametrize("sizes", [(5, 5, 5), (6, 3, 12), (1, 1, 1)])
@pytest.mark.parametrize("dropout", [dropout_incidence, dropout_hyperedge])
def test_attributes_stay_in_step(sizes, dropout):
    for p in (0.0, 0.4, 1.0):
        data = labelled(*sizes)
        index, mask = dropout(data.hyperedge_index, p)
        part = data.incidence_subgraph(mask)
        assert part.hyperedge_index.equal(index) and data.num_incidences == sizes[2]
        assert_keeps(part, data, mask)


@pytest.mark.parametrize("seed", range(5))
def test_a_batch_stays_a_batch(seed):
    torch.manual_seed(seed)
    items = [labelled(4, 4, 4), labelled(3, 2, 0), labelled(5, 3, 9), labelled(2, 4, 3)]
    batch = Batch.from_data_list(items, follow_batch=["incidence_y", "hyperedge_index"])
    mask = dropout_incidence(batch.hyperedge_index)[1]
    part = batch.incidence_subgraph(mask)
    masks = mask.split([4, 0, 9, 3])
    for kept, item, own in zip(part.to_data_list(), items, masks, strict=True):
        assert_keeps(kept, item, own)
    graphs = torch.repeat_interleave(torch.stack([own.sum() for own in masks]))
    assert part.incidence_y_batch.equal(graphs) and part.hyperedge_index_batch.equal(graphs)
    assert part.incidence_y_ptr.diff().tolist() == [own.sum() for own in masks]
    assert part.hyperedge_batch.tolist() == [0] * 4 + [1] * 2 + [2] * 3 + [3] * 4
    assert batch[2].hyperedge_index.equal(items[2].hyperedge_index)


def test_implied_counts_outlive_the_last_incidences():
    item = IncidenceData(hyperedge_index=torch.tensor([[0, 1, 2], [0, 0, 1]]))
    alone = item.incidence_subgraph(torch.tensor([0]))
    part = Batch.from_data_list([item, item]).incidence_subgraph(torch.tensor([0, 3]))
    for kept in (alone, *part.to_data_list()):
        assert (kept.num_nodes, kept.num_hyperedges) == (3, 2)
    assert part.hyperedge_batch.tolist() == [0, 0, 1, 1]
    assert Batch.from_data_list([item, alone]).hyperedge_batch.tolist() == [0, 0, 1, 1]


def test_a_stored_laplacian_is_dropped_and_can_be_built_again():
    transform, items = MagneticLaplacian(), [labelled(5, 3, 9), labelled(4, 4, 4)]
    batch = Batch.from_data_list([transform(item) for item in items])
    mask = torch.arange(13) % 3 > 0
    part = batch.incidence_subgraph(mask)
    with pytest.raises(ValueError, match="No Laplacian is stored"):
        part.operator()
    expected = transform(items[1].incidence_subgraph(mask[9:]))
    torch.testing.assert_close(transform(part)[1].laplacian_weight, expected.laplacian_weight)
    assert "laplacian_weight" in batch[1]


def test_a_dropped_hyperedge_counts_for_nothing(device):
    data, conv = labelled(6, 5, 10), HGNNConv(2, 3).to(device)
    data.hyperedge_index[1] = torch.arange(10) // 2
    data = data.to(device)
    part = data.incidence_subgraph(data.hyperedge_index[1] < 4)
    without = data.hyperedge_subgraph(torch.arange(4))
    torch.testing.assert_close(conv(data.x, part.incidence()), conv(data.x, without.incidence()))


def test_hyperedge_batch_follows_subsets_and_transforms(device):
    items = [IncidenceData.from_sets(sets, num_nodes=3) for sets in ([[0, 1], []], [[], [1, 2]])]
    assert items[0].hyperedge_batch is None
    batch = Batch.from_data_list(items).to(device)
    assert batch.hyperedge_batch.device == batch.batch.device
    assert batch.hyperedge_batch.tolist() == [0, 0, 1, 1]
    part = batch.hyperedge_subgraph(torch.tensor([2, 0, 3]))
    assert part.hyperedge_batch.tolist() == [1, 0, 1]
    assert part.subgraph(torch.tensor([4])).hyperedge_batch.tolist() == [1]
    assert AddSingletonHyperedges()(part).hyperedge_batch.tolist() == [1, 0, 1, 0, 1]
    assert StarExpansion()(part).batch[6:].tolist() == [1, 0, 1]
    assert batch.incidence_subgraph(torch.tensor([3, 0])).hyperedge_batch.tolist() == [0, 0, 1, 1]


def test_subsets_of_a_batch_join_its_lists_and_arrays():
    items = [labelled(4, 2, 2), labelled(4, 2, 5)]
    part = Batch.from_data_list(items).hyperedge_subgraph(torch.tensor([2, 3]))
    assert part.incidence_note.tolist() == items[1].incidence_note.tolist()
    assert part.y.tolist() == [items[0].y, items[1].y]


def test_dropout_rates(device):
    index = torch.stack([torch.arange(12_000), torch.arange(12_000) // 3]).to(device)
    single = dropout_incidence(index, 0.3)[1].view(-1, 3).cpu()
    whole = dropout_hyperedge(index, 0.3)[1].view(-1, 3).cpu()
    assert single.all(1).float().mean() == pytest.approx(0.7**3, abs=0.03)
    assert whole.all(1).equal(whole.any(1))
    assert whole.float().mean() == pytest.approx(0.7, abs=0.03)
    for dropout in (dropout_incidence, dropout_hyperedge):
        left, mask = dropout(index, 0.9, training=False)
        assert left is index and mask.all() and mask.shape == (12_000,)
        assert dropout(index[:, :0])[0].shape == (2, 0)


def test_bad_input_is_named():
    data = labelled(3, 2, 6)
    with pytest.raises(ValueError, match="from 0 to 1"):
        dropout_hyperedge(data.hyperedge_index, 30)
    with pytest.raises(ValueError, match="got Incidence. Pass data.hyperedge_index"):
        dropout_incidence(data.incidence())
    with pytest.raises(ValueError, match="one entry per incidence"):
        data.incidence_subgraph(torch.tensor([True, False]))
    data.incidence_y = torch.arange(7)
    with pytest.raises(ValueError, match="'incidence_y' has 7 rows. Give it one per incidence, 6"):
        data.incidence_subgraph(torch.tensor([0]))
