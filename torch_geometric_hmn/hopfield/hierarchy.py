"""Classes that imply others, as GO's terms imply their parents."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np

Parents = Sequence[Sequence[int]]


def parents_first(parents: Parents) -> list[int]:
    """The classes in an order that has each one after all its ancestors."""
    for index, own in enumerate(parents):
        if any(not 0 <= parent < len(parents) for parent in own):
            raise ValueError(f"The parents of class {index} are {own}. Name classes by column.")
    try:
        return list(TopologicalSorter(dict(enumerate(parents))).static_order())
    except CycleError as error:
        raise ValueError(
            f"Class {error.args[1][0]} is its own ancestor. Drop a link of that cycle."
        ) from None


def reconcile(
    probability: Sequence[np.ndarray], parents: Parents, nodes: Sequence[np.ndarray] | None = None
) -> None:
    """Changes each class's ``probability`` in place, so that none is above a parent's.

    A value moves to the middle of the highest among its descendants and the lowest among its
    ancestors, itself included in both. So values that agree with the hierarchy stay as they are.

    Args:
        probability: A vector per class.
        parents: The direct parents of each class.
        nodes: Per class, the ascending nodes that its vector is for, if not for all. A parent
            need not have its child's nodes: where it lacks one, it is taken to be certain.
    """
    order = parents_first(parents)

    def shared(child: int, parent: int) -> tuple[np.ndarray | slice, np.ndarray | slice]:
        if nodes is None:
            return slice(None), slice(None)
        place = nodes[parent].searchsorted(nodes[child])
        inside = np.flatnonzero(place < len(nodes[parent]))
        inside = inside[nodes[parent][place[inside]] == nodes[child][inside]]
        return inside, place[inside]

    highest = [values.copy() for values in probability]
    for child in reversed(order):
        for parent in parents[child]:
            below, above = shared(child, parent)
            highest[parent][above] = np.maximum(highest[parent][above], highest[child][below])
    for child in order:
        for parent in parents[child]:
            below, above = shared(child, parent)
            own = probability[child]
            own[below] = np.minimum(own[below], probability[parent][above])
    for lowest, high in zip(probability, highest):
        lowest += high
        lowest /= 2
