"""Hypergraphs of labelled nodes without features, published as one hyperedge a line."""

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets.base import DownloadedDataset, Source
from torch_geometric_hmn.io.formats.benson import read_benson

_URL = (
    "https://raw.githubusercontent.com/PhilChodrow/HypergraphModularity/"
    "f43f6ed7cbe4f774dc9aeccb903547de40475d8b/data"
)


def _sources(name: str, **hashes: str) -> dict[str, Source]:
    files = {f"{part.replace('_', '-')}-{name}.txt": sha256 for part, sha256 in hashes.items()}
    return {file: Source(f"{_URL}/{name}/{file}", sha256) for file, sha256 in files.items()}


class _GroupDataset(DownloadedDataset):
    def build(self) -> IncidenceData:
        return read_benson(self.raw_paths[0])


class HouseCommittees(_GroupDataset):
    """1290 members of the US House by party, with a hyperedge per committee. No features.

    From Stewart and Woon, as published by Chodrow et al. Takes the arguments of
    :class:`DownloadedDataset`.
    """

    name = "house-committees"
    sources = _sources(
        name,
        hyperedges="d45b8b4532034c78232e6a1abb71b28777818b51035de84c5c14d9de2264432d",
        node_labels="3611f1fb43b0caa8a56efd0bfbdfec061a9732322b0eca45d7b05bf83f8ed7a2",
        label_names="52d6e50299ac02938e2c0996d5083f10d3bd78007cfaed73df3828b26310e514",
        node_names="658ef236d3e96727ab33e4ab476e0bb68c8f7afdf61cefc6c28583867e53c88f",
    )


class CongressBills(_GroupDataset):
    """1718 members of the US Congress by party, with a hyperedge per bill's sponsors. No features.

    From Fowler, as published by Chodrow et al. Takes the arguments of :class:`DownloadedDataset`.
    """

    name = "congress-bills"
    sources = _sources(
        name,
        hyperedges="c8592ce03d9ae7c42b4b03a9e058af57eb793853c3f0bed119849a490aa4c31f",
        node_labels="f8680f84cca08b75ff36284918999b0b739b17270e9ecfa7d1816193455ac1e8",
        label_names="1263b7a9202be7756351e41d1302a8c9fb720f097a62c484397e80c4cd780651",
    )


class WalmartTrips(_GroupDataset):
    """88,860 products by department, with a hyperedge per shopping trip. No features.

    From Amburg, Veldt and Benson, as published by Chodrow et al. Takes the arguments of
    :class:`DownloadedDataset`.
    """

    name = "walmart-trips"
    sources = _sources(
        name,
        hyperedges="641e580c64710d30da7621ae326137dbdcf503f10cf06fd39ab20b0e1b39ec00",
        node_labels="6799bfdc85df02f62a9f8b8ae8c34a61763e69eb3c4799cee12461cefacc58ed",
        label_names="20ab1f4c2b6ec85b54b1da71e7f5339b804375d6d6df5db7d1deb1910bf2e761",
    )
