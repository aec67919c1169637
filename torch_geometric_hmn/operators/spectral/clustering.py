"""Spectral clustering that does not split off a handful of nodes."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import diags_array
from torch import Tensor

from torch_geometric_hmn.operators.operator import Operator
from torch_geometric_hmn.operators.spectral.connectivity import component_labels
from torch_geometric_hmn.operators.spectral.host import HostOperator, placement
from torch_geometric_hmn.operators.spectral.plane import in_plane
from torch_geometric_hmn.operators.spectral.spectra import hermitian_on_host, lowest_eigenpairs

_MOST_EXTRA_VECTORS = 20
_SMALL_COMPONENT = 0.1  # of an even share of the nodes
_LEAST_LEAVING = 0.1  # rescaling by more would magnify rounding
_MOST_PASSES = 20
_MARGIN = 0.1  # between the origin and the map


class Clustering(NamedTuple):
    """A ``cluster`` per node, the largest first, and ``[N, 2]`` ``coordinates`` to draw it at."""

    cluster: Tensor
    coordinates: Tensor


def spectral_clustering(operator: Operator, num_clusters: int, *, seed: int = 0) -> Tensor:
    """A cluster per node, by k-means on the lowest eigenvectors. See :func:`cluster_nodes`."""
    cluster, _, _ = _clusters(operator, num_clusters, seed)
    return cluster


def cluster_nodes(operator: Operator, num_clusters: int, *, seed: int = 0) -> Clustering:
    """Spectral clustering, with a map on which the clustered points keep their neighbours.

    Steps from a node to itself are left out, since they pin eigenvectors to a few nodes. k-means
    runs on the lowest k to 2 k + 4 eigenvectors, each node's row at unit length, and nodes then
    move to the cluster that they are most tied to. The result of highest modularity is kept.

    A component with under a tenth of a cluster's even share of the nodes, and under a tenth of the
    largest component's, joins cluster 0 and lies at the origin, off the map. It runs on the CPU.

    Args:
        operator: A Hermitian operator.
        num_clusters: k.
        seed: For k-means and the map.
    """
    cluster, nodes, points = _clusters(operator, num_clusters, seed)
    coordinates = np.zeros((operator.num_nodes, 2))
    coordinates[nodes] = _MARGIN + in_plane(points, seed)
    device, dtype = placement(operator)
    return Clustering(cluster, torch.from_numpy(coordinates).to(dtype).to(device))


def _clusters(
    operator: Operator, num_clusters: int, seed: int
) -> tuple[Tensor, np.ndarray, np.ndarray]:
    """Each node's cluster, the nodes that k-means saw, and their points."""
    if not 1 <= num_clusters <= operator.num_nodes:
        raise ValueError(f"'num_clusters' is {num_clusters}. Use 1 to {operator.num_nodes}.")
    whole = hermitian_on_host(operator)
    nodes = _in_large_components(whole, num_clusters)
    links = without_self_steps(whole.on_components(nodes))
    extra = min(num_clusters + 4, _MOST_EXTRA_VECTORS)
    vectors = lowest_eigenpairs(links, num_clusters + extra)[1]
    views = [unit_points(vectors[:, : num_clusters + more]) for more in (0, extra // 2, extra)]
    results = [_refined(links, _k_means(points, num_clusters, seed)) for points in views]
    best = int(np.argmax([round(modularity, 6) for modularity, _ in results]))

    found = results[best][1]
    cluster = np.zeros(whole.num_nodes, np.int64)
    cluster[nodes] = (-np.bincount(found)).argsort(kind="stable").argsort()[found]
    device, _ = placement(operator)
    return torch.from_numpy(cluster).to(device), nodes, views[best]


def _in_large_components(operator: HostOperator, num_clusters: int) -> np.ndarray:
    """Each component has an eigenvalue 0, so small ones would take every eigenvector."""
    label = component_labels(operator)
    sizes = np.bincount(label)
    least = _SMALL_COMPONENT * min(sizes.max(), len(label) / num_clusters)
    nodes = np.flatnonzero(sizes[label] >= least)
    return nodes if len(nodes) >= num_clusters else np.arange(len(label))


def without_self_steps(operator: HostOperator) -> HostOperator:
    """The operator without its diagonal, normalised anew."""
    by_hops = operator.spread.multiply(operator.gather.T).sum(axis=1)
    staying = (by_hops + operator.stored.diagonal()).real.clip(min=0)
    scale = diags_array(np.maximum(1 - staying, _LEAST_LEAVING) ** -0.5, format="csr")
    stored = operator.stored - diags_array(staying)
    return HostOperator(scale @ operator.spread, operator.gather @ scale, scale @ stored @ scale)


def unit_points(vectors: np.ndarray) -> np.ndarray:
    points = np.hstack([vectors.real, vectors.imag]) if vectors.imag.any() else vectors.real
    return points / np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-12)


def _k_means(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    from sklearn.cluster import KMeans

    return KMeans(count, n_init=10, random_state=seed).fit_predict(points)


def _refined(links: HostOperator, cluster: np.ndarray) -> tuple[float, np.ndarray]:
    """Moves all nodes to their best clusters, while that gains modularity and empties none."""
    best, count = (-np.inf, cluster), len(np.unique(cluster))
    for _ in range(_MOST_PASSES):
        members = cluster[:, None] == np.arange(cluster.max() + 1)
        ties = (links @ members.astype(links.stored.dtype)).real
        degree = ties.sum(1)
        total = max(degree.sum(), 1e-12)
        excess = ties - np.outer(degree, degree @ members) / total
        modularity = excess[members].sum() / total
        if modularity <= best[0] or len(np.unique(cluster)) < count:
            break
        best, cluster = (modularity, cluster), (excess + 1e-9 * members).argmax(1)
    return best
