"""Labels of many classes, such as GO terms, kept sparse and with what is known of each."""

import os
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Unpack

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import ArrayLike

from torch_geometric_hmn.hopfield.sparse_labels import SparseLabels
from torch_geometric_hmn.io.biology.gene_list import LabelOptions, read_gene_list
from torch_geometric_hmn.io.biology.networks import stem_of
from torch_geometric_hmn.io.biology.obo import Ontology, read_obo
from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables.joining import Nodes, node_names
from torch_geometric_hmn.io.tables.node_tables import read_label_pairs
from torch_geometric_hmn.io.tables.sheet import Table
from torch_geometric_hmn.utils.options import Option
from torch_geometric_hmn.utils.paths import PathLike

MissingTerms = Literal["error", "keep", "drop"]
Unlisted = Literal["unlabelled", "negative"]
# Annotations that are a little newer than the ontology lack up to this share of their terms in it.
_FEW_MISSING = 0.02


@dataclass(frozen=True, eq=False, repr=False)
class Terms:
    """Classes and their nodes. A name or symbol that no file gave is empty.

    Attributes:
        labels: The positives and the labelled nodes of each class.
        class_names: The id of each class, such as ``GO:0006412``.
        term_names: Its name in the ontology.
        parents: Its direct parents, by position.
        node_names: The name of each node.
        symbols: Its gene symbol.
        category: Its taxon, as a position in ``category_names``, or -1.
        category_names: Each taxon, such as ``taxon:7227``.
        are_lists: Whether only positives were given, so that all other nodes stand in as negatives.
    """

    labels: SparseLabels
    class_names: list[str]
    term_names: list[str]
    parents: list[list[int]]
    node_names: list[str]
    symbols: list[str]
    category: np.ndarray
    category_names: list[str]
    are_lists: bool = False

    def as_lists(self) -> "Terms":
        """With every node that lacks a class as a negative of it."""
        masks = np.ones_like(self.labels.masks)
        return replace(self, labels=replace(self.labels, masks=masks), are_lists=True)

    def position(self, name: str) -> int:
        """Of the class with this id or name."""
        for names in (self.class_names, self.term_names):
            if name and name in names:
                return names.index(name)
        raise ValueError(f"there is no class {name!r}: use one such as {self.class_names[0]!r}")


def read_terms(
    table: Table | Collection[str],
    nodes: Nodes,
    *,
    ontology: Ontology | PathLike | None = None,
    missing_terms: MissingTerms = "error",
    min_positives: int = 1,
    unlisted: Unlisted = "unlabelled",
    **options: Unpack[LabelOptions],
) -> Terms:
    """Reads a table with a row per (node, class) for :func:`~annotation.annotate`.

    A node with any class is a negative of the others. ``options`` are those of
    :func:`read_labels`, and the other arguments those of :func:`read_gaf_terms`.

    A plain list of names, in a file or in Python, is one class; so is a table with
    ``label=False``. Its names that are no node are left out with a warning.
    """
    names = node_names(nodes)
    positives, classes = _read_positives(table, names, options)
    return collect_terms(
        [positives],
        classes,
        names,
        ontology=ontology,
        missing_terms=missing_terms,
        min_positives=min_positives,
        unlisted=unlisted,
    )


def _read_positives(
    table: Table | Collection[str], names: list[str], options: LabelOptions
) -> tuple[scipy.sparse.csr_array, list[str]]:
    if isinstance(table, pd.Series) and _only_counts(table.index, names):
        table = table.tolist()
    if not isinstance(table, str | os.PathLike | pd.DataFrame | pd.Series | Mapping):
        table = pd.DataFrame({"node": sorted(map(str, table))})
    try:
        node_ids, class_ids, classes = read_label_pairs(table, names, **options)
    except InputError:
        if (members := read_gene_list(table, names, options)) is None:
            raise
        name = stem_of(table) if isinstance(table, str | os.PathLike) else "list"
        return membership(members, 0 * members, (len(names), 1)), [name]
    return membership(node_ids.numpy(), class_ids.numpy(), (len(names), len(classes))), classes


def _only_counts(index: pd.Index, names: list[str]) -> bool:
    """Whether it counts the rows, and cannot mean nodes."""
    is_counter = index.name is None and pd.api.types.is_integer_dtype(index)
    return is_counter and set(names).isdisjoint(map(str, index))


def membership(
    rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int]
) -> scipy.sparse.csr_array:
    ends = np.asarray(rows, np.int32), np.asarray(columns, np.int32)
    return scipy.sparse.csr_array((np.ones(len(ends[0]), bool), ends), shape)


