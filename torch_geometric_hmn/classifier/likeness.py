"""Sources that first learn from the labels what makes two nodes alike.

None is stored. They are fitted anew on the labelled nodes that the data has, as they also read
those nodes' neighbours or the unlabelled nodes.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_geometric_hmn.classifier.experts import Exemplars, kernel_ridge, linear_ridge
from torch_geometric_hmn.classifier.graph import Graph
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.estimator.labels import Labelled, Measured
from torch_geometric_hmn.estimator.scaling import Rows, select_rows, standardised
from torch_geometric_hmn.kernels.segments import sum_by
from torch_geometric_hmn.operators.sparse_rows import SparseRows

REFITTED = (
    *("context", "telling_words", "bayes_complement", "bayes_unlabelled"),
    *("relevant", "steps", "hyperedge_effects"),
)
_PENALTY, _SHARPNESS = 0.1, 1.0
_WIDEST_WHITENED, _SHRINKAGE = 512, 0.3
_RELEVANCE_LABELS, _RELEVANCE_ROUNDS = 600, 2
_STEP_FEATURES, _STEPS = 16, 15
_VALUES_AT_ONCE = 2**22


def refitted(
    x: Rows, graph: Graph, known: Labelled, draws: Draws, nodes: Tensor
) -> Iterator[tuple[str, Tensor]]:
    """The scores of ``nodes`` from those of these sources that suit the features and labels."""

    def by_kernel(rows: Rows, penalty: float = _PENALTY, sharpness: float = _SHARPNESS) -> Tensor:
        exemplars = Exemplars.fit(rows, known, draws, penalty, sharpness)
        return exemplars.scores(select_rows(rows, nodes), neighbours=())[0]

    if isinstance(known, Measured):
        memberships = select_rows(graph.incidence, known.nodes)
        degree = max(len(memberships.real) / len(known), 1)
        weight, bias = linear_ridge(memberships, known, penalties=(0.2 * degree,))
        yield "hyperedge_effects", (graph.incidence @ weight + bias)[nodes]
        if isinstance(x, Tensor):
            sample = known[draws.order(len(known))[:_RELEVANCE_LABELS]]
            relevance = _relevance(x, sample)
            yield "relevant", by_kernel(x * (relevance * x.size(1) ** 0.5))
            yield "steps", by_kernel(_steps(x, sample, relevance), penalty=0.05, sharpness=0.5)
    elif isinstance(x, Tensor):
        own = F.normalize(_whitened(_unskewed(x), known))
        yield "context", by_kernel(F.normalize(own + graph.hop(own)))
    elif not known.multi_label:
        words = SparseRows(x.pattern, x.real.abs())
        counts = select_rows(words, known.nodes).transposed @ known.targets
        of_others = counts.sum(1, keepdim=True) - counts
        yield "bayes_complement", -(words @ _log_shares(of_others + 0.1))[nodes]
        yield "bayes_unlabelled", _with_unlabelled(words, known, counts, nodes)
        telling = _reweighted(x, _log_shares(counts + 0.1).std(1))
        yield "telling_words", by_kernel(telling, penalty=0.5, sharpness=2.0)


def _unskewed(x: Tensor) -> Tensor:
    """A root draws in each column's longer tail."""
    x = torch.where((x**3).sum(0) < 0, -x, x)
    return standardised((x - x.amin(0)).sqrt())


def _whitened(x: Tensor, known: Labelled) -> Tensor:
    """Shrinks the directions in which the nodes of one class differ, as Fisher's method does."""
    if known.multi_label or x.size(1) > _WIDEST_WHITENED:
        return x
    rows, targets = x[known.nodes], known.targets
    means = targets.t() @ rows / targets.sum(0).clamp(min=1).unsqueeze(1)
    within = rows - targets @ means
    scatter = within.t() @ within
    scatter.diagonal().add_(_SHRINKAGE / (1 - _SHRINKAGE) * scatter.diagonal().mean() + 1e-2)
    root = torch.linalg.cholesky(scatter)
    return torch.linalg.solve_triangular(root.t(), x, upper=True, left=False)


def _relevance(x: Tensor, sample: Measured) -> Tensor:
    """Per feature, how steeply a kernel ridge fit on the ranks rises along it. Of length 1."""
    columns = x[sample.nodes].t().contiguous()
    places = torch.searchsorted(columns.sort().values, columns)
    ranks = standardised(places.t().float() / len(sample))
    relevance = F.normalize(torch.ones_like(x[0]), dim=0)
    for _ in range(_RELEVANCE_ROUNDS):
        rows = ranks * relevance
        kernel, coefficients, _ = kernel_ridge(rows, sample, sharpness=_SHARPNESS)
        steepness = torch.zeros_like(relevance)
        for own in coefficients.split(1, dim=1):
            slopes = kernel @ (own * rows) - (kernel @ own) * rows
            steepness += slopes.square().sum(0)
        relevance = F.normalize(steepness.sqrt() * relevance, dim=0)
    return relevance


def _steps(x: Tensor, sample: Measured, relevance: Tensor) -> Tensor:
    """Which quantiles the most relevant features pass. With them a kernel can jump, as trees do."""
    weight, columns = relevance.topk(min(_STEP_FEATURES, len(relevance)))
    x = x[:, columns]
    places = torch.arange(1, _STEPS + 1, device=x.device) * len(sample) // (_STEPS + 1)
    quantiles = x[sample.nodes].sort(0).values[places]
    return ((x.unsqueeze(1) > quantiles) * weight.sqrt()).flatten(1)


def _log_shares(counts: Tensor) -> Tensor:
    return (counts / counts.sum(0)).log()


def _with_unlabelled(words: SparseRows, known: Labelled, counts: Tensor, nodes: Tensor) -> Tensor:
    """Naive Bayes that counts unlabelled nodes by its own belief, but not the one it scores."""
    beliefs = (words @ _log_shares(counts + 0.03)).softmax(1)
    beliefs[known.nodes] = known.targets
    counts = words.transposed @ beliefs
    asked, beliefs = select_rows(words, nodes), beliefs[nodes]
    entries = asked.pattern.row.long(), asked.pattern.col.long(), asked.real.unsqueeze(1)
    scores, log_totals = torch.zeros_like(beliefs), (counts + 0.01).sum(0).log()
    block = max(_VALUES_AT_ONCE // counts.size(1), 1)
    for row, word, count in zip(*(part.split(block) for part in entries)):
        elsewhere = (counts[word] - count * beliefs[row]).clamp(min=0) + 0.01
        scores.index_add_(0, row, count * (elsewhere.log() - log_totals))
    return scores


def _reweighted(x: SparseRows, weight: Tensor) -> SparseRows:
    """With each column times its weight, and rows of unit length again."""
    row = x.pattern.row.long()
    values = x.real * (weight[x.pattern.col.long()] + 1e-6)
    lengths = sum_by(values.square(), row, x.size(0)).sqrt().clamp(min=1e-20)
    return SparseRows(x.pattern, values / lengths[row])
