import itertools
import random

import numpy as np
import pytest
import torch
from scipy.special import ndtr
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score
from torch.testing import assert_close

from tests.sets import as_sets, messy, nodes_of, short_training, teams
from torch_geometric_hmn import HyperedgePredictor
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.output.archive import ArchiveError, read_archive, write_archive
from torch_geometric_hmn.operators.member_sets import IS_TAIL
from torch_geometric_hmn.predictor import candidate_table, gaps, span
from torch_geometric_hmn.predictor.forest import Forests
from torch_geometric_hmn.predictor.mixture import Mixture
from torch_geometric_hmn.transforms import RandomHyperedgeSplit
from torch_geometric_hmn.transforms.negatives import member_sets


@pytest.fixture(scope="module")
def pathways():
    """Chains of steps on two cofactors, with gaps. The pool's false steps skip a node."""
    rng = random.Random(0)
    steps, skips = (
        [([k, 500 + k % 2], [k + step, 502 + k % 2]) for k in range(498)] for step in (1, 2)
    )
    hidden = set(rng.sample(range(3, 495, 3), 60))
    names = [f"m{k}" for k in range(504)]
    known = IncidenceData.from_pairs(
        [step for k, step in enumerate(steps) if k not in hidden], node_names=names
    )
    offered = [steps[k] for k in hidden] + rng.sample(skips[:-2], 240)
    pool = IncidenceData.from_pairs(offered, node_names=names)
    pool.hyperedge_reversible = torch.ones(300, dtype=torch.bool)
    with short_training(1500):
        return HyperedgePredictor().fit(known, pool), known, pool, torch.arange(300) < 60


def test_the_pool_is_ranked_as_the_report_says(pathways):
    model, known, pool, is_true = pathways
    proba = model.predict_proba(known, pool)
    auc = roc_auc_score(is_true, proba)
    assert auc > 0.97 and model.validation_auc["pool"] == pytest.approx(auc, abs=0.04)
    assert float(proba.mean()) == pytest.approx(0.2, abs=0.08) and proba.max() < 1
    rows = model.report().split("\n\n")[1].splitlines()[1:]
    assert rows[0].startswith(f"{model.validation_auc['pool']:.3f}") and "chance" in rows[-1]
    assert "dead ends" in rows[1] and float(rows[1].split()[0]) > 0.9


def test_a_score_depends_on_neither_the_other_candidates_nor_the_way_round(pathways):
    model, known, pool, _ = pathways
    proba = model.predict_proba(known, pool)
    few = pool.hyperedge_subgraph([70, 3])
    few.incidence_role = -few.incidence_role
    assert_close(model.predict_proba(known, few), proba[[70, 3]])
    assert model.predict_proba(known, known.hyperedge_subgraph([4])).item() == 1
    assert model.predict_proba(known, IncidenceData.from_sets([])).shape == (0,)


def test_an_unknown_node_means_nothing_to_trees_that_saw_none(pathways):
    model, known, *_ = pathways
    names = ["m7", "m501", "new", "m503"]
    stray = IncidenceData.from_pairs([([0, 1], [2, 3])], node_names=names)
    assert model.predict_proba(known, stray).isnan().all()


def test_a_pool_with_many_unknown_nodes_teaches_what_they_mean(pathways):
    _, known, pool, is_true = pathways
    names = [*known.node_names, *(f"new{k}" for k in range(100))]
    strays = [([4 * k, 500], [504 + k, 502]) for k in range(100)]
    larger = pool.clone().update({"node_names": names, "num_nodes": 604})
    larger = larger.join_hyperedges(IncidenceData.from_pairs(strays, node_names=names))
    with short_training(500):
        proba = HyperedgePredictor().fit(known, larger).predict_proba(known, larger)
    assert proba[300:].max() < proba[:300][is_true].median()


