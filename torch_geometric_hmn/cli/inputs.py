"""The flags that say how to read a user's files, and the reading."""

import argparse
from typing import TYPE_CHECKING, Any

from torch_geometric_hmn.cli.common import note, path

if TYPE_CHECKING:
    from torch_geometric_hmn.data import IncidenceData

_HYPERGRAPH_COLUMNS = ("node", "hyperedge", "weight", "direction")
COLUMN_FLAGS = tuple(f"{name}_column" for name in _HYPERGRAPH_COLUMNS)
_REFUSED = {
    "incidence_weight": "node {node!r} has a negative weight in {edge!r}: use 0 or more",
    "hyperedge_weight": "hyperedge {edge!r} has a negative weight: use 0 or more",
    "incidence_role": "node {node!r} has no direction in {edge!r}: write 'tail' or 'head'",
}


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


def column_choices(args: argparse.Namespace) -> dict[str, Any]:
    """The hypergraph's columns that were chosen on the command line."""
    return {name: getattr(args, name) for name in COLUMN_FLAGS if getattr(args, name) is not None}


def read_hypergraph(args: argparse.Namespace) -> "IncidenceData":
    """Reads it, and refuses by name what an operator would refuse by position."""
    data = _read(args)
    for key, problem in _REFUSED.items():
        if key in data and (wrong := data[key] == 0 if "role" in key else data[key] < 0).any():
            first = int(wrong.byte().argmax())
            node, edge = data.hyperedge_index[:, first] if "incidence" in key else (0, first)
            place = problem.format(node=data.node_names[node], edge=data.hyperedge_names[edge])
            raise ValueError(f"{args.hypergraph}: {place}")
    return data


def _read(args: argparse.Namespace) -> "IncidenceData":
    from torch_geometric_hmn import io
    from torch_geometric_hmn.io.files import UnevenRowsError

    is_hif = args.hypergraph.name.lower().removesuffix(".gz").endswith((".json", ".hif"))
    if args.format == "lines":
        data = io.read_hyperedges(args.hypergraph, sep=args.sep, encoding=args.encoding)
        del data.hyperedge_names  # a line number would match an unrelated line of another file
        return data
    if args.format == "hif" or (args.format is None and is_hif):
        data = io.read_hif(args.hypergraph, encoding=args.encoding)
        for key in ("node_records", "hyperedge_records", "incidence_records", "node_weight"):
            data.pop(key, None)  # no command uses them, and they slow every copy
        return data
    columns = {name: getattr(args, f"{name}_column") for name in _HYPERGRAPH_COLUMNS}
    try:
        return io.read_table(args.hypergraph, **columns, **table_options(args, first=True))
    except UnevenRowsError as error:
        hint = "" if args.format else ". For one hyperedge a line, pass --format lines"
        raise io.InputError(f"{error}{hint}") from error


def add_features(
    data: "IncidenceData", args: argparse.Namespace, columns: list[str] | None = None
) -> None:
    """Reads ``--features`` into the data. Nodes that only it names join as isolated nodes."""
    from torch_geometric_hmn import io

    data.x, data.feature_names, names = io.read_features(
        args.features, data, columns=columns, unknown="append", **table_options(args)
    )
    if added := names[data.num_nodes :]:
        note(f"Nodes with features but no hyperedge: {len(added):,}, such as {added[0]!r:.40}")
    data.node_names, data.num_nodes = names, len(names)


def kind(data: "IncidenceData") -> str:
    names = {"incidence_weight": "EDVW", "hyperedge_weight": "hyperedge weights"}
    weights = " and ".join(name for key, name in names.items() if key in data) or "no weights"
    return f"{'un' * (data.incidence_role is None)}directed, with {weights}"


def such_as(data: "IncidenceData", level: str) -> str:
    """The first name, which shows at a glance if columns taken by position were swapped."""
    names = data.get(f"{level}_names")
    return f" (such as {names[0][:30]!r})" if names else ""


def describe(data: "IncidenceData") -> str:
    weighted = "weighted " * (data.incidence_weight is not None)
    features = "" if data.x is None else f", {data.x.size(1):,} features"
    return (
        f"{data.num_nodes:,} nodes{such_as(data, 'node')}, "
        f"{data.num_hyperedges:,} hyperedges{such_as(data, 'hyperedge')}, "
        f"{data.num_incidences:,} {weighted}incidences{features}"
    )


def _separator(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text
