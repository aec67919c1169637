import pytest
import torch
from torch.testing import assert_close

from tests.sets import messy
from torch_geometric_hmn.nn import hyperedge_pool

READOUTS = {
    "mean": lambda rows, sign: rows.mean(0),
    "sum": lambda rows, sign: rows.sum(0),
    "max": lambda rows, sign: rows.amax(0),
    "max_minus_min": lambda rows, sign: rows.amax(0) - rows.amin(0),
    "heads_minus_tails": lambda rows, sign: rows[sign > 0].sum(0) - rows[sign < 0].sum(0),
}


@pytest.mark.parametrize("shape", [(5,), (2, 3)])
@pytest.mark.parametrize("weighted", [False, True])
def test_values_and_gradients_equal_a_loop(shape, weighted, device):
    data = messy(0, directed=True).to(device)
    x = torch.randn(12, *shape, dtype=torch.float64).to(device).requires_grad_()
    weight = data.incidence_weight.double() if weighted else None
    node, hyperedge = data.hyperedge_index
    rows = x[node] * weight.view(-1, *[1] * len(shape)) if weighted else x[node]
    expected = []
    for mask in (hyperedge == e for e in range(data.num_hyperedges)):
        parts = (read(rows[mask], data.incidence_role[mask]) for read in READOUTS.values())
        expected.append(torch.cat(list(parts if mask.any() else [0 * x[0]] * 5), dim=-1))
    expected = torch.stack(expected)
    out = hyperedge_pool(x, data.incidence(), list(READOUTS), weight)
    assert_close(out, expected)
    assert_close(*(torch.autograd.grad(y.square().sum(), x)[0] for y in (out, expected)))
    given = {"incidence_role": data.incidence_role, "num_edges": data.num_hyperedges}
    alone = hyperedge_pool(x, data.hyperedge_index, "heads_minus_tails", weight, **given)
    assert_close(alone, expected[..., -shape[-1] :])


def test_refusals():
    data = messy(0, directed=False)
    with pytest.raises(ValueError, match="directed hypergraph"):
        hyperedge_pool(data.x, data.hyperedge_index, "heads_minus_tails")
    with pytest.raises(ValueError, match="'reduce' is 'min'"):
        hyperedge_pool(data.x, data.hyperedge_index, "min")
    with pytest.raises(ValueError, match="'x' has 5 rows"):
        hyperedge_pool(data.x[:5], data.incidence())