def test_save_and_load(pathways, tmp_path):
    model, known, pool, _ = pathways
    model.save(tmp_path / "m")
    loaded = HyperedgePredictor.load(tmp_path / "m")
    assert candidate_table(loaded, known, pool).equals(candidate_table(model, known, pool))
    assert loaded.report() == model.report()

    about = {"kind": "HyperedgePredictor", "version": 2}
    tensors, fields, _ = read_archive(tmp_path / "m", **about)
    for name, value in itertools.product(("root", "column", "children", "share"), (-1, 10**8)):
        damaged = tensors[f"forests.{name}"].clone()
        damaged.view(-1)[-1] = value
        write_archive(tmp_path / "bad", tensors | {f"forests.{name}": damaged}, fields, **about)
        with pytest.raises(ArchiveError, match=name):
            HyperedgePredictor.load(tmp_path / "bad")


def test_a_pool_of_noise_is_called_so(device):
    sets = [torch.randperm(80)[:3].tolist() for _ in range(500)]
    known, pool = (IncidenceData.from_sets(part, num_nodes=80) for part in (sets[:300], sets[300:]))
    known, pool = known.update({"x": torch.randn(80, 3)}).to(device), pool.to(device)
    with short_training(500):
        model = HyperedgePredictor().fit(known, pool)
    assert model.validation_auc["pool"] < 0.6 and "not clearly stand out" in model.report()
    new = candidate_table(model, known, pool).query("not known")
    assert new.probability.max() < 0.7 and new.probability.mean() > 0.3


def test_a_pool_of_true_ones_is_not_called_false():
    known, _, test = RandomHyperedgeSplit(0, 100, negatives=(), seed=0)(teams(300))
    with short_training(500):
        model = HyperedgePredictor().fit(known, test.candidates)
    report = " ".join(model.report().split())
    assert "Either most of its candidates are true" in report and "swapped" in report
    proba = model.predict_proba(known, test.candidates)
    across = model.predict_proba(known, IncidenceData.from_sets([[0, 20, 40]]))
    assert proba.mean() > 0.4 and across < 0.1


