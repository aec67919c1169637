"""The rows of one GO annotation file (GAF 2.x), and which of them to keep."""

from array import array
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from torch_geometric_hmn.io.files import InputError, read_text
from torch_geometric_hmn.io.formats.text_lines import numbered_lines
from torch_geometric_hmn.utils.options import Option
from torch_geometric_hmn.utils.paths import PathLike

Keywords = str | Collection[str]
ASPECTS = "PFC"
EXPERIMENTAL = frozenset(
    {"EXP", "IDA", "IPI", "IMP", "IGI", "IEP", "HTP", "HDA", "HMP", "HGI", "HEP"}
)
_EVIDENCE = EXPERIMENTAL | {
    *("IBA", "IBD", "IKR", "IRD", "ISS", "ISO", "ISA", "ISM", "IGC", "RCA"),
    *("TAS", "NAS", "IC", "ND", "NR", "IEA"),
}
_UPSTREAM = frozenset(
    f"acts_upstream_of{within}{effect}"
    for within in ("", "_or_within")
    for effect in ("", "_positive_effect", "_negative_effect")
)
_QUALIFIERS = _UPSTREAM | {
    *("enables", "contributes_to", "involved_in"),
    *("located_in", "part_of", "is_active_in", "colocalizes_with"),
}
# What a row means by no qualifier, as before GAF 2.2.
_UNQUALIFIED = {"P": "involved_in", "F": "enables", "C": "located_in"}
_NUM_COLUMNS = 15  # the last two of the 17 are optional, and editors trim them


@dataclass(eq=False)
class Product:
    """A gene product, with its kept terms per aspect as positions in a shared list."""

    database: str
    name: str
    symbol: str
    synonyms: str  # between bars
    taxon: str
    place: str
    terms: dict[str, array] = field(default_factory=lambda: {a: array("i") for a in ASPECTS})


class _Choice(NamedTuple):
    wanted: set[str] | None
    excluded: set[str]

    def allows(self, values: set[str]) -> bool:
        return not values & self.excluded and (self.wanted is None or bool(values & self.wanted))


class RowFilter:
    """See :func:`read_gaf`."""

    def __init__(
        self,
        *,
        evidence: Keywords | None,
        exclude_evidence: Keywords,
        qualifiers: Keywords | None,
        exclude_qualifiers: Keywords,
        aspects: str,
    ) -> None:
        self.aspects = set(aspects.upper())
        if not self.aspects or self.aspects - set(ASPECTS):
            raise InputError(
                f"{aspects!r} names no aspects: use P, F or C, as in ", Option("aspects", "PF")
            )
        self.codes = _Choice(
            None if evidence is None else _codes(evidence), _codes(exclude_evidence)
        )
        self.relations = _Choice(
            None if qualifiers is None else _relations(qualifiers), _relations(exclude_qualifiers)
        )

    def keeps(self, qualifier: str, code: str, aspect: str) -> bool:
        relations = set(qualifier.lower().replace("|", " ").split()) or {_UNQUALIFIED[aspect]}
        return (
            aspect in self.aspects
            and code != "ND"
            and "not" not in relations
            and self.codes.allows({code})
            and self.relations.allows(relations)
        )


def _codes(choice: Keywords) -> set[str]:
    return _chosen(choice, _EVIDENCE, "experimental", EXPERIMENTAL, "evidence code")


def _relations(choice: Keywords) -> set[str]:
    return _chosen(choice, _QUALIFIERS, "acts_upstream_of", _UPSTREAM, "qualifier")


def _chosen(
    choice: Keywords, known: frozenset[str], family: str, members: frozenset[str], what: str
) -> set[str]:
    meanings = {name.lower(): {name} for name in known} | {family: set(members)}
    chosen: set[str] = set()
    for name in choice.split(",") if isinstance(choice, str) else choice:
        if name.strip().lower() not in meanings:
            raise InputError(
                f"{name!r} is not a GO {what}: use {family!r} or some of "
                + ", ".join(sorted(known - {family}))
            )
        chosen |= meanings[name.strip().lower()]
    return chosen


def read_products(
    path: PathLike, encoding: str, rows: RowFilter, terms: dict[str, int]
) -> list[Product]:
    """Every product of the file. Terms that are new to ``terms`` join it."""
    products: dict[tuple[str, str], Product] = {}
    keeps = cache(rows.keeps)
    for number, line in numbered_lines(read_text(path, encoding)):
        if line[0] == "!":
            continue
        row = line.split("\t", _NUM_COLUMNS - 1)
        if len(row) < _NUM_COLUMNS or row[4][:3] != "GO:" or row[8] not in _UNQUALIFIED:
            raise InputError(
                f"{path}, line {number}: {line.strip()!r:.60} is not a GAF 2 row, which has 17 "
                "cells between tabs, a GO id in the fifth and P, F or C in the ninth. Correct it "
                "or start it with '!'"
            )
        database, name, symbol, qualifier, term, _, code, _, aspect = row[:9]
        product = products.get((database, name))
        if product is None:
            place = f"{path}, line {number}"
            if not name.strip():
                raise InputError(
                    f"{place}: the object id, in the second cell, is empty, so the row could be "
                    "any gene's. Fill it in or start the row with '!'"
                )
            product = products[database, name] = Product(
                database=database,
                name=name,
                symbol=symbol,
                synonyms=row[10],
                # A second taxon is the other organism of an interaction.
                taxon="taxon:" + row[12].partition("|")[0].rpartition(":")[2].strip(),
                place=place,
            )
        if keeps(qualifier, code, aspect):
            product.terms[aspect].append(terms.setdefault(term, len(terms)))
    if not products:
        raise InputError(f"{path} has no annotations: give a GAF 2 file")
    return list(products.values())
