"""The table of predictions. It may have millions of rows, so its text is built in Arrow."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.hopfield.calls import Calls
from torch_geometric_hmn.io import Terms


def prediction_table(
    calls: Calls, terms: Terms, guessed: np.ndarray, f_score: np.ndarray
) -> pd.DataFrame:
    label, node, labels = calls.label, calls.node, terms.labels
    table = {
        "class": _named(terms.class_names, label),
        "term_name": _named(terms.term_names, label),
        "rank": pa.array(np.arange(1, len(label) + 1) - label.searchsorted(label)),
        "node": _named(terms.node_names, node),
        "symbol": _named(terms.symbols, node),
    }
    if terms.category_names:
        table["category"] = _named(terms.category_names, terms.category[node])
    if (only_guessed := np.where(terms.category < 0, guessed, -1)).max() >= 0:
        table["guessed_category"] = _named(terms.category_names, only_guessed[node])
    table |= {
        "probability": calls.probability,
        "num_neighbours": calls.num_supporters,
        "neighbours": _evidence(calls, shown_nodes(terms)),
        "score": calls.score,
        "labelled": labels.masks[node, labels.group[label]],
        "class_f_score": f_score.astype(np.float32)[label],
    }
    return pa.table(table).to_pandas(types_mapper={pa.string(): pd.StringDtype("pyarrow")}.get)


def shown_nodes(terms: Terms) -> list[str]:
    """Each node's symbol; with its name if two have that symbol, and its name if it has none."""
    shared = pd.Index(terms.symbols).duplicated(keep=False)
    return [
        name if symbol in ("", name) else f"{symbol} ({name})" if twice else symbol
        for name, symbol, twice in zip(terms.node_names, terms.symbols, shared)
    ]


def _named(names: Sequence[str], ids: np.ndarray) -> pa.Array:
    return pa.array([name or None for name in names], pa.string()).take(pa.array(ids, mask=ids < 0))


def _evidence(calls: Calls, names: list[str]) -> pa.Array:
    first, *others = (_named(names, ids) for ids in calls.supporters.T)
    skip = {"null_handling": "skip"}
    text = pc.binary_join_element_wise(first.fill_null(""), *others, "|", **skip)
    return pc.binary_join_element_wise(text, _named(names, calls.via), " via ", **skip)
