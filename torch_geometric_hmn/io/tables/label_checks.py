"""Refuses labels that would give false classes, and features that give the labels away."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.io.tables.categories import EMPTY, category_columns
from torch_geometric_hmn.io.tables.header import key
from torch_geometric_hmn.io.tables.sheet import Sheet
from torch_geometric_hmn.utils.options import Option

LABEL_HEADERS = ("label", "labels", "class", "y", "target", "term_id", "term", "topic")
MANY_CLASSES = 20
_ENOUGH_LABELS = 20  # with fewer, a column may agree with them by chance


def refuse_false_classes(sheet: Sheet, ids: np.ndarray, values: list[str], several: bool) -> None:
    """Raises for measurements, for a class per node, and for -1 standing for no class."""
    present = set(values) - {""}
    fractions = [value for value in values if re.search(r"[.,]\d*[1-9]|[eE]-", value)]
    labelled = int(np.array(list(map(bool, values)))[ids].sum())
    if fractions and not several and all(map(cells.looks_numeric, present)):
        value, problem = fractions[0], "may be a measurement and no class: group the values"
    elif not several and len(present) > max(MANY_CLASSES, labelled / 2):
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


class LabelLeakError(InputError):
    """A column among the features is the label itself. ``features`` are those that it gave."""

    def __init__(self, column: str, features: list[int]) -> None:
        super().__init__(f"among the features, column {column!r} gives away the label: remove it")
        self.column, self.features = column, features


def refuse_label_leak(
    x: Tensor,
    feature_names: Sequence[str],
    y: Tensor,
    headers: Iterable[str] = (),
    class_names: Sequence[str] | None = None,
) -> None:
    """Raises if a column has one value per label, and is headed or spelled like the labels.

    It would make the validation perfect and the model useless. ``y`` holds class ids and -1, or
    numbers and NaN.
    """
    if y.dim() == 2 and y.is_floating_point() and y.size(1) <= MANY_CLASSES:
        for target in y.t():
            refuse_label_leak(x, feature_names, target, headers)
    if y.dim() != 1 or not isinstance(x, Tensor) or x.layout != torch.strided or len(y) != len(x):
        return
    y = y.to(x.device)
    labelled = y.isfinite() if y.is_floating_point() else y >= 0
    x, y = x[labelled], y[labelled].double()
    suspects = set(map(key, [*LABEL_HEADERS, *headers]))
    written = _as_numbers(y, class_names)
    is_same = torch.isclose(x, written.to(x.dtype).unsqueeze(1), rtol=1e-6, atol=0)
    is_copy = ((is_same | x.isnan()).all(0) & is_same.any(0)).tolist()
    categories = category_columns(x, feature_names)
    are_values = {i for own in categories.values() for i in own}
    columns = {name: [i] for i, name in enumerate(feature_names) if i not in are_values}
    for column, own in categories.items():
        columns[column] = columns.get(column, []) + own
    for column, own in columns.items():
        values = {feature_names[i].partition("=")[2]: i for i in own}
        is_numeric = column == feature_names[own[0]]
        is_alike = (
            is_copy[own[0]] if is_numeric else bool(class_names and {*class_names} <= {*values})
        )
        if is_alike or key(column) in suspects:
            is_empty = x[:, values[EMPTY]] > 0 if EMPTY in values else x[:, own[0]].isnan()
            count = _distinct_pairs(x[~is_empty][:, own], y[~is_empty])
            num_filled = int((~is_empty).sum())
            is_sure = is_alike and num_filled >= _ENOUGH_LABELS
            if count > 1 and (is_sure or (key(column) in suspects and count < num_filled)):
                raise LabelLeakError(column, own)


def _distinct_pairs(rows: Tensor, y: Tensor) -> int:
    """How many there are, if each row goes with one label and each label with one row; or 0."""
    if not len(y):
        return 0
    _, ids = rows.unique(dim=0, return_inverse=True)
    count = torch.stack([ids.double(), y]).unique(dim=1).size(1)
    return count * (count == len(ids.unique()) == len(y.unique()))


def _as_numbers(y: Tensor, class_names: Sequence[str] | None) -> Tensor:
    """The labels as a column of numbers would hold them; NaN for a word."""
    if not class_names:
        return y
    numbers = pd.to_numeric(pd.Series(class_names), errors="coerce").to_numpy(float)
    return y.new_tensor(numbers.tolist())[y.long()]
