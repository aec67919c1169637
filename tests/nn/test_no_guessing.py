"""Inputs whose meaning is unclear, or whose parts disagree."""

import numpy as np
import pytest
import reference
import scipy.sparse
import torch
from reference import WORKED, randomized
from torch.testing import assert_close
from torch_geometric.data import Batch, Data, HeteroData, InMemoryDataset

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.nn import HGNN, HGNNConv, HNHNConv, HyperMagConv, HyperMagNet
from torch_geometric_hmn.operators import HGNNOperator, Incidence, MagneticOperator
from torch_geometric_hmn.transforms import (
    AddSingletonHyperedges,
    KNNHypergraph,
    MagneticEigenmap,
    MagneticLaplacian,
    StarExpansion,
)

INDEX, EDVW, X = WORKED["hyperedge_index"], WORKED["incidence_weight"].float(), torch.eye(5)


def cycle():
    role = torch.tensor([TAIL, HEAD] * 3)
    return IncidenceData.from_sets([[0, 1], [1, 2], [2, 0]], incidence_role=role, x=torch.eye(3))


@pytest.mark.parametrize(
    "call",
    [
        lambda: HGNNConv(5, 2)(X, INDEX, EDVW),
        lambda: HyperMagConv(5, 2)(X, INDEX, EDVW.clone().requires_grad_()),
        lambda: HGNN(5, 2, 2, 2, cached=True)(X, INDEX, EDVW),
        lambda: MagneticOperator.from_incidence(INDEX, EDVW),
        lambda: IncidenceData(X, INDEX, EDVW).incidence(),
        lambda: MagneticLaplacian()(IncidenceData(X, INDEX, EDVW)),
    ],
)
def test_edvw_in_the_place_of_hyperedge_weights(call):
    with pytest.raises(ValueError, match="incidence_weight=.*num_edges=7"):
        call()


def test_stating_the_count_settles_it():
    conv = HGNNConv(5, 2)
    assert_close(conv(X, INDEX, EDVW, num_edges=7), conv(X, INDEX, EDVW[:3]))
    assert IncidenceData(X, INDEX, EDVW, num_hyperedges=7).incidence().num_edges == 7


@pytest.mark.parametrize(
    "kind, given, operator",
    [
        (HyperMagConv, {"q": 0.25}, {"q": 0.0}),
        (HyperMagConv, {"tolerance": 0.0}, {"tolerance": 0.01}),
        (HyperMagConv, {"tolerance": 0.01}, {"tolerance": 0.0}),
        (HGNNConv, {"normalization": "sym"}, {"normalization": "rw"}),
        (HGNNConv, {"normalization": "rw"}, {"normalization": "sym"}),
    ],
)
def test_a_given_setting_must_agree_with_the_operator(kind, given, operator):
    built = (HGNNOperator if kind is HGNNConv else MagneticOperator).from_incidence(
        **WORKED, **operator
    )
    model = HGNN if kind is HGNNConv else HyperMagNet
    for module in (kind(5, 2, **given), model(5, 2, 2, 2, **given)):
        with pytest.raises(ValueError, match=f"layer has {next(iter(given))}="):
            module(X, built)
    silent, agreeing = kind(5, 2), kind(5, 2, **operator)
    agreeing.load_state_dict(silent.state_dict())
    assert_close(silent(X, built), agreeing(X, built))


def test_a_batch_stored_at_two_charges():
    items = [MagneticLaplacian(q)(cycle()) for q in (0.1, 0.25)]
    batch, conv = Batch.from_data_list(items), HyperMagConv(3, 2)
    assert_close(
        conv(batch.x, batch.operator()), torch.cat([conv(d.x, d.operator()) for d in items])
    )
    with pytest.raises(ValueError, match="several values of q"):
        HyperMagConv(3, 2, 0.25)(batch.x, batch.operator())


@pytest.mark.parametrize("settings", [{}, {"tolerance": 0.01}, {"phase": "step"}])
@pytest.mark.parametrize(
    "edit",
    [
        lambda data: data.incidence_role.neg_(),
        lambda data: data.hyperedge_index[0].copy_(torch.tensor([0, 2, 2, 1, 1, 0])),
    ],
)
def test_edits_that_keep_the_degrees_outdate_the_laplacian(settings, edit):
    data = MagneticLaplacian(**settings)(cycle())
    data.operator()
    edit(data)
    with pytest.raises(ValueError, match="edited after"):
        data.operator()


