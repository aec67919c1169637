"""Finds slips in typed names."""

import difflib
import logging
import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_geometric_hmn.io.tables.sheet import Sheet
from torch_geometric_hmn.utils.options import Option

_MAX_NAMES_SEARCHED = 20_000


def spelling(word: str) -> str:
    """What is left of a word without the usual slips: letter case, a full stop, ``1.0`` for 1."""
    plain = unicodedata.normalize("NFKC", word)
    return re.sub(r"(?<=\d)\.0$|(?<=\w)\.$", "", plain.casefold() if len(plain) > 1 else plain)


def closest(name: str, names: list[str]) -> str | None:
    """The most similar of the names, if any is similar."""
    return next(iter(difflib.get_close_matches(name[:200], names[:_MAX_NAMES_SEARCHED], 1)), None)


def warn_of_slips(names: pa.Array, source: object) -> None:
    """Names such as ``cut1`` and ``CUT1`` can be two things, so they are kept apart, and shown."""
    plain = names if pc.all(pc.string_is_ascii(names)).as_py() else pc.utf8_normalize(names, "NFKC")
    plain = pc.ascii_rtrim(pc.utf8_lower(plain), ".")
    if not plain.equals(names) and len(pc.unique(plain)) < len(names):
        ids = pc.dictionary_encode(plain).indices.to_numpy()
        twins = names.filter(ids == np.argmax(np.bincount(ids))).to_pylist()
        logging.getLogger("torch_geometric_hmn").warning(
            "%s: %.40r and %.40r are two names. If they are one, spell it one way.",
            *(source, *twins[:2]),
        )


def check_spelling(sheet: Sheet, role: str, ids: np.ndarray, words: list[str]) -> None:
    """Raises if two of a column's words look like one word typed in two ways."""
    seen: dict[str, int] = {}
    for word, text in enumerate(words):
        if (other := seen.setdefault(spelling(text), word)) != word:
            raise sheet.error(
                int(np.argmax(ids == word)),
                f"the {role} {text!r} is spelled {words[other]!r} in "
                f"{sheet.row(int(np.argmax(ids == other)))}: use one spelling, or pass ",
                *(Option("exact", True), " if they differ"),
            )
