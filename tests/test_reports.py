import numpy as np
import pytest
import torch
from sklearn import metrics

from tests.sets import teams
from torch_geometric_hmn.classifier import HyperMagClassifier
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.reports import (
    cluster_table,
    holdout_report,
    prediction_table,
    validation_table,
)


def test_tables_agree_with_the_classifier_and_scikit_learn():
    y = torch.arange(90) % 3
    data = IncidenceData.from_sets(torch.randint(90, (40, 4)).tolist(), num_nodes=90, y=y)
    data.x, data.class_names = torch.randn(90, 2) + y[:, None], ["a", "b", "c", "unused"]
    classifier = HyperMagClassifier(max_epochs=5).fit(data, torch.arange(60))

    table = validation_table(classifier, data)
    actual, proba = y[classifier.validation_mask], classifier.validation_proba
    expected = metrics.precision_recall_fscore_support(actual, proba.argmax(1))
    np.testing.assert_allclose(table[["precision", "recall", "F", "nodes"]][:3].T, expected)
    assert table.AUPRC[1] == metrics.average_precision_score(actual == 1, proba[:, 1])
    assert table.iloc[3].isna().tolist() == [False, False, True, True, True, True]

    table = prediction_table(classifier, data)
    assert list(table.predicted) == ["abc"[i] for i in classifier.predict(data)]
    np.testing.assert_array_equal(table.filter(like="p_"), classifier.predict_proba(data))


@pytest.mark.parametrize("multi_label", [False, True])
def test_other_labels_are_matched_to_the_model_by_name(multi_label):
    def encoded(y):
        return torch.nn.functional.one_hot(y).bool() if multi_label else y

    y = torch.arange(90) % 3
    data = IncidenceData.from_sets([range(k, 90, 3) for k in range(3)], y=encoded(y))
    data.x, data.class_names = torch.eye(3)[y], ["a", "b", "c"]
    classifier = HyperMagClassifier(max_epochs=5).fit(data, torch.arange(60))

    data.y, data.class_names = encoded(2 - y), ["c", "b", "new"]
    assert list(prediction_table(classifier, data, known=True).known[:3]) == ["new", "b", "c"]
    report = holdout_report(classifier, data, torch.arange(60, 90))
    table = report.table.set_index("class")
    assert table.nodes.to_dict() == {"a": 0, "b": 10, "c": 10, "new": 10}
    assert table.recall[1:].tolist() == [1, 1, 0]
    assert multi_label or report.accuracy.value == pytest.approx(2 / 3)


def test_a_test_on_learned_nodes_is_refused():
    y = torch.arange(90) % 3
    data = IncidenceData.from_sets([range(k, 90, 3) for k in range(3)], y=y)
    classifier = HyperMagClassifier(max_epochs=5).fit(data, torch.arange(60))
    with pytest.raises(ValueError, match="learned the labels of 10 of these nodes.*other nodes"):
        holdout_report(classifier, data, torch.arange(50, 90))
    assert holdout_report(classifier, data, torch.arange(60, 90)).accuracy.value == 1
    data.y[89] = -1
    with pytest.raises(ValueError, match="labelled nodes, and only those"):
        holdout_report(classifier, data, torch.arange(60, 90))
    assert holdout_report(classifier, data, torch.arange(60, 89)).accuracy.value == 1


def test_classes_with_a_bar_can_be_told_apart():
    y = (
        torch.eye(4).bool()[torch.arange(40) % 2 * 2]
        | torch.eye(4).bool()[torch.arange(40) % 2 * 2 + 1]
    )
    data = IncidenceData.from_sets([range(0, 40, 2), range(1, 40, 2)], y=y)
    data.class_names = ["a|b", "c", "a", "b|c"]
    classifier = HyperMagClassifier(max_epochs=5).fit(data, torch.arange(40))
    table = prediction_table(classifier, data, known=True)
    assert list(table.known[:2]) == list(table.predicted[:2]) == ['"a|b"|c', 'a|"b|c"']


@pytest.mark.parametrize("operator", ["hgnn", "walk"])
def test_directed_components_are_clustered_whole(operator):
    cluster = cluster_table(teams(60, directed=True, num_teams=3), 3, operator=operator).cluster
    assert len(set(zip(cluster, np.arange(30) // 10))) == cluster.nunique() == 3
