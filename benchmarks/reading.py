"""Times ``read_table`` against ``pandas.read_csv`` plus ``factorize`` on generated tables, and the
other readers against XGI and scikit-learn.

python -m benchmarks.reading
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch

from benchmarks.common.measure import in_turns, median_time
from benchmarks.common.options import new_parser
from torch_geometric_hmn import io


def generate(path: Path, rows: int, names: str) -> None:
    """Shuffled incidences, ten per node and twenty per hyperedge."""
    rng = np.random.default_rng(0)
    table = {
        "node": rng.integers(rows // 10, size=rows),
        "hyperedge": rng.integers(rows // 20, size=rows),
    }
    if names == "text":
        for column, prefix in (("node", "doc"), ("hyperedge", "word")):
            digits = pa.array(table[column]).cast(pa.string())
            table[column] = pc.binary_join_element_wise(prefix, digits, "_")
    io.write_csv(table | {"weight": rng.random(rows).round(4)}, path)


def with_pandas(path: Path) -> tuple[np.ndarray, ...]:
    frame = pd.read_csv(path)
    return pd.factorize(frame.node)[0], pd.factorize(frame.hyperedge)[0], frame.weight.to_numpy()


def with_ours(path: Path) -> tuple[np.ndarray, ...]:
    data = io.read_table(path)
    return *data.hyperedge_index.numpy(), data.incidence_weight.numpy()


def compare_other_formats(folder: Path, incidences: int = 200_000) -> None:
    import xgi
    from sklearn.feature_extraction.text import TfidfVectorizer

    table, hif, lines = folder / "small.csv", folder / "small.json", folder / "lines.txt"
    generate(table, incidences, "text")
    data = io.read_table(table)
    io.write_hif(data, hif)
    lines.write_text("\n".join(pd.read_csv(table).groupby("hyperedge").node.agg(",".join)))
    rng = np.random.default_rng(0)
    words = np.array(["".join(row) for row in rng.choice(list("abcdefghijklmnop"), (30_000, 6))])
    texts = [" ".join(row) for row in words[rng.zipf(1.1, (4000, 200)) % len(words)]]
    peer = xgi.read_hif(hif)
    vectorizer = TfidfVectorizer(stop_words="english", min_df=2, max_df=0.2)
    jobs = {
        "read_hif | XGI": (lambda: xgi.read_hif(hif), lambda: io.read_hif(hif)),
        "write_hif | XGI": (lambda: xgi.write_hif(peer, hif), lambda: io.write_hif(data, hif)),
        "read_hyperedges | XGI": (
            lambda: xgi.read_edgelist(lines, delimiter=","),
            lambda: io.read_hyperedges(lines),
        ),
        "from_texts | scikit-learn": (
            lambda: vectorizer.fit_transform(texts),
            lambda: io.from_texts(texts),
        ),
    }
    print("\n| ours | peer | peer, s | ours, s | ours / peer |\n|---|---|---|---|---|")
    for name, runs in jobs.items():
        theirs, ours = in_turns(runs, budget=5)
        print(f"| {name} | {theirs:.3f} | {ours:.3f} | {ours / theirs:.2f} |", flush=True)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[10_000, 1_000_000, 10_000_000])
    parser.add_argument(
        "--names", nargs="+", choices=("text", "integers"), default=["text", "integers"]
    )
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    print(f"{torch.get_num_threads()} threads, pandas {pd.__version__}, pyarrow {pa.__version__}\n")
    print("| rows | names | pandas, s | read_table, s | ours / pandas |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for rows in args.rows:
            for names in args.names:
                generate(path, rows, names)
                for one, other in zip(with_ours(path), with_pandas(path)):
                    np.testing.assert_array_equal(one, other.astype(one.dtype))
                theirs = median_time(partial(with_pandas, path), args.repeats)
                ours = median_time(partial(with_ours, path), args.repeats)
                print(
                    f"| {rows:,} | {names} | {theirs:.3f} | {ours:.3f} | {ours / theirs:.2f} |",
                    flush=True,
                )
        compare_other_formats(Path(folder))


if __name__ == "__main__":
    main()
