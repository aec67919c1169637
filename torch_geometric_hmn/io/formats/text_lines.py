"""What the readers of text formats share: numbered lines, and limits on what text may become."""

import io
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io.files import ITEM_BYTES, InputError, check_items, check_room, read_text
from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.io.tables.delimited import NOT_DATA
from torch_geometric_hmn.utils.paths import PathLike

MAX_UNUSED = 10**7  # nodes or hyperedges that a file counts but does not list
_SEPARATORS = ";,|" + "".join(filter(str.isspace, map(chr, range(0x3001))))


def read_items(path: PathLike, encoding: str, marks: str = _SEPARATORS) -> str:
    """The text of a file that is to be split at ``marks``, within the limits on items."""
    text = read_text(path, encoding)
    check_items(path, sum(map(text.count, marks)))
    return text


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers from 1 and without their ends."""
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")  # StringIO is 4 times as large
    for number, line in enumerate(lines, 1):
        if not line.isspace():
            yield number, line.rstrip("\n")


def numbered_names(count: int, used: int, path: PathLike) -> list[str]:
    """The names 1, 2, 3 and so on, unless a count that the file states is absurd."""
    if count > used + MAX_UNUSED:
        raise InputError(
            f"{path} counts {count:,} nodes or hyperedges for {used:,} incidences, which is over "
            f"the limit of {MAX_UNUSED:,} unused ones: number them consecutively"
        )
    check_room(path, 3 * ITEM_BYTES * count)  # the names are copied twice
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
