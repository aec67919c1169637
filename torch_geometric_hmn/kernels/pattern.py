"""Where a sparse matrix has entries."""

from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import arrays
from torch_geometric_hmn.kernels.modes import lazy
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

    @staticmethod
    def coalesced(row: Tensor, col: Tensor, shape: tuple[int, int]) -> tuple["Pattern", Tensor]:
        """The sorted pattern without repeats, and which of its entries each given one is."""
        ptr, row, col, slot = arrays.coalesce(row, col, shape)
        pattern = Pattern(ptr, col, shape[1])
        pattern.__dict__["row"] = row
        return pattern, slot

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

    @lazy
    def fingerprint(self) -> int:
        """A hash of where the entries are."""
        return arrays.checksum(self.ptr) ^ arrays.checksum(self.col)

    def index(self) -> Tensor:
        """``[2, entries]``, rows above columns."""
        return torch.stack([self.row, self.col]).long()
