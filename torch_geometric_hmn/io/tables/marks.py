"""Cells that are no names: errors, dates among words, and marks for "missing".

A workbook or a data frame knows what such a cell is, and says so with a control character in front
of its text. It is judged only once its column is used, so that other columns may hold anything.
"""

import datetime
import re
from collections.abc import Collection, Sequence
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.utils.options import Option

# The text that stands for "missing", or several; False if none does; None to ask if in doubt.
Missing: TypeAlias = str | Sequence[str] | Literal[False] | None

DATE, ERROR, FORMULA, NULL, UNREAD, ROUNDED, EMPTY_LIST = "\1\2\3\4\5\6\7"
ANY_KIND = "^[\1-\7]"
LINE_BREAK = "\v"  # within a cell of a workbook
LIST_MARK = "\x1f"  # ends each item of a cell that is a real list
PROBLEMS = {
    ERROR: "is a spreadsheet's error: correct it",
    FORMULA: "is a formula with no stored value: open the workbook in a spreadsheet and save it",
    NULL: "is a missing item of a list: remove it",
    UNREAD: "is not read: give names, numbers or lists of them",
    ROUNDED: "is stored as a number and has lost digits: store it as text, and enter it anew",
    DATE: "is stored as a date: if it was typed as something else, format it as text and retype it",
}

MEANS_NONE = r"#N/A|#REF!|#NAME\?|#VALUE!|#DIV/0!|#NUM!|#NULL!|#SPILL!|N/A|n/a|<NA>|\\N"
_SELDOM_IDS = r"(?i:none|null|nil|n\.a\.|missing|unknown|undefined)|NA|na|NAN|NaN|nan|NaT|-+|\?|\."
MAY_MEAN_NONE = f"{MEANS_NONE}|{_SELDOM_IDS}"
_PRINTED_NULLS = "None|null|NaN|nan"  # these stand out among symbols in capitals too
_SHARE_OF_IDS = 0.9  # with so many names that have a digit, a word among them stands out
_FEW = 5  # among fewer, one such as 007 is enough to show that the names are any text


def as_text(value: object) -> str:
    """The text of a cell of any type, with its kind in front if it may be no name."""
    if isinstance(value, str):
        return value
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | np.ndarray):
        return LIST_MARK.join(map(_item_as_text, value)) + LIST_MARK
    if isinstance(value, dict):
        return UNREAD + "a map"
    if _is_null(value):
        return ""
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return DATE + str(value)
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        return text if text.encode() == value else UNREAD + "binary data"
    if isinstance(value, float | np.floating):  # pandas makes ids floats once one is missing
        return str(value).removesuffix(".0")
    return str(value)


def _item_as_text(item: object) -> str:
    if isinstance(item, str | int | np.integer):  # the usual ones first, for speed
        return str(item)
    if isinstance(item, list | tuple | np.ndarray | set | frozenset):
        return UNREAD + "a list within a list"
    return NULL + "None" if _is_null(item) else as_text(item)


def _is_null(value: object) -> bool:
    return pd.isna(value) is True


def plain(text: str) -> str:
    """What a cell shows, without its kind."""
    return re.sub(ANY_KIND, "", text).strip(LIST_MARK).replace(LIST_MARK, ", ")


def as_evidence(text: str) -> str:
    """A cell as it counts in finding the columns: an error or a formula may stand for a number."""
    return "0" if text.startswith((ERROR, FORMULA)) else plain(text)


def refuse_rounded_ids(column: pa.ChunkedArray, blame: cells.Blame) -> None:
    """Ids become floats in pandas once one is missing, and long ones then run together."""
    if pa.types.is_floating(column.type):
        values = column.to_numpy()
        if (is_rounded := np.spacing(abs(values)) > 1).any():
            raise blame(int(is_rounded.argmax()), PROBLEMS[ROUNDED])


