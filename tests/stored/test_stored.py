"""Files that a release wrote keep giving what they gave. Each folder here is one release's.

``expected.npz`` has what each file gave, under its name. ``details.npz`` has further results.
"""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from torch_geometric_hmn import HyperedgePredictor, HyperMagClassifier, HyperMagRegressor, io, nn
from torch_geometric_hmn.annotation import AnnotationModel
from torch_geometric_hmn.data import IncidenceData

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.npz"))
SECOND = Path(__file__).parent / "0.2.0"
NETWORKS = {
    "hgnn": lambda: nn.HGNN(6, 4, 2, 3),
    "hgnn-attention": lambda: nn.HGNN(6, 4, 2, 3, use_attention=True, norm="layer_norm", jk="cat"),
    "hypermagnet": lambda: nn.HyperMagNet(6, 4, 2, 3),
    "hypermagnet-scalar": lambda: nn.HyperMagNet(6, 4, 2, 3, q=nn.LearnableCharge()),
    "hypermagnet-matrix": lambda: nn.HyperMagNet(6, 4, 2, 3, q=nn.ChargeMatrix()),
    "hypermagnet-matrix-bounded": lambda: nn.HyperMagNet(
        6, 4, 2, 3, q=nn.ChargeMatrix(), tolerance=0.02
    ),
    "hypermagnet-step": lambda: nn.HyperMagNet(6, 4, 2, 3, q=nn.LearnableCharge(), phase="step"),
    "hypermagnet-attention": lambda: nn.HyperMagNet(
        6, 4, 2, 3, use_attention=True, norm="batch_norm"
    ),
    "conv-real": lambda: nn.HyperMagConv(6, 3),
    "hnhn": lambda: nn.HNHNConv(6, 3, alpha=-1.0, beta=-0.5),
    "unigin": lambda: nn.UniGINConv(6, 3),
    "allset": lambda: nn.AllSetTransformerConv(6, 4, heads=2),
}
CLASSIFIERS = ("dense", "words", "featureless", "multi-label", "directed")


@pytest.fixture(scope="module")
def given():
    return {name: torch.tensor(values) for name, values in np.load(SECOND / "inputs.npz").items()}


def hypergraph(given, kind):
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
    return data


def classify(path, given):
    return HyperMagClassifier.load(path).predict_proba(hypergraph(given, path.stem))


def regress(path, given):
    model = HyperMagRegressor.load(path)
    data = hypergraph(given, path.stem.removeprefix("regressor-"))
    return torch.stack([model.predict(data), *model.predict_interval(data)])


def run_network(path, given):
    model = NETWORKS[path.stem]().eval()
    model.load_state_dict(torch.load(path))
    return model(given["x"], given["index"], given["w"], incidence_weight=given["edvw"])


def run_hopfield(path, given):
    # The first release did not store the method.
    model = nn.HopfieldMultiCategory(method="plain" if "plain" in path.stem else "walks")
    model.load_state_dict(torch.load(path))
    predict = model.predict_proba if "calibrated" in path.stem else model.predict
    return predict(given["y"], given["edges"], given["mask"], category=given["category"])


def apply_laplacian(path, given):
    data = torch.load(path)
    return torch.view_as_real(data.operator() @ data.x)


def score_shifted_hyperedges(path, given):
    data = hypergraph(given, path.stem.removeprefix("predictor-"))
    node, hyperedge = data.hyperedge_index
    shifted = torch.stack([(node + 1) % data.num_nodes, hyperedge])
    candidates = IncidenceData(None, shifted, num_nodes=data.num_nodes)
    candidates.incidence_role = data.get("incidence_role")
    return HyperedgePredictor.load(path).predict_proba(data, candidates)


def rank_a_pool(path, given):
    """Half of the hyperedges are reversible, and the nodes have types."""
    data = hypergraph(given, "directed")
    data.node_type = torch.arange(data.num_nodes) % 2
    data.hyperedge_reversible = torch.arange(data.num_hyperedges) % 2 == 0
    pool = IncidenceData.from_pairs([([k % 9, 20], [10 + k % 7]) for k in range(60)])
    model = HyperedgePredictor.load(path)
    return torch.stack([model.predict_proba(data, pool, kind) for kind in (None, "degree")]).log()


