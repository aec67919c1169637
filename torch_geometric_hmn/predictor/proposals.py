"""New hyperedges that differ little from known ones, and how often such ones turn out true."""

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.estimator.blend_weights import blended, fit_blend
from torch_geometric_hmn.estimator.labels import Labelled
from torch_geometric_hmn.operators.member_sets import KINDS, MemberSets
from torch_geometric_hmn.predictor.analogy_loops import draw_analogies
from torch_geometric_hmn.predictor.evidence import Evidence, pair_counts
from torch_geometric_hmn.predictor.examples import Examples
from torch_geometric_hmn.predictor.loops import MAX_MEMBERS
from torch_geometric_hmn.predictor.network import Scorer
from torch_geometric_hmn.predictor.validation import FOLDS

_SWAPS, _ANALOGIES = 200_000, 1_500_000  # draws
_MEMBERS_DRAWN = 2_000_000  # at most, by either kind of draw
_SCORED, _MAX_PAIRS = 30_000, 1_500_000
_START = {"neighbours": 0.5, "swaps": 0.5, "analogies": 0.5}


def propose(examples: Examples, network: Scorer, top: int) -> tuple[MemberSets, Tensor]:
    """The likeliest new sets, and their probabilities if a fifth of the hyperedges is missing.

    A rehearsal shows how to weigh the evidence: it hides a fifth, and sees which come back.
    """
    whole = examples.whole
    known = next(examples.held_out(FOLDS, len(whole.sets)))[1]
    tried, sources = _variants(examples.within(known), network, top)
    is_true = torch.from_numpy(whole.sets.holds(tried.keys)).float().unsqueeze(1)
    rehearsal = Labelled(torch.arange(len(tried)), is_true, multi_label=True)
    means = {name: values.sum() / max(len(tried), 1) for name, values in sources.items()}
    means["constant"] = torch.zeros(())
    start = _START | {"constant": float(rehearsal.prior_logits())}
    # True ones are rare, so a start that counted as much as usual would outweigh them.
    centred = {name: values - means[name] for name, values in sources.items()}
    weights = fit_blend(centred, rehearsal, start, pull=1.0)

    sets, sources = _variants(examples, network, top)
    logits = blended(((n, values - means[n]) for n, values in sources.items()), weights).view(-1)
    best = logits.argsort(descending=True, stable=True)[:top]
    return sets[best.numpy()], logits[best].sigmoid()


def _variants(
    examples: Examples, network: Scorer, top: int
) -> tuple[MemberSets, dict[str, Tensor]]:
    """The new sets that are drawn most often, and what speaks for each, ``[sets, 1]`` by name."""
    evidence = Evidence(examples.whole)
    drawn = [_swaps(examples), _analogies(evidence, examples.random)]
    every = MemberSets.joined(drawn)
    keys, first, copy_of = np.unique(every.keys, return_index=True, return_inverse=True)
    times = [np.bincount(part, minlength=len(keys)) for part in np.split(copy_of, [len(drawn[0])])]
    order = np.argsort(-sum(count / max(count.sum(), 1) for count in times), kind="stable")
    affordable = int((pair_counts(every.sizes[first[order]]).cumsum() <= _MAX_PAIRS).sum())
    order = order[: max(min(_SCORED, affordable), top)]
    chosen = every[first[order]]
    sources = dict(zip(KINDS, network.judge(evidence, chosen).unbind(1)))
    sources["constant"] = torch.ones(len(chosen), dtype=torch.float32)
    for name, count in zip(("swaps", "analogies"), times):
        sources[name] = torch.from_numpy(np.log1p(count[order])).float()
    sources["size"] = torch.from_numpy(np.log(chosen.sizes)).float()
    return chosen, {name: values.unsqueeze(1) for name, values in sources.items()}


def _swaps(examples: Examples) -> MemberSets:
    """Known sets with a neighbour in place of one member. Unusually large ones are left alone."""
    sets = examples.whole.sets
    rows = np.flatnonzero(sets.sizes > 1)
    rows = rows[sets.sizes[rows] <= max(MAX_MEMBERS, np.median(sets.sizes[rows]))]
    rows = np.resize(examples.random.permutation(rows), _SWAPS)
    changed, is_new = examples.falsified(
        rows[sets.sizes[rows].cumsum() <= _MEMBERS_DRAWN], "neighbours"
    )
    return changed[np.flatnonzero(is_new)]


def _analogies(evidence: Evidence, random: np.random.Generator) -> MemberSets:
    """Known sets, changed as two others differ; those that are new, and more than one node."""
    sets = evidence.sets
    code = 4 * sets.node.astype(np.int64) + sets.role
    sizes, code = draw_analogies(
        sets.ptr, code, *evidence.memberships[:2], _ANALOGIES, _MEMBERS_DRAWN, random
    )
    drawn = MemberSets.of_sizes(sizes, code >> 2, code & 3, sets.num_nodes)
    return drawn[np.flatnonzero(~sets.holds(drawn.keys) & (sizes > 1))]
