"""No reported figure is taken on nodes that chose anything."""

from dataclasses import replace

import pytest
import torch

from benchmarks.common.noise import Noise
from torch_geometric_hmn import HyperMagClassifier
from torch_geometric_hmn.classifier import node_model, validation
from torch_geometric_hmn.classifier.training import PartScores
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.folds import Fold, make_folds
from torch_geometric_hmn.estimator.labels import Labelled
from torch_geometric_hmn.reports import validation_report

KINDS = {
    "plain": Noise(80, 3),
    "directed": Noise(80, 3, features=5, directed=True),
    "grouped": Noise(80, 3, features=5, group_size=2),
    "multi-label": Noise(80, features=5),
    "many labels": Noise(80, 3, features=5),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_part_s_labels_do_not_reach_its_probabilities(kind, monkeypatch):
    data, dealt = KINDS[kind].drawn(0), []
    if kind == "multi-label":
        data.y = torch.rand(80, 3) < 0.4
    if kind == "many labels":
        monkeypatch.setattr(validation, "_ENOUGH_IN_A_FOLD", 10)

    def the_first_folds(labels, draws):
        def relabelled(old):
            return replace(old, targets=labels.targets[old.nodes])

        dealt.append(make_folds(labels, draws))
        return [Fold(relabelled(f.train), relabelled(f.held_out), f.part) for f in dealt[0]]

    def validated():
        model = HyperMagClassifier(max_epochs=40).fit(data, range(80), data.get("group"))
        return model.validation_proba

    monkeypatch.setattr(node_model, "make_folds", the_first_folds)
    before, fold = validated(), dealt[0][2]
    part = fold.held_out.nodes[fold.part == 0]
    swapped = data.y[part.roll(1)]
    assert not swapped.equal(data.y[part])
    data.y[part] = swapped
    change = (validated() - before).abs()
    assert change[part].max() < 1e-5 and change.mean() > 1e-3


def test_a_part_stops_where_the_rest_of_its_fold_does_best():
    labels = Labelled(torch.arange(2), torch.eye(2), multi_label=False)
    scores = PartScores([Fold(labels[:0], labels, part=torch.arange(2))])
    good_for_first, good_for_second = torch.eye(2)[[0, 0]], torch.eye(2)[[1, 1]]
    for epoch, offered in ((30, torch.zeros(2, 2)), (35, good_for_first), (40, good_for_second)):
        scores.offer(epoch, offered.unsqueeze(1), torch.zeros(2))
    assert scores.of(0, 0).equal(good_for_second) and scores.of(0, 1).equal(good_for_first)


def test_no_part_splits_a_group():
    groups = torch.randint(60, (200,))
    labels = Labelled(torch.arange(200), torch.eye(3)[torch.randint(3, (200,))], False, groups)
    for fold in make_folds(labels, Draws(0, groups.device)):
        pairs = torch.stack([fold.held_out.groups, fold.part]).unique(dim=1)
        assert len(pairs[0].unique()) == pairs.size(1) and len(fold.part.unique()) == 4


def test_coin_flips_are_reported_as_chance():
    figures = []
    for seed in range(12):
        data = Noise(features=10).drawn(seed)
        model = HyperMagClassifier(seed).fit(data, range(90))
        figures.append(validation_report(model, data).accuracy)
    assert sum(figure.value for figure in figures) / 12 < 0.54
    assert sum(figure.low > 0.5 for figure in figures) <= 1


def test_what_only_the_networks_can_see_is_reported():
    """A node's class shows in the features of its one, unlabelled neighbour."""
    y = torch.arange(400) % 2
    x = torch.randn(800, 4)
    x[400:, 0] += 6 * y
    data = IncidenceData.from_sets([[i, 400 + i] for i in range(400)], x=x, y=y.repeat(2))
    model = HyperMagClassifier().fit(data, range(90))
    tested = float((model.predict(data)[90:400] == y[90:]).float().mean())
    assert tested > 0.95
    assert validation_report(model, data).accuracy.value == pytest.approx(tested, abs=0.04)
