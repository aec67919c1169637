"""Time and peak memory for files at and past the limits, each read in a process of its own that
may take 2 GiB. Needs Linux.

python -m benchmarks.limits
"""

import argparse
import gzip
import io as streams
import multiprocessing
import resource
import signal
import tempfile
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.io
import torch
from openpyxl.styles import PatternFill

from benchmarks.common.measure import table, watch_memory
from torch_geometric_hmn import io
from torch_geometric_hmn.io.output.archive import read_archive, write_archive
from torch_geometric_hmn.predictor import HyperedgePredictor

CAP, SECONDS = 2 << 30, 60
_PREDICTOR = Path(__file__).parents[1] / "tests/stored/0.2.0/predictor-dense.hmn"


class Case(NamedTuple):
    title: str
    name: str
    write: Callable[[Path], object]
    read: Callable[[Path], object] = io.read_hypergraph


def one_list(path: Path, count: int) -> None:
    members = ";".join(f"gene{i}" for i in range(count))
    path.write_text(f"set,genes,symbols\ns1,{members},{members}\ns2,gene1,gene1\n")


def packed(path: Path, start: bytes, unit: bytes, millions: int) -> None:
    with gzip.open(path, "wb") as file:
        file.write(start)
        for _ in range(millions):
            file.write(unit * 10**6)


def long_workbook(path: Path, far_cell: str | None) -> None:
    book = openpyxl.Workbook()
    book.active.append(["node", "hyperedge"])
    for i in range(20_000):
        book.active.append([f"n{i % 999}", f"e{i // 7}"])
    book.active["XFD5"] = far_cell
    book.active["XFD5"].fill = PatternFill("solid", fgColor="FF0000")
    book.save(path)


def far_row(path: Path) -> None:
    book, saved = openpyxl.Workbook(), streams.BytesIO()
    book.active.append(["node", "hyperedge"])
    book.active["A777"], book.active["B777"] = "a", "e"
    book.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'777"', b'2000000000"'))


def repeated_parquet(path: Path, millions: int) -> None:
    rows = pa.table(dict.fromkeys(["node", "hyperedge"], np.zeros(10**6, np.int64)))
    with pq.ParquetWriter(path, rows.schema) as writer:
        for _ in range(millions):
            writer.write_table(rows)


def zeros_in_mat(path: Path) -> None:
    scipy.io.savemat(path, {"model": np.zeros(50_000_000)}, do_compression=True)


def blank_rows(path: Path) -> None:
    path.write_text("node,hyperedge\na,e\n" + " \n" * 1_900_000 + "b,e\n")


def damaged_predictor(path: Path) -> None:
    """One tensor's shape calls for a network of 20 million heads."""
    tensors, fields, version = read_archive(_PREDICTOR, kind="HyperedgePredictor", version=1)
    tensors["network.weight.partners"] = torch.zeros(20_000_000, 1, 1, dtype=torch.uint8)
    write_archive(path, tensors, fields, kind="HyperedgePredictor", version=version)


def cases() -> list[Case]:
    split = partial(io.read_table, split=";")
    as_lines, as_gaf = io.read_hyperedges, partial(io.read_gaf, nodes=["a"])
    blank_lines = partial(packed, start=b"", unit=b"\n", millions=500)
    commas = partial(packed, start=b"a", unit=b",")
    rows = partial(packed, start=b"", unit=b"1,2\n", millions=50)
    return [
        *(
            Case(f"One cell that lists {n:,} members", "t.csv", partial(one_list, count=n), split)
            for n in (10_000, 20_000, 1_000_000)
        ),
        Case(
            "Workbook of 20,000 rows, format in column XFD",
            "t.xlsx",
            partial(long_workbook, far_cell=None),
        ),
        Case("The same with text there", "t.xlsx", partial(long_workbook, far_cell="note")),
        Case("Workbook that names row 2,000,000,000", "t.xlsx", far_row),
        Case("Parquet of 100 million rows", "t.parquet", partial(repeated_parquet, millions=100)),
        Case(
            "Parquet of 50 million equal rows", "t.parquet", partial(repeated_parquet, millions=50)
        ),
        Case("Gzip of 2 million commas", "t.csv.gz", partial(commas, millions=2)),
        Case(
            "Gzip of a list of 50 million empty objects, as JSON",
            "t.json.gz",
            partial(packed, start=b"[", unit=b"{},", millions=50),
        ),
        Case("Gzip of 50 million equal rows", "t.csv.gz", rows),
        Case("Gzip of 500 million blank lines", "t.csv.gz", blank_lines),
        Case("The same as lines of members", "t.gz", blank_lines, as_lines),
        Case("The same as GMT", "t.gmt.gz", blank_lines),
        Case("The same as hMETIS", "t.hgr.gz", blank_lines),
        Case("The same as Matrix Market", "t.mtx.gz", blank_lines),
        Case("The same as GAF", "t.gaf.gz", blank_lines, as_gaf),
        Case("The same as OBO", "t.obo.gz", blank_lines, io.read_obo),
        Case(
            "Gzip of 500 million commas, as lines", "t.gz", partial(commas, millions=500), as_lines
        ),
        Case("Table with 1.9 million rows of blanks", "t.csv", blank_rows),
        Case("MAT file of 50 million zeros", "t.mat", zeros_in_mat),
        Case("Damaged predictor", "model.hmn", damaged_predictor, HyperedgePredictor.load),
    ]


def attempt(read: Callable[[Path], object], path: Path) -> tuple[str, float, float]:
    """What happened, the seconds, and the peak MiB beyond the libraries."""
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    signal.alarm(SECONDS)
    peak, start = watch_memory(), time.perf_counter()
    try:
        read(path)
        outcome = "read"
    except MemoryError:
        outcome = "OUT OF MEMORY"
    except ValueError:
        outcome = "refused"
    except Exception as error:
        outcome = f"FAILED: {type(error).__name__}"
    return outcome, time.perf_counter() - start, peak() / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the rows whose titles hold this text")
    only = parser.parse_args().only
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch_geometric_hmn.io", "torch_geometric_hmn.predictor"])
    rows, written = [], None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder)
        for case in (case for case in cases() if only in case.title):
            earlier, path = path, Path(folder) / case.name
            if case.write is written:
                earlier.rename(path)
            else:
                case.write(path)
            written = case.write
            with ProcessPoolExecutor(1, mp_context=context) as pool:
                try:
                    result = pool.submit(attempt, case.read, path).result()
                except BrokenProcessPool:
                    result = f"ABORTED, or over {SECONDS} s", None, None
            rows.append([case.title, path.stat().st_size / 1000, *result])
    print(table(["file", "KB", "outcome", "seconds", "peak MiB"], rows))


if __name__ == "__main__":
    main()
