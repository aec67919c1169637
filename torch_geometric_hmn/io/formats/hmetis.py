"""Circuits in the format of hMETIS."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from torch import Tensor

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.formats.text_lines import (
    data_lines,
    first_mismatch,
    numbered_names,
    read_items,
)
from torch_geometric_hmn.io.tables.delimited import NOT_DATA
from torch_geometric_hmn.io.tables.precision import as_weights
from torch_geometric_hmn.io.tables.table import named_data
from torch_geometric_hmn.utils.paths import PathLike

_COUNTS = re.compile(r"(\d{1,18})\s+(\d{1,18})(?:\s+0*([01]?[01]))?")
_WEIGHT = r"\d+\.?\d*([eE][+-]?\d+)?"


def read_hmetis(path: PathLike, *, encoding: str = "utf-8") -> IncidenceData:
    """Reads hMETIS: the counts of hyperedges and nodes, then the members of each hyperedge.

    Nodes and hyperedges are named by their numbers from 1. The file's weights, if it has any,
    become ``hyperedge_weight`` and ``node_weight``.
    """
    numbers, lines = data_lines(read_items(path, encoding), ("%", *NOT_DATA))

    def error(row: int, problem: str) -> InputError:
        return InputError(f"{path}, line {numbers[row] if len(numbers) else 1}: {problem}")

    if not len(lines) or not (counts := _COUNTS.fullmatch(lines[0].as_py())):
        raise error(0, "hMETIS starts with two counts and optionally 1, 10 or 11: correct it")
    num_hyperedges, num_nodes, code = (int(count or 0) for count in counts.groups())
    has_hyperedge_weights, has_node_weights = code % 10 == 1, code >= 10
    expected = num_hyperedges + num_nodes * has_node_weights
    if len(lines) - 1 != expected:
        problem = f"the counts call for {expected:,} more lines, not {len(lines) - 1:,}"
        raise error(0, f"{problem}: correct it")

    def weights(written: pa.Array, first_row: int) -> Tensor:
        if (wrong := first_mismatch(written, _WEIGHT)) is not None:
            problem = f"{written[wrong].as_py()!r:.40} is not one weight: correct it"
            raise error(first_row + wrong, problem)
        values = written.cast(pa.float64()).to_numpy()
        return as_weights(values, lambda i, problem: error(first_row + i, problem))

    rows = pc.utf8_split_whitespace(lines[1 : 1 + num_hyperedges])
    members = pc.list_slice(rows, 1) if has_hyperedge_weights else rows
    written, hyperedge_ids = members.flatten(), pc.list_parent_indices(members).to_numpy()
    is_number = pc.match_substring_regex(written, r"^\d{1,18}$")
    nodes = pc.if_else(is_number, written, "0").cast(pa.int64()).to_numpy()
    for wrong in np.flatnonzero((nodes < 1) | (nodes > num_nodes))[:1]:
        problem = f"{written[wrong].as_py()!r:.40} is not a node from 1 to {num_nodes}"
        raise error(1 + hyperedge_ids[wrong], f"{problem}: correct it")
    node_names = pa.array(numbered_names(num_nodes, len(nodes), path), pa.string())
    hyperedge_names = numbered_names(num_hyperedges, num_hyperedges, path)
    data = named_data(nodes - 1, node_names, hyperedge_ids, hyperedge_names)
    if has_hyperedge_weights:
        data.hyperedge_weight = weights(pc.list_element(rows, 0), first_row=1)
    if has_node_weights:
        data.node_weight = weights(lines[1 + num_hyperedges :], first_row=1 + num_hyperedges)
    return data
