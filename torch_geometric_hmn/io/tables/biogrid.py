"""BioGRID's tables, in which a symbol may be missing, or be that of several genes."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.io.tables.header import key
from torch_geometric_hmn.io.tables.sheet import Sheet
from torch_geometric_hmn.utils.options import Option

_ABSENT = ("-", "N/A")
_NAMES = ("Official Symbol", "Systematic Name", "Entrez Gene")
# What else tells genes apart: the prefix that it gets in a name, and its headers in each version.
_DETAILS = {
    "taxon:": ("Organism ID Interactor {}", "Organism Interactor {}", "ORGANISM_{}_ID"),
    "": ("Systematic Name Interactor {}", "INTERACTOR_{}"),
    "BioGRID:": ("BioGRID ID Interactor {}",),
    "Entrez:": ("Entrez Gene Interactor {}",),
}


def name_genes_apart(sheet: Sheet) -> None:
    """Gives each gene of a BioGRID table a name of its own. Other tables stay as they are."""
    column_of = {key(title): i for i, title in enumerate(sheet.header or ())}
    ends = [sheet.roles["source"], sheet.roles["target"]]
    sides = [_side(sheet.title(end)) for end in ends]
    if not all(sides):
        return
    parts = {"name": ends}
    for prefix, titles in _DETAILS.items():
        for title in titles:
            keys = [key(title.format(side)) for side in sides]
            if all(name in column_of for name in keys):
                parts[prefix] = [column_of[name] for name in keys]
    columns = [_stacked(sheet, pair) for pair in parts.values()]
    ids, distinct = cells.to_ids(pc.binary_join_element_wise(*columns, "\t"))
    rows = cells.first_rows(ids, len(distinct))
    details = {part: column.take(rows).to_pylist() for part, column in zip(parts, columns)}
    names = _distinct_names(details.pop("name"), details)
    if None in names and sheet.missing is None:
        row = rows[names.index(None)] % len(sheet)
        problem = "a gene has no symbol and no id: fill one in, or leave such rows out with "
        raise sheet.error(row, problem, Option("missing", "-"))
    named = pa.array(names, pa.string()).fill_null("-")
    for end, own in zip(ends, ids.reshape(2, -1)):
        sheet.columns[end] = pa.chunked_array([named.take(own)])


def _side(title: str) -> str | None:
    """``A`` or ``B``, if the column holds that interactor's names."""
    stem, side = key(title)[:-1].removesuffix("interactor"), key(title)[-1:]
    return side if stem in map(key, _NAMES) and side in ("a", "b") else None


def _stacked(sheet: Sheet, pair: list[int]) -> pa.ChunkedArray:
    chunks = [chunk for i in pair for chunk in sheet.columns[i].cast(pa.string()).chunks]
    return pc.utf8_trim_whitespace(pa.chunked_array(chunks).fill_null(""))


def _distinct_names(symbols: list[str], details: dict[str, list[str]]) -> list[str | None]:
    """A missing symbol gives way to an id. A shared one gets the details that differ."""
    names = [None if symbol in _ABSENT else symbol for symbol in symbols]
    for prefix, values in details.items():
        if prefix != "taxon:":
            ids = [None if value in (*_ABSENT, "") else prefix + value for value in values]
            names = [id if name is None else name for name, id in zip(names, ids)]
    for prefix, values in details.items():
        variants = Counter(name for name, _ in set(zip(names, values)))
        names = [
            f"{name} ({prefix}{value})" if name and variants[name] > 1 else name
            for name, value in zip(names, values)
        ]
    return names
