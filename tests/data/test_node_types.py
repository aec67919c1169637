import pytest
import torch
from torch_geometric.data import Batch, HeteroData
from torch_geometric.transforms import ToUndirected

from torch_geometric_hmn import transforms as T
from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.data.node_types import append_named_nodes
from torch_geometric_hmn.loader import HypergraphNeighborLoader

TYPES = ["user", "item", "tag"]


def posts(counts=(6, 9, 4), num_posts=30):
    graph = HeteroData()
    graph["post"].x = torch.randn(num_posts, 2)
    for width, (name, count) in enumerate(zip(TYPES, counts), 1):
        graph[name].x = torch.randn(count, width)
        members = torch.randint(count, (num_posts,))
        graph[name, "in", "post"].edge_index = torch.stack([members, torch.arange(num_posts)])
    return graph


def typed(**sizes):
    return IncidenceData.from_hetero(posts(**sizes), TYPES)


def types_of_members(data):
    node, hyperedge = data.hyperedge_index
    return [sorted(data.node_type[node[hyperedge == k]].tolist()) for k in hyperedge.unique()]


@pytest.mark.parametrize("mirrored", [False, True])
def test_it_is_laid_out_as_by_to_homogeneous(mirrored, device):
    graph = posts().to(device)
    graph["user"].y = torch.arange(6, device=device)
    graph["user"].train_mask = torch.ones(6, dtype=torch.bool, device=device)
    data = IncidenceData.from_hetero(ToUndirected()(graph) if mirrored else graph, TYPES)
    assert data.node_type.device == data.x.device and data.node_type_names == TYPES
    data, graph = data.cpu(), graph.cpu()
    flat = graph.to_homogeneous()  # the 30 posts come first
    assert data.hyperedge_index.equal(flat.edge_index - torch.tensor([[30], [0]]))
    assert data.node_type.equal(flat.node_type[30:] - 1) and data.incidence_role is None
    for key in ("x", "y", "train_mask"):
        assert data[key].equal(flat[key][30:])
    assert data.hyperedge_attr.equal(graph["post"].x)


def test_the_list_sets_the_order_and_what_a_type_lacks_is_filled_in():
    graph = posts((2, 1, 2))
    graph["user"].x, graph["user"].node_names = torch.eye(2).to_sparse_csr(), ["ann", "bob"]
    del graph["tag"].x
    graph["tag"].num_nodes = 2
    graph.y = torch.tensor([7])
    data = IncidenceData.from_hetero(graph, ["tag", "user"])
    assert data.subgraph(torch.tensor([1, 2])).y.tolist() == [7]
    assert data.node_names == ["tag:0", "tag:1", "user:ann", "user:bob"]
    assert data.x.to_dense().tolist() == [[0, 0], [0, 0], [1, 0], [0, 1]]
    assert types_of_members(data) == [[0, 1]] * 30


def test_edges_give_members_and_directions():
    graph, one = HeteroData(), torch.tensor([[0], [0]])
    graph["drug"].num_nodes, graph["cell"].num_nodes, graph["trial"].num_nodes = 2, 1, 1
    first, second = ("drug", "first", "trial"), ("drug", "second", "trial")
    graph[first].edge_index, graph[second].edge_index = one, torch.tensor([[1], [0]])
    graph[second].edge_weight = torch.tensor([4.0])
    graph["trial", "on", "cell"].edge_index = one
    data = IncidenceData.from_hetero(graph, ["drug", "cell"])
    assert data.hyperedge_index[0].tolist() == [0, 1, 2]
    assert data.incidence_weight.tolist() == [1, 4, 1]
    assert data.incidence_role.tolist() == [TAIL, TAIL, HEAD]
    heads = [first, ("trial", "on", "cell")]
    named = IncidenceData.from_hetero(graph, ["drug", "cell"], tails=second, heads=heads)
    assert named.hyperedge_index[0, named.incidence_role == HEAD].tolist() == [0, 2]
    assert IncidenceData.from_hetero(graph, ["drug"]).incidence_role is None


