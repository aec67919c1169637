"""Finds the column of each role."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.headings import is_aside, key, names_row_counter

# A column's name or 0-based position; None to find it; False to do without it.
Choice = str | int | None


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


def names_roles(cells: Sequence[str], roles: Sequence[Role]) -> bool:
    """Whether the cells name every required column."""
    keys = [key(cell) for cell in cells]
    return sum(map(bool, keys)) > 1 and all(role.find(keys) for role in roles if role.required)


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
    if missing and len(roles) > 1 and header and len(free) > len(missing) and free[0] == 0:
        if not header[0] and _counts_rows(sample[0]):
            free = free[1:]  # the index that pandas or R wrote
        elif names_row_counter(header[0]) and _counts_up(sample[0]):
            raise _unsure(source, header[0], missing[0], listing)
    for role in missing:
        if not free:
            raise InputError(
                f"{source} has no {role.option} column ({listing}): add one, or choose it with "
                f"`{role.option}=NAME`"
            )
        found[role.option] = taken = free.pop(0)
        # Position means little beside a column found by name, or where no role comes after.
        weak = role is not roles[0] and (role is roles[-1] or len(missing) == 1)
        if header and free and weak and is_aside(header[taken]):
            raise _unsure(source, header[taken], role, listing)

    last_required = max(found[role.option] for role in wanted if role.required)
    for column in (i for i in free if i > last_required):
        waiting = (role for role in wanted if role.option not in found)
        fitting = [role for role in waiting if role.fits and any(map(role.fits, sample[column]))]
        if not fitting:
            break
        if header and (all_named or is_aside(header[column])):
            raise _unsure(source, header[column], fitting[0], listing)
        found[fitting[0].option] = column
    return found


def _unsure(source: str, name: str, role: Role, listing: str) -> InputError:
    instead = f"choose another ({listing})"
    return InputError(
        f"{source}: column {name!r} may or may not be the {role.option}. "
        f"Pass `{role.option}={name!r}` to use it, or "
        + (instead if role.required else f"`{role.option}=False` to leave it out")
    )


def _counts_rows(cells: list[str]) -> bool:
    return all(cell.isdigit() for cell in cells) and len(set(cells)) == len(cells)


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(start + i) for i in range(len(cells))] for start in (0, 1))
