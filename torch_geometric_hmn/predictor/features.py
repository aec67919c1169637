"""Reduces any node features to a few dense columns."""

from dataclasses import dataclass

import scipy.sparse
import torch
from torch import Tensor

from torch_geometric_hmn.classifier.scaling import Scaling, align_features
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import names_of
from torch_geometric_hmn.kernels.arrays import array

_WIDTH = 64


@dataclass(frozen=True)
class Components:
    """The scaled features' leading components.

    Args:
        scaling: As the classifier's.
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

        scaling = Scaling.fit(data)
        x = scaling.apply(data)
        if isinstance(x, Tensor):
            matrix = array(x)
        else:
            entries = map(array, (x.real, x.pattern.col, x.pattern.ptr))
            matrix = scipy.sparse.csr_array(tuple(entries), shape=(x.size(0), x.size(1)))
        found = randomized_svd(matrix, min(_WIDTH, *matrix.shape), random_state=0)[2]
        basis = torch.from_numpy(found.T.copy())
        return Components(scaling, basis, (x @ basis).mean(0), names_of(data, "feature_names"))

    def apply(self, data: IncidenceData) -> Tensor:
        align_features(data, self.names)
        return self.scaling.apply(data) @ self.basis - self.center
