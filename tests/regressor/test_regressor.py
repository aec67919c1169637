import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from torch_geometric_hmn import HyperMagRegressor
from torch_geometric_hmn.classifier.experts import kernel_ridge, linear_ridge
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.estimator.blend_weights import fit_blend
from torch_geometric_hmn.estimator.labels import Measured
from torch_geometric_hmn.operators.sparse_rows import SparseRows
from torch_geometric_hmn.regressor.evaluation import evaluate
from torch_geometric_hmn.regressor.intervals import error_bounds
from torch_geometric_hmn.reports import holdout_report, prediction_table, validation_report

N = 1200
TRAIN = torch.arange(N) < 400


def projects():
    """'own' follows a feature, 'shared' the hyperedges' hidden effects, and 'noise' nothing."""
    torch.manual_seed(0)
    index = torch.stack([torch.arange(N).repeat(2), torch.randint(40, (2 * N,))])
    x, noise = torch.randn(N, 4), torch.randn(N, 3)
    shared = torch.randn(40)[index[1]].view(2, N).sum(0)
    y = torch.stack([x[:, 0].abs(), shared, torch.zeros(N)], dim=1) + 0.2 * noise
    y = y.double() * torch.tensor([1e-3, 1e3, 1]) + torch.tensor([0, 1e12, 0])
    y[:N:3, 1] = torch.nan
    names = {"node_names": [f"n{i}" for i in range(N)], "target_names": ["own", "shared", "noise"]}
    return IncidenceData(x, index, y=y, **names)


def fit(data, mask=TRAIN, groups=None, **settings):
    return HyperMagRegressor(**{"max_epochs": 15, **settings}).fit(data, mask, groups)


@pytest.fixture(scope="module")
def fitted():
    return fit(data := projects()), data


def test_each_target_is_learned_from_its_own_source_in_any_units(fitted):
    model, data = fitted
    table, predicted = holdout_report(model, data, ~TRAIN).table, model.predict(data)
    for column, row in table.iterrows():
        given = ~TRAIN & ~data.y[:, column].isnan()
        pair = data.y[given, column], predicted[given, column]
        assert row.r2 == pytest.approx(metrics.r2_score(*pair))
        assert row.error == pytest.approx(metrics.mean_absolute_error(*pair))
    assert (table.r2[:2] > 0.85).all() and abs(table.r2[2]) < 0.02
    assert model.score(data, ~TRAIN) == table.r2.mean()
    assert model.report().endswith("the mean may do as well: 'noise'")
    validated = validation_report(model).table
    assert list(validated.nodes) == [400, 266, 400]
    # A fold has fewer labels than the fit, so validation may be a little low, but does not flatter.
    assert (validated.r2_low < table.r2).all() and (table.r2 - validated.r2 < 0.05).all()


@pytest.mark.parametrize("level", [0.5, 0.9])
@pytest.mark.parametrize("with_labels", [True, False])
def test_intervals_hold_what_they_say(fitted, level, with_labels):
    model, data = fitted
    if not with_labels:
        data = data.clone().update({"node_names": [f"other {i}" for i in range(N)]})
    (low, high), y = model.predict_interval(data, level), data.y
    covered = ((low <= y) & (y <= high))[~TRAIN].sum(0) / y[~TRAIN].isfinite().sum(0)
    assert covered.tolist() == pytest.approx([level] * 3, abs=0.2 * (level * (1 - level)) ** 0.5)


def test_the_table_and_a_saved_model(fitted, tmp_path):
    model, data = fitted
    model.save(tmp_path / "m")
    table = prediction_table(HyperMagRegressor.load(tmp_path / "m"), data, known=True)
    parts = data.y, model.predict(data), *model.predict_interval(data)
    for name, values in zip(("known", "predicted", "low", "high"), parts):
        np.testing.assert_array_equal(table[[f"{name}_{t}" for t in data.target_names]], values)


def test_targets_are_matched_by_name(fitted):
    model, data = fitted
    other = data.clone()
    other.y = pd.DataFrame(data.y.numpy(), data.node_names, data.target_names).iloc[::-1, ::-1]
    assert model.score(other, ~TRAIN) == model.score(data, ~TRAIN)
    other.y = other.y.rename(columns={"own": "another"})
    with pytest.raises(ValueError, match="The model predicts"):
        model.score(other, ~TRAIN)


