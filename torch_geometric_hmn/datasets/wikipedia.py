"""Wikipedia pages on one topic, with their directed links."""

import numpy as np
import torch
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets.base import DownloadedDataset, Source
from torch_geometric_hmn.transforms import NeighborhoodHypergraph

_URL = (
    "https://raw.githubusercontent.com/yandex-research/heterophilous-graphs/"
    "a431395582e929d88271309716bea4fe24ce6318/data"
)


def _sources(name: str, sha256: str) -> dict[str, Source]:
    return {f"{name}_directed.npz": Source(f"{_URL}/{name}_directed.npz", sha256)}


class _WikipediaDataset(DownloadedDataset):
    def build(self) -> IncidenceData:
        with np.load(self.raw_paths[0]) as file:
            arrays = {key: torch.from_numpy(file[key]) for key in file}
        graph = Data(
            x=arrays["node_features"].to(torch.get_default_dtype()),
            edge_index=arrays["edges"].t().contiguous(),
            y=arrays["node_labels"],
        )
        for part in ("train", "val", "test"):
            graph[f"{part}_mask"] = arrays[f"{part}_masks"].t().contiguous()
        return NeighborhoodHypergraph(directed=True)(graph)


class Chameleon(_WikipediaDataset):
    """2277 pages in five classes of traffic, each the tail of a hyperedge to its links.

    From Rozemberczki et al. (2021), with the classes and splits of Pei et al. (2020). The masks
    are ``[N, 10]``, a column per split, and the graph itself is in ``edge_index``. Many pages are
    duplicates, which leak between training and test. Takes the arguments of
    :class:`DownloadedDataset`.
    """

    name = "chameleon"
    sources = _sources(name, "34aea6b6888063544232100d53d4aa7e87e37953ec8dd3a7092afb25bb2f0328")


class ChameleonFiltered(_WikipediaDataset):
    """The 890 pages of :class:`Chameleon` that Platonov et al. (2023) kept as no duplicates."""

    name = "chameleon_filtered"
    sources = _sources(name, "5a2d40701407188f1661d37a326484b49cc15251e0dedaa7bd380873dac80f21")


class SquirrelFiltered(_WikipediaDataset):
    """2223 pages on squirrels, laid out and filtered like :class:`ChameleonFiltered`."""

    name = "squirrel_filtered"
    sources = _sources(name, "0526e53252f0b052124f7390829c32e923d432acaf64206191a1144a07b39620")
