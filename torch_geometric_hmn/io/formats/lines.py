"""Formats with one hyperedge a line: bare lists of members, GMT and hMETIS."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import chain

import numpy as np
import pyarrow as pa

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.files import InputError, LayoutError, check_separator, read_text
from torch_geometric_hmn.io.kinds import evident_format, refuse_other_kinds
from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.io.tables.delimited import COMMENT
from torch_geometric_hmn.io.tables.precision import as_weights, blame_file
from torch_geometric_hmn.io.tables.spelling import warn_of_slips
from torch_geometric_hmn.io.tables.table import named_data
from torch_geometric_hmn.utils.options import Option
from torch_geometric_hmn.utils.paths import PathLike

MAX_UNUSED = 10**7  # nodes or hyperedges that a file counts but does not list
_WEIGHTED = re.compile(rf"(.+), ?({cells.NUMBER})")  # Enrichr can write GENE,1.0
_NOT_DATA = ("# ", "```")  # a comment, and the fence of a block that was copied from a page


def numbered_lines(text: str) -> dict[int, str]:
    """The lines that are not empty, by their numbers from 1, without outer blanks."""
    lines = map(str.strip, io.StringIO(text, newline=None))
    return {number: line for number, line in enumerate(lines, 1) if line}


def numbered_names(count: int, used: int, path: PathLike) -> list[str]:
    """The names 1, 2, 3 and so on, unless a count that the file states is absurd."""
    if count > used + MAX_UNUSED:
        raise InputError(
            f"{path} counts {count:,} nodes or hyperedges for {used:,} incidences, which is over "
            f"the limit of {MAX_UNUSED:,} unused ones: number them consecutively"
        )
    return list(map(str, range(1, count + 1)))


def read_hyperedges(
    path: PathLike, *, sep: str | None = None, encoding: str = "utf-8"
) -> IncidenceData:
    """Reads a file that lists the members of one hyperedge on each line, with no header.

    A hyperedge is named by its line, from 1. Empty lines and comments that start with ``#`` are
    skipped. Numbers are names like any other, so it does not matter where they start.

    Args:
        path: The file, gzipped or not.
        sep: The character between members. By default the tab, semicolon or comma that most
            lines use, or blanks if there is none of them.
        encoding: The file's encoding.
    """
    text = read_text(path, encoding)
    refuse_other_kinds(path, text[:200], "a list of members")
    lines = {n: line for n, line in numbered_lines(text).items() if not line.startswith(_NOT_DATA)}
    if "#" not in text or not any(re.search(r"[\s,;]#\w", line) for line in lines.values()):
        lines = {n: line for n, line in lines.items() if not COMMENT.match(line)}  # no hashtags
    if sep is None and (other := evident_format(text)):
        raise LayoutError(
            f"{path} seems to be in the {other} format, where not every cell is a member (if all "
            "are, name their separator with ",
            *(Option("sep"), ")"),
        )
    sep = check_separator(sep) or _separator(list(lines.values()), path)
    members = []
    for number, line in lines.items():
        if '"' not in line:
            members.append(line.split(None if sep == " " else sep))
            continue
        try:
            members += csv.reader([line], delimiter=sep, skipinitialspace=True, strict=True)
        except csv.Error as error:
            raise InputError(f"{path}, line {number}: {error}. Check its quotes") from None
    node_ids, names, hyperedge_ids = _incidences(members, path)
    used, hyperedge_ids = np.unique(np.array(list(lines))[hyperedge_ids], return_inverse=True)
    return named_data(node_ids, names, hyperedge_ids, list(map(str, used)))


def _separator(lines: list[str], path: PathLike) -> str:
    """The first mark that separates at least half of the lines that anything separates."""
    several = [line for line in lines if re.search("[\t;,| ]", line)]
    counts = {mark: sum(mark in line for line in several) for mark in "\t;,|"}
    found = [mark for mark, count in counts.items() if count and 2 * count >= len(several)]
    if not found and (rare := [mark for mark in ";," if counts[mark]]):
        raise InputError(
            f"{path}: only some lines have {rare[0]!r} between members. Name the separator with ",
            Option("sep"),
        )
    return found[0] if found else " "


def _incidences(
    members: Sequence[Sequence[str]], path: PathLike
) -> tuple[np.ndarray, pa.Array, np.ndarray]:
    """A node id per name that is not blank, the nodes' names, and the list that each is from."""
    flat = pa.chunked_array([pa.array(list(chain.from_iterable(members)), pa.string())])
    filled = ~cells.is_blank(flat).to_numpy()
    if not filled.any():
        raise InputError(f"{path} is empty: list the members of one hyperedge on each line")
    owner = np.repeat(np.arange(len(members)), list(map(len, members)))
    ids, names = cells.to_ids(flat.filter(filled))
    warn_of_slips(names, path)
    return ids, names, owner[filled]


