"""Connected components of an operator, and the walk's stationary distribution on them."""

import numpy as np
import torch
from scipy.sparse import block_array, csr_array, diags_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from torch_geometric_hmn.operators.operator import Operator
from torch_geometric_hmn.operators.spectral.host import HostOperator, HostWalk, placement
from torch_geometric_hmn.operators.spectral.markov import stationary_weights
from torch_geometric_hmn.operators.walk import Walk


def components(operator: Operator) -> Tensor:
    """A component number per node, from 0. Direction is ignored."""
    labels = component_labels(HostOperator.of(operator))
    return torch.from_numpy(labels).to(placement(operator)[0])


def component_labels(operator: HostOperator) -> np.ndarray:
    # Stored entries beside hops only correct pairs that the hops join.
    if not operator.gather.nnz:
        return _labels(operator.stored, are_hyperedges=False)
    # A directed hyperedge may have its tails in one hop and its heads in the other.
    sides = operator.gather, operator.spread.T.tocsr()
    tails, heads = (csr_array((np.ones(s.nnz), s.indices, s.indptr), s.shape) for s in sides)
    return _labels(tails + heads, are_hyperedges=True)


def _labels(links: csr_array, are_hyperedges: bool) -> np.ndarray:
    """A component number per column, where a row is a hyperedge or else that column's node."""
    num_nodes = links.shape[1]
    ptr = np.pad(links.indptr, (num_nodes if are_hyperedges else 0, 0))
    graph = csr_array((np.ones(links.nnz), links.indices, ptr), shape=(len(ptr) - 1,) * 2)
    labels = connected_components(graph, directed=False)[1][:num_nodes]
    return np.unique(labels, return_inverse=True)[1]


def stationary_distribution(walk: Walk, teleport: float = 0.0) -> Tensor:
    """The distribution ``pi`` with ``pi P = pi``, which sums to 1 on each component.

    A node in no hyperedge gets 0.

    Args:
        walk: The walk.
        teleport: The probability of jumping to a uniformly drawn node of the same component.
            With it, a node that is never a tail always jumps.

    Raises:
        ValueError: If ``teleport`` is 0 and a directed component is not strongly connected, or
            zero EDVW split a component so that the answer would not be unique, or parts
            of it are joined so weakly that the answer cannot be computed.
    """
    if not 0 <= teleport <= 1:
        raise ValueError(f"'teleport' is {teleport}. Use a probability, such as 0.15.")
    host = HostWalk.of(walk)
    component = _labels(host.pick_node.T.tocsr(), are_hyperedges=True)
    if teleport == 0 and _picks_evenly(host):
        visits = (host.pick_node != 0) @ host.hyperedge_weight  # it is reversible: pi is the degree
    else:
        visits = _visits(host, component, teleport)
    totals = np.bincount(component, visits)[component]
    share = np.divide(visits, totals, out=np.zeros(len(visits)), where=totals > 0)
    device, dtype = placement(walk)
    return torch.from_numpy(share).to(dtype).to(device)


def pagerank(walk: Walk, teleport: float = 0.15) -> Tensor:
    """Like :func:`stationary_distribution`, but a jump may land on any node, so the sum is 1."""
    if not 0 < teleport <= 1:
        raise ValueError(f"'teleport' is {teleport}. Use a probability above 0, such as 0.15.")
    host = HostWalk.of(walk)
    component = _labels(host.pick_node.T.tocsr(), are_hyperedges=True)
    share = stationary_distribution(walk, teleport).numpy(force=True).astype(float)
    share[np.diff(host.pick_node.indptr) == 0] = 1
    # Jumps bring each component a part by its size, which stays there until the next jump.
    jumping = share * np.where(host.pick_hyperedge.sum(axis=1) > 0, teleport, 1.0)
    rank = share * (np.bincount(component) / np.bincount(component, jumping))[component]
    device, dtype = placement(walk)
    return torch.from_numpy(rank / rank.sum()).to(dtype).to(device)


def _picks_evenly(walk: HostWalk) -> bool:
    hyperedge = walk.pick_node.indices
    evenness = walk.pick_node.data * np.bincount(hyperedge)[hyperedge]
    return not walk.is_directed and np.allclose(evenness, 1, rtol=1e-14, atol=0)


def _visits(walk: HostWalk, component: np.ndarray, teleport: float) -> np.ndarray:
    """Per node, a weight that is proportional to ``pi`` within its component."""
    pick_hyperedge, pick_node = walk.pick_hyperedge, walk.pick_node
    num_nodes, is_member = len(component), np.diff(pick_hyperedge.indptr) > 0
    # One step of the walk is two of this chain on nodes and hyperedges, which stays sparse.
    blocks = [[None, (1 - teleport) * pick_hyperedge], [pick_node.T, None]]
    if teleport:  # a jump passes through one more state, its component's
        shape = num_nodes, component.max(initial=0) + 1
        jumps = csr_array((is_member.astype(float), (np.arange(num_nodes), component)), shape)
        chance = np.where(pick_hyperedge.sum(axis=1) > 0, teleport, 1.0)
        blocks = [[*blocks[0], diags_array(chance) @ jumps], [*blocks[1], None]]
        blocks.append([jumps.T, None, None])
    chain = block_array(blocks, format="csr")
    chain.eliminate_zeros()
    group = connected_components(chain, connection="strong")[1]
    is_recurrent = _recurrent(chain, group)
    counted = is_member if walk.is_directed else is_member & is_recurrent[:num_nodes]
    _require_one_group_each(np.flatnonzero(counted), group, component)

    states, visits = np.flatnonzero(is_recurrent), np.zeros(len(group))
    if len(states):
        visits[states] = stationary_weights(chain[states][:, states], group[states])
    return visits[:num_nodes]


def _recurrent(chain: csr_array, group: np.ndarray) -> np.ndarray:
    """The states that can move, but never out of their strongly connected group."""
    steps = np.diff(chain.indptr)
    source, target = group.repeat(steps), group[chain.indices]
    return (steps > 0) & ~np.isin(group, source[source != target])


def _require_one_group_each(nodes: np.ndarray, group: np.ndarray, component: np.ndarray) -> None:
    examples = nodes[np.unique(group[nodes], return_index=True)[1]]
    split = np.flatnonzero(np.bincount(component[examples]) > 1)
    if len(split):
        first, second = examples[component[examples] == split[0]][:2]
        raise ValueError(
            f"The walk is not strongly connected: it cannot go both ways between nodes {first} "
            f"and {second} of one component. Pass a teleport probability, such as teleport=0.15."
        )
