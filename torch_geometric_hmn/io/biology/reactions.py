"""What every format of metabolic model is read into, and the hypergraph that it becomes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.io.tables.precision import as_weights
from torch_geometric_hmn.io.tables.table import named_data


@dataclass(frozen=True)
class Reaction:
    """A reaction as its file has it. A substrate's coefficient is negative."""

    id: str
    name: str
    subsystems: Sequence[str]
    coefficients: Sequence[tuple[str, float]]
    lower_bound: float
    upper_bound: float

    @property
    def is_reversible(self) -> bool:
        return self.lower_bound < 0 < self.upper_bound

    @property
    def runs_backward(self) -> bool:
        return self.lower_bound < 0 and self.upper_bound <= 0


@dataclass(frozen=True)
class MetabolicModel:
    """The metabolites' ids, and the reactions among them."""

    metabolites: Sequence[str]
    reactions: Sequence[Reaction]

    def hypergraph(self) -> IncidenceData:
        """Raises ``ValueError``, with the cause alone, if the model contradicts itself."""
        reactions = self.reactions
        names = [reaction.id for reaction in reactions]
        _check_ids(self.metabolites, "metabolites")
        _check_ids(names, "reactions")
        node_of = {metabolite: i for i, metabolite in enumerate(self.metabolites)}
        nodes, hyperedges, values = [], [], []
        for hyperedge, reaction in enumerate(reactions):
            if not reaction.lower_bound <= reaction.upper_bound:
                raise ValueError(f"the bounds of {reaction.id!r:.40} allow no flux")
            for metabolite, coefficient in reaction.coefficients:
                if metabolite not in node_of:
                    raise ValueError(f"{metabolite!r:.40} is not among its metabolites")
                if coefficient != 0:
                    nodes.append(node_of[metabolite])
                    hyperedges.append(hyperedge)
                    values.append(-coefficient if reaction.runs_backward else coefficient)

        metabolites = pa.array(self.metabolites, pa.string())
        data = named_data(np.array(nodes, int), metabolites, np.array(hyperedges, int), names)
        data.incidence_weight = as_weights(
            np.abs(values), lambda i, problem: ValueError(f"in {names[hyperedges[i]]!r}, {problem}")
        )
        data.incidence_role = torch.from_numpy(np.where(np.less(values, 0), TAIL, HEAD)).char()
        data.hyperedge_reversible = torch.from_numpy(np.array([r.is_reversible for r in reactions]))
        data.hyperedge_full_names = [reaction.name for reaction in reactions]
        data.hyperedge_subsystem_names = [
            "; ".join(filter(None, reaction.subsystems)) for reaction in reactions
        ]
        return data


def _check_ids(ids: Sequence[str], what: str) -> None:
    if not ids:
        raise ValueError(f"it has no {what}")
    if not all(ids):
        raise ValueError(f"one of its {what} has no id")
    commonest, count = Counter(ids).most_common(1)[0]
    if count > 1:
        raise ValueError(f"two {what} have the id {commonest!r:.40}")
