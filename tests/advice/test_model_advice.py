"""Following a message of the classifier, HoMCat or annotation gives what the user meant."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.utils import to_dense_adj, to_undirected

from torch_geometric_hmn import HyperMagClassifier, io
from torch_geometric_hmn.annotation import annotate
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets import species_network
from torch_geometric_hmn.nn import HopfieldMultiCategory
from torch_geometric_hmn.operators import HGNNOperator
from torch_geometric_hmn.reports import validation_report

Y, MASK = torch.arange(24) % 3, torch.arange(24) >= 12
NETWORK = species_network(60, 3)
GIVEN = {"y": NETWORK.y, "edge_index": NETWORK.edge_index, "mask": NETWORK.train_mask}


def says(advice):
    return pytest.raises((ValueError, RuntimeError), match=advice)


def example(**attributes):
    sets = [range(k, 24, 3) for k in range(3)]
    return IncidenceData.from_sets(sets, **{"y": Y, "x": torch.eye(3)[Y], **attributes})


def fit(data, mask=MASK, groups=None, **settings):
    return HyperMagClassifier(max_epochs=5, **settings).fit(data, mask, groups)


def assert_learned(model, data):
    assert model.validation_mask.equal(MASK) and model.predict(data).equal(Y)


@pytest.mark.parametrize(
    "y",
    [Y, Y % 2, Y == 1, Y.float(), torch.where(MASK, Y, -1), torch.eye(3)[Y]],
    ids=["ids", "two classes", "booleans", "floats", "some unknown", "matrix"],
)
def test_labels_in_place_of_the_mask(y):
    for data, mask in ((example(y=y), y), (example(y=y), y.numpy()), (example(y=None), y)):
        with says("(Labels|They) go in data.y") as refusal:
            fit(data, mask)
        assert "unique" not in str(refusal.value) and ".bool()" not in str(refusal.value)
    assert fit(example(y=y), MASK).validation_mask.equal(MASK)


@pytest.mark.parametrize("labels", [Y[MASK], Y[MASK] % 2, ["a", "b"] * 12])
def test_other_labels_in_place_of_the_mask(labels):
    with says("Labels go in data.y.*Pass booleans of shape"):
        fit(example(), labels)


def test_masks():
    data = example()
    with says(r"pass torch.as_tensor\(mask\).bool\(\)"):
        fit(data, MASK.long().tolist())
    assert_learned(fit(data, torch.as_tensor(MASK.long().tolist()).bool()), data)
    with says("ids once"):
        fit(data, [12, *range(12, 24)])
    assert_learned(fit(data, range(12, 24)), data)
    with says("Mark the labelled nodes"):
        fit(data, MASK & False)
    with says("put nodes of every class in the mask"):
        fit(data, [0, 3])
    with says("set data.train_mask"):
        fit(data, None)
    assert_learned(fit(example(train_mask=MASK), None), data)


def test_named_and_missing_labels():
    data = example(y=[None] * 12 + list("cab") * 4)
    with says("ids, names = pandas.Series") as refusal:
        fit(data)
    exec(str(refusal.value).partition(" use ")[2], {"pandas": pd, "torch": torch, "data": data})
    with says("leave unlabelled nodes out of the mask"):
        fit(data, range(24))
    model = fit(data, data.y >= 0)
    assert [model.class_names[i] for i in model.predict(data)] == list("cab") * 8
    assert validation_report(model, data).accuracy.value == 1

    with says("Number the classes consecutively from 0"):
        fit(example(y=Y * 10**8))
    assert_learned(fit(example(y=(Y * 10**8).unique(return_inverse=True)[1])), example())


def test_groups_and_settings():
    groups = [*range(23), None]
    with says("Give it a group of its own"):
        fit(example(), groups=groups)
    assert len(fit(example(), groups=[*groups[:-1], "own"]).validation_groups.unique()) == 12
    with says("Give a number, and learn_q=True"):
        fit(example(), q="learn")
    with says("Call fit"):
        HyperMagClassifier().predict(example())
    assert_learned(fit(example(), q=0.25, learn_q=True), example())


def test_features():
    data = example(feature_names=list("aab"))
    data.x[0, 0] = np.inf
    with says("NaN if there is none"):
        fit(data)
    data.x[0, 0] = np.nan
    model = fit(data)
    with says("Give data.x the same columns"):
        model.predict(example(x=None))
    with says("Give it the same columns"):
        model.predict(example(feature_names=list("xyz")))
    with says("in their fitted order"):
        model.predict(example(feature_names=list("aba")))
    assert_learned(model, example(feature_names=list("aab")))
    with says("or None"):
        fit(example(x=torch.ones(24, 0)))
    assert_learned(fit(example(x=None)), example(x=None))


def test_homcat_s_labels():
    ids = NETWORK.y.long().argmax(1)
    with says("holds the labels"):
        HopfieldMultiCategory()(ids, NETWORK.edge_index, ids)
    expected = HopfieldMultiCategory()(**GIVEN | {"y": ids})
    unknown = torch.where(NETWORK.train_mask, ids, -1)
    with says("leave unlabelled nodes out of 'mask'"):
        HopfieldMultiCategory()(unknown, NETWORK.edge_index)
    with says("Class ids must be integers"):
        HopfieldMultiCategory()(**GIVEN | {"y": ids.float()})
    assert HopfieldMultiCategory()(unknown, NETWORK.edge_index, unknown >= 0).equal(expected)
    with says("pass 'num_classes'"):
        HopfieldMultiCategory()(ids, NETWORK.edge_index, [])
    assert HopfieldMultiCategory()(ids, NETWORK.edge_index, [], num_classes=3).eq(-1).all()


def test_homcat_s_edges():
    edges = NETWORK.edge_index.unique(dim=1)
    given, weight = GIVEN | {"edge_index": edges}, 1.0 + edges.sum(0) % 3
    model, some = HopfieldMultiCategory(), (edges[0] < edges[1]) | (edges.sum(0) % 2 == 0)
    with says(r"to_undirected\(edge_index, edge_weight, reduce='mean'\)"):
        model(**given | {"edge_index": edges[:, some]}, edge_weight=weight[some])
    mended, mended_weight = to_undirected(edges[:, some], weight[some], reduce="mean")
    expected = model(**given, edge_weight=weight)
    assert_close(model(**given | {"edge_index": mended}, edge_weight=mended_weight), expected)

    matrix = to_dense_adj(edges, edge_attr=weight, max_num_nodes=len(NETWORK.y))[0]
    with says("Leave out 'edge_weight'"):
        model(**given | {"edge_index": matrix}, edge_weight=weight)
    assert_close(model(**given | {"edge_index": matrix}), expected)
    kind = edges.sum(0) % 2
    with says("a CSR or coalesced COO matrix"):
        model(**given | {"edge_index": matrix}, edge_type=kind)
    by_kind = model(**given | {"edge_index": matrix.to_sparse_csr()}, edge_type=kind)
    assert_close(by_kind, model(**given, edge_weight=weight, edge_type=kind))

    with says("pass normalize=False"):
        model(**given, edge_weight=weight - 1.5)
    assert HopfieldMultiCategory(normalize=False)(**given, edge_weight=weight - 1.5).std() > 0


def test_homcat_s_hypergraphs():
    index, model = example().hyperedge_index, HopfieldMultiCategory()
    expected = model(Y, mask=MASK, hyperedge_index=index)
    matrix = torch.eye(3)[Y].to_sparse()
    with says("pass an incidence matrix as 'hyperedge_index'"):
        model(Y, matrix, MASK)
    assert_close(model(Y, mask=MASK, hyperedge_index=matrix), expected)
    with says("Pass 'hyperedge_index' too"):
        model(Y, mask=MASK, hyperedge_weight=torch.ones(3))
    with says("Build it with num_nodes=24"):
        model(Y, HGNNOperator.from_incidence(index, num_nodes=25), MASK)
    with says("Build it with normalization='sym'"):
        model(Y, HGNNOperator.from_incidence(index, normalization="rw"), MASK)
    operator = HGNNOperator.from_incidence(index, num_nodes=24, normalization="sym")
    with says("Leave the others out"):
        model(Y, mask=MASK, hyperedge_index=operator, hyperedge_weight=torch.ones(3))
    assert_close(model(Y, mask=MASK, hyperedge_index=operator), expected)


def test_homcat_s_state():
    with says("need method='plain'"):
        HopfieldMultiCategory(threshold="category")
    given = GIVEN | {"category": NETWORK.category, "edge_type": NETWORK.edge_type}
    model = HopfieldMultiCategory(threshold="category", method="plain").fit(**given)
    state, restored = model.state_dict(), HopfieldMultiCategory(normalize=False)
    with says("load a state_dict"):
        restored.predict()
    restored.load_state_dict(state)
    with says("Leave 'normalize' out when you load them"):
        restored.predict(**given)
    restored = HopfieldMultiCategory()
    with says("Cast only its floats"):
        restored.load_state_dict({key: value.float() for key, value in state.items()})
    restored.load_state_dict(
        {k: v.float() if v.is_floating_point() else v for k, v in state.items()}
    )
    with says("Pass the labels and the network, as for fit"):
        restored.predict()
    with says("Pass 'category', as in fit"):
        restored.predict(**GIVEN)
    with says("Pass 'edge_type' and 'category' as in fit"):
        restored.predict(**GIVEN, category=NETWORK.category)
    assert_close(restored.predict(**given), model.predict())

    given["category"] = torch.where(NETWORK.train_mask, NETWORK.category, 7)
    with says("Fit on a network that has it; its nodes need no labels"):
        model.predict(**given)
    assert model.fit(**given).predict(**given).isfinite().all()

    with pytest.warns(UserWarning, match="a higher 'max_sweeps'"):
        HopfieldMultiCategory(method="plain", max_sweeps=1)(**GIVEN)
    model = HopfieldMultiCategory(method="plain", max_sweeps=50)
    model(**GIVEN)
    assert model.dynamics.converged.all()


def test_annotation():
    names, (row, col) = np.array(NETWORK.node_names), NETWORK.edge_index.numpy()
    edges = pd.DataFrame({"source": names[row], "target": names[col]})[row < col]
    network = io.read_edges(edges)
    members = sorted({*names[NETWORK.y[:, 0].numpy()]} & {*network.node_names})
    table = pd.DataFrame({"node": members, "term": "t"})
    with says("none is left to rank"):
        annotate(network, io.read_terms(network.node_names, network))
    with says("Read them with this network"):
        annotate(network, io.read_terms(table, network.node_names[::-1], unlisted="negative"))
    terms = io.read_terms(table, network.node_names, unlisted="negative")
    study = annotate(network, terms)
    assert study.classes["chance"][0] == pytest.approx(len(members) / network.num_nodes)

    signed = Data(**network.to_dict() | {"edge_weight": -torch.ones(network.num_edges)})
    with says("take the weights' absolute values"):
        annotate(signed, terms)
    signed.edge_weight = signed.edge_weight.abs()
    pd.testing.assert_frame_equal(annotate(signed, terms).classes, study.classes)

    expected, of_kinds = study.model.predict(network), edges.assign(kind="binds")
    with says("read it with `kind=False`"):
        study.model.predict(io.read_edges(of_kinds))
    pd.testing.assert_frame_equal(
        study.model.predict(io.read_edges(of_kinds, kind=False)), expected
    )
    model = annotate(io.read_edges(of_kinds), terms).model
    with says("rename it if it is one of those"):
        model.predict(io.read_edges(edges.assign(kind="Binds")))
    pd.testing.assert_frame_equal(model.predict(io.read_edges(of_kinds)), expected)

    with says("name them alike"):
        model.predict(network, io.read_terms(table.assign(term="T"), network.node_names))
    renamed = io.read_edges("x" + edges)
    with says("give this network's labels too"):
        model.predict(renamed)
    own = io.read_terms(
        table.assign(node="x" + table.node), renamed.node_names, unlisted="negative"
    )
    assert model.predict(renamed, own)["node"].tolist() == [f"x{n}" for n in expected["node"]]
