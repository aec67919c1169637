"""Reads a layer's arguments: the hypergraph in any of its forms, and the settings beside it."""

import math
from typing import Any, TypeAlias, TypeVar

import torch
from torch import Tensor
from torch.nn import Module

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.kernels.memo import Memo, RecentMemos
from torch_geometric_hmn.kernels.sparse import Matrix
from torch_geometric_hmn.nn.linear import NodeFeatures
from torch_geometric_hmn.operators import Incidence, Operator
from torch_geometric_hmn.operators.checks import (
    IndexLike,
    check_agrees,
    is_matrix,
    read_matrix,
    storage_dtype,
)
from torch_geometric_hmn.operators.sampled import SampledPairs

CheckedHypergraph: TypeAlias = Incidence | Operator | SampledPairs
Hypergraph: TypeAlias = IndexLike | CheckedHypergraph
OperatorType = TypeVar("OperatorType", bound=Operator)

# Two, so that a model can alternate between two hypergraphs.
_shared = RecentMemos(2)
_WEIGHTS = "hyperedge_weight", "incidence_weight"


def as_hypergraph(
    x: NodeFeatures, graph: Hypergraph, cache: Memo | None, **given: Any
) -> CheckedHypergraph:
    """An ``Incidence`` for ``x``, or the operator or sampled pairs that were passed."""
    if (stated := given.pop("num_nodes", None)) is not None and stated != x.size(0):
        raise ValueError(
            f"'num_nodes' is {stated}, but 'x' has {x.size(0)} rows. Give 'x' a row per node."
        )
    if "dtype" in given:
        raise TypeError("A layer computes in the precision of 'x'. Leave out 'dtype'.")
    if isinstance(graph, (Operator, SampledPairs)):
        layout = graph.first_hop.layout if isinstance(graph, Operator) else None
        count = None if layout is None or layout.labels is not None else layout.num_edges
        check_agrees(graph.num_nodes, count, "operator", num_nodes=x.size(0), **given)
        return graph
    values = x.real if isinstance(x, Matrix) else x
    given.update(num_nodes=x.size(0), dtype=storage_dtype(values))
    if isinstance(graph, Incidence) or modes.is_plain():
        return Incidence.of(graph, **given)
    return _remembered(graph, values.device, cache, given)


@torch.compiler.disable
def _remembered(
    graph: IndexLike, device: torch.device, cache: Memo | None, given: dict[str, Any]
) -> Incidence:
    if cache is None:
        cache = _shared.of(graph) if isinstance(graph, Tensor) else Memo()
    if is_matrix(graph):
        names = "incidence_weight", "incidence_role", "num_nodes", "num_edges"
        index, values, shape = read_matrix(graph, *map(given.get, names))
        if not isinstance(graph, Tensor):  # SciPy's matrices have no device
            index = index.to(device)
            values = None if values is None else values.to(given["dtype"]).to(device)
        graph = index
        given.update(incidence_weight=values, num_edges=shape[1])
    weights = {name: given.get(name) for name in _WEIGHTS}
    tensors = {name: weight for name, weight in weights.items() if isinstance(weight, Tensor)}
    learned = [name for name, weight in tensors.items() if modes.carries_derivatives(weight)]
    for name, weight in tensors.items():
        # Learned weights change at every step, so only their shape counts towards the key.
        given[name] = torch.ones_like(weight) if name in learned else weight.detach()
    incidence = cache.get([graph, *given, *given.values()], lambda: Incidence(graph, **given))
    return incidence.reweighted(**weights) if learned else incidence


def prebuilt(
    layer: Module, graph: Operator, kind: type[OperatorType], **settings: object
) -> OperatorType:
    """The operator that was passed, unless a setting that the layer was given disagrees."""
    if not isinstance(graph, kind):
        raise TypeError(
            f"{type(layer).__name__} got a {type(graph).__name__}. "
            f"Pass a {kind.__name__}, or hyperedge_index."
        )
    for name, value in settings.items():
        check_built_with(name, value, getattr(graph, name))
    return graph


def check_built_with(name: str, given: Any, built: Any) -> None:
    """Refuses a layer's setting that disagrees with its operator's. None agrees with anything."""
    if given is None or built is None:
        return
    if torch.all(built == given) if isinstance(built, Tensor) else built == given:
        return
    is_mixed = isinstance(built, float) and math.isnan(built)
    found = f"several values of {name}, in a batch" if is_mixed else f"{name}={built!r}"
    found += ", so the operator is symmetric" if isinstance(built, str) and built == "sym" else ""
    raise ValueError(
        f"The layer has {name}={given!r}, but the operator was built with {found}. "
        f"Build it with the layer's {name}, or leave {name} out of the layer."
    )


class Setting:
    """A layer's attribute that reads as its default until it is given a value."""

    def __init__(self, default: object) -> None:
        self.default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, layer: Module | None, owner: type | None = None) -> Any:
        value = None if layer is None else self.given(layer)
        return self.default if value is None else value

    def __set__(self, layer: Module, value: object) -> None:
        layer.__dict__[f"given_{self.name}"] = value

    def given(self, layer: Module) -> object:
        # A module is registered apart, in place of whatever was set before.
        module = layer._modules.get(self.name)
        return getattr(layer, f"given_{self.name}", None) if module is None else module
