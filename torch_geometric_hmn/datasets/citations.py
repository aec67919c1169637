"""Hypergraphs of scientific papers, with bag-of-words features and topics as classes."""

import numpy as np
import pandas as pd
import torch

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets.base import DownloadedDataset
from torch_geometric_hmn.datasets.download import files_at
from torch_geometric_hmn.datasets.pickles import load_plain_pickle
from torch_geometric_hmn.transforms import DegreeEDVW, RemoveIsolatedNodes

_GITHUB = "https://raw.githubusercontent.com"
_HYPERGCN = f"{_GITHUB}/malllabiisc/HyperGCN/de049387d8d8c9fe6ebab83cb4b49cacfd4ed534/data"
_LINQS = f"{_GITHUB}/tkipf/pygcn/1600b5b748b3976413d1e307540ccc62605b4d6d/data/cora"
_CORA_FEATURES = "a20ab3c4903d6cf97d277f5ce8d26735e31d08c888cdd11e3f0a5bb78d7c0602"
_CORA_LABELS = "0e6edd0d971dde22c1116fa662362262163a7a6d557eafd60ac6857de4569527"


class _HyperGCNDataset(DownloadedDataset):
    def build(self) -> IncidenceData:
        features, hypergraph, labels = map(load_plain_pickle, self.raw_paths)
        x, y = torch.from_numpy(features.toarray()).float(), torch.tensor(labels)
        return IncidenceData.from_sets(map(set, hypergraph.values()), x=x, y=y)


class CoraCoauthorship(_HyperGCNDataset):
    """Cora with a hyperedge per author: 2708 papers, 1072 hyperedges, 7 classes.

    From HyperGCN (Yadati et al. 2019). Takes the arguments of :class:`DownloadedDataset`.
    """

    name = "cora-coauthorship"
    sources = files_at(
        f"{_HYPERGCN}/coauthorship/cora",
        "{}.pickle",
        features=_CORA_FEATURES,
        hypergraph="777d661210bdd122a4ce25284e07c6368e875a28122e75dca912c631db0935f6",
        labels=_CORA_LABELS,
    )


class CoraAuthor(CoraCoauthorship):
    """The HyperMagNet paper's Cora Author: 2388 papers, 1072 hyperedges, 7 classes.

    It is :class:`CoraCoauthorship` without its isolated nodes, and with EDVW from degrees.
    """

    def build(self) -> IncidenceData:
        return DegreeEDVW()(RemoveIsolatedNodes()(super().build()))


class CoraCocitation(_HyperGCNDataset):
    """Cora with a hyperedge of papers that are cited together: 2708 papers, 1579 hyperedges.

    From HyperGCN (Yadati et al. 2019). Takes the arguments of :class:`DownloadedDataset`.
    """

    name = "cora-cocitation"
    sources = files_at(
        f"{_HYPERGCN}/cocitation/cora",
        "{}.pickle",
        features=_CORA_FEATURES,
        hypergraph="49abc7fff72a07de24e50d9d740d5cc63a32a40b2508995c16816fcb2729de80",
        labels=_CORA_LABELS,
    )


class Citeseer(_HyperGCNDataset):
    """Citeseer with a hyperedge of papers that are cited together: 3312 papers, 1079 hyperedges.

    From HyperGCN (Yadati et al. 2019). Takes the arguments of :class:`DownloadedDataset`.
    """

    name = "citeseer"
    sources = files_at(
        f"{_HYPERGCN}/cocitation/citeseer",
        "{}.pickle",
        features="a1b1d07241c818e1551b1b4871bbf2116fe870773373372f9dbc5582c78236f4",
        hypergraph="b8deecbecef20618d4e23af5b81b1936b36810fc4565ca476353e8a6d7f5884d",
        labels="c3368a596786df4208f2777e1c8017b7a2a20307aee8c7ed4f2571d9f529611d",
    )


class CoraCitation(DownloadedDataset):
    """The HyperMagNet paper's Cora Citation: 1565 papers, 2222 hyperedges, 7 classes.

    Each citing paper makes a hyperedge of the papers that it cites, and papers that nobody cites
    are left out. The EDVW come from degrees. From McCallum et al. 2000 and Sen et al. 2008.
    Takes the arguments of :class:`DownloadedDataset`.
    """

    name = "cora-citation"
    sources = files_at(
        _LINQS,
        "cora.{}",
        content="b8ebed0fd45e53995abafd1b70cf6a9fcc8f86abc5826d69b97fe6ca46e9c8ee",
        cites="ec1a372391b7f0f60a6aff0084e8abd8f19f0faa7e1f2441a41c492042d5945e",
    )

    def build(self) -> IncidenceData:
        papers = pd.read_csv(self.raw_paths[0], sep="\t", header=None, index_col=0)
        cited, citing = np.loadtxt(self.raw_paths[1], dtype=np.int64, ndmin=2).T
        hyperedge, citing_ids = pd.factorize(citing, sort=True)
        y, classes = pd.factorize(papers.iloc[:, -1], sort=True)
        data = IncidenceData(
            x=torch.tensor(papers.iloc[:, :-1].to_numpy(np.float32)).contiguous(),
            hyperedge_index=torch.tensor(np.stack([papers.index.get_indexer(cited), hyperedge])),
            y=torch.tensor(y),
            node_names=[str(paper) for paper in papers.index],
            hyperedge_names=[str(paper) for paper in citing_ids],
            class_names=[str(name) for name in classes],
        )
        return DegreeEDVW()(RemoveIsolatedNodes()(data))
