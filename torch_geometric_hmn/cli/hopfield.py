"""Predict rare labels, such as GO terms, on a network with HoMCat.

Writes into the output folder:
  classes.csv           cross-validated F, AUPRC and AUROC per class
  predictions.csv       per class, the nodes that it probably also holds, best first
  precision_recall.png  from the cross-validation
  projection.png        one class's evidence and its decision line

A node with any label is a negative for its other classes; a node with none is unlabelled.
"""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_geometric_hmn.cli import common, inputs
from torch_geometric_hmn.cli.common import at_least, note, path

if TYPE_CHECKING:
    from torch_geometric.data import Data

EXAMPLE = "hmn hopfield network.tsv human.gaf.gz fly.gaf.gz --ontology go-basic.obo --out results"
_EDGE_COLUMNS = ("source", "target", "weight", "kind")
_OUTPUTS = ("classes.csv", "predictions.csv", "precision_recall.png", "projection.png")
_CLASSES_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("network", type=path, help="a table of source, target and optionally weight and kind")
    add("labels", type=path, nargs="+", help="a table of node and class; or GAF files")
    add("--categories", type=path, metavar="FILE", help="node and category (default: GAF's taxa)")
    add("--out", type=path, metavar="DIR", default="results", help="default: results")
    add("--method", choices=("walks", "plain"), default="walks", help="plain: the paper's form")
    add("--folds", type=at_least(2), default=5, metavar="K", help="default: 5")
    add("--top", type=at_least(1), metavar="N", help="list N per class (default: all above 0)")
    add("--min-positives", type=at_least(1), default=1, metavar="N", help="skip smaller classes")
    add(
        "--unlisted",
        choices=("unlabelled", "negative"),
        default="unlabelled",
        help="what a node with no label is (default: unlabelled)",
    )
    add("--show", metavar="CLASS", help="the class in projection.png (default: the clearest)")
    add("--seed", type=at_least(0), default=0, help="of the folds and the order of updates")

    add = parser.add_argument_group("GO annotation files").add_argument
    add("--ontology", type=path, metavar="OBO", help="terms then imply their ancestors")
    add("--evidence", metavar="CODES", help="keep these, such as IDA,IMP or experimental")
    add("--exclude-evidence", metavar="CODES", help="drop these, such as IEA")
    add("--aspects", help="some of P, F and C (default: PFC)")

    columns = (*_EDGE_COLUMNS, "node", "label", "category")
    add = inputs.add_file_arguments(parser, columns, ("labels", "categories")).add_argument
    add("--format", choices=("table", "gaf"), help="of the labels (default: gaf for .gaf)")
    add("--repeats", choices=("error", "max", "sum"), default="error", help="for repeated edges")
    add("--unknown", choices=("error", "ignore"), default="error", help="nodes not in the network")
    add("--exact", action="store_true", help="take every label and kind as it is written")


def run(args: argparse.Namespace) -> None:
    from torch_geometric_hmn.io import results_folder

    sources = common.paths(args.network, *args.labels, args.categories, args.ontology)
    with results_folder(args.out, _OUTPUTS, sources) as folder:
        count = _fit(args, [folder / name for name in _OUTPUTS])
    note(f"Wrote {count:,} ranked predictions and the figures to {args.out}")


def _fit(args: argparse.Namespace, outputs: list[Path]) -> int:
    """Reads, fits and writes the run. Returns the number of predictions."""
    import torch

    from torch_geometric_hmn import io, plots
    from torch_geometric_hmn.nn.models import HopfieldMultiCategory, cross_validate, rank_candidates

    data = _read(args).to(args.device)
    y, mask, names = data.y, data.train_mask, data.class_names
    if args.show is not None and args.show not in names:
        raise ValueError(f"there is no class {args.show!r} to show: use one such as {names[0]!r}")
    model = HopfieldMultiCategory(method=args.method, progress=sys.stderr.isatty())
    given: dict[str, Any] = {key: data.get(key) for key in ("edge_weight", "edge_type", "category")}
    given.update(y=y, edge_index=data.edge_index, mask=mask)
    given.update(generator=torch.Generator().manual_seed(args.seed))

    note(f"Cross-validating in {args.folds} folds, then fitting on all labels")
    result = cross_validate(model, folds=args.folds, **given)
    found = rank_candidates(model(clamp=False, **given), y, mask, top=args.top)

    figures = {"f_score": result.f_score, "auprc": result.auprc, "auroc": result.auroc}
    called = found.label[found.score > 0].bincount(minlength=len(names))
    classes = {"class": names, "positives": y.sum(0), **figures, "new_predictions": called}
    io.write_csv(classes, outputs[0])
    io.write_csv(_prediction_table(data, found, result.f_score), outputs[1])
    if common.can_plot():
        best = int((result.auprc - y.sum(0) / mask.sum()).nan_to_num(-1).argmax())
        shown = best if args.show is None else names.index(args.show)
        plots.precision_recall(y[mask], result.scores[mask], names, path=outputs[2])
        plots.hopfield_projection(model, shown, names, data.get("category_names"), path=outputs[3])

    rows = [
        [names[c], int(classes["positives"][c]), *(f"{v[c]:.3f}" for v in figures.values())]
        for c in classes["positives"].argsort(descending=True, stable=True)[:_CLASSES_SHOWN]
    ]
    rows.append(
        [f"mean of all {len(names)}", "", *(f"{v.nanmean():.3f}" for v in figures.values())]
    )
    print(common.format_table(["class", "positives", "F", "AUPRC", "AUROC"], rows))
    return len(found.node)


