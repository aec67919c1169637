"""Reads a candidate from its pairs to its members to the whole."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module, Parameter, ParameterDict

from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.nn import hyperedge_pool
from torch_geometric_hmn.operators.member_sets import KINDS, MemberSets
from torch_geometric_hmn.predictor.evidence import Description, Evidence, chunks


class Scorer(Module):
    """Small networks side by side, to average. Its parameters' names are those of the model file.

    Args:
        member_columns: Of a description.
        pair_columns: Likewise.
        heads: How many networks.
        width: The hidden channels of each.
    """

    def __init__(self, member_columns: int, pair_columns: int, heads: int, width: int) -> None:
        super().__init__()
        shapes = {
            "pair": (pair_columns, heads * width),
            "pair_owner": (member_columns, heads * width),
            "member": (member_columns, heads * width),
            "partners": (heads, width, width),
            "member_hidden": (heads, width, width),
            "hidden": (heads, 2 * width, width),
            "output": (heads, width, 1 + len(KINDS)),
        }
        self.weight = ParameterDict({n: Parameter(torch.zeros(s)) for n, s in shapes.items()})
        self.bias = ParameterDict(
            {n: Parameter(torch.zeros(*s[:-2], 1, s[-1])) for n, s in shapes.items()}
        )
        self.register_buffer("member_scaling", torch.zeros(2, member_columns))
        self.register_buffer("pair_scaling", torch.zeros(2, pair_columns))
        self.register_buffer("has_kind", torch.zeros(len(KINDS)))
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
            rows = rows if len(rows) else rows.new_zeros(1, rows.size(1))  # singletons have no pair
            deviation, center = torch.std_mean(rows, dim=0, correction=0)
            scale = torch.where(deviation > 1e-6, 1 / deviation.clamp(min=0.05), 0)
            self.get_buffer(f"{name}_scaling").copy_(torch.stack([center, scale]))

    def forward(self, given: Description) -> Tensor:
        """``[candidates, heads, 1 + kinds]``: log-likelihoods, as a true one and as each kind."""
        members = self._scaled(given.members, "member")
        owner = given.of_member.to_nodes(self._layer("pair_owner", members))
        pairs = self._layer("pair", self._scaled(given.pairs, "pair")).add_(owner).relu_()
        partners = self._by_head(hyperedge_pool(pairs, given.of_member))
        hidden = (
            self._layer("partners", partners) + self._by_head(self._layer("member", members))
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
    ) -> Tensor:
        """``[candidates, kinds]`` on the host: the log-odds of being true, and not of that kind."""
        device, sizes = self.device, candidates.sizes if sizes is None else sizes
        out = torch.empty(len(candidates), len(KINDS), dtype=torch.float32)
        for rows in chunks(sizes):
            scores = self(evidence.describe(candidates[rows], device, sizes[rows])).mean(1)
            odds = (scores[:, :1] - scores[:, 1:]) * self.get_buffer("has_kind")
            out[rows[0] : rows[-1] + 1] = odds.cpu()
        return out

    def _by_head(self, rows: Tensor) -> Tensor:
        return rows.unflatten(1, self.weight["output"].shape[:2]).transpose(0, 1)

    def _scaled(self, rows: Tensor, name: str) -> Tensor:
        center, scale = self.get_buffer(f"{name}_scaling")
        return (rows - center) * scale

    def _layer(self, name: str, x: Tensor) -> Tensor:
        product = torch.addmm if x.dim() == 2 else torch.baddbmm
        return product(self.bias[name], x, self.weight[name])
