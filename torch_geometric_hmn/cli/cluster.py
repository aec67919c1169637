"""Divide the nodes of a hypergraph into clusters, with no labels.

Writes into the output folder:
  clusters.csv  each node's cluster, its coordinates x and y, and its PageRank
  clusters.png  the nodes at those coordinates
"""

import argparse

from torch_geometric_hmn.cli import inputs
from torch_geometric_hmn.cli.common import at_least, can_plot, note, path
from torch_geometric_hmn.utils.text import format_table

EXAMPLE = "hmn cluster words.csv --clusters 4 --out clusters"
_TABLE, _PICTURE = "clusters.csv", "clusters.png"
_CLUSTERS_SHOWN, _NAMES_SHOWN = 30, 3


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
    add("--no-pictures", action="store_true", help="write only the table")
    add("--seed", type=at_least(0), default=0, help="on the CPU, one seed gives one result")


def run(args: argparse.Namespace) -> None:
    from torch_geometric_hmn import plots
    from torch_geometric_hmn.io import results_folder, write_csv
    from torch_geometric_hmn.reports import cluster_table

    outputs = [_TABLE, _PICTURE] if not args.no_pictures and can_plot() else [_TABLE]
    with results_folder(args.out, outputs, [args.hypergraph], command="hmn cluster") as folder:
        data = inputs.read_given_hypergraph(args).to(args.device)
        print(inputs.describe(data), flush=True)
        if args.clusters > data.num_nodes:
            raise ValueError(f"there are only {data.num_nodes:,} nodes: lower --clusters")
        table = cluster_table(data, args.clusters, operator=args.operator, seed=args.seed)
        write_csv(table, folder / _TABLE)
        if _PICTURE in outputs:
            plots.cluster_map(table.cluster, table[["x", "y"]], path=folder / _PICTURE)
    ranked = table.sort_values("pagerank", ascending=False, kind="stable").groupby("cluster").node
    rows = [
        (k, f"{len(names):,}", ", ".join(name[:24] for name in names[:_NAMES_SHOWN]))
        for k, names in ranked
        if k < _CLUSTERS_SHOWN
    ]
    print(format_table(("cluster", "nodes", "highest PageRank"), rows), flush=True)
    note(f"Wrote {', '.join(outputs)} to {args.out}")
