import copy
import pickle

import pytest
import scipy.sparse
import torch
from reference import WORKED
from torch.testing import assert_close
from torch_geometric.data import Batch, Data
from torch_geometric.data.hypergraph_data import HyperGraphData

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.transforms import MagneticLaplacian

MATRIX = torch.tensor([[1, 0, 0.5], [2, 0, 0], [5, 1, 0], [0, 3, 0], [0, 0, 4]])


def square():
    """N = M = I = 3, so that no length tells an attribute's level."""
    return IncidenceData(
        x=torch.tensor([[0.0], [1.0], [2.0]]),
        hyperedge_index=torch.tensor([[2, 0, 1], [0, 1, 2]]),
        hyperedge_weight=torch.tensor([10.0, 11, 12]),
        incidence_weight=torch.tensor([20.0, 21, 22]),
        node_names=["a", "b", "c"],
        hyperedge_names=["p", "q", "r"],
    )


def assert_same(first, second):
    assert type(first) is type(second) and set(first.keys()) == set(second.keys())
    for key, value in first.items():
        assert torch.equal(value, second[key]) if torch.is_tensor(value) else value == second[key]


@pytest.mark.parametrize(
    "build",
    [
        lambda: IncidenceData.from_sets([{0: 1, 1: 2, 2: 5}, {2: 1, 3: 3}, {0: 0.5, 4: 4}]),
        lambda: IncidenceData.from_matrix(MATRIX),
        lambda: IncidenceData.from_matrix(MATRIX.numpy()),
        lambda: IncidenceData.from_matrix(MATRIX.to_sparse_csr()),
        lambda: IncidenceData.from_matrix(scipy.sparse.csr_array(MATRIX.numpy())),
    ],
)
def test_constructors_agree(build):
    data = build()
    assert_close(data.hyperedge_index, WORKED["hyperedge_index"])
    assert_close(data.incidence_weight, WORKED["incidence_weight"].float())
    assert (data.num_nodes, data.num_hyperedges, data.num_incidences) == (5, 3, 7)


def test_unweighted_constructors_keep_empty_rows_and_columns():
    sets = IncidenceData.from_sets([{1, 0}, set()], num_nodes=3)
    assert_same(sets, IncidenceData.from_matrix(torch.tensor([[1, 0], [1, 0], [0, 0]])))
    assert sets.incidence_weight is None and sets.num_hyperedges == 2


def test_batches_shift_each_row_by_its_own_count():
    first = IncidenceData.from_sets([[0], [0, 1], [1], []])
    second = IncidenceData(hyperedge_index=torch.tensor([[0, 2], [0, 1]]))
    batch = Batch.from_data_list([first, second, first])
    assert batch.hyperedge_index[:, 4:7].tolist() == [[2, 4, 5], [4, 5, 6]]
    assert (batch.num_nodes, batch.num_hyperedges) == (7, 10)
    assert_same(batch[2], first)


@pytest.mark.parametrize("order", [1, -1])
def test_weights_on_only_some_items_are_refused(order):
    plain, weighted = IncidenceData.from_sets([[0, 1]]), IncidenceData.from_sets([{0: 1, 1: 2}])
    with pytest.raises(ValueError, match="Only some hypergraphs.*incidence_weight"):
        Batch.from_data_list([plain, weighted][::order])


def test_a_wrongly_collated_batch_is_refused():
    plain = Data(hyperedge_index=torch.tensor([[0, 0, 0], [0, 1, 2]]), num_nodes=1)
    with pytest.raises(ValueError, match="before batching"):
        MagneticLaplacian()(Batch.from_data_list([plain, plain]))


def test_upgrades_hypergraph_data():
    source = HyperGraphData(edge_index=square().hyperedge_index, edge_attr=torch.eye(3))
    data = IncidenceData.from_data(source)
    assert (data.num_nodes, data.edge_index) == (3, None)
    assert_close((data.hyperedge_index, data.hyperedge_attr), (source.edge_index, source.edge_attr))


def test_subgraph_goes_by_name():
    data = MagneticLaplacian()(square()).subgraph(torch.tensor([1, 2]))
    assert data.hyperedge_index.tolist() == [[1, 0], [0, 1]]
    assert data.x.view(-1).tolist() == [1, 2] and data.node_names == ["b", "c"]
    assert data.hyperedge_weight.tolist() == [10, 12] and data.hyperedge_names == ["p", "r"]
    assert data.incidence_weight.tolist() == [20, 22]
    assert "laplacian_index" not in data and data.validate()


def test_subgraph_with_sparse_features_and_edges():
    data = square()
    data.x, data.edge_index = data.x.to_sparse_csr(), torch.tensor([[0, 2], [1, 0]])
    data.edge_attr = torch.tensor([7, 8])
    part = data.subgraph(torch.tensor([True, False, True]))
    assert part.x.to_dense().tolist() == [[0], [2]]
    assert part.edge_index.tolist() == [[1], [0]] and part.edge_attr.tolist() == [8]


def test_hyperedge_subgraph():
    data = square().hyperedge_subgraph(torch.tensor([2, 0]))
    assert data.hyperedge_index.tolist() == [[2, 1], [1, 0]] and data.num_nodes == 3
    assert data.hyperedge_weight.tolist() == [12, 10]


def test_new_weights_drop_a_stored_laplacian_but_moving_keeps_it(device):
    data = MagneticLaplacian()(square()).to(device).clone()
    assert "laplacian_weight" in data
    data.incidence_weight = torch.ones(3)
    with pytest.raises(ValueError, match="No Laplacian is stored"):
        data.operator()


def test_saves_loads_and_copies(tmp_path):
    data = MagneticLaplacian()(square())
    torch.save(data, tmp_path / "data.pt")
    assert_same(torch.load(tmp_path / "data.pt", weights_only=True), data)
    assert_same(pickle.loads(pickle.dumps(data)), data)
    assert_same(copy.deepcopy(data), data)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"hyperedge_index": torch.tensor([[7, 0, 1], [0, 1, 2]])}, "node 7"),
        ({"incidence_weight": torch.ones(2)}, "one value per incidence"),
        ({"hyperedge_attr": torch.ones(4, 2)}, "one per hyperedge, 3 in all"),
    ],
)
def test_validate(change, message):
    data = square().update(change)
    with pytest.raises(ValueError, match=message):
        data.validate()
    with pytest.warns(UserWarning, match=message):
        assert not data.validate(raise_on_error=False)


def test_a_stored_zero_is_no_membership():
    matrix = scipy.sparse.csr_array(MATRIX.numpy())
    matrix[0, 0] = 0
    assert_same(IncidenceData.from_matrix(matrix), IncidenceData.from_matrix(matrix.toarray()))


def test_editing_weights_in_place_outdates_the_laplacian():
    data = MagneticLaplacian()(IncidenceData.from_matrix(MATRIX))
    data.incidence_weight[0] = 50
    with pytest.raises(ValueError, match="Apply MagneticLaplacian again"):
        data.operator()


def test_subgraph_leaves_class_names_and_ends_a_batch():
    data = square().update({"class_names": ["u", "v", "w"]})
    assert data.subgraph(torch.tensor([0])).class_names == ["u", "v", "w"]
    part = Batch.from_data_list([square(), square()]).subgraph(torch.tensor([0, 4]))
    assert not isinstance(part, Batch) and part.validate()
    assert part.batch.tolist() == [0, 1] and part.node_names == ["a", "b"]
