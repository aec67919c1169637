"""The one way in for tables: a file or a data frame, as columns with roles."""

import logging
import os
import re
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from typing import TypeAlias, TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io import files
from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.kinds import refuse_other_kinds
from torch_geometric_hmn.io.tables import cells, frames, marks
from torch_geometric_hmn.io.tables.delimited import DelimitedText
from torch_geometric_hmn.io.tables.header import Role, assign
from torch_geometric_hmn.utils.options import Option

Table: TypeAlias = str | os.PathLike[str] | pd.DataFrame | pd.Series


class TableOptions(TypedDict, total=False):
    """How a table file is written. Each is needed only if an error asks for it.

    Attributes:
        sep: The character between cells.
        header: Whether the table starts with a row of column names.
        decimal: ``'.'`` or ``','``.
        encoding: That of a file with no byte-order mark; UTF-8 unless given.
        sheet: The sheet of a workbook, or the file of a ZIP, if there are several.
        missing: The text, such as ``'None'``, that stands where there is no name or label, or a
            list of such texts. ``False`` takes every text as a name.
    """

    sep: str | None
    header: bool | None
    decimal: str | None
    encoding: str
    sheet: str | None
    missing: marks.Missing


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
        missing: marks.Missing = None,
    ) -> None:
        if decimal not in (None, ".", ","):
            raise InputError(f"{decimal!r} is no decimal mark: give . or , to ", Option("decimal"))
        if missing is True:
            raise InputError("give the text that means 'missing' to ", Option("missing"))
        self.decimal, self.missing, self.is_workbook = decimal, missing, False
        self.text: DelimitedText | None = None
        self._known = known
        if isinstance(table, str | os.PathLike):
            self.source = os.fspath(table)
            found = self._open(sep, encoding, sheet)
        else:
            found = frames.split_frame(table)
            self.source = table.attrs.get("source", "the data frame")
        self._row_names: Sequence[object] | DelimitedText
        if isinstance(found, DelimitedText):
            self.text = self._row_names = found
            self.header, self.columns = found.read(roles, known, header)
        else:
            self.header, self.columns, self._row_names = found
        self._kept: np.ndarray | None = None
        self._drop(map(cells.is_blank, self.columns))
        if self.text and self.header:  # files that were joined end to end repeat it
            self._drop(map(pc.equal, self.columns, self.header))
        if self.is_workbook and self.text and marks.LINE_BREAK.encode() in self.text.text:
            self.columns = [pc.replace_substring(c, marks.LINE_BREAK, "\n") for c in self.columns]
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
        starts = [list(map(marks.as_evidence, cells.sample(column))) for column in filled]
        self.roles = assign(list(map(marks.plain, self.header or [])), starts, roles, self.source)
        self.check_titles(self.roles.values())

    def _open(
        self, sep: str | None, encoding: str, sheet: str | None
    ) -> DelimitedText | frames.RawTable:
        contents = files.read_bytes(self.source, files.MAX_BYTES, sheet)
        if contents.startswith(b"PAR1\x15"):
            return frames.read_parquet(contents, self.source)
        if contents.startswith(files.ZIP_START):
            from torch_geometric_hmn.io.tables.workbook import read_workbook  # slow to import

            self.is_workbook = True
            return DelimitedText(read_workbook(contents, self.source, sheet), self.source, "\t")
        files.refuse_binary(contents, self.source)
        if not contents.isascii() or encoding != "utf-8":
            contents = files.decode(contents, self.source, encoding).encode()
        refuse_other_kinds(self.source, contents[:200].decode(errors="ignore"), "a table")
        return DelimitedText(contents, self.source, files.check_separator(sep))

    def __len__(self) -> int:
        return len(self.columns[0])

    def __contains__(self, role: str) -> bool:
        return role in self.roles

    def title(self, column: int) -> str:
        return marks.plain(self.header[column] if self.header else "") or f"#{column + 1}"

    def filled_columns(self) -> list[int]:
        """Those that are more than padding."""
        are_blank = (pc.all(cells.is_blank(column)).as_py() for column in self.columns)
        return [position for position, is_blank in enumerate(are_blank) if not is_blank]

    def choice(self, role: str) -> str | int:
        """What to pass to choose the column that this role has."""
        column = self.roles[role]
        return self.title(column) if self.header and self.header[column] else column

    def check_titles(self, columns: Collection[int], are_names: bool = False) -> None:
        """Raises for an error among these headers; if they ``are_names``, for a stray date too."""
        titles = [self.header[column] for column in columns] if self.header else []
        kinds = (marks.ERROR, marks.FORMULA)
        judged = [title if are_names or title.startswith(kinds) else "" for title in titles]

        def blame(position: int, problem: str, *_: str | Option) -> InputError:
            title, column = marks.plain(titles[position]), list(columns)[position]
            place = f"{self.source}: the header {title!r:.40} of column {column + 1}"
            return InputError(f"{place} {problem}")

        if judged != list(map(marks.plain, judged)):
            marks.judge(np.arange(len(judged)), pa.array(judged, pa.string()), False, blame)

    def report(self, rest: str = "not used", columns: Sequence[int] = ()) -> None:
        """Logs which column was taken for what, and what ``columns``, or all others, are."""
        uses = [f"{role} = {self.title(column)!r}" for role, column in self.roles.items()]
        others = [i for i in columns or range(len(self.columns)) if i not in self.roles.values()]
        more = f" and {len(others) - 3:,} more" * (len(others) > 3)
        uses += [f"{rest}: {str(list(map(self.title, others[:3])))[1:-1]}{more}"] * bool(others)
        logging.getLogger("torch_geometric_hmn").info("%s: %s", self.source, ", ".join(uses))

    def row(self, position: int) -> str:
        """What a spreadsheet calls the data row at this position."""
        return f"row {self._row_name(position)}"

    def _row_name(self, position: int) -> object:
        return self._row_names[position if self._kept is None else int(self._kept[position])]

    def error(self, position: int, problem: str, *more: str | Option) -> InputError:
        return InputError(f"{self.source}, {self.row(position)}: {problem}", *more)

    def take(self, rows: np.ndarray) -> None:
        """Keeps these rows, which errors still call by their first numbers."""
        self._kept = rows if self._kept is None else self._kept[rows]
        self.columns = [column.take(rows) for column in self.columns]

    def names(self, *roles: str, blank: bool = False) -> tuple[np.ndarray, pa.Array]:
        """An id per cell, column after column, and the names that the ids stand for.

        The id is -1 for an empty list, and for a cell that is ``missing``.
        """
        columns = [self.roles[role] for role in roles]
        for column in columns:
            marks.refuse_rounded_ids(self.columns[column], self._blame([column]))
        ids, names = cells.to_ids(self._joined(columns, pa.string()))
        known = self._known if roles == ("node",) else ()
        ids, names = marks.judge(ids, names, self.missing, self._blame(columns), known)
        if self.text and self.text.has_open_quote:
            runs_on = pc.match_substring_regex(names, rf"[\r\n].*\x{ord(self.text.sep):02x}")
            self._refuse(ids, runs_on, roles, "runs over the following rows: close its quote")
        if not blank:
            self.refuse_empty(ids, names, *roles)
        return ids, names

    def refuse_empty(self, ids: np.ndarray, names: pa.Array, *roles: str) -> None:
        self._refuse(ids, pc.equal(names, ""), roles, "is empty: fill it in or remove the row")

    def _refuse(self, ids: np.ndarray, flags: pa.Array, roles: Sequence[str], problem: str) -> None:
        """Raises for the first cell of the first flagged name."""
        if (name := cells.first(flags)) is not None:
            which, position = divmod(int(np.argmax(ids == name)), len(self))
            raise self.error(position, f"the {roles[which]} {problem}")

    def drop_missing(self, ids: np.ndarray) -> np.ndarray:
        """Drops the rows in which one of these ids from :meth:`names` is -1, and their ids."""
        by_column = ids.reshape(-1, len(self))
        is_whole = (by_column >= 0).all(axis=0)
        if not is_whole.any():
            raise InputError(f"{self.source} has a missing name in every row: check its columns")
        if is_whole.all():
            return ids
        self.take(np.flatnonzero(is_whole))
        return by_column[:, is_whole].ravel()

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """These columns of finite numbers, as float64 ``[rows, len(columns)]``."""
        joined, blame = self._joined(columns, pa.float64()), self._blame(columns)
        if joined.type == pa.string() and (self.is_workbook or not self.text):
            joined = marks.for_numbers(joined, blame)
        values = cells.to_numbers(joined, self.decimal, blame)
        if self.text and self.text.sep == ";" and self.decimal is None:
            cells.ask_about_points(joined, blame)
        if not (finite := np.isfinite(values)).all():
            raise blame(int(finite.argmin()), "is not a finite number: correct or remove it")
        return values.reshape(len(columns), -1).T

    def _blame(self, columns: Sequence[int]) -> cells.Blame:
        """Builds errors for the cells of these columns, counted end to end."""

        def blame(cell: int, problem: str, *more: str | Option) -> InputError:
            column, row = columns[cell // len(self)], cell % len(self)
            value = self.columns[column][row].as_py()
            value = marks.plain(value) if isinstance(value, str) else value
            shown = "the empty cell" if value in ("", None) else f"{value!r:.40}"
            place = f"column {self.title(column)!r}"
            if self.is_workbook:
                from openpyxl.utils import get_column_letter

                place += f" (cell {get_column_letter(column + 1)}{self._row_name(row)})"
            return self.error(row, f"{shown} in {place} {problem}", *more)

        return blame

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
