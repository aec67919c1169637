"""Categories as 0/1 columns that are named ``colour=red``. The names are the whole encoding."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress

import torch
from torch import Tensor

EMPTY = "(empty)"
RARE = "(rare)"  # stands for the values of a column that has too many
_READ_AS_FITTED = "or read the table with columns=model.feature_names"


def category_name(column: str, value: str) -> str:
    return f"{column}={value}"


def category_columns(x: Tensor, names: Sequence[str]) -> dict[str, list[int]]:
    """For each column of categories, where its values stand among the features."""
    named = [i for i, name in enumerate(names) if "=" in name]
    if not named or len(names) != x.size(1):
        return {}
    entries = x.to_sparse_coo().coalesce()
    is_other = (entries.values() != 0) & (entries.values() != 1)
    numeric = set(entries.indices()[1, is_other].unique().tolist())
    columns = defaultdict(list)
    for i in named:
        if i not in numeric:
            columns[names[i].partition("=")[0]].append(i)
    return dict(columns)


def as_fitted(x: Tensor, given: list[str], fitted: list[str]) -> Tensor:
    """The ``fitted`` features, in their order. A category that no node has now is all 0."""
    position = {name: column for column, name in enumerate(given)}
    counts = Counter(given) | Counter(fitted)
    if repeated := [name for name in fitted if counts[name] > 1 and name in position]:
        raise ValueError(
            f"Several features are named {repeated[0]!r}, so their columns cannot be matched. "
            "Give the columns in their fitted order, or distinct names."
        )
    if absent := [name for name in fitted if name not in position]:
        made = _absent_categories(x, given, fitted, absent)
        x = torch.cat([x, made.to_sparse() if x.is_sparse else made], dim=1)
        position |= {name: len(given) + i for i, name in enumerate(absent)}
    return x.index_select(1, torch.tensor([position[name] for name in fitted], device=x.device))


def _absent_categories(x: Tensor, given: list[str], fitted: list[str], absent: list[str]) -> Tensor:
    categories, is_fitted = category_columns(x, given), set(fitted)
    position = {name: column for column, name in enumerate(given)}
    made = torch.zeros(len(x), len(absent), dtype=x.dtype, device=x.device)
    for out, name in zip(made.t(), absent):
        column, _, value = name.partition("=")
        if value and column in position:  # here its values are all numbers, or empty
            numbers = x.select(1, position[column]).to_dense()
            with suppress(ValueError):
                out.copy_(numbers.isnan() if value == EMPTY else numbers == float(value))
        elif not value or column not in categories or category_name(column, RARE) in position:
            raise ValueError(
                f"The data lacks the feature {name!r} that the model was fitted on. "
                f"Give it the same columns, {_READ_AS_FITTED}."
            )
        elif value == RARE:
            for new in (i for i in categories[column] if given[i] not in is_fitted):
                out += x.select(1, new).to_dense()
    return made
