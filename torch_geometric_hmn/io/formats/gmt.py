"""Gene sets in the GMT format."""

import re
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.formats.lines import listed_data
from torch_geometric_hmn.io.formats.text_lines import numbered_lines, read_items
from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.io.tables.delimited import NOT_DATA
from torch_geometric_hmn.io.tables.marks import Missing
from torch_geometric_hmn.utils.options import Option
from torch_geometric_hmn.utils.paths import PathLike

_NO_DESCRIPTION = ("", "na", "n/a", "none", "null", "-")


def read_gmt(
    path: PathLike,
    *,
    descriptions: bool | None = None,
    missing: Missing = None,
    encoding: str = "utf-8",
) -> IncidenceData:
    """Reads gene sets: on each line a name, a description and the members, between tabs.

    With ``descriptions=False`` the members follow the name at once. By default, a description
    that is a member of another set is an error.
    """
    rows = {}
    for number, line in numbered_lines(read_items(path, encoding, marks="\n\r\t")):
        if line.startswith(NOT_DATA):
            continue
        rows[number] = row = [cell.strip('" ') for cell in line.split("\t")]
        if len(row) == 1:
            raise InputError(
                f"{path}, line {number}: {row[0]!r:.60} is not a gene set, which has a name, a "
                "description and members between tabs: correct or remove it"
            )
    if descriptions is None:
        _ask_about_title(rows, path)
        _ask_about_descriptions(rows, path)
    start = 1 if descriptions is False else 2
    members = [list(dict.fromkeys(filter(None, row[start:]))) for row in rows.values()]
    weights = None
    if all(map(_has_weight, chain(*members))):
        weights = np.array([cell.rpartition(",")[2] for cell in chain(*members)], float)
        members = [[cell.rpartition(",")[0] for cell in row] for row in members]
    names = cells.tidy(pa.array([row[0] for row in rows.values()], pa.string())).to_pylist()
    return listed_data(dict(zip(rows, members)), names, path, missing, weights)


def _has_weight(cell: str) -> bool:
    """Whether the cell is like ``GENE,1.0``, as Enrichr can write it."""
    gene, _, weight = cell.rpartition(",")
    return bool(gene and len(weight) < 40 and re.fullmatch(f" ?{cells.NUMBER}", weight))


def _ask_about_title(rows: dict[int, list[str]], path: PathLike) -> None:
    for number, (name, *rest) in islice(rows.items(), 1):
        if not any(rest):
            raise InputError(
                f"{path}, line {number}: {name!r:.40} may be a title. Remove it, or if it is an "
                "empty set, pass ",
                Option("descriptions", True),
            )


def _ask_about_descriptions(rows: dict[int, list[str]], path: PathLike) -> None:
    members = set(chain.from_iterable(row[2:] for row in rows.values()))
    is_weighted = all(map(_has_weight, members - {""}))
    genes = {cell.rpartition(",")[0] for cell in members} if is_weighted else members
    for number, (name, second, *own) in rows.items():
        if second.lower() in _NO_DESCRIPTION or second == name or second in own:
            continue
        gene = second.rpartition(",")[0] if is_weighted else second
        if gene and gene in genes:
            raise InputError(
                f"{path}, line {number}: the description {second!r:.40} is a member of another "
                "set. Pass ",
                *(Option("descriptions", False), " if the members start in the second cell, or "),
                *(Option("descriptions", True), " if that is a description"),
            )
