import copy

import pytest
import reference
import torch
from reference import layer_arguments, random_hypergraph, randomized
from torch.testing import assert_close
from torch_geometric.data import Batch, HeteroData
from torch_geometric.nn import Linear, to_hetero

from torch_geometric_hmn import nn

WRITES, CITES = ("author", "paper", "author"), ("author", "venue", "author")
ONE_TYPE = ["author"], [WRITES, CITES]
RATES, RATED = ("user", "rates", "item"), ("item", "rated", "user")
TWO_TYPES = ["user", "item"], [RATES, RATED]


def by_edge_type(graphs):
    given = {kind: layer_arguments(graph) for kind, graph in graphs.items()}
    keys = ("hyperedge_index", "hyperedge_weight", "incidence_weight", "incidence_role")
    return {key: {kind: given[kind].get(key) for kind in graphs} for key in keys}


def copy_of(modules, kind):
    return modules["__".join(kind)]


def two_kinds(directed=False):
    return {kind: random_hypergraph(k, directed=directed) for k, kind in enumerate(ONE_TYPE[1])}


@pytest.mark.parametrize("options", [{}, {"norm": "layer_norm", "jk": "cat", "act": "tanh"}])
def test_hgnn_sums_over_the_kinds_of_hyperedge(options):
    graphs, x = two_kinds(), torch.randn(12, 3).double()
    model = randomized(to_hetero(nn.HGNN(3, 4, 2, 2, dropout=0.5, **options), ONE_TYPE)).eval()
    rows, hidden = x, []
    for layer in range(2):
        convs = {kind: copy_of(model.convs[layer], kind) for kind in graphs}
        rows = sum(reference.hgnn(graphs[k]) @ c.lin(rows) + c.bias for k, c in convs.items())
        if options:
            hidden.append(rows := model.norms[layer]["author"](rows).tanh())
        elif layer == 0:
            rows = rows.relu()
    expected = model.lin["author"](torch.cat(hidden, 1)) if options else rows
    assert_close(model({"author": x}, **by_edge_type(graphs))["author"], expected)
    assert not model.train()({"author": x}, **by_edge_type(graphs))["author"].allclose(expected)


@pytest.mark.parametrize("directed", [False, True])
def test_hypermagnet_sums_before_its_complex_relu(directed):
    graphs, x = two_kinds(directed), torch.randn(12, 3).double()
    model = randomized(to_hetero(nn.HyperMagNet(3, 4, 2, 2, dropout=0.5), ONE_TYPE)).eval()
    z = x
    for convs in model.convs:
        z = sum(
            reference.magnetic_layer(copy_of(convs, kind), z, reference.laplacian(graph))
            for kind, graph in graphs.items()
        )
        z = z * (z.real > 0)
    expected = model.lin["author"](torch.cat([z.real, z.imag], 1))
    assert_close(model({"author": x}, **by_edge_type(graphs))["author"], expected)


def test_each_copy_learns_its_own_charge():
    whole = nn.HyperMagNet(3, 4, 2, 2, q=nn.LearnableCharge())
    model = to_hetero(whole, ONE_TYPE).double()
    model({"author": torch.randn(12, 3).double()}, **by_edge_type(two_kinds()))[
        "author"
    ].sum().backward()
    charges = [conv.q for convs in model.convs for conv in convs.values()]
    learned = {id(p) for p in model.parameters() if p.grad is not None}
    assert len(learned & {id(p) for q in charges for p in q.parameters()}) == 4
    again = copy.deepcopy(whole)
    assert again.convs[1].q is again.q and again.state_dict().keys() == whole.state_dict().keys()


def test_attention_falls_back_on_the_mean_of_the_members():
    model = to_hetero(nn.HGNN(3, 4, 1, use_attention=True, heads=2), ONE_TYPE)
    x, index = torch.randn(12, 3), by_edge_type(two_kinds())["hyperedge_index"]
    attr = {WRITES: torch.randn(int(index[WRITES][1].max()) + 1, 3)}
    expected = sum(
        copy_of(model.convs[0], kind)(x, index[kind], hyperedge_attr=attr.get(kind, "mean"))
        for kind in index
    )
    assert_close(model({"author": x}, index, hyperedge_attr=attr)["author"], expected)


class Own(torch.nn.Module):
    def __init__(self, conv):
        super().__init__()
        self.conv = conv

    def forward(self, x, hyperedge_index, incidence_weight):
        return self.conv(x, hyperedge_index, incidence_weight=incidence_weight).tanh()


LAYERS = [nn.HGNNConv, nn.HyperMagConv, nn.HNHNConv, nn.UniGINConv, nn.AllSetTransformerConv]
LAYERS += [nn.EDHNNConv]


