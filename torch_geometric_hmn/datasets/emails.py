"""E-mails as hyperedges from their senders to their recipients."""

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets.base import DownloadedDataset
from torch_geometric_hmn.datasets.download import files_at
from torch_geometric_hmn.datasets.pickles import load_plain_pickle

_URL = (
    "https://raw.githubusercontent.com/kswoo97/hyprec/dcba5a1438df8db23fd3a512465658463ce35ac6/data"
)


class _EmailDataset(DownloadedDataset):
    def build(self) -> IncidenceData:
        tails, heads = map(load_plain_pickle, self.raw_paths)
        data = IncidenceData.from_pairs(zip(tails, heads, strict=True))
        return data.subgraph(data.hyperedge_index[0].unique())


class EmailEnron(_EmailDataset):
    """110 people at Enron and 1484 e-mails. No features and no labels.

    From Kim, Choe, Yoo and Shin (2022). Takes the arguments of :class:`DownloadedDataset`.
    """

    name = "email_enron"
    sources = files_at(
        f"{_URL}/{name}",
        name + "_{}.pickle",
        tail="3d18b8d582e91cde5395ab53173c5fb1952a8f6fba2600bc0ae14c80f11c7406",
        head="f77372d2a2f288db0aeab09a632ddd30ca3283bcc8f8a605b1aabe0617744c5a",
    )


class EmailEU(_EmailDataset):
    """986 people at a European research institute and 35,772 e-mails, like :class:`EmailEnron`."""

    name = "email_eu"
    sources = files_at(
        f"{_URL}/{name}",
        name + "_{}.pickle",
        tail="fe549ebd2d312fbc7a3dae82679f9eda54ae29f3498ab90035dd62672d9065f3",
        head="5995f48c91b3a00571d50236f45966b3303ff95a1695a7109cfdcf2f54626f34",
    )
