"""Reads a layer's arguments: the hypergraph in any of its forms, and the settings beside it."""

from collections.abc import Hashable
from typing import Any, TypeAlias

import torch
from torch import Tensor

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.nn.linear import NodeFeatures
from torch_geometric_hmn.operators import Incidence, Operator
from torch_geometric_hmn.operators.checks import IndexLike, storage_dtype
from torch_geometric_hmn.operators.lookup import look_up
from torch_geometric_hmn.operators.sampled import SampledPairs

# Each of these answers as_operator(kind, required, preferred).
CheckedHypergraph: TypeAlias = Incidence | Operator | SampledPairs
Hypergraph: TypeAlias = IndexLike | CheckedHypergraph


def checked_hypergraph(
    x: NodeFeatures, graph: Hypergraph, held: dict[Hashable, object] | None, **given: Any
) -> CheckedHypergraph:
    """An ``Incidence`` for ``x``, or the operator or sampled pairs that were passed.

    ``held``, a cached layer's dictionary, keeps the ``Incidence`` alive.
    """
    num_nodes = x.size(0)
    if (stated := given.pop("num_nodes", None)) is not None and stated != num_nodes:
        raise ValueError(
            f"'num_nodes' is {stated}, but 'x' has {num_nodes} rows. Give 'x' a row per node."
        )
    if "dtype" in given:
        raise TypeError("A layer computes in the precision of 'x'. Leave out 'dtype'.")
    if isinstance(graph, (Operator, SampledPairs)):
        graph.check_agrees(num_nodes=num_nodes, **given)
        return graph

    values = x if isinstance(x, Tensor) else x.real
    dtype = storage_dtype(values)
    if modes.is_plain():
        return Incidence.of(graph, **given, num_nodes=num_nodes, dtype=dtype)
    if isinstance(graph, Incidence):
        incidence = Incidence.of(graph, **given, num_nodes=num_nodes, dtype=dtype)
        if held is not None and not graph.is_learned:
            held["given"] = graph, incidence
        return incidence
    if not torch.is_grad_enabled():  # then a parameter is as good as fixed
        for name, value in given.items():
            if isinstance(value, Tensor) and value.requires_grad:
                given[name] = value.detach()
    found = look_up(
        graph, **given, num_nodes=num_nodes, dtype=dtype, device=values.device, held=held
    )
    return found.now() if found.is_learned else found


def with_a_row_each(
    attr: Tensor,
    tells_count: bool,
    x: NodeFeatures,
    graph: Hypergraph,
    held: dict[Hashable, object] | None,
    **given: Any,
) -> CheckedHypergraph:
    """:func:`checked_hypergraph` beside ``hyperedge_attr``, which must have a row per hyperedge.

    With ``tells_count``, rows past the last id are taken for empty hyperedges, as in PyG.
    """
    if attr.dim() not in (2, 3):
        raise ValueError(
            f"'hyperedge_attr' has shape {list(attr.shape)}. Give it a row per hyperedge. "
            "EDVW go in as incidence_weight=."
        )
    num_rows = attr.size(-2)
    is_index = isinstance(graph, Tensor) and graph.layout == torch.strided
    is_open = is_index and given.get("num_edges") is None and given["hyperedge_weight"] is None
    if is_open:
        given["num_edges"] = num_rows
    found = checked_hypergraph(x, graph, held, **given)
    if not isinstance(found, Incidence) or modes.is_traced():
        return found

    num_edges = found.num_edges
    if is_open and not tells_count:
        num_edges = found.derived(_likely_count)
    if num_rows != num_edges:
        raise ValueError(
            f"'hyperedge_attr' has {num_rows} rows, but there are {num_edges} hyperedges. Give it "
            "a row per hyperedge. If the last hyperedges are empty, say so with num_edges=."
        )
    return found


def setting(name: str, default: object) -> Any:
    """A layer's attribute that lives in its ``settings``, and reads as the default until then."""

    def read(layer: Any) -> object:
        # torch registers a module apart, in place of whatever was set before.
        module = layer._modules.get(name)
        return layer.settings.get(name, default) if module is None else module

    def write(layer: Any, value: object) -> None:
        others = {key: given for key, given in layer.settings.items() if key != name}
        layer.settings = others if value is None else {**others, name: value}

    return property(read, write)


def _likely_count(incidence: Incidence) -> int:
    """As many hyperedges as the ids name, unless gaps among them show that some were dropped."""
    named = incidence.wiring.col.unique()
    has_gaps = len(named) == 0 or len(named) <= int(named[-1])
    return incidence.num_edges if has_gaps else len(named)
