"""Turns a path into bytes or text, within a size limit."""

import codecs
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np
import webencodings

from torch_geometric_hmn.utils.memory import bytes_available
from torch_geometric_hmn.utils.options import Option, OptionError
from torch_geometric_hmn.utils.paths import PathLike, atomic_write

MAX_BYTES = 2 << 30
MAX_ROWS = 80_000_000
MAX_COLUMNS = 500_000
MAX_CELLS = 1 << 32  # of a dense matrix of labels
ITEM_BYTES = 60  # the least that a Python object and the reference to it take
ZIP_START = b"PK\x03\x04"
_PIECE = 4 << 20
# Past these sizes, a byte of a packed file may stand for only so much. Real tables stay far below.
_SMALL_BYTES, _BYTES_PER_BYTE = 32 << 20, 800
_FEW_ROWS, _FEW_ITEMS, _ROWS_PER_BYTE = 2_000_000, 200_000, 10
_COPIES = 3  # no reader holds less than this many times what it reads
_NOT_TEXT = {
    "a PDF file": rb"%PDF-",
    "an old or encrypted Office file": rb"\xd0\xcf\x11\xe0",
    "an Excel workbook": ZIP_START,
    "a Parquet file": rb"PAR1\x15",
    "a Feather file": rb"ARROW1\0",
    "an HDF5 file": rb"\x89HDF",
    "a NumPy file": rb"\x93NUMPY",
    "a pickle": rb"\x80[\x02-\x05]",
    "a MATLAB file": rb"MATLAB \d",
    "an R data file": rb"(RDX\d\n)?X\n\0",
    "an SQLite database": rb"SQLite format 3\0",
    "a picture": rb"\x89PNG|\xff\xd8\xff",
    "a tar archive": rb"(?s).{257}ustar[ \0]",
    "a bzip2, xz, Zstandard, 7z or RAR archive": rb"BZh\d1AY|\xfd7zXZ|\(\xb5/\xfd|7z\xbc|Rar!\x1a",
}


class InputError(OptionError):
    """A file or table cannot be read. The message names the place, the cause and the remedy.

    Where an argument would settle it, ``options`` holds that argument's ``name`` and ``value``.
    """


class LayoutError(InputError):
    """The rows or columns are not those of the expected table, so it may be another format."""


class ColumnError(LayoutError):
    """The file plainly has columns, but does not show what one of them is."""


class SingleColumnError(LayoutError):
    """Nothing separates the cells."""


def too_large(path: PathLike, limit: int) -> InputError:
    return InputError(f"{path} is over the limit of {limit >> 20:,} MiB unpacked: split it")


def check_size(path: PathLike, size: int, rows: int = 0, packed: int | None = None) -> None:
    """Refuses ``size`` bytes in ``rows`` rows, stored in ``packed`` bytes, before they are read."""
    if size > MAX_BYTES:
        raise too_large(path, MAX_BYTES)
    if rows > MAX_ROWS:
        raise InputError(f"{path} is over the limit of {MAX_ROWS:,} rows: split it")
    if packed is not None:
        _check_packing(path, size, "bytes", packed, few=_SMALL_BYTES, per_byte=_BYTES_PER_BYTE)
        _check_packing(path, rows, "rows", packed, few=_FEW_ROWS, per_byte=_ROWS_PER_BYTE)
    check_room(path, _COPIES * size)


def check_items(path: PathLike, count: int) -> None:
    """Refuses a file that would become ``count`` Python objects, if that is absurd for its size."""
    packed = Path(path).expanduser().stat().st_size or count  # a pipe has no size
    _check_packing(path, count, "items", packed, few=_FEW_ITEMS, per_byte=_ROWS_PER_BYTE)
    check_room(path, count * ITEM_BYTES)


def _check_packing(
    path: PathLike, count: int, unit: str, packed: int, *, few: int, per_byte: int
) -> None:
    if count > max(few, per_byte * packed):
        raise InputError(
            f"{path} is over the limit of {per_byte} {unit} for each packed byte, so it is nearly "
            "all repeats or blanks: if that is right, unpack it, or give it as plain text"
        )


def check_room(path: PathLike, needed: int) -> None:
    """Refuses a file for which the ``needed`` bytes of memory are not free."""
    if needed > _SMALL_BYTES and needed > (free := bytes_available()):
        raise InputError(
            f"{path} needs more than the {free >> 20:,} MiB of memory that are free: split it"
        )


