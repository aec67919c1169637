"""The yeast STRING network with FunCat labels."""

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

from torch_geometric_hmn.datasets.base import DownloadedDataset
from torch_geometric_hmn.datasets.download import files_at
from torch_geometric_hmn.io.optional import import_extra

_FOLDER = (
    "https://raw.githubusercontent.com/cran/bionetdata/"
    "7aded1810da9b8d07666b6e15cd998eeab2ff920/data"
)
_DUMMY_ROOT = "00"


class YeastSTRING(DownloadedDataset):
    """2338 yeast proteins, their 10,752 interactions, and 176 FunCat classes.

    The interactions are from von Mering et al. (2002) and the classes from Ruepp et al. (2004),
    as published in the R package bionetdata (GPL). Reading them needs the ``rdata`` extra. The
    graph has ``edge_index``, ``y`` (``[N, C]`` of 0 and 1, without FunCat's dummy root),
    ``node_names`` and ``class_names``. The arguments are those of :class:`DownloadedDataset`.
    """

    name = "YeastSTRING"
    sources = files_at(
        _FOLDER,
        "Yeast.STRING.{}.rda",
        data="7c14a7bd73f421ee84c88751f6ea807a7a8e7cdabbf56f8e87275d0f602bce46",
        FunCat="1d440773392fd5887c73b0e297badc0aca50e417947e89e4f643b936a7290a40",
    )

    def build(self) -> Data:
        network, labels = map(_read_matrix, self.raw_paths)
        labels = labels.drop(columns=_DUMMY_ROOT)
        node_names, class_names = (list(map(str, axis)) for axis in labels.axes)
        adjacency = network.loc[node_names, node_names].values
        return Data(
            edge_index=torch.from_numpy(np.stack(adjacency.nonzero())),
            y=torch.tensor(labels.to_numpy(np.float32)).contiguous(),
            node_names=node_names,
            class_names=class_names,
            num_nodes=len(node_names),
        )


def _read_matrix(path: str) -> pd.DataFrame:
    (matrix,) = import_extra("rdata", "rdata").read_rda(path, default_encoding="ascii").values()
    return matrix
