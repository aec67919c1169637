"""Brings any features, or the lack of them, to rows of about unit length."""

import logging
from dataclasses import dataclass
from functools import partial
from typing import cast, overload

import pandas as pd
import scipy.sparse
import torch
from torch import Tensor

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import names_of
from torch_geometric_hmn.estimator.file_layout import Array, Field, Maybe, Record, When, number
from torch_geometric_hmn.io.tables.categories import as_fitted, category_columns
from torch_geometric_hmn.io.tables.features import encode_frame
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.segments import sum_by
from torch_geometric_hmn.operators.checks import is_matrix, matrix_entries
from torch_geometric_hmn.operators.sparse_rows import SparseRows

Rows = Tensor | SparseRows
Entries = tuple[Tensor, Tensor, Tensor]

MAX_SPARSE_COLUMNS = 100_000
_SPARSE_BELOW, _SPARSE_FROM_WIDTH = 0.2, 64
_MAX_DEVIATIONS = 6.0
_MANY_CATEGORIES = 3000  # values of all columns together; more are held as a bag of words
_CATEGORY_SCALE = 2**0.5  # two equally common values then weigh as much as a number


@dataclass(frozen=True)
class MixedColumns:
    """Of features with categories or gaps.

    Args:
        gaps: The columns that had a NaN. Each gets a further, 0/1 column that says where.
        variance: That of all scaled columns together.
    """

    gaps: Tensor
    variance: float


@dataclass(frozen=True)
class Scaling:
    """What was learned about the features. It reads no label.

    Mostly-zero features, in whatever layout, are treated as a bag of words. Others are
    standardised. Without features, each node's row of the incidence matrix stands in. It is kept
    and computed on the CPU, as not every device has float64 or sparse layouts.

    Args:
        source: ``"dense"``, ``"sparse"`` or ``"incidence"``.
        width: The number of columns given.
        scale: A factor per kept column.
        center: The mean of each column, if dense.
        columns: The kept columns, ascending, unless dense.
        are_counts: Whether to damp values logarithmically.
        mixed: If dense features have categories or gaps, how those are weighed.
    """

    source: str
    width: int
    scale: Tensor
    center: Tensor | None = None
    columns: Tensor | None = None
    are_counts: bool = False
    mixed: MixedColumns | None = None

    @staticmethod
    def fit(data: IncidenceData, weigh_categories: bool = True) -> "Scaling":
        """Without ``weigh_categories`` they are numbers like others, and a gap is only the mean."""
        if data.x is None:
            entries, width = _incidence_entries(data, None), 2 * data.num_hyperedges
            return _fit_sparse("incidence", entries, data.num_nodes, width)
        x = checked_features(data)
        width = x.size(1)
        names = names_of(data, "feature_names") if weigh_categories else None
        categories = [i for own in category_columns(x, names or []).values() for i in own]
        if _is_bag(x, categories):
            return _fit_sparse("sparse", _entries(x), len(x), width)
        x, mixed = x.to_dense(), None
        gaps = x.isnan().any(0).nonzero().view(-1)
        if is_mixed := weigh_categories and bool(categories or len(gaps)):
            x = _with_gaps_marked(x, gaps)
        deviation, center = _deviation_and_mean(x)
        varies = deviation > 1e-6 * center.abs() * (x.dtype == torch.float32)
        scale = torch.where(varies, 1 / deviation, 0)
        if is_mixed:
            flags = [*categories, *range(width, x.size(1))]
            # Standardised, a column of 200 values would outweigh 199 columns of numbers.
            scale[flags] = _CATEGORY_SCALE * (x[:, flags].sum(0) > 1).to(scale.dtype)
            mixed = MixedColumns(gaps, max(float((scale * deviation).square().sum()), 1.0))
        return Scaling("dense", x.size(1), scale, center, mixed=mixed)

    def apply(self, data: IncidenceData, hyperedge_ids: Tensor | None = None) -> Rows:
        """The features, on the hyperedges' device. ``hyperedge_ids`` are their ids at fit time."""
        device = data.hyperedge_index.device
        if self.source == "incidence":
            return self._bag(_incidence_entries(data, hyperedge_ids), data.num_nodes, device)
        x = None if data.x is None else checked_features(data)
        width = self.width - (0 if self.mixed is None else len(self.mixed.gaps))
        if x is None or x.size(1) != width:
            raise ValueError(
                f"The model was fitted on {width} features, but the data has "
                f"{0 if x is None else x.size(1)}. Give data.x the same columns."
            )
        if self.center is None:
            return self._bag(_entries(x), len(x), device)
        x, variance = x.to_dense(), float(self.width)
        if self.mixed is not None:
            x, variance = _with_gaps_marked(x, self.mixed.gaps), self.mixed.variance
        scores = ((x - self.center) * self.scale).float().nan_to_num_()
        return scores.clamp_(-_MAX_DEVIATIONS, _MAX_DEVIATIONS).div_(variance**0.5).to(device)

    def words(self, x: Rows) -> SparseRows | None:
        """``x`` from :meth:`apply`, if the data's own features are a bag of words."""
        return x if isinstance(x, SparseRows) and self.source == "sparse" else None

    def _bag(self, entries: Entries, num_nodes: int, device: torch.device) -> SparseRows:
        row, column, values = entries
        known = torch.as_tensor(self.columns, device=column.device)
        slot = torch.searchsorted(known, column.contiguous()).clamp_(max=len(known) - 1)
        kept = known[slot] == column
        row, slot, values = row[kept], slot[kept], values[kept].double()
        values = (_damped(values) if self.are_counts else values) * self.scale[slot]
        return unit_rows((row, slot, values), (num_nodes, len(known)), device)


