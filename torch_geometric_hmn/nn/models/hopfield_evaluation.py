"""Cross-validation of HoMCat per class, and its ranking of new positives."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.hopfield.calls import best_nodes, check_top
from torch_geometric_hmn.hopfield.figures import Figures, measure
from torch_geometric_hmn.hopfield.input import Edges, read_signs
from torch_geometric_hmn.hopfield.projection import draw_seed
from torch_geometric_hmn.hopfield.sparse_labels import SparseLabels, check_fold_count
from torch_geometric_hmn.hopfield.validation import blocks, hold_out
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.nn.models.hopfield import HopfieldMultiCategory

_CLASSES_AT_ONCE = 64


class CrossValidation(NamedTuple):
    """Held-out results. A figure is NaN for a class without both positives and negatives.

    Attributes:
        scores: ``[N, C]``: each labelled node's score while its fold was hidden; NaN elsewhere.
        f_score: ``[C]``, pooled over the folds.
        auprc: ``[C]``: average precision, as the mean over the folds that hold both labels
            unless ``pooled``.
        auroc: ``[C]``, likewise.
    """

    scores: Tensor
    f_score: Tensor
    auprc: Tensor
    auroc: Tensor


class Candidates(NamedTuple):
    """New predictions, by class and then from the best down; ``rank`` starts at 1."""

    label: Tensor
    node: Tensor
    score: Tensor
    rank: Tensor


def stratified_folds(
    y: Tensor,
    mask: Tensor | None = None,
    num_folds: int = 5,
    *,
    num_classes: int | None = None,
    generator: torch.Generator | None = None,
) -> Tensor:
    """``[N, C]`` fold numbers, -1 outside the mask, that spread each class's positives evenly."""
    check_fold_count(num_folds)
    sign = read_signs(y, mask, num_classes)
    order = np.random.default_rng(draw_seed(generator)).permutation(len(sign))
    folds = np.empty(sign.shape, np.int8)
    for start in range(0, sign.shape[1], _CLASSES_AT_ONCE):
        columns = slice(start, start + _CLASSES_AT_ONCE)
        own = sign[order, columns]
        positives = (own > 0).cumsum(0, np.int32)
        turn = np.where(own > 0, positives, (own < 0).cumsum(0, np.int32)) - 1
        folds[order, columns] = np.where(own != 0, turn % num_folds, -1)
    return torch.from_numpy(folds).to(y.device)


def cross_validate(
    model: HopfieldMultiCategory,
    y: Tensor,
    edge_index: Edges | None = None,
    mask: Tensor | None = None,
    edge_weight: Tensor | None = None,
    *,
    folds: int | Tensor = 5,
    pooled: bool = False,
    generator: torch.Generator | None = None,
    **structure: object,
) -> CrossValidation:
    """Hides each fold of the labelled nodes in turn, fits on the rest and scores the fold.

    Args:
        model: Gives the settings, and is left as it is.
        y: This and the arguments up to ``edge_weight`` are those of the model's ``forward``.
        edge_index: The network.
        mask: The labelled nodes.
        edge_weight: The weights.
        folds: How many to draw, the same for all classes and with each one's positives spread
            evenly; or each node's fold, ``[N]`` or ``[N, C]``, with -1 for a node to treat as
            unlabelled.
        pooled: Take the areas of all held-out scores together. For a class with few positives
            the mean over the folds flatters.
        generator: Draws the folds and the order of updates.
        **structure: ``category``, ``edge_type`` and the other keywords of ``forward``.
    """
    keywords = {"category": None, "edge_type": None, **structure}
    solver = model._solver(y, edge_index, mask, edge_weight, **keywords)
    sign = solver.problem.sign
    if isinstance(folds, Tensor):
        if folds.shape not in (sign.shape[:1], sign.shape) or folds.is_floating_point():
            raise ValueError(
                f"'folds' is {folds.dtype} of shape {list(folds.shape)}. Pass a count, or integers "
                f"of shape [{len(sign)}] or {list(sign.shape)}."
            )
        numbers = array(folds)
    else:
        numbers = SparseLabels.from_signs(sign).folds(folds, draw_seed(generator))
    numbers = np.where(sign != 0, numbers.reshape(len(sign), -1), np.int8(-1))
    check_fold_count(int(numbers.max(initial=-1)) + 1)

    solver, scores = replace(solver, seed=draw_seed(generator)), np.empty(sign.shape, np.float32)
    for block in blocks(solver, np.arange(sign.shape[1]), "Cross-validating"):
        own = slice(block[0], block[-1] + 1)
        known = sign[:, own] * (numbers[:, own] >= 0)
        scores[:, own] = hold_out(solver, known, numbers[:, own]).scores
    parts = scores, sign > 0, np.minimum(numbers, 0) if pooled else numbers
    result = score_folds(*map(torch.from_numpy, parts))
    return CrossValidation._make(part.to(y.device) for part in result)


def score_folds(scores: Tensor, positive: Tensor, folds: Tensor) -> CrossValidation:
    """The figures of any method's held-out ``scores``, which are above 0 for a call.

    All three arguments are ``[N, C]``; a node in fold -1 does not count.
    """
    figures = np.full((3, scores.size(1)), np.nan)
    for start in range(0, scores.size(1), _CLASSES_AT_ONCE):
        columns = slice(start, start + _CLASSES_AT_ONCE)
        parts = (array(x[:, columns].t().contiguous()) for x in (scores, positive.bool(), folds))
        for c, (score, truth, fold) in enumerate(zip(*parts), start):
            members = (fold == number for number in range(max(fold.max(), 0) + 1))
            each = Figures._make(np.array([measure(score[own], truth[own]) for own in members]).T)
            if not np.isnan(each.auprc).all():
                f_score = 2 * each.hits.sum() / (each.positives + each.calls).sum()
                figures[:, c] = f_score, np.nanmean(each.auprc), np.nanmean(each.auroc)
    return CrossValidation(scores, *torch.from_numpy(figures).float())


def rank_candidates(
    scores: Tensor, y: Tensor, mask: Tensor | None = None, *, top: int | None = None
) -> Candidates:
    """The nodes that are not known positives of a class, best first.

    Args:
        scores: ``[N, C]``. Predict with ``clamp=False``, so that a labelled negative, such as a
            protein annotated with other terms only, can be a candidate too. NaN is none.
        y: The labels.
        mask: The labelled nodes.
        top: Keep this many per class, whatever their scores. By default, all above 0.
    """
    check_top(top)
    sign = read_signs(y, mask, scores.size(1))
    if sign.shape != scores.shape:
        raise ValueError(f"Got {len(scores)} rows of scores for {len(sign)} nodes. Give one each.")
    nodes = [np.zeros(0, np.int64)]
    for start in range(0, scores.size(1), _CLASSES_AT_ONCE):
        columns = slice(start, start + _CLASSES_AT_ONCE)
        block = array(scores[:, columns])
        block = np.where((sign[:, columns] > 0) | np.isnan(block), -np.inf, block)
        nodes += [best_nodes(score, top) for score in np.ascontiguousarray(block.T)]
    counts = torch.tensor([len(own) for own in nodes[1:]], dtype=torch.long, device=scores.device)
    node = torch.from_numpy(np.concatenate(nodes)).to(scores.device)
    label = torch.repeat_interleave(counts)
    rank = torch.arange(len(node), device=node.device) - (counts.cumsum(0) - counts)[label] + 1
    return Candidates(label, node, scores[node, label], rank)