def annotate(path, given):
    table = AnnotationModel.load(path).predict(io.read_edges(path.with_name("network.csv")))
    scores = table.sort_values(["class", "node"])[["probability", "score"]]
    return torch.tensor(scores.to_numpy(float))


def list_incidences(path, given):
    data = io.read_hif(path)
    node, hyperedge = data.hyperedge_index
    columns = [
        [int(data.node_names[i][1:]) for i in node],
        [int(data.hyperedge_names[i][1:]) for i in hyperedge],
        data.incidence_weight.tolist(),
        data.incidence_role.tolist(),
        data.hyperedge_weight[hyperedge].tolist(),
    ]
    return torch.tensor(sorted(zip(*columns)))


USE_OF_FILE = {
    **{f"{kind}.hmn": classify for kind in CLASSIFIERS},
    **{f"{name}.pt": run_network for name in NETWORKS},
    **{f"hopfield-{form}.pt": run_hopfield for form in ("walks", "plain", "calibrated")},
    **{f"data-{form}.pt": apply_laplacian for form in ("exact", "bounded", "step")},
    **{f"predictor-{kind}.hmn": score_shifted_hyperedges for kind in ("dense", "directed")},
    **{f"regressor-{kind}.hmn": regress for kind in ("dense", "featureless")},
    "predictor-pool.hmn": rank_a_pool,
    "annotation.hmn": annotate,
    "directed.hif.json": list_incidences,
}
STORED = [folder / name for folder in RELEASES for name in np.load(folder / "expected.npz")]


def assert_as_released(result, path, table="expected.npz"):
    expected = torch.tensor(np.load(path.with_name(table))[path.name])
    assert_close(result.to(expected.dtype), expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_file_gives_what_it_gave(path, given):
    assert_as_released(USE_OF_FILE[path.name](path, given), path)


@pytest.mark.parametrize("name", [*(f"0.2.0/{kind}" for kind in CLASSIFIERS), "0.3.0/dense"])
def test_a_classifier_keeps_its_validation(name):
    path = SECOND.parent / f"{name}.hmn"
    assert_as_released(HyperMagClassifier.load(path).validation_proba, path, "details.npz")


def test_a_predictor_without_features_ranks_members_as_it_did(given):
    path = SECOND / "predictor-featureless.hmn"
    data = IncidenceData(None, given["index"], given["w"], given["edvw"], num_nodes=len(given["x"]))
    candidates = IncidenceData.from_sets([[0, 1, 2], [3, 7], [2, 5, 8, 13]])
    model = HyperedgePredictor.load(path)
    scores = model.predict_proba(data, candidates), model.rank_members(data, candidates).probability
    assert_as_released(torch.column_stack(scores), path, "details.npz")


def test_a_predictor_of_version_1_ignores_what_it_ignored(given, tmp_path):
    HyperedgePredictor.load(SECOND / "predictor-directed.hmn").save(tmp_path / "again.hmn")
    model, data = HyperedgePredictor.load(tmp_path / "again.hmn"), hypergraph(given, "directed")
    expected = model.predict_proba(data, data, model.default_kinds)
    data.hyperedge_reversible = torch.ones(data.num_hyperedges, dtype=torch.bool)
    assert "neighbours" not in model.default_kinds and model.predict_proba(data, data).equal(
        expected
    )


def test_an_annotation_model_of_version_2_keeps_its_calls_and_sources():
    path = SECOND.parent / "0.3.0" / "annotation.hmn"
    model, network = AnnotationModel.load(path), io.read_edges(SECOND / "network.csv")
    table = model.predict(network, features=torch.eye(7)[torch.arange(network.num_nodes) % 7])
    scores = table.sort_values(["class", "node"])[["probability", "score"]]
    assert_as_released(torch.tensor(scores.to_numpy(float)), path, "annotation.npz")
    assert model.sources["source"].tolist() == ["network", "shared features"]


def test_hopfield_keeps_its_settings(given):
    path = SECOND / "hopfield-plain.pt"
    model = nn.HopfieldMultiCategory()
    model.load_state_dict(torch.load(path))
    out = model.predict(given["y"], given["edges"], given["mask"], category=given["category"])
    assert_as_released(out, path)


def test_data_keeps_its_laplacians_source():
    data = torch.load(SECOND / "data-exact.pt")
    data.incidence_weight[0] += 1
    with pytest.raises(ValueError, match="edited after"):
        data.operator()
