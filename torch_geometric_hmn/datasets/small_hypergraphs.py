"""Sets of many small hypergraphs, each with a class."""

from collections.abc import Iterator
from itertools import islice

import torch

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets.base import DownloadedDataset
from torch_geometric_hmn.datasets.download import files_at
from torch_geometric_hmn.datasets.number_lines import damaged, read_number_lines

_URL = (
    "https://raw.githubusercontent.com/iMoonLab/HIC/"
    "179e420d50e05b380072f59b0646cf7972c03b44/data/hypergraph"
)


def _hypergraphs(path: str, lines: Iterator[tuple[int, list[int]]]) -> Iterator[IncidenceData]:
    """Each has a line of counts and class, a line of node tags, and a line per hyperedge."""
    for start, header in lines:
        if len(header) != 3:
            raise damaged(path, f"line {start} should hold two counts and one class")
        num_nodes, num_hyperedges, label = header
        body = [numbers for _, numbers in islice(lines, 1 + num_hyperedges)]
        if len(body) <= num_hyperedges:
            raise damaged(path, f"it ends within the hypergraph that starts on line {start}")
        tags, *hyperedges = body
        if len(tags) != num_nodes or any(max(members) >= num_nodes for members in hyperedges):
            raise damaged(path, f"the lines after line {start} do not fit its {num_nodes} nodes")
        yield IncidenceData.from_sets(
            hyperedges, num_nodes=num_nodes, y=torch.tensor([label]), node_tag=torch.tensor(tags)
        )


class _SmallHypergraphs(DownloadedDataset):
    def build(self) -> list[IncidenceData]:
        path = self.raw_paths[0]
        lines = iter(read_number_lines(path).items())
        _, stated = next(lines)
        items = list(_hypergraphs(path, lines))
        if stated != [len(items)]:
            raise damaged(path, f"its first line should be its number of hypergraphs, {len(items)}")
        return items


class IMDBDirForm(_SmallHypergraphs):
    """1869 hypergraphs of people who made films together, in three classes of form.

    From Feng et al. (2024). Each item has its class in ``y``. There are no features, and
    ``node_tag`` is 0 throughout. Takes the arguments of :class:`DownloadedDataset`.
    """

    name = "IMDB_dir_form"
    sources = files_at(
        f"{_URL}/IMDB",
        "{}.txt",
        IMDB_dir_form="074565a0b7db75ae30b25ff8c6bb12f0d40848eab26328c18593c7c6ad9b5fe6",
    )


class IMDBDirGenre(_SmallHypergraphs):
    """3393 hypergraphs like those of :class:`IMDBDirForm`, in three classes of genre."""

    name = "IMDB_dir_genre"
    sources = files_at(
        f"{_URL}/IMDB",
        "{}.txt",
        IMDB_dir_genre="77d5d2fa029df384a73d5f36925a5d0b31f59755bdd69c5cccc345d269ff3619",
    )


class RHG3(_SmallHypergraphs):
    """1500 generated hypergraphs in three classes of shape, laid out like :class:`IMDBDirForm`."""

    name = "RHG_3"
    sources = files_at(
        f"{_URL}/RHG",
        "{}.txt",
        RHG_3="8eb9ca4532153f478e3120dccb3d288f8c603ee3345c0f722ce3ee21ab10756c",
    )


class RHG10(_SmallHypergraphs):
    """2000 generated hypergraphs in ten classes of shape, laid out like :class:`IMDBDirForm`."""

    name = "RHG_10"
    sources = files_at(
        f"{_URL}/RHG",
        "{}.txt",
        RHG_10="0ff8e306f44caf546c04bfcdb629c034e31108a9935877f41a8b4dc5a0d51da4",
    )
