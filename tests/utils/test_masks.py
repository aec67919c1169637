import numpy as np
import pytest
import torch

from torch_geometric_hmn import HyperMagClassifier
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.loader import HypergraphNeighborLoader
from torch_geometric_hmn.nn import HopfieldMultiCategory
from torch_geometric_hmn.utils.masks import selected_ids

MASK = torch.tensor([False, True, False, True, True, False])
USES = {
    "loader": lambda data, mask: HypergraphNeighborLoader(data, [2], mask),
    "nodes": lambda data, mask: data.subgraph(mask),
    "hyperedges": lambda data, mask: data.hyperedge_subgraph(mask),
    "classifier": lambda data, mask: HyperMagClassifier().fit(data, mask),
    "HoMCat": lambda data, mask: HopfieldMultiCategory()(
        data.y, mask=mask, hyperedge_index=data.hyperedge_index
    ),
}


@pytest.mark.parametrize(
    "form",
    [
        MASK,
        MASK[:, None],
        MASK.numpy(),
        MASK.tolist(),
        MASK.nonzero(),
        np.int8([1, 3, 4]),
        (1, 3, 4),
    ],
)
def test_masks_and_ids_in_any_container(form):
    assert selected_ids(form, 6, "mask").tolist() == [1, 3, 4]


@pytest.mark.parametrize("use", USES.values(), ids=USES)
@pytest.mark.parametrize(
    "form, message",
    [
        (MASK.long(), r"could be a boolean mask or ids.*\.bool\(\)"),
        (MASK.byte(), "could be a boolean mask or ids"),
        (MASK.int().tolist(), "could be a boolean mask or ids"),
        (MASK.long()[:, None], "could be a boolean mask or ids"),
        (torch.ones(6).long(), "could be a boolean mask or ids"),
        (MASK.float(), "boolean mask"),
        (MASK[:4], r"shape \[4\]"),
        (torch.stack([MASK, MASK], 1).long(), r"shape \[6, 2\]"),
        (torch.tensor([2, -1]), "no .* -1"),
        ({1, 3}, "neither booleans nor numbers"),
    ],
)
def test_everything_that_takes_a_mask_asks_alike(use, form, message):
    data = IncidenceData.from_sets([[i, (i + 1) % 6] for i in range(6)], y=torch.arange(6) % 2)
    with pytest.raises(ValueError, match=message):
        use(data, form)
