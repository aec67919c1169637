"""What the commands' options have in common."""

import argparse
import os
from pathlib import Path

from benchmarks.common.data import OUT

# Settings are chosen on lower seeds, and figures are measured from this one on.
FIRST_SEED = 100


def new_parser(description: str | None, resumes: bool = False) -> argparse.ArgumentParser:
    """A parser with the options that every benchmark has, and ``--out`` if it keeps a ledger."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--data",
        default=os.environ.get("HMN_DATA"),
        help="folder of raw data sets (default: $HMN_DATA, or else download them)",
    )
    parser.add_argument("--device", default="cpu")
    if resumes:
        parser.add_argument("--out", type=Path, default=OUT, help="folder for results")
    return parser
