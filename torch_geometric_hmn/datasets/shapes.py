"""3D shapes described by the features of a convolutional network."""

import numpy as np
import torch
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets.base import DownloadedDataset
from torch_geometric_hmn.datasets.download import files_at
from torch_geometric_hmn.utils.devices import on_cpu
from torch_geometric_hmn.utils.paths import PathLike

_URL = (
    "https://raw.githubusercontent.com/ycq091044/LEGCN/"
    "145e8b6c68c9b7543c28e4df41bcb6fb556b3aa4/data/NTU2012"
)


class NTU2012(DownloadedDataset):
    """2012 shapes in 67 classes, with 100 features and a hyperedge of 5 neighbours per shape.

    From Chen et al., as prepared by Feng et al. 2019 and Yang et al. 2022. These are not the
    features of the HyperMagNet paper. Takes the arguments of :class:`DownloadedDataset`.
    """

    name = "ntu2012"
    sources = files_at(
        _URL,
        "NTU2012.{}",
        content="f59d6f62c94d1ef4861a95ddcd76c24411d7deb6fd4f2777e40ea83563630d2c",
        edges="3de34493d0e37b2d1b7d5df35e0d9246e4d3dff0de39ec4fa7f16abdfacee8b8",
    )

    def build(self) -> IncidenceData:
        index = np.loadtxt(self.raw_paths[1], dtype=np.int64, ndmin=2).T
        num_nodes = int(index[1].min())  # hyperedges are numbered, and listed, after the nodes
        index[1] -= num_nodes
        rows = np.loadtxt(self.raw_paths[0], max_rows=num_nodes, ndmin=2)
        return IncidenceData(
            x=torch.tensor(rows[:, 1:-1], dtype=torch.float32),
            hyperedge_index=torch.tensor(index).contiguous(),
            y=torch.tensor(np.unique(rows[:, -1], return_inverse=True)[1]),
        )


@on_cpu
def read_hgnn_mat(path: PathLike) -> Data:
    """Reads a feature file of HGNN (Feng et al. 2019), such as ``NTU2012_mvcnn_gvcnn.mat``.

    Returns:
        A ``Data`` with the features ``mvcnn`` and ``gvcnn``, the classes ``y``, and the file's
        split as ``train_mask`` and ``test_mask``. Give it hyperedges with ``KNNHypergraph``.
    """
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    with open(path, "rb") as file:
        try:
            content = loadmat(file)
            mvcnn, gvcnn = (torch.tensor(np.ascontiguousarray(x, "f4")) for x in content["X"].flat)
            y = torch.tensor(content["Y"].ravel().astype(np.int64))
            is_train = torch.tensor(content["indices"].ravel() == 1)
            if len({len(mvcnn), len(gvcnn), len(y), len(is_train)}) > 1:
                raise ValueError("their lengths differ")
        except (KeyError, ValueError, OSError, NotImplementedError, MatReadError) as error:
            raise ValueError(
                f"{path} is not an HGNN feature file ({error}). It needs 'X' (a cell of two "
                "feature matrices), 'Y' and 'indices', saved as MATLAB version 7 or older."
            ) from error
    return Data(
        mvcnn=mvcnn,
        gvcnn=gvcnn,
        y=y - y.min().clamp(max=1),  # MATLAB counts from 1
        train_mask=is_train,
        test_mask=~is_train,
        num_nodes=len(y),
    )
