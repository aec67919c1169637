"""The base of every data set: a checked download, then a processed file."""

import hashlib
import os
import time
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
    """A data set of graphs or hypergraphs, built from published files.

    A subclass gives :attr:`sources` and :meth:`build`. A missing file is downloaded and its hash
    checked; a file that is already in the raw folder is used as it is. Each choice of arguments
    has its own processed file, which is made again after a raw file is edited. The data is on the
    CPU.

    Args:
        root: The folder that holds ``<name>/raw`` and ``<name>/processed``.
        transform: Applied on every access.
        pre_transform: Applied once. The result is saved if this is one of this package's or PyG's
            transforms with plain settings, or a ``Compose`` of them. Any other runs at each load.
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
        transform: Callable[[Data], Data] | None = None,
        pre_transform: Callable[[Data], Data] | None = None,
        *,
        raw_dir: PathLike | None = None,
        force_reload: bool = False,
        log: bool = True,
    ) -> None:
        self._raw_dir = None if raw_dir is None else os.path.abspath(os.path.expanduser(raw_dir))
        # Taken before the transform runs, which may change its state.
        self._transform_key = None if pre_transform is None else transform_key(pre_transform)
        self._dtype = torch.get_default_dtype()
        super().__init__(os.fspath(root), transform, pre_transform, None, log, force_reload)
        self._data, self.slices = self.collate(self._loaded())

    def __getattr__(self, key: str) -> Any:
        # PyG's version compares an attribute's increment with 0, and hyperedge_index has two.
        data = self.__dict__.get("_data")
        is_count = isinstance(data, IncidenceData) and key in _COUNTS
        if isinstance(data, Data) and (is_count or key in data) and self.slices is None:
            return getattr(data, key)
        return super().__getattr__(key)

    def build(self) -> Data | list[Data]:
        """One item or a list, from ``raw_paths``, which are in the order of :attr:`sources`."""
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
        recipe = f"{type(self).__name__} {self.variant} {self._transform_key or _NO_TRANSFORM}"
        if self._raw_dir is not None:
            recipe += f" {self._raw_dir!a}"
        if self._dtype != torch.float32:
            recipe += f" {self._dtype}"
        return f"v{_FORMAT_VERSION}-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}.pt"

    def download(self) -> None:
        for source, path in zip(self.sources.values(), self.raw_paths):
            if not os.path.exists(path):
                download(source, path, progress=self.log)

    @on_cpu
    def process(self) -> None:
        built = self.build()
        items = built if isinstance(built, list) else [built]
        if self._transform_key is not None:
            items = [self.pre_transform(data) for data in items]
        records = [(data.to_dict(), isinstance(data, IncidenceData)) for data in items]
        with atomic_write(self.processed_paths[0]) as file:
            torch.save(records if isinstance(built, list) else records[0], file)

    @on_cpu
    def _loaded(self) -> list[Data]:
        # Unlike InMemoryDataset.load, this never falls back to running pickled code.
        saved = torch.load(self.processed_paths[0], weights_only=True)
        records = saved if isinstance(saved, list) else [saved]
        items = [
            (IncidenceData if is_hypergraph else Data)(**attributes)
            for attributes, is_hypergraph in records
        ]
        if self.pre_transform is not None and self._transform_key is None:
            return [self.pre_transform(data) for data in items]
        return items

    def _download(self) -> None:
        if self._needs_processing():
            self.download()

    def _process(self) -> None:
        # PyG's version unpickles a note of the pre_transform; here the file's name records it.
        if self._needs_processing():
            self.process()

    def _needs_processing(self) -> bool:
        if self.force_reload or not os.path.exists(self.processed_paths[0]):
            return True
        processed = os.path.getmtime(self.processed_paths[0])
        raw_files = filter(os.path.exists, self.raw_paths)
        return any(processed < os.path.getmtime(path) <= time.time() for path in raw_files)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.variant})"
