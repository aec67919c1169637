import pytest
import scipy.integrate
import scipy.stats
import torch

from torch_geometric_hmn import HyperMagClassifier
from torch_geometric_hmn.classifier.trust import fit_trust
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets import random_split
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.folds import all_held_out, make_folds
from torch_geometric_hmn.estimator.labels import Labelled
from torch_geometric_hmn.reports import holdout_report, validation_report


def twins(count=120):
    """Twins share their features and their label, which is noise."""
    group = torch.arange(count) // 2
    y, x = torch.randint(2, (count // 2,))[group], torch.randn(count // 2, 30)[group]
    return IncidenceData.from_sets(torch.arange(count).view(-1, 2).tolist(), x=x, y=y, group=group)


def test_noise_gives_probabilities_near_the_prior():
    stated = []
    for seed in range(8):
        torch.manual_seed(seed)
        sets, y = torch.randint(200, (100, 5)).tolist(), torch.arange(200) % 2
        data = IncidenceData.from_sets(sets, x=torch.randn(200, 20), y=y)
        model = HyperMagClassifier(seed).fit(data, torch.arange(14))
        stated.append(model.predict_proba(data)[14:].amax(1).mean())
    assert sum(stated) / len(stated) < 0.62


@pytest.mark.parametrize(("right", "wrong"), [(0, 0), (7, 7), (12, 0), (90, 10)])
def test_trust_is_the_posterior_mean(right, wrong):
    targets = torch.eye(2)[[0] * right + [1] * wrong]
    logits = torch.tensor([0.9, 0.1]).log().expand_as(targets)

    def moment(power):
        def density(t):
            return t ** (power - 0.5) * (1 + 0.8 * t) ** right * (1 - 0.8 * t) ** wrong

        return scipy.integrate.quad(density, 0, 1)[0]

    labels = Labelled(torch.arange(len(targets)), targets, False)
    trust = fit_trust(logits, labels, torch.full((2,), 0.5))
    assert trust == pytest.approx(moment(1) / moment(0), abs=1e-3)


def test_groups_stop_twins_from_flattering_the_report(tmp_path):
    data, mask = twins(), torch.arange(120)
    flattered = validation_report(HyperMagClassifier(max_epochs=20).fit(data, mask), data)
    names = [f"pair {i}" for i in data.group.tolist()]
    HyperMagClassifier(max_epochs=20).fit(data, mask, names).save(tmp_path / "m")
    honest = validation_report(HyperMagClassifier.load(tmp_path / "m"), data)
    assert flattered.accuracy.low > 0.7 and "at random" in flattered.method
    assert honest.accuracy.low < 0.55 and "each of 60 groups whole" in honest.method


@pytest.mark.parametrize("seed", range(20))
def test_no_fold_splits_a_group(seed):
    torch.manual_seed(seed)
    groups, y = 7 * torch.randint(2 + seed, (40,)), torch.randint(2 + seed, (40,))
    labels = Labelled(torch.arange(40), torch.eye(2 + seed)[y], False, groups)
    folds = make_folds(labels, Draws(seed, y.device))
    for fold in folds:
        assert not torch.isin(groups[fold.held_out.nodes], groups[fold.train.nodes]).any()
    spread = torch.tensor([len(groups[y == k].unique()) for k in y])
    assert all_held_out(folds).nodes.sort().values.equal((spread > 1).nonzero().view(-1))
    first, second = random_split(40, (0.5, 0.5), seed, groups=groups)
    assert (first ^ second).all() and not torch.isin(groups[first], groups[second]).any()


@pytest.mark.parametrize(
    ("groups", "message"), [([0, 1], "one id or name per node"), ([None] * 120, "for node 3")]
)
def test_bad_groups(groups, message):
    data = twins().update({"y": torch.arange(120) % 2})
    with pytest.raises(ValueError, match=message):
        HyperMagClassifier().fit(data, [3, 4], groups)


def test_the_report_allows_for_classes_that_it_could_not_validate():
    y = torch.arange(80) % 4
    sets = [range(k, 80, 4) for k in range(4)]
    data = IncidenceData.from_sets(sets, y=y, class_names=list("abcd"))
    model = HyperMagClassifier(max_epochs=20).fit(data, [0, 4, 8, 12, 1, 5, 9, 13, 2, 3])
    report, wilson = validation_report(model, data), scipy.stats.binomtest(4, 4).proportion_ci
    assert report.unscored == ["c", "d"] and "'c', 'd'" in str(report)
    expected = 1, 0.8 * wilson(method="wilson").low, 1  # eight nodes count as four observations
    assert report.accuracy == pytest.approx(expected, abs=1e-4)

    data.y = torch.where(torch.arange(80) < 70, y, (y + 1) % 4)
    test = holdout_report(model, data, torch.arange(40, 80))
    interval = scipy.stats.binomtest(30, 40).proportion_ci(method="wilson")
    assert test.accuracy == pytest.approx((0.75, *interval), abs=1e-4) and not test.unscored
