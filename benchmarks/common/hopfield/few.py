"""HoMCat with few labels or tiny terms: accuracy by labelled share, and calibration."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn import LabelPropagation
from torch_geometric.utils import subgraph

from benchmarks.common.hopfield import baselines
from benchmarks.common.hopfield.data import Proteins
from torch_geometric_hmn.nn import HopfieldMultiCategory
from torch_geometric_hmn.nn.models.hopfield_evaluation import score_folds

SHARES = (0.05, 0.2, 0.8)
# Classes, and random masks for each.
DRAWS = {"yeast": (80, 20), "species": (200, 3)}
BANDS = (0.1, 0.2, 0.3, 0.5, 1.01)


def masks(num_nodes: int, share: float, count: int) -> Iterator[Tensor]:
    for seed in range(count):
        yield torch.from_numpy(np.random.default_rng(seed).random(num_nodes) < share)


def shares(proteins: Proteins, tuning: bool) -> None:
    """LabelPropagation calls the same share of the hidden nodes as the labelled ones hold."""
    num_classes, num_masks = DRAWS[proteins.name]
    y, weights = proteins.sized(20, 1000, num_classes, tuning), baselines.adjacency(proteins, "cpu")
    print(f"\n{proteins.name}: {y.size(1)} classes, {num_masks} masks; F / AUPRC")
    for share in SHARES:
        figures = []
        for mask in masks(len(y), share, num_masks):
            ours = HopfieldMultiCategory()(y, mask=mask, **proteins.graph)[~mask]
            spread = LabelPropagation(25, 0.8)((y & mask[:, None]).float(), weights)[~mask]
            calls = (y[mask].float().mean(0) * len(spread)).round().long()
            first_uncalled = spread.sort(0, descending=True).values.gather(0, calls[None])
            one_fold = torch.zeros_like(ours, dtype=torch.int8)
            both = [
                score_folds(s, y[~mask], one_fold)[1:3] for s in (ours, spread - first_uncalled)
            ]
            figures.append(torch.stack([*both[0], *both[1]]).masked_fill(calls == 0, torch.nan))
        per_class = torch.stack(figures).nanmean(0)
        per_class = per_class[:, ~per_class.isnan().any(0)]
        lead, means = per_class[0] - per_class[2], per_class.mean(1).tolist()
        print(
            "{:4.0%} labelled: default {:.3f} / {:.3f}, LabelPropagation {:.3f} / {:.3f}".format(
                share, *means
            )
            + f", lead in F {lead.mean():+.4f} (s.e. {lead.std() / len(lead) ** 0.5:.4f})",
            flush=True,
        )


def single_species(proteins: Proteins) -> Iterator[Proteins]:
    """Every term of the whole network has 20 proteins, but many are tiny in one species."""
    for kept in (proteins.category == k for k in proteins.category.unique()):
        index, weight = subgraph(kept, proteins.edge_index, proteins.edge_weight, True)
        zeros = {"edge_type": 0 * index[0], "category": 0 * proteins.category[kept]}
        yield replace(proteins, edge_index=index, edge_weight=weight, y=proteins.y[kept], **zeros)


def calibration(proteins: Proteins, tuning: bool) -> None:
    """A fifth of the nodes is hidden from the fit and from its calibration."""
    cases = [("20 to 300", [proteins], (20, 300, 200), 3)]
    if proteins.category.any():
        cases.append(("3 to 10, per species", list(single_species(proteins)), (3, 10, 700), 5))
    for name, networks, sizes, num_masks in cases:
        stated, observed = [], []
        for network in networks:
            y = network.sized(*sizes, tuning)
            for mask in masks(len(y), 0.8, num_masks):
                model = HopfieldMultiCategory().fit(y, mask=mask, **network.graph)
                probability = model.predict_proba()[~mask]
                stated.append(probability[probability >= BANDS[0]])
                observed.append(y[~mask][probability >= BANDS[0]].float())
        print(f"\n{proteins.name}, terms of {name}: stated / observed (calls)")
        print_bands(torch.cat(stated).numpy(), torch.cat(observed).numpy(), BANDS)


def print_bands(stated: np.ndarray, true: np.ndarray, bands: Sequence[float]) -> None:
    for low, high in pairwise(bands):
        if (own := (low <= stated) & (stated < high)).any():
            means = f"{stated[own].mean():.3f} / {true[own].mean():.3f}"
            print(f"from {low}: {means} ({own.sum()})", flush=True)
