"""Reduces any node features to a few dense columns."""

from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import names_of
from torch_geometric_hmn.estimator.scaling import Scaling, align_features, as_scipy
from torch_geometric_hmn.kernels.arrays import array

_WIDTH = 64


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
    def fit(data: IncidenceData) -> "Components":
        from sklearn.utils.extmath import randomized_svd

        align_features(data, fitted=None)
        scaling = Scaling.fit(data, weigh_categories=False)
        x = scaling.apply(data)
        matrix = array(x) if isinstance(x, Tensor) else as_scipy(x)
        found = randomized_svd(matrix, min(_WIDTH, *matrix.shape), random_state=0)[2]
        basis = torch.from_numpy(found.T.copy())
        return Components(scaling, basis, (x @ basis).mean(0), names_of(data, "feature_names"))

    def apply(self, data: IncidenceData) -> Tensor:
        align_features(data, self.names)
        return self.scaling.apply(data) @ self.basis - self.center
