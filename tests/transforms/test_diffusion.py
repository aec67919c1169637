import pytest
import reference
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.transforms import HypergraphDiffusion


def dense_diffusion(graph, x, num_steps, alpha):
    y, r, w = reference.matrices(graph, roles=False)
    size = y.sum(0)
    edvw = (r * size / r.sum(0)).nan_to_num()
    clique = (edvw * w / size.clamp(min=1)) @ edvw.T
    clique.fill_diagonal_(1)
    scale = clique.sum(1).rsqrt()
    step = (1 - alpha) * scale[:, None] * clique * scale
    powers = [step.matrix_power(power) for power in range(num_steps + 1)]
    return (powers[-1] + alpha * sum(powers[:-1])) @ x


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("weighted", [False, True])
def test_dense_transcription(seed, weighted, device):
    graph = reference.random_hypergraph(seed, directed=seed == 3)
    graph = graph if weighted else {key: graph[key] for key in ("hyperedge_index", "num_nodes")}
    x = torch.randn(12, 3, dtype=torch.float64)
    data = IncidenceData(x, **graph).to(device)
    out = HypergraphDiffusion(num_steps=seed, alpha=0.2)(data)
    assert_close(out.x.cpu(), dense_diffusion(graph, x, seed, 0.2))
    assert torch.equal(data.x.cpu(), x)


def test_sparse_features_and_batches():
    data = IncidenceData.from_sets([[0, 1, 2], [2, 3]], x=torch.eye(4))
    expected = HypergraphDiffusion()(data).x
    assert_close(HypergraphDiffusion()(Batch.from_data_list([data, data])).x, expected.repeat(2, 1))
    data.x = data.x.to_sparse_csr()
    assert_close(HypergraphDiffusion()(data).x, expected)


def test_bad_input():
    wide = torch.sparse_coo_tensor([[0], [0]], [1.0], (10**6, 10**7), check_invariants=True)
    with pytest.raises(MemoryError, match="Reduce their width"):
        HypergraphDiffusion()(IncidenceData(wide, torch.tensor([[0, 1], [0, 0]])))
    with pytest.raises(ValueError, match="needs features"):
        HypergraphDiffusion()(IncidenceData.from_sets([[0, 1]]))
    with pytest.raises(ValueError, match="a share from 0 to 1"):
        HypergraphDiffusion(alpha=2)
