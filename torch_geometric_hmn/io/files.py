"""Turns a path into bytes or text, within a size limit."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from torch_geometric_hmn.utils.paths import PathLike, atomic_write

MAX_BYTES = 2 << 30
MAX_CELLS = 1 << 32  # of a dense matrix of labels
_PIECE = 1 << 20


class InputError(ValueError):
    """A file or table cannot be read. The message names the place, the cause and the remedy."""


class UnevenRowsError(InputError):
    """A table's rows have different numbers of cells."""


def read_bytes(path: PathLike, limit: int = MAX_BYTES) -> bytes:
    """The contents of a file, unpacked if it is gzipped."""
    too_large = InputError(f"{path} is over the limit of {limit >> 20:,} MiB unpacked: split it")
    location = Path(path).expanduser()
    if location.stat().st_size > limit:
        raise too_large
    with open(location, "rb") as file:
        packed = file.peek(2).startswith(b"\x1f\x8b")
        if location.is_file() and not packed:
            return location.read_bytes()
        stream = gzip.GzipFile(fileobj=file) if packed else file
        contents = io.BytesIO()
        try:
            while contents.write(stream.read(_PIECE)):
                if contents.tell() > limit:
                    raise too_large
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path} is cut off or damaged ({error}): copy it again") from error
    return contents.getvalue()


def read_text(path: PathLike, encoding: str = "utf-8", limit: int = MAX_BYTES) -> str:
    """The text of a file, without a byte-order mark."""
    return decode(read_bytes(path, limit), path, encoding)


def decode(contents: bytes, path: PathLike, encoding: str) -> str:
    try:
        return contents.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}: try `encoding='cp1252'`") from None
    except UnicodeDecodeError as error:
        line = contents.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not {encoding} text. Save it as UTF-8 (in a "
            "spreadsheet, as 'CSV UTF-8') or name its encoding, such as `encoding='cp1252'`"
        ) from None


@contextmanager
def write_bytes(path: PathLike) -> Iterator[BinaryIO | gzip.GzipFile]:
    """An atomic write, gzipped if the name ends in ``.gz``."""
    with atomic_write(path) as file:
        if Path(path).suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                yield packed
        else:
            yield file


def check_label_size(num_nodes: int, num_classes: int, remedy: str) -> None:
    """Refuses a dense label matrix before it is allocated."""
    if num_nodes * num_classes > MAX_CELLS:
        raise InputError(
            f"{num_nodes:,} nodes by {num_classes:,} classes is over the limit of "
            f"{MAX_CELLS:,} labels: {remedy}"
        )