@pytest.mark.parametrize("layer", LAYERS)
def test_own_models_keep_their_incidence_weights(layer):
    model = to_hetero(Own(layer(3, 4)), ONE_TYPE, aggr="mean").double().eval()
    x, given = torch.randn(12, 3).double(), by_edge_type(two_kinds())
    index, weight = given["hyperedge_index"], given["incidence_weight"]
    parts = [copy_of(model.conv, k)(x, index[k], incidence_weight=weight[k]) for k in index]
    assert_close(model({"author": x}, index, weight)["author"], (sum(parts) / 2).tanh())


class Complex(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.HyperMagConv(3, 4, output="complex")

    def forward(self, x, hyperedge_index):
        return nn.complex_relu(self.conv(x, hyperedge_index))


def test_own_models_may_call_the_complex_relu():
    model, x = to_hetero(Complex(), ONE_TYPE), torch.randn(12, 3)
    index = by_edge_type(two_kinds())["hyperedge_index"]
    z = sum(copy_of(model.conv, kind)(x, index[kind]) for kind in index)
    assert_close(model({"author": x}, index)["author"], z * (z.real > 0))


def ratings(users=5, items=3, item_width=4):
    graph = HeteroData()
    graph["user"].x, graph["item"].x = torch.randn(users, 2), torch.randn(items, item_width)
    graph[RATES].edge_index = (torch.rand(users, items) < 0.6).nonzero().T
    graph[RATED].edge_index = graph[RATES].edge_index.flip(0)
    return graph


@pytest.mark.parametrize("item_width", [2, 4])
@pytest.mark.parametrize("sparse", [False, True])
def test_a_target_forms_a_hyperedge_with_its_sources(item_width, sparse):
    graph = ratings(item_width=item_width)
    weight = {kind: torch.rand(graph[kind].num_edges) for kind in graph.edge_types}
    model = to_hetero(Own(nn.HGNNConv(-1, 4)), TWO_TYPES)
    x = {name: rows.to_sparse() if sparse else rows for name, rows in graph.x_dict.items()}
    out = model(x, graph.edge_index_dict, weight)

    join = torch.cat if item_width == 2 else lambda parts: torch.block_diag(*parts)
    edvw = torch.cat([torch.zeros(5, 3), torch.eye(3)])
    edvw[tuple(graph[RATES].edge_index)] = weight[RATES]
    scaled = edvw / edvw.sum(1, keepdim=True).sqrt().clamp(min=1e-9)
    conv, rows = copy_of(model.conv, RATES), join([graph["user"].x, graph["item"].x])
    expected = (scaled / edvw.sum(0)) @ scaled.T @ conv.lin(rows) + conv.bias
    assert_close(out["item"], expected[5:].tanh())


@pytest.mark.parametrize("network", [nn.HGNN, nn.HyperMagNet])
def test_a_batch_of_edge_indices_keeps_its_graphs_apart(network):
    graphs = [ratings(5, 3), ratings(2, 6)]
    model = to_hetero(network(-1, 4, 2, 2), TWO_TYPES)
    batch = Batch.from_data_list(graphs)
    together = model(batch.x_dict, batch.edge_index_dict)
    alone = [model(graph.x_dict, graph.edge_index_dict) for graph in graphs]
    for name in ("user", "item"):
        assert_close(together[name], torch.cat([out[name] for out in alone]))


class Residual(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lin, self.conv = Linear(-1, 4), nn.UniGCNIIConv(4, 4)

    def forward(self, x, hyperedge_index):
        start = self.lin(x)
        return self.conv(start.relu(), hyperedge_index, x_0=start)


def test_other_rows_of_the_nodes_are_joined_as_x_is():
    graph, model = ratings(), to_hetero(Residual(), TWO_TYPES)
    out = model(graph.x_dict, graph.edge_index_dict)["item"]
    start = torch.cat([model.lin[name](graph[name].x) for name in ("user", "item")])
    index = torch.cat([graph[RATES].edge_index, torch.tensor([[5, 6, 7], [0, 1, 2]])], dim=1)
    assert_close(out, copy_of(model.conv, RATES)(start.relu(), index, x_0=start)[5:])


def test_hyperedge_ids_do_not_pass_for_targets():
    graph = ratings()
    graph[RATES].edge_index[1, 0] = 3
    with pytest.raises(ValueError, match="name the same node type at both ends"):
        to_hetero(nn.HGNN(-1, 4, 1), TWO_TYPES)(graph.x_dict, graph.edge_index_dict)
