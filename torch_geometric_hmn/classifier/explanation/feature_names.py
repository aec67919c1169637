"""From the columns that a model reads back to the columns and hyperedges that its user gave."""

import numpy as np
from scipy.sparse import csr_array

from torch_geometric_hmn.classifier.layout import Fitted
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.estimator.scaling import checked_features
from torch_geometric_hmn.io.tables.categories import EMPTY, category_columns
from torch_geometric_hmn.kernels.arrays import array


def to_hyperedges(fitted: Fitted, data: IncidenceData) -> csr_array:
    """``[features, M]``, 0/1, for a model whose features are the hyperedges."""
    assert fitted.scaling.columns is not None
    former, read = array(fitted.memory.hyperedge_ids(data)), array(fitted.scaling.columns) // 2
    current = np.full(fitted.memory.num_hyperedges + 1, -1)
    current[former] = np.arange(len(former))
    return _gathering(current[read], len(former))


class GivenColumns:
    """A column of categories is one column, whose effect is that of all its 0/1 features."""

    def __init__(self, fitted: Fitted, data: IncidenceData) -> None:
        scaling, x = fitted.scaling, checked_features(data)
        width = x.size(1)
        self.names = fitted.feature_names or [f"x[{i}]" for i in range(width)]
        self.values_of: dict[int, list[int]] = {}
        if scaling.columns is not None:  # a bag of words, which may be too wide to be dense
            entries = x.to_sparse_coo().coalesce()
            self.x = csr_array((array(entries.values()), tuple(array(entries.indices()))), x.shape)
            self.gathering = _gathering(array(scaling.columns), width)
            return
        self.x = array(x.to_dense())
        column, position = np.arange(width), {name: i for i, name in enumerate(self.names)}
        for title, values in category_columns(x, self.names).items():
            column[values] = position.get(title, values[0])  # stray words go with their numbers
            self.values_of[column[values[0]]] = values
        gaps = [] if scaling.mixed is None else scaling.mixed.gaps.tolist()
        self.gathering = _gathering(np.append(column, column[gaps]), width)

    def described(self, nodes: np.ndarray, columns: np.ndarray) -> tuple[list[str], list[str]]:
        """The name and the value of these cells."""
        names, details, x = [], [], self.x
        for node, column, value in zip(
            nodes, columns, np.ravel(x[nodes, columns]) if len(nodes) else ()
        ):
            name, detail = self.names[column], EMPTY if np.isnan(value) else f"{value:.4g}"
            if values := self.values_of.get(column):
                if (held := x[node, values]).any():
                    name, detail = self.names[values[held.argmax()]], ""
                elif column in values:
                    name, detail = name.partition("=")[0], "none of the fitted values"
            names.append(name)
            details.append(detail)
        return names, details


def _gathering(target: np.ndarray, count: int) -> csr_array:
    """The matrix that adds each column into its ``target``, unless that is -1."""
    kept = np.flatnonzero(target >= 0)
    return csr_array((np.ones(len(kept), np.float32), (kept, target[kept])), (len(target), count))
