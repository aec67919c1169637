"""Explanations as tables: in full, with a row per reason, and in short, with a row per node."""

from dataclasses import replace

import numpy as np
import pandas as pd

from torch_geometric_hmn.classifier.explanation.explainer import Explainer, Reasons
from torch_geometric_hmn.classifier.explanation.questions import Questions

_SHORT = 3
_CLEAR_EFFECT = 0.1  # in log-odds, or in standard deviations of the target


def in_full(explainer: Explainer, nodes: np.ndarray, top: int) -> pd.DataFrame:
    asked = explainer.questions(nodes)
    hyperedges, features = explainer.hyperedges_and_features(asked, top)
    kinds = {
        "source": explainer.sources(asked),
        "hyperedge": hyperedges,
        "neighbour": explainer.neighbours(asked, top),
        "feature": features,
    }
    opposed = explainer.hyperedges_and_features(replace(asked, direction=-asked.direction), top=1)
    for kind, found in zip(("hyperedge against", "feature against"), opposed):
        kinds[kind] = found._replace(effect=-found.effect)
    parts = [pd.DataFrame(found._asdict()).assign(kind=kind) for kind, found in kinds.items()]
    table = pd.concat([part for part in parts if len(part)])
    table = table.sort_values("question", kind="stable", ignore_index=True)
    table["effect"] *= asked.unit[table.question]
    subject = _subjects(explainer, asked).iloc[table.question].reset_index(drop=True)
    return subject.join(table[["kind", "name", "effect", "detail"]])


def in_short(explainer: Explainer) -> pd.DataFrame:
    asked = explainer.questions(np.arange(explainer.data.num_nodes))
    sources, table = explainer.sources(asked), _subjects(explainer, asked)
    leading = slice(None, None, len(explainer.parts))
    is_clear = sources.effect[leading] > _CLEAR_EFFECT
    table["decided_by"] = np.where(is_clear, sources.name[leading], "no clear evidence")
    kinds = ["hyperedges", "features"] if explainer.uses_features else ["hyperedges"]
    for kind, reasons in zip(kinds, explainer.hyperedges_and_features(asked, _SHORT)):
        table[kind] = _listed(reasons, len(table))
    table.loc[~is_clear, kinds] = ""
    return table


def _subjects(explainer: Explainer, asked: Questions) -> pd.DataFrame:
    table = pd.DataFrame({"node": explainer.node_names[asked.node], "predicted": asked.predicted})
    if explainer.wording.targets:
        table.insert(1, "target", np.array(explainer.wording.targets, object)[asked.column])
    return table


def _listed(reasons: Reasons, count: int) -> list[str]:
    cells: list[list[str]] = [[] for _ in range(count)]
    for question, name, detail in zip(reasons.question.tolist(), reasons.name, reasons.detail):
        cells[question].append(f"{name} ({detail})" if detail else name)
    return list(map("; ".join, cells))
