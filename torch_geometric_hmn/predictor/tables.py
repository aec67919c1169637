"""A predictor's suggestions as ranked tables with names, for ``io.write_csv``."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io.output.write import list_cell
from torch_geometric_hmn.io.tables.joining import hyperedge_names, node_names
from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.operators.member_sets import IS_BOTH, IS_HEAD, IS_TAIL, MemberSets
from torch_geometric_hmn.predictor import gaps
from torch_geometric_hmn.predictor.candidates import read_candidates
from torch_geometric_hmn.predictor.predictor import HyperedgePredictor, Kinds
from torch_geometric_hmn.transforms.negatives import member_sets

if TYPE_CHECKING:
    from pandas import DataFrame

_SIDES = {"tails": IS_TAIL, "heads": IS_HEAD}


def candidate_table(
    predictor: HyperedgePredictor, data: Data, candidates: Data, against: Kinds = None
) -> "DataFrame":
    """A row per candidate, the likeliest first, with ``against`` as in ``predict_proba``.

    The columns are ``rank``, ``hyperedge``, ``probability``, whether it is ``known`` to the data
    already, and its ``members`` between bars; or, if directed, its ``tails`` and ``heads``. Then
    come the reasons: the dead ends that it ``closes``, the known hyperedge that it is ``most_like``
    and their ``likeness`` from 0 to 1; and its ``unknown`` nodes.

    After a fit on a pool, the known ones follow the new ones. Last come those with no probability.
    """
    probability = array(predictor.predict_proba(data, candidates, against))
    data = IncidenceData.from_data(data).cpu()
    asked = read_candidates(candidates, data)
    is_known = member_sets(data)[0].knows(asked.sets)
    columns = {"hyperedge": asked.names, "probability": probability, "known": is_known}
    columns |= _described(asked.sets, asked.node_names, data)
    columns["unknown"] = _cells(asked.unknown, asked.node_names)
    is_late = is_known & (predictor.uses_pool and against is None)
    return _ranked(columns, np.where(is_late, -1, probability))


def proposal_table(predictor: HyperedgePredictor, data: Data, top: int = 100) -> "DataFrame":
    """Like :func:`candidate_table` for ``predictor.propose``, which has no names to give."""
    proposed, data = predictor.propose(data, top), IncidenceData.from_data(data).cpu()
    probability, names = array(proposed.hyperedge_probability), np.array(node_names(data), object)
    described = _described(member_sets(proposed)[0], names, data)
    return _ranked({"probability": probability} | described, probability)


def member_table(
    predictor: HyperedgePredictor, data: Data, hyperedges: Data, top: int = 10
) -> "DataFrame":
    """Per suggestion: ``hyperedge``, ``rank``, ``node``, any ``direction``, and ``probability``."""
    import pandas as pd

    node, probability, role = map(array, predictor.rank_members(data, hyperedges, top))
    data, (row, place) = IncidenceData.from_data(data), np.nonzero(node >= 0)
    columns = {
        "hyperedge": np.array(hyperedge_names(IncidenceData.from_data(hyperedges)), object)[row],
        "rank": place + 1,
        "node": np.array(node_names(data), object)[node[row, place]],
    }
    if data.incidence_role is not None:
        columns["direction"] = np.array(["both", "head", "tail"], object)[role[row, place]]
    return pd.DataFrame(columns | {"probability": probability[row, place]})


def _described(sets: MemberSets, names: np.ndarray, data: IncidenceData) -> dict[str, np.ndarray]:
    """The columns of members, and of reasons."""
    sides = {"members": IS_BOTH} if data.incidence_role is None else _SIDES
    columns = {
        title: _cells(sets.only(sets.role & role > 0), names) for title, role in sides.items()
    }
    known = replace(member_sets(data)[0], num_nodes=sets.num_nodes)
    best, likeness = gaps.most_alike(known, sets)
    return columns | {
        "closes": _cells(sets.only(gaps.closes_gap(known, sets)), names),
        "most_like": np.array([*hyperedge_names(data), ""], object)[best[:, 0]],
        "likeness": likeness[:, 0].round(3),
    }


def _cells(sets: MemberSets, names: np.ndarray) -> np.ndarray:
    lists = np.split(names[sets.node], sets.ptr[1:])[:-1]
    return np.array([list_cell(members) for members in lists], object)


def _ranked(columns: dict[str, np.ndarray], merit: np.ndarray) -> "DataFrame":
    import pandas as pd

    order = np.argsort(-merit, kind="stable")
    ranked = {name: values[order] for name, values in columns.items()}
    return pd.DataFrame({"rank": np.arange(len(order)) + 1, **ranked})
