"""Compare accuracy, time and memory of every layer with PyG's baselines.

Give your own hypergraph and labels, or --dataset. Writes into the output folder:
  benchmark.csv  a row per model
  benchmark.png  the same as a picture
"""

import argparse
import inspect
import math
import sys
from typing import TYPE_CHECKING

from torch_geometric_hmn.cli import inputs, labelled
from torch_geometric_hmn.cli.common import at_least, can_plot, note, path, paths
from torch_geometric_hmn.utils.text import format_table

if TYPE_CHECKING:
    from torch_geometric_hmn.data import IncidenceData

EXAMPLE = "hmn benchmark --dataset CoraCocitation\n  hmn benchmark words.csv labels.csv"
_OUTPUTS = "benchmark.csv", "benchmark.png"
_WITHOUT_CLASSES = (  # none per node, or several
    *("EmailEU", "EmailEnron", "YeastSTRING", "GPSActivities", "MovieLensTags"),
    *("IMDBDirForm", "IMDBDirGenre", "RHG3", "RHG10", "StackOverflowBiology", "EmailEUSenders"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    labelled.add_labelled_arguments(parser, optional=True)
    add = parser.add_argument
    add("labels", type=path, nargs="?", help="a table of node and label")
    add("--features", type=path, metavar="FILE", help="a table of node and numbers (optional)")
    add("--dataset", metavar="NAME", help="a data set's class, such as Citeseer or Newsgroups:G2")
    add("--root", type=path, metavar="DIR", default="data", help="where data sets are kept (data)")
    add("--raw-dir", type=path, metavar="DIR", help="the data set's raw files, if you have them")
    add("--models", nargs="+", metavar="NAME", help="only these rows of the table")
    add("--hidden", type=at_least(4), default=64, metavar="N", help="hidden channels (64)")
    add("--epochs", type=at_least(1), default=200, metavar="N", help="at most, per fit (200)")
    add("--splits", type=at_least(1), default=3, metavar="N", help="random splits (3)")
    add("--seed", type=at_least(0), default=0, help="fixes the splits and the initial weights")
    add("--out", type=path, metavar="DIR", default="benchmark", help="default: benchmark")


def run(args: argparse.Namespace) -> None:
    from torch_geometric_hmn import plots
    from torch_geometric_hmn.comparison import COLUMNS, compare_layers
    from torch_geometric_hmn.io import results_folder, write_csv

    files = paths(args.hypergraph, args.labels, args.features)
    if bool(files) if args.dataset else not args.labels:
        raise ValueError("give either a hypergraph and its labels, or --dataset NAME")
    if args.dataset:
        flags = *inputs.reading_flags(args), "label_column", "min_df", "max_df"
        inputs.refuse(args, flags, "is for your own files: drop it, or drop --dataset")
    else:
        inputs.refuse(args, ["raw_dir"], "is for --dataset: drop it")
    with results_folder(args.out, _OUTPUTS, files, command="hmn benchmark") as folder:
        data = _data_set(args) if args.dataset else labelled.read_labelled(args)
        print(inputs.describe(data), flush=True)
        settings = inputs.given(args, "epochs", "splits", "seed", "device")
        table = compare_layers(
            data, args.models, hidden_channels=args.hidden, progress=sys.stderr.isatty(), **settings
        )
        rows = [
            [name, *("-" if math.isnan(figure) else f"{figure:,.1f}" for figure in figures)]
            for name, *figures in table[list(COLUMNS)].itertuples()
        ]
        print("", format_table(["model", *COLUMNS], rows), sep="\n")
        sizes = data.y[data.y >= 0].bincount()
        print(
            f"Accuracy is on a test quarter of {sizes.sum():,} labelled nodes (always guessing "
            f"the largest class: {sizes.max() / sizes.sum():.1%})"
        )
        for name, failure in table.failure.dropna().items():
            print(f"{name}: {failure}")
        write_csv(table.reset_index(), folder / _OUTPUTS[0])
        if can_plot():
            plots.layer_comparison(table, path=folder / _OUTPUTS[1])
    note(f"Wrote the results to {args.out}")


def _data_set(args: argparse.Namespace) -> "IncidenceData":
    from torch_geometric_hmn import datasets
    from torch_geometric_hmn.transforms import NeighborhoodHypergraph

    base = datasets.DownloadedDataset
    kinds = {
        name.lower(): kind
        for name, kind in vars(datasets).items()
        if inspect.isclass(kind) and issubclass(kind, base) and kind is not base
        if name not in _WITHOUT_CLASSES
    }
    name, *variant = args.dataset.split(":")
    if (kind := kinds.get(name.lower())) is None:
        known = ", ".join(sorted(kind.__name__ for kind in kinds.values()))
        raise ValueError(
            f"there is no data set {name!r} with a class per node: choose from {known}"
        )
    options = list(inspect.signature(kind).parameters)
    if len(variant) > options.index("transform") - 1:
        raise ValueError(f"{kind.__name__} has no variant {args.dataset!r}: give fewer parts")
    data = kind(args.root, *variant, raw_dir=args.raw_dir)[0]
    return data if "hyperedge_index" in data else NeighborhoodHypergraph()(data)
