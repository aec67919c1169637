"""What happens to a call of a layer or a model before its ``forward``."""

from typing import Any

import torch
from torch.fx import Proxy
from torch.nn import Module

from torch_geometric_hmn.kernels import modes
from torch_geometric_hmn.nn.conv import hetero
from torch_geometric_hmn.operators import Operator

_call_uncompiled = torch.compiler.disable(Module.__call__)


class HypergraphModule(Module):
    """A module that ``to_hetero`` can copy, and that ``torch.compile`` enters only if it gains.

    Finding the hypergraph would break the compiled graph in each layer, at more cost than compiling
    saves. So a call is compiled only if it is given a prebuilt operator.
    """

    def __call__(self, *args: object, _is_typed: bool = False, **kwargs: object) -> Any:
        x = args[0] if args else kwargs.get("x")
        if isinstance(x, Proxy):
            hetero.key_by_edge_type(x.node.graph)
            return super().__call__(*args, _is_typed=True, **kwargs)
        # Only a call that to_hetero recorded is read so: a layer may have its own use for a pair.
        if _is_typed and isinstance(x, tuple):
            return hetero.across_types(self, x, args, kwargs)

        is_visible = torch.compiler.is_compiling() and modes.is_traced()
        for argument in (*args, *kwargs.values()):
            is_visible = is_visible or isinstance(argument, Operator)
        if is_visible:
            return super().__call__(*args, **kwargs)
        return _call_uncompiled(self, *args, **kwargs)
