"""The two experiments of the HoMCat paper's Appendix 2, run by ``benchmarks.hopfield``."""

import numpy as np
import torch
from sklearn.metrics import f1_score

from torch_geometric_hmn.datasets import hebbian_network, separable_points
from torch_geometric_hmn.hopfield.projection import fit_surface
from torch_geometric_hmn.nn import HopfieldMultiCategory

ANNEAL_STEPS = 2000
NOISE = (0.0, 1.0, 2.0, 4.0)


def separable(repeats: int = 20) -> None:
    """Fits half of 2000 points from four categories, with those merged into fewer."""
    print(f"\nSeparable points, test F, mean of {repeats}")
    print("imbalance  4 categories  annealed  2 categories  1 category")
    for imbalance in (1.0, 0.1, 0.02):
        figures = []
        for seed in range(repeats):
            task = separable_points(2000, 4, imbalance, seed=seed)
            for categories, steps in ((4, 0), (4, ANNEAL_STEPS), (2, 0), (1, 0)):
                train, test = task.merged(categories).chunk(2)
                surface = fit_surface(train, task.y[:1000], anneal_steps=steps)
                figures.append(f1_score(task.y[1000:], surface.field(test) > 0))
        means = np.reshape(figures, (repeats, -1)).mean(0)
        print(f"{imbalance:9}" + "".join(f"{mean:12.3f}" for mean in means))


def hebbian(device: str, repeats: int = 10) -> None:
    """Recalls the hidden half of a stored labelling as noise on the weights grows."""
    print(f"\nHebbian networks of 500 nodes: % of hidden nodes wrong (F), mean of {repeats}")
    print(f"{'noise':5}{'true parameters':>18}{'learned, plain':>18}{'learned, default':>18}")
    for noise in NOISE:
        figures = []
        for seed in range(repeats):
            data = hebbian_network(noise=noise, seed=seed).to(device)
            inputs, hidden = (data.y, data.adj, data.train_mask), ~data.train_mask
            true = HopfieldMultiCategory.from_parameters(
                data.angle, data.threshold, normalize=False, beta=0
            )
            plain = HopfieldMultiCategory(normalize=False, method="plain")
            for run in (true.predict, plain, HopfieldMultiCategory(normalize=False)):
                called = (run(*inputs, category=data.category)[hidden, 0] > 0).cpu()
                y = data.y[hidden].cpu()
                figures.append([100 * torch.ne(called, y).float().mean(), f1_score(y, called)])
        means = np.reshape(figures, (repeats, -1, 2)).mean(0)
        print(f"{noise:5}" + "".join(f"{wrong:11.1f} ({f:.2f})" for wrong, f in means))
