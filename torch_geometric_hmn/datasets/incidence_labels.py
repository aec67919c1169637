"""Hypergraphs with a label per incidence: the part that a node plays in one hyperedge."""

import torch
from torch import Tensor

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets.base import DownloadedDataset
from torch_geometric_hmn.datasets.download import files_at
from torch_geometric_hmn.datasets.number_lines import damaged, read_number_lines

_URL = (
    "https://raw.githubusercontent.com/zhengyijia/CoNHD/"
    "02212eaef598ac2dbb175bd3df5687be03474b5c/dataset/edge_dependent_node_classification"
)


def _read_mask(path: str, num_hyperedges: int) -> Tensor:
    ids = [number for line in read_number_lines(path).values() for number in line]
    if max(ids) >= num_hyperedges:
        raise damaged(path, f"it lists hyperedge {max(ids)}, and the last is {num_hyperedges - 1}")
    mask = torch.zeros(num_hyperedges, dtype=torch.bool)
    mask[ids] = True
    return mask


def _shuffled(data: IncidenceData) -> IncidenceData:
    """With new node ids, and each hyperedge's members in a random order.

    The files list members by label, and may number nodes as they first appear.
    """
    generator = torch.Generator().manual_seed(0)
    file_ids, node = data.hyperedge_index[0].unique(return_inverse=True)
    hyperedge = data.hyperedge_index[1]
    new_ids = torch.randperm(len(file_ids), generator=generator)
    order = torch.randperm(len(node), generator=generator)
    order = order[hyperedge[order].argsort(stable=True)]

    data.hyperedge_index = torch.stack([new_ids[node], hyperedge])[:, order]
    data.incidence_y = data.incidence_y[order]
    data.node_names = [str(file_id) for file_id in file_ids[new_ids.argsort()].tolist()]
    data.num_nodes = len(file_ids)
    return data


class _IncidenceLabelDataset(DownloadedDataset):
    _class_names: tuple[str, ...]

    @property
    def num_classes(self) -> int:
        return len(self._class_names)

    def build(self) -> IncidenceData:
        members_path, labels_path, val_path, test_path = self.raw_paths
        hyperedges = list(read_number_lines(members_path).values())
        labels = read_number_lines(labels_path)
        if len(labels) != len(hyperedges):
            raise damaged(
                labels_path, f"it has {len(labels)} lines for {len(hyperedges)} hyperedges"
            )
        for members, (line, own) in zip(hyperedges, labels.items()):
            if len(own) != len(members) or max(own) >= self.num_classes:
                expected = f"{len(members)} labels from 0 to {self.num_classes - 1}"
                raise damaged(labels_path, f"line {line} should hold {expected}")

        val_mask = _read_mask(val_path, len(hyperedges))
        test_mask = _read_mask(test_path, len(hyperedges))
        if (val_mask & test_mask).any():
            raise damaged(test_path, f"it lists hyperedges that {val_path} lists too")
        data = IncidenceData.from_sets(
            hyperedges,
            incidence_y=torch.tensor([label for own in labels.values() for label in own]),
            hyperedge_train_mask=~(val_mask | test_mask),
            hyperedge_val_mask=val_mask,
            hyperedge_test_mask=test_mask,
            class_names=list(self._class_names),
        )
        return _shuffled(data)


class StackOverflowBiology(_IncidenceLabelDataset):
    """26,823 questions on biology, each a hyperedge of the users who asked and answered it.

    From Choe et al. (2023), as published by Zheng and Worring. ``incidence_y`` is a user's part in
    a question, and ``hyperedge_train_mask``, ``hyperedge_val_mask`` and ``hyperedge_test_mask`` are
    the published split. The files' order gives the labels away, so members and node ids are
    shuffled; ``node_names`` has the files' ids. A user with two parts in one question is in it
    twice. No features. Takes the arguments of :class:`DownloadedDataset`.
    """

    name = "StackOverflowBiology"
    sources = files_at(
        f"{_URL}/{name}",
        "{}.txt",
        hypergraph="a10b12466373b02b400e62a699512c4ac6db8774cd1e9edfa33e421dd620413f",
        hypergraph_pos="43ee0c411cadc6d599f18c06a490ce4b40b5fc65a880abd1dbb4695f070401fc",
        valid_hindex="1ccb79adefe4ed5d03a39ff1fc1b13a21d6591b516616e9de131e756f787e2e6",
        test_hindex="550f1358ceebc753e4727c014bd901304866152059d0c66436dd3de9a1ddbac7",
    )
    _class_names = ("asker", "other answerer", "accepted answerer")


class EmailEUSenders(_IncidenceLabelDataset):
    """209,508 e-mails among 986 people, each of them the sender or a recipient.

    It is laid out and shuffled like :class:`StackOverflowBiology`, and has the same source.
    """

    name = "emailEu"
    sources = files_at(
        f"{_URL}/{name}",
        "{}.txt",
        hypergraph="cee1251da781cac287b55b960971117151b1d36a215557d8368e78195b22049e",
        hypergraph_pos="592f59f95801ea7765041176d7e5f008cbd44a249496be739440bd58b7949740",
        valid_hindex="bec4c6754d68c7db5203ac63f1d65226d955b2f2e95893ab3d7395fd729baa49",
        test_hindex="4a9bd0fe3b4c645b5849e674e821973a27d51ea5176999544810e533f5625b21",
    )
    _class_names = ("sender", "recipient")
