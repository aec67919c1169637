"""Refuses labels that would give false classes, and features that give the labels away."""

import re
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.io.tables.header import key
from torch_geometric_hmn.io.tables.sheet import Sheet
from torch_geometric_hmn.utils.options import Option

LABEL_HEADERS = ("label", "labels", "class", "y", "target", "term_id", "term", "topic")
_MANY_CLASSES = 20


def refuse_false_classes(sheet: Sheet, ids: np.ndarray, values: list[str], several: bool) -> None:
    """Raises for measurements, for a class per node, and for -1 standing for no class."""
    present = set(values) - {""}
    fractions = [value for value in values if re.search(r"[.,]\d*[1-9]|[eE]-", value)]
    labelled = int(np.array(list(map(bool, values)))[ids].sum())
    if fractions and not several and all(map(cells.looks_numeric, present)):
        value, problem = fractions[0], "may be a measurement and no class: group the values"
    elif not several and len(present) > max(_MANY_CLASSES, labelled / 2):
        value = next(filter(None, values))
        problem = f"is one of {len(present):,} in {labelled:,} rows: check that they are classes"
    elif {"-1", "0", "1", "2"} <= present and "-2" not in present:
        value, problem = "-1", "may mean that there is no class: leave such cells empty"
    else:
        return
    raise sheet.error(
        int(np.argmax(ids == values.index(value))),
        f"{value!r:.60} {problem}, or pass ",
        *(Option("exact", True), " to take each as a class"),
    )


def refuse_label_leak(
    x: Tensor, feature_names: Iterable[str], y: Tensor, headers: Iterable[str] = ()
) -> None:
    """Raises if a feature is headed like the labels and has one value per class.

    It would make the validation perfect and the model useless. Unlabelled nodes have a ``y`` of -1.
    """
    if y.dim() != 1 or x.layout != torch.strided or len(y) != len(x):
        return
    suspects, labelled = set(map(key, [*LABEL_HEADERS, *headers])), (y >= 0).to(x.device)
    classes = y.to(x.device)[labelled].double()
    for column, name in enumerate(feature_names):
        if key(name) in suspects:
            values = x[labelled, column].double()
            pairs = torch.stack([values, classes]).unique(dim=1).size(1)
            if 1 < pairs == len(values.unique()) == len(classes.unique()) < len(classes):
                raise InputError(
                    f"among the features, column {name!r} gives away the label: remove it"
                )
