import numpy as np
import pytest

from torch_geometric_hmn.datasets import species_network
from torch_geometric_hmn.nn import HopfieldMultiCategory
from torch_geometric_hmn.plots import held_out_curves, hopfield_projection

pytest.importorskip("matplotlib")


@pytest.mark.parametrize("method", ["walks", "plain"])
def test_the_line_separates_the_nodes_with_a_positive_field(method, tmp_path):
    data, model = species_network(100, 3), HopfieldMultiCategory(method=method)
    scores = model(data.y, data.edge_index, data.train_mask, category=data.category, clamp=False)
    names = data.class_names, data.category_names
    figure = hopfield_projection(model, 1, *names, path=tmp_path / "p.png")
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert [ax.get_title() for ax in figure.axes] == data.category_names
    for k, ax in enumerate(figure.axes):
        positives = next(c for c in ax.collections if c.get_label() == "positive")
        x, y = np.asarray(positives.get_offsets()).T
        nodes = data.train_mask & data.y[:, 1] & (data.category == k)
        assert y - np.interp(x, *ax.lines[0].get_data()) == pytest.approx(
            scores[nodes, 1], abs=1e-4
        )


def test_the_best_candidates_are_named():
    data, model = species_network(100, 3), HopfieldMultiCategory()
    model.fit(data.y, data.edge_index, data.train_mask)
    figure = hopfield_projection(model, 1, data.class_names, node_names=data.node_names)
    support, opposition, _, sign, _ = model.project(1)
    best = (support - opposition).masked_fill(sign > 0, -99).topk(8).indices
    marks = {text.get_text(): text.xy for text in figure.axes[0].texts}
    points = np.c_[opposition, support].tolist()
    assert marks == {data.node_names[i]: pytest.approx(points[i]) for i in best}
    assert figure.get_suptitle() == "Projection for function_1"


def test_held_out_curves_have_a_chance_line_and_skip_unscored_nodes():
    y, scores = np.array([[1, 0, 1, 0, 1]]).T, np.array([[4, 3, 2, 1, np.nan]]).T
    (ax,) = held_out_curves(y, scores, ["cost in $"]).axes
    assert [line.get_label() for line in ax.lines] == ["2 known, AUPRC 0.83", "chance 0.5"]
    assert list(ax.lines[1].get_ydata()) == [0.5, 0.5] and ax.get_title() == r"cost in \$"
