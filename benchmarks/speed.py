"""Time and peak memory of our layers beside their peers, each in a process of its own.

Writes speed.md and speed.png to benchmarks/out. Measurements are kept there too: --resume
continues an interrupted run, and --only repeats the ones whose name contains its text.
"""

import json
from collections.abc import Callable
from typing import Any

import torch
from tqdm import tqdm

from benchmarks.common import contenders, generated
from benchmarks.common.contenders import COMPLEX, REAL, SETS, disagreement, forward_and_backward
from benchmarks.common.data import OUT, load
from benchmarks.common.literal import literal_step, our_step, training_step
from benchmarks.common.measure import best_time, isolated, table, watch_memory
from benchmarks.common.options import new_parser
from torch_geometric_hmn.data import HEAD, TAIL
from torch_geometric_hmn.nn import HGNN, HyperMagNet
from torch_geometric_hmn.operators import HGNNOperator, MagneticOperator

LAYERS = {**REAL, **COMPLEX}
PEERS = ("PyG HypergraphConv", "DHG HGNNConv", "DHG HGNNPConv")
NETWORKS = {"literal dense": None, "exact": 0.0, "tolerance 0.01": 0.01}
CHARGES = ("fixed q", "learned Q")
OPERATORS = {"HGNN": None, "magnetic, exact": 0.0, "magnetic, tolerance 0.01": 0.01}


def time_layer(args: Any, name: str, dataset: str) -> dict[str, Any]:
    def features(data: Any) -> tuple[torch.Tensor, torch.Tensor]:
        dtype = torch.complex64 if name in COMPLEX else torch.float32
        x = torch.randn(data.num_nodes, args.channels, dtype=dtype, device=args.device)
        return x.requires_grad_(), torch.randn_like(x)

    def bind(data: Any) -> contenders.Contender:
        contender = LAYERS[name](data, args.channels)
        contender.module.to(args.device)
        return contender

    small = generated.random_hypergraph(2000).to(args.device)
    forward_and_backward(bind(small), *features(small))  # loads libraries and compiled loops
    data = load(dataset, args.data).to(args.device)
    x, grad = features(data)
    contender = bind(data)
    peak = watch_memory(args.device)
    seconds = best_time(lambda: forward_and_backward(contender, x, grad), budget=2)
    return {"ms": 1e3 * seconds, "MiB": peak() / 2**20, "error": disagreement(contender, x)}


def check_magnet(args: Any) -> dict[str, Any]:
    """Gives each incidence of Cora Author one role, so that P has no self-loops to drop."""
    data = load("cora-author", args.data)
    data.incidence_role = torch.where(torch.arange(data.num_incidences) % 2 == 0, TAIL, HEAD)
    x = torch.randn(data.num_nodes, 8, dtype=torch.complex64)
    return {"error": disagreement(contenders.magnet(data, 8), x)}


def time_network(args: Any, name: str, charge: str) -> dict[str, Any]:
    data, tolerance = load("G1", args.data).to(args.device), NETWORKS[name]
    learn_q = charge == "learned Q"
    step = literal_step(data, learn_q) if tolerance is None else our_step(data, learn_q, tolerance)
    return {"ms": 1e3 * best_time(step, budget=3)}


def time_build(args: Any, name: str, dataset: str) -> dict[str, Any]:
    data, tolerance = load(dataset, args.data).to(args.device), OPERATORS[name]

    def build() -> Any:
        if tolerance is None:
            return HGNNOperator.from_incidence(**data.structure())
        return MagneticOperator.from_incidence(**data.structure(), tolerance=tolerance)

    seconds, operator = best_time(build), build()
    x = torch.randn(data.num_nodes, args.channels, device=args.device)
    network = HGNN if tolerance is None else HyperMagNet
    model = network(args.channels, args.channels, 2, args.channels).to(args.device)
    step = training_step(model, lambda: model(x, operator), data.y)
    return {"ms": 1e3 * seconds, "steps": seconds / best_time(step)}


def jobs(sets: list[str]) -> dict[str, tuple[Any, ...]]:
    return {
        "check|MagNetConv": (check_magnet,),
        **{f"layer|{name}|{s}": (time_layer, name, s) for s in sets for name in LAYERS},
        **{f"step|{name}|{q}": (time_network, name, q) for q in CHARGES for name in NETWORKS},
        **{f"build|{name}|{s}": (time_build, name, s) for s in sets for name in OPERATORS},
    }


