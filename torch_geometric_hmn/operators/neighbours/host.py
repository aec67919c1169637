"""Searches one cloud with SciPy or scikit-learn, which also take sparse points."""

from typing import TypeAlias

import numpy as np
import torch
from scipy.sparse import csr_array

TREE_DIMENSIONS = 12  # beyond this a k-d tree visits most points, and matrix products win

Points: TypeAlias = np.ndarray | csr_array


def nearest_on_host(points: Points, k: int) -> tuple[np.ndarray, np.ndarray]:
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
    if is_dense and points.shape[1] <= TREE_DIMENSIONS:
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
