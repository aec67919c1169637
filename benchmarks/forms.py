"""How well the cost model chooses among an operator's forms: hops, one sparse or one dense matrix.

A figure is the time of the best form over the time of the chosen one, so 1 is a perfect choice.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from statistics import median
from unittest.mock import patch

import torch

from benchmarks.common.data import load
from benchmarks.common.measure import in_turns, table
from benchmarks.common.options import new_parser
from torch_geometric_hmn.operators import (
    HGNNOperator,
    Hop,
    Incidence,
    MagneticOperator,
    Operator,
    Term,
    cost,
    pair_search,
)

# Real sets by name, and generated ones by their nodes, hyperedges and members of each.
FITTED = [
    *("cora-author", "citeseer", "house", "congress", "five-groups", "G1", "fly", "email-eu"),
    *((500, 500, 4), (500, 10_000, 6), (2_000, 2_000, 8), (2_000, 300, 60), (2_000, 40_000, 5)),
    *((6_000, 60_000, 3), (20_000, 20_000, 3), (20_000, 4_000, 20)),
    *("ntu2012", "cora-cocitation", "five-talk", "chameleon"),
    *((1_000, 5_000, 10), (1_655, 7_000, 14), (4_000, 12_000, 4), (12_000, 30_000, 6)),
]
UNSEEN = [
    *("G2", "five-comp", "email-enron"),
    *((800, 2_500, 7), (1_500, 500, 30), (3_000, 9_000, 12), (9_000, 9_000, 5)),
    (16_000, 50_000, 4),
]
BUILDERS: dict[str, Callable[[Incidence], Operator]] = {
    "HGNN": HGNNOperator.from_incidence,
    "exact": MagneticOperator.from_incidence,
    "tolerance 0.01": partial(MagneticOperator.from_incidence, tolerance=0.01),
    "step": partial(MagneticOperator.from_incidence, phase="step"),
}
CHANNELS = 16, 64, 512
_LEAST_SHARE_WORTH_TIMING = 0.02


def hypergraph(which: str | tuple[int, int, int], data_dir: str | None) -> Incidence:
    if isinstance(which, str):
        return Incidence(**load(which, data_dir).structure(), dtype=torch.float32)
    num_nodes, num_edges, size = which
    torch.manual_seed(0)
    hyperedge = torch.arange(num_edges).repeat_interleave(size)
    index = torch.stack([torch.randint_like(hyperedge, num_nodes), hyperedge])
    return Incidence(index, incidence_weight=torch.rand(len(hyperedge)) + 0.1)


def every_form(
    build: Callable[[Incidence], Operator], incidence: Incidence
) -> list[tuple[Term, ...]]:
    """Also those that the cost model would not build."""
    with (
        patch.object(cost, "gains_by_multiplying_out", return_value=True),
        patch.object(pair_search, "_FEW_PAIRS", float("inf")),
    ):
        operator = build(incidence)
    forms = [form.terms for form in (operator, *operator.alternatives)]
    for terms in list(forms):
        if terms[0].can_join:
            forms.append((replace(terms[0], is_joined=True), *terms[1:]))
    for terms in list(forms):
        last = terms[-1].hops[-1]
        share = len(last.weight) / operator.num_nodes**2
        if last.wiring.is_sorted and share > _LEAST_SHARE_WORTH_TIMING:
            dense = replace(terms[-1], hops=(replace(last, is_dense=True),))
            forms.append((*terms[:-1], dense))
    return forms


def kind_of(term: Term) -> str:
    if len(term.hops) == 2:
        return "joined" if term.is_joined else "hops"
    return "dense" if term.hops[0].is_dense else "sparse"


def name_of(terms: tuple[Term, ...]) -> str:
    return " + ".join(dict.fromkeys(map(kind_of, terms)))


def product(terms: tuple[Term, ...], x: torch.Tensor) -> Callable[[], object]:
    """In just this form: given ``send``, an operator does not ask the cost model."""
    operator = Operator(terms=terms, is_hermitian=True)
    return partial(operator.multiply, x, out_parts=x.size(1), send=Hop.multiply)


def measure(build: Callable[[Incidence], Operator], incidence: Incidence) -> Iterator[tuple]:
    """Per width: the channels, the figure, the chosen form, and every form's milliseconds."""
    operator, forms = build(incidence), every_form(build, incidence)
    parts = 2 if operator.is_complex else 1
    for channels in CHANNELS:
        x = torch.randn(operator.num_nodes, parts, channels)
        runs = [product(terms, x) for terms in forms]
        times = dict(zip(map(name_of, forms), in_turns(runs, budget=0.1)))
        chosen = name_of(operator.quickest(cost.Work(channels, parts, parts, x.dtype))[1])
        milliseconds = {name: round(1e3 * time, 3) for name, time in times.items()}
        yield channels, min(times.values()) / times[chosen], chosen, milliseconds


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--no-onednn", action="store_true")
    parser.add_argument(
        "--unseen", action="store_true", help="sets that the model was not fitted to"
    )
    parser.add_argument("--verbose", action="store_true", help="print each case")
    args = parser.parse_args()
    torch.backends.mkldnn.enabled = not args.no_onednn
    results: dict[str, list[tuple[float, str]]] = {kind: [] for kind in BUILDERS}
    for name in UNSEEN if args.unseen else FITTED:
        incidence = hypergraph(name, args.data)
        for kind, build in BUILDERS.items():
            for channels, figure, chosen, times in measure(build, incidence):
                results[kind].append((figure, f"{name}, {channels} channels"))
                if args.verbose:
                    print(
                        f"{figure:.2f} {kind}, {name}, {channels}: {chosen} of {times}", flush=True
                    )
    rows = []
    for kind, cases in results.items():
        figures = [figure for figure, _ in cases]
        below = sum(figure < 0.85 for figure in figures)
        rows.append([kind, len(cases), median(figures), below, *min(cases)])
    print(table(["operator", "cases", "median", "under 0.85", "least", "where"], rows))


if __name__ == "__main__":
    main()
