"""Following a message of the data, the transforms or the loader gives what the user meant."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Batch, Data, HeteroData

from torch_geometric_hmn import io
from torch_geometric_hmn import transforms as T
from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.loader import HypergraphNeighborLoader

SETS = [[0, 1, 2], [2, 3]]
INDEX = torch.tensor([[0, 1, 2, 2, 3], [0, 0, 0, 1, 1]])


def says(advice):
    return pytest.raises((ValueError, TypeError), match=advice)


def example(**attributes):
    return IncidenceData.from_sets(SETS, **attributes)


def chain(**attributes):
    return IncidenceData.from_sets([[k, k + 1, k + 2] for k in range(10)], **attributes)


def first_batch(*args, **kwargs):
    return next(iter(HypergraphNeighborLoader(*args, **kwargs)))


def test_sets_in_other_forms():
    with says(r"pass its values\(\)"):
        IncidenceData.from_sets(dict(enumerate(SETS)))
    assert IncidenceData.from_sets(dict(enumerate(SETS)).values()).hyperedge_index.equal(INDEX)

    masks = [[True, True, True, False], [False, False, True, True]]
    with says("pass the transpose to from_matrix"):
        IncidenceData.from_sets(masks)
    assert IncidenceData.from_matrix(torch.tensor(masks).t()).hyperedge_index.equal(INDEX)

    with says("use io.read_table on a data frame"):
        IncidenceData.from_sets([list("abc"), list("cd")])
    frame = pd.DataFrame({"node": list("abccd"), "hyperedge": list("pppqq")})
    assert io.read_table(frame).hyperedge_index.equal(INDEX)

    with says(r"such as \(\[0\], \[1, 2\]\)"):
        IncidenceData.from_pairs([(0, [1, 2])])
    assert IncidenceData.from_pairs([([0], [1, 2])]).incidence_role.tolist() == [TAIL, HEAD, HEAD]


def test_matrices():
    matrix = torch.tensor([[-2.0], [1.0]])
    with says("pass signed=True"):
        IncidenceData.from_matrix(matrix)
    with says("Leave it out"):
        IncidenceData.from_matrix(matrix, signed=True, num_hyperedges=2)
    data = IncidenceData.from_matrix(matrix, signed=True)
    assert data.incidence_role.tolist() == [TAIL, HEAD] and data.incidence_weight.tolist() == [2, 1]


@pytest.mark.parametrize("weighted", [False, True])
def test_bipartite_graphs(weighted):
    graph, there, back = HeteroData(), ("user", "in", "club"), ("club", "has", "user")
    graph["user"].num_nodes, graph["club"].num_nodes = 4, 2
    graph[there].edge_index, graph[back].edge_index = INDEX, INDEX.flip(0)
    if weighted:
        graph[back].edge_weight = torch.arange(1.0, 6)
    else:
        graph["user", "left", "club"].edge_index = INDEX[:, :1]
    with says(r"Use one of \['user', 'club'\]"):
        IncidenceData.from_hetero(graph, "users")
    with says("as 'tails' and 'heads', or keep one with data.edge_type_subgraph"):
        IncidenceData.from_hetero(graph, "user")
    with says("Give two of"):
        IncidenceData.from_hetero(graph, "user", tails=there)
    directed = IncidenceData.from_hetero(graph, "user", tails=there, heads=back)
    assert directed.incidence_role.tolist() == [TAIL] * 5 + [HEAD] * 5
    one = IncidenceData.from_hetero(graph.edge_type_subgraph([there]), "user")
    assert one.hyperedge_index.equal(INDEX) and one.incidence_role is None


def test_joining():
    with says("state 'num_nodes'"):
        example().join_hyperedges(IncidenceData.from_sets([[0, 1]]))
    other = IncidenceData.from_sets([[0, 1]], num_nodes=4, hyperedge_y=torch.tensor([7]))
    with says("Set it on both, or delete it"):
        example().join_hyperedges(other)
    joined = example(hyperedge_y=torch.arange(2)).join_hyperedges(other)
    assert joined.hyperedge_y.tolist() == [0, 1, 7]
    with says("Join the hypergraphs before batching"):
        Batch.from_data_list([other]).join_hyperedges(other)
    assert Batch.from_data_list([joined, joined]).num_hyperedges == 6
    del other.hyperedge_y
    assert example().join_hyperedges(other).hyperedge_index[1].tolist() == [0, 0, 0, 1, 1, 2, 2]

    with says("Put the same nodes in one order"):
        example(node_names=list("abcd")).join_hyperedges(example(node_names=list("dcba")))
    reordered = example(node_names=list("dcba")).subgraph(torch.tensor([3, 2, 1, 0]))
    joined = example(node_names=list("abcd")).join_hyperedges(reordered)
    assert joined.hyperedge_index[0, 5:].tolist() == [3, 2, 1, 1, 0]


def test_batching():
    plain = Data(hyperedge_index=INDEX, num_nodes=4)
    with says("Call IncidenceData.from_data on each before batching"):
        T.DegreeEDVW()(Batch.from_data_list([plain, plain]))
    batch = T.DegreeEDVW()(Batch.from_data_list([IncidenceData.from_data(plain)] * 2))
    assert batch.hyperedge_index[1].tolist() == [0, 0, 0, 1, 1, 2, 2, 2, 3, 3]
    with says(r"Use its to_data_list\(\)"):
        T.negative_hyperedges(batch)
    assert T.negative_hyperedges(batch.to_data_list()[1]).hyperedge_index[0].max() < 4
    batch.incidence_weight = batch.incidence_weight[:3]
    with says("edit the hypergraphs before batching"):
        T.DegreeEDVW()(batch)

    weighted = example(hyperedge_weight=torch.tensor([2.0, 3.0]))
    with says(r"Set it on all of them \(missing weights are 1\)"):
        Batch.from_data_list([example(), weighted])
    batch = Batch.from_data_list([example(hyperedge_weight=torch.ones(2)), weighted])
    assert batch.hyperedge_weight.tolist() == [1, 1, 2, 3]


def test_subgraphs():
    kept = torch.tensor([2, 3])
    with says("Store it as a mask, give it another name if it holds no ids, or delete it"):
        example(seed_idx=torch.tensor([3])).subgraph(kept)
    assert example(seed_mask=torch.arange(4) == 3).subgraph(kept).seed_mask.tolist() == [0, 1]
    assert example(seed=torch.tensor([3])).subgraph(kept).seed.tolist() == [3]

    data = example(hyperedge_label_index=INDEX)
    with says("Delete it first"):
        data.hyperedge_subgraph([1])
    del data.hyperedge_label_index
    assert data.hyperedge_subgraph([1]).hyperedge_index[0].tolist() == [2, 3]

    train = T.RandomHyperedgeSplit()(chain())[0]
    with says("Take the subgraph before the split, or delete it first"):
        train.subgraph(range(9))
    assert T.RandomHyperedgeSplit()(chain().subgraph(range(9)))[0].candidates.num_nodes == 9
    del train.candidates
    assert train.subgraph(range(9)).num_nodes == 9


def test_stored_laplacians():
    data = example(incidence_weight=torch.arange(1.0, 6))
    with says("Apply the MagneticLaplacian transform first"):
        data.operator()
    data = T.MagneticLaplacian()(data)
    data.incidence_weight[0] = 9
    with says("Apply MagneticLaplacian again"):
        data.operator()
    fresh = example(incidence_weight=torch.tensor([9.0, 2, 3, 4, 5]))
    again, expected = (T.MagneticLaplacian()(d).operator() @ torch.eye(4) for d in (data, fresh))
    assert again.equal(expected)

    items = [T.MagneticLaplacian(q, phase="step")(fresh) for q in (0.1, 0.2)]
    with says("Store all at one q"):
        Batch.from_data_list(items).operator()
    batch = Batch.from_data_list([T.MagneticLaplacian(0.1, phase="step")(item) for item in items])
    both = batch.operator() @ torch.eye(8)
    torch.testing.assert_close(both[4:, 4:], items[0].operator() @ torch.eye(4))


def test_building_hyperedges():
    points = Data(pos=torch.tensor([[0.0], [1.0], [5.0]]))
    with says("build hyperedges with a transform"):
        T.DegreeEDVW()(points)
    with says("use KNNHypergraph"):
        T.NeighborhoodHypergraph()(points)
    with says("Name its points with 'attr'"):
        T.KNNHypergraph(2)(points)
    assert T.KNNHypergraph(2, attr="pos")(points).hyperedge_index[0].tolist() == [0, 1, 1, 0, 2, 1]
    points.batch = torch.zeros(2).long()
    with says("or delete it"):
        T.KNNHypergraph(2, attr="pos")(points)
    del points.batch
    points.pos[0] = np.nan
    with says("drop those nodes"):
        T.KNNHypergraph(2, attr="pos")(points)
    built = T.KNNHypergraph(2, attr="pos")(Data(pos=points.pos[1:]))
    assert built.hyperedge_index[0].tolist() == [0, 1, 1, 0]

    path = Data(edge_index=torch.tensor([[0, 1], [1, 2]]), num_nodes=3)
    with says("Drop 'include_center'"):
        T.NeighborhoodHypergraph(include_center=False, directed=True)
    assert T.NeighborhoodHypergraph(directed=True)(path).incidence_role.sum() == 3 * TAIL + 2 * HEAD
    with says("Lower 'num_hops', or raise 'max_incidences'"):
        T.NeighborhoodHypergraph(2, max_incidences=5)(path)
    assert T.NeighborhoodHypergraph(1, max_incidences=5)(path).num_incidences == 5
    assert T.NeighborhoodHypergraph(2, max_incidences=9)(path).num_incidences == 6


def test_other_transforms():
    with says("Use StarExpansion, or drop the largest hyperedges"):
        T.CliqueExpansion(max_edges=5)(example())
    assert T.StarExpansion()(example()).num_edges == 10
    assert T.CliqueExpansion(max_edges=5)(example().hyperedge_subgraph([1])).num_edges == 2

    with says("apply TfidfEDVW or DegreeEDVW first"):
        T.StdHyperedgeWeight()(example())
    for weigh in (T.TfidfEDVW(), T.DegreeEDVW()):
        edvw = weigh(example()).incidence_weight
        expected = torch.stack([part.std(correction=0) for part in edvw.split([3, 2])])
        weight = T.StdHyperedgeWeight()(weigh(example())).hyperedge_weight
        torch.testing.assert_close(weight, expected)

    with says("Make it a tensor, or give 'attr_name'"):
        T.MagneticEigenmap(1, attr_name=None)(example(x=np.eye(4)))
    assert T.MagneticEigenmap(1, attr_name=None)(example(x=torch.eye(4))).x.shape == (4, 6)
    assert T.MagneticEigenmap(1, attr_name="pe")(example(x=np.eye(4))).pe.shape == (4, 2)


def test_splitting():
    with says("Call it 'hyperedge_y'"):
        T.RandomHyperedgeSplit()(chain(hyperedge_label=torch.arange(10)))
    asked = T.RandomHyperedgeSplit()(chain(hyperedge_y=torch.arange(10)))[2].candidates
    assert asked.hyperedge_y.equal(asked.hyperedge_id)

    with says("Change the shares, or set one to 0"):
        T.RandomHyperedgeSplit(0.01)(chain())
    assert T.RandomHyperedgeSplit(0)(chain())[0].num_hyperedges == 8
    with says("a count as an int"):
        T.RandomHyperedgeSplit(3.0)
    assert T.RandomHyperedgeSplit(3)(chain())[0].num_hyperedges == 5

    with says("datetime64 values, none of them missing, as 'hyperedge_time'"):
        T.RandomHyperedgeSplit(time_attr="time")(chain(time=torch.arange(10)))
    dated = chain(hyperedge_time=np.arange(10).astype("M8[D]"))
    test = T.RandomHyperedgeSplit(time_attr="hyperedge_time")(dated)[2]
    assert test.candidates.hyperedge_id[:2].tolist() == [8, 9]

    with says("Give an IncidenceData"):
        T.negative_hyperedges(SETS)
    with says("Set 'incidence_role'"):
        T.negative_hyperedges(example(), "reversed")
    role = torch.tensor([TAIL, HEAD, HEAD, TAIL, HEAD])
    false = T.negative_hyperedges(example(incidence_role=role), "reversed")
    assert (false.incidence_role == TAIL).equal(role == HEAD)


def test_the_loader():
    data = example(y=torch.tensor([0, 1, 2, 2]), incidence_weight=torch.ones(5).requires_grad_())
    with says("Detach it"):
        first_batch(data, [2])
    data = data.detach()
    with says("Give a list with a count per layer"):
        first_batch(data, 2)
    with says("With subgraph=True it may be a pair"):
        first_batch(data, [(1, 3)])
    assert first_batch(data, [(1, 3)], subgraph=True).n_id.sort().values.tolist() == [0, 1, 2]
    with says("Pass 'transform', not 'collate_fn'"):
        first_batch(data, [2], collate_fn=lambda batch: batch.batch_size)
    assert first_batch(data, [2], transform=lambda batch: batch.batch_size, batch_size=3) == 3
    with says("holds the labels"):
        first_batch(data, [2], data.y)
    with says("Leave out 'input_nodes'"):
        first_batch(data, [2], [0], input_hyperedges=[1])
    with says("Use the data's ids"):
        first_batch(data, [2], input_hyperedges=IncidenceData.from_sets([[2, 9]]))
    for seeds in ([1], IncidenceData.from_sets([[2, 3]])):
        assert first_batch(data, [2], input_hyperedges=seeds).n_id[:2].tolist() == [2, 3]
