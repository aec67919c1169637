"""Tells a header from a first row of data. Where nothing tells, it does not guess."""

import logging
import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io.cells import closest, looks_numeric, spelling, tidy, to_ids
from torch_geometric_hmn.io.header import Role, names_roles
from torch_geometric_hmn.io.headings import is_usual, key, names_a_kind

_NO_NUMBER = frozenset({"na", "n/a", "nan", "null", "none", "inf", "infinity", "?", ".", ""})
# In a table this long, a row of data is rarely both the first and the only one of its kind.
_LONG_TABLE_ROWS = 200
_MISSPELLED = 0.8  # how similar to a node a first cell must be to pass for a slip
_ROWS_SAMPLED, _NAMES_SAMPLED = 100_000, 50


def starts_with_header(
    sample: list[list[str]],
    columns: list[pa.ChunkedArray],
    roles: Sequence[Role],
    known: pa.Array | None,
) -> bool | None:
    """Whether the first row is a header, or None if nothing tells.

    Args:
        sample: The first cells of each column.
        columns: The whole columns.
        roles: What the reader looks for.
        known: The node names that the table is joined to, if any.
    """
    top, *below = zip(*sample)
    if any(isinstance(role.choice, str) for role in roles):
        return True
    if names_roles(top, roles):
        return None if is_numbered_like(top, below) else True
    role_names = {key(name) for role in roles for name in role.names}
    usual = [is_usual(cell) or key(cell) in role_names for cell in top[:2]]
    kinds = [is_role or names_a_kind(cell) for is_role, cell in zip(usual, top)]
    numeric = [sum(map(looks_numeric, cells[1:])) * 2 >= len(cells) for cells in sample]
    if known is not None and pc.index(known, top[0]).as_py() >= 0:
        # A node may be called "word", but not have the label "label" all to itself.
        return kinds[0] and key(top[1]) in role_names and not _recurring(columns, top)[1]
    has_number = any(map(looks_numeric, top))
    if _is_default_header(sample, known) or (known is not None and usual[0]):
        return True
    if not top[0] and (known is not None or not has_number):  # above an index
        return True
    words_above = [
        i
        for i, cell in enumerate(top)
        if numeric[i] and not looks_numeric(cell) and key(cell) not in _NO_NUMBER
    ]
    if has_number and not words_above:
        return known is not None and kinds[0] and len(roles) == 1  # features such as years
    recurring = _recurring(columns, top)
    if words_above:
        # A word above numbers is a header, unless the rest of its row looks like data.
        if usual[0] or not (has_number or any(recurring)):
            return True
        if known is None and words_above[-1] > 1 and not has_number:
            return not all(recurring)
        return False if any(recurring) else (kinds[0] or None)
    if any(recurring):
        # Recurring proves little by itself: "word" is a header, and also a word.
        if usual[1] and (usual[0] or (kinds[0] and not recurring[0])):
            return True
        in_doubt = (usual[0] and not recurring[0]) or (
            known is None and len(below) > 2 and _is_above_serials(sample[0])
        )
        return None if in_doubt else False
    return _lone_row_is_header(top, columns, kinds, known)


def is_numbered_like(row: Sequence[str], others: Iterable[Sequence[str]]) -> bool:
    """Whether another row differs from this one in digits alone, as ``node3,node4`` can."""
    row = [cell.strip() for cell in row]
    pattern = list(map(_pattern, row))
    return any(
        [cell.strip() for cell in other] != row and list(map(_pattern, other)) == pattern
        for other in others
    )


def _lone_row_is_header(
    top: Sequence[str], columns: list[pa.ChunkedArray], kinds: list[bool], known: pa.Array | None
) -> bool | None:
    """Judges a first row whose two names are found nowhere below."""
    # Distinct names, since a sorted table may give its first rows to one node.
    sample = [
        [first, *tidy(pc.unique(column[1:_ROWS_SAMPLED])[:_NAMES_SAMPLED]).to_pylist()]
        for first, column in zip(top[:2], columns)
    ]
    if any("0" in _pattern(c[0]) and _pattern(c[0]) in map(_pattern, c[1:]) for c in sample):
        return False
    stems = {cell.removesuffix(str(i)) for i, cell in enumerate(top, 1)}
    if len(stems) == 1 and stems.isdisjoint(top):  # V1, V2
        return True
    if any(map(str.isdigit, "".join(top[:2]))) and not kinds[0]:
        return None
    if kinds[0] or any(map(_is_above_serials, sample)):
        return True
    if not kinds[1] and any(spelling(first) in map(spelling, rest) for first, *rest in sample):
        return None
    hints = [kind or _stands_out(cells) for kind, cells in zip(kinds, sample)]
    if known is not None and closest(top[0].lower(), pc.utf8_lower(known), _MISSPELLED):
        return None
    if all(hints) or (known is not None and kinds[1]):
        return True
    if known is not None:
        likely = any(hints)  # its first name is no node, which is a second hint
    else:
        likely = len(columns[0]) > _LONG_TABLE_ROWS and _count_lone_rows(columns) == 1
    if not likely:
        return None
    logging.getLogger("torch_geometric_hmn").warning(
        "Took the first row, %.60r, for a header. If it is data, put a header above it.", list(top)
    )
    return True


def _pattern(cell: str) -> str:
    return re.sub(r"\d+", "0", cell.strip())


def _is_default_header(sample: list[list[str]], known: pa.Array | None) -> bool:
    """Whether the row is 0, 1, 2, as pandas heads columns that have no names."""
    top, counted = [cells[0] for cells in sample], list(map(str, range(len(sample))))
    if (known is not None or not top[0]) and len(top) > 2 and top[1:] == counted[:-1]:
        return True
    words = (len(cells) > 1 and not any(map(looks_numeric, cells[1:])) for cells in sample[:2])
    return top == counted and any(words)


def _is_above_serials(cells: list[str]) -> bool:
    """Whether a name without digits stands above the likes of ``d1``, ``d2``, ``d3``."""
    patterns = set(map(_pattern, cells[1:]))
    return len(patterns) == 1 < len(set(cells[1:])) and "0" not in _pattern(cells[0])


def _stands_out(cells: list[str]) -> bool:
    """Whether the names below agree on letter case or on having blanks, and the first does not."""
    traits = [(cell.islower(), cell.isupper(), " " in cell) for cell in cells if cell]
    return len(traits) > 2 and any(first not in rest for first, *rest in zip(*traits))


def _count_lone_rows(columns: list[pa.ChunkedArray]) -> int:
    """How many rows have two names that are each used once."""
    ids = [to_ids(column)[0] for column in columns[:2]]
    return int(np.logical_and(*(np.bincount(part)[part] == 1 for part in ids)).sum())


def _recurring(columns: list[pa.ChunkedArray], top: Sequence[str]) -> list[bool]:
    """For the first two cells, whether it is a name used again, repeats of the row aside."""
    rest = [pc.utf8_trim_whitespace(column[1:]) for column in columns[:2]]
    repeats = pc.and_(*map(pc.equal, rest, top))
    return [
        not looks_numeric(cell)
        and any(pc.any(pc.and_not(pc.equal(column, cell), repeats)).as_py() for column in rest)
        for cell in top[:2]
    ]
