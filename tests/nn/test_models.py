import pytest
import reference
import torch
from reference import WORKED, layer_arguments, randomized
from torch.testing import assert_close
from torch_geometric.nn import GCN

from torch_geometric_hmn.nn import HGNN, HyperMagNet


class Dense(torch.nn.Module):
    def __init__(self, conv):
        super().__init__()
        self.conv = conv

    def forward(self, x, edge_index, edge_weight):
        return reference.hgnn(WORKED) @ self.conv.lin(x) + self.conv.bias


OPTIONS = [
    {},
    {"out_channels": 2, "act": "elu", "act_kwargs": {"alpha": 0.5}},
    {"out_channels": 2, "norm": "batch_norm", "act_first": True},
    {"norm": "graph_norm", "jk": "last", "act": None},
    {"out_channels": 2, "norm": "layer_norm", "jk": "cat", "act": torch.tanh},
    {"out_channels": 2, "jk": "max"},
    {"jk": "lstm"},
]


@pytest.mark.parametrize("options", OPTIONS)
def test_options_mean_what_they_do_in_basic_gnn(options):
    ours, theirs = randomized(HGNN(3, 4, 3, **options)), GCN(3, 4, 3, **options).double()
    shared = {key: value for key, value in ours.state_dict().items() if not key.startswith("convs")}
    assert not theirs.load_state_dict(shared, strict=False).unexpected_keys
    theirs.convs = torch.nn.ModuleList(map(Dense, ours.convs))
    x, batch = torch.randn(5, 3).double(), torch.tensor([0, 0, 0, 1, 1])
    assert_close(ours(x, **layer_arguments(WORKED), batch=batch), theirs(x, None, batch=batch))


@pytest.mark.parametrize("options", OPTIONS)
def test_the_magnetic_network_takes_the_same_options(options):
    model = HyperMagNet(3, 4, 2, dropout=0.1, **options)
    out = model(torch.randn(5, 3), WORKED["hyperedge_index"])
    out.square().sum().backward()
    assert out.shape == (5, options.get("out_channels", 4))
    assert all(parameter.grad is not None for parameter in model.parameters())


def test_its_norm_and_activation_see_both_parts():
    model, x = (
        randomized(HyperMagNet(3, 4, 2, 2, act="tanh", norm="layer_norm", jk="cat")),
        torch.randn(5, 3).double(),
    )
    z, hidden = x, []
    for conv, norm in zip(model.convs, model.norms):
        z = reference.magnetic_layer(conv, z, reference.laplacian(WORKED))
        hidden.append(norm(torch.cat([z.real, z.imag], 1)).tanh())
        z = torch.complex(*hidden[-1].chunk(2, 1))
    assert_close(model(x, **layer_arguments(WORKED)), model.lin(torch.cat(hidden, 1)))


@pytest.mark.parametrize("kind", [HGNN, HyperMagNet])
@pytest.mark.parametrize("options", [{}, {"norm": "batch_norm", "jk": "lstm"}])
def test_a_batch_of_features(kind, options):
    model, x, index = kind(3, 4, 2, 2, **options), torch.randn(3, 5, 3), WORKED["hyperedge_index"]
    assert_close(model(x, index), torch.stack([model(item, index) for item in x]))
