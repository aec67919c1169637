"""Trains a network to tell true hyperedges from each kind of false one."""

import torch
import torch.nn.functional as F
from tqdm.auto import tqdm

from torch_geometric_hmn.operators.member_sets import KINDS
from torch_geometric_hmn.predictor.evidence import widths
from torch_geometric_hmn.predictor.examples import Examples
from torch_geometric_hmn.predictor.network import Scorer

_EPOCHS, _RATE, _WARM_UP, _DECAY = 4, 0.015, 10, 0.3
_BATCHES_FOR_SCALING = 40


def trained(
    examples: Examples, most: int, heads: int, widest: int, title: str, progress: bool | None
) -> Scorer:
    """``heads`` networks that learn from up to ``most`` true examples, for a fixed time."""
    batches, draws = examples.batches(most), examples.draws
    # A wide network would learn a small hypergraph by heart.
    width = min(max(16 * round(len(examples.distinct) / 450), 32), widest)
    columns = widths(examples.whole.x.size(1), examples.whole.type_flags.shape[1])
    network = Scorer(*columns, heads, width).to(draws.device)
    network.initialise([batch.description for batch in batches[:_BATCHES_FOR_SCALING]], draws)
    counts = torch.cat([batch.kind for batch in batches]).bincount(minlength=1 + len(KINDS))
    network.get_buffer("has_kind").copy_(counts[1:] > 0)
    # With the kinds' shares given, the network's own part is their likelihood.
    offset = (counts.float() + 1e-6).log()
    order = [k for _ in range(_EPOCHS) for k in draws.order(len(batches)).tolist()]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=_DECAY, fused=True)
    hidden = None if progress is None else not progress
    for step, k in enumerate(tqdm(order, desc=title, disable=hidden)):
        optimizer.param_groups[0]["lr"] = _RATE * min((step + 1) / _WARM_UP, 1 - step / len(order))
        scores = network(batches[k].description) + offset
        F.cross_entropy(scores.flatten(0, 1), batches[k].kind.repeat_interleave(heads)).backward()
        optimizer.step()
        optimizer.zero_grad()
    return network
