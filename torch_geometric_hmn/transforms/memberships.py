"""The incidences of a hypergraph with repeats merged, as the weighting transforms read them."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData


class Memberships(NamedTuple):
    """One entry per distinct (node, hyperedge, role), in float64."""

    node: Tensor
    hyperedge: Tensor
    edvw: Tensor
    is_tail: Tensor
    is_head: Tensor
    of_incidence: Tensor | None  # each incidence's membership, or None without repeats

    def per_incidence(self, values: Tensor, data: IncidenceData) -> Tensor:
        """Shares each membership's value among its repeats, so that they add up to it."""
        if self.of_incidence is not None:
            values = (values / self.of_incidence.bincount())[self.of_incidence]
        return values.to(weight_dtype(data))


def memberships(data: IncidenceData) -> Memberships:
    """Merges repeated incidences. Given EDVW add up, and missing ones are 1."""
    node, hyperedge = data.hyperedge_index.long()
    role, edvw = data.incidence_role, data.incidence_weight
    edvw = None if edvw is None else edvw.double()
    key = hyperedge * data.num_nodes + node
    if role is not None:
        key = 3 * key + role + 1
    inverse = None
    if _has_repeats(key):
        distinct, inverse = key.unique(return_inverse=True)
        positions = torch.arange(len(key), device=key.device)
        one_of_each = torch.empty_like(distinct).scatter_(0, inverse, positions)
        node, hyperedge = node[one_of_each], hyperedge[one_of_each]
        role = None if role is None else role[one_of_each]
        edvw = None if edvw is None else total(edvw, inverse, len(distinct))
    if edvw is None:
        edvw = torch.ones_like(node, dtype=torch.float64)
    both = torch.ones_like(node, dtype=torch.bool)
    is_tail, is_head = (both, both) if role is None else (role != HEAD, role != TAIL)
    return Memberships(node, hyperedge, edvw, is_tail, is_head, inverse)


def active_weight(data: IncidenceData, members: Memberships) -> Tensor:
    """Hyperedge weights, with 0 where the walk cannot enter or leave the hyperedge."""
    count = data.num_hyperedges
    active = total(members.edvw * members.is_head, members.hyperedge, count) > 0
    if data.incidence_role is not None:
        active &= total(members.is_tail.double(), members.hyperedge, count) > 0
    return (
        active.double()
        if data.hyperedge_weight is None
        else data.hyperedge_weight.double() * active
    )


def isolated_nodes(data: IncidenceData) -> Tensor:
    """A mask of the nodes that are in no hyperedge, or only in ones that operators ignore."""
    members = memberships(data)
    weight = active_weight(data, members)
    return total(weight[members.hyperedge], members.node, data.num_nodes) == 0


def total(values: Tensor, ids: Tensor, count: int) -> Tensor:
    """The sum of ``values`` for each id."""
    return values.new_zeros(count).index_add_(0, ids, values)


def weight_dtype(data: IncidenceData) -> torch.dtype:
    """The float type that new weights should have to suit the data."""
    for value in (data.incidence_weight, data.hyperedge_weight, data.x):
        if isinstance(value, Tensor) and value.dtype in (torch.float32, torch.float64):
            return value.dtype
    return torch.get_default_dtype()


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


def _has_repeats(key: Tensor) -> bool:
    # NumPy sorts integers ten times faster than torch does on a CPU.
    ordered = torch.from_numpy(np.sort(key.numpy())) if key.is_cpu else key.sort().values
    return bool((ordered[1:] == ordered[:-1]).any())
