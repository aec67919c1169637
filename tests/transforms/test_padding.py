"""Rows that a transform adds cannot be taken for labelled ones."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch

from torch_geometric_hmn import transforms as T
from torch_geometric_hmn.data import IncidenceData

LABELS = [
    (torch.tensor([0, 1]), -1),
    (torch.tensor([[0], [1]]), [-1]),
    (torch.tensor([0, 200], dtype=torch.uint8), -1),
    (torch.tensor([[True, False], [False, True]]), [-1, -1]),
    (torch.tensor([0.0, 0.5]), np.nan),
    (np.array([0, 1]), -1),
    (np.array([0.0, 1.0]), np.nan),
    (np.array(["0", "1"]), ""),
    ([0, 1], None),
]


def assert_padded(result, labels, blank):
    rows, given = (v if isinstance(v, list) else v.tolist() for v in (result, labels))
    np.testing.assert_equal(rows, [*given, *[blank] * (len(rows) - 2)])
    assert len(rows) > 2


@pytest.mark.parametrize("key", ["hyperedge_y", "incidence_y", "hyperedge_label"])
@pytest.mark.parametrize(("labels", "blank"), LABELS)
def test_singletons_have_no_label(key, labels, blank):
    data = IncidenceData.from_sets([[0], [1]], num_nodes=3, **{key: labels})
    data.hyperedge_label_mask = torch.ones(2, dtype=torch.bool)
    out = T.AddSingletonHyperedges()(data)
    assert_padded(out[key], labels, blank)
    assert out.hyperedge_is_added.tolist() == [False, False, True]
    assert out.hyperedge_label_mask.equal(~out.hyperedge_is_added)


@pytest.mark.parametrize("key", ["y", "node_label"])
@pytest.mark.parametrize(("labels", "blank"), LABELS)
def test_a_star_s_new_nodes_have_no_label(key, labels, blank):
    out = T.StarExpansion()(IncidenceData.from_sets([[0, 1]], **{key: labels}))
    assert_padded(out[key], labels, blank)


def test_items_with_and_without_isolated_nodes_still_batch():
    add, y = T.AddSingletonHyperedges(weight=2), torch.tensor([0])
    items = [IncidenceData.from_sets([[0, 1]], num_nodes=n, hyperedge_y=y) for n in (2, 3)]
    batch = Batch.from_data_list(list(map(add, items)))
    assert batch.hyperedge_y.tolist() == [0, 0, -1] and batch.hyperedge_weight.tolist() == [1, 1, 2]
    again = T.AddSingletonHyperedges(all_nodes=True)(add(items[1]))
    assert again.hyperedge_is_added.tolist() == [False, True, True, True, True]
