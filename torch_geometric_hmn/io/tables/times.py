"""A column of times, as numbers or dates, that says when each hyperedge came about."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from torch import Tensor

from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.tables import marks
from torch_geometric_hmn.io.tables.header import Choice, Role
from torch_geometric_hmn.io.tables.sheet import Sheet
from torch_geometric_hmn.utils.options import Option

_USUAL_HEADERS = ("timestamp", "datetime", "date", "time", "year")
_DAY_AND_MONTH = re.compile(r"\d{1,2}([./-])\d{1,2}\1\d{2,4}\b")
_OR_LEAVE = (", or leave the times out with ", Option("time", False))


def time_role(choice: Choice) -> Role:
    """``True`` finds the column by the usual headers too."""
    headers = ("hyperedge_time", *_USUAL_HEADERS * (choice is True))
    return Role("time", headers, None if choice is True else choice, required=False)


def hyperedge_times(sheet: Sheet, ids: np.ndarray, names: pa.Array) -> Tensor:
    """The earliest time in each hyperedge's rows. A date becomes seconds since 1970."""
    column = sheet.columns[sheet.roles["time"]].to_pandas()
    place, distinct = pd.factorize(column, use_na_sentinel=False)
    texts = pd.Series([marks.plain(marks.as_text(cell)).strip() for cell in distinct], dtype=object)
    times = _as_numbers(texts, sheet)
    if len(unread := np.flatnonzero((~np.isfinite(times) & (texts != "").to_numpy())[place])):
        problem = f"{texts[place[unread[0]]]!r:.40} is no time: write a number or YYYY-MM-DD"
        raise sheet.error(unread[0], problem, *_OR_LEAVE)
    earliest = np.full(len(names), np.nan)
    np.fmin.at(earliest, ids[ids >= 0], times[place[ids >= 0]])
    if len(lacking := np.flatnonzero(np.isnan(earliest))):
        problem = f"{sheet.source}: hyperedge {names[lacking[0]].as_py()!r:.60} has no time: add it"
        raise InputError(problem, *_OR_LEAVE)
    return torch.from_numpy(earliest)


def _as_numbers(texts: pd.Series, sheet: Sheet) -> np.ndarray:
    """NaN for what cannot be read."""
    written = texts.str.replace(",", ".") if sheet.decimal == "," else texts
    numbers = pd.to_numeric(written, errors="coerce").to_numpy(float)
    if 2 * np.isfinite(numbers).sum() >= (texts != "").sum():
        return numbers
    if not _DAY_AND_MONTH.match(texts[texts != ""].iloc[0]):
        return _seconds(texts, "ISO8601", dayfirst=False)
    one, other = (_seconds(texts, None, dayfirst) for dayfirst in (True, False))
    unread = [int(np.isnan(seconds).sum()) for seconds in (one, other)]
    if unread[0] == unread[1] and not np.array_equal(one, other, equal_nan=True):
        problem = f"{sheet.source}: its dates may have the day or the month first. Write YYYY-MM-DD"
        raise InputError(problem, *_OR_LEAVE)
    return one if unread[0] < unread[1] else other


def _seconds(texts: pd.Series, format: str | None, dayfirst: bool) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns where the other order is the only one
        dates = pd.to_datetime(texts, errors="coerce", format=format, dayfirst=dayfirst, utc=True)
    return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float)