def read_gmt(path: PathLike, *, encoding: str = "utf-8") -> IncidenceData:
    """Reads gene sets: on each line a name, a description and the members, between tabs."""
    names, members = [], []
    for number, line in enumerate(io.StringIO(read_text(path, encoding), newline=None), 1):
        if line.isspace() or line.startswith(_NOT_DATA):
            continue
        row = [cell.strip('" \n') for cell in line.split("\t")]
        if len(row) == 1:
            raise InputError(
                f"{path}, line {number}: {row[0]!r:.60} is not a gene set, which has a name, a "
                "description and members between tabs: correct or remove it"
            )
        names.append(row[0])
        members.append(list(dict.fromkeys(filter(None, row[2:]))))
    weighted = [_WEIGHTED.fullmatch(cell) for cell in chain.from_iterable(members)]
    if has_weights := all(weighted):
        members = [[cell.rpartition(",")[0] for cell in row] for row in members]
    data = named_data(*_incidences(members, path), cells.tidy(pa.array(names)).to_pylist())
    if has_weights:
        weights = np.array([match[2] for match in weighted if match], float)
        data.incidence_weight = as_weights(weights, blame_file(path))
    return data


def read_hmetis(path: PathLike, *, encoding: str = "utf-8") -> IncidenceData:
    """Reads hMETIS: the counts of hyperedges and nodes, then the members of each hyperedge.

    Nodes and hyperedges are named by their numbers from 1. The file's weights, if it has any,
    become ``hyperedge_weight`` and ``node_weight``.
    """
    lines = numbered_lines(read_text(path, encoding))
    rows = {n: line.split() for n, line in lines.items() if not line.startswith(("%", *_NOT_DATA))}

    def error(row: int, problem: str) -> InputError:
        return InputError(f"{path}, line {[*rows, 1][row]}: {problem}")

    first, *body = list(rows.values()) or [[]]
    if not (counts := re.fullmatch(r"(\d{1,18}) (\d{1,18})(?: 0*([01]?[01]))?", " ".join(first))):
        raise error(0, "hMETIS starts with two counts and optionally 1, 10 or 11: correct it")
    num_hyperedges, num_nodes, code = (int(count or 0) for count in counts.groups())
    weighted, expected = code % 10, num_hyperedges + num_nodes * (code >= 10)
    if len(body) != expected:
        raise error(
            0, f"the counts call for {expected:,} more lines, not {len(body):,}: correct it"
        )
    for i, row in enumerate(body):
        is_hyperedge = i < num_hyperedges
        weight, nodes = (row[:weighted], row[weighted:]) if is_hyperedge else (row[:1], row[1:])
        if not all(re.fullmatch(r"\d+\.?\d*([eE][+-]?\d+)?", cell) for cell in weight):
            raise error(i + 1, f"{row[0]!r:.40} is not a weight: correct it")
        if nodes and not is_hyperedge:
            raise error(i + 1, "this line should hold one node's weight: correct the counts")
        if wrong := [n for n in nodes if not (n.isdecimal() and 0 < int(n[:19]) <= num_nodes)]:
            raise error(i + 1, f"{wrong[0]!r:.40} is not a node from 1 to {num_nodes}: correct it")
    members = [row[weighted:] for row in body[:num_hyperedges]]
    node_ids = np.fromiter(map(int, chain.from_iterable(members)), np.int64) - 1
    data = named_data(
        node_ids,
        pa.array(numbered_names(num_nodes, len(node_ids), path), pa.string()),
        np.repeat(np.arange(num_hyperedges), list(map(len, members))),
        numbered_names(num_hyperedges, num_hyperedges, path),
    )
    if code:
        start = 0 if weighted else num_hyperedges
        values = np.array([row[0] for row in body[start:]], float)
        weights = as_weights(values, lambda i, problem: error(start + i + 1, problem))
        data.hyperedge_weight = weights[:num_hyperedges] if weighted else None
        data.node_weight = weights[-num_nodes:] if code >= 10 else None
    return data
