"""Benson's timed simplices: all members in one column, with sizes and times in files beside it."""

from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.files import InputError, read_text
from torch_geometric_hmn.io.formats.text_lines import (
    data_lines,
    first_mismatch,
    numbered_lines,
    numbered_names,
)
from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.io.tables.table import named_data
from torch_geometric_hmn.utils.options import Option
from torch_geometric_hmn.utils.paths import PathLike

_WHOLE = r"\d{1,18}"


def is_simplex_file(path: PathLike) -> bool:
    return Path(path).name.removesuffix(".gz").endswith("-simplices.txt")


def _side_file(path: PathLike, part: str) -> Path | None:
    """``NAME-part.txt``, if it lies beside ``NAME-simplices.txt``. Either may be gzipped."""
    path = Path(path).expanduser()
    name = f"{path.name.rpartition('-')[0]}-{part}.txt"
    files = (path.with_name(name), path.with_name(f"{name}.gz")) if is_simplex_file(path) else ()
    return next(filter(Path.is_file, files), None)


def read_simplices(path: PathLike, *, encoding: str = "utf-8") -> IncidenceData:
    """Reads ``NAME-simplices.txt`` with the ``NAME-nverts.txt`` beside it.

    ``NAME-times.txt`` gives ``hyperedge_time``, and ``NAME-node-labels.txt`` names the nodes,
    where they are there. Nodes are in the order of their numbers.
    """
    if not (sizes_path := _side_file(path, "nverts")):
        raise InputError(
            f"{path} needs the hyperedges' sizes: call it NAME-simplices.txt, and put "
            "NAME-nverts.txt beside it. If a line lists one hyperedge's members, pass ",
            Option("format", "lines"),
        )
    members = _column(path, _WHOLE, encoding).cast(pa.int64()).to_numpy()
    sizes = _column(sizes_path, _WHOLE, encoding).cast(pa.int64()).to_numpy()
    if (total := sizes.sum(dtype=float)) != len(members):
        raise InputError(
            f"{sizes_path} calls for {total:,.0f} members, but {path} has {len(members):,}: "
            "copy both again"
        )
    numbers, node_ids = np.unique(members, return_inverse=True)
    names = list(map(str, numbers))
    if labels_path := _side_file(path, "node-labels"):
        names = _labelled(names, labels_path, encoding)
    data = named_data(
        node_ids,
        pa.array(names, pa.string()),
        np.repeat(np.arange(len(sizes)), sizes),
        numbered_names(len(sizes), len(sizes), path),
    )
    if times_path := _side_file(path, "times"):
        times = _column(times_path, cells.NUMBER, encoding)
        if len(times) != len(sizes):
            raise InputError(
                f"{times_path} has {len(times):,} times for {len(sizes):,} hyperedges: "
                "copy it again"
            )
        are_whole = first_mismatch(times, r"-?[1-8]?\d{1,18}") is None
        exact = times.cast(pa.int64() if are_whole else pa.float64())
        data.hyperedge_time = torch.from_numpy(exact.to_numpy().copy())
    return data


def _column(path: PathLike, pattern: str, encoding: str) -> pa.Array:
    """The number on each line, as text."""
    numbers, lines = data_lines(read_text(path, encoding))
    if not len(lines):
        raise InputError(f"{path} is empty: copy it again")
    if (wrong := first_mismatch(lines, pattern)) is not None:
        raise InputError(
            f"{path}, line {numbers[wrong]}: {lines[wrong].as_py()!r:.40} is not a node, a size "
            "or a time: give one plain number a line"
        )
    return lines


def _labelled(numbers: list[str], path: PathLike, encoding: str) -> list[str]:
    """Each node's label, followed by its number where two nodes share it."""
    rows = (line.split(maxsplit=1) for _, line in numbered_lines(read_text(path, encoding)))
    label_of = {row[0]: row[-1].strip() for row in rows}
    labels = [label_of.get(number, number) for number in numbers]
    count = Counter(labels)
    return [f"{label} ({n})" if count[label] > 1 else label for label, n in zip(labels, numbers)]
