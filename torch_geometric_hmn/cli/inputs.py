"""The flags that say how to read a user's files, and the reading."""

import argparse
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_geometric_hmn.cli.common import as_flag, at_least, flag_of, note, path
from torch_geometric_hmn.cli.repeats import Collect, StoreOnce
from torch_geometric_hmn.utils.options import Option, OptionError

if TYPE_CHECKING:
    from torch_geometric_hmn.data import IncidenceData

FORMATS = (
    *("table", "matrix", "categories", "lines", "hif", "cobra"),
    *("gmt", "hmetis", "mtx", "simplices", "texts"),
)
NAMELESS = ("lines", "hmetis", "simplices")  # their hyperedges are known by their members
_HYPERGRAPH_COLUMNS = ("node", "hyperedge", "weight", "direction", "hyperedge_weight", "member")
_REPEATED_COLUMNS = {
    "hyperedge": "repeat it for a key of several columns",
    "label": "repeat it for several numbers to predict",
    "member": "one for each member, if a row is a hyperedge",
}
_FOR_ALL_FILES = ("decimal", "encoding")
_LETTERS_SEEN = 10_000


def column(text: str) -> str | int:
    """An argument type for a column: its name, its number from 1, or ``none``."""
    if text.lower() == "none":
        return False
    return int(text) - 1 if text.isdecimal() and int(text) > 0 else text


def mark_type(text: str) -> str | bool:
    return "\t" if text in ("tab", r"\t") else text != "no" and text


