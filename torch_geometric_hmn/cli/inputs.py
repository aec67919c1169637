"""The flags that say how to read a user's files, and the reading."""

import argparse
from typing import TYPE_CHECKING, Any

from torch_geometric_hmn.cli.common import path

if TYPE_CHECKING:
    from torch_geometric_hmn.data import IncidenceData

_HYPERGRAPH_COLUMNS = ("node", "hyperedge", "weight", "direction")


def column(text: str) -> str | int:
    """An argument type for a column: its name, its number from 1, or ``none``."""
    if text.lower() == "none":
        return False
    return int(text) - 1 if text.isdecimal() and int(text) > 0 else text


def add_file_arguments(parser: argparse.ArgumentParser, columns: tuple[str, ...]) -> Any:
    """Adds ``--NAME-column`` for each column and the flags of :func:`table_options`."""
    group = parser.add_argument_group(
        "reading files",
        "Needed only if a message asks for one. COL is a name, a number from 1, or none.",
    )
    for name in columns:
        group.add_argument(f"--{name}-column", type=column, metavar="COL")
    group.add_argument("--sep", type=_separator, help="between the cells of the first table")
    group.add_argument("--header", choices=("yes", "no"), help="whether the first table has one")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ','")
    group.add_argument("--encoding", default="utf-8", help="of all files (default: utf-8)")
    return group


def table_options(args: argparse.Namespace, first: bool = False) -> dict[str, Any]:
    """Keyword arguments for a table reader. The separator and header are the first table's."""
    options = {"decimal": args.decimal, "encoding": args.encoding}
    if first:
        options.update(sep=args.sep, header=args.header and args.header == "yes")
    return options


def add_hypergraph_arguments(parser: argparse.ArgumentParser, *more_columns: str) -> Any:
    parser.add_argument(
        "hypergraph",
        type=path,
        help="a table of node, hyperedge and optionally weight and direction; or a HIF file",
    )
    group = add_file_arguments(parser, _HYPERGRAPH_COLUMNS + more_columns)
    group.add_argument(
        "--format",
        choices=("table", "hif", "lines"),
        help="lines: one hyperedge a line (default: hif for .json and .hif, else table)",
    )
    return group


def read_hypergraph(args: argparse.Namespace) -> "IncidenceData":
    from torch_geometric_hmn import io

    is_hif = args.hypergraph.name.lower().removesuffix(".gz").endswith((".json", ".hif"))
    if args.format == "lines":
        return io.read_hyperedges(args.hypergraph, sep=args.sep, encoding=args.encoding)
    if args.format == "hif" or (args.format is None and is_hif):
        data = io.read_hif(args.hypergraph, encoding=args.encoding)
        for key in ("node_records", "hyperedge_records", "incidence_records", "node_weight"):
            data.pop(key, None)  # no command uses them, and they slow every copy
        return data
    columns = {name: getattr(args, f"{name}_column") for name in _HYPERGRAPH_COLUMNS}
    return io.read_table(args.hypergraph, **columns, **table_options(args, first=True))


def _separator(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text
