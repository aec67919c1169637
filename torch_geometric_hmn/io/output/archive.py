"""One versioned file of tensors and settings, which loads without running code.

It is an uncompressed ZIP file: first ``hmn.json``, then one ``.npy`` file per tensor.
"""

import json
import math
import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn import __version__
from torch_geometric_hmn.io.output.results import whole_run
from torch_geometric_hmn.utils.paths import PathLike, atomic_write

_MANIFEST = "hmn.json"
_FIRST_NAME_OFFSET = 30  # where a ZIP file's first member is named


class ArchiveError(ValueError):
    """The file is cut off, damaged, of another kind or of a newer format."""


class Archive(NamedTuple):
    """What :func:`read_archive` found: CPU tensors, settings, and the format's version."""

    tensors: dict[str, Tensor]
    settings: dict[str, Any]
    version: int


def write_archive(
    path: PathLike,
    tensors: Mapping[str, Tensor],
    settings: Mapping[str, object],
    *,
    kind: str,
    version: int,
) -> None:
    """Writes tensors and settings to one file, atomically.

    Args:
        path: The file to write.
        tensors: Dense tensors on any device, of any type that NumPy has.
        settings: Anything that JSON can hold, such as options and names.
        kind: What the file holds, such as ``'HyperMagClassifier'``.
        version: The version of that kind's layout.
    """
    manifest = {
        "kind": kind,
        "version": version,
        "written_by": __version__,
        "tensors": list(tensors),
        "settings": dict(settings),
    }
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so equal contents give equal bytes.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, default=_plain))
        for name, tensor in tensors.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                array = np.asarray(tensor.numpy(force=True), order="C")
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def read_archive(path: PathLike, *, kind: str, version: int) -> Archive:
    """Reads a file that :func:`write_archive` wrote, checking each member's checksum.

    Args:
        path: The file to read.
        kind: What the file must hold.
        version: The newest layout that the caller understands.

    Raises:
        ArchiveError: If the file is cut off, damaged, of another kind or newer.
    """
    with _opened(path) as file:
        start = file.read(_FIRST_NAME_OFFSET + len(_MANIFEST))
        first_name = start[_FIRST_NAME_OFFSET:]
        if not (b"PK\3\4".startswith(start[:4]) and _MANIFEST.encode().startswith(first_name)):
            raise ArchiveError(
                f"{path} is not a saved {kind}: give a file written by save() or by `hmn`"
            )
        file_size = os.fstat(file.fileno()).st_size
        try:
            with zipfile.ZipFile(file) as archive:
                _check_members(archive.infolist(), file_size)
                manifest = json.loads(archive.read(_MANIFEST))
                _check_manifest(manifest, path, kind, version)
                names = dict.fromkeys(manifest["tensors"])  # each is read once
                tensors = {name: _read_tensor(archive, name, file_size) for name in names}
                return Archive(tensors, dict(manifest["settings"]), manifest["version"])
        except ArchiveError:
            raise
        except Exception as error:  # zipfile and NumPy raise a dozen types on damaged bytes
            raise ArchiveError(
                f"{path} is cut off or damaged ({error}): copy it again, or save the model anew"
            ) from error


def archive_kind(path: PathLike) -> str | None:
    """What the file holds; ``None`` if it does not say, for which :func:`read_archive` has why."""
    with _opened(path) as file:
        start = re.search(rb'hmn\.json\{"kind": "([ -~]*?)"', file.read(200))
    return start[1].decode() if start else None


@contextmanager
def _opened(path: PathLike) -> Iterator[BinaryIO]:
    """A model may lie in a results folder, where a new run is taking its place."""
    location = Path(path).expanduser()
    with whole_run(location.parent), open(location, "rb") as file:
        yield file


def _check_members(members: list[zipfile.ZipInfo], file_size: int) -> None:
    """Makes sure that reading them all takes no more memory than the file's size."""
    if any(member.compress_type for member in members):
        raise ValueError("its members were recompressed")
    if sum(member.compress_size for member in members) > file_size:
        raise ValueError("its members are larger than the file")


def _check_manifest(manifest: dict[str, Any], path: PathLike, kind: str, version: int) -> None:
    if manifest["kind"] != kind:
        raise ArchiveError(f"{path} holds a {manifest['kind']}, not a {kind}: give another file")
    if manifest["version"] > version:
        raise ArchiveError(
            f"{path} has format version {manifest['version']}, newer than this release reads "
            f"({version}): upgrade torch_geometric_hmn to {manifest['written_by']} or later"
        )


def _read_tensor(archive: zipfile.ZipFile, name: str, file_size: int) -> Tensor:
    # The array is a view of the bytes that are really there, whatever shape the header claims.
    with archive.open(f"{name}.npy") as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if max(shape, default=0) > file_size:  # an empty array can claim any number of rows
            raise ValueError(f"{name} has the shape {shape}")
        values = np.frombuffer(bytearray(member.read()), dtype, math.prod(shape))
    return torch.from_numpy(values.reshape(shape))


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray | Tensor):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be saved: use numbers, text and lists")
