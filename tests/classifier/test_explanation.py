import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks.explanations import falls
from torch_geometric_hmn import HyperMagClassifier, HyperMagRegressor
from torch_geometric_hmn.classifier.explanation.own_row import entry_effects
from torch_geometric_hmn.classifier.explanation.sources import kind_of
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets import direction_task
from torch_geometric_hmn.estimator.scaling import as_scipy
from torch_geometric_hmn.reports import explanation_table, reason_table

N = 180
LABELLED = torch.arange(N) < 120
ASKED = list(range(120, 128))


def clubs(number):
    """A node is in two clubs of its own side and four mixed ones. Of its features only f0 tells."""
    rng, side = np.random.default_rng(0), np.arange(N) % 2
    own = [rng.permutation(np.flatnonzero(side == s)).reshape(-1, 6) for s in (0, 1, 0, 1)]
    mixed = [rng.permutation(N).reshape(-1, 6) for _ in range(4)]
    x = rng.normal(size=(N, 8)) + np.outer(2 * side - 1, np.arange(8) == 0)
    y = torch.tensor(50 + 10.0 * side + rng.normal(size=N) if number else side)
    data = IncidenceData.from_sets(np.vstack(own + mixed).tolist(), x=torch.tensor(x).float(), y=y)
    data.hyperedge_names = [f"{'own' if e < 60 else 'mixed'}{e}" for e in range(180)]
    data.node_names, data.feature_names = [f"n{i}" for i in range(N)], [f"f{i}" for i in range(8)]
    return data


@pytest.fixture(scope="module", params=[HyperMagClassifier, HyperMagRegressor])
def fitted(request):
    data = clubs(number=request.param is HyperMagRegressor)
    return request.param(max_epochs=40).fit(data, LABELLED), data


def test_removing_what_is_named_changes_more_than_removing_at_random(fitted):
    means = falls(*fitted, LABELLED, ASKED).groupby("kind").mean()
    assert len(means) == 3 and (means.named > 1.5 * means.random.abs()).all(), means


def test_it_names_what_was_planted(fitted):
    model, data = fitted
    table = explanation_table(model, data, ~LABELLED, top=1)
    first = {kind: rows.name for kind, rows in table.groupby("kind")}
    assert first["hyperedge"].str.startswith("own").mean() > 0.7
    assert (first["feature"] == "f0").mean() > 0.6
    neighbour = first["neighbour"].str[1:].astype(int)
    assert (neighbour < 120).all()
    assert (neighbour % 2 == table.node[neighbour.index].str[1:].astype(int) % 2).mean() > 0.8


def test_the_sources_add_up_to_the_prediction(fitted):
    model, data = fitted
    table = explanation_table(model, data, ASKED)
    total = table[table.kind == "source"].groupby("node").effect.sum().to_numpy()
    if isinstance(model, HyperMagRegressor):
        expected = model.predict(data)[ASKED] - data.y[LABELLED].mean()
    else:  # the classes are equally common
        likeliest = model.predict_proba(data)[ASKED].double().amax(1)
        expected = model.trust * ((likeliest - 0.5) / model.trust + 0.5).logit()
    np.testing.assert_allclose(total, expected, rtol=0.01)
    assert all(kind_of(source) != source for source in model.evidence_weights)


def test_a_loaded_model_says_the_same_of_a_node_however_it_is_asked(fitted, tmp_path, device):
    model, data = fitted
    model.save(tmp_path / "m")
    loaded = type(model).load(tmp_path / "m", device=device)
    with torch.inference_mode():
        alone = explanation_table(loaded, data.clone().to(device), "n121")
    among = explanation_table(model, data, ASKED).query("node == 'n121'").reset_index(drop=True)
    pd.testing.assert_frame_equal(alone, among, atol=1e-3)
    short = reason_table(loaded, data).iloc[121]
    assert short.decided_by == alone.name[0]
    assert short.features.startswith(alone.name[alone.kind == "feature"].iloc[0])


