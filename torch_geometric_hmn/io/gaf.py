"""GO annotation files (GAF 2.x) as labels and categories."""

import io
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from torch_geometric_hmn.io.files import InputError, check_label_size, read_text
from torch_geometric_hmn.io.joining import Nodes, node_names
from torch_geometric_hmn.io.obo import Ontology, read_obo
from torch_geometric_hmn.utils.options import Option
from torch_geometric_hmn.utils.paths import PathLike

EXPERIMENTAL = frozenset(
    {"EXP", "IDA", "IPI", "IMP", "IGI", "IEP", "HTP", "HDA", "HMP", "HGI", "HEP"}
)
_EVIDENCE = EXPERIMENTAL | {
    *("IBA", "IBD", "IKR", "IRD", "ISS", "ISO", "ISA", "ISM", "IGC", "RCA"),
    *("TAS", "NAS", "IC", "ND", "NR", "IEA"),
}
_NUM_COLUMNS = 15  # the last two of the 17 are optional, and editors trim them


class Annotations(NamedTuple):
    """GO terms and taxa by node.

    Attributes:
        y: Booleans ``[N, C]``.
        mask: Nodes with a kept annotation other than ``ND`` (no data), ``[N]``.
        class_names: The GO id of each column of ``y``, sorted.
        category: A taxon id per node, ``[N]``; -1 for a node that no file mentions.
        category_names: Each taxon, such as ``taxon:7227``.
        node_names: The name of each row of ``y``.
    """

    y: Tensor
    mask: Tensor
    class_names: list[str]
    category: Tensor
    category_names: list[str]
    node_names: list[str]


@dataclass
class _Product:
    """A gene product: what it may be called, its taxon, and its kept terms."""

    names: tuple[str, ...]
    taxon: str
    place: str
    terms: set[str] = field(default_factory=set)
    studied: bool = False


def read_gaf(
    paths: PathLike | Iterable[PathLike],
    nodes: Nodes | None = None,
    *,
    evidence: str | Collection[str] | None = None,
    exclude_evidence: str | Collection[str] = (),
    aspects: str = "PFC",
    ontology: Ontology | PathLike | None = None,
    min_positives: int = 1,
    encoding: str = "utf-8",
) -> Annotations:
    """Reads GO annotations, leaving out those qualified with ``NOT``.

    Args:
        paths: One file or several, gzipped or not.
        nodes: Data with ``node_names``, or those names. Each file is joined by whichever of the
            object id, ``DB:id``, the symbol and the first synonym matches most nodes, and its
            other gene products are left out. By default every object id is a node.
        evidence: The evidence codes to keep; ``'experimental'`` stands for all experimental
            ones. All codes by default.
        exclude_evidence: Codes to leave out, such as ``'IEA'``.
        aspects: Which of process (``P``), function (``F``) and component (``C``) to keep.
        ontology: An OBO file or an :class:`Ontology`. Each term then implies its ancestors.
        min_positives: Leave out terms with fewer annotated nodes than this.
        encoding: The files' encoding.
    """
    aspects = aspects.upper()
    if not aspects or set(aspects) - set("PFC"):
        raise InputError(
            f"{aspects!r} names no aspects: use P, F or C, as in ", Option("aspects", "PF")
        )
    wanted = None if evidence is None else _codes(evidence)
    excluded = _codes(exclude_evidence)
    names: list[str] = [] if nodes is None else node_names(nodes)
    ids = {name: i for i, name in enumerate(names)}
    products: list[tuple[int, _Product]] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        found = _read_products(path, encoding, wanted, excluded, aspects)
        if nodes is None:
            products += [(ids.setdefault(p.names[0], len(ids)), p) for p in found]
            continue
        best = max(range(4), key=lambda i: len(ids.keys() & {p.names[i] for p in found}))
        matched = [(ids[p.names[best]], p) for p in found if p.names[best] in ids]
        if not matched:
            raise InputError(
                f"{path} annotates none of the nodes: it has names like {found[0].names[0]!r} and "
                f"{found[0].names[2]!r}, not {names[:1]}. Use the same identifiers in both"
            )
        products += matched
    names = names or list(ids)

    category, taxa = _categories(products, names)
    mask = torch.zeros(len(names), dtype=torch.bool)
    mask[[node for node, product in products if product.studied]] = True
    if ontology is not None and not isinstance(ontology, Ontology):
        ontology = read_obo(ontology)
    y, terms = _label_matrix(products, len(names), ontology, min_positives)
    return Annotations(y, mask, terms, category, taxa, names)


