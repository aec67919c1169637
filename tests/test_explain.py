import pytest
import torch
from layers import LAYERS, every_layer
from reference import random_hypergraph, randomized
from torch.testing import assert_close
from torch_geometric import explain as pyg
from torch_geometric.explain.algorithm.utils import set_masks

from torch_geometric_hmn.explain import GraphMaskExplainer, PGExplainer
from torch_geometric_hmn.nn import HGNN, HGNNConv, HypergraphLayer, HyperMagNet, hyperedge_pool
from torch_geometric_hmn.operators import HGNNOperator, Incidence

# A chain 0-1-2-3-4, with more hyperedges than nodes.
CHAIN = torch.tensor([[0, 1, 1, 2, 2, 3, 3, 4, 0, 1, 3, 4], [5, 5, 4, 4, 3, 3, 2, 2, 1, 1, 0, 0]])
WITHIN_TWO_OF_NODE_0 = torch.isin(CHAIN[1], torch.tensor([5, 4, 1]))
TASK = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
every_model = pytest.mark.parametrize("kind", [HGNN, HyperMagNet])


@every_layer
def test_a_mask_of_ones_changes_nothing_and_gets_gradients(name):
    layer, x = randomized(LAYERS[name]()), torch.randn(12, 3).double()
    index = random_hypergraph(0)["hyperedge_index"]
    expected, mask = layer(x, index), torch.ones(40, dtype=torch.float64, requires_grad=True)
    set_masks(layer, mask, index, apply_sigmoid=False)
    out = layer(x, index)
    assert_close(out, expected)
    assert torch.autograd.grad(out.abs().sum(), mask)[0].count_nonzero() > 30


@every_model
@pytest.mark.parametrize("algorithm", [PGExplainer, pyg.PGExplainer])
def test_pg_explainer(kind, algorithm):
    model, x, y = (
        kind(3, 4, 2, 2),
        torch.randn(6 if algorithm is pyg.PGExplainer else 5, 3),
        torch.zeros(6).long(),
    )
    explainer = pyg.Explainer(model, algorithm(2), "phenomenon", TASK, edge_mask_type="object")
    for epoch in range(2):
        explainer.algorithm.train(epoch, model, x, CHAIN, target=y, index=4)
    mask = explainer(x, CHAIN, target=y, index=0).edge_mask
    assert mask.shape == (12,) and explainer.algorithm.mlp[0].weight.grad.any()
    if algorithm is PGExplainer:
        assert torch.equal(mask > 0, WITHIN_TWO_OF_NODE_0)


@every_model
@pytest.mark.parametrize("algorithm", [GraphMaskExplainer, pyg.GraphMaskExplainer])
def test_graph_mask(kind, algorithm):
    model, x = kind(3, 4, 2, 2), torch.randn(6, 3)
    before, names = model(x, CHAIN), list(model.state_dict())
    attributes = set(vars(model.convs[0]))
    explainer = pyg.Explainer(
        model,
        algorithm(2, epochs=2, log=False, allowance=0.0),
        "model",
        TASK,
        "attributes",
        "object",
    )
    explanation = explainer(x, CHAIN, index=0)
    assert explanation.edge_mask.shape == (12,) and explanation.edge_mask.isfinite().all()
    if algorithm is GraphMaskExplainer:
        assert explanation.node_mask.any(1).tolist() == [True] * 3 + [False] * 3
        assert (
            all(p.requires_grad for p in model.parameters()) and list(model.state_dict()) == names
        )
        assert set(vars(model.convs[0])) == attributes
        assert_close(model(x, CHAIN), before)


@every_model
def test_graph_masks_gates_are_the_mask(kind):
    model, x, gates = kind(3, 4, 2, 2), torch.randn(5, 3), torch.rand(12)
    algorithm = pyg.GraphMaskExplainer(2)
    algorithm._set_flags(model)
    algorithm._inject_messages(model, [gates] * 2, [None] * 2)
    gated = model(x=x, edge_index=CHAIN)
    algorithm._inject_messages(model, None, None, True)
    assert not torch.allclose(model(x, CHAIN), gated)
    set_masks(model, gates, CHAIN, apply_sigmoid=False)
    assert_close(model(x, CHAIN), gated)


class Beside(torch.nn.Module):
    def __init__(self, hop):
        super().__init__()
        self.conv, self.hop = HGNNConv(3, 2), hop

    def forward(self, x, index):
        return self.conv(x + self.hop(x, index).sum(0), index)


class Pooling(HypergraphLayer):
    def forward(self, x, index):
        return self.send(self.incidence(x, index).hop("hyperedge"), x)


@pytest.mark.parametrize(
    "hop",
    [
        lambda x, index: Incidence(index).to_hyperedges(x),
        lambda x, index: Incidence(index).to_nodes(x.new_ones(6, 3), reduce="max"),
        hyperedge_pool,
        lambda x, index: HGNNOperator.from_incidence(index) @ x,
    ],
)
def test_a_hop_that_the_mask_would_miss_raises(hop):
    model, x = Beside(hop), torch.randn(5, 3)
    explainer = pyg.Explainer(model, pyg.GNNExplainer(1), "model", TASK, edge_mask_type="object")
    with pytest.raises(ValueError, match="mask would not reach.*HypergraphLayer"):
        explainer(x, CHAIN, index=0)
    # The mask is still on that model, and concerns no other.
    assert Beside(hop)(x, CHAIN).shape == (5, 2)


def test_the_mask_reaches_a_hop_made_as_the_message_advises():
    model, x, mask = Beside(Pooling()), torch.randn(5, 3), torch.rand(12)
    set_masks(model, mask, CHAIN, apply_sigmoid=False)
    assert_close(model(x, CHAIN), model.conv(x + mask @ x[CHAIN[0]], CHAIN))


def test_a_hop_on_another_hypergraph_needs_no_mask():
    model, x = Beside(lambda x, index: hyperedge_pool(x, index[:, :4])), torch.randn(5, 3)
    expected = model(x, CHAIN)
    set_masks(model, torch.ones(12), CHAIN, apply_sigmoid=False)
    assert_close(model(x, CHAIN), expected)
