import numpy as np
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsRegressor

from torch_geometric_hmn.classifier.experts import Exemplars, NaiveBayes
from torch_geometric_hmn.estimator.blend_weights import fit_blend
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.folds import all_held_out, make_folds
from torch_geometric_hmn.estimator.labels import Labelled
from torch_geometric_hmn.operators.sparse_rows import SparseRows


def labelled(count, classes=3):
    targets = torch.eye(classes)[torch.arange(count) % classes]
    return Labelled(torch.arange(count), targets, multi_label=False)


def bag_of_words():
    return torch.nn.functional.normalize(torch.rand(60, 40) * (torch.rand(60, 40) < 0.5))


def test_naive_bayes_equals_scikit_learn():
    x, labels = bag_of_words(), labelled(45)
    sparse = SparseRows.from_torch(x.to_sparse())
    for alpha, scores in zip((0.03, 0.3), NaiveBayes.fit(sparse, labels).scores(sparse)):
        peer = MultinomialNB(alpha=alpha).fit(x[:45].numpy(), labels.targets.argmax(1).numpy())
        np.testing.assert_allclose(scores.softmax(1), peer.predict_proba(x.numpy()), atol=1e-5)


@pytest.mark.parametrize("sparse", [False, True])
def test_ridge_and_neighbours_equal_scikit_learn(sparse):
    x, labels = bag_of_words(), labelled(45)
    features = SparseRows.from_torch(x.to_sparse()) if sparse else x
    examples = Exemplars.fit(features, labels, Draws(0, x.device))
    peers = [KernelRidge(alpha=0.3, kernel="rbf", gamma=examples.rate)]
    peers += [KNeighborsRegressor(k) for k in (1, 5, 30)]
    for peer, scores in zip(peers, examples.scores(features), strict=True):
        expected = peer.fit(x[:45].numpy(), labels.targets.numpy() - 1 / 3).predict(x.numpy())
        np.testing.assert_allclose(scores, expected, atol=1e-4)


@pytest.mark.parametrize("multi_label", [False, True])
def test_the_blend_is_logistic_regression(multi_label):
    values = torch.randn(20_000, 2)
    positive = torch.bernoulli((values @ torch.tensor([1.0, -0.5])).sigmoid())
    if multi_label:
        targets, columns = positive[:, None], values[:, None]
    else:
        targets = torch.stack([positive, 1 - positive], dim=1)
        columns = torch.stack([values, 0 * values], dim=1)
    labels = Labelled(torch.arange(len(values)), targets, multi_label)
    weights = fit_blend({"a": columns[..., 0], "b": columns[..., 1]}, labels)
    peer = LogisticRegression(fit_intercept=False).fit(values.numpy(), positive.numpy())
    np.testing.assert_allclose(list(weights.values()), peer.coef_[0], atol=0.01)


@pytest.mark.parametrize(("count", "members"), [(7, 5), (300, 5), (15_000, 2), (60_000, 1)])
def test_folds_are_disjoint_and_stratified(count, members):
    folds = make_folds(labelled(count), Draws(0, torch.device("cpu")))
    held_out = all_held_out(folds).nodes
    assert len(folds) == members and len(held_out.unique()) == len(held_out)
    for fold in folds:
        assert sorted([*fold.train.nodes.tolist(), *fold.held_out.nodes.tolist()]) == [
            *range(count)
        ]
        sizes = fold.held_out.targets.sum(0)
        assert sizes.max() - sizes.min() <= 1 and fold.train.targets.sum(0).min() > 0
