import copy
import itertools
import pickle

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch.testing import assert_close
from torch_geometric.data import Data

from tests.sets import as_sets, messy, nodes_of, teams
from torch_geometric_hmn import HyperedgePredictor, HyperMagClassifier
from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.io.output.archive import ArchiveError, read_archive, write_archive
from torch_geometric_hmn.predictor import candidate_table, member_table, members, validation
from torch_geometric_hmn.predictor.evidence import Evidence
from torch_geometric_hmn.transforms import RandomHyperedgeSplit, negative_hyperedges

KINDS = ["uniform", "degree", "reversed"]


@pytest.fixture(scope="module")
def fitted():
    """A model, the directed teams that it saw, and hidden ones with their false copies."""
    train, _, test = RandomHyperedgeSplit(0, 60, negatives=KINDS, seed=0)(teams(260, directed=True))
    return HyperedgePredictor().fit(train), train, test.candidates


@pytest.fixture(scope="module")
def with_features():
    """No two hyperedges share a node, so only the features can tell."""
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(150, 6, generator=generator).repeat_interleave(2, 0)
    x += 0.1 * torch.randn(300, 6, generator=generator)
    data = IncidenceData.from_sets(torch.arange(300).view(-1, 2).tolist(), x=x)
    data.feature_names = list("abcdef")
    train, _, test = RandomHyperedgeSplit(0, 40, negatives="degree", seed=0)(data)
    return HyperedgePredictor().fit(train), train, test.candidates


def test_hidden_hyperedges_beat_every_kind_as_the_report_says(fitted):
    model, train, candidates = fitted
    proba, kind = model.predict_proba(train, candidates, KINDS), candidates.hyperedge_kind
    assert "uniform, degree, reversed" in model.report(KINDS)
    for place, name in enumerate(KINDS, 1):
        rows = (kind == 0) | (kind == place)
        auc = roc_auc_score(kind[rows] == 0, proba[rows])
        assert auc > 0.95 and model.validation_auc[name] == pytest.approx(auc, abs=0.04)
    # With as many true as false ones, calibrated probabilities have a mean of a half.
    assert float(proba[kind == 0].mean() + proba[kind > 0].mean()) == pytest.approx(1, abs=0.08)
    odds = [1 / model.predict_proba(train, candidates, name).double() - 1 for name in KINDS]
    assert_close(proba, (1 / (1 + sum(odds) / 3)).float())


def test_a_near_miss_is_not_near_certain(fitted):
    model, train, _ = fitted
    near = negative_hyperedges(train, "neighbours", seed=0)
    proba = model.predict_proba(train, near)
    assert (model.predict_proba(train, near, KINDS) > 0.9).float().mean() > 0.3
    assert proba.max() < 0.9 and proba.mean() < 0.55
    each = [model.predict_proba(train, near, kind) for kind in model.kinds]
    assert_close(proba, torch.stack(each).amin(0))


def test_noise_gives_no_confidence():
    data = IncidenceData.from_sets([torch.randperm(60)[:3].tolist() for _ in range(500)])
    train, _, test = RandomHyperedgeSplit(0, 100)(data)
    model = HyperedgePredictor().fit(train)
    assert model.validation_auc["uniform"] == pytest.approx(0.5, abs=0.06)
    assert (model.predict_proba(train, test.candidates) - 0.5).abs().mean() < 0.08


def test_copies_do_not_flatter_the_report():
    sets = [torch.randperm(40)[:3].tolist() for _ in range(120)]
    assert (
        HyperedgePredictor().fit(IncidenceData.from_sets(3 * sets)).validation_auc["uniform"] < 0.62
    )


def test_held_out_hyperedges_take_no_part_in_the_rehearsal(monkeypatch):
    seen, asked, trained, riddles = [], [], validation.trained, members.riddles

    def spy_on_training(examples, *args):
        seen.append(set(examples.whole.sets.keys))
        return trained(examples, *args)

    def spy_on_scoring(examples, hidden, *args):
        asked.append(set(examples.whole.sets.keys[hidden]))
        return riddles(examples, hidden, *args)

    monkeypatch.setattr(validation, "trained", spy_on_training)
    monkeypatch.setattr(members, "riddles", spy_on_scoring)
    HyperedgePredictor().fit(teams(30).join_hyperedges(teams(30)))
    assert len(set().union(*asked)) == 30 and all(map(set.isdisjoint, seen, asked))


