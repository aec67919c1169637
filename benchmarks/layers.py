"""Attention, the other layers and the phases beside their peers, and batches of small hypergraphs.

Writes layers.md to benchmarks/out. --only runs the comparisons whose name contains its text.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch_geometric.data import Batch, Data
from torch_geometric.nn import DirGNNConv, GCNConv, HypergraphConv

from benchmarks.common import generated
from benchmarks.common.contenders import (
    CHANNELS,
    SETS,
    Contender,
    dhg_hypergraph,
    one_pass,
)
from benchmarks.common.data import OUT, load
from benchmarks.common.literal import literal_step, our_step, training_step
from benchmarks.common.measure import best_time, in_turns, isolated, table, watch_memory
from benchmarks.common.options import new_parser
from torch_geometric_hmn import nn
from torch_geometric_hmn.operators import HGNNOperator, MagneticOperator, Walk

STEP_SETS = "G1", "five-groups", "five-comp", "five-talk"


def attention(args: Any, dataset: str, ours: bool) -> tuple[float, float]:
    """Seconds and bytes. Each call gets a new index tensor, so nothing is kept between calls."""

    def bind(data: Data) -> Callable[[], None]:
        kind = partial(nn.HGNNConv, normalization="rw") if ours else HypergraphConv
        conv = kind(CHANNELS, CHANNELS // 4, use_attention=True, heads=4)
        attr = torch.randn(data.num_hyperedges, CHANNELS, device=args.device)
        index, count = data.hyperedge_index, data.num_hyperedges
        return one_pass(Contender(conv, lambda x: conv(x, index.clone(), None, attr, count)), data)

    bind(generated.random_hypergraph(2000).to(args.device))()
    run = bind(load(dataset, args.data).to(args.device))
    peak = watch_memory(args.device)
    return best_time(run, budget=2), peak()


def beside_dhg(args: Any, dataset: str, name: str) -> list[float]:
    import dhg

    data = load(dataset, args.data).to(args.device)
    graph, ours = dhg_hypergraph(data), getattr(nn, name)(CHANNELS, CHANNELS, cached=True)
    theirs = getattr(dhg.nn, name)(CHANNELS, CHANNELS, is_last=True)
    both = (
        Contender(ours, lambda x: ours(x, data.hyperedge_index)),
        Contender(theirs, lambda x: theirs(x, graph)),
    )
    return in_turns([one_pass(contender, data) for contender in both])


def magnetic(data: Data, dtype: torch.dtype = torch.float32, **options: Any) -> Callable[[], None]:
    output = "complex" if dtype.is_complex else "real"
    conv = nn.HyperMagConv(CHANNELS, CHANNELS, output=output, cached=True, **options)
    arguments = {key: value for key, value in data.structure().items() if key != "num_nodes"}
    return one_pass(Contender(conv, lambda x: conv(x, **arguments)), data, dtype)


def phases(args: Any, dataset: str) -> list[float]:
    data = load(dataset, args.data).to(args.device)
    return in_turns(
        [magnetic(data, **options) for options in ({}, {"tolerance": 0.01}, {"phase": "step"})]
    )


def builds(args: Any, dataset: str) -> list[float]:
    structure = load(dataset, args.data).to(args.device).structure()
    step = partial(MagneticOperator.from_incidence, phase="step", **structure)
    return in_turns([step, partial(HGNNOperator.from_incidence, **structure)])


def beside_dir_gnn(args: Any, dataset: str) -> list[float]:
    data = load(dataset, args.data).to(args.device)
    index = Walk.from_incidence(data.incidence()).transition()[0]
    theirs = DirGNNConv(GCNConv(CHANNELS, CHANNELS, cached=True))
    return in_turns(
        [
            magnetic(data, phase="step"),
            one_pass(Contender(theirs, lambda x: theirs(x, index)), data),
        ]
    )


def small_hypergraphs() -> list[Data]:
    torch.manual_seed(0)
    return [generated.random_hypergraph(n, 64) for n in range(10, 50) for _ in range(5)]


def stacks(args: Any) -> list[float]:
    """Three layers of 64 on batches of 64. Each call gets a new index tensor."""
    pool = small_hypergraphs()
    draws = [torch.randperm(len(pool))[:64].tolist() for _ in range(10)]
    batches = [Batch.from_data_list([pool[i] for i in draw]).to(args.device) for draw in draws]

    def bind(kind: Any) -> Callable[[], None]:
        convs = [kind(64, 64).to(args.device) for _ in range(3)]

        def run() -> None:
            for batch in batches:
                x, index = batch.x, batch.hyperedge_index.clone()
                for conv in convs:
                    x = conv(x, index).relu()
                x.sum().backward()

        return run

    return [
        time / len(batches)
        for time in in_turns(list(map(bind, (nn.HGNNConv, nn.HyperMagConv, HypergraphConv))))
    ]


def compiled_steps(args: Any, dataset: str, kind: str) -> list[float]:
    data = load(dataset, args.data).to(args.device)
    x = torch.randn(data.num_nodes, CHANNELS, device=args.device)
    options = {"tolerance": 0.01} if kind == "HyperMagNet" else {}
    model = getattr(nn, kind)(CHANNELS, CHANNELS, 2, int(data.y.max()) + 1, cached=True, **options)
    forwards = [torch.compile(model.to(args.device)), model]
    runs = [training_step(model, partial(f, x, data.hyperedge_index), data.y) for f in forwards]
    runs[0]()
    return in_turns(runs)


def collating(args: Any) -> list[float]:
    ours = small_hypergraphs()[::3][:64]
    theirs = [Data(**item.to_dict()) for item in ours]
    return in_turns([partial(Batch.from_data_list, items) for items in (ours, theirs)])


def steps(args: Any, dataset: str) -> list[float]:
    data = load(dataset, args.data).to(args.device)
    return in_turns([our_step(data, tolerance=0.01), literal_step(data)], budget=4)


def compared(name: str, function: Any, args: Any, sets: Any, labels: list[str], *more: Any) -> str:
    """Milliseconds, and the last contender's time over each other's."""
    results = [isolated(function, args, *([s] if s else []), *more) for s in sets]

    def row(label: str, cell: Callable[[list[float]], float]) -> list[Any]:
        return [label, *(r if isinstance(r, str) else cell(r) for r in results)]

    rows = [row(f"{label}, ms", lambda r, i=i: 1e3 * r[i]) for i, label in enumerate(labels)]
    rows += [
        row(f"{labels[-1]} / {label}", lambda r, i=i: r[-1] / r[i])
        for i, label in enumerate(labels[:-1])
    ]
    return table([name, *(s or "" for s in sets)], rows)


def attention_table(args: Any) -> str:
    results = [[isolated(attention, args, s, ours) for ours in (True, False)] for s in args.sets]

    def row(label: str, cell: Callable[[Any, Any], float]) -> list[Any]:
        return [
            label,
            *(
                next((r for r in pair if isinstance(r, str)), None) or cell(*pair)
                for pair in results
            ),
        ]

    rows = [
        row("HGNNConv, ms", lambda ours, _: 1e3 * ours[0]),
        row("HypergraphConv, ms", lambda _, theirs: 1e3 * theirs[0]),
        row("time: HypergraphConv / HGNNConv", lambda ours, theirs: theirs[0] / ours[0]),
        row("memory: HypergraphConv / HGNNConv", lambda ours, theirs: theirs[1] / ours[1]),
    ]
    return table(["attention", *args.sets], rows)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=list(SETS))
    parser.add_argument("--only", nargs="+", metavar="TEXT")
    args = parser.parse_args()
    comparisons = {
        "HNHNConv": (beside_dhg, args, args.sets, ["ours", "DHG"], "HNHNConv"),
        "UniGINConv": (beside_dhg, args, args.sets, ["ours", "DHG"], "UniGINConv"),
        "phases": (phases, args, args.sets, ["exact", "tolerance 0.01", "step"]),
        "building": (builds, args, args.sets, ["step phase", "HGNN"]),
        "directed graphs": (
            beside_dir_gnn,
            args,
            ["fly", "chameleon"],
            ["step phase", "DirGNNConv"],
        ),
        "three layers": (stacks, args, [None], ["HGNNConv", "HyperMagConv", "HypergraphConv"]),
        **{
            f"compiled {kind}": (compiled_steps, args, SETS[:2], ["compiled", "eager"], kind)
            for kind in ("HGNN", "HyperMagNet")
        },
        "collating": (collating, args, [None], ["IncidenceData", "Data"]),
        "training step": (steps, args, STEP_SETS, ["tolerance 0.01", "literal dense"]),
    }
    jobs = {"attention": partial(attention_table, args)}
    jobs |= {name: partial(compared, name, *job) for name, job in comparisons.items()}
    tables = []
    for name, job in jobs.items():
        if not args.only or any(text in name for text in args.only):
            tables.append(job())
            print(tables[-1], flush=True)
    OUT.mkdir(exist_ok=True)
    (OUT / "layers.md").write_text("\n".join(tables))


if __name__ == "__main__":
    main()
