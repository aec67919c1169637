"""The base of every data set: a checked download, then one processed graph."""

import hashlib
import os
import re
import urllib.request
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch_geometric.data import Data, InMemoryDataset
from tqdm.auto import tqdm

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.utils.paths import PathLike, atomic_write

_FORMAT_VERSION = 1


class Source(NamedTuple):
    """Where a raw file is published, and the SHA-256 of its bytes."""

    url: str
    sha256: str


def download(source: Source, path: PathLike, *, progress: bool = True) -> None:
    """Fetches a file. Nothing is left at ``path`` unless the whole file has the right hash."""
    remedy = f"Fetch the file another way and put it at {path}."
    digest = hashlib.sha256()
    with atomic_write(path) as file:
        try:
            with (
                urllib.request.urlopen(source.url, timeout=60) as response,
                tqdm(
                    desc=Path(path).name,
                    total=response.length,
                    unit="B",
                    unit_scale=True,
                    disable=None if progress else True,
                ) as bar,
            ):
                while chunk := response.read(1 << 18):
                    digest.update(chunk)
                    bar.update(file.write(chunk))
        except OSError as error:
            raise OSError(f"Could not download {source.url} ({error}). {remedy}") from error
        if digest.hexdigest() != source.sha256:
            raise OSError(
                f"{source.url} has SHA-256 {digest.hexdigest()}, not {source.sha256}: it was cut "
                f"off or has changed. {remedy}"
            )


def _describe(transform: Any) -> str:
    """A transform's repr without memory addresses, and a plain function's code."""
    code = getattr(transform, "__code__", None)
    body = code and (code.co_code, code.co_consts, code.co_names, transform.__defaults__)
    cells = [cell.cell_contents for cell in getattr(transform, "__closure__", None) or ()]
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr((transform, body, cells)))


class DownloadedDataset(InMemoryDataset):
    """A data set of one graph or hypergraph, built from published files.

    A subclass gives :attr:`sources` and :meth:`build`. A missing file is downloaded and its hash
    checked; a file that is already in the raw folder is used as it is. Each choice of arguments
    and ``pre_transform``, which is known by its repr, has its own processed file.

    Args:
        root: The folder that holds ``<name>/raw`` and ``<name>/processed``.
        transform: Applied on every access.
        pre_transform: Applied once, before saving.
        raw_dir: Another folder for the raw files. It may be read-only if it has them all.
        force_reload: Process the raw files again.
        log: Show the progress of downloads.
    """

    #: The folder under ``root``.
    name: str
    #: The raw files by name.
    sources: Mapping[str, Source]
    #: Whatever else :meth:`build` depends on, as text.
    variant: str = ""

    def __init__(
        self,
        root: PathLike,
        transform: Callable[..., Any] | None = None,
        pre_transform: Callable[..., Any] | None = None,
        *,
        raw_dir: PathLike | None = None,
        force_reload: bool = False,
        log: bool = True,
    ) -> None:
        self._raw_dir = None if raw_dir is None else os.path.expanduser(raw_dir)
        super().__init__(os.fspath(root), transform, pre_transform, None, log, force_reload)
        # Unlike InMemoryDataset.load, this never falls back to running pickled code.
        attributes, is_hypergraph = torch.load(self.processed_paths[0], weights_only=True)
        self._data = (IncidenceData if is_hypergraph else Data)(**attributes)

    def build(self) -> Data:
        """Reads the files at ``raw_paths``, which are in the order of :attr:`sources`."""
        raise NotImplementedError

    @property
    def raw_dir(self) -> str:
        return self._raw_dir or os.path.join(self.root, self.name, "raw")

    @property
    def processed_dir(self) -> str:
        return os.path.join(self.root, self.name, "processed")

    @property
    def raw_file_names(self) -> list[str]:
        return list(self.sources)

    @property
    def processed_file_names(self) -> str:
        recipe = f"{type(self).__name__} {self.variant} {_describe(self.pre_transform)}"
        return f"v{_FORMAT_VERSION}-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}.pt"

    def download(self) -> None:
        for source, path in zip(self.sources.values(), self.raw_paths):
            if not os.path.exists(path):
                download(source, path, progress=self.log)

    def process(self) -> None:
        data = self.build()
        if self.pre_transform is not None:
            data = self.pre_transform(data)
        with atomic_write(self.processed_paths[0]) as file:
            torch.save((data.to_dict(), isinstance(data, IncidenceData)), file)

    def _download(self) -> None:
        if self._needs_processing():
            self.download()

    def _process(self) -> None:
        # PyG's version unpickles a note of the pre_transform; here the file's name records it.
        if self._needs_processing():
            self.process()

    def _needs_processing(self) -> bool:
        return self.force_reload or not os.path.exists(self.processed_paths[0])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.variant})"
