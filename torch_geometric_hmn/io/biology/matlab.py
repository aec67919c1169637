"""Metabolic models as the COBRA Toolbox saves them: a struct in a MAT file."""

import io
import struct
import zlib
from collections.abc import Iterator

import numpy as np
import scipy.io
import scipy.sparse

from torch_geometric_hmn.io.biology.reactions import MetabolicModel, Reaction
from torch_geometric_hmn.io.files import InputError, check_items, check_size, too_large
from torch_geometric_hmn.io.formats.documents import MAX_DOCUMENT_BYTES
from torch_geometric_hmn.utils.paths import PathLike

_HEADER_BYTES, _TAG_BYTES, _PIECE = 128, 8, 4096
_ARRAY, _COMPRESSED = 14, 15  # the format's numbers for kinds of element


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
        _check_unpacked_size(contents, path)
        variables = scipy.io.loadmat(io.BytesIO(contents))
    except InputError:
        raise
    except Exception as error:  # SciPy has no one kind of error for a damaged file
        raise InputError(
            f"{path} is damaged, or of MATLAB's version 7.3 ({error}): save it again with -v7"
        ) from None
    arrays = [value for value in variables.values() if isinstance(value, np.ndarray)]
    structs = [item for a in arrays if "rxns" in (a.dtype.names or ()) for item in a.flat]
    if len(structs) != 1:
        raise ValueError(f"it has {len(structs)} structs with the field 'rxns', and needs one")
    return dict(zip(structs[0].dtype.names, structs[0]))


def _check_unpacked_size(contents: bytes, path: PathLike) -> None:
    """SciPy unpacks variables without limit, and makes an object of each array in them."""
    order = "<" if contents[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">"
    size = num_arrays = 0
    for piece in _unpacked(contents, order):
        size += len(piece)
        num_arrays += piece.count(struct.pack(f"{order}I", _ARRAY))
        if size > MAX_DOCUMENT_BYTES:
            raise too_large(path, MAX_DOCUMENT_BYTES)
    check_size(path, size, packed=len(contents))
    check_items(path, 3 * num_arrays)  # an array takes the memory of three plain objects


def _unpacked(contents: bytes, order: str) -> Iterator[bytes]:
    stream = io.BytesIO(contents)
    stream.seek(_HEADER_BYTES)
    while tag := stream.read(_TAG_BYTES):
        kind, length = struct.unpack(f"{order}II", tag)
        variable = stream.read(length)
        unpack = zlib.decompressobj().decompress if kind == _COMPRESSED else bytes
        yield from (unpack(variable[i : i + _PIECE]) for i in range(0, len(variable), _PIECE))


def _cells(array: np.ndarray) -> list[list[str]]:
    return list(map(_strings, array.flat))


def _strings(cell: object) -> list[str]:
    """The text in a cell, which may hold more cells."""
    if isinstance(cell, np.ndarray):
        return [text for part in cell.flat for text in _strings(part)]
    if not isinstance(cell, str):
        raise ValueError(f"{cell!r:.40} stands where text belongs")
    return [cell.strip()]
