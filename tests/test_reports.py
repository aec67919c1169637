import numpy as np
import pytest
import torch
from sklearn import metrics

from torch_geometric_hmn.classifier import HyperMagClassifier
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.reports import holdout_report, prediction_table, validation_table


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
