"""GO annotation files (GAF 2.x) as labels and categories."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple, TypedDict, Unpack

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from torch_geometric_hmn.io.biology.gaf_rows import (
    ASPECTS,
    Keywords,
    Product,
    RowFilter,
    read_products,
)
from torch_geometric_hmn.io.biology.obo import Ontology
from torch_geometric_hmn.io.biology.terms import (
    MissingTerms,
    Terms,
    Unlisted,
    collect_terms,
    membership,
)
from torch_geometric_hmn.io.files import InputError, check_label_size
from torch_geometric_hmn.io.tables.joining import Nodes, node_names
from torch_geometric_hmn.utils.options import Option
from torch_geometric_hmn.utils.paths import PathLike

_STRING_PREFIX = re.compile(r"^\d+\.(?=.)")  # as in 4932.YFL039C


class Annotations(NamedTuple):
    """GO terms and taxa by node.

    Attributes:
        y: Booleans ``[N, C]``.
        mask: The nodes with a kept annotation in a term's aspect: ``[N]`` if they are the same
            for all terms, and otherwise ``[N, C]``.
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


class _GafOptions(TypedDict, total=False):
    evidence: Keywords | None
    exclude_evidence: Keywords
    qualifiers: Keywords | None
    exclude_qualifiers: Keywords
    aspects: str
    ontology: Ontology | PathLike | None
    missing_terms: MissingTerms
    min_positives: int
    unlisted: Unlisted
    encoding: str


class _Match(NamedTuple):
    node: int
    product: Product
    by_synonym: bool = False


def read_gaf(
    paths: PathLike | Iterable[PathLike], nodes: Nodes | None = None, **options: Unpack[_GafOptions]
) -> Annotations:
    """Reads GO annotations as dense tensors. The arguments are those of :func:`read_gaf_terms`."""
    terms = read_gaf_terms(paths, nodes, **options)
    labels, masks = terms.labels, terms.labels.masks
    check_label_size(
        len(masks), len(labels.group), "drop rare terms with ", Option("min_positives", 10)
    )
    mask = masks[:, 0].copy() if (masks == masks[:, :1]).all() else masks.take(labels.group, 1)
    return Annotations(
        y=torch.from_numpy(labels.positives.toarray(order="C")),
        mask=torch.from_numpy(mask),
        class_names=terms.class_names,
        category=torch.from_numpy(terms.category),
        category_names=terms.category_names,
        node_names=terms.node_names,
    )


def read_gaf_terms(
    paths: PathLike | Iterable[PathLike],
    nodes: Nodes | None = None,
    *,
    evidence: Keywords | None = None,
    exclude_evidence: Keywords = (),
    qualifiers: Keywords | None = None,
    exclude_qualifiers: Keywords = (),
    aspects: str = ASPECTS,
    ontology: Ontology | PathLike | None = None,
    missing_terms: MissingTerms = "error",
    min_positives: int = 1,
    unlisted: Unlisted = "unlabelled",
    encoding: str = "utf-8",
) -> Terms:
    """Reads GO annotations, without those qualified with ``NOT`` or coded ``ND`` (no data).

    Args:
        paths: One file or several, gzipped or not.
        nodes: Data with ``node_names``, or those names. Each file is joined by whichever matches
            most nodes: the object id, ``DB:id``, or the symbol and then any synonym. Its other
            gene products are left out. By default every object id is a node.
        evidence: The evidence codes to keep; ``'experimental'`` stands for all experimental
            ones. All codes by default.
        exclude_evidence: Codes to leave out, such as ``'IEA'``.
        qualifiers: The qualifiers to keep, such as ``'enables,involved_in'``. All by default.
        exclude_qualifiers: Those to leave out. ``'acts_upstream_of'`` stands for all its forms.
        aspects: Which of process (``P``), function (``F``) and component (``C``) to keep.
        ontology: An OBO file or an :class:`Ontology`. Each term then implies its ancestors.
        missing_terms: Whether to ``'keep'`` or ``'drop'`` terms that the ontology lacks. By
            default up to 2% of them are kept with a warning, and more are an error.
        min_positives: Leave out terms with fewer annotated nodes than this.
        unlisted: Whether a node with no term of an aspect is ``'unlabelled'`` there or
            ``'negative'``.
        encoding: The files' encoding.
    """
    rows = RowFilter(
        evidence=evidence,
        exclude_evidence=exclude_evidence,
        qualifiers=qualifiers,
        exclude_qualifiers=exclude_qualifiers,
        aspects=aspects,
    )
    names: list[str] = [] if nodes is None else node_names(nodes)
    ids: dict[str, int] = {}
    columns: dict[str, int] = {}
    matches: list[_Match] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        products = read_products(path, encoding, rows, columns)
        if nodes is None:
            matches += [_Match(ids.setdefault(p.name, len(ids)), p) for p in products]
        else:
            matches += _join(products, names, path)
    names = names or list(ids)
    matches = _unambiguous(matches, names)

    direct = sorted(columns)
    order = np.array([columns[term] for term in direct], int)
    terms = collect_terms(
        [_annotated(matches, aspect, (len(names), len(direct)))[:, order] for aspect in ASPECTS],
        direct,
        names,
        ontology=ontology,
        missing_terms=missing_terms,
        min_positives=min_positives,
        unlisted=unlisted,
        remedy="keep more evidence codes, qualifiers or aspects, or ",
    )
    first = _first_products(matches, names)
    taxa = {taxon: i for i, taxon in enumerate(sorted({p.taxon for p in first.values()}))}
    own = list(map(first.get, range(len(names))))
    return replace(
        terms,
        symbols=[product.symbol if product else "" for product in own],
        category=np.array([taxa[product.taxon] if product else -1 for product in own]),
        category_names=list(taxa),
    )


