import logging
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
import torch

from torch_geometric_hmn import HyperMagClassifier
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets import direction_task, random_split
from torch_geometric_hmn.io.output.archive import ArchiveError, read_archive, write_archive

N = 240
TRAIN, TEST = random_split(N, (0.5, 0.5))


def communities(features="dense", seed=0):
    """Three classes. Hyperedges stay within a class, and the features alone give about 60%."""
    generator = torch.Generator().manual_seed(seed)
    y, hyperedge = torch.arange(N) % 3, torch.arange(N).repeat_interleave(5)
    node = 3 * torch.randint(N // 3, hyperedge.shape, generator=generator) + hyperedge % 3
    x = torch.eye(6)[y] + torch.randn(N, 6, generator=generator)
    words = torch.rand(N, 90, generator=generator) < 0.05 + 0.06 * (
        torch.arange(90) % 3 == y[:, None]
    )
    return IncidenceData(
        x={"dense": x, "sparse": words.float().to_sparse(), None: None}[features],
        hyperedge_index=torch.stack([node, hyperedge]),
        y=y,
        node_names=[f"node {i}" for i in range(N)],
        hyperedge_names=[f"group {i}" for i in range(N)],
    )


def fit(data, mask=TRAIN, **settings):
    return HyperMagClassifier(**{"max_epochs": 30, **settings}).fit(data, mask)


def accuracy(model, data, mask=TEST):
    return float((model.predict(data) == data.y)[mask].float().mean())


@pytest.fixture(scope="module", params=["dense", "sparse", None])
def fitted(request):
    data = communities(request.param)
    return fit(data), data


def test_uses_the_hypergraph(fitted):
    model, data = fitted
    assert accuracy(model, data) > 0.95
    assert torch.allclose(model.predict_proba(data).sum(1), torch.ones(N))
    assert torch.equal(model.validation_mask, TRAIN)
    assert (model.validation_proba.argmax(1) == data.y[TRAIN]).float().mean() > 0.9
    assert model.history["epoch"] == [5, 10, 15, 20, 25, 30]


def test_hidden_labels_are_never_read_and_a_seed_repeats(fitted):
    model, data = fitted
    hidden, state = data.clone(), torch.get_rng_state()
    hidden.y = torch.where(TRAIN, data.y, torch.arange(N) - 7)
    with torch.inference_mode():
        again = fit(hidden, TRAIN.nonzero().view(-1).flip(0))
    hidden.y = None
    assert torch.equal(again.predict_proba(hidden), model.predict_proba(data))
    assert torch.equal(state, torch.get_rng_state())
    assert not torch.equal(fit(data, seed=1).predict_proba(data), model.predict_proba(data))


def test_order_of_named_nodes_and_hyperedges_does_not_matter(fitted):
    model, data = fitted
    order = torch.randperm(N)
    shuffled = data.hyperedge_subgraph(torch.randperm(N)).subgraph(order)
    expected = model.predict_proba(data)[order]
    assert torch.allclose(model.predict_proba(shuffled), expected, atol=2e-2)


def test_save_and_load(fitted, tmp_path):
    model, data = fitted
    model.metadata = {"columns": {"tensor": "kept as it is"}}
    model.save(tmp_path / "model.hmn")
    loaded = HyperMagClassifier.load(tmp_path / "model.hmn")
    assert torch.equal(loaded.predict_proba(data), model.predict_proba(data))
    assert torch.equal(loaded.validation_proba, model.validation_proba)
    assert (repr(loaded), loaded.metadata) == (repr(model), model.metadata)
    assert loaded.history == model.history


def test_a_learned_charge_is_saved(tmp_path):
    data = direction_task(N)
    (model := fit(data, learn_q=True, q=0.1)).save(tmp_path / "model.hmn")
    loaded = HyperMagClassifier.load(tmp_path / "model.hmn")
    assert torch.equal(loaded.predict_proba(data), model.predict_proba(data))


def test_a_file_with_missing_parts_is_refused(fitted, tmp_path):
    fitted[0].save(path := tmp_path / "model.hmn")
    tensors, settings, _ = read_archive(path, kind="HyperMagClassifier", version=3)
    tensors.popitem()
    write_archive(path, tensors, settings, kind="HyperMagClassifier", version=3)
    with pytest.raises(ArchiveError, match="damaged"):
        HyperMagClassifier.load(path)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("features", ["dense", None])
def test_new_nodes_and_hyperedges(features, named, device):
    data = communities(features)
    old = data.hyperedge_subgraph(torch.arange(200)).subgraph(torch.arange(180))
    if not named:
        old.node_names = old.hyperedge_names = None
    model = fit(old, TRAIN[:180], device=device)
    assert accuracy(model, data, torch.arange(180, N)) > 0.9


def test_labels_are_not_carried_to_another_hypergraph_with_the_same_names():
    model = fit(communities())
    other = communities(seed=1).subgraph(torch.randperm(N))
    other.node_names = communities().node_names
    proba = model.predict_proba(other)
    other.node_names = [f"new {i}" for i in range(N)]
    assert torch.equal(model.predict_proba(other), proba) and accuracy(model, other) > 0.9


def test_without_features_new_nodes_need_known_hyperedges():
    model = fit(communities(None))
    new = IncidenceData.from_sets([[0], [0], [1], [1]], node_names=["a", "b"])
    with pytest.raises(ValueError, match="fitted without features"):
        model.predict(new)
    new.hyperedge_names = ["group 2", "group 5", "group 1", "group 4"]
    assert model.predict(new).tolist() == [2, 1]


@pytest.mark.parametrize("features", ["dense", "sparse", None])
def test_multi_label_with_an_empty_class(features):
    data = communities(features)
    data.y = torch.stack([data.y == 0, data.y < 2, data.y > 5], dim=1)
    model = fit(data)
    assert model.multi_label and accuracy(model, data) > 0.97
    assert model.predict_proba(data)[:, 2].eq(0).all()


def test_one_label_per_class_and_unused_class_ids():
    data = communities(None)
    data.y, data.class_names = data.y * 2, list("abcdef")
    model = fit(data, [0, 1, 2])
    assert accuracy(model, data) > 0.9 and not model.validation_mask.any()
    assert model.predict_proba(data).sum(0).gt(0).tolist() == [1, 0, 1, 0, 1, 0]


def test_validation_is_not_fooled_by_random_labels():
    data = communities("sparse")
    data.y = torch.randint(3, (N,))
    model = HyperMagClassifier().fit(data, TRAIN)
    assert (model.validation_proba.argmax(1) == data.y[TRAIN]).float().mean() < 0.5
    assert model.history["epoch"][-1] < 100


def test_isolated_nodes_are_classified_by_features_in_any_units():
    data = communities().hyperedge_subgraph(torch.arange(3))
    data.x = (data.x + 4 * torch.eye(6)[data.y]).double() * torch.logspace(-6, 6, 6) + 1e3
    assert accuracy(fit(data), data) > 0.97


def test_layout_and_order_of_named_features_do_not_matter():
    data = communities("sparse")
    data.feature_names = [f"word {i}" for i in range(90)]
    expected = (model := fit(data)).predict_proba(data)
    data.x = data.x.to_dense().long()
    assert torch.equal(fit(data).predict_proba(data), expected)
    data.x, data.feature_names = data.x.flip(1).to_sparse_csr(), data.feature_names[::-1]
    assert torch.equal(model.predict_proba(data), expected)
    data.feature_names[0] = "other"
    with pytest.raises(ValueError, match="lacks the feature 'word 89'"):
        model.predict(data)


@pytest.mark.parametrize(
    ("settings", "low", "high"), [({"learn_q": True}, 0.85, 1), ({"q": 0}, 0, 0.45)]
)
def test_only_the_phase_finds_the_direction(settings, low, high):
    data, (train, test) = direction_task(600), random_split(600, (0.7, 0.3))
    assert low <= accuracy(fit(data, train, max_epochs=80, **settings), data, test) <= high


def test_says_when_it_picks_the_bounded_operator(caplog):
    with caplog.at_level(logging.WARNING):
        assert fit(communities(), max_epochs=1).fitted_tolerance == 0 and not caplog.text
        data = IncidenceData.from_sets([range(20_000)], x=torch.randn(20_000, 2))
        data.y = (data.x[:, 0] > 0).long()
        assert fit(data, torch.arange(50), max_epochs=1).fitted_tolerance == 0.01
    assert "bounded" in caplog.text and "tolerance=0" in caplog.text


@pytest.mark.parametrize(
    ("change", "mask", "message"),
    [
        ({}, None, "Pass 'mask'"),
        ({}, TRAIN.long(), "boolean mask"),
        ({}, TRAIN[1:], "boolean mask"),
        ({}, TRAIN & TEST, "selects no node"),
        ({}, [0, 3], "1 class"),
        ({"y": torch.arange(N) - 1}, [0, 1], "Node 0 .* label is -1"),
        ({"y": torch.rand(N)}, TRAIN, "whole class ids"),
        ({"y": torch.arange(N) * 10**9}, TRAIN, "past the limit"),
        ({"y": torch.full((N, 2), 2)}, TRAIN, "only 0 and 1"),
        ({"y": torch.zeros(5)}, TRAIN, "class id per node"),
        ({"y": ["cat"] * N}, TRAIN, "number named classes"),
        ({"y": np.array(["cat"] * N)}, TRAIN, "number named classes"),
        (
            {"x": torch.ones(N, 2).index_fill(0, torch.tensor(4), torch.inf)},
            TRAIN,
            "inf for node 4",
        ),
    ],
)
def test_bad_input_names_its_cause(change, mask, message):
    with pytest.raises(ValueError, match=message):
        fit(communities().update(change), mask)


def test_numpy_class_names_and_seed(tmp_path):
    data = communities()
    data.class_names, data.y = np.unique(np.array(list("cab"))[data.y], return_inverse=True)
    models = [HyperMagClassifier(seed, max_epochs=1).fit(data, TRAIN) for seed in (np.int64(3), 3)]
    models[0].save(tmp_path / "m.hmn")
    loaded = HyperMagClassifier.load(tmp_path / "m.hmn")
    assert (loaded.seed, loaded.class_names) == (3, list("abc"))
    assert loaded.predict_proba(data).equal(models[1].predict_proba(data))


def test_a_fit_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr("torch_geometric_hmn.classifier.networks.bytes_available", lambda _: 10**5)
    with pytest.raises(ValueError, match="240 nodes, 6 features and 3 classes needs about"):
        fit(communities())


@pytest.mark.parametrize("features", ["dense", None])
def test_float64_as_the_default_type(features):
    torch.set_default_dtype(torch.float64)
    try:
        data = communities(features)
        assert accuracy(fit(data), data) > 0.95
    finally:
        torch.set_default_dtype(torch.float32)


def test_predicting_needs_a_fit_and_the_same_features():
    with pytest.raises(RuntimeError, match="not fitted"):
        HyperMagClassifier().predict(communities())
    with pytest.raises(ValueError, match="fitted on 6 features, but the data has 90"):
        fit(communities(), max_epochs=1).predict(communities("sparse"))


def test_fits_in_threads_equal_a_serial_fit(fitted):
    model, data = fitted
    with ThreadPoolExecutor(2) as pool:
        fits = [pool.submit(fit, data) for _ in range(2)]
        generator, count = torch.Generator().set_state(torch.get_rng_state()), 0
        while not count or wait(fits, timeout=0.01).not_done:
            assert torch.rand(()) == torch.rand((), generator=generator)
            count += 1
    for done in fits:
        assert torch.equal(done.result().predict_proba(data), model.predict_proba(data))


def test_features_of_one_name_are_not_mixed_up():
    data = communities()
    data.feature_names = list("aabcde")
    model = fit(data, max_epochs=1)
    data.x, data.feature_names = data.x.flip(1), data.feature_names[::-1]
    with pytest.raises(ValueError, match="Several features are named 'a'"):
        model.predict(data)


def test_large_integer_features_are_kept_apart():
    data = communities().hyperedge_subgraph(torch.arange(3))
    data.x = 1_700_000_000 + torch.eye(3).long()[data.y]
    assert accuracy(fit(data), data) == 1


@pytest.mark.parametrize("features", ["dense", None])
def test_predicting_changes_nothing(features, tmp_path):
    data = communities(features)
    model = fit(data, max_epochs=5)
    model.save(tmp_path / "before")
    model.predict_proba(data.subgraph(torch.arange(N - 20)))
    model.save(tmp_path / "after")
    before, after = (
        read_archive(tmp_path / name, kind="HyperMagClassifier", version=3)
        for name in ("before", "after")
    )
    torch.testing.assert_close(after.tensors, before.tensors, rtol=0, atol=0)
    assert after.settings == before.settings
