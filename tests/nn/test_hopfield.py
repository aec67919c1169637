import copy
import io
import math
import pickle

import pandas as pd
import pytest
import scipy.sparse
import torch
from torch_geometric.nn import LabelPropagation
from torch_geometric.utils import to_dense_adj

from benchmarks.common.hopfield import data as hopfield_data
from torch_geometric_hmn.datasets import species_network
from torch_geometric_hmn.nn import HopfieldMultiCategory
from torch_geometric_hmn.nn.models import cross_validate
from torch_geometric_hmn.operators import HGNNOperator


@pytest.fixture(params=["walks", "plain"])
def model(request):
    return HopfieldMultiCategory(method=request.param)


@pytest.fixture
def data():
    return species_network(120, 5)


def run(call, data, **changes):
    given = {"y": data.y, "edge_index": data.edge_index, "mask": data.train_mask}
    return call(**given | {"category": data.category} | changes)


def seeded(seed):
    return torch.Generator().manual_seed(seed)


def f_score(called, positive):
    return float(2 * (called & positive).sum() / (called.sum() + positive.sum()))


def test_finds_hidden_labels_and_keeps_known_ones(model, data, device):
    data = data.to(device)
    scores, mask = run(model, data), data.train_mask
    assert scores.device == model.angle.device == model.dynamics.energy.device == data.y.device
    assert torch.equal(scores[mask] > 0, data.y[mask])
    assert f_score(scores[~mask] > 0, data.y[~mask]) > 0.5  # chance is 0.15


@pytest.mark.parametrize("seed", range(12))
def test_plain_form_matches_its_equations(seed):
    """On signed weights: the training score, the fixed point, its field and its energy."""
    torch.manual_seed(seed)
    weights = (torch.randn(60, 60) + 0.5).mul(torch.rand(60, 60) < 0.3).triu(1).double()
    weights = weights + weights.t()
    y, mask, category = torch.rand(60) < 0.3, torch.rand(60) < 0.6, torch.arange(60) % 3
    threshold = ("shared", "category")[seed % 2]
    model = HopfieldMultiCategory(
        normalize=False, method="plain", threshold=threshold, beta=0, anneal_steps=seed // 8 * 50
    )
    scores = model(y, weights, mask, category=category, generator=seeded(seed))[:, 0]

    angle, cut = model.angle[0, category], model.threshold[0, category]
    assert ((angle >= 0) & (angle < math.pi / 2)).all()
    assert threshold == "category" or len(cut.unique()) == 1
    state = torch.where(scores > 0, angle.sin(), -angle.cos())
    outside = weights @ (state * mask) - cut
    assert outside[mask].abs().min() > 1e-9
    assert f_score(outside[mask] > 0, y[mask]) == pytest.approx(model.f_score.item())
    torch.testing.assert_close(scores[~mask], (weights @ state - cut)[~mask].float())
    free, energy = state * ~mask, model.dynamics.energy[0]
    assert energy[-1] == pytest.approx(-free @ weights @ free / 2 - outside @ free)
    assert model.dynamics.converged.all() and (energy.diff() <= 0).all()


@pytest.mark.parametrize("seed", range(5))
def test_default_reaches_a_fixed_point_of_its_field(seed):
    data = species_network(60, 3, labelled=0.4, seed=seed)
    model, mask = HopfieldMultiCategory(), data.train_mask
    scores = model(data.y, data.edge_index, mask, generator=seeded(seed))
    weights = to_dense_adj(data.edge_index)[0]
    weights = weights / (weights.sum(0) * weights.sum(1, keepdim=True)).sqrt()
    angle = model.angle.t().float()
    free = torch.where(scores > 0, angle.sin(), -angle.cos()) * ~mask[:, None]
    for c in range(3):
        support, opposition, threshold, _, _ = model.project(c)
        outside, x = support - opposition - threshold, free[:, c]
        torch.testing.assert_close(scores[~mask, c], (outside + weights @ x)[~mask])
        expected = float(-x @ weights @ x / 2 - outside @ x)
        assert model.dynamics.energy[c, -1].item() == pytest.approx(expected, rel=1e-4)
    assert model.dynamics.converged.all() and (model.dynamics.energy.diff() <= 0).all()


def test_projection_gives_the_field_of_labelled_nodes(model, data):
    scores = run(model, data, clamp=False)
    support, opposition, threshold, sign, category = model.project(2)
    field = support - opposition - threshold
    torch.testing.assert_close(field[sign != 0], scores[data.train_mask, 2])
    assert torch.equal(category, data.category)


