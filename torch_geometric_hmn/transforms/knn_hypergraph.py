"""A hypergraph of nearest neighbours."""

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import length
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.operators.neighbours.search import check_k, nearest
from torch_geometric_hmn.transforms.base import HypergraphBuilder
from torch_geometric_hmn.transforms.batches import graph_ids
from torch_geometric_hmn.utils.devices import default_device


class KNNHypergraph(HypergraphBuilder):
    r"""Makes a hyperedge of each node's ``k`` nearest nodes, with Gaussian-like EDVW.

    .. math::
        R_{ve} = \exp(-2 d_{ve} / \Delta)

    Hyperedge :math:`e` is centred on node :math:`e`, which is always one of the ``k``.
    :math:`d` is the Euclidean distance, and :math:`\Delta` the mean of the kept distances. The
    search is that of :func:`~torch_geometric_hmn.nn.knn_hypergraph`, but ties are settled on the
    CPU, so that every device gives the same result. Copies of a point take turns as neighbours.
    Each point cloud of a batch is searched and scaled on its own.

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
        self.k = check_k(k)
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
        batch = graph_ids(data)
        index, distance = nearest(points, self.k, batch, name=self.attr, ties_on_host=True)
        device = points.device if isinstance(points, Tensor) else default_device()
        data.hyperedge_index = index.to(device)
        data.num_hyperedges = count
        if self.weighted:
            edvw = _edvw(array(distance), None if batch is None else array(batch)[array(index[1])])
            data.incidence_weight = torch.from_numpy(edvw).to(data.dtype).to(device)
        return data


def _edvw(distance: np.ndarray, cloud: np.ndarray | None) -> np.ndarray:
    if cloud is None:
        return np.exp(-2 * distance / distance.mean()) if distance.any() else np.ones_like(distance)
    cloud = np.unique(cloud, return_inverse=True)[1]
    mean = np.bincount(cloud, distance) / np.bincount(cloud)
    return np.exp(-2 * distance / np.where(mean > 0, mean, 1)[cloud])
