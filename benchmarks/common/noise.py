"""Hypergraphs with nothing to learn."""

from typing import NamedTuple

import torch

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData


class Noise(NamedTuple):
    """A random hypergraph, all of whose nodes have random labels."""

    labels: int = 90
    classes: int = 2
    features: int = 0
    directed: bool = False
    group_size: int = 1

    def drawn(self, seed: int) -> IncidenceData:
        random = torch.Generator().manual_seed(seed)
        members = torch.rand(2 * self.labels // 3, self.labels, generator=random).topk(4).indices
        group = torch.arange(self.labels) // self.group_size
        y = torch.randint(self.classes, (self.labels,), generator=random)[group]
        data = IncidenceData.from_sets(members.tolist(), y=y, num_nodes=self.labels)
        if self.features:
            data.x = torch.randn(self.labels, self.features, generator=random)[group]
        if self.directed:
            data.incidence_role = torch.tensor([TAIL, TAIL, HEAD, HEAD]).repeat(len(members))
        if self.group_size > 1:
            data.group = group
        return data


NOISE = {
    "90 labels": Noise(),
    "90, with features": Noise(features=10),
    "90, directed": Noise(directed=True),
    "90, five classes": Noise(classes=5, features=10),
    "180 in groups of 3": Noise(180, features=10, group_size=3),
    "30 labels": Noise(30, features=10),
    "600 labels": Noise(600, features=10),
    "1500 labels": Noise(1500),
}
