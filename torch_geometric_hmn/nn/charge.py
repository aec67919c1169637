"""Learned charges.

Each is stored as an offset from its initial value. The true gradient of a charge is small, so
weight decay on the charge itself would only drag it to 0.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.parameter import UninitializedParameter

from torch_geometric_hmn.operators import MagneticOperator
from torch_geometric_hmn.operators.magnetic.settings import check_settings

_UNBOUND = -1


class Charge(torch.nn.Module):
    """A learned ``q``: called on an operator, it returns the operator at its current value."""

    offset: Tensor

    def __init__(self, initial: float, q_max: float) -> None:
        super().__init__()
        check_settings(initial, 0.0)
        self.initial, self.q_max, self.fingerprint = float(initial), float(q_max), _UNBOUND

    def reset_parameters(self) -> None:
        """Returns to the initial value, and to no hypergraph in particular."""
        self.fingerprint = _UNBOUND
        if not isinstance(self.offset, UninitializedParameter):
            torch.nn.init.zeros_(self.offset)

    def get_extra_state(self) -> Tensor:
        """What the offset is relative to, as integers that casting a ``state_dict`` leaves be."""
        bits = torch.tensor([self.initial, self.q_max], dtype=torch.float64, device="cpu").view(
            torch.long
        )
        return torch.tensor([*bits.tolist(), self.fingerprint], device="cpu")

    def set_extra_state(self, state: Tensor) -> None:
        self.initial, self.q_max = state[:2].cpu().view(torch.float64).tolist()
        self.fingerprint = int(state[2])


def initial_charge(q: float | Charge) -> float:
    return q.initial if isinstance(q, Charge) else q


class LearnableCharge(Charge):
    """One learned charge for the whole hypergraph. It carries over to new nodes and batches.

    Args:
        initial: Where it starts.
        q_max: It stays within ``(-q_max, q_max)``. A bounded operator keeps the pairs that
            matter at ``q_max``, so its error bound holds throughout training.
    """

    def __init__(self, initial: float = 0.25, q_max: float = 0.5) -> None:
        super().__init__(initial, q_max)
        if not abs(initial) < q_max < math.inf:
            raise ValueError(f"'q_max' is {q_max}. Make it finite and above {abs(initial)}.")
        self.offset = torch.nn.Parameter(torch.zeros(()))

    @property
    def value(self) -> Tensor:
        """The current charge."""
        start = math.atanh(self.initial / self.q_max)
        return self.q_max * torch.tanh(start + self.offset / self.q_max)

    def forward(self, operator: MagneticOperator) -> MagneticOperator:
        charged = operator.with_charge(self.value)
        operator.require_charges_up_to(self.q_max)
        return charged

    def extra_repr(self) -> str:
        return f"initial={self.initial}, q_max={self.q_max}"


class ChargeMatrix(Charge):
    """The paper's learned matrix Q: one charge per unordered connected pair of nodes.

    It is sized by the first hypergraph that it sees, and refuses any other. With a tolerance it
    lives on the stored pairs, and the others stay at ``initial``.

    Args:
        initial: Where every entry starts.
    """

    def __init__(self, initial: float = 0.25) -> None:
        super().__init__(initial, abs(initial))
        self.offset = UninitializedParameter()

    @property
    def value(self) -> Tensor:
        """The current charges, in the order of ``operator.pairs.index()``."""
        return self.initial + self.offset

    def forward(self, operator: MagneticOperator) -> MagneticOperator:
        self.check_phase(operator.phase)
        pairs = operator.phase_pairs()
        remedy = "For new nodes, batches or other hypergraphs use a fixed q or LearnableCharge."
        if self.fingerprint == _UNBOUND:
            self._resize(pairs.of_entries.num_cols)
            self.fingerprint = operator.fingerprint()
        if self.fingerprint != operator.fingerprint():
            if operator.tolerance:
                remedy += " With a tolerance the pairs also depend on the weights: keep them fixed."
            raise ValueError(f"This ChargeMatrix belongs to another hypergraph. {remedy}")
        return operator.with_charge(self.value)

    @staticmethod
    def check_phase(phase: str | None) -> None:
        if phase == "step":
            raise ValueError(
                "The step phase has no pairs for a ChargeMatrix to live on. "
                "Use a fixed q or LearnableCharge, or phase='pair'."
            )

    def _resize(self, num_pairs: int) -> None:
        with torch.inference_mode(False), torch.no_grad():
            if isinstance(self.offset, UninitializedParameter):
                self.offset.materialize((num_pairs,))
            self.offset.data, self.offset.grad = self.offset.new_zeros(num_pairs), None

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        lazy = isinstance(self.offset, UninitializedParameter)
        super()._save_to_state_dict(destination, prefix, keep_vars or lazy)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        offset = state_dict.get(f"{prefix}offset")
        if isinstance(offset, UninitializedParameter):
            self.reset_parameters()
            self.set_extra_state(state_dict[f"{prefix}_extra_state"])
            return
        if offset is not None and self.fingerprint == _UNBOUND:
            self._resize(len(offset))
        super()._load_from_state_dict(state_dict, prefix, *args)

    def extra_repr(self) -> str:
        return f"initial={self.initial}"
