import pytest
import reference
import torch
from reference import assert_same_with_gradients, layer_arguments, random_hypergraph, randomized
from torch.testing import assert_close
from torch_geometric.nn import HypergraphConv
from torch_geometric.utils import scatter, softmax

from torch_geometric_hmn.nn import HGNN, HGNNConv, HyperMagConv, HyperMagNet, LearnableCharge


def distinct(seed, *sizes):
    index = random_hypergraph(seed, *sizes)["hyperedge_index"].unique(dim=1)
    return index[:, torch.randperm(index.size(1))]


@pytest.mark.parametrize("mode", ["node", "edge"])
@pytest.mark.parametrize("heads, concat", [(1, True), (3, True), (3, False)])
@pytest.mark.parametrize("sizes", [(12, 9, 40), (300, 200, 5000)])
def test_it_is_a_drop_in_for_hypergraph_conv(mode, heads, concat, sizes, device):
    theirs = randomized(HypergraphConv(5, 4, True, mode, heads, concat, 0.1))
    ours = HGNNConv(5, 4, True, mode, heads, concat, 0.1, normalization="rw").double()
    ours.load_state_dict(theirs.state_dict())
    index = distinct(0, *sizes)
    x, attr = (torch.randn(count, 5).double().requires_grad_() for count in sizes[:2])
    expected = theirs(x, index, None, attr, sizes[1])
    actual = ours.to(device)(x.to(device), index.to(device), None, attr.to(device), sizes[1]).cpu()
    assert_same_with_gradients(actual, expected, [x, attr])
    for out in (actual, expected):
        out.square().sum().backward()
    for name, parameter in theirs.named_parameters():
        assert_close(ours.get_parameter(name).grad.cpu(), parameter.grad)


@pytest.mark.parametrize("mode", ["node", "edge"])
def test_repeats_and_ignored_hyperedges_change_nothing(mode):
    conv, index, x = (
        randomized(HGNNConv(3, 2, True, mode, 2)),
        distinct(1),
        torch.randn(12, 3).double(),
    )
    expected = conv(x, index, hyperedge_attr="mean")
    means = scatter(x[index[0]], index[1], 0, 9, "mean")
    assert_close(conv(x, index, hyperedge_attr=means), expected)
    assert_close(conv(x.to_sparse_csr(), index, hyperedge_attr=means.to_sparse()), expected)
    more = torch.cat([index, index[:, :9], torch.tensor([[0, 1], [9, 9]])], dim=1)
    assert_close(conv(x, more, torch.tensor([1.0] * 9 + [0]), "mean"), expected)


@pytest.mark.parametrize("phase", ["pair", "step"])
def test_the_magnetic_layer_learns_its_edvw(phase):
    graph = random_hypergraph(0, odd=False)
    conv = randomized(HyperMagConv(3, 4, phase=phase, use_attention=True))
    (node, hyperedge), x, attr = (
        graph["hyperedge_index"],
        torch.randn(12, 3).double(),
        torch.randn(9, 3).double(),
    )
    both = torch.cat([conv.lin_self(x)[node], conv.lin_self(attr)[hyperedge]], dim=1)
    scores = torch.nn.functional.leaky_relu(both @ conv.att.view(-1), 0.2)
    learned = {**graph, "incidence_weight": graph["incidence_weight"] * softmax(scores, hyperedge)}
    laplacian = reference.laplacian if phase == "pair" else reference.step_laplacian
    expected = reference.magnetic_layer(conv, x, laplacian(learned))
    actual = conv(x, **layer_arguments(graph), hyperedge_attr=attr)
    assert_same_with_gradients(actual, expected, list(conv.parameters()))


@pytest.mark.parametrize(
    "make",
    [
        lambda: HGNN(-1, 8, 3, 2, use_attention=True, heads=4),
        lambda: HyperMagNet(-1, 8, 2, 2, use_attention=True, q=LearnableCharge()),
    ],
)
def test_models_train_their_attention(make):
    model = make()
    out = model(torch.randn(12, 3), distinct(0), hyperedge_attr=torch.randn(9, 3))
    out.square().sum().backward()
    assert out.shape == (12, 2) and all(conv.att.grad.any() for conv in model.convs)


def test_attention_arguments_are_never_ignored():
    x, index = torch.randn(12, 3), distinct(0)
    with pytest.raises(ValueError, match="needs 'hyperedge_attr'"):
        HGNNConv(3, 2, use_attention=True)(x, index)
    with pytest.raises(ValueError, match="serves attention alone"):
        HGNNConv(3, 2)(x, index, None, torch.ones(9, 3))
    with pytest.raises(ValueError, match="belong to attention"):
        HGNNConv(3, 2, heads=2)
    with pytest.raises(ValueError, match="'hyperedge_attr' has 4 channels"):
        HGNNConv(3, 2, use_attention=True)(x, index, None, torch.ones(9, 4))


@pytest.mark.parametrize("mode", ["node", "edge"])
def test_symmetric_attention_has_a_mean_of_one(mode):
    graph, x = random_hypergraph(0), torch.randn(12, 3).double()
    conv = randomized(HGNNConv(3, 4, True, mode))
    is_member = reference.matrices(graph, roles=False)[0]
    attr, (of_node, of_hyperedge) = torch.randn(9, 3).double(), conv.att.view(2, 4)
    scores = (conv.lin(x) @ of_node)[:, None] + conv.lin(attr) @ of_hyperedge
    terms, dim = torch.nn.functional.leaky_relu(scores, 0.2).exp() * is_member, int(mode == "edge")
    alpha = (terms * is_member.sum(dim, keepdim=True) / terms.sum(dim, keepdim=True)).nan_to_num()
    expected = reference.hgnn(graph, mask=alpha) @ conv.lin(x) + conv.bias
    assert_close(conv(x, **layer_arguments(graph), hyperedge_attr=attr), expected)
