"""The two protein networks, and the classes and folds to score on them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from torch_geometric_hmn.nn.models.hopfield_evaluation import stratified_folds

FOLDERS = {"yeast": "yeast-string-funcat", "species": "multispecies-go"}
# Classes whose position is `offset` modulo `step` had no part in choosing the default.
UNTOUCHED = {"yeast": (0, 3), "species": (1, 2)}
MAX_OTHER_CLASSES = 60


@dataclass(frozen=True)
class Proteins:
    """A network with all its classes; ``folds`` belongs to the columns ``saved`` of ``y``."""

    name: str
    edge_index: Tensor
    edge_weight: Tensor
    edge_type: Tensor
    category: Tensor
    y: Tensor
    class_names: list[str]
    saved: list[int]
    folds: Tensor

    @property
    def graph(self) -> dict[str, Tensor]:
        """The model's arguments but the labels and the mask."""
        names = "edge_index", "edge_weight", "edge_type", "category"
        return {name: getattr(self, name) for name in names}

    def sized(self, least: int, most: int, count: int, tuning: bool) -> Tensor:
        """Labels of classes at even steps of size; none of them has folds in the data set."""
        offset, step = UNTOUCHED[self.name]
        sizes = self.y.sum(0).tolist()
        pool = [
            c
            for c in np.argsort(sizes, kind="stable")
            if (c % step != offset) == tuning and c not in self.saved
            if least <= sizes[c] <= most
        ]
        picks = np.linspace(0, len(pool) - 1, min(len(pool), count)).astype(int)
        return self.y[:, [pool[i] for i in picks]]

    def classes(self, which: str) -> tuple[Tensor, Tensor]:
        """Labels and folds of the ``saved`` classes, of ``other`` ones, or of ``tuning`` ones."""
        if which == "saved":
            return self.y[:, self.saved], self.folds
        y = self.sized(0, 1000, MAX_OTHER_CLASSES, which == "tuning")
        return y, stratified_folds(y, self.folds[:, 0] >= 0)


def load(root: Path, name: str) -> Proteins:
    def table(stem: str) -> pd.DataFrame:
        return pd.read_csv(root / FOLDERS[name] / f"{stem}.tsv.gz", sep="\t", dtype={"class": str})

    def codes(frame: pd.DataFrame, column: str) -> Tensor:
        values = frame[column] if column in frame else pd.Series(0, frame.index)
        return torch.from_numpy(pd.factorize(values, sort=True)[0])

    nodes, edges, labels, folds = map(table, ("nodes", "edges", "labels", "folds"))
    labels = labels[labels["class"] != "00"]  # FunCat's dummy root
    class_names = sorted(labels["class"].unique())
    y = torch.zeros(len(nodes), len(class_names), dtype=torch.bool)
    y[torch.tensor(labels["node"].to_numpy()), codes(labels, "class")] = True
    one_way = torch.tensor(edges[["src", "dst"]].to_numpy().T)
    saved = [column for column in folds if column in class_names]
    return Proteins(
        name,
        torch.cat([one_way, one_way.flip(0)], dim=1),
        torch.tensor(edges["weight"].to_numpy(np.float32)).repeat(2),
        codes(edges, "kind").repeat(2),
        codes(nodes, "category"),
        y,
        class_names,
        [class_names.index(column) for column in saved],
        torch.tensor(folds[saved].to_numpy()),
    )
