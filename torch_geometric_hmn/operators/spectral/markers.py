"""The hyperedges that mark each cluster, if the clusters are more than chance."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.special import rel_entr
from scipy.stats import entropy
from torch import Tensor

from torch_geometric_hmn.operators.incidence import Incidence

# The clusters must say so much more about the hyperedges than those of a shuffled hypergraph do.
_LEAST_GAIN, _DEVIATIONS = 0.08, 3.0
_LEAST_EVIDENCE = 1.0  # as a log-likelihood ratio
_LEAST_ODDS = 1.5  # of a member being in the cluster, over the odds by the cluster's size


class Markers(NamedTuple):
    """By cluster, and from the strongest down.

    Attributes:
        cluster: The one that is marked.
        hyperedge: The marker.
        members: How many of its nodes are in the cluster.
        inside: Their share of the cluster.
        outside: The hyperedge's share of the other nodes.
    """

    cluster: np.ndarray
    hyperedge: np.ndarray
    members: np.ndarray
    inside: np.ndarray
    outside: np.ndarray


class _Overlaps(NamedTuple):
    """For each cluster and hyperedge that meet: the weight that is inside, expected, and in all."""

    cluster: np.ndarray
    hyperedge: np.ndarray
    inside: np.ndarray
    expected: np.ndarray
    whole: np.ndarray

    def information(self) -> float:
        return float(rel_entr(self.inside, self.expected).sum())


def find_markers(
    incidence: Incidence,
    cluster: np.ndarray,
    clustered: Callable[[Incidence], Tensor],
    seed: int,
) -> Markers:
    """The hyperedges that lie in a cluster more than its size explains.

    Clusters are made to fit the hyperedges, so even those of noise seem to have markers. The
    hypergraph is therefore shuffled and clustered anew, and if that fits as well there are none.

    Args:
        incidence: The hypergraph.
        cluster: Per node.
        clustered: How the clusters were found.
        seed: For the shuffle.
    """
    overlaps = _overlaps(incidence, cluster)
    noise = _shuffled(incidence, seed)
    of_noise = _overlaps(noise, clustered(noise).numpy(force=True)).information()
    # Clusters that copy one column of a table of noise say this much, which shuffling cannot show.
    sizes = np.bincount(cluster[incidence.degree("node").numpy(force=True) > 0])
    by_chance = max(of_noise, sizes.sum() * entropy(sizes))
    needed = by_chance * (1 + _LEAST_GAIN) + _DEVIATIONS * by_chance**0.5

    _, _, inside, expected, whole = overlaps
    outside, expected_outside = (whole - inside).clip(0), (whole - expected).clip(1e-9)
    evidence = rel_entr(inside, expected) + rel_entr(outside, expected_outside)
    is_marker = inside * expected_outside > _LEAST_ODDS * outside * expected
    is_marker &= (evidence > _LEAST_EVIDENCE) & (whole > 1) & (overlaps.information() > needed)
    order = np.lexsort((-evidence, overlaps.cluster))
    order = order[is_marker[order]]
    return _counted(incidence, cluster, overlaps.cluster[order], overlaps.hyperedge[order])


def _counted(
    incidence: Incidence, cluster: np.ndarray, marked: np.ndarray, marker: np.ndarray
) -> Markers:
    node, hyperedge = incidence.hyperedge_index.numpy(force=True)
    is_member = coo_array((np.ones(len(node)), (hyperedge, node))).tocsr().sign()
    entries = is_member[marker].tocoo()
    is_inside = cluster[entries.col] == marked[entries.row]
    members = np.bincount(entries.row[is_inside], minlength=len(marker))
    others = np.bincount(entries.row[~is_inside], minlength=len(marker))
    size = np.bincount(cluster)[marked]
    return Markers(marked, marker, members, members / size, others / (len(cluster) - size))


def _overlaps(incidence: Incidence, cluster: np.ndarray) -> _Overlaps:
    counted = incidence.is_counted
    node, hyperedge = incidence.hyperedge_index[:, counted].numpy(force=True)
    weight, edvw = np.ones(len(node)), incidence.incidence_weight
    if edvw is not None:  # at a mean of 1 in each hyperedge
        weight = edvw[counted].numpy(force=True).astype(float)
        weight *= np.bincount(hyperedge)[hyperedge] / np.bincount(hyperedge, weight)[hyperedge]
    sums = coo_array((weight, (cluster[node], hyperedge))).tocsr().tocoo()
    share = np.bincount(sums.row, sums.data) / weight.sum()
    whole = np.bincount(sums.col, sums.data)[sums.col].round(6)
    return _Overlaps(sums.row, sums.col, sums.data, share[sums.row] * whole, whole)


def _shuffled(incidence: Incidence, seed: int) -> Incidence:
    """Each hyperedge keeps its size and weights, and each node its degree."""
    node, hyperedge = incidence.hyperedge_index.numpy(force=True)
    shuffled = np.random.default_rng(seed).permutation(node)
    return Incidence(
        torch.from_numpy(np.stack([shuffled, hyperedge])).to(incidence.device),
        incidence.hyperedge_weight,
        incidence_weight=incidence.incidence_weight,
        incidence_role=incidence.incidence_role,
        num_nodes=incidence.num_nodes,
        num_edges=incidence.num_edges,
    )
