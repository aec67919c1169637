"""Which rows exchange messages with which."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import arrays, modes
from torch_geometric_hmn.kernels.modes import lazy
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.segments import sum_by, take


@dataclass(frozen=True, eq=False, repr=False)
class Wiring:
    """A list of messages between the rows and the columns of a matrix, in any order.

    In a hypergraph they are the incidences: rows are nodes, and columns are hyperedges.

    Args:
        row: Per message.
        col: Per message.
        shape: The numbers of rows and of columns.
        used: Per message, whether it is sent at all.
        is_sorted: Whether the messages are just the entries of :attr:`pattern`, in its order.
    """

    row: Tensor
    col: Tensor
    shape: tuple[int, int]
    used: Tensor
    is_sorted: bool = False

    @staticmethod
    def between(row: Tensor, col: Tensor, shape: tuple[int, int]) -> "Wiring":
        """With every message used."""
        return Wiring(row, col, shape, torch.ones_like(row, dtype=torch.bool))

    @staticmethod
    def along(pattern: Pattern) -> "Wiring":
        """With a message per entry."""
        used = pattern.col.new_ones(1, dtype=torch.bool).expand(pattern.num_entries)
        shape = pattern.num_rows, pattern.num_cols
        wiring = Wiring(pattern.row, pattern.col, shape, used, is_sorted=True)
        wiring.__dict__["_coalesced"] = pattern, None
        return wiring

    def where(self, mask: Tensor) -> "Wiring":
        """The wiring in which only these messages are used."""
        return replace(self, used=self.used & mask, is_sorted=False)

    @lazy
    def _coalesced(self) -> tuple[Pattern, Tensor]:
        ptr, row, col, slot = arrays.coalesce(self.row, self.col, self.used, self.shape)
        pattern = Pattern(ptr, col, self.shape[1])
        pattern.__dict__["row"] = row
        return pattern, slot

    @property
    def pattern(self) -> Pattern:
        """The distinct messages that are used, as a sorted matrix."""
        return self._coalesced[0]

    @property
    def is_simple(self) -> bool:
        """Whether each message is known to be used, and to repeat no other."""
        if self.is_sorted:
            return True
        return not modes.is_plain() and self._coalesced[0].col.size(0) == self.row.size(0)

    def merge(self, values: Tensor) -> Tensor:
        """Per entry of :attr:`pattern`, the sum of its messages' values."""
        if self.is_sorted:
            return values
        pattern, slot = self._coalesced
        return sum_by(values, slot, pattern.col.size(0) + 1)[:-1]

    def unmerge(self, values: Tensor) -> Tensor:
        """Per message, the value of its entry of :attr:`pattern`, or 0 if it is not used."""
        if self.is_sorted:
            return values
        if not self.is_simple:
            values = torch.cat([values, values.new_zeros(1, *values.shape[1:])])
        return take(values, self.slot)

    @property
    def slot(self) -> Tensor:
        """Per message, a number up to E that it shares with its repeats alone."""
        if not modes.is_plain():
            return self._coalesced[1]
        # No shape may depend on the values here, so the numbers are ranks.
        keys, order = (self.row.long() * self.shape[1] + self.col).sort()
        is_new = keys != torch.cat([keys[:1], keys[:-1]])
        rank = is_new.long().cumsum(0)
        return rank.scatter(0, order, rank)

    def repeat_totals(self, values: Tensor) -> Tensor:
        """Per message, the sum of the values of it and of its repeats."""
        slot = self.slot
        return take(sum_by(values, slot, slot.size(0) + 1), slot)

    def representatives(self) -> Tensor:
        """A mask of one message for each distinct one that is used."""
        slot = self.slot.long()
        # In 32 bits, since Apple's GPUs cannot take the largest of 64-bit integers.
        place = torch.arange(slot.size(0), device=slot.device, dtype=torch.int32)
        last = place.new_zeros(slot.size(0) + 1).scatter_reduce(0, slot, place, "amax")
        return (last.index_select(0, slot) == place) & self.used
