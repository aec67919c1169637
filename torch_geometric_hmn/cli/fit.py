"""Learn from a hypergraph and some labels, and label every node.

Writes into the output folder:
  predictions.csv  each node's known label, predicted class and probabilities
  report.txt       how well it does on labelled nodes that were held out
  model.hmn        the model, for hmn predict
  training.png, confusion.png, precision_recall.png, eigenmap.png
"""

import argparse
from typing import TYPE_CHECKING

from torch_geometric_hmn.cli import inputs
from torch_geometric_hmn.cli.common import (
    at_least,
    can_plot,
    check_outputs,
    format_table,
    note,
    path,
)

if TYPE_CHECKING:
    from torch_geometric_hmn.classifier import HyperMagClassifier
    from torch_geometric_hmn.data import IncidenceData

EXAMPLE = "hmn fit words.csv labels.csv --out results"
_TABLES = ("model.hmn", "predictions.csv", "report.txt")
_PICTURES = ("training.png", "confusion.png", "precision_recall.png", "eigenmap.png")
_MAX_EIGENMAP_NODES = 20_000  # beyond this the eigenvectors can take longer than the fit
_LINES_SHOWN = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    reading = inputs.add_hypergraph_arguments(parser, "label").add_argument
    reading(
        "--unknown", choices=("error", "ignore"), default="error", help="labels of unknown nodes"
    )
    reading("--exact", action="store_true", help="labels that differ only in case are two classes")
    add = parser.add_argument
    add("labels", type=path, help="a table of node and label, for some of the nodes")
    add("--features", type=path, metavar="FILE", help="a table of node and numbers (optional)")
    add("--out", type=path, metavar="DIR", default="results", help="default: results")
    add("--multi-label", action="store_true", help="a node may have several rows in labels")
    add("--no-pictures", action="store_true", help="write only the model and the tables")
    add("--seed", type=at_least(0), default=0, help="the same seed gives the same model")
    add("--q", type=at_least(0, float), default=0.25, help="the charge (default: 0.25)")
    add("--learn-q", action="store_true", help="learn the charge, starting from --q")
    add(
        "--tolerance",
        type=at_least(0, float),
        metavar="EPS",
        help="error allowed in the Laplacian (default: 0 if that is cheap, else 0.01)",
    )
    add("--max-epochs", type=at_least(1), default=300, metavar="N", help="default: 300")


def run(args: argparse.Namespace) -> None:
    outputs = _TABLES if args.no_pictures else _TABLES + _PICTURES
    check_outputs(
        [args.out / name for name in outputs], [args.hypergraph, args.labels, args.features]
    )
    from torch_geometric_hmn import io
    from torch_geometric_hmn.classifier import HyperMagClassifier
    from torch_geometric_hmn.cli.predict import write_predictions
    from torch_geometric_hmn.utils.paths import atomic_write

    data = inputs.read_hypergraph(args)
    if args.features:
        inputs.add_features(data, args)
    data.y, data.train_mask, data.class_names = io.read_labels(
        args.labels,
        data,
        label=args.label_column,
        multi_label=args.multi_label,
        unknown=args.unknown,
        exact=args.exact,
        **inputs.table_options(args),
    )
    if args.features:
        _refuse_labels_among_features(data, args)
    heading = (
        f"{inputs.describe(data)}\n"
        f"{data.train_mask.sum():,} labelled nodes in {len(data.class_names):,} classes"
    )
    print(heading, flush=True)

    note("Training")
    settings = {name: getattr(args, name) for name in ("q", "learn_q", "tolerance", "max_epochs")}
    classifier = HyperMagClassifier(args.seed, device=args.device, **settings).fit(data)
    classifier.metadata.update(read_with=inputs.column_choices(args), kind=inputs.kind(data))
    classifier.save(args.out / "model.hmn")
    write_predictions(classifier, data, args.out / "predictions.csv", _known_labels(data))
    report = _report(classifier, data)
    with atomic_write(args.out / "report.txt") as file:
        file.write(f"{heading}\n\n{report}\n".encode())
    lines = report.split("\n")
    shown = lines if len(lines) <= _LINES_SHOWN else [*lines[:_LINES_SHOWN], "... see report.txt"]
    print("", *shown, "", sep="\n", flush=True)
    pictures = _draw(classifier, data, args) if not args.no_pictures and can_plot() else []
    note(f"Wrote {', '.join([*_TABLES, *pictures])} to {args.out}")


def _refuse_labels_among_features(data: "IncidenceData", args: argparse.Namespace) -> None:
    """A column that is the label itself would make the report perfect and the model useless."""
    import torch

    from torch_geometric_hmn.io.headings import key
    from torch_geometric_hmn.io.node_tables import LABEL_HEADERS

    suspects = {*LABEL_HEADERS, key(str(args.label_column))}
    same_file = args.features.samefile(args.labels)
    y = data.y[data.train_mask]
    for i, name in enumerate(() if args.multi_label else data.feature_names):
        if same_file or key(name) in suspects:
            values = data.x[data.train_mask, i]
            pairs = torch.stack([values, y.to(values)]).unique(dim=1).size(1)
            if pairs == len(values.unique()) == len(data.class_names) < len(y):
                raise ValueError(
                    f"{args.features}: column {name!r} gives away the label: remove it"
                )


def _known_labels(data: "IncidenceData") -> list[str]:
    import numpy as np

    names = np.array([*data.class_names, ""], object)  # -1 takes the last
    y = data.y.numpy()
    return list(names[y]) if y.ndim == 1 else ["|".join(names[:-1][row]) for row in y]


def _report(classifier: "HyperMagClassifier", data: "IncidenceData") -> str:
    from torch_geometric_hmn.reports import validation_table

    count = int(classifier.validation_mask.sum())
    if not count:
        return "No validation: label at least two nodes of a class, so that one can be held out."
    table = validation_table(classifier, data)
    lines = [f"Validation on {count:,} labelled nodes, each held out in turn"]
    if not classifier.multi_label:
        accuracy = (table.recall * table.nodes).sum() / count
        lines.append(
            f"accuracy {accuracy:.1%} (always guessing the largest class: "
            f"{table.nodes.max() / count:.1%})"
        )
    lines.append(f"mean F {table.F.mean():.3f}, mean AUPRC {table.AUPRC.mean():.3f}\n")
    rows = [
        [name, f"{nodes:,}", *(f"{figure:.3f}" if nodes else "-" for figure in figures)]
        for name, nodes, *figures in table.itertuples(index=False)
    ]
    return "\n".join([*lines, format_table(list(table), rows)])


def _draw(
    classifier: "HyperMagClassifier", data: "IncidenceData", args: argparse.Namespace
) -> list[str]:
    from torch_geometric_hmn import plots

    note("Drawing")
    training, confusion, curves, eigenmap = _PICTURES
    names, single = data.class_names, not classifier.multi_label
    y, proba = data.y[classifier.validation_mask], classifier.validation_proba
    figures = {training: plots.training_curves(classifier.history)}
    if len(y) and single:
        figures[confusion] = plots.confusion_matrix(y, proba.argmax(1), names)
    if len(y):
        figures[curves] = plots.precision_recall(y, proba, names)
    if data.num_nodes <= _MAX_EIGENMAP_NODES:
        figures[eigenmap] = plots.magnetic_eigenmap(
            data, data.y if single else None, names, q=args.q, tolerance=classifier.fitted_tolerance
        )
    else:
        note("No eigenmap for so many nodes, as it is slow: hmn info --eigenmap draws it.")
    for name, figure in figures.items():
        plots.save_figure(figure, args.out / name)
    return list(figures)
