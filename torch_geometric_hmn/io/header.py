"""Tells a header from a first row of data, and finds each column's role."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io.cells import looks_numeric
from torch_geometric_hmn.io.files import InputError

# A column's name or 0-based position; None to find it; False to do without it.
Choice = str | int | None

# They show that a row is a header, though not which column holds the nodes.
_USUAL_HEADERS = frozenset(
    noun + ending
    for noun in ("", "doc", "document", "file", "word", "term", "token", "tag", "author", "paper")
    + ("user", "item", "member", "group", "protein", "gene")
    for ending in ("", "s", "id", "name")
) - {"", "s"}


@dataclass(frozen=True)
class Role:
    """A column that a reader looks for.

    Attributes:
        option: The reader's argument that chooses it.
        names: The headers that mean it, best first.
        choice: What the caller passed for ``option``.
        required: Whether the table must have it.
        fits: For an optional column that may be taken by position, whether a cell could be its.
    """

    option: str
    names: tuple[str, ...]
    choice: Choice = None
    required: bool = True
    fits: Callable[[str], bool] | None = None

    def find(self, keys: Sequence[str]) -> list[int]:
        """The columns with this role's best name."""
        for name in [self.choice] if isinstance(self.choice, str) else self.names:
            if (wanted := key(name)) in keys:
                return [position for position, found in enumerate(keys) if found == wanted]
        return []


def key(name: str) -> str:
    """A header without its letter case, blanks and joining marks."""
    return re.sub(r"[\s_\-#\ufeff]", "", unicodedata.normalize("NFKC", name).casefold())


def names_roles(cells: Sequence[str], roles: Sequence[Role]) -> bool:
    """Whether the cells name every required column."""
    keys = [key(cell) for cell in cells]
    return sum(map(bool, keys)) > 1 and all(role.find(keys) for role in roles if role.required)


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
    top = [cells[0] for cells in sample]
    if names_roles(top, roles) or any(isinstance(role.choice, str) for role in roles):
        return True
    if known is not None and pc.index(known, top[0]).as_py() >= 0:
        return False
    numeric = [sum(map(looks_numeric, cells[1:])) * 2 >= len(cells) for cells in sample]
    numbered = len(top) > 2 and top[1:] == list(map(str, range(len(top) - 1)))
    if not top[0] or (numbered and known is not None):  # as pandas writes it
        return True
    if any(looks_numeric(cell) for cell in top) and all(
        looks_numeric(cell) for cell, below in zip(top, numeric) if below
    ):
        return False
    usual = _USUAL_HEADERS.union(key(name) for role in roles for name in role.names)
    recurring = _recurring(columns, top)
    if any(numeric[i] and cell and not looks_numeric(cell) for i, cell in enumerate(top)):
        # A word above numbers is a header, unless the rest of its row is plainly data.
        plainly_data = all(recurring) if known is None else any(recurring)
        return not plainly_data or key(top[0]) in usual
    # Recurring proves little by itself: "word" is a header, and also a word.
    if key(top[0]) in usual and (key(top[1]) in usual or not recurring[0]):
        return True
    patterns = [[re.sub(r"\d+", "0", cell) for cell in cells] for cells in sample]
    has_digits = re.search(r"\d", "".join(top))
    if any(recurring):
        numbered_below = len(patterns[0]) > 3 and all("0" in cell for cell in patterns[0][1:])
        return None if numbered_below and not has_digits and known is None else False
    if not has_digits or any(key(cell) in usual for cell in top):
        return True
    return False if any(cells[0] in cells[1:] for cells in patterns) else None


def _recurring(columns: list[pa.ChunkedArray], top: list[str]) -> list[bool]:
    """For the first two cells, whether it is a name used again, repeats of the row aside."""
    rest = [column[1:] for column in columns[:2]]
    repeats = pc.and_(*map(pc.equal, rest, top))
    return [
        not looks_numeric(cell)
        and any(pc.any(pc.and_not(pc.equal(column, cell), repeats)).as_py() for column in rest)
        for cell in top[:2]
    ]


def assign(
    header: list[str] | None, sample: list[list[str]], roles: Sequence[Role], source: str
) -> dict[str, int]:
    """Gives each role its column: as chosen, or else by name, or else by position."""
    keys = [key(name) for name in header or ()]
    listing = f"its columns are {', '.join(map(repr, header[:12]))}" if header else "no header"
    found: dict[str, int] = {}
    wanted = [role for role in roles if role.choice is not False or role.required]
    for role in sorted(wanted, key=lambda role: role.choice is None):
        if isinstance(role.choice, int):
            matches = [role.choice] if 0 <= role.choice < len(sample) else []
        else:
            matches = [i for i in role.find(keys) if i not in found.values()]
        if len(matches) > 1 and header:
            raise InputError(
                f"{source} has two columns called {header[matches[0]]!r}: rename one of them"
            )
        if role.choice is not None and (not matches or matches[0] in found.values()):
            raise InputError(
                f"{source} has no free column for `{role.option}={role.choice!r}` "
                f"({listing}): choose another"
            )
        if matches:
            found[role.option] = matches[0]

    missing = [role for role in wanted if role.required and role.option not in found]
    all_named = not missing and header is not None
    in_use = [any(cells) or bool(header and header[i]) for i, cells in enumerate(sample)]
    free = [i for i in range(len(sample)) if in_use[i] and i not in found.values()]
    if missing and len(roles) > 1 and header and len(free) > len(missing) and not header[0]:
        free = free[1:] if _counts_rows(sample[0]) else free  # the index that pandas or R wrote
    for role in missing:
        if not free:
            raise InputError(
                f"{source} has no {role.option} column ({listing}): add one, or choose it with "
                f"`{role.option}=NAME`"
            )
        found[role.option] = free.pop(0)

    last_required = max(found[role.option] for role in wanted if role.required)
    for role in wanted:
        column = next((i for i in free if i > last_required), None)
        if role.option in found or role.fits is None or column is None:
            continue
        if any(map(role.fits, sample[column])):
            if all_named and header:
                raise InputError(
                    f"{source}: column {header[column]!r} may or may not be the {role.option}. "
                    f"Pass `{role.option}={header[column]!r}` to use it, or "
                    f"`{role.option}=False` to leave it out"
                )
            found[role.option] = column
            free.remove(column)
    return found


def _counts_rows(cells: list[str]) -> bool:
    return all(cell.isdigit() for cell in cells) and len(set(cells)) == len(cells)