@pytest.mark.parametrize("tolerance", [0.0, 0.01])
def test_likewise_in_data_that_recorded_only_its_degrees(tolerance):
    data = MagneticLaplacian(tolerance=tolerance)(cycle())
    for key in ("source_index", "source_values", "tolerance", "phase", "normalization"):
        del data[f"laplacian_{key}"]
    data.laplacian_degree = torch.ones(3)
    data.operator()
    data.incidence_role.neg_()
    with pytest.raises(ValueError, match="edited after"):
        data.operator()


@pytest.mark.parametrize("settings", [{}, {"tolerance": 0.01}, {"phase": "step"}])
def test_an_item_without_a_head_is_the_same_alone_and_in_a_batch(settings):
    item = IncidenceData.from_sets(
        [[0, 1]], incidence_role=torch.tensor([TAIL] * 2), x=torch.randn(2, 3)
    )
    batch, conv = Batch.from_data_list([item, cycle()]), HyperMagConv(3, 2, **settings)
    expected = conv(batch.x, batch.incidence())[:2]
    assert_close(conv(item.x, item.incidence()), expected)
    assert_close(conv(item.x, MagneticLaplacian(**settings)(item).operator()), expected)


def test_a_data_set_hands_out_its_index():
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate([cycle(), cycle()])
    assert_close(
        dataset.hyperedge_index, torch.cat([cycle().hyperedge_index + 3 * i for i in (0, 1)], 1)
    )
    assert_close(dataset[1].hyperedge_index, cycle().hyperedge_index)


def test_attributes_that_hold_node_ids():
    data = IncidenceData(X, INDEX, train_idx=torch.tensor([4, 0, 2]))
    assert data.subgraph(torch.tensor([2, 3, 4])).train_idx.tolist() == [2, 0]
    assert Batch.from_data_list([data, data]).train_idx.tolist() == [4, 0, 2, 9, 5, 7]
    data.pair_index = torch.tensor([[0], [4]])
    with pytest.raises(ValueError, match="'pair_index' may hold ids"):
        data.subgraph(torch.tensor([2, 3, 4]))


def test_a_scipy_incidence_goes_to_the_features(device):
    matrix = scipy.sparse.coo_array((EDVW.double().numpy(), tuple(INDEX.numpy())))
    conv, x = randomized(HGNNConv(5, 2)), X.double()
    expected = reference.hgnn({**WORKED, "hyperedge_weight": None}) @ conv.lin(x) + conv.bias
    assert_close(conv.to(device)(x.to(device), matrix).cpu(), expected)
    with pytest.raises(ValueError, match="3 columns for 4 hyperedges"):
        conv(x.to(device), matrix, num_edges=4)


@pytest.mark.parametrize("given", [{"num_nodes": 9}, {"incidence_weight": torch.ones(2)}])
def test_a_matrix_does_not_overrule_an_argument(given):
    matrix = 2 * torch.eye(2)
    with pytest.raises(ValueError, match=f"already sets '{next(iter(given))}'"):
        IncidenceData.from_matrix(matrix, **given)
    assert IncidenceData.from_matrix(matrix, num_nodes=2).num_nodes == 2


@pytest.mark.parametrize("there", [None, torch.tensor([1.0, 2.0])])
def test_mirrored_edge_types_must_agree_on_their_weights(there):
    graph, index = HeteroData(), torch.tensor([[0, 1], [0, 0]])
    graph["author"].num_nodes, graph["paper"].num_nodes = 2, 1
    writes, written = graph["author", "writes", "paper"], graph["paper", "by", "author"]
    writes.edge_index, writes.edge_weight = index, there
    written.edge_index, written.edge_weight = index.flip(0, 1), torch.tensor([5.0, 1.0])
    with pytest.raises(ValueError, match="edge_weight differ"):
        IncidenceData.from_hetero(graph, "author")
    writes.edge_weight = torch.tensor([1.0, 5.0])
    assert IncidenceData.from_hetero(graph, "author").incidence_weight.tolist() == [1, 5]


