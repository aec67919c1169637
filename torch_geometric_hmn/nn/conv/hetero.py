"""What a layer needs to be copied per edge type by PyG's ``to_hetero``."""

import inspect
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.fx import Graph

from torch_geometric_hmn.operators.checks import HEAD
from torch_geometric_hmn.utils.columns import with_zero_columns

# What a target's own incidence gets.
_OWN_INCIDENCE = {"incidence_weight": 1, "incidence_role": HEAD}


def across_types(
    layer: torch.nn.Module, x: tuple[Tensor, ...], args: Sequence[object], kwargs: dict[str, object]
) -> object:
    """A call on an edge type that joins two node types, where ``x`` is ``(sources, targets)``.

    Each target then forms a hyperedge with its sources, and the result has the targets' rows.
    """
    names = list(inspect.signature(layer.forward).parameters)
    num_sources, num_targets = (rows.size(-2) for rows in x)

    def joined(name: str, value: object) -> object:
        if name == names[1]:
            return _with_targets(value, num_sources, num_targets)
        if name in _OWN_INCIDENCE and isinstance(value, Tensor):
            return torch.cat([value, value.new_full((num_targets,), _OWN_INCIDENCE[name])])
        return _stacked(*value) if isinstance(value, tuple) else value

    keywords = {name: joined(name, value) for name, value in kwargs.items()}
    out = layer(*map(joined, names, args), **keywords)
    if isinstance(out, tuple):
        return out[0][..., num_sources:, :], *out[1:]
    return out[..., num_sources:, :]


def key_by_edge_type(graph: Graph) -> None:
    """``to_hetero`` looks an input up by node type, and so loses it, unless its name has "edge"."""
    for node in graph.find_nodes(op="placeholder"):
        node.type = None  # torch.fx cannot pickle a union that names our classes
        if node.name.startswith("incidence"):
            node.name = f"hyperedge_{node.name}"  # the argument keeps its name


def _with_targets(index: object, num_sources: int, num_targets: int) -> Tensor:
    if not isinstance(index, Tensor) or index.layout != torch.strided or index.dim() != 2:
        raise ValueError(
            f"An edge type between two node types got a {type(index).__name__}. Pass its "
            "edge_index, [2, E]."
        )
    counts = index.new_tensor([[num_sources], [num_targets]])
    if bool((index >= counts).any()):
        raise ValueError(
            f"An edge type between {num_sources} sources and {num_targets} targets has the ids "
            f"{index.amax(1).tolist()}. If row 1 holds hyperedges, and not nodes of the target "
            "type, name the same node type at both ends."
        )
    targets = torch.arange(num_targets, dtype=index.dtype, device=index.device)
    return torch.cat([index, torch.stack([num_sources + targets, targets])], dim=1)


def _stacked(sources: Tensor | None, targets: Tensor | None) -> Tensor | None:
    """Features of two widths get columns of their own, and so weights of their own."""
    if sources is None or targets is None:
        return None
    if sources.layout != torch.strided or targets.layout != torch.strided:
        sources, targets = sources.to_sparse_coo(), targets.to_sparse_coo()
    source_width, target_width = sources.size(-1), targets.size(-1)
    if source_width != target_width:
        sources = with_zero_columns(sources, before=0, after=target_width)
        targets = with_zero_columns(targets, before=source_width, after=0)
    return torch.cat([sources, targets], dim=-2)
