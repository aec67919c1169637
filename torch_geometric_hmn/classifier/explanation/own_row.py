"""What each entry of a node's own features adds to its prediction: its slope times its value."""

from dataclasses import replace

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from torch_geometric_hmn.classifier.experts import Exemplars
from torch_geometric_hmn.classifier.graph import Graph
from torch_geometric_hmn.classifier.layout import Fitted
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.estimator.labels import Labelled
from torch_geometric_hmn.estimator.scaling import Rows, as_scipy
from torch_geometric_hmn.kernels.arrays import array

# Of a network's scores, about this much comes from the node itself and the rest from others.
OWN_SHARE = 0.5
_ENTRIES_AT_ONCE = 4096
_LINEAR = ("bayes_sharp", "bayes_smooth", "linear_sharp", "linear_smooth")
WITH_SLOPES = (*_LINEAR, "ridge", "smoothing", "magnetic")


def stand_in_weight(ridge: Tensor, others: Tensor, labels: Labelled) -> Tensor:
    """The weight at which the ridge best imitates the sources that have no slopes at hand."""
    if labels.multi_label:
        return (ridge * others).sum(0) / ridge.square().sum(0).clamp(min=1e-6)
    ridge = ridge - ridge.mean(1, keepdim=True)
    return (ridge * others).sum() / ridge.square().sum().clamp(min=1e-6)


def entry_effects(
    fitted: Fitted, x: Rows, weights: dict[str, Tensor], direction: Tensor
) -> scipy.sparse.csr_array:
    """``[rows, features]``: the effects on each row's logits along its ``direction``."""
    with torch.enable_grad(), torch.autocast(direction.device.type, enabled=False):
        values = (x if isinstance(x, Tensor) else x.real).clone().requires_grad_()
        rows = values if isinstance(x, Tensor) else replace(x, real=values)
        graph = _without_hyperedges(fitted, x.size(0), values.device)
        linear = [name for name in _LINEAR if name in weights]
        terms = [weights[name] * s for name, s in zip(linear, fitted.blend.bayes.scores(rows))]
        for name, network in fitted.networks.named_children():
            terms.append(OWN_SHARE * weights[name] * network(rows, graph).mean(1))
        (slopes,) = torch.autograd.grad(torch.stack(terms).sum(0), values, direction)
    slopes += _ridge_slopes(fitted.blend.examples, x, weights["ridge"] * direction)
    if isinstance(x, Tensor):
        return scipy.sparse.csr_array(array(slopes * x))
    return as_scipy(replace(x, real=slopes * x.real))


def _without_hyperedges(fitted: Fitted, count: int, device: torch.device) -> Graph:
    """On it no row reaches another, so one backward pass gives each row's own slopes."""
    index = torch.zeros(2, 0, dtype=torch.long, device=device)
    data = IncidenceData(hyperedge_index=index, num_nodes=count)
    return Graph.of(data, 0.0, fitted.charge, 0.0, "pair", None)


def _ridge_slopes(examples: Exemplars, x: Rows, direction: Tensor) -> Tensor:
    pulls = examples.kernel(x).mul_(direction @ examples.coefficients.t()).mul_(2 * examples.rate)
    if isinstance(x, Tensor):
        assert isinstance(examples.x, Tensor)
        return pulls @ examples.x - pulls.sum(1, keepdim=True) * x
    assert not isinstance(examples.x, Tensor)
    # For each entry, a sum over only the examples that have its column.
    by_column, table = as_scipy(examples.x.transposed), array(pulls)
    slopes = []
    for rows, columns in zip(
        *(ids.split(_ENTRIES_AT_ONCE) for ids in (x.pattern.row, x.pattern.col))
    ):
        shared = by_column[array(columns)]
        shared.data *= table[array(rows).repeat(np.diff(shared.indptr)), shared.indices]
        slopes.append(shared.sum(1))
    return torch.from_numpy(np.concatenate(slopes)).to(pulls.device)
