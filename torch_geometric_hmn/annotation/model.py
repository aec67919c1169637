"""A fitted HoMCat that knows its terms, categories and kinds of edge by name."""

import warnings
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.annotation.layout import LAYOUT, MISSING_SHARE, Fitted
from torch_geometric_hmn.annotation.nodes import (
    PreparedNetwork,
    all_nodes,
    moved_to,
    on_all_nodes,
    prepare,
)
from torch_geometric_hmn.annotation.pattern import label_pattern, unweighted
from torch_geometric_hmn.annotation.report import assumptions, source_summary
from torch_geometric_hmn.annotation.sources import Worth, measure_sources
from torch_geometric_hmn.annotation.tables import call_table
from torch_geometric_hmn.estimator.base import Estimator, learned
from torch_geometric_hmn.estimator.inputs import NodeChoice, chosen_nodes, expect
from torch_geometric_hmn.hopfield.calibration import Curves, fit_curves, fit_missing_curves
from torch_geometric_hmn.hopfield.calls import Calls, Listing, find_calls
from torch_geometric_hmn.hopfield.figures import Figures
from torch_geometric_hmn.hopfield.probability import NUM_FOLDS
from torch_geometric_hmn.hopfield.projection import draw_seed
from torch_geometric_hmn.hopfield.settings import Settings
from torch_geometric_hmn.hopfield.solver import Parameters, Solver
from torch_geometric_hmn.hopfield.sparse_labels import SparseLabels
from torch_geometric_hmn.hopfield.validation import validate
from torch_geometric_hmn.io import Categories, Features, Terms
from torch_geometric_hmn.io.biology.terms import membership
from torch_geometric_hmn.io.tables.joining import node_names
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.utils.devices import on_cpu
from torch_geometric_hmn.utils.numbering import are_numbered
from torch_geometric_hmn.utils.options import Option, OptionError
from torch_geometric_hmn.utils.text import format_table

