"""The matrices that the classifier reads a hypergraph through."""

import logging
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from torch_geometric_hmn.classifier.streams import Streams
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.operators import Incidence, MagneticOperator, Walk
from torch_geometric_hmn.operators.sparse_rows import SparseRows
from torch_geometric_hmn.utils.options import Option

_BOUND = 0.01
_ALWAYS_CHEAP_PAIRS = 500_000
_PAIRS_PER_INCIDENCE = 4  # where a product with the exact operator becomes the slower one


def automatic_tolerance(data: IncidenceData) -> tuple[float, int]:
    """0 if the exact operator is cheap and otherwise a small bound, and its number of pairs."""
    pairs, _ = Walk.from_incidence(**data.structure()).exact_cost()
    cheap = max(_ALWAYS_CHEAP_PAIRS, _PAIRS_PER_INCIDENCE * data.num_incidences)
    return (0.0 if pairs <= cheap else _BOUND), pairs


def chosen_tolerance(
    data: IncidenceData, settings: dict[str, Any], phase: str, announced: float = 0.0
) -> float:
    """That of the settings, or else the automatic one, which is logged if it is news."""
    if phase == "step":
        return 0.0
    if settings["tolerance"] is not None or not (settings["q"] or settings["learn_q"]):
        return float(settings["tolerance"] or 0)
    tolerance, pairs = automatic_tolerance(data)
    if tolerance > announced:
        logging.getLogger("torch_geometric_hmn").warning(
            f"The exact operator would store about {pairs:,} pairs of nodes, so the "
            f"bounded one is used, within {tolerance}. For exact, pass %s.",
            Option("tolerance", 0),
        )
    return tolerance


@dataclass(frozen=True)
class Graph:
    """The magnetic operator, the same without its phase for smoothing, and the 0/1 incidences.

    With the step phase it also has the streams.
    """

    magnetic: MagneticOperator
    plain: MagneticOperator
    incidence: SparseRows
    isolated: Tensor | None
    streams: Streams | None

    @staticmethod
    @torch.no_grad()
    def of(
        data: IncidenceData,
        q: float,
        charge: dict[str, float] | None,
        tolerance: float,
        phase: str,
        words: SparseRows | None,
    ) -> "Graph":
        checked = Incidence(**data.structure(), dtype=torch.float32)
        plain = MagneticOperator.from_incidence(checked, q=0.0)
        q_max = None if charge is None else charge["limit"]
        magnetic = MagneticOperator.from_incidence(
            checked, q=float(q), q_max=q_max, tolerance=tolerance, phase=phase
        )
        pattern = checked.counted.pattern
        incidence = SparseRows(pattern, torch.ones_like(pattern.col, dtype=torch.float32))
        isolated = pattern.ptr.diff().unsqueeze(1) == 0
        kept = isolated.float() if bool(isolated.any()) else None
        streams = Streams.of(checked, words) if phase == "step" else None
        return Graph(magnetic, plain, incidence, kept, streams)

    def hop(self, values: Tensor) -> Tensor:
        """One step of smoothing of ``[N, channels]``. An isolated node keeps its values."""
        out = self.plain @ values
        return out if self.isolated is None else out.addcmul(self.isolated, values)
