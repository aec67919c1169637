"""Reads the numbers that a fit may learn from, and brings them to standard units and back."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.classifier.classes import check_num_scores, labelled_nodes, node_groups
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import names_of
from torch_geometric_hmn.estimator.inputs import NodeChoice, in_node_order
from torch_geometric_hmn.estimator.labels import Measured
from torch_geometric_hmn.utils.groups import Groups


@dataclass(frozen=True)
class Units:
    """What the columns of scores mean. It is kept on the CPU, as not every device has float64.

    Args:
        center: Each target's mean among the labels.
        scale: Its standard deviation.
        names: The fitted data's ``target_names``.
        is_vector: Whether ``y`` was ``[N]``.
    """

    center: Tensor
    scale: Tensor
    names: list[str] | None
    is_vector: bool

    def restored(self, standard: Tensor) -> Tensor:
        """``[nodes, T]`` in the targets' own units, on the CPU."""
        return standard.cpu() * self.scale + self.center

    def like_y(self, values: Tensor) -> Tensor:
        return values.squeeze(1) if self.is_vector else values

    @property
    def titles(self) -> list[str]:
        return self.names or (["y"] if self.is_vector else list(map(str, range(len(self.scale)))))


def read_y_as_numbers(data: Data) -> tuple[Tensor, list[str] | None]:
    """``y`` as floats on the CPU, ``[N]`` or ``[N, T]``, and the targets' names."""
    y, names = data.y, names_of(data, "target_names")
    remedy = f"Give data.y a number per node, [{data.num_nodes}], or [{data.num_nodes}, targets]."
    try:
        if isinstance(y, pd.DataFrame | pd.Series):
            frame = in_node_order(y, data, "y")
            values = frame.to_numpy(float, na_value=np.nan, copy=True)
            if isinstance(y, pd.DataFrame):
                y, names = values, list(map(str, frame))
            else:
                y, names = values[:, 0], names if y.name is None else [str(y.name)]
        y = y if isinstance(y, Tensor) else torch.from_numpy(np.array(y))
    except (TypeError, ValueError) as error:
        raise ValueError(f"'y' cannot be read as numbers ({str(error):.150}). {remedy}") from None
    if y.dim() not in (1, 2) or len(y) != data.num_nodes or not y.numel() or y.is_complex():
        raise ValueError(f"'y' holds {y.dtype} in shape {list(y.shape)}. {remedy}")
    if names is not None and not len(names) == len(set(names)) == y[0].numel():
        raise ValueError(f"Give each of the {y[0].numel()} targets a name of its own, not {names}.")
    y = y.detach().cpu().to_dense()
    is_narrow = y.is_floating_point() and y.itemsize <= 4
    return y.float() if is_narrow else y.double(), names


def checked_rows(y: Tensor, nodes: Tensor) -> Tensor:
    """These nodes' numbers, ``[nodes, T]``. Each must have at least one."""
    rows = y[nodes].view(len(nodes), -1)
    if bool((is_bad := rows.isnan().all(1) | rows.isinf().any(1)).any()):
        raise ValueError(
            f"Node {int(nodes[is_bad][0])} is in the mask, but its target is "
            f"{y[nodes][is_bad][0].tolist()}. Use finite numbers, and leave unlabelled nodes out "
            "of the mask."
        )
    return rows


def masked_numbers(
    data: IncidenceData, mask: NodeChoice, groups: Groups | None
) -> tuple[Measured, Units]:
    """The numbers under ``mask`` in standard units. Nothing outside the mask is looked at."""
    y, names = read_y_as_numbers(data)
    nodes = labelled_nodes(data, mask, y)
    rows = checked_rows(y, nodes).double()
    check_num_scores(data.num_nodes, rows.size(1))
    center = rows.nanmean(0).to(y.dtype)
    scale = (rows - rows.nanmean(0)).square().nanmean(0).sqrt().to(y.dtype)
    units, is_given = Units(center, scale, names, y.dim() == 1), ~rows.isnan()
    device = data.hyperedge_index.device
    labels = Measured(
        nodes.to(device),
        ((rows - center) / scale).nan_to_num().float().to(device),
        groups=node_groups(data, groups, nodes),
        is_given=is_given.to(device),
    )
    group = labels.group_ids().cpu()
    for title, values, given in zip(units.titles, rows.t(), is_given.t()):
        if len(values[given].unique()) < 2 or len(group[given].unique()) < 2:
            raise ValueError(
                f"In the mask, the target {title!r} has only one value or one group, which leaves "
                "nothing to learn and to validate on. Label more nodes, or drop that target."
            )
    return labels, units
