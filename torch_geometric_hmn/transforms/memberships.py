"""The incidences of a hypergraph with repeats merged, as the weighting transforms read them."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from torch_geometric_hmn.data import HEAD, IncidenceData
from torch_geometric_hmn.kernels.arrays import take
from torch_geometric_hmn.kernels.sparse import Pattern
from torch_geometric_hmn.operators.memberships import sum_by, usable_hyperedges


class Memberships(NamedTuple):
    """One entry per distinct (node, hyperedge, role), in float64."""

    node: Tensor
    hyperedge: Tensor
    edvw: Tensor
    is_tail: Tensor
    is_head: Tensor
    of_incidence: Tensor

    def per_incidence(self, values: Tensor, data: IncidenceData) -> Tensor:
        """Shares each membership's value among its repeats, so that they add up to it."""
        if len(values) < len(self.of_incidence):
            values = values / self.of_incidence.bincount()
        return take(values.to(data.dtype), self.of_incidence)


def memberships(data: IncidenceData) -> Memberships:
    """Merges repeated incidences. Given EDVW add up, and missing ones are 1.

    Unlike an operator's memberships, these keep the hyperedges that a walk ignores.
    """
    (node, column), role, count = (
        data.hyperedge_index.int(),
        data.incidence_role,
        data.num_hyperedges,
    )
    if role is not None:
        column, count = 2 * column + (role == HEAD), 2 * count
    pattern, slot = Pattern.coalesced(node, column, (data.num_nodes, count))
    node, column = pattern.row.long(), pattern.col.long()
    if data.incidence_weight is None:
        edvw = torch.ones_like(node, dtype=torch.float64)
    else:
        edvw = sum_by(data.incidence_weight.double(), slot, len(node))
    if role is None:
        both = torch.ones_like(node, dtype=torch.bool)
        return Memberships(node, column, edvw, both, both, slot)
    return Memberships(node, column // 2, edvw, column % 2 == 0, column % 2 == 1, slot)


def active_weight(data: IncidenceData, members: Memberships) -> Tensor:
    """Hyperedge weights, with 0 where the walk cannot enter or leave the hyperedge."""
    weight, landing = data.hyperedge_weight, members.edvw * members.is_head
    active = usable_hyperedges(
        members.hyperedge, data.num_hyperedges, None, landing, members.is_tail
    )
    return active.double() if weight is None else weight.double() * active


def isolated_nodes(data: IncidenceData) -> Tensor:
    """A mask of the nodes that are in no hyperedge, or only in ones that operators ignore."""
    members = memberships(data)
    weight = active_weight(data, members)
    return sum_by(weight[members.hyperedge], members.node, data.num_nodes) == 0


def scipy_matrix(
    row: Tensor, column: Tensor, values: Tensor, shape: tuple[int, int]
) -> scipy.sparse.csr_array:
    """A CSR matrix on the host. Repeated entries add up."""
    index = row.cpu().numpy(), column.cpu().numpy()
    return scipy.sparse.csr_array((values.numpy(force=True), index), shape)


def product_size(left: scipy.sparse.csr_array, right: scipy.sparse.csr_array) -> int:
    """An upper bound on the entries of ``left @ right``, found without forming it."""
    reach = np.diff(right.indptr).astype(np.float64)
    pattern = scipy.sparse.csr_array((np.ones(left.nnz), left.indices, left.indptr), left.shape)
    return int(np.minimum(pattern @ reach, np.count_nonzero(np.bincount(right.indices))).sum())