def for_numbers(column: pa.ChunkedArray, blame: cells.Blame) -> pa.ChunkedArray:
    """The cells without their kinds, if all of those can be numbers."""
    column = pc.ascii_ltrim(column, ROUNDED)
    if (position := cells.first(pc.match_substring_regex(column, ANY_KIND))) is not None:
        kind = column[position].as_py()[0]
        raise blame(
            position, "is a date, not a number: retype it" if kind == DATE else PROBLEMS[kind]
        )
    return column


def chosen_marks(missing: Missing) -> list[str]:
    return [] if missing is None or missing is False else list(map(str, np.ravel(missing)))


def judge(
    ids: np.ndarray,
    names: pa.Array,
    missing: Missing,
    blame: cells.Blame,
    known: Collection[str] = (),
) -> tuple[np.ndarray, pa.Array]:
    """The ids and names without what is no name. A cell that is ``missing`` gets the id -1.

    Raises what ``blame`` builds from a cell's position and its problem, if a name is in doubt.
    The ``known`` ones are names, whatever they look like.
    """
    chosen = chosen_marks(missing)
    has_kinds = pc.any(pc.match_substring_regex(names, ANY_KIND)).as_py()
    shown = pc.replace_substring_regex(names, ANY_KIND, "") if has_kinds else names
    if chosen or has_kinds:
        is_absent = pc.is_in(shown, pa.array(chosen, pa.string()))
        is_absent = pc.or_(is_absent, pc.equal(names, EMPTY_LIST))
        ids, shown = _without(ids, shown, is_absent)
        names = names.filter(pc.invert(is_absent))

    def first_cell(name: int) -> int:
        return int(np.argmax(ids == name))

    for kind, problem in PROBLEMS.items() if has_kinds else ():
        name = cells.first(pc.starts_with(names, kind))
        if name is None or (kind == DATE and not _has_other_than_dates(names)):
            continue
        if kind not in (ERROR, NULL):
            raise blame(first_cell(name), problem)
        leave_out = _as_option([*chosen, shown[name].as_py()])
        raise blame(first_cell(name), problem, ", or to leave such ones out pass ", leave_out)
    suspects = [] if missing is False else _suspects(shown)
    if suspects := [name for name in suspects if name not in known]:
        raise blame(
            first_cell(pc.index(shown, suspects[0]).as_py()),
            "may mean that there is none. Pass ",
            *(_as_option([*chosen, *suspects]), " if it does, or "),
            *(Option("missing", False), " if it is a name"),
        )
    return ids, shown


def _without(ids: np.ndarray, names: pa.Array, flags: pa.Array) -> tuple[np.ndarray, pa.Array]:
    is_kept = ~flags.to_numpy(zero_copy_only=False)
    new_ids = np.where(is_kept, np.cumsum(is_kept) - 1, -1)
    return new_ids[ids], names.filter(is_kept)


def _has_other_than_dates(names: pa.Array) -> bool:
    date_or_mark = rf"^({DATE}|({MAY_MEAN_NONE})?$)"
    return not pc.all(pc.match_substring_regex(names, date_or_mark)).as_py()


def _suspects(names: pa.Array) -> list[str]:
    """The names that more likely stand for "missing"."""
    found = names.filter(pc.match_substring_regex(names, f"^({MAY_MEAN_NONE})$"))
    if not len(found):
        return []
    others = len(names) - len(found) - pc.sum(pc.equal(names, "")).as_py()
    with_digits = pc.sum(pc.match_substring_regex(names, r"\d")).as_py()
    is_text = others < _FEW and pc.any(pc.match_substring_regex(names, r"^0\d+$")).as_py()
    among_ids = with_digits >= _SHARE_OF_IDS * others > 0 and not is_text
    symbols = pc.sum(pc.match_substring_regex(names, r"\d|^[A-Z][A-Z_-]+$")).as_py()
    among_symbols = symbols >= _SHARE_OF_IDS * others > 0
    doubted = f"{MEANS_NONE}|{_PRINTED_NULLS}" if among_symbols else MEANS_NONE
    return [name for name in found.to_pylist() if among_ids or re.fullmatch(doubted, name)]


def _as_option(marks: list[str]) -> Option:
    return Option("missing", marks[0] if len(marks) == 1 else marks)
