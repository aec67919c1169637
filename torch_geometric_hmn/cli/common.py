"""What the commands share: messages, tables on the terminal, and checks made before the work."""

import argparse
import importlib.util
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any


def note(message: str) -> None:
    """Reports progress on the error stream, so that results can be piped."""
    print(message, file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """One line, in which a name from a file cannot act as a terminal command."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in re.sub(r"\s*\n\s*", " ", text))


def with_flags(message: str, args: argparse.Namespace) -> str:
    """Rewrites the Python arguments that a message suggests, as in `sep=';'`, as flags."""

    def flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        option = next((n for n in (f"{name}_column", name) if hasattr(args, n)), None)
        if option is None:
            return match[0]
        if isinstance(getattr(args, option), bool) and option == name != "header":
            value = ""
        if option != name and value.isdecimal():
            value = str(int(value) + 1)  # flags count columns from 1
        no = "no" if option == name else "none"
        value = {"True": "yes", "False": no}.get(value, re.sub(r"^'(\w+)'$", r"\1", value))
        return f"--{option.replace('_', '-')} {value}".strip()

    message = re.sub(r"(?<=ass )(tolerance=[\d.]*\d)", r"`\1`", message)
    return re.sub(r"`(\w+)=([^`]*)`", flag, message)


def format_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Aligned columns, the first to the left and the others to the right."""
    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
        for line in lines
    )


def at_least(least: float, kind: type = int) -> Callable[[str], Any]:
    """An argument type for finite numbers from ``least`` up."""

    def number(text: str) -> Any:
        if not least <= (value := kind(text)) < float("inf"):
            raise argparse.ArgumentTypeError(f"{text} is not a finite number from {least} up")
        return value

    number.__name__ = kind.__name__  # argparse names the type in its message
    return number


def check_device(name: str) -> Any:
    import torch

    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError):
        raise ValueError(f"the device {name!r} is not available: use --device cpu") from None
    return torch.device(name)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Raises before any work if an input is missing, or an output is an input or unwritable."""
    sources = [(path, path.stat()) for path in inputs if path is not None]
    targets = [path for path in outputs if path is not None]
    if len({path.resolve() for path in targets}) < len(targets):
        raise ValueError("two outputs have the same name: choose another for one")
    for given in targets:
        output = given.resolve()
        for source, status in sources:
            if output.exists() and os.path.samestat(output.stat(), status):
                raise ValueError(f"{given} would overwrite the input {source}: write elsewhere")
        if output.is_dir():
            raise ValueError(f"{given} is a folder: give the name of a file")
        nearest = next(path for path in (given, output, *output.parents) if path.exists())
        if nearest not in (given, output) and not nearest.is_dir():
            raise ValueError(f"{nearest} is a file, not a folder: write elsewhere")
        if not os.access(nearest, os.W_OK):
            raise ValueError(f"{nearest} is read-only: write elsewhere")


def path(text: str) -> Path:
    """An argument type for paths, which expands ``~`` as the readers and writers do."""
    return Path(text).expanduser()


def can_plot() -> bool:
    """Whether matplotlib is there. If not, says how to get the pictures."""
    if importlib.util.find_spec("matplotlib") is None:
        note("No pictures: pip install 'torch_geometric_hmn[plot]' to get them.")
        return False
    return True
