import numpy as np
import pytest
import torch

from torch_geometric_hmn.hopfield.network import Network
from torch_geometric_hmn.hopfield.walk_features import WalkFeatures
from torch_geometric_hmn.operators import HGNNOperator


def normalized(weights):
    scale = weights.sum(1).pow(-0.5).nan_to_num(posinf=0)
    return scale[:, None] * weights * scale


def random_weights(count, density):
    upper = (torch.rand(count, count) * (torch.rand(count, count) < density)).triu(1).double()
    return upper + upper.t()


def by_overlap(weights):
    near = (weights != 0).double().fill_diagonal_(1)
    return weights * (near @ near) / (near.sum(0) * near.sum(1, keepdim=True)).sqrt()


def dense_features(kinds, sign, memberships=None):
    """Each feature from its matrix with the diagonal struck out."""
    total, positive, known = sum(kinds), (sign > 0).double(), (sign != 0).double()
    step = 0.8 * normalized(by_overlap(total) if memberships is None else total)
    powers = [0.2 * torch.matrix_power(step, t).fill_diagonal_(0) for t in range(11)]
    diffusion, far = sum(powers), sum(powers[6:]) / (0.8**6 - 0.8**11)
    degree = ((total != 0).sum(1) if memberships is None else memberships).double().log1p()
    reached, rate = diffusion @ positive, positive.mean(0)
    share = (reached + 0.005 * rate) / (diffusion @ known + 0.005 * known.mean(0))
    second = kinds if len(kinds) <= 3 else [total]
    walks = [*kinds, *((a @ b).fill_diagonal_(0) for a in second for b in kinds)]
    sums = [w @ (known - positive) for w in kinds] + [w @ positive for w in walks]
    later = (far @ positive / rate).log1p(), (degree - degree.mean())[:, None].expand_as(sign)
    first = (reached / rate).log1p(), share.sqrt(), *(s.sqrt() for s in sums)
    return torch.stack([*first, *later]).float()


def test_each_kind_is_normalised_alone_without_its_self_loops():
    weights, category = random_weights(20, 0.4), np.arange(20) % 3
    within = torch.from_numpy(category[:, None] == category)
    network = Network.from_edges(weights + torch.eye(20), None, None, category, normalize=True)
    expected = normalized(weights * within) + normalized(weights * ~within)
    assert network.total.matrix.toarray() == pytest.approx(expected.numpy())


@pytest.mark.parametrize("num_kinds", [1, 2, 4])
def test_walk_features_leave_out_a_nodes_own_label(num_kinds):
    kinds = [random_weights(50, 0.1) for _ in range(num_kinds)]
    edge_type, *ends = torch.stack(kinds).nonzero().t()
    edges = torch.stack(ends), torch.stack(kinds)[edge_type, *ends], edge_type
    features = WalkFeatures(Network.from_edges(*edges, np.zeros(50), normalize=True))
    sign = torch.randint(-1, 2, (50, 3), dtype=torch.int8)
    expected = dense_features([normalized(kind) for kind in kinds], sign)
    torch.testing.assert_close(features(sign), expected, atol=2e-3, rtol=1e-3)


def test_walk_features_of_a_hypergraph():
    members = torch.rand(40, 15) < 0.2
    operator = HGNNOperator.from_incidence(members.float().to_sparse())
    sign = torch.randint(-1, 2, (40, 3), dtype=torch.int8)
    expected = dense_features(
        [operator.to_dense().double().fill_diagonal_(0)], sign, members.sum(1)
    )
    found = WalkFeatures(Network.from_operator(operator))(sign)
    torch.testing.assert_close(found, expected, atol=2e-3, rtol=1e-3)


def test_probing_removes_nearly_all_of_a_nodes_own_diffusion():
    weights = random_weights(400, 0.02)
    features = WalkFeatures(Network.from_edges(weights, None, None, np.zeros(400), normalize=True))
    step = 0.8 * normalized(by_overlap(normalized(weights)))
    exact = sum(torch.matrix_power(step, t) for t in range(11)).diagonal()
    assert (features.returns[0].view(-1) - exact).abs().mean() < 0.04 * exact.mean()


def test_the_overlap_of_large_neighbourhoods_is_estimated_closely():
    weights = random_weights(700, 0.7)
    network = Network.from_edges(weights, None, None, np.zeros(700), normalize=False)
    found, expected = network.total.by_overlap().matrix.toarray(), by_overlap(weights).numpy()
    assert (found == found.T).all() and np.abs(found - expected).sum() < 0.04 * expected.sum()
