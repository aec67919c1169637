"""Full-graph predictions in bounded memory."""

import copy
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.loader.node_rows import NodeRows
from torch_geometric_hmn.nn.linear import as_features
from torch_geometric_hmn.nn.models.stack import LayerStack
from torch_geometric_hmn.operators import Operator

Rows = Callable[[slice], tuple[Tensor | None, ...]]


@torch.no_grad()
def layerwise_inference(
    model: LayerStack,
    data: Data,
    *,
    batch_size: int = 8192,
    directory: str | Path | None = None,
) -> Tensor:
    """The logits of ``HGNN`` or ``HyperMagNet`` in evaluation mode, exactly as in one full batch.

    It runs on the host, a layer at a time and ``batch_size`` rows at a time. Hidden features and
    the result live in temporary memory-mapped files, so only the operator has to fit in memory;
    give ``HyperMagNet`` a tolerance to keep that linear.

    Args:
        model: The network. It is left as it is.
        data: The hypergraph; ``x`` may be memory-mapped.
        batch_size: The rows computed at once.
        directory: Where the temporary files go; the system's folder for them by default.
    """
    if not isinstance(model, LayerStack):
        raise TypeError(f"Got a {type(model).__name__}. Pass an HGNN or a HyperMagNet.")
    if batch_size < 1:
        raise ValueError(f"'batch_size' is {batch_size}. Use at least 1.")
    model, data = copy.deepcopy(model).cpu().eval(), IncidenceData.from_data(data).cpu()
    structure, features = data.structure(), NodeRows(data.x)
    num_nodes, index = structure.pop("num_nodes"), structure.pop("hyperedge_index")
    like = torch.empty(num_nodes, 1, 0, dtype=next(model.parameters()).dtype)
    operator = model.convs[0].resolve(like, index, **structure)

    def spill(count: int, compute: Rows) -> list[Any]:
        results: list[Any] = []
        for start in range(0, max(count, 1), batch_size):
            rows = slice(start, min(start + batch_size, count))
            parts = compute(rows)
            results = results or [_mapped(count, part, directory) for part in parts]
            for result, part in zip(results, parts):
                if result is not None:
                    result[rows] = part
        return results

    def read(rows: slice) -> Any:
        return as_features(features[torch.arange(rows.start, rows.stop)])

    def run(layer: int, inputs: Callable[[slice], Tensor]) -> Callable[[slice], Tensor]:
        conv, hops = model.convs[layer], operator.hops
        message, base = spill(num_nodes, lambda rows: conv.project(inputs(rows)))
        gathered = None
        if hops is not None:

            def gather(rows: slice) -> tuple[Tensor | None]:
                part = Operator(replace(hops, gather=hops.gather.rows(rows)), None)
                return (part.gather(message, conv.out_parts),)

            (gathered,) = spill(hops.gather.size(0), gather)

        def outputs(rows: slice) -> Tensor:
            part = Operator(
                hops and replace(hops, spread=hops.spread.rows(rows)),
                operator.stored and operator.stored.rows(rows),
            )
            own = None if base is None else base[rows]
            out = part.spread(message, gathered, own, conv.bias, conv.out_parts, conv.scale)
            return model.after_layer(layer, out)

        return outputs

    outputs: Callable[[slice], Tensor] = read
    for layer in range(model.num_layers):
        outputs = run(layer, outputs)
    return spill(num_nodes, lambda rows: (outputs(rows),))[0]


def _mapped(count: int, like: Tensor | None, directory: str | Path | None) -> Tensor | None:
    if like is None or like.numel() == 0:
        return like
    # The mapping outlives the file's name, and its disk space goes with the tensor.
    with tempfile.TemporaryFile(dir=directory) as file:
        raw = np.memmap(file, np.uint8, "w+", shape=count * like[0].nbytes)
        return torch.from_numpy(raw).view(like.dtype).view(count, *like.shape[1:])
