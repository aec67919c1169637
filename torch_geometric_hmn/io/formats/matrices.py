"""Sparse matrices as files: Matrix Market, and the stoichiometry of a COBRA model."""

import io
import json

import numpy as np
import pyarrow as pa
import scipy.io
import scipy.sparse
import torch

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.io.files import InputError, read_text
from torch_geometric_hmn.io.formats.hif import MAX_HIF_BYTES
from torch_geometric_hmn.io.formats.lines import numbered_lines, numbered_names
from torch_geometric_hmn.io.tables.precision import as_weights, blame_file
from torch_geometric_hmn.io.tables.table import named_data
from torch_geometric_hmn.utils.paths import PathLike


def read_matrix_market(path: PathLike, *, encoding: str = "utf-8") -> IncidenceData:
    """Reads rows as nodes and columns as hyperedges, both named by their numbers from 1."""
    lines = numbered_lines(read_text(path, encoding)).values()
    contents = "".join(f"{line}\n" for line in lines).encode()
    try:
        entries = scipy.io.mminfo(io.BytesIO(contents))[2]
        if entries > 2 * len(contents):  # SciPy would make room for them all
            raise ValueError(f"it is too short for {entries:,} entries")
        matrix = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(contents)))
        values = matrix.data.astype(np.float64, casting="same_kind")
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(
            f"{path} is not a Matrix Market file of real numbers ({error}): correct it"
        ) from None
    rows, columns = (numbered_names(count, len(values), path) for count in matrix.shape)
    order = np.flatnonzero(values)[np.argsort(matrix.col[values != 0], kind="stable")]
    data = named_data(matrix.row[order], pa.array(rows, pa.string()), matrix.col[order], columns)
    if (values[order] != 1).any():
        data.incidence_weight = as_weights(values[order], blame_file(path))
    return data


def is_cobra(path: PathLike, encoding: str) -> bool:
    """Whether a JSON file is a COBRA model, and so no HIF."""
    text = read_text(path, encoding, MAX_HIF_BYTES)
    return '"incidences"' not in text and '"reactions"' in text


def read_cobra(path: PathLike, *, encoding: str = "utf-8") -> IncidenceData:
    """Reads metabolites as nodes, and each reaction as a hyperedge from substrates to products.

    The size of a coefficient is the EDVW. A reversible reaction is read as it is written.
    """
    text = read_text(path, encoding, MAX_HIF_BYTES)
    try:
        model = json.loads(text)
        ids = {str(metabolite["id"]): i for i, metabolite in enumerate(model["metabolites"])}
        names = [str(reaction["id"]) for reaction in model["reactions"]]
        entries = [
            (ids[metabolite], i, float(coefficient))
            for i, reaction in enumerate(model["reactions"])
            for metabolite, coefficient in reaction["metabolites"].items()
            if coefficient != 0
        ]
        if len(ids) < len(model["metabolites"]):
            raise ValueError("two metabolites have one id")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not a COBRA model ({cause}): export it again") from None
    node, reaction, values = np.array(entries).reshape(-1, 3).T
    data = named_data(
        node.astype(int), pa.array(list(ids), pa.string()), reaction.astype(int), names
    )
    data.incidence_weight = as_weights(abs(values), blame_file(path))
    data.incidence_role = torch.from_numpy(np.where(values < 0, TAIL, HEAD).astype(np.int8))
    return data
