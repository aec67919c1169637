import copy

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_dense_adj

from torch_geometric_hmn import io
from torch_geometric_hmn.annotation import AnnotationModel, Listing, annotate
from torch_geometric_hmn.annotation.nodes import guess_categories
from torch_geometric_hmn.datasets import species_network
from torch_geometric_hmn.io.output.archive import read_archive, write_archive
from torch_geometric_hmn.nn import HopfieldMultiCategory

DATA = species_network(300, 6)
NAMES = DATA.node_names
NETWORK = Data(edge_index=DATA.edge_index, node_names=NAMES, num_nodes=len(NAMES))
PARENTS = {"c0": ["pair"], "c1": ["pair"], "pair": ["root"], "root": []}
PARENTS |= {name: ["root"] for name in ("c2", "c3", "c4", "c5", "noise", "other")}
ONTOLOGY = io.Ontology(PARENTS, {term: term.upper() for term in PARENTS}, {}, frozenset())


def read(data=DATA, **options):
    rows = [(i, f"c{c}") for i, c in (data.y & data.train_mask[:, None]).nonzero().tolist()]
    known = data.train_mask.nonzero()[:, 0].tolist()
    rows += [(i, "noise") for i in known[::50]] + [(i, "other") for i in known[::2]]
    table = pd.DataFrame([(data.node_names[i], term) for i, term in rows], columns=["node", "term"])
    return io.read_terms(table, data.node_names, **options)


@pytest.fixture(scope="module")
def study():
    return annotate(NETWORK, read(ontology=ONTOLOGY))


def test_calls_are_the_models_with_its_probabilities():
    terms = read()
    sign = torch.from_numpy(terms.labels.signs(range(8)))
    model = HopfieldMultiCategory().fit(sign > 0, DATA.edge_index, sign != 0)
    scores = model.predict(clamp=False)
    study = annotate(NETWORK, terms, listing=Listing(all_classes=True))
    found = study.predictions
    at = [NAMES.index(node) for node in found["node"]], list(map(terms.position, found["class"]))
    open_scores = scores.masked_fill(sign > 0, -torch.inf)
    called = (open_scores > 0) | (open_scores >= open_scores.amax(0))
    assert sorted(map(list, zip(*at))) == called.nonzero().tolist()
    assert found["score"].tolist() == pytest.approx(scores[at].tolist(), abs=0.02)
    difference = found["probability"] - model.predict_proba(clamp=False)[at].numpy()
    assert difference[~found["labelled"]].abs().mean() < 0.05
    assert found["labelled"].tolist() == (sign[at] != 0).tolist()
    assert "noise" in set(found["class"])


@pytest.mark.parametrize(
    "listing",
    [Listing(), Listing(top=4), Listing(min_probability=0.3), Listing(all_classes=True)],
)
def test_every_call_has_its_ancestors_and_none_is_more_probable(study, listing):
    terms, found = study.model.terms, study.model.predict(NETWORK, listing=listing)
    stated = dict(zip(zip(found["class"], found["node"]), found["probability"]))
    for c, name in enumerate(terms.class_names):
        known = {(name, NAMES[i]): 1 for i in terms.labels.members(c)}
        assert not known.keys() & stated.keys()
        stated |= known
    assert len(found) > 20 and found["probability"].min() >= listing.min_probability
    for (term, node), probability in stated.items():
        assert all(stated[parent, node] >= probability for parent in PARENTS[term])
    assert found.groupby("class", observed=True)["probability"].is_monotonic_decreasing.all()


def test_an_unpredictable_class_is_left_out_unless_a_call_implies_it(study, tmp_path):
    classes = study.classes.set_index("class")
    assert not classes["predictable"]["noise"] and classes["predictable"][:6].all()
    assert "noise" not in set(study.predictions["class"])
    assert classes["new_predictions"].sum() == len(study.predictions)

    doubtful = study.model.predictable & (classes.index != "pair")
    model = copy.deepcopy(study.model)
    model.predictable[:] = doubtful
    found = model.predict(NETWORK)
    nodes = found.groupby("class", observed=True)["node"].agg(set)
    has_parent = {NAMES[i] for i in model.terms.labels.members(model.terms.position("PAIR"))}
    assert len(nodes["c0"]) == classes["new_predictions"]["c0"]
    assert nodes["pair"] == (nodes["c0"] | nodes["c1"]) - has_parent

    # A model of file version 1 held such calls back, and had one curve for all nodes.
    model.save(path := tmp_path / "model.hmn")
    tensors, settings, _ = read_archive(path, kind="HoMCat model", version=2)
    del tensors["negative_curves"]
    later = "uses_features", "are_lists", "least_calls", "sources", "missing_share", "order_seed"
    settings = {key: value for key, value in settings.items() if not key.endswith(later)}
    write_archive(path, tensors, settings, kind="HoMCat model", version=1)
    old = AnnotationModel.load(path)
    found = old.predict(NETWORK)
    assert set(found.query("`class` in ['c0', 'c1', 'pair']")["node"]) <= has_parent
    leaf = found[found["class"] == "c2"]
    assert leaf["score"].is_monotonic_decreasing and leaf["labelled"].nunique() == 2
    assert "assumed_missing_share" not in found and "fit the model again" in old.report()