def test_ids_of_all_nodes_and_arrays_of_names_in_a_star():
    names = {"node_names": np.array(["a", "b"]), "hyperedge_names": np.array(["e", "f"])}
    data = IncidenceData.from_sets([[0, 1], [1]], train_idx=torch.tensor([1, 0]))
    assert StarExpansion()(data).train_idx.tolist() == [1, 0]
    assert StarExpansion()(data.update(names)).node_names == ["a", "b", "e", "f"]


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: IncidenceData.from_sets([0, 1, 2]), "ids for each hyperedge"),
        (lambda: IncidenceData.from_sets({0: [0, 1]}), "pass its values"),
        (lambda: Incidence(INDEX, incidence_weight=EDVW * 1j), "Give it real numbers"),
        (lambda: IncidenceData.from_sets(X.bool()), "not booleans"),
        (lambda: IncidenceData(np.ones((4, 1)), INDEX, num_nodes=5).validate(), "'x' has 4 rows"),
        (lambda: KNNHypergraph(2, "pos")(Data(X, pos=X[:3])), "'pos' has 3 rows"),
        (lambda: MagneticEigenmap(1.5), "whole number"),
        (lambda: MagneticEigenmap(1, attr_name=None)(IncidenceData(X.numpy(), INDEX)), "a tensor"),
        (lambda: HyperMagConv(5, 2, output="complex")(X, INDEX, unwound="input"), "'unwound' is"),
        (lambda: Incidence(INDEX, dtype=torch.long), "Use torch.float32"),
        (lambda: HGNNConv(5, 2, True)(X, INDEX, None, EDVW), "'hyperedge_attr' has shape"),
        (lambda: HGNNConv(5, 2, True)(X, INDEX, None, torch.ones(7, 3, 5)), "is a batch"),
    ],
)
def test_input_of_the_wrong_kind(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_array_of_weights_is_refused_after_a_good_call_too():
    conv = HGNNConv(5, 2, cached=True)
    conv(X, INDEX)
    with pytest.raises(ValueError, match="Pass a tensor"):
        conv(X, INDEX, np.ones(3))


def test_a_backward_pre_hook_on_the_linear_map_runs():
    conv, calls = HGNNConv(5, 2, use_attention=True), []
    conv.lin.register_full_backward_pre_hook(lambda *_: calls.append(1))
    x, attr = (torch.randn(rows, 5, requires_grad=True) for rows in (5, 3))
    conv(x, INDEX, None, attr).sum().backward()
    assert len(calls) == 3  # the messages, and the scores of nodes and of hyperedges


def test_the_total_of_a_mask_is_a_count():
    assert Incidence(INDEX).total(EDVW > 0, "hyperedge").tolist() == [3, 2, 2]


def test_complex_points_keep_their_imaginary_part():
    points = Data(torch.tensor([0, 9j, 1, 1 + 9j]))
    assert KNNHypergraph(2)(points).hyperedge_index[0, 1::2].tolist() == [2, 3, 0, 1]


def test_labelled_pairs_are_not_rows_of_edges_or_hyperedges():
    pairs, labels = torch.tensor([[0, 1, 3], [0, 1, 1]]), torch.tensor([7, 8, 9])
    data = IncidenceData(X, INDEX, edge_index=torch.tensor([[0, 1], [1, 4]]), edge_label=labels)
    assert data.subgraph(torch.tensor([0, 1])).edge_label.tolist() == [7, 8, 9]
    data.hyperedge_label_index = pairs
    assert_close(AddSingletonHyperedges(all_nodes=True)(data).hyperedge_label_index, pairs)
    with pytest.raises(ValueError, match="'hyperedge_label_index' may hold ids"):
        data.hyperedge_subgraph(torch.tensor([1]))


def test_settings_that_would_be_lost_or_give_nan():
    with pytest.raises(ValueError, match="Give 'norm' too"):
        HGNN(4, 4, 2, norm_kwargs={"eps": 0.1})
    for alpha in (float("nan"), 1e4):
        with pytest.raises(ValueError, match="Keep both within"):
            HNHNConv(4, 4, alpha=alpha)