def _read(args: argparse.Namespace) -> "Data":
    from torch_geometric_hmn import io

    options = inputs.first_file_options(args, _EDGE_COLUMNS)
    data = io.read_edges(args.network, repeats=args.repeats, exact=args.exact, **options)
    joining = inputs.given(args, "node_column", "unknown", "exact")
    with inputs.other_file(args, "labels") as options:
        labels = _read_labels(args, data, joining | options)
    if args.categories is not None:
        with inputs.other_file(args, "categories") as options:
            options = joining | options | inputs.given(args, "category_column")
            data.category, data.category_names = io.read_categories(
                args.categories, data, **options
            )
    elif isinstance(labels, io.Annotations) and len(labels.category_names) > 1:
        from torch_geometric_hmn.hopfield.input import fill_categories

        edges = data.edge_index, data.get("edge_weight")
        data.category = fill_categories(labels.category, *edges)
        data.category_names = labels.category_names
        if missing := int((labels.category < 0).sum()):
            note(
                f"{missing:,} nodes are in no GAF file and take the taxon of their neighbours: "
                "give --categories to set it"
            )

    data.train_mask = labels.mask | (args.unlisted == "negative")
    data.y = labels.y & data.train_mask.unsqueeze(1)
    sizes, num_labelled = data.y.sum(0), int(data.train_mask.sum())
    kept = (sizes >= args.min_positives).nonzero().view(-1)
    if not len(kept):
        raise ValueError(f"no class has {args.min_positives} positives: lower --min-positives")
    if (sizes[kept] == num_labelled).all():
        raise ValueError(
            "every labelled node is in every class, so there are no negatives: label some nodes "
            "otherwise, or pass --unlisted negative"
        )
    data.y, data.class_names = data.y[:, kept], [labels.class_names[c] for c in kept]
    note(
        f"{data.num_nodes:,} nodes ({num_labelled:,} labelled), {data.num_edges // 2:,} edges, "
        f"{len(kept):,} classes, categories: {len(data.get('category_names', [''])):,}"
    )
    return data


def _read_labels(args: argparse.Namespace, data: "Data", options: dict[str, Any]) -> Any:
    from torch_geometric_hmn import io

    choices = {
        key: getattr(args, key) for key in ("ontology", "evidence", "exclude_evidence", "aspects")
    }
    choices = {key: value for key, value in choices.items() if value is not None}
    is_gaf = all(p.name.lower().removesuffix(".gz").endswith(".gaf") for p in args.labels)
    if args.format == "gaf" or (args.format is None and is_gaf):
        choices.update(min_positives=args.min_positives, encoding=options.get("encoding", "utf-8"))
        return io.read_gaf(args.labels, data, **choices)
    if choices or len(args.labels) > 1:
        what = f"--{min(choices).replace('_', '-')}" if choices else "more than one file of labels"
        raise ValueError(f"{what} is for GAF files: give one table alone, or pass --format gaf")
    return io.read_labels(
        args.labels[0], data, label=args.label_column, multi_label=True, **options
    )


def _prediction_table(data: "Data", found: Any, f_score: Any) -> dict[str, Any]:
    import numpy as np

    def named(names: list[str], ids: Any) -> Any:
        return np.array(names, object)[ids.cpu().numpy()]

    table = {"class": named(data.class_names, found.label), "rank": found.rank}
    table["node"] = named(data.node_names, found.node)
    if "category" in data:
        table["category"] = named(data.category_names, data.category[found.node])
    table["score"], table["labelled"] = found.score, data.train_mask[found.node]
    return table | {"class_f_score": f_score[found.label]}
