import pytest
import torch
from torch.testing import assert_close

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.loader import HypergraphNeighborLoader

both_modes = pytest.mark.parametrize("subgraph", [False, True])
INDEX = torch.randint(20_000, (2, 200_000), generator=torch.Generator().manual_seed(0))


def first_batch(counts=(15, 10), **options):
    data, generator = IncidenceData(hyperedge_index=INDEX), torch.Generator().manual_seed(0)
    loader = HypergraphNeighborLoader(data, counts, batch_size=32, generator=generator, **options)
    return next(iter(loader))


@both_modes
@pytest.mark.parametrize("max_nodes", [300, 1000, 2500])
def test_a_batch_fits_and_no_seed_goes_short(subgraph, max_nodes):
    assert first_batch(subgraph=subgraph).num_nodes > max_nodes
    batch = first_batch(subgraph=subgraph, max_nodes=max_nodes)
    assert max_nodes / 5 < batch.num_nodes <= max_nodes
    assert batch.n_id[:32].tolist() == list(range(32))
    if subgraph:
        drawn = batch.hyperedge_index[0].bincount()[:32]
    else:
        drawn = batch.hyperedge_index.pattern.ptr.diff()[:32] - 1
    assert drawn.min() > 0 and drawn[16:].sum() > 0.8 * drawn[:16].sum()


@both_modes
def test_a_batch_that_fits_is_not_changed(subgraph):
    free = first_batch(subgraph=subgraph)
    assert_close(first_batch(subgraph=subgraph, max_nodes=free.num_nodes).to_dict(), free.to_dict())


@both_modes
def test_a_bound_that_cannot_hold_raises(subgraph):
    with pytest.raises(ValueError, match="32 seeds reach more than max_nodes=40"):
        first_batch(subgraph=subgraph, max_nodes=40)
    with pytest.raises(ValueError, match="A count of -1"):
        first_batch([5, -1], subgraph=subgraph, max_nodes=4000)
    with pytest.raises(ValueError, match="whole number"):
        first_batch(subgraph=subgraph, max_nodes=0.5)