def read_bytes(path: PathLike, limit: int = MAX_BYTES, sheet: str | None = None) -> bytes:
    """The contents of a file, unpacked if it is gzipped or is one file, or ``sheet``, of a ZIP."""
    location = Path(path).expanduser()
    size = location.stat().st_size
    if size > limit:
        raise too_large(path, limit)
    check_size(path, size)
    try:
        with open(location, "rb") as file:
            if file.peek(2).startswith(b"\x1f\x8b"):
                packed = size if location.is_file() else None  # a pipe has no size
                contents = _read_within(gzip.GzipFile(fileobj=file), path, limit, packed)
            elif location.is_file() and size <= MAX_ROWS:  # too short for its rows to need counting
                contents = location.read_bytes()
            else:
                contents = _read_within(file, path, limit, packed=None)
        if not contents.startswith(ZIP_START):
            return contents
        archive = zipfile.ZipFile(io.BytesIO(contents))
        if "xl/workbook.xml" in archive.namelist():
            return contents
        if re.search(
            r"\.npy |/data\.pkl |mimetype |_Types]\.xml ", " ".join([*archive.namelist(), ""])
        ):
            raise InputError(
                f"{path} is a {location.suffix} file, which is not read: save it as CSV"
            )
        member = archive.getinfo(choose(_members(archive), sheet, path))
        return _read_within(archive.open(member), path, limit, member.compress_size)
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is cut off or damaged ({error}): copy it again") from error
    except RuntimeError as error:  # zipfile's, for a password or a rare compression
        raise InputError(f"{path} cannot be unpacked ({error}): unpack it yourself") from error


def _read_within(
    stream: IO[bytes] | gzip.GzipFile, path: PathLike, limit: int, packed: int | None
) -> bytes:
    """Reads piece by piece, so that it stops as soon as a limit is passed."""
    contents, rows = io.BytesIO(), 0
    while piece := stream.read(_PIECE):
        contents.write(piece)
        codes = np.frombuffer(piece, np.uint8)
        rows += max(int(np.count_nonzero(codes == ord(end))) for end in "\n\r")
        if contents.tell() > limit:
            raise too_large(path, limit)
        check_size(path, contents.tell(), rows, packed)
    return contents.getvalue()


def _members(archive: zipfile.ZipFile) -> list[str]:
    """The files of a ZIP, without notes on them and the hidden ones that macOS adds."""
    aside = re.compile(r"(?i)(^|/)(\.[^/]*|(readme|licen[cs]e)(\.txt|\.md)?|)$")
    return [name for name in archive.namelist() if not aside.search(name)]


def choose(names: Sequence[str], sheet: str | None, path: PathLike) -> str:
    """The only sheet of a workbook or file of a ZIP, or else the chosen one."""
    chosen = [name for name in names if sheet in (None, name, name.rpartition("/")[2])]
    if len(chosen) != 1:
        listing = ", ".join(map(repr, names[:12])) or "no table"
        raise InputError(
            f"{path} holds {listing}: save one alone, or choose a table with ", Option("sheet")
        )
    return chosen[0]


def suffix_of(path: PathLike) -> str:
    """The suffix of what the file holds, in lower case: ``.gmt`` for ``sets.GMT.gz``."""
    location = Path(path).expanduser()
    name = location.name.lower()
    if name.endswith(".zip") and location.is_file():
        with suppress(zipfile.BadZipFile, ValueError), zipfile.ZipFile(location) as archive:
            (name,) = map(str.lower, _members(archive))
    return Path(name.removesuffix(".gz")).suffix


def read_text(path: PathLike, encoding: str = "utf-8", limit: int = MAX_BYTES) -> str:
    """The text of a file. A byte-order mark, if there is one, overrules ``encoding``."""
    return decode(read_bytes(path, limit), path, encoding)


def check_separator(sep: str | None) -> str | None:
    if sep is not None and not re.fullmatch(r'(?!["\r\n])[\0-\x7f]', sep or ""):
        raise InputError(f"{sep!r} cannot separate cells: give one character to ", Option("sep"))
    return sep


def refuse_binary(contents: bytes, path: PathLike) -> None:
    for kind, start in _NOT_TEXT.items():
        if re.match(start, contents):
            raise InputError(f"{path} is {kind}, which is not read here: save it as plain text")


def decode(contents: bytes, path: PathLike, encoding: str) -> str:
    refuse_binary(contents, path)
    try:
        codec = webencodings.Encoding(encoding, codecs.lookup(encoding))
        return webencodings.decode(contents, codec, errors="strict")[0]
    except LookupError:
        raise InputError(
            f"there is no encoding {encoding!r}: correct ", Option("encoding")
        ) from None
    except UnicodeDecodeError as error:
        line = contents.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not {encoding} text. Save it as UTF-8 (in a "
            "spreadsheet, as 'CSV UTF-8'), or name the encoding that it has with ",
            Option("encoding"),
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


def check_label_size(num_nodes: int, num_classes: int, *remedy: str | Option) -> None:
    """Refuses a dense label matrix before it is allocated."""
    if num_nodes * num_classes > MAX_CELLS:
        raise InputError(
            f"{num_nodes:,} nodes by {num_classes:,} classes is over the limit of "
            f"{MAX_CELLS:,} labels: ",
            *remedy,
        )
