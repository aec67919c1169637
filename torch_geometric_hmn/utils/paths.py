"""The write that every writer shares: the old file stays whole until the new one is complete."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Opens a binary file that takes the place of ``path`` once the block ends without error.

    Missing folders are made, a symbolic link is followed, and an existing file keeps its
    permissions.
    """
    given = Path(path).expanduser()
    if given.is_dir():
        raise IsADirectoryError(f"{path} is a folder: give the name of a file")
    if given.exists() and not given.is_file():  # a pipe or a device must not be replaced
        with open(given, "wb") as file:
            yield file
        return
    target = given.resolve()
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"{path} is read-only: write to another file")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    try:
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
