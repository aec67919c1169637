"""Notices a hop that an explainer's mask would miss.

PyG leaves its mask on a model's layers, and tells nothing else that it is there.
"""

import inspect
from weakref import WeakSet

import torch
from torch.nn import Module

# A layer is in here while it is being explained.
explained_layers: WeakSet[Module] = WeakSet()


@torch.compiler.assume_constant_result
def _mask_sizes() -> tuple[int, ...]:
    """The sizes of the masks on the models that are running now, in this thread."""
    sizes = []
    frame = inspect.currentframe() if explained_layers else None
    while frame is not None:
        caller = frame.f_locals.get("self")
        if isinstance(caller, Module):
            masks = [layer.given_mask() for layer in caller.modules() if layer in explained_layers]  # type: ignore[operator]
            sizes += [len(mask) for mask in masks if mask is not None]
        frame = frame.f_back
    return tuple(sizes)


def refuse_unmasked(name: str, num_incidences: int | None) -> None:
    """Raises if a running model has a mask for so many incidences, or any if that is unknown."""
    sizes = _mask_sizes()
    if sizes and (num_incidences is None or num_incidences in sizes):
        raise ValueError(
            f"The model is being explained, and the mask would not reach its call of {name}. "
            "Make that hop in a HypergraphLayer, as self.send(incidence.hop(...), x)."
        )
