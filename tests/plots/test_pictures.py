import numpy as np
import pytest
import torch
from sklearn import metrics

from torch_geometric_hmn import plots
from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData

pytest.importorskip("matplotlib")


def test_training_curves():
    history = {"train_loss": [3, 2], "val_loss": [4, 3], "val_accuracy": [0.5, 0.7]}
    losses, scores = plots.training_curves(history).axes
    assert [list(line.get_ydata()) for line in losses.lines] == [[3, 2], [4, 3]]
    assert scores.lines[0].get_xydata().tolist() == [[1, 0.5], [2, 0.7]]
    (stopped_early,) = plots.training_curves({"epoch": [5, 10], "loss": [3]}).axes[0].lines
    assert stopped_early.get_xydata().tolist() == [[5, 3]]


def test_confusion_matrix_and_awkward_names(tmp_path, device):
    y, predicted = torch.randint(-1, 3, (60,)), torch.randint(3, (60,))
    names = [r"$\nope$", "_b", "c" * 99]
    figure = plots.confusion_matrix(y.to(device), predicted, names, path=tmp_path / "new" / "m.png")
    expected = metrics.confusion_matrix(y[y >= 0], predicted[y >= 0], normalize="true")
    np.testing.assert_allclose(figure.axes[0].images[0].get_array(), expected)
    assert (tmp_path / "new" / "m.png").read_bytes().startswith(b"\x89PNG")


def test_many_classes_are_pooled():
    ax = plots.confusion_matrix(np.arange(500), np.arange(500)).axes[0]
    assert ax.images[0].get_array().shape == (41, 41)
    assert ax.get_yticklabels()[-1].get_text() == "others"


def test_precision_recall():
    y, scores = torch.randint(2, (50,)), torch.rand(50, 3)
    one_hot = torch.nn.functional.one_hot(y, 3)
    areas = [metrics.average_precision_score(y == i, scores[:, i]) for i in range(2)]
    for labels in (y, one_hot):
        legend = plots.precision_recall(labels, scores, ["a", "_b", "none"]).axes[0].get_legend()
        texts = [text.get_text().strip() for text in legend.get_texts()]
        assert texts == [f"a ({areas[0]:.2f})", f"_b ({areas[1]:.2f})"]


def test_eigenmap_parts_clusters_of_the_largest_component():
    data = IncidenceData.from_sets([[0, 1, 2, 3], [4, 5, 6, 7], [3, 4], [8, 9]])
    figure = plots.magnetic_eigenmap(data, torch.arange(10) // 4)
    points = figure.axes[1].collections[1]
    is_first = (points.get_facecolors() == points.get_facecolors()[0]).all(1)
    first, second = points.get_offsets()[is_first, 0], points.get_offsets()[~is_first, 0]
    assert len(first) == len(second) == 4 and (first[:, None] * second < 0).all()


def test_eigenmap_phase_follows_the_flow():
    roles = torch.tensor([TAIL, HEAD] * 3, dtype=torch.int8)
    chain = IncidenceData.from_sets([[0, 1], [1, 2], [2, 3]], incidence_role=roles)
    phase = plots.magnetic_eigenmap(chain, q=0.1).axes[0].collections[0].get_offsets()[:, 0]
    np.testing.assert_allclose(np.diff(phase), -2 * np.pi * 0.1, atol=1e-5)


def test_tensors_as_a_training_loop_leaves_them():
    losses = [torch.tensor(loss, requires_grad=True) for loss in (3.0, 2.0)]
    assert list(plots.training_curves({"loss": losses}).axes[0].lines[0].get_ydata()) == [3, 2]
    y = torch.tensor([0, 1, 1]).bfloat16()
    assert plots.confusion_matrix(y, [0, 1, 0]).axes[0].get_title().startswith("Accuracy 66.7%")


def test_scores_in_place_of_classes():
    y, p = torch.tensor([0, 1, 1]), torch.tensor([0.2, 0.9, 0.4])
    scores = torch.stack([1 - p, p], 1)
    for given, advice, followed in [(p, "p > 0.5", p > 0.5), (scores, "argmax", scores.argmax(1))]:
        with pytest.raises(ValueError, match=advice):
            plots.confusion_matrix(y, given)
        assert plots.confusion_matrix(y, followed).axes[0].get_title().startswith("Accuracy 66.7%")
