"""Which members are tails and which are heads: from words, or from the signs of coefficients."""

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.data import HEAD, TAIL, IncidenceData
from torch_geometric_hmn.io.tables.sheet import Sheet

_TAILS = ("tail", "source", "substrate", "reactant", "educt")
_HEADS = ("head", "target", "product")
# These say a direction too, but do not show that a column with another header holds directions.
_MORE_TAILS = ("input", "from", "left", "sender", "-1")
_MORE_HEADS = ("output", "to", "right", "recipient", "receiver", "1", "+1")
_ROLES = {
    "": 0,
    **dict.fromkeys(_TAILS + _MORE_TAILS, TAIL),
    **dict.fromkeys(_HEADS + _MORE_HEADS, HEAD),
}


def are_directions(cells: list[str]) -> bool:
    words = set(map(_singular, filter(None, cells)))
    if words != {"product"}:  # beside `service`, say, it is a kind of thing
        words.discard("product")
    return not words.isdisjoint(_TAILS + _HEADS)


def _singular(word: str) -> str:
    return word.casefold().removesuffix("s") or word


def read_directions(sheet: Sheet) -> Tensor:
    """The role in each row; 0 where the cell is empty."""
    ids, words = sheet.names("direction", blank=True)
    roles = []
    for position, word in enumerate(words.to_pylist()):
        if _singular(word) not in _ROLES:
            row = int(np.argmax(ids == position))
            raise sheet.error(row, f"{word!r:.40} is not a direction: write 'tail' or 'head'")
        roles.append(_ROLES[_singular(word)])
    return torch.from_numpy(np.array([*roles, 0], np.int8)[ids])


def signs_as_directions(data: IncidenceData) -> None:
    """In place, makes negative weights tails and the others heads, and keeps their sizes."""
    weight = data.incidence_weight
    if weight is None:
        weight = torch.ones(data.num_incidences)
    data.incidence_role = torch.where(weight < 0, TAIL, HEAD).to(torch.int8)
    data.incidence_weight = weight.abs()
