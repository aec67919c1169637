"""``Incidence.aggregate`` and the layers built on it, beside the same written with ``scatter``.

Each figure is one forward and backward pass on 128 channels. Both sides share their weights, and
must agree before they are timed. Writes messages.md to benchmarks/out.
"""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import LayerNorm, Linear, ReLU, Sequential
from torch.nn.functional import linear
from torch_geometric.utils import scatter

from benchmarks.common import generated
from benchmarks.common.contenders import CHANNELS, Contender, dhg_hypergraph, disagreement, one_pass
from benchmarks.common.data import OUT, load
from benchmarks.common.measure import in_turns, isolated, table, watch_memory
from benchmarks.common.options import new_parser
from torch_geometric_hmn import nn
from torch_geometric_hmn.data import IncidenceData

Pair = tuple[Contender, Contender]  # ours, then the peer


class Perceptron(Sequential):
    """A user's message, of which ``aggregate`` knows nothing."""

    def __init__(self) -> None:
        first, last = Linear(2 * CHANNELS, CHANNELS), Linear(CHANNELS, CHANNELS)
        super().__init__(first, ReLU(), LayerNorm(CHANNELS), last)

    def forward(self, x: Tensor, e: Tensor) -> Tensor:
        return super().forward(torch.cat([x, e], dim=1))


def paired(module: torch.nn.Module, ours: Callable, theirs: Callable) -> Pair:
    return Contender(module, ours), Contender(module, theirs, twin=ours)


def any_message(data: IncidenceData) -> Pair:
    incidence, (node, hyperedge) = data.incidence(), data.hyperedge_index
    holder = torch.nn.ModuleDict({"message": Perceptron()})
    holder.e = torch.nn.Parameter(torch.randn(data.num_hyperedges, CHANNELS))

    def theirs(x: Tensor) -> Tensor:
        messages = holder.message(x.index_select(0, node), holder.e.index_select(0, hyperedge))
        return scatter(messages, node, dim=0, dim_size=len(x))

    return paired(holder, lambda x: incidence.aggregate(holder.message, x, holder.e), theirs)


def edhnn(data: IncidenceData) -> Pair:
    index = data.hyperedge_index.unique(dim=1)
    node, hyperedge = index
    conv = nn.EDHNNConv(CHANNELS, CHANNELS, cached=True)
    (first,), pair, (last,) = conv.mlp1, conv.mlp2, conv.mlp3

    def theirs(x: Tensor) -> Tensor:
        sent = linear(x, first.weight, first.bias).index_select(0, node)
        e = scatter(sent, hyperedge, dim=0, reduce="mean")
        both = torch.cat([x.index_select(0, node), e.index_select(0, hyperedge)], dim=1)
        weight = torch.cat([pair.lin_node.weight, pair.lin_hyperedge.weight], dim=1)
        hidden = pair.inner[1](linear(both, weight, pair.lin_node.bias).relu_())
        messages = linear(hidden, pair.lin_out.weight, pair.lin_out.bias)
        mean = scatter(messages, node, dim=0, dim_size=len(x), reduce="mean")
        return linear(mean.lerp(x, conv.residual.alpha), last.weight, last.bias)

    return paired(conv, lambda x: conv(x, index), theirs)


def unigcnii(data: IncidenceData) -> Pair:
    index = data.hyperedge_index.unique(dim=1)
    node, hyperedge = index
    conv = nn.UniGCNIIConv(CHANNELS, CHANNELS, cached=True)
    degree = node.bincount(minlength=data.num_nodes).clamp(min=1).float().unsqueeze(1)
    node_scale = degree.rsqrt()
    hyperedge_scale = scatter(degree[node], hyperedge, dim=0, reduce="mean").clamp(min=1).rsqrt()

    def theirs(x: Tensor) -> Tensor:
        e = scatter(x.index_select(0, node), hyperedge, dim=0, reduce="mean") * hyperedge_scale
        total = scatter(e.index_select(0, hyperedge), node, dim=0, dim_size=len(x))
        mixed = (total * node_scale).lerp(x, conv.residual.alpha)
        return mixed.lerp(linear(mixed, conv.lin.weight), conv.beta)

    return paired(conv, lambda x: conv(x, index), theirs)


def hypergcn(data: IncidenceData) -> Pair:
    """DHG finds the furthest pair exactly, so the two do not agree. It refuses single members."""
    import dhg

    data = data.hyperedge_subgraph(data.incidence().degree("hyperedge") > 1)
    graph, ours = dhg_hypergraph(data), nn.HyperGCNConv(CHANNELS, CHANNELS, cached=True)
    theirs = dhg.nn.HyperGCNConv(CHANNELS, CHANNELS, use_mediator=True, is_last=True)
    return (
        Contender(ours, lambda x: ours(x, data.hyperedge_index)),
        Contender(theirs, lambda x: theirs(x, graph)),
    )


CASES = {
    "aggregate": any_message,
    "EDHNNConv": edhnn,
    "UniGCNIIConv": unigcnii,
    "HyperGCNConv": hypergcn,
}


def seconds(args: Namespace, case: str, dataset: str) -> list[float]:
    data = load(dataset, args.data).to(args.device)
    pair = CASES[case](data)
    runs = [one_pass(contender, data) for contender in pair]
    disagreement(pair[1], torch.randn(data.num_nodes, CHANNELS, device=args.device))
    return in_turns(runs)


def peak_bytes(args: Namespace, case: str, dataset: str, side: int) -> int:
    """Beyond the inputs, after a pass on other data has loaded the libraries."""
    for data in (generated.random_hypergraph(4000), load(dataset, args.data)):
        run = one_pass(CASES[case](data.to(args.device))[side], data)
        peak = watch_memory(args.device)
        run()
    return peak()


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["cora-author", "walmart"])
    parser.add_argument("--only", nargs="+", default=list(CASES), choices=list(CASES))
    args = parser.parse_args()
    rows = []
    for case in args.only:
        for dataset in args.sets:
            measure = partial(isolated, peak_bytes, args, case, dataset)
            times, peaks = isolated(seconds, args, case, dataset), [measure(0), measure(1)]
            if failures := [result for result in (times, *peaks) if isinstance(result, str)]:
                rows.append([case, dataset, failures[0], *[None] * 5])
                continue
            speed = [1e3 * times[0], 1e3 * times[1], times[1] / times[0]]
            memory = [peaks[0] / 2**20, peaks[1] / 2**20, peaks[1] / max(peaks[0], 1)]
            rows.append([case, dataset, *speed, *memory])
    header = ["what", "set", "ms", "peer's ms", "speed ratio", "MiB", "peer's MiB", "memory ratio"]
    print(text := table(header, rows))
    OUT.mkdir(exist_ok=True)
    (OUT / "messages.md").write_text(text)


if __name__ == "__main__":
    main()
