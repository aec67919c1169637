"""20 Newsgroups as a hypergraph of documents and words."""

import re
import tarfile
from collections.abc import Callable, Sequence

import torch
from torch_geometric.data import Data

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets.base import DownloadedDataset, Source
from torch_geometric_hmn.io.formats.text import from_texts
from torch_geometric_hmn.utils.paths import PathLike

_QUOTED = re.compile(r"^[>|]|^In article|^Quoted from|writes in|(?:writes|wrote|says|said):")


class Newsgroups(DownloadedDataset):
    """20 Newsgroups (Lang; Rennie's "bydate" version), prepared as in the HyperMagNet paper.

    Posts are nodes and Porter-stemmed words are hyperedges. The EDVW is tf-idf, and a word's
    weight is the standard deviation of its EDVW. Headers, signatures and quotes are removed, as
    are stop words, words in one post or in over a fifth of them, and posts left with no word.
    ``x`` is sparse. Stemming needs the ``text`` extra.

    Args:
        root: The folder that holds ``20newsgroups/raw`` and ``20newsgroups/processed``.
        groups: ``'G1'`` to ``'G4'`` for the paper's subsets, ``'all'``, or names of newsgroups.
        half: ``'train'``, which the paper uses, ``'test'`` or ``'all'``.
        features: ``'tfidf'``, or ``'counts'`` for the bag of words.
        transform: Applied on every access.
        pre_transform: Applied once, as in :class:`DownloadedDataset`.
        raw_dir: This and the next two are as in :class:`DownloadedDataset`.
    """

    name = "20newsgroups"
    sources = {
        "20news-bydate.tar.gz": Source(
            "https://ndownloader.figshare.com/files/5975967",
            "8f1b2514ca22a5ade8fbb9cfa5727df95fa587f4c87b786e15c759fa66d95610",
        )
    }
    #: The paper's subsets.
    subsets = {
        "G1": ("comp.os.ms-windows.misc", "rec.autos", "sci.crypt", "talk.politics.guns"),
        "G2": ("alt.atheism", "comp.graphics", "sci.med", "soc.religion.christian"),
        "G3": ("comp.windows.x", "rec.motorcycles", "sci.space", "talk.religion.misc"),
        "G4": (
            "comp.graphics",
            "comp.os.ms-windows.misc",
            "comp.sys.ibm.pc.hardware",
            "comp.sys.mac.hardware",
            "comp.windows.x",
        ),
    }

    def __init__(
        self,
        root: PathLike,
        groups: str | Sequence[str] = "G1",
        half: str = "train",
        features: str = "tfidf",
        transform: Callable[[Data], Data] | None = None,
        pre_transform: Callable[[Data], Data] | None = None,
        *,
        raw_dir: PathLike | None = None,
        force_reload: bool = False,
        log: bool = True,
    ) -> None:
        if isinstance(groups, str) and groups != "all":
            groups = self.subsets.get(groups.upper(), [groups])
        if not groups:
            raise ValueError("'groups' is empty. Use 'G1' to 'G4', 'all', or names of newsgroups.")
        if half not in ("train", "test", "all"):
            raise ValueError(f"'half' is {half!r}. Use 'train', 'test' or 'all'.")
        if features not in ("tfidf", "counts"):
            raise ValueError(f"'features' is {features!r}. Use 'tfidf' or 'counts'.")
        self.groups = None if isinstance(groups, str) else sorted(set(groups))
        self.half = half
        self.features = features
        self.variant = f"groups={self.groups or 'all'!r}, half={half!r}, features={features!r}"
        super().__init__(
            root, transform, pre_transform, raw_dir=raw_dir, force_reload=force_reload, log=log
        )

    def build(self) -> IncidenceData:
        posts = self._read_posts()
        classes = sorted({group for group, _, _ in posts})
        keys = sorted(posts)
        data = from_texts(
            [_body(posts[key]) for key in keys],
            ["/".join(key) for key in keys],
            stem=True,
            features=self.features,
        )
        data.y = torch.tensor([classes.index(group) for group, _, _ in keys])
        data = data.subgraph(data.hyperedge_index[0].unique())
        data.class_names = classes
        return data

    def _read_posts(self) -> dict[tuple[str, str, str], str]:
        """Texts by (group, half, number), read straight from the archive."""
        posts, known = {}, set()
        with tarfile.open(self.raw_paths[0], "r:gz") as archive:
            for member in archive:
                if not member.isfile():
                    continue
                folder, group, number = member.name.split("/")[-3:]
                half = folder.rpartition("-")[2]
                known.add(group)
                wanted = self.half in (half, "all") and group in (self.groups or known)
                if wanted and (file := archive.extractfile(member)):
                    posts[group, half, number] = file.read().decode("latin-1")
        if unknown := set(self.groups or ()) - known:
            raise ValueError(
                f"There is no newsgroup {min(unknown)!r}. Use 'G1' to 'G4', 'all', or some of "
                f"{', '.join(sorted(known))}."
            )
        return posts


def _body(post: str) -> str:
    """A post without its header, its last block (the signature) and its quotes."""
    lines = post.partition("\n\n")[2].strip().split("\n")
    breaks = [i for i, line in enumerate(lines) if i and not line.strip().strip("-")]
    kept = lines[: breaks[-1]] if breaks else lines
    return "\n".join(line for line in kept if not _QUOTED.search(line))
