"""The one checked hypergraph that layers and operators start from."""

import copy
import math
from collections.abc import Callable
from typing import Any, Literal, Self, TypeVar, Unpack

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.modes import builder, lazy
from torch_geometric_hmn.kernels.segments import (
    largest_messages,
    normalized_by,
    softmax_by,
    sum_by,
    widened,
)
from torch_geometric_hmn.kernels.sparse import check_rows
from torch_geometric_hmn.operators import checks
from torch_geometric_hmn.operators.base import moved
from torch_geometric_hmn.operators.checks import HEAD, TAIL, IndexLike, WholeStructure
from torch_geometric_hmn.operators.explained import refuse_unmasked
from torch_geometric_hmn.operators.hops import Hop, Layout, Side
from torch_geometric_hmn.operators.kept import Kept

T = TypeVar("T")
Reduction = Literal["sum", "mean", "max"]

_FEW_UNUSED_IDS = 1 << 16


class Incidence:
    """A checked hypergraph with its weights and roles: what ``EdgeIndex`` is to a graph.

    It makes the two hops, from nodes to hyperedges and back, and it keeps the operators that
    are derived from it. Every layer and model takes one in place of ``hyperedge_index``.

    It holds copies, so later edits to the arguments do not reach it. The exception is a weight
    that requires a gradient: that is read anew at each use, and follows the optimiser.

    Args:
        hyperedge_index: ``[2, I]``, nodes in row 0 and hyperedges in row 1. Or a sparse
            ``[N, M]`` incidence matrix that holds the EDVW.
        hyperedge_weight: ``[M]``.
        incidence_weight: The edge-dependent vertex weights (EDVW), ``[I]``.
        incidence_role: ``TAIL`` or ``HEAD`` per incidence, for a directed hypergraph.
        num_nodes: N, if it is more than the ids show.
        num_edges: M, likewise.
        dtype: What operators are stored in: by default float64 if a weight is, else float32.

    Example:
        >>> incidence = Incidence(torch.tensor([[0, 1, 1, 2], [0, 0, 1, 1]]))
        >>> e = incidence.to_hyperedges(torch.tensor([[1.0], [3.0], [7.0]]), reduce="mean")
        >>> e.view(-1), incidence.to_nodes(e).view(-1)
        (tensor([2., 5.]), tensor([2., 7., 5.]))
    """

    @builder
    def __init__(
        self,
        hyperedge_index: IndexLike,
        hyperedge_weight: Tensor | None = None,
        *,
        incidence_weight: Tensor | None = None,
        incidence_role: Tensor | None = None,
        num_nodes: int | None = None,
        num_edges: int | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        if dtype is not None and not dtype.is_floating_point:
            raise ValueError(f"'dtype' is {dtype}. Use torch.float32 or torch.float64.")
        index: Any = hyperedge_index
        if checks.is_matrix(index):
            index, incidence_weight, (num_nodes, num_edges) = checks.read_matrix(
                index, incidence_weight, incidence_role, num_nodes, num_edges
            )
        shape = checks.check_hypergraph(
            index,
            hyperedge_weight,
            incidence_weight=incidence_weight,
            incidence_role=incidence_role,
            num_nodes=num_nodes,
            num_edges=num_edges,
        )
        ids = index.to(torch.int32, copy=True, memory_format=torch.contiguous_format)
        self.layout = Layout(ids[0], ids[1], *shape)
        self.is_head = None if incidence_role is None else incidence_role == HEAD
        self.dtype = dtype or checks.storage_dtype(hyperedge_weight, incidence_weight)
        given = hyperedge_weight, incidence_weight
        self._follows = any(map(_is_learned, given))
        self.hyperedge_weight, self.incidence_weight = (
            weight if weight is None or _is_learned(weight) else weight.clone() for weight in given
        )
        self._kept = Kept()
        self._at_zero: Literal["ignored", "opened", "sealed"] = "ignored"

    @staticmethod
    def of(
        hypergraph: "Incidence | IndexLike",
        hyperedge_weight: Tensor | None = None,
        **structure: Unpack[WholeStructure],
    ) -> "Incidence":
        """``Incidence(...)``, or an ``Incidence`` that was passed, at its present weights."""
        if not isinstance(hypergraph, Incidence):
            return Incidence(hypergraph, hyperedge_weight, **structure)._current()
        dtype, counts = structure.pop("dtype", None), (hypergraph.num_nodes, hypergraph.num_edges)
        checks.check_agrees(*counts, "Incidence", hyperedge_weight=hyperedge_weight, **structure)
        current = hypergraph._current()
        if dtype in (None, current.dtype):
            return current
        return current.derived(Incidence._with, dtype=dtype)

    def _current(self) -> "Incidence":
        return (
            self.reweighted(self.hyperedge_weight, self.incidence_weight) if self._follows else self
        )

    def _with(self, **changes: Any) -> Self:
        other = copy.copy(self)
        other.__dict__.update(changes)
        return other

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles leave out what can be derived again."""
        names: tuple[str, ...] = (
            "layout",
            "is_head",
            "dtype",
            "hyperedge_weight",
            "incidence_weight",
            "_follows",
        )
        names += ("_at_zero",)
        return {**{name: self.__dict__[name] for name in names}, "_kept": Kept()}

    @property
    def num_nodes(self) -> int:
        return self.layout.num_nodes

    @property
    def num_edges(self) -> int:
        return self.layout.num_edges

    @property
    def num_incidences(self) -> int:
        return self.layout.node.size(0)

    @property
    def device(self) -> torch.device:
        return self.layout.node.device

    @property
    def hyperedge_index(self) -> Tensor:
        """``[2, I]``, in the order in which it was given."""
        return torch.stack([self.layout.node, self.layout.hyperedge]).long()

    @property
    def incidence_role(self) -> Tensor | None:
        """``TAIL`` or ``HEAD`` per incidence, if the hypergraph is directed."""
        return None if self.is_head is None else torch.where(self.is_head, HEAD, TAIL)

    def to_hyperedges(
        self, x: Tensor, weight: Tensor | None = None, reduce: Reduction = "sum"
    ) -> Tensor:
        """Sends ``weight * x[node]`` along each incidence, and reduces them in each hyperedge.

        It equals PyG's ``scatter`` on those messages, but never forms them. A repeated incidence
        sends twice, and an empty hyperedge gets 0.

        Args:
            x: ``[N, C]`` or ``[N, heads, C]``.
            weight: ``[I]`` or ``[I, heads]``, in the order of ``hyperedge_index``. It is 1 if
                left out: to use the hypergraph's own weights, pass :attr:`edvw`.
            reduce: ``"sum"``, ``"max"``, or ``"mean"``, which divides by the number of messages.
        """
        refuse_unmasked("to_hyperedges", self.num_incidences)
        return self._send("hyperedge", x, weight, reduce)

    def to_nodes(
        self, e: Tensor, weight: Tensor | None = None, reduce: Reduction = "sum"
    ) -> Tensor:
        """Like :meth:`to_hyperedges`, from a row per hyperedge to a row per node."""
        refuse_unmasked("to_nodes", self.num_incidences)
        return self._send("node", e, weight, reduce)

    def _send(self, to: Side, x: Tensor, weight: Tensor | None, reduce: Reduction) -> Tensor:
        if reduce not in ("sum", "mean", "max"):
            raise ValueError(f"'reduce' is {reduce!r}. Use 'sum', 'mean' or 'max'.")
        heads = checks.count_heads(x, weight)
        flat = x.reshape(x.size(0), math.prod(x.shape[1:]))
        if reduce == "max":
            source, count = self.layout.side("node" if to == "hyperedge" else "hyperedge")
            check_rows(x, count, source)
            per_head = widened(flat).unflatten(1, (heads, flat.size(1) // heads))
            factor = self._per_incidence(weight, per_head.dtype).reshape(-1, heads)
            out = largest_messages(per_head, factor, source, *self.layout.side(to)).to(x.dtype)
        elif weight is None:
            dtype = checks.storage_dtype(x)
            hop = self.derived(Incidence._hop, to=to, mean=reduce == "mean", dtype=dtype)
            out = hop.multiply(flat)
        else:
            out = self._hop(to, reduce == "mean", checks.storage_dtype(x), weight).multiply(flat)
        return out.reshape(out.size(0), *x.shape[1:])

    def hop(self, to: Side, weight: Tensor | None = None) -> Hop:
        """A hop for :meth:`HypergraphLayer.send`. Ignored hyperedges take no part in it.

        Args:
            to: Where the messages go: ``"hyperedge"`` or ``"node"``.
            weight: As in :meth:`to_hyperedges`.
        """
        layout, values = self.counted, self._per_incidence(weight, self.dtype)
        if layout.used is not None:
            values = values * layout.used.view(-1, *[1] * (values.dim() - 1))
        return layout.hop_to(to, values)

    def _hop(self, to: Side, mean: bool, dtype: torch.dtype, weight: Tensor | None = None) -> Hop:
        values = self._per_incidence(weight, dtype)
        if mean:
            share = self.normalized(self._ones(), to).to(dtype)
            values = values * share.view(-1, *[1] * (values.dim() - 1))
        return self.layout.hop_to(to, values)

    def softmax(self, scores: Tensor, per: Side, weight: Tensor | None = None) -> Tensor:
        """``weight * exp(scores)``, scaled to a sum of 1 in each hyperedge or at each node.

        Args:
            scores: ``[I]`` or ``[I, heads]``.
            per: ``"hyperedge"`` or ``"node"``.
            weight: ``[I]``, at least 0. An incidence of weight 0 takes no part.
        """
        scores = self._per_incidence(scores, torch.promote_types(scores.dtype, torch.float32))
        if weight is not None:
            dtype = torch.promote_types(weight.dtype, scores.dtype)
            weight = self._per_incidence(weight, dtype).view(-1, *[1] * (scores.dim() - 1))
        return softmax_by(scores, *self.layout.side(per), weight)

    def normalized(self, weight: Tensor, per: Side) -> Tensor:
        """``weight``, ``[I]``, scaled to a sum of 1 in each hyperedge or at each node."""
        dtype = weight.dtype if weight.is_floating_point() else self.dtype
        return normalized_by(self._per_incidence(weight, dtype), *self.layout.side(per))

    def total(self, values: Tensor, per: Side) -> Tensor:
        """The sums of ``values``, ``[I, ...]``, in each hyperedge or at each node.

        Floats are summed in at least float32, and masks and integers in 64 bits.
        """
        dtype = values.dtype if values.is_floating_point() else torch.long
        return self.layout.total(self._per_incidence(values, dtype), per)

    def lift(self, values: Tensor, of: Side) -> Tensor:
        """Per incidence, the row of ``values`` that belongs to its node or its hyperedge."""
        return self.layout.lift(values, of)

    def _per_incidence(self, values: Tensor | None, dtype: torch.dtype) -> Tensor:
        if values is None:
            return torch.ones_like(self.layout.node, dtype=dtype)
        checks.check_per_incidence(values, self.layout.node)
        return values.to(dtype)

    def _ones(self) -> Tensor:
        return torch.ones_like(self.layout.node, dtype=modes.widest_float(self.layout.node))

    @property
    def edvw(self) -> Tensor:
        """Per incidence, how much its node counts in its hyperedge.

        That is ``incidence_weight`` if given, and otherwise 1, which repeats share. It is 0 for
        a tail, and throughout an ignored hyperedge.
        """
        return self._current()._edvw

    @property
    def entry_weight(self) -> Tensor:
        """Per incidence, how much its hyperedge counts at its node.

        That is the hyperedge's weight, or 1, which repeats share. It is 0 for a head, and
        throughout an ignored hyperedge.
        """
        return self._current()._entry_weight

    @lazy
    @torch.enable_grad()
    def _edvw(self) -> Tensor:
        counted, ones = self.counted, self._ones()
        heads = ones if self.is_head is None else ones * self.is_head
        if self.incidence_weight is None:
            return counted.shared(heads)
        edvw = self.incidence_weight.to(ones.dtype) * heads
        return edvw if counted.used is None else edvw * counted.used

    @lazy
    @torch.enable_grad()
    def _entry_weight(self) -> Tensor:
        ones, weight = self._ones(), self.hyperedge_weight
        tails = self.counted.shared(ones if self.is_head is None else ones * ~self.is_head)
        return tails if weight is None else tails * self.lift(weight.to(ones.dtype), "hyperedge")

    @property
    def share(self) -> Tensor:
        """Per incidence, 1, which repeats share. It is 0 throughout an ignored hyperedge."""
        return self.counted.shared(self._ones())

    @property
    def is_counted(self) -> Tensor:
        """Per incidence, whether a walk can enter and leave its hyperedge."""
        used = self.counted.used
        return torch.ones_like(self.layout.node, dtype=torch.bool) if used is None else used

    @property
    def counted(self) -> Layout:
        """The layout without the *ignored* hyperedges, which a walk cannot enter or leave."""
        return self._current()._counted

    @lazy
    def _counted(self) -> Layout:
        layout, weight, edvw = self.layout, self.hyperedge_weight, self.incidence_weight
        landing = self.is_head if edvw is None else edvw > 0
        needed = [] if landing is None else [landing]
        if self.is_head is not None:
            needed = [needed[0] & self.is_head, ~self.is_head]
        masks = [] if weight is None or self._at_zero == "opened" else [weight > 0]
        masks += [layout.total(mask.float(), "hyperedge") > 0 for mask in needed if not _all(mask)]
        if all(map(_all, masks)):
            return layout
        used = torch.stack(masks).all(0).index_select(0, layout.hyperedge)
        return layout if _all(used) else layout.where(used)

    def derived(self, build: Callable[..., T], **settings: Any) -> T:
        """``build(self, **settings)``, kept for the next call with the same arguments.

        Use it for whatever a layer computes from the hypergraph alone. The last few results are
        kept, unless they depend on a parameter. ``build`` should be a named function, and its
        result must not be edited.
        """
        if self._follows or modes.is_plain():
            return build(self._current(), **settings)
        return self._kept.get(build, self, settings)

    def reweighted(
        self, hyperedge_weight: Tensor | None = None, incidence_weight: Tensor | None = None
    ) -> "Incidence":
        """The same incidences with other weights, at their present values. Gradients reach them."""
        checks.check_weights(hyperedge_weight, "hyperedge_weight", self.num_edges, "hyperedge")
        checks.check_weights(incidence_weight, "incidence_weight", self.num_incidences, "incidence")
        return self._with(
            hyperedge_weight=None if hyperedge_weight is None else hyperedge_weight.clone(),
            incidence_weight=None if incidence_weight is None else incidence_weight.clone(),
            _follows=False,
        )

    def undirected(self) -> "Incidence":
        """The same hypergraph without roles."""
        return self if self.is_head is None else self._undirected

    @lazy
    def _undirected(self) -> "Incidence":
        return self._with(is_head=None)

    def opened(self) -> "Incidence":
        """The same hypergraph, in which a hyperedge whose learned weight is 0 is not ignored.

        Such a weight then gets a gradient, so a gate that has closed can open again. Use it in a
        layer whose messages to nodes are in proportion to :attr:`entry_weight`.
        """
        weight = self.hyperedge_weight
        if self._at_zero != "ignored" or weight is None or not _is_learned(weight):
            return self
        return self if _all(weight > 0) else self._current()._opened

    @lazy
    def _opened(self) -> "Incidence":
        return self._with(_at_zero="opened")

    def sealed(self) -> "Incidence":
        """The same hypergraph, on which :meth:`opened` has no effect."""
        weight = self.hyperedge_weight
        return self._with(_at_zero="sealed") if _is_learned(weight) else self

    def compact(self) -> "Incidence":
        """The same hypergraph, with its hyperedges renumbered if most ids are unused."""
        if modes.is_plain() or self.num_edges <= 2 * self.num_incidences + _FEW_UNUSED_IDS:
            return self
        return self.derived(Incidence._renumbered)

    def _renumbered(self) -> "Incidence":
        layout, weight = self.layout.renumbered(), self.hyperedge_weight
        weight = None if weight is None else weight[layout.labels]
        return self._with(layout=layout, hyperedge_weight=weight)

    def merged(self) -> tuple["Incidence", Tensor]:
        """One incidence per (node, hyperedge, role), and which of them each given one became.

        The EDVW of repeats add up, in double precision, and missing EDVW are 1.
        """
        layout, is_head, slot = self.layout.distinct(self.is_head)
        edvw = torch.ones_like(layout.node, dtype=modes.widest_float(slot))
        if self.incidence_weight is not None:
            edvw = sum_by(self.incidence_weight.to(edvw.dtype), slot, len(edvw))
        return self._with(layout=layout, is_head=is_head, incidence_weight=edvw), slot

    def to(self, device: torch.device | str) -> Self:
        """The hypergraph on another device."""
        state = {name: moved(value, device) for name, value in self.__getstate__().items()}
        return self._with(**state)

    def __repr__(self) -> str:
        return (
            f"Incidence(num_nodes={self.num_nodes}, num_edges={self.num_edges}, "
            f"num_incidences={self.num_incidences}, directed={self.is_head is not None})"
        )


def _is_learned(weight: Tensor | None) -> bool:
    return weight is not None and (weight.requires_grad or modes.carries_derivatives(weight))


def _all(mask: Tensor) -> bool:
    """Whether the mask is known to hold everywhere. A tracer may not look."""
    return not modes.is_plain() and bool(mask.all())
