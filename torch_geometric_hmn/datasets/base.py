"""The base of every data set: a checked download, then one processed graph."""

import hashlib
import os
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch_geometric.data import Data, InMemoryDataset

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets.download import Source, download
from torch_geometric_hmn.datasets.transform_key import transform_key
from torch_geometric_hmn.utils.devices import on_cpu
from torch_geometric_hmn.utils.paths import PathLike, atomic_write

_FORMAT_VERSION = 1
_NO_TRANSFORM = "(None, None, [])"  # part of the names of files that users have
_COUNTS = "num_nodes", "num_hyperedges", "num_incidences"


class DownloadedDataset(InMemoryDataset):
    """A data set of one graph or hypergraph, built from published files.

    A subclass gives :attr:`sources` and :meth:`build`. A missing file is downloaded and its hash
    checked; a file that is already in the raw folder is used as it is. Each choice of arguments
    and ``pre_transform`` has its own processed file. A transform is known by its code and by all
    that it holds or refers to; one that opens files or holds something opaque is applied anew
    each time. The data is on the CPU.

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
        self._raw_dir = None if raw_dir is None else os.path.abspath(os.path.expanduser(raw_dir))
        # Taken before the transform runs, which may change its state.
        self._transform_key = (
            _NO_TRANSFORM if pre_transform is None else transform_key(pre_transform)
        )
        self._dtype = torch.get_default_dtype()
        super().__init__(os.fspath(root), transform, pre_transform, None, log, force_reload)
        if self._transform_key is None:
            self._data = self._built()
        else:
            # Unlike InMemoryDataset.load, this never falls back to running pickled code.
            attributes, is_hypergraph = torch.load(self.processed_paths[0], weights_only=True)
            self._data = (IncidenceData if is_hypergraph else Data)(**attributes)

    def __getattr__(self, key: str) -> Any:
        # PyG's version compares an attribute's increment with 0, and hyperedge_index has two.
        data = self.__dict__.get("_data")
        is_count = isinstance(data, IncidenceData) and key in _COUNTS
        if isinstance(data, Data) and (is_count or key in data) and len(self) == 1:
            return getattr(data, key)
        return super().__getattr__(key)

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
        recipe = f"{type(self).__name__} {self.variant} {self._transform_key}"
        if self._raw_dir is not None:
            recipe += f" {self._raw_dir!a}"
        if self._dtype != torch.float32:
            recipe += f" {self._dtype}"
        return f"v{_FORMAT_VERSION}-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}.pt"

    def download(self) -> None:
        for source, path in zip(self.sources.values(), self.raw_paths):
            if not os.path.exists(path):
                download(source, path, progress=self.log)

    def process(self) -> None:
        data = self._built()
        with atomic_write(self.processed_paths[0]) as file:
            torch.save((data.to_dict(), isinstance(data, IncidenceData)), file)

    @on_cpu
    def _built(self) -> Data:
        data = self.build()
        return data if self.pre_transform is None else self.pre_transform(data)

    def _download(self) -> None:
        if self._needs_processing():
            self.download()

    def _process(self) -> None:
        # PyG's version unpickles a note of the pre_transform; here the file's name records it.
        if self._transform_key is not None and self._needs_processing():
            self.process()

    def _needs_processing(self) -> bool:
        return self.force_reload or not os.path.exists(self.processed_paths[0])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.variant})"
