"""A fitted HoMCat that knows its terms, categories and kinds of edge by name."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from torch_geometric.data import Data

from torch_geometric_hmn.annotation.layout import check_layout
from torch_geometric_hmn.annotation.nodes import PreparedNetwork, prepare, with_categories
from torch_geometric_hmn.annotation.same_nodes import label_pattern
from torch_geometric_hmn.annotation.tables import call_table
from torch_geometric_hmn.hopfield.calibration import fit_curves
from torch_geometric_hmn.hopfield.calls import Listing, find_calls
from torch_geometric_hmn.hopfield.probability import NUM_FOLDS
from torch_geometric_hmn.hopfield.settings import Settings
from torch_geometric_hmn.hopfield.solver import Parameters, Solver
from torch_geometric_hmn.hopfield.sparse_labels import SparseLabels
from torch_geometric_hmn.hopfield.validation import validate
from torch_geometric_hmn.io import Categories, Terms
from torch_geometric_hmn.io.biology.terms import membership
from torch_geometric_hmn.io.output.archive import (
    archive_kind,
    read_archive,
    reading_layout,
    write_archive,
)
from torch_geometric_hmn.io.tables.joining import node_names
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.utils.devices import on_cpu
from torch_geometric_hmn.utils.numbering import are_numbered
from torch_geometric_hmn.utils.paths import PathLike

# Users store the names in `save` and `load`. To change one, raise the version.
KIND, VERSION = "HoMCat model", 1


@dataclass(frozen=True, eq=False, repr=False)
class AnnotationModel:
    """What :func:`annotate` learned. It holds the fit's node names and labels too.

    Attributes:
        method: ``"walks"`` or ``"plain"``.
        seed: Of the order of updates.
        terms: The classes, nodes and labels of the fit.
        category_names: The category of each column of the parameters.
        kind_names: The kinds of edge.
        parameters: A row per class.
        curves: Per class, from scores to log-odds.
        f_score: Per class, as cross-validated.
        predictable: Per class, whether its calls are listed by default.
        metadata: Anything that JSON can hold, which is saved with the model.
        pattern_strength: How far neighbours' classes were from chance, or 0 if that is unknown.
    """

    method: str
    seed: int
    terms: Terms
    category_names: list[str]
    kind_names: list[str]
    parameters: Parameters
    curves: np.ndarray
    f_score: np.ndarray
    predictable: np.ndarray
    metadata: dict[str, Any] = field(default_factory=dict)
    pattern_strength: float = 0.0

    @on_cpu
    def predict(
        self,
        network: Data,
        terms: Terms | None = None,
        categories: Categories | None = None,
        *,
        listing: Listing | None = None,
        progress: bool = False,
    ) -> pd.DataFrame:
        """The table of predictions on another network, for the classes of the fit.

        Args:
            network: With the fit's kinds of edge, or some of them.
            terms: What is known of its nodes. By default, what the fit knew of nodes with these
                names. Labelled nodes that are new to the model recalibrate the probabilities.
            categories: Its nodes' categories. One that is new gets the mean of the fitted ones.
            listing: Which nodes to list.
            progress: Show progress bars.
        """
        before = pd.Index(self.terms.node_names).get_indexer(node_names(network))
        terms = self._carried_over(network, before) if terms is None else self._aligned(terms)
        terms, labels = with_categories(terms, categories), terms.labels
        if len(self.category_names) > 1 and not terms.category_names:
            warnings.warn("The fit had categories, and these nodes have none", stacklevel=3)
        graph = prepare(network, terms, self.kind_names)
        solver = Solver(graph.problem, Settings.usual(self.method), self.seed, progress)
        parameters, curves = self._parameters_for(graph), self.curves

        unseen = ~(self.terms.labels.labelled[before] & (before >= 0))
        folds = np.where(unseen, labels.folds(NUM_FOLDS, self.seed), -1)
        if folds.max() >= 0:
            counts = validate(solver, labels, folds, parameters).counts
            curves = fit_curves(counts, labels.sizes, curves)
        _, calls = find_calls(
            solver,
            labels,
            parents=terms.parents,
            curves=curves,
            predictable=self.predictable,
            listing=listing or Listing(),
            parameters=parameters,
        )
        return call_table(calls, terms, graph.category, self.f_score)

    def _carried_over(self, network: Data, before: np.ndarray) -> Terms:
        """The fit's labels, symbols and categories at the nodes of the same names."""
        old, names, found = self.terms, node_names(network), np.flatnonzero(before >= 0)
        moves = membership(found, before[found], (len(names), len(old.node_names)))
        positives = (moves @ old.labels.positives).tocsc()
        if not positives.nnz:
            raise ValueError(
                f"No node is one that the fit had labels for, such as {old.node_names[0]!r}, and "
                "HoMCat predicts from labelled neighbours: give this network's labels too"
            )
        labels = SparseLabels(positives, moves @ old.labels.masks, old.labels.group)
        classes, edges = np.flatnonzero(self.predictable), array(network.edge_index)
        pattern = label_pattern(labels, classes, edges)
        if are_numbered(names) and pattern.lacks(self.pattern_strength):
            raise ValueError(
                f"Nodes such as {names[found[0]]!r} have names that the fit had labels for, but on "
                "this network those labels have no bearing on the edges, so the names may mean "
                "other nodes: give this network's labels too"
            )
        return replace(
            old,
            labels=labels,
            node_names=names,
            symbols=[old.symbols[i] if i >= 0 else "" for i in before],
            category=np.where(before >= 0, old.category[before], -1),
        )

    def _aligned(self, new: Terms) -> Terms:
        """Other labels, in the fit's classes."""
        old, labels = self.terms, new.labels
        column = pd.Index(new.class_names).get_indexer(old.class_names)
        if not len(found := np.flatnonzero(column >= 0)):
            raise ValueError(
                f"The labels have none of the model's classes, such as {old.class_names[0]!r}: "
                "name them alike"
            )
        moves = membership(column[found], found, (len(new.class_names), len(column)))
        # A class that these labels lack has no positives, so its mask plays no part.
        labels = SparseLabels(
            (labels.positives @ moves).tocsc(), labels.masks, labels.group[column]
        )
        for child, parents in enumerate(old.parents):
            for parent in parents:
                if not np.isin(labels.members(child), labels.members(parent)).all():
                    raise ValueError(
                        f"A node has {old.class_names[child]} but not its parent "
                        f"{old.class_names[parent]}: read the labels with the fit's ontology"
                    )
        return replace(
            new,
            labels=labels,
            class_names=old.class_names,
            term_names=old.term_names,
            parents=old.parents,
        )

    def _parameters_for(self, graph: PreparedNetwork) -> Parameters:
        column = pd.Index(self.category_names).get_indexer(graph.category_names)

        def per_category(values: np.ndarray) -> np.ndarray:
            return np.c_[values, values.mean(1)].take(column, axis=1)

        own = self.parameters
        return own._replace(angle=per_category(own.angle), threshold=per_category(own.threshold))

    def save(self, path: PathLike) -> None:
        """Writes one file, which loads without running code."""
        terms, labels = self.terms, self.terms.labels
        arrays = {
            "angle": self.parameters.angle,
            "threshold": self.parameters.threshold,
            "weight": self.parameters.weight,
            "fitted_f_score": self.parameters.f_score,
            "curves": self.curves,
            "f_score": self.f_score,
            "predictable": self.predictable,
            "labels.ptr": labels.positives.indptr,
            "labels.nodes": labels.positives.indices,
            "labels.masks": labels.masks,
            "labels.group": labels.group,
            "node_category": terms.category,
        }
        settings = {
            "method": self.method,
            "seed": self.seed,
            "class_names": terms.class_names,
            "term_names": terms.term_names,
            "parents": terms.parents,
            "node_names": terms.node_names,
            "symbols": terms.symbols,
            "node_category_names": terms.category_names,
            "category_names": self.category_names,
            "kind_names": self.kind_names,
            "metadata": self.metadata,
            "pattern_strength": self.pattern_strength,
        }
        tensors = {name: torch.from_numpy(values) for name, values in arrays.items()}
        write_archive(path, tensors, settings, kind=KIND, version=VERSION)

    @staticmethod
    def is_in(path: PathLike) -> bool:
        """Whether the file says that it holds such a model."""
        return archive_kind(path) == KIND

    @staticmethod
    def load(path: PathLike) -> "AnnotationModel":
        """Reads what :meth:`save` or ``hmn hopfield`` wrote."""
        archive = read_archive(path, kind=KIND, version=VERSION)
        with reading_layout(path):
            check_layout(archive)
            arrays = {name: values.numpy() for name, values in archive.tensors.items()}
            return _assembled(arrays, archive.settings)


