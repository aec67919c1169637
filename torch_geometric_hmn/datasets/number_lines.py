"""Text files whose lines are lists of whole numbers."""

import re

from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.formats.text_lines import numbered_lines, read_items
from torch_geometric_hmn.utils.paths import PathLike

_NUMBERS = re.compile(r"\s*[0-9]{1,18}(\s+[0-9]{1,18})*\s*")


def read_number_lines(path: PathLike) -> dict[int, list[int]]:
    """The numbers on each line that is not blank, by the number of the line."""
    lines = {}
    for number, line in numbered_lines(read_items(path, "utf-8")):
        if not _NUMBERS.fullmatch(line):
            raise damaged(path, f"line {number} is {line!r:.40}, and not whole numbers from 0")
        lines[number] = [int(word) for word in line.split()]
    if not lines:
        raise damaged(path, "it is empty")
    return lines


def damaged(path: PathLike, cause: str) -> InputError:
    return InputError(f"{path}: {cause}. Mend the file, or delete it to have it downloaded again.")
