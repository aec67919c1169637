"""Suggest hyperedges that a hypergraph lacks, or members that its hyperedges lack.

It proposes new hyperedges, or ranks your --candidates. With --members it ranks
the nodes that each candidate lacks or, without candidates, each hyperedge.

Writes into the output folder:
  hyperedges.csv or members.csv  the suggestions, the likeliest first
  report.txt                     how well it does on hyperedges that were held out
  model.hmn                      the model, for --model
"""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING

from torch_geometric_hmn.cli import inputs
from torch_geometric_hmn.cli.common import at_least, check_features_flag, note, path, paths
from torch_geometric_hmn.utils.text import format_table

if TYPE_CHECKING:
    from pandas import DataFrame

    from torch_geometric_hmn.data import IncidenceData
    from torch_geometric_hmn.predictor import HyperedgePredictor

EXAMPLE = "hmn suggest reactions.csv --candidates database.csv --out suggestions"
_MODEL, _REPORT = "model.hmn", "report.txt"
_ROWS_SHOWN, _LETTERS_SHOWN = 10, 36


def add_arguments(parser: argparse.ArgumentParser) -> None:
    reading = inputs.add_hypergraph_arguments(parser, others=("candidates", "features"))
    more = "--candidates- goes in front of the other columns too."
    reading.description = f"{reading.description}\n{more}"
    reading.add_argument(
        "--candidates-format",
        choices=inputs.FORMATS,
        metavar="NAME",
        help="default: by its suffix, else the hypergraph's",
    )
    add = parser.add_argument
    add("--candidates", type=path, metavar="FILE", help="hyperedges on the same nodes (optional)")
    add("--members", action="store_true", help="rank missing members, not whole hyperedges")
    add(
        "--top",
        type=at_least(1),
        metavar="N",
        help="how many to list (default: 100 proposals, all candidates, or 10 members of each)",
    )
    add("--features", type=path, metavar="FILE", help="a table of node and numbers (optional)")
    add("--model", type=path, metavar="FILE", help="an earlier run's model.hmn, in place of a fit")
    add("--out", type=path, metavar="DIR", default="suggestions", help="default: suggestions")
    add("--seed", type=at_least(0), help="on the CPU, one seed gives one result")


def run(args: argparse.Namespace) -> None:
    from torch_geometric_hmn.io import results_folder, write_csv
    from torch_geometric_hmn.predictor import HyperedgePredictor

    outputs = ("members.csv" if args.members else "hyperedges.csv", _REPORT, _MODEL)
    sources = paths(args.hypergraph, args.candidates, args.features)
    with results_folder(args.out, outputs, sources, command="hmn suggest") as folder:
        saved = _saved(args)
        data = inputs.read_with_line_numbers(args)
        if saved:
            check_features_flag(args, saved)
        if args.features:
            inputs.add_features(data, args, saved.feature_names if saved else None)
        print(inputs.describe(data), flush=True)
        tabulate = _question(args, data)  # first, as a wrong name should not cost a fit
        model = saved or HyperedgePredictor(args.seed or 0, device=args.device).fit(data)
        table = tabulate(model)
        write_csv(table, folder / outputs[0])
        (folder / _REPORT).write_text(f"{model.report()}\n", encoding="utf-8")
        model.save(folder / _MODEL)
    rows = [
        [f"{cell:.3f}" if isinstance(cell, float) else str(cell)[:_LETTERS_SHOWN] for cell in row]
        for row in table.head(_ROWS_SHOWN).itertuples(index=False)
    ]
    print(f"\n{model.report()}", format_table(list(table), rows), sep="\n\n", flush=True)
    note(f"Wrote {', '.join(outputs)} to {args.out}")


def _saved(args: argparse.Namespace) -> "HyperedgePredictor | None":
    from torch_geometric_hmn.predictor import HyperedgePredictor

    if args.model is None:
        return None
    if args.seed is not None:
        raise ValueError("a saved model keeps its seed: drop --seed")
    file = args.model / _MODEL if args.model.is_dir() else args.model
    return HyperedgePredictor.load(file, device=args.device)


def _read_candidates(args: argparse.Namespace, data: "IncidenceData") -> "IncidenceData":
    """With the hypergraph's flags if it is in the same format, and its own flags on top."""
    from torch_geometric_hmn.io import hypergraph

    with inputs.other_file(args, "candidates") as own:
        named = hypergraph.format_of(args.candidates, own.get("encoding", "utf-8"))
        format = (
            args.candidates_format or named or inputs.usual_format(args.candidates, args.format)
        )
        chosen = [f"{role}_column" for role in ("node", "hyperedge", "weight", "direction")]
        if format == "table" and not inputs.given(args, "format", *chosen, prefix="candidates_"):
            inputs.ask_if_lines(args.candidates, data.node_names, own)
        shared = inputs.hypergraph_options(args) if format == args.format else {}
        return inputs.read_in_format(args.candidates, format, shared | own)


def _question(
    args: argparse.Namespace, data: "IncidenceData"
) -> Callable[["HyperedgePredictor"], "DataFrame"]:
    """Reads and checks what is asked. Returns what gives a model's answer."""
    from torch_geometric_hmn.predictor import tables
    from torch_geometric_hmn.predictor.candidates import candidate_sets
    from torch_geometric_hmn.predictor.predictor import check_top

    if args.candidates:
        asked = _read_candidates(args, data)
        print(f"Candidates: {inputs.describe(asked)}", flush=True)
        candidate_sets(asked, data)
    elif args.members:
        asked = data.hyperedge_subgraph(data.hyperedge_index[1].unique())  # all but empty ones
    else:
        check_top(top := args.top or 100, 1)
        return lambda model: tables.proposal_table(model, data, top)
    if args.members:
        check_top(top := args.top or 10, asked.num_hyperedges)
        return lambda model: tables.member_table(model, data, asked, top)
    return lambda model: tables.candidate_table(model, data, asked)[: args.top]
