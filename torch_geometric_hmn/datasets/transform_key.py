"""Describes a transform in full, where that can be done, to name the file of its result."""

import torch_geometric
import torch_geometric.transforms

import torch_geometric_hmn
import torch_geometric_hmn.transforms

_PLAIN = type(None), bool, int, float, str


def transform_key(transform: object) -> str | None:
    """Text that differs whenever the result may, or ``None`` if there is no telling.

    It is known only for this package's and PyG's own classes, holding plain values or more such
    transforms. Their attributes are spelled out, because PyG's reprs leave most of them out.
    """
    kind = type(transform)
    if kind in _PLAIN:
        return ascii(transform)
    if isinstance(transform, list | tuple) and kind in (list, tuple):
        keys = [transform_key(item) for item in transform]
        return None if None in keys else str(keys)
    for package in (torch_geometric_hmn, torch_geometric):
        if getattr(package.transforms, kind.__name__, None) is kind:
            settings = transform_key(sorted(vars(transform).items()))
            return settings and f"{package.__name__} {package.__version__} {kind} {settings}"
    return None
