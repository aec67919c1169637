"""EDVW in XGI, which has no weights on incidences.

Each hyperedge keeps ``{key: weight}`` in an attribute. XGI renames nodes but never looks inside an
attribute, so each node carries its key with it.
"""

from collections.abc import Hashable, Iterable, Mapping
from typing import cast

#: The hyperedge attribute for each side, and the node attribute.
WEIGHTS = {"head": "incidence_weight", "tail": "tail_incidence_weight"}
KEY = "incidence_key"

AttrsById = Mapping[Hashable, Mapping[str, object]]

_REMEDY = f"Give each node the attribute {KEY!r}: its key in the hyperedges' 'incidence_weight'."


def check_keys(nodes: AttrsById, edges: AttrsById) -> None:
    """Refuses a hypergraph in which a node without a key may have been renamed."""
    for node, attrs in nodes.items():
        if any(isinstance(attrs.get(name), Mapping) for name in WEIGHTS.values()):
            raise ValueError(
                f"Node {node!r} holds a hyperedge's 'incidence_weight', as in a dual. Convert the "
                "original hypergraph, or delete the attribute."
            )
    weighted = [attrs for attrs in edges.values() if attrs.keys() & WEIGHTS.values()]
    if not weighted:
        return
    sides = [attrs.get(name, ()) for attrs in weighted for name in WEIGHTS.values()]
    keys = set[Hashable]().union(*cast(list[Iterable[Hashable]], sides))
    if keyed := {node: attrs[KEY] for node, attrs in nodes.items() if KEY in attrs}:
        is_renamed = any(node != key for node, key in keyed.items())
        if is_renamed and (added := keys & nodes.keys() - keyed.keys()):
            raise ValueError(
                f"The nodes were renamed, so the 'incidence_weight' of {added.pop()!r} may be that "
                f"of an earlier node with this id. {_REMEDY}"
            )
        return
    # Renaming numbers the nodes, and leaves the old ids in one attribute of nodes and hyperedges.
    numbered = [attrs for node, attrs in nodes.items() if isinstance(node, int)]
    for name in set(weighted[0]).intersection(*weighted) - {"weight"}:
        old = [attrs[name] for attrs in numbered if isinstance(attrs.get(name), int | str)]
        if old and (name == "label" or keys.intersection(old)):
            raise ValueError(
                f"The nodes seem to have been renamed, with the old ids in {name!r}, so "
                f"'incidence_weight' may name other nodes. {_REMEDY}"
            )


def member_weights(
    edge: Hashable,
    members: Iterable[Hashable],
    weights: Mapping[Hashable, float],
    nodes: AttrsById,
) -> dict[Hashable, float | None]:
    """Each member's EDVW, or ``None`` for one that was added to the hyperedge without any."""
    keys = {node: nodes[node].get(KEY, node) for node in members}
    found = {node: weights.get(key) for node, key in keys.items()}
    unused = weights.keys() - keys.values()
    # A weight is left over when its node has gone, but also when that node goes by another name.
    certain = all(KEY in nodes[node] and found[node] is not None for node in keys)
    if (unused and not certain) or (weights and len(set(keys.values())) < len(keys)):
        raise ValueError(
            f"The 'incidence_weight' of hyperedge {edge!r} is for {list(weights)!r:.60}, but its "
            f"members are {list(keys.values())!r:.60}: nodes were renamed, merged or swapped. "
            f"{_REMEDY} Or correct the weights."
        )
    return found
