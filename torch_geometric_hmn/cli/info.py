"""Describe a hypergraph and what its magnetic Laplacian would cost.

Prints its sizes and components, how far its walk is from reversible, how large
the phase is, and the memory that the exact operator would need.
"""

import argparse
from typing import TYPE_CHECKING

from torch_geometric_hmn.cli.common import at_least, note, path
from torch_geometric_hmn.cli.inputs import (
    add_hypergraph_arguments,
    kind,
    read_given_hypergraph,
    such_as,
)
from torch_geometric_hmn.utils.text import printable

if TYPE_CHECKING:
    from torch import Tensor

EXAMPLE = "hmn info words.csv --eigenmap map.png"
_PLOT_TOLERANCE = 0.01
_REVERSIBLE_BELOW = 1e-6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--q", type=at_least(0, float), default=0.25, help="the charge (0.25)")
    parser.add_argument("--eigenmap", type=path, metavar="PNG", help="draw the magnetic eigenmap")
    add_hypergraph_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from torch_geometric_hmn.io.output.results import check_single_output
    from torch_geometric_hmn.summary import summarize
    from torch_geometric_hmn.utils.memory import bytes_available

    if args.eigenmap:
        check_single_output(args.eigenmap, [args.hypergraph])
    data = read_given_hypergraph(args).to(args.device)
    _show("kind", kind(data))
    _show("nodes", f"{data.num_nodes:,}{such_as(data, 'node')}")
    if "node_type_names" in data:
        counts = zip(data.node_type.bincount().tolist(), data.node_type_names)
        _show("node types", printable(", ".join(f"{count:,} {name}" for count, name in counts)))
    _show("hyperedges", f"{data.num_hyperedges:,}{such_as(data, 'hyperedge')}")
    _show("incidences", f"{data.num_incidences:,}")
    if not data.num_incidences:
        return

    found = summarize(data, args.q)
    _show("node degrees", _spread(found.node_degrees, "isolated"))
    _show("hyperedge sizes", _spread(found.hyperedge_sizes, "ignored"))
    sizes = found.component_sizes
    _show("components", f"{len(sizes):,}, the largest with {sizes[0]:,} nodes")
    about = "about " * found.sampled
    distance = f"{about}{found.irreversibility:.3g} (0: reversible, 1: no step can be retraced)"
    if found.teleport:
        distance += f"; parts of the walk are cut off or nearly so; with teleport {found.teleport}"
    _show(
        "irreversibility",
        "0 (reversible)" if found.irreversibility < _REVERSIBLE_BELOW else distance,
    )
    _show(
        f"phase, q = {args.q:g}",
        f"median {about}{_angle(found.median_phase)}, "
        f"99th percentile {about}{_angle(found.high_phase)}",
    )
    free = bytes_available(args.device)
    verdict = "fits in" if found.exact_bytes <= free else "hmn fit will bound it, as there are only"
    _show(
        "exact operator",
        f"about {found.exact_entries:,} entries, {_size(found.exact_bytes)} to train on "
        f"({verdict} {_size(free)} free)",
    )
    if args.eigenmap:
        from torch_geometric_hmn.plots import magnetic_eigenmap

        note("Drawing the eigenmap")
        tolerance = _PLOT_TOLERANCE * found.sampled
        magnetic_eigenmap(data, q=args.q, tolerance=tolerance, path=args.eigenmap)


def _show(name: str, value: str) -> None:
    print(f"{name:<17}{value}", flush=True)


def _spread(counts: "Tensor", zero_means: str) -> str:
    used = counts[counts > 0]
    zeros = f"; {len(counts) - len(used):,} {zero_means}" if len(used) < len(counts) else ""
    return f"{used.min():,} to {used.max():,}, median {used.median():,}{zeros}"


def _angle(radians: float) -> str:
    return f"{round(radians, 12):.2g} rad"


def _size(num_bytes: int) -> str:
    power = min(max(num_bytes.bit_length() - 1, 10) // 10, 4)
    return f"{num_bytes / 1024**power:,.1f} {' KMGT'[power]}iB"