# How many nodes a class lists at least, and how many a plain list does.
_LEAST_CALLS, _LEAST_FOR_LISTS = 1, 100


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
        missing_share: The share of the true annotations that the labels are taken to lack.
        device: It computes on the CPU, whatever this says.
        progress: Show progress bars.
    """

    _layout = LAYOUT

    terms: Terms = learned("terms", "The classes, nodes and labels of the fit.")
    category_names: list[str] = learned("category_names", "That of each column of parameters.")
    kind_names: list[str] = learned("kind_names", "The kinds of edge.")
    parameters: Parameters = learned("parameters", "A row per class.")
    curves: np.ndarray = learned("curves.unlabelled", "Per class, from scores to log-odds.")
    uses_features: bool = learned("uses_features", "Whether the fit had features.")
    f_score: np.ndarray = learned("f_score", "Per class, as cross-validated.")
    predictable: np.ndarray = learned("predictable", "Per class, whether it ranks above chance.")
    pattern_strength: float = learned(
        "pattern_strength", "How far neighbours' classes were from chance, or 0 if unknown."
    )

    def __init__(
        self,
        seed: int = 0,
        *,
        method: str = "walks",
        folds: int = 5,
        missing_share: float = MISSING_SHARE,
        device: torch.device | str | None = None,
        progress: bool | None = None,
    ) -> None:
        self.method, self.folds, self.missing_share = method, folds, missing_share
        super().__init__(seed, device=device, progress=progress)

    def _check_settings(self) -> None:
        super()._check_settings()
        Settings.usual(self.method).check()
        if not 0 < self.missing_share < 1:
            raise OptionError(
                Option("missing_share", self.missing_share), " is no share: use one between 0 and 1"
            )

    @property
    def sources(self) -> pd.DataFrame:
        """A row per network, kind of edge or table of features, with what it is worth."""
        table = pd.DataFrame(self._fitted.sources, columns=Worth._fields)
        return table.astype(dict.fromkeys(table.select_dtypes(float), np.float32))

    def fit(
        self,
        network: Data,
        terms: Terms,
        categories: Categories | None = None,
        *,
        features: Features | Tensor | None = None,
    ) -> Self:
        """Cross-validates every class, and fits it on all labels. See :func:`annotate`."""
        self._fit(network, terms, categories, features, Listing())
        return self

    @on_cpu
    def _fit(
        self,
        network: Data,
        terms: Terms,
        categories: Categories | None,
        features: Features | Tensor | None,
        listing: Listing,
    ) -> Run:
        features = _checked(network, terms, categories, features)
        terms = _with_negatives(on_all_nodes(network, terms, categories, features))
        labels, missing_share = terms.labels, float(self.missing_share)
        generator = torch.Generator().manual_seed(int(self.seed))
        fold_of = labels.folds(self.folds, draw_seed(generator))
        graph = prepare(network, terms, features)
        solver = Solver(
            graph.problem, Settings.usual(self.method), draw_seed(generator), bool(self.progress)
        )

        figures, counts, clamped_counts = validate(solver, labels, fold_of)
        curves = Curves(
            unlabelled=fit_curves(counts, labels.sizes),
            negative=fit_missing_curves(clamped_counts, labels.sizes, missing_share),
        )
        predictable = figures.beats_chance | (labels.sizes == labels.num_labelled)
        least_calls = _LEAST_FOR_LISTS if terms.are_lists else _LEAST_CALLS
        parameters, calls = find_calls(
            solver,
            labels,
            parents=terms.parents,
            curves=curves,
            listed=predictable | terms.are_lists,
            least_calls=least_calls,
            listing=listing,
        )
        links = unweighted(array(network.edge_index), len(terms.node_names))
        fitted = Fitted(
            terms=terms,
            category_names=graph.category_names,
            kind_names=graph.kind_names,
            parameters=parameters,
            curves=curves,
            f_score=figures.f_score,
            predictable=predictable,
            pattern_strength=label_pattern(labels, np.flatnonzero(predictable), links).strength,
            order_seed=solver.seed,
            uses_features=features is not None,
            least_calls=least_calls,
            missing_share=missing_share,
            measure_sources=partial(
                measure_sources, solver, graph.kind_names, labels, fold_of, figures
            ),
        )
        self._keep(fitted)
        return Run(figures, calls, graph.category, solver, fold_of)

    @on_cpu
    def score(
        self,
        network: Data,
        terms: Terms,
        mask: NodeChoice | None = None,
        *,
        features: Features | Tensor | None = None,
    ) -> float:
        """The mean AUPRC of the classes on some nodes, whose labels are hidden to rank them.

        Args:
            network: As for :meth:`predict`.
            terms: The labels of those nodes, and of others to predict from.
            mask: Those nodes. By default, all labelled ones that the fit had no label for.
            features: As for :meth:`predict`.
        """
        terms, graph = self._prepared(network, terms, None, features)
        hidden = self._unseen(terms.node_names)
        if mask is not None:
            nodes = Data(node_names=terms.node_names, num_nodes=len(hidden))
            hidden = np.isin(np.arange(len(hidden)), chosen_nodes(nodes, mask))
        scored = terms.labels.positives[np.flatnonzero(hidden)].sum(0) > 0
        if not scored.any():
            raise ValueError("No node to score has a class of the fit. Pass such nodes as 'mask'.")
        solver, parameters = self._solver(graph), self._parameters_for(graph)
        figures = validate(solver, terms.labels, np.where(hidden, 0, -1), parameters).figures
        return float(figures.auprc[scored].mean())

    def report(self) -> str:
        """What the probabilities assume, each source's worth and each class's F-score, as text."""
        terms = self.terms
        columns = terms.class_names, terms.labels.sizes, self.f_score, self.predictable
        rows = [
            [name, f"{size:,}", f"{f:.3f}", "yes" if listed else "no"]
            for name, size, f, listed in zip(*columns)
        ]
        summary = (
            f"Validation: {self.predictable.sum():,} of {len(rows):,} classes are predictable."
        )
        classes = format_table(["class", "positives", "F", "predictable"], rows)
        parts = summary, self.assumptions(), source_summary(self.sources), classes
        return "\n\n".join(filter(None, parts))

    def assumptions(self) -> str:
        """What the probabilities assume, as text."""
        return assumptions(self._fitted.missing_share, self.terms.are_lists)

    @on_cpu
    def predict(
        self,
        network: Data,
        terms: Terms | None = None,
        categories: Categories | None = None,
        *,
        features: Features | Tensor | None = None,
        listing: Listing | None = None,
        progress: bool = False,
    ) -> pd.DataFrame:
        """The table of predictions on another network, for the classes of the fit.

        Args:
            network: With the fit's kinds of edge, or some of them.
            terms: What is known of its nodes. By default, what the fit knew of nodes with these
                names. Labelled nodes that are new to the model recalibrate the probabilities.
            categories: Its nodes' categories. One that is new gets the mean of the fitted ones.
            features: Its nodes', if the fit had some. They need not be the same features.
            listing: Which nodes to list.
            progress: Show progress bars.
        """
        terms, graph = self._prepared(network, terms, categories, features)
        if len(self.category_names) > 1 and not terms.category_names:
            warnings.warn("The fit had categories, and these nodes have none", stacklevel=3)
        solver = self._solver(graph, progress)
        parameters, fitted = self._parameters_for(graph), self._fitted
        _, calls = find_calls(
            solver,
            terms.labels,
            parents=terms.parents,
            curves=self._recalibrated(solver, terms, parameters),
            listed=self.predictable | self.terms.are_lists,
            least_calls=fitted.least_calls,
            listing=listing or Listing(),
            parameters=parameters,
        )
        return self._table(calls, terms, graph.category)

    def _table(self, calls: Calls, terms: Terms, category: np.ndarray) -> pd.DataFrame:
        return call_table(calls, terms, category, self.f_score, self._fitted.missing_share)

    def _prepared(
        self,
        network: Data,
        terms: Terms | None,
        categories: Categories | None,
        features: Features | Tensor | None,
    ) -> tuple[Terms, PreparedNetwork]:
        """Another network and its labels, in the fit's classes and kinds of edge."""
        features = _checked(network, terms, categories, features)
        if self.uses_features != (features is not None):
            remedy = "with features: pass " if self.uses_features else "without features: drop "
            raise OptionError(f"The model was fitted {remedy}", Option("features"))
        if terms is None:
            terms = self._carried_over(network, all_nodes(network, features))
        else:
            terms = self._aligned(terms)
        terms = on_all_nodes(network, terms, categories, features)
        return terms, prepare(network, terms, features, self.kind_names)

    def _recalibrated(self, solver: Solver, terms: Terms, parameters: Parameters) -> Curves:
        """The fit's curves, moved by what the labelled nodes that are new to it show."""
        labels, curves, share = terms.labels, self._fitted.curves, self._fitted.missing_share
        folds = np.where(self._unseen(terms.node_names), labels.folds(NUM_FOLDS, solver.seed), -1)
        if folds.max() < 0:
            return curves
        _, counts, clamped_counts = validate(solver, labels, folds, parameters)
        unlabelled = negative = fit_curves(counts, labels.sizes, curves.unlabelled)
        if share is not None:
            negative = fit_missing_curves(clamped_counts, labels.sizes, share, curves.negative)
        return Curves(unlabelled, negative)

    def _solver(self, graph: PreparedNetwork, progress: bool = False) -> Solver:
        method, seed = Settings.usual(self._fitted_settings["method"]), self._fitted.order_seed
        return Solver(graph.problem, method, seed, progress or bool(self.progress))

    def _unseen(self, names: list[str]) -> np.ndarray:
        """The nodes that the fit had no label for."""
        before = pd.Index(self.terms.node_names).get_indexer(names)
        return ~(self.terms.labels.labelled[before] & (before >= 0))

    def _carried_over(self, network: Data, names: list[str]) -> Terms:
        """The fit's terms at these nodes, unless their names seem to mean others."""
        terms = moved_to(self.terms, names)
        if not terms.labels.positives.nnz:
            example = self.terms.node_names[0]
            raise ValueError(
                f"No node is one that the fit had labels for, such as {example!r}, "
                "and HoMCat predicts from labelled neighbours: give this network's labels too"
            )
        if not are_numbered(names):
            return terms
        links = unweighted(array(network.edge_index), len(names))
        pattern = label_pattern(terms.labels, np.flatnonzero(self.predictable), links)
        if pattern.lacks(self.pattern_strength):
            raise ValueError(
                f"Nodes such as {names[terms.labels.labelled.argmax()]!r} have names that the fit "
                "had labels for, but on this network those labels have no bearing on the edges, so "
                "the names may mean other nodes: give this network's labels too"
            )
        return terms

    def _aligned(self, new: Terms) -> Terms:
        """Other labels, in the fit's classes."""
        old = self.terms
        if old.are_lists and not new.labels.has_negatives:
            new = new.as_lists()
        labels = new.labels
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


def _checked(
    network: Data,
    terms: Terms | None,
    categories: Categories | None,
    features: Features | Tensor | None,
) -> Features | None:
    """Checks the types, and gives the features with their nodes' names."""
    expect(network, Data, "a network", "read_edges")
    expect(terms, Terms | None, "terms", "read_terms")
    expect(categories, Categories | None, "categories", "read_categories")
    expect(features, Features | Tensor | None, "features", "read_node_features")
    return Features(features, [], node_names(network)) if isinstance(features, Tensor) else features


def _with_negatives(terms: Terms) -> Terms:
    """If only positives are given, the other nodes stand in as negatives."""
    labels = terms.labels
    if len(labels.sizes) > 1 and labels.sizes.max() == 1:
        warnings.warn(
            "Each class has a single node. If the table is one list with a column of notes or "
            "scores, read it with label=False (--label-column none)",
            stacklevel=5,
        )
    if labels.has_negatives:
        return terms
    if (labels.sizes == len(terms.node_names)).all():
        raise ValueError("Every node is in every class, so none is left to rank: check the labels")
    return terms.as_lists()
