"""Reads a row per hyperedge out of its members' rows."""

from collections.abc import Sequence

import torch
from torch import Tensor

from torch_geometric_hmn.kernels.segments import per_row
from torch_geometric_hmn.operators import Incidence
from torch_geometric_hmn.operators.checks import IndexLike, check_per_incidence

_READOUTS = ("mean", "sum", "max", "max_minus_min", "heads_minus_tails")


def hyperedge_pool(
    x: Tensor,
    hyperedge_index: Incidence | IndexLike,
    reduce: str | Sequence[str] = "mean",
    weight: Tensor | None = None,
    *,
    incidence_role: Tensor | None = None,
    num_edges: int | None = None,
) -> Tensor:
    """A row per hyperedge from the rows of its members, to score or to classify it.

    As in :meth:`Incidence.to_hyperedges`, a repeated incidence counts twice, and an empty hyperedge
    gets 0.

    Args:
        x: ``[N, C]`` or ``[N, heads, C]``.
        hyperedge_index: ``[2, I]``, or an :class:`Incidence`. It need not be the hypergraph that
            ``x`` was computed on.
        reduce: ``"mean"``, ``"sum"``, ``"max"``, ``"max_minus_min"``, or ``"heads_minus_tails"``,
            the sum over the heads less that over the tails. Only the last tells a hyperedge from
            its reverse. The results of a list are concatenated.
        weight: A factor per incidence, ``[I]``. It is 1 if left out: to use the hypergraph's EDVW,
            pass its ``incidence_weight``.
        incidence_role: ``TAIL`` or ``HEAD`` per incidence.
        num_edges: M, if it is more than the ids show.

    Example:
        >>> from torch_geometric_hmn.data import IncidenceData
        >>> reaction = IncidenceData.from_pairs([([0, 1], [2])]).incidence()
        >>> x = torch.tensor([[1.0], [2.0], [6.0]])
        >>> hyperedge_pool(x, reaction, ["mean", "max_minus_min", "heads_minus_tails"])
        tensor([[3., 5., 3.]])
    """
    names = [reduce] if isinstance(reduce, str) else list(reduce)
    if not names or any(name not in _READOUTS for name in names):
        raise ValueError(f"'reduce' is {reduce!r}. Use one or more of {_READOUTS}.")
    incidence = Incidence.of(
        hyperedge_index, incidence_role=incidence_role, num_nodes=x.size(0), num_edges=num_edges
    )
    rows = [_readout(x, incidence, name, weight) for name in names]
    return rows[0] if len(rows) == 1 else torch.cat(rows, dim=-1)


def _readout(x: Tensor, incidence: Incidence, name: str, weight: Tensor | None) -> Tensor:
    if name == "max_minus_min":
        return incidence.to_hyperedges(x, weight, "max") + incidence.to_hyperedges(
            -x, weight, "max"
        )
    if name != "heads_minus_tails":
        return incidence.to_hyperedges(x, weight, name)  # type: ignore[arg-type]
    if incidence.is_head is None:
        raise ValueError("'heads_minus_tails' needs a directed hypergraph. Pass 'incidence_role'.")
    sign = torch.where(incidence.is_head, 1, -1)
    if weight is not None:
        check_per_incidence(weight, incidence.wiring.row)
        sign = weight * per_row(sign, weight)
    return incidence.to_hyperedges(x, sign)
