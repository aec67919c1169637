"""Predictions, validation figures and clusters, as tables with names."""

from numbers import Integral

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.classifier import HyperMagClassifier
from torch_geometric_hmn.classifier.evaluation import Accuracy, Evaluation
from torch_geometric_hmn.classifier.explanation import tables as explanation
from torch_geometric_hmn.classifier.explanation.explainer import Explainer
from torch_geometric_hmn.classifier.explanation.questions import ClassWording
from torch_geometric_hmn.classifier.node_model import NodeModel
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.ignored import check_some_hyperedge
from torch_geometric_hmn.estimator.inputs import NodeChoice, chosen_nodes
from torch_geometric_hmn.io.tables.joining import hyperedge_names, node_names
from torch_geometric_hmn.operators import (
    HGNNOperator,
    Incidence,
    MagneticOperator,
    Operator,
    Walk,
    cluster_nodes,
    pagerank,
    spectral_clustering,
)
from torch_geometric_hmn.operators.spectral.markers import find_markers
from torch_geometric_hmn.regressor import HyperMagRegressor
from torch_geometric_hmn.regressor.evaluation import NumberEvaluation
from torch_geometric_hmn.regressor.wording import NumberWording
from torch_geometric_hmn.utils.groups import Groups

__all__ = [
    "Accuracy",
    "Evaluation",
    "cluster_table",
    "explanation_table",
    "holdout_report",
    "marker_table",
    "prediction_table",
    "reason_table",
    "validation_report",
    "validation_table",
]


def prediction_table(
    classifier: HyperMagClassifier | HyperMagRegressor, data: Data, known: bool = False
) -> pd.DataFrame:
    """A row per node: ``node``, ``predicted``, its ``probability``, and ``p_NAME`` per class.

    With several labels per node, ``predicted`` lists the classes above 0.5 between bars, and
    there is no ``probability``. Write it with :func:`~torch_geometric_hmn.io.write_csv`.
    ``known=True`` adds the column ``known``, with the labels in ``data.y``; -1 is none.

    For a regressor it has ``predicted``, and the ``low`` and ``high`` end of its 90% interval.
    With several targets, these names end in ``_TARGET``.
    """
    return classifier._table(data, known)


def validation_table(
    classifier: HyperMagClassifier | HyperMagRegressor, data: Data | None = None
) -> pd.DataFrame:
    """A row per class: ``class``, held-out ``nodes``, ``precision``, ``recall``, ``F``, ``AUPRC``.

    Each node is scored by models that were not trained on it. A class with no held-out node has
    no figures. ``data`` is not needed, as the classifier holds those nodes' labels. A regressor
    has a row per target: see :class:`NumberEvaluation`.
    """
    return classifier._validated().table


def validation_report(
    classifier: HyperMagClassifier | HyperMagRegressor, data: Data | None = None
) -> Evaluation | NumberEvaluation:
    """The fit's own cross-validation. ``data`` is not needed, as the model holds the labels.

    The interval is Wilson's, with each node or group counted as half an observation: it also
    teaches the models that score the others, so the figure varies up to twice as much as that of
    independent trials. The interval allows for the classes that could not be validated being all
    wrong or all right, by their share of the labels.
    """
    return classifier._validated()


def holdout_report(
    classifier: HyperMagClassifier | HyperMagRegressor,
    data: Data,
    mask: NodeChoice,
    groups: Groups | None = None,
) -> Evaluation | NumberEvaluation:
    """Like :func:`validation_report`, for the nodes of ``mask``, which the fit did not learn.

    Classes are matched by ``class_names``. One that the model lacks counts as missed.
    """
    return classifier._tested(data, mask, groups)


@torch.inference_mode(False)
def explanation_table(
    model: NodeModel, data: Data, nodes: NodeChoice | str | int, top: int = 5
) -> pd.DataFrame:
    """Why these nodes get their predictions, with a row per reason.

    Beside ``node`` and ``predicted``, a row has the reason's ``kind``, ``name``, ``effect`` and a
    ``detail``. The kinds are ``source``, ``hyperedge``, ``neighbour`` and ``feature``, and the
    strongest ``hyperedge against`` and ``feature against``. Effects are in log-odds, or in the
    target's units. Those of the sources are the model's own terms, and the others are estimates.
    With several targets there is a column ``target`` too.

    Args:
        model: A fitted classifier or regressor.
        data: As for its ``predict``.
        nodes: Names, ids or booleans; or one name or id.
        top: At most so many hyperedges, labelled neighbours and features, each.
    """
    chosen = chosen_nodes(data, [nodes] if isinstance(nodes, str | Integral) else nodes, "nodes")
    if not len(chosen) or top < 1:
        raise ValueError("Choose at least one node in 'nodes', and at least one reason in 'top'.")
    return explanation.in_full(_explainer(model, data), chosen.numpy(), top)


