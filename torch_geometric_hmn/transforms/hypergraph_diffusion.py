"""Smoothing the features over the hypergraph once, before any training."""

import torch
from torch import Tensor

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.transforms.base import HypergraphTransform
from torch_geometric_hmn.utils.memory import OperatorTooLargeError, bytes_available

_COPIES = 5  # of the features, at the peak of a step
_ALWAYS_FITS = 1 << 26


class HypergraphDiffusion(HypergraphTransform):
    r"""The propagation of TF-HNN, from `"Training-Free Message Passing for Learning on
    Hypergraphs" <https://arxiv.org/abs/2402.05569>`_. A perceptron then learns from its result.

    .. math::
        \mathbf{X}' = (1 - \alpha)^L \hat{\mathbf{W}}^L \mathbf{X}
        + \alpha \sum_{l < L} (1 - \alpha)^l \hat{\mathbf{W}}^l \mathbf{X}, \qquad
        \hat{\mathbf{W}} = \mathbf{D}^{-1/2} (\mathbf{W} + \mathbf{I}) \mathbf{D}^{-1/2}

    :math:`\mathbf{W}` joins two different nodes by :math:`w_e / |e|` for each hyperedge that holds
    both. It is never formed, so the cost is linear in the incidences. The EDVW of both, scaled to
    a mean of 1 in the hyperedge, multiply that. Tails and heads are alike. The result is dense.

    Args:
        num_steps: :math:`L`.
        alpha: :math:`\alpha`, the share of a node's own features that each step brings back.

    Example:
        >>> data = IncidenceData.from_sets([[0, 1]], x=torch.tensor([[3.0], [0.0]]))
        >>> HypergraphDiffusion(num_steps=1, alpha=0.5)(data).x.view(-1)
        tensor([2.5000, 0.5000])
    """

    def __init__(self, num_steps: int = 2, alpha: float = 0.3) -> None:
        if num_steps < 0 or num_steps != int(num_steps) or not 0 <= alpha <= 1:
            raise ValueError(
                f"'num_steps' is {num_steps} and 'alpha' {alpha}. Give a whole number that is at "
                "least 0, and a share from 0 to 1."
            )
        self.num_steps, self.alpha = int(num_steps), alpha

    def apply(self, data: IncidenceData) -> IncidenceData:
        if not isinstance(data.x, Tensor) or not data.x.is_floating_point():
            raise ValueError("The diffusion needs features. Set data.x to a tensor of floats.")
        needed = _COPIES * data.x.numel() * data.x.element_size()
        if needed > _ALWAYS_FITS and needed > (free := bytes_available(data.x.device)):
            raise OperatorTooLargeError(
                f"Diffused features are dense, and those of shape {list(data.x.shape)} would need "
                f"{needed / 2**30:,.1f} GiB where {free / 2**30:,.1f} GiB are free. Reduce their "
                "width first, as with PyG's SVDFeatureReduction."
            )
        x = data.x.to_dense()
        incidence, _ = data.incidence().compact().undirected().merged()
        mean = incidence.normalized(incidence.edvw, "hyperedge")
        sent = mean * incidence.lift(incidence.degree("hyperedge"), "hyperedge")
        received = mean * incidence.entry_weight

        # The two hops also lead from a node back to itself. That part gives way to the self-loop.
        own = 1 - incidence.total(sent * received, "node")
        degree = own + incidence.total(incidence.entry_weight * sent, "node")
        scale = incidence.lift(degree.rsqrt(), "node")
        up = incidence.hop("hyperedge", sent * scale)
        down = incidence.hop("node", received * scale)
        diagonal = (own / degree).to(x.dtype).unsqueeze(1)

        start = out = x.reshape(len(x), x[:1].numel())
        for _ in range(self.num_steps):
            smoothed = down.multiply(up.multiply(out), diagonal * out)
            out = torch.lerp(smoothed, start, self.alpha)
        data.x = out.reshape(x.shape)
        return data
