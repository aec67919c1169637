"""Reads the classes that a fit may learn from."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import names_of
from torch_geometric_hmn.estimator.inputs import NodeChoice, chosen_nodes, per_node
from torch_geometric_hmn.estimator.labels import Labelled
from torch_geometric_hmn.utils.groups import Groups, group_ids

MAX_SCORES = 200_000_000  # nodes times classes


@dataclass(frozen=True)
class Classes:
    """What the columns of scores mean.

    Args:
        count: The number of classes.
        ids: The class of each column: those with a labelled node.
        names: The fitted data's ``class_names``.
    """

    count: int
    ids: Tensor
    names: list[str] | None

    @property
    def titles(self) -> list[str]:
        """A name for each class."""
        return _numbered_on(self.names or [], self.count)

    def of_all(self, values: Tensor) -> Tensor:
        """With a column of zeros for each class that had no labelled node."""
        return values.new_zeros(len(values), self.count).index_copy_(1, self.ids, values)


def _numbered_on(names: list[str], count: int) -> list[str]:
    return names[:count] + [str(i) for i in range(len(names), count)]


def labels_by_name(
    fitted: Classes, data: Data, nodes: Tensor | slice, multi_label: bool
) -> tuple[Tensor, list[str]]:
    """``data.y`` in the ``fitted`` classes, followed by those that only the data has."""
    y, titles = read_y(data)[nodes].nan_to_num(-1), fitted.titles
    y = y if multi_label else y.reshape(len(y), -1).squeeze(1)
    if y.dim() != 1 + multi_label:
        form = "a 0/1 matrix" if multi_label else "a class id per node"
        raise ValueError(f"The model was fitted on {form}. Give 'y' in that form too.")
    own = fitted.names and list(map(str, data.get("class_names") or ()))
    own = _numbered_on(own or titles, y.size(1) if multi_label else int(y.max()) + 1)
    names = titles + [name for name in own if name not in titles]
    same = own == names[: len(own)]  # then two classes may share a name
    ids = torch.tensor([*(range(len(own)) if same else map(names.index, own)), -1], device="cpu")
    if multi_label:
        return y.new_zeros(len(y), len(names)).index_copy_(1, ids[:-1], y), names
    return ids[y.long().clamp(min=-1)], names


def read_y(data: Data) -> Tensor:
    """``y`` on the CPU, as ``[N]`` or ``[N, C]``."""
    if data.y is None:
        raise ValueError(
            "The data has no labels. They go in data.y, and 'mask' only says which nodes to use."
        )
    given = per_node(data.y, data, "y")
    try:
        y = torch.as_tensor(given, device="cpu").to_dense()
    except (TypeError, ValueError, RuntimeError):
        raise ValueError(
            "'y' is not an array of numbers. To number named classes, use "
            "ids, names = pandas.Series(data.y).factorize(); "
            "data.y, data.class_names = torch.tensor(ids), list(names)"
        ) from None
    y = y.squeeze(1) if y.dim() == 2 and y.size(1) == 1 and y.dtype != torch.bool else y
    if y.dim() not in (1, 2) or len(y) != data.num_nodes:
        raise ValueError(
            f"'y' has shape {list(y.shape)}. Give a class id per node, [{data.num_nodes}], or a "
            f"0/1 matrix [{data.num_nodes}, num_classes]."
        )
    return y


def masked_labels(
    data: IncidenceData, mask: NodeChoice, groups: Groups | None
) -> tuple[Labelled, Classes]:
    """The labels under ``mask``, and their classes.

    Nothing outside the mask is looked at, not even to count the classes.
    """
    y = read_y(data)
    nodes = labelled_nodes(data, mask, y)
    y, multi_label = y[nodes].double(), y.dim() == 2
    bad = ((y != 0) & (y != 1)).any(1) if multi_label else (y < 0) | (y % 1 != 0)
    if bool(bad.any()):
        wanted = "only 0 and 1" if multi_label else "whole class ids from 0"
        raise ValueError(
            f"Node {int(nodes[bad][0])} is in the mask, but its label is {y[bad][0].tolist()}. "
            f"Use {wanted}, and leave unlabelled nodes out of the mask. To predict "
            "numbers, use HyperMagRegressor."
        )
    names = names_of(data, "class_names")
    num_classes = y.size(1) if multi_label else max(int(y.max()) + 1, len(names or ()))
    check_num_scores(data.num_nodes, num_classes)
    if multi_label:
        classes = y.any(0).nonzero().view(-1)
        targets = y[:, classes]
    else:
        classes, inverse = y.long().unique(return_inverse=True)
        targets = F.one_hot(inverse)
    if len(classes) < (1 if multi_label else 2):
        raise ValueError(
            f"The mask holds {len(classes)} class with a labelled node, which leaves nothing to "
            "tell apart. Labels go in data.y: put nodes of every class in the mask."
        )
    device = data.hyperedge_index.device
    group = node_groups(data, groups, nodes)
    labels = Labelled(nodes.to(device), targets.float().to(device), multi_label, group)
    return labels, Classes(num_classes, classes.to(device), names)


def labelled_nodes(data: IncidenceData, mask: NodeChoice, y: Tensor) -> Tensor:
    """The nodes of the mask, ascending."""
    nodes = chosen_nodes(data, mask, labels=y).sort().values
    if not len(nodes):
        raise ValueError("The mask selects no node. Mark the labelled nodes in it.")
    return nodes


def node_groups(data: IncidenceData, groups: Groups | None, nodes: Tensor) -> Tensor | None:
    """A group id for each of these nodes, on the hyperedges' device."""
    if groups is None:
        return None
    ids = group_ids(per_node(groups, data, "groups"), data.num_nodes, nodes)
    return ids.to(data.hyperedge_index.device)


def check_num_scores(num_nodes: int, num_classes: int) -> None:
    if num_nodes * num_classes > MAX_SCORES:
        raise ValueError(
            f"{num_nodes:,} nodes times {num_classes:,} classes is past the limit of "
            f"{MAX_SCORES:,}. Number the classes consecutively from 0, or fit fewer at a time."
        )