_on_host = partial(Array, convert=Tensor.cpu)
_if_dense = partial(When, "feature_source", "dense")
_WIDTH = partial(Field, "num_features", int)
_COLUMNS = _on_host("features.columns", "long", "features", ids_of="columns", ascending=True)
SCALING = Record(
    Scaling,
    source=Field("feature_source", str, ("dense", "sparse", "incidence").__contains__),
    width=_if_dense(_WIDTH(dim="features"), otherwise=_WIDTH(dim="columns")),
    scale=_on_host("features.scale", "real", "features"),
    center=_if_dense(_on_host("features.center", "real", "features")),
    columns=_if_dense(None, otherwise=_COLUMNS),
    are_counts=Field("features_are_counts", bool),
)
_MIXED = Record(
    MixedColumns,
    gaps=_on_host("features.gaps", "long", "gaps", ids_of="features", ascending=True),
    variance=number("feature_variance", 1),
)
SCALING_OF_MIXED = SCALING.with_parts(mixed=Maybe("features_are_mixed", _MIXED))


def _is_bag(x: Tensor, categories: list[int]) -> bool:
    """Whether the columns beside the categories are many, and mostly 0."""
    filled = x.indices()[1].bincount(minlength=x.size(1)) if x.is_sparse else x.count_nonzero(0)
    filled[categories], width = 0, x.size(1) - len(categories)
    are_words = width > _SPARSE_FROM_WIDTH and int(filled.sum()) < _SPARSE_BELOW * len(x) * width
    return are_words or len(categories) > _MANY_CATEGORIES


def _with_gaps_marked(x: Tensor, gaps: Tensor) -> Tensor:
    return torch.cat([x, x[:, gaps].isnan()], dim=1)


def _deviation_and_mean(x: Tensor) -> tuple[Tensor, Tensor]:
    """Of each column, without its gaps."""
    is_gap = x.isnan()
    if not is_gap.any():
        return torch.std_mean(x, dim=0, correction=0)
    means = x.double().nanmean(0).nan_to_num().to(x.dtype)
    return (x - means).double().square().nanmean(0).sqrt().nan_to_num().to(x.dtype), means


def unit_rows(entries: Entries, shape: tuple[int, int], device: torch.device) -> SparseRows:
    """The matrix of these non-zero entries, each row scaled to length 1."""
    row, column, values = (part.cpu() for part in entries)
    values = values.double()
    values = values * sum_by(values.square(), row, shape[0]).rsqrt()[row]
    pattern, order = Pattern.sorted(row.int().to(device), column.int().to(device), shape)
    return SparseRows(pattern, values.float().to(device)[order])


def standardised(x: Tensor) -> Tensor:
    """Columns of order 1 at mean 0 and deviation 1. Rounding noise stays near 0."""
    deviation, center = torch.std_mean(x, dim=0, correction=0)
    return ((x - center) / deviation.clamp(min=1e-2)).clamp_(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)


def checked_features(data: IncidenceData) -> Tensor:
    """``x`` as a dense or COO matrix of floats, on the CPU. NaN is a gap."""
    x = data.x
    if is_matrix(x):
        index, values, shape = matrix_entries(x)
        values = torch.ones_like(index[0]) if values is None else values
        x = torch.sparse_coo_tensor(
            index.cpu(), values.cpu(), shape, device="cpu", check_invariants=True
        )
        x = x.coalesce()
    x = torch.as_tensor(x, device="cpu").detach()
    x = x.unsqueeze(1) if x.dim() == 1 else x
    if x.dim() != 2 or x.is_complex() or x.size(1) == 0 or len(x) != data.num_nodes:
        raise ValueError(
            f"'x' holds {x.dtype} in shape {list(x.shape)}. Give real numbers in shape "
            f"[{data.num_nodes}, num_features], or None."
        )
    if x.dtype in (torch.int32, torch.int64):  # float32 would merge large neighbours
        values = x.values() if x.is_sparse else x
        x = x.double() if bool((values.abs() > 2**24).any()) else x
    x = x if x.dtype == torch.float64 else x.float()
    if bool((x.values() if x.is_sparse else x).isinf().any()):
        row, column, values = _entries(x)
        first = values.isinf().nonzero()[0]
        raise ValueError(
            f"'x' is {values[first].item()} for node {int(row[first])}, column "
            f"{int(column[first])}. Give a finite number, or NaN if there is none."
        )
    return x


