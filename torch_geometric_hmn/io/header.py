"""Tells a header from data, and finds each role's column. Without evidence, it asks."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from torch_geometric_hmn.io.cells import looks_numeric
from torch_geometric_hmn.io.files import InputError, LayoutError
from torch_geometric_hmn.utils.options import Option

# A column's name or 0-based position; None to find it; False to do without it.
Choice = str | int | None


def key(name: str) -> str:
    """A header without its letter case, blanks and joining marks."""
    return re.sub(r"[\s_\-#\ufeff]", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Role:
    """A column that a reader looks for."""

    option: str  # the reader's argument that chooses it
    names: tuple[str, ...]  # the headers that mean it, best first
    choice: Choice = None
    required: bool = True
    fits: Callable[[str], bool] | None = None  # whether a cell could be its
    usual: tuple[str, ...] = ()  # headers that mean it only beside another role's
    unless: str | None = None  # a header of a download that has nothing for it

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
    named = [role.find(row, True) for role in roles if role.required]
    return (
        bool(named)
        and all(named)
        and not any(
            list(map(_shape, other)) == list(map(_shape, row))
            for other in others
            if list(map(key, other)) != list(map(key, row))
        )
    )


def is_header(
    sample: list[list[str]], roles: Sequence[Role], recurs: Callable[[], bool], joined: bool
) -> bool | None:
    """Whether the first row is a header; None if there is no evidence, or some for both.

    ``recurs`` tells whether a name of the row is used again or is a known node.
    """
    top = [cells[0] for cells in sample]
    if any(isinstance(role.choice, str) for role in roles) or is_named(top, zip(*sample), roles):
        return True
    word = number = False
    for position, (first, *rest) in enumerate(sample):
        below = {_shape(cell) for cell in rest if cell}
        if len(below) == 1 and "0" in (shape := below.pop()):
            if _shape(first) == shape:  # but a number may head a column of a matrix
                number |= len(roles) > 1 or not position
            elif key(first) not in ("", "na", "n/a", "nan", "null"):
                word |= shape == "0" or ("0" not in _shape(first) and len(set(rest)) > 1)
    known = [role for role in roles if role.required and role.find(top, True)]
    if number:
        return None if word or len(known) > 1 else False
    if recurs():
        return None if word or known else False
    return word or not top[0] or any(joined or role.find(top) for role in known) or None


def assign(
    header: list[str] | None, sample: list[list[str]], roles: Sequence[Role], source: str
) -> dict[str, int]:
    """Gives each role its column: as chosen, by name, by its cells, or where sure by position."""
    titles = header or []
    listing = f"its columns are {', '.join(map(repr, titles[:12]))}" if header else "no header"
    off = [r for r in roles if r.choice is False or (r.choice is None and r.unless in titles)]
    wanted = [role for role in roles if role.required or role not in off]
    found: dict[str, int] = {}
    for role in sorted(wanted, key=lambda role: role.choice is None):
        named = [role.choice] if type(role.choice) is int else role.find(titles) * (role not in off)
        matches = [i for i in named if 0 <= i < len(sample) and i not in found.values()]
        if len(matches) > 1:
            raise InputError(f"{source} has two columns called {titles[matches[0]]!r}: rename one")
        if matches:
            found[role.option] = matches[0]
        elif role.choice is not None:
            chosen = Option(role.option, role.choice)
            raise InputError(f"{source} has no free column for ", chosen, f" ({listing})")

    def fitting(role: Role) -> list[int]:
        return [i for i in free if role.fits and any(map(role.fits, sample[i]))]

    free = [i for i, cells in enumerate(sample) if any(cells) or any(titles[i : i + 1])]
    free = [i for i in free if i not in found.values()]
    missing = [role for role in wanted if role.required and role.option not in found]
    if header and len(roles) > 1 and len(free) > len(missing) and free[0] == 0:
        is_index = key(header[0]) in ("", "unnamed:0") and all(map(str.isdigit, sample[0]))
        free = free[is_index:]  # as pandas or R wrote it
    sure = not header or len(free) == len(missing) or len(roles) == 1
    pair = [i for role in missing for i in free[:2] if header and role.find([header[i]], True)]
    if len(missing) == 2 and sorted(pair) == free[:2] and len(pair) == 2:
        # Under `paper,author`, the order and the words disagree on which is the node.
        sure, free = pair != [1, 0], pair + free[2:]
    for role in missing:
        shown = fitting(role) if header else []
        if len(shown) != 1 and not (sure and free):
            asked = [Option(other.option) for other in missing if other.option not in found]
            raise LayoutError(
                f"{source}: no column is known to be the {role.option} ({listing}). Choose with ",
                *[part for option in asked for part in (" and ", option)][1:],
            )
        found[role.option] = shown[0] if len(shown) == 1 else free[0]
        free.remove(found[role.option])
        sure |= len(free) == sum(other.option not in found for other in missing)

    last = max((found[role.option] for role in wanted if role.required), default=0)
    free = [i for i in free if i > last]
    for role in (role for role in wanted if role.option not in found and fitting(role)):
        column = fitting(role)[0]
        if not header:
            found[role.option] = free.pop(free.index(column))
        elif role.option != "kind":  # any text could be a kind, so text is no sign of one
            raise LayoutError(
                f"{source}: column {header[column]!r} may or may not be the {role.option}. Pass ",
                *(Option(role.option, header[column]), " to use it, or "),
                *(Option(role.option, False), " to leave it out"),
            )
    if free and not header and len(roles) > 1 and all(role.choice is None for role in roles):
        raise LayoutError(
            f"{source} has no header, and column {free[0] + 1} has no use. Add a header, or "
            "choose columns by number, as with ",
            Option(roles[1].option),
        )
    return found
