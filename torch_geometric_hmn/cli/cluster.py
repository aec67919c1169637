"""Divide the nodes of a hypergraph into clusters, with no labels.

Writes into the output folder:
  clusters.csv  each node's cluster, its coordinates x and y, and its PageRank
  markers.csv   the hyperedges that mark each cluster
  clusters.png  the nodes at those coordinates
"""

import argparse
from collections.abc import Iterable
from itertools import islice

from torch_geometric_hmn.cli import inputs
from torch_geometric_hmn.cli.common import at_least, can_plot, note, path
from torch_geometric_hmn.utils.text import format_table

EXAMPLE = "hmn cluster words.csv --clusters 4 --out clusters"
_TABLE, _MARKERS, _PICTURE = "clusters.csv", "markers.csv", "clusters.png"
_CLUSTERS_SHOWN, _NAMES_SHOWN, _LETTERS_SHOWN = 30, 3, 28


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_hypergraph_arguments(parser)
    add = parser.add_argument
    add("-k", "--clusters", type=at_least(1), required=True, metavar="K", help="how many")
    add(
        "--operator",
        choices=("hgnn", "walk"),
        default="hgnn",
        help="hgnn (default) ties nodes by both their weights; walk follows the random walk",
    )
    add("--out", type=path, metavar="DIR", default="clusters", help="default: clusters")
    add("--no-pictures", action="store_true", help="write only the tables")
    add("--seed", type=at_least(0), default=0, help="on the CPU, one seed gives one result")


def run(args: argparse.Namespace) -> None:
    from torch_geometric_hmn import plots
    from torch_geometric_hmn.io import results_folder, write_csv
    from torch_geometric_hmn.reports import cluster_table, marker_table

    outputs = [_TABLE, _MARKERS] + [_PICTURE] * (not args.no_pictures and can_plot())
    with results_folder(args.out, outputs, [args.hypergraph], command="hmn cluster") as folder:
        data = inputs.read_with_line_numbers(args).to(args.device)
        print(inputs.describe(data), flush=True)
        if args.clusters > data.num_nodes:
            raise ValueError(f"there are only {data.num_nodes:,} nodes: lower --clusters")
        table = cluster_table(data, args.clusters, operator=args.operator, seed=args.seed)
        markers = marker_table(data, table.cluster, operator=args.operator, seed=args.seed)
        write_csv(table, folder / _TABLE)
        write_csv(markers, folder / _MARKERS)
        marks = [_first(markers.hyperedge[markers.cluster == k]) for k in range(args.clusters)]
        if _PICTURE in outputs:
            plots.cluster_map(table.cluster, table[["x", "y"]], marks, path=folder / _PICTURE)
    ranked = table.sort_values("pagerank", ascending=False, kind="stable").groupby("cluster").node
    rows = [
        (k, f"{len(names):,}", _first(names), marks[k] or "-")
        for k, names in islice(ranked, _CLUSTERS_SHOWN)
    ]
    print(format_table(("cluster", "nodes", "highest PageRank", "marked by"), rows), flush=True)
    if markers.empty and args.clusters > 1:
        print(
            "No markers: these clusters are not clearly better than those of shuffled hyperedges."
        )
    note(f"Wrote {', '.join(outputs)} to {args.out}")


def _first(names: Iterable[str]) -> str:
    return ", ".join(name[:_LETTERS_SHOWN] for name in islice(names, _NAMES_SHOWN))
