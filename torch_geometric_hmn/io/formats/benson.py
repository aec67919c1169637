"""Austin Benson's layout: numbered nodes, and side files whose line i is about node i."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.files import InputError, check_label_size, read_text
from torch_geometric_hmn.io.formats.lines import read_hyperedges
from torch_geometric_hmn.utils.paths import PathLike


def _beside(path: PathLike, own: str, other: str) -> Path | None:
    """``other-NAME.txt``, if this is ``own-NAME.txt`` and that file is there."""
    path = Path(path).expanduser()
    if not path.name.startswith(f"{own}-"):
        return None
    sibling = path.with_name(other + path.name.removeprefix(own))
    return sibling if sibling.is_file() else None


def is_hyperedge_file(path: PathLike) -> bool:
    return _beside(path, "hyperedges", "node-labels") is not None


def is_label_file(path: PathLike) -> bool:
    return _beside(path, "node-labels", "hyperedges") is not None


def _lines(path: PathLike, encoding: str) -> list[str]:
    return [line.strip() for line in read_text(path, encoding).rstrip().splitlines()]


def has_line_per_node(path: PathLike, nodes: list[str], encoding: str) -> bool:
    """Whether the nodes are numbered, from 0 or 1, and the last line is the last node's."""
    if not nodes or not all(name.isdecimal() for name in nodes):
        return False
    return len(_lines(path, encoding)) == max(map(int, nodes)) + ("0" in nodes)


def _read_labels(path: PathLike, encoding: str) -> tuple[list[list[int]], list[str]]:
    """Each node's class ids from 0, and the names of the classes."""
    labels = [line.split(",") if line else [] for line in _lines(path, encoding)]
    if names_path := _beside(path, "node-labels", "label-names"):
        lines = _lines(names_path, encoding)
        names = [name.removeprefix(f"{i} ") for i, name in enumerate(lines, 1)]
        ids = {str(i + 1): i for i in range(len(names))}
    else:
        names = sorted({label for row in labels for label in row}, key=lambda n: (len(n), n))
        ids = {name: i for i, name in enumerate(names)}
    for line, row in enumerate(labels, 1):
        if wrong := [label for label in row if label not in ids]:
            raise InputError(f"{path}, line {line}: {names_path} has no line {wrong[0]!r:.40}")
    return [[ids[label] for label in row] for row in labels], names


def label_frame(path: PathLike, nodes: list[str], title: str, encoding: str) -> pd.DataFrame:
    """A file with one node's labels a line, as a table whose index is the line."""
    values: list[str] | list[list[str]]
    if _beside(path, "node-labels", "label-names") or is_label_file(path):
        labels, names = _read_labels(path, encoding)
        values = [[names[label] for label in row] for row in labels]
    else:
        values = _lines(path, encoding)
    lines = np.arange(1, len(values) + 1)
    frame = pd.DataFrame({"node": lines - ("0" in nodes), title: values}, lines)
    frame.attrs["source"] = str(path)
    return frame


def read_benson(path: PathLike, *, encoding: str = "utf-8") -> IncidenceData:
    """Reads ``hyperedges-NAME.txt`` with the ``node-labels-NAME.txt`` beside it.

    Node i of the files has the id i - 1. ``y`` holds class ids, or booleans ``[N, C]`` if a node
    has several labels. ``label-names-NAME.txt`` and ``node-names-NAME.txt``, where they are there,
    give ``class_names`` and ``node_names``.
    """
    if not (labels_path := _beside(path, "hyperedges", "node-labels")):
        raise InputError(f"{path} is no hyperedges-NAME.txt beside a node-labels-NAME.txt: add it")
    listed = read_hyperedges(path, sep=",", missing=False, encoding=encoding)
    labels, class_names = _read_labels(labels_path, encoding)
    ids = {str(i + 1): i for i in range(len(labels))}
    if wrong := [name for name in listed.node_names if name not in ids]:
        raise InputError(
            f"{path} has the node {wrong[0]!r:.40}, but {labels_path} has no such line"
        )
    node, hyperedge = listed.hyperedge_index
    node = torch.tensor([ids[name] for name in listed.node_names])[node]
    if all(len(row) < 2 for row in labels):
        y = torch.tensor([row[0] if row else -1 for row in labels])
    else:
        check_label_size(len(labels), len(class_names), "keep fewer classes")
        y = torch.zeros(len(labels), len(class_names), dtype=torch.bool)
        y[[i for i, row in enumerate(labels) for _ in row], [c for r in labels for c in r]] = True
    names_path = _beside(path, "hyperedges", "node-names")
    data = IncidenceData(
        hyperedge_index=torch.stack([node, hyperedge]),
        y=y,
        num_nodes=len(labels),
        num_hyperedges=listed.num_hyperedges,
        class_names=class_names,
        node_names=_lines(names_path, encoding) if names_path else None,
    )
    data.validate()
    return data