def test_doubts_about_a_graph_are_named():
    graph = posts()
    with pytest.raises(ValueError, match="none can be the hyperedges"):
        IncidenceData.from_hetero(graph, [*TYPES, "post"])
    graph["city"].num_nodes = 1
    graph["user", "at", "city"].edge_index = torch.tensor([[0], [0]])
    assert IncidenceData.from_hetero(graph, TYPES).num_hyperedges == 30
    with pytest.raises(ValueError, match=r"Each of \['post', 'city'\] could be the hyperedges"):
        IncidenceData.from_hetero(graph, ["user"])
    graph["user", "in", "post"].edge_index[0, 0] = 6
    with pytest.raises(ValueError, match="names node 6 of 'user', which has 6"):
        IncidenceData.from_hetero(graph, TYPES)


def test_types_survive_subsets_batches_and_files(tmp_path):
    small, large = typed(counts=(1, 1, 1), num_posts=3), typed()
    part = small.subgraph(torch.tensor([2, 0]))
    assert (part.node_type.tolist(), part.node_type_names) == ([2, 0], TYPES)
    batch = Batch.from_data_list([small, large])
    assert types_of_members(batch) == [[0, 1, 2]] * 33
    torch.save(batch[1], tmp_path / "data.pt")
    again = torch.load(tmp_path / "data.pt", weights_only=True)
    assert again.node_type.equal(large.node_type) and again.node_type_names == TYPES
    with pytest.raises(ValueError, match="one id would mean two types"):
        Batch.from_data_list([small, IncidenceData.from_hetero(posts(), TYPES[::-1])])


def test_hyperedges_that_become_nodes_get_a_type_of_their_own():
    star = T.StarExpansion()(typed(counts=(1, 1, 1), num_posts=2))
    assert star.node_type.tolist() == [0, 1, 2, 3, 3]
    assert star.node_type_names == [*TYPES, "hyperedge"]
    items = [IncidenceData.from_sets([[0, 1]], node_type=torch.tensor([0, k])) for k in (0, 1)]
    assert T.StarExpansion()(Batch.from_data_list(items)).node_type.tolist() == [0, 0, 2, 0, 1, 2]


def test_new_nodes_get_the_type_in_their_name():
    data = typed(counts=(1, 1, 1)).update({"node_names": ["user:a", "item:a", "tag:a"]})
    append_named_nodes(data, [*data.node_names, "item:b"])
    assert data.node_type.tolist() == [0, 1, 2, 1]


@pytest.mark.parametrize("kind", ["uniform", "degree", "neighbours"])
def test_false_hyperedges_have_the_types_of_true_ones(kind):
    data = typed()
    data = data.subgraph(torch.randperm(data.num_nodes))
    true = {frozenset(column) for column in data.hyperedge_index[0].view(3, -1).T.tolist()}
    for part in T.RandomHyperedgeSplit(negatives=kind, seed=0)(data):
        assert part.node_type.equal(data.node_type) and part.candidates.node_type_names == TYPES
        assert types_of_members(part.candidates) == [[0, 1, 2]] * part.candidates.num_hyperedges
        assert part.candidates.hyperedge_label.mean() == 0.5
    node, hyperedge = part.candidates.hyperedge_index
    for k, label in enumerate(part.candidates.hyperedge_label.tolist()):
        assert (frozenset(node[hyperedge == k].tolist()) in true) == label


@pytest.mark.parametrize("subgraph", [False, True])
def test_sampled_batches_keep_the_types(subgraph):
    data = typed()
    seeds = {"input_hyperedges": torch.arange(4), "batch_size": 2}
    for batch in HypergraphNeighborLoader(data, [2], subgraph=subgraph, **seeds):
        assert batch.node_type.equal(data.node_type[batch.n_id])
        assert batch.node_type_names == batch.candidates.node_type_names == TYPES
        assert types_of_members(batch.candidates) == [[0, 1, 2]] * 2
