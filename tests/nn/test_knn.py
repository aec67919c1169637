import pytest
import torch
from torch_geometric.data import Data

from torch_geometric_hmn.nn import knn_hypergraph
from torch_geometric_hmn.operators.neighbours import blocks, search
from torch_geometric_hmn.transforms import KNNHypergraph


def by_sorting(x, k, batch):
    pairs = []
    for centre, point in enumerate(x.double()):
        cloud = (batch == batch[centre]).nonzero().view(-1)
        order = (x[cloud].double() - point).norm(dim=1).argsort()
        pairs += [[member, centre] for member in cloud[order[:k]].tolist()]
    return torch.tensor(pairs).T


@pytest.mark.parametrize("channels", [1, 3, 40])
@pytest.mark.parametrize("sizes", [[30], [1, 4, 25, 7, 7], [300, 2, 40]])
def test_equals_sorting_all_distances(sizes, channels, device):
    batch = 3 * torch.repeat_interleave(torch.tensor(sizes))[torch.randperm(sum(sizes))]
    x = torch.randn(len(batch), channels, dtype=torch.float64) + 1e5
    found = knn_hypergraph(x.to(device).requires_grad_(), 6, batch.to(device))
    assert found.device.type == device.type
    assert found.cpu().equal(by_sorting(x, 6, batch))
    assert found.cpu().equal(KNNHypergraph(6)(Data(x=x, batch=batch)).hyperedge_index)


def test_blocks_hold_few_distances(monkeypatch):
    for module in (blocks, search):
        monkeypatch.setattr(module, "block_size", lambda device: 500)
    sizes, product = [], torch.baddbmm

    def measured(*args, **kwargs):
        sizes.append((out := product(*args, **kwargs)).numel())
        return out

    monkeypatch.setattr(torch, "baddbmm", measured)
    batch = torch.repeat_interleave(torch.tensor([90, 10, 10, 9, 8, 8, 3, 3]))
    x = torch.randn(len(batch), 4)
    assert knn_hypergraph(x, 5, batch).equal(by_sorting(x, 5, batch))
    assert max(sizes) <= 500


def test_ties_are_settled_alike_in_a_batch_and_alone():
    clouds = [torch.randint(3, (size, 2)).float() for size in (20, 35)]
    both = knn_hypergraph(torch.cat(clouds), 4, torch.repeat_interleave(torch.tensor([20, 35])))
    alone = [knn_hypergraph(cloud, 4) for cloud in clouds]
    assert both.equal(torch.cat([alone[0], alone[1] + 20], dim=1))


def test_a_copy_is_first_in_its_own_hyperedge(device):
    members = knn_hypergraph(torch.ones(9, 3, device=device), 4)[0].view(9, 4).tolist()
    assert [row[0] for row in members] == list(range(9))
    assert all(len(set(row)) == 4 for row in members)


def test_other_kinds_of_points():
    x, alone = torch.randn(12, 5).bfloat16(), torch.zeros(12)
    with torch.autocast("cpu"):
        assert knn_hypergraph(x, 3).equal(by_sorting(x, 3, alone))
    assert knn_hypergraph(x.float().to_sparse(), 3).equal(by_sorting(x, 3, alone))
    assert knn_hypergraph(x[:0], 3).shape == (2, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((torch.eye(3), 0), "'k' is 0"),
        ((torch.zeros(2, 3, 4), 2), r"shape \[2, 3, 4\].*mark them with 'batch'"),
        ((torch.eye(3), 2, torch.tensor([0, 1])), r"'batch' is torch.int64 in shape \[2\]"),
        ((torch.tensor([[0.0], [torch.nan]]), 2), "'x' holds NaN"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        knn_hypergraph(*arguments)