def _yes_or_no(text: str) -> bool:
    if text not in ("yes", "no"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither yes nor no")
    return text == "yes"


_FILE_FLAGS: dict[str, dict[str, Any]] = {
    "sep": {"type": mark_type, "metavar": "MARK", "help": "between cells"},
    "header": {"type": _yes_or_no, "metavar": "{yes,no}", "help": "whether the table has one"},
    "split": {"type": mark_type, "metavar": "MARK", "help": "between the names in one cell, or no"},
    "missing": {
        "type": mark_type,
        "action": Collect,
        "metavar": "TEXT",
        "help": "that is no name, or no",
    },
    "sheet": {"metavar": "NAME", "help": "the sheet of a workbook, or the file of a ZIP"},
    "decimal": {"choices": (".", ","), "metavar": "MARK", "help": "'.' or ',', in all files"},
    "encoding": {"help": "of all files without a byte-order mark (default: utf-8)"},
}
_FORMAT_FLAGS: dict[str, dict[str, Any]] = {
    "member_type": {"action": Collect, "metavar": "TYPE", "help": "of each member column, or all"},
    "signed": {"action": "store_const", "const": True, "help": "negative numbers are tails"},
    "descriptions": {"type": _yes_or_no, "metavar": "{yes,no}", "help": "whether a GMT has them"},
}
_HYPERGRAPH_FLAGS = (
    *(f"{name}_column" for name in _HYPERGRAPH_COLUMNS),
    *_FORMAT_FLAGS,
    *_FILE_FLAGS,
)


def add_file_arguments(
    parser: argparse.ArgumentParser, columns: tuple[str, ...], others: tuple[str, ...] = ()
) -> argparse._ArgumentGroup:
    """Adds the first file's flags, and the same with each of the ``others`` as a prefix."""
    text = "Needed only if a message asks for one. COL is a name, a number from 1, or none."
    if others:
        prefixes = " or ".join(f"--{other}-" for other in others)
        text += f"\nWith {prefixes} in front, --node-column and the flags from\n--sep to "
        text += f"--encoding are for that file alone, as in --{others[0]}-header yes."
    group = parser.add_argument_group("reading files", text)
    for name in columns:
        _add_column(group, name)
    for name, settings in _FILE_FLAGS.items():
        group.add_argument(f"--{name}", **settings)
    for other in others:
        for name in _HYPERGRAPH_COLUMNS if other == "candidates" else ("node",):
            _add_column(group, name, f"{other}-").help = argparse.SUPPRESS
        for name, settings in _FILE_FLAGS.items():
            if (other, name) != ("features", "split"):
                group.add_argument(f"--{other}-{name}", **settings).help = argparse.SUPPRESS
    return group


def _add_column(group: argparse._ArgumentGroup, name: str, prefix: str = "") -> argparse.Action:
    flag, text = flag_of(f"{prefix}{name}_column"), _REPEATED_COLUMNS.get(name)
    action = Collect if text else StoreOnce
    return group.add_argument(flag, type=column, metavar="COL", action=action, help=text)


def add_hypergraph_arguments(
    parser: argparse.ArgumentParser,
    columns: tuple[str, ...] = (),
    others: tuple[str, ...] = (),
    optional: bool = False,
) -> argparse._ArgumentGroup:
    parser.add_argument(
        "hypergraph",
        nargs="?" if optional else None,
        type=path,
        help="a table of node, hyperedge and optionally weight and direction; or see --format",
    )
    group = add_file_arguments(parser, _HYPERGRAPH_COLUMNS + columns, others)
    group.add_argument(
        "--format",
        choices=FORMATS,
        metavar="NAME",
        help=f"of the hypergraph: {', '.join(FORMATS)} (default: by its suffix, else table)",
    )
    add = group.add_argument
    for name, settings in _FORMAT_FLAGS.items():
        add(flag_of(name), **settings)
        if "candidates" in others:
            add(flag_of(f"candidates_{name}"), **settings).help = argparse.SUPPRESS
    add("--min-df", type=at_least(1), metavar="N", help="of texts: drop words in fewer (2)")
    add("--max-df", type=at_least(0, float), metavar="SHARE", help="or in a larger share (0.2)")
    return group


def given(args: argparse.Namespace, *names: str, prefix: str = "") -> dict[str, Any]:
    """The Python arguments for those of these flags that were given."""
    values = {name.removesuffix("_column"): getattr(args, prefix + name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def first_file_options(args: argparse.Namespace, columns: tuple[str, ...]) -> dict[str, Any]:
    return given(args, *(f"{name}_column" for name in columns), *_FILE_FLAGS)


@contextmanager
def other_file(args: argparse.Namespace, name: str) -> Iterator[dict[str, Any]]:
    """Gives the options of the labels, say, and makes errors name that file's own flags."""
    own = given(args, *_HYPERGRAPH_FLAGS, prefix=f"{name}_")
    options = given(args, *_FOR_ALL_FILES) | own
    if "encoding" in options and "encoding" not in own:
        note(f"--encoding {args.encoding} is for the {name} too, unless you give --{name}-encoding")
    try:
        yield options
    except OptionError as error:
        parts = list(error.parts)
        if "encoding" in options and not any(o.name == "encoding" for o in error.options):
            parts += [f". It was read as {options['encoding']}: if it is not, pass "]
            parts += [Option("encoding")]
        error.args = error.parts = (OptionError(*parts).worded(lambda o: as_flag(o, args, name)),)
        raise


def reading_flags(args: argparse.Namespace) -> dict[str, object]:
    """The flags given for the hypergraph and the features, which a model keeps."""
    names = [*_HYPERGRAPH_FLAGS, "format"]
    names += [f"features_{name}" for name in ("node_column", *_FILE_FLAGS)]
    return {name: getattr(args, name) for name in names if getattr(args, name, None) is not None}


def hypergraph_options(args: argparse.Namespace) -> dict[str, object]:
    return given(args, *_HYPERGRAPH_FLAGS, "min_df", "max_df")


def usual_format(file: Path, earlier: str) -> str:
    """For a file whose name shows no format: that of an earlier file, unless it is a table."""
    suffix = file.suffix.lower()
    is_text_table = suffix in (".csv", ".tsv")
    is_table = is_text_table or suffix in (".xlsx", ".parquet")
    may_be_earlier = earlier in ("matrix", "categories") or (earlier == "lines" and is_text_table)
    return "table" if is_table and not may_be_earlier else earlier


def read_in_format(file: Path, format: str, options: dict[str, object]) -> "IncidenceData":
    from torch_geometric_hmn.io import hypergraph

    if format not in ("table", "matrix", "categories"):
        options.pop("decimal", None)  # it is for the other files
    return hypergraph.read_hypergraph(file, format, **options)


def ask_if_lines(file: Path, nodes: Collection[str], options: dict[str, object]) -> None:
    """Raises if the first lines hold only nodes, which as a table would be taken for others."""
    from torch_geometric_hmn.io.files import InputError, read_text

    if "header" in options or not file.is_file():  # a pipe cannot be read again
        return
    try:
        start = read_text(file, str(options.get("encoding", "utf-8")))[:_LETTERS_SEEN]
    except InputError:  # a workbook, or a fault that its reader will name
        return
    lines = [line for line in start.splitlines() if line.strip() and not line.startswith("#")]
    marks = str(options.get("sep") or "\t;,|")
    mark = next((m for m in marks if m in "".join(lines[:1])), None)
    known = set(nodes)
    rows = [{cell.strip(' "') for cell in line.split(mark)} - {""} for line in lines]
    only_nodes = [line for line, row in zip(lines, rows) if row <= known]
    has_header = not rows or known.isdisjoint(rows[0])
    if not has_header and 2 * len(only_nodes) >= len(lines):
        raise InputError(
            f"{file}: its lines hold only nodes, as {only_nodes[0]!r:.60} does. Pass ",
            *(Option("format", "lines"), " if a line lists one hyperedge's members, or "),
            *(Option("format", "table"), " if the second column names the hyperedge"),
        )


def refuse(args: argparse.Namespace, names: Iterable[str], reason: str) -> None:
    """Raises if one of these flags was given."""
    for name in names:
        if getattr(args, name, None) is not None:
            raise ValueError(f"{flag_of(name)} {reason}")


def refuse_flags_without(args: argparse.Namespace, *files: str) -> None:
    """Raises for a flag that says how to read one of these files, if that file is not given."""
    for file in files:
        own = [name for name in vars(args) if name.startswith((f"{file}_", f"{file[:-1]}_column"))]
        if getattr(args, file, None) is None:
            refuse(args, own, f"is for the {file} file: give --{file} too")


def read_given_hypergraph(args: argparse.Namespace, **more: object) -> "IncidenceData":
    """Reads it, and leaves the format that it had in ``args.format``."""
    data = read_with_line_numbers(args, **more)
    if args.format in NAMELESS:
        del data.hyperedge_names  # a line number would match an unrelated line of another file
    return data


def read_with_line_numbers(args: argparse.Namespace, **more: object) -> "IncidenceData":
    """The same, but a hyperedge that has no name is called by its number in the file."""
    refuse_flags_without(args, "features", "groups", "test", "candidates")
    args.format = args.format or named_format(args) or "table"
    if args.format == "categories":
        return _read_categories(args, **more)
    data = read_in_format(args.hypergraph, args.format, hypergraph_options(args) | more)
    for key in ("node_records", "hyperedge_records", "incidence_records", "node_weight"):
        data.pop(key, None)  # no command uses them, and they slow every copy
    return data


def _read_categories(args: argparse.Namespace, **more: Any) -> "IncidenceData":
    """If the table holds the labels too, they take the place of the file in ``args.labels``."""
    from torch_geometric_hmn.io.tables.category_table import split_table

    own_flags = {"node_column", *_FILE_FLAGS} - {"split"}
    others = [name for name in (*_HYPERGRAPH_FLAGS, "min_df", "max_df") if name not in own_flags]
    refuse(args, others, "means nothing for a table of categories: drop it")
    refuse(args, ["features"], "is not for a table of categories: add its columns to the table")
    has_labels = args.command in ("fit", "benchmark") and args.labels in (None, args.hypergraph)
    if has_labels:
        chosen = args.label_column
        more["labels"] = chosen if isinstance(chosen, list) else [chosen]
    # The column of nodes is kept with the model, as a few new rows may not show which it is.
    data, labels, args.node_column = split_table(args.hypergraph, **given(args, *own_flags), **more)
    if has_labels:
        args.labels, args.labels_node_column, titles = labels, 0, list(labels)[1:]
        args.label_column = titles if len(titles) > 1 else None
        args.labels_missing = args.labels_missing or args.missing
    return data


def named_format(args: argparse.Namespace) -> str | None:
    from torch_geometric_hmn.io.hypergraph import format_of

    return format_of(args.hypergraph, args.encoding or "utf-8")


def add_features(
    data: "IncidenceData", args: argparse.Namespace, columns: list[str] | None = None
) -> None:
    """Reads ``--features`` into the data. Nodes that only it names join as isolated nodes."""
    from torch_geometric_hmn import io
    from torch_geometric_hmn.data.node_types import append_named_nodes

    with other_file(args, "features") as options:
        data.x, data.feature_names, names = io.read_features(
            args.features, data, columns=columns, unknown="append", **options
        )
    if added := names[data.num_nodes :]:
        note(f"Nodes with features but no hyperedge: {len(added):,}, such as {added[0]!r:.40}")
    append_named_nodes(data, names)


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
