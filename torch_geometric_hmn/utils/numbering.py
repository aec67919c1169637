"""Tells names that another file may give to other things, such as ``e0``, from words."""

import re
from collections.abc import Sequence


def are_numbered(names: Sequence[str]) -> bool:
    """Whether most of the names hold a digit, or are a single letter."""
    numbered = sum(bool(re.search(r"\d|^.$", name)) for name in names)
    return 2 * numbered > len(names)
