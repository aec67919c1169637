"""The one way in for tables: a file or a data frame, as columns with roles."""

import os
from collections.abc import Sequence
from functools import reduce
from typing import Any, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from torch_geometric_hmn.io import cells
from torch_geometric_hmn.io.delimited import DelimitedFile
from torch_geometric_hmn.io.files import InputError, UnevenRowsError
from torch_geometric_hmn.io.first_row import starts_with_header
from torch_geometric_hmn.io.header import Role, assign, names_roles

_SAMPLE_ROWS = 20


class TableOptions(TypedDict, total=False):
    """How a table file is written. Each is found from the file unless given.

    Attributes:
        sep: The character between cells.
        header: Whether the table starts with a row of column names.
        decimal: ``'.'`` or ``','``.
        encoding: UTF-8 unless given.
    """

    sep: str | None
    header: bool | None
    decimal: str | None
    encoding: str


class Sheet:
    """The data rows of a table, whose errors name the row as a spreadsheet numbers it.

    Args:
        table: A path or a pandas data frame.
        roles: The columns to look for.
        known: The node names that the table is joined to, which help to recognise a header.
    """

    def __init__(
        self,
        table: Any,
        roles: Sequence[Role],
        known: pa.Array | None = None,
        *,
        sep: str | None = None,
        header: bool | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8",
    ) -> None:
        if decimal not in (None, ".", ","):
            raise InputError(f"{decimal!r} is no decimal mark: pass `decimal=','` or '.'")
        self.decimal = decimal
        self.header: list[str] | None = None
        self._file: DelimitedFile | None = None
        self._kept: np.ndarray | None = None
        self._listed: set[int] = set()
        self.source = source_name(table)
        if isinstance(table, str | os.PathLike):
            self._file = DelimitedFile(
                table, lambda row: header is not False and names_roles(row, roles), sep, encoding
            )
            self.columns = self._file.columns
            self._take_header(self._file, header, roles, known)
        else:
            self.header, self.columns, self._index, self._listed = _split_frame(table)
        self._drop_rows_without_data()
        if not self.columns or not len(self):
            raise InputError(f"{self.source} has no rows of data: add some below the header")
        self.roles = assign(self.header, self._sample(filled=True), roles, self.source)

    def __len__(self) -> int:
        return len(self.columns[0])

    def __contains__(self, role: str) -> bool:
        return role in self.roles

    def title(self, column: int) -> str:
        return self.header[column] if self.header and self.header[column] else f"#{column + 1}"

    def row(self, position: int) -> str:
        """What the user calls the data row at this position."""
        position = position if self._kept is None else int(self._kept[position])
        if self._file is None:
            return f"row {self._index[position]}"
        return f"row {self._file.line_of(position + (self.header is not None))}"

    def error(self, position: int, problem: str) -> InputError:
        return InputError(f"{self.source}, {self.row(position)}: {problem}")

    def names(self, *roles: str, blank: bool = False) -> tuple[np.ndarray, pa.Array]:
        """An id per cell, column after column, and the names that the ids stand for."""
        columns = [self.columns[self.roles[role]] for role in roles]
        for role in roles:
            if self.roles[role] in self._listed:
                raise InputError(
                    f"the {role} column of {self.source} holds lists: give each item a row of its "
                    f"own, with frame.explode({self.title(self.roles[role])!r})"
                )
        ids, names = cells.to_ids(_joined(columns, pa.string()))
        problems = {}
        if not blank:
            problems["the {} is empty: fill it in or remove the row"] = pc.equal(names, "")
        if self._file is not None:
            problems["the {} runs over the following rows: close its quote"] = pc.and_(
                pc.or_(pc.match_substring(names, "\n"), pc.match_substring(names, "\r")),
                pc.match_substring(names, self._file.sep),
            )
        for problem, flags in problems.items():
            if (name := cells.first(flags)) is not None:
                which, position = divmod(int(np.argmax(ids == name)), len(self))
                raise self.error(position, problem.format(roles[which]))
        return ids, names

    def check_spelling(self, role: str, ids: np.ndarray, words: list[str]) -> None:
        """Raises if two of a column's words look like one word typed in two ways."""
        seen: dict[str, int] = {}
        for word, text in enumerate(words):
            if (other := seen.setdefault(cells.spelling(text), word)) != word:
                raise self.error(
                    int(np.argmax(ids == word)),
                    f"the {role} {text!r} is spelled {words[other]!r} in "
                    f"{self.row(int(np.argmax(ids == other)))}: use one spelling, or pass "
                    "`exact=True` if they differ",
                )

    def numbers(self, role: str) -> Tensor:
        """One column of finite numbers, in torch's default type."""
        return self.matrix([self.roles[role]]).view(-1)

    def matrix(self, columns: Sequence[int]) -> Tensor:
        """These columns of finite numbers, as ``[rows, len(columns)]``."""

        def blame(cell: int, problem: str) -> InputError:
            column, position = divmod(cell, len(self))
            value = self.columns[columns[column]][position].as_py()
            if len(columns) > 1 and not position:  # likely a column of notes
                problem = problem.replace("the row", "the row or the column")
            shown = "the empty cell" if value in ("", None) else f"{value!r:.40}"
            return self.error(
                position, f"{shown} in column {self.title(columns[column])!r} {problem}"
            )

        joined = _joined([self.columns[column] for column in columns], pa.float64())
        values = np.require(cells.to_numbers(joined, self.decimal, blame), requirements="W")
        numbers = torch.from_numpy(values).to(torch.get_default_dtype())
        if not numbers.sum().isfinite() and not (finite := numbers.isfinite()).all():
            raise blame(
                int(finite.byte().argmin()),
                f"is not a finite {numbers.itemsize * 8}-bit number: correct it or remove the row",
            )
        return numbers.view(len(columns), -1).T.contiguous()

    def _sample(self, filled: bool = False) -> list[list[str]]:
        """The first cells of each column; with ``filled``, from its first value on."""
        samples = []
        for column in self.columns:
            sample = _texts(column[:_SAMPLE_ROWS])
            if filled and not any(sample):
                start = cells.first(pc.invert(cells.is_blank(column))) or 0
                sample = _texts(column[start : start + _SAMPLE_ROWS])
            samples.append(sample)
        return samples

    def _take_header(
        self,
        file: DelimitedFile,
        header: bool | None,
        roles: Sequence[Role],
        known: pa.Array | None,
    ) -> None:
        if file.width < 2:
            raise InputError(f"{self.source} has a single column when split at {file.sep!r}")
        sample = self._sample()
        top = [column[0] for column in sample]
        if header is None:
            header = starts_with_header(sample, self.columns, roles, known)
        usual = ",".join(role.names[0] for role in roles if role.required)
        if header is None:
            raise InputError(
                f"{self.source}, row {file.first_line}: {file.sep.join(top)!r:.60} may be a header "
                f"or data. Start the table with the header '{usual}'"
                # A command's flag is for its first table, not for those joined to it.
                + (", or pass `header=True` or `header=False`" if known is None else "")
            )
        if header:
            self.header, self.columns = top, [column[1:] for column in self.columns]
            self._refuse_data_above_header(file, known)
            return
        for line, title in file.titles:  # with no header below it, a title may be a broken row
            if known is None or pc.index(known, title[0].strip()).as_py() < 0:
                raise UnevenRowsError(
                    f"{self.source}, row {line}: {file.sep.join(title)!r:.60} does not match the "
                    f"{file.width} cells of the rows below. Correct or remove it, or put a header "
                    f"such as '{usual}' above the data"
                )

    def _refuse_data_above_header(self, file: DelimitedFile, known: pa.Array | None) -> None:
        """A row as wide as the table that shares a name with it is no title."""
        for line, title in file.titles:
            if len(title) != file.width or not all(map(str.strip, title[:2])):
                continue
            pools = [*zip(title[:2], self.columns), *([] if known is None else [(title[0], known)])]
            if any(pc.index(names, cell).as_py() >= 0 for cell, names in pools):
                raise InputError(
                    f"{self.source}, row {line}: {file.sep.join(title)!r:.60} looks like data, "
                    f"but the header is in row {file.first_line}. Put a header in the first row"
                )

    def _drop_rows_without_data(self) -> None:
        """Drops empty rows, and the repeated headers of files that were joined end to end."""
        if not self.columns:
            return
        dropped = cells.is_blank(self.columns[0])
        if pc.any(dropped).as_py():
            dropped = reduce(pc.and_, map(cells.is_blank, self.columns))
        if self._file and self.header and pc.index(self.columns[0], self.header[0]).as_py() >= 0:
            repeats = reduce(pc.and_, map(pc.equal, self.columns, self.header))
            dropped = pc.or_(dropped, repeats)
        if pc.any(dropped).as_py():
            kept = pc.invert(dropped)
            self._kept = np.flatnonzero(kept.to_numpy())
            self.columns = [column.filter(kept) for column in self.columns]


