"""The one way in for tables: a file or a data frame, as columns with roles."""

import logging
import os
from collections.abc import Collection, Sequence
from functools import reduce
from typing import TYPE_CHECKING, TypeAlias, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io import cells
from torch_geometric_hmn.io.containers import open_table, split_frame
from torch_geometric_hmn.io.delimited import DelimitedText
from torch_geometric_hmn.io.files import InputError, LayoutError
from torch_geometric_hmn.io.header import Role, assign, is_header
from torch_geometric_hmn.utils.options import Option

if TYPE_CHECKING:
    from pandas import DataFrame, Series

Table: TypeAlias = "str | os.PathLike[str] | DataFrame | Series"
_SAMPLE_ROWS = 30


class TableOptions(TypedDict, total=False):
    """How a table file is written. Each is needed only if an error asks for it.

    Attributes:
        sep: The character between cells.
        header: Whether the table starts with a row of column names.
        decimal: ``'.'`` or ``','``.
        encoding: That of a file with no byte-order mark; UTF-8 unless given.
        sheet: The sheet of a workbook, or the file of a ZIP, if there are several.
    """

    sep: str | None
    header: bool | None
    decimal: str | None
    encoding: str
    sheet: str | None


class Sheet:
    """The data rows of a table, joined to the ``known`` nodes if any. Errors name the row."""

    def __init__(
        self,
        table: Table,
        roles: Sequence[Role],
        known: Collection[str] | None = None,
        *,
        sep: str | None = None,
        header: bool | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8",
        sheet: str | None = None,
    ) -> None:
        if decimal not in (None, ".", ","):
            raise InputError(f"{decimal!r} is no decimal mark: give . or , to ", Option("decimal"))
        self.decimal, self.source = decimal, source_name(table)
        self.header: list[str] | None = None
        self._text: DelimitedText | None = None
        self._kept: np.ndarray | None = None
        if isinstance(table, str | os.PathLike):
            table, sep = open_table(table, sep, encoding, sheet)
        self.typed = not isinstance(table, bytes)  # cells may be numbers or lists
        if isinstance(table, bytes):
            self._text = DelimitedText(table, self.source, () if header is False else roles, sep)
            self.columns = self._text.columns
            self._take_header(self._text, header, roles, known)
        else:
            self.header, self.columns, self._index = split_frame(table)
        if self.columns and pc.any(cells.is_blank(self.columns[0])).as_py():
            self._drop(reduce(pc.and_, map(cells.is_blank, self.columns)))
        if not self.columns or not len(self):
            raise InputError(f"{self.source} has no rows of data: add some below the header")
        self.roles = assign(self.header, self._sample(filled=True), roles, self.source)

    def __len__(self) -> int:
        return len(self.columns[0])

    def __contains__(self, role: str) -> bool:
        return role in self.roles

    def title(self, column: int) -> str:
        return self.header[column] if self.header and self.header[column] else f"#{column + 1}"

    def report(self, rest: str = "not used", columns: Sequence[int] = ()) -> None:
        """Logs which column was taken for what, and what ``columns``, or all others, are."""
        uses = [f"{role} = {self.title(column)!r}" for role, column in self.roles.items()]
        if others := [
            i for i in columns or range(len(self.columns)) if i not in self.roles.values()
        ]:
            more = f" and {len(others) - 3:,} more" * (len(others) > 3)
            uses.append(f"{rest}: {', '.join(repr(self.title(i)) for i in others[:3])}{more}")
        logging.getLogger("torch_geometric_hmn").info("%s: %s", self.source, ", ".join(uses))

    def row(self, position: int) -> str:
        """What a spreadsheet calls the data row at this position."""
        position = position if self._kept is None else int(self._kept[position])
        if self._text is None:
            return f"row {self._index[position]}"
        return f"row {self._text.line_of(position + (self.header is not None))}"

    def error(self, position: int, problem: str, *more: str | Option) -> InputError:
        return InputError(f"{self.source}, {self.row(position)}: {problem}", *more)

    def take(self, rows: np.ndarray) -> None:
        """Keeps these rows, which errors still call by their first numbers."""
        self._kept = rows if self._kept is None else self._kept[rows]
        self.columns = [column.take(rows) for column in self.columns]

    def names(self, *roles: str, blank: bool = False) -> tuple[np.ndarray, pa.Array]:
        """An id per cell, column after column, and the names that the ids stand for."""
        ids, names = cells.to_ids(self._joined([self.roles[role] for role in roles], pa.string()))
        problems = {} if blank else {"is empty: fill it in or remove the row": pc.equal(names, "")}
        if self._text and b'"' in self._text.text:
            runs_on = pc.match_substring_regex(names, rf"[\r\n].*\x{ord(self._text.sep):02x}")
            problems["runs over the following rows: close its quote"] = runs_on
        for problem, flags in problems.items():
            if (name := cells.first(flags)) is not None:
                which, position = divmod(int(np.argmax(ids == name)), len(self))
                raise self.error(position, f"the {roles[which]} {problem}")
        return ids, names

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """These columns of finite numbers, as float64 ``[rows, len(columns)]``."""

        def blame(cell: int, problem: str, *more: str | Option) -> InputError:
            column, row = columns[cell // len(self)], cell % len(self)
            value = self.columns[column][row].as_py()
            shown = "the empty cell" if value in ("", None) else f"{value!r:.40}"
            return self.error(row, f"{shown} in column {self.title(column)!r} {problem}", *more)

        values = cells.to_numbers(self._joined(columns, pa.float64()), self.decimal, blame)
        if not (finite := np.isfinite(values)).all():
            raise blame(int(finite.argmin()), "is not a finite number: correct or remove it")
        return values.reshape(len(columns), -1).T

    def _joined(self, positions: Sequence[int], common: pa.DataType) -> pa.ChunkedArray:
        """The columns end to end, as text if any is, or else as ``common`` if types differ."""
        columns = [self.columns[i] for i in positions]
        if len(types := {column.type for column in columns}) > 1:
            common = pa.string() if pa.string() in types else common
            columns = [column.cast(common, safe=False) for column in columns]
        return pa.chunked_array([part for c in columns for part in c.chunks], columns[0].type)

    def _drop(self, flags: pa.ChunkedArray) -> None:
        self.take(np.flatnonzero(~flags.to_numpy()))

    def _sample(self, filled: bool = False) -> list[list[str]]:
        """The first cells of each column; with ``filled``, from its first value on."""
        late = (filled and cells.is_blank(column[:1])[0].as_py() for column in self.columns)
        parts = (
            c.filter(pc.invert(cells.is_blank(c))) if i else c for i, c in zip(late, self.columns)
        )
        return [[str(cell).strip() for cell in part[:_SAMPLE_ROWS].to_pylist()] for part in parts]

    def _recurs(self, row: Sequence[str], known: Collection[str] | None) -> bool:
        """Whether the row starts with a known node, or shares one of its two names with another."""
        row = cells.tidy(pa.array(row[:2])).to_pylist()
        rest = [pc.utf8_trim_whitespace(column[1:]) for column in self.columns[:2]]
        other = pc.invert(pc.and_(*map(pc.equal, rest, row)))  # a repeated header is no other row
        names = pa.array([name for name in row if name and not cells.looks_numeric(name)], "string")
        shared = (pc.any(pc.and_(pc.is_in(column, names), other)).as_py() for column in rest)
        return row[0] in (known or ()) or any(shared)

    def _take_header(
        self,
        text: DelimitedText,
        header: bool | None,
        roles: Sequence[Role],
        known: Collection[str] | None,
    ) -> None:
        sample = self._sample()
        top = [column[0] for column in sample]
        if header is None:
            header = is_header(sample, roles, lambda: self._recurs(top, known), known is not None)
        for line, title in text.titles.items():
            place = f"{self.source}, row {line}: {text.sep.join(title)!r:.60}"
            if not header and title[0].strip() not in (known or ()):  # a node with no label
                raise LayoutError(
                    f"{place} does not match the {text.width} cells of the rows below. Correct or "
                    "remove it, or put known headers above the data"
                )
            if (
                header
                and len(title) == text.width
                and all(title[:2])
                and self._recurs(title, known)
            ):
                raise InputError(f"{place} looks like data: put the header in the first row")
        if header is None:
            raise LayoutError(
                f"{self.source}, row {text.start}: {text.sep.join(top)!r:.60} may be a header or "
                "data. Pass ",
                *(Option("header", True), " or ", Option("header", False)),
            )
        if header:
            self.header, self.columns = top, [column[1:] for column in self.columns]
            if pc.index(self.columns[0], top[0]).as_py() >= 0:  # files joined end to end
                self._drop(reduce(pc.and_, map(pc.equal, self.columns, top)))


def source_name(table: Table) -> str:
    is_path = isinstance(table, str | os.PathLike)
    return str(table) if is_path else getattr(table, "attrs", {}).get("source", "the data frame")
