import numpy as np
import pytest

from torch_geometric_hmn.datasets import species_network
from torch_geometric_hmn.nn import HopfieldMultiCategory
from torch_geometric_hmn.plots import hopfield_projection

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
