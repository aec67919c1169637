"""The table of predictions. It may have millions of rows, so its text is built in Arrow."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.hopfield.calls import Calls
from torch_geometric_hmn.io import Terms
from torch_geometric_hmn.io.output.write import list_item

_ROWS_AT_ONCE = 1 << 17


def call_table(
    calls: Calls,
    terms: Terms,
    guessed: np.ndarray,
    f_score: np.ndarray,
    missing_share: float | None,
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
    labelled = labels.masks[node, labels.group[label]]
    table |= {
        "probability": calls.probability,
        "num_neighbours": calls.num_supporters,
        "neighbours": _evidence(calls, list(map(list_item, shown_nodes(terms)))),
        "score": calls.score,
        "labelled": labelled,
        "class_f_score": f_score.astype(np.float32)[label],
    }
    if missing_share is not None:
        table["assumed_missing_share"] = pa.array(np.full(len(node), missing_share), mask=~labelled)
    return pa.table(table).to_pandas(types_mapper={pa.string(): pd.StringDtype("pyarrow")}.get)


def shown_nodes(terms: Terms) -> list[str]:
    """Each node's symbol; with its name if two have that symbol, and its name if it has none."""
    shared = pd.Index(terms.symbols).duplicated(keep=False)
    return [
        name if symbol in ("", name) else f"{symbol} ({name})" if twice else symbol
        for name, symbol, twice in zip(terms.node_names, terms.symbols, shared)
    ]


def _named(names: Sequence[str], ids: np.ndarray) -> pa.DictionaryArray:
    """Missing where the id is -1 or the name is empty."""
    distinct = pa.array([name or None for name in names], pa.string()).dictionary_encode()
    return distinct.take(pa.array(ids, mask=ids < 0))


def _evidence(calls: Calls, names: list[str]) -> pa.Array:
    def text(ids: np.ndarray) -> pa.Array:
        return _named(names, ids).dictionary_decode()

    pieces = [pa.array([], pa.string())]
    for start in range(0, len(calls.via), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        first, *others = map(text, calls.supporters[rows].T)
        joined = pc.binary_join_element_wise(
            first.fill_null(""), *others, "|", null_handling="skip"
        )
        via = text(calls.via[rows])
        pieces.append(pc.binary_join_element_wise(joined, via, " via ", null_handling="skip"))
    return pa.concat_arrays(pieces)
