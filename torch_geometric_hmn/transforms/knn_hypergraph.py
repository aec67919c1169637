"""A hypergraph of nearest neighbours."""

from typing import TypeAlias

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import length
from torch_geometric_hmn.operators.checks import MatrixLike, is_matrix, matrix_entries
from torch_geometric_hmn.transforms.base import HypergraphBuilder
from torch_geometric_hmn.transforms.batches import nodes_by_graph
from torch_geometric_hmn.transforms.host_matrices import scipy_matrix
from torch_geometric_hmn.utils.devices import default_device

_TREE_DIMENSIONS = 12  # beyond this a k-d tree visits most points, and matrix products win

Points: TypeAlias = np.ndarray | csr_array


class KNNHypergraph(HypergraphBuilder):
    r"""Makes a hyperedge of each node's ``k`` nearest nodes, with Gaussian-like EDVW.

    .. math::
        R_{ve} = \exp(-2 d_{ve} / \Delta)

    Hyperedge :math:`e` is centred on node :math:`e`, which is always one of the ``k``.
    :math:`d` is the Euclidean distance, and :math:`\Delta` the mean of the kept distances. The
    search is exact, and runs on the CPU. Copies of a point take turns as neighbours. Each point
    cloud of a batch is searched and scaled on its own.

    Args:
        k: The size of each hyperedge. With fewer nodes, each hyperedge holds them all.
        attr: The attribute, dense or sparse, that holds the points, such as ``'pos'``.
        weighted: If false, leave out the EDVW.

    Example:
        >>> from torch_geometric.data import Data
        >>> points = Data(x=torch.tensor([[0.0], [1.0], [5.0]]))
        >>> KNNHypergraph(k=2)(points).hyperedge_index.tolist()
        [[0, 1, 1, 0, 2, 1], [0, 0, 1, 1, 2, 2]]
    """

    def __init__(self, k: int = 10, attr: str = "x", weighted: bool = True) -> None:
        if k < 1 or k != int(k):
            raise ValueError(f"'k' is {k}. Give a whole number that is at least 1.")
        self.k = int(k)
        self.attr = attr
        self.weighted = weighted

    def apply(self, data: IncidenceData) -> IncidenceData:
        points = getattr(data, self.attr, None)
        if points is None:
            raise ValueError(f"The data has no '{self.attr}'. Name its points with 'attr'.")
        count = data.num_nodes
        if length(points) != count:
            raise ValueError(
                f"'{self.attr}' has {length(points)} rows. Give it one per node, {count}."
            )
        with torch.device("cpu"):
            on_host = _on_host(points, self.attr)
            clouds = [self._hyperedges(on_host, nodes.numpy()) for nodes in nodes_by_graph(data)]
        members, centres, edvw = map(np.concatenate, zip(*clouds))
        order = centres.argsort(kind="stable")
        device = points.device if isinstance(points, Tensor) else default_device()
        index = torch.from_numpy(np.stack([members[order], centres[order]]))
        data.hyperedge_index = index.to(device, torch.long)
        data.num_hyperedges = count
        if self.weighted:
            data.incidence_weight = torch.from_numpy(edvw[order]).to(data.dtype).to(device)
        return data

    def _hyperedges(self, points: Points, nodes: np.ndarray) -> tuple[np.ndarray, ...]:
        """The member, centre and EDVW of each incidence among ``nodes``."""
        own = points if len(nodes) == points.shape[0] else points[nodes]
        distance, neighbours = _nearest(own, min(self.k, len(nodes)))
        scale = distance.mean() if distance.any() else 1.0
        edvw = np.exp(-2 * distance.ravel() / scale)
        return nodes[neighbours.ravel()], nodes.repeat(neighbours.shape[1]), edvw


def _on_host(points: MatrixLike, name: str) -> Points:
    if is_matrix(points):
        index, values, shape = matrix_entries(points)
        values = torch.ones(index.size(1)) if values is None else values
        points = scipy_matrix(index[0], index[1], values.cpu().double(), shape)
        points.indices, points.indptr = points.indices.astype("i4"), points.indptr.astype("i4")
        stored = points.data
    else:
        points = torch.as_tensor(points).cpu()
        points = (
            torch.view_as_real(points.resolve_conj()) if points.is_complex() else points
        ).double()
        points = points.flatten(1) if points.dim() > 1 else points[:, None]
        stored = points = points.numpy(force=True)
    if not np.isfinite(stored).all():
        raise ValueError(f"'{name}' holds NaN or infinity. Fill in or drop those nodes.")
    return points


def _nearest(points: Points, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and ids, ``[N, k]``, with each node first in its own row.

    Copies of a point are searched for once, as no tree can tell them apart.
    """
    distinct, place, copies = np.unique(_originals(points), return_inverse=True, return_counts=True)
    if len(distinct) == len(place):
        return _search(points, k)
    distance, near = _search(points[distinct], min(k, len(distinct)))
    # Each of the nearest places gives its copies, until there are k.
    taken = np.diff(copies[near].cumsum(1).clip(max=k), prepend=0).ravel()
    turn = np.arange(len(distinct) * k) - (taken.cumsum() - taken).repeat(taken)
    distance, near = (x.ravel().repeat(taken).reshape(-1, k)[place] for x in (distance, near))
    # Each node starts at its own rank among its copies, so that none of them becomes a hub.
    by_place, first = place.argsort(kind="stable"), copies.cumsum() - copies
    rank = by_place.argsort() - first[place]
    turn = turn.reshape(-1, k)[place] + rank[:, None]
    return distance, by_place[first[near] + turn % copies[near]]


def _originals(points: Points) -> np.ndarray:
    """Per point, the id of an equal one that stands for it, which may be its own."""
    keys = points @ np.random.default_rng(0).standard_normal(points.shape[1])
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    originals = first[which]
    copies = np.flatnonzero(originals != np.arange(len(keys)))
    mistaken = copies[(points[copies] != points[originals[copies]]).sum(axis=1) > 0]
    originals[mistaken] = mistaken
    return originals


def _search(points: Points, k: int) -> tuple[np.ndarray, np.ndarray]:
    own = np.arange(points.shape[0])[:, None]
    if k <= 1:
        return np.zeros(own.shape), own
    is_dense = isinstance(points, np.ndarray)
    if is_dense and points.shape[1] <= _TREE_DIMENSIONS:
        from scipy.spatial import KDTree

        # Where torch flushes denormal numbers, a split just above 0 recurses without end. A median
        # of 0 needs one, and so does the midpoint of 0 and a tiny number.
        points = np.where(abs(points) < 1e-300, 0, points)
        tree = KDTree(points, balanced_tree=False)
        order = tree.indices  # neighbouring queries then visit the same leaves
        distance, ids = np.empty((len(own), k)), np.empty((len(own), k), np.int64)
        distance[order], ids[order] = tree.query(points[order], k, workers=torch.get_num_threads())
    else:
        from sklearn.neighbors import NearestNeighbors

        # Distances come from inner products, which lose their digits far from the origin.
        points = points - points[0] if is_dense else points
        distance, ids = NearestNeighbors(n_neighbors=k).fit(points).kneighbors(points)
        squares = (points * points).sum(1).reshape(-1, 1)
        distance[distance**2 < 1e-14 * squares] = 0
    # Among points that rounding cannot tell apart, a node may be anywhere in its row, or not in it.
    ids[np.arange(len(ids)), (ids == own).argmax(1)] = ids[:, 0].copy()
    ids[:, :1], distance[:, 0] = own, 0
    return distance, ids
