import pytest
import scipy.sparse
import torch
from torch.testing import assert_close
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToUndirected

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.operators import Walk
from torch_geometric_hmn.transforms import NeighborhoodHypergraph

# 0 + 1 -> 2 + 3 * (3), and 2 -> 0
SIGNED = torch.tensor([[-1.0, 1], [-1, 0], [1, -1], [3, 0]])
WALK = torch.tensor([[0, 0, 0.25, 0.75], [0, 0, 0.25, 0.75], [1, 0, 0, 0], [0, 0, 0, 0]])


def walk(data):
    return Walk.from_incidence(data.incidence()).operator().to_dense().float()


def reactions(product_type=("reaction", "makes", "compound")):
    graph = HeteroData()
    graph["compound"].x, graph["reaction"].x = torch.randn(4, 3), torch.randn(2, 5)
    graph["reaction"].y = torch.tensor([7, 8])
    graph["compound", "feeds", "reaction"].edge_index = torch.tensor([[0, 1, 2], [0, 0, 1]])
    products = torch.tensor([[2, 3, 0], [0, 0, 1]])
    graph[product_type].edge_index = products if product_type[0] == "compound" else products.flip(0)
    graph[product_type].edge_weight = torch.tensor([1.0, 3, 1])
    return graph


@pytest.mark.parametrize("kind", [torch.clone, torch.Tensor.to_sparse, scipy.sparse.csc_array])
def test_a_signed_matrix(kind):
    assert_close(walk(IncidenceData.from_matrix(kind(SIGNED), signed=True)), WALK)
    with pytest.raises(ValueError, match="signed=True"):
        IncidenceData.from_matrix(kind(SIGNED))


def test_pairs():
    assert_close(walk(IncidenceData.from_pairs([({0, 1}, {2: 1, 3: 3}), ([2], [0])])), WALK)
    one_sided = IncidenceData.from_pairs([([], [1]), ([0], [])], num_nodes=3)
    assert one_sided.incidence_role.tolist() == [HEAD, TAIL] and one_sided.num_hyperedges == 2
    with pytest.raises(ValueError, match=r"Hyperedge 0 is \(0, 1\)"):
        IncidenceData.from_pairs([(0, 1)])


def test_a_bipartite_graph():
    data = IncidenceData.from_hetero(graph := reactions(), "compound")
    assert_close(walk(data), WALK)
    assert data.x is graph["compound"].x and data.hyperedge_attr is graph["reaction"].x
    assert data.hyperedge_y.tolist() == [7, 8]


def test_edge_types_of_one_direction_must_be_named():
    graph = reactions(heads := ("compound", "made_by", "reaction"))
    with pytest.raises(ValueError, match="Name two of them"):
        IncidenceData.from_hetero(graph, "compound")
    tails = "compound", "feeds", "reaction"
    assert_close(walk(IncidenceData.from_hetero(graph, "compound", tails=tails, heads=heads)), WALK)
    with pytest.raises(ValueError, match="Give two of"):
        IncidenceData.from_hetero(graph, "compound", tails=tails)


def test_mirrored_edges_have_no_direction():
    graph = reactions().edge_type_subgraph([("compound", "feeds", "reaction")])
    for given in (graph, ToUndirected()(graph)):
        data = IncidenceData.from_hetero(given, "compound")
        assert data.incidence_role is None
        assert data.hyperedge_index.tolist() == [[0, 1, 2], [0, 0, 1]]


@pytest.mark.parametrize("hops", [1, 2])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_directed_graph_keeps_its_walk(hops, weighted):
    present = torch.rand(30, 30, generator=torch.Generator().manual_seed(0)) < 0.1
    present[3] = False
    matrix = present * (torch.rand(30, 30) + 0.1 if weighted else 1.0)
    graph = Data(edge_index=present.nonzero().t(), num_nodes=30)
    graph.edge_weight = matrix[present] if weighted else None
    data = NeighborhoodHypergraph(hops, directed=True)(graph)
    if hops == 2:
        matrix = matrix @ (matrix + (matrix.diagonal() == 0).diag())
    matrix = matrix if weighted else matrix.sign()
    assert_close(walk(data), (matrix / matrix.sum(1, keepdim=True)).nan_to_num())
    assert data.hyperedge_index[:, data.incidence_role == TAIL].tolist() == [[*range(30)]] * 2


def test_joining_keeps_each_walk_and_fills_in_weights():
    directed = IncidenceData.from_matrix(SIGNED, signed=True, hyperedge_names=["a", "b"])
    plain = IncidenceData.from_sets([{0, 3}], hyperedge_weight=torch.tensor([3.0]), y=torch.ones(4))
    joined = directed.join_hyperedges(plain)
    expected = WALK.clone()
    expected[3] = torch.tensor([0.5, 0, 0, 0.5])
    expected[0] = (WALK[0] + 3 * expected[3]) / 4
    assert_close(walk(joined), expected)
    assert_close(walk(plain.join_hyperedges(directed)), expected)
    assert joined.hyperedge_names == ["a", "b", "0"] and joined.y is plain.y
    assert plain.join_hyperedges(plain).incidence_role is None and plain.num_hyperedges == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"num_nodes": 3}, "2 and 3 nodes"),
        ({"node_names": ["b", "a"]}, "node_names differ"),
        ({"hyperedge_attr": torch.ones(1, 2)}, "Only one hypergraph has 'hyperedge_attr'"),
    ],
)
def test_what_cannot_be_joined(change, message):
    data = IncidenceData.from_sets([{0, 1}], node_names=["a", "b"])
    with pytest.raises(ValueError, match=message):
        data.join_hyperedges(IncidenceData.from_sets([{0, 1}], **change))


def test_a_metabolic_model_joins_plain_reactions():
    plain = IncidenceData.from_pairs([([1], [0]), ([0], [1])])
    model = IncidenceData.from_pairs(
        [([0], [1])], hyperedge_reversible=torch.tensor([True]), hyperedge_full_names=["Enolase"]
    )
    joined = plain.join_hyperedges(model)
    assert joined.hyperedge_reversible.tolist() == [False, False, True]
    assert joined.hyperedge_full_names == ["", "", "Enolase"]
