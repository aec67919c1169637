import numpy as np
import pytest
import torch
from sklearn import metrics
from sklearn.neighbors import KNeighborsClassifier

from torch_geometric_hmn import plots
from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.reports import cluster_table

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


def test_of_many_classes_the_worst_curve_is_drawn_too():
    y = np.repeat(np.arange(24), np.arange(40, 16, -1))
    scores = np.eye(24)[y]
    scores[:, 11] = 0
    texts = plots.precision_recall(y, scores).axes[0].get_legend().get_texts()
    assert len(texts) == 10 and texts[-1].get_text() == f"11 ({29 / len(y):.2f})"


def groups(count, size):
    """Groups of nodes, joined in a ring by single pairs."""
    rng = np.random.default_rng(0)
    inside = [k * size + rng.permutation(size)[:4] for k in range(count) for _ in range(3 * size)]
    ring = [[k * size, (k + 1) % count * size + 1] for k in range(count)]
    return IncidenceData.from_sets([*(members.tolist() for members in inside), *ring])


def share_beside_own_colour(dots):
    """How many dots have the colour of most of their four nearest others."""
    _, colour = np.unique(dots.get_facecolors(), axis=0, return_inverse=True)
    colour = colour.ravel()
    _, nearest = KNeighborsClassifier(4).fit(dots.get_offsets().data, colour).kneighbors()
    return ((colour[nearest] == colour[:, None]).sum(1) > 2).mean()


@pytest.mark.parametrize("count, size", [(9, 12), (14, 30)])
def test_no_cluster_is_drawn_over_another(count, size):
    data = groups(count, size)
    data.num_nodes += 3
    table = cluster_table(data, count)
    (ax,) = plots.cluster_map(table.cluster, table[["x", "y"]], ["a $ b"] * count).axes
    assert len(ax.collections[0].get_offsets()) == count * size
    assert len(np.unique(ax.collections[0].get_facecolors(), axis=0)) == count
    assert share_beside_own_colour(ax.collections[0]) == 1
    assert [text.get_text() for text in ax.texts] == list(map(str, range(count)))
    assert "3 nodes in small components" in ax.get_title()


@pytest.mark.parametrize("joined", [True, False])
def test_eigenmap_parts_the_clusters_of_the_large_components(joined):
    data = groups(9, 8).update({"num_nodes": 75})
    data = data if joined else data.hyperedge_subgraph(torch.arange(9 * 3 * 8))
    (ax,) = plots.magnetic_eigenmap(data, torch.arange(75) // 8).axes
    assert len(ax.collections[1].get_offsets()) == 72
    assert share_beside_own_colour(ax.collections[1]) == 1


def test_eigenmap_phase_follows_the_flow():
    roles = torch.tensor([TAIL, HEAD] * 3, dtype=torch.int8)
    chain = IncidenceData.from_sets([[0, 1], [1, 2], [2, 3]], incidence_role=roles)
    phase = plots.magnetic_eigenmap(chain, q=0.1).axes[1].collections[0].get_offsets()[:, 0]
    np.testing.assert_allclose(np.diff(phase), -2 * np.pi * 0.1, atol=1e-5)
    assert len(plots.magnetic_eigenmap(chain, q=0).axes) == 1


def test_eigenmap_draws_no_phase_where_flows_cancel():
    ring = [([i], [(i + step) % 12]) for i in range(12) for step in (1, -1)]
    assert len(plots.magnetic_eigenmap(IncidenceData.from_pairs(ring)).axes) == 1


def test_eigenmap_colours_by_numbers():
    y = torch.tensor([0.5, torch.nan, -2, 7])
    ax, _ = plots.magnetic_eigenmap(IncidenceData.from_sets([[0, 1, 2], [2, 3]]), y).axes
    assert sorted(ax.collections[1].get_array()) == [-2, 0.5, 7]


def test_predicted_against_known():
    y = np.array([[1, 1], [2, 2], [np.nan, 3], [4, 1e4]])
    even, skewed = plots.predicted_against_known(y, y + 1, ["age", "income"]).axes
    assert even.collections[0].get_offsets().tolist() == [[1, 2], [2, 3], [4, 5]]
    assert (even.get_xscale(), skewed.get_xscale()) == ("linear", "symlog")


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
