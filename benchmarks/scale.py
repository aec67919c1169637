"""Time and whole-process peak memory of training as hypergraphs grow.

Two layers at tolerance 0.01. Writes scale.md and scale.png to benchmarks/out.
"""

from typing import Any

import torch

from benchmarks.common import generated
from benchmarks.common.data import OUT, load
from benchmarks.common.literal import training_step
from benchmarks.common.measure import best_time, isolated, process_peak, table
from benchmarks.common.options import new_parser
from torch_geometric_hmn.nn import HGNN, HyperMagNet
from torch_geometric_hmn.operators import HGNNOperator, MagneticOperator

SHAPES = {"random": generated.random_hypergraph, "star": generated.star}
SERIES = (("HyperMagNet", "random"), ("HyperMagNet", "star"), ("HGNN", "random"))
COLUMNS = ("incidences", "stored pairs", "build, s", "step, s", "peak, GiB")


def train(args: Any, network: str, shape: str, num_nodes: int | None) -> list[Any]:
    torch.manual_seed(0)
    data = (SHAPES[shape](num_nodes) if num_nodes else load(shape, args.data)).to(args.device)
    built: list[Any] = []

    def build() -> None:
        built.clear()
        if network == "HGNN":
            built.append(HGNNOperator.from_incidence(**data.structure()))
        else:
            built.append(MagneticOperator.from_incidence(**data.structure(), tolerance=0.01))

    build_time, hidden = best_time(build, budget=0.3), 32 if num_nodes else 128
    kind = HGNN if network == "HGNN" else HyperMagNet
    model = kind(data.num_features, hidden, 2, int(data.y.max()) + 1).to(args.device)
    step_time = best_time(training_step(model, lambda: model(data.x, built[0]), data.y), budget=6)
    counts = f"{data.num_incidences:,}", f"{built[0].num_stored:,}"
    return [*counts, build_time, step_time, process_peak() / 2**30]


def plot(results: dict[tuple[str, str, int], Any], sizes: list[int]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for axes, column in zip(figure.subplots(1, 3), range(2, 5)):
        for series in SERIES:
            done = [size for size in sizes if isinstance(results[*series, size], list)]
            values = [results[*series, size][column] for size in done]
            axes.loglog(done, values, "o-", label=", ".join(series))
        axes.set(xlabel="nodes", ylabel=COLUMNS[column])
    figure.axes[0].legend()
    figure.savefig(OUT / "scale.png", dpi=90)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10**4, 10**5, 10**6])
    args = parser.parse_args()
    cases = [("HyperMagNet", "20news", None), *((*s, size) for s in SERIES for size in args.sizes)]
    results = {case: isolated(train, args, *case) for case in cases}
    rows = [
        [*case, *(result if isinstance(result, list) else [result])]
        for case, result in results.items()
    ]
    text = table(["network", "hypergraph", "nodes", *COLUMNS], rows)
    OUT.mkdir(exist_ok=True)
    (OUT / "scale.md").write_text(text)
    plot(results, args.sizes)
    print(text)


if __name__ == "__main__":
    main()