@pytest.mark.parametrize("kind", ["featureless", "words", "directed"])
def test_one_target_whose_hidden_values_are_never_read(kind, device):
    y = (torch.arange(120) // 20).float()
    data = IncidenceData.from_sets(torch.arange(120).view(6, 20).tolist(), y=y)
    if kind == "words":
        data.x = (torch.rand(120, 80) < 0.1).float().to_sparse()
    if kind == "directed":
        data.incidence_role = torch.tensor([-1, -1, 1, 1]).repeat(30)
    train = torch.arange(120) % 2 == 0
    model = fit(data, train, max_epochs=2, device=device)
    assert model.predict(data).shape == (120,) and model.score(data, ~train) > 0.9
    data.y = y.masked_fill(~train, torch.inf)
    again = fit(data, train, max_epochs=2, device=device)
    torch.testing.assert_close(again.predict(data), model.predict(data), atol=1e-3, rtol=0)


def test_float64_as_the_default_type():
    torch.set_default_dtype(torch.float64)
    try:
        x = torch.randn(80, 2)
        data = IncidenceData.from_sets([range(80)], x=x, y=x.sum(1))
        assert fit(data, range(60), max_epochs=1).score(data, range(60, 80)) > 0.95
    finally:
        torch.set_default_dtype(torch.float32)


def test_groups_stop_twins_from_showing_skill():
    group = torch.arange(120) // 2
    y, x = torch.randn(60)[group], torch.randn(60, 20)[group]
    data = IncidenceData.from_sets(torch.arange(120).view(-1, 2).tolist(), x=x, y=y)
    assert "No skill" not in fit(data, range(120), max_epochs=2).report()
    assert "No skill" in fit(data, range(120), group, max_epochs=2).report()


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "a number per node"),
        (["a"] * 6, "a number per node"),
        (torch.zeros(5), "a number per node"),
        (torch.ones(6), "only one value"),
        (torch.tensor([0, 1, torch.nan, 3, 4, 5]), "Node 2 .* is nan"),
        (pd.DataFrame({"a": range(6), "b": [1] + [None] * 5}), "'b' has only one value"),
    ],
)
def test_bad_targets(y, message):
    data = IncidenceData.from_sets([range(6)])
    data.y = y
    with pytest.raises(ValueError, match=message):
        fit(data, range(6))


def measured(targets, is_given):
    return Measured(torch.arange(len(targets)), targets * is_given, is_given=is_given)


@pytest.mark.parametrize("sparse", [False, True])
def test_the_ridges_equal_scikit_learn_where_targets_are_missing(sparse):
    x = torch.nn.functional.normalize(torch.rand(60, 9) * (torch.rand(60, 9) < 0.7))
    labels = measured(torch.randn(60, 2), torch.rand(60, 2) < 0.7)
    rows = SparseRows.from_torch(x.to_sparse()) if sparse else x
    (weight, bias), (_, dual, rate) = linear_ridge(rows, labels, (0.5,)), kernel_ridge(rows, labels)
    for k, given in enumerate(labels.is_given.t()):
        known, y = x[given].numpy(), labels.targets[given, k].numpy()
        peer = Ridge(0.5).fit(known, y)
        np.testing.assert_allclose(
            [*weight[:, k], bias[k]], [*peer.coef_, peer.intercept_], atol=1e-3
        )
        peer = KernelRidge(0.3, kernel="rbf", gamma=rate)
        peer.fit(known, y - labels.targets[:, k].mean().item())
        np.testing.assert_allclose(dual[given, k], peer.dual_coef_, atol=1e-3)


def test_the_blend_is_least_squares_for_each_target():
    a, b = torch.randn(2, 5000, 2)
    y = a * torch.tensor([0.7, 0]) + b * torch.tensor([-0.2, 0.5]) + 0.1 * torch.randn(5000, 2)
    weights = fit_blend({"a": a, "b": b}, measured(y, torch.rand(5000, 2) < 0.5))
    np.testing.assert_allclose([weights["a"], weights["b"]], [[0.7, 0], [-0.2, 0.5]], atol=0.01)


@pytest.mark.parametrize("count", [5, 25, 1000])
def test_bounds_cover_errors_that_grow_with_the_prediction(count):
    random, covered = np.random.default_rng(0), []
    for _ in range(200):
        said = random.uniform(1, 5, count + 50)
        errors = said * random.normal(size=count + 50)
        below, above = error_bounds(said[count:], said[:count], errors[:count], 0.9)
        is_inside = (below <= errors[count:]) & (errors[count:] <= above)
        covered.append([is_inside.mean(), is_inside[said[count:] > 3].mean()])
    overall, of_the_large = np.mean(covered, axis=0)
    assert overall == pytest.approx(0.9, abs=0.03) and (count < 1000 or of_the_large > 0.87)


def test_the_figures_intervals_hold_the_truth():
    group = torch.arange(300) // 3
    said, errors = torch.randn(2, 100, 400)[:, group]
    titles = list(map(str, range(400)))
    table = evaluate("", titles, said + errors, said, group, worth=1.0).table
    for name, truth in (("r2", 0.5), ("error", (2 / np.pi) ** 0.5)):
        holds = (table[f"{name}_low"] < truth) & (truth < table[f"{name}_high"])
        assert holds.mean() == pytest.approx(0.95, abs=0.035)


def test_a_target_that_no_fold_held_out_has_no_bounds():
    below, above = error_bounds(np.zeros(2), np.zeros(0), np.zeros(0), 0.9)
    assert below.tolist() == [-np.inf] * 2 and above.tolist() == [np.inf] * 2
