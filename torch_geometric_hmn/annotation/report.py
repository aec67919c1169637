"""The parts of a model's report, in plain words."""

import pandas as pd

from torch_geometric_hmn.utils.text import format_table

_MEANINGS = {
    "redundant": "it knows something, but so do the others",
    "harms": "it knows something, but these classes do better without it",
    "worthless": "its neighbours share these classes no more than by chance, so leave it out",
    "unknown": "too few of its edges join labelled nodes to tell",
}


def assumptions(missing_share: float | None, are_lists: bool) -> str:
    unlabelled = "Probabilities of unlabelled nodes assume that they are like the labelled ones."
    if missing_share is None:
        return f"{unlabelled}\nThose of nodes with other terms are too high: fit the model again."
    share = f"{100 * missing_share:g}%"
    if are_lists:
        return f"Probabilities assume that a list lacks {share} of its true members, at random."
    return (
        f"{unlabelled}\nThose of nodes with other terms assume that {share} of all true "
        "annotations are missing, at random."
    )


def source_summary(table: pd.DataFrame) -> str:
    if not (sources := list(table.itertuples())):
        return ""
    rows = [
        [own.source, f"{own.auprc_alone:.3f}", f"{own.auprc_without:.3f}", f"{own.gain:+.3f}"]
        + [own.verdict]
        for own in sources
    ]
    auprc, chance, verdicts = sources[0].auprc, sources[0].chance, {row[-1] for row in rows}
    lines = [
        f"Mean AUPRC on a sample of classes: {auprc:.3f} with all sources, {chance:.3f} by chance.",
        format_table(["source", "alone", "without it", "gain", "verdict"], rows),
        *(f"{word}: {meaning}" for word, meaning in _MEANINGS.items() if word in verdicts),
    ]
    return "\n".join(lines)
