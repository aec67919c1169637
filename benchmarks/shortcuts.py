"""What each of the kernels' shortcuts gains on a whole training step.

A figure is the step's time without the shortcut, over its time with it: the median of many turns.
"""

from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor

from benchmarks.common.data import load
from benchmarks.common.literal import training_step
from benchmarks.common.measure import isolated, table, times_in_turns
from benchmarks.common.options import new_parser
from torch_geometric_hmn.kernels import elementwise
from torch_geometric_hmn.kernels.cpu import buffers, dense
from torch_geometric_hmn.kernels.messages import finished, in_parts
from torch_geometric_hmn.nn import HGNN, HyperMagNet
from torch_geometric_hmn.operators import Hop, Term

_multiply = Hop.multiply


def _add_afterwards(
    hop: Hop, x: Tensor, plus: Tensor | None = None, *, out_parts: int = 1, scale: float = 1.0
) -> Tensor:
    total = in_parts(_multiply(hop, x, out_parts=out_parts))
    out = finished(total, plus, out_parts, scale)
    return out if x.dim() == 3 else out.squeeze(1)


def _hop_by_hop(term: Term, x: Tensor, plus: Tensor | None, scale: float) -> Tensor:
    gather, spread = term.hops
    return spread.multiply(gather.multiply(x, out_parts=2), plus, scale=scale)


WITHOUT: dict[str, tuple[Any, dict[str, Any]]] = {
    "the buffer pool": (
        buffers,
        {"MAX_IDLE_BYTES": 0, "_claim": lambda size: np.empty(size, np.uint8)},
    ),
    "hand-written transposes": (elementwise._Transposed, {"apply": lambda x: x.mT.contiguous()}),
    "oneDNN": (dense, {"_onednn_works": lambda: False}),
    "the fused addition": (Hop, {"multiply": _add_afterwards}),
    "two hops in one pass": (Term, {"multiply_joined": _hop_by_hop}),
}
NETWORKS = {
    "HGNN": HGNN,
    "HyperMagNet": lambda *sizes, **options: HyperMagNet(*sizes, tolerance=0.01, **options),
}


def gains(args: Any, network: str, dataset: str) -> list[float]:
    data = load(dataset, args.data).to(args.device)
    x = torch.randn(data.num_nodes, 128, device=args.device) if data.x is None else data.x
    model = NETWORKS[network](x.size(1), 128, 2, int(data.y.max()) + 1, cached=True)
    incidence = data.incidence()
    step = training_step(model.to(args.device), lambda: model(x, incidence), data.y)

    def without(target: Any, changes: dict[str, Any]) -> Callable[[], None]:
        def run() -> None:
            with patch.multiple(target, **changes):
                step()

        return run

    rounds = np.array(times_in_turns([step, *(without(*change) for change in WITHOUT.values())], 4))
    return np.median(rounds[:, 1:] / rounds[:, :1], axis=0).tolist()


def main() -> None:
    args = new_parser(__doc__).parse_args()
    cases = [(network, s) for s in ("cora-author", "G1", "walmart") for network in NETWORKS]
    rows = [[f"{network}, {s}", *isolated(gains, args, network, s)] for network, s in cases]
    print(table(["time without / with", *WITHOUT], rows))


if __name__ == "__main__":
    main()