def report(results: dict[str, Any], sets: list[str]) -> str:
    def get(field: str, *key: str) -> Any:
        result = results.get("|".join(key))
        return result.get(field) if isinstance(result, dict) else result

    def ratio(slower: list[Any], ours: Any) -> float | None:
        numbers = [value for value in slower if isinstance(value, float)]
        return min(numbers) / ours if numbers and isinstance(ours, float) else None

    def per_set(label: str, cell: Callable[[str], Any]) -> list[Any]:
        return [label, *map(cell, sets)]

    def compare(label: str, field: str, others: tuple[str, ...], name: str) -> list[Any]:
        def cell(s: str) -> float | None:
            theirs = [get(field, "layer", other, s) for other in others]
            return ratio(theirs, get(field, "layer", name, s))

        return per_set(label, cell)

    def measured(field: str, kind: str, names: Any) -> list[list[Any]]:
        return [[name, *(get(field, kind, name, s) for s in sets)] for name in names]

    cached, uncached, exact = "HGNNConv, cached", "HGNNConv, uncached", "HyperMagConv, exact"
    magnet, floor = ("PyGSD MagNetConv",), "two complex linear maps"
    ratios = [
        compare("time: fastest peer / HGNNConv, cached", "ms", PEERS, cached),
        compare("time: HypergraphConv / HGNNConv, uncached", "ms", PEERS[:1], uncached),
        compare("time: MagNetConv / HyperMagConv, exact", "ms", magnet, exact),
        compare("memory: HypergraphConv / HGNNConv, cached", "MiB", PEERS[:1], cached),
        compare("memory: MagNetConv / HyperMagConv, exact", "MiB", magnet, exact),
        compare("time: HGNNConv, cached / its floor", "ms", (cached,), "one linear map"),
        compare("time: HyperMagConv, exact / its floor", "ms", (exact,), floor),
        compare("time: tolerance 0.01 / its floor", "ms", ("HyperMagConv, tolerance 0.01",), floor),
    ]
    steps = [
        [name, *(get("ms", "step", name, q) for q in CHARGES)]
        + [
            ratio([get("ms", "step", "literal dense", q)], get("ms", "step", name, q))
            for q in CHARGES
        ]
        for name in NETWORKS
    ]
    errors = [r["error"] for r in results.values() if isinstance(r, dict) and r.get("error")]
    tables = [
        table(["ratio", *sets], ratios),
        table(["ms", *sets], measured("ms", "layer", LAYERS)),
        table(["MiB", *sets], measured("MiB", "layer", LAYERS)),
        table(["G1 step", *(f"{q}, {u}" for u in ("ms", "speed-up") for q in CHARGES)], steps),
        table(["build, ms", *sets], measured("ms", "build", OPERATORS)),
        table(["build, in training steps", *sets], measured("steps", "build", OPERATORS)),
        f"{len(errors)} comparisons of outputs agree to {max(errors, default=0):.0e} or better.\n",
    ]
    return "\n".join(tables)


def plot(results: dict[str, Any], sets: list[str]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3 + 2.2 * len(sets), 6.5), layout="constrained")
    grid = figure.subplots(2, len(sets), sharey=True, squeeze=False)
    colours = [
        f"C{0 if n.startswith(('HGNN', 'Hyper')) else 7 if 'map' in n else 1}" for n in LAYERS
    ]
    for row, field in zip(grid, ("ms", "MiB")):
        for axes, dataset in zip(row, sets):
            cells = [results.get(f"layer|{name}|{dataset}") for name in LAYERS]
            values = [cell[field] if isinstance(cell, dict) else 0 for cell in cells]
            axes.barh(list(LAYERS), values, color=colours, log=True)
            axes.set(xlabel=field, title=dataset)
            axes.tick_params(axis="x", which="minor", labelbottom=False)
            for position, cell in enumerate(cells):
                if isinstance(cell, str):
                    axes.text(
                        0.03, position, cell, va="center", transform=axes.get_yaxis_transform()
                    )
    grid[0, 0].invert_yaxis()
    figure.savefig(OUT / "speed.png", dpi=90)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=list(SETS))
    parser.add_argument("--channels", type=int, default=128)
    parser.add_argument("--resume", action="store_true")
    parser.add_argument("--only", nargs="+", metavar="TEXT")
    args = parser.parse_args()
    OUT.mkdir(exist_ok=True)
    kept = OUT / f"speed-{args.device}-{args.channels}.json"
    results = json.loads(kept.read_text()) if kept.exists() and (args.resume or args.only) else {}
    queue, done = list(jobs(args.sets).items()), set()
    # Layers that take a millisecond show the machine's drift, so all of them get three turns.
    queue += 2 * [job for job in queue if job[0].startswith("layer") and job[0].endswith(SETS[0])]
    for key, (function, *arguments) in tqdm(queue, disable=None):
        if key in done or (any(t in key for t in args.only) if args.only else key not in results):
            result, before = isolated(function, args, *arguments), results.get(key)
            if key in done and isinstance(result, dict) and isinstance(before, dict):
                result = min(result, before, key=lambda run: run["ms"])
            results[key] = result
            done.add(key)
            kept.write_text(json.dumps(results))
    text = report(results, args.sets)
    (OUT / "speed.md").write_text(text)
    plot(results, args.sets)
    print(text)


if __name__ == "__main__":
    main()