def test_evidence_names_the_strongest_annotated_neighbours(study):
    links = to_dense_adj(DATA.edge_index)[0].double()
    weights = (links / (links.sum(0) * links.sum(1, keepdim=True)).sqrt()).numpy()
    terms, found = study.model.terms, study.model.predict(NETWORK, listing=Listing(top=40))
    assert found["neighbours"].str.contains(" via ").any()
    for _, call in found.iterrows():
        node, members = (
            NAMES.index(call["node"]),
            terms.labels.members(terms.position(call["class"])),
        )
        direct = np.sort(weights[node, members])[::-1]
        assert call["num_neighbours"] == np.count_nonzero(direct)
        if direct.any():
            named = [NAMES.index(name) for name in call["neighbours"].split("|")]
            assert set(named) <= set(members)
            assert weights[node, named] == pytest.approx(direct[direct > 0][:3])
        elif best := (weights[node, :, None] * weights[:, members]).max():
            end, via = map(NAMES.index, call["neighbours"].split(" via "))
            assert end in members and weights[node, via] * weights[via, end] == pytest.approx(best)


def test_a_saved_model_predicts_alike_and_a_damaged_one_says_so(study, tmp_path):
    study.model.save(path := tmp_path / "model.hmn")
    pd.testing.assert_frame_equal(AnnotationModel.load(path).predict(NETWORK), study.predictions)
    tensors, settings, _ = read_archive(path, kind="HoMCat model", version=2)
    tensors["labels.nodes"][0] = 10**6
    write_archive(path, tensors, settings, kind="HoMCat model", version=2)
    with pytest.raises(io.ArchiveError, match="damaged"):
        AnnotationModel.load(path)


def test_other_labels_must_have_their_ancestors(study):
    with pytest.raises(ValueError, match="c0 but not its parent pair"):
        study.model.predict(NETWORK, read())


def test_guesses_follow_no_kind_of_edge_that_joins_categories():
    # 0-1 and 2-3 interact, 1-2 are homologs; 4 interacts with 3, and 5 has only a homolog.
    one_way = torch.tensor([[0, 2, 1, 4, 4, 5, 6], [1, 3, 2, 3, 0, 0, 4]])
    network = Data(edge_index=torch.cat([one_way, one_way.flip(0)], dim=1))
    category = np.array([0, 0, 1, 1, -1, -1, -1])
    assert guess_categories(network, category).tolist() == category.tolist()
    network.edge_type = torch.tensor([0, 0, 1, 0, 1, 1, 0]).repeat(2)
    assert guess_categories(network, category).tolist() == [0, 0, 1, 1, 1, -1, 1]


def test_pictures_name_terms_and_candidates(study):
    pytest.importorskip("matplotlib")
    assert {ax.get_title() for ax in study.plot_precision_recall().axes} >= {"C2 (c2)"}
    figure, best = study.plot_projection("C2"), study.predictions.query("`class` == 'c2'")["node"]
    assert {text.get_text() for text in figure.axes[0].texts} == set(best[:8])


def test_errors_speak_of_the_users_nodes():
    signed = Data(**NETWORK.to_dict(), edge_weight=-torch.ones(NETWORK.num_edges))
    with pytest.raises(ValueError, match="between 'human_.*negative weight"):
        annotate(signed, read())
    with pytest.raises(ValueError, match="categories are for other nodes"):
        annotate(NETWORK, read(), io.Categories(DATA.category[1:], DATA.category_names))


def test_predicting_changes_nothing(study):
    before = study.model.predict(NETWORK)
    other = species_network(300, 6, labelled=0.9)
    study.model.predict(NETWORK, read(other, ontology=ONTOLOGY))
    pd.testing.assert_frame_equal(study.model.predict(NETWORK), before)


@pytest.mark.parametrize("method", ["walks", "plain"])
def test_random_classes_get_the_figures_of_chance(method):
    random = np.random.default_rng(0)
    rows = [(node, f"t{c}") for c in range(100) for node in random.choice(NAMES, 60, replace=False)]
    terms = io.read_terms(pd.DataFrame(rows, columns=["node", "term"]), NAMES)
    classes = annotate(NETWORK, terms, method=method).classes
    assert classes["auroc"].mean() == pytest.approx(0.5, abs=0.02)
    assert classes["predictable"].sum() <= 3
