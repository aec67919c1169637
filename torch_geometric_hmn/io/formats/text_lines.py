"""What the readers of text formats share: numbered lines, and limits on what text may become."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io.files import InputError, read_text
from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.utils.memory import bytes_available
from torch_geometric_hmn.utils.paths import PathLike

MAX_UNUSED = 10**7  # nodes or hyperedges that a file counts but does not list
NOT_DATA = ("# ", "```")  # a comment, and the fence of a block that was copied from a page
_FEW_ITEMS, _MAX_ITEMS_PER_BYTE = 200_000, 10  # real files, packed, have about one a byte
_BYTES_PER_ITEM = 60  # the least that a Python object and the reference to it take
_LITTLE_MEMORY = 32 << 20
_SEPARATORS = ";,|" + "".join(filter(str.isspace, map(chr, range(0x3001))))
_PIECE = 1 << 20


def check_items(text: str, marks: str, path: PathLike) -> None:
    """Refuses text that would be split at ``marks`` into more objects than is sane, or fits."""
    count = sum(map(text.count, marks))
    if count > _FEW_ITEMS:
        stored = Path(path).expanduser().stat().st_size  # 0 for a pipe
        if 0 < stored * _MAX_ITEMS_PER_BYTE < count:
            raise InputError(
                f"{path} is over the limit of {_MAX_ITEMS_PER_BYTE} items for each packed byte, "
                "so it is nearly all repeats or blanks: if that is right, unpack it"
            )
        check_room(count, _BYTES_PER_ITEM, path)


def check_room(count: int, bytes_each: int, path: PathLike) -> None:
    """Refuses ``count`` items that would not fit in memory."""
    if count * bytes_each > _LITTLE_MEMORY and count * bytes_each > (free := bytes_available()):
        raise InputError(
            f"{path} has {count:,} items, too many for the {free >> 20:,} MiB of memory that are "
            "free: split it"
        )


def read_items(path: PathLike, encoding: str, marks: str = _SEPARATORS) -> str:
    """The text of a file that passes :func:`check_items`."""
    text = read_text(path, encoding)
    check_items(text, marks, path)
    return text


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers from 1 and without their ends."""
    start, number = 0, 0
    while start < len(text):  # in pieces, as StringIO takes four bytes a character
        stop = text.find("\n", start + _PIECE) + 1 or len(text)
        for line in io.StringIO(text[start:stop], newline=None):
            number += 1
            if not line.isspace():
                yield number, line.rstrip("\n")
        start = stop


def numbered_names(count: int, used: int, path: PathLike) -> list[str]:
    """The names 1, 2, 3 and so on, unless a count that the file states is absurd."""
    if count > used + MAX_UNUSED:
        raise InputError(
            f"{path} counts {count:,} nodes or hyperedges for {used:,} incidences, which is over "
            f"the limit of {MAX_UNUSED:,} unused ones: number them consecutively"
        )
    check_room(count, 3 * _BYTES_PER_ITEM, path)  # the names are copied twice
    return list(map(str, range(1, count + 1)))


def data_lines(text: str, comments: tuple[str, ...] = NOT_DATA) -> tuple[np.ndarray, pa.Array]:
    """The numbers and the trimmed text of the lines with data, with no Python object for each."""
    whole = pa.array([text.replace("\r\n", "\n").replace("\r", "\n")], pa.large_string())
    lines = pc.utf8_trim_whitespace(pc.split_pattern(whole, "\n").flatten())
    is_data = pc.not_equal(lines, "")
    for comment in comments:
        is_data = pc.and_not(is_data, pc.starts_with(lines, comment))
    return np.flatnonzero(is_data) + 1, lines.filter(is_data)


def first_mismatch(lines: pa.Array, pattern: str) -> int | None:
    """The position of the first line that is not wholly as the regular expression says."""
    return cells.first(pc.invert(pc.match_substring_regex(lines, f"^({pattern})$")))