def test_labels_outside_the_mask_are_never_read(model, data):
    hidden = ~data.train_mask
    spoiled = data.y.float().masked_fill(hidden[:, None], math.nan)
    assert torch.equal(run(model, data, y=spoiled), run(model, data))
    ids = data.y.int().argmax(1)
    for junk in (-1, 10**12):
        assert torch.equal(
            run(model, data, y=ids.masked_fill(hidden, junk)), run(model, data, y=ids)
        )


def test_a_class_ignores_the_others_and_the_thread_count(model):
    data, before = species_network(200, 70), torch.get_num_threads()
    masks = torch.rand(data.y.shape) < 0.6
    try:
        torch.set_num_threads(3)
        together = run(model, data, mask=masks, generator=seeded(1))
        torch.set_num_threads(1)
        assert torch.equal(run(model, data, mask=masks, generator=seeded(1)), together)
    finally:
        torch.set_num_threads(before)
    for c in (0, 17, 69):
        alone = run(model, data, y=data.y[:, c], mask=masks[:, c], generator=seeded(1))
        assert torch.equal(alone[:, 0], together[:, c])


def test_the_generator_sets_the_order_of_updates():
    # Two unlabelled nodes that repel: whichever moves first turns positive.
    weights = torch.zeros(4, 4)
    weights[2, 3] = weights[3, 2] = -5
    model = HopfieldMultiCategory.from_parameters(torch.tensor([0.7]), -0.1, normalize=False)
    given = torch.tensor([True, False, False, False]), weights, torch.tensor([0, 1])
    ends = {
        tuple(model.predict(*given, generator=seeded(s))[2:, 0].gt(0).tolist()) for s in range(9)
    }
    assert ends == {(True, False), (False, True)}


def test_every_form_of_a_graph_gives_the_same_scores(model, data):
    row, col = data.edge_index
    weight = 1.0 + (row + col) % 3
    expected = run(model, data, edge_weight=weight)
    dense = to_dense_adj(data.edge_index, edge_attr=weight)[0]
    forms = dense, dense.to_sparse(), dense.to_sparse_csr(), dense.to_sparse_csc()
    for form in (*forms, scipy.sparse.csr_array(dense.numpy()), dense + torch.eye(len(dense))):
        assert torch.equal(run(model, data, edge_index=form), expected)
    halves = {"edge_index": data.edge_index.repeat(1, 2), "edge_weight": weight.repeat(2) / 2}
    assert torch.equal(run(model, data, **halves), expected)
    assert torch.equal(run(model, data, edge_index=forms[2], edge_type=data.edge_type), expected)
    taxa = torch.tensor([4932, 7227, 9606])[data.category]
    assert torch.equal(run(model, data, edge_weight=weight, category=taxa), expected)


def test_torch_sparse_adjacency(model, data):
    torch_sparse = pytest.importorskip("torch_sparse")
    adj = torch_sparse.SparseTensor.from_edge_index(data.edge_index, None, (data.num_nodes,) * 2)
    assert torch.equal(run(model, data, edge_index=adj), run(model, data))


def test_every_form_of_labels_gives_the_same_scores(model, data):
    ids = data.y.int().argmax(1)
    one_hot, expected = torch.nn.functional.one_hot(ids), run(model, data, y=ids)
    for y in (one_hot, one_hot.bool(), one_hot.bfloat16(), one_hot.float().to_sparse()):
        assert torch.equal(run(model, data, y=y), expected)
    assert torch.equal(run(model, data, y=ids, mask=data.train_mask.nonzero()[:, 0]), expected)
    assert run(model, data, y=ids, num_classes=7)[:, 5:].eq(-1).all()


def test_class_ids_with_few_labels_do_as_well_as_label_propagation():
    y, mask = torch.arange(600) % 6, torch.rand(600) < 0.05
    upper = (torch.rand(600, 600) < torch.where(y[:, None] == y, 0.04, 0.001)).triu(1)
    edge_index = (upper | upper.t()).nonzero().t()
    ours, theirs = (
        (model(y, edge_index, mask).argmax(1) == y).float().mean()
        for model in (HopfieldMultiCategory(), LabelPropagation(25, 0.8))
    )
    assert ours > theirs - 0.03


