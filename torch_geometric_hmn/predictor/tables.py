"""A predictor's suggestions as ranked tables with names, for ``io.write_csv``."""

from typing import TYPE_CHECKING

import numpy as np
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import names_of
from torch_geometric_hmn.io.output.write import list_cell
from torch_geometric_hmn.io.tables.joining import node_names
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.operators.member_sets import IS_BOTH, IS_HEAD, IS_TAIL, MemberSets
from torch_geometric_hmn.predictor.candidates import candidate_sets
from torch_geometric_hmn.predictor.predictor import HyperedgePredictor

if TYPE_CHECKING:
    from pandas import DataFrame


def candidate_table(predictor: HyperedgePredictor, data: Data, candidates: Data) -> "DataFrame":
    """A row per candidate, the likeliest first.

    The columns are ``rank``, ``hyperedge``, ``probability``, whether it is ``known`` to the data
    already, and its ``members`` between bars; or, if directed, its ``tails`` and ``heads``.
    """
    probability = array(predictor.predict_proba(data, candidates))
    data = IncidenceData.from_data(data)
    sets = candidate_sets(candidates, data)
    columns = {
        "hyperedge": _hyperedge_names(candidates, len(sets)),
        "probability": probability,
        "known": MemberSets.of(data.incidence())[0].holds(sets.keys),
    }
    return _ranked(columns | _listed(sets, data))


def proposal_table(predictor: HyperedgePredictor, data: Data, top: int = 100) -> "DataFrame":
    """Like :func:`candidate_table` for ``predictor.propose``, which has no names to give."""
    proposed, data = predictor.propose(data, top), IncidenceData.from_data(data)
    columns = {"probability": array(proposed.hyperedge_probability)}
    return _ranked(columns | _listed(MemberSets.of(proposed.incidence())[0], data))


def member_table(
    predictor: HyperedgePredictor, data: Data, hyperedges: Data, top: int = 10
) -> "DataFrame":
    """Per suggestion: ``hyperedge``, ``rank``, ``node``, any ``direction``, and ``probability``."""
    import pandas as pd

    node, probability, role = map(array, predictor.rank_members(data, hyperedges, top))
    data, (row, place) = IncidenceData.from_data(data), np.nonzero(node >= 0)
    columns = {
        "hyperedge": _hyperedge_names(hyperedges, len(node))[row],
        "rank": place + 1,
        "node": np.array(node_names(data), object)[node[row, place]],
    }
    if data.incidence_role is not None:
        columns["direction"] = np.array(["both", "head", "tail"], object)[role[row, place]]
    return pd.DataFrame(columns | {"probability": probability[row, place]})


def _hyperedge_names(data: Data, count: int) -> np.ndarray:
    return np.array(names_of(data, "hyperedge_names") or list(map(str, range(count))), object)


def _listed(sets: MemberSets, data: IncidenceData) -> dict[str, np.ndarray]:
    names, sides = np.array(node_names(data), object), {"tails": IS_TAIL, "heads": IS_HEAD}
    columns = {}
    for title, role in ({"members": IS_BOTH} if data.incidence_role is None else sides).items():
        side = sets.only(sets.role & role > 0)
        lists = np.split(names[side.node], side.ptr[1:])[:-1]
        columns[title] = np.array([list_cell(members) for members in lists], object)
    return columns


def _ranked(columns: dict[str, np.ndarray]) -> "DataFrame":
    import pandas as pd

    order = np.argsort(-columns["probability"], kind="stable")
    ranked = {name: values[order] for name, values in columns.items()}
    return pd.DataFrame({"rank": np.arange(len(order)) + 1, **ranked})
