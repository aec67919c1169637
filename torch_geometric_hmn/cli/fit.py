"""Learn from a hypergraph and some labels, and label every node.

The labels are classes, or numbers to predict.

Writes into the output folder:
  predictions.csv  each node's known label, predicted class and probabilities;
                   or its predicted numbers, each with a 90% interval
  reasons.csv      what speaks most for each prediction
  report.txt       how well it does on labelled nodes that were held out
  model.hmn        the model, for hmn predict
  training.png, confusion.png, precision_recall.png, eigenmap.png; for numbers,
  predicted.png in place of the middle two
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from torch_geometric_hmn.cli import inputs, labelled
from torch_geometric_hmn.cli.common import at_least, can_plot, note, path, paths

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from torch_geometric_hmn import HyperMagClassifier, HyperMagRegressor
    from torch_geometric_hmn.data import IncidenceData

EXAMPLE = (
    "hmn fit words.csv labels.csv --out results\n  hmn fit mushrooms.csv --label-column edible"
)
_TABLES = ("model.hmn", "predictions.csv", "reasons.csv", "report.txt")
_PICTURES = (
    "training.png",
    "confusion.png",
    "precision_recall.png",
    "predicted.png",
    "eigenmap.png",
)
_MAX_EIGENMAP_NODES = 20_000  # beyond this the eigenvectors can take longer than the fit
_LINES_SHOWN = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    labelled.add_labelled_arguments(parser, ("group",), ("groups", "test"))
    add = parser.add_argument
    text = (
        "a table of node and label; without it, the first file has a row per node, with its label"
    )
    # With nargs="?", Python 3.11 would not take it after a flag.
    add("labels", type=path, metavar="[labels]", help=text).required = False
    add("--features", type=path, metavar="FILE", help="a table of node, and numbers or categories")
    add(
        "--groups",
        type=path,
        metavar="FILE",
        help="a table of node and group: related nodes are held out together",
    )
    add(
        "--test", type=path, metavar="FILE", help="labels of other nodes, to score and not to learn"
    )
    add("--out", type=path, metavar="DIR", default="results", help="default: results")
    add("--multi-label", action="store_true", help="a node may have several rows in labels")
    add("--numbers", action="store_true", help="the labels are quantities, even if whole or few")
    add("--no-pictures", action="store_true", help="write only the model and the tables")
    add("--seed", type=at_least(0), default=0, help="on the CPU, one seed gives one model")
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
    from torch_geometric_hmn.io import results_folder

    outputs = _TABLES if args.no_pictures else _TABLES + _PICTURES
    sources = paths(args.hypergraph, args.labels, args.features, args.groups, args.test)
    with results_folder(args.out, outputs, sources, command="hmn fit") as folder:
        pictures = _fit(_read(args), args, folder)
    note(f"Wrote {', '.join([*_TABLES, *pictures])} to {args.out}")


def _read(args: argparse.Namespace) -> "IncidenceData":
    from torch_geometric_hmn.data.ignored import check_some_weight
    from torch_geometric_hmn.io import add_test_labels, read_groups
    from torch_geometric_hmn.io.tables.cells import looks_numeric
    from torch_geometric_hmn.io.tables.label_checks import MANY_CLASSES

    data = labelled.read_labelled(args)
    classes = [] if args.exact or args.multi_label else data.get("class_names", [])
    if len(classes) > MANY_CLASSES and all(looks_numeric(name.strip("%")) for name in classes):
        note("The labels are taken as classes. If they are quantities, pass --numbers.")
    if data.x is None:
        check_some_weight(data)
    if args.groups:
        with inputs.other_file(args, "groups") as options:
            options |= inputs.given(args, "group_column", "unknown")
            data.group = read_groups(args.groups, data, **options)
    if args.test:
        add_test_labels(data, labelled.read_label_file(args, "test", data))
    return data


def _fit(data: "IncidenceData", args: argparse.Namespace, folder: Path) -> list[str]:
    """Trains, and writes the run. Returns the names of its pictures."""
    from torch_geometric_hmn import HyperMagClassifier, HyperMagRegressor
    from torch_geometric_hmn.io import write_csv
    from torch_geometric_hmn.matching import remember_members
    from torch_geometric_hmn.reports import (
        holdout_report,
        prediction_table,
        reason_table,
        validation_report,
    )
    from torch_geometric_hmn.utils.paths import atomic_write

    heading = f"{inputs.describe(data)}\n{_described_labels(data)}"
    print(heading, flush=True)

    note("Training")
    settings = {name: getattr(args, name) for name in ("q", "learn_q", "tolerance", "max_epochs")}
    kind = HyperMagRegressor if "target_names" in data else HyperMagClassifier
    model = kind(args.seed, device=args.device, **settings)
    model.fit(data, groups=data.get("group"))
    model.metadata.update(read_with=inputs.reading_flags(args), kind=inputs.kind(data))
    if args.format in inputs.NAMELESS:
        remember_members(model, data)
    model.save(folder / "model.hmn")
    predictions = prediction_table(model, data, known=True)
    if args.test:
        predictions.insert(2, "used_for", "")
        predictions.loc[data.train_mask.numpy(), "used_for"] = "training"
        predictions.loc[data.test_mask.numpy(), "used_for"] = "test"
    write_csv(predictions, folder / "predictions.csv")
    if args.format in inputs.NAMELESS:  # the reasons call a hyperedge by its number in the file
        data.hyperedge_names = [str(i + 1) for i in range(data.num_hyperedges)]
    write_csv(reason_table(model, data), folder / "reasons.csv")
    evaluations = [validation_report(model)]
    if args.test:
        evaluations.append(holdout_report(model, data, data.test_mask, data.get("group")))
    reports = [evaluation.in_full() for evaluation in evaluations]
    with atomic_write(folder / "report.txt") as file:
        file.write("\n\n".join([heading, *reports]).encode() + b"\n")
    for lines in (report.split("\n") for report in reports):
        shown = (
            lines if len(lines) <= _LINES_SHOWN else [*lines[:_LINES_SHOWN], "... see report.txt"]
        )
        print("", *shown, sep="\n")
    print(flush=True)
    return _draw(model, data, args, folder) if not args.no_pictures and can_plot() else []


def _described_labels(data: "IncidenceData") -> str:
    learned = data.y[data.train_mask]
    if "target_names" in data:
        names = ", ".join(map(repr, data.target_names))
        return f"{len(learned):,} labelled nodes, with numbers for {names:.200}"
    num_classes = int(learned.any(0).sum()) if learned.dim() == 2 else len(learned.unique())
    return f"{len(learned):,} labelled nodes in {num_classes:,} classes"


def _validation_pictures(model: "HyperMagClassifier | HyperMagRegressor") -> dict[str, "Figure"]:
    from torch_geometric_hmn import HyperMagRegressor, plots

    y, part, figures = model.validation_y, "Validation", {}
    if isinstance(model, HyperMagRegressor):
        said, names = model.validation_predictions, model.target_names
        return {"predicted.png": plots.predicted_against_known(y, said, names, part=part)}
    proba, names = model.validation_proba, model.class_names
    if len(y) and not model.multi_label:
        figures["confusion.png"] = plots.confusion_matrix(y, proba.argmax(1), names, part=part)
    if len(y):
        figures["precision_recall.png"] = plots.precision_recall(y, proba, names, part=part)
    return figures


def _draw(
    model: "HyperMagClassifier | HyperMagRegressor",
    data: "IncidenceData",
    args: argparse.Namespace,
    folder: Path,
) -> list[str]:
    from torch_geometric_hmn import plots
    from torch_geometric_hmn.classifier.graph import automatic_tolerance

    note("Drawing")
    figures = {"training.png": plots.training_curves(model.history)}
    figures |= _validation_pictures(model)
    if data.num_nodes <= _MAX_EIGENMAP_NODES:
        tolerance = automatic_tolerance(data)[0] if args.tolerance is None else args.tolerance
        names, unknown = data.get("class_names"), -1 if "class_names" in data else float("nan")
        learned = data.y.masked_fill(~data.train_mask, unknown) if data.y.dim() == 1 else None
        try:
            figures["eigenmap.png"] = plots.magnetic_eigenmap(
                data, learned, names, q=args.q, tolerance=tolerance, legend_title="training label"
            )
        except (RuntimeError, MemoryError, ValueError) as error:
            note(f"No eigenmap: {error}")  # a picture must not cost the trained model
    else:
        note("No eigenmap for so many nodes, as it is slow: hmn info --eigenmap draws it.")
    for name, figure in figures.items():
        plots.save_figure(figure, folder / name)
    return list(figures)
