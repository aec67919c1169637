"""A second table of labels, which is for testing."""

import warnings

import torch
from torch_geometric.data import Data

from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables.joining import node_names
from torch_geometric_hmn.io.tables.node_tables import Labels


def add_test_labels(data: Data, test: Labels) -> None:
    """Adds labels from :func:`read_labels` to ``data.y``, and marks them in ``data.test_mask``.

    The data needs ``y``, ``train_mask`` and ``class_names``. Classes are matched by name. One that
    only the test has is appended, and will count as missed.

    Raises:
        InputError: If a node is in both. Sharing a ``data.group`` gives a warning.
    """
    if both := (test.mask & data.train_mask).nonzero().view(-1).tolist():
        raise InputError(
            f"node {node_names(data)[both[0]]!r} ({len(both):,} in all) has a training label and "
            "a test label, which would flatter the test: keep it in one of the two files"
        )
    if "group" in data:
        related = torch.isin(data.group[test.mask], data.group[data.train_mask])
        if count := int(related.sum()):
            warnings.warn(
                f"{count:,} test nodes share a group with training nodes, which flatters the test",
                stacklevel=2,
            )
    position = {
        name: i for i, name in enumerate(dict.fromkeys(data.class_names + test.class_names))
    }
    ids = torch.tensor([position[name] for name in test.class_names])
    if data.y.dim() == 1:
        data.y = torch.where(test.mask, ids[test.y], data.y)
    else:
        data.y = torch.nn.functional.pad(data.y, (0, len(position) - data.y.size(1)))
        data.y[:, ids] |= test.y
    data.test_mask, data.class_names = test.mask, list(position)
