"""Times ``knn_hypergraph`` against ``torch.cdist`` and ``topk`` on Gaussian points.

python -m benchmarks.neighbours
"""

from functools import partial

import torch
from torch import Tensor
from torch_geometric.utils import to_dense_batch

from benchmarks.common.measure import in_turns, table, watch_memory
from benchmarks.common.options import new_parser
from torch_geometric_hmn.nn import knn_hypergraph

K = 10
# Clouds, their least and greatest size, and channels.
CASES = (
    (1, 50, 50, 16),
    (32, 15, 40, 64),
    (256, 15, 40, 64),
    (16, 1024, 1024, 3),
    (16, 1024, 1024, 64),
    (1, 2000, 2000, 1024),
    (1, 15_000, 15_000, 3),
    (1, 15_000, 15_000, 64),
)


def with_cdist(x: Tensor, k: int, batch: Tensor) -> Tensor:
    """All clouds at once, padded to one size."""
    points, is_real = to_dense_batch(x, batch)
    distance = torch.cdist(points, points)
    if not is_real.all():
        distance.masked_fill_(~is_real.unsqueeze(1), torch.inf)
    sizes = is_real.sum(1)
    members = distance.topk(k, largest=False).indices + (sizes.cumsum(0) - sizes).view(-1, 1, 1)
    centres = torch.arange(len(x), device=x.device).repeat_interleave(k)
    return torch.stack([members[is_real].flatten(), centres])


def main() -> None:
    device = new_parser(__doc__).parse_args().device
    torch.manual_seed(0)
    rows = []
    for clouds, least, most, channels in CASES:
        batch = torch.repeat_interleave(torch.randint(least, most + 1, (clouds,))).to(device)
        x = torch.randn(len(batch), channels, device=device)
        runs = [partial(search, x, K, batch) for search in (with_cdist, knn_hypergraph)]
        peer, ours = in_turns(runs, budget=0.5)
        peaks = []
        for run in runs:
            peak = watch_memory(device)
            run()
            peaks.append(peak() / 2**20)
        size = f"{most:,}" if least == most else f"{least} to {most}"
        rows.append([clouds, size, channels, 1e3 * peer, 1e3 * ours, ours / peer, *peaks])
    times = ["cdist, ms", "ours, ms", "ours / cdist"]
    print(table(["clouds", "points", "channels", *times, "cdist, MiB", "ours, MiB"], rows))


if __name__ == "__main__":
    main()
