"""Cross-validation of HoMCat per class, and its ranking of new positives."""

import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.hopfield.input import read_signs
from torch_geometric_hmn.hopfield.projection import draw_seed
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.nn.models.hopfield import HopfieldMultiCategory

MAX_FOLDS = 100
_CLASSES_AT_ONCE = 64


class CrossValidation(NamedTuple):
    """Held-out results. A figure is NaN for a class without both positives and negatives.

    Attributes:
        scores: ``[N, C]``: each labelled node's score while its fold was hidden; NaN elsewhere.
        f_score: ``[C]``, pooled over the folds.
        auprc: ``[C]``: average precision, as the mean over the folds that hold both labels.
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
    if not 2 <= num_folds <= MAX_FOLDS:
        raise ValueError(f"Got {num_folds} folds. Use from 2 to {MAX_FOLDS}.")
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
    edge_index: Any = None,
    mask: Tensor | None = None,
    edge_weight: Tensor | None = None,
    *,
    folds: int | Tensor = 5,
    generator: torch.Generator | None = None,
    **structure: Any,
) -> CrossValidation:
    """Hides each fold of the labelled nodes in turn, fits on the rest and scores the fold.

    Args:
        model: Gives the settings, and is left as it is.
        y: This and the arguments up to ``edge_weight`` are those of the model's ``forward``.
        edge_index: The network.
        mask: The labelled nodes.
        edge_weight: The weights.
        folds: How many to draw with :func:`stratified_folds`; or each node's fold, ``[N]`` or
            ``[N, C]``, with -1 for a node to treat as unlabelled.
        generator: Draws the folds and the order of updates.
        **structure: ``category``, ``edge_type`` and the other keywords of ``forward``.
    """
    num_classes = structure.pop("num_classes", None)
    if not isinstance(folds, Tensor):
        folds = stratified_folds(y, mask, folds, num_classes=num_classes, generator=generator)
    sign = torch.from_numpy(read_signs(y, mask, num_classes))
    if folds.shape not in (sign.shape[:1], sign.shape) or folds.is_floating_point():
        raise ValueError(
            f"'folds' is {folds.dtype} of shape {list(folds.shape)}. Pass a count, or integers of "
            f"shape [{len(sign)}] or {list(sign.shape)}."
        )
    folds = folds.cpu().view(len(sign), -1).expand_as(sign).masked_fill(sign == 0, -1)
    count = int(folds.max()) + 1 if folds.numel() else 0
    if not 2 <= count <= MAX_FOLDS:
        raise ValueError(f"The labelled nodes fill {count} folds. Use from 2 to {MAX_FOLDS}.")
    positive, scores = sign > 0, sign.new_full(sign.shape, torch.nan, dtype=torch.float32)

    model = copy.copy(model)
    model._buffers = dict(model._buffers)
    for fold in range(count):
        hidden = folds == fold
        known = (folds >= 0) & ~hidden
        out = model(positive, edge_index, known, edge_weight, generator=generator, **structure)
        torch.where(hidden, out, scores, out=scores)
        del out
    return CrossValidation(*(part.to(y.device) for part in score_folds(scores, positive, folds)))


def score_folds(scores: Tensor, positive: Tensor, folds: Tensor) -> CrossValidation:
    """The figures of any method's held-out ``scores``, which are above 0 for a call.

    All three arguments are ``[N, C]``; a node in fold -1 does not count.
    """
    figures = np.full((3, scores.size(1)), np.nan)
    for start in range(0, scores.size(1), _CLASSES_AT_ONCE):
        columns = slice(start, start + _CLASSES_AT_ONCE)
        parts = (array(x[:, columns].t().contiguous()) for x in (scores, positive.bool(), folds))
        for c, (score, truth, fold) in enumerate(zip(*parts), start):
            areas, hits, size = [], 0, 0
            for number in range(fold.max() + 1):
                own = np.flatnonzero(fold == number)
                held, is_positive = score[own], truth[own]
                ones, zeros = np.sort(held[is_positive]), np.sort(held[~is_positive])
                hits += int(np.count_nonzero(ones > 0))
                size += len(ones) + int(np.count_nonzero(held > 0))
                if len(ones) and len(zeros):
                    areas.append(_areas(ones, zeros))
            if areas:
                figures[:, c] = 2 * hits / size, *np.mean(areas, axis=0)
    return CrossValidation(scores, *torch.from_numpy(figures).float())


def _areas(ones: np.ndarray, zeros: np.ndarray) -> tuple[float, float]:
    """Average precision and AUROC from the sorted scores of positives and of negatives."""
    below, not_above = zeros.searchsorted(ones), zeros.searchsorted(ones, "right")
    hits = len(ones) - ones.searchsorted(ones)
    precision = hits / (hits + len(zeros) - below)
    return precision.mean(), (below + not_above).mean() / 2 / len(zeros)


def rank_candidates(
    scores: Tensor, y: Tensor, mask: Tensor | None = None, *, top: int | None = None
) -> Candidates:
    """The nodes that are not known positives of a class, best first.

    Args:
        scores: ``[N, C]``. Predict with ``clamp=False``, so that a labelled negative, such as a
            protein annotated with other terms only, can be a candidate too.
        y: The labels.
        mask: The labelled nodes.
        top: Keep this many per class, whatever their scores. By default, all above 0.
    """
    if top is not None and top < 1:
        raise ValueError(f"'top' is {top}. Ask for at least one candidate per class.")
    sign = read_signs(y, mask, scores.size(1))
    if sign.shape != scores.shape:
        raise ValueError(f"Got {len(scores)} rows of scores for {len(sign)} nodes. Give one each.")
    nodes = [np.zeros(0, np.int64)]
    for start in range(0, scores.size(1), _CLASSES_AT_ONCE):
        columns = slice(start, start + _CLASSES_AT_ONCE)
        block = np.where(sign[:, columns] > 0, -np.inf, array(scores[:, columns]))
        for score in np.ascontiguousarray(block.T):
            least = 0.0 if top is None else np.sort(score)[-top:][0]
            kept = np.flatnonzero(
                score > 0 if top is None else (score >= least) & (score > -np.inf)
            )
            nodes.append(kept[np.argsort(-score[kept], kind="stable")[:top]])
    counts = torch.tensor([len(own) for own in nodes[1:]], dtype=torch.long, device=scores.device)
    node = torch.from_numpy(np.concatenate(nodes)).to(scores.device)
    label = torch.repeat_interleave(counts)
    rank = torch.arange(len(node), device=node.device) - (counts.cumsum(0) - counts)[label] + 1
    return Candidates(label, node, scores[node, label], rank)
