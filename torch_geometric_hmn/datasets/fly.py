"""The connectome of a fruit fly larva's brain."""

import zipfile

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets.base import DownloadedDataset, Source
from torch_geometric_hmn.transforms import NeighborhoodHypergraph

_FILE = "Supplementary-Data-S1"


class FlyLarva(DownloadedDataset):
    """2952 neurons, each the tail of a hyperedge to its targets, with synapse counts as EDVW.

    From Winding et al. (2023). There are no features. ``y`` is the cell type, or -1 where none is
    known. A left and a right twin share their type and their id in ``group``: pass that as
    ``groups`` to :func:`random_split` and to the classifier. The graph itself is in ``edge_index``
    and ``edge_weight``. Takes the arguments of :class:`DownloadedDataset`.
    """

    name = "fly-larva"
    sources = {
        f"{_FILE}.zip": Source(
            "https://raw.githubusercontent.com/brain-networks/larval-drosophila-connectome/"
            f"15e065f5c29f08c96ccd64ea8fe0f51510629009/{_FILE}.zip",
            "8c1f43809ed5d527ba61b154e377cc21da26383a75eda8aab85ce05607a72a4c",
        )
    }

    def build(self) -> IncidenceData:
        with zipfile.ZipFile(self.raw_paths[0]) as archive:
            with archive.open(f"{_FILE}/all-all_connectivity_matrix.csv") as file:
                synapses = pd.read_csv(file, index_col=0)
            with archive.open(f"{_FILE}/annotations.csv") as file:
                twins = pd.read_csv(file, dtype=str)
        names = synapses.index.astype(str)
        counts = synapses[names].to_numpy()
        sides = pd.concat([twins.left_id, twins.right_id])
        sides = sides[sides.isin(names)].drop_duplicates()
        node, row = names.get_indexer(sides), sides.index.to_numpy()
        y, group = np.full(len(names), -1), len(twins) + np.arange(len(names))
        y[node], class_names = pd.factorize(twins.celltype[row], sort=True)
        group[node] = row
        graph = Data(
            edge_index=torch.from_numpy(np.stack(counts.nonzero())),
            edge_weight=torch.tensor(counts[counts != 0], dtype=torch.get_default_dtype()),
            y=torch.from_numpy(y),
            group=torch.from_numpy(pd.factorize(group)[0]),
            node_names=list(names),
            class_names=list(class_names),
            num_nodes=len(names),
        )
        return NeighborhoodHypergraph(directed=True)(graph)