def _join(products: list[Product], names: list[str], path: PathLike) -> list[_Match]:
    """The matches of the kind of name that reaches most nodes."""
    ways = _ways(products, names)
    if (bare := [_STRING_PREFIX.sub("", name) for name in names]) != names:
        ways += [_one_prefix_per_taxon(way, names) for way in _ways(products, bare)]
    best = max(ways, key=lambda matches: len({match.node for match in matches}))
    if not best:
        raise InputError(
            f"{path} annotates none of the nodes: it has names like {products[0].name!r} and "
            f"{products[0].symbol!r}, not {names[:1]}. Use the same identifiers in both"
        )
    return best


def _ways(products: list[Product], names: list[str]) -> list[list[_Match]]:
    """The matches by object id, by ``DB:id``, and by symbol or synonym."""
    nodes: dict[str, list[int]] = {}
    for node, name in enumerate(names):
        nodes.setdefault(name, []).append(node)
    nodes.pop("", None)

    def by_symbol(product: Product) -> list[_Match]:
        if product.symbol in nodes:  # then a node with one of its synonyms is another gene
            return [_Match(node, product) for node in nodes[product.symbol]]
        synonyms = dict.fromkeys(product.synonyms.split("|"))
        found = (node for name in synonyms for node in nodes.get(name, ()))
        return [_Match(node, product, by_synonym=True) for node in found]

    return [
        [_Match(n, p) for p in products for n in nodes.get(p.name, ())],
        [_Match(n, p) for p in products for n in nodes.get(f"{p.database}:{p.name}", ())],
        [match for product in products for match in by_symbol(product)],
    ]


def _one_prefix_per_taxon(matches: list[_Match], names: list[str]) -> list[_Match]:
    """The prefix is a species, but a GAF may give a strain: take the one that matches most."""
    pairs = [(match.product.taxon, names[match.node].partition(".")[0]) for match in matches]
    commonest = dict(pair for pair, _ in reversed(Counter(pairs).most_common()))
    return [match for match, (taxon, prefix) in zip(matches, pairs) if commonest[taxon] == prefix]


def _unambiguous(matches: list[_Match], names: list[str]) -> list[_Match]:
    """A synonym counts only for a node that no id or symbol names, and no other gene claims."""
    named = {match.node for match in matches if not match.by_synonym}
    genes: dict[int, set[tuple[str, str]]] = {}
    for node, product, _ in matches:
        if node not in named:
            genes.setdefault(node, set()).add((product.taxon, product.symbol or product.name))
    if shared := [names[node] for node, own in genes.items() if len(own) > 1]:
        warnings.warn(
            f"{len(shared):,} nodes, such as {shared[0]!r}, have a synonym of several genes as "
            "their name and stay unlabelled. Name them by object id",
            stacklevel=3,
        )
    return [m for m in matches if not m.by_synonym or len(genes.get(m.node, ())) == 1]


def _annotated(
    matches: list[_Match], aspect: str, shape: tuple[int, int]
) -> scipy.sparse.csr_array:
    terms = [match.product.terms[aspect] for match in matches]
    nodes = np.repeat(np.array([match.node for match in matches], np.int32), list(map(len, terms)))
    return membership(nodes, np.frombuffer(b"".join(terms), np.intc), shape)


def _first_products(matches: list[_Match], names: list[str]) -> dict[int, Product]:
    first: dict[int, Product] = {}
    for node, product, _ in matches:
        if (other := first.setdefault(node, product)).taxon != product.taxon:
            raise InputError(
                f"{product.place}: {names[node]!r} is in {product.taxon} here but in {other.taxon} "
                f"in {other.place}. Name the nodes by object id, which is unique across species"
            )
    return first
