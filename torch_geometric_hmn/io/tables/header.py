"""Tells a header from data, and finds each role's column. Without evidence, it asks."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from operator import eq
from typing import cast

import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io.files import ColumnError, InputError, LayoutError
from torch_geometric_hmn.io.tables.cells import looks_numeric, sample, tidy
from torch_geometric_hmn.utils.options import Option

# A column's name or 0-based position; None to find it; False to do without it.
Choice = str | int | None
_FEW_ROWS, _ROWS_SEEN, _COLUMNS_SEEN = 20, 1000, 50


def key(name: str) -> str:
    """A header without its letter case, blanks and joining marks."""
    return re.sub(r"[\s_\-#\ufeff]", "", unicodedata.normalize("NFKC", name).casefold())


def any_cell(fits: Callable[[str], bool]) -> Callable[[list[str]], bool]:
    """For a role that one cell is enough to show."""
    return lambda cells: any(map(fits, cells))


@dataclass(frozen=True)
class Role:
    """A column that a reader looks for."""

    option: str  # the reader's argument that chooses it
    names: tuple[str, ...]  # the headers that mean it, best first
    choice: Choice = None
    required: bool = True
    fits: Callable[[list[str]], bool] | None = None  # whether these first cells could be its
    usual: tuple[str, ...] = ()  # headers that mean it only beside another role's
    unless: tuple[str, ...] = ()  # headers of downloads that have nothing for it
    part: int = 0  # which of the columns, where several together are the key

    def __post_init__(self) -> None:
        if not isinstance(self.choice, Choice):
            raise InputError(
                Option(self.option, self.choice), " is no column: give one name, or one position"
            )

    @property
    def name(self) -> str:
        return f"{self.option} part {self.part + 1}" if self.part else self.option

    def for_each(self, choices: Choice | Sequence[str | int]) -> list["Role"]:
        """This role for a chosen column, or its parts for several."""
        if isinstance(choices, list | tuple) and choices:
            return [replace(self, choice=choice, part=i) for i, choice in enumerate(choices)]
        return [replace(self, choice=cast(Choice, choices))]  # which raises if it is none

    def find(self, header: Sequence[str], usual: bool = False) -> list[int]:
        """The columns with this role's best name."""
        keys, names = list(map(key, header)), self.names + self.usual * usual
        for name in map(key, [self.choice] if isinstance(self.choice, str) else names):
            if name in keys:
                return [position for position, found in enumerate(keys) if found == name]
        return []


def _shape(cell: str) -> str:
    return "0" if looks_numeric(cell) else re.sub(r"\d+", "0", cell.strip())


def is_named(row: Sequence[str], others: Iterable[Sequence[str]], roles: Sequence[Role]) -> bool:
    """Whether the row names every required column, and is no ``node1,node2`` among its like."""
    if not (named := [role.find(row, True) for role in roles if role.required]) or not all(named):
        return False
    shapes, keys = list(map(_shape, row)), list(map(key, row))
    same_length = (other for other in others if len(other) == len(row))
    alike = (other for other in same_length if all(map(eq, map(_shape, other), shapes)))
    return all(list(map(key, other)) == keys for other in alike)


def recurs(row: Sequence[str], columns: list[pa.ChunkedArray], known: Collection[str]) -> bool:
    """Whether the row starts with a known node, or shares one of its two names with another."""
    row = tidy(pa.array(row[:2])).to_pylist()
    rest = [pc.utf8_trim_whitespace(column) for column in columns[:2]]
    other = pc.invert(pc.and_(*map(pc.equal, rest, row)))  # a repeated header is no other row
    names = pa.array([name for name in row if name and not looks_numeric(name)], "str")
    return row[0] in known or any(pc.any(pc.and_(pc.is_in(c, names), other)).as_py() for c in rest)


def is_header(
    columns: list[pa.ChunkedArray], roles: Sequence[Role], known: Collection[str]
) -> bool | None:
    """Whether the first row is a header; None if there is no evidence, or some for both."""
    top, *rows = zip(*map(sample, columns))
    if any(isinstance(role.choice, str) for role in roles) or is_named(top, rows, roles):
        return True
    word = number = False
    for position, (first, *rest) in enumerate(zip(top, *rows)):
        below = {_shape(cell) for cell in rest or [first] if cell}
        if len(below) == 1 and "0" in (shape := below.pop()):
            if _shape(first) == shape:  # but a number may head a column of a matrix
                number |= len(roles) > 1 or not position
            elif key(first) not in ("", "na", "n/a", "nan", "null"):
                word |= shape == "0" or ("0" not in _shape(first) and len(set(rest)) > 1)
    word |= len(roles) == 1 and _heads_categories(top, columns)
    named = [role for role in roles if role.required and role.find(top, True)]
    if number:
        return None if word or len(named) > 1 else False
    if recurs(top, [column[1:] for column in columns[:2]], known):
        return None if word or named else False
    return word or not top[0] or any(known or role.find(top) for role in named) or None


