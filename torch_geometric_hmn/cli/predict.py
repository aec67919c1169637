"""Label the nodes of a hypergraph, new ones too, with a saved model.

Nodes, hyperedges and features are matched to the fitted ones by name. The file
may hold only new nodes, but with the old ones in it their labels help too.
"""

import argparse
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from torch_geometric_hmn.cli import inputs
from torch_geometric_hmn.cli.common import check_outputs, format_table, note, path

if TYPE_CHECKING:
    from pandas import DataFrame

    from torch_geometric_hmn.classifier import HyperMagClassifier
    from torch_geometric_hmn.data import IncidenceData

EXAMPLE = "hmn predict results/model.hmn new_words.csv --out new_predictions.csv"
_ROWS_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=path, help="model.hmn from hmn fit, or the folder that it is in")
    inputs.add_hypergraph_arguments(parser)
    add("--features", type=path, metavar="FILE", help="needed if the model was fitted with some")
    add(
        "--out",
        type=path,
        metavar="FILE",
        default="predictions.csv",
        help=".csv or .tsv, and optionally .gz (default: predictions.csv)",
    )


def run(args: argparse.Namespace) -> None:
    model = args.model / "model.hmn" if args.model.is_dir() else args.model
    check_outputs([args.out], [model, args.hypergraph, args.features])
    from torch_geometric_hmn.classifier import HyperMagClassifier

    classifier = HyperMagClassifier.load(model, device=args.device)
    if classifier.uses_features != bool(args.features):
        remedy = "with features: pass" if classifier.uses_features else "without features: drop"
        raise ValueError(f"{model} was fitted {remedy} --features")
    if not inputs.column_choices(args):
        fitted = classifier.metadata.get("read_with", {})
        vars(args).update({name: fitted.get(name) for name in inputs.COLUMN_FLAGS})
    data = inputs.read_hypergraph(args)
    if args.features:
        inputs.add_features(data, args, classifier.feature_names)
    note(inputs.describe(data))
    if (fitted_kind := classifier.metadata.get("kind")) not in (None, inputs.kind(data)):
        warnings.warn(
            f"this hypergraph is {inputs.kind(data)}; the fit's was {fitted_kind}", stacklevel=1
        )
    table = write_predictions(classifier, data, args.out)
    shown = table.head(_ROWS_SHOWN).filter(["node", "predicted", "probability"])
    rows = [[*row[:2], *(f"{p:.3f}" for p in row[2:])] for row in shown.itertuples(index=False)]
    print(format_table(list(shown), rows), flush=True)
    note(f"Wrote {len(table):,} predictions to {args.out}")


def write_predictions(
    classifier: "HyperMagClassifier",
    data: "IncidenceData",
    out: Path,
    known: list[str] | None = None,
) -> "DataFrame":
    from torch_geometric_hmn.io import write_csv
    from torch_geometric_hmn.reports import prediction_table

    table = prediction_table(classifier, data)
    if known is not None:
        table.insert(1, "known", known)
    write_csv(table, out)
    return table
