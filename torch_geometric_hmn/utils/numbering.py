"""Tells names that another file may give to other things, such as ``e0``, from words."""

import re
from collections.abc import Sequence


def are_numbered(names: Sequence[str]) -> bool:
    """Whether most of the names hold a digit, or are a single letter."""
    numbered = sum(bool(re.search(r"\d|^.$", name)) for name in names)
    return 2 * numbered > len(names)


def count_from_the_start(names: Sequence[str]) -> bool:
    """Whether the names' last numbers run up from 0 or 1 with few gaps, in any order."""
    numbers = {int(n) for name in names for n in re.findall(r"\d{1,18}", name)[-1:]}
    return sum(number <= len(names) for number in numbers) > 0.75 * len(names)
