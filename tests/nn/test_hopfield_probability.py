import numpy as np
import pytest
import torch

from torch_geometric_hmn.datasets import species_network
from torch_geometric_hmn.hopfield import calibration
from torch_geometric_hmn.hopfield.hierarchy import reconcile
from torch_geometric_hmn.hopfield.sparse_labels import SparseLabels
from torch_geometric_hmn.nn import HopfieldMultiCategory

DATA = species_network(120, 5)
INPUT = DATA.y, DATA.edge_index, DATA.train_mask


@pytest.mark.parametrize("method", ["walks", "plain"])
@pytest.mark.parametrize(("num_classes", "gap"), [(30, 0.09), (200, 0.15)], ids=["common", "small"])
def test_probabilities_match_the_frequency_among_hidden_nodes(method, num_classes, gap):
    """Small classes come out too cautious here: they suffer most from the folds' missing labels."""
    data = species_network(1000, num_classes)
    y, hidden = data.y, ~data.train_mask
    model = HopfieldMultiCategory(method=method).fit(y, data.edge_index, data.train_mask)
    stated, true = model.predict_proba()[hidden], y[hidden].float()
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 1)):
        own = (low < stated) & (stated <= high)
        assert own.sum() > 50 and abs(stated[own].mean() - true[own].mean()) < gap


def test_probabilities_follow_the_scores_and_are_saved(device):
    y, edge_index, mask = (part.to(device) for part in INPUT)
    model, restored = HopfieldMultiCategory().fit(y, edge_index, mask), HopfieldMultiCategory()
    restored.load_state_dict(model.state_dict())
    clamped, free = model.predict_proba(), model.predict_proba(clamp=False)
    assert clamped.device == y.device and torch.equal(clamped[mask], y[mask].float())
    assert torch.equal(clamped[~mask], free[~mask])
    assert (free.gather(0, model.predict(clamp=False).argsort(0)).diff(dim=0) >= 0).all()
    assert torch.equal(restored.predict_proba(y, edge_index, mask), clamped)

    restored.load_state_dict(model.state_dict())
    assert len(restored.calibration) == 5
    assert torch.equal(restored.calibration, model.calibration.cpu())
    assert len(model.fit(y[:, :2], edge_index, mask).calibration) == 2


@pytest.mark.parametrize("method", ["walks", "plain"])
def test_a_loaded_model_gives_the_same_probabilities_on_other_labels(method):
    model, restored = HopfieldMultiCategory(method=method).fit(*INPUT), HopfieldMultiCategory()
    restored.load_state_dict(model.state_dict())
    other = DATA.y, DATA.edge_index, ~DATA.train_mask
    assert torch.equal(restored.predict_proba(*other), model.predict_proba(*other))


@pytest.mark.parametrize("origin", ["fit", "parameters", "older file"])
def test_predicting_changes_nothing(origin):
    def build():
        if origin == "parameters":
            return HopfieldMultiCategory.from_parameters(torch.full((5, 1), 0.9), 0.0)
        model = HopfieldMultiCategory().fit(*INPUT)
        if origin == "older file":
            model.load_state_dict({**model.state_dict(), "calibration": torch.empty(0)})
        return model

    used, fresh = build(), build()
    for predict in (used.predict, used.predict_proba):
        predict(DATA.y, DATA.edge_index, ~DATA.train_mask, generator=torch.Generator())
    torch.testing.assert_close(used.state_dict(), fresh.state_dict(), rtol=0, atol=0)
    assert torch.equal(used.predict_proba(*INPUT), fresh.predict_proba(*INPUT))


def test_classes_with_nothing_to_learn_are_certain():
    y = torch.stack([DATA.y[:, 0] & False, DATA.y[:, 0] | True], dim=1)
    found = HopfieldMultiCategory().fit(y, *INPUT[1:]).predict_proba()
    assert found[:, 0].eq(0).all() and found[:, 1].eq(1).all()


def test_no_class_is_more_probable_than_its_parent():
    y = torch.stack([DATA.y[:, 0], DATA.y[:, :2].any(1), DATA.y.any(1)], dim=1)
    model = HopfieldMultiCategory().fit(y, *INPUT[1:])
    assert (model.predict_proba().diff() < 0).any()
    assert (model.predict_proba(parents=[[1], [2], []]).diff() >= 0).all()
    for parents, message in [([[1], [0], []], "own ancestor"), ([[3], [], []], "by column")]:
        with pytest.raises(ValueError, match=message):
            model.predict_proba(parents=parents)


@pytest.mark.parametrize("seed", range(5))
def test_reconciling_takes_the_middle_of_descendants_and_ancestors(seed):
    random = np.random.default_rng(seed)
    links, values = np.triu(random.random((12, 12)) < 0.25, 1), random.random((12, 7))
    above = np.linalg.matrix_power(links | np.eye(12, dtype=bool), 12)
    expected = [(values[above[c]].min(0) + values[above[:, c]].max(0)) / 2 for c in range(12)]
    reconcile(list(values), [np.flatnonzero(row).tolist() for row in links])
    assert values == pytest.approx(np.array(expected))


def test_curves_recover_a_known_link():
    random = np.random.default_rng(0)
    level = random.uniform(-8, 4, (40, 5000))
    positive = random.random(level.shape) < 1 / (1 + np.exp(1 - level / 2))
    counts = np.array([calibration.count(*own) for own in zip(level, positive)])
    curve, grid = calibration.fit_curves(counts, np.full(40, 50))[0], np.linspace(-7, 3, 11)
    expected = 1 / (1 + np.exp(1 - grid / 2))
    assert calibration.probability_of(grid, curve) == pytest.approx(expected, abs=0.03)


def test_sparse_labels_give_back_their_signs_and_spread_them_over_shared_folds():
    random = np.random.default_rng(0)
    known = (random.random((600, 3)) < 0.7)[:, random.integers(3, size=300)]
    sign = (np.where(random.random(known.shape) < 0.012, 1, -1) * known).astype(np.int8)
    labels = SparseLabels.from_signs(sign)
    assert labels.masks.shape == (600, 3) and (labels.signs(np.arange(300)) == sign).all()
    folds = labels.folds(5, seed=0)
    assert ((folds >= 0) == known.any(1)).all()
    fullest = np.max([(sign[folds == fold] > 0).sum(0) for fold in range(5)], axis=0)
    assert (fullest - np.ceil(labels.sizes / 5)).mean() < 0.4  # at random it is 1