@pytest.mark.parametrize("method", ["walks", "plain"])
def test_a_hypergraph_equals_its_operator_less_the_diagonal(method):
    y, mask, category = torch.arange(60) < 20, torch.rand(60) < 0.6, torch.arange(60) % 2
    index = (
        (torch.rand(60, 30) < 0.03 + 0.2 * (y[:, None] == (torch.arange(30) < 10))).nonzero().t()
    )
    weights = {"hyperedge_weight": torch.rand(30), "incidence_weight": torch.rand(index.size(1))}
    operator = HGNNOperator.from_incidence(index, **weights, num_nodes=60)
    model = HopfieldMultiCategory(method=method)
    scores = model(y, mask=mask, category=category, hyperedge_index=index, **weights)
    assert torch.equal(model(y, operator, mask, category=category), scores)
    assert f_score(scores[~mask, 0] > 0, y[~mask]) > 0.65  # chance is 0.5
    if method == "plain":
        as_graph = HopfieldMultiCategory(method=method, normalize=False)
        torch.testing.assert_close(
            as_graph(y, operator.to_dense(), mask, category=category), scores
        )


def test_a_huge_hyperedge_is_never_expanded(model):
    count = 100_000
    nodes = torch.arange(count)
    index = torch.stack([nodes.repeat(2), torch.cat([0 * nodes, 1 + nodes // 10])])
    y, mask = nodes // 10 % 20 == 0, nodes % 3 > 0
    assert f_score(model(y, mask=mask, hyperedge_index=index)[~mask, 0] > 0, y[~mask]) > 0.99


def test_fit_predict_and_saved_state_agree_with_forward(model, data):
    expected = run(model, data, generator=seeded(2))
    fitted = run(HopfieldMultiCategory(method=model.method).fit, data, generator=seeded(2))
    for same in (fitted, copy.deepcopy(fitted), pickle.loads(pickle.dumps(fitted))):
        assert torch.equal(same.predict(), expected)

    torch.save(fitted.state_dict(), file := io.BytesIO())
    state = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    loaded = HopfieldMultiCategory(method=model.method)
    loaded.load_state_dict(state)
    assert torch.equal(run(loaded.predict, data, generator=seeded(2)), expected)

    other = species_network(150, 5, seed=1)
    hidden = ~other.train_mask
    assert f_score(run(loaded.predict, other)[hidden] > 0, other.y[hidden]) > 0.6
    assert torch.equal(loaded.threshold, fitted.threshold)


def test_classes_with_nothing_to_learn(model, data):
    y = torch.stack([data.y[:, 0], data.y[:, 0] & False, data.y[:, 0] | True], dim=1)
    scores = run(model, data, y=y)
    assert scores[:, 1].eq(-1).all() and scores[:, 2].eq(1).all()
    assert torch.equal(scores[:, :1], run(model, data, y=y[:, 0]))
    assert run(model, data, mask=data.train_mask & False).eq(-1).all()
    assert run(model, data, y=y[:, :0]).shape == (data.num_nodes, 0)


def test_nothing_left_to_predict(model, data):
    assert torch.equal(run(model, data, mask=None) > 0, data.y)
    assert model.dynamics.converged.all() and not model.dynamics.sweeps.any()


def test_a_category_without_labels_is_predicted_from_the_others(model):
    data = species_network(300, 4)
    hidden = data.category == 2
    assert f_score(run(model, data, mask=~hidden)[hidden] > 0, data.y[hidden]) > 0.6


def test_isolated_nodes_are_not_called(model, data):
    kept = (data.edge_index >= 10).all(0)
    mask = data.train_mask.index_fill(0, torch.arange(5), False)
    scores = run(model, data, edge_index=data.edge_index[:, kept], mask=mask)
    assert scores.isfinite().all() and (scores[:5] <= 0).all()
    assert run(model, data, edge_index=data.edge_index[:, :0]).isfinite().all()


def test_warns_when_stopped_early_and_shows_progress(data, capsys):
    model = HopfieldMultiCategory(max_sweeps=1, progress=True)
    with pytest.warns(UserWarning, match="5 of 5 classes did not reach a fixed point"):
        run(model, data)
    assert model.dynamics.energy.shape == (5, 2)
    assert "5/5" in capsys.readouterr().err


PATH = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
RW = HGNNOperator.from_incidence(torch.tensor([[0, 1, 1, 2], [0, 0, 1, 1]]), normalization="rw")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edge_index": PATH[:, :3]}, "not symmetric: 1 from node 1 to 2, but 0 back"),
        ({"edge_weight": torch.tensor([1, 1, 1, 1.1])}, "not symmetric"),
        ({"edge_type": torch.tensor([0, 0, 0, 1])}, "of edge_type 0 are not symmetric"),
        ({"edge_weight": torch.tensor([1, 1, math.nan, 1])}, "from 1 to 2 has weight nan"),
        ({"edge_weight": torch.full((4,), math.inf)}, "must be finite"),
        ({"edge_weight": -torch.ones(4)}, "normalize=False"),
        ({"edge_weight": torch.ones(3)}, r"shape \[4\]"),
        ({"edge_index": PATH + 1}, "names node 3"),
        ({"edge_index": PATH.float()}, "Pass integers"),
        ({"edge_index": None}, "'edge_index' is missing"),
        ({"edge_index": torch.ones(3, 2).to_sparse()}, "a row and a column per node"),
        ({"edge_index": RW}, "normalization='sym'"),
        ({"hyperedge_index": PATH}, "'edge_index' does not go with"),
        ({"category": torch.tensor([0, 1])}, r"one integer per node: a tensor of shape \[3\]"),
        ({"category": torch.tensor([0, -1, 0])}, "-1 at node 1"),
        ({"y": torch.tensor([0, -1, 1])}, "-1 at node 1"),
        ({"y": torch.tensor([0.0, 2.0, 1.0])}, "2.0 at node 1"),
        ({"y": torch.tensor([0, 10**11, 1])}, "past the limit"),
        ({"mask": torch.ones(2, dtype=torch.bool)}, "'mask' is"),
        ({"mask": torch.tensor([1, 0, 1])}, "could be a boolean mask"),
    ],
)
def test_bad_input_names_its_cause(changes, message):
    with pytest.raises(ValueError, match=message):
        HopfieldMultiCategory()(**{"y": torch.tensor([0, 1, 1]), "edge_index": PATH} | changes)


def test_misuse_names_its_cause(data):
    model = HopfieldMultiCategory()
    with pytest.raises(RuntimeError, match="Call fit"):
        model.predict()
    with pytest.raises(TypeError, match="categories"):
        run(model, data, categories=data.category)
    run(model.fit, data)
    for changes, message in [
        ({"category": None}, "has 3 categories"),
        ({"category": data.category + 1}, "category 3"),
        ({"edge_type": data.edge_type}, "kind of edge"),
        ({"y": data.y[:, :2]}, "2 columns for 5 classes"),
    ]:
        with pytest.raises(ValueError, match=message):
            run(model.predict, data, **changes)
    plain = HopfieldMultiCategory(method="plain")
    plain.load_state_dict(model.state_dict())
    with pytest.raises(ValueError, match="do not suit method='plain'"):
        run(plain.predict, data)
    for settings in ({"method": "x"}, {"threshold": "category"}, {"beta": -1}, {"max_sweeps": 0}):
        with pytest.raises(ValueError, match=next(iter(settings))):
            HopfieldMultiCategory(**settings)


@pytest.fixture(scope="module")
def yeast(real_data):
    return hopfield_data.load(real_data, "yeast")


def test_training_f_beats_cosnets_on_yeast(real_data, yeast):
    path = real_data.parent / "reference" / "cosnet-yeast-parameters.tsv"
    if not path.exists():
        pytest.skip(f"needs COSNet's parameters in {path}")
    cosnet = pd.read_csv(path, sep="\t", dtype={"class": str})
    column = [yeast.saved.index(yeast.class_names.index(name)) for name in cosnet["class"]]
    y, folds = (part[:, column] for part in yeast.classes("saved"))
    mask = (folds >= 0) & (folds != torch.tensor(cosnet["fold"].to_numpy()))

    # Its parameters give its scores here too, so the two fits see the same input. The rest
    # differ by points that lie exactly on its line.
    alpha, gamma = torch.tensor(cosnet[["alpha", "gamma"]].to_numpy()).t()
    weights = to_dense_adj(yeast.edge_index, max_num_nodes=len(y))[0].double().to_sparse()
    field = weights @ (torch.where(y, alpha.sin(), -alpha.cos()) * mask) - gamma
    theirs = [f_score(f[m] >= -1e-9, t[m]) for f, t, m in zip(field.t(), y.t(), mask.t())]
    assert ((cosnet["train_F"] - theirs).abs() < 1e-6).mean() > 0.75

    model = HopfieldMultiCategory(normalize=False, method="plain").fit(y, yeast.edge_index, mask)
    assert model.f_score.mean() > cosnet["train_F"].mean()


@pytest.mark.parametrize(("method", "f", "auprc"), [("plain", 0.45, 0.41), ("walks", 0.48, 0.47)])
def test_accuracy_on_yeast(yeast, method, f, auprc):
    y, folds = yeast.classes("saved")
    result = cross_validate(HopfieldMultiCategory(method=method), y, yeast.edge_index, folds=folds)
    assert result.f_score.mean() > f and result.auprc.mean() > auprc