def source_name(table: Any) -> str:
    return os.fspath(table) if isinstance(table, str | os.PathLike) else "the data frame"


def _texts(column: pa.ChunkedArray) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in column.to_pylist()]


def _joined(columns: list[pa.ChunkedArray], common: pa.DataType) -> pa.ChunkedArray:
    """The columns end to end, as text if any is, or else as ``common`` if their types differ."""
    types = {column.type for column in columns}
    if len(types) > 1:
        common = pa.string() if pa.string() in types else common
        columns = [column.cast(common, safe=False) for column in columns]
    chunks = [chunk for column in columns for chunk in column.chunks]
    return pa.chunked_array(chunks, columns[0].type)


def _split_frame(frame: Any) -> tuple[list[str] | None, list[pa.ChunkedArray], Any, set[int]]:
    """The header, the columns, the index, and which columns hold lists."""
    import pandas as pd

    if isinstance(frame, pd.Series):
        frame = frame.reset_index(allow_duplicates=True)
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"expected a path or a pandas DataFrame, got {type(frame).__name__}")
    index = frame.index
    unnamed = isinstance(frame.columns, pd.RangeIndex)
    if index.name is not None or not pd.api.types.is_integer_dtype(index):
        frame = frame.reset_index(allow_duplicates=True)  # the index holds names
    columns: list[pa.ChunkedArray] = []
    listed = set()
    for _, series in frame.items():
        try:
            column = pa.array(series, from_pandas=True)
            if not pd.api.types.is_numeric_dtype(series):
                column = column.cast(pa.string()).fill_null("")
        except (pa.ArrowException, OverflowError):  # mixed types
            if any(isinstance(cell, list | set | np.ndarray) for cell in series):
                listed.add(len(columns))
            column = pa.array(series.astype(object).fillna("").map(str).tolist(), pa.string())
        columns.append(pa.chunked_array([column]) if isinstance(column, pa.Array) else column)
    return None if unnamed else [str(name) for name in frame.columns], columns, index, listed
