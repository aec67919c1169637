"""With another default device, each call gives what it gives without, where its input is."""

import pytest
import torch
from torch.testing import assert_close

from torch_geometric_hmn import HyperMagClassifier, datasets, io
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.nn import HopfieldMultiCategory
from torch_geometric_hmn.nn.models import cross_validate, rank_candidates


def assert_unaffected(call, device, **tolerance):
    expected = call()
    # Without a second device, one that holds no values shows up any tensor that strays onto it.
    torch.set_default_device("meta" if str(device) == "cpu" else device)
    try:
        result = call()
    finally:
        torch.set_default_device(None)
    assert_close(result, expected, equal_nan=True, **tolerance)


def tensors(data):
    return {key: value for key, value in data.items() if isinstance(value, torch.Tensor)}


@pytest.fixture(params=["host", "device"])
def home(request, device):
    return "cpu" if request.param == "host" else device


@pytest.mark.parametrize(
    "make",
    [
        lambda: tensors(datasets.direction_task(20)),
        lambda: tensors(datasets.species_network(20, 2)),
        lambda: tensors(datasets.hebbian_network(30)),
        lambda: datasets.separable_points(50).merged(2),
        lambda: datasets.random_split(10, (0.5, 0.5)),
        lambda: datasets.noisy_label_features(torch.arange(3, device="cpu")),
    ],
)
def test_generated_data(make, device):
    assert_unaffected(make, device)


def test_data_sets(device, tmp_path):
    for name, text in zip(datasets.CongressBills.sources, ["1,2\n2,3", "1\n1\n2", "1 a\n2 b"]):
        (tmp_path / name).write_text(text)
    options = {"raw_dir": tmp_path, "force_reload": True}
    assert_unaffected(lambda: tensors(datasets.CongressBills(tmp_path, **options)[0]), device)


@pytest.mark.parametrize("peer", ["hif_dict", "xgi", "hypernetx", "dhg"])
def test_conversions(peer, device):
    if peer != "hif_dict":
        pytest.importorskip(peer)
    data = IncidenceData.from_sets([{0: 0.1, 1: 2}, {1: 3, 2: 4}]).to(device)
    there, back = getattr(io, f"to_{peer}"), getattr(io, f"from_{peer}")
    options = {"allow_loss": True} if peer == "dhg" else {}
    assert_unaffected(lambda: tensors(back(there(data, **options))), device)


@pytest.mark.parametrize("structure", ["edge_index", "hyperedge_index"])
@pytest.mark.parametrize("method", ["walks", "plain"])
def test_hopfield(method, structure, device, home):
    data = datasets.species_network(40, 2).to(home)
    given = {structure: data.edge_index, "mask": data.train_mask, "category": data.category}

    def run():
        model, restored = HopfieldMultiCategory(method=method), HopfieldMultiCategory()
        restored.load_state_dict(model.fit(data.y, **given).state_dict())
        scores = restored.predict(data.y, **given, clamp=False)
        figures = cross_validate(model, data.y, **given, folds=2)
        return scores, model.project(), figures, rank_candidates(scores, data.y)

    assert_unaffected(run, device)


@pytest.mark.parametrize("features", ["dense", "sparse", None])
def test_classifier(features, device, home, tmp_path):
    data = datasets.direction_task(40)
    words = (torch.rand(40, 80) < 0.1).float().to_sparse()
    data.x = {"dense": data.x, "sparse": words, None: None}[features]
    data = data.to(home)

    def run():
        model = HyperMagClassifier(learn_q=True, max_epochs=2).fit(data, range(30))
        model.save(tmp_path / "model.hmn")
        loaded = HyperMagClassifier.load(tmp_path / "model.hmn")
        return model.predict_proba(data), loaded.predict_proba(data), loaded.validation_proba

    assert_unaffected(run, device, atol=1e-3, rtol=0)
