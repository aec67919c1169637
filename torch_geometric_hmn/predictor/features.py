"""Reduces any node features to a few dense columns."""

import copy
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import names_of
from torch_geometric_hmn.estimator.scaling import (
    Scaling,
    align_features,
    as_scipy,
    checked_features,
)
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.operators.member_sets import MemberSets
from torch_geometric_hmn.transforms import hiding

_WIDTH = 64


def honest_features(data: IncidenceData) -> Tensor | None:
    """``x`` with zeros in each column that marks the members of a hyperedge.

    Such a column would give a hidden hyperedge away. If most hyperedges have one, ``x`` is the
    incidence matrix, and is left out.
    """
    if data.x is None:
        return None
    data = copy.copy(data)
    align_features(data, fitted=None)
    x, sets = checked_features(data), MemberSets.of(data.incidence())[0]
    spelled = hiding.spelled_sets(x, sets)
    is_copy = hiding.copied_columns(spelled, sets)
    has_copy = hiding.copied_columns(sets.undirected(), spelled)
    if 2 * has_copy.sum() > (sets.sizes > 1).sum() or is_copy.all():
        return None
    return cast(Tensor, hiding.blanked(x, is_copy))


@dataclass(frozen=True)
class Components:
    """The scaled features' leading components.

    Args:
        scaling: Brings them to rows of about unit length.
        basis: ``[features, width]``.
        center: ``[width]``.
        names: The fitted data's ``feature_names``.
    """

    scaling: Scaling
    basis: Tensor
    center: Tensor
    names: list[str] | None

    @staticmethod
    def fit(data: IncidenceData) -> "Components | None":
        """None if there are no features, or none that could be trusted for a hidden hyperedge."""
        from sklearn.utils.extmath import randomized_svd

        data = copy.copy(data)
        align_features(data, fitted=None)
        data.x = honest_features(data)
        if data.x is None:
            return None
        scaling = Scaling.fit(data, weigh_categories=False)
        x = scaling.apply(data)
        matrix = array(x) if isinstance(x, Tensor) else as_scipy(x)
        found = randomized_svd(matrix, min(_WIDTH, *matrix.shape), random_state=0)[2]
        basis = torch.from_numpy(found.T.copy())
        return Components(scaling, basis, (x @ basis).mean(0), names_of(data, "feature_names"))

    def apply(self, data: IncidenceData) -> Tensor:
        align_features(data, self.names)
        return self.scaling.apply(data) @ self.basis - self.center
