"""Files that list the members of one hyperedge on each line."""

import csv
import re
from itertools import chain

import numpy as np
import pyarrow as pa

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.files import InputError, LayoutError, check_separator
from torch_geometric_hmn.io.formats.simplices import is_simplex_file
from torch_geometric_hmn.io.formats.text_lines import data_lines, read_items
from torch_geometric_hmn.io.kinds import evident_format, refuse_other_kinds
from torch_geometric_hmn.io.tables import cells, marks
from torch_geometric_hmn.io.tables.delimited import COMMENT
from torch_geometric_hmn.io.tables.precision import as_weights, blame_file
from torch_geometric_hmn.io.tables.spelling import warn_of_slips
from torch_geometric_hmn.io.tables.table import named_data
from torch_geometric_hmn.utils.options import Option
from torch_geometric_hmn.utils.paths import PathLike

_BRACKETS = ("[]", "()", "{}")


def read_hyperedges(
    path: PathLike,
    *,
    sep: str | None = None,
    missing: marks.Missing = None,
    encoding: str = "utf-8",
) -> IncidenceData:
    """Reads a file that lists the members of one hyperedge on each line, with no header.

    A hyperedge is named by its line, from 1. Empty lines and comments that start with ``#`` are
    skipped. Numbers are names like any other, so it does not matter where they start.

    Args:
        path: The file, gzipped or not.
        sep: The character between members. By default the tab, semicolon or comma that most
            lines use, or blanks if there is none of them.
        missing: The text, such as ``'None'``, that stands where there is no member, or a list of
            such texts. ``False`` takes every text as a name.
        encoding: The file's encoding.
    """
    text = read_items(path, encoding)
    refuse_other_kinds(path, text[:200], "a list of members")
    numbers, trimmed = data_lines(text)
    lines = dict(zip(numbers.tolist(), trimmed.to_pylist()))
    if "#" not in text or not any(re.search(r"[\s,;]#\w", line) for line in lines.values()):
        lines = {n: line for n, line in lines.items() if not COMMENT.match(line)}  # no hashtags
    if sep is None and (other := evident_format(text)):
        raise LayoutError(
            f"{path} seems to be in the {other} format, where not every cell is a member (if all "
            "are, name their separator with ",
            *(Option("sep"), ")"),
        )
    if sep is None and lines and all(line[0] + line[-1] in _BRACKETS for line in lines.values()):
        raise InputError(
            f"{path} has each line in brackets, as Python prints a list: remove them and any "
            "quotes, or if they belong to the names, give the separator with ",
            Option("sep"),
        )
    separator = check_separator(sep) or _separator(list(lines.values()), path)
    members = {}
    for number, line in lines.items():
        try:
            if row := _split(line, separator):
                members[number] = row
        except csv.Error as error:
            raise InputError(f"{path}, line {number}: {error}. Check its quotes") from None
    if is_simplex_file(path) and max(map(len, members.values()), default=0) == 1:
        raise LayoutError(
            f"{path} has one member a line, and is read with NAME-nverts.txt beside it"
        )
    if sep is None:
        _ask_about_title(members, separator, path)
    return listed_data(members, list(map(str, members)), path, missing)


def _ask_about_title(members: dict[int, list[str]], separator: str, path: PathLike) -> None:
    """A spreadsheet pads a title with empty cells. Here it would be the only lone member."""
    if len(members) < 2:
        return
    (number, (title, *padding)), *others = members.items()
    if not padding or any(padding) or cells.looks_numeric(title):
        return
    if all(title not in row and any(row[1:]) for _, row in others):
        raise InputError(
            f"{path}, line {number}: {title!r:.40} may be a title. Remove it, or if it is a "
            "member, pass ",
            Option("sep", separator),
        )


def _split(line: str, sep: str) -> list[str]:
    """The line's cells, or none if all are blank. A quote cannot reach into the next line."""
    if '"' in line:
        row = next(csv.reader([line], delimiter=sep, skipinitialspace=True, strict=True))
    else:
        row = line.split(None if sep == " " else sep)
    return row if any(map(str.strip, row)) else []


def _separator(lines: list[str], path: PathLike) -> str:
    """The first mark that separates at least half of the lines that anything separates."""
    several = [line for line in lines if re.search("[\t;,| ]", line)]
    counts = {mark: sum(mark in line for line in several) for mark in "\t;,|"}
    found = [mark for mark, count in counts.items() if count and 2 * count >= len(several)]
    if not found and (rare := [mark for mark in ";," if counts[mark]]):
        raise InputError(
            f"{path}: only some lines have {rare[0]!r} between members. Name the separator with ",
            Option("sep"),
        )
    return found[0] if found else " "


def listed_data(
    members: dict[int, list[str]],
    hyperedge_names: list[str],
    path: PathLike,
    missing: marks.Missing,
    weights: np.ndarray | None = None,
) -> IncidenceData:
    """A hypergraph from the names on each line, by its number, and perhaps a weight for each."""
    flat = pa.chunked_array([pa.array(chain.from_iterable(members.values()), pa.string())])
    filled = np.flatnonzero(~cells.is_blank(flat).to_numpy())
    if not len(filled):
        raise InputError(f"{path} is empty: list the members of one hyperedge on each line")
    owner = np.repeat(np.arange(len(members)), list(map(len, members.values())))

    def blame(position: int, problem: str, *more: str | Option) -> InputError:
        cell = filled[position]
        place = f"{path}, line {list(members)[owner[cell]]}"
        return InputError(f"{place}: {flat[cell].as_py()!r:.40} {problem}", *more)

    ids, names = marks.judge(*cells.to_ids(flat.take(filled)), missing, blame)
    warn_of_slips(names, path)
    kept = filled[ids >= 0]
    data = named_data(ids[ids >= 0], names, owner[kept], hyperedge_names)
    if weights is not None:
        data.incidence_weight = as_weights(weights[kept], blame_file(path))
    return data
