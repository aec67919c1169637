"""What must be hidden with a hyperedge. The split and the predictor both go by these rules."""

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from torch import Tensor

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.operators.checks import MatrixLike, is_matrix, matrix_entries
from torch_geometric_hmn.operators.member_sets import IS_BOTH, MemberSets


def hidden_together(sets: MemberSets) -> np.ndarray:
    """For each set, the first one with the same members, in whatever roles."""
    return sets.undirected().first_copies()


def first_seen(group: np.ndarray, time: np.ndarray) -> np.ndarray:
    """For each set, the earliest time of its group of :func:`hidden_together`."""
    earliest = time.copy()
    np.minimum.at(earliest, group, time)
    return earliest[group]


def time_order(data: IncidenceData, name: str) -> np.ndarray:
    """Each hyperedge's place among the distinct times."""
    given = data.get(name) if name.startswith("hyperedge_") else None
    time = array(given) if isinstance(given, Tensor) else np.asarray(given)
    are_times = time.dtype.kind in "iufM" or pd.api.types.infer_dtype(time.ravel()) in (
        "date",
        "datetime",
    )
    if time.shape != (data.num_hyperedges,) or not are_times or pd.isna(time).any():
        raise ValueError(
            f"'{name}' is not a time for each of the {data.num_hyperedges} hyperedges. Store "
            "numbers or datetime64 values, none of them missing, as 'hyperedge_time'."
        )
    return np.unique(time, return_inverse=True)[1]


def has_columns(x: object) -> bool:
    """Whether the features are a matrix of numbers, as :func:`spelled_sets` needs them."""
    if isinstance(x, np.ndarray):
        return x.ndim == 2 and x.dtype.kind in "biuf"
    return x.dim() == 2 if isinstance(x, Tensor) else is_matrix(x)


def spelled_sets(x: MatrixLike, sets: MemberSets) -> MemberSets:
    """Per column of the features, the nodes at which it is not 0, if they may be one of the sets.

    Where ``x`` is an incidence matrix, as for texts, these are the hyperedges. A column of one
    node or of all tells nothing, and gives an empty set.
    """
    if not is_matrix(x):
        is_filled = array(torch.as_tensor(x) != 0)
        x = is_filled & np.isin(is_filled.sum(0), sets.sizes)  # or dense ones would be listed whole
    index, _, (num_nodes, width) = matrix_entries(x)
    node, column = array(index)
    entries = np.ones(len(node), bool), (column, node)
    columns = scipy.sparse.csr_array(entries, shape=(width, num_nodes))
    roles = np.full(columns.nnz, IS_BOTH)
    found = MemberSets.of_sizes(np.diff(columns.indptr), columns.indices, roles, num_nodes)
    return found.only(((found.sizes > 1) & (found.sizes < num_nodes))[found.owner])


def copied_columns(spelled: MemberSets, sets: MemberSets) -> np.ndarray:
    """Whether each of the :func:`spelled_sets` is one of these sets."""
    return sets.undirected().holds(spelled.keys) & (spelled.sizes > 0)


def blanked(x: MatrixLike, is_blank: np.ndarray) -> MatrixLike:
    """The features with zeros in these columns. A tensor keeps its layout."""
    if not is_blank.any():
        return x
    if not is_matrix(x):
        dense = torch.as_tensor(x)
        return dense.masked_fill(torch.from_numpy(is_blank).to(dense.device), 0)
    index, values, shape = matrix_entries(x)
    values = torch.ones(index.size(1), device=index.device) if values is None else values
    is_kept = ~torch.from_numpy(is_blank).to(index.device)[index[1]]
    kept = torch.sparse_coo_tensor(
        index[:, is_kept], values[is_kept], shape, check_invariants=False
    )
    layout = x.layout if isinstance(x, Tensor) else torch.sparse_coo
    return kept.coalesce().to_sparse(layout=layout)
