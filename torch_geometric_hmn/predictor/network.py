"""Reads a candidate from its pairs to its members to the whole."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module, Parameter, ParameterDict

from torch_geometric_hmn.classifier.draws import Draws
from torch_geometric_hmn.nn import hyperedge_pool
from torch_geometric_hmn.operators.member_sets import KINDS, MemberSets
from torch_geometric_hmn.predictor.evidence import Description, Evidence, pair_counts

FOLDS, WIDTH = 5, 32
_ROWS_AT_ONCE = 8000


class Network(Module):
    """A small network per fold, side by side. Its parameters' names are those of the model file.

    Args:
        member_columns: Of a description.
        pair_columns: Likewise.
    """

    def __init__(self, member_columns: int, pair_columns: int) -> None:
        super().__init__()
        shapes = {
            "pair": (pair_columns, FOLDS * WIDTH),
            "pair_owner": (member_columns, FOLDS * WIDTH),
            "member": (member_columns, FOLDS * WIDTH),
            "partners": (FOLDS, WIDTH, WIDTH),
            "member_hidden": (FOLDS, WIDTH, WIDTH),
            "hidden": (FOLDS, 2 * WIDTH, WIDTH),
            "output": (FOLDS, WIDTH, 1 + len(KINDS)),
        }
        self.weight = ParameterDict({n: Parameter(torch.zeros(s)) for n, s in shapes.items()})
        self.bias = ParameterDict(
            {n: Parameter(torch.zeros(*s[:-2], 1, s[-1])) for n, s in shapes.items()}
        )
        self.register_buffer("member_scaling", torch.zeros(2, member_columns))
        self.register_buffer("pair_scaling", torch.zeros(2, pair_columns))
        self.float()

    @property
    def device(self) -> torch.device:
        return self.weight["pair"].device

    @torch.no_grad()
    def initialise(self, examples: list[Description], draws: Draws) -> None:
        for weight in self.weight.values():
            drawn = torch.randn(weight.shape, generator=draws.host, dtype=weight.dtype)
            weight.copy_(drawn / weight.size(-2) ** 0.5)
        for name in ("member", "pair"):
            rows = torch.cat([getattr(example, f"{name}s") for example in examples])
            deviation, center = torch.std_mean(rows, dim=0, correction=0)
            scale = torch.where(deviation > 1e-6, 1 / deviation.clamp(min=0.05), 0)
            self.get_buffer(f"{name}_scaling").copy_(torch.stack([center, scale]))

    def forward(self, given: Description) -> Tensor:
        """``[candidates, folds, 1 + kinds]``: log-likelihoods, as a true one and as each kind."""
        members = self._scaled(given.members, "member")
        owner = given.of_member.to_nodes(self._layer("pair_owner", members))
        pairs = self._layer("pair", self._scaled(given.pairs, "pair")).add_(owner).relu_()
        partners = _by_fold(hyperedge_pool(pairs, given.of_member))
        hidden = (
            self._layer("partners", partners) + _by_fold(self._layer("member", members))
        ).relu_()
        hidden = self._layer("member_hidden", hidden).relu_().transpose(0, 1)
        pooled = hyperedge_pool(hidden, given.of_candidate, ["mean", "max"]).transpose(0, 1)
        return self._layer("output", self._layer("hidden", pooled).relu_()).transpose(0, 1)

    @torch.no_grad()
    def judge(
        self,
        evidence: Evidence,
        candidates: MemberSets,
        sizes: np.ndarray | None = None,
        fold: np.ndarray | None = None,
    ) -> Tensor:
        """:func:`log_odds` on the host, for any number of candidates."""
        device, sizes = self.device, candidates.sizes if sizes is None else sizes
        chunk = (pair_counts(sizes) + 2).cumsum() // _ROWS_AT_ONCE
        out = torch.empty(len(candidates), len(KINDS), dtype=torch.float32)
        for rows in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(chunk)) + 1):
            if len(rows):
                own = None if fold is None else torch.from_numpy(fold[rows]).to(device)
                scores = self(evidence.describe(candidates[rows], device, sizes[rows]))
                out[rows[0] : rows[-1] + 1] = log_odds(scores, own).cpu()
        return out

    def _scaled(self, rows: Tensor, name: str) -> Tensor:
        center, scale = self.get_buffer(f"{name}_scaling")
        return (rows - center) * scale

    def _layer(self, name: str, x: Tensor) -> Tensor:
        product = torch.addmm if x.dim() == 2 else torch.baddbmm
        return product(self.bias[name], x, self.weight[name])


def _by_fold(rows: Tensor) -> Tensor:
    return rows.view(len(rows), FOLDS, WIDTH).transpose(0, 1)


def log_odds(scores: Tensor, fold: Tensor | None) -> Tensor:
    """``[candidates, kinds]``, of being true and not of that kind: by one fold each, or by all."""
    rows = torch.arange(len(scores), device=scores.device)
    scores = scores.mean(1) if fold is None else scores[rows, fold]
    return scores[:, :1] - scores[:, 1:]