def test_each_target_is_explained_by_its_own_column_of_a_frame():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"size": rng.normal(size=N), "colour": rng.choice(["red", "blue"], N)})
    x["age"] = np.where(np.arange(N) % 3, rng.normal(size=N), np.nan)
    y = pd.DataFrame({"price": 100 * (x.colour == "red"), "risk": x.age.isna() * 1.0})
    data = IncidenceData.from_sets([range(N)], x=x, y=y + rng.normal(0, 0.05, y.shape))
    model = HyperMagRegressor(max_epochs=20).fit(data, LABELLED)
    assert model.score(data, ~LABELLED) > 0.9
    table = explanation_table(model, data, 123, top=1).query("kind == 'feature'")
    expected = [["price", f"colour={x.colour[123]}", ""], ["risk", "age", "(empty)"]]
    assert table[["target", "name", "detail"]].to_numpy().tolist() == expected
    data.x = x.assign(cost=data.y.price)
    with pytest.raises(ValueError, match="'cost' gives away the label"):
        model.fit(data, LABELLED)


def test_a_frames_rows_are_found_by_name_and_a_new_category_is_no_error(tmp_path):
    data = clubs(number=False)
    frame = pd.DataFrame({"who": data.node_names, "twin": data.node_names[::-1]})
    frame["team"] = np.where(data.y > 0, "blue", "red")
    data.x = frame.sample(frac=1, random_state=0).reset_index(drop=True)
    HyperMagClassifier(max_epochs=10).fit(data, LABELLED).save(tmp_path / "m")
    model = HyperMagClassifier.load(tmp_path / "m")
    assert model.feature_names == ["team=blue", "team=red"]
    assert model.score(data, ~LABELLED) == 1
    new = IncidenceData.from_sets(
        [[0], [1], [2]], x=pd.DataFrame({"team": ["red", "pink", "blue"]})
    )
    red, pink, blue = model.predict_proba(new)[:, 1]
    assert red < pink < blue and red < 0.5 < blue


def test_several_labels_without_features_on_a_directed_hypergraph():
    data = direction_task(60, 3)
    data.x, data.y = None, torch.stack([data.y == 0, data.y != 1], dim=1)
    model = HyperMagClassifier(max_epochs=5, learn_q=True).fit(data, range(40))
    table = explanation_table(model, data, range(40, 60))
    called = {(str(v), str(k)) for v, k in model.predict(data).nonzero().tolist() if v >= 40}
    assert {p for p in zip(table.node, table.predicted) if "perhaps" not in p[1]} == called
    assert set(table.kind) == {"source", "hyperedge", "neighbour", "hyperedge against"}
    assert not table.name.str.contains("features").any()


@pytest.mark.parametrize("width", [8, 100])
def test_a_features_effect_is_its_slope_times_its_value(width):
    """With only the kernel ridge in the blend, on dense features and on a bag of words."""
    data = clubs(number=False)
    data.x = torch.rand(N, width) * (torch.rand(N, width) < 8 / width) + torch.eye(width)[0]
    del data.feature_names
    model = HyperMagClassifier(max_epochs=1).fit(data, LABELLED)
    x, examples = model._view(data).x, model._fitted.blend.examples
    weights = {name: torch.tensor(float(name == "ridge")) for name in model.evidence_weights}
    direction = torch.tensor([1.0, -1]).repeat(N, 1)
    rows, known = (torch.tensor(as_scipy(m).toarray()) if width > 8 else m for m in (x, examples.x))
    rows = rows.clone().requires_grad_()
    distances = 2 - 2 * rows @ known.t() if width > 8 else (rows[:, None] - known).square().sum(2)
    ((-examples.rate * distances).exp() @ examples.coefficients).backward(direction)
    found = entry_effects(model._fitted, x, weights, direction).toarray()
    np.testing.assert_allclose(found, (rows.grad * rows).detach(), atol=1e-3)


def test_on_noise_nothing_is_said_to_decide():
    data = clubs(number=False)
    data.y = torch.randperm(N, generator=torch.Generator().manual_seed(0)) % 2
    reasons = reason_table(HyperMagClassifier(max_epochs=40).fit(data, LABELLED), data)[120:]
    assert reasons.decided_by.str.match("no clear|what is usual").mean() > 0.8
