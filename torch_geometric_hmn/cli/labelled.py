"""The flags and the reading of a hypergraph with labels, for the commands that learn."""

import argparse
from typing import TYPE_CHECKING, Any

from torch_geometric_hmn.cli.common import note
from torch_geometric_hmn.cli.inputs import (
    add_features,
    add_hypergraph_arguments,
    given,
    named_format,
    other_file,
    read_given_hypergraph,
)
from torch_geometric_hmn.utils.text import printable

if TYPE_CHECKING:
    from torch_geometric_hmn.data import IncidenceData
    from torch_geometric_hmn.io import Labels, Targets


def add_labelled_arguments(
    parser: argparse.ArgumentParser,
    columns: tuple[str, ...] = (),
    others: tuple[str, ...] = (),
    optional: bool = False,
) -> None:
    """The hypergraph's flags, and those for its labels and features."""
    columns, others = ("label", *columns), ("labels", "features", *others)
    add = add_hypergraph_arguments(parser, columns, others, optional).add_argument
    add("--unknown", choices=("error", "ignore"), default="error", help="labels of unknown nodes")
    add("--exact", action="store_true", help="take every label as a class, as it is written")


def read_labelled(args: argparse.Namespace) -> "IncidenceData":
    """The hypergraph with its features and labels. Without their file, it is a table with them."""
    from torch_geometric_hmn.io.tables.label_checks import LabelLeakError

    if args.labels is None:
        args.format = args.format or named_format(args) or "categories"
        if args.format != "categories":
            raise ValueError(
                f"a file in the {args.format} format has no labels: give their file too"
            )
    data = read_given_hypergraph(args)
    if args.features:
        add_features(data, args)
    while True:
        try:
            labels = read_label_file(args, "labels", data)
            data.y, data.train_mask, data[labels._fields[-1]] = labels
            return data
        except LabelLeakError as leak:
            note(printable(f"Column {leak.column!r} is the label itself, so it is no feature."))
            data = _without_features(data, leak.features, args.format == "categories")


def _without_features(
    data: "IncidenceData", columns: list[int], are_hyperedges: bool
) -> "IncidenceData":
    import torch

    kept = [i for i in range(data.x.size(1)) if i not in columns]
    if not kept:
        raise ValueError("the label is the only column of features: give others, or none")
    data.x, data.feature_names = data.x[:, kept], [data.feature_names[i] for i in kept]
    if not are_hyperedges:
        return data
    names = set(data.feature_names)
    is_kept = [name in names for name in data.hyperedge_names]
    return data.hyperedge_subgraph(torch.tensor(is_kept, dtype=torch.bool))


def read_label_file(
    args: argparse.Namespace, file: str, data: "IncidenceData"
) -> "Labels | Targets":
    """Numbers only if the command has ``--numbers``. A test file is read as the labels were."""
    from torch_geometric_hmn.io import read_labels, read_targets
    from torch_geometric_hmn.io.tables.targets import read_labels_or_targets

    table = getattr(args, file)
    with other_file(args, file) as options:
        options |= given(args, "label_column", "unknown")
        for_classes: dict[str, Any] = {
            name: True for name in ("multi_label", "exact") if getattr(args, name, False)
        }
        if getattr(args, "numbers", False) or "target_names" in data:
            if for_classes or options.pop("split", None):
                raise ValueError("--multi-label, --exact and a split are for classes, not numbers")
            return read_targets(table, data, **options)
        if "numbers" in args and "class_names" not in data and not for_classes:
            return read_labels_or_targets(table, data, **options)
        options |= for_classes
        return read_labels(table, data, **options)
