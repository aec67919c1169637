"""One call for a hypergraph in any format that we read."""

import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import cast

import numpy as np

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io import kinds
from torch_geometric_hmn.io.biology.cobra import read_cobra
from torch_geometric_hmn.io.files import (
    ColumnError,
    InputError,
    LayoutError,
    SingleColumnError,
    read_text,
    suffix_of,
)
from torch_geometric_hmn.io.formats import benson, simplices
from torch_geometric_hmn.io.formats.documents import MAX_DOCUMENT_BYTES
from torch_geometric_hmn.io.formats.folder import read_folder
from torch_geometric_hmn.io.formats.gmt import read_gmt
from torch_geometric_hmn.io.formats.hif import read_hif, record_weight
from torch_geometric_hmn.io.formats.hmetis import read_hmetis
from torch_geometric_hmn.io.formats.lines import read_hyperedges
from torch_geometric_hmn.io.formats.matrix_market import read_matrix_market
from torch_geometric_hmn.io.formats.text_lines import read_items
from torch_geometric_hmn.io.tables.category_table import looks_like_categories, read_category_table
from torch_geometric_hmn.io.tables.header import key
from torch_geometric_hmn.io.tables.matrix import looks_like_matrix, read_matrix
from torch_geometric_hmn.io.tables.precision import as_weights, blame_file
from torch_geometric_hmn.io.tables.sheet import TableOptions
from torch_geometric_hmn.io.tables.table import (
    NODE_HEADERS,
    USUAL_HYPEREDGES,
    USUAL_NODES,
    WEIGHT_HEADERS,
    read_table,
)
from torch_geometric_hmn.utils.options import Option
from torch_geometric_hmn.utils.paths import PathLike

READERS: dict[str, Callable[..., IncidenceData]] = {
    "table": read_table,
    "matrix": read_matrix,
    "categories": read_category_table,
    "lines": read_hyperedges,
    "hif": read_hif,
    "cobra": read_cobra,
    "gmt": read_gmt,
    "hmetis": read_hmetis,
    "mtx": read_matrix_market,
    "simplices": simplices.read_simplices,
    "texts": read_folder,
}
_REFUSED = {
    "incidence_weight": "node {node!r} has a negative weight in {edge!r}: use 0 or more",
    "hyperedge_weight": "hyperedge {edge!r} has a negative weight: use 0 or more",
    "incidence_role": "node {node!r} has no direction in {edge!r}: write 'tail' or 'head'",
}


def format_of(path: PathLike, encoding: str = "utf-8") -> str | None:
    """The format that the file's name shows, if it shows one."""
    location = Path(path).expanduser()
    if location.is_dir():
        return "texts"
    if benson.is_hyperedge_file(path):
        return "lines"
    if simplices.is_simplex_file(path):
        return "simplices"
    named = kinds.FORMAT_OF_SUFFIX.get(suffix_of(path))
    if named == "hif" and location.is_file():
        text = read_text(path, encoding, MAX_DOCUMENT_BYTES)
        return "cobra" if '"reactions"' in text and '"incidences"' not in text else named
    return named


