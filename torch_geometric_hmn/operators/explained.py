"""Finds an explainer's mask for a hop that is not made by ``send``, or notices that it would miss.

PyG leaves its mask on a model's layers, and tells nothing else that it is there.
"""

import inspect
from collections.abc import Iterator
from weakref import WeakSet

import torch
from torch import Tensor
from torch.nn import Module

# A layer is in here while it is being explained.
explained_layers: WeakSet[Module] = WeakSet()


def _running_modules() -> Iterator[Module]:
    """Those of this thread, from the innermost, if any layer is being explained."""
    frame = inspect.currentframe() if explained_layers else None
    while frame is not None:
        caller = frame.f_locals.get("self")
        if isinstance(caller, Module):
            yield caller
        frame = frame.f_back


@torch.compiler.assume_constant_result
def _mask_sizes() -> tuple[int, ...]:
    """The sizes of the masks on the models that are running now."""
    sizes = []
    for caller in _running_modules():
        masks = [layer.given_mask() for layer in caller.modules() if layer in explained_layers]  # type: ignore[operator]
        sizes += [len(mask) for mask in masks if mask is not None]
    return tuple(sizes)


def own_mask(name: str, num_incidences: int) -> Tensor | None:
    """The mask for so many incidences on the layer that is running. Raises outside of one."""
    sizes = _mask_sizes()
    if not sizes or num_incidences not in sizes:
        return None
    for caller in _running_modules():
        if caller in explained_layers:
            return caller.given_mask()  # type: ignore[operator]
    raise ValueError(
        f"The model is being explained, and the mask would not reach its call of {name}. "
        "Make that call in the forward method of a HypergraphLayer."
    )


def refuse_unmasked(name: str, num_incidences: int | None) -> None:
    """Raises if a running model has a mask for so many incidences, or any if that is unknown."""
    sizes = _mask_sizes()
    if sizes and (num_incidences is None or num_incidences in sizes):
        raise ValueError(
            f"The model is being explained, and the mask would not reach its call of {name}. "
            "Make that hop in a HypergraphLayer, as self.send(incidence.hop(...), x)."
        )
