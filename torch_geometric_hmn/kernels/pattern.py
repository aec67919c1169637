"""Where a sparse matrix has entries."""

from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import arrays
from torch_geometric_hmn.kernels.modes import attached, lazy
from torch_geometric_hmn.kernels.segments import take


@dataclass(frozen=True, eq=False, repr=False)
class Pattern:
    """Where a sparse matrix has entries: CSR with 32-bit ``ptr`` and ``col``."""

    ptr: Tensor
    col: Tensor
    num_cols: int

    @staticmethod
    def from_entries(row: Tensor, col: Tensor, shape: tuple[int, int]) -> tuple["Pattern", Tensor]:
        """The pattern, and the order it puts the entries in. A row keeps its entries' order."""
        ptr, order = arrays.group(row, shape[0])
        return Pattern(ptr, take(col.int(), order), shape[1]), order

    @staticmethod
    def sorted(row: Tensor, col: Tensor, shape: tuple[int, int]) -> tuple["Pattern", Tensor]:
        """Like :meth:`from_entries`, with each row's columns ascending."""
        transposed, by_column = Pattern.from_entries(col, row, (shape[1], shape[0]))
        pattern, by_row = transposed.transposed
        return pattern, take(by_column, by_row)

    @property
    def num_rows(self) -> int:
        return self.ptr.size(0) - 1

    @property
    def num_entries(self) -> int:
        return self.col.size(0)

    @lazy
    def row(self) -> Tensor:
        """The row of each entry."""
        return arrays.row_ids(self.ptr, self.num_entries)

    @lazy
    def transposed(self) -> tuple["Pattern", Tensor]:
        """The transposed pattern, and which entry of this one each of its entries is."""
        return Pattern.from_entries(self.col, self.row, (self.num_cols, self.num_rows))

    def where(self, mask: Tensor) -> tuple["Pattern", Tensor]:
        """The pattern of the entries that ``mask`` selects, and which those are."""
        kept = mask.nonzero().view(-1).int()
        before = torch.nn.functional.pad(mask.cumsum(0, dtype=torch.int32), (1, 0))
        return Pattern(take(before, self.ptr), take(self.col, kept), self.num_cols), kept

    def for_heads(self, heads: int) -> "Pattern":
        """A copy of the pattern per head, one below the other, on ``columns * heads`` columns."""
        return attached(self, f"for {heads} heads", lambda: self._stacked(heads))

    def _stacked(self, heads: int) -> "Pattern":
        largest = heads * max(self.num_entries, self.num_cols)
        dtype = torch.int32 if largest < 2**31 else torch.long
        head = torch.arange(heads, device=self.col.device, dtype=dtype).unsqueeze(1)
        ends = torch.add(self.ptr[1:], head, alpha=self.num_entries)
        col = torch.add(head, self.col, alpha=heads)
        ptr = torch.nn.functional.pad(ends.view(-1), (1, 0))
        return Pattern(ptr, col.view(-1), heads * self.num_cols)

    @lazy
    def fingerprint(self) -> int:
        """A hash of where the entries are."""
        return arrays.checksum(self.ptr) ^ arrays.checksum(self.col)

    def index(self) -> Tensor:
        """``[2, entries]``, rows above columns."""
        return torch.stack([self.row, self.col]).long()
