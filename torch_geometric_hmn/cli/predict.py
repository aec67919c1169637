"""Label the nodes of a hypergraph, new ones too, with a saved model.

The files are read as the fit's were. Nodes, hyperedges and features are matched
to the fitted ones by name, and lines by their members. The file may hold only
new nodes, but with the old ones in it their labels help too.

A model from hmn hopfield takes a network in place of the hypergraph.
"""

import argparse
import warnings
from typing import TYPE_CHECKING

from torch_geometric_hmn.cli import hopfield, inputs
from torch_geometric_hmn.cli.common import as_flag, check_features_flag, note, path, paths
from torch_geometric_hmn.utils.options import Option
from torch_geometric_hmn.utils.text import format_table, printable

if TYPE_CHECKING:
    from torch_geometric_hmn.classifier.node_model import NodeModel

EXAMPLE = "hmn predict results/model.hmn new_words.csv --out new_predictions.csv"
_ROWS_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=path, help="model.hmn from hmn fit or hmn hopfield, or its folder")
    inputs.add_hypergraph_arguments(parser, hopfield.COLUMNS, ("features", *hopfield.OTHER_FILES))
    add("--features", type=path, metavar="FILE", help="needed if the model was fitted with some")
    add(
        "--out",
        type=path,
        metavar="FILE",
        default="predictions.csv",
        help=".csv or .tsv, and optionally .gz (default: predictions.csv)",
    )
    hopfield.add_predict_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from torch_geometric_hmn.annotation import AnnotationModel
    from torch_geometric_hmn.classifier import HyperMagClassifier
    from torch_geometric_hmn.data.ignored import check_some_weight
    from torch_geometric_hmn.io import write_csv
    from torch_geometric_hmn.io.output import results
    from torch_geometric_hmn.matching import fitted_hyperedge_names, match_by_members
    from torch_geometric_hmn.predictor import HyperedgePredictor
    from torch_geometric_hmn.regressor import HyperMagRegressor
    from torch_geometric_hmn.reports import prediction_table

    file = args.model / "model.hmn" if args.model.is_dir() else args.model
    if AnnotationModel.is_in(file):
        return hopfield.predict(args, file)
    if HyperedgePredictor.is_in(file):
        raise ValueError(f"{file} suggests hyperedges: pass it to hmn suggest as --model")
    hopfield.drop_predict_arguments(args)
    inputs.refuse(args, ("min_df", "max_df"), "is for a fit, whose words are kept: drop it")
    results.check_single_output(args.out, paths(file, args.hypergraph, args.features))
    kind = HyperMagRegressor if HyperMagRegressor.is_in(file) else HyperMagClassifier
    model = kind.load(file, device=args.device)
    names = fitted_hyperedge_names(model)
    _read_as_fitted(args, model, nameless=names is None)
    check_features_flag(args, model)
    kept = {"texts": {"vocabulary": names}, "categories": {"columns": model.feature_names}}
    data = inputs.read_given_hypergraph(args, **kept.get(args.format, {}))
    if args.features:
        inputs.add_features(data, args, model.feature_names)
    if not model.uses_features:
        check_some_weight(data)
    note(inputs.describe(data))
    if (fitted_kind := model.metadata.get("kind")) not in (None, inputs.kind(data)):
        warnings.warn(
            f"this hypergraph is {inputs.kind(data)}; the fit's was {fitted_kind}", stacklevel=1
        )
    if args.format in inputs.NAMELESS:
        data = match_by_members(model, data)
    table = prediction_table(model, data)
    write_csv(table, args.out)
    shown = (
        table.head(_ROWS_SHOWN).filter(regex="^(node|predicted|probability|low|high)").iloc[:, :4]
    )
    style = ".5g" if kind is HyperMagRegressor else ".3f"
    rows = [[c if isinstance(c, str) else format(c, style) for c in row] for row in shown.values]
    print(format_table(list(shown), rows), flush=True)
    note(f"Wrote {len(table):,} predictions to {args.out}")


def _read_as_fitted(args: argparse.Namespace, model: "NodeModel", nameless: bool) -> None:
    """Fills in the fit's reading flags, unless others are given or the format is another."""
    fitted = dict(model.metadata.get("read_with", {}))
    # Release 0.1.0 did not keep the format, but its fits on lines alone have no hyperedge names.
    on_lines = nameless and "read_with" in model.metadata
    fitted_format = fitted.pop("format", "lines" if on_lines else "table")
    default = inputs.usual_format(args.hypergraph, fitted_format)
    args.format = args.format or inputs.named_format(args) or default
    if args.node_column is not None or args.hyperedge_column is not None:
        fitted |= {"node_column": None, "hyperedge_column": None}
    kept = {
        name: value
        for name, value in fitted.items()
        if getattr(args, name, False) is None and value is not None
        if args.format == fitted_format or name.startswith("features_")
    }
    vars(args).update(kept)
    if args.format == fitted_format != "table":
        kept["format"] = args.format
    if kept:
        flags = (as_flag(Option(name, value), args) for name, value in kept.items())
        note(printable(f"Reading as the fit did: {' '.join(flags)}"))
