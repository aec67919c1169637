"""Cross-validates every class, fits on all labels, and lists the new positives."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn import plots
from torch_geometric_hmn.annotation.layout import MISSING_SHARE
from torch_geometric_hmn.annotation.model import AnnotationModel
from torch_geometric_hmn.annotation.tables import shown_nodes
from torch_geometric_hmn.hopfield.calls import Listing
from torch_geometric_hmn.hopfield.projection import project
from torch_geometric_hmn.hopfield.solver import Solver
from torch_geometric_hmn.hopfield.validation import hold_out
from torch_geometric_hmn.io import Categories, Features, Terms
from torch_geometric_hmn.utils.devices import on_cpu
from torch_geometric_hmn.utils.paths import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A rare class holds at most this share of the labelled nodes. Fewer positives draw no curve.
_RARE_SHARE, _ENOUGH_POSITIVES = 0.05, 10
_NUM_CURVES, _NUM_NAMED = 6, 8


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The results of :func:`annotate`.

    Attributes:
        model: To save, or to apply to another network.
        classes: A row per class, with its figures pooled over the folds.
        predictions: A row per call, by class and then from the most probable down.
    """

    model: AnnotationModel
    classes: pd.DataFrame
    predictions: pd.DataFrame
    _solver: Solver
    _folds: np.ndarray

    @property
    def sources(self) -> pd.DataFrame:
        """A row per network, kind of edge or table of features, with what it is worth.

        It takes cross-validations of its own, which run when it is first needed.
        """
        return self.model.sources

    def examples(self, count: int = _NUM_CURVES) -> np.ndarray:
        """Rare, predictable classes at even steps from the best down; others if there are few."""
        table = self.classes
        kept = table["chance"] < 1
        rare, enough = table["chance"] <= _RARE_SHARE, table["positives"] >= _ENOUGH_POSITIVES
        for wanted in (table["auprc"].notna(), table["predictable"], rare, enough):
            if (kept & wanted).sum() >= count:
                kept &= wanted
        lift = (table["auprc"] - table["chance"])[kept]
        ranked = lift.sort_values(ascending=False, kind="stable").index.to_numpy()
        return ranked[np.linspace(0, len(ranked) - 1, min(count, len(ranked))).astype(int)]

    @on_cpu
    def plot_precision_recall(self, path: PathLike | None = None) -> "Figure":
        """The held-out curves of the :meth:`examples`, each with its chance line."""
        shown = self.examples()
        sign = self.model.terms.labels.signs(shown)
        scores = hold_out(self._solver, sign, self._folds[:, None]).scores
        title = f"{len(shown)} of {len(self.classes):,} classes, at even steps from the best down"
        names = list(map(self._title, shown))
        return plots.held_out_curves(sign > 0, scores, names, title=title, path=path)

    @on_cpu
    def plot_projection(self, name: str | None = None, path: PathLike | None = None) -> "Figure":
        """The projection of one class, with its best candidates named.

        Args:
            name: A class's id or name. By default, the best example that has predictions.
            path: Where to save the picture, if anywhere.
        """
        model, terms = self.model, self.model.terms
        if name is None:
            ranked = self.examples()
            index = ranked[np.argmax(self.classes["new_predictions"].to_numpy()[ranked] > 0)]
        else:
            index = terms.position(name)
        solver = self._solver.on(terms.labels.signs([index]))
        projection = project(solver, model.parameters.of(np.array([index])), 0)
        own = self.predictions["node"][self.predictions["class"] == terms.class_names[index]]
        names = shown_nodes(terms)
        best = pd.Index(terms.node_names).get_indexer(own[:_NUM_NAMED])
        titles = [*terms.category_names, "unknown category" if terms.category_names else ""]
        if len(terms.category_names) > 1:  # a panel's title must not state a guess
            known = np.where(terms.category < 0, len(titles) - 1, terms.category)
            projection = projection._replace(category=torch.from_numpy(known))
        return plots.draw_projection(
            projection, self._title(index), titles, {i: names[i] for i in best}, path=path
        )

    def _title(self, index: int) -> str:
        name, term = self.model.terms.class_names[index], self.model.terms.term_names[index]
        return name if term in ("", name) else f"{term} ({name})"


def annotate(
    network: Data,
    terms: Terms,
    categories: Categories | None = None,
    *,
    features: Features | Tensor | None = None,
    method: str = "walks",
    folds: int = 5,
    seed: int = 0,
    missing_share: float = MISSING_SHARE,
    listing: Listing | None = None,
    progress: bool = False,
) -> Study:
    """Runs HoMCat on any number of classes, in memory that follows the labels and the calls.

    Args:
        network: From :func:`io.read_edges` or :func:`io.read_networks`.
        terms: From :func:`io.read_gaf_terms` or :func:`io.read_terms`.
        categories: From :func:`io.read_categories`. By default, the taxa of the terms.
        features: From :func:`io.read_node_features`; or a dense or sparse tensor with a row per
            node. Nodes that have features and no edge are predicted too.
        method: As for :class:`HopfieldMultiCategory`.
        folds: Of the cross-validation, which also calibrates the probabilities.
        seed: Of the folds and the order of updates.
        missing_share: The share of the true annotations that the labels are taken to lack. The
            probabilities of nodes that have other terms rest on it.
        listing: Which nodes to list.
        progress: Show progress bars.
    """
    model = AnnotationModel(
        seed, method=method, folds=folds, missing_share=missing_share, progress=progress
    )
    run = model._fit(network, terms, categories, features, listing or Listing())
    terms, labels, figures = model.terms, model.terms.labels, run.figures
    measurable = labels.sizes > 1  # the fold that hides a lone positive has nothing to rank by
    classes = {
        "class": terms.class_names,
        "term_name": terms.term_names,
        "positives": labels.sizes,
        "f_score": figures.f_score.astype(np.float32),
        "auprc": np.where(measurable, figures.auprc, np.nan).astype(np.float32),
        "auroc": np.where(measurable, figures.auroc, np.nan).astype(np.float32),
        "chance": (labels.sizes / labels.num_labelled).astype(np.float32),
        "predictable": model.predictable,
        "new_predictions": np.bincount(run.calls.label, minlength=len(labels.sizes)),
    }
    predictions = model._table(run.calls, terms, run.category)
    return Study(model, pd.DataFrame(classes), predictions, run.solver, run.folds)
