"""A fit's validation figures as text, those that describe the user's job first."""

import textwrap

from torch_geometric_hmn.predictor.mixture import MOST_TRUE
from torch_geometric_hmn.predictor.model_file import Fitted
from torch_geometric_hmn.predictor.pool_trial import PoolResult

_RANKINGS = {
    "predictor": "this predictor",
    "gaps": "counting the dead ends that a candidate closes",
    "likeness": "being like a known hyperedge",
}
_MEANING = {
    "swapped": "one member swapped for one of another hidden hyperedge",
    "uniform": "half of the members, or with types one, replaced by any nodes",
    "degree": "half of the members, or with types one, replaced by nodes drawn by degree",
    "neighbours": "one member replaced by a neighbour",
    "reversed": "tails and heads swapped",
}
_HARDLY_ANY = 0.02
_AUC = "AUC is how often such a hyperedge beat a false one."


def of_pool(result: PoolResult, by_time: bool) -> str:
    method = (
        f"Learned from a pool of candidates. {_validation(result.count, by_time)} They were ranked "
        f"among {result.size:,} new candidates of the pool: if there are enough, only those with "
        f"no unknown node. {_AUC}"
    )
    rows = [f"{result.auc[name]:.3f}  {title}" for name, title in _RANKINGS.items()]
    if result.stands_out and result.auc["likeness"] < 0.5:  # as in a pool of near-duplicates
        rows[-1] = f"{1 - result.auc['likeness']:.3f}  being unlike every known hyperedge"
    table = "\n".join(["  AUC  within the pool, by", *rows, "0.500  chance"])
    return _paragraphs(method, table, _true_share(result))


def _true_share(result: PoolResult) -> str:
    if not result.stands_out:
        return (
            "The hidden hyperedges did not clearly stand out from the pool. Either most of its "
            "candidates are true, and then these figures are too low, or the hypergraph does not "
            "show which are. So the order and the probabilities come from made-up negatives."
        )
    share = f"about {result.true_share:.0%}"
    if result.true_share < _HARDLY_ANY:
        share = "hardly any"
    elif result.true_share >= MOST_TRUE:
        share = f"{MOST_TRUE:.0%} or more"
    return (
        f"By where the hidden hyperedges ranked, {share} of these candidates are true. The figures "
        "and the probabilities allow for that. It can be off by a factor of two or more, and the "
        "order does not depend on it. It assumes that true candidates are like the known "
        "hyperedges. If they are written differently, or chosen around a few nodes, the share is "
        "too low and the first figure too high."
    )


def of_negatives(fitted: Fitted, against: list[str] | None) -> str:
    """Without ``against`` it shows only near misses, which no degree or shape gives away."""
    state = fitted.validation
    method = (
        f"{_validation(state.count, state.by_time)} {_AUC} The false ones were made up, and real "
        "candidates can be much harder."
    )
    if fitted.pool is None:
        method += " Fit with yours as the pool to learn how well they rank."
    if fitted.num_guessed_types:
        method += (
            f" The nodes seem to be of {fitted.num_guessed_types} types, as most hyperedges take a "
            "fixed number from each of so many groups. The negatives keep to these groups. Give "
            "the data a node_type, so that the fit can tell them apart."
        )
    hard = ["degree", "swapped"] if state.cap else ["swapped"]
    shown = against or (hard if "swapped" in state.auc else list(state.auc))
    auc = state.own_auc if against else state.auc
    rows = [f"{auc[kind]:.3f}  {kind:<11} {_MEANING[kind]}" for kind in shown]
    table = "\n".join(["  AUC  negatives", *rows, "0.500  chance"])
    if against or fitted.is_version_1:
        claim = "holds if"
        kinds = f"in equal parts of these kinds: {', '.join(against or state.default_kinds)}"
    else:
        claim = "is not too high if"
        allowed = [*state.default_kinds, "neighbours"] if state.cap else state.default_kinds
        kinds = f"in any of these ways: {', '.join(allowed)}"
    meaning = (
        f"A candidate's probability {claim} half of the candidates are true, and the rest are "
        f"false {kinds}. Where true ones are rarer it is too high. A proposal's holds if about a "
        "fifth of the hyperedges is missing, and a member's if exactly one member is."
    )
    return _paragraphs(method, table, meaning)


def _validation(count: int, by_time: bool) -> str:
    which = "of the latest hyperedges" if by_time else "hyperedges, chosen at random"
    return (
        f"Validation on {count:,} {which}, which were hidden with their copies from a smaller fit."
    )


def _paragraphs(method: str, table: str, meaning: str) -> str:
    return "\n\n".join([textwrap.fill(method, 100), table, textwrap.fill(meaning, 100)])
