"""Predict rare labels, such as GO terms, on a network with HoMCat.

Writes into the output folder:
  predictions.csv       per class, new nodes with their probability and evidence
  classes.csv           cross-validated F, AUPRC and AUROC per class
  sources.csv           what each network, and the features, are worth
  report.txt            both in short, and what the probabilities assume
  model.hmn             for hmn predict
  precision_recall.png  of some rare classes, from the cross-validation
  projection.png        one class's evidence and its best candidates

A node with any label is a negative for its other classes; a node with none is unlabelled.
In GAF files that holds for each aspect apart. A plain list of nodes is ranked against all others.
"""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from torch_geometric_hmn.cli import common, inputs, network_inputs
from torch_geometric_hmn.cli.common import at_least, flag_of, note, path
from torch_geometric_hmn.utils.text import format_table

if TYPE_CHECKING:
    from pandas import DataFrame

    from torch_geometric_hmn.annotation import Listing, Study
    from torch_geometric_hmn.io import Terms

EXAMPLE = "hmn hopfield network.tsv human.gaf.gz fly.gaf.gz --ontology go-basic.obo --out results"
COLUMNS = ("source", "target", "kind", "label", "category", "feature")
OTHER_FILES = ("labels", "categories", "networks")
_HYPERGRAPH_FLAGS = (
    "format",
    "hyperedge_column",
    "direction_column",
    "hyperedge_weight_column",
    "signed",
    "descriptions",
    "min_df",
    "max_df",
)
_OUTPUTS = (
    *("classes.csv", "predictions.csv", "sources.csv", "report.txt", "model.hmn"),
    *("precision_recall.png", "projection.png"),
)
_UNLISTED = "only --all-classes and --top list them"
_ROWS_SHOWN, _NAME_LENGTH = 10, 44


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("network", type=path, help="a table of source, target and optionally weight and kind")
    add("labels", type=path, nargs="+", help="a table of node and class, a list, or GAF files")
    add("--features", type=path, metavar="FILE", help="node and domain, say; or node and numbers")
    add("--out", type=path, metavar="DIR", default="results", help="default: results")
    add("--method", choices=("walks", "plain"), default="walks", help="plain: the paper's form")
    add("--folds", type=at_least(2), default=5, metavar="K", help="default: 5")
    add("--min-positives", type=at_least(1), default=1, metavar="N", help="skip smaller classes")
    add("--missing-share", type=float, metavar="S", help="of true annotations (default: 0.2)")
    add("--show", metavar="CLASS", help="the class in projection.png (default: a clear, rare one)")
    add("--seed", type=at_least(0), default=0, help="of the folds and the order of updates")
    add("--format", choices=("table", "gaf"), dest="labels_format", help="of the labels")
    _add_shared_arguments(parser)
    inputs.add_file_arguments(parser, ("node", "weight", *COLUMNS), ("features", *OTHER_FILES))


def _add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("labels on a network").add_argument
    add("--networks", type=path, nargs="+", metavar="FILE", help="more networks on the same nodes")
    for name in network_inputs.EDGE_COLUMNS:
        add(f"--networks-{name}-column", type=inputs.column, help=argparse.SUPPRESS)
    add("--features-split", type=inputs.mark_type, help=argparse.SUPPRESS)
    add("--categories", type=path, metavar="FILE", help="node and category (default: GAF's taxa)")
    add("--ontology", type=path, metavar="OBO", help="names the terms, which imply their ancestors")
    add("--missing-terms", choices=("keep", "drop"), help="if the ontology lacks some")
    add(
        "--unlisted",
        choices=("unlabelled", "negative"),
        help="what a node with no label is (default: unlabelled)",
    )
    add("--repeats", choices=("error", "max", "sum"), help="for repeated edges")
    add("--unknown", choices=("error", "ignore"), help="for nodes that are not in the network")
    add("--exact", action="store_const", const=True, help="take labels and kinds as written")

    add = parser.add_argument_group("what to list for a network").add_argument
    add("--min-probability", type=at_least(0, float), metavar="P", help="only calls this probable")
    add("--all-classes", action="store_const", const=True, help="unpredictable classes too")
    add("--top", type=at_least(1), metavar="N", help="N for every class, whatever their scores")

    add = parser.add_argument_group("GO annotation files").add_argument
    add("--evidence", metavar="CODES", help="keep these, such as IDA,IMP or experimental")
    add("--exclude-evidence", metavar="CODES", help="drop these, such as IEA")
    add("--qualifiers", metavar="NAMES", help="keep these, such as enables,involved_in")
    add("--exclude-qualifiers", metavar="NAMES", help="drop these, such as acts_upstream_of")
    add("--aspects", help="some of P, F and C (default: PFC)")


