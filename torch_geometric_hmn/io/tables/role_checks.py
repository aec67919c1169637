"""Asks where a column that nothing names would be taken for the wrong thing."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io.files import ColumnError
from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.io.tables.header import key
from torch_geometric_hmn.io.tables.sheet import Sheet
from torch_geometric_hmn.utils.options import Option

_FRACTION = "^[<>+\N{MINUS SIGN}-]?" + r"(\d*\.\d*[1-9]\d*|0,\d+|[\d.,]+[eE][+-]\d+)%?$"
_WITH_A_COMMA = r"|^[+-]?\d+,\d+$"  # a list of two, unless the file has decimal commas
_CODE_OR_LIST = r"^0\d|\d\.\d+\.\d|,.*,"  # such as the classes 01.04 and 2.7.1
_HEADER_OF_CODES = re.compile(r"(?i)(^|[\W_])(id|code|icd\d*|arxiv|version|section)$")
_COLLECTION = re.compile(
    "(reaction|rxn|pathway|subsystem|complex|geneset|set|group|cluster|module|team|committee|"
    "basket|order|transaction|invoice|recipe|playlist)(e?s)?(id|name|no|number)?"
)
_TERM = re.compile("(go|term|goterm)(id|name)?")  # a collection of genes, but a word in a text


def ask_about_measurements(sheet: Sheet, role: str, names: pa.Array) -> None:
    """Raises if the names are numbers with fractions, such as p-values."""
    if _HEADER_OF_CODES.search(sheet.title(sheet.roles[role])):
        return
    head = names[:100].to_pylist()
    if 2 * sum(cells.looks_numeric(name.strip("<>%")) for name in head) <= len(head):
        return
    has_commas = sheet.decimal == "," or (sheet.text is not None and sheet.text.sep == ";")
    is_fraction = pc.match_substring_regex(names, _FRACTION + _WITH_A_COMMA * has_commas)
    has_codes = pc.any(pc.match_substring_regex(names, _CODE_OR_LIST)).as_py()
    if not has_codes and (fraction := cells.first(is_fraction)) is not None:
        raise ColumnError(
            f"{sheet.source}: column {sheet.title(sheet.roles[role])!r} holds measurements such "
            f"as {names[fraction]}, and so no {role}s. If they are names, pass ",
            Option(role, sheet.choice(role)),
        )


def ask_about_order(sheet: Sheet) -> None:
    """Raises if position would make nodes of what has members, as in ``reaction,metabolite``."""
    first, second = (sheet.title(sheet.roles[role]) for role in ("node", "hyperedge"))
    groups_reactions = key(first).startswith(("reaction", "rxn")) and _COLLECTION.match(key(second))
    lists_genes = _TERM.fullmatch(key(first)) and key(second).startswith(("gene", "protein"))
    if lists_genes or (_COLLECTION.fullmatch(key(first)) and not groups_reactions):
        raise ColumnError(
            f"{sheet.source}: {first!r} comes first, where the nodes usually are. Pass ",
            *(Option("hyperedge", sheet.choice("node")), " if it holds the hyperedges, or "),
            *(Option("node", sheet.choice("node")), " if it holds the nodes"),
        )
