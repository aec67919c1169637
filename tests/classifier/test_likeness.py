import numpy as np
import pytest
import torch
from sklearn.naive_bayes import ComplementNB, MultinomialNB

from torch_geometric_hmn import HyperMagClassifier
from torch_geometric_hmn.classifier import likeness
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.estimator.blend_weights import towards_best_source
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.labels import Labelled, Measured
from torch_geometric_hmn.operators.sparse_rows import SparseRows


def labelled(y):
    return Labelled(torch.arange(len(y)), torch.nn.functional.one_hot(y).float(), False)


def test_the_kinds_of_naive_bayes_equal_scikit_learn(monkeypatch):
    monkeypatch.setattr(likeness, "_VALUES_AT_ONCE", 100)
    x = torch.nn.functional.normalize(torch.rand(40, 30) * (torch.rand(40, 30) < 0.4))
    y, nodes, rows = torch.arange(30) % 3, torch.tensor([39, 32]), x.numpy()
    words, draws = SparseRows.from_torch(x.to_sparse()), Draws(0, x.device)
    scores = dict(likeness.refitted(words, None, labelled(y), draws, nodes))
    peer = ComplementNB(alpha=0.1).fit(rows[:30], y)
    np.testing.assert_allclose(
        scores["bayes_complement"], rows[nodes] @ peer.feature_log_prob_.T, 1e-4
    )
    beliefs = MultinomialNB(alpha=0.03).fit(rows[:30], y).predict_proba(rows)
    beliefs[:30] = np.eye(3)[y]
    for node, own in zip(nodes.tolist(), scores["bayes_unlabelled"]):
        counts = np.delete(rows, node, 0).T @ np.delete(beliefs, node, 0) + 0.01
        totals = (rows.T @ beliefs + 0.01).sum(0)
        np.testing.assert_allclose(own, rows[node] @ np.log(counts / totals), rtol=1e-3)


def test_whitening_evens_out_the_spread_within_classes():
    y = torch.arange(2000) % 2
    x = torch.randn(2000, 2) @ torch.tensor([[1.0, 1.0], [0.0, 0.3]]) + 5 * y[:, None]
    within = torch.cov(x[y == 0].t()).numpy()
    shrunk = 0.7 * within + 0.3 * within.trace() / 2 * np.eye(2)
    step = (x[0] - x[1:50]).numpy()
    expected = np.sqrt((step @ np.linalg.inv(shrunk) * step).sum(1))
    white = likeness._whitened(x, labelled(y))
    ratio = (white[0] - white[1:50]).norm(dim=1).numpy() / expected
    assert ratio.std() / ratio.mean() < 0.02


def test_relevance_finds_a_feature_that_no_line_would():
    x = torch.randn(300, 8)
    y = (x[:, [5]].abs() - 0.8) / 0.6
    relevance = likeness._relevance(x, Measured(torch.arange(300), y, is_given=y.isfinite()))
    assert relevance[5] > 0.95


@pytest.mark.parametrize(("count", "least", "most"), [(2000, 0, 0.01), (50, 0.99, 1)])
def test_many_labels_move_the_blend_to_a_source_that_beats_it(count, least, most):
    labels = labelled(torch.arange(count) % 2)
    sources = {"good": labels.targets + 0.3 * torch.randn(count, 2), "bad": torch.randn(count, 2)}
    assert least <= towards_best_source(sources, labels, {"good": 1, "bad": 1})["bad"] <= most


def test_data_with_few_of_the_labelled_nodes_is_not_judged_by_those_alone():
    y = torch.arange(1200) % 4
    x = 4 * torch.eye(4)[y] + torch.randn(1200, 4)
    data = IncidenceData.from_sets([[i] for i in range(1200)], x=x, y=y)
    data.node_names = data.hyperedge_names = [f"n{i}" for i in range(1200)]
    model = HyperMagClassifier(max_epochs=1).fit(data, range(1000))
    model.evidence_weights["context"] = 1e3  # as if it had been by far the best source
    assert model.score(data.subgraph(torch.arange(998, 1200)), range(2, 202)) > 0.95


def test_a_symmetric_feature_is_kept():
    x = torch.tensor([[1.0], [-1.0], [1.0], [-1.0]])
    torch.testing.assert_close(likeness._unskewed(x), x)
