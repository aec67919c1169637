"""Full-graph predictions in bounded memory."""

import copy
import inspect
import tempfile
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch.nn import Module, ModuleList, Sequential
from torch_geometric.data import Data
from torch_geometric.nn import HypergraphConv, MessagePassing

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.data.storage import as_tensor
from torch_geometric_hmn.data.stored_laplacian import (
    is_unnormalised,
    stored_charge,
    stored_phase,
    stored_tolerance,
)
from torch_geometric_hmn.kernels.cpu import buffers
from torch_geometric_hmn.loader.node_rows import NodeRows
from torch_geometric_hmn.nn import HypergraphLayer, HyperMagConv
from torch_geometric_hmn.nn.charge import Charge
from torch_geometric_hmn.operators.checks import MatrixLike, check_built_with
from torch_geometric_hmn.operators.magnetic.settings import ONLY_NORMALISED
from torch_geometric_hmn.utils.devices import on_cpu
from torch_geometric_hmn.utils.paths import PathLike

_WEIGHTS_AND_ROLES = "hyperedge_weight", "incidence_weight", "incidence_role"


@on_cpu
@torch.no_grad()
def layerwise_inference(
    model: Module | Iterable[Callable[..., Tensor]],
    data: Data,
    *,
    batch_size: int = 8192,
    directory: PathLike | None = None,
) -> Tensor:
    """A model's output in evaluation mode, exactly as in one full batch.

    It runs on the host, a layer at a time. What this package's layers compute lives in temporary
    memory-mapped files, so only the operator has to fit in memory; give ``HyperMagNet`` a
    tolerance to keep that linear.

    Args:
        model: A module that is called as ``model(x, hyperedge_index)``. It also gets the weights
            and roles: by name if it takes them, and otherwise inside an ``Incidence``. Or a list
            of steps, in which each step without a hypergraph layer must work node by node. Those
            steps' results go to files too. As in our models, ``hyperedge_attr`` goes to the first
            layer and to those with a ``hyperedge_dim``, and other attention uses the members'
            mean. The model is left as it is.
        data: The hypergraph; any attribute may be memory-mapped.
        batch_size: The rows that a node-by-node step computes at once.
        directory: Where the temporary files go; the system's folder for them by default.

    Example:
        >>> from torch_geometric_hmn.nn import HGNNConv
        >>> data = IncidenceData.from_sets([[0, 1, 2], [2, 3]], x=torch.eye(4))
        >>> layerwise_inference([HGNNConv(4, 8), torch.relu, HGNNConv(8, 3)], data).shape
        torch.Size([4, 3])
    """
    if batch_size < 1:
        raise ValueError(f"'batch_size' is {batch_size}. Use at least 1.")
    is_list = type(model) in (ModuleList, Sequential) or not isinstance(model, Module)
    steps: list[Any] = copy.deepcopy(list(model) if is_list else [model])  # type: ignore[arg-type]
    if not any(_layers(step) for step in steps):
        raise TypeError(
            f"This {type(model).__name__} has no hypergraph layer. Pass a model such as HGNN or "
            "HyperMagNet, or a list of layers and the steps between them."
        )
    data = IncidenceData.from_data(data, keep_arrays=True).cpu()
    if data.x is None:
        raise ValueError("The data has no features. Set data.x.")
    x, folder = data.x, directory or tempfile.gettempdir()
    attr = _as_tensor(data.hyperedge_attr) if "hyperedge_attr" in data else None
    is_first = True
    with buffers.spilling(folder):
        for step in steps:
            step = step.cpu().eval() if isinstance(step, Module) else step
            if _layers(step):
                _use_stored_settings(step, data)
                has_own_map = any(getattr(layer, "hyperedge_dim", None) for layer in _layers(step))
                x = _call(step, _as_tensor(x), data, attr if is_first or has_own_map else None)
                is_first = False
            else:
                x = _by_blocks(step, NodeRows(x), data.num_nodes, batch_size, folder)
    return x


def _layers(step: object) -> list[MessagePassing]:
    modules = step.modules() if isinstance(step, Module) else ()
    return [module for module in modules if isinstance(module, MessagePassing)]


def _use_stored_settings(step: Module, data: IncidenceData) -> None:
    q, phase = stored_charge(data), stored_phase(data)
    for layer in _layers(step):
        if q is None or not isinstance(layer, HyperMagConv):
            continue
        if is_unnormalised(data):
            raise ValueError(ONLY_NORMALISED)
        check_built_with("phase", layer.settings.get("phase"), phase)
        layer.phase = phase
        if "tolerance" not in layer.settings and (tolerance := stored_tolerance(data) or 0) > 0:
            layer.tolerance = tolerance
        if not isinstance(layer.q, Charge):
            check_built_with("q", layer.q if np.isnan(q) else layer.settings.get("q"), q)
            layer.q = q


def _as_tensor(x: MatrixLike) -> Tensor:
    if isinstance(x, np.ndarray):
        return as_tensor(x)
    return NodeRows(x)[torch.arange(x.shape[0])] if scipy.sparse.issparse(x) else x


def _call(
    step: Module,
    x: Tensor,
    data: IncidenceData,
    attr: Tensor | None,
) -> Tensor:
    parameters, layers = inspect.signature(step.forward).parameters, _layers(step)
    is_for_graphs = "edge_index" in parameters and "hyperedge_index" not in parameters
    if is_for_graphs and not any(isinstance(c, HypergraphLayer | HypergraphConv) for c in layers):
        raise TypeError(
            f"{type(step).__name__} takes a graph's 'edge_index', and would read hyperedge ids as "
            "nodes. Leave it out or, if it is a hypergraph layer, call that 'hyperedge_index'."
        )
    takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    structure = data.structure()
    given = {key: structure[key] for key in _WEIGHTS_AND_ROLES if key in data}
    extra: dict[str, Any] = {}
    if "hyperedge_attr" in parameters and any(getattr(c, "use_attention", False) for c in layers):
        default = {"hyperedge_attr": "mean"} if isinstance(step, HypergraphLayer) else {}
        extra = default if attr is None else {"hyperedge_attr": attr}
    if "hyperedge_attr" in parameters and any(getattr(c, "hyperedge_dim", None) for c in layers):
        extra = {"hyperedge_attr": attr}
    refused = [key for key in given if key not in parameters and not takes_all]
    if not refused:
        counts = {"num_edges": structure["num_edges"]} if "num_edges" in parameters else {}
        return step(x, structure["hyperedge_index"], **given, **counts, **extra)
    if not all(isinstance(layer, HypergraphLayer) for layer in layers):
        raise ValueError(
            f"The data has '{refused[0]}', but {type(step).__name__}.forward does not take it. "
            "Add that argument, or delete it from the data."
        )
    return step(x, data.incidence(), **extra)


def _by_blocks(
    step: Callable[[Tensor], Tensor], rows: NodeRows, count: int, batch_size: int, folder: PathLike
) -> Tensor:
    out = None
    for ids in torch.arange(count).split(batch_size):
        block = step(rows[ids])
        if out is None:
            out = buffers.mapped((count, *block.shape[1:]), block.dtype, folder)
        out[ids] = block
    assert out is not None  # even no rows make one block
    return out
