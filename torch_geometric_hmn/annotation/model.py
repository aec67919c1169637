"""A fitted HoMCat that knows its terms, categories and kinds of edge by name."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

from torch_geometric_hmn.annotation.layout import LAYOUT, Fitted
from torch_geometric_hmn.annotation.nodes import PreparedNetwork, prepare, with_categories
from torch_geometric_hmn.annotation.same_nodes import label_pattern
from torch_geometric_hmn.annotation.tables import call_table
from torch_geometric_hmn.estimator.base import Estimator, learned
from torch_geometric_hmn.estimator.inputs import NodeChoice, chosen_nodes, expect
from torch_geometric_hmn.hopfield.calibration import fit_curves
from torch_geometric_hmn.hopfield.calls import Calls, Listing, find_calls
from torch_geometric_hmn.hopfield.figures import Figures
from torch_geometric_hmn.hopfield.probability import NUM_FOLDS
from torch_geometric_hmn.hopfield.projection import draw_seed
from torch_geometric_hmn.hopfield.settings import Settings
from torch_geometric_hmn.hopfield.solver import Parameters, Solver
from torch_geometric_hmn.hopfield.sparse_labels import SparseLabels
from torch_geometric_hmn.hopfield.validation import validate
from torch_geometric_hmn.io import Categories, Terms
from torch_geometric_hmn.io.biology.terms import membership
from torch_geometric_hmn.io.tables.joining import node_names
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.utils.devices import on_cpu
from torch_geometric_hmn.utils.numbering import are_numbered
from torch_geometric_hmn.utils.options import Option, OptionError
from torch_geometric_hmn.utils.text import format_table

# A predictable class has at least this F-score, and beats chance at this level.
MIN_F_SCORE, SIGNIFICANCE = 0.1, 0.01


class Run(NamedTuple):
    """What a fit finds beside the model."""

    figures: Figures
    calls: Calls
    category: np.ndarray
    solver: Solver
    folds: np.ndarray


class AnnotationModel(Estimator[Fitted]):
    """HoMCat on named nodes and terms. :func:`annotate` fits one, and gives its tables too.

    A saved model holds the fit's node names and labels.

    Args:
        seed: Of the folds and the order of updates.
        method: As for :class:`HopfieldMultiCategory`.
        folds: Of the cross-validation, which also calibrates the probabilities.
        device: It computes on the CPU, whatever this says.
        progress: Show progress bars.
    """

    _layout = LAYOUT

    terms: Terms = learned("terms", "The classes, nodes and labels of the fit.")
    category_names: list[str] = learned("category_names", "That of each column of parameters.")
    kind_names: list[str] = learned("kind_names", "The kinds of edge.")
    parameters: Parameters = learned("parameters", "A row per class.")
    curves: np.ndarray = learned("curves", "Per class, from scores to log-odds.")
    f_score: np.ndarray = learned("f_score", "Per class, as cross-validated.")
    predictable: np.ndarray = learned("predictable", "Per class, whether it is listed by default.")
    pattern_strength: float = learned(
        "pattern_strength", "How far neighbours' classes were from chance, or 0 if unknown."
    )

    def __init__(
        self,
        seed: int = 0,
        *,
        method: str = "walks",
        folds: int = 5,
        device: torch.device | str | None = None,
        progress: bool | None = None,
    ) -> None:
        self.method, self.folds = method, folds
        super().__init__(seed, device=device, progress=progress)

    def _check_settings(self) -> None:
        super()._check_settings()
        Settings.usual(self.method).check()

    def fit(self, network: Data, terms: Terms, categories: Categories | None = None) -> Self:
        """Cross-validates every class, and fits it on all labels. See :func:`annotate`."""
        self._fit(network, terms, categories, Listing())
        return self

    @on_cpu
    def _fit(
        self, network: Data, terms: Terms, categories: Categories | None, listing: Listing
    ) -> Run:
        _check_types(network, terms, categories)
        labels = terms.labels
        if (universal := labels.sizes == labels.num_labelled).all():
            raise OptionError(
                "every labelled node is in every class, so there are no negatives: label some "
                "nodes otherwise, or read the labels with ",
                Option("unlisted", "negative"),
            )
        fold_of = labels.folds(self.folds, draw_seed(torch.Generator().manual_seed(int(self.seed))))
        terms = with_categories(terms, categories)
        graph = prepare(network, terms)
        solver = self._solver(graph, self._settings())

        figures, counts = validate(solver, labels, fold_of)
        curves = fit_curves(counts, labels.sizes)
        predictable = universal | (figures.f_score >= MIN_F_SCORE) & (
            figures.p_value < SIGNIFICANCE
        )
        parameters, calls = find_calls(
            solver,
            labels,
            parents=terms.parents,
            curves=curves,
            predictable=predictable,
            listing=listing,
        )
        pattern = label_pattern(labels, np.flatnonzero(predictable), array(network.edge_index))
        fitted = Fitted(
            terms=terms,
            category_names=graph.category_names,
            kind_names=graph.kind_names,
            parameters=parameters,
            curves=curves,
            f_score=figures.f_score,
            predictable=predictable,
            pattern_strength=pattern.strength,
        )
        self._keep(fitted)
        return Run(figures, calls, graph.category, solver, fold_of)

    @on_cpu
    def score(self, network: Data, terms: Terms, mask: NodeChoice | None = None) -> float:
        """The mean AUPRC of the classes on some nodes, whose labels are hidden to rank them.

        Args:
            network: As for :meth:`predict`.
            terms: The labels of those nodes, and of others to predict from.
            mask: Those nodes. By default, all labelled ones that the fit had no label for.
        """
        _check_types(network, terms, None)
        terms, hidden = self._aligned(terms), self._unseen(network)
        if mask is not None:
            hidden = np.isin(np.arange(len(hidden)), chosen_nodes(network, mask))
        scored = terms.labels.positives[np.flatnonzero(hidden)].sum(0) > 0
        if not scored.any():
            raise ValueError("No node to score has a class of the fit. Pass such nodes as 'mask'.")
        graph = prepare(network, terms, self.kind_names)
        solver, parameters = self._solver(graph, self._fitted_settings), self._parameters_for(graph)
        figures, _ = validate(solver, terms.labels, np.where(hidden, 0, -1), parameters)
        return float(figures.auprc[scored].mean())

    def report(self) -> str:
        """Each class's cross-validated F-score, as text."""
        terms = self.terms
        columns = terms.class_names, terms.labels.sizes, self.f_score, self.predictable
        rows = [
            [name, f"{size:,}", f"{f:.3f}", "yes" if listed else "no"]
            for name, size, f, listed in zip(*columns)
        ]
        summary = (
            f"Validation: {self.predictable.sum():,} of {len(rows):,} classes are predictable."
        )
        return f"{summary}\n\n{format_table(['class', 'positives', 'F', 'predictable'], rows)}"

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
        _check_types(network, terms, categories)
        terms = self._carried_over(network) if terms is None else self._aligned(terms)
        terms, labels = with_categories(terms, categories), terms.labels
        if len(self.category_names) > 1 and not terms.category_names:
            warnings.warn("The fit had categories, and these nodes have none", stacklevel=3)
        graph = prepare(network, terms, self.kind_names)
        solver = self._solver(graph, self._fitted_settings, progress)
        parameters, curves = self._parameters_for(graph), self.curves

        folds = np.where(self._unseen(network), labels.folds(NUM_FOLDS, solver.seed), -1)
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

    def _solver(
        self, graph: PreparedNetwork, settings: dict[str, Any], progress: bool = False
    ) -> Solver:
        method, seed = Settings.usual(settings["method"]), int(settings["seed"]) % 2**63
        return Solver(graph.problem, method, seed, progress or bool(self.progress))

    def _former_ids(self, network: Data) -> np.ndarray:
        return pd.Index(self.terms.node_names).get_indexer(node_names(network))

    def _unseen(self, network: Data) -> np.ndarray:
        """The nodes that the fit had no label for."""
        before = self._former_ids(network)
        return ~(self.terms.labels.labelled[before] & (before >= 0))

    def _carried_over(self, network: Data) -> Terms:
        """The fit's labels, symbols and categories at the nodes of the same names."""
        before = self._former_ids(network)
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


def _check_types(network: Data, terms: Terms | None, categories: Categories | None) -> None:
    expect(network, Data, "a network", "read_edges")
    expect(terms, Terms | None, "terms", "read_terms")
    expect(categories, Categories | None, "categories", "read_categories")
