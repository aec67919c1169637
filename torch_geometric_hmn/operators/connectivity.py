"""Connected components of an operator, and the walk's stationary distribution on them."""

import numpy as np
import scipy.sparse
import torch
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lgmres, spsolve
from torch import Tensor

from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.kernels.sparse import Pattern
from torch_geometric_hmn.operators.base import Operator
from torch_geometric_hmn.operators.walk import Walk


def _scipy(pattern: Pattern, values: Tensor) -> scipy.sparse.csr_array:
    parts = array(values), array(pattern.col), array(pattern.ptr)
    return scipy.sparse.csr_array(parts, shape=(pattern.num_rows, pattern.num_cols), copy=True)


def components(operator: Operator) -> Tensor:
    """A component number per node, from 0. Direction is ignored."""
    pattern = operator.first_factor.pattern
    links = _scipy(pattern, torch.ones(pattern.num_entries, dtype=torch.int8))
    if operator.hops is not None:
        links = scipy.sparse.block_array([[None, links.T], [links, None]])
    labels = connected_components(links, directed=False)[1][: operator.num_nodes]
    return torch.from_numpy(labels).to(pattern.ptr.device).unique(return_inverse=True)[1]


def stationary_distribution(walk: Walk, teleport: float = 0.0) -> Tensor:
    """The distribution ``pi`` with ``pi P = pi``, which sums to 1 on each component.

    A node in no hyperedge gets 0.

    Args:
        walk: The walk.
        teleport: The probability of jumping to a uniformly drawn node of the same component.
            With it, a node that is never a tail always jumps.

    Raises:
        ValueError: If ``teleport`` is 0 and a directed component is not strongly connected, or
            zero EDVW split a component so that the answer would not be unique.
    """
    if not 0 <= teleport <= 1:
        raise ValueError(f"'teleport' is {teleport}. Use a probability, such as 0.15.")
    pattern, num_nodes = walk.memberships.pattern, walk.num_nodes
    leave, land = _scipy(pattern, walk.leave.double()), _scipy(pattern, walk.land.double())
    # One step of the walk is two of this chain on nodes and hyperedges, which stays sparse.
    chain = scipy.sparse.block_array([[None, (1 - teleport) * leave], [land.T, None]], format="csr")
    chain.eliminate_zeros()
    component = array(components(walk.operator()))
    start = np.zeros(chain.shape[0])
    start[:num_nodes] = is_member = array(pattern.ptr.diff() > 0)
    if teleport == 0:
        # Visits between two returns to one node are proportional to pi.
        anchors = _anchors(chain, component, is_member, walk.memberships.is_tail is not None)
        start[:] = 0
        start[anchors] = 1
        chain = chain @ scipy.sparse.diags_array(1 - start)
    system = (scipy.sparse.eye_array(len(start)) - chain.T).tocsr()
    visits, failed = lgmres(system, start, rtol=1e-11, atol=0, maxiter=30)
    if failed:  # a walk that mixes this slowly has narrow cuts, which suit a direct solver
        visits = spsolve(system, start)
    visits = visits[:num_nodes].clip(min=0)
    totals = np.bincount(component, visits)[component]
    share = np.divide(visits, totals, out=np.zeros(num_nodes), where=totals > 0)
    return torch.from_numpy(share).to(pattern.ptr.device, walk.memberships.dtype)


def _anchors(
    chain: scipy.sparse.csr_array, component: np.ndarray, is_member: np.ndarray, directed: bool
) -> np.ndarray:
    """One much-visited recurrent node per component."""
    count, strong = connected_components(chain, connection="strong")
    source, target = chain.nonzero()
    is_open = np.zeros(count, bool)
    is_open[strong[source[strong[source] != strong[target]]]] = True
    nodes = np.flatnonzero(
        is_member if directed else is_member & ~is_open[strong[: len(component)]]
    )
    nodes = nodes[np.argsort(-chain.sum(axis=0)[nodes], kind="stable")]
    anchors = nodes[np.unique(strong[nodes], return_index=True)[1]]
    split = np.flatnonzero(np.bincount(component[anchors]) > 1)
    if len(split):
        first, second = anchors[component[anchors] == split[0]][:2]
        raise ValueError(
            f"The walk is not strongly connected: it cannot go both ways between nodes {first} "
            f"and {second} of one component. Pass a teleport probability, such as teleport=0.15."
        )
    return anchors
