"""The one way in for tables: a file or a data frame, as columns with roles."""

import logging
import os
import re
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.io.tables.containers import open_table, split_frame
from torch_geometric_hmn.io.tables.delimited import DelimitedText
from torch_geometric_hmn.io.tables.header import Role, assign
from torch_geometric_hmn.utils.options import Option

if TYPE_CHECKING:
    from pandas import DataFrame, Series

Table: TypeAlias = "str | os.PathLike[str] | DataFrame | Series"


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
        known: Collection[str] = (),
        *,
        sep: str | None = None,
        header: bool | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8",
        sheet: str | None = None,
    ) -> None:
        if decimal not in (None, ".", ","):
            raise InputError(f"{decimal!r} is no decimal mark: give . or , to ", Option("decimal"))
        self.decimal = decimal
        self.source = getattr(table, "attrs", {}).get("source", "the data frame")
        if isinstance(table, str | os.PathLike):
            self.source, (table, sep) = os.fspath(table), open_table(table, sep, encoding, sheet)
        self.text = DelimitedText(table, self.source, sep) if isinstance(table, bytes) else None
        self._row_names: Any
        found = (
            (*self.text.read(roles, known, header), self.text) if self.text else split_frame(table)
        )
        self.header, self.columns, self._row_names = found
        self._kept: np.ndarray | None = None
        self._drop(map(cells.is_blank, self.columns))
        if self.text and self.header:  # files that were joined end to end repeat it
            self._drop(map(pc.equal, self.columns, self.header))
        if self.text and len(self):  # comments, and the rule of a table in Markdown
            self._drop(iter([pc.starts_with(self.columns[0], "# ")]))
            if len(self) and all(
                re.fullmatch(r"[ :]*(---+[ :]*)?", str(c[0])) for c in self.columns
            ):
                self.take(np.arange(1, len(self)))
        if not self.columns or not len(self):
            raise InputError(f"{self.source} has no rows of data: add some below the header")
        filled = (
            c if any(cells.sample(c)) else c.filter(pc.invert(cells.is_blank(c)))
            for c in self.columns
        )
        self.roles = assign(self.header or [], list(map(cells.sample, filled)), roles, self.source)

    def __len__(self) -> int:
        return len(self.columns[0])

    def __contains__(self, role: str) -> bool:
        return role in self.roles

    def title(self, column: int) -> str:
        return self.header[column] if self.header and self.header[column] else f"#{column + 1}"

    def report(self, rest: str = "not used", columns: Sequence[int] = ()) -> None:
        """Logs which column was taken for what, and what ``columns``, or all others, are."""
        uses = [f"{role} = {self.title(column)!r}" for role, column in self.roles.items()]
        others = [i for i in columns or range(len(self.columns)) if i not in self.roles.values()]
        more = f" and {len(others) - 3:,} more" * (len(others) > 3)
        uses += [f"{rest}: {str(list(map(self.title, others[:3])))[1:-1]}{more}"] * bool(others)
        logging.getLogger("torch_geometric_hmn").info("%s: %s", self.source, ", ".join(uses))

    def row(self, position: int) -> str:
        """What a spreadsheet calls the data row at this position."""
        return f"row {self._row_names[position if self._kept is None else self._kept[position]]}"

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
        if self.text and b'"' in self.text.text:
            runs_on = pc.match_substring_regex(names, rf"[\r\n].*\x{ord(self.text.sep):02x}")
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

        joined = self._joined(columns, pa.float64())
        values = cells.to_numbers(joined, self.decimal, blame)
        if self.text and self.text.sep == ";" and self.decimal is None:
            cells.ask_about_points(joined, blame)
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

    def _drop(self, flags: Iterator[pa.ChunkedArray]) -> None:
        """Drops the rows that are flagged in every column. Most tables need only the first."""
        if (first := next(flags, None)) is not None and pc.any(first).as_py():
            self.take(np.flatnonzero(~reduce(pc.and_, flags, first).to_numpy()))
