"""The type of node that each member column holds. Where headers leave doubt, it asks."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables.sheet import Sheet
from torch_geometric_hmn.utils.options import Option

# What tells drug_a from drug_b, gene1 from gene2, or cityA from cityB.
_COUNTER = re.compile(r"(\d+|(?<=[\W_])[A-Za-z]|(?<=[a-z])[A-Z])(?![^\W_])")
_SAYS_NO_TYPE = re.compile(r".{0,2}|col(umn)?|field|var(iable)?|attr(ibute)?|feature|unnamed")
_TWO_ENDS = (
    *({"source", "target"}, {"src", "dst"}, {"from", "to"}, {"head", "tail"}),
    *({"subject", "object"}, {"sender", "recipient"}, {"sender", "receiver"}),
)


def as_type(title: str) -> str:
    """``cell_line`` for ``Cell Line``, so that files which spell a header otherwise agree."""
    return "_".join(re.findall(r"[^\W_]+", title.casefold()))


def given_types(member_type: str | Sequence[str], count: int) -> list[str]:
    types = [member_type] * count if isinstance(member_type, str) else list(member_type)
    if len(types) != count or not all(isinstance(t, str) and t and ":" not in t for t in types):
        raise InputError(
            Option("member_type", member_type),
            f" does not fit {count} member columns: give a word for each, or one for all",
        )
    return types


def types_by_header(sheet: Sheet, columns: list[int], names: list[pa.Array]) -> list[str]:
    """A type per header, and one for headers that differ only in a counter.

    The ``names`` in each column can only raise a doubt, so all files with these headers agree.
    """
    if not sheet.header or not all(as_type(sheet.header[column]) for column in columns):
        problem = f"{sheet.source} has no header to tell each member column's type. Pass "
        raise InputError(problem, Option("member_type"), " with one for each")
    titles = [sheet.title(column) for column in columns]
    stems = [as_type(_COUNTER.sub("", title)) for title in titles]
    counts = Counter(stems)
    types = [stem if counts[stem] > 1 else as_type(title) for stem, title in zip(stems, titles)]
    words = [own.filter(pc.match_substring_regex(own, r"[^\d.\-]")) for own in names]
    for first, second in combinations(range(len(columns)), 2):
        if types[first] == types[second]:
            are_numbers = any(len(names[i]) and not len(words[i]) for i in (first, second))
            is_open = are_numbers or _SAYS_NO_TYPE.fullmatch(types[first]) is not None
        else:
            is_open = {types[first], types[second]} in _TWO_ENDS
            is_open = is_open or pc.any(pc.is_in(words[first], words[second])).as_py()
        if is_open:
            raise _question(sheet.source, titles, types, first, second)
    return types


def _question(
    source: str, titles: list[str], types: list[str], first: int, second: int
) -> InputError:
    shared = types[first] or "node"
    together = [shared if own in (types[first], types[second]) else own for own in types]
    apart = list(map(as_type, titles))
    return InputError(
        f"{source}: columns {titles[first]!r} and {titles[second]!r} may hold one type of node, "
        "or two. If a name in both is one node, pass ",
        *(Option("member_type", together), ". If it is two, pass ", Option("member_type", apart)),
    )