def _assembled(arrays: dict[str, np.ndarray], settings: dict[str, Any]) -> AnnotationModel:
    Settings.usual(settings["method"]).check()
    shape = len(settings["node_names"]), len(settings["class_names"])
    members = arrays["labels.nodes"]
    positives = scipy.sparse.csc_array(
        (np.ones(len(members), bool), members, arrays["labels.ptr"]), shape
    )
    return AnnotationModel(
        method=settings["method"],
        seed=int(settings["seed"]),
        terms=Terms(
            labels=SparseLabels(positives, arrays["labels.masks"], arrays["labels.group"]),
            class_names=settings["class_names"],
            term_names=settings["term_names"],
            parents=settings["parents"],
            node_names=settings["node_names"],
            symbols=settings["symbols"],
            category=arrays["node_category"],
            category_names=settings["node_category_names"],
        ),
        category_names=settings["category_names"],
        kind_names=settings["kind_names"],
        parameters=Parameters(
            angle=arrays["angle"],
            threshold=arrays["threshold"],
            weight=arrays["weight"],
            f_score=arrays["fitted_f_score"],
        ),
        curves=arrays["curves"],
        f_score=arrays["f_score"],
        predictable=arrays["predictable"],
        metadata=settings["metadata"],
        pattern_strength=float(settings.get("pattern_strength", 0.0)),  # not in release 0.2.0
    )