def test_a_pool_of_false_ones_is_called_so():
    pool = IncidenceData.from_sets([[k % 10, 10 + k // 10, 30 + k % 7] for k in range(100)])
    with short_training(500):
        model = HyperedgePredictor().fit(teams(200), pool)
    assert "hardly any of these candidates are true" in " ".join(model.report().split())
    assert model.predict_proba(teams(200), pool).mean() < 0.05


def test_the_sizes_of_a_pool_do_not_flatter_the_report():
    """All is noise, and only pairs are on offer."""
    sets = [torch.randperm(120)[: 2 + k % 3].tolist() for k in range(600)]
    pool = IncidenceData.from_sets([torch.randperm(120)[:2].tolist() for _ in range(200)])
    with short_training(500):
        model = HyperedgePredictor().fit(IncidenceData.from_sets(sets), pool)
    assert model.validation_auc["pool"] < 0.6


@pytest.mark.parametrize("directed", [False, True])
def test_novelty_against_the_inverse(directed):
    known, asked = (member_sets(messy(s, directed=directed, num_nodes=60))[0] for s in (0, 1))
    signed = np.zeros((len(known) + len(asked), 60))
    for first, sets in ((0, known), (len(known), asked)):
        signed[first + sets.owner, sets.node] = np.where(sets.role == IS_TAIL, -1, 1)
    own, offered = np.split(signed * (known.degree > 0), [len(known)])
    kept = span.RIDGE * np.linalg.inv(own.T @ own + span.RIDGE * np.eye(60))
    expected = np.square(offered @ kept).sum(1)
    outside, ratio = span.novelty(span.probes(known, 4000), asked)
    assert outside == pytest.approx(expected, rel=0.15, abs=0.01)
    assert ratio * (abs(offered) @ np.square(kept).sum(1)) == pytest.approx(outside, rel=0.1)


def test_a_shortcut_adds_nothing_and_a_missing_step_does():
    steps = IncidenceData.from_pairs([([k], [k + 1]) for k in (0, 1, 3, 4)])
    asked = IncidenceData.from_pairs([([0], [2]), ([2], [3])], num_nodes=6)
    shortcut, missing = span.novelty(span.probes(member_sets(steps)[0]), member_sets(asked)[0])[0]
    assert shortcut < 0.01 and missing > 0.4


def test_the_arrays_vote_as_the_trees_do():
    rng = np.random.default_rng(0)
    rows, part = rng.normal(size=(400, 20)).astype(np.float32), rng.integers(5, size=400)
    part[rows[:, 0] * rows[:, 1] > 0.3] = -1
    weight = rng.random(400)
    forests = Forests.grow(rows, part, weight, 7, 12, np.random.default_rng(1))
    for k, seed in enumerate(np.random.default_rng(1).integers(2**32, size=5).tolist()):
        trees = ExtraTreesClassifier(
            7, criterion="entropy", max_features=0.15, min_samples_leaf=12, random_state=seed
        )
        trees.fit(rows[part != k], part[part != k] < 0, weight[part != k])
        expected = trees.predict_proba(rows)[:, 1]
        assert forests.vote(rows, np.full(400, k)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("share, distance", [(0.02, 1.0), (0.1, 2.0), (0.5, 2.5)])
def test_the_true_share_of_a_pool(share, distance):
    rng = np.random.default_rng(0)
    is_true = rng.random(20_000) < share
    hidden, pool = np.exp(rng.normal(size=5000)), np.exp(rng.normal(distance * (is_true - 1.0)))
    found = Mixture.fit(hidden, pool, len(pool))
    auc = roc_auc_score(np.arange(25_000) < 5000, np.append(hidden, pool))
    assert found.true_share == pytest.approx(share, abs=0.03)
    assert found.against_false(auc) == pytest.approx(ndtr(distance / 2**0.5), abs=0.015)
    proba = found.probabilities(pool)
    best = np.argsort(-pool)[:2000]
    assert proba[best].mean() == pytest.approx(is_true[best].mean(), abs=0.06)


@pytest.mark.parametrize("seed", range(4))
def test_gaps_and_likeness_by_their_definitions(seed):
    data, asked = (messy(s, directed=seed % 2, num_nodes=90) for s in (seed, seed + 9))
    data = data.join_hyperedges(data.hyperedge_subgraph([0]).update(huge(seed % 2)))
    for some in (data, asked):
        some.hyperedge_reversible = torch.rand(some.num_hyperedges) < 0.3

    def roles(some):
        return [
            {(u, side) for u, role in members for side in (-1, 1) if mark or role in (0, side)}
            for members, mark in zip(as_sets(some), some.hyperedge_reversible)
        ]

    def is_passable(u, sets):
        return any((u, 1) in a and (u, -1) in b for a, b in itertools.permutations(sets, 2))

    known, sets = member_sets(data)[0], member_sets(asked)[0]
    own, offered, node_sets = roles(data), roles(asked), list(map(nodes_of, as_sets(data)))
    for u, k, closes in zip(sets.node.tolist(), sets.owner, gaps.closes_gap(known, sets)):
        around = [members for members in own if u in nodes_of(members)]
        assert closes == (is_passable(u, [*around, offered[k]]) and not is_passable(u, around))

    weight = [(1 + sum(u in e for e in node_sets)) ** -0.5 for u in range(90)]
    for members, best, likeness in zip(offered, *gaps.most_alike(known, sets)):
        nodes = nodes_of(members)
        jaccard = [
            sum(weight[u] for u in e & nodes) / (sum(weight[u] for u in e | nodes) or 1)
            for e in node_sets
        ]
        assert likeness == pytest.approx(sorted(jaccard)[:-3:-1])
        assert (
            best[0] == -1 if max(jaccard) == 0 else jaccard[best[0]] == pytest.approx(max(jaccard))
        )


def huge(is_directed):
    index = torch.stack([torch.arange(70), torch.zeros(70, dtype=torch.long)])
    roles = {"incidence_role": torch.ones(70, dtype=torch.int8)} if is_directed else {}
    return {"hyperedge_index": index, "incidence_weight": torch.ones(70)} | roles
