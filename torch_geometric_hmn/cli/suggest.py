"""Suggest hyperedges that a hypergraph lacks, or members that its hyperedges lack.

It ranks your --candidates, and learns from them if 100 or more are new. Without
any it proposes hyperedges. With --members it ranks the nodes that each candidate
lacks or, without candidates, each hyperedge.

Writes into the output folder:
  hyperedges.csv or members.csv  the suggestions, the likeliest first
  unscored.csv                   candidates with too many unknown nodes, if any
  report.txt                     how well it does on hyperedges that were held out
  model.hmn                      the model, for --model
"""

import argparse
import textwrap
from typing import TYPE_CHECKING

from torch_geometric_hmn.cli import inputs
from torch_geometric_hmn.cli.common import at_least, check_features_flag, note, path, paths
from torch_geometric_hmn.utils.text import format_table

if TYPE_CHECKING:
    from pandas import DataFrame

    from torch_geometric_hmn.data import IncidenceData
    from torch_geometric_hmn.predictor import HyperedgePredictor
    from torch_geometric_hmn.predictor.candidates import Candidates

EXAMPLE = "hmn suggest reactions.csv --candidates database.csv --out suggestions"
_MODEL, _REPORT, _UNSCORED = "model.hmn", "report.txt", "unscored.csv"
_ROWS_SHOWN, _LETTERS_SHOWN, _NOT_SHOWN = 10, 24, ["known", "unknown"]
_LARGE_POOL = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    reading = inputs.add_hypergraph_arguments(parser, ("time",), ("candidates", "features"))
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
    add(
        "--against",
        nargs="+",
        choices=("uniform", "degree", "neighbours", "reversed"),
        metavar="KIND",
        help="judge the candidates against such made-up negatives, and do not learn from them",
    )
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
    from torch_geometric_hmn.predictor.candidates import read_candidates

    if args.members or not args.candidates:
        inputs.refuse(args, ["against"], "is for ranking --candidates as a whole: drop it")
    listing = "members.csv" if args.members else "hyperedges.csv"
    sources = paths(args.hypergraph, args.candidates, args.features)
    outputs = (listing, _UNSCORED, _REPORT, _MODEL)
    with results_folder(args.out, outputs, sources, command="hmn suggest") as folder:
        saved = _saved(args)
        data = _read_hypergraph(args, saved)
        asked = _asked(args, data)  # first, as a wrong file should not cost a fit
        matched = None if asked is None else read_candidates(asked, data)
        pool, remarks = None, []
        if matched is not None and not (saved or args.members or args.against):
            is_large, remark = _judge_pool(matched, data)
            pool, remarks = asked if is_large else None, [remark]
            note(remark)
        model = saved or HyperedgePredictor(args.seed or 0, device=args.device).fit(data, pool)
        table = _table(args, model, data, asked)
        if matched is not None and args.members:
            remarks.append(matched.remark(matched.known_part().sizes > 0))
        elif matched is not None:
            remarks.append(matched.remark(matched.can_be_scored(model.allows_unknown_nodes)))
            is_unscored = table["probability"].isna()
            if is_unscored.any():
                write_csv(table.loc[is_unscored, ["hyperedge", "unknown"]], folder / _UNSCORED)
                remarks.append(f"{_UNSCORED} lists what was left out.")
            table = table[~is_unscored][: args.top]
        paragraphs = model.report(args.against), textwrap.fill(" ".join(filter(None, remarks)), 100)
        report = "\n\n".join(filter(None, paragraphs))
        write_csv(table, folder / listing)
        (folder / _REPORT).write_text(f"{report}\n", encoding="utf-8")
        model.save(folder / _MODEL)
        written = [name for name in outputs if (folder / name).exists()]
    print(f"\n{report}", _first_rows(table), sep="\n\n", flush=True)
    note(f"Wrote {', '.join(written)} to {args.out}")


def _first_rows(table: "DataFrame") -> str:
    shown = table.head(_ROWS_SHOWN)
    shown = shown.drop(columns=[n for n in _NOT_SHOWN if n in shown and not any(shown[n])])
    rows = [
        [f"{cell:.3f}" if isinstance(cell, float) else str(cell)[:_LETTERS_SHOWN] for cell in row]
        for row in shown.itertuples(index=False)
    ]
    return format_table(list(shown), rows)


def _read_hypergraph(
    args: argparse.Namespace, saved: "HyperedgePredictor | None"
) -> "IncidenceData":
    args.format = args.format or inputs.named_format(args) or "table"
    times = inputs.given(args, "time_column")
    if args.format == "table" and not saved:
        times = {"time": True} | times
    elif args.format != "table":
        inputs.refuse(args, ["time_column"], "is for a table: drop it")
    data = inputs.read_with_line_numbers(args, **times)
    if saved:
        check_features_flag(args, saved)
    if args.features:
        inputs.add_features(data, args, saved.feature_names if saved else None)
    print(inputs.describe(data), flush=True)
    return data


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


def _asked(args: argparse.Namespace, data: "IncidenceData") -> "IncidenceData | None":
    """The hyperedges to rank or to complete, if any. It also checks ``--top``, and fills it in."""
    from torch_geometric_hmn.predictor.predictor import check_top

    asked = None
    if args.candidates:
        asked = _read_candidates(args, data)
        print(f"Candidates: {inputs.describe(asked)}", flush=True)
    elif args.members:
        asked = data.hyperedge_subgraph(data.hyperedge_index[1].unique())  # all but empty ones
    if asked is None or args.members:
        args.top = args.top or (100 if asked is None else 10)
        check_top(args.top, 1 if asked is None else asked.num_hyperedges)
    return asked


def _judge_pool(candidates: "Candidates", data: "IncidenceData") -> tuple[bool, str]:
    """Whether there are enough to learn from, and a sentence that says so."""
    from torch_geometric_hmn.predictor.pool import Pool

    count = len(Pool.of(candidates, data))
    if count >= _LARGE_POOL:
        return True, f"The fit learns from your {count:,} new candidates, as an unlabelled pool."
    return False, f"New candidates: {count}, too few to learn from. That takes {_LARGE_POOL}."


def _table(
    args: argparse.Namespace,
    model: "HyperedgePredictor",
    data: "IncidenceData",
    asked: "IncidenceData | None",
) -> "DataFrame":
    from torch_geometric_hmn.predictor import tables

    if asked is None:
        return tables.proposal_table(model, data, args.top)
    if args.members:
        return tables.member_table(model, data, asked, args.top)
    return tables.candidate_table(model, data, asked, args.against)