def test_lone_nodes_and_a_huge_hyperedge_do_not_crowd_out_the_rest(monkeypatch):
    others = IncidenceData.from_sets([range(60, 5000), *([k] for k in range(5000))])
    data = teams(120).update({"num_nodes": 5000}).join_hyperedges(others)
    built, build = [], Evidence.__init__
    monkeypatch.setattr(Evidence, "__init__", lambda *args: built.append(build(*args)))
    monkeypatch.setattr("torch_geometric_hmn.predictor.examples._MAX_INDEXED", 100_000)
    model = HyperedgePredictor().fit(data)
    assert len(built) <= 90 and min(model.validation_auc[k] for k in ("uniform", "degree")) > 0.9
    assert all(len({u // 10 for u in nodes_of(s)}) == 1 for s in as_sets(model.propose(data, 10)))


def test_a_score_depends_on_nothing_but_the_members(fitted):
    model, train, candidates = fitted
    proba, order = model.predict_proba(train, candidates), torch.randperm(candidates.num_incidences)
    names = [f"n{k}" for k in range(60)]
    node, hyperedge = candidates.hyperedge_index[:, order]
    renamed = IncidenceData(
        hyperedge_index=torch.stack([59 - node, hyperedge]),
        incidence_role=candidates.incidence_role[order],
        node_names=names[::-1],
    )
    assert_close(model.predict_proba(train.clone().update({"node_names": names}), renamed), proba)
    assert_close(model.predict_proba(train, candidates.hyperedge_subgraph([9, 2])), proba[[9, 2]])
    assert model.predict_proba(train, IncidenceData.from_sets([])).shape == (0,)


def test_it_serves_a_grown_hypergraph(fitted):
    larger = teams(400, seed=1, directed=True, num_teams=10)
    _, _, test = RandomHyperedgeSplit(0, 50, negatives=KINDS)(larger)
    proba = fitted[0].predict_proba(test, test.candidates)
    assert roc_auc_score(test.candidates.hyperedge_label, proba) > 0.95


def test_missing_members_come_from_the_team_in_the_missing_role(fitted):
    model, train, _ = fitted
    asked = IncidenceData.from_pairs([([], [17, 19]), ([20], [24])])
    node, probability, role = model.rank_members(train, asked, 70)
    assert (node[:, :4] // 10).tolist() == [[1] * 4, [2] * 4]
    assert role[:, :4].tolist() == [[TAIL] * 4, [HEAD] * 4]
    assert sorted(node[1, :58].tolist()) == [k for k in range(60) if k not in (20, 24)]
    assert (node[:, 58:] == -1).all() and (probability[:, 58:] == 0).all()
    assert (probability.diff() <= 0).all() and 0.8 < probability.sum(1).min() <= 1
    assert (model.rank_members(train, asked, role=HEAD).role == HEAD).all()

    whole = as_sets(train)[0]
    (tail, _), (head, _), (missing, _) = sorted(whole)
    asked = IncidenceData.from_pairs([([tail], [head])])
    assert missing in model.rank_members(train, asked, role=HEAD).node
    assert missing not in model.rank_members(train, asked, 58, role=HEAD, new_only=True).node


def test_plain_data_and_copies_of_the_model_give_the_same_table(fitted):
    model, train, _ = fitted
    plain = Data(hyperedge_index=train.hyperedge_index, incidence_role=train.incidence_role)
    asked = IncidenceData.from_pairs([([20], [24])])
    for other in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert member_table(other, plain, asked).equals(member_table(model, train, asked))


def test_proposals_are_new_distinct_and_plausible(fitted):
    model, train, _ = fitted
    proposed = model.propose(train, 30)
    sets = as_sets(proposed)
    assert len(set(sets)) == 30 and set(sets).isdisjoint(as_sets(train))
    assert sum(len({node // 10 for node in nodes_of(s)}) == 1 for s in sets) == 30
    assert sum(min(s)[1] == TAIL for s in sets) >= 27
    assert (proposed.hyperedge_probability.diff() <= 0).all()


def test_proposals_follow_analogies():
    """Each of 40 steps runs on any of three pairs of cofactors, and ten of the 120 are missing."""
    steps = [([k, 100 + c], [k + 40, 103 + c]) for k, c in itertools.product(range(40), range(3))]
    train, _, test = RandomHyperedgeSplit(0, 10, negatives=())(IncidenceData.from_pairs(steps))
    proposed = HyperedgePredictor().fit(train).propose(train, 10)
    assert len(set(as_sets(proposed)) & set(as_sets(test.candidates))) >= 9


def test_features_are_used_and_matched_by_name(with_features):
    model, train, candidates = with_features
    proba = model.predict_proba(train, candidates)
    assert roc_auc_score(candidates.hyperedge_label, proba) > 0.97
    assert model.rank_members(train, IncidenceData.from_sets([[10]]), 1).node.item() == 11
    flipped = train.clone().update({"x": train.x.flip(1), "feature_names": list("fedcba")})
    assert_close(model.predict_proba(flipped, candidates), proba)
    assert flipped.x.equal(train.x.flip(1))
    with pytest.raises(ValueError, match="fitted on 6 features, but the data has 0"):
        model.predict_proba(IncidenceData.from_sets([[0, 1]]), IncidenceData.from_sets([[0]]))


def test_the_seed_alone_fixes_a_fit_in_any_mode(device):
    data = messy(0, directed=True, count=35).to(device)
    false, state = negative_hyperedges(data, seed=0), torch.get_rng_state()
    first = HyperedgePredictor(1).fit(data).predict_proba(data, false)
    assert first.device == data.x.device and torch.get_rng_state().equal(state)
    try:
        torch.set_default_dtype(torch.float64)
        with torch.inference_mode(), torch.autocast("cpu"), torch.device("meta"):
            model = HyperedgePredictor(np.int64(1)).fit(data)
            second = model.predict_proba(data, false)
            ranked, proposed = model.rank_members(data, false), model.propose(data, 3)
    finally:
        torch.set_default_dtype(torch.float32)
    assert_close(first, second, atol=1e-3, rtol=0)
    assert ranked.node.device == proposed.hyperedge_index.device == first.device


@pytest.mark.parametrize("which", ["fitted", "with_features"])
def test_save_and_load(which, request, tmp_path):
    model, train, candidates = request.getfixturevalue(which)
    model.metadata["note"] = [1]
    model.save(tmp_path / "m.hmn")
    loaded = HyperedgePredictor.load(tmp_path / "m.hmn")
    assert loaded.predict_proba(train, candidates).equal(model.predict_proba(train, candidates))
    few = candidates.hyperedge_subgraph([0, 5])
    assert_close(loaded.rank_members(train, few), model.rank_members(train, few))
    assert (loaded.report(), loaded.metadata) == (model.report(), {"note": [1]})
    with pytest.raises(ArchiveError, match="holds a HyperedgePredictor"):
        HyperMagClassifier.load(tmp_path / "m.hmn")

    about = {"kind": "HyperedgePredictor", "version": 2}
    tensors, fields, _ = read_archive(tmp_path / "m.hmn", **about)
    damaged = [({**tensors, name: value[1:]}, fields) for name, value in tensors.items()]
    damaged += [(tensors, {k: v for k, v in fields.items() if k != name}) for name in fields]
    damaged += [(tensors, {**fields, "slopes": {"degree": "1"}})]
    for parts in damaged:
        write_archive(tmp_path / "bad.hmn", *parts, **about)
        with pytest.raises(ArchiveError, match="damaged"):
            HyperedgePredictor.load(tmp_path / "bad.hmn")


def test_refusals(fitted):
    model, train, candidates = fitted
    named = train.clone().update({"node_names": [f"node{k}" for k in range(60)]})
    pairs, undirected = IncidenceData.from_pairs, teams()
    swapped = pairs([([0], []), ([], [0])], node_names=["R1"], hyperedge_names=["node1", "node2"])
    for call, message in [
        (lambda: model.predict_proba(named, swapped), "such as 'node1'.*swapped"),
        (lambda: model.propose(train.clone().update({"num_nodes": 10**7})), "in no hyperedge"),
        (lambda: HyperedgePredictor().fit(train, train), "pool has 0 distinct.*at least 30"),
        (lambda: model.predict_proba(train, undirected), "candidates are not"),
        (lambda: model.predict_proba(undirected, undirected), "was directed, and this is undir"),
        (lambda: model.predict_proba(train, candidates, "hard"), "one or more of"),
        (lambda: model.propose(train.clone().update({"x": torch.ones(60, 1)})), "without features"),
        (lambda: model.propose(train, 10**9), "count from 1"),
        (lambda: model.rank_members(train, candidates, 0), "count from 1"),
        (lambda: model.rank_members(train, candidates, role="head"), "TAIL or HEAD"),
        (lambda: HyperedgePredictor().fit(teams(24)), "24 distinct hyperedges.*at least 25"),
        (lambda: HyperedgePredictor().fit(IncidenceData.from_sets([{0, 1}] * 99)), "1 distinct"),
        (
            lambda: HyperedgePredictor().fit(
                IncidenceData.from_sets(itertools.combinations(range(8), 2))
            ),
            "no false ones",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="from_sets"):
        model.predict_proba(train, [[0, 1]])
    with pytest.raises(TypeError, match="from_sets"):
        HyperedgePredictor().fit([[0, 1]])
    with pytest.raises(RuntimeError, match="not fitted"):
        HyperedgePredictor().predict_proba(train, candidates)


def test_the_advice_on_unused_nodes_keeps_the_candidates_meaning(fitted):
    model, train, candidates = fitted
    names = list(map(str, range(1_100_000)))
    spread, asked = (
        data.clone().update(
            {
                "num_nodes": len(names),
                "hyperedge_index": data.hyperedge_index * torch.tensor([[7], [1]]),
            }
        )
        for data in (train, candidates)
    )
    with pytest.raises(ValueError, match="first give node_names to the data and to any cand"):
        model.predict_proba(spread, asked)
    del spread.candidates
    spread.node_names = asked.node_names = names
    kept = spread.subgraph(spread.hyperedge_index[0].unique())
    expected = model.predict_proba(train, candidates)
    assert_close(model.predict_proba(kept, asked), expected, atol=0.05, rtol=0)


def test_the_least_size_is_enough():
    assert len(HyperedgePredictor().fit(teams(25)).kinds) == 3


def test_unknown_nodes_and_empty_candidates_stop_nothing(fitted, with_features, caplog):
    model, train, _ = fitted
    named = train.clone().update({"node_names": [f"node{k}" for k in range(60)]})
    asked = IncidenceData.from_pairs(
        [([0], [1, 2]), ([0], [1, 3]), ([0], [3]), ([], [])],
        node_names=["node10", "node11", "node12", "nodee2"],
    )
    proba = model.predict_proba(named, asked)
    assert proba.isnan().tolist() == [False, False, True, True] and proba[1] < proba[0]
    assert_close(proba[:1], model.predict_proba(named, asked.hyperedge_subgraph([0])))
    assert "2 of 4 candidates" in caplog.text and "closest is 'node2'" in caplog.text
    table = candidate_table(model, named, asked)
    assert table.unknown.tolist() == ["", "nodee2", "nodee2", ""]
    ranked = model.rank_members(named, asked, 3).node
    assert (ranked[:3] // 10 == 1).all() and (ranked[3] == -1).all()

    model, train, _ = with_features
    proba = model.predict_proba(train, IncidenceData.from_sets([[0, 1], [0, 1, 2, 300]]))
    assert proba.isnan().tolist() == [False, True]


def test_a_reversible_hyperedge_is_true_both_ways(fitted):
    model, train, candidates = fitted
    marked = train.clone().update({"hyperedge_reversible": torch.arange(200) < 5})
    reverses = marked.hyperedge_subgraph(torch.arange(10))
    reverses.incidence_role = -reverses.incidence_role
    del reverses.hyperedge_reversible
    table = candidate_table(model, marked, reverses).set_index("hyperedge")
    assert table.known[list("0123456789")].tolist() == [True] * 5 + [False] * 5

    hidden = candidates.hyperedge_subgraph(candidates.hyperedge_label > 0)
    as_written = model.predict_proba(marked, hidden)
    hidden.hyperedge_reversible = torch.ones(60, dtype=torch.bool)
    turned = hidden.clone().update({"incidence_role": -hidden.incidence_role})
    assert_close(model.predict_proba(marked, turned), model.predict_proba(marked, hidden))
    assert (model.predict_proba(marked, turned) >= as_written - 1e-5).all()


def test_no_proposal_is_a_single_node(fitted):
    pairs = [([k], [k + 1]) for k in range(40)] + [([k], [k + 1, k + 2]) for k in range(40)]
    baskets = IncidenceData.from_pairs([*pairs, *(([k], []) for k in range(0, 40, 2))])
    assert min(map(len, as_sets(fitted[0].propose(baskets, 500)))) == 2
