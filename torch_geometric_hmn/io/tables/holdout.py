"""A second table of labels, which is for testing."""

import warnings

import torch
from torch_geometric.data import Data

from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables.joining import node_names
from torch_geometric_hmn.io.tables.node_tables import Labels
from torch_geometric_hmn.io.tables.targets import Targets


def add_test_labels(data: Data, test: Labels | Targets) -> None:
    """Adds labels from :func:`read_labels` to ``data.y``, and marks them in ``data.test_mask``.

    The data needs ``y``, ``train_mask`` and ``class_names``. Classes are matched by name. One that
    only the test has is appended, and will count as missed. Likewise for :func:`read_targets`, with
    ``target_names``.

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
    data.test_mask = test.mask
    if isinstance(test, Targets):
        _add_targets(data, test)
        return
    position = {
        name: i for i, name in enumerate(dict.fromkeys(data.class_names + test.class_names))
    }
    ids = torch.tensor([position[name] for name in test.class_names])
    if data.y.dim() == 1:
        data.y = torch.where(test.mask, ids[test.y], data.y)
    else:
        data.y = torch.nn.functional.pad(data.y, (0, len(position) - data.y.size(1)))
        data.y[:, ids] |= test.y
    data.class_names = list(position)


def _add_targets(data: Data, test: Targets) -> None:
    names, given = data.target_names, test.target_names
    if len(names) + len(given) > 2 and sorted(names) != sorted(given):
        raise InputError(
            f"the labels have the targets {names}, but the test {given}: name them alike"
        )
    y = test.y[:, list(map(given.index, names))] if len(names) > 1 else test.y
    data.y = torch.where(test.mask if y.dim() == 1 else test.mask.unsqueeze(1), y, data.y)