def _heads_categories(top: Sequence[str], columns: list[pa.ChunkedArray]) -> bool:
    """Whether some columns only repeat a few words, and none of them that of the first row."""
    are_new = []
    for first, column in zip(top[:_COLUMNS_SEEN], columns):
        words, counts = pc.value_counts(pc.utf8_trim_whitespace(column[1:_ROWS_SEEN])).flatten()
        all_recur = len(column) > _FEW_ROWS and pc.min(counts).as_py() > 1
        if all_recur and not any(map(looks_numeric, words.to_pylist())):
            are_new.append(bool(first) and first not in words.to_pylist())
    return bool(are_new) and all(are_new)


def _are_row_ids(cells: list[str]) -> bool:
    """Whether no cell recurs, and none is a fraction."""
    return len(set(cells)) == len(cells) and not any(re.search(r"[.,]\d", cell) for cell in cells)


def assign(
    header: list[str], starts: list[list[str]], roles: Sequence[Role], source: str
) -> dict[str, int]:
    """Gives each role its column: as chosen, by name, by its cells, or where sure by position."""
    listing = f"its columns are {', '.join(map(repr, header[:12]))}" if header else "no header"
    keys = set(map(key, header))
    wanted = [role for role in roles if role.required or role.choice is not False]
    wanted = [r for r in wanted if r.choice is not None or keys.isdisjoint(map(key, r.unless))]
    found: dict[str, int] = {}
    for role in sorted(wanted, key=lambda role: role.choice is None):
        named = [role.choice] if isinstance(role.choice, int) else role.find(header)
        matches = [i for i in named if 0 <= i < len(starts) and i not in found.values()]
        if len(matches) > 1:
            raise InputError(f"{source} has two columns called {header[matches[0]]!r}: rename one")
        if role.choice is not None and (not matches or role.choice is False):
            chosen = Option(role.option, role.choice)
            raise InputError(f"{source} has no free column for ", chosen, f" ({listing})")
        found.update(zip([role.name], matches))

    used = (i for i, cells in enumerate(starts) if any(cells) or any(header[i : i + 1]))
    turned_off = [i for role in roles if role.choice is False for i in role.find(header)]
    free = [i for i in used if i not in (*found.values(), *turned_off)]
    missing = [role for role in wanted if role.required and role.name not in found]
    by_position = not header or len(roles) == 1
    if not by_position:
        counter = key(header[0]) in ("", "unnamed:0") and all(map(str.isdigit, starts[0]))
        if counter and len(free) > len(missing):  # as pandas and R write it
            free = [i for i in free if i]
        usual = [i for role in missing for i in free[:2] if role.find([header[i]], True)]
        swapped = usual == [1, 0]  # `paper,author` is as usual as its reverse: position decides
        if len(usual) == len(missing) and sorted(usual) == free[: len(usual)] and not swapped:
            free[: len(usual)], by_position = usual, True
    for done, role in enumerate(missing):
        fit = [i for i in free if header and role.fits and role.fits(starts[i])]
        no_spare = len(free) == len(missing) - done
        if len(fit) != 1 and not (free and (by_position or no_spare)):
            asked = [part for rest in missing[done:] for part in (" and ", Option(rest.option))]
            problem = f"{source}: no column is known to be the {role.option} ({listing}). Pass "
            raise (ColumnError if header else LayoutError)(problem, *asked[1:])
        found[role.option] = fit[0] if len(fit) == 1 else free[0]
        free.remove(found[role.option])

    for role in [role for role in wanted if role.name not in found]:
        first = int(_are_row_ids(starts[0])) if header else found[roles[1].option]
        free = [i for i in free if i >= first]
        fit = [i for i in free if role.fits and role.fits(starts[i])]
        if fit and not header:
            found[role.option] = fit[0]
            free.remove(fit[0])
        elif fit:
            use, leave = Option(role.option, header[fit[0]]), Option(role.option, False)
            problem = f"{source}: column {use.value!r} may or may not be the {role.option}. Pass "
            raise ColumnError(problem, use, " to use it, or ", leave, " to leave it out")
    if free and not header and len(roles) > 1 and all(role.choice is None for role in roles):
        problem = f"{source} has no header to tell what column {free[0] + 1} is. Add one, or pass "
        raise LayoutError(problem, Option(roles[0].option), " and ", Option(roles[1].option))
    return {role.name: found[role.name] for role in roles if role.name in found}
