"""Tells names that another file may give to other things, such as ``e0``, from words."""

import re
from collections.abc import Sequence

_FEW = 20


def are_numbered(names: Sequence[str]) -> bool:
    """Whether most of the names hold a digit, or are a single letter."""
    numbered = sum(bool(re.search(r"\d|^.$", name)) for name in names)
    return 2 * numbered > len(names)


def are_counted_off(names: Sequence[str]) -> bool:
    """Whether the names' last numbers lie close together, as a counter's do, in any order.

    A few may do so by chance, so theirs must also start near 0.
    """
    numbers = {int(n) for name in names for n in re.findall(r"\d{1,18}", name)[-1:]}
    start = min(numbers) if len(numbers) > _FEW else 0
    return 2 * sum(number <= start + len(names) for number in numbers) > len(names)