def align_features(data: IncidenceData, fitted: list[str] | None) -> None:
    """Encodes a data frame, and puts named columns in their fitted order."""
    if isinstance(data.x, pd.DataFrame):
        data.x, data.feature_names = encode_frame(data.x, fitted)
    given = names_of(data, "feature_names")
    if fitted is not None and given not in (None, fitted) and data.x is not None:
        data.x, data.feature_names = as_fitted(checked_features(data), given, fitted), fitted


def _entries(x: Tensor) -> Entries:
    x = x if x.is_sparse else x.to_sparse_coo()
    stored = x.values().abs() > 0  # neither 0 nor a gap
    return x.indices()[0, stored], x.indices()[1, stored], x.values()[stored]


def _incidence_entries(data: IncidenceData, hyperedge_ids: Tensor | None) -> Entries:
    """Two columns per hyperedge: one for its members or heads, and one for its tails."""
    merged = data.incidence().merged()[0]
    (node, hyperedge), values = merged.hyperedge_index, cast(Tensor, merged.incidence_weight)
    is_tail = (
        torch.zeros_like(node, dtype=torch.bool) if merged.is_head is None else ~merged.is_head
    )
    values = torch.where(is_tail, 1, values)
    kept = values > 0
    if data.hyperedge_weight is not None:
        kept &= data.hyperedge_weight[hyperedge] > 0
    hyperedge = hyperedge if hyperedge_ids is None else hyperedge_ids[hyperedge]
    return node[kept].cpu(), (2 * hyperedge + is_tail)[kept].cpu(), values[kept].cpu()


def _damped(counts: Tensor) -> Tensor:
    return counts.sign() * counts.abs().log1p()


def _fit_sparse(source: str, entries: Entries, num_nodes: int, width: int) -> Scaling:
    _, column, values = entries
    if not len(values):
        remedy = "Give the data features, or hyperedges with members."
        raise ValueError(f"There is nothing to learn from: every node's row is empty. {remedy}")
    columns, slot, frequency = column.unique(return_inverse=True, return_counts=True)
    are_counts = bool((values % 1 == 0).float().mean() > 0.5)
    values = _damped(values.double()) if are_counts else values.double()
    # A column in other units, such as a price among words, must not drown the rest.
    size = sum_by(values.abs(), slot, len(columns)) / frequency
    ratio = size.median() / size
    scale = torch.where((ratio > 10) | (ratio < 0.1), ratio, 1)
    if are_counts:
        scale = scale * (1 + ((1 + num_nodes) / (1 + frequency)).log()).sqrt()  # a mild idf
    shared = int((frequency > 1).sum()) or len(columns)  # a column of one node teaches nothing
    if shared > MAX_SPARSE_COLUMNS:
        logging.getLogger("torch_geometric_hmn").warning(
            f"Of {shared:,} {source} features, the {MAX_SPARSE_COLUMNS:,} commonest are used."
        )
    order = frequency.argsort(descending=True, stable=True)
    kept = order[: min(shared, MAX_SPARSE_COLUMNS)].sort().values
    return Scaling(source, width, scale[kept], None, columns[kept], are_counts)


@overload
def select_rows(x: SparseRows, rows: Tensor) -> SparseRows: ...
@overload
def select_rows(x: Rows, rows: Tensor) -> Rows: ...
def select_rows(x: Rows, rows: Tensor) -> Rows:
    """These rows, in this order."""
    if isinstance(x, Tensor):
        return x[rows]
    first, sizes = x.pattern.ptr[rows], x.pattern.ptr.diff()[rows]
    ptr = torch.nn.functional.pad(sizes.cumsum(0, dtype=torch.int32), (1, 0))
    entries = (first - ptr[:-1]).repeat_interleave(sizes)
    entries = entries + torch.arange(len(entries), device=entries.device)
    return SparseRows(Pattern(ptr, x.pattern.col[entries], x.size(1)), x.real[entries])


def as_scipy(x: SparseRows) -> scipy.sparse.csr_array:
    parts = (part.cpu().numpy() for part in (x.real, x.pattern.col, x.pattern.ptr))
    return scipy.sparse.csr_array(tuple(parts), (x.size(0), x.size(1)))
