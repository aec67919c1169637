"""Nothing gives a hidden hyperedge away: not its reverse, the features, types, or later ones."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from benchmarks.common.hyperedges import tasks
from benchmarks.hyperedge_pools import NOISE, first_figure
from benchmarks.hyperedges import split
from tests.sets import as_sets, nodes_of, short_training, teams
from torch_geometric_hmn import HyperedgePredictor
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.predictor import validation
from torch_geometric_hmn.predictor.factors import RANKS, Factors
from torch_geometric_hmn.predictor.features import honest_features
from torch_geometric_hmn.predictor.node_kinds import guessed_types
from torch_geometric_hmn.transforms.negatives import member_sets


@pytest.fixture(autouse=True)
def _short():
    with short_training(400):
        yield


@pytest.mark.parametrize("shape", NOISE)
def test_the_report_on_noise(shape):
    data = NOISE[shape](np.random.default_rng(0))
    model = HyperedgePredictor().fit(data)
    assert first_figure(model) == pytest.approx(0.5, abs=0.08) and not model.uses_features
    assert ("seem to be of 3 types" in model.report()) == ("without" in shape)
    assert model.predict_proba(data, data.hyperedge_subgraph([0])).isfinite().all()


def test_the_benchmarks_seeds_hide_different_hyperedges(monkeypatch):
    monkeypatch.setattr(tasks, "load", lambda *_: teams(200))
    first, second = (set(as_sets(split("teams", None, seed)[0])) for seed in (0, 1))
    assert len(first - second) > 10


def test_validation_hides_the_latest(monkeypatch):
    """The teams disperse in the end, which a random fifth would hardly show."""
    late = IncidenceData.from_sets([torch.randperm(60)[:3].tolist() for _ in range(100)])
    data = teams(400).join_hyperedges(late).join_hyperedges(teams(10))
    data.hyperedge_time = np.arange(510).astype("M8[D]")
    seen, trained = [], validation.trained
    monkeypatch.setattr(validation, "trained", lambda *a: seen.append(a[0].whole) or trained(*a))
    model = HyperedgePredictor().fit(data)
    assert "of the latest" in model.report() and model.validation_auc["degree"] < 0.6
    [known] = seen
    assert known.time.tolist() == list(range(len(known.time))) and 395 < len(known.time) < 405


def test_one_time_for_all_is_no_order():
    data = teams(25).update({"hyperedge_time": torch.zeros(25)})
    assert "chosen at random" in HyperedgePredictor().fit(data).report()


def test_only_the_features_that_spell_a_hyperedge_are_dropped():
    data = teams(30)
    spelling = torch.zeros(60, 30).index_put_(tuple(data.hyperedge_index), torch.ones(90))
    others = torch.cat([torch.randn(60, 2), torch.eye(60)], dim=1)
    assert honest_features(data.update({"x": spelling})) is None
    found = honest_features(data.update({"x": torch.cat([spelling[:, :3], others], dim=1)}))
    assert found.equal(torch.cat([torch.zeros(60, 3), others], dim=1))


def test_types_are_guessed_from_fixed_numbers_alone():
    rng = np.random.default_rng(0)
    sets = [[rng.integers(30), *(30 + rng.permutation(50)[: 1 + k % 4])] for k in range(300)]
    found = guessed_types(member_sets(IncidenceData.from_sets(sets))[0])
    assert len(set(found[:30])) == len(set(found[30:])) == 1 and found[0] != found[30]
    for data in (
        teams(300),
        teams(40, num_teams=4),
        IncidenceData.from_sets(torch.arange(600).view(-1, 3).tolist()),
    ):
        assert guessed_types(member_sets(data)[0]) is None


@pytest.mark.parametrize("size, strays", [(20, 1), (20, 20), (20, 35), (300, 100), (300, 400)])
def test_a_few_stray_hyperedges_do_not_hide_the_types(size, strays):
    rng = np.random.default_rng(0)
    sets = (rng.integers(size, size=(20 * size, 3)) + size * np.arange(3)).tolist()
    sets += [rng.permutation(3 * size)[: 2 + k % 3].tolist() for k in range(strays)]
    found = guessed_types(member_sets(IncidenceData.from_sets(sets))[0]).reshape(3, size)
    usual = np.median(found, axis=1, keepdims=True)
    assert len(np.unique(usual)) == 3 and (found == usual).mean() > 0.85
    assert ((found == usual) | (found == -1)).all()


def test_types_are_matched_by_name_and_needed():
    data = NOISE["typed triples"](np.random.default_rng(0)).hyperedge_subgraph(torch.arange(40))
    data.node_type_names = ["a", "b", "c"]
    model, asked = HyperedgePredictor().fit(data), IncidenceData.from_sets([[0, 20, 40]])
    proba = model.predict_proba(data, asked)
    data.node_type, data.node_type_names = 2 - data.node_type, ["c", "b", "a"]
    assert_close(model.predict_proba(data, asked), proba)
    del data.node_type, data.node_type_names
    with pytest.raises(ValueError, match=r"types \['a', 'b', 'c'\]"):
        model.predict_proba(data, asked)


def test_factors_of_full_rank_give_the_meetings():
    data = teams(40, num_teams=2)
    members = np.array([[u in nodes_of(own) for u in range(20)] for own in as_sets(data)], float)
    degree = members.sum(0)
    meetings = (members.T @ members - np.diag(degree)) / 2
    smoothed = degree + degree.mean()
    expected = np.arcsinh(meetings * degree.sum() / np.outer(smoothed, smoothed))
    u, v = np.indices((20, 20)).reshape(2, -1)
    found = Factors.of(member_sets(data)[0], 20).expected(u, v)
    assert RANKS[-1] > 20 and found[:, -1] == pytest.approx(expected.ravel(), abs=1e-3)
