"""Turns columns of numbers and of categories, with gaps, into a matrix of features."""

import copy
import logging
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from torch_geometric_hmn.io.files import InputError, check_room
from torch_geometric_hmn.io.tables import cells
from torch_geometric_hmn.io.tables.categories import EMPTY, RARE, category_name
from torch_geometric_hmn.io.tables.column_kinds import Cells, read_as_categories, read_cells
from torch_geometric_hmn.io.tables.header import Role, key
from torch_geometric_hmn.io.tables.matrix import number_columns
from torch_geometric_hmn.io.tables.precision import feature_tensor, refuse_merged_integers
from torch_geometric_hmn.io.tables.sheet import Sheet, Table
from torch_geometric_hmn.io.tables.spelling import warn_of_slips

MAX_CATEGORIES = 500  # per column
_MOST_UNIQUE_CELLS, _ENOUGH_TO_TELL = 0.8, 20  # past this share, a column holds names or prose

# Such as order_id, PassengerId and Invoice No., or what pandas calls its own count of rows.
_ID_HEADER = re.compile(r"(?i:(^|[\W_])(id|no\.?|number)|^(index|row|#|unnamed: 0))$|[a-z]I[dD]$")
_log = logging.getLogger("torch_geometric_hmn")


class Encoded(NamedTuple):
    """A row of features per row of a sheet, their names, and the columns that gave them."""

    x: Tensor
    names: list[str]
    columns: list[int]

    def numbers(self) -> np.ndarray:
        """The features that are no categories."""
        return self.x.numpy()[:, ["=" not in name for name in self.names]]


class _Feature(NamedTuple):
    column: int
    name: str
    value: str | None = None  # None for the column's numbers


def encode_all(sheet: Sheet, categorical: Collection[str] = ()) -> Encoded:
    """Every column that has no role. The ``categorical`` ones are so even if they hold numbers."""
    contents, features = {}, []
    for i in number_columns(sheet, with_text=True):
        if i not in sheet.roles.values():
            title = sheet.title(i)
            contents[i] = (read_as_categories if title in categorical else read_cells)(sheet, i)
            features += _features_of(sheet, i, title, contents[i])
    if not features:
        raise InputError(f"{sheet.source} has only names: add columns of numbers or categories")
    return _matrix(sheet, features, contents)


def encode_chosen(sheet: Sheet, names: Sequence[str]) -> Encoded:
    """These features, as a model's ``feature_names`` lists them, or these whole columns."""
    by_column: dict[int, list[_Feature]] = {}
    wanted = _located(sheet, names)
    for feature in wanted:
        by_column.setdefault(feature.column, []).append(feature)
    contents, features = {}, []
    for i, own in by_column.items():
        values = {feature.value for feature in own}
        if None in values:
            contents[i] = read_cells(sheet, i, least_numbers=int(len(values) == 1))
        else:
            contents[i] = read_as_categories(sheet, i)
        is_whole = None in values and contents[i].numbers is None
        if not is_whole and RARE not in values:
            _note_new_words(sheet, i, contents[i], values)
    for feature in wanted:
        found = contents[feature.column]
        if feature.value is None and found.numbers is None:
            features += _features_of(sheet, feature.column, feature.name, found)
        else:
            features.append(feature)
    return _matrix(sheet, features, contents)


def encode_frame(frame: pd.DataFrame, names: Sequence[str] | None) -> tuple[Tensor, list[str]]:
    """The features of a data frame whose rows are in the nodes' order, and their names."""
    numbered = frame.rename(columns=str).set_axis(pd.RangeIndex(len(frame), name="#"))
    numbered.attrs = {"source": "'x'"}
    sheet = Sheet(numbered, [Role("node", (), 0)])  # a number keeps an empty row from being dropped
    if names is None:
        return encode_all(sheet, declared_categories(frame))[:2]
    return encode_chosen(sheet, names)[:2]


def declared_categories(table: Table) -> list[str]:
    """The columns of a data frame that have pandas' type for categories."""
    if not isinstance(table, pd.DataFrame):
        return []
    return [str(name) for name, dtype in table.dtypes.items() if dtype.name == "category"]


