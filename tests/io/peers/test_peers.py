import pytest
import torch

from torch_geometric_hmn import io
from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData


@pytest.fixture(params=[False, True], ids=["undirected", "directed"])
def data(request):
    data = IncidenceData.from_sets(
        [{0: 1, 1: 2, 2: 5}, {2: 1, 3: 3}, {0: 0.5, 4: 4}, {}],
        hyperedge_weight=torch.tensor([2.0, 3, 4, 5]),
        node_names=["a", "NA", "007", "d", "e", "alone"],
        hyperedge_names=["x", "y", "z", "empty"],
    )
    if request.param:
        data.incidence_role = torch.tensor([TAIL, HEAD, HEAD, TAIL, HEAD, TAIL, HEAD]).char()
    return data


def contents(data):
    roles = data.get("incidence_role", torch.zeros(data.num_incidences)).tolist()
    cells = zip(*data.hyperedge_index.tolist(), data.incidence_weight.tolist(), roles)
    return (
        sorted(data.node_names),
        dict(zip(data.hyperedge_names, data.hyperedge_weight.tolist())),
        sorted((data.node_names[n], data.hyperedge_names[e], w, r) for n, e, w, r in cells),
    )


def test_xgi(data):
    pytest.importorskip("xgi")
    peer = io.to_xgi(data)
    assert peer.edges.members("x") == {"a", "NA", "007"}
    assert peer.edges.attrs("weight").aslist() == [2, 3, 4, 5]
    if "incidence_role" in data:
        assert (peer.edges.tail("y"), peer.edges.head("y")) == ({"007"}, {"d"})
    back = io.from_xgi(peer)
    assert contents(back) == contents(data) and back.node_names == data.node_names


def test_native_xgi():
    xgi = pytest.importorskip("xgi")
    peer = xgi.Hypergraph([[1, (2, 3)], [1, "b"]])
    peer.set_edge_attributes({1: {"weight": 2.5, "colour": "red"}})
    data = io.from_xgi(peer)
    assert sorted(data.node_names) == ["(2, 3)", "1", "b"]
    assert data.hyperedge_weight.tolist() == [1, 2.5] and data.incidence_weight is None
    assert io.to_xgi(data).edges[1] == {"weight": 2.5, "colour": "red"}


def test_hypernetx(data):
    pytest.importorskip("hypernetx")
    peer = io.to_hypernetx(data)
    assert set(peer.edges["x"]) == {"a", "NA", "007"}
    assert (peer.edges["y"].weight, peer.incidences["x", "007"].weight) == (3, 5)
    back = io.from_hypernetx(peer)
    assert contents(back) == contents(data) and back.node_names == data.node_names


def test_native_hypernetx():
    hypernetx = pytest.importorskip("hypernetx")
    peer = hypernetx.Hypergraph(
        {"x": {1: {"weight": 2}, 2: {"weight": 3}}, "y": {2: {"weight": 4}}}
    )
    expected = [("1", "x", 2, 0), ("2", "x", 3, 0), ("2", "y", 4, 0)]
    assert contents(io.from_hypernetx(peer)) == (["1", "2"], {"x": 1, "y": 1}, expected)
    assert io.from_hypernetx(peer.restrict_to_edges(["y"])).node_names == ["2"]


def test_repeated_incidences_add_up():
    pytest.importorskip("hypernetx")
    data = IncidenceData.from_sets([[0, 0, 1]], incidence_weight=torch.tensor([1.0, 2, 4]))
    assert io.from_hypernetx(io.to_hypernetx(data)).incidence_weight.tolist() == [3, 4]


def test_dhg(data):
    pytest.importorskip("dhg")
    lost = "incidence_weight" + " or incidence_role" * ("incidence_role" in data)
    with pytest.raises(ValueError, match=f"cannot hold {lost}: .*`allow_loss=True`"):
        io.to_dhg(data)
    peer = io.to_dhg(data, allow_loss=True)
    assert peer.e == ([(0, 1, 2), (2, 3), (0, 4)], [2, 3, 4])
    back = io.from_dhg(peer)
    assert torch.equal(back.hyperedge_index, data.hyperedge_index)
    assert (back.num_nodes, back.hyperedge_weight.tolist()) == (6, [2, 3, 4])
    assert io.to_dhg(IncidenceData.from_sets([[1, 2], [2, 1]])).e == ([(1, 2)], [2])


def test_dhg_is_refused_only_what_would_be_lost():
    dhg = pytest.importorskip("dhg")
    assert io.to_dhg(IncidenceData.from_sets([{0: 1, 1: 1}])).e == ([(0, 1)], [1])
    with pytest.raises(ValueError, match="cannot hold incidence_role"):
        io.to_dhg(IncidenceData.from_pairs([([0], [1])]))
    with pytest.raises(TypeError, match="DiGraph would lose"):
        io.from_dhg(dhg.DiGraph(2, [(1, 0)]))


