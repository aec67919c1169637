import pytest
import torch
from torch_geometric.loader.utils import get_input_nodes

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.loader import HypergraphNeighborLoader

MASK = torch.tensor([0, 0, 0, 1, 0, 1]).bool()
RING = IncidenceData.from_sets([[i, (i + 1) % 6] for i in range(6)], hyperedge_y=torch.arange(6))


@pytest.mark.parametrize("subgraph", [False, True])
@pytest.mark.parametrize("argument", ["input_nodes", "input_hyperedges"])
@pytest.mark.parametrize(
    ("seeds", "expected"),
    [(MASK, [3, 5]), (MASK.numpy(), [3, 5]), (MASK.tolist(), [3, 5]), ([5, 3], [0, 1])],
)
def test_input_id_points_into_the_argument_as_in_pyg(subgraph, argument, seeds, expected):
    _, ids, input_id = get_input_nodes(RING, torch.as_tensor(seeds))
    assert expected == ([0, 1] if input_id is None else input_id.tolist())
    batches = list(HypergraphNeighborLoader(RING, [2], subgraph=subgraph, **{argument: seeds}))
    assert [int(batch.input_id) for batch in batches] == expected
    taken = [b.n_id[0] if argument == "input_nodes" else b.candidates.hyperedge_y for b in batches]
    assert list(map(int, taken)) == ids.tolist()
