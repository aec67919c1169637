"""What the commands share: messages, tables on the terminal, and checks made before the work."""

import argparse
import importlib.util
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from torch_geometric_hmn.utils.options import Option

if TYPE_CHECKING:
    import torch

    from torch_geometric_hmn.classifier.node_model import NodeModel
    from torch_geometric_hmn.predictor import HyperedgePredictor


def note(message: str) -> None:
    """Reports progress on the error stream, so that results can be piped."""
    print(message, file=sys.stderr, flush=True)


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def as_flag(option: Option, args: argparse.Namespace, file: str = "") -> str:
    """The flag for a Python argument; that of one ``file``, such as the labels, if it has one."""
    if isinstance(option.value, list | tuple):
        return " ".join(as_flag(Option(option.name, item), args, file) for item in option.value)
    names = (prefix + option.name + end for prefix in (f"{file}_", "") for end in ("_column", ""))
    name, value = next((name for name in names if hasattr(args, name)), None), option.value
    if name is None:
        return str(option)
    flag, is_column = flag_of(name), name.endswith("_column")
    if value is ...:
        return f"{flag} COL" if is_column else f"{flag} {option.name.upper()}"
    if value is True:
        return f"{flag} yes" if name.endswith(("header", "descriptions")) else flag
    if value is False:
        return f"{flag} none" if is_column else f"{flag} no"
    value = value + 1 if is_column and isinstance(value, int) else value  # flags count from 1
    return f"{flag} {shlex.quote(str(value))}"


def at_least(least: float, kind: type = int) -> Callable[[str], float]:
    """An argument type for finite numbers from ``least`` up."""

    def number(text: str) -> float:
        if not least <= (value := kind(text)) < float("inf"):
            raise argparse.ArgumentTypeError(f"{text} is not a finite number from {least} up")
        return value

    number.__name__ = kind.__name__  # argparse names the type in its message
    return number


def check_device(name: str) -> "torch.device":
    import torch

    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError):
        raise ValueError(f"the device {name!r} is not available: use --device cpu") from None
    return torch.device(name)


def check_features_flag(args: argparse.Namespace, saved: "NodeModel | HyperedgePredictor") -> None:
    """Raises unless ``--features`` is given just if the saved model needs it."""
    from_words = args.format == "texts" and saved.feature_names is None
    are_in_the_file = from_words or args.format == "categories"
    if (needed := saved.uses_features and not are_in_the_file) != bool(args.features):
        remedy = "with features: pass" if needed else "without features: drop"
        raise ValueError(f"{args.model} was fitted {remedy} --features")


def paths(*given: Path | None) -> list[Path]:
    return [path for path in given if path is not None]


def path(text: str) -> Path:
    """An argument type for paths, which expands ``~`` as the readers and writers do."""
    return Path(text).expanduser()


def can_plot() -> bool:
    """Whether matplotlib is there. If not, says how to get the pictures."""
    if importlib.util.find_spec("matplotlib") is None:
        note("No pictures: pip install 'torch_geometric_hmn[plot]' to get them.")
        return False
    return True
