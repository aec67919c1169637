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
from typing import NamedTuple

import psutil
from filelock import FileLock

from torch_geometric_hmn.utils.paths import PathLike, atomic_write

_MANIFEST, _LOCK = ".hmn-run.json", ".hmn-lock"
_DRAFT, _READY = ".hmn-draft-", ".hmn-ready"
_SCRIPT = "a Python script"
# Release 0.2.0 named no command in its manifests. These files tell which one it was.
_ALWAYS_WRITTEN = (
    ("hmn hopfield", {"model.hmn", "predictions.csv", "classes.csv"}),
    ("hmn fit", {"model.hmn", "predictions.csv", "report.txt"}),
    ("hmn suggest", {"model.hmn", "hyperedges.csv", "report.txt"}),
    ("hmn suggest", {"model.hmn", "members.csv", "report.txt"}),
    ("hmn cluster", {"clusters.csv"}),
    ("hmn benchmark", {"benchmark.csv"}),
)


class _Manifest(NamedTuple):
    """What wrote a run, if that was noted, and the checksum of each of its files."""

    command: str | None
    checksums: dict[str, str]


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
    target = output.resolve()
    with whole_run(target.parent):
        check_writable([output], inputs)
        if target.is_file() and target.name in _read_manifest(target.parent).checksums:
            raise ValueError(f"{output} belongs to the run in its folder: write to another name")


@contextmanager
def results_folder(
    path: PathLike,
    names: Collection[str],
    inputs: Iterable[PathLike] = (),
    *,
    command: str = _SCRIPT,
) -> Iterator[Path]:
    """Gives an empty folder to write a run into. Its files then replace the last run's in ``path``.

    If the block fails, the last run stays whole. Files that no run wrote, or that were changed
    since, are never removed. Of runs that finish together, one stays, whole.

    Args:
        path: The results folder, which need not exist.
        names: The files that the run may write. They are checked before the block starts.
        inputs: Files that the run reads, and so must not replace.
        command: What writes the run. A folder that holds another command's run is refused.
    """
    folder = Path(path).expanduser()
    with whole_run(folder):
        touched = [folder / name for name in sorted({*names, *_own_files(folder)})]
        check_writable(touched, [Path(source).expanduser() for source in inputs])
    with _draft_in(folder) as draft:
        with _locked(folder):
            _check_replaceable(folder, names, command)
        yield draft
        checksums = {file.name: _checksum(file) for file in sorted(draft.iterdir())}
        with atomic_write(draft / _MANIFEST) as file:
            file.write(json.dumps({"command": command, "files": checksums}, indent=1).encode())
        with _locked(folder):
            _check_replaceable(folder, checksums, command)
            try:
                draft.rename(folder / _READY)
                _swap(folder)
            finally:  # an interrupt must not leave half of it
                _swap(folder)


@contextmanager
def whole_run(folder: Path) -> Iterator[None]:
    """For reading in any folder: if it holds a run, no other takes its place during the block."""
    has_run = any(os.path.exists(folder / name) for name in (_LOCK, _READY, _MANIFEST))
    if has_run and os.access(folder, os.W_OK):
        with _locked(folder):
            yield
    else:
        yield


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keeps other runs and readers out, and first ends a swap that a kill cut short."""
    with FileLock(folder / _LOCK):
        try:
            _swap(folder)
            yield
        finally:
            if not any(folder.glob(f"{_DRAFT}*")):  # no run will wait for it
                with suppress(OSError):
                    (folder / _LOCK).unlink()


@contextmanager
def _draft_in(folder: Path) -> Iterator[Path]:
    """A hidden folder inside. If no run comes of it, no trace is left."""
    made = [parent for parent in (folder, *folder.parents) if not parent.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob(f"{_DRAFT}*"):  # of a run that was killed
        owner = re.fullmatch(rf"{_DRAFT}(\d+)-\w+", stale.name)
        if owner and not psutil.pid_exists(int(owner[1])):
            shutil.rmtree(stale, ignore_errors=True)
    draft = Path(tempfile.mkdtemp(prefix=f"{_DRAFT}{os.getpid()}-", dir=folder))
    try:
        yield draft
    finally:
        with suppress(OSError):  # the folders stay if they hold anything
            with _locked(folder):
                shutil.rmtree(draft, ignore_errors=True)
            for parent in made:
                parent.rmdir()


def _swap(folder: Path) -> None:
    """Moves a complete run into place, if there is one.

    Every old file goes before any new one comes, so the folder never shows parts of two runs.
    """
    ready = folder / _READY
    if not ready.is_dir() or ready.is_symlink():
        return
    new = _read_manifest(ready)
    if new.command or new.checksums:  # or else all has been moved
        if (folder / _MANIFEST).exists():
            for name in _own_files(folder):
                (folder / name).unlink()
            (folder / _MANIFEST).unlink()
        for name in [*new.checksums, _MANIFEST]:
            if (ready / name).exists() and not os.path.lexists(folder / name):
                (ready / name).rename(folder / name)
    shutil.rmtree(ready)


def _check_replaceable(folder: Path, names: Collection[str], command: str) -> None:
    """Raises if a run of these files would cost another command's run, or somebody's file."""
    last, own = _read_manifest(folder), _own_files(folder)
    last_command = last.command or _command_that_writes(last.checksums)
    new_command = command if last.command else _command_that_writes(names)
    if own and last_command != new_command:
        raise ValueError(
            f"{folder} holds a run of {last_command}, which would be lost: write to another "
            f"folder, or first remove its files ({', '.join(own)})"
        )
    for name in sorted(set(names) - set(own)):
        if os.path.lexists(folder / name):
            raise ValueError(
                f"{folder / name} is not from an earlier run, or was changed since, and would be "
                "lost: move it, or write elsewhere"
            )


def _command_that_writes(names: Collection[str]) -> str:
    return next((command for command, files in _ALWAYS_WRITTEN if files.issubset(names)), _SCRIPT)


def _checksum(file: Path) -> str:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _read_manifest(folder: Path) -> _Manifest:
    """An empty one if none can be read. It can name no file outside the folder."""
    try:
        content = json.loads((folder / _MANIFEST).read_bytes())
        is_named = isinstance(content.get("files"), dict)
        listed = content["files"] if is_named else content
        checksums = {name: value for name, value in listed.items() if Path(name).name == name}
        return _Manifest(content.get("command") if is_named else None, checksums)
    except (OSError, ValueError, AttributeError):
        return _Manifest(None, {})


def _own_files(folder: Path) -> list[str]:
    """The files of the last run that are still as it wrote them."""
    return [
        name
        for name, checksum in _read_manifest(folder).checksums.items()
        if (folder / name).is_file()
        and not (folder / name).is_symlink()
        and _checksum(folder / name) == checksum
    ]