def collect_terms(
    aspects: Sequence[scipy.sparse.csr_array],
    direct: list[str],
    names: list[str],
    *,
    ontology: Ontology | PathLike | None,
    missing_terms: MissingTerms,
    min_positives: int,
    unlisted: Unlisted,
    remedy: str = "",
) -> Terms:
    """Adds the ancestors and drops rare terms. A node is labelled in an aspect with a term of it.

    Args:
        aspects: Per aspect, booleans ``[nodes, direct]``.
        direct: The terms as the files have them.
        names: The nodes.
        ontology: This and the next three are as in :func:`read_gaf_terms`.
        missing_terms: What to do with terms that the ontology lacks.
        min_positives: Leave out smaller terms.
        unlisted: What a node without terms is.
        remedy: What else would give larger terms.
    """
    for name, value, allowed in (
        ("missing_terms", missing_terms, ("error", "keep", "drop")),
        ("unlisted", unlisted, ("unlabelled", "negative")),
    ):
        if value not in allowed:
            raise InputError(f"{name} is {value!r}: use one of {allowed}")
    used = np.unique(np.concatenate([np.zeros(0, int), *(part.indices for part in aspects)]))
    if ontology is None:
        ontology, terms = Ontology({}, {}, {}, frozenset()), direct
        implies = membership(used, used, (len(direct), len(direct)))
    else:
        ontology = ontology if isinstance(ontology, Ontology) else read_obo(ontology)
        dropped = _missing(ontology, [direct[i] for i in used], missing_terms)
        lineages = {i: ontology.lineage(direct[i]) for i in used if direct[i] not in dropped}
        terms = sorted(set().union(*lineages.values()))
        column = {term: i for i, term in enumerate(terms)}
        rows = np.repeat(list(lineages), list(map(len, lineages.values())))
        columns = [column[term] for lineage in lineages.values() for term in lineage]
        implies = membership(rows, columns, (len(direct), len(terms)))

    implied = [part @ implies for part in aspects]
    positives = sum(implied, membership([], [], (len(names), len(terms)))).tocsc()
    kept = np.flatnonzero(np.diff(positives.indptr) >= max(min_positives, 1))
    if not len(kept):
        if not positives.nnz:
            raise InputError(f"no GO term is left on any node: {remedy}check the ontology")
        raise InputError(
            f"no class has {min_positives} positives: {remedy}lower ", Option("min_positives")
        )
    terms = [terms[i] for i in kept]
    column = {term: i for i, term in enumerate(terms)}
    collected = Terms(
        labels=_with_masks(positives[:, kept], implied, kept),
        class_names=terms,
        term_names=[ontology.names.get(term, "") for term in terms],
        parents=[sorted({column[p] for p in ontology.parents.get(term, ())}) for term in terms],
        node_names=names,
        symbols=[""] * len(names),
        category=np.full(len(names), -1),
        category_names=[],
    )
    return collected.as_lists() if unlisted == "negative" else collected


def _with_masks(
    positives: scipy.sparse.csc_array, implied: list[scipy.sparse.csr_array], kept: np.ndarray
) -> SparseLabels:
    """A term is labelled wherever one of the aspects that it occurs in is."""
    studied = np.stack([np.diff(part.indptr) > 0 for part in implied], axis=1)
    occurs = np.stack([np.isin(kept, part.indices) for part in implied], axis=1)
    patterns, group = np.unique(occurs, axis=0, return_inverse=True)
    return SparseLabels(positives, studied @ patterns.T, group.ravel())


def _missing(ontology: Ontology, terms: Iterable[str], choice: MissingTerms) -> Collection[str]:
    """The terms to drop. One that stays without ancestors makes its nodes negatives of them."""
    terms = list(terms)
    missing = {term for term in terms if term not in ontology}
    if not missing or choice != "error":
        return missing if choice == "drop" else ()
    lack = f"the ontology lacks {len(missing):,} of {len(terms):,} terms, such as {min(missing)}"
    if len(missing) <= _FEW_MISSING * len(terms):
        warnings.warn(f"{lack}, which so have no ancestors. A newer one may help", stacklevel=4)
        return ()
    raise InputError(
        f"{lack}, so their nodes would be negatives of every ancestor: give the whole ontology, "
        "such as go-basic.obo, or pass ",
        *(Option("missing_terms", "drop"), " or ", Option("missing_terms", "keep")),
    )
