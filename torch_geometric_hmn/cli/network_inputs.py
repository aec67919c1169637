"""Reads the files of ``hmn hopfield``: networks, labels, categories and features."""

import argparse
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NamedTuple

from torch_geometric_hmn.cli import common, inputs
from torch_geometric_hmn.cli.common import flag_of, note
from torch_geometric_hmn.utils.options import Option
from torch_geometric_hmn.utils.text import printable

if TYPE_CHECKING:
    from torch_geometric.data import Data

    from torch_geometric_hmn.io import Categories, Features, Terms
    from torch_geometric_hmn.io.tables.joining import Nodes

EDGE_COLUMNS = ("source", "target", "weight", "kind")
_GAF_CHOICES = ("evidence", "exclude_evidence", "qualifiers", "exclude_qualifiers", "aspects")
# What a label and an edge mean. The model keeps these flags, so that other files are read alike.
LABEL_FLAGS = (*_GAF_CHOICES, "missing_terms", "unlisted")
_NETWORK_FLAGS = (*(f"{name}_column" for name in EDGE_COLUMNS), "repeats")
_MORE_NETWORKS_FLAGS = tuple(f"networks_{name}_column" for name in EDGE_COLUMNS)
_FEATURE_FLAGS = ("feature_column", "features_node_column", "features_split")


class _Files(NamedTuple):
    network: "Data"
    terms: "Terms | None"
    categories: "Categories | None"
    features: "Features | None"


def read_files(args: argparse.Namespace, fitted_kinds: Collection[str] = ()) -> _Files:
    from torch_geometric_hmn import io

    inputs.refuse_flags_without(args, "networks", "features")
    network = _read_networks(args, fitted_kinds)
    features = _read_features(args, network) if args.features else None
    nodes = features.node_names if features else network
    joining = inputs.given(args, "node_column", "unknown", "exact")
    terms = categories = None
    summary = f"{network.num_nodes:,} nodes, {network.num_edges // 2:,} edges"
    if features:
        summary += f", {len(features.feature_names):,} features"
    if args.labels:
        with inputs.other_file(args, "labels") as options:
            terms = _read_terms(args, nodes, joining | options)
        labelled = terms.labels.labelled.sum()
        summary += f", {len(terms.class_names):,} classes on {labelled:,} labelled nodes"
    if args.categories is None:
        inputs.refuse(args, ["category_column"], "is for --categories: give that file too")
    else:
        with inputs.other_file(args, "categories") as options:
            options = joining | options | inputs.given(args, "category_column")
            categories = io.read_categories(args.categories, network, **options)
    if names := categories.names if categories else terms and terms.category_names:
        summary += f", categories: {len(names):,}"
    note(summary)
    return _Files(network, terms, categories, features)


def reading_flags(args: argparse.Namespace) -> dict[str, object]:
    flags = LABEL_FLAGS + _NETWORK_FLAGS + _MORE_NETWORKS_FLAGS + _FEATURE_FLAGS
    return {name: getattr(args, name) for name in flags if getattr(args, name) is not None}


def read_as_fitted(args: argparse.Namespace, fitted: dict[str, object]) -> None:
    labels = [name for name in LABEL_FLAGS if name not in _GAF_CHOICES or _is_gaf(args)]
    flags = [*_NETWORK_FLAGS, *(labels if args.labels else ())]
    flags += _MORE_NETWORKS_FLAGS if args.networks else ()
    flags += _FEATURE_FLAGS if args.features else ()
    for name in flags:
        if name in fitted and getattr(args, name) is None:
            setattr(args, name, fitted[name])
            flag = common.as_flag(Option(name, fitted[name]), args)
            note(printable(f"Reading as the fit did: {flag}"))


def _is_gaf(args: argparse.Namespace) -> bool:
    from torch_geometric_hmn.io.files import suffix_of

    by_name = all(suffix_of(file) == ".gaf" for file in args.labels)
    return args.labels_format == "gaf" or (args.labels_format is None and by_name)


def _read_networks(args: argparse.Namespace, fitted_kinds: Collection[str]) -> "Data":
    from torch_geometric_hmn import io
    from torch_geometric_hmn.io.biology.networks import by_file_name

    shared = inputs.given(args, "repeats", "exact")
    first = io.read_edges(args.network, **shared, **inputs.first_file_options(args, EDGE_COLUMNS))
    names = list(by_file_name([args.network, *(args.networks or ())]))
    if not args.networks:
        joined = io.read_networks({names[0]: first})  # it may be one of the fit's several
        return joined if set(joined.kind_names) <= set(fitted_kinds) else first
    inputs.refuse(args, ["networks_node_column"], "is for no edge list: name its source and target")
    columns = inputs.given(args, *_NETWORK_FLAGS, prefix="networks_")
    with inputs.other_file(args, "networks") as options:
        others = [io.read_edges(file, **shared, **columns | options) for file in args.networks]
    return io.read_networks(dict(zip(names, [first, *others])))


def _read_features(args: argparse.Namespace, network: "Data") -> "Features":
    from torch_geometric_hmn import io

    with inputs.other_file(args, "features") as options:
        if args.categories:  # that table must cover every node, so none is added
            options["unknown"] = "ignore"
        options |= inputs.given(args, "feature_column", "unknown")
        features = io.read_node_features(args.features, network, **options)
    if added := features.node_names[network.num_nodes :]:
        note(f"Nodes with features but no edge: {len(added):,}, such as {added[0]!r:.40}")
    return features


def _read_terms(args: argparse.Namespace, nodes: "Nodes", options: dict[str, Any]) -> "Terms":
    from torch_geometric_hmn import io

    shared = inputs.given(args, "ontology", "missing_terms", "min_positives", "unlisted")
    choices = inputs.given(args, *_GAF_CHOICES)
    if _is_gaf(args):
        columns = "label_column", "labels_node_column"
        inputs.refuse(
            args, columns, "is for a table of labels, and a GAF's columns are fixed: drop it"
        )
        encoding = options.get("encoding", "utf-8")
        return io.read_gaf_terms(args.labels, nodes, encoding=encoding, **shared, **choices)
    if choices or len(args.labels) > 1:
        what = flag_of(min(choices)) if choices else "more than one file of labels"
        remedy = (
            "drop it" if choices else "join the tables into one (more networks go after --networks)"
        )
        flag = "--labels-format" if args.command == "predict" else "--format"
        raise ValueError(f"{what} is for GAF files: {remedy}, or pass {flag} gaf")
    return io.read_terms(args.labels[0], nodes, label=args.label_column, **shared, **options)
