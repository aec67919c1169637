"""The matrix by which a layer mixes the nodes' features: a sum of chains of hops."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.elementwise import join_parts, split_parts
from torch_geometric_hmn.kernels.messages import in_parts, with_imaginary_part
from torch_geometric_hmn.operators import checks, cost
from torch_geometric_hmn.operators.cost import Position, Work
from torch_geometric_hmn.operators.explained import refuse_unmasked
from torch_geometric_hmn.operators.hop import Hop
from torch_geometric_hmn.operators.moving import Target, moved
from torch_geometric_hmn.operators.term import Term

Kind = TypeVar("Kind", bound="Operator")
Settings = Mapping[str, object]
# Takes a hop, then the arguments of Hop.multiply.
Send = Callable[..., Tensor]

NO_INCIDENCES = "This operator has no incidences. Pass hyperedge_index instead."
_USUAL_CHANNELS = 128


# Not frozen, because torch.compile would take a frozen one for a tensor in ``operator @ x``.
@dataclass(eq=False, repr=False, kw_only=True)
class Operator:
    """An ``[N, N]`` matrix. It must not be edited.

    Args:
        terms: The matrix is their sum.
        is_hermitian: Whether it equals its conjugate transpose.
        alternatives: The same matrix multiplied out, if that may be quicker to apply.
    """

    terms: tuple[Term, ...]
    is_hermitian: bool
    alternatives: tuple["Operator", ...] = ()
    # The cost model's answers, by question.
    _quickest: dict[Work, tuple[list[float], tuple[Term, ...]]] = field(
        default_factory=dict, init=False
    )
    _positions: dict[object, Position] = field(default_factory=dict, init=False)

    @staticmethod
    def of(hop: Hop) -> "Operator":
        """The operator of one hop from nodes to nodes."""
        term = Term((hop,), is_real=not hop.is_complex)
        return Operator(terms=(term,), is_hermitian=hop.is_hermitian)

    @property
    def first_hop(self) -> Hop:
        """The hop that features meet first."""
        return self.terms[0].hops[0]

    @property
    def num_nodes(self) -> int:
        return self.first_hop.size[0]

    @property
    def num_stored(self) -> int:
        """The number of stored pairs of nodes; hops along incidences store none."""
        pairs = [term.hops[0] for term in self._all_terms() if len(term.hops) == 1]
        return len(pairs[0].weight) if pairs else 0

    def _all_terms(self) -> list[Term]:
        terms = list(self.terms)
        for alternative in self.alternatives:
            terms += alternative.terms
        return terms

    @property
    def is_complex(self) -> bool:
        return not all(term.is_real for term in self.terms)

    @property
    def is_one_sum(self) -> bool:
        """Whether each hop lists whole, true messages, so that any aggregation has a meaning."""
        first = self.terms[0]
        if len(self.terms[-1].hops) == 1:  # a sample of pairs is not Hermitian
            return len(self.terms) == 1 and self.is_hermitian
        return not (first.is_real and first.hops[0].is_complex)

    def as_operator(self, kind: type[Kind], required: Settings, preferred: Settings) -> Kind:
        """This operator, if it is of that kind and was built with the required settings."""
        if not isinstance(self, kind):
            raise TypeError(
                f"The layer got a {type(self).__name__}. "
                f"Pass a {kind.__name__}, or hyperedge_index."
            )
        for name, value in required.items():
            checks.check_built_with(name, value, getattr(self, name))
        return self

    def check_agrees(self, **given: object) -> None:
        """Refuses counts that are not this operator's, and a second copy of its hypergraph."""
        num_nodes, num_edges = self.first_hop.size
        stated = given.get("num_edges")
        is_known = len(self.terms[0].hops) == 2 and isinstance(stated, int)
        if not is_known or checks.is_mostly_unused(stated, len(self.first_hop.weight)):  # type: ignore[arg-type]
            given.pop("num_edges", None)
        checks.check_agrees("operator", num_nodes, num_edges, given)

    def terms_for(self, out_parts: int) -> tuple[Term, ...]:
        """The terms, in the arrangement that suits a result with so many parts."""
        return self.terms

    def quickest(self, work: Work) -> tuple[list[float], tuple[Term, ...]]:
        """The form that the cost model picks for this work, with the cost of each hop."""
        if work in self._quickest:
            return self._quickest[work]
        forms = [self.terms_for(work.out_parts)]
        for alternative in self.alternatives:
            forms.append(alternative.terms)
        choice = cost.quickest(forms, work)
        if not torch.compiler.is_compiling():
            self._quickest[work] = choice
        return choice

    def map_position(self, given: Work, mapped: Work, needs_gradient: bool) -> Position:
        """Where a linear map costs least; see ``cost.map_position``."""
        question = given, mapped, needs_gradient, torch.is_grad_enabled()
        if question in self._positions:
            return self._positions[question]
        as_given = sum(self.quickest(given)[0])
        as_mapped = sum(self.quickest(mapped)[0])
        position = cost.map_position(self.terms, as_given, as_mapped, given, mapped, needs_gradient)
        if not torch.compiler.is_compiling():
            self._positions[question] = position
        return position

    def prepared(self, reuse: bool = True) -> Self:
        """Sorts its hops now, which ``torch.compile`` could not do. For reuse, their values too."""
        if modes.is_plain():
            return self
        for term in self._all_terms():
            for hop in term.hops:
                if not hop.is_hermitian:
                    hop.wiring.pattern.transposed  # noqa: B018
        if reuse:
            parts = 2 if self.is_complex else 1
            dtype = checks.storage_dtype(self.first_hop.weight)
            for term in self.quickest(Work(_USUAL_CHANNELS, parts, parts, dtype))[1]:
                for hop in term.hops:
                    hop.stored(dtype)
                    hop.stored(dtype, backwards=True)
        return self

    def multiply(
        self,
        x: Tensor,
        plus: Tensor | None = None,
        *,
        out_parts: int = 1,
        scale: float = 1.0,
        send: Send | None = None,
    ) -> Tensor:
        """``plus + scale * self @ x``. The arguments are those of :meth:`Hop.multiply`.

        ``plus`` has at most as many parts as ``x``. ``send``, if given, is called to make each
        hop of :attr:`terms`. Otherwise the kernels run the quickest form.
        """
        is_flat = x.dim() == 2
        if is_flat and (out_parts == 2 or self.first_hop.is_complex):
            plus = plus if plus is None or plus.dim() == 1 else in_parts(plus)
            out = self.multiply(in_parts(x), plus, out_parts=out_parts, scale=scale, send=send)
            return out if out_parts == 2 else out.squeeze(1)
        x_parts = 1 if is_flat else x.size(1)
        if send is None and not modes.is_plain():
            dtype = torch.float64 if x.dtype == torch.float64 else torch.float32
            _, terms = self.quickest(Work(x.size(-1), x_parts, out_parts, dtype))
        else:
            terms = self.terms_for(out_parts)
        send = send or Hop.multiply
        for term in terms:
            rows = x
            is_folded = term.is_real and x_parts == out_parts == 2
            if is_folded:
                rows = _as_channels(x)
                plus = None if plus is None else _as_channels(plus)
            elif term.is_real and x_parts == 2:
                rows = x[:, :1]
            if term.is_joined and modes.is_eager() and x.dtype in (torch.float32, torch.float64):
                out = term.multiply_joined(rows, plus, scale)
            else:
                if len(term.hops) == 2:
                    _, parts = term.parts(x.size(-1), x_parts, out_parts)
                    rows = send(term.hops[0], rows, out_parts=parts[1])
                last_parts = 1 if term.is_real else out_parts
                out = send(term.hops[-1], rows, plus, out_parts=last_parts, scale=scale)
            if is_folded:
                out = out.reshape(x.shape)
            plus = out
        return out if is_flat or out.size(1) == out_parts else with_imaginary_part(out)

    def masked(self, mask: Tensor) -> Self:
        """Scales each incidence by its entry of ``mask``, and keeps the normalisation."""
        if len(self.terms[-1].hops) == 1:
            raise ValueError(NO_INCIDENCES)
        terms = tuple(term.masked(mask) for term in self.terms)
        return replace(self, terms=terms, alternatives=())

    def __matmul__(self, x: Tensor) -> Tensor:
        """The product with a real or complex ``[N]`` or ``[N, channels]`` tensor."""
        refuse_unmasked("operator @ x", None)
        if x.dim() not in (1, 2):
            raise ValueError(f"Got shape {list(x.shape)}. Flatten it to [num_nodes, channels].")
        parts = split_parts(x.unsqueeze(1) if x.dim() == 1 else x)
        out = self.multiply(parts, out_parts=2 if self.is_complex or x.is_complex() else 1)
        return join_parts(out).reshape(x.shape)

    def to_dense(self) -> Tensor:
        """The ``[N, N]`` matrix, for small hypergraphs."""
        values = self.first_hop.weight
        return self @ torch.eye(self.num_nodes, dtype=values.dtype, device=values.device)

    @modes.builder
    def to(self, target: Target) -> Self:
        """The operator on another device, or with its real numbers in another precision."""
        return moved(self, target).prepared()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(num_nodes={self.num_nodes}, num_stored={self.num_stored})"


def _as_channels(x: Tensor) -> Tensor:
    """Both parts side by side as one real part. A vector stays a vector."""
    if x.dim() == 1:
        return torch.cat([x, torch.zeros_like(x)])
    return with_imaginary_part(x).flatten(1).unsqueeze(1)
