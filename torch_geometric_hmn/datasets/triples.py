"""Hyperedges that join three nodes of three types, such as a user, a film and a tag."""

import numpy as np
import torch

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets.base import DownloadedDataset
from torch_geometric_hmn.datasets.download import files_at

_URL = (
    "https://raw.githubusercontent.com/ma-compbio/Hyper-SAGNN/"
    "be978daade0305798c45f27d3ba3c66a5f4c5a59/data"
)


class _TripleDataset(DownloadedDataset):
    _type_names: tuple[str, str, str]

    def build(self) -> IncidenceData:
        with np.load(self.raw_paths[0]) as train_file, np.load(self.raw_paths[1]) as test_file:
            counts = train_file["nums_type"]
            train, test = train_file["train_data"], test_file["test_data"]
        triples = np.concatenate([train, test]).astype(np.int64)
        first_ids = counts.cumsum() - counts  # the files count from 0 within each type
        is_train = torch.arange(len(triples)) < len(train)
        return IncidenceData.from_sets(
            (triples + first_ids).tolist(),
            num_nodes=int(counts.sum()),
            node_type=torch.repeat_interleave(torch.tensor(counts.tolist())),
            node_type_names=list(self._type_names),
            hyperedge_train_mask=is_train,
            hyperedge_test_mask=~is_train,
        )


class MovieLensTags(_TripleDataset):
    """46,412 triples of a user, a film and the tag that the user gave it. No features.

    From GroupLens and Tu et al. (2018), as published by Zhang et al. ``node_type`` is 0, 1 or 2,
    in that order. ``hyperedge_train_mask`` and ``hyperedge_test_mask`` are the published split.
    Takes the arguments of :class:`DownloadedDataset`.
    """

    name = "MovieLens"
    sources = files_at(
        f"{_URL}/{name}",
        "{}.npz",
        train_data="50246a9bde10b72968f7e857db741a03ec9b7c2d58908ff6b6cb6d0a0b06e5f4",
        test_data="9b3b199fb9d2ee20eac0ac0d108a2a307849a2c28a95689ade342d62bc3537bc",
    )
    _type_names = ("user", "film", "tag")


class GPSActivities(_TripleDataset):
    """1436 triples of a user, a place and an activity, laid out like :class:`MovieLensTags`.

    From Tu et al. (2018), as published by Zhang et al.
    """

    name = "GPS"
    sources = files_at(
        f"{_URL}/{name}",
        "{}.npz",
        train_data="cb0b000a66ca61e956bcf18d1e1d39fe6f0b277510503e2deca008f2e62f0d09",
        test_data="7ed40b944b9885d955d69fb1f1791ecea946c8bf4d4d5dbfda5ce4581e2b0301",
    )
    _type_names = ("user", "place", "activity")