@torch.inference_mode(False)
def reason_table(model: NodeModel, data: Data) -> pd.DataFrame:
    """The short form of :func:`explanation_table`, for every node.

    A row has the ``node``, what is ``predicted``, the source that it was most ``decided_by``, and
    the three ``hyperedges`` and ``features`` that speak most for it.
    """
    return explanation.in_short(_explainer(model, data))


def _explainer(model: NodeModel, data: Data) -> Explainer:
    if isinstance(model, HyperMagRegressor):
        return Explainer(model, data, NumberWording(model._fitted.columns))
    if isinstance(model, HyperMagClassifier):
        return Explainer(model, data, ClassWording(model._fitted))
    raise TypeError(f"This explains a classifier or a regressor, and got a {type(model).__name__}.")


def cluster_table(
    data: Data, num_clusters: int, *, operator: str = "hgnn", seed: int = 0
) -> pd.DataFrame:
    """A row per node: ``node``, ``cluster``, the coordinates ``x`` and ``y``, and ``pagerank``.

    Args:
        data: The hypergraph.
        num_clusters: How many.
        operator: ``"hgnn"`` for HGNN's with the EDVW, or ``"walk"`` for the walk's without a phase.
        seed: On the CPU, the same seed gives the same clusters.
    """
    data = IncidenceData.from_data(data)
    check_some_hyperedge(data)
    incidence = data.incidence()
    if num_clusters > 1 and not _joins_nodes(incidence):
        raise ValueError(
            "no hyperedge joins two nodes, so there is nothing to cluster by: give hyperedges of "
            "several nodes, or check which column was taken for what"
        )
    cluster, coordinates = cluster_nodes(_ties(incidence, operator), num_clusters, seed=seed)
    columns = cluster, *coordinates.t(), pagerank(Walk.from_incidence(incidence))
    named = zip(("cluster", "x", "y", "pagerank"), (c.numpy(force=True) for c in columns))
    return pd.DataFrame({"node": node_names(data), **dict(named)})


def marker_table(
    data: Data, cluster: ArrayLike, *, top: int = 10, operator: str = "hgnn", seed: int = 0
) -> pd.DataFrame:
    """The ``top`` hyperedges that mark each cluster, the strongest first.

    The columns are ``cluster``, ``hyperedge``, its ``members`` in the cluster, and the shares of
    the nodes ``inside`` and ``outside`` the cluster that are in it. There are no rows if the same
    hypergraph, shuffled, falls into clusters as well.

    Args:
        data: The hypergraph.
        cluster: That column of :func:`cluster_table`.
        top: How many per cluster, at most.
        operator: As for :func:`cluster_table`.
        seed: Likewise.
    """
    data, cluster = IncidenceData.from_data(data), np.asarray(cluster)
    if cluster.shape != (data.num_nodes,) or cluster.dtype.kind not in "iu" or cluster.min() < 0:
        raise ValueError(
            f"Give 'cluster' a whole number from 0 for each of {data.num_nodes} nodes."
        )

    def clustered(incidence: Incidence) -> Tensor:
        return spectral_clustering(_ties(incidence, operator), int(cluster.max()) + 1, seed=seed)

    markers = find_markers(data.incidence(), cluster, clustered, seed)
    table = pd.DataFrame(markers._asdict()).groupby("cluster").head(top).reset_index(drop=True)
    return table.assign(hyperedge=np.array(hyperedge_names(data), object)[table.hyperedge])


def _ties(incidence: Incidence, operator: str) -> Operator:
    if operator == "hgnn":
        return HGNNOperator.from_incidence(incidence, reuse=False)
    if operator == "walk":
        return MagneticOperator.from_incidence(incidence, q=0.0)
    raise ValueError(f"'operator' is {operator!r}. Use 'hgnn' or 'walk'.")


def _joins_nodes(incidence: Incidence) -> bool:
    """Whether some hyperedge that is not ignored has two different members."""
    node, hyperedge = incidence.hyperedge_index[:, incidence.is_counted].numpy(force=True)
    _, first, slot = np.unique(hyperedge, return_index=True, return_inverse=True)
    return bool((node != node[first][slot]).any())
