"""A folder that holds the files of one whole run, beside whatever else its owner keeps there."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from torch_geometric_hmn.utils.paths import PathLike, atomic_write

_MANIFEST = ".hmn-run.json"  # the checksum of each file of the run
_DRAFT, _READY = ".hmn-draft-", ".hmn-ready"
# Release 0.1.0 left no manifest, so its files are known by how they start.
_PICTURE = rb"\x89PNG.{,100}Matplotlib"
_FIRST_RELEASE = {
    "report.txt": rb"[\d,]+ nodes.*? labelled nodes in [\d,]+ classes\n",
    "classes.csv": rb"class,positives,f_score,",
    "predictions.csv": rb'"?(node"?,"?known"?,"?predicted|class,rank,node)',
    "model.hmn": rb"PK.{28}hmn\.json",
    **dict.fromkeys(("training.png", "confusion.png", "eigenmap.png"), _PICTURE),
    **dict.fromkeys(("precision_recall.png", "projection.png"), _PICTURE),
}


def check_writable(outputs: Iterable[Path], inputs: Iterable[Path] = ()) -> None:
    """Raises if an input is missing, or if an output is an input or cannot be written."""
    sources = [(path, path.stat()) for path in inputs]
    for given in outputs:
        output = given.resolve()
        for source, status in sources:
            if output.exists() and os.path.samestat(output.stat(), status):
                raise ValueError(f"{given} would overwrite the input {source}: write elsewhere")
        if output.is_dir():
            raise ValueError(f"{given} is a folder: give the name of a file")
        if given.exists() and not os.access(given, os.W_OK):
            raise ValueError(f"{given} is read-only: write elsewhere")
        if given.exists() and not given.is_file():  # a pipe or a device is written in place
            continue
        folder = next(parent for parent in output.parents if parent.exists())
        if not folder.is_dir():
            raise ValueError(f"{folder} is a file, not a folder: write elsewhere")
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise ValueError(f"{folder} is read-only ({error.strerror}): write elsewhere") from None


def check_single_output(output: Path, inputs: Iterable[Path]) -> None:
    """As :func:`check_writable`, for a file that must not take the place of one of a run's."""
    check_writable([output], inputs)
    target = output.resolve()
    if target.is_file() and target.name in (_listed(target.parent) or ()):
        raise ValueError(f"{output} belongs to the run in its folder: write to another name")


@contextmanager
def results_folder(
    path: PathLike, names: Collection[str], inputs: Iterable[PathLike] = ()
) -> Iterator[Path]:
    """Gives an empty folder to write a run into. Its files then replace the last run's in ``path``.

    If the block fails, the last run stays whole. Files that no run wrote, or that were changed
    since, are never removed.

    Args:
        path: The results folder, which need not exist.
        names: The files that the run may write. They are checked before the block starts.
        inputs: Files that the run reads, and so must not replace.
    """
    folder = Path(path).expanduser()
    finish_run(folder)
    touched = [folder / name for name in sorted({*names, *_own_files(folder)})]
    check_writable(touched, [Path(source).expanduser() for source in inputs])
    _refuse_others_files(folder, names)
    made = [parent for parent in (folder, *folder.parents) if not parent.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob(f"{_DRAFT}*"):  # of a run that was killed
        owner = re.fullmatch(rf"{_DRAFT}(\d+)-\w+", stale.name)
        if owner and not psutil.pid_exists(int(owner[1])):
            shutil.rmtree(stale, ignore_errors=True)
    draft = Path(tempfile.mkdtemp(prefix=f"{_DRAFT}{os.getpid()}-", dir=folder))
    try:
        yield draft
        sums = {file.name: _checksum(file) for file in sorted(draft.iterdir())}
        finish_run(folder)
        _refuse_others_files(folder, sums)
        if _listed(folder) is None:
            _write_manifest(folder, {name: _checksum(folder / name) for name in _own_files(folder)})
        _write_manifest(draft, sums)
        draft.rename(folder / _READY)
        try:
            finish_run(folder)
        finally:  # an interrupt must not leave half of it
            finish_run(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):  # they hold the run, unless it failed
            for parent in made:
                parent.rmdir()


def finish_run(folder: Path) -> None:
    """Moves a complete run into place, or goes on with that if a kill cut it short.

    Every old file goes before any new one comes, so the folder never shows parts of two runs.
    """
    ready = folder / _READY
    if not ready.is_dir() or ready.is_symlink():
        return
    if (names := _listed(ready)) is not None:
        if (folder / _MANIFEST).exists():
            for name in _own_files(folder):
                (folder / name).unlink()
            (folder / _MANIFEST).unlink()
        for name in [*names, _MANIFEST]:
            if (ready / name).exists() and not os.path.lexists(folder / name):
                (ready / name).rename(folder / name)
    shutil.rmtree(ready)


def _refuse_others_files(folder: Path, names: Iterable[str]) -> None:
    for name in sorted(set(names) - set(_own_files(folder))):
        if os.path.lexists(folder / name):
            raise ValueError(
                f"{folder / name} is not from an earlier run, or was changed since, and would be "
                "lost: move it, or write elsewhere"
            )


def _checksum(file: Path) -> str:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _write_manifest(folder: Path, sums: dict[str, str]) -> None:
    with atomic_write(folder / _MANIFEST) as file:
        file.write(json.dumps(sums, indent=1).encode())


def _listed(folder: Path) -> dict[str, str] | None:
    """The manifest, if there is one that can be read. It can name no file outside the folder."""
    try:
        sums = json.loads((folder / _MANIFEST).read_bytes())
        return {name: value for name, value in sums.items() if Path(name).name == name}
    except (OSError, ValueError, AttributeError):
        return None


def _own_files(folder: Path) -> list[str]:
    """The files of the last run that are still as it wrote them."""
    listed = _listed(folder)
    present = [
        name
        for name in (_FIRST_RELEASE if listed is None else listed)
        if (folder / name).is_file() and not (folder / name).is_symlink()
    ]
    if listed is not None:
        return [name for name in present if _checksum(folder / name) == listed[name]]
    own = [name for name in present if re.match(_FIRST_RELEASE[name], _head(folder / name), re.S)]
    return own if "report.txt" in own or "classes.csv" in own else []


def _head(file: Path) -> bytes:
    with open(file, "rb") as stream:
        return stream.read(1000)
