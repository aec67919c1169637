"""A fit's random numbers, which no other fit or thread draws from."""

import operator

import torch
from torch import Tensor

from torch_geometric_hmn.estimator.scaling import Rows
from torch_geometric_hmn.operators.sparse_rows import SparseRows


class Draws:
    """Orders and initial weights come from ``host``, so they are the same on every device."""

    def __init__(self, seed: int, device: torch.device) -> None:
        seed = operator.index(seed)  # torch refuses NumPy's integers
        self.device, self.host = device, torch.Generator().manual_seed(seed)
        # Not every device has generators. A GPU does, and copying each mask would hold it up.
        on_gpu = device.type == "cuda"
        self._masks = torch.Generator(device).manual_seed(seed) if on_gpu else self.host

    def order(self, count: int) -> Tensor:
        return torch.randperm(count, generator=self.host, device="cpu").to(self.device)

    def keep_mask(self, shape: tuple[int, ...], keep: float) -> Tensor:
        """``1 / keep`` with probability ``keep``, and otherwise 0."""
        source = self._masks
        uniform = torch.rand(shape, generator=source, dtype=torch.float32, device=source.device)
        return uniform.lt_(keep).div_(keep).to(self.device)

    def dropped(self, x: Rows) -> Rows:
        """Input dropout: heavy on a bag of words, as long as a row keeps a few, and else light."""
        if isinstance(x, Tensor):
            return x if x.size(1) < 16 else x * self.keep_mask(x.shape, 0.9)
        keep = min(max(4 * x.size(0) / max(len(x.real), 1), 0.3), 1.0)
        return SparseRows(x.pattern, x.real * self.keep_mask(x.real.shape, keep))