def run(args: argparse.Namespace) -> None:
    from torch_geometric_hmn import io
    from torch_geometric_hmn.annotation import annotate

    listing = _listing(args)
    with io.results_folder(args.out, _OUTPUTS, _files(args), command="hmn hopfield") as folder:
        network, terms, categories, features = network_inputs.read_files(args)
        assert terms is not None
        if args.show is not None:
            terms.position(args.show)  # fails before the work
        note(f"Cross-validating in {args.folds} folds, then fitting on all labels")
        study = annotate(
            network,
            terms,
            categories,
            features=features,
            method=args.method,
            folds=args.folds,
            seed=args.seed,
            listing=listing,
            progress=_shows_progress(terms),
            **inputs.given(args, "missing_share"),
        )
        study.model.metadata["read_with"] = network_inputs.reading_flags(args)
        study.model.save(folder / "model.hmn")
        io.write_csv(study.classes, folder / "classes.csv")
        io.write_csv(study.predictions, folder / "predictions.csv")
        io.write_csv(study.sources, folder / "sources.csv")
        (folder / "report.txt").write_text(study.model.report() + "\n", encoding="utf-8")
        if len(study.examples()) and common.can_plot():
            study.plot_precision_recall(folder / "precision_recall.png")
            study.plot_projection(args.show, folder / "projection.png")
        _print_summary(study)
    _note_guesses(study.predictions)
    note(f"Wrote {len(study.predictions):,} predictions, the model and the figures to {args.out}")


def add_predict_arguments(parser: argparse.ArgumentParser) -> None:
    """What ``hmn predict`` takes for a model from this command."""
    add = parser.add_argument
    add("labels", type=path, nargs="*", help="of a network (default: the fit's, by node name)")
    add("--labels-format", choices=("table", "gaf"), help="default: gaf for .gaf")
    _add_shared_arguments(parser)


def drop_predict_arguments(args: argparse.Namespace) -> None:
    """For any other model: refuses them, and keeps messages from suggesting them."""
    parser = argparse.ArgumentParser()
    add_predict_arguments(parser)
    own = {*vars(parser.parse_args([])), *(f"{name}_column" for name in COLUMNS)}
    for name in [name for name in vars(args) if name in own or name.startswith(OTHER_FILES)]:
        if vars(args).pop(name) not in (None, []):
            what = "a third file" if name == "labels" else flag_of(name)
            other_use = ", or put --features before it if it holds them" * (name == "labels")
            raise ValueError(f"{what} is for a model from hmn hopfield: drop it{other_use}")


def predict(args: argparse.Namespace, file: Path) -> None:
    from torch_geometric_hmn.annotation import AnnotationModel
    from torch_geometric_hmn.io import write_csv
    from torch_geometric_hmn.io.output import results

    inputs.refuse(args, _HYPERGRAPH_FLAGS, "is for a model from hmn fit: drop it")
    args.network = args.hypergraph
    results.check_single_output(args.out, [file, *_files(args)])
    model, listing = AnnotationModel.load(file), _listing(args)
    if not args.labels:
        own = "ontology", "label_column", *network_inputs.LABEL_FLAGS
        inputs.refuse(args, own, "is for labels: give their files too")
    elif any(model.terms.parents) and args.ontology is None:
        raise ValueError("the model's terms imply their ancestors: pass --ontology as in the fit")
    network_inputs.read_as_fitted(args, model.metadata.get("read_with", {}))
    network, terms, categories, features = network_inputs.read_files(args, model.kind_names)
    progress = _shows_progress(model.terms)
    table = model.predict(
        network, terms, categories, features=features, listing=listing, progress=progress
    )
    write_csv(table, args.out)
    print(model.assumptions())
    _note_guesses(table)
    note(f"Wrote {len(table):,} predictions to {args.out}")


def _files(args: argparse.Namespace) -> list[Path]:
    others = args.categories, args.ontology, args.features
    return common.paths(args.network, *(args.networks or ()), *args.labels, *others)


def _listing(args: argparse.Namespace) -> "Listing":
    from torch_geometric_hmn.annotation import Listing

    return Listing(**inputs.given(args, "top", "min_probability", "all_classes"))


def _shows_progress(terms: "Terms") -> bool:
    """On a terminal; and in a log too if the run takes more than some seconds."""
    return sys.stderr.isatty() or len(terms.node_names) * len(terms.class_names) > 10**7


def _print_summary(study: "Study") -> None:
    from torch_geometric_hmn.annotation.report import source_summary

    classes, columns = study.classes, ["f_score", "auprc", "auroc"]
    rows = [
        [f"{row['class']} {row['term_name']:.{_NAME_LENGTH}}".strip(), row["positives"]]
        + [f"{value:.3f}" for value in row[columns]]
        for _, row in classes.iloc[study.examples(_ROWS_SHOWN)].iterrows()
    ]
    rows.append([f"mean of all {len(classes)}", "", *map("{:.3f}".format, classes[columns].mean())])
    print(format_table(["class", "positives", "F", "AUPRC", "AUROC"], rows))
    if others := int((~classes["predictable"]).sum()):
        listing = "trust the ranking of those little" if study.model.terms.are_lists else _UNLISTED
        print(f"{others:,} of {len(classes):,} classes proved unpredictable: {listing}")
    if len(study.sources) > 1:
        print(f"\n{source_summary(study.sources)}")
    print(f"\n{study.model.assumptions()}")


def _note_guesses(predictions: "DataFrame") -> None:
    if "guessed_category" in predictions and predictions["guessed_category"].notna().any():
        note(
            "Nodes of no given category take that of their neighbours, as guessed_category: "
            "give --categories to set it"
        )
