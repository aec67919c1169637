"""Several sources, plain lists, and probabilities for nodes that have other terms."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import average_precision_score

from torch_geometric_hmn import io
from torch_geometric_hmn.annotation import AnnotationModel, Listing, annotate

NUM_NODES, NUM_MODULES, NUM_CLASSES = 1200, 120, 24
NAMES = np.array([f"g{i}" for i in range(NUM_NODES)])
MODULE = np.arange(NUM_NODES) % NUM_MODULES
_random = np.random.default_rng(0)
FAMILY = _random.permutation(MODULE)
# A class takes a part of some modules and of some families, and a few other nodes.
_PARTS = _random.uniform(0.3, 1, (2, NUM_MODULES, NUM_CLASSES))
_PARTS *= _random.random(_PARTS.shape) < 0.1
_CHANCE = np.maximum(_PARTS[0, MODULE], _PARTS[1, FAMILY]).clip(0.01)
Y = _random.random(_CHANCE.shape) < _CHANCE


def edges_within(group, seed, count=3000):
    random = np.random.default_rng(seed)
    members = group.argsort(kind="stable").reshape(NUM_MODULES, -1)
    ends = members[random.integers(NUM_MODULES, size=count), random.integers(10, size=(2, count))]
    return pd.DataFrame({"source": NAMES[ends[0]], "target": NAMES[ends[1]]})


def as_table(y):
    node, term = y.nonzero()
    return pd.DataFrame({"node": NAMES[node], "term": term})


def truth_of(found):
    return Y[found["node"].str[1:].astype(int), found["class"].astype(int)]


RING = pd.DataFrame({"source": NAMES, "target": np.roll(NAMES, NUM_MODULES)})
EDGES = pd.concat([RING, edges_within(MODULE, 1)])
NETWORK = io.read_edges(EDGES)
DOMAINS = pd.DataFrame({"node": NAMES, "domain": [f"d{k}" for k in FAMILY]})


def test_each_source_gets_its_worth_and_noise_does_little_harm(tmp_path):
    noise = edges_within(np.random.default_rng(2).permutation(MODULE), 2)
    tables = {"one": EDGES, "copy": EDGES, "noise": noise, "tiny": noise[:10]}
    network = io.read_networks(tables)
    features = io.read_node_features(DOMAINS, network)
    study = annotate(network, io.read_terms(as_table(Y), network), features=features)
    worth = study.sources.set_index("source")
    verdicts = ["redundant", "redundant", "worthless", "unknown", "helps"]
    assert worth["verdict"].to_dict() == dict(zip([*tables, "shared features"], verdicts))
    assert abs(worth["gain"]["noise"]) < 0.02 and worth["gain"]["shared features"] > 0.15

    without = annotate(network, io.read_terms(as_table(Y), network)).classes["auprc"].mean()
    assert worth["auprc_without"]["shared features"] == pytest.approx(without, abs=0.01)
    study.model.save(tmp_path / "model.hmn")
    for model in (
        AnnotationModel.load(tmp_path / "model.hmn"),
        pickle.loads(pickle.dumps(study.model)),
    ):
        assert model.report() == study.model.report() and "worthless" in model.report()
        pd.testing.assert_frame_equal(model.predict(network, features=features), study.predictions)


@pytest.mark.parametrize("form", ["pairs", "dense", "sparse", "numbers"])
def test_features_predict_hidden_nodes(form):
    family = FAMILY[[int(name[1:]) for name in NETWORK.node_names]]
    one_hot = torch.eye(NUM_MODULES)[family]
    profiles = np.random.default_rng(3).normal(size=(NUM_MODULES, 30)) * np.geomspace(1, 1e4, 30)
    features = {
        "pairs": io.read_node_features(DOMAINS, NETWORK),
        "dense": one_hot,
        "sparse": one_hot.to_sparse_csr(),
        "numbers": torch.tensor(profiles[family]),
    }[form]
    hidden = np.random.default_rng(4).random(NUM_NODES) < 0.2
    terms = io.read_terms(as_table(Y & ~hidden[:, None]), NETWORK)

    def auprc(**given):
        found = annotate(NETWORK, terms, listing=Listing(top=NUM_NODES), **given).predictions
        found = found[found["node"].isin(NAMES[hidden])]
        return average_precision_score(truth_of(found), found["probability"])

    assert auprc(features=features) > auprc() + 0.12


def test_a_source_that_drowns_a_better_one_is_said_to_harm():
    weak = pd.concat([edges_within(MODULE, 8, 150), edges_within(FAMILY, 9, 900)])
    network = io.read_networks({"good": EDGES, "weak": weak})
    terms = io.read_terms(
        as_table(Y[:, :8] & (_PARTS[0, MODULE, :8] > 0)), network, unlisted="negative"
    )
    # The plain form adds the two, where the default would learn their weights.
    assert annotate(network, terms, method="plain").sources["verdict"].tolist() == [
        "helps",
        "harms",
    ]


def test_features_must_suit_the_network_and_the_fit():
    terms = io.read_terms(as_table(Y[:, :2]), NETWORK)
    for features, message in [
        (torch.ones(5, 2), "a row per node"),
        (torch.eye(NUM_NODES), "No two nodes have a feature in common"),
        (torch.full((NUM_NODES, 1), torch.inf), "infinite"),
        (io.Features(torch.ones(2, 1), ["f"], ["a", "b"]), "for other nodes"),
        (io.read_node_features(as_table(Y), NETWORK, feature="term"), "'0' is the class itself"),
    ]:
        with pytest.raises(ValueError, match=message):
            annotate(NETWORK, terms, features=features)
    with pytest.raises(TypeError, match="read_node_features"):
        annotate(NETWORK, terms, features=DOMAINS)


def test_one_of_several_networks_implies_the_kinds_that_it_would_alone():
    network = io.read_networks({"mixed": edges_within(FAMILY, 5), "within": EDGES})
    species = pd.DataFrame({"node": NAMES, "species": MODULE % 2})
    terms = io.read_terms(as_table(Y[:, :4]), network)
    study = annotate(network, terms, io.read_categories(species, network))
    assert study.model.kind_names == ["mixed", "within", "mixed, between categories"]
    assert study.sources["source"].tolist() == ["mixed", "within"]
    pd.testing.assert_frame_equal(study.model.predict(network), study.predictions)


@pytest.mark.parametrize("size", [1, 3, 40])
def test_a_random_list_is_ranked_but_not_called_predictable(size):
    genes = np.random.default_rng(size).choice(NAMES, size, replace=False)
    study = annotate(NETWORK, io.read_terms(genes, NETWORK))
    assert len(study.predictions) >= 100 and not study.predictions["node"].isin(genes).any()
    assert not study.classes["predictable"].any()
    pd.testing.assert_frame_equal(study.model.predict(NETWORK), study.predictions)


def test_a_class_that_ranks_well_is_listed_however_low_its_f_score():
    # One in 20 of the nodes that have a common domain: they rank high, and can never be told apart.
    x = torch.eye(4)[torch.arange(NUM_NODES) % 4]
    rare = np.array(NETWORK.node_names)[4 * np.random.default_rng(7).choice(300, 15, replace=False)]
    rows = [(name, "rare") for name in rare] + [(name, "all") for name in NAMES]
    terms = io.read_terms(pd.DataFrame(rows, columns=["node", "term"]), NETWORK)
    row = annotate(NETWORK, terms, features=x).classes.set_index("class").loc["rare"]
    assert row["auroc"] > 0.75 and row["f_score"] < 0.1
    assert row["predictable"] and row["new_predictions"] >= 10


@pytest.mark.parametrize("share", [0.2, 0.5])
def test_probabilities_hold_for_nodes_with_other_terms(share):
    recorded = Y & (np.random.default_rng(6).random(Y.shape) > share)
    terms, features = (
        io.read_terms(as_table(recorded), NETWORK),
        io.read_node_features(DOMAINS, NETWORK),
    )
    found = annotate(NETWORK, terms, features=features, missing_share=share).predictions
    assert found["assumed_missing_share"].fillna(0).eq(share * found["labelled"]).all()
    found = found[found["labelled"]]
    stated, true = found["probability"].to_numpy(), truth_of(found)
    for part in np.array_split(stated.argsort(), 3):
        assert stated[part].mean() == pytest.approx(true[part].mean(), abs=0.07)


def test_where_no_node_has_two_classes_a_second_is_improbable():
    first_only = Y & (Y.cumsum(1) == 1)
    found = annotate(NETWORK, io.read_terms(as_table(first_only), NETWORK)).predictions
    assert found["probability"][found["labelled"]].max() < 0.05 < found["probability"].max()
