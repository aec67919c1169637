"""Parses the command line, runs one command, and reports a failure in one line.

A command is a module with ``add_arguments(parser)``, ``run(args)`` and ``EXAMPLE``. The first
line of its docstring is its summary.
"""

import argparse
import gc
import importlib
import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from torch_geometric_hmn import __version__
from torch_geometric_hmn.cli.common import as_flag, check_device, note
from torch_geometric_hmn.cli.repeats import StoreOnce
from torch_geometric_hmn.utils.options import Option, OptionError
from torch_geometric_hmn.utils.text import printable

COMMANDS = ("demo", "info", "fit", "predict", "cluster", "suggest", "hopfield", "benchmark")
_SELDOM = 1000  # collections of young objects for one of all


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {printable(message)} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="hmn",
        description="Label nodes and suggest hyperedges, from your own files.",
        epilog="example:\n  hmn fit words.csv labels.csv --out results\n\n"
        "Each command has its own --help.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"hmn {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"{__package__}.{name}")
        description = module.__doc__ or ""
        command = commands.add_parser(
            name,
            help=description.partition("\n")[0],
            description=description,
            epilog=f"example:\n  {module.EXAMPLE}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.register("action", None, StoreOnce)
        module.add_arguments(command)
        command.add_argument("--device", default="cpu", help="cpu (default), cuda, cuda:1, ...")
        command.add_argument("--debug", action="store_true", help="show a traceback on failure")
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs ``hmn`` and returns its exit status: 0, 1 for a failure, 2 for a wrong command line."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # any name must print in any locale
            stream.reconfigure(errors="backslashreplace")
    parser = build_parser()
    args = parser.parse_args(argv)
    if args.command is None:
        parser.print_help()
        return 2

    def show_warning(message: Warning | str, *_: object, **__: object) -> None:
        note(f"hmn {args.command}: warning: {printable(str(message))}")

    def show_log(record: logging.LogRecord) -> bool:
        if isinstance(record.args, tuple):
            record.args = tuple(
                as_flag(a, args) if isinstance(a, Option) else a for a in record.args
            )
        message = printable(record.getMessage())
        if record.levelno == logging.INFO:  # which column was taken for what is part of the result
            print(f"{'columns':<17}{message}", flush=True)
        else:
            note(message)
        return False

    log = logging.getLogger("torch_geometric_hmn")
    level = log.level
    log.addFilter(show_log)
    log.setLevel(logging.INFO)
    # Importing torch makes so many lasting objects that Python would search them all, many times.
    thresholds = gc.get_threshold()
    gc.set_threshold(*thresholds[:2], _SELDOM)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning
            warnings.filterwarnings("ignore", "Sparse (CSR tensor|invariant)|`torch.jit.script")
            warnings.filterwarnings("ignore", category=DeprecationWarning)  # between libraries
            args.device = check_device(args.device)
            args.run(args)
            sys.stdout.flush()
    except KeyboardInterrupt:
        note(f"hmn {args.command}: interrupted")
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if args.debug:
            raise
        note(f"hmn {args.command}: error: {printable(_describe(error, args))}")
        return 1
    finally:
        log.removeFilter(show_log)
        log.setLevel(level)
        gc.set_threshold(*thresholds)
    return 0


def _describe(error: Exception, args: argparse.Namespace) -> str:
    if isinstance(error, OptionError):
        return error.worded(lambda option: as_flag(option, args))
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, ValueError | OSError | ImportError | MemoryError):
        return str(error) or "out of memory"
    return f"{type(error).__name__}: {error} (--debug shows where)"
