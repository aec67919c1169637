"""Files that a release wrote keep giving what they gave. Each folder here is one release's."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data

from torch_geometric_hmn import HyperedgePredictor, HyperMagClassifier, io, nn
from torch_geometric_hmn.annotation import AnnotationModel, Listing
from torch_geometric_hmn.data import IncidenceData

FIRST, SECOND = (Path(__file__).parent / release for release in ("0.1.0", "0.2.0"))
NETWORKS = {
    "hgnn": lambda: nn.HGNN(6, 4, 2, 3),
    "hypermagnet": lambda: nn.HyperMagNet(6, 4, 2, 3),
    "hypermagnet-scalar": lambda: nn.HyperMagNet(6, 4, 2, 3, q=nn.LearnableCharge()),
    "hypermagnet-matrix": lambda: nn.HyperMagNet(6, 4, 2, 3, q=nn.ChargeMatrix()),
    "hypermagnet-matrix-bounded": lambda: nn.HyperMagNet(
        6, 4, 2, 3, q=nn.ChargeMatrix(), tolerance=0.02
    ),
    "conv-real": lambda: nn.HyperMagConv(6, 3),
}


@pytest.fixture(scope="module")
def given():
    return {name: torch.tensor(values) for name, values in np.load(FIRST / "inputs.npz").items()}


def assert_as_released(result, name, folder=FIRST):
    expected = torch.tensor(np.load(folder / "expected.npz")[name])
    assert_close(result.to(expected.dtype), expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("kind", ["dense", "words", "featureless", "multi-label", "directed"])
def test_classifier(kind, given):
    data = IncidenceData(given["x"], given["index"], given["w"], given["edvw"])
    data.num_nodes = len(data.x)
    if kind == "words":
        data.x = given["words"].to_sparse_csr()
    elif kind == "directed":
        data.incidence_role = given["role"]
    elif kind == "featureless":
        del data.x
        data.node_names = [f"n{i}" for i in range(data.num_nodes)]
        data.hyperedge_names = [f"e{i}" for i in range(data.num_hyperedges)]
    model = HyperMagClassifier.load(FIRST / f"{kind}.hmn")
    assert_as_released(model.predict_proba(data), f"{kind}.hmn")


@pytest.mark.parametrize("name", NETWORKS)
def test_network(name, given):
    model = NETWORKS[name]().eval()
    model.load_state_dict(torch.load(FIRST / f"{name}.pt"))
    out = model(given["x"], given["index"], given["w"], incidence_weight=given["edvw"])
    assert_as_released(out, f"{name}.pt")


@pytest.mark.parametrize("method", ["walks", "plain"])
def test_hopfield(method, given):
    model = nn.HopfieldMultiCategory(method=method)
    model.load_state_dict(torch.load(FIRST / f"hopfield-{method}.pt"))
    out = model.predict(given["y"], given["edges"], given["mask"], category=given["category"])
    assert_as_released(out, f"hopfield-{method}.pt")


@pytest.mark.parametrize("name", ["data-exact.pt", "data-bounded.pt"])
def test_data_with_a_laplacian(name):
    data = torch.load(FIRST / name)
    assert_as_released(torch.view_as_real(data.operator() @ data.x), name)


def test_hif():
    data = io.read_hif(FIRST / "directed.hif.json")
    node, hyperedge = data.hyperedge_index
    columns = [
        [int(data.node_names[i][1:]) for i in node],
        [int(data.hyperedge_names[i][1:]) for i in hyperedge],
        data.incidence_weight.tolist(),
        data.incidence_role.tolist(),
        data.hyperedge_weight[hyperedge].tolist(),
    ]
    assert_as_released(torch.tensor(sorted(zip(*columns))), "directed.hif.json")


@pytest.mark.parametrize("kind", ["dense", "featureless", "directed"])
def test_classifier_of_format_2(kind, given):
    data = IncidenceData(given["x"], given["index"], given["w"], given["edvw"])
    data.num_nodes = len(data.x)
    if kind == "featureless":
        del data.x
    elif kind == "directed":
        data.incidence_role = given["role"]
    model = HyperMagClassifier.load(SECOND / f"{kind}.hmn")
    assert_as_released(model.predict_proba(data), f"{kind}.hmn", SECOND)
    assert_as_released(model.validation_proba, f"{kind}.hmn validation", SECOND)


@pytest.mark.parametrize("kind", ["featureless", "directed"])
def test_hyperedge_predictor(kind, given):
    data = IncidenceData(None, given["index"], given["w"], given["edvw"], num_nodes=len(given["x"]))
    candidates = IncidenceData.from_sets([[0, 1, 2], [3, 7], [2, 5, 8, 13]])
    if kind == "directed":
        data.x, data.incidence_role = given["x"], given["role"]
        candidates = IncidenceData.from_pairs([([0], [1, 2]), ([3], [7]), ([2, 5], [8, 13])])
    model = HyperedgePredictor.load(SECOND / f"predictor-{kind}.hmn")
    scores = model.predict_proba(data, candidates), model.rank_members(data, candidates).probability
    assert_as_released(torch.column_stack(scores), f"predictor-{kind}.hmn", SECOND)


def test_hopfield_with_its_settings(given):
    model = nn.HopfieldMultiCategory()
    model.load_state_dict(torch.load(SECOND / "hopfield.pt"))
    out = model.predict(given["y"], given["edges"], given["mask"], category=given["category"])
    assert_as_released(out, "hopfield.pt", SECOND)


def test_annotation_model(given):
    names = [f"n{i}" for i in range(len(given["y"]))]
    network = Data(edge_index=given["edges"], node_names=names, num_nodes=len(names))
    table = AnnotationModel.load(SECOND / "annotation.hmn").predict(network, listing=Listing(top=5))
    expected = pd.read_csv(SECOND / "annotation.csv")
    assert table["node"].tolist() == expected["node"].tolist()
    assert table["probability"].tolist() == pytest.approx(
        expected["probability"].tolist(), abs=1e-3
    )


def test_data_with_its_laplacians_source():
    data = torch.load(SECOND / "data.pt")
    assert_as_released(torch.view_as_real(data.operator() @ data.x), "data-exact.pt")
    data.incidence_weight[0] += 1
    with pytest.raises(ValueError, match="edited after"):
        data.operator()
