"""A fitted classifier's predictions and validation figures, as tables with names."""

from typing import TYPE_CHECKING

import numpy as np
from torch_geometric.data import Data

from torch_geometric_hmn.classifier import HyperMagClassifier
from torch_geometric_hmn.io.joining import node_names

if TYPE_CHECKING:
    from pandas import DataFrame


def prediction_table(
    classifier: HyperMagClassifier, data: Data, known: bool = False
) -> "DataFrame":
    """A row per node: ``node``, ``predicted``, its ``probability``, and ``p_NAME`` per class.

    With several labels per node, ``predicted`` lists the classes above 0.5 between bars, and
    there is no ``probability``. Write it with :func:`~torch_geometric_hmn.io.write_csv`.
    ``known=True`` adds the column ``known``, with the labels in ``data.y``; -1 is none.
    """
    import pandas as pd

    proba = classifier.predict_proba(data).numpy(force=True)
    names = np.array(_class_names(classifier, proba.shape[1]), object)
    table = pd.DataFrame({"node": node_names(data)})
    if known:
        y = data.y.numpy(force=True)
        several = y.ndim > 1
        table["known"] = (
            ["|".join(names[row > 0]) for row in y] if several else np.append(names, "")[y]
        )
    if classifier.multi_label:
        table["predicted"] = ["|".join(names[row]) for row in proba > 0.5]
    else:
        table["predicted"], table["probability"] = names[proba.argmax(1)], proba.max(1)
    return pd.concat([table, pd.DataFrame(proba, columns=[f"p_{name}" for name in names])], axis=1)


def validation_table(classifier: HyperMagClassifier, data: Data) -> "DataFrame":
    """A row per class: ``class``, held-out ``nodes``, ``precision``, ``recall``, ``F``, ``AUPRC``.

    Each node is scored by models that were not trained on it. A class with no held-out node has
    no figures.

    Args:
        classifier: A fitted classifier.
        data: The data that it was fitted on.
    """
    import pandas as pd
    from sklearn.metrics import average_precision_score

    proba = classifier.validation_proba.numpy()
    y = data.y.cpu()[classifier.validation_mask].numpy()
    ids = np.arange(proba.shape[1])
    if classifier.multi_label:
        actual, called = y > 0, proba > 0.5
    else:
        actual, called = y.reshape(-1, 1) == ids, proba.argmax(1)[:, None] == ids
    nodes, hits = actual.sum(0), (actual & called).sum(0)
    table = pd.DataFrame(
        {
            "class": _class_names(classifier, len(ids)),
            "nodes": nodes,
            "precision": hits / called.sum(0).clip(1),
            "recall": hits / nodes.clip(1),
            "F": 2 * hits / (nodes + called.sum(0)).clip(1),
            "AUPRC": [
                average_precision_score(actual[:, i], proba[:, i]) if nodes[i] else 0.0 for i in ids
            ],
        }
    )
    table.loc[nodes == 0, "precision":] = np.nan
    return table


def _class_names(classifier: HyperMagClassifier, count: int) -> list[str]:
    names = classifier.class_names or []
    return names + [str(i) for i in range(len(names), count)]