@pytest.mark.parametrize("library", ["xgi", "hypernetx"])
def test_further_attributes_come_back(data, library):
    pytest.importorskip(library)
    data.hyperedge_time = torch.tensor([2**60 + 1, 2, 3, 4])
    data.hyperedge_reversible = torch.tensor([True, False, False, True])
    data.hyperedge_score = torch.tensor([0.1, 0.2, 0.3, 1])
    data.metadata = {"name": "small", "year": 2020}
    back = getattr(io, f"from_{library}")(getattr(io, f"to_{library}")(data))
    for key in ("hyperedge_time", "hyperedge_reversible", "hyperedge_score"):
        assert back[key].dtype == data[key].dtype and torch.equal(back[key], data[key])
    assert back.metadata == data.metadata


def test_xgi_has_no_attributes_of_incidences(data):
    pytest.importorskip("xgi")
    data.incidence_y = torch.arange(7)
    with pytest.raises(ValueError, match="'incidence_y': use write_hif.*`allow_loss=True`"):
        io.to_xgi(data)
    assert contents(io.from_xgi(io.to_xgi(data, allow_loss=True))) == contents(data)
    assert io.from_hif_dict(io.to_hif_dict(data)).incidence_y.tolist() == list(range(7))


def test_a_missing_id_is_no_name():
    xgi = pytest.importorskip("xgi")
    with pytest.raises(ValueError, match="nan is an id"):
        io.from_xgi(xgi.Hypergraph([[1, float("nan")]]))


def weights_by_edge(data):
    return [
        data.incidence_weight[data.hyperedge_index[1] == e].tolist()
        for e in range(data.num_hyperedges)
    ]


def exported(released=False):
    peer = io.to_xgi(IncidenceData.from_sets([{1: 10, 2: 20}, {2: 30, 3: 40}]))
    for node in peer.nodes if released else ():
        del peer.nodes[node]["incidence_key"]
    return peer


def test_edvw_follow_their_nodes_through_edits_in_xgi(data):
    xgi = pytest.importorskip("xgi")
    peer = exported()
    for _ in range(2):
        assert weights_by_edge(io.from_xgi(peer.cleanup())) == [[10, 20], [30, 40]]
    peer.remove_node(0)
    peer = xgi.convert_labels_to_integers(peer, "old")
    peer.add_node_to_edge(1, "new")
    assert weights_by_edge(io.from_xgi(peer)) == [[20], [30, 40, 1]]
    peer.remove_node(1)
    peer.add_node_to_edge(1, 3)  # the key of the node that has just gone
    with pytest.raises(ValueError, match="earlier node"):
        io.from_xgi(peer)

    back = io.from_xgi(xgi.convert_labels_to_integers(io.to_xgi(data)))
    back.node_names, back.hyperedge_names = data.node_names, data.hyperedge_names
    assert contents(back) == contents(data)
    assert "node_records" not in io.from_xgi(io.to_xgi(data))


def test_edvw_that_may_be_another_node_s_are_refused():
    xgi = pytest.importorskip("xgi")
    swapped = exported()
    swapped.double_edge_swap(1, 3, 0, 1)
    permuted = xgi.Hypergraph()
    permuted.add_nodes_from([1, 0])
    permuted.add_edge([0, 1], incidence_weight={0: 10, 1: 20})
    renamed = [xgi.convert_labels_to_integers(permuted, name) for name in ("label", "old")]
    for peer in (swapped, exported().dual(), exported(released=True).cleanup(), *renamed):
        with pytest.raises(ValueError, match="incidence_weight"):
            io.from_xgi(peer)


def test_xgi_objects_without_keys():
    pytest.importorskip("xgi")
    peer = exported(released=True)
    assert weights_by_edge(io.from_xgi(peer)) == [[10, 20], [30, 40]]
    peer.cleanup()
    peer.set_node_attributes(peer.nodes.attrs("label").asdict(), "incidence_key")
    assert weights_by_edge(io.from_xgi(peer)) == [[10, 20], [30, 40]]


def test_the_order_from_hypernetx():
    hypernetx = pytest.importorskip("hypernetx")
    groups = {name: [f"{name}{i}" for i in (3, 1, 2)] for name in "qwertyuiop"}
    peer = hypernetx.Hypergraph(groups)
    peer.nodes["p2"].colour = "red"
    data = io.from_hypernetx(peer)
    assert data.node_names == list(peer.nodes) and data.hyperedge_names == list(peer.edges)
    pairs = [(data.hyperedge_names[e], data.node_names[n]) for n, e in data.hyperedge_index.T]
    assert pairs == list(peer.incidences)

    data = IncidenceData.from_sets([[3, 0], [], [2, 0]])
    back = io.from_hypernetx(io.to_hypernetx(data))
    assert (back.node_names, back.hyperedge_names) == (list("0123"), list("012"))
