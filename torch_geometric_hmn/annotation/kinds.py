"""The kinds of edge of a network: as it names them, as categories imply, or as a fit had them."""

import numpy as np
from torch_geometric.data import Data

from torch_geometric_hmn.kernels.arrays import array
from torch_geometric_hmn.utils.options import Option, OptionError

# Those of a network that names none.
IMPLIED_KINDS = ["within a category", "between categories"]
FEATURES = "shared features"
_BETWEEN = f", {IMPLIED_KINDS[1]}"


def edge_kinds(
    network: Data, category: np.ndarray, fitted: list[str] | None
) -> tuple[np.ndarray, list[str]]:
    """Each edge's position among the names of the kinds, which are the ``fitted`` ones if given."""
    one, other = category[array(network.edge_index)]
    crosses = (one != other) & (one >= 0) & (other >= 0)
    if "edge_type" not in network:
        kind, names = crosses.astype(int), IMPLIED_KINDS
    else:
        kind = array(network.edge_type).copy()
        names = list(network.get("kind_names") or map(str, range(kind.max() + 1)))
        # One of several networks implies its kinds as it would alone.
        for name in network.get("whole_networks", ()):
            own = kind == names.index(name)
            if name + _BETWEEN in fitted if fitted else not crosses[own].all():
                kind[own & crosses] = len(names)
                names.append(name + _BETWEEN)
    return (kind, names) if fitted is None else (_as_fitted(kind, names, fitted), fitted)


def source_of(kind: str) -> str:
    """What the user gave: kinds that were only implied count as one."""
    return "network" if kind in IMPLIED_KINDS else kind.removesuffix(_BETWEEN)


def _as_fitted(kind: np.ndarray, names: list[str], fitted: list[str]) -> np.ndarray:
    if names is IMPLIED_KINDS and len(fitted) == 1:
        return 0 * kind
    for name in (names[k] for k in np.unique(kind) if names[k] not in fitted):
        if names is IMPLIED_KINDS:
            raise ValueError(
                f"The model knows the kinds of edge {fitted}: name each edge's kind, or give the "
                "networks under those names"
            )
        if fitted[0] in IMPLIED_KINDS:
            raise OptionError(
                "The model knows no kinds of edge: give one network, and read it with ",
                Option("kind", False),
            )
        raise ValueError(
            f"The model knows the kinds of edge {fitted}, not {name!r}: rename it if it is one of "
            "those, or else drop its edges"
        )
    return np.array([fitted.index(name) if name in fitted else 0 for name in names])[kind]
