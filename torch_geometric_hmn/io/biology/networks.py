"""Several edge lists as one network, with a kind of edge for each."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables.edges import read_edges
from torch_geometric_hmn.io.tables.sheet import Table
from torch_geometric_hmn.utils.paths import PathLike


def read_networks(networks: Sequence[PathLike] | Mapping[str, Table | Data]) -> Data:
    """Joins networks by their nodes' names. Each is a kind of edge, or has its own kinds.

    Args:
        networks: Edge lists, which are then called as their files are. Or, by name: files, data
            frames, or what :func:`read_edges` gave for a table that needs options.

    Returns:
        As :func:`read_edges` does, with ``kind_names`` such as ``biogrid`` and ``intact: binds``.
        ``whole_networks`` lists those that had no kinds.
    """
    named = networks if isinstance(networks, Mapping) else by_file_name(networks)
    if not named:
        raise InputError("there is no network: give at least one edge list")
    parts = [part if isinstance(part, Data) else read_edges(part) for part in named.values()]
    nodes = pd.Index([name for part in parts for name in part.node_names]).unique()
    edges, weights, kinds = [], [], []
    kind_names: list[str] = []
    for name, part in zip(named, parts):
        ids = torch.from_numpy(nodes.get_indexer(part.node_names).astype(np.int64))
        ones = torch.ones_like(part.edge_index[0])
        edges.append(ids[part.edge_index])
        weights.append(part.get("edge_weight", ones.float()))
        kinds.append(len(kind_names) + part.get("edge_type", 0 * ones))
        kind_names += [f"{name}: {kind}" for kind in part.get("kind_names", ())] or [name]
    return Data(
        edge_index=torch.cat(edges, dim=1),
        edge_weight=torch.cat(weights),
        edge_type=torch.cat(kinds),
        kind_names=kind_names,
        whole_networks=[name for name in named if name in kind_names],
        node_names=nodes.tolist(),
        num_nodes=len(nodes),
    )


def by_file_name(paths: Sequence[PathLike]) -> dict[str, PathLike]:
    """Each file under its stem; or under its path, where two have one stem."""
    if isinstance(paths, str) or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise TypeError("expected a list of paths, or a dict from names to tables or networks")
    stems = list(map(stem_of, paths))
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise InputError("a network is given twice: give each file once")
    names = (stem if stems.count(stem) == 1 else str(path) for stem, path in zip(stems, paths))
    return dict(zip(names, paths))


def stem_of(path: PathLike) -> str:
    """``string`` for ``data/string.tsv.gz``."""
    return Path(Path(path).name.removesuffix(".gz")).stem