def _features_of(sheet: Sheet, column: int, title: str, found: Cells) -> list[_Feature]:
    place = f"{sheet.source}: column {title!r}"
    if _ID_HEADER.search(title) and _are_serial_numbers(sheet.columns[column]):
        _log.warning("%s is left out: it only numbers the rows.", place)
        return []
    features = [] if found.numbers is None else [_Feature(column, title)]
    if not found.words:
        return features
    counts = np.bincount(found.ids[found.ids >= 0], minlength=len(found.words))
    filled = counts[[word != EMPTY for word in found.words]]
    num_unique = int((filled == 1).sum())
    if found.numbers is not None:
        _log.warning(
            "%s holds numbers, but %s has %.40r. Such a cell counts as a category of its own.",
            *(place, sheet.row(int(np.argmax(found.ids == 0))), found.words[0]),
        )
    elif num_unique >= _ENOUGH_TO_TELL and num_unique > _MOST_UNIQUE_CELLS * filled.sum():
        _log.warning("%s is left out: nearly all its cells differ, as names or prose do.", place)
        return []
    values = found.words
    if len(values) > MAX_CATEGORIES:
        commonest = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
        values = [*(found.words[i] for i in commonest if counts[i] > 1), RARE]
        _log.warning(
            "%s has %d values. All but the %d commonest count as one.",
            *(place, len(counts), len(values) - 1),
        )
    warn_of_slips(pa.array([value for value in values if len(value) > 1], pa.string()), place)
    return features + [_Feature(column, category_name(title, v), v) for v in sorted(values)]


def _are_serial_numbers(values: pa.ChunkedArray) -> bool:
    _, names = cells.to_ids(values)
    return len(names) == len(values) >= _ENOUGH_TO_TELL and pc.all(pc.utf8_is_digit(names)).as_py()


def _located(sheet: Sheet, names: Sequence[str]) -> list[_Feature]:
    free = [i for i in range(len(sheet.columns)) if i not in sheet.roles.values()]
    by_title = {key(sheet.title(i)): i for i in free} | {sheet.title(i): i for i in free}
    if not len(names):
        raise InputError(f"{sheet.source} lacks chosen features: name some")
    features = []
    for name in names:
        # A header may have an = of its own, and so may a value.
        cuts = [i for i, letter in enumerate(name) if letter == "="]
        readings = [(name, None), *((name[:i], name[i + 1 :]) for i in cuts)]
        for title, value in readings:
            if (column := by_title.get(title, by_title.get(key(title)))) is not None:
                features.append(_Feature(column, name, value))
                break
        else:
            raise InputError(f"{sheet.source} lacks the feature {name.partition('=')[0]!r}: add it")
    return features


def _note_new_words(sheet: Sheet, column: int, found: Cells, known: set[str | None]) -> None:
    if new := [i for i, word in enumerate(found.words) if word not in known and word != EMPTY]:
        _log.warning(
            "%s, %s: %.40r is new in column %r (%d such values), so it counts for nothing.",
            *(sheet.source, sheet.row(int(np.argmax(found.ids == new[0])))),
            *(found.words[new[0]], sheet.title(column), len(new)),
        )


def _matrix(sheet: Sheet, features: list[_Feature], contents: dict[int, Cells]) -> Encoded:
    check_room(sheet.source, 8 * len(sheet) * len(features))
    numeric = [i for i, feature in enumerate(features) if feature.value is None]
    numbers = read_numbers(sheet, [features[i].column for i in numeric], contents)
    x = numbers
    if len(numeric) < len(features):
        x = numbers.new_zeros(len(sheet), len(features))
        x[:, numeric] = numbers
    place = {(feature.column, feature.value): i for i, feature in enumerate(features)}
    for column, found in contents.items():
        if found.words:
            others = place.get((column, RARE), -1)
            targets = np.array([*(place.get((column, word), others) for word in found.words), -1])
            rows = np.flatnonzero(targets[found.ids] >= 0)
            x.numpy()[rows, targets[found.ids[rows]]] = 1
    columns = list(dict.fromkeys(feature.column for feature in features))
    return Encoded(x, [feature.name for feature in features], columns)


def read_numbers(sheet: Sheet, columns: list[int], contents: dict[int, Cells]) -> Tensor:
    """With NaN for the gaps. They are read together, as they share a decimal mark."""
    if not columns:
        return torch.zeros(len(sheet), 0, device="cpu")
    filled = copy.copy(sheet)
    filled.columns = list(sheet.columns)
    for i in columns:
        filled.columns[i] = contents[i].numbers
    values = filled.numbers(columns)
    refuse_merged_integers(filled, columns, values)
    gaps = np.stack([contents[i].gaps for i in columns], axis=1)
    if gaps.any():  # a 0 would widen the range by which the precision is judged
        values = np.where(gaps, values[gaps.argmin(0), np.arange(len(columns))], values)
    return feature_tensor(values).masked_fill_(torch.from_numpy(gaps), torch.nan)
