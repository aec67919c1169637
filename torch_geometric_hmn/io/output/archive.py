"""One versioned file of tensors and settings, which loads without running code.

It is an uncompressed ZIP file: first ``hmn.json``, then one ``.npy`` file per tensor.
"""

import json
import math
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn import __version__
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
    settings: Mapping[str, Any],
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
    with open(Path(path).expanduser(), "rb") as file:
        start = file.read(_FIRST_NAME_OFFSET + len(_MANIFEST))
        first_name = start[_FIRST_NAME_OFFSET:]
        if not (b"PK\3\4".startswith(start[:4]) and _MANIFEST.encode().startswith(first_name)):
            raise ArchiveError(
                f"{path} is not a saved {kind}: give a file written by save() or by `hmn`"
            )
        try:
            with zipfile.ZipFile(file) as archive:
                if any(member.compress_type for member in archive.infolist()):
                    raise ValueError("its members were recompressed")
                manifest = json.loads(archive.read(_MANIFEST))
                _check_manifest(manifest, path, kind, version)
                tensors = {name: _read_tensor(archive, name) for name in manifest["tensors"]}
                return Archive(tensors, dict(manifest["settings"]), manifest["version"])
        except ArchiveError:
            raise
        except Exception as error:  # zipfile and NumPy raise a dozen types on damaged bytes
            raise ArchiveError(
                f"{path} is cut off or damaged ({error}): copy it again, or save the model anew"
            ) from error


@contextmanager
def reading_layout(path: PathLike) -> Iterator[None]:
    """Reports contents that do not fit together as an :class:`ArchiveError`."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
        raise ArchiveError(f"{path} is damaged ({error!r:.100}): save the model anew") from error


def archive_kind(path: PathLike) -> str | None:
    """What the file holds; ``None`` if it does not say, for which :func:`read_archive` has why."""
    with open(Path(path).expanduser(), "rb") as file:
        start = re.search(rb'hmn\.json\{"kind": "([ -~]*?)"', file.read(200))
    return start[1].decode() if start else None


def _check_manifest(manifest: dict[str, Any], path: PathLike, kind: str, version: int) -> None:
    if manifest["kind"] != kind:
        raise ArchiveError(f"{path} holds a {manifest['kind']}, not a {kind}: give another file")
    if manifest["version"] > version:
        raise ArchiveError(
            f"{path} has format version {manifest['version']}, newer than this release reads "
            f"({version}): upgrade torch_geometric_hmn to {manifest['written_by']} or later"
        )


def _read_tensor(archive: zipfile.ZipFile, name: str) -> Tensor:
    # The array is a view of the bytes that are really there, whatever shape the header claims.
    with archive.open(f"{name}.npy") as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        values = np.frombuffer(bytearray(member.read()), dtype, math.prod(shape))
    return torch.from_numpy(values.reshape(shape))


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray | Tensor):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be saved: use numbers, text and lists")
