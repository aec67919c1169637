"""Metabolic models as the COBRA Toolbox saves them: a struct in a MAT file."""

import io

import numpy as np
import scipy.io
import scipy.sparse

from torch_geometric_hmn.io.biology.reactions import MetabolicModel, Reaction
from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.utils.paths import PathLike


def parse_mat(contents: bytes, path: PathLike) -> MetabolicModel:
    model = _only_model(contents, path)
    metabolites, ids = (list(map("".join, _cells(model[name]))) for name in ("mets", "rxns"))
    matrix = scipy.sparse.csc_array(model["S"], dtype=float)
    if matrix.shape != (len(metabolites), len(ids)):
        raise ValueError(f"'S' is not {len(metabolites)} metabolites by {len(ids)} reactions")
    members = np.split(np.array(metabolites, object)[matrix.indices], matrix.indptr[1:-1])
    values = np.split(matrix.data, matrix.indptr[1:-1])
    coefficients = [list(zip(*column)) for column in zip(members, values)]
    blank = np.full(len(ids), "")
    names = map("".join, _cells(model.get("rxnNames", blank)))
    subsystems = _cells(model.get("subSystems", blank))
    lower, upper = (model[name].astype(float).ravel().tolist() for name in ("lb", "ub"))
    rows = zip(ids, names, subsystems, coefficients, lower, upper, strict=True)
    return MetabolicModel(metabolites, [Reaction(*row) for row in rows])


def _only_model(contents: bytes, path: PathLike) -> dict[str, np.ndarray]:
    try:
        variables = scipy.io.loadmat(io.BytesIO(contents))
    except Exception as error:  # SciPy has no one kind of error for a damaged file
        raise InputError(
            f"{path} is damaged, or of MATLAB's version 7.3 ({error}): save it again with -v7"
        ) from None
    arrays = [value for value in variables.values() if isinstance(value, np.ndarray)]
    structs = [item for a in arrays if "rxns" in (a.dtype.names or ()) for item in a.flat]
    if len(structs) != 1:
        raise ValueError(f"it has {len(structs)} structs with the field 'rxns', and needs one")
    return dict(zip(structs[0].dtype.names, structs[0]))


def _cells(array: np.ndarray) -> list[list[str]]:
    return list(map(_strings, array.flat))


def _strings(cell: object) -> list[str]:
    """The text in a cell, which may hold more cells."""
    if isinstance(cell, np.ndarray):
        return [text for part in cell.flat for text in _strings(part)]
    if not isinstance(cell, str):
        raise ValueError(f"{cell!r:.40} stands where text belongs")
    return [cell.strip()]
