"""Says why, if operators would ignore every hyperedge."""

from torch_geometric_hmn.data.incidence_data import IncidenceData
from torch_geometric_hmn.utils.options import Option, OptionError


def check_some_weight(data: IncidenceData) -> None:
    """Raises if the weights of all hyperedges, or of all their members, are 0."""
    kinds = (
        (data.hyperedge_weight, "hyperedge's weight", "hyperedge_weight"),
        (data.incidence_weight, "member's weight", "weight"),
    )
    for weights, what, argument in kinds:
        if weights is not None and len(weights) and not bool(weights.any()):
            raise OptionError(
                f"every {what} is 0, so all hyperedges are ignored: give positive weights, or "
                "leave them out, as a table does with ",
                Option(argument, False),
            )


def check_some_hyperedge(data: IncidenceData) -> None:
    """Raises unless a walk can enter and leave some hyperedge."""
    if not data.num_incidences:
        raise ValueError("the hypergraph has no incidences: put some nodes in a hyperedge")
    check_some_weight(data)
    incidence = data.incidence()
    if bool(incidence.is_counted.any()):
        return
    if not bool(incidence.undirected().is_counted.any()):
        raise ValueError(
            "each hyperedge has the weight 0, or only members of weight 0, so all are ignored: "
            "give positive weights"
        )
    raise OptionError(
        "no hyperedge has both a tail and a head of positive weight, so all are ignored: give "
        "each both, or leave the directions out, as a table does with ",
        Option("direction", False),
    )