def _codes(choice: str | Collection[str]) -> set[str]:
    codes = {
        code.strip().upper() for code in (choice.split(",") if isinstance(choice, str) else choice)
    }
    if "EXPERIMENTAL" in codes:
        codes = codes - {"EXPERIMENTAL"} | EXPERIMENTAL
    if unknown := codes - _EVIDENCE:
        raise InputError(
            f"{min(unknown)!r} is not a GO evidence code: use 'experimental' or some of "
            + ", ".join(sorted(_EVIDENCE))
        )
    return codes


def _read_products(
    path: PathLike, encoding: str, wanted: set[str] | None, excluded: set[str], aspects: str
) -> list[_Product]:
    products: dict[tuple[str, str], _Product] = {}
    for number, line in enumerate(io.StringIO(read_text(path, encoding), newline=None), 1):
        if line[0] == "!" or line.isspace():
            continue
        row = line.split("\t", _NUM_COLUMNS - 1)
        if len(row) < _NUM_COLUMNS or not row[4].startswith("GO:"):
            raise InputError(
                f"{path}, line {number}: {line.strip()!r:.60} is not a GAF 2 row, which has 17 "
                "cells between tabs and a GO id in the fifth. Correct it or start it with '!'"
            )
        database, name, symbol, qualifier, term, _, code, _, aspect = row[:9]
        product = products.get((database, name))
        if product is None:
            # A second taxon is the other organism of an interaction.
            taxon = "taxon:" + row[12].partition("|")[0].rpartition(":")[2].strip()
            called = (name, f"{database}:{name}", symbol, row[10].partition("|")[0])
            product = products[database, name] = _Product(called, taxon, f"{path}, line {number}")
        if "NOT" in qualifier.upper() and "NOT" in qualifier.upper().replace("|", " ").split():
            continue
        if aspect in aspects and code not in excluded and (wanted is None or code in wanted):
            product.terms.add(term)
            product.studied |= code != "ND"
    if not products:
        raise InputError(f"{path} has no annotations: give a GAF 2 file")
    return list(products.values())


def _categories(products: list[tuple[int, _Product]], names: list[str]) -> tuple[Tensor, list[str]]:
    first: dict[int, _Product] = {}
    for node, product in products:
        if (other := first.setdefault(node, product)).taxon != product.taxon:
            raise InputError(
                f"{product.place}: {names[node]!r} is in {product.taxon} here but in {other.taxon} "
                f"in {other.place}. Name the nodes by object id, which is unique across species"
            )
    taxa = {taxon: i for i, taxon in enumerate(sorted({p.taxon for p in first.values()}))}
    category = [taxa[first[node].taxon] if node in first else -1 for node in range(len(names))]
    return torch.tensor(category, dtype=torch.long), list(taxa)


def _label_matrix(
    products: list[tuple[int, _Product]],
    num_nodes: int,
    ontology: Ontology | None,
    min_positives: int,
) -> tuple[Tensor, list[str]]:
    direct = sorted(set().union(*(product.terms for _, product in products)))
    if (
        ontology
        and direct
        and not any(t in ontology.parents or t in ontology.aliases for t in direct)
    ):
        raise InputError(
            f"the ontology has none of the terms, such as {direct[0]}: give go-basic.obo"
        )
    lineages = [ontology.lineage(term) if ontology else {term} for term in direct]
    terms = sorted(set().union(*lineages))
    annotated = _membership([(n, p.terms) for n, p in products], num_nodes, direct)
    implied = annotated @ _membership(list(enumerate(lineages)), len(direct), terms)
    kept = np.flatnonzero(np.bincount(implied.indices, minlength=len(terms)) >= min_positives)
    if not len(kept):
        raise InputError(
            f"no GO term has {min_positives} or more annotated nodes: keep more evidence codes or "
            "aspects, or ask for fewer positives"
        )
    check_label_size(num_nodes, len(kept), "drop rare terms with ", Option("min_positives", 10))
    return torch.from_numpy(implied[:, kept].toarray()), [terms[i] for i in kept]


def _membership(
    sets: list[tuple[int, set[str]]], num_rows: int, terms: list[str]
) -> scipy.sparse.csr_array:
    column = {term: i for i, term in enumerate(terms)}
    rows = np.repeat([row for row, _ in sets], [len(members) for _, members in sets]).astype(int)
    columns = np.fromiter(map(column.__getitem__, chain.from_iterable(s for _, s in sets)), int)
    return scipy.sparse.csr_array(
        (np.ones(len(rows), bool), (rows, columns)), (num_rows, len(terms))
    )
