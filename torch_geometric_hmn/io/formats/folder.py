"""A folder of text files as a hypergraph of documents and words."""

import logging
from collections.abc import Sequence
from pathlib import Path

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.io import files
from torch_geometric_hmn.io.files import InputError
from torch_geometric_hmn.io.formats.text import from_texts
from torch_geometric_hmn.utils.paths import PathLike

_TEXTS = ("", ".txt", ".text", ".md", ".rst")
_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")  # such as the labels


def read_folder(
    path: PathLike,
    *,
    min_df: int = 2,
    max_df: float = 0.2,
    vocabulary: Sequence[str] | None = None,
    encoding: str = "utf-8",
) -> IncidenceData:
    """Reads every text below the folder with :func:`from_texts`, named by its path from there.

    ``x`` holds counts, so that a document's features do not depend on the other documents.
    """
    folder = Path(path).expanduser()
    if not folder.is_dir():
        raise InputError(f"{path} is not a folder: give a folder with a text file per document")
    found = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    texts, size, stored = {}, 0, 0
    for name in sorted(name for name in found if not any(p[0] == "." for p in name.parts)):
        file, suffix = folder / name, files.suffix_of(folder / name)
        if suffix in _TABLES:
            logging.getLogger("torch_geometric_hmn").warning("%s is a table, so no document", file)
            continue
        if suffix not in _TEXTS:
            raise InputError(
                f"{file} is a {suffix} file, which is not read as a document: save it as .txt, "
                "or move it out of the folder"
            )
        texts[name.as_posix()] = text = files.read_text(file, encoding)
        size, stored = size + len(text), stored + file.stat().st_size
        files.check_size(path, size, packed=stored)
    if not texts:
        raise InputError(f"{path} is a folder with no text files: give a file, or add some")
    return from_texts(
        texts.values(),
        list(texts),
        min_df=min_df,
        max_df=max_df,
        vocabulary=vocabulary,
        features="counts",
    )
