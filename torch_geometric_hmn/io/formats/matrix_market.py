"""Sparse and dense matrices in the Matrix Market format."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.io
import scipy.sparse

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.files import InputError, read_text
from torch_geometric_hmn.io.formats.text_lines import data_lines, first_mismatch, numbered_names
from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.io.tables.directions import signs_as_directions
from torch_geometric_hmn.io.tables.precision import as_weights, blame_file
from torch_geometric_hmn.io.tables.table import named_data
from torch_geometric_hmn.utils.paths import PathLike

# For each field that the first line may name: the value in an entry, and how to say that.
_VALUES = {
    "pattern": ([], "no value"),
    "integer": ([r"[+-]?\d+(\.0*)?"], "a whole number"),
    "real": ([cells.NUMBER], "a number such as 1.5e2"),
}


def read_matrix_market(
    path: PathLike, *, signed: bool = False, encoding: str = "utf-8"
) -> IncidenceData:
    """Reads rows as nodes and columns as hyperedges, both named by their numbers from 1.

    If ``signed``, negative entries are tails and positive ones heads.
    """
    contents = _checked(read_text(path, encoding), path)
    try:
        *shape, entries = scipy.io.mminfo(io.BytesIO(contents))[:3]
        if not all(shape):  # SciPy would crash
            raise ValueError("it has no rows or no columns")
        if entries > 2 * len(contents):  # SciPy would make room for them all
            raise ValueError(f"it is too short for {entries:,} entries")
        matrix = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(contents)))
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path} is not a Matrix Market file ({error}): correct it") from None
    values = matrix.data.astype(np.float64)
    rows, columns = (numbered_names(count, len(values), path) for count in matrix.shape)
    order = np.flatnonzero(values)[np.argsort(matrix.col[values != 0], kind="stable")]
    data = named_data(matrix.row[order], pa.array(rows, pa.string()), matrix.col[order], columns)
    if (values[order] != 1).any():
        data.incidence_weight = as_weights(values[order], blame_file(path))
    if signed:
        signs_as_directions(data)
    return data


def _checked(text: str, path: PathLike) -> bytes:
    """The file with only entries that SciPy reads whole. It stops at any odd character."""
    numbers, lines = data_lines(text)
    banner = lines[0].as_py()[:200].lower().split() if len(lines) else []
    field = "".join(banner[3:4]).replace("double", "real").removeprefix("unsigned-")
    if banner[:1] != ["%%matrixmarket"] or field not in _VALUES:
        raise InputError(
            f"{path} is not a Matrix Market file of real numbers: start it with a line such as "
            "'%%MatrixMarket matrix coordinate real general'"
        )
    is_data = pc.invert(pc.starts_with(lines, "%"))
    numbers, lines = numbers[np.flatnonzero(is_data)], lines.filter(is_data)
    lines = pc.replace_substring_regex(lines, r"\s+%.*", "")  # a comment after an entry
    spelled = pc.replace_substring(pc.ascii_lower(lines), "d", "e")  # Fortran writes 1.5D+02
    value, described = _VALUES[field]
    place = [r"\d+", r"\d+"] if banner[2] == "coordinate" else []
    wrong = first_mismatch(spelled[1:], r"[ \t]+".join(place + value))
    if wrong is not None:
        raise InputError(
            f"{path}, line {numbers[wrong + 1]}: {lines[wrong + 1].as_py()!r:.40} is not an entry "
            f"with {described}: correct it, or the {field!r} in the first line"
        )
    tiny = cells.first(pc.match_substring_regex(spelled, r"[1-9][\d.]*e-0*([3-9]\d\d|[1-9]\d{3})"))
    if tiny is not None:
        raise InputError(f"{path}, line {numbers[tiny]}: this would become 0: rescale the weights")
    banner[0], banner[3] = "%%MatrixMarket", "pattern" if field == "pattern" else "real"
    body = "\n".join(spelled.to_pylist()).replace("+", "")
    return f"{' '.join(banner)}\n{body}\n".encode()
