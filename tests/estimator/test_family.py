"""The one-call models behave alike, also under scikit-learn's tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import ParameterGrid
from sklearn.utils.validation import check_is_fitted
from torch_geometric.data import Data

from tests.sets import short_training, teams
from torch_geometric_hmn import HyperedgePredictor, HyperMagClassifier, HyperMagRegressor, io
from torch_geometric_hmn.annotation import AnnotationModel, annotate
from torch_geometric_hmn.datasets import species_network
from torch_geometric_hmn.estimator.inputs import per_node
from torch_geometric_hmn.transforms import RandomHyperedgeSplit

NAMES = [f"n{i}" for i in range(60)]
TRAIN = torch.arange(60) % 3 > 0
SPECIES = species_network(100, 3)
NETWORK = Data(
    edge_index=SPECIES.edge_index, node_names=SPECIES.node_names, num_nodes=SPECIES.num_nodes
)


@pytest.fixture(scope="module", autouse=True)
def _short():
    with short_training(4) as patch:
        patch.setattr("torch_geometric_hmn.predictor.validation._ENOUGH_HELD_OUT", 15)
        yield


def labelled():
    x = torch.randn(60, 3, generator=torch.Generator().manual_seed(0))
    return teams().update({"x": x, "y": torch.arange(60) // 20, "node_names": NAMES})


def terms(mask):
    rows = [(i, f"c{c}") for i, c in (SPECIES.y & mask[:, None]).nonzero().tolist()]
    rows += [(i, "any") for i in mask.nonzero().view(-1).tolist()[::2]]
    rows = [(SPECIES.node_names[i], term) for i, term in rows]
    return io.read_terms(pd.DataFrame(rows, columns=["node", "term"]), SPECIES.node_names)


def classifier():
    return HyperMagClassifier(3, max_epochs=5), (labelled(), TRAIN), (labelled(), ~TRAIN)


def regressor():
    return HyperMagRegressor(3, max_epochs=5), (labelled(), TRAIN), (labelled(), ~TRAIN)


def predictor():
    return HyperedgePredictor(3), (teams(40),), (teams(60), range(40, 60))


def annotation():
    known, everything = terms(SPECIES.train_mask), terms(torch.ones_like(SPECIES.train_mask))
    return AnnotationModel(3, folds=3), (NETWORK, known), (NETWORK, everything)


@pytest.fixture(scope="module", params=[classifier, regressor, predictor, annotation])
def case(request):
    model, to_fit, to_score = request.param()
    return model.fit(*to_fit), to_fit, to_score


def test_a_clone_is_unfitted_and_fits_to_the_same_model(case):
    model, to_fit, to_score = case
    copy, state = clone(model), torch.get_rng_state()
    assert copy.get_params() == model.get_params() and "seed=3" in repr(copy)
    check_is_fitted(model)
    for call in (lambda: check_is_fitted(copy), copy.report, lambda: copy.save("never")):
        with pytest.raises(NotFittedError):
            call()
    assert copy.fit(*to_fit).report() == model.report()
    assert copy.score(*to_score) == model.score(*to_score) > 0.1
    assert torch.get_rng_state().equal(state)


def test_saving_and_pickling_keep_the_settings_of_the_fit(case, tmp_path):
    model, _, to_score = case
    changed = pickle.loads(pickle.dumps(model)).set_params(seed=4)
    changed.metadata["note"] = "mine"
    changed.save(tmp_path / "m")
    loaded = type(model).load(tmp_path / "m")
    assert type(model).is_in(tmp_path / "m") and loaded.metadata == {"note": "mine"}
    assert (repr(loaded), loaded.report()) == (repr(model), model.report())
    assert loaded.score(*to_score) == changed.score(*to_score) == model.score(*to_score)


def test_bad_settings_and_data_frames_are_named(case):
    model, to_fit, _ = case
    with pytest.raises(ValueError, match="'seed' is None"):
        clone(model).set_params(seed=None)
    with pytest.raises(TypeError, match=r"got a DataFrame.*io\.read_(table|edges)"):
        clone(model).fit(pd.DataFrame({"node": ["a"], "hyperedge": ["b"]}), *to_fit[1:])


def test_a_grid_of_settings():
    model, data = HyperMagClassifier(max_epochs=2), labelled()
    for settings in ParameterGrid({"q": np.float32([0, 0.25]), "max_epochs": np.arange(1, 2)}):
        fitted = clone(model).set_params(**settings).fit(data, TRAIN)
        expected = metrics.accuracy_score(data.y[~TRAIN], fitted.predict(data)[~TRAIN])
        assert fitted.score(data, ~TRAIN) == expected and fitted.history["epoch"] == [1]
    with pytest.warns(UserWarning, match="learned the labels of 40 of"):
        fitted.score(data, TRAIN)
    before = fitted.predict_proba(data)
    assert fitted.set_params(q=0.1).predict_proba(data).equal(before)


def test_a_predictor_scores_the_candidates_of_a_split():
    train, _, test = RandomHyperedgeSplit(num_val=0, num_test=0.3)(teams(50))
    model, candidates = HyperedgePredictor().fit(train), test.candidates
    proba = model.predict_proba(test, candidates)
    assert model.score(test) == metrics.roc_auc_score(candidates.hyperedge_label, proba)


def test_annotate_refuses_a_data_frame_of_terms():
    with pytest.raises(TypeError, match="io.read_terms"):
        annotate(NETWORK, pd.DataFrame({"node": ["a"], "term": ["b"]}))


def test_names_and_data_frames_give_what_ids_and_tensors_give():
    data, groups = labelled(), torch.arange(60) // 2
    data.x = data.x.double()
    expected = HyperMagClassifier(max_epochs=2).fit(data, TRAIN, groups).predict_proba(data)
    frame = pd.DataFrame(data.x.numpy(), NAMES, list("abc")).assign(
        y=data.y.numpy(), g=groups.numpy(), t=TRAIN.numpy()
    )
    frame = frame.sample(frac=1, random_state=0)
    data.x, data.y = frame[list("abc")], frame.y[frame.t]
    for mask in (frame.t, list(frame.index[frame.t]), set(data.y.index), data.y.index):
        model = HyperMagClassifier(max_epochs=2).fit(data, mask, frame.g)
        torch.testing.assert_close(model.predict_proba(data), expected, atol=1e-4, rtol=0)
        assert model.feature_names == list("abc")


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (["n1", "nn22"], "'nn22'.*closest is 'n22'"),
        (["n1", "n1"], "names a node twice"),
        (["n0"], "Several nodes are named 'n0'"),
        (pd.DataFrame({"node": ["n1"], "label": ["a"]}), "is a data frame.*read_labels"),
        (pd.Series([True], ["other"]), "index of 'mask' has 'other'"),
    ],
)
def test_unclear_choices_of_nodes(mask, message):
    with pytest.raises(ValueError, match=message):
        HyperMagClassifier().fit(labelled().update({"node_names": [*NAMES[:-1], "n0"]}), mask)


@pytest.mark.parametrize(
    ("names", "index", "expected"),
    [
        (None, pd.Index([0, 1, 2]), [7, 8, 9]),
        (None, pd.Index([0, 4, 5]), [7, 8, 9]),
        (list("abc"), pd.Index([2, 0, 1]), [7, 8, 9]),
        (None, pd.Index([2, 0, 1], name="node"), [8, 9, 7]),
        (list("201"), pd.Index([0, 1, 2], name="node"), [9, 7, 8]),
        (list("645"), pd.Index([4, 5, 6]), [9, 7, 8]),
        (None, pd.Index([2, 0, 1]), "may number the nodes"),
        (list("201"), pd.Index([0, 1, 2]), "may number the nodes"),
        (list("645"), pd.Index([4, 5, 7]), "has '7'"),
    ],
)
def test_an_index_of_whole_numbers(names, index, expected):
    data, values = Data(num_nodes=3, node_names=names), pd.Series([7, 8, 9], index)
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            per_node(values, data, "y")
    else:
        assert per_node(values, data, "y").ravel().tolist() == expected