def read_hypergraph(path: PathLike, format: str | None = None, **options: object) -> IncidenceData:
    """Reads a hypergraph that is fit to train on, from a file or a folder.

    Args:
        path: The file or folder.
        format: ``'table'``, ``'matrix'``, ``'categories'``, ``'lines'``, ``'hif'``, ``'cobra'``,
            ``'gmt'``, ``'hmetis'``, ``'mtx'``, ``'simplices'`` or ``'texts'``. By default what the
            name says, or a table.
        **options: ``encoding``; the arguments of :func:`read_table`, :func:`read_matrix`,
            :func:`read_category_table` or :func:`read_hyperedges`;
            ``missing`` for HIF and GMT; ``descriptions`` for GMT;
            ``signed`` for Matrix Market; or for texts, ``min_df``, ``max_df`` and ``vocabulary``.

    Raises:
        InputError: If the file is malformed or ambiguous; or, with the node's and the
            hyperedge's names, for a negative weight or a missing direction.
    """
    encoding = str(options.get("encoding", "utf-8"))
    format = format or format_of(path, encoding) or "table"
    if format not in READERS:
        raise InputError(f"there is no format {format!r}: use one of {', '.join(READERS)}")
    accepted = set(inspect.signature(READERS[format]).parameters)
    accepted |= set(TableOptions.__annotations__) if "options" in accepted else set()
    for name in sorted(options.keys() - accepted):
        raise InputError(Option(name, options[name]), f" means nothing for the {format} format")
    try:
        data = READERS[format](path, **options)
    except LayoutError as error:
        raise _with_other_formats(error, path, format, options) from error
    for level in ("hyperedge", "incidence"):  # HIF keeps here what its tensors cannot hold
        weights = [record_weight(record, 1) for record in data.get(f"{level}_records", ())]
        as_weights(np.array(weights, float), blame_file(path))
    for name, problem in _REFUSED.items():
        if name in data and (wrong := data[name] == 0 if "role" in name else data[name] < 0).any():
            first = int(wrong.byte().argmax())
            node, edge = data.hyperedge_index[:, first] if "incidence" in name else (0, first)
            place = problem.format(node=data.node_names[node], edge=data.hyperedge_names[edge])
            if name == "incidence_weight" and "signed" in accepted:
                advice = ", or if negative numbers are tails and positive ones heads, pass "
                raise InputError(f"{path}: {place}{advice}", Option("signed", True))
            raise InputError(f"{path}: {place}")
    return data


def _with_other_formats(
    error: LayoutError, path: PathLike, tried: str, options: dict[str, object]
) -> InputError:
    """Adds the formats that the file could be in, each with what it would take the file for."""
    if not Path(path).expanduser().is_file():  # a pipe cannot be read again
        return error
    encoding, text = str(options.get("encoding", "utf-8")), ""
    with suppress(InputError):  # a workbook is no text
        text = read_items(path, encoding)
    if other := format_of(path, encoding) or kinds.evident_format(text):
        kept = error.parts if tried == "lines" else (f"{path} seems to be in the {other} format",)
        return error if other == tried else InputError(*kept, ": pass ", Option("format", other))
    if tried != "table" or "member" in options or isinstance(error, SingleColumnError):
        return error
    advice: list[str | Option] = []
    given = {name: options[name] for name in options.keys() & TableOptions.__annotations__}
    dialect = cast(TableOptions, given)
    if numeric := looks_like_matrix(path, **dialect):
        advice += [". If rows are nodes and columns hyperedges, pass ", Option("format", "matrix")]
    elif isinstance(error, ColumnError):
        if looks_like_categories(path, **dialect):
            advice += [". If a row has a node's categories, pass ", Option("format", "categories")]
        advice += [". If a row is a hyperedge, choose each member's column with ", Option("member")]
    if text and not isinstance(error, ColumnError) and _may_be_lines(text, numeric):
        advice += [". If a line has only one hyperedge's members, pass ", Option("format", "lines")]
    if text.count("\t") > 2 * text.count("\n") and not (error.options or numeric):
        advice += [
            ". If a line has a name, a description and members, pass ",
            Option("format", "gmt"),
        ]
    return InputError(*error.parts, *advice)


def _may_be_lines(text: str, numeric: bool) -> bool:
    """Whether no line repeats a cell, as a matrix would, and the first is no header."""
    rows = [re.split(r"[\t;,| ]+", line.strip()) for line in text[:10_000].strip().splitlines()]
    if numeric and any(len(set(row)) < len(row) or not row[-1].isdigit() for row in rows):
        return False
    headers = (*NODE_HEADERS, *USUAL_NODES, *USUAL_HYPEREDGES, *WEIGHT_HEADERS, "id", "name")
    return set(map(key, headers)).isdisjoint(map(key, rows[0]))
